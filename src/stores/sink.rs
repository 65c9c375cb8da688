//! What a copy needs from the place it writes.

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;

use super::{Endpoint, Fault, LedgerKeeper, Origins, Unit, Writer};
use crate::model::{ColumnShape, Diagnostic, Mode, OnDuplicate, Predicate};

/// How one pipeline writes to one table.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub writer: Writer,
    pub target: Endpoint,
    /// The columns that are written, in the order of every batch.
    pub columns: Vec<ColumnShape>,
    pub mode: Mode,
    pub on_duplicate: Option<OnDuplicate>,
    /// The part of the table that `replace` replaces.
    pub slice: Option<Predicate>,
    pub allow_empty: bool,
    pub at_least_once: bool,
    pub hide_values: bool,
    /// What a connector reads.
    pub topic: Option<SourceTopic>,
}

#[derive(Clone, Debug)]
pub struct SourceTopic {
    /// Outside DataHub, the label of its schema.
    pub project: String,
    pub name: String,
    pub region: Option<String>,
}

impl Delivery {
    /// Where the primary key's columns are in a batch, if the table has a key and all of it is written.
    pub fn key_positions(&self) -> Option<Vec<usize>> {
        let key = &self.target.shape.primary_key;
        let positions = key.iter().map(|name| self.columns.iter().position(|column| column.name == *name));
        positions.collect::<Option<_>>().filter(|_| !key.is_empty())
    }

    pub(super) fn empty_replace(&self) -> Diagnostic {
        let detail = format!(
            "{} produced no rows, so `replace` would only delete those in {}. Nothing was changed. If that is intended, set `allow_empty = true`.",
            self.writer.pipeline,
            self.target.label()
        );
        Diagnostic::error("Replace with no rows", detail)
    }
}

/// A transaction's rows and units become visible together or not at all, and a unit commits at most
/// once, whoever tries. That holds only for a sink that promises it through [`Sink::is_exactly_once`].
#[async_trait]
pub trait Sink: Send + Sync {
    fn keeper(&self) -> &dyn LedgerKeeper;

    fn is_exactly_once(&self) -> bool {
        false
    }

    /// Whether transactions can run side by side.
    fn is_parallel(&self) -> bool;

    /// Whether a transaction keeps others from the rows that it has written, and heeds [`Claim::impatient`].
    fn locks_rows(&self) -> bool {
        false
    }

    /// Values of the right type that the target would still change or refuse.
    fn refuse(&self, batch: &RecordBatch) -> Vec<Refusal>;

    /// Encodes a batch for [`Transaction::write`]. This is the CPU's share of writing.
    fn pack(&self, batch: RecordBatch) -> Parcel;

    /// For a target that is told where each row came from. `places` says which of the origins is each row's.
    fn pack_with_origins(&self, batch: RecordBatch, _origins: &Origins, _places: &[u32]) -> Parcel {
        self.pack(batch)
    }

    /// Creates the ledger if need be, and finishes what a killed run left half done.
    async fn prepare(&self) -> Result<(), Fault> {
        Ok(())
    }

    async fn begin(&self, claim: Claim<'_>) -> Result<Begun<'_>, Fault>;
}

pub struct Claim<'a> {
    /// The version of the head that the work was derived from.
    pub version: u64,
    pub units: &'a [Unit],
    /// Makes `write` name each row that the target refuses, at some cost in speed.
    pub careful: bool,
    /// Makes the transaction fail rather than wait long for a lock.
    pub impatient: bool,
}

pub struct Begun<'a> {
    pub transaction: Box<dyn Transaction + 'a>,
    /// The claimed units that are committed already, as recorded.
    pub finished: Vec<Unit>,
}

/// Dropping a transaction abandons it.
#[async_trait]
pub trait Transaction: Send {
    /// Whether `write` looks at the columns of a parcel that has a payload.
    fn needs_columns(&self) -> bool {
        true
    }

    /// Returns the rows left out. Gives up on the parcel once there are more than `tolerated`.
    async fn write(&mut self, parcel: Parcel, tolerated: u64) -> Result<Vec<Refusal>, Fault>;

    async fn commit(self: Box<Self>, units: &[Unit]) -> Result<(), Fault>;

    /// Abandons the transaction and waits until nothing of it is left.
    async fn abort(self: Box<Self>) {}
}

#[derive(Clone)]
pub struct Parcel {
    pub batch: RecordBatch,
    /// In the target's wire format, or empty if the sink writes from the batch.
    pub payload: Bytes,
}

impl Parcel {
    /// Frees what the payload repeats. The batch keeps its count of rows.
    pub fn without_columns(self) -> Self {
        match self.payload.is_empty() {
            true => self,
            false => Self { batch: self.batch.project(&[]).expect("no column is out of range"), ..self },
        }
    }
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub row: usize,
    pub column: Option<String>,
    pub reason: String,
}
