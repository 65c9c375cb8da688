//! PostgreSQL's transactions and locks.

use async_trait::async_trait;

use super::Postgres;
use crate::model::ColumnShape;
use crate::stores::relational::connection::{Connection, DbResult};
use crate::stores::relational::dialect::Syntax;
use crate::stores::relational::engine::{Readers, Transactions};

/// Below this many pages, of 8 KB as a rule, another connection costs more than it gains.
const MIN_PAGES_PER_RANGE: u64 = 1000;

#[async_trait]
impl Transactions for Postgres {
    /// With row security off, a policy that would hide rows from a check is an error.
    fn migration_frame(&self) -> (&'static str, &'static str) {
        ("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL row_security = off", "COMMIT")
    }

    fn lock_table(&self, table: &str) -> Option<String> {
        Some(format!("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", self.table(table)))
    }

    fn write_frame(&self) -> (&'static str, &'static str) {
        ("BEGIN ISOLATION LEVEL READ COMMITTED", "COMMIT")
    }

    fn wait_briefly(&self) -> Option<&'static str> {
        Some("SET lock_timeout = '250ms'")
    }

    fn begin_read(&self) -> &'static str {
        "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"
    }

    fn row_lock(&self, exclusive: bool) -> &'static str {
        if exclusive { "FOR UPDATE" } else { "FOR SHARE" }
    }

    fn check_at_once(&self) -> Option<&'static str> {
        Some("SET CONSTRAINTS ALL IMMEDIATE")
    }

    fn after_rows(&self, table: &str, columns: &[ColumnShape]) -> Vec<String> {
        columns
            .iter()
            .filter(|column| column.auto_increment)
            .map(|column| self.advance_sequence(table, &column.name))
            .collect()
    }

    fn key_table(&self, table: &str, key: &[String]) -> (String, String) {
        let (table, key, name) = (self.table(table), self.quote_all(key), "pg_temp._syncform_keys");
        let create =
            format!("CREATE TEMP TABLE _syncform_keys ON COMMIT DROP AS SELECT {key} FROM {table} WITH NO DATA");
        (format!("{create}; ALTER TABLE {name} ADD PRIMARY KEY ({key})"), name.to_owned())
    }

    /// Needs no key and no count, and reads the disk in order. Before version 14 each range would scan the whole table.
    async fn storage_ranges(
        &self,
        connection: &mut dyn Connection,
        table: &str,
        readers: Readers,
    ) -> DbResult<Option<Vec<String>>> {
        let size = format!(
            "SELECT pg_relation_size(class.oid) / current_setting('block_size')::int FROM pg_class AS class \
             JOIN pg_am AS method ON method.oid = relam WHERE class.oid = {}::regclass AND amname = 'heap' \
             AND relkind IN ('r', 'm') AND NOT relhassubclass AND has_table_privilege(class.oid, 'SELECT') \
             AND current_setting('server_version_num')::int >= 140000",
            self.literal(&self.table(table))
        );
        // A table with no pages may be a stand-in for rows that an extension keeps elsewhere.
        let Some(pages) = connection.query(&size).await?.first().map(|row| row.number(0)).filter(|pages| *pages > 0)
        else {
            return Ok(None);
        };
        let count = readers.most.min(if readers.are_requested { pages } else { pages / MIN_PAGES_PER_RANGE });
        let start = |range: u64| format!("'({},0)'::tid", pages * range / count);
        let between = |range: u64| {
            let from = (range > 0).then(|| format!("ctid >= {}", start(range)));
            let until = (range + 1 < count).then(|| format!("ctid < {}", start(range + 1)));
            from.into_iter().chain(until).collect::<Vec<_>>().join(" AND ")
        };
        Ok(Some(if count < 2 { Vec::new() } else { (0..count).map(between).collect() }))
    }

    async fn share_snapshot(&self, connection: &mut dyn Connection) -> DbResult<Option<String>> {
        let snapshot = connection.query("SELECT pg_export_snapshot()").await?;
        Ok(snapshot.first().map(|row| format!("SET TRANSACTION SNAPSHOT {}", self.literal(&row.text(0)))))
    }
}
