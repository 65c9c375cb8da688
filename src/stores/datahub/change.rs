//! The changes to a project and its topics. Each can be made again after a lost reply.

use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{Api, SHARD_CLOSED, is_absent, is_present};
use super::fields::{Field, RecordSchema, record_type};
use super::shards::Shard;
use crate::model::Diagnostic;
use crate::stores::Fault;
use crate::stores::http::Backoff;
use crate::stores::service::Request;

/// DataHub requires one.
const COMMENT: &str = "Created by Syncform";

#[derive(Serialize, Deserialize)]
pub enum Change {
    CreateProject,
    /// With no fields, a BLOB topic.
    Create {
        shards: usize,
        days: u64,
        fields: Vec<Field>,
    },
    AppendField(Field),
    Retain {
        days: u64,
        shortens: bool,
    },
    Reshard {
        total: usize,
        splits: bool,
    },
    Extend {
        total: usize,
    },
    Delete,
}

impl Change {
    /// `name` is the topic's, or for its own creation the project's.
    pub fn on(self, name: &str) -> Request {
        let spelled = |field: &Field| format!("{} {}", field.name, field.type_name);
        let text = match &self {
            Self::CreateProject => format!("create project {name}"),
            Self::Create { shards, days, fields } => {
                let listed = Vec::from_iter(fields.iter().map(spelled)).join(", ");
                let listed = if fields.is_empty() { listed } else { format!(" ({listed})") };
                format!("create {} topic {name}{listed} shards={shards} days={days}", record_type(fields))
            }
            Self::AppendField(field) => format!("append the field {} to {name}", spelled(field)),
            Self::Retain { days, shortens } => {
                format!("set days={days} on {name}{}", if *shortens { "; older records will be deleted" } else { "" })
            }
            Self::Reshard { total, splits } => {
                format!("{} shards of {name} until it has {total}", if *splits { "split" } else { "merge" })
            }
            Self::Extend { total } => {
                format!("raise the shards of {name} to {total}; new records of a key may go to another shard")
            }
            Self::Delete => format!("delete topic {name}"),
        };
        Request::new(text, (name, self))
    }

    pub async fn perform(self, api: &Api, topic: &str) -> Result<(), Fault> {
        let call = |method, body| api.on_topic(method, topic, "", body);
        match self {
            Self::CreateProject => {
                api.client.unless(&api.on_project(Method::POST, "", json!({ "Comment": COMMENT })), is_present).await?;
            }
            Self::Create { shards, days, fields } => {
                let mut body = json!({
                    "Action": "create", "ShardCount": shards, "Lifecycle": days, "RecordType": record_type(&fields),
                    "ExpandMode": "split", "Comment": COMMENT,
                });
                if !fields.is_empty() {
                    body["RecordSchema"] = json!(RecordSchema { fields }).to_string().into();
                }
                api.client.unless(&call(Method::POST, body), is_present).await?;
                api.open_shards(topic).await?;
            }
            Self::AppendField(Field { name, type_name, .. }) => {
                let body = json!({ "Action": "AppendField", "FieldName": name, "FieldType": type_name });
                if let Err(complaint) = api.client.ask(&call(Method::POST, body)).await?
                    && !api.topic(topic).await?.fields.iter().any(|field| field.name.eq_ignore_ascii_case(&name))
                {
                    return Err(api.client.explain(&complaint).into());
                }
            }
            Self::Retain { days, .. } => {
                let comment = Some(api.topic(topic).await?.comment).filter(|comment| !comment.is_empty());
                let body = json!({ "Lifecycle": days, "Comment": comment.as_deref().unwrap_or(COMMENT) });
                api.client.send(&call(Method::PUT, body)).await?;
            }
            Self::Reshard { total, .. } => api.reshard(topic, total, split_or_merge).await?,
            Self::Extend { total } => {
                let extension = json!({ "Action": "extend", "ExtendMode": "TO", "ShardNumber": total });
                api.reshard(topic, total, move |_, _| Some(extension.clone())).await?;
            }
            Self::Delete => drop(api.client.unless(&call(Method::DELETE, Value::Null), is_absent).await?),
        }
        Ok(())
    }
}

/// Halves the widest shard, or joins the narrowest neighbours, so that keys stay evenly spread.
fn split_or_merge(shards: &[Shard], total: usize) -> Option<Value> {
    let key = |hex: &str| u128::from_str_radix(hex, 16).ok();
    let range = |shard: &Shard| Some((key(&shard.begin_hash_key)?, key(&shard.end_hash_key)?, shard.id().to_string()));
    let mut ranges = shards.iter().map(range).collect::<Option<Vec<_>>>()?;
    ranges.sort();
    if ranges.len() < total {
        let (begin, end, id) = ranges.iter().max_by_key(|(begin, end, _)| end.abs_diff(*begin))?;
        return Some(json!({ "Action": "split", "ShardId": id, "SplitKey": format!("{:032X}", begin.midpoint(*end)) }));
    }
    let [left, right] = ranges.array_windows().min_by_key(|[(begin, ..), (_, end, _)]| end.abs_diff(*begin))?;
    Some(json!({ "Action": "merge", "ShardId": left.2, "AdjacentShardId": right.2 }))
}

impl Api {
    /// The shards that take records, once none is opening or closing.
    pub(super) async fn open_shards(&self, topic: &str) -> Result<Vec<Shard>, Fault> {
        let mut backoff = Backoff::default();
        loop {
            let shards = self.shards(topic).await?;
            if shards.iter().all(Shard::is_settled) && shards.iter().any(Shard::is_open) {
                return Ok(shards.into_iter().filter(Shard::is_open).collect());
            }
            if !backoff.pause().await {
                let detail = format!("The shards of {topic} are still opening or closing. Try again later.");
                return Err(Fault::Transient(Diagnostic::error("Topic is not ready", detail)));
            }
        }
    }

    async fn reshard(
        &self,
        topic: &str,
        total: usize,
        next_step: impl Fn(&[Shard], usize) -> Option<Value>,
    ) -> Result<(), Fault> {
        let (mut shards, mut backoff) = (self.open_shards(topic).await?, Backoff::default());
        while shards.len() != total {
            let stuck = || Diagnostic::error("Change was not made", format!("{topic} did not get {total} shards."));
            let step = next_step(&shards, total).ok_or_else(stuck)?;
            let outcome = self.client.ask(&self.on_topic(Method::POST, topic, "/shards", step)).await?;
            // A step that was sent twice is refused the second time, so only the listing can tell.
            let before = std::mem::replace(&mut shards, self.open_shards(topic).await?);
            match outcome {
                _ if shards.len().abs_diff(total) < before.len().abs_diff(total) => backoff = Backoff::default(),
                // A shard can be neither split nor merged in its first five seconds.
                Err(complaint) if complaint.code == SHARD_CLOSED && backoff.pause().await => {}
                Err(complaint) => return Err(self.client.explain(&complaint).into()),
                Ok(_) => return Err(stuck().into()),
            }
        }
        Ok(())
    }
}
