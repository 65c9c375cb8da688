//! Batches as records, partition by partition.

use std::collections::BTreeMap;

use chrono_tz::Tz;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};

use super::inspect::{LiveColumn, LiveTable};
use super::nested;
use super::partitions::{self, Values};
use super::types::Type;
use super::wire::{Cells, Records, Tally};
use crate::cast::{self, BadValue, Converted, Printer, Rules};
use crate::model::{ColumnType, Diagnostic, Result};
use crate::stores::{Delivery, Refusal, screen};

struct Written {
    name: String,
    stored: Type,
}

pub struct Encoder {
    table: String,
    /// In the order of a batch.
    columns: Vec<Written>,
    /// Where each level's column is in a batch.
    levels: Vec<usize>,
    rules: Rules,
}

/// For each field that is written, in order: its number, and where it is in a batch.
pub type Layout = Vec<(u32, usize)>;

impl Encoder {
    pub fn new(delivery: &Delivery, time_zone: Tz) -> Result<Self> {
        let (shape, label) = (&delivery.target.shape, delivery.target.label());
        let refusal = |detail| Diagnostic::error("Table cannot be written", detail);
        let written = delivery.columns.iter().map(|column| match Type::parse(&column.type_name) {
            Some(stored) => Ok(Written { name: column.name.clone(), stored }),
            None => Err(refusal(format!(
                "Syncform cannot write {label}.{}, a {}. Leave it out.",
                column.name, column.type_name
            ))),
        });
        let level = |name: &String| {
            let position = delivery.columns.iter().position(|column| column.name == *name);
            position.ok_or_else(|| {
                refusal(format!("MaxCompute computes {label}.{name}, so no upload can name a partition."))
            })
        };
        Ok(Self {
            table: shape.name.clone(),
            columns: written.collect::<Result<_>>()?,
            levels: shape.partition_by.iter().map(level).collect::<Result<_>>()?,
            rules: Rules { time_zone, sensitive: delivery.hide_values, ..Rules::default() },
        })
    }

    pub fn hides_values(&self) -> bool {
        self.rules.sensitive
    }

    /// A record's fields are numbered by the live table, whatever the order of the blocks.
    pub fn layout(&self, live: &LiveTable) -> Result<Layout> {
        let field = |(number, column): (u32, &LiveColumn)| {
            let is_it =
                |it: &Written| it.name == column.name.to_lowercase() && Some(&it.stored) == column.stored().as_ref();
            Some((number, self.columns.iter().position(is_it)?))
        };
        let layout: Layout = (1..).zip(&live.columns).filter_map(field).collect();
        let same_levels = self.levels.iter().map(|level| &self.columns[*level].name).eq(&live.partition_by());
        if same_levels && layout.len() + self.levels.len() == self.columns.len() {
            return Ok(layout);
        }
        let detail = format!("The columns of {} have changed since they were read. Plan again.", self.table);
        Err(Diagnostic::error("Table has changed", detail))
    }

    pub fn refuse(&self, batch: &RecordBatch) -> Vec<Refusal> {
        let mut refusals = Vec::new();
        for (position, (column, array)) in self.columns.iter().zip(batch.columns()).enumerate() {
            let bad = if self.levels.contains(&position) {
                let printer = Printer::new(array);
                flaws(array, |row| {
                    let text = printer.text(row);
                    let is_bad = !partitions::is_value(&text);
                    is_bad.then(|| cast::reason(&text, partitions::VALUE_RULE, self.rules.sensitive))
                })
            } else if column.stored.values() == ColumnType::Json {
                flaws(array, |row| nested::flaw(array.as_string::<i32>().value(row), &column.stored, &self.rules))
            } else {
                self.localized(column, array).bad
            };
            refusals.extend(screen::refusals(&column.name, bad));
        }
        refusals
    }

    /// A `datetime` is sent as the instant at which the schema's zone shows that time.
    fn localized(&self, column: &Written, array: &ArrayRef) -> Converted {
        match column.stored {
            Type::DateTime => cast::convert(array, &ColumnType::Instant { digits: 3 }, &self.rules)
                .expect("a wall time converts to an instant"),
            _ => Converted { array: array.clone(), bad: Vec::new() },
        }
    }

    /// The rows of each partition.
    pub fn partitioned(&self, batch: &RecordBatch) -> BTreeMap<Values, Vec<usize>> {
        let printers: Vec<_> = self.levels.iter().map(|level| Printer::new(batch.column(*level))).collect();
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        for row in 0..batch.num_rows() {
            rows.entry(printers.iter().map(|printer| printer.text(row)).collect()).or_default().push(row);
        }
        rows
    }

    /// The batch's columns as [`Self::encode`] takes them. It must hold no row that was refused.
    pub fn arrays(&self, batch: &RecordBatch) -> Vec<ArrayRef> {
        self.columns.iter().zip(batch.columns()).map(|(column, array)| self.localized(column, array).array).collect()
    }

    pub fn encode(&self, layout: &Layout, arrays: &[ArrayRef], rows: &[usize], tally: &mut Tally) -> Vec<u8> {
        let field = |&(number, position): &(u32, usize)| {
            let (stored, array) = (&self.columns[position].stored, &arrays[position]);
            (number, stored, array, Cells::new(stored, array))
        };
        let (fields, mut records) = (layout.iter().map(field).collect::<Vec<_>>(), Records::default());
        for &row in rows {
            for (number, stored, array, cells) in fields.iter().filter(|(_, _, array, _)| array.is_valid(row)) {
                records.start_field(*number, stored);
                if stored.is_nested() {
                    nested::write(&mut records, array.as_string::<i32>().value(row), stored, &self.rules)
                        .expect("JSON that does not fit was refused");
                } else {
                    records.value(cells, row);
                }
            }
            records.end_record(tally);
        }
        records.bytes
    }
}

fn flaws(array: &ArrayRef, flaw: impl Fn(usize) -> Option<String>) -> Vec<BadValue> {
    let rows = (0..array.len()).filter(|row| array.is_valid(*row));
    rows.filter_map(|row| Some(BadValue { row, reason: flaw(row)? })).collect()
}
