//! A journal's entries, and what they come to when replayed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::{Fingerprint, Kind, Result, is_default};
use crate::stores::{Fault, Head, Ledger, Unit, Writer};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub writer: Writer,
    /// Takes over this pipeline's records, of every period, and does nothing else.
    #[serde(default, skip_serializing_if = "is_default")]
    pub renamed_from: Option<Writer>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub head: Option<Head>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub forget: Vec<Fingerprint>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub record: Vec<Unit>,
    /// Hidden files, and the names that they get. Paths start at the table's folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub publish: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub remove: Vec<String>,
}

impl Entry {
    pub fn by(writer: &Writer) -> Self {
        let (forget, record, publish, remove) = Default::default();
        Self { writer: writer.clone(), renamed_from: None, head: None, forget, record, publish, remove }
    }

    fn moves_files(&self) -> bool {
        !self.publish.is_empty() || !self.remove.is_empty()
    }
}

/// The log, replayed.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contents {
    pub(super) entries: u64,
    #[serde(with = "pairs")]
    pub(super) ledgers: BTreeMap<Writer, Ledger>,
    /// The published files of each pipeline, whatever their period. A connector never replaces its own.
    #[serde(with = "pairs")]
    files: BTreeMap<Writer, BTreeSet<String>>,
    pub(super) unpublished: BTreeMap<u64, Entry>,
}

/// A map whose keys are not text, as a list of pairs.
mod pairs {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Writer;

    pub fn serialize<S: Serializer, T: Serialize>(map: &BTreeMap<Writer, T>, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(map)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
        from: D,
    ) -> Result<BTreeMap<Writer, T>, D::Error> {
        Vec::deserialize(from).map(BTreeMap::from_iter)
    }
}

fn owner(writer: &Writer) -> Writer {
    Writer::new(&writer.state, &writer.pipeline)
}

impl Contents {
    pub fn head(&self, writer: &Writer) -> Head {
        self.ledgers.get(writer).map(|ledger| ledger.head.clone()).unwrap_or_default()
    }

    /// The writer's files, with those whose removal is committed but not carried out.
    pub fn files(&self, writer: &Writer) -> impl Iterator<Item = &String> {
        self.files
            .get(&owner(writer))
            .into_iter()
            .flatten()
            .chain(self.unpublished.values().flat_map(|entry| &entry.remove))
    }

    pub fn is_publishing(&self) -> bool {
        !self.unpublished.is_empty()
    }

    /// Those of `units` that are recorded, provided that the head still has this version.
    pub fn finished(&self, writer: &Writer, version: u64, units: &[Unit]) -> Result<Vec<Unit>, Fault> {
        let ledger = self.ledgers.get(writer).filter(|it| it.head.version == version).ok_or(Fault::Superseded)?;
        Ok(units.iter().filter_map(|unit| ledger.units.get(&unit.key)).cloned().collect())
    }

    pub(super) fn replay(&mut self, entry: Entry, done: bool) {
        self.entries += 1;
        if !done && entry.moves_files() {
            self.unpublished.insert(self.entries, Entry { record: Vec::new(), ..entry.clone() });
        }
        if let Some(from) = &entry.renamed_from {
            let rename = |(writer, ledger): (Writer, Ledger)| {
                (if writer.is_same_pipeline(from) { writer.renamed(&entry.writer) } else { writer }, ledger)
            };
            self.ledgers = std::mem::take(&mut self.ledgers).into_iter().map(rename).collect();
            let files = self.files.remove(&owner(from)).unwrap_or_default();
            self.files.insert(owner(&entry.writer), files);
            return;
        }
        let files = self.files.entry(owner(&entry.writer)).or_default();
        files.extend(entry.publish.into_values().filter(|_| entry.writer.pipeline.kind != Kind::Connector));
        for path in &entry.remove {
            files.remove(path);
        }
        let ledger = self.ledgers.entry(entry.writer).or_default();
        if let Some(head) = entry.head {
            ledger.head = head;
        }
        for key in &entry.forget {
            ledger.units.remove(key);
        }
        ledger.units.extend(entry.record.into_iter().map(|unit| (unit.key.clone(), unit)));
    }
}
