//! Requests to one cluster, and its errors as messages.

use http::{Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::model::{Diagnostic, Result, Schema, Search, Secret};
use crate::stores::Fault;
use crate::stores::http::{Body, Client, Reply, Server, basic_authorization, escaped};

const MAX_NAME_BYTES: usize = 255;
pub const NO_SUCH_INDEX: &str = "index_not_found_exception";

/// An error as the server describes it.
#[derive(Debug, Deserialize)]
pub struct Complaint {
    #[serde(rename = "type")]
    pub kind: String,
    reason: Option<String>,
    caused_by: Option<Box<Complaint>>,
}

impl Complaint {
    pub fn of(reply: &Reply) -> Option<Self> {
        #[derive(Deserialize)]
        struct Envelope {
            error: Complaint,
        }
        serde_json::from_slice::<Envelope>(&reply.body).ok().map(|envelope| envelope.error)
    }

    pub fn is(reply: &Reply, kind: &str) -> bool {
        !reply.status.is_success() && Self::of(reply).is_some_and(|complaint| complaint.kind == kind)
    }

    pub fn reason(&self) -> &str {
        self.reason.as_deref().unwrap_or(&self.kind)
    }

    /// The first line of the innermost reason. Reasons quote values, so `hide_values` gives only the kind.
    pub fn explanation(&self, hide_values: bool) -> &str {
        match &self.caused_by {
            _ if hide_values => &self.kind,
            Some(cause) if cause.reason.is_some() => cause.explanation(false),
            _ => self.reason().lines().next().unwrap_or_default().trim_end_matches(['.', '?']),
        }
    }
}

#[derive(Deserialize)]
struct Counted {
    count: u64,
    #[serde(rename = "_shards")]
    shards: Shards,
}

#[derive(Deserialize)]
struct Shards {
    total: u64,
    successful: u64,
}

pub struct Api {
    pub client: Client,
}

impl Api {
    pub fn new(schema: &Schema, search: &Search) -> Self {
        let by_key = search.api_key.as_ref().map(|key| Secret::new(format!("ApiKey {}", key.expose())));
        let by_password = || Some(basic_authorization(search.user.as_ref()?, search.password.as_ref()));
        let (url, ca_file, site) = (search.url.clone(), search.ca_file.clone(), schema.site.clone());
        Self {
            client: Client::new(Server {
                url,
                attribute: "url",
                authorization: by_key.or_else(by_password),
                ca_file,
                site,
            }),
        }
    }

    /// `rest` follows the index's name in the path.
    pub async fn send(&self, method: Method, index: &str, rest: &str, body: Option<Body>) -> Result<Reply, Fault> {
        check_name(index)?;
        self.client.send(method, &format!("/{}{rest}", escaped(index)), body).await
    }

    /// `None` if there is no such index.
    pub async fn get<T: DeserializeOwned>(&self, index: &str, rest: &str) -> Result<Option<T>, Fault> {
        let reply = self.send(Method::GET, index, rest, None).await?;
        if Complaint::is(&reply, NO_SUCH_INDEX) {
            return Ok(None);
        }
        self.check(index, &reply, false)?;
        Ok(Some(self.client.parse(&reply)?))
    }

    pub fn check(&self, index: &str, reply: &Reply, hide_values: bool) -> Result<()> {
        if reply.status.is_success() {
            return Ok(());
        }
        Err(match Complaint::of(reply) {
            Some(complaint) => self.refusal(index, &complaint, hide_values),
            None => self.client.unexpected(reply),
        })
    }

    pub fn refusal(&self, index: &str, complaint: &Complaint, hide_values: bool) -> Diagnostic {
        let url = self.client.url();
        match complaint.kind.as_str() {
            NO_SUCH_INDEX => self.missing(index),
            // The rest of its reason names the user.
            "security_exception" => {
                let action = bracketed(complaint.reason(), "[").filter(|action| action.contains(":"));
                let action = action.unwrap_or("this request");
                let detail = format!("{url} does not allow {action} on the index {index}. Grant it to the user.");
                Diagnostic::error("Missing privilege", detail)
            }
            _ => {
                let why = complaint.explanation(hide_values);
                Diagnostic::error("Request refused", format!("{url} refused a request for the index {index}: {why}."))
            }
        }
    }

    pub fn missing(&self, index: &str) -> Diagnostic {
        let detail = format!("{} has no index {index}. Apply again to create it.", self.client.url());
        Diagnostic::error("Index not found", detail)
    }

    /// Makes what was written visible to searches. A user who may not do so waits for the index's own refresh.
    pub async fn refresh(&self, index: &str) -> Result<(), Fault> {
        let reply = self.send(Method::POST, index, "/_refresh", None).await?;
        if reply.status == StatusCode::FORBIDDEN { Ok(()) } else { Ok(self.check(index, &reply, false)?) }
    }

    /// Whether the index is missing or holds no document.
    pub async fn is_empty(&self, index: &str) -> Result<bool, Fault> {
        match self.shows_documents(index).await? {
            None => Ok(true),
            Some(true) => Ok(false),
            // A count misses the latest writes.
            Some(false) => {
                self.refresh(index).await?;
                Ok(self.shows_documents(index).await? != Some(true))
            }
        }
    }

    async fn shows_documents(&self, index: &str) -> Result<Option<bool>, Fault> {
        let Some(Counted { count, shards }) = self.get(index, "/_count?terminate_after=1").await? else {
            return Ok(None);
        };
        if count == 0 && shards.successful < shards.total {
            let detail = format!(
                "Some shards of {index} do not answer, so it is not known whether it is empty. Try again when they have recovered."
            );
            return Err(Fault::Transient(Diagnostic::error("Index is not available", detail)));
        }
        Ok(Some(count > 0))
    }
}

/// The text between `opening`, which ends in `[`, and the next `]`.
pub fn bracketed<'a>(text: &'a str, opening: &str) -> Option<&'a str> {
    Some(text.split_once(opening)?.1.split_once(']')?.0)
}

/// Besides what the server refuses, this keeps out patterns and lists, which would reach other indexes.
pub fn check_name(index: &str) -> Result<()> {
    let is_forbidden =
        |c: char| c.is_uppercase() || c.is_whitespace() || c.is_control() || r#"\/*?"<>|,#:"#.contains(c);
    let is_reserved = index.starts_with(['-', '_', '+']) || matches!(index, "" | "." | "..");
    if is_reserved || index.contains(is_forbidden) || index.len() > MAX_NAME_BYTES {
        let detail = format!(
            r#"{index:?} cannot name an index. Set a `name` in lower case, of at most {MAX_NAME_BYTES} bytes, with no space and none of \ / * ? " < > | , # :, that does not start with -, _ or +."#
        );
        return Err(Diagnostic::error("Invalid index name", detail));
    }
    Ok(())
}
