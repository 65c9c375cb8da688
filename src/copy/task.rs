//! The one write path: a task reads its parts and makes one commit.

use std::collections::HashSet;
use std::ops::AddAssign;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::books::{Clerk, Entry};
use super::reader::{Event, Part, Reader};
use super::run::persist;
use super::survey::whole_key;
use super::{Copier, Meter, Scanned};
use crate::stores::{Begun, Claim, Counts, Fault, Split, Transaction, Unit};

/// Plain data. Running it again, here or elsewhere, adds nothing and returns the same counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    /// The run's name, then the task's own.
    pub name: String,
    /// The version of the ledger's head that the task was derived from.
    pub version: u64,
    pub parts: Vec<Part>,
    pub scope: Scope,
}

/// What the ledger records of a task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Scope {
    /// Each part is a file, and a unit of its own.
    Files,
    /// All parts make one unit.
    Whole,
    /// A connector's batch: these units, all or none.
    Offsets(Vec<Unit>),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Receipt {
    pub counts: Counts,
    pub empty_rows: u64,
}

impl AddAssign for Receipt {
    fn add_assign(&mut self, other: Self) {
        self.counts += other.counts;
        self.empty_rows += other.empty_rows;
    }
}

/// What a task works with.
pub(super) struct Desk<'a> {
    pub clerk: &'a dyn Clerk,
    pub reader: &'a Arc<Reader>,
    /// What the query's earlier stages have read elsewhere.
    pub scanned: &'a [Scanned],
    /// Once the target has refused a row, more are likely.
    pub careful: &'a AtomicBool,
    /// Tasks that come before it are still running.
    pub overlaps: bool,
}

impl Copier {
    pub(super) async fn perform(&self, task: &Task, desk: &Desk<'_>) -> Result<Receipt, Fault> {
        let attempt = || async {
            let outcome = self.execute(task, desk).await;
            if matches!(outcome, Err(Fault::Busy)) {
                desk.clerk.enter(Entry::Waiting).await?;
            }
            outcome
        };
        match persist(&Meter::default(), attempt).await {
            Err(Fault::Unattributed) => {
                desk.careful.store(true, Ordering::SeqCst);
                persist(&Meter::default(), attempt).await
            }
            outcome => outcome,
        }
    }

    fn file_unit(&self, task: &Task, part: &Part) -> Option<Unit> {
        let (member, Split::File(file)) = (&self.reader.members[part.member], &part.split) else { return None };
        let (unit, location) = (Unit::new(self.file_key(member, file), &task.name), Some(self.location(member)));
        Some(Unit { path: file.path.clone(), size: file.size, version: file.version.clone(), location, ..unit })
    }

    pub(super) async fn execute(&self, task: &Task, desk: &Desk<'_>) -> Result<Receipt, Fault> {
        let (clerk, careful) = (desk.clerk, desk.careful.load(Ordering::SeqCst));
        let mut files: Vec<_> = task.parts.iter().map(|part| (part.clone(), self.file_unit(task, part))).collect();
        let mut whole = match &task.scope {
            Scope::Files => Vec::new(),
            Scope::Whole => vec![Unit { location: self.whole_location(), ..Unit::new(whole_key(), &task.name) }],
            Scope::Offsets(units) => units.clone(),
        };
        let claimed: Vec<_> =
            if whole.is_empty() { files.iter().filter_map(|(_, unit)| unit.clone()).collect() } else { whole.clone() };
        let Begun { mut transaction, finished } = self
            .sink
            .begin(Claim { version: task.version, units: &claimed, careful, impatient: desk.overlaps })
            .await?;

        if matches!(task.scope, Scope::Offsets(_)) && finished.iter().any(|unit| unit.claimant != task.name) {
            transaction.abort().await;
            return Err(Fault::Superseded);
        }

        // A unit under this task's name is from an attempt whose commit went unanswered.
        let mut receipt = Receipt::default();
        finished.iter().filter(|unit| unit.claimant == task.name).for_each(|unit| receipt.counts += unit.counts);
        clerk
            .enter(Entry::Begun { counts: receipt.counts, bytes: finished.iter().map(|unit| unit.size).sum() })
            .await?;
        if finished.len() == claimed.len() {
            transaction.abort().await;
            return Ok(receipt);
        }
        let finished: HashSet<_> = finished.into_iter().map(|unit| unit.key).collect();
        files.retain(|(_, unit)| unit.as_ref().is_none_or(|unit| !finished.contains(&unit.key)));

        let copied = async {
            let copied = self.copy(&mut files, &mut *transaction, desk).await?;
            self.hash_unread(&mut files).await?;
            clerk.enter(Entry::Ended { read: Some(copied.counts.read) }).await.map(|_| copied)
        };
        let Receipt { counts: total, empty_rows } = match copied.await {
            Ok(copied) => copied,
            Err(fault) => {
                transaction.abort().await;
                return clerk.enter(Entry::Abandoned).await.and(Err(fault));
            }
        };
        let mut seen = HashSet::new();
        let mut units: Vec<_> =
            files.into_iter().filter_map(|(_, unit)| unit).filter(|unit| seen.insert(unit.key.clone())).collect();
        whole.iter_mut().take(1).for_each(|first| first.counts = total);
        units.extend(whole);
        if let Err(fault) = transaction.commit(&units).await {
            // After any other fault the rows may have been committed all the same.
            if matches!(fault, Fault::Unattributed | Fault::Superseded) {
                clerk.enter(Entry::Abandoned).await?;
            }
            return Err(fault);
        }
        receipt.counts += total;
        Ok(Receipt { empty_rows, ..receipt })
    }

    /// Streams the parts into the transaction, noting each file's counts and hash in its unit.
    async fn copy(
        &self,
        files: &mut [(Part, Option<Unit>)],
        transaction: &mut dyn Transaction,
        desk: &Desk<'_>,
    ) -> Result<Receipt, Fault> {
        let (clerk, mut total) = (desk.clerk, Receipt::default());
        for scanned in desk.scanned {
            total += Receipt { counts: scanned.counts, empty_rows: scanned.empty_rows };
            if let Some((_, Some(unit))) = files.get_mut(scanned.part) {
                unit.counts += scanned.counts;
                unit.content = scanned.content.clone();
            }
        }
        let (conformer, sink) = (Arc::clone(&self.conformer), Arc::clone(&self.sink));
        let needs_columns = transaction.needs_columns();
        let mut events = desk.reader.read(files.iter().map(|(part, _)| part.clone()).collect(), move |produced| {
            let mut produced = conformer.conform(produced, &*sink)?;
            let batch = produced.batch.take().filter(|batch| batch.num_rows() > 0);
            let parcel = batch.map(|batch| sink.pack_with_origins(batch, &produced.origins, &produced.rows));
            Ok((produced, parcel.map(|parcel| if needs_columns { parcel } else { parcel.without_columns() })))
        });
        while let Some(event) = events.try_next().await? {
            let (mut produced, parcel) = match event {
                Event::Rows(rows) => rows,
                Event::Content { part, hash } => {
                    files[part].1.iter_mut().for_each(|unit| unit.content = Some(hash.clone()));
                    continue;
                }
            };
            let mut counts = Counts { read: produced.read, written: 0, rejected: produced.rejects.len() as u64 };
            clerk.reject(std::mem::take(&mut produced.rejects)).await?;
            let rows = parcel.as_ref().map_or(0, |parcel| parcel.batch.num_rows() as u64);
            let tolerated = clerk.enter(Entry::Offered { rows, bytes: produced.bytes }).await?;
            if let Some(parcel) = parcel {
                let refusals = transaction.write(parcel, tolerated).await?;
                counts.written = rows - refusals.len() as u64;
                counts.rejected += refusals.len() as u64;
                clerk.reject(produced.written_without(refusals)).await?;
            }
            for (part, counts) in produced.counts_of_files() {
                files[part].1.iter_mut().for_each(|unit| unit.counts += counts);
            }
            total += Receipt { counts, empty_rows: produced.empty_rows };
            clerk.note(Entry::Written { rows: counts.written, bytes: produced.bytes }).await;
        }
        Ok(total)
    }

    /// Files that were not read from start to end have no hash yet.
    async fn hash_unread(&self, files: &mut [(Part, Option<Unit>)]) -> Result<(), Fault> {
        for (part, unit) in files {
            if let (Some(Unit { content: content @ None, .. }), Split::File(file)) = (unit, &part.split) {
                *content = self.reader.local_hash(part.member, file).await?;
            }
        }
        Ok(())
    }
}
