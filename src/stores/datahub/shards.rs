//! A topic's shards: their lineage, what they hold, and cursors into them.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::api::{Api, SHARD_CLOSED};
use super::wire::{Page, PageRequest};
use crate::stores::Fault;
use crate::stores::broker::{Extent, Extents, Life, missing};
use crate::stores::http::Backoff;

/// How many shards are asked at a time.
const PARALLELISM: usize = 8;
const OUT_OF_RANGE: [&str; 2] = ["SeekOutOfRange", "InvalidCursor"];

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Shard {
    #[serde(rename = "ShardId")]
    id: Id,
    pub state: String,
    #[serde(default)]
    parent_shard_ids: Option<Vec<Id>>,
    #[serde(default)]
    pub begin_hash_key: String,
    #[serde(default)]
    pub end_hash_key: String,
}

/// A number in a string.
#[derive(Clone, Copy, Debug)]
struct Id(i32);

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(serde::de::Error::custom)
    }
}

impl Shard {
    pub fn id(&self) -> i32 {
        self.id.0
    }

    pub fn parents(&self) -> impl Iterator<Item = i32> {
        self.parent_shard_ids.iter().flatten().map(|parent| parent.0)
    }

    /// Whether it takes records, or soon will.
    pub fn is_open(&self) -> bool {
        ["ACTIVE", "OPENING"].contains(&self.state.as_str())
    }

    fn is_closed(&self) -> bool {
        self.state == "CLOSED"
    }

    pub fn is_settled(&self) -> bool {
        ["ACTIVE", "CLOSED"].contains(&self.state.as_str())
    }
}

#[derive(Clone, Copy)]
pub enum Seek {
    Oldest,
    /// The newest record, not the end.
    Latest,
    Sequence(i64),
    Millis(i64),
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Cursor {
    pub cursor: String,
    pub sequence: i64,
}

pub enum Read {
    /// With no records, the reader has caught up.
    Page(Page),
    /// The shard is closed, and the cursor is at its end.
    Ended,
    Expired,
}

impl Api {
    /// `None` if the topic does not exist.
    pub async fn find_shards(&self, topic: &str) -> Result<Option<Vec<Shard>>, Fault> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Listing {
            shards: Vec<Shard>,
        }
        let listing = self.find::<Listing>(&self.on_topic(Method::GET, topic, "/shards", Value::Null)).await?;
        Ok(listing.map(|listing| listing.shards))
    }

    pub async fn shards(&self, topic: &str) -> Result<Vec<Shard>, Fault> {
        self.find_shards(topic).await?.ok_or_else(|| missing(topic).into())
    }

    /// `None` if the shard has no such record.
    pub(super) async fn seek(&self, topic: &str, shard: i32, to: Seek) -> Result<Option<Cursor>, Fault> {
        let mut body = match to {
            Seek::Oldest => json!({ "Type": "OLDEST" }),
            Seek::Latest => json!({ "Type": "LATEST" }),
            Seek::Sequence(sequence) => json!({ "Type": "SEQUENCE", "Sequence": sequence }),
            Seek::Millis(millis) => json!({ "Type": "SYSTEM_TIME", "SystemTime": millis.max(0) }),
        };
        body["Action"] = "cursor".into();
        let call = self.on_topic(Method::POST, topic, &format!("/shards/{shard}"), body);
        let reply = self.client.unless(&call, |code| OUT_OF_RANGE.contains(&code)).await?;
        Ok(reply.map(|reply| self.client.http.parse(&reply)).transpose()?)
    }

    pub(super) async fn read(&self, topic: &str, shard: i32, cursor: String, limit: i32) -> Result<Read, Fault> {
        let call = self.framed(topic, &format!("/shards/{shard}"), "sub", &PageRequest { cursor, limit });
        let mut backoff = Backoff::default();
        loop {
            let complaint = match self.client.ask(&call).await? {
                Ok(reply) => return Ok(Read::Page(self.unframed(&reply)?)),
                Err(complaint) if complaint.code == SHARD_CLOSED => complaint,
                Err(complaint) if OUT_OF_RANGE.contains(&complaint.code.as_str()) => return Ok(Read::Expired),
                Err(complaint) => return Err(self.client.explain(&complaint).into()),
            };
            // One that is still opening or closing has the same complaint, and may yet get records.
            if self.shards(topic).await?.iter().any(|it| it.id() == shard && it.is_closed()) {
                return Ok(Read::Ended);
            }
            if !backoff.pause().await {
                return Err(Fault::Transient(self.client.explain(&complaint)));
            }
        }
    }

    /// An empty shard and one with a single record have the same cursors, so the last record is read.
    pub(super) async fn extent(&self, topic: &str, shard: i32, life: Life) -> Result<Extent, Fault> {
        let oldest = self.seek(topic, shard, Seek::Oldest).await?.map(|found| found.sequence.max(0));
        let end = match self.seek(topic, shard, Seek::Latest).await? {
            Some(Cursor { cursor, sequence }) => match self.read(topic, shard, cursor, 1).await? {
                Read::Page(page) if !page.entries.is_empty() => sequence.saturating_add(1),
                Read::Expired => sequence.saturating_add(1),
                _ => sequence,
            },
            None => 0,
        };
        let oldest = oldest.unwrap_or(end.max(0));
        Ok(Extent { oldest, end: end.max(oldest), life })
    }

    /// With the parents that have expired.
    pub(super) async fn extents(&self, topic: &str, shards: Vec<Shard>) -> Result<Extents, Fault> {
        let mut extents: Extents = shards.iter().flat_map(Shard::parents).map(|id| (id, Extent::GONE)).collect();
        let lives = shards.into_iter().map(|it| (it.id(), if it.is_closed() { Life::Closed } else { Life::Open }));
        extents.extend(of_each(lives.collect(), |shard, life| self.extent(topic, shard, life)).await?);
        Ok(extents)
    }
}

/// Asks about several shards side by side.
pub async fn of_each<T, U, F: Future<Output = Result<U, Fault>>>(
    shards: BTreeMap<i32, T>,
    ask: impl Fn(i32, T) -> F,
) -> Result<BTreeMap<i32, U>, Fault> {
    let ids: Vec<_> = shards.keys().copied().collect();
    let questions: Vec<_> = shards.into_iter().map(|(shard, about)| ask(shard, about)).collect();
    let answers: Vec<_> = stream::iter(questions).buffered(PARALLELISM).try_collect().await?;
    Ok(ids.into_iter().zip(answers).collect())
}
