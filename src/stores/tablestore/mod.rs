//! Tablestore's wide-column tables. A table fixes only its key; each row brings its other columns.

mod api;
mod batch;
mod change;
mod messages;
mod options;
mod plain_buffer;
mod plan;
mod rows;
mod sink;
mod types;

use std::sync::Arc;

use async_trait::async_trait;

use super::service::{Request, Service};
use super::{Delivery, Journal, Sink};
use crate::model::{Account, Column, ColumnType, Diagnostic, Diagnostics, Result, Site, Table, TableShape};
use api::Api;
use change::Change;
use sink::TableSink;
use types::Storage;

pub struct Tablestore {
    api: Arc<Api>,
}

impl Tablestore {
    /// Contacts nothing.
    pub fn new(account: &Account, instance: &str, site: &Site) -> Self {
        Self { api: Arc::new(Api::new(account, instance, site)) }
    }
}

#[async_trait]
impl Service for Tablestore {
    /// The stored type, since nothing would record a narrower one.
    fn holding(&self, column_type: &ColumnType) -> Column {
        Column { type_name: Storage::of(column_type).name().to_owned(), ..Column::default() }
    }

    /// Only the key is part of a table.
    fn adapt(&self, derived: &mut Table) {
        let key = &derived.primary_key;
        derived.columns.retain(|column| key.is_empty() || key.contains(&column.name));
    }

    async fn inspect(&self, table: &Table) -> Result<Option<TableShape>> {
        let located = |error: Diagnostic| error.at(table.site.of("name"));
        types::check_name(&table.name).map_err(located)?;
        let live = self.api.describe(&table.name).await.map_err(|fault| located(fault.into()))?;
        Ok(live.map(|live| plan::shape(table, &live)))
    }

    fn plan(&self, table: &Table, live: Option<&TableShape>) -> Result<(TableShape, Vec<Request>), Diagnostics> {
        plan::plan(table, live)
    }

    fn deletion(&self, table: &Table) -> Request {
        Change::Delete.on(&table.name)
    }

    async fn perform(&self, request: &Request) -> Result<()> {
        let (table, change): (String, Change) = request.change();
        Ok(change.perform(&self.api, &table).await?)
    }

    async fn is_empty(&self, table: &Table) -> Result<bool> {
        let Some(live) = self.api.describe(&table.name).await? else { return Ok(true) };
        Ok(!self.api.has_rows(&live.meta).await?)
    }

    fn sink(self: Arc<Self>, delivery: Delivery, checkpoints: Journal) -> Result<Arc<dyn Sink>> {
        Ok(Arc::new(TableSink::new(&self.api, &delivery, checkpoints)?))
    }
}
