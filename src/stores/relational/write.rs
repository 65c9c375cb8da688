//! A database table as a target.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;

use super::Database;
use super::connection::{Connection, Load};
use super::ledger::TableLedger;
use super::transaction::TableTransaction;
use super::warehouse::WarehouseSink;
use crate::model::{Diagnostic, Kind, Mode, Result};
use crate::objects::Objects;
use crate::stores::checkpoints::Checkpoints;
use crate::stores::{Begun, Claim, Delivery, Fault, LedgerKeeper, Parcel, Refusal, Sink};

pub(super) enum Keeper {
    Tables(TableLedger),
    Checkpoints(Checkpoints),
}

pub(super) struct TableSink {
    pub database: Arc<Database>,
    pub delivery: Delivery,
    pub keeper: Keeper,
    pub load: Load,
    /// A connector outlives applies, and must not write rows that were encoded for other types.
    prepared_types: OnceLock<String>,
}

impl Database {
    pub(in crate::stores) async fn sink(
        self: &Arc<Self>,
        delivery: Delivery,
        beside_state: &Objects,
        may_add_ledger: bool,
    ) -> Result<Arc<dyn Sink>> {
        let shape = &delivery.target.shape;
        let (ledger, checkpoints) = (self.ledger(&shape.name), self.checkpoints(&shape.name, beside_state));
        if self.warehouse().is_some() {
            return Ok(Arc::new(WarehouseSink::new(self, delivery, checkpoints)?));
        }
        // Whichever has been in use stays in use, or what it recorded would be loaded again.
        let in_tables = may_add_ledger
            && self.dialect.is_transactional(shape)
            && checkpoints.heads().await?.keys().all(|writer| writer.state != delivery.writer.state)
            && (!delivery.at_least_once || self.can_keep_ledger().await?);
        let keeper = if in_tables { Keeper::Tables(ledger) } else { Keeper::Checkpoints(checkpoints) };
        let load = self.load(&delivery);
        Ok(Arc::new(TableSink { database: Arc::clone(self), delivery, keeper, load, prepared_types: OnceLock::new() }))
    }

    pub(super) fn load(&self, delivery: &Delivery) -> Load {
        let shape = &delivery.target.shape;
        Load {
            table: self.dialect.table(&shape.name),
            columns: delivery.columns.clone(),
            upsert_key: if delivery.mode == Mode::Upsert { shape.primary_key.clone() } else { Vec::new() },
            on_duplicate: delivery.on_duplicate,
            ..Load::default()
        }
    }

    pub(super) fn refuse(&self, load: &Load, batch: &RecordBatch) -> Vec<Refusal> {
        let refusals = load.columns.iter().zip(batch.columns()).flat_map(|(column, values)| {
            let refused = self.dialect.refuse(column, values).into_iter();
            refused.map(|bad| Refusal { row: bad.row, column: Some(column.name.clone()), reason: bad.reason })
        });
        refusals.collect()
    }

    async fn can_keep_ledger(&self) -> Result<bool> {
        let existing = self.catalog(|_| false).await?.names;
        Ok(self.missing_grants(&Self::ledger_needs(&existing)).await?.is_empty())
    }

    pub(super) async fn run_hooks(&self, connection: &mut dyn Connection, statements: &[String]) -> Result<(), Fault> {
        connection.set_time_zone(self.time_zone).await.map_err(|error| self.fault(error))?;
        for sql in statements {
            connection.execute(sql).await.map_err(|error| match self.fault(error.without_values()) {
                Fault::Fatal(error) => {
                    Diagnostic::error("Hook failed", format!("{}\nThe statement was: {sql}", error.detail)).into()
                }
                passing => passing,
            })?;
        }
        Ok(())
    }
}

impl TableSink {
    /// Within a transaction, this also keeps the table from being altered.
    async fn column_types(&self, connection: &mut dyn Connection) -> Result<String, Fault> {
        let names = self.load.column_names();
        let sql = format!("SELECT {} FROM {} LIMIT 0", self.database.dialect.quote_all(&names), self.load.table);
        connection.result_types(&sql).await.map_err(|error| self.database.fault(error))
    }

    pub fn encode(&self, load: &Load, batch: RecordBatch) -> Parcel {
        Parcel { payload: self.database.dialect.encode(load, &batch).into(), batch }
    }
}

#[async_trait]
impl Sink for TableSink {
    fn keeper(&self) -> &dyn LedgerKeeper {
        match &self.keeper {
            Keeper::Tables(ledger) => ledger,
            Keeper::Checkpoints(checkpoints) => checkpoints,
        }
    }

    fn is_exactly_once(&self) -> bool {
        matches!(self.keeper, Keeper::Tables(_))
    }

    fn is_parallel(&self) -> bool {
        self.database.dialect.writes_in_parallel()
    }

    fn locks_rows(&self) -> bool {
        self.is_exactly_once() && self.database.transactions().wait_briefly().is_some()
    }

    fn refuse(&self, batch: &RecordBatch) -> Vec<Refusal> {
        self.database.refuse(&self.load, batch)
    }

    fn pack(&self, batch: RecordBatch) -> Parcel {
        self.encode(&self.load, batch)
    }

    async fn prepare(&self) -> Result<(), Fault> {
        if self.delivery.writer.pipeline.kind == Kind::Connector && self.prepared_types.get().is_none() {
            let mut connection = self.database.connect().await.map_err(|error| self.database.fault(error))?;
            self.prepared_types.set(self.column_types(&mut *connection).await?).ok();
            self.database.release(connection);
        }
        match &self.keeper {
            Keeper::Tables(ledger) => ledger.create().await,
            Keeper::Checkpoints(_) => Ok(()),
        }
    }

    async fn begin(&self, claim: Claim<'_>) -> Result<Begun<'_>, Fault> {
        let (database, writer) = (&self.database, &self.delivery.writer);
        let turn = database.dialect.turn_to_write().await;
        let mut connection = database.connect().await.map_err(|error| database.fault(error))?;
        let transactions = database.transactions();
        for sql in
            [transactions.write_frame().0].into_iter().chain(transactions.wait_briefly().filter(|_| claim.impatient))
        {
            connection.execute(sql).await.map_err(|error| database.ledger_fault(error))?;
        }
        let finished = match &self.keeper {
            Keeper::Checkpoints(checkpoints) => checkpoints.finished(writer, &claim).await?,
            Keeper::Tables(ledger) => {
                let current = ledger.fence(&mut *connection, writer, claim.version, false).await;
                if !current.map_err(|error| database.ledger_fault(error))? {
                    return Err(Fault::Superseded);
                }
                ledger.claim(&mut *connection, writer, claim.units).await?
            }
        };
        if let Some(prepared) = self.prepared_types.get()
            && self.column_types(&mut *connection).await? != *prepared
        {
            let detail = format!(
                "The columns of {} were altered while rows were on their way to them.",
                self.delivery.target.label()
            );
            return Err(Diagnostic::error("Target has changed", detail).into());
        }
        fail::fail_point!("rows::after_claim");
        let mut transaction = TableTransaction::new(self, connection, turn, &claim);
        if finished.len() < claim.units.len() {
            transaction.start().await?;
        }
        Ok(Begun { transaction: Box::new(transaction), finished })
    }
}
