//! What a copy needs from the place it reads.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

use super::broker::Records;
use super::{Counts, Fault, values};
use crate::model::{ColumnShape, FileVersion, Fingerprint, Origin, Predicate, Reject};

/// A part of a source that is read as one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Split {
    File(FileVersion),
    /// A whole database table, which may be read over several connections.
    Table,
    /// Records that have been read from a topic already.
    Records(Arc<Records>),
}

#[derive(Clone, Debug, Default)]
pub struct ReadRequest {
    /// The columns to return, in this order, each read as the type it has here.
    pub columns: Vec<ColumnShape>,
    /// Rows that fail one of these may be left out. The caller filters again.
    pub filters: Vec<Predicate>,
    /// Rows after this many may be left out. Only set when there are no filters.
    pub limit: Option<usize>,
    /// How many connections may read one table: the pipeline's `channels`.
    pub channels: Option<usize>,
    /// Keeps values out of rejects.
    pub hide_values: bool,
}

pub trait Source: Send + Sync {
    /// Starts reading at once, a bounded way ahead of the caller. A file's rows arrive in line order.
    fn read(&self, split: &Split, request: &Arc<ReadRequest>) -> Pieces;
}

pub type Pieces = BoxStream<'static, Result<Piece, Fault>>;

pub enum Piece {
    /// Decoding is left to the caller, who spreads it over threads.
    Rows(Box<dyn FnOnce() -> Result<Rows, Fault> + Send>),
    /// The hashes of files that were read to their ends, each with its place among those read as one.
    Contents(Vec<(usize, Fingerprint)>),
}

pub struct Rows {
    pub batch: RecordBatch,
    pub origins: Origins,
    /// Rows that could not be read, and are not in `batch`.
    pub rejects: Vec<Reject>,
    pub empty_rows: u64,
    pub bytes: u64,
}

/// Where each row of a batch came from.
pub enum Origins {
    Lines { files: Vec<Portion>, lines: Vec<u64> },
    Keys { table: String, key: Vec<(String, ArrayRef)> },
    Numbers { of: String, numbers: Vec<u64> },
    Offsets { topic: String, places: Vec<(i32, i64)>, millis: Vec<Option<i64>> },
}

/// The rows that a batch has from one file.
pub struct Portion {
    /// The file's place among those read as one.
    pub place: usize,
    pub name: String,
    /// Where its rows end in the batch.
    pub end: usize,
    /// What has become of them so far.
    pub counts: Counts,
}

fn portion_of(files: &[Portion], row: usize) -> usize {
    files.partition_point(|file| file.end <= row)
}

impl Origins {
    pub fn files(&self) -> &[Portion] {
        if let Self::Lines { files, .. } = self { files } else { &[] }
    }

    /// Changes the counts of the row's file, if it has one.
    pub fn count(&mut self, row: usize, change: impl FnOnce(&mut Counts)) {
        if let Self::Lines { files, .. } = self {
            let portion = portion_of(files, row);
            change(&mut files[portion].counts);
        }
    }

    pub fn of(&self, row: usize) -> Origin {
        match self {
            Self::Lines { files, lines } => {
                Origin::Line { file: files[portion_of(files, row)].name.clone(), line: lines[row] }
            }
            Self::Numbers { of, numbers } => Origin::Row { of: of.clone(), number: numbers[row] },
            Self::Offsets { topic, places, .. } => {
                Origin::Offset { topic: topic.clone(), shard: places[row].0, offset: places[row].1 }
            }
            Self::Keys { table, key } => Origin::Key { table: table.clone(), key: values::describe_key(key, row) },
        }
    }
}
