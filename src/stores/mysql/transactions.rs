//! MySQL's transactions and locks.

use super::MySql;
use crate::model::back_quote;
use crate::stores::relational::dialect::Syntax;
use crate::stores::relational::engine::Transactions;

impl Transactions for MySql {
    fn migration_frame(&self) -> (&'static str, &'static str) {
        ("DO 0", "UNLOCK TABLES")
    }

    fn lock_table(&self, table: &str) -> Option<String> {
        Some(format!("LOCK TABLES {} WRITE", self.quote(table)))
    }

    /// Without autocommit, nothing commits by itself after a deadlock has ended the transaction.
    fn write_frame(&self) -> (&'static str, &'static str) {
        ("SET autocommit = 0", "COMMIT; SET autocommit = 1")
    }

    fn wait_briefly(&self) -> Option<&'static str> {
        Some("SET innodb_lock_wait_timeout = 1")
    }

    fn begin_read(&self) -> &'static str {
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"
    }

    fn row_lock(&self, exclusive: bool) -> &'static str {
        if exclusive { "FOR UPDATE" } else { "LOCK IN SHARE MODE" }
    }

    fn on_conflict(&self, key: &[String], overwritten: &[String]) -> String {
        let assignments =
            overwritten.iter().chain(&key[..1]).map(|name| format!("{0} = VALUES({0})", back_quote(name)));
        format!("ON DUPLICATE KEY UPDATE {}", assignments.collect::<Vec<_>>().join(", "))
    }

    fn key_table(&self, table: &str, key: &[String]) -> (String, String) {
        let (table, key) = (self.quote(table), self.quote_all(key));
        let create = format!(
            "CREATE TEMPORARY TABLE _syncform_keys (PRIMARY KEY ({key})) ENGINE=InnoDB SELECT {key} FROM {table} LIMIT 0"
        );
        (format!("DROP TEMPORARY TABLE IF EXISTS _syncform_keys; {create}"), "_syncform_keys".to_owned())
    }
}
