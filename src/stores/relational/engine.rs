//! The two ways in which a database takes rows: in transactions, or a statement at a time.

use async_trait::async_trait;

use super::connection::{Connection, DbResult, Load};
use super::dialect::Syntax;
use crate::model::{ColumnShape, TableShape};
use crate::stores::{Delivery, Parcel};

/// How many connections may read a table.
#[derive(Clone, Copy)]
pub struct Readers {
    pub most: u64,
    /// By `channels`, and so however small the table is.
    pub are_requested: bool,
}

pub enum Engine<'a> {
    Transactional(&'a dyn Transactions),
    Warehouse(&'a dyn Warehouse),
}

/// A database that can commit rows together with their ledger records.
#[async_trait]
pub trait Transactions: Syntax {
    /// What opens and what ends a migration.
    fn migration_frame(&self) -> (&'static str, &'static str);

    /// What keeps writers from a table until the migration ends, unless opening it does.
    fn lock_table(&self, table: &str) -> Option<String>;

    /// What opens and what commits a writing transaction.
    fn write_frame(&self) -> (&'static str, &'static str);

    /// What makes a session soon give up on a row's lock, where there are such locks.
    fn wait_briefly(&self) -> Option<&'static str> {
        None
    }

    /// What opens a transaction that only reads, from one snapshot.
    fn begin_read(&self) -> &'static str;

    /// Ends a `SELECT` that locks its rows.
    fn row_lock(&self, exclusive: bool) -> &'static str;

    /// Ends an `INSERT` that overwrites these columns of a row with the same key, or none.
    fn on_conflict(&self, key: &[String], overwritten: &[String]) -> String {
        let assign = |name: &String| format!("{0} = excluded.{0}", self.quote(name));
        let key: Vec<_> = key.iter().map(|name| self.quote(name)).collect();
        match overwritten.iter().map(assign).collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => format!("ON CONFLICT ({}) DO NOTHING", key.join(", ")),
            assignments => format!("ON CONFLICT ({}) DO UPDATE SET {assignments}", key.join(", ")),
        }
    }

    /// Runs first in a careful transaction, so that a row is refused by the statement that writes it.
    fn check_at_once(&self) -> Option<&'static str> {
        None
    }

    /// Runs before a commit of rows that gave values to these columns.
    fn after_rows(&self, _table: &str, _columns: &[ColumnShape]) -> Vec<String> {
        Vec::new()
    }

    /// Creates a private table of these key columns, and returns the statements and its quoted name.
    fn key_table(&self, table: &str, key: &[String]) -> (String, String);

    /// Conditions that cut a table by where its rows are stored, if that can be done.
    async fn storage_ranges(&self, _: &mut dyn Connection, _table: &str, _: Readers) -> DbResult<Option<Vec<String>>> {
        Ok(None)
    }

    /// Within a read, returns what makes another connection read the same snapshot, where that can be done.
    async fn share_snapshot(&self, _: &mut dyn Connection) -> DbResult<Option<String>> {
        Ok(None)
    }
}

/// A database whose statements each commit by themselves. Its progress is kept beside the state.
#[async_trait]
pub trait Warehouse: Send + Sync {
    /// What opens and what commits a transaction of nothing but DDL, if there are such.
    fn ddl_frame(&self) -> Option<(&'static str, &'static str)>;

    /// Why the table cannot be written in this way.
    fn objection(&self, delivery: &Delivery) -> Option<String>;

    /// Whether a statement that fails leaves none of its rows behind.
    fn has_atomic_statements(&self) -> bool;

    /// Stores rows, no two of which have the same key, in one statement.
    async fn store(
        &self,
        connection: &mut dyn Connection,
        load: &Load,
        table: &TableShape,
        parcel: Parcel,
    ) -> DbResult<()>;

    /// Puts the rows of a quoted staging table, or none, in the place of a slice, all at once for readers.
    fn overwrite(&self, load: &Load, slice: &[String], staging: Option<&str>) -> Vec<String>;
}
