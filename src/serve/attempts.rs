//! One run of a scheduled pipeline, within its `retries` and its `timeout`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;

use super::backoff::Backoff;
use super::{Event, Worker};
use crate::copy::{Meter, Trigger};
use crate::model::{Diagnostic, Period, Result};

impl Worker<'_> {
    pub(super) async fn run_with_retries(&self, period: Option<Period>, trigger: Trigger) -> Result<()> {
        let retries = self.pipeline.schedule.as_ref().map_or(0, |schedule| schedule.retries);
        let (mut backoff, name) = (Backoff::default(), period.map(|period| period.to_string()));
        loop {
            // A retry goes on from where the attempt before it ended.
            let resumes = backoff.failures > 0 && self.has_unfinished_run(period).await;
            match self.run_in_time(period, if resumes { Trigger::Now } else { trigger }).await {
                Ok(rejected) => {
                    self.update_note(|note| {
                        (note.last_run, note.failure, note.rejected) =
                            (Some(Utc::now()), None, note.rejected + rejected);
                        note.failed_periods.retain(|failed, _| Some(failed) != name.as_ref());
                    })
                    .await;
                    return Ok(());
                }
                Err(problem) if self.context.cancel.is_cancelled() => return Err(problem),
                Err(problem) if u64::from(backoff.failures) < retries => {
                    let pause = backoff.after_failure();
                    self.notice(Event::Failed { problem: &problem, retry_in: Some(pause) });
                    self.pause(pause).await;
                }
                Err(problem) => {
                    let message = self.observer.message(&problem);
                    match name {
                        Some(name) => self.update_note(|note| drop(note.failed_periods.insert(name, message))).await,
                        None => self.note_failure(&problem, BTreeSet::new()).await,
                    }
                    return Err(problem);
                }
            }
        }
    }

    async fn has_unfinished_run(&self, period: Option<Period>) -> bool {
        let calendar = async { self.applied.copier(&self.pipeline.address, period).await?.calendar().await };
        let name = period.map(|period| period.to_string()).unwrap_or_default();
        calendar.await.is_ok_and(|calendar| !calendar.finished.contains(&name))
    }

    /// Returns how many rows were rejected.
    async fn run_in_time(&self, period: Option<Period>, trigger: Trigger) -> Result<u64> {
        let limit = self.pipeline.schedule.as_ref().and_then(|schedule| schedule.timeout_seconds);
        let run = async {
            let (copier, meter) = (self.applied.copier(&self.pipeline.address, period).await?, Arc::<Meter>::default());
            self.notice(Event::Copying { period, meter: &meter });
            copier.run(trigger, None, &meter, self.context).await
        };
        let summary =
            tokio::time::timeout(limit.map_or(Duration::MAX, Duration::from_secs), run).await.map_err(|_| {
                let detail = format!(
                    "The run took longer than its `timeout` of {} seconds. What it had finished is kept.",
                    limit.unwrap_or(0)
                );
                Diagnostic::error("Run timed out", detail)
            })??;
        self.notice(Event::Copied { period, summary: summary.as_ref() });
        Ok(summary.map_or(0, |summary| summary.counts.rejected))
    }
}
