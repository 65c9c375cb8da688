//! Deletes an object with a plain `DELETE`.
//!
//! `object_store` would send a batch of one with an S3 checksum, which not every store takes.

use std::io;
use std::time::Duration;

use http::{Request, StatusCode};
use object_store::aws::{AwsAuthorizer, AwsCredentialProvider};
use object_store::client::{HttpClient, HttpErrorKind, HttpRequestBody};
use object_store::path::Path;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::endpoint::Endpoint;
use super::failure::Failure;

/// What a signature of version 4 requires.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');
const PAUSES_MS: [u64; 8] = [50, 100, 300, 900, 2700, 4000, 4000, 4000];

pub struct Deleter {
    pub http: HttpClient,
    pub credentials: AwsCredentialProvider,
    pub endpoint: Endpoint,
}

impl Deleter {
    /// An object that is not there counts as deleted, so a lost reply does no harm.
    pub async fn delete(&self, key: &Path) -> Result<(), Failure> {
        let url = format!("{}/{}", self.endpoint.bucket_url, utf8_percent_encode(key.as_ref(), ESCAPED));
        let mut pauses = PAUSES_MS.into_iter();
        loop {
            let mut request = Request::delete(&url).body(HttpRequestBody::empty())?;
            let keys = self.credentials.get_credential().await?;
            AwsAuthorizer::new(&keys, "s3", &self.endpoint.region).try_authorize(&mut request, None)?;
            let (may_pass, failure) = match self.http.execute(request).await {
                Ok(reply) if reply.status().is_success() => return Ok(()),
                Ok(reply) => {
                    let (status, body) = (reply.status(), reply.into_body().bytes().await.unwrap_or_default());
                    let said = io::Error::other(format!("status code: {status}: {}", String::from_utf8_lossy(&body)));
                    (status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS, Failure::from(said))
                }
                Err(error) => (error.kind() != HttpErrorKind::Unknown, Failure::from(error)),
            };
            match pauses.next() {
                _ if failure.is("NoSuchKey") => return Ok(()),
                Some(millis) if may_pass => tokio::time::sleep(Duration::from_millis(millis)).await,
                _ => return Err(failure),
            }
        }
    }
}
