//! Sends records until each is stored or refused by name.

use std::collections::{HashMap, HashSet, VecDeque};

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use super::api::{Api, SHARD_CLOSED};
use super::wire::{Acknowledgement, Entry, Failure, Publication};
use crate::model::Diagnostic;
use crate::stores::http::{Backoff, count_within};
use crate::stores::{Fault, Refusal};

const MAX_RECORDS: usize = 10_000;
/// A shard takes 5 MB a second, so larger requests would only be throttled.
const REQUEST_BYTES: usize = 1 << 20;
const MAX_REQUEST_BYTES: usize = 4 << 20;
/// More than the frame, the tags and a shard's id take.
const OVERHEAD_BYTES: usize = 48;
const MALFORMED: &str = "MalformedRecord";
/// The codes of a record that is sent again to another shard.
const MISDIRECTED: [&str; 2] = [SHARD_CLOSED, "NoSuchShard"];

pub struct Outgoing {
    pub row: usize,
    pub key: Option<String>,
    pub values: Bytes,
}

impl Outgoing {
    fn size(&self) -> usize {
        self.values.len() + self.key.as_ref().map_or(0, String::len) + OVERHEAD_BYTES
    }
}

pub struct Publisher<'a> {
    api: &'a Api,
    topic: &'a str,
    /// In extend mode DataHub does not place records by key.
    places_keys: bool,
    hide_values: bool,
    shards: Vec<String>,
    /// Records with no key go to the shards in turn, a request at a time.
    turn: usize,
    /// Of a request. It shrinks while requests fail, which also singles out a record that spoils a whole one.
    max_records: usize,
}

impl<'a> Publisher<'a> {
    pub async fn new(api: &'a Api, topic: &'a str, places_keys: bool, hide_values: bool) -> Result<Self, Fault> {
        let (shards, turn) = (Vec::new(), fastrand::u16(..).into());
        let mut publisher = Self { api, topic, places_keys, hide_values, shards, turn, max_records: MAX_RECORDS };
        publisher.list_shards().await.map(|()| publisher)
    }

    async fn list_shards(&mut self) -> Result<(), Fault> {
        let mut ids: Vec<_> = self.api.open_shards(self.topic).await?.iter().map(|shard| shard.id()).collect();
        ids.sort_unstable();
        self.shards = ids.iter().map(i32::to_string).collect();
        Ok(())
    }

    /// Gives up once more than `tolerated` are refused.
    pub async fn publish(&mut self, mut waiting: VecDeque<Outgoing>, tolerated: u64) -> Result<Vec<Refusal>, Fault> {
        let too_large = waiting.iter().filter(|record| record.size() > MAX_REQUEST_BYTES);
        let mut refusals: Vec<_> =
            too_large.map(|record| refusal(record, "the record is larger than DataHub's 4 MB".to_owned())).collect();
        waiting.retain(|record| record.size() <= MAX_REQUEST_BYTES);
        let mut backoff = Backoff::default();
        while !waiting.is_empty() && refusals.len() as u64 <= tolerated {
            let request = self.next_request(&mut waiting);
            let (count, failures) = (request.len(), self.send(&request).await?);
            let setback = failures.iter().flat_map(HashMap::values).find(|failure| failure.code != MALFORMED);
            let setback = setback.map(|failure| failure.code.clone());
            if failures.iter().flat_map(HashMap::values).any(|failure| MISDIRECTED.contains(&failure.code.as_str())) {
                self.list_shards().await?;
            }
            let again = match failures {
                Some(failures) => self.sort_out(request, &failures, &mut refusals),
                None => request,
            };
            self.max_records = if again.is_empty() { self.max_records * 2 } else { count / 2 }.clamp(1, MAX_RECORDS);
            if again.len() < count {
                backoff = Backoff::default();
            }
            again.into_iter().rev().for_each(|record| waiting.push_front(record));
            if let Some(code) = setback
                && !backoff.pause().await
            {
                let detail = format!("{} keeps turning records away with {code}. Try again later.", self.topic);
                return Err(Fault::Transient(Diagnostic::error("DataHub error", detail)));
            }
        }
        refusals.sort_by_key(|refusal| refusal.row);
        Ok(refusals)
    }

    fn next_request(&mut self, waiting: &mut VecDeque<Outgoing>) -> Vec<Outgoing> {
        let count = count_within(REQUEST_BYTES, waiting.iter().take(self.max_records).map(Outgoing::size));
        self.turn += 1;
        waiting.drain(..count).collect()
    }

    fn entry(&self, Outgoing { key, values, .. }: &Outgoing) -> Entry {
        let shard = |number: usize| Some(self.shards[number % self.shards.len()].clone());
        let (shard_id, partition_key) = match key {
            None => (shard(self.turn), None),
            Some(key) if !self.places_keys => (shard(xxh3_64(key.as_bytes()) as usize), None),
            // An empty key would count as none.
            Some(key) => (None, Some(if key.is_empty() { "\"\"".to_owned() } else { key.clone() })),
        };
        Entry { shard_id, partition_key, data: values.clone(), ..Entry::default() }
    }

    /// The failures by index, or `None` if one of several records spoiled the request and DataHub does not say which.
    async fn send(&self, request: &[Outgoing]) -> Result<Option<HashMap<usize, Failure>>, Fault> {
        let entries = request.iter().map(|record| self.entry(record)).collect();
        let mut call = self.api.framed(self.topic, "/shards", "pub", &Publication { entries });
        call.hides_values = self.hide_values;
        let complaint = match self.api.client.ask(&call).await? {
            Ok(reply) => {
                let Acknowledgement { failed_count, failures } = self.api.unframed(&reply)?;
                let failures: HashMap<_, _> = failures.into_iter().map(|it| (it.index as usize, it)).collect();
                let adds_up = failures.len() == failed_count as usize && failures.keys().all(|at| *at < request.len());
                return if adds_up { Ok(Some(failures)) } else { Err(self.api.client.http.unexpected(&reply).into()) };
            }
            Err(complaint) => complaint,
        };
        match complaint.code.as_str() {
            MALFORMED if request.len() > 1 => Ok(None),
            code if code == MALFORMED || MISDIRECTED.contains(&code) => {
                let failure = || Failure { index: 0, code: code.to_owned(), message: complaint.message.clone() };
                Ok(Some((0..request.len()).map(|index| (index, failure())).collect()))
            }
            _ => Err(self.api.client.explain(&complaint).into()),
        }
    }

    /// Returns the records to send again. A key's later records follow its failed one, so that its last stays the last.
    fn sort_out(
        &self,
        request: Vec<Outgoing>,
        failures: &HashMap<usize, Failure>,
        refusals: &mut Vec<Refusal>,
    ) -> Vec<Outgoing> {
        let (mut again, mut failed_keys) = (Vec::new(), HashSet::new());
        for (index, record) in request.into_iter().enumerate() {
            match failures.get(&index) {
                Some(Failure { code, message, .. }) if code == MALFORMED => {
                    let why = if self.hide_values { code } else { message.trim_end_matches('.') };
                    refusals.push(refusal(&record, format!("DataHub refused the record: {why}")));
                }
                Some(_) => {
                    failed_keys.extend(record.key.clone());
                    again.push(record);
                }
                None if record.key.as_ref().is_some_and(|key| failed_keys.contains(key)) => again.push(record),
                None => {}
            }
        }
        again
    }
}

fn refusal(record: &Outgoing, reason: String) -> Refusal {
    Refusal { row: record.row, column: None, reason }
}
