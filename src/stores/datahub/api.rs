//! Signed calls to one DataHub project.

use chrono::{DateTime, Utc};
use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::{Account, Result, Site};
use crate::objects::Keys;
use crate::stores::Fault;
use crate::stores::http::signed::{Complaint, Protocol, SignedClient, Verdict, hmac_sha1, http_date};
use crate::stores::http::{Body, Call, Reply};

/// The shard is not active. A closed one says so to a reader only at its end.
pub const SHARD_CLOSED: &str = "InvalidShardOperation";

pub struct Api {
    pub client: SignedClient<Signing>,
    pub project: String,
}

impl Api {
    /// Contacts nothing.
    pub fn new(account: &Account, project: &str, site: &Site) -> Self {
        Self { client: SignedClient::new(Signing, account, site), project: project.to_owned() }
    }

    /// `below` is empty, or a path that starts with `/`. A `Null` body is not sent.
    pub fn on_project(&self, method: Method, below: &str, body: Value) -> Call {
        let body = (!body.is_null()).then(|| Body::json(&body));
        Call::new(method, format!("/projects/{}{below}", self.project), body)
    }

    pub fn on_topic(&self, method: Method, topic: &str, below: &str, body: Value) -> Call {
        self.on_project(method, &format!("/topics/{topic}{below}"), body)
    }

    /// The same for all spellings of one topic.
    pub fn place_of(&self, topic: &str) -> String {
        format!("{}/{}/{topic}", self.client.http.url(), self.project).to_lowercase()
    }

    /// Any complaint is an error.
    pub async fn fetch<T: DeserializeOwned>(&self, call: &Call) -> Result<T, Fault> {
        Ok(self.client.http.parse(&self.client.send(call).await?)?)
    }

    /// `None` if what the call is about does not exist.
    pub async fn find<T: DeserializeOwned>(&self, call: &Call) -> Result<Option<T>, Fault> {
        Ok(self.client.unless(call, is_absent).await?.map(|reply| self.client.http.parse(&reply)).transpose()?)
    }
}

pub fn is_absent(code: &str) -> bool {
    code.starts_with("NoSuch") || code == "ResourceNotFound"
}

pub fn is_present(code: &str) -> bool {
    code.ends_with("AlreadyExist")
}

pub struct Signing;

impl Protocol for Signing {
    const NAME: &'static str = "DataHub";

    fn sign(&self, call: &mut Call, keys: &Keys, now: DateTime<Utc>) {
        let content_type = call.headers.entry("content-type".into()).or_insert("application/json".into()).clone();
        call.set("date", http_date(now));
        call.set("x-datahub-client-version", "1.1");
        if let Some(token) = &keys.token {
            call.set("x-datahub-security-token", token);
        }
        let (Call { method, path, .. }, headers) = (&*call, call.header_lines("x-datahub-"));
        let text = format!("{method}\n{content_type}\n{}\n{headers}{path}", http_date(now));
        call.set("authorization", format!("DATAHUB {}:{}", keys.key_id, hmac_sha1(keys.secret_key.as_bytes(), &text)));
    }

    fn complaint(&self, reply: &Reply) -> Option<Complaint> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Said {
            error_code: String,
            #[serde(default)]
            error_message: String,
        }
        let Said { error_code: code, error_message: message } = serde_json::from_slice(&reply.body).ok()?;
        let verdict = match code.as_str() {
            "Unauthorized" => Verdict::Unauthenticated,
            "LimitExceeded" | "ConsumerGroupInProcess" => Verdict::Throttled,
            code if reply.status.is_server_error() && !is_absent(code) && code != SHARD_CLOSED => Verdict::Uncertain,
            _ => Verdict::Final,
        };
        Some(Complaint { code, message, request_id: reply.header("x-datahub-request-id").map(str::to_owned), verdict })
    }
}
