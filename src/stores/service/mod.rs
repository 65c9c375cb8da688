//! Systems whose tables, such as topics and indexes, are managed by requests instead of SQL.

pub(super) mod sending;

use std::sync::Arc;

use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Delivery, Journal, Sink};
use crate::model::{Column, ColumnType, Diagnostic, Diagnostics, Result, Table, TableShape};

#[async_trait]
pub trait Service: Send + Sync {
    /// Declares a column that holds every value of a type, for a table that takes its columns from a pipeline.
    fn holding(&self, column_type: &ColumnType) -> Column {
        Column { type_name: column_type.portable_name(), ..Column::default() }
    }

    /// Makes a table that takes its columns and key from a pipeline one that the service can have.
    fn adapt(&self, _derived: &mut Table) {}

    /// The live table, with what only the declaration can say of it. Changes nothing.
    async fn inspect(&self, table: &Table) -> Result<Option<TableShape>>;

    /// The table as it will be, and the requests that make it so. Pure. What is not declared is left
    /// alone, and a change that the system cannot make in place is an error.
    fn plan(&self, table: &Table, live: Option<&TableShape>) -> Result<(TableShape, Vec<Request>), Diagnostics>;

    /// Makes the edit in `shape`, and returns the request that makes it in the table. Pure.
    fn edit_column(&self, shape: &mut TableShape, name: &str, _edit: &ColumnEdit) -> Result<Request> {
        let detail = format!(
            "{}.{name} is in a service that can neither rename nor drop a column. Remove this block; the stored values stay.",
            shape.name
        );
        Err(Diagnostic::error("Column cannot change", detail))
    }

    fn deletion(&self, table: &Table) -> Request;

    /// Returns once `inspect` shows the result.
    async fn perform(&self, request: &Request) -> Result<()>;

    /// Whether the table is missing or holds nothing.
    async fn is_empty(&self, table: &Table) -> Result<bool>;

    /// `checkpoints` is the target's ledger, which is kept beside the state. Contacts nothing.
    fn sink(self: Arc<Self>, delivery: Delivery, checkpoints: Journal) -> Result<Arc<dyn Sink>>;
}

/// Ends the refusal of a change that a service cannot make in place.
pub fn way_out(table: &Table) -> String {
    format!("give the table a new `name`, or {}", refilling(table))
}

pub fn refilling(table: &Table) -> String {
    format!("drop and refill it with `apply -replace={} -allow-data-loss`", table.address)
}

pub fn no_columns(table: &Table) -> Diagnostic {
    let detail = format!("{} does not exist, and no `column` block or pipeline says how to create it.", table.name);
    Diagnostic::error("Table has no columns", detail).at(table.site.block.clone())
}

/// What a `moved` or `removed` block asks for.
pub enum ColumnEdit {
    Rename { to: String },
    Drop,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// What a plan shows. It holds no secret.
    pub text: String,
    change: serde_json::Value,
}

impl Request {
    /// `change` is for the service that makes the request, which reads it back to perform it.
    pub(super) fn new(text: String, change: impl Serialize) -> Self {
        Self { text, change: serde_json::json!(change) }
    }

    pub(super) fn change<T: DeserializeOwned>(&self) -> T {
        T::deserialize(&self.change).expect("this service made the request")
    }
}
