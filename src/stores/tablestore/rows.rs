//! Encodes a batch's rows, and finds the values that Tablestore cannot hold.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Float32Type, Float64Type, Int64Type};

use super::plain_buffer::{RowWriter, Value};
use crate::cast::Printer;
use crate::model::{Mode, OnDuplicate};
use crate::stores::screen::{self, floats, rows, texts};
use crate::stores::{Delivery, Refusal};

const MAX_KEY_KILOBYTES: usize = 1;
const MAX_VALUE_KILOBYTES: usize = 2048;

/// What becomes of a row whose key is taken.
#[derive(Clone, Copy, PartialEq)]
pub enum Clash {
    /// It is rejected, unless it is what is stored, as after an earlier try.
    Reject,
    Keep,
    Replace,
    /// Its columns are set, and the stored row keeps its others.
    Update,
    /// The server numbers the rows, so no key is ever taken.
    Impossible,
}

impl Clash {
    fn of(delivery: &Delivery) -> Self {
        match delivery.on_duplicate {
            _ if delivery.key_positions().is_none() => Self::Impossible,
            _ if delivery.mode == Mode::Upsert => Self::Update,
            Some(OnDuplicate::Update) => Self::Update,
            Some(OnDuplicate::Replace) => Self::Replace,
            Some(OnDuplicate::Keep) => Self::Keep,
            None => Self::Reject,
        }
    }
}

pub struct Encoder {
    pub clash: Clash,
    /// Each column's name and its place in a batch. An auto-increment column has none.
    key: Vec<(String, Option<usize>)>,
    pub others: Vec<(String, usize)>,
}

impl Encoder {
    pub fn new(delivery: &Delivery) -> Self {
        let (key, names) = (&delivery.target.shape.primary_key, || delivery.columns.iter().map(|it| it.name.clone()));
        Self {
            clash: Clash::of(delivery),
            key: key.iter().map(|name| (name.clone(), names().position(|other| other == *name))).collect(),
            others: names().zip(0..).filter(|(name, _)| !key.contains(name)).collect(),
        }
    }

    pub fn refuse(&self, batch: &RecordBatch) -> Vec<Refusal> {
        let key = self.key.iter().filter_map(|(name, position)| Some((name, (*position)?, MAX_KEY_KILOBYTES)));
        let others = self.others.iter().map(|(name, position)| (name, *position, MAX_VALUE_KILOBYTES));
        let mut refusals = Vec::new();
        for (name, position, kilobytes) in key.chain(others) {
            let (values, limit) = (batch.column(position), kilobytes << 10);
            let too_long = format!("the value is longer than the {kilobytes} KB that Tablestore allows here");
            let bad = match values.as_binary_opt::<i32>() {
                Some(bytes) => rows(values, &too_long, |row| bytes.value(row).len() > limit),
                None => texts(values, &too_long, |text| text.len() > limit),
            };
            let endless = floats(values, "Tablestore cannot hold NaN or infinity", |value| !value.is_finite());
            refusals.extend(screen::refusals(name, bad.into_iter().chain(endless)));
        }
        refusals
    }

    /// One buffer after another, for each row. Tablestore has no NULL, but a row may lack any column.
    pub fn encode(&self, batch: &RecordBatch) -> Vec<u8> {
        let columns: Vec<_> = batch.columns().iter().map(|values| (values, Printer::new(values))).collect();
        let (mut buffers, mut text) = (Vec::new(), Vec::new());
        for row in 0..batch.num_rows() {
            let mut writer = RowWriter::new(&mut buffers);
            for (name, position) in &self.key {
                let given = position.and_then(|position| value(&columns[position], row, &mut text));
                writer.key(name, given.unwrap_or(Value::AutoIncrement));
            }
            for (name, position) in &self.others {
                let value = value(&columns[*position], row, &mut text);
                if value.is_some() || self.clash == Clash::Update {
                    writer.column(name, value);
                }
            }
            writer.finish();
        }
        buffers
    }
}

fn value<'a>((values, printer): &(&'a ArrayRef, Printer), row: usize, text: &'a mut Vec<u8>) -> Option<Value<'a>> {
    Some(match values.data_type() {
        _ if values.is_null(row) => return None,
        DataType::Int64 => Value::Integer(values.as_primitive::<Int64Type>().value(row)),
        DataType::Float32 => Value::Double(values.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => Value::Double(values.as_primitive::<Float64Type>().value(row)),
        DataType::Boolean => Value::Boolean(values.as_boolean().value(row)),
        DataType::Binary => Value::Binary(values.as_binary::<i32>().value(row)),
        _ => {
            text.clear();
            printer.print(row, text);
            Value::String(text)
        }
    })
}
