//! File formats: bytes to Arrow batches and back. Synchronous, and unaware of where files are kept.

mod cells;
mod chunk;
mod columnar;
mod compression;
mod delimited;
mod discover;
mod encoding;
mod guess;
mod header;
mod input;
mod json;
mod json_syntax;
mod names;
mod orc;
mod parquet;
mod rows;
mod split;
#[cfg(test)]
mod tests;
mod text_writer;
mod unwritable;
mod writer;

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use chrono_tz::Tz;
use datafusion::arrow::array::RecordBatch;

pub use chunk::{Chunk, decode};
pub use columnar::is_guarding_against_panics;
pub use discover::{discover, guess_format};
pub use json::read_json_records;
pub use rows::{Column as RowColumn, read_rows};
pub use unwritable::unwritable;
pub use writer::{Writer, extension};

use crate::cast::Rules;
use crate::model::{ColumnType, Format, FormatKind, Reject, Result};
use rows::Source;

/// About how much data one chunk holds.
const CHUNK_BYTES: usize = 1 << 20;

/// A stored file. Text formats read it once, in order from 0 to the end, in blocks of at most 1 MiB.
pub trait RandomAccess: Send + Sync {
    fn size(&self) -> u64;
    /// Blocks until the whole range is read.
    fn read(&self, range: Range<u64>) -> std::io::Result<Bytes>;
}

impl RandomAccess for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read(&self, range: Range<u64>) -> std::io::Result<Bytes> {
        Ok(self.slice(range.start as usize..range.end as usize))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    pub column_type: ColumnType,
    pub date_format: Option<String>,
    pub sensitive: bool,
    pub not_null: bool,
}

impl Field {
    pub fn new(name: impl Into<String>, column_type: ColumnType) -> Self {
        Self { name: name.into(), column_type, ..Self::default() }
    }

    /// Whether a blank field can be a value. Where it cannot, it is NULL.
    fn holds_blank(&self) -> bool {
        match &self.column_type {
            ColumnType::Text { .. } | ColumnType::Binary { .. } | ColumnType::Set(_) | ColumnType::Native => true,
            ColumnType::Enum(members) => members.iter().any(|member| member.trim_ascii().is_empty()),
            _ => false,
        }
    }

    fn is_number(&self) -> bool {
        use ColumnType::*;
        matches!(self.column_type, Integer { .. } | Float | Double | Decimal { .. } | Numeric)
    }
}

/// What a table's files hold. Partition columns are not in it.
#[derive(Clone, Debug)]
pub struct Layout {
    pub format: Format,
    pub fields: Vec<Field>,
    pub time_zone: Tz,
}

impl Layout {
    /// The projection of those of the names that are fields.
    pub fn positions_of<'a>(&self, names: impl Iterator<Item = &'a str>) -> Arc<[usize]> {
        names.filter_map(|name| self.fields.iter().position(|field| field.name == name)).collect()
    }

    fn rules(&self, field: &Field) -> Rules {
        Rules {
            time_zone: self.time_zone,
            date_format: field.date_format.clone(),
            decimal_mark: self.format.decimal_mark,
            sensitive: field.sensitive,
        }
    }

    /// Whether several blank fields are a row with nothing in it, as one is.
    fn blanks_make_empty_row(&self) -> bool {
        self.format.kind == FormatKind::Csv && !self.format.lenient
    }

    /// Whether a row with nothing in it is data, and not a gap between rows.
    fn keeps_empty_rows(&self) -> bool {
        match self.format.kind {
            FormatKind::Text => matches!(&self.fields[..], [only] if only.holds_blank()),
            _ => self.format.keep_empty_rows,
        }
    }
}

type Chunks = Box<dyn Iterator<Item = Result<Chunk>> + Send>;

#[derive(Debug)]
pub struct Decoded {
    /// The projected fields, all nullable, without the bad rows.
    pub batch: RecordBatch,
    /// Each row's first physical line, or its row number in `json`, `parquet` and `orc`.
    pub lines: Vec<u64>,
    /// One for each bad row, in order.
    pub rejects: Vec<Reject>,
    pub empty_rows: u64,
    /// Its share of the stored files.
    pub bytes: u64,
}

/// Cuts a file into at least one chunk. The iterator does only the work that must happen in order, and ends after
/// an error. `projection` holds indexes into the layout's fields.
pub fn read(layout: Arc<Layout>, projection: Arc<[usize]>, name: &str, file: Arc<dyn RandomAccess>) -> Result<Chunks> {
    let source = Arc::new(Source { layout, projection, name: name.to_owned() });
    match source.layout.format.kind {
        FormatKind::Text | FormatKind::Csv => delimited::read(source, file),
        FormatKind::Jsonl | FormatKind::Json => json::read(source, file),
        FormatKind::Parquet => columnar::read::<parquet::Parquet>(source, file),
        FormatKind::Orc => columnar::read::<orc::Orc>(source, file),
    }
}
