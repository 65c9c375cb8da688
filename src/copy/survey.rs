//! Compares what a pipeline's sources hold with what its ledger says was loaded.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};

use super::reader::Member;
use super::{Copier, Listing};
use crate::model::{FileVersion, Fingerprint, Result};
use crate::stores::{Fault, Ledger, Unit};

const CONCURRENT_HASHES: usize = 8;

pub struct Survey {
    pub ledger: Ledger,
    /// By member, then by path.
    pub files: Vec<Surveyed>,
    pub windows_changed: bool,
    pub upstream: Option<Fingerprint>,
}

pub struct Surveyed {
    pub member: usize,
    pub file: FileVersion,
    pub key: Fingerprint,
    pub standing: Standing,
}

impl Surveyed {
    pub fn is_new(&self) -> bool {
        self.standing == Standing::New
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    New,
    Loaded,
    /// Loaded as the unit with this key, and since touched or relocated with its content unchanged.
    Touched(Fingerprint),
    Changed,
}

/// The key of the unit that stands for a whole query.
pub fn whole_key() -> Fingerprint {
    Fingerprint::of(&"query")
}

impl Copier {
    pub(super) fn file_key(&self, member: &Member, file: &FileVersion) -> Fingerprint {
        Fingerprint::of(&(self.stores.place(&member.endpoint.table.schema), &file.path))
    }

    pub(super) fn location(&self, member: &Member) -> Fingerprint {
        let table = &member.endpoint.table;
        let words = table.sql.as_ref().map(|sql| sql.split_whitespace().collect::<Vec<_>>().join(" "));
        let name = table.files.as_ref().map_or(&table.name, |files| &files.location);
        Fingerprint::of(&(self.stores.place(&table.schema), words.as_ref().unwrap_or(name)))
    }

    /// With `sources_settled` false, database sources are about to change and are not read.
    pub async fn survey(&self, ledger: Ledger, listing: &Listing, sources_settled: bool) -> Result<Survey, Fault> {
        let files = self.compare_files(&ledger, listing).await?;
        let has_cursor = self.job.pipeline.cursor.is_some();
        let windows_changed = has_cursor && (!sources_settled || self.windows_changed(&ledger.head.marks).await?);
        let upstream = if sources_settled && !has_cursor { self.upstream().await? } else { None };
        Ok(Survey { ledger, files, windows_changed, upstream })
    }

    /// Stands for the runs that have filled the database tables being read. Files speak for themselves.
    async fn upstream(&self) -> Result<Option<Fingerprint>, Fault> {
        let mut runs = Vec::new();
        for member in self.reader.members.iter().filter(|member| self.job.selection.inputs[member.input].is_fed) {
            if let Some(database) = self.stores.database(&member.endpoint.table.schema) {
                let heads = database.records(&member.endpoint.shape.name, &self.beside_state).heads().await?;
                let registered = &self.job.selection.inputs[member.input].registered_feeders;
                let heads = heads
                    .into_iter()
                    .filter(|(writer, _)| writer.period.is_none() && !registered.contains(&writer.pipeline));
                runs.extend(heads.map(|(_, head)| (head.run, head.unfinished)));
            }
        }
        runs.sort();
        Ok((!runs.is_empty()).then(|| Fingerprint::of(&runs)))
    }

    async fn compare_files(&self, ledger: &Ledger, listing: &Listing) -> Result<Vec<Surveyed>> {
        let mut files = Vec::with_capacity(listing.iter().flatten().map(Vec::len).sum());
        for (index, (member, listed)) in self.reader.members.iter().zip(listing).enumerate() {
            files.extend(listed.iter().flatten().map(|file| Surveyed {
                member: index,
                file: file.clone(),
                key: self.file_key(member, file),
                standing: Standing::New,
            }));
        }
        // Several members may hold the same file.
        if listing.len() > 1 {
            let mut keys = HashSet::new();
            files.retain(|file| keys.insert(file.key.clone()));
        }
        // Files that were loaded from a former location, by name.
        let locations: Vec<_> = self.reader.members.iter().map(|member| Some(self.location(member))).collect();
        let mut elsewhere: HashMap<_, _> =
            ledger.units.iter().filter(|(_, unit)| !locations.contains(&unit.location)).collect();
        if !elsewhere.is_empty() {
            let keys: HashSet<_> = files.iter().map(|file| &file.key).collect();
            elsewhere.retain(|key, _| !keys.contains(key));
        }
        let mut left_behind = HashMap::<&str, Vec<&Unit>>::new();
        for unit in elsewhere.into_values() {
            left_behind.entry(file_name(&unit.path)).or_default().push(unit);
        }

        let mut doubts = Vec::new();
        for (index, surveyed) in files.iter_mut().enumerate() {
            let file = &surveyed.file;
            let candidates = match ledger.units.get(&surveyed.key) {
                Some(unit) if (unit.size, &unit.version) == (file.size, &file.version) => {
                    let same_location = unit.location == locations[surveyed.member];
                    surveyed.standing =
                        if same_location { Standing::Loaded } else { Standing::Touched(unit.key.clone()) };
                    continue;
                }
                Some(unit) => {
                    surveyed.standing = Standing::Changed;
                    vec![unit]
                }
                None => {
                    let tail = self.below_location(surveyed.member, &file.path);
                    let namesakes = left_behind.get(file_name(&file.path)).into_iter().flatten().copied();
                    namesakes
                        .filter(|unit| ends_with_path(&unit.path, tail) || ends_with_path(&file.path, &unit.path))
                        .collect()
                }
            };
            let candidates: Vec<_> = candidates.into_iter().filter(|unit| unit.size == file.size).collect();
            doubts.extend((!candidates.is_empty()).then_some((index, candidates)));
        }

        let confirmations: Vec<_> =
            doubts.into_iter().map(|(index, candidates)| self.confirm(index, &files[index], candidates)).collect();
        let confirmed: Vec<_> = stream::iter(confirmations).buffered(CONCURRENT_HASHES).try_collect().await?;
        let mut taken = HashSet::new();
        for (index, key) in confirmed.into_iter().flatten().filter(|(_, key)| taken.insert(key.clone())) {
            files[index].standing = Standing::Touched(key);
        }
        Ok(files)
    }

    /// The candidate with the file's content, if there is one.
    async fn confirm(
        &self,
        index: usize,
        surveyed: &Surveyed,
        candidates: Vec<&Unit>,
    ) -> Result<Option<(usize, Fingerprint)>> {
        let hash = match &self.reader.members[surveyed.member].files {
            Some(table) if candidates.iter().any(|unit| unit.content.is_some()) => {
                Some(table.content_hash(&surveyed.file).await?)
            }
            _ => None,
        };
        let is_same = |unit: &&Unit| {
            if unit.content.is_some() { unit.content == hash } else { unit.version == surveyed.file.version }
        };
        Ok(candidates.into_iter().find(is_same).map(|unit| (index, unit.key.clone())))
    }

    /// The path without the folders that the table's `location` names.
    fn below_location<'a>(&self, member: usize, path: &'a str) -> &'a str {
        let location = self.reader.members[member].endpoint.table.files.as_ref().map_or("", |files| &files.location);
        let shared = location.split('/').zip(path.split('/')).take_while(|(named, actual)| named == actual);
        path.get(shared.map(|(folder, _)| folder.len() + 1).sum::<usize>()..).unwrap_or(file_name(path))
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn ends_with_path(path: &str, tail: &str) -> bool {
    path.strip_suffix(tail).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
}
