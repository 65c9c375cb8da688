//! Cuts a run's work into tasks, and deals them out to its channels.

use std::sync::atomic::Ordering;

use futures::{StreamExt, stream};
use tokio::sync::SemaphorePermit;

use super::reader::{Part, Reader};
use super::run::{Run, short_id};
use super::task::{Desk, Receipt, Scope, Task};
use super::{Books, Copier, Listing, Survey, Work};
use crate::model::Mode;
use crate::stores::{Fault, Head, Split};

pub(super) const DEFAULT_CHANNELS: usize = 4;
/// On a cluster, the executors' slots are the usual limit.
const CLUSTER_CHANNELS: usize = 64;
/// Small files share a commit, up to these limits.
const TASK_BYTES: u64 = 32 << 20;
const TASK_FILES: usize = 2000;
const MIN_TASK_BYTES: u64 = 1 << 20;
/// A clash between overlapping tasks costs up to a second, which smaller ones would not make up for.
const MIN_OVERLAPPING_BYTES: u64 = 4 << 20;

impl Copier {
    fn order_matters(&self) -> bool {
        self.job.pipeline.mode != Mode::Append || self.job.pipeline.on_duplicate.is_some()
    }

    fn channels(&self, run: &Run<'_>) -> usize {
        let (is_parallel, default) = match run.cluster {
            // Files are written one at a time only to bound one process's memory.
            Some(_) => (self.sink.is_parallel() || self.job.delivery.target.table.files.is_some(), CLUSTER_CHANNELS),
            None => (self.sink.is_parallel(), DEFAULT_CHANNELS),
        };
        let is_allowed = !self.order_matters() || self.may_overlap(run);
        if is_parallel && is_allowed { self.job.pipeline.channels.unwrap_or(default) } else { 1 }
    }

    /// Waits for one of the process's channels, unless the pipeline is exempt.
    pub(super) async fn take_channel<'a>(&self, run: &Run<'a>) -> Option<SemaphorePermit<'a>> {
        let is_exempt = self.job.pipeline.channels.is_some() || run.cluster.is_some();
        if is_exempt { None } else { run.context.channels.acquire().await.ok() }
    }

    pub(super) fn tasks(
        &self,
        survey: Survey,
        work: &Work,
        head: &Head,
        listing: &Listing,
        run: &Run<'_>,
    ) -> Vec<Task> {
        let file_part = |index: &usize| Part {
            member: survey.files[*index].member,
            split: Split::File(survey.files[*index].file.clone()),
            from: None,
        };
        let with_window = |part: Part| match part.split {
            Split::Table => {
                self.part_after(part.member, head.marks.get(&self.mark_name(&self.reader.members[part.member])))
            }
            _ => part,
        };
        let parts: Vec<_> = if work.whole {
            Reader::parts(listing).into_iter().map(with_window).collect()
        } else {
            work.pending.iter().map(file_part).collect()
        };
        let bytes: Option<u64> = parts.iter().map(Part::size).sum();
        run.meter.update(|reading| reading.total_bytes = bytes.map(|bytes| bytes + reading.bytes));

        let task = |parts| Task {
            name: format!("{}/{}", head.run, short_id()),
            version: head.version,
            parts,
            scope: if work.whole { Scope::Whole } else { Scope::Files },
        };
        // A ratio is a property of the whole run, so such a run commits once.
        if work.whole || (self.job.pipeline.max_error_ratio.is_some() && !parts.is_empty()) {
            return vec![task(parts)];
        }
        let least = if self.order_matters() { MIN_OVERLAPPING_BYTES } else { MIN_TASK_BYTES };
        let share = (bytes.unwrap_or(0) / self.channels(run) as u64).clamp(least, TASK_BYTES);
        let (mut tasks, mut filled) = (Vec::<Task>::new(), 0);
        for part in parts {
            let bytes = part.size().unwrap_or(0);
            match tasks.last_mut().filter(|last| filled + bytes <= share && last.parts.len() < TASK_FILES) {
                Some(last) => last.parts.push(part),
                None => {
                    tasks.push(task(vec![part]));
                    filled = 0;
                }
            }
            filled += bytes;
        }
        tasks
    }

    pub(super) async fn run_tasks(&self, tasks: Vec<Task>, run: &Run<'_>, total: &mut Receipt) -> Result<(), Fault> {
        run.failed.store(false, Ordering::SeqCst);
        let (mut channels, mut committed, mut first_fault) = (self.channels(run), 0, None);
        if self.order_matters() && channels.min(tasks.len()) > 1 {
            committed = self.overlap(&tasks, channels, run, total).await;
            channels = 1;
        }
        let attempts = stream::iter(tasks).skip(committed).map(|task| async move {
            let _channel = self.take_channel(run).await;
            if run.has_failed() {
                return Ok(Receipt::default());
            }
            self.run_task(&task, run).await.inspect_err(|_| run.failed.store(true, Ordering::SeqCst))
        });
        let mut outcomes = attempts.buffer_unordered(channels);
        while let Some(outcome) = outcomes.next().await {
            match outcome {
                Ok(receipt) => *total += receipt,
                Err(fault) => drop(first_fault.get_or_insert(fault)),
            }
        }
        first_fault.map_or(Ok(()), Err)
    }

    pub(super) async fn run_task(&self, task: &Task, run: &Run<'_>) -> Result<Receipt, Fault> {
        if let Some((cluster, brief)) = &run.cluster {
            return cluster.run_task(self, brief, task, run).await;
        }
        let books = Books::new(run, &task.name);
        let desk = Desk { clerk: &books, reader: &self.reader, scanned: &[], careful: &run.careful, overlaps: false };
        let receipt = self.perform(task, &desk).await?;
        books.keep();
        Ok(receipt)
    }
}
