//! Sees one task through the cluster: gives each piece its work, and keeps its books.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;

use super::client::Client;
use super::layout::Layout;
use super::line::Line;
use super::messages::{Assignment, Outcome, Piece, Report, Work};
use super::setback;
use crate::copy::{Books, Brief, Clerk, Copier, Entry, Receipt, Run, Scanned, Task};
use crate::model::{Diagnostic, Result};
use crate::sql;
use crate::stores::Fault;

/// Ballista would go on for ever with a piece that brings down every executor that it is given to.
const MAX_CALLS: u32 = 10;

/// It also waits for ever for an executor's message that was lost, so a job that stands still this long starts over.
fn first_patience() -> Duration {
    fail::fail_point!("cluster::impatient", |_| Duration::from_secs(1));
    Duration::from_secs(120)
}

pub struct Dispatch<'a> {
    brief: &'a Brief,
    task: &'a Task,
    run: &'a Run<'a>,
    layout: Layout,
    /// Doubles each time, since the cluster may only be busy.
    patience: Cell<Duration>,
}

/// How a piece stands. A new call for it takes over from the one before.
#[derive(Default)]
struct Standing<'a> {
    calls: u32,
    hang_up: CancellationToken,
    books: Option<Rc<Books<'a>>>,
    scanned: Vec<Scanned>,
}

struct Ended<'a> {
    piece: Piece,
    outcome: Result<Outcome, Fault>,
    books: Rc<Books<'a>>,
    /// The executor waits for it to end, so that Ballista goes on only once the outcome is noted.
    _line: Line,
}

impl<'a> Dispatch<'a> {
    pub async fn new(copier: &Copier, brief: &'a Brief, task: &'a Task, run: &'a Run<'a>) -> Result<Self> {
        Ok(Self { brief, task, run, layout: Layout::of(copier, task).await?, patience: first_patience().into() })
    }

    pub async fn submit(&self, client: &Client) -> Result<Receipt, Fault> {
        let mut pieces = BTreeMap::new();
        let outcome = self.follow_job(client, &mut pieces).await;
        // Its rejects are kept if its rows may have been.
        let is_void = pieces.iter().all(|(piece, it)| piece.stage.is_some() || !it.may_have_committed());
        for books in pieces.into_values().filter_map(|standing| Rc::into_inner(standing.books?)) {
            match outcome {
                Ok(_) => books.keep(),
                Err(_) if is_void => drop(books.enter(Entry::Abandoned).await),
                Err(_) => {}
            }
        }
        outcome
    }

    async fn follow_job(&self, client: &Client, pieces: &mut BTreeMap<Piece, Standing<'a>>) -> Result<Receipt, Fault> {
        let mut ticket = client.switchboard.ticket();
        let mut job = pin!(client.run_job(self.layout.plan(&ticket).map_err(sql::explain)?));
        let (mut attending, mut job_failure) = (FuturesUnordered::new(), None);
        loop {
            tokio::select! {
                biased;
                Some(ended) = attending.next() => {
                    let Some(Some(Ended { piece, outcome, books, _line })) = ended else { continue };
                    let standing = pieces.entry(piece).or_default();
                    standing.books = Some(books);
                    match outcome? {
                        Outcome::Staged(scanned) => standing.scanned = scanned,
                        Outcome::Committed(receipt) => return Ok(receipt),
                    }
                }
                Some((piece, line)) = ticket.lines.recv() => {
                    if pieces.is_empty() && self.run.has_failed() {
                        return Ok(Receipt::default());
                    }
                    // Were a stage run again, only Ballista could tell that no row came twice. The job starts over instead.
                    if self.layout.has_stages() && pieces.contains_key(&piece) {
                        return Err(setback("Executors were lost while they computed a query."));
                    }
                    line.send(&Assignment { brief: self.brief.clone(), work: self.work(piece, pieces) });
                    let (standing, books) = (pieces.entry(piece).or_default(), Rc::new(self.books(piece)));
                    let hang_up = standing.take_over()?;
                    // A stage's rejects are taken back if the job fails, even before the piece has reported.
                    standing.books = piece.stage.map(|_| Rc::clone(&books));
                    attending.push(hang_up.run_until_cancelled_owned(Self::attend(piece, line, books)));
                }
                fault = &mut job, if job_failure.is_none() => job_failure = Some(fault),
                () = tokio::time::sleep(self.patience.get()), if attending.is_empty() && !pieces.is_empty() => {
                    self.patience.update(|patience| 2 * patience);
                    return Err(setback("A task was begun, and no executor has gone on with it."));
                }
                // A piece under way needs no scheduler, and may be the last.
                () = std::future::ready(()), if job_failure.is_some() && attending.is_empty() => {
                    return Err(job_failure.expect("the condition says so"));
                }
            }
        }
    }

    fn work(&self, piece: Piece, pieces: &BTreeMap<Piece, Standing<'_>>) -> Work {
        if piece.stage.is_none() {
            return Work::Commit(self.task.clone(), pieces.values().flat_map(|it| it.scanned.clone()).collect());
        }
        let places = self.layout.places_read_by(piece);
        Work::Stage(places.iter().map(|place| (*place, self.task.parts[*place].clone())).collect())
    }

    fn books(&self, piece: Piece) -> Books<'a> {
        let suffix = piece.stage.map(|stage| format!("-{stage}-{}", piece.partition)).unwrap_or_default();
        Books::new(self.run, &format!("{}{suffix}", self.task.name))
    }

    /// `None` if the line is lost. Ballista then gives the piece to another executor.
    async fn attend(piece: Piece, line: Line, books: Rc<Books<'a>>) -> Option<Ended<'a>> {
        loop {
            match line.receive().await.unwrap_or_else(|problem| Some(Report::Ended(Err(problem.into()))))? {
                Report::Entry(entry) => line.send(&books.enter(entry).await),
                Report::Note(entry) => books.note(entry).await,
                Report::Ended(outcome) => return Some(Ended { piece, outcome, books, _line: line }),
            }
        }
    }
}

impl Standing<'_> {
    fn take_over(&mut self) -> Result<CancellationToken> {
        std::mem::take(&mut self.hang_up).cancel();
        (self.calls, self.books) = (self.calls + 1, None);
        let detail = format!("One task was begun {MAX_CALLS} times. The executors' logs may say why they stopped.");
        if self.calls > MAX_CALLS {
            Err(Diagnostic::error("Executors keep failing", detail))
        } else {
            Ok(self.hang_up.clone())
        }
    }

    fn may_have_committed(&self) -> bool {
        self.books.as_ref().is_none_or(|books| books.is_open())
    }
}
