//! The cluster as plans and pipelines see it.

use std::sync::Arc;

use async_trait::async_trait;

use super::change::{Change, Settings, is_same_value};
use super::client::Cluster;
use super::plan;
use super::sink::TopicSink;
use crate::model::{Diagnostics, Result, SHARDS, Table, TableShape};
use crate::stores::broker::{Broker, Extent};
use crate::stores::service::{Request, Service};
use crate::stores::{Delivery, Journal, Sink};

/// The brokers, as a [`Service`] and a [`Broker`].
pub struct Topics(pub Arc<Cluster>);

#[async_trait]
impl Service for Topics {
    async fn inspect(&self, table: &Table) -> Result<Option<TableShape>> {
        let Some(shards) = self.0.shards(&table.name).await? else { return Ok(None) };
        let mut options = Settings::from([(SHARDS.to_owned(), shards.len().to_string())]);
        if table.options.keys().any(|name| name != SHARDS) {
            let settings = self.0.settings(&self.0.admin()?, &table.name).await?.into_iter();
            options.extend(settings.filter_map(|entry| {
                let (declared, live) = (table.options.get(&entry.name)?, entry.value.unwrap_or_default());
                Some((entry.name, if is_same_value(declared, &live) { declared.clone() } else { live }))
            }));
        }
        Ok(Some(plan::shape(table, options)))
    }

    fn plan(&self, table: &Table, live: Option<&TableShape>) -> Result<(TableShape, Vec<Request>), Diagnostics> {
        plan::plan(table, live)
    }

    fn deletion(&self, table: &Table) -> Request {
        Change::Delete.on(table, format!("delete topic {}", table.name))
    }

    async fn perform(&self, request: &Request) -> Result<()> {
        self.0.perform(request).await
    }

    async fn is_empty(&self, table: &Table) -> Result<bool> {
        self.has_only(&table.name, Extent::is_empty).await
    }

    fn sink(self: Arc<Self>, delivery: Delivery, checkpoints: Journal) -> Result<Arc<dyn Sink>> {
        Ok(Arc::new(TopicSink::new(self, delivery, checkpoints)))
    }
}
