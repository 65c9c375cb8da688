//! Sends documents in bulk, until each is stored or refused.

use std::collections::{HashMap, HashSet};

use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{Api, Complaint, bracketed};
use super::document::Operation;
use crate::model::Diagnostic;
use crate::stores::http::{Backoff, Body, Reply, count_within, passes};
use crate::stores::{Fault, Refusal};

/// A request is closed before it grows past this size. A larger document goes alone.
const REQUEST_BYTES: usize = 4 << 20;

/// The kinds of error that are one document's fault.
const BAD_DOCUMENT: [&str; 6] = [
    "mapper_parsing_exception",
    "document_parsing_exception",
    "mapper_exception",
    "strict_dynamic_mapping_exception",
    "x_content_parse_exception",
    "json_parse_exception",
];

/// One row's two lines.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub row: usize,
    /// The same for all rows of one key.
    action: &'a [u8],
    document: &'a [u8],
}

impl<'a> Item<'a> {
    pub fn all(payload: &'a [u8]) -> impl Iterator<Item = Self> {
        let mut start = 0;
        let mut lines =
            memchr::memchr_iter(b'\n', payload).map(move |end| &payload[std::mem::replace(&mut start, end + 1)..=end]);
        (0..).map_while(move |row| Some(Self { row, action: lines.next()?, document: lines.next()? }))
    }

    fn refused(&self, column: Option<&str>, reason: impl Into<String>) -> Refusal {
        Refusal { row: self.row, column: column.map(str::to_owned), reason: reason.into() }
    }
}

#[derive(Deserialize)]
struct Outcomes {
    /// Each has one member, named after its action.
    items: Vec<HashMap<String, Outcome>>,
}

#[derive(Deserialize)]
struct Outcome {
    status: u16,
    error: Option<Complaint>,
}

pub struct Bulk<'a> {
    pub api: &'a Api,
    pub index: &'a str,
    pub operation: Operation,
    pub hide_values: bool,
    pub refusals: Vec<Refusal>,
}

impl Bulk<'_> {
    /// Requests go one after another, so that the last row of a key wins. Stops after too many refusals.
    pub async fn write(&mut self, mut items: &[Item<'_>], tolerated: u64) -> Result<(), Fault> {
        let mut limit = REQUEST_BYTES;
        while !items.is_empty() && self.refusals.len() as u64 <= tolerated {
            let (first, rest) = items.split_at(count_within(limit, items.iter().map(size)));
            let reply = self.post(first).await?;
            match self.objection(&reply) {
                None => self.settle(first.to_vec(), reply).await?,
                Some(reason) if first.len() == 1 => {
                    self.refusals.push(first[0].refused(None, reason));
                    limit = REQUEST_BYTES;
                }
                Some(_) => {
                    limit = first.iter().map(size).sum::<usize>() / 2;
                    continue;
                }
            }
            items = rest;
        }
        Ok(())
    }

    async fn post(&self, items: &[Item<'_>]) -> Result<Reply, Fault> {
        let lines: Vec<_> = items.iter().flat_map(|item| [item.action, item.document]).collect();
        let body = Body { content_type: "application/x-ndjson", bytes: lines.concat().into() };
        self.api.send(Method::POST, self.index, "/_bulk?filter_path=items.*.status,items.*.error", Some(body)).await
    }

    /// Why a whole request was turned down, if a smaller one may not be.
    fn objection(&self, reply: &Reply) -> Option<String> {
        match reply.status {
            StatusCode::PAYLOAD_TOO_LARGE => Some("the document is larger than the server accepts".into()),
            StatusCode::BAD_REQUEST => Complaint::of(reply).filter(blames_document).map(|it| self.reason(&it)),
            _ => None,
        }
    }

    fn reason(&self, complaint: &Complaint) -> String {
        format!("the index refused the document: {}", complaint.explanation(self.hide_values))
    }

    /// Sends again what the server was too busy for.
    async fn settle(&mut self, mut items: Vec<Item<'_>>, mut reply: Reply) -> Result<(), Fault> {
        let mut backoff = Backoff::default();
        loop {
            let (sent, (again, why)) = (items.len(), self.sort_out(items, &reply).await?);
            if again.is_empty() {
                return Ok(());
            }
            if again.len() < sent {
                backoff = Backoff::default();
            }
            if !backoff.pause().await {
                let (url, index) = (self.api.client.url(), self.index);
                let detail = format!("{url} keeps turning away documents for {index}: {why}. Try again later.");
                return Err(Fault::Transient(Diagnostic::error("Server is busy", detail)));
            }
            reply = self.post(&again).await?;
            items = again;
        }
    }

    /// Notes the refusals in a reply. Returns the items to send again, and why.
    async fn sort_out<'i>(&mut self, items: Vec<Item<'i>>, reply: &Reply) -> Result<(Vec<Item<'i>>, String), Fault> {
        self.api.check(self.index, reply, self.hide_values)?;
        let outcomes = self.api.client.parse::<Outcomes>(reply)?.items;
        let outcomes: Vec<_> = outcomes.into_iter().flat_map(HashMap::into_values).collect();
        if outcomes.len() != items.len() {
            return Err(self.api.client.unexpected(reply).into());
        }
        let overwrites = matches!(self.operation, Operation::Index | Operation::Update);
        let (mut again, mut delayed_keys, mut clashes, mut why) =
            (Vec::new(), HashSet::new(), Vec::new(), String::new());
        for (item, Outcome { status, error }) in items.into_iter().zip(outcomes) {
            let is_conflict = status == StatusCode::CONFLICT;
            match error {
                // An earlier row of its key is yet to be written, and must not have the last word.
                None if overwrites && delayed_keys.contains(item.action) => again.push(item),
                None => {}
                // Only an earlier try can have taken a made-up id.
                Some(_) if is_conflict && self.operation == Operation::Add => {}
                Some(_) if is_conflict && self.operation == Operation::Create => clashes.push(item),
                Some(complaint) if is_conflict || StatusCode::from_u16(status).is_ok_and(passes) => {
                    complaint.explanation(self.hide_values).clone_into(&mut why);
                    delayed_keys.insert(item.action);
                    again.push(item);
                }
                Some(complaint) if blames_document(&complaint) => {
                    let column = ["field [", "mapping for [", "mapper ["]
                        .iter()
                        .find_map(|it| bracketed(complaint.reason(), it));
                    // Names inside an object are part of its value.
                    let column = column.and_then(|path| path.split('.').next());
                    self.refusals.push(item.refused(column, self.reason(&complaint)));
                }
                Some(complaint) => return Err(self.api.refusal(self.index, &complaint, self.hide_values).into()),
            }
        }
        self.refuse_if_different(&clashes).await?;
        Ok((again, why))
    }

    /// A key that is taken by the same document was written by an earlier try, or run.
    async fn refuse_if_different(&mut self, clashes: &[Item<'_>]) -> Result<(), Fault> {
        if clashes.is_empty() {
            return Ok(());
        }
        let parse = |line: &[u8]| serde_json::from_slice::<Value>(line).ok();
        let ids: Vec<_> = clashes.iter().map(|item| Some(parse(item.action)?["create"]["_id"].take())).collect();
        let reply = self.api.send(Method::POST, self.index, "/_mget", Some(Body::json(&json!({ "ids": ids })))).await?;
        self.api.check(self.index, &reply, self.hide_values)?;
        let found: Value = self.api.client.parse(&reply)?;
        for (position, item) in clashes.iter().enumerate() {
            let stored = &found["docs"][position];
            if let Ok(complaint) = Complaint::deserialize(&stored["error"]) {
                return Err(Fault::Transient(self.api.refusal(self.index, &complaint, self.hide_values)));
            }
            if parse(item.document).as_ref() != Some(&stored["_source"]) {
                let reason = "the index holds a different document with this key; `mode = \"upsert\"` would replace it";
                self.refusals.push(item.refused(None, reason));
            }
        }
        Ok(())
    }
}

fn size(item: &Item) -> usize {
    item.action.len() + item.document.len()
}

fn blames_document(complaint: &Complaint) -> bool {
    let is_bad_value = ["immense term", "mapper [", "can't merge"].iter().any(|it| complaint.reason().contains(it));
    BAD_DOCUMENT.contains(&complaint.kind.as_str()) || (complaint.kind == "illegal_argument_exception" && is_bad_value)
}
