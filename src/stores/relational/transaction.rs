//! One commit of rows into a table, and the search for the rows that the table refuses.

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use tokio::sync::OwnedMutexGuard;

use super::connection::{Connection, DbError, DbResult, Load, Trouble, Violation};
use super::replace::Replacement;
use super::write::{Keeper, TableSink};
use crate::model::{Diagnostic, Mode};
use crate::stores::{Claim, Fault, Parcel, Refusal, Transaction, Unit, values};

/// Parcels share a statement until they take this much memory.
const STATEMENT_BYTES: usize = 1 << 20;

pub struct TableTransaction<'a> {
    sink: &'a TableSink,
    connection: Box<dyn Connection>,
    _turn: Option<OwnedMutexGuard<()>>,
    /// The connection then has a setting that others would not expect.
    is_impatient: bool,
    load: Load,
    replacement: Option<Replacement<'a>>,
    waiting: Vec<Parcel>,
    waiting_bytes: usize,
    has_rows: bool,
}

impl<'a> TableTransaction<'a> {
    pub(super) fn new(
        sink: &'a TableSink,
        connection: Box<dyn Connection>,
        turn: Option<OwnedMutexGuard<()>>,
        claim: &Claim<'_>,
    ) -> Self {
        let is_impatient = claim.impatient;
        let load = Load { careful: claim.careful, ..sink.load.clone() };
        let (waiting, waiting_bytes, has_rows) = Default::default();
        Self { sink, connection, _turn: turn, is_impatient, load, replacement: None, waiting, waiting_bytes, has_rows }
    }

    pub(super) async fn start(&mut self) -> Result<(), Fault> {
        let database = &self.sink.database;
        if let Some(sql) = database.transactions().check_at_once().filter(|_| self.load.careful) {
            self.connection.execute(sql).await.map_err(|error| database.fault(error))?;
        }
        if self.sink.delivery.mode == Mode::Replace {
            let replacement = Replacement::start(self.sink, &mut *self.connection).await?;
            if replacement.merges() {
                // Old rows are still there, and must not count as duplicates.
                self.load.on_duplicate = None;
                self.load.upsert_key = self.sink.delivery.target.shape.primary_key.clone();
            }
            self.replacement = Some(replacement);
        }
        Ok(())
    }

    async fn store(&mut self, parcels: &[Parcel]) -> DbResult<()> {
        if let Some(replacement) = &self.replacement {
            replacement.note_keys(&mut *self.connection, parcels, self.load.careful).await?;
        }
        self.connection.load(&self.load, parcels).await
    }

    async fn flush(&mut self) -> Result<(), Fault> {
        let parcels = std::mem::take(&mut self.waiting);
        self.waiting_bytes = 0;
        if parcels.is_empty() {
            return Ok(());
        }
        self.store(&parcels).await.map_err(|error| self.fault(error))
    }

    fn fault(&self, error: DbError) -> Fault {
        let Trouble::Row(violation) = &error.trouble else { return self.sink.database.fault(error) };
        let target = &self.sink.delivery.target;
        // Without rollback, trying again would store the rows before the bad one twice.
        if !self.load.careful && self.sink.database.dialect.is_transactional(&target.shape) {
            return Fault::Unattributed;
        }
        let reason = self.reason(violation, &error.message);
        Diagnostic::error("Row rejected", format!("{} refused a row: {reason}.", target.label())).into()
    }

    /// Writes what the table accepts, halving each part that it refuses.
    async fn sift(&mut self, batch: &RecordBatch, tolerated: u64) -> Result<Vec<Refusal>, Fault> {
        let sink = self.sink;
        let fault = |error| sink.database.fault(error);
        let (mut refusals, mut parts) = (Vec::new(), vec![(0, batch.num_rows())]);
        while let Some((start, length)) = parts.pop().filter(|_| refusals.len() as u64 <= tolerated) {
            let part = sink.encode(&self.load, batch.slice(start, length));
            self.connection.execute("SAVEPOINT part").await.map_err(fault)?;
            let Err(error) = self.store(&[part]).await else {
                self.connection.execute("RELEASE SAVEPOINT part").await.map_err(fault)?;
                continue;
            };
            let Trouble::Row(violation) = &error.trouble else { return Err(fault(error)) };
            self.connection.execute("ROLLBACK TO SAVEPOINT part; RELEASE SAVEPOINT part").await.map_err(fault)?;
            match length / 2 {
                0 => refusals.push(self.refusal(batch, start, violation, &error.message)),
                half => parts.extend([(start + half, length - half), (start, half)]),
            }
        }
        Ok(refusals)
    }

    fn refusal(&self, batch: &RecordBatch, row: usize, violation: &Violation, message: &str) -> Refusal {
        let mut reason = self.reason(violation, message);
        let column = match violation {
            Violation::Constraint => None,
            Violation::Value { column } => column.clone(),
            Violation::Duplicate(index) => {
                let columns = self.unique_columns(index);
                let key = columns.iter().filter_map(|name| Some((name.clone(), batch.column_by_name(name)?.clone())));
                let key: Vec<_> = key.collect();
                if !key.is_empty() && !self.sink.delivery.hide_values {
                    reason = format!("{reason} ({})", values::describe_key(&key, row));
                }
                Some(columns.join(", ")).filter(|names| !names.is_empty())
            }
        };
        Refusal { row, column, reason }
    }

    fn reason(&self, violation: &Violation, message: &str) -> String {
        match violation {
            Violation::Duplicate(_) => "duplicate key: another row has the same value".to_owned(),
            Violation::Value { .. } if self.sink.delivery.hide_values => "the database refused the value".to_owned(),
            Violation::Value { .. } | Violation::Constraint => message.trim_end_matches('.').to_owned(),
        }
    }

    /// The columns of the unique index that a database named, by its name or by its columns.
    fn unique_columns(&self, named: &str) -> Vec<String> {
        let shape = &self.sink.delivery.target.shape;
        let mut unique = shape.indexes.iter().filter(|index| index.unique);
        let index = match named {
            "" => unique.next().filter(|_| unique.next().is_none()),
            _ => unique.find(|index| index.name == named || index.columns.join(", ") == named),
        };
        match index {
            Some(index) => index.columns.clone(),
            None if named.is_empty() => Vec::new(),
            None => shape.primary_key.clone(),
        }
    }
}

#[async_trait]
impl Transaction for TableTransaction<'_> {
    fn needs_columns(&self) -> bool {
        self.load.careful || self.replacement.as_ref().is_some_and(Replacement::merges)
    }

    async fn write(&mut self, parcel: Parcel, tolerated: u64) -> Result<Vec<Refusal>, Fault> {
        let rows = parcel.batch.num_rows();
        if self.load.careful {
            let refusals = self.sift(&parcel.batch, tolerated).await?;
            self.has_rows |= refusals.len() < rows;
            return Ok(refusals);
        }
        let as_packed = self.load.upsert_key == self.sink.load.upsert_key;
        let parcel = if as_packed { parcel } else { self.sink.encode(&self.load, parcel.batch) };
        self.has_rows = true;
        self.waiting_bytes += parcel.payload.len() + parcel.batch.get_array_memory_size();
        self.waiting.push(parcel);
        if self.waiting_bytes >= STATEMENT_BYTES {
            self.flush().await?;
        }
        Ok(Vec::new())
    }

    async fn commit(mut self: Box<Self>, units: &[Unit]) -> Result<(), Fault> {
        self.flush().await?;
        let TableSink { database, delivery, keeper, .. } = self.sink;
        if let Some(replacement) = self.replacement.take() {
            replacement.finish(&mut *self.connection, self.has_rows).await?;
        }
        for sql in database.transactions().after_rows(&delivery.target.shape.name, &delivery.columns) {
            self.connection.execute(&sql).await.map_err(|error| database.fault(error))?;
        }
        if let Keeper::Tables(ledger) = keeper {
            ledger
                .record(&mut *self.connection, &delivery.writer, units)
                .await
                .map_err(|error| database.fault(error))?;
        }
        fail::fail_point!("rows::before_commit");
        let committed = self.connection.execute(database.transactions().write_frame().1).await;
        committed.map_err(|error| self.fault(error))?;
        fail::fail_point!("rows::after_commit", |_| Err(
            database.fault(DbError::new(Trouble::Transient, "the reply was lost"))
        ));
        match self.is_impatient {
            true => self.connection.close().await,
            false => database.release(self.connection),
        }
        match keeper {
            Keeper::Tables(_) => Ok(()),
            Keeper::Checkpoints(checkpoints) => checkpoints.record(&delivery.writer, units).await,
        }
    }

    async fn abort(mut self: Box<Self>) {
        self.connection.close().await;
    }
}
