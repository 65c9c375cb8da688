//! Runs side by side the tasks of a pipeline in which the last row must win.
//!
//! They commit in order, and the database holds each row's lock until then, so the result is that of running them in
//! turn. Where a later task has locked a row that an earlier one needs, the earlier one soon gives up. So does any
//! task that fails, and all those after it. They are then run in turn, which also decides whose fault it was.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use futures::{StreamExt, stream};
use tokio::sync::watch;

use super::Copier;
use super::books::{Books, Clerk, Entry};
use super::run::Run;
use super::task::{Desk, Receipt, Task};
use crate::stores::Fault;

/// In places among the tasks.
struct Queue {
    next_to_commit: usize,
    first_failed: usize,
}

/// Keeps a task from committing before its turn, and stops it when that will never come.
struct Usher<'a> {
    books: Books<'a>,
    queue: &'a watch::Sender<Queue>,
    place: usize,
}

#[async_trait(?Send)]
impl Clerk for Usher<'_> {
    async fn enter(&self, entry: Entry) -> Result<u64, Fault> {
        let is_overtaken = |queue: &Queue| queue.first_failed < self.place;
        if matches!(entry, Entry::Ended { .. }) {
            let mut queue = self.queue.subscribe();
            queue.wait_for(|queue| queue.next_to_commit == self.place || is_overtaken(queue)).await.ok();
        }
        if matches!(entry, Entry::Offered { .. } | Entry::Ended { .. }) && is_overtaken(&self.queue.borrow()) {
            return Err(Fault::Superseded);
        }
        self.books.enter(entry).await
    }
}

impl Copier {
    /// A throttled task would only hold its locks for longer, and a careful one might tolerate the refusal of a row
    /// that an earlier task makes acceptable.
    pub(super) fn may_overlap(&self, run: &Run<'_>) -> bool {
        let pipeline = &self.job.pipeline;
        let is_throttled = pipeline.rows_per_second.is_some() || pipeline.bytes_per_second.is_some();
        self.sink.locks_rows() && run.cluster.is_none() && !is_throttled && !run.careful.load(Ordering::SeqCst)
    }

    /// Returns how many tasks, from the first on, have committed.
    pub(super) async fn overlap(&self, tasks: &[Task], channels: usize, run: &Run<'_>, total: &mut Receipt) -> usize {
        let queue = &watch::Sender::new(Queue { next_to_commit: 0, first_failed: usize::MAX });
        let attempt = |(place, channel): (usize, _)| async move {
            let (task, _channel) = (&tasks[place], channel);
            let usher = Usher { books: Books::new(run, &task.name), queue, place };
            let careful = &AtomicBool::new(false);
            let desk = Desk { clerk: &usher, reader: &self.reader, scanned: &[], careful, overlaps: true };
            let receipt = self.execute(task, &desk).await.ok();
            if receipt.is_none() {
                queue.send_modify(|queue| queue.first_failed = queue.first_failed.min(place));
            }
            (usher.books, receipt)
        };
        // Channels are taken in order, or a task could hold the one that its predecessor needs.
        let started = stream::iter(0..tasks.len())
            .then(|place| async move { (place, self.take_channel(run).await) })
            .take_while(|_| std::future::ready(queue.borrow().first_failed == usize::MAX));
        let (mut outcomes, mut is_unbroken) = (pin!(started.map(attempt).buffered(channels)), true);
        while let Some((books, receipt)) = outcomes.next().await {
            is_unbroken &= receipt.is_some();
            if let Some(receipt) = receipt.filter(|_| is_unbroken) {
                books.keep();
                *total += receipt;
                queue.send_modify(|queue| queue.next_to_commit += 1);
            }
        }
        queue.borrow().next_to_commit
    }
}
