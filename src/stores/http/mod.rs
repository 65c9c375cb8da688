//! The client of every store that is reached over HTTP.

mod backoff;
mod call;
pub mod signed;

use std::error::Error;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::AUTHORIZATION;
use http::{HeaderValue, Method, StatusCode};
use reqwest::{Certificate, redirect};
use serde::de::DeserializeOwned;

pub use backoff::Backoff;
pub use call::{Body, Call, Reply, count_within, escaped};

use super::Fault;
use crate::model::{Diagnostic, Result, Secret, Site, Tls};

const PATIENCE: Duration = Duration::from_secs(120);
/// A server that has never answered is more likely wrong than busy, and is given up on sooner.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);
const FIRST_RETRIES: u32 = 2;

/// Where a schema's server is, and how to log in to it.
pub struct Server {
    /// With no credentials and no trailing slash.
    pub url: String,
    /// The attribute that gives the URL.
    pub attribute: &'static str,
    /// The value of the `Authorization` header.
    pub authorization: Option<Secret>,
    /// Replaces the system's certificate authorities.
    pub ca_file: Option<String>,
    pub site: Site,
}

pub fn basic_authorization(user: &Secret, password: Option<&Secret>) -> Secret {
    let login = format!("{}:{}", user.expose(), password.map_or("", Secret::expose));
    Secret::new(format!("Basic {}", BASE64_STANDARD.encode(login)))
}

/// Whether the same request may succeed later.
pub fn passes(status: StatusCode) -> bool {
    matches!(status.as_u16(), 429 | 502..=504)
}

pub struct Client {
    server: Server,
    connections: OnceLock<Result<reqwest::Client>>,
    has_answered: AtomicBool,
}

impl Client {
    /// Contacts nothing.
    pub fn new(server: Server) -> Self {
        Self { server, connections: OnceLock::new(), has_answered: AtomicBool::new(false) }
    }

    /// For a second address of one schema: the attribute that errors tell the user to check.
    pub fn blame(&mut self, attribute: &'static str) {
        self.server.attribute = attribute;
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// The request must be safe to repeat: it is sent again when the server is busy or the reply is lost.
    /// `path` starts with `/` and is already encoded.
    pub async fn send(&self, method: Method, path: &str, body: Option<Body>) -> Result<Reply, Fault> {
        let call = Call::new(method, path, body);
        let reply =
            self.persist(|| async { Ok(call.clone()) }, |reply| passes(reply.status).then(|| reply.status.to_string()));
        self.accept(reply.await?)
    }

    /// Sends what `prepare` makes for each try, until `excuse` finds none in the reply.
    async fn persist<F: Future<Output = Result<Call>>>(
        &self,
        prepare: impl Fn() -> F,
        excuse: impl Fn(&Reply) -> Option<String>,
    ) -> Result<Reply, Fault> {
        let connections = self.connections.get_or_init(|| self.connect()).as_ref().map_err(Clone::clone)?;
        let (Server { url, attribute, .. }, mut backoff) = (&self.server, Backoff::default());
        loop {
            let call = prepare().await?;
            let is_repeatable = call.is_repeatable;
            let failure = match self.exchange(connections, call, backoff.pauses() > 0).await {
                Ok(reply) if reply.status.is_redirection() => {
                    let detail = format!(
                        "{url} points to another address, which must not get the credentials or the data. Set `{attribute}` to the server's own address."
                    );
                    return Err(self.error("Redirect not followed", detail).into());
                }
                Ok(reply) => match excuse(&reply) {
                    Some(excuse) => {
                        self.error("Server is busy", format!("{url} keeps answering {excuse}. Try again later."))
                    }
                    None => return Ok(reply),
                },
                Err(error) => {
                    let cause = root_cause(&error);
                    let detail =
                        format!("No answer from {url}: {cause}. Check `{attribute}`, and for https `ca_file`.");
                    let failure = self.error("Cannot connect", detail);
                    if !is_repeatable && !error.is_connect() {
                        return Err(Fault::Transient(failure));
                    }
                    failure
                }
            };
            let is_worth_waiting = self.has_answered.load(Relaxed) || backoff.pauses() < FIRST_RETRIES;
            if !is_worth_waiting || !backoff.pause().await {
                return Err(Fault::Transient(failure));
            }
        }
    }

    pub fn parse<T: DeserializeOwned>(&self, reply: &Reply) -> Result<T> {
        serde_json::from_slice(&reply.body).map_err(|_| self.unexpected(reply))
    }

    /// The reply is not quoted, since nobody knows what it holds.
    pub fn unexpected(&self, reply: &Reply) -> Diagnostic {
        let Server { url, attribute, .. } = &self.server;
        let detail =
            format!("{url} answered {}, and not as a server of this kind does. Check `{attribute}`.", reply.status);
        self.error("Unexpected reply", detail)
    }

    fn error(&self, summary: &str, detail: String) -> Diagnostic {
        Diagnostic::error(summary, detail).at(self.server.site.of(self.server.attribute))
    }

    async fn exchange(&self, connections: &reqwest::Client, call: Call, was_repeated: bool) -> reqwest::Result<Reply> {
        let patience = if self.has_answered.load(Relaxed) { PATIENCE } else { FIRST_PATIENCE };
        let request = connections.request(call.method, format!("{}{}", self.url(), call.path)).timeout(patience);
        let request = call.headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        let mut response = request.body(call.body).send().await?;
        self.has_answered.store(true, Relaxed);
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        Ok(Reply { status, headers, body: response.bytes().await?, was_repeated })
    }

    fn accept(&self, reply: Reply) -> Result<Reply, Fault> {
        let problem = match (reply.status, &self.server.authorization) {
            (StatusCode::UNAUTHORIZED, Some(_)) => "does not accept the schema's credentials. Correct them",
            (StatusCode::UNAUTHORIZED, None) => "asks for credentials. Add them to the schema",
            _ => return Ok(reply),
        };
        Err(self.error("Login refused", format!("{} {problem}.", self.url())).into())
    }

    fn connect(&self) -> Result<reqwest::Client> {
        let Server { url, authorization, ca_file, site, .. } = &self.server;
        crate::objects::tls::install_provider();
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("syncform/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(FIRST_PATIENCE);
        if is_loopback(url) {
            builder = builder.no_proxy();
        }
        if let Some(authorization) = authorization {
            let mut value = HeaderValue::from_str(authorization.expose()).map_err(|_| {
                let detail =
                    "The credentials hold a line break or another character that HTTP cannot carry. Remove it.";
                Diagnostic::error("Invalid credentials", detail).at(site.block.clone())
            })?;
            value.set_sensitive(true);
            builder = builder.default_headers([(AUTHORIZATION, value)].into_iter().collect());
        }
        if let Some(path) = ca_file {
            let certificates = read_certificates(path).map_err(|why| {
                let detail = format!("Could not read {path}: {why}. Name a file of PEM certificates.");
                Diagnostic::error("Unreadable ca_file", detail).at(site.of("ca_file"))
            })?;
            builder = builder.tls_certs_only(certificates);
        } else if !url.starts_with("https:") {
            builder = builder.tls_certs_only([]);
        }
        builder.build().map_err(|error| self.error("Cannot connect", format!("{url}: {}.", root_cause(&error))))
    }
}

fn read_certificates(path: &str) -> Result<Vec<Certificate>, Box<dyn Error>> {
    let certificates = Certificate::from_pem_bundle(&std::fs::read(path)?)?;
    if certificates.is_empty() { Err("it holds no certificate".into()) } else { Ok(certificates) }
}

fn is_loopback(url: &str) -> bool {
    let url = url::Url::parse(url).ok();
    let host = url.as_ref().and_then(url::Url::host_str).unwrap_or_default().trim_matches(['[', ']']);
    Tls::default_for(host) == Tls::Disable
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
