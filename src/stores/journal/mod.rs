//! A ledger kept among files: a log of numbered entries, each created only if its number is free.
//!
//! Creating an entry is the commit. The files that it names are published afterwards, by the
//! committer or by whoever comes next, and a `.done` marker then says that nothing is left to do.

mod contents;

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, MutexGuard};

use super::ledger::parse_record;
use super::{Amendment, Fault, Head, Ledger, Writer};
use crate::model::{Diagnostic, Fingerprint, Result};
use crate::objects::Objects;
use contents::Contents;
pub use contents::Entry;

const CONCURRENT_REQUESTS: usize = 16;
/// A log this long gets a snapshot, and another each time it has grown as much. Readers start from the latest.
const SNAPSHOT_ENTRIES: u64 = 128;

pub struct Journal {
    objects: Objects,
    /// The table's folder: empty, or ending in `/`.
    folder: String,
    contents: Mutex<Contents>,
}

impl Journal {
    pub const FOLDER: &str = "_syncform";

    pub fn new(objects: Objects, folder: String) -> Self {
        Self { objects, folder, contents: Mutex::default() }
    }

    /// The log of a target that cannot hold one, kept in the state's location.
    pub fn beside_state(state: &Objects, place: &str, table: &str) -> Self {
        Self::new(state.clone(), format!("checkpoints/{}/", Fingerprint::of(&(place, table))))
    }

    fn path(&self, number: u64, extension: &str) -> String {
        format!("{}{}/log/{number:010}.{extension}", self.folder, Self::FOLDER)
    }

    /// The log as it is stored now.
    pub async fn read(&self) -> Result<MutexGuard<'_, Contents>> {
        let mut contents = self.contents.lock().await;
        if contents.entries >= SNAPSHOT_ENTRIES && self.objects.stat(&self.snapshot_path()).await?.is_none() {
            *contents = Contents::default();
        }
        if contents.entries == 0
            && let Some(snapshot) = self.load(&self.snapshot_path()).await?
        {
            *contents = snapshot;
        }
        if contents.entries >= SNAPSHOT_ENTRIES {
            self.read_onwards(&mut contents).await?;
            return Ok(contents);
        }
        let listed = self.objects.list(&format!("{}{}/log", self.folder, Self::FOLDER)).await?;
        let names: BTreeSet<_> = listed.into_iter().map(|file| file.path).collect();
        let count = names.iter().filter(|name| name.ends_with(".json")).count() as u64;
        if count < contents.entries {
            *contents = Contents::default();
        }
        contents.unpublished.retain(|number, _| !names.contains(&self.path(*number, "done")));
        let unread = stream::iter(contents.entries + 1..=count);
        let mut entries = unread.map(|number| self.entry(number)).buffered(CONCURRENT_REQUESTS);
        while let Some(entry) = entries.try_next().await? {
            let done = names.contains(&self.path(contents.entries + 1, "done"));
            contents.replay(entry, done);
        }
        Ok(contents)
    }

    fn snapshot_path(&self) -> String {
        format!("{}{}/snapshot.json", self.folder, Self::FOLDER)
    }

    /// Catches up without listing the log, which may be long.
    async fn read_onwards(&self, contents: &mut Contents) -> Result<()> {
        while let Some(entry) = self.load(&self.path(contents.entries + 1, "json")).await? {
            contents.replay(entry, false);
        }
        for number in Vec::from_iter(contents.unpublished.keys().copied()) {
            if self.objects.stat(&self.path(number, "done")).await?.is_some() {
                contents.unpublished.remove(&number);
            }
        }
        Ok(())
    }

    /// The log as this process last saw it, which `append` brings up to date when it matters.
    pub async fn cached(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().await
    }

    async fn load<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        self.objects.get(path).await?.map(|json| parse_record(&json, &self.objects.url(path))).transpose()
    }

    async fn entry(&self, number: u64) -> Result<Entry> {
        let path = self.path(number, "json");
        self.load(&path).await?.ok_or_else(|| {
            let url = self.objects.url(&path);
            let detail = format!(
                "{url} is missing, but later entries exist. Restore it, and keep expiry rules away from this folder."
            );
            Diagnostic::error("Unreadable ledger", detail)
        })
    }

    /// Commits the entry that `make` derives from the log, deriving it again if another came first.
    pub async fn append(&self, make: impl Fn(&Contents) -> Result<Option<Entry>, Fault>) -> Result<(), Fault> {
        let mut contents = self.contents.lock().await;
        while let Some(entry) = make(&contents)? {
            let number = contents.entries + 1;
            let json = serde_json::to_vec(&entry).expect("entries have text keys");
            if self.objects.create(&self.path(number, "json"), json.into()).await? {
                contents.replay(entry, false);
                if number % SNAPSHOT_ENTRIES == 0 {
                    // The entry is committed, and the log can be read without a snapshot.
                    let snapshot = serde_json::to_vec(&*contents).expect("snapshots have text keys");
                    self.objects.put(&self.snapshot_path(), snapshot.into()).await.ok();
                }
                break;
            }
            contents.replay(self.entry(number).await?, false);
        }
        Ok(())
    }

    /// Carries out, in order, what committed entries say about files.
    pub async fn publish(&self) -> Result<()> {
        let mut contents = self.contents.lock().await;
        while let Some((&number, entry)) = contents.unpublished.first_key_value() {
            let inside = |path: &String| format!("{}{path}", self.folder);
            let renames: Vec<_> = entry.publish.iter().map(|(from, to)| (inside(from), inside(to))).collect();
            let removals: Vec<_> = entry.remove.iter().map(inside).collect();
            let rename = |(from, to): (String, String)| async move { self.objects.rename(&from, &to).await.map(drop) };
            stream::iter(renames).map(rename).buffer_unordered(CONCURRENT_REQUESTS).try_collect::<()>().await?;
            fail::fail_point!("files::after_publish");
            let remove = |path: String| async move { self.objects.delete(&path).await };
            stream::iter(removals).map(remove).buffer_unordered(CONCURRENT_REQUESTS).try_collect::<()>().await?;
            self.objects.put(&self.path(number, "done"), Default::default()).await?;
            contents.unpublished.remove(&number);
        }
        Ok(())
    }

    pub async fn heads(&self) -> Result<BTreeMap<Writer, Head>> {
        Ok(self.read().await?.ledgers.iter().map(|(writer, ledger)| (writer.clone(), ledger.head.clone())).collect())
    }

    pub async fn ledger(&self, writer: &Writer) -> Result<Ledger> {
        Ok(self.read().await?.ledgers.get(writer).cloned().unwrap_or_default())
    }

    pub async fn amend(&self, writer: &Writer, amendment: &Amendment) -> Result<(), Fault> {
        self.append(|contents| {
            if contents.head(writer).version + 1 != amendment.head.version {
                return Err(Fault::Superseded);
            }
            let (head, mut forget, record) =
                (amendment.head.clone(), amendment.forget.clone(), amendment.record.clone());
            let own = contents.ledgers.get(writer).filter(|_| amendment.forgets_all);
            forget.extend(own.into_iter().flat_map(|ledger| ledger.units.keys().cloned()));
            Ok(Some(Entry { head: Some(head), forget, record, ..Entry::by(writer) }))
        })
        .await
    }

    pub async fn rename_pipeline(&self, from: &Writer, to: &Writer) -> Result<(), Fault> {
        drop(self.read().await?);
        self.append(|contents| {
            let has_records = |pipeline| contents.ledgers.keys().any(|writer| writer.is_same_pipeline(pipeline));
            Ok((has_records(from) && !has_records(to))
                .then(|| Entry { renamed_from: Some(from.clone()), ..Entry::by(to) }))
        })
        .await
    }

    /// Makes every writer that wrote rows start over, if `is_empty` finds that they are gone.
    pub async fn restart_if(&self, is_empty: impl Future<Output = Result<bool, Fault>>) -> Result<(), Fault> {
        let (mut seen, writers) = {
            let contents = self.read().await?;
            let wrote = contents.ledgers.iter().filter(|(_, ledger)| ledger.wrote() && !contents.is_publishing());
            (contents.entries, wrote.map(|(writer, _)| writer.clone()).collect::<Vec<_>>())
        };
        if writers.is_empty() || !is_empty.await? {
            return Ok(());
        }
        for writer in &writers {
            self.append(|contents| {
                // An entry made since the check may have brought rows.
                let ledger = contents.ledgers.get(writer).filter(|_| contents.entries == seen).ok_or(Fault::Busy)?;
                let forget = ledger.units.keys().cloned().collect();
                Ok(Some(Entry { head: Some(ledger.head.restarted()), forget, ..Entry::by(writer) }))
            })
            .await?;
            seen += 1;
        }
        Ok(())
    }
}
