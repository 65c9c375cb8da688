//! Reads shards side by side. A shard waits until its parents have ended, which keeps each key's order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use prost::Message;

use super::api::Api;
use super::fields::Topic;
use super::shards::{Read, Seek};
use super::wire::{Entry, Values};
use crate::model::{Diagnostic, Result};
use crate::stores::broker::{Batcher, Extent, Life, Position, Reading, Record, Tap, recreated};

const PAGE_RECORDS: i32 = 1000;
/// Bounds the pages in memory.
const MAX_FETCHES: usize = 8;
/// Of a shard that had nothing new.
const REST: Duration = Duration::from_millis(500);
/// How often the topic is checked for new shards, besides whenever one ends.
const WATCH: Duration = Duration::from_secs(10);

pub fn open(api: &Arc<Api>, reading: Reading) -> Result<Tap> {
    let (mut batcher, tap) = Batcher::new(reading)?;
    let api = Arc::clone(api);
    tokio::spawn(async move {
        if let Err(problem) = read(&api, &mut batcher).await {
            batcher.batches.send(Err(problem)).await.ok();
        }
    });
    Ok(tap)
}

async fn read(api: &Api, batcher: &mut Batcher) -> Result<()> {
    let name = batcher.reading.topic.clone();
    let topic = api.topic(&name).await?;
    if topic.enable_schema_registry {
        return Err(unreadable(&name, "has several versions of its schema"));
    }
    let shards = api.shards(&name).await?.into_iter().filter(|it| batcher.reading.positions.contains_key(&it.id()));
    let unfinished = shards.map(|shard| (shard.id(), shard.parents().collect())).collect();
    let (started, turns) = Default::default();
    let mut reader = Reader { api, name: &name, topic, batcher, unfinished, started, turns };
    let outcome = reader.run().await;
    reader.hand_over().await.and(outcome)
}

struct Reader<'a> {
    api: &'a Api,
    name: &'a str,
    topic: Topic,
    batcher: &'a mut Batcher,
    /// The shards that have not ended, or whose ancestors have not, each with its parents.
    unfinished: BTreeMap<i32, Vec<i32>>,
    started: BTreeSet<i32>,
    /// When which shard is read next, and its cursor if it has one yet.
    turns: BTreeSet<(Instant, i32, Option<String>)>,
}

impl Reader<'_> {
    async fn run(&mut self) -> Result<()> {
        let (mut fetches, mut watch_at) = (FuturesUnordered::new(), Instant::now());
        while !self.batcher.is_over() {
            let Some(patience) = self.batcher.patience() else {
                self.hand_over().await?;
                continue;
            };
            if watch_at <= Instant::now() {
                if self.shards_have_changed().await? {
                    break;
                }
                self.start_orphans();
                watch_at = Instant::now() + WATCH;
            }
            while fetches.len() < MAX_FETCHES
                && self.turns.first().is_some_and(|(at, ..)| *at <= Instant::now())
                && let Some((_, shard, cursor)) = self.turns.pop_first()
            {
                let (api, name, reading) = (self.api, self.name, &self.batcher.reading);
                let seek = start_of(reading.positions[&shard], reading.extents[&shard].oldest);
                fetches.push(async move { (shard, fetch(api, name, shard, cursor.ok_or(seek)).await) });
            }
            let (shard, read) = tokio::select! {
                Some(fetched) = fetches.next() => fetched,
                () = tokio::time::sleep(patience) => continue,
            };
            if self.take(shard, read?).await? {
                watch_at = Instant::now();
            }
        }
        Ok(())
    }

    /// `once` is content with the shards that it began with.
    async fn shards_have_changed(&self) -> Result<bool> {
        let reading = &self.batcher.reading;
        let shards = self.api.shards(self.name).await?;
        let is_listed = |id: &i32| shards.iter().any(|shard| shard.id() == *id);
        if let Some((gone, _)) = reading.positions.iter().find(|(id, position)| !position.ended && !is_listed(id)) {
            Extent::GONE.resume(self.name, *gone, reading.positions[gone], &BTreeSet::new())?;
        }
        Ok(!reading.once && shards.iter().any(|shard| !reading.positions.contains_key(&shard.id())))
    }

    /// Starts the shards that have no unread ancestor. An empty shard may count as ended before its parents do.
    fn start_orphans(&mut self) {
        while let Some(orphan) = self.next_orphan() {
            if self.batcher.reading.positions[&orphan].ended {
                self.unfinished.remove(&orphan);
            } else {
                self.started.insert(orphan);
                self.turns.insert((Instant::now(), orphan, None));
            }
        }
    }

    fn next_orphan(&self) -> Option<i32> {
        let is_being_read = |shard: &i32| self.started.contains(shard) && !self.batcher.reading.positions[shard].ended;
        let waits = |parents: &[i32]| parents.iter().any(|parent| self.unfinished.contains_key(parent));
        self.unfinished.iter().find(|(shard, parents)| !is_being_read(shard) && !waits(parents)).map(|it| *it.0)
    }

    /// Returns whether the shard has ended.
    async fn take(&mut self, shard: i32, read: Read) -> Result<bool> {
        let next = self.batcher.reading.positions[&shard].next;
        let page = match read {
            Read::Page(page) => page,
            Read::Ended => return self.end(shard).await,
            Read::Expired => return Err(self.explain_gap(shard).await),
        };
        match self.batcher.reading.extents[&shard].life {
            _ if !page.entries.is_empty() => {}
            Life::Open => self.batcher.catch_up(shard, next, false),
            _ => return self.end(shard).await,
        }
        if page.entries.array_windows().any(|[one, next]| one.sequence >= next.sequence) {
            return Err(unreadable(self.name, "was written in batches that share a sequence number"));
        }
        for entry in &page.entries {
            self.add(shard, entry).await?;
            if self.batcher.is_full() {
                self.hand_over().await?;
            }
        }
        let rest = if page.entries.is_empty() { REST } else { Duration::ZERO };
        self.turns.insert((Instant::now() + rest, shard, Some(page.next_cursor)));
        Ok(false)
    }

    async fn end(&mut self, shard: i32) -> Result<bool> {
        let next = self.batcher.reading.positions[&shard].next;
        if next < self.api.extent(self.name, shard, Life::Closed).await?.end {
            return Err(self.explain_gap(shard).await);
        }
        self.batcher.catch_up(shard, next, true);
        Ok(true)
    }

    async fn add(&mut self, shard: i32, entry: &Entry) -> Result<()> {
        let (offset, position) = (entry.sequence.unwrap_or(0), self.batcher.reading.positions[&shard]);
        if offset > position.next {
            return Err(self.explain_gap(shard).await);
        }
        if offset < position.next && position.witness.is_none_or(|(witnessed, _)| witnessed != offset) {
            return Ok(());
        }
        let raw = self.topic.is_raw().then(|| Values::decode(entry.data.clone())).transpose();
        let raw = raw.map_err(|_| unreadable(self.name, "has a record that is not a list of values"))?;
        let value = match &raw {
            Some(values) => values.fields.first().and_then(|value| value.bytes.as_deref()),
            None => Some(&entry.data[..]),
        };
        let millis = entry.system_time;
        self.batcher.add(Record { shard, offset, millis, value }, millis.unwrap_or(0) as u64)
    }

    /// Sequences have no gaps, so records that do not come have expired.
    async fn explain_gap(&self, shard: i32) -> Diagnostic {
        let position = self.batcher.reading.positions[&shard];
        let extent = self.api.extent(self.name, shard, Life::Open).await.map_err(Diagnostic::from);
        extent.and_then(|extent| extent.resume(self.name, shard, position, &BTreeSet::new())).err().unwrap_or_else(
            || {
                let detail =
                    format!("DataHub did not return offset {} of shard {shard} of {}.", position.next, self.name);
                Diagnostic::error("Cannot read the shard", detail)
            },
        )
    }

    /// A cursor also works in a topic that was made anew, so no batch leaves before the topic is seen to be the same.
    async fn hand_over(&mut self) -> Result<()> {
        let Some(batch) = self.batcher.close() else { return Ok(()) };
        if self.api.topic(self.name).await?.create_time != self.topic.create_time {
            return Err(recreated(self.name, batch.reached.keys().next().copied().unwrap_or(0)));
        }
        self.batcher.batches.send(Ok(batch)).await.ok();
        Ok(())
    }
}

/// Only a record that exists is sure to have a cursor, so reading starts at the last one that was read.
fn start_of(position: Position, oldest: i64) -> Seek {
    if position.next > oldest { Seek::Sequence(position.next - 1) } else { Seek::Oldest }
}

async fn fetch(api: &Api, topic: &str, shard: i32, cursor: Result<String, Seek>) -> Result<Read> {
    let cursor = match cursor {
        Ok(cursor) => Some(cursor),
        Err(seek) => api.seek(topic, shard, seek).await?.map(|found| found.cursor),
    };
    let Some(cursor) = cursor else { return Ok(Read::Expired) };
    Ok(api.read(topic, shard, cursor, PAGE_RECORDS).await?)
}

fn unreadable(topic: &str, why: &str) -> Diagnostic {
    let detail =
        format!("{topic} {why}, which Syncform cannot read. Let DataHub run the connector: `runner = \"datahub\"`.");
    Diagnostic::error("Unreadable topic", detail)
}
