//! What a writer takes.

use serde_json::Value;

use super::datahub_writer::TopicTarget;
use super::entry::Object;
use super::index_writer::IndexTarget;
use super::odps_writer::OdpsTarget;
use super::output::Output;
use super::rows::Kind;
use super::tablestore_writer::TablestoreTarget;
use crate::convert::draft::Reference;
use crate::model::Diagnostic;

pub enum Target<'a> {
    Index(IndexTarget<'a>),
    Odps(OdpsTarget<'a>),
    Tablestore(TablestoreTarget),
    Topic(TopicTarget<'a>),
    Database(DatabaseTarget),
    Text(Box<TextTarget>),
}

/// The summary and the detail of what a project's reader should know about a pipeline.
pub type Remark = (&'static str, String);

/// How one table is written.
pub struct Delivery {
    /// As attributes of a pipeline.
    pub settings: Value,
    pub remarks: Vec<Remark>,
}

impl From<Value> for Delivery {
    fn from(settings: Value) -> Self {
        Self { settings, remarks: Vec::new() }
    }
}

pub struct DatabaseTarget {
    pub tables: Vec<(Reference, Delivery)>,
    pub columns: Option<Vec<String>>,
    pub empty_text: EmptyText,
}

/// What a writer makes of empty text.
#[derive(Clone, Copy, PartialEq)]
pub enum EmptyText {
    Kept,
    NullInNumbers,
    /// In any column but one of bytes.
    Null,
}

impl EmptyText {
    pub fn if_asked(self, writer: Object, by_default: bool) -> Result<Self, Diagnostic> {
        Ok(if writer.flag("emptyAsNull", by_default)? { self } else { Self::Kept })
    }

    /// `stored` is the column's kind, if it is known.
    pub fn is_null_in(self, stored: Option<Kind>) -> bool {
        match self {
            Self::Kept => false,
            Self::NullInNumbers => stored.is_some_and(Kind::is_number),
            Self::Null => stored != Some(Kind::Bytes),
        }
    }
}

/// Files or the screen. Its table is declared once the fields are known.
pub struct TextTarget {
    pub schema: Reference,
    pub settings: Value,
    pub format: Option<String>,
    pub header: Option<Vec<String>>,
    pub date_pattern: Option<String>,
    /// Whether bytes are written as base64, and not as the text that they hold.
    pub encodes_bytes: bool,
    pub replaces: bool,
    pub output: Option<Output>,
}

impl From<TextTarget> for Target<'_> {
    fn from(target: TextTarget) -> Self {
        Self::Text(Box::new(target))
    }
}

impl TextTarget {
    pub fn new(schema: Reference, settings: Value) -> Self {
        let (format, header, date_pattern, encodes_bytes, replaces, output) = Default::default();
        Self { schema, settings, format, header, date_pattern, encodes_bytes, replaces, output }
    }
}
