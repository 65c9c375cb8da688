//! Gathers one batch's rows and rejects, whatever the format.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{concat, filter_record_batch};
use datafusion::arrow::datatypes::{self, Schema};

use super::{Decoded, Field, Layout};
use crate::cast::{ColumnBuilder, arrow_type};
use crate::model::{ColumnType, FormatKind, Origin, Reject, Result};

pub const NULL_REASON: &str = "the value is NULL, and the column is not nullable";

/// One file, and what is wanted from it.
pub struct Source {
    pub layout: Arc<Layout>,
    pub projection: Arc<[usize]>,
    pub name: String,
}

impl Source {
    /// The projected fields.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.projection.iter().map(|index| &self.layout.fields[*index])
    }

    fn reject(&self, line: u64, field: Option<&Field>, reason: String) -> Reject {
        let origin = match self.layout.format.kind {
            FormatKind::Text | FormatKind::Csv | FormatKind::Jsonl => Origin::Line { file: self.name.clone(), line },
            FormatKind::Json | FormatKind::Parquet | FormatKind::Orc => {
                Origin::Row { of: self.name.clone(), number: line }
            }
        };
        Reject { origin, column: field.map(|field| field.name.clone()), reason }
    }
}

/// Reads records that the caller takes apart: at most `records` of them, in `bytes` of text.
pub fn read_rows(
    layout: Arc<Layout>,
    projection: Arc<[usize]>,
    records: usize,
    bytes: usize,
    fill: impl FnOnce(&mut Rows<'_>),
) -> Decoded {
    let source = Source { layout, projection, name: String::new() };
    let mut rows = Rows::new(&source, records, bytes);
    fill(&mut rows);
    rows.finish()
}

/// How many good and bad rows some records gave.
pub struct Yield {
    pub rows: usize,
    pub rejected: usize,
}

/// Rows that are built a value at a time, or else all of arrays.
pub struct Rows<'a> {
    source: &'a Source,
    columns: Vec<Column<'a>>,
    /// `None` for a row that was pushed and then rejected.
    lines: Vec<Option<u64>>,
    rejects: Vec<Reject>,
    pub empty_rows: u64,
}

/// Each of its pushes adds one value, which is null if it fails.
pub struct Column<'a> {
    pub field: &'a Field,
    /// In the layout's fields.
    pub index: usize,
    pub holds_blank: bool,
    is_binary: bool,
    builder: ColumnBuilder,
    arrays: Vec<ArrayRef>,
}

impl<'a> Rows<'a> {
    /// For at most `records` records in `bytes` of text.
    pub fn new(source: &'a Source, records: usize, bytes: usize) -> Self {
        let capacity = records.min(bytes / source.projection.len().max(1));
        let column = |(index, field): (&usize, &'a Field)| Column {
            field,
            index: *index,
            holds_blank: field.holds_blank(),
            is_binary: matches!(field.column_type, ColumnType::Binary { .. }),
            builder: ColumnBuilder::new(&field.column_type, &source.layout.rules(field), capacity),
            arrays: Vec::new(),
        };
        let columns = source.projection.iter().zip(source.fields()).map(column).collect();
        Self { source, columns, lines: Vec::with_capacity(capacity), rejects: Vec::new(), empty_rows: 0 }
    }

    /// Turns to another file of the same layout and projection, whose rows `add` pushes.
    pub fn add_from(&mut self, source: &'a Source, add: impl FnOnce(&mut Self) -> Result<()>) -> Result<Yield> {
        let (lines, rejects) = (self.lines.len(), self.rejects.len());
        self.source = source;
        add(self)?;
        Ok(Yield { rows: self.lines[lines..].iter().flatten().count(), rejected: self.rejects.len() - rejects })
    }

    /// An array for each column. A row whose line is `None` must have been rejected.
    pub fn push_arrays(&mut self, arrays: Vec<ArrayRef>, lines: impl Iterator<Item = Option<u64>>) {
        self.columns.iter_mut().zip(arrays).for_each(|(column, array)| column.arrays.push(array));
        self.lines.extend(lines);
    }

    /// `push` must push to the column exactly once. The first failure rejects the row.
    #[inline]
    pub fn push(&mut self, line: u64, mut push: impl FnMut(&mut Column) -> Result<(), String>) {
        let mut good = true;
        for column in &mut self.columns {
            if let Err(reason) = push(column)
                && std::mem::take(&mut good)
            {
                self.rejects.push(self.source.reject(line, Some(column.field), reason));
            }
        }
        self.lines.push(good.then_some(line));
    }

    /// Rejects a record that has no values to push.
    pub fn reject(&mut self, line: u64, reason: String) {
        self.reject_at(line, None, reason);
    }

    pub fn reject_at(&mut self, line: u64, field: Option<&Field>, reason: String) {
        self.rejects.push(self.source.reject(line, field, reason));
    }

    pub fn finish(self) -> Decoded {
        let Self { source, columns, lines, rejects, empty_rows } = self;
        let field = |field: &Field| datatypes::Field::new(&field.name, arrow_type(&field.column_type), true);
        let schema = Arc::new(Schema::new(source.fields().map(field).collect::<Vec<_>>()));
        let columns = columns.into_iter().map(Column::finish).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(lines.len()));
        let mut batch = RecordBatch::try_new_with_options(schema, columns, &options)
            .expect("each column has its field's type and one value for each row");
        if !rejects.is_empty() {
            let good = BooleanArray::from(lines.iter().map(Option::is_some).collect::<Vec<_>>());
            batch = filter_record_batch(&batch, &good).expect("the filter is as long as the batch");
        }
        Decoded { batch, lines: lines.into_iter().flatten().collect(), rejects, empty_rows, bytes: 0 }
    }
}

impl Column<'_> {
    #[inline]
    pub fn push_null(&mut self) -> Result<(), String> {
        self.builder.push_null();
        if self.field.not_null { Err(NULL_REASON.into()) } else { Ok(()) }
    }

    #[inline]
    pub fn push_text(&mut self, text: &str) -> Result<(), String> {
        if self.is_binary { self.push_base64(text) } else { self.builder.push_text(text) }
    }

    pub fn refuse(&mut self, text: &str, flaw: &str) -> Result<(), String> {
        Err(self.builder.refuse(text, flaw))
    }

    fn finish(self) -> ArrayRef {
        if self.arrays.is_empty() {
            return self.builder.finish();
        }
        concat(&self.arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>()).expect("each array has the field's type")
    }

    fn push_base64(&mut self, text: &str) -> Result<(), String> {
        match BASE64_STANDARD.decode(text.trim_ascii()) {
            Ok(bytes) => self.builder.push_bytes(&bytes),
            Err(_) => self.refuse(text, "is not base64, which is how text files hold a binary column"),
        }
    }
}
