//! Elasticsearch and OpenSearch. A table is an index, and its key makes each document's id.

mod api;
mod bulk;
mod change;
mod document;
mod inspect;
mod plan;
mod screen;
mod sink;
mod types;

use std::sync::Arc;

use async_trait::async_trait;
use chrono_tz::Tz;

use super::service::{Request, Service, refilling};
use super::{Delivery, Journal, Sink};
use crate::model::{Column, ColumnType, Diagnostic, Diagnostics, Mode, Result, Schema, Search, Table, TableShape};
use api::Api;
use change::Change;
use inspect::LiveIndex;
use sink::IndexSink;
use types::FieldType;

/// A column of this name is the document's id, and not one of its fields.
pub const ID_COLUMN: &str = "_id";

pub struct Elasticsearch {
    api: Arc<Api>,
    time_zone: Tz,
}

impl Elasticsearch {
    /// Contacts nothing.
    pub fn new(schema: &Schema, search: &Search) -> Self {
        Self { api: Arc::new(Api::new(schema, search)), time_zone: schema.time_zone }
    }
}

#[async_trait]
impl Service for Elasticsearch {
    fn holding(&self, column_type: &ColumnType) -> Column {
        Column { type_name: FieldType::holding(column_type), ..Column::default() }
    }

    async fn inspect(&self, table: &Table) -> Result<Option<TableShape>> {
        let live = LiveIndex::fetch(&self.api, &table.name, !table.options.is_empty()).await;
        let live = live.map_err(|fault| Diagnostic::from(fault).at(table.site.of("name")))?;
        Ok(live.map(|live| live.shape(table)))
    }

    fn plan(&self, table: &Table, live: Option<&TableShape>) -> Result<(TableShape, Vec<Request>), Diagnostics> {
        plan::plan(table, live)
    }

    fn deletion(&self, table: &Table) -> Request {
        Change::Delete.on(&table.name)
    }

    async fn perform(&self, request: &Request) -> Result<()> {
        let (index, change): (String, Change) = request.change();
        Ok(change.perform(&self.api, &index).await?)
    }

    async fn is_empty(&self, table: &Table) -> Result<bool> {
        Ok(self.api.is_empty(&table.name).await?)
    }

    fn sink(self: Arc<Self>, delivery: Delivery, checkpoints: Journal) -> Result<Arc<dyn Sink>> {
        if delivery.mode == Mode::Replace {
            let detail = format!(
                "{} is an index, whose documents cannot be replaced all at once. Use `mode = \"upsert\"`, or {}.",
                delivery.target.label(),
                refilling(&delivery.target.table)
            );
            return Err(Diagnostic::error("Cannot replace documents", detail));
        }
        Ok(Arc::new(IndexSink::new(&self.api, &delivery, self.time_zone, checkpoints)))
    }
}
