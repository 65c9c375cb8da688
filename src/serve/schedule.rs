//! Runs a pipeline for each tick of its schedule, or for each period that has closed.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::backoff::Backoff;
use super::{Event, Worker};
use crate::copy::{Calendar, Trigger};
use crate::model::{Address, Diagnostic, Period, Pipeline, Result};

/// How often a pipeline looks whether those that it comes after have run.
const RECHECK: Duration = Duration::from_secs(3);
/// A sleep does not notice that the clock was set or the machine suspended.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// What one run is for.
#[derive(Clone, Copy)]
pub(super) struct Occasion {
    pub period: Option<Period>,
    tick: DateTime<Utc>,
}

/// What is due by `now` and has not been run for, oldest first. Missed ticks make one run, and missed periods one each.
pub(super) fn due(pipeline: &Pipeline, calendar: &Calendar, now: DateTime<Utc>) -> Vec<Occasion> {
    let zone = pipeline.zone();
    let Some(schedule) = &pipeline.schedule else { return Vec::new() };
    let Some(tick) = schedule.last_tick(now, zone) else { return Vec::new() };
    let Some(length) = schedule.period else {
        let is_due = calendar.ticks.and_then(|ticks| ticks.done) < Some(tick);
        return is_due.then_some(Occasion { period: None, tick }).into_iter().collect();
    };
    let periods = Period::last_closed(calendar.ticks.map_or(tick, |ticks| ticks.first), length, zone).through(tick);
    let unfinished = periods.filter(|period| !calendar.finished.contains(&period.to_string()));
    unfinished.map(|period| Occasion { period: Some(period), tick }).collect()
}

/// Of one tick's work.
#[derive(Default)]
struct Round {
    /// Periods that have used up their retries, and wait for the next tick.
    failed: BTreeSet<Option<String>>,
    waits_for: Option<Address>,
}

impl Worker<'_> {
    pub(super) async fn follow_schedule(&self) {
        let Some(schedule) = &self.pipeline.schedule else { return };
        let (mut backoff, cancel) = (Backoff::default(), &self.context.cancel);
        while !cancel.is_cancelled() {
            let (next, mut round) = (schedule.next_tick(Utc::now(), self.pipeline.zone()), Round::default());
            let until_next = || next.map_or(Some(LONGEST_SLEEP), |next| (next - Utc::now()).to_std().ok());
            let mut is_done = false;
            while let Some(left) = until_next().filter(|_| !cancel.is_cancelled()) {
                if is_done {
                    self.pause(left.min(LONGEST_SLEEP)).await;
                } else if let Err(problem) = self.run_round(&mut round).await {
                    let pause = backoff.after_failure();
                    self.report(&problem, Some(pause)).await;
                    self.pause(pause).await;
                } else if round.waits_for.is_some() {
                    self.pause(left.min(RECHECK)).await;
                } else {
                    (is_done, backoff) = (true, Backoff::default());
                }
            }
        }
    }

    /// Returns whether nothing failed or still waits.
    pub(super) async fn run_what_is_due(&self) -> Result<bool> {
        let mut round = Round::default();
        self.run_round(&mut round).await.map(|()| round.failed.is_empty() && round.waits_for.is_none())
    }

    /// Runs now for these periods, or for the last closed one, whatever the schedule says.
    pub async fn run_on_request(&self, periods: Option<Vec<Period>>, again: bool) -> Result<()> {
        let periods = periods.map_or(vec![self.pipeline.period()], |periods| periods.into_iter().map(Some).collect());
        let runs = async {
            let copier = self.applied.copier(&self.pipeline.address, None).await?;
            let finished = copier.open_calendar().await?.finished;
            // Files may have come late, and the ledger tells which.
            let reads_files = copier.job.selection.members().any(|member| member.table.files.is_some());
            for period in periods {
                let is_done = !again && period.is_some_and(|period| finished.contains(&period.to_string()));
                if is_done && !reads_files {
                    self.notice(Event::Copied { period, summary: None });
                    continue;
                }
                if let Some(earlier) = self.unfinished_predecessor(Occasion { period, tick: Utc::now() }).await? {
                    let flag = period.map(|period| format!(" -period={period}")).unwrap_or_default();
                    let detail = format!(
                        "{} comes after {earlier}. First run `syncform run {earlier}{flag}`.",
                        self.pipeline.address
                    );
                    return Err(Diagnostic::error("An earlier pipeline has not run", detail));
                }
                let trigger = if is_done { Trigger::Due } else { Trigger::Now };
                self.run_with_retries(period, if again { Trigger::Again } else { trigger }).await?;
            }
            Ok(())
        };
        self.under_lock(runs).await
    }

    async fn run_round(&self, round: &mut Round) -> Result<()> {
        let runs = async {
            let copier = self.applied.copier(&self.pipeline.address, None).await?;
            let waited_for = round.waits_for.take();
            for occasion in due(self.pipeline, &copier.open_calendar().await?, Utc::now()) {
                let name = occasion.period.map(|period| period.to_string());
                if round.failed.contains(&name) || self.context.cancel.is_cancelled() {
                    continue;
                }
                if let Some(earlier) = self.unfinished_predecessor(occasion).await? {
                    round.waits_for = Some(earlier);
                } else if let Err(problem) = self.run_with_retries(occasion.period, Trigger::Now).await {
                    round.failed.insert(name);
                    self.report(&problem, None).await;
                } else {
                    copier.note_tick(Some(occasion.tick)).await?;
                }
            }
            if round.failed.is_empty() {
                self.update_note(|note| note.failure = None).await;
            }
            if let Some(earlier) = round.waits_for.as_ref().filter(|_| waited_for.is_none()) {
                self.notice(Event::Waiting { what: &earlier.to_string() });
            }
            Ok(())
        };
        self.under_lock(runs).await
    }

    /// An interruption is no failure of the pipeline.
    async fn report(&self, problem: &Diagnostic, retry_in: Option<Duration>) {
        if !self.context.cancel.is_cancelled() {
            self.notice(Event::Failed { problem, retry_in });
            if retry_in.is_some() {
                self.note_failure(problem, BTreeSet::new()).await;
            }
        }
    }

    async fn under_lock(&self, runs: impl Future<Output = Result<()>>) -> Result<()> {
        let lock = self.lock().await?;
        let outcome = runs.await;
        lock.release().await;
        outcome
    }

    /// The first pipeline in `after` that has not finished this period, or has not run for its own latest tick.
    async fn unfinished_predecessor(&self, occasion: Occasion) -> Result<Option<Address>> {
        let after = self.pipeline.schedule.iter().flat_map(|schedule| &schedule.after);
        for address in after {
            let Some(earlier) = self.applied.project.pipelines.get(address) else { return Ok(Some(address.clone())) };
            let calendar = self.applied.copier(address, None).await?.calendar().await?;
            let has_finished = match occasion.period {
                Some(period) => calendar.finished.contains(&period.to_string()),
                None => !calendar.finished.is_empty() && due(earlier, &calendar, occasion.tick).is_empty(),
            };
            if !has_finished {
                return Ok(Some(address.clone()));
            }
        }
        Ok(None)
    }
}
