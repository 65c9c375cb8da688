//! How far a connector has come in each shard, and how it is made to go on from elsewhere.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use http::Method;
use serde::Deserialize;
use serde_json::json;

use super::Connectors;
use super::definition::settings;
use crate::model::{Diagnostic, Result};
use crate::stores::datahub::api::{SHARD_CLOSED, is_absent};

const STOP_PATIENCE: Duration = Duration::from_secs(120);
const STOP_POLL: Duration = Duration::from_millis(500);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ShardProgress {
    state: String,
    /// Of the last record that was dealt with, or -1.
    current_sequence: Option<i64>,
    #[serde(default)]
    pub discard_count: u64,
    last_error_message: Option<String>,
}

impl ShardProgress {
    /// Such as `executing`, `hang`, `stopped` or `finished`.
    pub fn state(&self) -> String {
        self.state.trim_start_matches("CONTEXT_").to_lowercase()
    }

    /// `None` until it has dealt with a record.
    pub fn next_offset(&self) -> Option<i64> {
        self.current_sequence.filter(|last| *last >= 0).map(|last| last.saturating_add(1))
    }

    /// Why it hangs, if it does.
    pub fn hang(&self) -> Option<&str> {
        let reason = self.last_error_message.as_deref().filter(|reason| !reason.is_empty());
        (self.state == "CONTEXT_HANG").then(|| reason.unwrap_or("DataHub gives no reason"))
    }
}

impl Connectors {
    pub async fn progress(&self, id: &str) -> Result<BTreeMap<i32, ShardProgress>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Shards {
            shard_status_infos: BTreeMap<i32, ShardProgress>,
        }
        let reply = self.send(&self.call(Method::POST, &format!("/{id}"), json!({ "Action": "Status" }))).await?;
        Ok(self.api.client.http.parse::<Shards>(&reply)?.shard_status_infos)
    }

    /// Returns where it has come to rest.
    pub async fn stop(&self, id: &str) -> Result<BTreeMap<i32, ShardProgress>> {
        self.set_running(id, false).await?;
        let started = Instant::now();
        while started.elapsed() < STOP_PATIENCE {
            let progress = self.progress(id).await?;
            if progress.values().all(|shard| shard.state != "CONTEXT_EXECUTING") {
                return Ok(progress);
            }
            tokio::time::sleep(STOP_POLL).await;
        }
        let detail = format!("DataHub was told to stop the connector {id}, which is still at work. Apply again.");
        Err(Diagnostic::error("Connector does not stop", detail))
    }

    /// A start that passes over no record at or after these offsets, and over most before them.
    /// It comes from the records' own times, since this machine's clock may be ahead of DataHub's.
    pub async fn time_before(&self, offsets: &BTreeMap<i32, i64>) -> Result<Option<DateTime<Utc>>> {
        let (mut last_delivered, mut waiting) = (None, Vec::new());
        for (&shard, &next) in offsets {
            last_delivered = last_delivered.max(self.millis_of(shard, next - 1).await?);
            waiting.extend(self.millis_of(shard, next).await?);
        }
        let earliest = last_delivered.map(|last| waiting.into_iter().fold(last, i64::min));
        Ok(earliest.and_then(DateTime::from_timestamp_millis))
    }

    /// Makes a stopped connector go on from these offsets.
    pub async fn seek(&self, id: &str, offsets: &BTreeMap<i32, i64>) -> Result<()> {
        let known = self.progress(id).await?;
        for (&shard, &next) in offsets.iter().filter(|(shard, next)| **next > 0 && known.contains_key(shard)) {
            let context = json!({
                "Action": "updateshardcontext",
                "ShardId": shard.to_string(),
                "CurrentSequence": next - 1,
                "CurrentTime": self.millis_of(shard, next - 1).await?,
            });
            self.act(id, json!(settings(context))).await?;
        }
        Ok(())
    }

    /// When a record was written. `None` if there is no such record, or not any more.
    async fn millis_of(&self, shard: i32, offset: i64) -> Result<Option<i64>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Cursor {
            record_time: i64,
        }
        if offset < 0 {
            return Ok(None);
        }
        let body = json!({ "Action": "cursor", "Type": "SEQUENCE", "Sequence": offset });
        let call = self.api.on_topic(Method::POST, &self.topic, &format!("/shards/{shard}"), body);
        let is_gone = |code: &str| ["SeekOutOfRange", SHARD_CLOSED].contains(&code) || is_absent(code);
        let Some(reply) = self.api.client.unless(&call, is_gone).await? else { return Ok(None) };
        Ok(Some(self.api.client.http.parse::<Cursor>(&reply)?.record_time).filter(|millis| *millis > 0))
    }
}
