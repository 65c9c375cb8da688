//! Finds the values that a store would alter.

mod spelling;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::{Float32Type, Float64Type};

pub use spelling::{exceeds_double, fraction_digits, json_tokens, plain_digits, repeats_a_key, same_number};

use super::Refusal;
use crate::cast::{BadValue, Printer};
use crate::model::ColumnType;

pub fn refusals(column: &str, bad: impl IntoIterator<Item = BadValue>) -> impl Iterator<Item = Refusal> {
    bad.into_iter().map(move |BadValue { row, reason }| Refusal { row, column: Some(column.to_owned()), reason })
}

/// The rows that are not NULL and are bad.
pub fn rows(values: &ArrayRef, reason: &str, mut is_bad: impl FnMut(usize) -> bool) -> Vec<BadValue> {
    let bad = (0..values.len()).filter(|row| values.is_valid(*row) && is_bad(*row));
    bad.map(|row| BadValue { row, reason: reason.to_owned() }).collect()
}

pub fn texts(values: &ArrayRef, reason: &str, is_bad: impl Fn(&str) -> bool) -> Vec<BadValue> {
    values.as_string_opt::<i32>().map_or_else(Vec::new, |texts| rows(values, reason, |row| is_bad(texts.value(row))))
}

pub fn floats(values: &ArrayRef, reason: &str, is_bad: impl Fn(f64) -> bool) -> Vec<BadValue> {
    match (values.as_primitive_opt::<Float32Type>(), values.as_primitive_opt::<Float64Type>()) {
        (Some(floats), _) => rows(values, reason, |row| is_bad(floats.value(row).into())),
        (_, Some(doubles)) => rows(values, reason, |row| is_bad(doubles.value(row))),
        _ => Vec::new(),
    }
}

/// Judges values by their canonical text.
pub fn printed(values: &ArrayRef, reason: &str, is_bad: impl Fn(&str) -> bool) -> Vec<BadValue> {
    let (printer, mut text) = (Printer::new(values), Vec::new());
    rows(values, reason, |row| {
        text.clear();
        printer.print(row, &mut text);
        is_bad(&String::from_utf8_lossy(&text))
    })
}

/// Whether every database orders values of this type as Syncform does.
pub fn is_ordered_alike(column_type: &ColumnType) -> bool {
    use ColumnType::{Boolean, Date, DateTime, Decimal, Instant, Integer, Time};
    matches!(
        column_type,
        Boolean | Integer { .. } | Decimal { .. } | Date | Time { .. } | DateTime { .. } | Instant { .. }
    )
}
