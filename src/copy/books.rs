//! What a task tells its run as it goes. Progress, throttles and error limits are thus kept in one place,
//! wherever the task runs.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::meter::Tentative;
use super::rejects::Rejects;
use super::run::Run;
use crate::model::Reject;
use crate::stores::{Counts, Fault};

#[derive(Debug, Serialize, Deserialize)]
pub enum Entry {
    /// Another runner holds the work.
    Waiting,
    /// An attempt has begun, and found this much committed already.
    Begun {
        counts: Counts,
        bytes: u64,
    },
    Rejected(Vec<Reject>),
    /// This much is about to be written, once the throttles allow it.
    Offered {
        rows: u64,
        bytes: u64,
    },
    Written {
        rows: u64,
        bytes: u64,
    },
    /// The input has ended. `read` is known to the task that commits.
    Ended {
        read: Option<u64>,
    },
    /// The attempt has committed nothing.
    Abandoned,
}

#[async_trait(?Send)]
pub trait Clerk {
    /// Returns how many more bad rows the run tolerates.
    async fn enter(&self, entry: Entry) -> Result<u64, Fault>;

    /// For an entry that cannot be refused, and so is not worth waiting for.
    async fn note(&self, entry: Entry) {
        self.enter(entry).await.ok();
    }
}

/// One task's share of its run's progress and rejects, which is taken back unless it is kept.
pub struct Books<'a> {
    run: &'a Run<'a>,
    name: String,
    attempt: Mutex<Option<(Tentative<'a>, Rejects<'a>)>>,
}

impl<'a> Books<'a> {
    pub fn new(run: &'a Run<'a>, task: &str) -> Self {
        Self { run, name: task.rsplit('/').next().unwrap_or_default().to_owned(), attempt: Mutex::default() }
    }

    /// Whether an attempt has begun and has not been abandoned.
    #[cfg(feature = "cluster")]
    pub fn is_open(&self) -> bool {
        self.attempt.try_lock().is_ok_and(|attempt| attempt.is_some())
    }

    pub fn keep(self) {
        if let Some((progress, rejects)) = self.attempt.into_inner() {
            progress.keep();
            rejects.keep();
        }
    }
}

#[async_trait(?Send)]
impl Clerk for Books<'_> {
    async fn enter(&self, entry: Entry) -> Result<u64, Fault> {
        let (run, mut attempt) = (self.run, self.attempt.lock().await);
        match (entry, attempt.as_mut()) {
            (Entry::Waiting, _) => run.meter.update(|reading| reading.waiting = true),
            (Entry::Begun { counts, bytes }, _) => {
                *attempt = None;
                let mut progress = Tentative::new(run.meter);
                progress.add(counts.written, bytes);
                *attempt = Some((progress, Rejects::new(&run.allowance, &self.name, counts.rejected)));
            }
            (Entry::Rejected(rows), Some((_, rejects))) => rejects.add(rows).await?,
            (Entry::Offered { rows, bytes }, _) => run.throttle.admit(rows, bytes).await,
            (Entry::Written { rows, bytes }, Some((progress, _))) => progress.add(rows, bytes),
            (Entry::Ended { read }, Some((_, rejects))) => rejects.store(read).await?,
            (Entry::Abandoned, _) | (_, None) => {
                if let Some((_, rejects)) = attempt.take() {
                    rejects.discard().await;
                }
            }
        }
        Ok(run.allowance.remaining())
    }
}

impl dyn Clerk + '_ {
    pub(super) async fn reject(&self, rejects: Vec<Reject>) -> Result<(), Fault> {
        if rejects.is_empty() { Ok(()) } else { self.enter(Entry::Rejected(rejects)).await.map(drop) }
    }
}
