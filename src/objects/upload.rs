//! A file that is written piece by piece and appears whole.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use object_store::buffered::BufWriter;
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;
use tokio::task::JoinHandle;

use super::bucket::{Client, PART_SIZE};
use super::failure::{self, Failure};
use super::folder::Folder;
use super::{Root, joined};
use crate::model::Result;

/// A file on disk is synced in the background as it grows, so that little is left to wait for at its end.
const SYNC_BYTES: u64 = 8 << 20;

type Syncing = JoinHandle<io::Result<()>>;

/// Holds about 15 MiB at most. After a failed write, abort it.
pub struct Upload {
    path: String,
    size: u64,
    /// How much was written when the latest sync began.
    synced: u64,
    syncing: Option<Syncing>,
    target: Target,
}

enum Target {
    Folder(Folder, NamedTempFile),
    Bucket(Arc<Client>, Box<BufWriter>),
}

impl Upload {
    pub(super) async fn start(root: &Root, path: &str) -> Result<Self> {
        let target = match root {
            Root::Folder(folder) => {
                Target::Folder(folder.clone(), folder.run("write", path, Folder::start_upload).await?)
            }
            Root::Bucket(client) => Target::Bucket(client.clone(), Box::new(client.writer(path)?)),
        };
        Ok(Self { path: path.to_owned(), size: 0, synced: 0, syncing: None, target })
    }

    pub async fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.size += bytes.len() as u64;
        match &mut self.target {
            Target::Folder(folder, draft) => {
                let file = draft.as_file().try_clone();
                folder.run("write", &self.path, move |_, _| file?.write_all(&bytes)).await?;
                if self.size - self.synced >= SYNC_BYTES && self.syncing.as_ref().is_none_or(JoinHandle::is_finished) {
                    end_sync(self.syncing.take(), folder, &self.path).await?;
                    let file = draft.as_file().try_clone();
                    self.syncing = Some(tokio::task::spawn_blocking(move || file?.sync_data()));
                    self.synced = self.size;
                }
                Ok(())
            }
            Target::Bucket(client, writer) => {
                // Spare capacity would be held, uncounted, until its part is sent.
                let mut rest = Bytes::from(bytes.into_boxed_slice());
                while !rest.is_empty() {
                    let piece = rest.split_to(rest.len().min(PART_SIZE));
                    writer.put(piece).await.map_err(|error| client.explain("write", &self.path, error))?;
                }
                Ok(())
            }
        }
    }

    /// Publishes the file and returns its size.
    pub async fn finish(self) -> Result<u64> {
        match self.target {
            Target::Folder(folder, draft) => {
                end_sync(self.syncing, &folder, &self.path).await?;
                folder.run("write", &self.path, move |folder, path| folder.publish(draft, path)).await?;
            }
            Target::Bucket(client, mut writer) => {
                if let Err(failure) = writer.shutdown().await.map_err(Failure::from) {
                    // When the reply that completes an upload is lost, the next try finds the upload gone.
                    let stored = if failure.is("NoSuchUpload") { client.stat(&self.path).await? } else { None };
                    if stored.is_none_or(|file| file.size != self.size) {
                        return Err(client.explain("write", &self.path, failure));
                    }
                }
            }
        }
        Ok(self.size)
    }

    /// Frees what was written, if it can. What it cannot free is never read as data.
    pub async fn abort(self) {
        match self.target {
            Target::Folder(folder, draft) => {
                folder.run("delete", &self.path, move |folder, path| folder.abort_upload(draft, path)).await.ok()
            }
            Target::Bucket(_, mut writer) => writer.abort().await.ok(),
        };
    }
}

/// The system reports a failure to write back only once, so no sync's outcome may be dropped.
async fn end_sync(syncing: Option<Syncing>, folder: &Folder, path: &str) -> Result<()> {
    let Some(syncing) = syncing else { return Ok(()) };
    joined(syncing).await.map_err(|error| failure::on_disk("write", &folder.url(path), &error))
}
