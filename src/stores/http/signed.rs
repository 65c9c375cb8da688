//! What Alibaba's services share: keys, a signature on each try, retries, and errors that have a code.

use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use ring::hmac;

use super::{Call, Client, Reply, Server};
use crate::model::{Account, Credentials, Diagnostic, Result, Site};
use crate::objects::{Keyring, Keys};
use crate::stores::Fault;

/// What one service does in its own way.
pub trait Protocol: Send + Sync {
    /// For messages.
    const NAME: &'static str;

    /// Adds the date, the security token and the signature.
    fn sign(&self, call: &mut Call, keys: &Keys, now: DateTime<Utc>);

    /// The error in a reply whose status is not a success, or `None` if the body is not the service's.
    fn complaint(&self, reply: &Reply) -> Option<Complaint>;
}

#[derive(Clone, Debug)]
pub struct Complaint {
    pub code: String,
    pub message: String,
    pub request_id: Option<String>,
    pub verdict: Verdict,
}

impl Complaint {
    pub fn without_values(self) -> Self {
        Self { message: "(its message could quote a sensitive value)".to_owned(), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Final,
    /// The keys are wrong.
    Unauthenticated,
    /// The call had no effect, and may succeed later.
    Throttled,
    /// The call may have had its effect.
    Uncertain,
}

pub struct SignedClient<P> {
    pub protocol: P,
    /// Reads replies, and says which are unexpected.
    pub http: Client,
    credentials: Credentials,
    keyring: OnceLock<Result<Keyring>>,
}

impl<P: Protocol> SignedClient<P> {
    /// Contacts nothing, and needs no keys yet.
    pub fn new(protocol: P, account: &Account, site: &Site) -> Self {
        let (url, ca_file, site) = (account.endpoint.clone(), account.ca_file.clone(), site.clone());
        let http = Client::new(Server { url, attribute: "endpoint", authorization: None, ca_file, site });
        Self { protocol, http, credentials: account.credentials.clone(), keyring: OnceLock::new() }
    }

    pub async fn keys(&self) -> Result<std::sync::Arc<Keys>> {
        let keyring = self.keyring.get_or_init(|| Keyring::new(&self.credentials)).as_ref();
        keyring.map_err(|error| error.clone().at(self.http.server.site.block.clone()))?.keys().await
    }

    /// Tries until the service succeeds or has a complaint that trying again cannot help.
    /// A call that is not repeatable and whose outcome is unknown is a [`Fault::Transient`].
    pub async fn ask(&self, call: &Call) -> Result<Result<Reply, Complaint>, Fault> {
        let prepare = || async {
            let (mut call, keys) = (call.clone(), self.keys().await?);
            self.protocol.sign(&mut call, &keys, Utc::now());
            Ok(call)
        };
        let excuse = |reply: &Reply| {
            let complaint = self.complaint(reply)?;
            let passes = complaint.verdict == Verdict::Throttled
                || (complaint.verdict == Verdict::Uncertain && call.is_repeatable);
            passes.then_some(complaint.code)
        };
        let reply = self.http.persist(prepare, excuse).await?;
        let Some(mut complaint) = self.complaint(&reply) else {
            return if reply.status.is_success() { Ok(Ok(reply)) } else { Err(self.http.unexpected(&reply).into()) };
        };
        // A service may quote the request that it refuses.
        let keys = self.keys().await?;
        for secret in [&keys.key_id, &keys.secret_key].into_iter().chain(&keys.token).filter(|it| !it.is_empty()) {
            complaint.message = complaint.message.replace(secret, "(sensitive)");
        }
        if call.hides_values {
            complaint = complaint.without_values();
        }
        match complaint.verdict {
            Verdict::Uncertain => Err(Fault::Transient(self.explain(&complaint))),
            Verdict::Unauthenticated => Err(self.explain(&complaint).into()),
            _ => Ok(Err(complaint)),
        }
    }

    /// The same, for a call to which any complaint is an error.
    pub async fn send(&self, call: &Call) -> Result<Reply, Fault> {
        self.ask(call).await?.map_err(|complaint| self.explain(&complaint).into())
    }

    /// `None` for a complaint whose code is expected.
    pub async fn unless(&self, call: &Call, is_expected: impl Fn(&str) -> bool) -> Result<Option<Reply>, Fault> {
        match self.ask(call).await? {
            Ok(reply) => Ok(Some(reply)),
            Err(complaint) if is_expected(&complaint.code) => Ok(None),
            Err(complaint) => Err(self.explain(&complaint).into()),
        }
    }

    pub fn explain(&self, complaint: &Complaint) -> Diagnostic {
        let Complaint { code, message, request_id, verdict } = complaint;
        let request = request_id.as_ref().map(|id| format!(" (request {id})")).unwrap_or_default();
        let said =
            format!("{} at {} answered {code}: {}{request}.", P::NAME, self.http.url(), message.trim_end_matches('.'));
        match verdict {
            Verdict::Unauthenticated => {
                let detail = format!("{said} Check the schema's keys, and this machine's clock.");
                Diagnostic::error("Login refused", detail).at(self.http.server.site.block.clone())
            }
            _ => Diagnostic::error(format!("{} error", P::NAME), said),
        }
    }

    /// A gateway in front of the service has only its status to speak with.
    fn complaint(&self, reply: &Reply) -> Option<Complaint> {
        let verdict = match reply.status.as_u16() {
            200..=299 => return None,
            429 => Some(Verdict::Throttled),
            408 | 500..=504 => Some(Verdict::Uncertain),
            _ => None,
        };
        let (code, message) = (reply.status.to_string(), "no reason was given".to_owned());
        self.protocol.complaint(reply).or(verdict.map(|verdict| Complaint { code, message, request_id: None, verdict }))
    }
}

pub fn http_date(now: DateTime<Utc>) -> String {
    now.format("%a, %d %b %Y %H:%M:%S GMT").to_string()
}

/// In base 64.
pub fn hmac_sha1(key: &[u8], text: &str) -> String {
    BASE64_STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), text.as_bytes()))
}

pub fn hmac_sha256(key: &[u8], text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes()).as_ref().to_vec()
}

/// The key of a version 4 signature. `date` is `yyyymmdd`.
pub fn derived_key(keys: &Keys, date: &str, region: &str, product: &str) -> Vec<u8> {
    let first = format!("aliyun_v4{}", keys.secret_key).into_bytes();
    [date, region, product, "aliyun_v4_request"].iter().fold(first, |key, part| hmac_sha256(&key, part))
}
