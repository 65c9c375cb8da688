//! The HTTP client below `object_store`, which is the only place to see what that library hides.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use http::uri::Scheme;
use http::{HeaderValue, Uri, header};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};

use super::tls;

/// Consoles and Hadoop mark a folder with an empty object whose key ends in `/`. `object_store` drops that `/`,
/// which would make the marker look like a file, so listings show it as a file of this name inside the folder.
pub const FOLDER_MARKER: &str = ".syncform-folder";

/// An endpoint that has never answered is more likely wrong than busy, and is given up on sooner.
const FIRST_RETRIES: Duration = Duration::from_secs(1);
const FIRST_REPLY: Duration = Duration::from_secs(8);

/// Sent as a request's extension, this receives the time of the reply by the server's clock.
#[derive(Clone, Default)]
pub struct ServerTime(pub Arc<OnceLock<DateTime<Utc>>>);

/// Hands every store of a bucket the same connections.
#[derive(Clone, Debug)]
pub struct Connector(HttpClient);

impl Connector {
    pub fn new(url: &str) -> object_store::Result<Self> {
        tls::install_provider();
        // The timeout covers a whole body, which is why files move in parts of a few MiB.
        let options = ClientOptions::new().with_allow_http(true).with_timeout(Duration::from_secs(60));
        // Plain HTTP must work on a machine that has no certificates.
        let options = options.with_no_system_certificates(url.starts_with("http:"));
        let client = ReqwestConnector::default().connect(&options)?;
        Ok(Self(HttpClient::new(Transport { client, first_try: OnceLock::new(), answered: AtomicBool::new(false) })))
    }
}

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(self.0.clone())
    }
}

#[derive(Debug)]
struct Transport {
    client: HttpClient,
    first_try: OnceLock<Instant>,
    answered: AtomicBool,
}

impl Transport {
    async fn first_contact(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let first_try = self.first_try.get_or_init(Instant::now);
        let patience = if request.body().content_length() < 64 << 10 { FIRST_REPLY } else { Duration::MAX };
        // An error of unknown kind is not retried.
        match tokio::time::timeout(patience, self.client.execute(request)).await {
            Ok(Err(error)) if first_try.elapsed() > FIRST_RETRIES => Err(HttpError::new(HttpErrorKind::Unknown, error)),
            Ok(result) => result.inspect(|_| self.answered.store(true, Relaxed)),
            Err(_) => Err(HttpError::new(HttpErrorKind::Unknown, io::Error::from(io::ErrorKind::TimedOut))),
        }
    }
}

/// Names under `localhost` are loopback (RFC 6761), which not every resolver knows. Returns where to send the
/// request, and the `Host` header that keeps the name it was signed for.
fn on_loopback(uri: &Uri) -> Option<(Uri, HeaderValue)> {
    let host = uri.host().filter(|host| host.ends_with(".localhost") && uri.scheme() == Some(&Scheme::HTTP))?;
    Some((uri.to_string().replacen(host, "127.0.0.1", 1).parse().ok()?, uri.authority()?.as_str().parse().ok()?))
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        if let Some((uri, host)) = on_loopback(request.uri()) {
            *request.uri_mut() = uri;
            request.headers_mut().insert(header::HOST, host);
        }
        let is_listing = request.uri().query().is_some_and(|query| query.contains("list-type=2"));
        let server_time = request.extensions().get::<ServerTime>().cloned();
        let response = match self.answered.load(Relaxed) {
            // The library repeats only some requests after a cut or a timeout. All of ours are safe to repeat.
            true => self.client.execute(request).await.map_err(|error| match error.kind() {
                HttpErrorKind::Interrupted | HttpErrorKind::Timeout | HttpErrorKind::Unknown => {
                    HttpError::new(HttpErrorKind::Request, error)
                }
                _ => error,
            })?,
            false => self.first_contact(request).await?,
        };
        let (head, mut body) = response.into_parts();
        if let Some(ServerTime(time)) = server_time
            && let Some(date) = head.headers.get(header::DATE).and_then(|date| date.to_str().ok())
            && let Ok(date) = DateTime::parse_from_rfc2822(date)
        {
            time.get_or_init(|| date.into());
        }
        if is_listing && head.status.is_success() {
            // Read here, a page that is cut short is asked for again.
            let page = body.bytes().await.map_err(|error| HttpError::new(HttpErrorKind::Interrupted, error))?;
            let page = String::from_utf8_lossy(&page);
            // Any other page would parse as an empty listing.
            if !page.contains("ListBucketResult") {
                return Err(HttpError::new(
                    HttpErrorKind::Decode,
                    io::Error::other("the reply is not a bucket's listing"),
                ));
            }
            body = page.replace("/</Key>", &format!("/{FOLDER_MARKER}</Key>")).into();
        }
        Ok(HttpResponse::from_parts(head, body))
    }
}
