//! The requests that create, change and delete a topic.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, ConfigEntry, ConfigSource, NewPartitions, NewTopic, ResourceSpecifier,
    TopicReplication,
};
use rdkafka::error::RDKafkaErrorCode as Code;
use serde::{Deserialize, Serialize};

use super::client::{Cluster, Listener, TIMEOUT};
use crate::model::{Diagnostic, Result, Table};
use crate::stores::service::Request;

pub type Settings = BTreeMap<String, String>;

/// Asks for the brokers' own default.
pub const DEFAULT: i32 = -1;

#[derive(Serialize, Deserialize)]
pub enum Change {
    Create { shards: i32, settings: Settings },
    AddShards { total: usize },
    Set(Settings),
    Delete,
}

impl Change {
    pub fn on(self, topic: &Table, text: String) -> Request {
        Request::new(text, (&topic.name, self))
    }
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(TIMEOUT)).operation_timeout(Some(TIMEOUT))
}

fn first_refusal<T>(results: Vec<Result<T, (T, Code)>>) -> Option<Code> {
    results.into_iter().find_map(Result::err).map(|(_, code)| code)
}

/// Brokers spell numbers, booleans and lists in their own way.
pub fn is_same_value(one: &str, other: &str) -> bool {
    let items = |text: &str| text.split(',').map(|item| item.trim().to_lowercase()).collect::<Vec<_>>();
    let [first, second] = [one, other].map(str::trim);
    match (first.parse::<i64>(), second.parse::<i64>(), first.parse::<f64>()) {
        (Ok(first), Ok(second), _) => first == second,
        (_, _, Ok(first)) => second.parse() == Ok(first),
        _ => items(one) == items(other),
    }
}

impl Cluster {
    pub(super) fn admin(&self) -> Result<AdminClient<Listener>> {
        self.client(Listener::default(), &[], &[])
    }

    pub(super) async fn settings(&self, admin: &AdminClient<Listener>, topic: &str) -> Result<Vec<ConfigEntry>> {
        let described = admin.describe_configs([&ResourceSpecifier::Topic(topic)], &options()).await;
        let described = described.map_err(|error| self.explain(error))?.pop().transpose();
        Ok(described.map_err(|code| self.explain(code))?.map(|topic| topic.entries).unwrap_or_default())
    }

    /// Returns once the brokers show the change.
    pub(super) async fn perform(self: &Arc<Self>, request: &Request) -> Result<()> {
        let ((topic, change), admin) = (request.change::<(String, Change)>(), self.admin()?);
        self.send(&admin, &topic, &change).await?;
        for _ in 0..100 {
            if self.is_visible(&admin, &topic, &change).await? {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        // The library drops the brokers' refusal of a setting.
        let detail = format!("The brokers did not {}. Check the values, and the user's rights.", request.text);
        Err(Diagnostic::error("Change was not made", detail))
    }

    async fn send(&self, admin: &AdminClient<Listener>, topic: &str, change: &Change) -> Result<()> {
        let refusal = match change {
            Change::Create { shards, settings } => {
                let new = NewTopic::new(topic, *shards, TopicReplication::Fixed(DEFAULT));
                let new = settings.iter().fold(new, |new, (name, value)| new.set(name, value));
                admin.create_topics([&new], &options()).await.map(first_refusal)
            }
            Change::AddShards { total } => {
                admin.create_partitions([&NewPartitions::new(topic, *total)], &options()).await.map(first_refusal)
            }
            Change::Delete => admin.delete_topics(&[topic], &options()).await.map(first_refusal),
            Change::Set(changed) => {
                // This request resets every setting that it leaves out.
                let own =
                    self.settings(admin, topic).await?.into_iter().filter(|it| it.source == ConfigSource::DynamicTopic);
                let all: Settings =
                    own.filter_map(|entry| Some((entry.name, entry.value?))).chain(changed.clone()).collect();
                let config = AlterConfig::new(ResourceSpecifier::Topic(topic));
                let config = all.iter().fold(config, |config, (name, value)| config.set(name, value));
                admin.alter_configs([&config], &options()).await.map(first_refusal)
            }
        };
        refusal.map_err(|error| self.explain(error))?.map_or(Ok(()), |code| Err(self.explain(code)))
    }

    /// Brokers learn of a change a moment after it is accepted.
    async fn is_visible(self: &Arc<Self>, admin: &AdminClient<Listener>, topic: &str, change: &Change) -> Result<bool> {
        Ok(match change {
            Change::Delete => self.shards(topic).await?.is_none(),
            Change::Create { .. } => matches!(self.extents(topic).await, Ok(Some(_))),
            Change::AddShards { total } => {
                matches!(self.extents(topic).await, Ok(Some(shards)) if shards.len() >= *total)
            }
            Change::Set(changed) => {
                let is_stale = |entry: &ConfigEntry| {
                    changed
                        .get(&entry.name)
                        .zip(entry.value.as_ref())
                        .is_some_and(|(new, old)| !is_same_value(new, old))
                };
                !self.settings(admin, topic).await?.iter().any(is_stale)
            }
        })
    }
}
