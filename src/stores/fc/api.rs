//! Signed calls to Function Compute 3.0.

use bytes::Bytes;
use chrono::{DateTime, Utc};
use http::Method;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::{Position, Url};

use crate::model::{Account, Function, Site, Table, hex_text};
use crate::objects::Keys;
use crate::stores::Fault;
use crate::stores::http::signed::{Complaint, Protocol, SignedClient, Verdict, hmac_sha256};
use crate::stores::http::{Body, Call, Reply};

const VERSION: &str = "2023-03-30";
const ALGORITHM: &str = "ACS3-HMAC-SHA256";
const REQUEST_ID: &str = "x-fc-request-id";
const NOT_FOUND: [&str; 4] = ["FunctionNotFound", "ServiceNotFound", "AliasNotFound", "VersionNotFound"];

/// A function that was reached, and failed.
pub struct Failure {
    /// Such as `UnhandledInvocationError`.
    pub kind: String,
    /// In the function's own words.
    pub message: Option<String>,
    pub request_id: Option<String>,
}

pub struct Api {
    client: SignedClient<Signing>,
}

impl Api {
    pub fn new(account: &Account, site: &Site) -> Self {
        let url = Url::parse(&account.endpoint).expect("an endpoint is a URL");
        let signing = Signing {
            host: url[Position::BeforeHost..Position::AfterPort].to_owned(),
            base_path: url.path().trim_end_matches('/').to_owned(),
        };
        Self { client: SignedClient::new(signing, account, site) }
    }

    pub async fn exists(&self, function: &Table) -> Result<bool, Fault> {
        #[derive(Deserialize)]
        struct Described {
            #[serde(rename = "functionName")]
            _name: String,
        }
        let call = call("GetFunction", Method::GET, function, "", None);
        let reply = self.client.unless(&call, |code| NOT_FOUND.contains(&code)).await?;
        Ok(reply.map(|reply| self.client.http.parse::<Described>(&reply)).transpose()?.is_some())
    }

    /// A function that fails still answers 200, and only a header tells.
    pub async fn invoke(&self, function: &Table, event: Bytes, hides_values: bool) -> Result<Option<Failure>, Fault> {
        let body = Body { content_type: "application/octet-stream", bytes: event };
        let mut call =
            Call { hides_values, ..call("InvokeFunction", Method::POST, function, "/invocations", Some(body)) };
        call.set("x-fc-invocation-type", if Function::of(function).is_async { "Async" } else { "Sync" });
        let reply = self.client.send(&call).await?;
        Ok(reply.headers.get("x-fc-error-type").map(|kind| Failure {
            kind: String::from_utf8_lossy(kind.as_bytes()).into_owned(),
            message: member(&reply, &["errorMessage"]),
            request_id: reply.header(REQUEST_ID).map(str::to_owned),
        }))
    }
}

/// Of all that a name or a qualifier can hold, only the separator needs encoding.
fn call(action: &str, method: Method, function: &Table, below: &str, body: Option<Body>) -> Call {
    let name = function.name.replace(Function::SEPARATOR, "%24");
    let query = Function::of(function).qualifier.map(|qualifier| format!("?qualifier={qualifier}"));
    let mut call = Call::new(method, format!("/{VERSION}/functions/{name}{below}{}", query.unwrap_or_default()), body);
    call.set("x-acs-action", action);
    call
}

/// The text that a JSON reply has under one of these names.
fn member(reply: &Reply, names: &[&str]) -> Option<String> {
    let body: Value = serde_json::from_slice(&reply.body).ok()?;
    names.iter().find_map(|name| body[name].as_str()).map(str::to_owned)
}

struct Signing {
    host: String,
    base_path: String,
}

impl Signing {
    fn sign_with_nonce(&self, call: &mut Call, keys: &Keys, now: DateTime<Utc>, nonce: &str) {
        let content = hex_text(&Sha256::digest(&call.body));
        call.set("host", &self.host);
        call.set("x-acs-version", VERSION);
        call.set("x-acs-date", now.format("%Y-%m-%dT%H:%M:%SZ").to_string());
        call.set("x-acs-signature-nonce", nonce);
        call.set("x-acs-content-sha256", &content);
        if let Some(token) = &keys.token {
            call.set("x-acs-accesskey-id", &keys.key_id);
            call.set("x-acs-security-token", token);
        }
        let (path, query) = call.path.split_once('?').unwrap_or((&call.path, ""));
        let (names, headers) = (call.headers.keys().cloned().collect::<Vec<_>>().join(";"), call.header_lines(""));
        let request = format!("{}\n{}{path}\n{query}\n{headers}\n{names}\n{content}", call.method, self.base_path);
        let text = format!("{ALGORITHM}\n{}", hex_text(&Sha256::digest(request)));
        let (id, signature) = (&keys.key_id, hex_text(&hmac_sha256(keys.secret_key.as_bytes(), &text)));
        call.set("authorization", format!("{ALGORITHM} Credential={id},SignedHeaders={names},Signature={signature}"));
    }
}

impl Protocol for Signing {
    const NAME: &'static str = "Function Compute";

    fn sign(&self, call: &mut Call, keys: &Keys, now: DateTime<Utc>) {
        self.sign_with_nonce(call, keys, now, &uuid::Uuid::new_v4().simple().to_string());
    }

    fn complaint(&self, reply: &Reply) -> Option<Complaint> {
        let code = member(reply, &["Code", "code", "ErrorCode", "errorCode"])?;
        let is_about_keys = ["Signature", "InvalidAccessKey", "SecurityToken"].iter().any(|part| code.contains(part));
        let verdict = match reply.status.as_u16() {
            429 => Verdict::Throttled,
            500.. => Verdict::Uncertain,
            _ if is_about_keys => Verdict::Unauthenticated,
            _ => Verdict::Final,
        };
        let message = member(reply, &["Message", "message", "ErrorMessage", "errorMessage"]).unwrap_or_default();
        Some(Complaint { code, message, request_id: reply.header(REQUEST_ID).map(str::to_owned), verdict })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_signed_as_the_sdk_signs_it() {
        let keys = Keys { key_id: "testid".into(), secret_key: "testsecret".into(), token: None };
        let body = Body { content_type: "application/octet-stream", bytes: "{}".into() };
        let mut call = Call::new(Method::POST, "/2023-03-30/functions/f1/invocations?qualifier=LATEST", Some(body));
        call.set("x-acs-action", "InvokeFunction");
        let signing = Signing { host: "fcv3.cn-hangzhou.aliyuncs.com".into(), base_path: String::new() };
        signing.sign_with_nonce(&mut call, &keys, "2026-01-01T00:00:00Z".parse().unwrap(), "n1");
        let signature = "=9615f318470474cacbdf87e2cf2f1fa49886715f7afc6eb890ce0c52cab2496a";
        assert!(call.headers["authorization"].ends_with(signature));
    }
}
