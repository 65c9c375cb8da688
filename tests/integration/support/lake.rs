//! A folder or a bucket prefix of a test's own.

use futures::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use super::{setting, unique_name};

pub struct Lake {
    pub location: String,
    store: Box<dyn ObjectStore>,
    runtime: Runtime,
    folder: Option<TempDir>,
}

impl Lake {
    pub fn folder() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = LocalFileSystem::new_with_prefix(&folder).unwrap();
        Self::new(folder.path().to_str().unwrap().to_owned(), store, Some(folder))
    }

    pub fn bucket() -> Self {
        #[expect(deprecated, reason = "it is the provider that is built")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let (bucket, prefix) = (setting("S3_BUCKET"), unique_name());
        let builder = AmazonS3Builder::new().with_endpoint(setting("S3")).with_allow_http(true);
        let builder = builder.with_access_key_id(setting("S3_KEY")).with_secret_access_key(setting("S3_SECRET"));
        let store = PrefixStore::new(builder.with_bucket_name(&bucket).build().unwrap(), &*prefix);
        Self::new(format!("s3://{bucket}/{prefix}"), store, None)
    }

    fn new(location: String, store: impl ObjectStore, folder: Option<TempDir>) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        Self { location, store: Box::new(store), runtime, folder }
    }

    /// The attributes that lead here, for an `oss` schema or a `state` block.
    pub fn attributes(&self) -> String {
        let location = format!("  location = \"{}\"\n", self.location);
        if self.folder.is_some() {
            return location;
        }
        let [endpoint, key, secret] = ["S3", "S3_KEY", "S3_SECRET"].map(setting);
        format!(
            "{location}  endpoint = \"{endpoint}\"\n  access_key_id = \"{key}\"\n  access_key_secret = \"{secret}\"\n"
        )
    }

    pub fn schema(&self, label: &str) -> String {
        format!("schema \"oss\" \"{label}\" {{\n{}}}\n", self.attributes())
    }

    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        self.runtime.block_on(self.store.put(&Path::parse(path).unwrap(), content.as_ref().to_vec().into())).unwrap();
    }

    pub fn get(&self, path: &str) -> Vec<u8> {
        let read = async { self.store.get(&Path::parse(path)?).await?.bytes().await };
        self.runtime.block_on(read).unwrap().into()
    }

    pub fn delete(&self, path: &str) {
        self.runtime.block_on(self.store.delete(&Path::parse(path).unwrap())).unwrap();
    }

    /// Every path below a folder, in order.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let listing = self.store.list(Some(&folder.into())).map_ok(|file| file.location.to_string());
        let mut paths: Vec<_> = self.runtime.block_on(listing.try_collect()).unwrap();
        paths.sort();
        paths
    }

    /// Those that a reader takes for data.
    pub fn data_files(&self, folder: &str) -> Vec<String> {
        let is_data = |path: &String| !path.split('/').any(|name| name.starts_with(['_', '.']) && !name.contains('='));
        self.list(folder).into_iter().filter(is_data).collect()
    }

    /// The text of the data files, one after the other.
    pub fn text(&self, folder: &str) -> String {
        self.data_files(folder).iter().map(|path| String::from_utf8(self.get(path)).unwrap()).collect()
    }
}
