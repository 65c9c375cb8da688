//! The files of a table: where they are, and how they are written.

use serde::{Deserialize, Serialize};

use super::is_default;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileSet {
    /// A prefix, file or glob under the schema's location, with no leading `/` and no `..`.
    pub location: String,
    pub format: Format,
    /// Columns whose values are in `name=value/` folders, outermost first, and not in the files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partition_by: Vec<String>,
    /// A folder is read only once it has a file of this name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ready_file: Option<String>,
    /// A written file is closed when it reaches this many bytes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_file_size: Option<u64>,
}

impl FileSet {
    pub fn at(location: &str) -> Self {
        let (format, partition_by, ready_file, max_file_size) = Default::default();
        Self { location: location.to_owned(), format, partition_by, ready_file, max_file_size }
    }
}

/// A `format` block. `None` takes the kind's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Format {
    pub kind: FormatKind,
    #[serde(skip_serializing_if = "is_default")]
    pub delimiter: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub null_text: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub skip_lines: u64,
    /// A label that `encoding_rs` knows.
    #[serde(skip_serializing_if = "is_default")]
    pub encoding: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub compression: Option<Compression>,
    /// `.` or `,`.
    #[serde(skip_serializing_if = "is_default")]
    pub decimal_mark: Option<char>,
    #[serde(skip_serializing_if = "is_default")]
    pub header: Option<bool>,
    /// CSV only, as are the rest. One ASCII character, as is `escape`.
    #[serde(skip_serializing_if = "is_default")]
    pub quote: Option<char>,
    #[serde(skip_serializing_if = "is_default")]
    pub escape: Option<char>,
    #[serde(skip_serializing_if = "is_default")]
    pub keep_empty_rows: bool,
    /// Quotes only group: they neither tell empty text from NULL, nor count inside a field.
    #[serde(skip_serializing_if = "is_default")]
    pub lenient: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub trim: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub ignore_extra_fields: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FormatKind {
    #[default]
    Text,
    Csv,
    Jsonl,
    Json,
    Parquet,
    Orc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    None,
    Gzip,
    Zstd,
    Bzip2,
    Xz,
}

/// One version of one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileVersion {
    /// Relative to the schema's location, with `/` between folders.
    pub path: String,
    pub size: u64,
    /// An ETag, or a local file's change times. The content may be the same although this differs.
    pub version: String,
}
