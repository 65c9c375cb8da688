//! Rows as a record's values, and back. A TUPLE has the text of each field, in the topic's order.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use chrono::{DateTime, SecondsFormat};
use chrono_tz::Tz;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::TimestampMicrosecondType;
use prost::Message;

use super::fields::{in_record_order, is_raw, is_timestamp};
use super::wire::{Values, push_value};
use crate::cast::{self, BadValue, Converted, Printer, Rules};
use crate::formats::{self, Decoded};
use crate::model::{ColumnShape, ColumnType};
use crate::stores::broker::{self, Records};
use crate::stores::screen::{self, rows};
use crate::stores::{Delivery, Endpoint, ReadRequest, Refusal};

const MAX_STRING_BYTES: usize = 2 << 20;
/// What DataHub's SDK takes for a TIMESTAMP: the years 1 to 9999, but for the last eight hours.
const TIMESTAMPS: std::ops::RangeInclusive<i64> = -62_135_798_400_000_000..=253_402_271_999_000_000;

pub fn decode(topic: &Endpoint, records: &Records, request: &ReadRequest, time_zone: Tz) -> Decoded {
    let layout = broker::layout(topic, in_record_order(&topic.shape), time_zone, request.hide_values);
    let projection = layout.positions_of(request.columns.iter().map(|column| column.name.as_str()));
    let (bytes, ranges) = records.values();
    let (bytes, mut values) = (Bytes::copy_from_slice(bytes), Values::default());
    formats::read_rows(layout.into(), projection, ranges.len(), bytes.len(), |rows| {
        for (line, range) in (0..).zip(ranges) {
            values.clear();
            if values.merge(bytes.slice(range)).is_err() {
                rows.reject(line, "the record is not a list of values".to_owned());
                continue;
            }
            // A record that is older than a field lacks it.
            rows.push(line, |column| match values.fields.get(column.index).and_then(|value| value.bytes.as_ref()) {
                Some(value) => push(column, value),
                None => column.push_null(),
            });
        }
    })
}

fn push(column: &mut formats::RowColumn<'_>, value: &[u8]) -> Result<(), String> {
    let Ok(text) = str::from_utf8(value) else {
        return column.refuse(&String::from_utf8_lossy(value), "is not UTF-8 text");
    };
    match &column.field.column_type {
        // As in DataHub's SDK.
        kind if text.is_empty() && (kind.is_number() || is_timestamp(kind) || *kind == ColumnType::Boolean) => {
            column.push_null()
        }
        kind if is_timestamp(kind) => match text.parse().ok().and_then(DateTime::from_timestamp_micros) {
            Some(time) => column.push_text(&time.to_rfc3339_opts(SecondsFormat::Micros, true)),
            None => column.refuse(text, "is not a time in microseconds since 1970"),
        },
        _ => column.push_text(text),
    }
}

pub struct Encoder {
    columns: Vec<ColumnShape>,
    /// For each of the topic's fields, its place among the columns, if it is written.
    places: Vec<Option<usize>>,
    is_raw: bool,
    rules: Rules,
}

impl Encoder {
    pub fn new(delivery: &Delivery, time_zone: Tz) -> Self {
        let (shape, columns) = (&delivery.target.shape, delivery.columns.clone());
        let place = |field: &ColumnShape| columns.iter().position(|column| column.name == field.name);
        let rules = Rules { time_zone, sensitive: delivery.hide_values, ..Rules::default() };
        Self { places: in_record_order(shape).map(place).collect(), is_raw: is_raw(shape), columns, rules }
    }

    /// The columns as they are sent: a time with no offset is one in the schema's zone.
    fn localized(&self, batch: &RecordBatch) -> Vec<Converted> {
        let localize =
            |(column, array): (&ColumnShape, &ArrayRef)| cast::localized(array, &column.column_type, &self.rules);
        self.columns.iter().zip(batch.columns()).map(localize).collect()
    }

    pub fn refuse(&self, batch: &RecordBatch) -> Vec<Refusal> {
        let mut refusals = Vec::new();
        for (column, Converted { array, bad }) in self.columns.iter().zip(self.localized(batch)) {
            refusals.extend(screen::refusals(&column.name, bad.into_iter().chain(self.unfit(&array))));
        }
        refusals
    }

    fn unfit(&self, array: &ArrayRef) -> Vec<BadValue> {
        let too_long = "the value takes more than the 2 MB that a field holds";
        if let Some(texts) = array.as_string_opt::<i32>() {
            rows(array, too_long, |row| texts.value(row).len() > MAX_STRING_BYTES)
        } else if let Some(micros) = array.as_primitive_opt::<TimestampMicrosecondType>() {
            rows(array, "the time is outside a TIMESTAMP's range", |row| !TIMESTAMPS.contains(&micros.value(row)))
        } else if let Some(values) = array.as_binary_opt::<i32>() {
            let is_blank = |row: &usize| self.is_raw && (values.is_null(*row) || values.value(*row).is_empty());
            let blank = |row| BadValue { row, reason: "a BLOB record cannot be NULL or empty".to_owned() };
            let long = rows(array, too_long, |row| !self.is_raw && values.value(row).len() > MAX_STRING_BYTES / 4 * 3);
            (0..values.len()).filter(is_blank).map(blank).chain(long).collect()
        } else {
            Vec::new()
        }
    }

    /// Each row's values, after their length in four bytes.
    pub fn encode(&self, batch: &RecordBatch) -> Vec<u8> {
        let columns = self.localized(batch);
        let cells: Vec<_> = columns.iter().map(|column| (&column.array, Printer::new(&column.array))).collect();
        let (mut payload, mut text) = (Vec::new(), Vec::new());
        for row in 0..batch.num_rows() {
            let start = payload.len();
            payload.extend([0; 4]);
            for place in &self.places {
                let cell = place.map(|place| &cells[place]).filter(|(array, _)| array.is_valid(row));
                text.clear();
                if let Some((array, printer)) = cell {
                    self.print(array, printer, row, &mut text);
                }
                push_value(cell.map(|_| &text[..]), &mut payload);
            }
            let length = (payload.len() - start - 4) as u32;
            payload[start..start + 4].copy_from_slice(&length.to_le_bytes());
        }
        payload
    }

    fn print(&self, array: &ArrayRef, printer: &Printer<'_>, row: usize, text: &mut Vec<u8>) {
        match (array.as_primitive_opt::<TimestampMicrosecondType>(), array.as_binary_opt::<i32>()) {
            (Some(micros), _) => text.extend(itoa::Buffer::new().format(micros.value(row)).as_bytes()),
            (_, Some(values)) if !self.is_raw => text.extend(BASE64_STANDARD.encode(values.value(row)).as_bytes()),
            _ => printer.print(row, text),
        }
    }
}

/// Takes apart what [`Encoder::encode`] made.
pub fn encoded_rows(mut payload: Bytes) -> impl Iterator<Item = Bytes> {
    std::iter::from_fn(move || {
        let length = bytes::Buf::try_get_u32_le(&mut payload).ok()?;
        Some(payload.split_to(length as usize))
    })
}
