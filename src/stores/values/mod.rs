//! Makes arrays and batches, and spells their values as canonical text.

mod predicates;

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use datafusion::arrow::datatypes::{Field, Schema};

pub use predicates::satisfying;

use super::{Refusal, screen};
use crate::cast::{self, ColumnBuilder, Printer, Rules};
use crate::formats::{self, Layout};
use crate::model::{ColumnShape, ColumnType};

pub fn text(array: &dyn Array, row: usize) -> Option<String> {
    array.is_valid(row).then(|| Printer::new(array).text(row))
}

/// An array of one value, or the reason why the text is not one.
pub fn parse(text: &str, column_type: &ColumnType, rules: &Rules) -> Result<ArrayRef, String> {
    let mut builder = ColumnBuilder::new(column_type, rules, 1);
    builder.push_text(text)?;
    Ok(builder.finish())
}

/// The one spelling that all spellings of a value share.
pub fn canonical(spelling: &str, column_type: &ColumnType, rules: &Rules) -> Result<String, String> {
    Ok(text(&parse(spelling, column_type, rules)?, 0).unwrap_or_default())
}

/// `id = 7, day = 2026-03-01`.
pub fn describe_key(key: &[(String, ArrayRef)], row: usize) -> String {
    let part =
        |(name, values): &(String, ArrayRef)| format!("{name} = {}", text(values, row).as_deref().unwrap_or("NULL"));
    key.iter().map(part).collect::<Vec<_>>().join(", ")
}

/// A batch of nullable columns, which may have none.
pub fn batch<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef)>, rows: usize) -> RecordBatch {
    let (fields, arrays): (Vec<_>, Vec<_>) =
        columns.into_iter().map(|(name, array)| (Field::new(name, array.data_type().clone(), true), array)).unzip();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)
        .expect("every column has the batch's length")
}

/// The wanted columns, in their order. `missing` makes those that the batch lacks.
pub fn with_columns(rows: RecordBatch, wanted: &[ColumnShape], missing: impl Fn(&str) -> ArrayRef) -> RecordBatch {
    let names = wanted.iter().map(|column| column.name.as_str());
    if names.clone().eq(rows.schema_ref().fields().iter().map(|field| field.name())) {
        return rows;
    }
    batch(
        names.map(|name| (name, rows.column_by_name(name).cloned().unwrap_or_else(|| missing(name)))),
        rows.num_rows(),
    )
}

/// The columns of a file or a record. Those that the batch lacks are NULL.
pub fn laid_out(layout: &Layout, rows: &RecordBatch) -> RecordBatch {
    let columns = layout.fields.iter().map(|field| {
        let nulls = || new_null_array(&cast::arrow_type(&field.column_type), rows.num_rows());
        (field.name.as_str(), rows.column_by_name(&field.name).cloned().unwrap_or_else(nulls))
    });
    batch(columns, rows.num_rows())
}

/// The rows that a file or a record could not give back unchanged.
pub fn unwritable(layout: &Layout, rows: &RecordBatch) -> Vec<Refusal> {
    let unwritable = formats::unwritable(layout, &laid_out(layout, rows)).into_iter();
    unwritable.flat_map(|(field, bad)| screen::refusals(&layout.fields[field].name, [bad])).collect()
}
