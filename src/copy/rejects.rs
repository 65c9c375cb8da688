//! Holds a run to its error limits, and keeps the rejects that it tolerates.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::json;

use crate::model::{Diagnostic, Origin, Pipeline, Reject, Result};
use crate::objects::{Objects, Upload};

pub fn limit(pipeline: &Pipeline) -> u64 {
    pipeline.max_errors.unwrap_or(if pipeline.max_error_ratio.is_some() { u64::MAX } else { 0 })
}

/// Shared by the tasks of a run.
pub struct Allowance {
    limit: u64,
    ratio: Option<f64>,
    /// By committed tasks and by those under way.
    used: AtomicU64,
    first: OnceLock<Reject>,
    objects: Objects,
    /// Under the state's location.
    folder: String,
}

impl Allowance {
    pub fn new(pipeline: &Pipeline, beside_state: &Objects) -> Self {
        let name = pipeline.address.file_name();
        let folder = format!("rejects/{name}/{}", chrono::Utc::now().format("%Y%m%dT%H%M%SZ"));
        Self {
            limit: limit(pipeline),
            ratio: pipeline.max_error_ratio,
            used: AtomicU64::new(0),
            first: OnceLock::new(),
            objects: beside_state.clone(),
            folder,
        }
    }

    pub fn remaining(&self) -> u64 {
        self.limit.saturating_sub(self.used.load(Ordering::SeqCst))
    }

    /// Where rejects were kept, if any were.
    pub fn kept_in(&self) -> Option<String> {
        (self.used.load(Ordering::SeqCst) > 0).then(|| self.objects.url(&self.folder))
    }
}

/// One attempt's rejects. They count against the run only while it may still commit.
pub struct Rejects<'a> {
    allowance: &'a Allowance,
    path: String,
    upload: Option<Upload>,
    count: u64,
}

impl<'a> Rejects<'a> {
    /// `count` is of those that an earlier attempt has committed.
    pub fn new(allowance: &'a Allowance, task: &str, count: u64) -> Self {
        allowance.used.fetch_add(count, Ordering::SeqCst);
        Self { allowance, path: format!("{}/{task}.jsonl", allowance.folder), upload: None, count }
    }

    pub async fn add(&mut self, mut rejects: Vec<Reject>) -> Result<()> {
        rejects.sort_by(|a, b| rank(&a.origin).cmp(&rank(&b.origin)));
        let Some(earliest) = rejects.first() else { return Ok(()) };
        self.allowance.first.get_or_init(|| earliest.clone());
        let (count, limit) = (rejects.len() as u64, self.allowance.limit);
        self.count += count;
        let before = self.allowance.used.fetch_add(count, Ordering::SeqCst);
        if let Some(excess) = usize::try_from(limit.saturating_sub(before)).ok().and_then(|room| rejects.get(room)) {
            let advice = match (limit, &excess.origin) {
                (_, Origin::Offset { shard, offset, .. }) => format!(
                    "To get past this record, run the connector with -skip={shard}:{offset}, or allow more than {limit} in a batch with `max_errors`."
                ),
                (0, _) => "Fix the row and apply again, or tolerate such rows with `max_errors`.".to_owned(),
                _ => format!("That is more bad rows than the {limit} that `max_errors` allows."),
            };
            return Err(refusal(excess, &advice));
        }
        let upload = match &mut self.upload {
            Some(upload) => upload,
            unopened => unopened.insert(self.allowance.objects.upload(&self.path).await?),
        };
        upload.write(rejects.iter().flat_map(|reject| format!("{}\n", record(reject)).into_bytes()).collect()).await
    }

    /// Checks the ratio, and stores the rejects before their task commits.
    pub async fn store(&mut self, rows_read: Option<u64>) -> Result<()> {
        let Allowance { ratio, first, used, .. } = self.allowance;
        let count = used.load(Ordering::SeqCst);
        if let (Some(ratio), Some(first), Some(rows_read)) = (ratio, first.get(), rows_read)
            && count as f64 > ratio * rows_read as f64
        {
            return Err(refusal(
                first,
                &format!(
                    "In all, {count} of {rows_read} rows are bad, which is above the `max_error_ratio` of {ratio}."
                ),
            ));
        }
        match self.upload.take() {
            Some(upload) => upload.finish().await.map(drop),
            None => Ok(()),
        }
    }

    pub fn keep(mut self) {
        self.count = 0;
    }

    pub async fn discard(mut self) {
        match self.upload.take() {
            Some(upload) => upload.abort().await,
            None if self.count > 0 => drop(self.allowance.objects.delete(&self.path).await),
            None => {}
        }
    }
}

impl Drop for Rejects<'_> {
    fn drop(&mut self) {
        self.allowance.used.fetch_sub(self.count, Ordering::SeqCst);
    }
}

/// Orders the rows of one batch as their source does.
fn rank(origin: &Origin) -> (&str, u64) {
    match origin {
        Origin::Line { file: name, line: number } | Origin::Row { of: name, number } => (name, *number),
        Origin::Offset { offset, .. } => ("", *offset as u64),
        Origin::Key { .. } => ("", 0),
    }
}

fn refusal(reject: &Reject, advice: &str) -> Diagnostic {
    let scope = match reject.origin {
        Origin::Line { .. } => "this file",
        Origin::Offset { .. } => "this batch",
        _ => "this run",
    };
    Diagnostic::error("Row rejected", format!("{reject}.\nNothing of {scope} was loaded. {advice}"))
}

fn record(reject: &Reject) -> serde_json::Value {
    let mut record = match &reject.origin {
        Origin::Line { file, line } => json!({ "file": file, "line": line }),
        Origin::Key { table, key } => json!({ "table": table, "key": key }),
        Origin::Offset { topic, shard, offset } => json!({ "topic": topic, "shard": shard, "offset": offset }),
        Origin::Row { of, number } => json!({ "table": of, "row": number }),
    };
    record["column"] = json!(reject.column);
    record["reason"] = json!(reject.reason);
    record
}
