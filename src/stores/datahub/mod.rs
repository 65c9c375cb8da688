//! DataHub: topics to manage, to write to and to follow.

pub mod api;
mod change;
mod fields;
pub mod managed;
mod plan;
mod publish;
mod shards;
mod sink;
mod subscription;
mod tap;
mod tuples;
mod wire;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use http::Method;
use serde_json::Value;

pub use subscription::{Binding, Health};

use super::broker::{Broker, Extent, Extents, Life, Reading, Records, Subscription, Tap};
use super::service::{Request, Service};
use super::{Delivery, Endpoint, Journal, ReadRequest, Sink};
use crate::formats::Decoded;
use crate::model::{Account, Diagnostics, Result, Schema, Table, TableShape};
use api::{Api, is_absent};
use change::Change;
use shards::Seek;

/// One project.
pub struct DataHub {
    pub api: Arc<Api>,
    time_zone: Tz,
    is_read_only: bool,
}

impl DataHub {
    /// Contacts nothing.
    pub fn new(schema: &Schema, account: &Account, project: &str) -> Self {
        let api = Api::new(account, project, &schema.site).into();
        Self { api, time_zone: schema.time_zone, is_read_only: schema.read_only }
    }

    /// The request that creates the project, if it is missing.
    pub async fn setup(&self) -> Result<Option<Request>> {
        let found = self.api.client.unless(&self.api.on_project(Method::GET, "", Value::Null), is_absent).await?;
        Ok(found.is_none().then(|| Change::CreateProject.on(&self.api.project)))
    }

    /// A read-only schema gets no subscriptions.
    pub fn binding(&self, topic: &str, name: &str) -> Option<Binding> {
        let binding = Binding { api: Arc::clone(&self.api), topic: topic.to_owned(), name: name.to_owned() };
        (!self.is_read_only).then_some(binding)
    }
}

#[async_trait]
impl Service for DataHub {
    async fn inspect(&self, table: &Table) -> Result<Option<TableShape>> {
        plan::check_name(table)?;
        let Some(topic) = self.api.find_topic(&table.name).await? else { return Ok(None) };
        let shards = self.api.shards(&table.name).await?;
        Ok(Some(topic.shape(table, shards.iter().filter(|shard| shard.is_open()).count())))
    }

    fn plan(&self, table: &Table, live: Option<&TableShape>) -> Result<(TableShape, Vec<Request>), Diagnostics> {
        plan::plan(table, live)
    }

    fn deletion(&self, table: &Table) -> Request {
        Change::Delete.on(&table.name)
    }

    async fn perform(&self, request: &Request) -> Result<()> {
        let (name, change): (String, Change) = request.change();
        Ok(change.perform(&self.api, &name).await?)
    }

    async fn is_empty(&self, table: &Table) -> Result<bool> {
        self.has_only(&table.name, Extent::is_empty).await
    }

    fn sink(self: Arc<Self>, delivery: Delivery, checkpoints: Journal) -> Result<Arc<dyn Sink>> {
        Ok(Arc::new(sink::TopicSink::new(self, delivery, checkpoints)))
    }
}

#[async_trait]
impl Broker for DataHub {
    /// It leaves out the endpoint, of which a region has several.
    async fn identity(&self, topic: &str) -> Result<String> {
        let created = self.api.topic(topic).await?.create_time;
        Ok(format!("{}/{topic}@{created}", self.api.project).to_lowercase())
    }

    async fn find_extents(&self, topic: &str) -> Result<Option<Extents>> {
        let Some(shards) = self.api.find_shards(topic).await? else { return Ok(None) };
        Ok(Some(self.api.extents(topic, shards).await?))
    }

    async fn offsets_at(&self, topic: &str, extents: &Extents, time: DateTime<Utc>) -> Result<BTreeMap<i32, i64>> {
        let (mut listed, seek) = (extents.clone(), Seek::Millis(time.timestamp_millis()));
        listed.retain(|_, extent| extent.life != Life::Gone);
        let found = shards::of_each(listed, |shard, _| self.api.seek(topic, shard, seek)).await?;
        Ok(found.into_iter().filter_map(|(shard, cursor)| Some((shard, cursor?.sequence.max(0)))).collect())
    }

    fn replaces_shards(&self) -> bool {
        true
    }

    async fn bind(&self, topic: &str, subscription: &str) -> Result<bool> {
        let Some(binding) = self.binding(topic, subscription) else { return Ok(false) };
        Ok(binding.bind().await?)
    }

    async fn subscription_id(&self, topic: &str, subscription: &str) -> Result<Option<String>> {
        let Some(binding) = self.binding(topic, subscription) else { return Ok(None) };
        Ok(binding.id().await?)
    }

    fn subscribe(&self, subscription: &str, topic: &str, _joins: bool) -> Result<Subscription> {
        let binding = self.binding(topic, subscription);
        Subscription::new(|member| {
            Ok(tokio::spawn(async move {
                match binding {
                    Some(binding) => binding.mirror(member).await,
                    None => member.shards.closed().await,
                }
            }))
        })
    }

    fn tap(&self, reading: Reading) -> Result<Tap> {
        tap::open(&self.api, reading)
    }

    fn decode(&self, topic: &Endpoint, records: &Records, request: &ReadRequest) -> Option<Decoded> {
        (!fields::is_raw(&topic.shape)).then(|| tuples::decode(topic, records, request, self.time_zone))
    }
}
