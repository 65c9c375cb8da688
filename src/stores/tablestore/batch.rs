//! Sends rows in batches, until each is stored or refused.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};

use super::api::{Api, call};
use super::messages::{BatchGetRow, BatchWriteRow, Outcomes, RowChange, TableChanges, TableKeys};
use super::plain_buffer::Row;
use super::rows::{Clash, Encoder};
use crate::model::Diagnostic;
use crate::stores::http::signed::{Complaint, Verdict};
use crate::stores::http::{Backoff, Call, count_within};
use crate::stores::{Fault, Refusal};

const MAX_WRITTEN_ROWS: usize = 200;
const MAX_READ_ROWS: usize = 100;
/// Tablestore's 4 MB, less what wraps the rows.
const MAX_BYTES: usize = (4 << 20) - 4096;
const CONCURRENT_REQUESTS: usize = 8;

const KEY_IS_TAKEN: &str = "OTSConditionCheckFail";
/// The codes that are one row's fault, when only that row gets them.
const BAD_ROW: [&str; 3] = ["OTSParameterInvalid", "OTSOutOfRowSizeLimit", "OTSOutOfColumnCountLimit"];

#[derive(Clone, Copy)]
struct Item<'a> {
    position: usize,
    row: Row<'a>,
    /// Only its key is written, if that is free. An update that sets nothing would not create its row.
    claims_key: bool,
}

impl Item<'_> {
    fn refused(&self, reason: impl Into<String>) -> Refusal {
        Refusal { row: self.position, column: None, reason: reason.into() }
    }

    fn is_different(&self) -> Refusal {
        self.refused("the table holds a different row with this key; `mode = \"upsert\"` would change it")
    }
}

/// What one round of requests leaves open.
#[derive(Default)]
struct Remainder<'a> {
    refusals: Vec<Refusal>,
    again: Vec<Item<'a>>,
    /// Set if the server asked for a pause.
    excuse: Option<String>,
}

pub struct Batcher<'a> {
    pub api: &'a Api,
    pub table: &'a str,
    pub encoder: &'a Encoder,
    pub hide_values: bool,
}

impl Batcher<'_> {
    /// Returns the refused rows in order. Stops once there are more than `tolerated`.
    pub async fn write(&self, mut payload: &[u8], tolerated: u64) -> Result<Vec<Refusal>, Fault> {
        let (clash, mut refusals, mut waiting) = (self.encoder.clash, Vec::new(), Vec::new());
        while let Some(row) = Row::read(payload) {
            payload = &payload[row.bytes.len()..];
            let claims_key = clash == Clash::Update && row.cells().all(|cell| cell.value.is_none());
            let item = Item { position: waiting.len() + refusals.len(), row, claims_key };
            match row.bytes.len() {
                ..=MAX_BYTES => waiting.push(item),
                _ => refusals.push(item.refused("the row is larger than the 4 MB that Tablestore allows")),
            }
        }
        if matches!(clash, Clash::Update | Clash::Replace) {
            waiting.reverse();
        }
        // A request may name a key only once. The row that is to stand goes, and the others only if it is refused.
        while !waiting.is_empty() && refusals.len() as u64 <= tolerated {
            let (leaders, followers) = self.first_of_each_key(std::mem::take(&mut waiting));
            let refused = self.send(&leaders).await?;
            let positions: HashSet<_> = refused.iter().map(|refusal| refusal.row).collect();
            refusals.extend(refused);
            for (follower, leader) in followers {
                if positions.contains(&leader.position) {
                    waiting.push(follower);
                } else if clash == Clash::Reject && follower.row.bytes != leader.row.bytes {
                    refusals.push(follower.is_different());
                }
            }
        }
        refusals.sort_by_key(|refusal| refusal.row);
        Ok(refusals)
    }

    /// Also returns each of the other items, with the first of its key.
    fn first_of_each_key<'i>(&self, mut items: Vec<Item<'i>>) -> (Vec<Item<'i>>, Vec<(Item<'i>, Item<'i>)>) {
        let (mut leaders, mut followers) = (HashMap::with_capacity(items.len()), Vec::new());
        if self.encoder.clash != Clash::Impossible {
            items.retain(|item| match leaders.entry(item.row.key) {
                Entry::Vacant(free) => {
                    free.insert(*item);
                    true
                }
                Entry::Occupied(leader) => {
                    followers.push((*item, *leader.get()));
                    false
                }
            });
        }
        (items, followers)
    }

    async fn send(&self, mut items: &[Item<'_>]) -> Result<Vec<Refusal>, Fault> {
        let mut requests = Vec::new();
        while !items.is_empty() {
            let sizes = items.iter().take(MAX_WRITTEN_ROWS).map(|item| item.row.bytes.len());
            let (batch, rest) = items.split_at(count_within(MAX_BYTES, sizes));
            requests.push(self.settle(batch.to_vec()));
            items = rest;
        }
        stream::iter(requests).buffer_unordered(CONCURRENT_REQUESTS).try_concat().await
    }

    /// Sends one batch, and then again the rows that the server was too busy for.
    async fn settle(&self, mut items: Vec<Item<'_>>) -> Result<Vec<Refusal>, Fault> {
        let (mut refusals, mut backoff) = (Vec::new(), Backoff::default());
        while !items.is_empty() {
            let remainder = self.try_once(&items).await?;
            if remainder.again.len() < items.len() {
                backoff = Backoff::default();
            }
            if let Some(excuse) = remainder.excuse
                && !backoff.pause().await
            {
                let detail =
                    format!("Tablestore keeps turning away rows for {}: {excuse}. Try again later.", self.table);
                return Err(Fault::Transient(Diagnostic::error("Server is busy", detail)));
            }
            refusals.extend(remainder.refusals);
            items = remainder.again;
        }
        Ok(refusals)
    }

    async fn try_once<'i>(&self, items: &[Item<'i>]) -> Result<Remainder<'i>, Fault> {
        let clash = self.encoder.clash;
        let change = |item: &Item| match clash {
            _ if item.claims_key => RowChange::put_if_absent(item.row.key_only()),
            Clash::Reject | Clash::Keep => RowChange::put_if_absent(item.row.bytes.to_vec()),
            Clash::Replace | Clash::Impossible => RowChange::put(item.row.bytes.to_vec()),
            Clash::Update => RowChange::update(item.row.bytes.to_vec()),
        };
        let table = TableChanges { name: self.table.to_owned(), rows: items.iter().map(change).collect() };
        let outcomes = self.outcomes(call("BatchWriteRow", BatchWriteRow { table }), items.len()).await?;
        let (mut remainder, mut taken) = (Remainder::default(), Vec::new());
        for (item, outcome) in items.iter().zip(outcomes) {
            match outcome {
                Ok(_) => {}
                Err(complaint) if complaint.code == KEY_IS_TAKEN => match clash {
                    Clash::Reject => taken.push(*item),
                    Clash::Keep => {}
                    _ if !item.claims_key => return Err(self.api.client.explain(&complaint).into()),
                    _ if self.encoder.others.is_empty() => {}
                    _ => remainder.again.push(Item { claims_key: false, ..*item }),
                },
                Err(Complaint { code, message, .. }) if BAD_ROW.contains(&code.as_str()) => {
                    remainder.refusals.push(item.refused(format!("Tablestore refused the row with {code}: {message}")));
                }
                Err(complaint) => self.put_off(*item, complaint, &mut remainder)?,
            }
        }
        for items in taken.chunks(MAX_READ_ROWS) {
            self.refuse_if_different(items, &mut remainder).await?;
        }
        Ok(remainder)
    }

    /// A key that is taken by the same values was written by an earlier try, or run.
    async fn refuse_if_different<'i>(&self, items: &[Item<'i>], remainder: &mut Remainder<'i>) -> Result<(), Fault> {
        let keys = items.iter().map(|item| item.row.key_only()).collect();
        let table = TableKeys { name: self.table.to_owned(), keys, max_versions: 1 };
        let outcomes = self.outcomes(call("BatchGetRow", BatchGetRow { table }), items.len()).await?;
        for (item, outcome) in items.iter().zip(outcomes) {
            match outcome {
                Ok(stored) if stored.is_empty() => {
                    remainder.again.push(*item);
                    remainder.excuse = Some("a row is deleted while it is written".to_owned());
                }
                Ok(stored) if Row::read(&stored).is_some_and(|stored| self.is_same(item.row, stored)) => {}
                Ok(_) => remainder.refusals.push(item.is_different()),
                Err(complaint) => self.put_off(*item, complaint, remainder)?,
            }
        }
        Ok(())
    }

    /// Only in the columns that are written.
    fn is_same<'r>(&self, written: Row<'r>, stored: Row<'r>) -> bool {
        let values = |row: Row<'r>| row.cells().map(|cell| (cell.name, cell.value)).collect::<HashMap<_, _>>();
        let (written, stored) = (values(written), values(stored));
        self.encoder.others.iter().all(|(name, _)| written.get(name.as_bytes()) == stored.get(name.as_bytes()))
    }

    fn put_off<'i>(&self, item: Item<'i>, complaint: Complaint, remainder: &mut Remainder<'i>) -> Result<(), Fault> {
        if !matches!(complaint.verdict, Verdict::Throttled | Verdict::Uncertain) {
            return Err(self.api.client.explain(&complaint).into());
        }
        remainder.again.push(item);
        remainder.excuse = Some(complaint.code);
        Ok(())
    }

    /// A reply of 200 says nothing yet: each row has its own outcome.
    async fn outcomes(&self, call: Call, rows: usize) -> Result<Vec<Result<Vec<u8>, Complaint>>, Fault> {
        let call = Call { hides_values: self.hide_values, ..call };
        let outcomes = self.api.on_table::<Outcomes>(self.table, call).await?.table.rows;
        if outcomes.len() != rows {
            let detail = format!("Tablestore answered for {} of {rows} rows of {}.", outcomes.len(), self.table);
            return Err(Fault::Transient(Diagnostic::error("Unexpected reply", detail)));
        }
        let shown = |complaint: Complaint| if self.hide_values { complaint.without_values() } else { complaint };
        let outcomes = outcomes.into_iter();
        Ok(outcomes
            .map(|it| if it.is_ok { Ok(it.row) } else { Err(shown(it.error.unwrap_or_default().into())) })
            .collect())
    }
}
