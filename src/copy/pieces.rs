//! Divides a task into pieces for a cluster, and runs a piece for a run in another process.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use datafusion::arrow::array::RecordBatch;
use futures::TryStreamExt;

use super::books::{Clerk, Entry};
use super::reader::{Event, Part, Reader};
use super::run::persist;
use super::task::{Desk, Receipt, Task};
use super::{Copier, Meter, Scanned};
use crate::model::{Diagnostic, Result};
use crate::sql::Share;
use crate::stores::{Counts, Fault, Split};

impl Copier {
    /// The places of a relation's parts, in at most this many groups of about the same size.
    pub fn slices(&self, parts: &[Part], relation: usize, at_most: usize) -> Vec<Vec<usize>> {
        let mut slices = vec![(0, Vec::new()); at_most];
        for (place, part) in parts.iter().enumerate() {
            if self.reader.members[part.member].input == relation
                && let Some((bytes, places)) = slices.iter_mut().min_by_key(|(bytes, _)| *bytes)
            {
                *bytes += part.size().unwrap_or(0) + 1;
                places.push(place);
            }
        }
        slices.into_iter().map(|(_, places)| places).filter(|places| !places.is_empty()).collect()
    }

    /// Runs a task for a run in another process. `share` and `scanned` are what its query's stages have done.
    pub async fn run_for(
        &self,
        clerk: &dyn Clerk,
        task: &Task,
        share: Share,
        scanned: &[Scanned],
    ) -> Result<Receipt, Fault> {
        self.check_parts(task.parts.iter())?;
        // Others have written since this process last looked.
        persist(&Meter::default(), || self.sink.prepare()).await?;
        let desk =
            Desk { clerk, reader: &self.reader_of(share), scanned, careful: &AtomicBool::new(false), overlaps: false };
        self.perform(task, &desk).await
    }

    /// Computes a share of a stage before the last. Each part comes with its place in the task.
    pub async fn run_stage(
        &self,
        clerk: &dyn Clerk,
        parts: Vec<(usize, Part)>,
        share: Share,
        send_on: impl AsyncFn(RecordBatch) -> Result<(), Fault>,
    ) -> Result<Vec<Scanned>, Fault> {
        self.check_parts(parts.iter().map(|(_, part)| part))?;
        let (mut scanned, parts): (Vec<_>, _) =
            parts.into_iter().map(|(place, part)| (Scanned { part: place, ..Scanned::default() }, part)).unzip();
        clerk.enter(Entry::Begun { counts: Counts::default(), bytes: 0 }).await?;
        let mut events = self.reader_of(share).read(parts, Ok);
        while let Some(event) = events.try_next().await? {
            let produced = match event {
                Event::Rows(produced) => produced,
                Event::Content { part, hash } => {
                    scanned[part].content = Some(hash);
                    continue;
                }
            };
            if let Some(part) = produced.part {
                let (rejected, bytes) = (produced.rejects.len() as u64, produced.bytes);
                scanned[part].counts += Counts { read: produced.read, written: 0, rejected };
                scanned[part].empty_rows += produced.empty_rows;
                clerk.reject(produced.rejects).await?;
                clerk.enter(Entry::Offered { rows: 0, bytes }).await?;
                clerk.note(Entry::Written { rows: 0, bytes }).await;
            }
            if let Some(batch) = produced.batch {
                send_on(batch).await?;
            }
        }
        clerk.enter(Entry::Ended { read: None }).await?;
        Ok(scanned)
    }

    fn reader_of(&self, share: Share) -> Arc<Reader> {
        let mut reader = Reader::clone(&self.reader);
        reader.selection.query = Arc::new(reader.selection.query.for_share(share));
        Arc::new(reader)
    }

    fn check_parts<'a>(&self, mut parts: impl Iterator<Item = &'a Part>) -> Result<()> {
        let is_own = |part: &Part| {
            self.reader.members.get(part.member).is_some_and(|member| match &part.split {
                Split::File(_) => member.files.is_some(),
                Split::Table => member.files.is_none(),
                Split::Records(_) => false,
            })
        };
        let detail = || format!("It names an input that {} does not have.", self.job.pipeline.address);
        if parts.all(is_own) { Ok(()) } else { Err(Diagnostic::error("Task refused", detail())) }
    }
}
