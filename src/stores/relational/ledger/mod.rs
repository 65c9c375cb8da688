//! One table's ledger, read and changed in the same transactions as its rows.

mod keeper;

use std::sync::Arc;

use super::Database;
use super::connection::{Connection, DbResult, Row};
use super::ledger_tables::{HEADS, LEDGER_PREFIX, UNITS, names, table_key};
use crate::model::{Fingerprint, Result};
use crate::stores::ledger::parse_record;
use crate::stores::{Fault, Unit, Writer};

const ROWS_PER_STATEMENT: usize = 1000;

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("records have text keys")
}

fn parse<T: serde::de::DeserializeOwned>(row: &Row, column: usize, place: &str) -> Result<T> {
    parse_record(row.get(column).unwrap_or_default().as_bytes(), place)
}

pub struct TableLedger {
    database: Arc<Database>,
    table: String,
}

impl Database {
    pub fn ledger(self: &Arc<Self>, table: &str) -> TableLedger {
        TableLedger { database: Arc::clone(self), table: table.to_owned() }
    }
}

impl TableLedger {
    fn heads_table(&self) -> String {
        self.database.dialect.table(HEADS)
    }

    fn units_table(&self) -> String {
        self.database.dialect.table(UNITS)
    }

    fn rows_of(&self, writer: &Writer) -> String {
        format!("target = '{}' AND writer = '{}'", table_key(&self.table), Fingerprint::of(writer))
    }

    /// Where the records are, for a message.
    fn place(&self) -> String {
        format!("the {LEDGER_PREFIX}_* tables of {}", self.database.dialect.label())
    }

    /// Asks before creating, since a user who may not create is refused even `IF NOT EXISTS`.
    pub(super) async fn create(&self) -> Result<(), Fault> {
        let database = &self.database;
        let create = async {
            let _turn = database.dialect.turn_to_write().await;
            let mut connection = database.connect().await?;
            let existing = database.ledger_tables(&mut *connection).await?;
            for (name, statements) in
                database.ledger_ddl().into_iter().filter(|(name, _)| !existing.iter().any(|it| it == name))
            {
                for statement in statements {
                    if let Err(error) = connection.execute(&statement.sql).await {
                        // Another runner may have created it in the meantime.
                        database.dialect.existing(&mut *connection, &names(&[name])).await?.first().ok_or(error)?;
                    }
                }
            }
            database.release(connection);
            Ok(())
        };
        create.await.map_err(|error| database.ledger_fault(error))
    }

    /// Holds the head at `version` until the transaction ends. Returns whether it was at that version.
    pub(super) async fn fence(
        &self,
        connection: &mut dyn Connection,
        writer: &Writer,
        version: u64,
        exclusive: bool,
    ) -> DbResult<bool> {
        let lock = self.database.transactions().row_lock(exclusive);
        let sql = format!("SELECT version FROM {} WHERE {} {lock}", self.heads_table(), self.rows_of(writer));
        Ok(connection.query(&sql).await?.first().map_or(0, |row| row.number(0)) == version)
    }

    /// Inserts the units, waiting for any transaction that has inserted them too. Returns those that were there.
    pub(super) async fn claim(
        &self,
        connection: &mut dyn Connection,
        writer: &Writer,
        units: &[Unit],
    ) -> Result<Vec<Unit>, Fault> {
        // In one order for everyone, so that two runners cannot deadlock.
        let mut claims: Vec<_> = units.iter().map(|unit| (&unit.key, String::new())).collect();
        claims.sort();
        let mut lookups = Vec::new();
        for claims in claims.chunks(ROWS_PER_STATEMENT) {
            let keys = key_list(claims.iter().map(|(key, _)| *key));
            let sql = format!(
                "SELECT record FROM {} WHERE {} AND unit IN ({keys}) AND record <> ''",
                self.units_table(),
                self.rows_of(writer)
            );
            connection
                .execute(&self.insert(writer, claims, &[]))
                .await
                .map_err(|error| self.database.ledger_fault(error))?;
            lookups.push(sql);
        }
        // Read only now: MySQL takes its snapshot at the first plain SELECT, and must see what the waits were for.
        let (mut recorded, place) = (Vec::new(), self.place());
        for sql in lookups {
            let rows = connection.query(&sql).await.map_err(|error| self.database.ledger_fault(error))?;
            for row in &rows {
                recorded.push(parse(row, 0, &place)?);
            }
        }
        Ok(recorded)
    }

    pub(super) async fn record(
        &self,
        connection: &mut dyn Connection,
        writer: &Writer,
        units: &[Unit],
    ) -> DbResult<()> {
        for units in units.chunks(ROWS_PER_STATEMENT) {
            let records: Vec<_> = units.iter().map(|unit| (&unit.key, json(unit))).collect();
            connection.execute(&self.insert(writer, &records, &["record"])).await?;
        }
        Ok(())
    }

    fn insert(&self, writer: &Writer, records: &[(&Fingerprint, String)], overwritten: &[&str]) -> String {
        let (dialect, target, writer) = (&self.database.dialect, table_key(&self.table), Fingerprint::of(writer));
        let row = |(key, record): &(&Fingerprint, String)| {
            format!("('{target}', '{writer}', '{key}', {})", dialect.literal(record))
        };
        let rows: Vec<_> = records.iter().map(row).collect();
        let conflict =
            self.database.transactions().on_conflict(&names(&["target", "writer", "unit"]), &names(overwritten));
        format!(
            "INSERT INTO {} (target, writer, unit, record) VALUES {} {conflict}",
            self.units_table(),
            rows.join(", ")
        )
    }

    pub(super) async fn is_empty(&self, connection: &mut dyn Connection) -> DbResult<bool> {
        let dialect = &self.database.dialect;
        Ok(dialect.existing(connection, std::slice::from_ref(&self.table)).await?.is_empty()
            || connection.query(&format!("SELECT 1 FROM {} LIMIT 1", dialect.table(&self.table))).await?.is_empty())
    }
}

fn key_list<'a>(keys: impl Iterator<Item = &'a Fingerprint>) -> String {
    let digits = |key: &Fingerprint| key.0.replace(|c: char| !c.is_ascii_hexdigit(), "");
    keys.map(|key| format!("'{}'", digits(key))).collect::<Vec<_>>().join(", ")
}
