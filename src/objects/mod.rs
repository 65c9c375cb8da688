//! Folders and buckets behind one API. Paths are relative to a location, with `/` between folders.

mod bucket;
mod credentials;
mod endpoint;
mod failure;
mod folder;
#[cfg(test)]
pub(crate) mod mock;
mod pattern;
mod reader;
#[cfg(test)]
pub(crate) mod tests;
pub mod tls;
mod transport;
mod upload;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use crate::model::{FileVersion, Fingerprint, Location, Result};
use bucket::Client;
pub use credentials::{Keyring, Keys};
use folder::Folder;
use pattern::Selection;
pub use reader::Reader;
pub use upload::Upload;

#[derive(Clone)]
pub struct Objects(Root);

#[derive(Clone)]
enum Root {
    Folder(Folder),
    Bucket(Arc<Client>),
}

impl Objects {
    /// Contacts nothing. Clones share a bucket's connections, so open it once.
    pub fn open(location: &Location) -> Result<Self> {
        Ok(Self(match location {
            Location::Folder(path) => Root::Folder(Folder::new(path)),
            Location::Bucket(bucket) => Root::Bucket(Arc::new(Client::new(bucket)?)),
        }))
    }

    /// Names a path in a message.
    pub fn url(&self, path: &str) -> String {
        match &self.0 {
            Root::Folder(folder) => folder.url(path),
            Root::Bucket(client) => client.url(path),
        }
    }

    /// The data files in a folder, the one file, or a glob's matches, sorted by path. A matched folder counts whole.
    /// `None` if the folder or file does not exist; for a glob, that is the folder before its first wildcard.
    ///
    /// Below that folder, names that start with `_` or `.` are not data. With `ready_file`, a file counts only once
    /// its own folder holds a file of that name, or one above it does, up to that folder.
    pub async fn find(&self, pattern: &str, ready_file: Option<&str>) -> Result<Option<Vec<FileVersion>>> {
        // A name that exists as written is not a glob, whatever brackets it has.
        if let Some(files) = self.select(Selection::folder(pattern), ready_file).await? {
            return Ok(Some(files));
        }
        if let Some(file) = self.stat(pattern).await? {
            let ready = match ready_file {
                Some(name) => self.stat(&join(split(pattern).0, name)).await?.is_some(),
                None => true,
            };
            return Ok(Some(if ready { vec![file] } else { Vec::new() }));
        }
        match Selection::glob(pattern)? {
            Some(selection) => self.select(selection, ready_file).await,
            None => Ok(None),
        }
    }

    /// Every file below a folder, hidden ones included, sorted by path.
    pub async fn list(&self, prefix: &str) -> Result<Vec<FileVersion>> {
        Ok(self.scan(Selection::everything(prefix)).await?.unwrap_or_default())
    }

    /// Call this inside the runtime.
    pub fn reader(&self, file: &FileVersion) -> Reader {
        Reader::new(&self.0, file)
    }

    /// XXH3-128 of the file's bytes.
    pub async fn content_hash(&self, file: &FileVersion) -> Result<Fingerprint> {
        let reader = self.reader(file);
        blocking(move || reader.hash_to_end()).await
    }

    pub async fn get(&self, path: &str) -> Result<Option<Bytes>> {
        match &self.0 {
            Root::Folder(folder) => folder.run("read", path, Folder::get).await,
            Root::Bucket(client) => client.get(path).await,
        }
    }

    /// How long ago a file was written, by the store's clock alone. A bucket counts whole seconds.
    pub async fn age(&self, path: &str) -> Result<Option<Duration>> {
        match &self.0 {
            Root::Folder(folder) => folder.run("read", path, Folder::age).await,
            Root::Bucket(client) => client.age(path).await,
        }
    }

    /// Atomic and durable.
    pub async fn put(&self, path: &str, bytes: Bytes) -> Result<()> {
        match &self.0 {
            Root::Folder(folder) => folder.run("write", path, move |folder, path| folder.put(path, &bytes)).await,
            Root::Bucket(client) => client.put(path, bytes).await,
        }
    }

    /// Writes a file unless it exists, atomically, and tells whether it now holds these bytes.
    /// A lost reply looks like another writer with the same bytes, so rivals must each write something unique.
    pub async fn create(&self, path: &str, bytes: Bytes) -> Result<bool> {
        match &self.0 {
            Root::Folder(folder) => folder.run("write", path, move |folder, path| folder.create(path, &bytes)).await,
            Root::Bucket(client) => client.create(path, bytes).await,
        }
    }

    /// Starts a file that appears once it is finished. A path takes one upload at a time.
    pub async fn upload(&self, path: &str) -> Result<Upload> {
        Upload::start(&self.0, path).await
    }

    /// Overwrites `to`. False if `from` does not exist. In a bucket, both names exist for a moment.
    pub async fn rename(&self, from: &str, to: &str) -> Result<bool> {
        match &self.0 {
            Root::Folder(folder) => {
                let from = from.to_owned();
                folder.run("write", to, move |folder, to| folder.rename(&from, to)).await
            }
            Root::Bucket(client) => client.rename(from, to).await,
        }
    }

    /// Succeeds if the file is absent. On disk, an unfinished upload of it goes too, as do folders left empty.
    pub async fn delete(&self, path: &str) -> Result<()> {
        match &self.0 {
            Root::Folder(folder) => folder.run("delete", path, Folder::delete).await,
            Root::Bucket(client) => client.delete(path).await,
        }
    }

    async fn select(&self, selection: Selection, ready_file: Option<&str>) -> Result<Option<Vec<FileVersion>>> {
        let Some(name) = ready_file else { return self.scan(selection).await };
        // A listing is no snapshot. Markers are listed first, so that none is seen without the files it follows.
        let Some(markers) = self.scan(selection.markers(name)).await? else { return Ok(None) };
        self.scan(selection.ready(name, &markers)).await
    }

    async fn scan(&self, selection: Selection) -> Result<Option<Vec<FileVersion>>> {
        let mut found = match &self.0 {
            Root::Folder(folder) => {
                let path = selection.folder.clone();
                folder.run("list", &path, move |folder, _| folder.scan(&selection)).await?
            }
            Root::Bucket(client) => client.scan(&selection).await?,
        };
        if let Some(files) = &mut found {
            files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        }
        Ok(found)
    }

    pub async fn stat(&self, path: &str) -> Result<Option<FileVersion>> {
        match &self.0 {
            _ if split(path).1.is_empty() => Ok(None),
            Root::Folder(folder) => folder.run("read", path, Folder::stat).await,
            Root::Bucket(client) => client.stat(path).await,
        }
    }
}

/// Whether [`Objects::find`] would take a file at this path for data.
pub fn would_find(pattern: &str, path: &str) -> bool {
    let path = Selection::folder(path).folder;
    let selection = Selection::glob(pattern).ok().flatten().unwrap_or_else(|| Selection::folder(pattern));
    path.starts_with(&format!("{}/", selection.folder)) && selection.wants(selection.relative(&path))
}

/// Starts work that blocks, at once, on a thread where it may.
pub fn blocking<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(work: F) -> impl Future<Output = T> + use<T, F> {
    joined(tokio::task::spawn_blocking(work))
}

/// A task's result. Its panic becomes the caller's.
pub async fn joined<T>(task: tokio::task::JoinHandle<T>) -> T {
    match task.await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task as well.
        Err(Err(_)) => std::future::pending().await,
    }
}

fn join(folder: &str, name: &str) -> String {
    let separator = if folder.is_empty() || name.is_empty() || folder.ends_with('/') { "" } else { "/" };
    format!("{folder}{separator}{name}")
}

/// A path's folder and name.
fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// A name that no table reads and no one else uses.
fn scratch_name() -> String {
    format!(".syncform-{}", uuid::Uuid::new_v4().simple())
}
