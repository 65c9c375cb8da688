//! Turns what disks and buckets report into messages.

use std::error::Error;
use std::io;

use object_store::RetryError;
use object_store::client::HttpError;

use crate::model::Diagnostic;

pub fn on_disk(verb: &str, path: &str, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("Cannot {verb} a file"), format!("Could not {verb} {path}: {error}."))
}

pub fn changed(url: &str) -> Diagnostic {
    let detail = format!("{url} was changed or removed after it was listed. Once its writer is done, plan again.");
    Diagnostic::error("File changed", detail)
}

/// A bucket's failure. The server's reply is never quoted: it may repeat the key id and the signature.
pub struct Failure {
    /// S3's name for the error, such as `NoSuchKey`. A reply to HEAD has none.
    pub code: Option<String>,
    pub status: Option<u16>,
    /// No complete reply arrived, so the request may or may not have taken effect.
    pub unanswered: bool,
    cause: String,
    explained: Option<Box<Diagnostic>>,
}

impl<E: Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        let chain: Vec<_> = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).collect();
        let reply = chain.iter().find_map(|error| error.downcast_ref::<RetryError>());
        let code = reply.and_then(|reply| reply.body()?.split_once("<Code>"));
        let code = code.map(|(_, rest)| rest.chars().take_while(char::is_ascii_alphanumeric).collect());
        let status = reply.and_then(RetryError::status).map(u16::from);
        let text = error.to_string();
        // Where S3 redirects to another region, OSS denies access.
        let is_elsewhere = ["Received redirect", "must be addressed using"].iter().any(|it| text.contains(it));
        Self {
            code,
            status: is_elsewhere.then_some(301).or(status),
            unanswered: chain.iter().any(|error| error.is::<HttpError>()),
            cause: chain[chain.len() - 1].to_string(),
            explained: chain.iter().find_map(|error| error.downcast_ref::<Diagnostic>()).cloned().map(Box::new),
        }
    }
}

impl Failure {
    pub fn is(&self, code: &str) -> bool {
        self.code.as_deref() == Some(code)
    }

    /// `url` is what was asked for, and `address` is where the bucket was expected.
    pub fn explain(self, verb: &str, url: &str, address: &str) -> Diagnostic {
        if let Some(diagnostic) = self.explained {
            return *diagnostic;
        }
        let (summary, why) = match (self.code.as_deref(), self.status) {
            (Some("NoSuchBucket"), _) => (
                "Bucket not found",
                format!("there is no bucket at {address}. Create it, or correct the location, region or endpoint"),
            ),
            (Some("InvalidAccessKeyId"), _) => {
                ("Access keys refused", "the server does not know the access key id. Check the keys".into())
            }
            (Some("SignatureDoesNotMatch"), _) => {
                ("Access keys refused", "the secret does not belong to the access key id. Check the keys".into())
            }
            (
                Some(
                    "ExpiredToken"
                    | "InvalidToken"
                    | "InvalidTokenId"
                    | "SecurityTokenExpired"
                    | "InvalidSecurityToken",
                ),
                _,
            ) => ("Access keys refused", "the security token has expired or is wrong. Get a new one".into()),
            (Some("SecondLevelDomainForbidden"), _) => (
                "Invalid endpoint",
                "OSS takes the bucket only in the host name. Use an endpoint whose name starts with oss-".into(),
            ),
            (Some("RequestTimeTooSkewed"), _) => {
                ("Clock is wrong", "this machine's clock is too far from the server's. Set the clock".into())
            }
            (Some("AuthorizationHeaderMalformed"), _) | (_, Some(301 | 307)) => {
                ("Wrong region", format!("the bucket is not in the region of {address}. Set region to the bucket's"))
            }
            (_, Some(401 | 403)) => (
                "Access denied",
                format!("{address} denied it. Check the keys and the region, and grant them the right to {verb} there"),
            ),
            (Some(code), _) => ("Bucket request failed", format!("{address} answered {code}")),
            (None, Some(status)) => {
                ("Bucket request failed", format!("{address} answered with status {status}. Check the endpoint"))
            }
            _ if self.unanswered => (
                "Cannot reach the bucket",
                format!("the request to {address} failed ({}). Check the endpoint and the network", self.cause),
            ),
            _ => ("Bucket request failed", self.cause),
        };
        Diagnostic::error(summary, format!("Could not {verb} {url}: {why}."))
    }
}
