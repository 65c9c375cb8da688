//! Signed calls to one Tablestore instance.

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use http::Method;
use md5::{Digest, Md5};
use prost::Message;

use super::messages::{self, Description, GetRange, Range, TableMeta, TableName};
use super::plain_buffer::{RowWriter, Value};
use crate::model::{Account, Diagnostic, Site};
use crate::objects::Keys;
use crate::stores::Fault;
use crate::stores::http::signed::{Complaint, Protocol, SignedClient, Verdict, hmac_sha1};
use crate::stores::http::{Body, Call, Reply};

pub const NO_SUCH_TABLE: &str = "OTSObjectNotExist";
const CONTENT_MD5: &str = "x-ots-contentmd5";

pub fn call(operation: &str, request: impl Message) -> Call {
    let body = Body { content_type: "application/x-protobuf", bytes: request.encode_to_vec().into() };
    Call::new(Method::POST, format!("/{operation}"), Some(body))
}

pub struct Api {
    pub client: SignedClient<Signing>,
}

impl Api {
    pub fn new(account: &Account, instance: &str, site: &Site) -> Self {
        Self { client: SignedClient::new(Signing { instance: instance.to_owned() }, account, site) }
    }

    /// `None` for a complaint with the expected code.
    pub async fn unless<T: Message + Default>(&self, expected: &str, call: Call) -> Result<Option<T>, Fault> {
        let Some(reply) = self.client.unless(&call, |code| code == expected).await? else { return Ok(None) };
        // Any empty body would decode, so only the digest tells that Tablestore has answered.
        let is_intact = reply.header(CONTENT_MD5) == Some(&digest(&reply.body));
        let decoded = T::decode(reply.body.clone()).ok().filter(|_| is_intact);
        Ok(Some(decoded.ok_or_else(|| self.client.http.unexpected(&reply))?))
    }

    /// A call about a table that must exist.
    pub async fn on_table<T: Message + Default>(&self, table: &str, call: Call) -> Result<T, Fault> {
        Ok(self.unless(NO_SUCH_TABLE, call).await?.ok_or_else(|| self.missing(table))?)
    }

    fn missing(&self, table: &str) -> Diagnostic {
        let instance = &self.client.protocol.instance;
        let detail = format!("The instance {instance} has no table {table}. `syncform apply` creates it.");
        Diagnostic::error("Table not found", detail)
    }

    pub async fn describe(&self, table: &str) -> Result<Option<Description>, Fault> {
        self.unless(NO_SUCH_TABLE, call("DescribeTable", TableName { name: table.to_owned() })).await
    }

    pub async fn has_rows(&self, table: &TableMeta) -> Result<bool, Fault> {
        let bound = |value| {
            let mut buffer = Vec::new();
            let mut row = RowWriter::new(&mut buffer);
            table.key.iter().for_each(|column| row.key(&column.name, value));
            row.finish();
            buffer
        };
        let (mut start, end) = (bound(Value::Least), bound(Value::Greatest));
        // A page can be empty and not the last, where rows were deleted.
        while !start.is_empty() {
            let (name, end) = (table.name.clone(), end.clone());
            let request = GetRange { table: name, backward: false, max_versions: 1, limit: 1, start, end };
            let page: Range = self.on_table(&table.name, call("GetRange", request)).await?;
            if !page.rows.is_empty() {
                return Ok(true);
            }
            start = page.next_start;
        }
        Ok(false)
    }
}

pub struct Signing {
    instance: String,
}

impl Protocol for Signing {
    const NAME: &'static str = "Tablestore";

    fn sign(&self, call: &mut Call, keys: &Keys, now: DateTime<Utc>) {
        call.set("x-ots-date", now.format("%Y-%m-%dT%H:%M:%S.000Z").to_string());
        call.set("x-ots-apiversion", "2015-12-31");
        call.set("x-ots-accesskeyid", &keys.key_id);
        call.set("x-ots-instancename", &self.instance);
        call.set(CONTENT_MD5, digest(&call.body));
        if let Some(token) = &keys.token {
            call.set("x-ots-ststoken", token);
        }
        let text = format!("{}\nPOST\n\n{}", call.path, call.header_lines("x-ots-"));
        call.set("x-ots-signature", hmac_sha1(keys.secret_key.as_bytes(), &text));
    }

    fn complaint(&self, reply: &Reply) -> Option<Complaint> {
        let error = messages::Error::decode(reply.body.clone()).ok().filter(|error| error.code.starts_with("OTS"))?;
        Some(Complaint { request_id: reply.header("x-ots-requestid").map(str::to_owned), ..error.into() })
    }
}

/// A row of a batch fails with the same codes as a whole request.
impl From<messages::Error> for Complaint {
    fn from(messages::Error { code, message }: messages::Error) -> Self {
        let verdict = match code.trim_start_matches("OTS") {
            "ServerBusy"
            | "NotEnoughCapacityUnit"
            | "CapacityUnitExhausted"
            | "OperationThrottled"
            | "FlowControl"
            | "TableNotReady"
            | "PartitionUnavailable"
            | "RowOperationConflict"
            | "OperationConflict" => Verdict::Throttled,
            "QuotaExhausted" if message.starts_with("Too frequent") => Verdict::Throttled,
            "Timeout" | "RequestTimeout" | "InternalServerError" | "ServerUnavailable" => Verdict::Uncertain,
            "AuthFailed" => Verdict::Unauthenticated,
            _ => Verdict::Final,
        };
        Self { code, message, request_id: None, verdict }
    }
}

fn digest(body: &[u8]) -> String {
    BASE64_STANDARD.encode(Md5::digest(body))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_signed_as_the_sdk_signs_it() {
        let keys = Keys { key_id: "testid".into(), secret_key: "testsecret".into(), token: None };
        let mut call = Call::new(Method::POST, "/ListTable", None);
        Signing { instance: "inst".into() }.sign(&mut call, &keys, "2026-01-01T00:00:00Z".parse().unwrap());
        assert_eq!(call.headers["x-ots-signature"], "5uNWLyr8QKC5ugjfvSFztXJ5Jo0=");
    }
}
