//! Files on disk. Everything here blocks, but for [`Folder::run`].

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tempfile::{NamedTempFile, TempPath};
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use super::pattern::Selection;
use super::{blocking, failure, join, scratch_name, split};
use crate::model::{FileVersion, Result};

#[derive(Clone)]
pub struct Folder {
    root: Arc<str>,
}

impl Folder {
    pub fn new(root: &str) -> Self {
        Self { root: root.into() }
    }

    pub fn url(&self, path: &str) -> String {
        join(&self.root, path)
    }

    /// Does `work` on `path` off the runtime, and explains a failure.
    pub async fn run<T: Send + 'static>(
        &self,
        verb: &str,
        path: &str,
        work: impl FnOnce(&Self, &str) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (folder, owned) = (self.clone(), path.to_owned());
        blocking(move || work(&folder, &owned)).await.map_err(|error| failure::on_disk(verb, &self.url(path), &error))
    }

    pub fn resolve(&self, path: &str) -> io::Result<PathBuf> {
        if path.starts_with('/') || path.split('/').any(|name| name == "..") {
            return Err(io::Error::other("the path leaves its location"));
        }
        Ok(Path::new(".").join(&*self.root).join(path))
    }

    pub fn scan(&self, selection: &Selection) -> io::Result<Option<Vec<FileVersion>>> {
        let base = self.resolve(&selection.folder)?;
        if !if_present(fs::metadata(&base))?.is_some_and(|metadata| metadata.is_dir()) {
            return Ok(None);
        }
        let relative = |path: &Path| path.strip_prefix(&base).unwrap_or(path).to_string_lossy().into_owned();
        let walk = WalkDir::new(&base).follow_links(true).min_depth(1).into_iter();
        let mut files = Vec::new();
        for entry in walk.filter_entry(|entry| !entry.file_type().is_dir() || selection.enters(&relative(entry.path())))
        {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    // What was deleted meanwhile is no loss. A broken link that could be data is.
                    let harmless = error.path().is_some_and(|path| {
                        let name = relative(path);
                        matches!(if_present(path.symlink_metadata()), Ok(None))
                            || !name.is_empty() && !selection.wants(&name) && !selection.enters(&name)
                    });
                    if harmless {
                        continue;
                    }
                    let cause = error.io_error().map(|cause| format!(": {cause}")).unwrap_or_default();
                    return Err(io::Error::other(format!("{error}{cause}")));
                }
            };
            let name = relative(entry.path());
            if !entry.file_type().is_file() || !selection.wants(&name) {
                continue;
            }
            if entry.path().to_str().is_none() {
                return Err(io::Error::other(format!("the name {name} is not UTF-8")));
            }
            if let Some(metadata) = if_present(fs::metadata(entry.path()))? {
                files.push(file_version(join(&selection.folder, &name), &metadata));
            }
        }
        Ok(Some(files))
    }

    pub fn stat(&self, path: &str) -> io::Result<Option<FileVersion>> {
        let metadata = if_present(fs::metadata(self.resolve(path)?))?;
        Ok(metadata.filter(Metadata::is_file).map(|metadata| file_version(path.to_owned(), &metadata)))
    }

    pub fn age(&self, path: &str) -> io::Result<Option<Duration>> {
        let modified = if_present(fs::metadata(self.resolve(path)?).and_then(|metadata| metadata.modified()))?;
        Ok(modified.map(|time| time.elapsed().unwrap_or_default()))
    }

    pub fn get(&self, path: &str) -> io::Result<Option<Bytes>> {
        Ok(if_present(fs::read(self.resolve(path)?))?.map(Bytes::from))
    }

    pub fn put(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let mut draft = self.draft(path, &scratch_name())?;
        draft.write_all(bytes)?;
        self.publish(draft, path)
    }

    pub fn create(&self, path: &str, bytes: &[u8]) -> io::Result<bool> {
        let mut draft = self.draft(path, &scratch_name())?;
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        let target = self.resolve(path)?;
        match draft.persist_noclobber(&target) {
            Ok(_) => sync_parent(&target).map(|()| true),
            Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => {
                Ok(self.get(path)?.is_some_and(|existing| existing == bytes))
            }
            Err(refused) => Err(refused.error),
        }
    }

    pub fn start_upload(&self, path: &str) -> io::Result<NamedTempFile> {
        self.draft(path, &upload_name(path))
    }

    pub fn abort_upload(&self, draft: NamedTempFile, path: &str) -> io::Result<()> {
        draft.close()?;
        self.prune(path)
    }

    pub fn publish(&self, draft: NamedTempFile, path: &str) -> io::Result<()> {
        draft.as_file().sync_all()?;
        let target = self.resolve(path)?;
        draft.persist(&target)?;
        sync_parent(&target)
    }

    pub fn rename(&self, from: &str, to: &str) -> io::Result<bool> {
        let (source, target) = (self.resolve(from)?, self.resolve(to)?);
        let renamed = source.try_exists()?
            && with_parent(&target, || match fs::rename(&source, &target) {
                Err(_) if !source.try_exists()? => Ok(false),
                result => result.map(|()| true),
            })?;
        if renamed {
            sync_parent(&target)?;
            self.prune(from)?;
        }
        Ok(renamed)
    }

    pub fn delete(&self, path: &str) -> io::Result<()> {
        let target = self.resolve(path)?;
        if_present(fs::remove_file(&target))?;
        if_present(fs::remove_file(target.with_file_name(upload_name(path))))?;
        self.prune(path)
    }

    /// A file beside `path` that is removed unless it is published.
    fn draft(&self, path: &str, name: &str) -> io::Result<NamedTempFile> {
        let draft = self.resolve(path)?.with_file_name(name);
        let file = with_parent(&draft, || File::create(&draft))?;
        Ok(NamedTempFile::from_parts(file, TempPath::try_from_path(draft)?))
    }

    /// Removes the folders that `removed` left empty, and makes the removal durable.
    fn prune(&self, removed: &str) -> io::Result<()> {
        let mut gone = removed;
        while let Some((folder, _)) = gone.rsplit_once('/')
            && fs::remove_dir(self.resolve(folder)?).is_ok()
        {
            gone = folder;
        }
        sync_parent(&self.resolve(gone)?)
    }
}

/// A program can set the modification time back, but not the change time.
pub fn file_version(path: String, metadata: &Metadata) -> FileVersion {
    let version =
        format!("{}.{:09}-{}.{:09}", metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec());
    FileVersion { path, size: metadata.len(), version }
}

pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}

/// Follows from the path, so that deleting the path also finds what a killed upload left.
fn upload_name(path: &str) -> String {
    format!(".syncform-{:016x}.partial", xxh3_64(split(path).1.as_bytes()))
}

/// Runs `make`, creating the folder of `path` when it is missing: a delete nearby may prune it at any moment.
fn with_parent<T>(path: &Path, make: impl Fn() -> io::Result<T>) -> io::Result<T> {
    for _ in 0..20 {
        match (make(), path.parent()) {
            (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => create_folder(parent)?,
            (result, _) => return result,
        }
    }
    make()
}

fn create_folder(folder: &Path) -> io::Result<()> {
    let missing: Vec<_> = folder.ancestors().take_while(|ancestor| !ancestor.exists()).collect();
    for folder in missing.into_iter().rev() {
        match fs::create_dir(folder) {
            Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => {}
            result => result.and_then(|()| sync_parent(folder))?,
        }
    }
    Ok(())
}

fn sync_parent(path: &Path) -> io::Result<()> {
    let parent = if_present(File::open(path.parent().unwrap_or(path)))?;
    parent.map_or(Ok(()), |folder| folder.sync_all())
}
