//! What is sent to a server, and what comes back.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Method, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

pub struct Body {
    pub content_type: &'static str,
    pub bytes: Bytes,
}

impl Body {
    pub fn json(value: &serde_json::Value) -> Self {
        Self { content_type: "application/json", bytes: value.to_string().into() }
    }
}

#[derive(Clone)]
pub struct Call {
    pub method: Method,
    /// Starts with `/`, is already encoded, and ends with the query if there is one.
    pub path: String,
    /// By lower-case name, which is the order in which they are signed.
    pub headers: BTreeMap<String, String>,
    pub body: Bytes,
    /// Whether it may be sent again when nobody knows if it took effect.
    pub is_repeatable: bool,
    /// It carries sensitive values, which the server's complaint might quote.
    pub hides_values: bool,
}

impl Call {
    pub fn new(method: Method, path: impl Into<String>, body: Option<Body>) -> Self {
        let content_type = body.as_ref().map(|body| (CONTENT_TYPE.to_string(), body.content_type.to_owned()));
        let (headers, body) = (content_type.into_iter().collect(), body.map(|body| body.bytes).unwrap_or_default());
        Self { method, path: path.into(), headers, body, is_repeatable: true, hides_values: false }
    }

    pub fn set(&mut self, header: &str, value: impl Into<String>) {
        self.headers.insert(header.to_owned(), value.into());
    }

    /// A `name:value` line for each header whose name starts so.
    pub fn header_lines(&self, prefix: &str) -> String {
        let own = self.headers.iter().filter(|(name, _)| name.starts_with(prefix));
        own.map(|(name, value)| format!("{name}:{value}\n")).collect()
    }
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// An earlier try may have taken effect.
    pub was_repeated: bool,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

/// As a step of a path, or as a parameter's value.
pub fn escaped(text: &str) -> PercentEncode<'_> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, ESCAPED)
}

/// How many of the first items fit into a request. One that is too large goes alone.
pub fn count_within(limit: usize, sizes: impl Iterator<Item = usize>) -> usize {
    let mut total = 0;
    let fits = |size: &usize| {
        total += size;
        total <= limit
    };
    sizes.take_while(fits).count().max(1)
}
