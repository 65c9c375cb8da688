//! Finds the values that an index would round, cut or pass over.

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{ArrowPrimitiveType, Float16Type, TimestampMicrosecondType};
use serde_json::Value;

use super::document::{Encoder, Field, Operation, is_structure};
use super::inspect::LiveIndex;
use super::types::FieldType;
use crate::cast::{BadValue, Converted, Rules};
use crate::model::ColumnType;
use crate::stores::screen::{self, exceeds_double, floats, json_tokens, rows, texts};
use crate::stores::{Refusal, values};

const MAX_ID_BYTES: usize = 512;

type Half = <Float16Type as ArrowPrimitiveType>::Native;

/// What the columns' types alone can tell.
pub fn refuse(encoder: &Encoder, batch: &RecordBatch) -> Vec<Refusal> {
    let columns = encoder.localized(batch);
    let mut refusals = Vec::new();
    for (field, Converted { array, bad }) in encoder.fields.iter().zip(&columns) {
        refusals.extend(screen::refusals(&field.column.name, bad.clone()));
        refusals.extend(screen::refusals(&field.column.name, inexact(field, array)));
        if encoder.operation == Operation::Update && field.may_hold_json() {
            let reason = "the JSON has a number that the server would round when it updates some fields of a document";
            let is_rounded = |json: &str| {
                (field.column.column_type == ColumnType::Json || is_structure(json.as_bytes())) && has_long_number(json)
            };
            refusals.extend(screen::refusals(&field.column.name, texts(array, reason, is_rounded)));
        }
    }
    if let Some(&first) = encoder.key.first() {
        let (cells, mut id) = (encoder.cells(&columns), Vec::new());
        let reason = format!("the key makes an id that is empty or longer than {MAX_ID_BYTES} bytes");
        let unusable = rows(&columns[first].array, &reason, |row| {
            encoder.id(&cells, row, &mut id);
            !(1..=MAX_ID_BYTES).contains(&id.len())
        });
        refusals.extend(screen::refusals(&encoder.fields[first].column.name, unusable));
    }
    refusals
}

/// Text beyond a field's `ignore_above`, which no search would find.
pub fn ignored(encoder: &Encoder, index: &LiveIndex, batch: &RecordBatch) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    for (field, array) in encoder.fields.iter().zip(batch.columns()) {
        let Some(limit) = index.ignore_above(&field.column.name) else { continue };
        let is_long = |text: &str| text.len() as u64 > limit && text.encode_utf16().count() as u64 > limit;
        let reason = format!("the text is longer than the field's ignore_above of {limit}, so no search would find it");
        let bad = rows(array, &reason, |row| {
            let text = values::text(array, row).unwrap_or_default();
            match field.column.column_type {
                ColumnType::Json => serde_json::from_str(&text).is_ok_and(|json| has_text(&json, &is_long)),
                _ => is_long(&text),
            }
        });
        refusals.extend(screen::refusals(&field.column.name, bad));
    }
    refusals
}

fn inexact(field: &Field, array: &ArrayRef) -> Vec<BadValue> {
    let mut bad = floats(array, "an index cannot hold NaN or infinity", |value| !value.is_finite());
    bad.extend(match &field.field_type {
        Some(FieldType { name, item: Some(item), .. }) => {
            texts(array, &format!("the value is not a JSON array that fits {name}"), |json| !is_array_of(item, json))
        }
        Some(field_type) if field_type.kind() == "half_float" => {
            floats(array, "a half_float would round the value", |value| Half::from_f64(value).to_f64() != value)
        }
        Some(field_type) if field_type.kind() == "date_nanos" => {
            let reason = "a field with microseconds holds the years 1970 to 2262; one of 3 digits, such as timestamptz(3), holds any";
            let Some(micros) = array.as_primitive_opt::<TimestampMicrosecondType>() else { return bad };
            rows(array, reason, |row| !(0..=i64::MAX / 1000).contains(&micros.value(row)))
        }
        _ => Vec::new(),
    });
    bad
}

fn is_array_of(item_type: &ColumnType, json: &str) -> bool {
    let holds = |text: &str| values::parse(text, item_type, &Rules::default()).is_ok();
    let fits = |item: &Value| match (item, item_type) {
        (Value::Null, _) | (_, ColumnType::Native) | (Value::Bool(_), ColumnType::Boolean) => true,
        (Value::String(text), ColumnType::Text { .. }) => holds(text),
        (Value::Number(number), ColumnType::Integer { .. }) => !number.is_f64() && holds(&number.to_string()),
        (Value::Number(number), ColumnType::Float | ColumnType::Double) => holds(&number.to_string()),
        _ => false,
    };
    serde_json::from_str::<Vec<Value>>(json).is_ok_and(|items| items.iter().all(fits))
}

fn has_text(json: &Value, is_wanted: &impl Fn(&str) -> bool) -> bool {
    match json {
        Value::String(text) => is_wanted(text),
        Value::Array(items) => items.iter().any(|item| has_text(item, is_wanted)),
        Value::Object(members) => members.values().any(|member| has_text(member, is_wanted)),
        _ => false,
    }
}

/// An update reads every number that is not whole as a double.
fn has_long_number(json: &str) -> bool {
    json_tokens(json).any(|token| token.contains(['.', 'e', 'E']) && exceeds_double(token))
}
