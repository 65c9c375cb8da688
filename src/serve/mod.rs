//! Runs what `apply` has registered: connectors, and pipelines with a schedule.

mod applied;
mod attempts;
mod backoff;
mod connector;
mod managed;
mod metrics;
mod notes;
mod schedule;
mod status;
mod supervisor;

use std::sync::Arc;
use std::time::Duration;

pub use applied::Applied;
pub use metrics::Metrics;
pub use status::{Condition, ShardStatus, Status};
pub use supervisor::follow_applies;

use crate::copy::{Meter, RunContext, Summary};
use crate::model::{Address, Diagnostic, Period, Pipeline, Result};
use crate::state::Lock;
use crate::stores::Counts;

pub enum Event<'a> {
    Started,
    Stopped,
    /// The shards that this process reads from now on.
    Reading {
        shards: &'a [i32],
    },
    Delivered {
        counts: Counts,
    },
    Copying {
        period: Option<Period>,
        meter: &'a Arc<Meter>,
    },
    /// `None` if there turned out to be nothing to copy.
    Copied {
        period: Option<Period>,
        summary: Option<&'a Summary>,
    },
    Waiting {
        what: &'a str,
    },
    Failed {
        problem: &'a Diagnostic,
        retry_in: Option<Duration>,
    },
}

pub trait Observer {
    fn notice(&self, address: &Address, event: Event<'_>);

    /// A problem in words that can be stored, with no secret in them.
    fn message(&self, problem: &Diagnostic) -> String;
}

/// Does the work of one pipeline or connector, until its context is cancelled.
pub struct Worker<'a> {
    pub applied: &'a Applied,
    pub pipeline: &'a Pipeline,
    pub context: &'a RunContext,
    pub observer: &'a dyn Observer,
}

impl Worker<'_> {
    fn notice(&self, event: Event<'_>) {
        self.observer.notice(&self.pipeline.address, event);
    }

    /// Does what is waiting, and returns whether all of it succeeded. Failures go to the observer.
    pub async fn catch_up(&self) -> bool {
        let outcome = match self.pipeline.connector {
            Some(_) => self.drain(false, &[]).await.map(|_| true),
            None => self.run_what_is_due().await,
        };
        outcome.inspect_err(|problem| self.notice(Event::Failed { problem, retry_in: None })).unwrap_or(false)
    }

    async fn serve(&self) {
        self.notice(Event::Started);
        match self.pipeline.connector {
            Some(_) => self.follow_topic().await,
            None => self.follow_schedule().await,
        }
        self.notice(Event::Stopped);
    }

    /// Keeps the runs of one pipeline apart, across processes and machines.
    async fn lock(&self) -> Result<Lock> {
        let take = |timeout| self.applied.backend.lock_runs_of(&self.pipeline.address, timeout);
        let wait = async {
            if let Ok(lock) = take(Duration::ZERO).await {
                return Ok(lock);
            }
            self.notice(Event::Waiting { what: "another run of it" });
            take(Duration::MAX).await
        };
        let interrupted = || Err(Diagnostic::error("Interrupted", "Nothing was changed."));
        self.context.cancel.run_until_cancelled(wait).await.unwrap_or_else(interrupted)
    }

    /// Returns early if the worker is cancelled.
    async fn pause(&self, duration: Duration) {
        self.context.cancel.run_until_cancelled(tokio::time::sleep(duration)).await;
    }
}
