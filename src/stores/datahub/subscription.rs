//! The subscription that shows a connector's positions in DataHub. The ledger is the record, so none is read back.
//!
//! DataHub chooses a subscription's id, so ours is found by its comment: its name, and which resets were put right.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::Utc;
use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{Api, is_absent};
use crate::stores::Fault;
use crate::stores::broker::{Member, Position};
use crate::stores::http::{Backoff, Call};

const PAGE_SIZE: usize = 100;
const ONLINE: i64 = 1;
const RESETS: &str = " resets=";
const MIRRORING: Duration = Duration::from_millis(500);
const AFTER_FAILURE: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    sub_id: String,
    #[serde(default)]
    comment: String,
    state: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Offsets {
    /// By shard. A commit must repeat what else they hold.
    offsets: BTreeMap<String, serde_json::Map<String, Value>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Health {
    Sound,
    Missing,
    Reset,
    Offline,
}

/// Such as `0-3:1,7-7:2`, since a comment has no room for each shard's version.
fn as_runs(versions: BTreeMap<u32, u64>) -> String {
    let versions = Vec::from_iter(versions);
    let runs = versions.chunk_by(|one, next| (one.0 + 1, one.1) == *next);
    Vec::from_iter(runs.map(|run| format!("{}-{}:{}", run[0].0, run[run.len() - 1].0, run[0].1))).join(",")
}

fn version_in(runs: &str, shard: u32) -> Option<u64> {
    runs.split(',').find_map(|run| {
        let (shards, version) = run.split_once(':')?;
        let (first, last) = shards.split_once('-')?;
        version.parse().ok().filter(|_| Some(shard) >= first.parse().ok() && Some(shard) <= last.parse().ok())
    })
}

pub struct Binding {
    pub api: Arc<Api>,
    pub topic: String,
    pub name: String,
}

impl Binding {
    pub fn is_same(&self, other: &Self) -> bool {
        self.name == other.name && self.api.place_of(&self.topic) == other.api.place_of(&other.topic)
    }

    fn call(&self, method: Method, below: &str, body: Value) -> Call {
        self.api.on_topic(method, &self.topic, &format!("/subscriptions{below}"), body)
    }

    /// Those of this name, the oldest first.
    async fn list(&self) -> Result<Vec<Listed>, Fault> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Page {
            total_count: usize,
            subscriptions: Option<Vec<Listed>>,
        }
        let (mut found, mut seen) = (Vec::new(), 0);
        for index in 1.. {
            let call =
                self.call(Method::POST, "", json!({ "Action": "list", "PageIndex": index, "PageSize": PAGE_SIZE }));
            let Some(Page { total_count, subscriptions: Some(page) }) = self.api.find(&call).await? else { break };
            seen += page.len();
            let is_last = page.is_empty() || seen >= total_count;
            found.extend(page.into_iter().filter(|listed| listed.comment.split(RESETS).next() == Some(&self.name)));
            if is_last {
                break;
            }
        }
        found.sort_by(|one, other| one.sub_id.cmp(&other.sub_id));
        Ok(found)
    }

    pub async fn id(&self) -> Result<Option<String>, Fault> {
        Ok(self.list().await?.into_iter().next().map(|listed| listed.sub_id))
    }

    /// The comment that owns up to every reset so far. A reset raises the version of a shard's offset.
    async fn comment_after_resets(&self, listed: &Listed) -> Result<Option<String>, Fault> {
        let shards: Vec<_> = self.api.shards(&self.topic).await?.iter().map(|it| it.id().to_string()).collect();
        let body = json!({ "Action": "get", "ShardIds": shards });
        let call = self.call(Method::POST, &format!("/{}/offsets", listed.sub_id), body);
        let offsets = self.api.fetch::<Offsets>(&call).await?.offsets;
        let versions =
            offsets.iter().filter_map(|(shard, it)| Some((shard.parse().ok()?, it.get("Version")?.as_u64()?)));
        let versions: BTreeMap<_, _> = versions.filter(|(_, version)| *version > 0).collect();
        let known = listed.comment.split_once(RESETS).map_or("", |(_, runs)| runs);
        let is_news = versions.iter().any(|(shard, version)| version_in(known, *shard) != Some(*version));
        Ok(is_news.then(|| format!("{}{RESETS}{}", self.name, as_runs(versions))))
    }

    /// Changes nothing.
    pub async fn health(&self) -> Result<Health, Fault> {
        Ok(match self.list().await?.first() {
            None => Health::Missing,
            Some(listed) if listed.state != ONLINE => Health::Offline,
            Some(listed) if self.comment_after_resets(listed).await?.is_some() => Health::Reset,
            Some(_) => Health::Sound,
        })
    }

    /// Returns whether the subscription was not sound.
    pub async fn bind(&self) -> Result<bool, Fault> {
        let is_missing = self.id().await?.is_none();
        if is_missing {
            self.create().await?;
        }
        let Some(listed) = self.list().await?.into_iter().next() else { return Ok(true) };
        let update = |body| self.call(Method::PUT, &format!("/{}", listed.sub_id), body);
        if listed.state != ONLINE {
            self.api.client.send(&update(json!({ "State": ONLINE }))).await?;
        }
        let comment = self.comment_after_resets(&listed).await?;
        if let Some(comment) = &comment {
            self.api.client.send(&update(json!({ "Comment": comment }))).await?;
        }
        Ok(is_missing || listed.state != ONLINE || comment.is_some())
    }

    /// Each call makes another, so after a lost reply the listing decides.
    async fn create(&self) -> Result<(), Fault> {
        let body = json!({ "Action": "create", "Comment": self.name });
        let (call, mut backoff) =
            (Call { is_repeatable: false, ..self.call(Method::POST, "", body) }, Backoff::default());
        loop {
            match self.api.client.send(&call).await {
                Err(Fault::Transient(_)) if self.id().await?.is_some() => return Ok(()),
                Err(Fault::Transient(_)) if backoff.pause().await => {}
                outcome => return outcome.map(drop),
            }
        }
    }

    pub async fn delete(&self) -> Result<(), Fault> {
        for Listed { sub_id, .. } in self.list().await? {
            self.api.client.unless(&self.call(Method::DELETE, &format!("/{sub_id}"), Value::Null), is_absent).await?;
        }
        Ok(())
    }

    /// Positions that cannot be mirrored are kept for a later try, and never hold up delivery.
    pub async fn mirror(self, member: Member) {
        let (mut waiting, mut id, mut retry_at, mut is_open) = (BTreeMap::new(), None, Instant::now(), true);
        while is_open {
            tokio::time::timeout(MIRRORING, member.shards.closed()).await.ok();
            is_open = member.is_open();
            waiting.extend(member.take_positions());
            if waiting.is_empty() || (is_open && Instant::now() < retry_at) {
                continue;
            }
            if id.is_none() {
                id = self.id().await.ok().flatten();
            }
            match &id {
                Some(found) if self.commit(found, &waiting).await.is_ok() => waiting.clear(),
                _ => (id, retry_at) = (None, Instant::now() + AFTER_FAILURE),
            }
        }
    }

    async fn commit(&self, id: &str, positions: &BTreeMap<i32, Position>) -> Result<(), Fault> {
        let listed = self.api.shards(&self.topic).await?.into_iter().map(|shard| shard.id());
        let shards: Vec<_> = listed.filter(|shard| positions.contains_key(shard)).map(|it| it.to_string()).collect();
        if shards.is_empty() {
            return Ok(());
        }
        let path = format!("/{id}/offsets");
        let opening = self.call(Method::POST, &path, json!({ "Action": "open", "ShardIds": shards }));
        let mut offsets = self.api.fetch::<Offsets>(&opening).await?.offsets;
        for (shard, Position { next, witness, .. }) in positions {
            let Some(offset) = offsets.get_mut(&shard.to_string()) else { continue };
            let unwitnessed = if *next == 0 { -1 } else { Utc::now().timestamp_millis() };
            let millis = witness.map_or(unwitnessed, |(_, millis)| millis as i64);
            offset.extend([("Sequence".to_owned(), json!(next - 1)), ("Timestamp".to_owned(), json!(millis))]);
        }
        let commit = self.call(Method::PUT, &path, json!({ "Action": "commit", "Offsets": offsets }));
        self.api.client.send(&commit).await.map(drop)
    }
}
