//! The requests that create, change and delete an index.

use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::api::{Api, Complaint, NO_SUCH_INDEX};
use super::inspect::{LiveIndex, RECORD};
use crate::stores::Fault;
use crate::stores::http::Body;
use crate::stores::service::Request;

#[derive(Serialize, Deserialize)]
pub enum Change {
    Create { settings: Map<String, Value>, fields: Map<String, Value>, record: Value },
    Map { fields: Map<String, Value>, record: Value },
    Set { settings: Map<String, Value> },
    Delete,
}

impl Change {
    /// What is shown leaves out the record, which repeats the plan's own account of the table.
    pub fn on(self, index: &str) -> Request {
        let text = match &self {
            Self::Create { settings, fields, .. } => {
                format!("PUT /{index} {}", json!({ "settings": settings, "mappings": { "properties": fields } }))
            }
            Self::Map { fields, .. } if fields.is_empty() => format!("PUT /{index}/_mapping (only _meta.{RECORD})"),
            Self::Map { fields, .. } => format!("PUT /{index}/_mapping {}", json!({ "properties": fields })),
            Self::Set { settings } => format!("PUT /{index}/_settings {}", json!(settings)),
            Self::Delete => format!("DELETE /{index}"),
        };
        Request::new(text, (index, self))
    }

    pub async fn perform(self, api: &Api, index: &str) -> Result<(), Fault> {
        let put = async |rest, body: Value| api.send(Method::PUT, index, rest, Some(Body::json(&body))).await;
        let reply = match self {
            Self::Create { settings, fields, record } => {
                let mappings = json!({ "_meta": { RECORD: record }, "properties": fields });
                let reply = put("", json!({ "settings": settings, "mappings": mappings })).await?;
                if reply.was_repeated && Complaint::is(&reply, "resource_already_exists_exception") {
                    return Ok(());
                }
                reply
            }
            Self::Map { fields, record } => {
                // The server replaces `_meta` whole, and others keep things there too.
                let mut meta = LiveIndex::fetch(api, index, false).await?.ok_or_else(|| api.missing(index))?.meta();
                meta.insert(RECORD.to_owned(), record);
                put("/_mapping", json!({ "_meta": meta, "properties": fields })).await?
            }
            Self::Set { settings } => put("/_settings", settings.into()).await?,
            Self::Delete => {
                let reply = api.send(Method::DELETE, index, "", None).await?;
                if Complaint::is(&reply, NO_SUCH_INDEX) {
                    return Ok(());
                }
                reply
            }
        };
        Ok(api.check(index, &reply, false)?)
    }
}
