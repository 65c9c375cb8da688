//! A prefix in an S3 or OSS bucket.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use http::{HeaderMap, HeaderName, HeaderValue};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::buffered::BufWriter;
use object_store::path::Path;
use object_store::{
    BackoffConfig, ClientOptions, Error, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, RetryConfig,
};
use tokio::sync::OnceCell;

use super::credentials::{self, environment};
use super::endpoint::Endpoint;
use super::failure::{self, Failure};
use super::pattern::Selection;
use super::transport::{Connector, FOLDER_MARKER, ServerTime};
use super::{Root, Upload, join, scratch_name, split};
use crate::model::{Bucket, Diagnostic, FileVersion, Result, Service};

/// The smallest part that S3 takes. With 10,000 parts at most, an object can have 48 GiB.
pub const PART_SIZE: usize = 5 << 20;

/// OSS copies no more than this in one request.
const LARGEST_COPY: u64 = 1_000_000_000;

pub struct Client {
    name: String,
    prefix: String,
    scheme: &'static str,
    address: String,
    store: Arc<AmazonS3>,
    /// The ways to create an object that this store may support, likeliest first, and the one that proved to work.
    exclusions: Vec<Exclusion>,
    proven: OnceCell<Exclusion>,
}

/// A put that fails if the object exists.
#[derive(Clone)]
struct Exclusion {
    store: Arc<AmazonS3>,
    mode: PutMode,
}

impl Exclusion {
    async fn put(&self, key: &Path, bytes: Bytes) -> Result<bool, Failure> {
        match self.store.put_opts(key, bytes.into(), self.mode.clone().into()).await {
            Ok(_) => Ok(true),
            Err(Error::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}

impl Client {
    pub fn new(bucket: &Bucket) -> Result<Self> {
        let endpoint = Endpoint::of(bucket, &environment)?;
        let unusable = |error: Error| Failure::from(error).explain("open", &bucket.name, &endpoint.bucket_url);
        let backoff = BackoffConfig { max_backoff: Duration::from_secs(4), base: 3., ..BackoffConfig::default() };
        let connector = Connector::new(&endpoint.bucket_url).map_err(unusable)?;
        let mut builder = AmazonS3Builder::new()
            .with_bucket_name(&bucket.name)
            .with_region(&endpoint.region)
            .with_endpoint(&endpoint.bucket_url)
            // This only makes the library use the address as it is.
            .with_virtual_hosted_style_request(true)
            .with_retry(RetryConfig { backoff, ..RetryConfig::default() })
            // A batch of deletes comes with an S3 checksum, which not every store takes.
            .with_disable_bulk_delete(true)
            .with_http_connector(connector);
        if let Some(provider) = credentials::provider(&bucket.credentials, endpoint.service, &environment)? {
            builder = builder.with_credentials(provider);
        }

        let store = Arc::new(builder.clone().build().map_err(unusable)?);
        let mut exclusions = vec![Exclusion { store: store.clone(), mode: PutMode::Create }];
        if endpoint.service == Service::Oss {
            // OSS refuses If-None-Match on a put, and has a header of its own.
            let header = (HeaderName::from_static("x-oss-forbid-overwrite"), HeaderValue::from_static("true"));
            let options = ClientOptions::new().with_default_headers(HeaderMap::from_iter([header]));
            let store = Arc::new(builder.with_client_options(options).build().map_err(unusable)?);
            exclusions.insert(0, Exclusion { store, mode: PutMode::Overwrite });
        }
        Ok(Self {
            name: bucket.name.clone(),
            prefix: bucket.prefix.clone(),
            scheme: bucket.service.scheme(),
            address: endpoint.bucket_url,
            store,
            exclusions,
            proven: OnceCell::new(),
        })
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}://{}", self.scheme, join(&self.name, &join(&self.prefix, path)))
    }

    pub fn explain(&self, verb: &str, path: &str, failure: impl Into<Failure>) -> Diagnostic {
        failure.into().explain(verb, &self.url(path), &self.address)
    }

    pub async fn scan(&self, selection: &Selection) -> Result<Option<Vec<FileVersion>>> {
        let folder = self.key(&selection.folder)?;
        let mut listing = self.store.list(Some(&folder));
        let (mut exists, mut files) = (folder.is_root(), Vec::new());
        while let Some(object) = listing.try_next().await.map_err(|e| self.explain("list", &selection.folder, e))? {
            exists = true;
            let key = object.location.as_ref();
            let path = key.strip_prefix(&self.prefix).unwrap_or(key).trim_start_matches('/');
            if split(path).1 != FOLDER_MARKER && selection.wants(selection.relative(path)) {
                files.push(file_version(path, &object));
            }
        }
        Ok(exists.then_some(files))
    }

    pub async fn stat(&self, path: &str) -> Result<Option<FileVersion>> {
        Ok(self.head(path, GetOptions::new()).await?.map(|object| file_version(path, &object)))
    }

    pub async fn age(&self, path: &str) -> Result<Option<Duration>> {
        let (mut options, now) = (GetOptions::new(), ServerTime::default());
        options.extensions.insert(now.clone());
        let Some(object) = self.head(path, options).await? else { return Ok(None) };
        match now.0.get() {
            // The library gives the epoch for a missing Last-Modified.
            Some(now) if object.last_modified.timestamp() > 0 => {
                Ok(Some((*now - object.last_modified).to_std().unwrap_or_default()))
            }
            _ => Err(self.explain("read", path, std::io::Error::other("the reply lacks Date or Last-Modified"))),
        }
    }

    pub async fn get(&self, path: &str) -> Result<Option<Bytes>> {
        let key = self.key(path)?;
        match async { self.store.get(&key).await?.bytes().await }.await.map_err(Failure::from) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(failure) if failure.is("NoSuchKey") => Ok(None),
            Err(failure) => Err(self.explain("read", path, failure)),
        }
    }

    pub async fn read(&self, file: &FileVersion, range: Range<u64>) -> Result<Bytes> {
        let key = self.key(&file.path)?;
        let options = GetOptions::new().with_range(Some(range)).with_if_match(Some(format!("\"{}\"", file.version)));
        let read = async {
            let reply = self.store.get_opts(&key, options).await?;
            // Not every store honours If-Match.
            let same = file_version(&file.path, &reply.meta) == *file;
            Ok::<_, Failure>(if same { Some(reply.bytes().await?) } else { None })
        };
        match read.await {
            Ok(Some(bytes)) => Ok(bytes),
            Err(failure) if !failure.is("NoSuchKey") && !matches!(failure.status, Some(412 | 416)) => {
                Err(self.explain("read", &file.path, failure))
            }
            _ => Err(failure::changed(&self.url(&file.path))),
        }
    }

    pub async fn put(&self, path: &str, bytes: Bytes) -> Result<()> {
        self.store.put(&self.key(path)?, bytes.into()).await.map(drop).map_err(|e| self.explain("write", path, e))
    }

    pub async fn create(&self, path: &str, bytes: Bytes) -> Result<bool> {
        let key = self.key(path)?;
        let exclusion = self.proven.get_or_try_init(|| self.prove_exclusion(split(path).0)).await?;
        for _ in 0..3 {
            match exclusion.put(&key, bytes.clone()).await {
                Ok(true) => return Ok(true),
                Err(failure) if !failure.unanswered => return Err(self.explain("write", path, failure)),
                Ok(false) | Err(_) => {}
            }
            // It is absent if our request was lost, or if the rival's has not finished or was undone.
            if let Some(existing) = self.get(path).await? {
                return Ok(existing == bytes);
            }
        }
        Err(self.explain("write", path, std::io::Error::other("the store neither takes it nor has it. Try again")))
    }

    pub fn writer(&self, path: &str) -> Result<BufWriter> {
        Ok(BufWriter::with_capacity(self.store.clone(), self.key(path)?, PART_SIZE).with_max_concurrency(3))
    }

    pub async fn rename(self: &Arc<Self>, from: &str, to: &str) -> Result<bool> {
        let Some(file) = self.stat(from).await? else { return Ok(false) };
        if from == to {
            return Ok(true);
        }
        if file.size > LARGEST_COPY {
            self.copy_in_parts(&file, to).await?;
        } else {
            match self.store.copy(&self.key(from)?, &self.key(to)?).await {
                Err(Error::NotFound { .. }) => return Ok(false),
                result => result.map_err(|error| self.explain("write", to, error))?,
            }
        }
        self.delete(from).await.map(|()| true)
    }

    pub async fn copy_in_parts(self: &Arc<Self>, file: &FileVersion, to: &str) -> Result<()> {
        let mut upload = Upload::start(&Root::Bucket(self.clone()), to).await?;
        for start in (0..file.size).step_by(PART_SIZE) {
            let part = start..file.size.min(start + PART_SIZE as u64);
            if let Err(error) = async { upload.write(self.read(file, part).await?.into()).await }.await {
                upload.abort().await;
                return Err(error);
            }
        }
        upload.finish().await.map(drop)
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        match self.store.delete(&self.key(path)?).await.map_err(Failure::from) {
            Err(failure) if !failure.is("NoSuchKey") => Err(self.explain("delete", path, failure)),
            _ => Ok(()),
        }
    }

    fn key(&self, path: &str) -> Result<Path> {
        Path::parse(join(&self.prefix, path)).map_err(|error| self.explain("use", path, error))
    }

    async fn head(&self, path: &str, options: GetOptions) -> Result<Option<ObjectMeta>> {
        match self.store.get_opts(&self.key(path)?, options.with_head(true)).await {
            Ok(reply) => Ok(Some(reply.meta)),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.explain("read", path, error)),
        }
    }

    /// Stores ignore conditions that they do not know, and OSS ignores its own in a versioned bucket.
    async fn prove_exclusion(&self, folder: &str) -> Result<Exclusion> {
        for exclusion in &self.exclusions {
            let path = join(folder, &scratch_name());
            let key = self.key(&path)?;
            let twice = async {
                exclusion.put(&key, "first".into()).await?;
                exclusion.put(&key, "second".into()).await
            };
            let overwritten = match twice.await {
                Err(failure) if failure.is("NotImplemented") => continue,
                result => result.map_err(|failure| self.explain("write", folder, failure))?,
            };
            self.delete(&path).await?;
            if !overwritten {
                return Ok(exclusion.clone());
            }
        }
        let detail = format!(
            "{} cannot create an object only if it is absent, so two runs could not keep each other out. \
             On OSS, use a bucket that has never had versioning. Elsewhere, use a store with conditional writes.",
            self.url(folder)
        );
        Err(Diagnostic::error("Bucket cannot exclude other writers", detail))
    }
}

fn file_version(path: &str, object: &ObjectMeta) -> FileVersion {
    let version = object.e_tag.as_deref().unwrap_or_default().trim_matches('"').to_owned();
    FileVersion { path: path.to_owned(), size: object.size, version }
}
