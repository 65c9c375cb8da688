//! Reads a ledger, and changes it in transactions of its own.

use std::collections::BTreeMap;

use async_trait::async_trait;
use tokio::sync::OwnedMutexGuard;

use super::{ROWS_PER_STATEMENT, TableLedger, json, key_list, parse};
use crate::model::Fingerprint;
use crate::stores::relational::connection::{Connection, DbError, DbResult, Trouble};
use crate::stores::relational::ledger_tables::{names, table_key};
use crate::stores::{Amendment, Fault, Head, Ledger, LedgerKeeper, Unit, Writer};

const ROWS_PER_PAGE: usize = 20_000;

struct Change {
    connection: Box<dyn Connection>,
    _turn: Option<OwnedMutexGuard<()>>,
}

#[async_trait]
impl LedgerKeeper for TableLedger {
    async fn heads(&self) -> Result<BTreeMap<Writer, Head>, Fault> {
        let Some(mut connection) = self.connect().await? else { return Ok(BTreeMap::new()) };
        let heads = self.read_heads(&mut *connection, "").await?;
        self.database.release(connection);
        Ok(heads)
    }

    async fn ledger(&self, writer: &Writer) -> Result<Ledger, Fault> {
        let Some(mut connection) = self.connect().await? else { return Ok(Ledger::default()) };
        let head = self.read_heads(&mut *connection, "").await?.remove(writer).unwrap_or_default();
        let ledger = self.read_units(&mut *connection, writer, head).await?;
        self.database.release(connection);
        Ok(ledger)
    }

    async fn amend(&self, writer: &Writer, amendment: &Amendment) -> Result<(), Fault> {
        let mut change = self.begin().await?.ok_or(Fault::Superseded)?;
        self.amend_in(&mut *change.connection, writer, amendment).await?;
        self.commit(change).await?;
        if !amendment.statements.is_empty() {
            // A hook may have changed its session's settings.
            self.database.close().await;
        }
        Ok(())
    }

    async fn rename_pipeline(&self, from: &Writer, to: &Writer) -> Result<(), Fault> {
        let Some(mut change) = self.begin().await? else { return Ok(()) };
        let mut heads = self.read_heads(&mut *change.connection, self.database.transactions().row_lock(true)).await?;
        let is_free = !heads.keys().any(|writer| writer.is_same_pipeline(to));
        heads.retain(|writer, _| is_free && writer.is_same_pipeline(from));
        for former in heads.keys() {
            let (to, rows) = (former.renamed(to), self.rows_of(former));
            let (key, name) = (Fingerprint::of(&to), self.database.dialect.literal(&json(&to)));
            let heads =
                format!("UPDATE {} SET writer = '{key}', writer_name = {name} WHERE {rows}", self.heads_table());
            let units = format!("UPDATE {} SET writer = '{key}' WHERE {rows}", self.units_table());
            let renamed = change.connection.execute(&format!("{heads}; {units}")).await;
            renamed.map_err(|error| self.database.ledger_fault(error))?;
        }
        self.commit(change).await
    }

    async fn target_is_empty(&self) -> Result<bool, Fault> {
        let check = async {
            let (mut connection, exists) = self.database.connect_to_any().await?;
            if !exists {
                return Ok(true);
            }
            let empty = self.is_empty(&mut *connection).await?;
            self.database.release(connection);
            Ok(empty)
        };
        check.await.map_err(|error| self.database.fault(error))
    }

    async fn restart_if_empty(&self) -> Result<(), Fault> {
        if self.heads().await?.is_empty() || !self.target_is_empty().await? {
            return Ok(());
        }
        let Some(mut change) = self.begin().await? else { return Ok(()) };
        self.restart_in(&mut *change.connection).await?;
        self.commit(change).await
    }
}

impl TableLedger {
    async fn set_head(&self, connection: &mut dyn Connection, writer: &Writer, head: &Head) -> DbResult<bool> {
        let (table, rows, record) =
            (self.heads_table(), self.rows_of(writer), self.database.dialect.literal(&json(head)));
        let sql = format!(
            "UPDATE {table} SET version = {}, record = {record} WHERE {rows} AND version = {}",
            head.version,
            head.version - 1
        );
        Ok(connection.execute(&sql).await? == 1)
    }

    async fn read_heads(&self, connection: &mut dyn Connection, lock: &str) -> Result<BTreeMap<Writer, Head>, Fault> {
        let sql = format!(
            "SELECT writer_name, record FROM {} WHERE target = '{}' {lock}",
            self.heads_table(),
            table_key(&self.table)
        );
        let rows = connection.query(&sql).await.map_err(|error| self.database.ledger_fault(error))?;
        let place = self.place();
        rows.iter().map(|row| Ok((parse(row, 0, &place)?, parse(row, 1, &place)?))).collect()
    }

    async fn read_units(&self, connection: &mut dyn Connection, writer: &Writer, head: Head) -> Result<Ledger, Fault> {
        let (mut ledger, mut after) = (Ledger { head, ..Ledger::default() }, String::new());
        let (table, rows, place) = (self.units_table(), self.rows_of(writer), self.place());
        loop {
            let after_literal = self.database.dialect.literal(&after);
            let sql = format!(
                "SELECT record FROM {table} WHERE {rows} AND unit > {after_literal} ORDER BY unit LIMIT {ROWS_PER_PAGE}"
            );
            let page = connection.query(&sql).await.map_err(|error| self.database.fault(error))?;
            let is_last = page.len() < ROWS_PER_PAGE;
            ledger.units.reserve(page.len());
            for row in page {
                let unit: Unit = parse(&row, 0, &place)?;
                after.clone_from(&unit.key.0);
                ledger.units.insert(unit.key.clone(), unit);
            }
            if is_last {
                return Ok(ledger);
            }
        }
    }

    /// A connection, if the ledger exists.
    async fn connect(&self) -> Result<Option<Box<dyn Connection>>, Fault> {
        let database = &self.database;
        let mut connection = match database.connect().await {
            Err(DbError { trouble: Trouble::NoDatabase, .. }) => return Ok(None),
            connected => connected.map_err(|error| database.fault(error))?,
        };
        if database.ledger_tables(&mut *connection).await.map_err(|error| database.fault(error))?.len() < 2 {
            database.release(connection);
            return Ok(None);
        }
        Ok(Some(connection))
    }

    /// Opens a transaction, if the ledger exists.
    async fn begin(&self) -> Result<Option<Change>, Fault> {
        let turn = self.database.dialect.turn_to_write().await;
        let Some(mut connection) = self.connect().await? else { return Ok(None) };
        connection
            .execute(self.database.transactions().write_frame().0)
            .await
            .map_err(|error| self.database.ledger_fault(error))?;
        Ok(Some(Change { connection, _turn: turn }))
    }

    async fn commit(&self, mut change: Change) -> Result<(), Fault> {
        fail::fail_point!("ledger::before_commit");
        change
            .connection
            .execute(self.database.transactions().write_frame().1)
            .await
            .map_err(|error| self.database.ledger_fault(error))?;
        fail::fail_point!("ledger::after_commit");
        self.database.release(change.connection);
        Ok(())
    }

    async fn amend_in(
        &self,
        connection: &mut dyn Connection,
        writer: &Writer,
        amendment: &Amendment,
    ) -> Result<(), Fault> {
        let (dialect, ledger_fault) = (&self.database.dialect, |error| self.database.ledger_fault(error));
        let mut head = amendment.head.clone();
        if head.version == 1 {
            let values = dialect.literals(&[
                table_key(&self.table).0,
                Fingerprint::of(writer).0,
                self.table.clone(),
                json(writer),
                json(&Head::default()),
            ]);
            let conflict = self.database.transactions().on_conflict(&names(&["target", "writer"]), &[]);
            let sql = format!(
                "INSERT INTO {} (target, writer, table_name, writer_name, record, version) VALUES ({values}, 0) {conflict}",
                self.heads_table()
            );
            connection.execute(&sql).await.map_err(ledger_fault)?;
        }
        if !self.fence(connection, writer, head.version - 1, true).await.map_err(ledger_fault)? {
            return Err(Fault::Superseded);
        }
        // Hooks come first: MySQL commits at DDL, and a hook must never be recorded before it has run.
        if !amendment.statements.is_empty() {
            self.database.run_hooks(connection, &amendment.statements).await?;
            head.wrote &= !self.is_empty(connection).await.map_err(ledger_fault)?;
        }
        if !self.set_head(connection, writer, &head).await.map_err(ledger_fault)? {
            return Err(Fault::Superseded);
        }
        if amendment.forgets_all {
            self.forget_all(connection, writer).await.map_err(ledger_fault)?;
        }
        for keys in amendment.forget.chunks(ROWS_PER_STATEMENT) {
            let sql = format!(
                "DELETE FROM {} WHERE {} AND unit IN ({})",
                self.units_table(),
                self.rows_of(writer),
                key_list(keys.iter())
            );
            connection.execute(&sql).await.map_err(ledger_fault)?;
        }
        self.record(connection, writer, &amendment.record).await.map_err(ledger_fault)
    }

    async fn forget_all(&self, connection: &mut dyn Connection, writer: &Writer) -> DbResult<u64> {
        connection.execute(&format!("DELETE FROM {} WHERE {}", self.units_table(), self.rows_of(writer))).await
    }

    async fn restart_in(&self, connection: &mut dyn Connection) -> Result<(), Fault> {
        let ledger_fault = |error| self.database.ledger_fault(error);
        // The lock waits out every transaction that is writing rows, and keeps new ones away.
        let heads = self.read_heads(connection, self.database.transactions().row_lock(true)).await?;
        if !self.is_empty(connection).await.map_err(ledger_fault)? {
            return Ok(());
        }
        for (writer, head) in heads {
            if self.read_units(connection, &writer, head.clone()).await?.wrote() {
                self.set_head(connection, &writer, &head.restarted()).await.map_err(ledger_fault)?;
                self.forget_all(connection, &writer).await.map_err(ledger_fault)?;
            }
        }
        Ok(())
    }
}
