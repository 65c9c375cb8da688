//! Does the pieces that Ballista gives to this executor, each on a line to its client.

use async_trait::async_trait;
use datafusion::common::exec_datafusion_err;
use futures::{StreamExt, future, stream};
use tokio::sync::{mpsc, oneshot};

use super::bindings::Bindings;
use super::line::Line;
use super::messages::{Assignment, Outcome, Report, Work};
use super::step::Errand;
use super::{dial, setback};
use crate::copy::{Clerk, Entry};
use crate::model::Diagnostic;
use crate::sql::Share;
use crate::stores::Fault;

/// What Ballista is told of a piece.
type Verdict = datafusion::common::Result<()>;

pub struct Worker<'a> {
    pub bindings: Bindings<'a>,
    pub conceal: &'a dyn Fn(&str) -> String,
    pub say: &'a dyn Fn(&str),
}

impl Worker<'_> {
    pub async fn serve(&self, mut waiting: mpsc::UnboundedReceiver<(Errand, oneshot::Sender<Verdict>)>) {
        let errands = stream::poll_fn(move |context| waiting.poll_recv(context));
        let working =
            errands.for_each_concurrent(None, async |(errand, end)| drop(end.send(self.answer(errand).await)));
        future::join(working, self.bindings.close_unused()).await;
    }

    async fn answer(&self, errand: Errand) -> Verdict {
        let client = errand.call.client;
        let stream = dial(client).await;
        let stream = stream.map_err(|error| exec_datafusion_err!("executors cannot reach {client}: {error}"))?;
        let (own, line) = (stream.local_addr()?.ip(), Line::new(stream));
        line.send(&errand.call);
        // Work stops with its client, and its transaction is abandoned.
        let outcome = tokio::select! {
            outcome = self.work(&errand, &line) => outcome,
            () = line.ended() => {
                (self.say)(&format!("Dropped a task: its client at {client} has hung up"));
                return Err(exec_datafusion_err!("an executor lost its line to {client}"));
            }
        };
        if let Some(error) = errand.lost_input.lock().expect("no holder panics").take() {
            return Err(error);
        }
        let verdict = if outcome.is_ok() { Ok(()) } else { Err(exec_datafusion_err!("{client} has been told why")) };
        let fit_to_send = |problem: Diagnostic| {
            let detail = (self.conceal)(&problem.detail);
            (self.say)(&format!("{}: {detail}", problem.summary));
            Diagnostic { detail: format!("{detail}\nThis happened on the executor at {own}."), ..problem }
        };
        line.send(&Report::Ended(outcome.map_err(|fault| match fault {
            Fault::Transient(problem) => Fault::Transient(fit_to_send(problem)),
            Fault::Fatal(problem) => Fault::Fatal(fit_to_send(problem)),
            other => other,
        })));
        line.ended().await;
        fail::fail_point!("cluster::before_verdict");
        verdict
    }

    async fn work(&self, errand: &Errand, line: &Line) -> Result<Outcome, Fault> {
        let Assignment { brief, work } = answer_on(line).await?;
        let (bound, piece) = (self.bindings.get(&brief).await?, errand.call.piece);
        let (copier, share) = (bound.copier(), Share { stage: piece.stage, inflows: errand.inflows.clone() });
        let (outcome, news) = match work {
            Work::Stage(parts) => {
                let unsent = |_| setback("Rows could not be stored for a query's next stage.");
                let send_on = async |batch| errand.outflow.send(batch).await.map_err(unsent);
                let scanned = copier.run_stage(line, parts, share, send_on).await?;
                (Outcome::Staged(scanned), format!("Computed a piece of stage {}", piece.stage.unwrap_or(0)))
            }
            Work::Commit(task, scanned) => {
                let receipt = copier.run_for(line, &task, share, &scanned).await.map_err(|fault| match fault {
                    // It has been tried often enough.
                    Fault::Transient(problem) => Fault::Fatal(problem),
                    other => other,
                })?;
                (Outcome::Committed(receipt), format!("Wrote {} rows", receipt.counts.written))
            }
        };
        fail::fail_point!("cluster::before_report");
        (self.say)(&format!("{}: {news}", brief.pipeline));
        Ok(outcome)
    }
}

/// Never returns if the line ends first, which stops the work anyway.
async fn answer_on<T: serde::de::DeserializeOwned>(line: &Line) -> Result<T, Fault> {
    match line.receive().await? {
        Some(answer) => Ok(answer),
        None => future::pending().await,
    }
}

#[async_trait(?Send)]
impl Clerk for Line {
    async fn enter(&self, entry: Entry) -> Result<u64, Fault> {
        self.send(&Report::Entry(entry));
        answer_on(self).await?
    }

    async fn note(&self, entry: Entry) {
        self.send(&Report::Note(entry));
    }
}
