//! The result of `query`: an aligned table, CSV or JSON, printed as it arrives.

use console::{Alignment, measure_text_width, pad_str};
use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};

use super::units::counted;
use super::{is_still_read, print, print_bytes};
use crate::cast::{self, Rules};
use crate::formats::{Field, Layout, Writer};
use crate::model::{ColumnType, Diagnostic, Format, FormatKind, Result, hex_text};
use crate::sql::Output;
use crate::stores::values;

/// A table's column widths are settled by this many rows.
const MEASURED_ROWS: u64 = 1000;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Style {
    Table,
    Csv,
    Json,
}

pub struct Printer {
    fields: Vec<Field>,
    /// `None` for a table.
    encoder: Option<Writer>,
    unprinted: Vec<Vec<String>>,
    widths: Vec<usize>,
    rows: u64,
}

impl Printer {
    pub fn new(outputs: &[Output], style: Style) -> Result<Self> {
        let field = |output: &Output| {
            let column_type =
                output.source.as_ref().map(|source| source.column_type.clone()).filter(|it| *it == ColumnType::Json);
            Field::new(
                output.name.as_ref().unwrap_or(&output.label),
                column_type.or(cast::column_type(&output.data_type)).unwrap_or_default(),
            )
        };
        let fields: Vec<_> = outputs.iter().map(field).collect();
        let format = Format {
            kind: if style == Style::Csv { FormatKind::Csv } else { FormatKind::Json },
            keep_empty_rows: true,
            ..Format::default()
        };
        let encoder = (style != Style::Table)
            .then(|| Writer::new(&Layout { format, fields: fields.clone(), time_zone: chrono_tz::UTC }))
            .transpose()?;
        let header = fields.iter().map(|field| field.name.clone()).collect();
        Ok(Self { fields, encoder, unprinted: vec![header], widths: Vec::new(), rows: 0 })
    }

    /// Returns whether anyone is still reading.
    pub fn print(&mut self, batch: &RecordBatch) -> Result<bool> {
        let mut columns = Vec::new();
        for (field, array) in self.fields.iter().zip(batch.columns()) {
            let converted = cast::convert(array, &field.column_type.carrier(), &Rules::default())?;
            if let Some(bad) = converted.bad.first() {
                return Err(Diagnostic::error(
                    "Cannot print a value",
                    format!("In the column {}, {}. Cast it to text.", field.name, bad.reason),
                ));
            }
            columns.push((field.name.as_str(), converted.array));
        }
        let batch = values::batch(columns, batch.num_rows());
        self.rows += batch.num_rows() as u64;
        match &mut self.encoder {
            Some(encoder) => encoder.write(&batch).map(|()| print_bytes(&encoder.take_output()))?,
            None => {
                self.unprinted.extend(
                    (0..batch.num_rows()).map(|row| batch.columns().iter().map(|array| cell(array, row)).collect()),
                );
                if self.rows >= MEASURED_ROWS {
                    self.flush_table();
                }
            }
        }
        Ok(is_still_read())
    }

    fn flush_table(&mut self) {
        let mut rows = std::mem::take(&mut self.unprinted);
        if self.widths.is_empty() {
            self.widths = (0..self.fields.len())
                .map(|column| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0).min(80))
                .collect();
            rows.insert(1, self.widths.iter().map(|width| "-".repeat(*width)).collect());
        }
        let is_number = |field: &Field| cast::arrow_type(&field.column_type).is_numeric();
        let line = |row: &Vec<String>| {
            let cells = row.iter().zip(&self.widths).zip(&self.fields);
            let cells: Vec<_> = cells
                .map(|((text, width), field)| {
                    pad_str(text, *width, if is_number(field) { Alignment::Right } else { Alignment::Left }, None)
                })
                .collect();
            format!("{}\n", cells.join("  ").trim_end())
        };
        print(&rows.iter().map(line).collect::<String>());
    }

    pub fn finish(mut self) -> Result<()> {
        if let Some(encoder) = self.encoder.take() {
            print_bytes(&encoder.finish()?);
        } else {
            self.flush_table();
            print(&format!("({})\n", counted(self.rows, "row")));
        }
        Ok(())
    }
}

fn cell(array: &ArrayRef, row: usize) -> String {
    match array.as_binary_opt::<i32>().filter(|bytes| bytes.is_valid(row)) {
        Some(bytes) => format!("0x{}", hex_text(bytes.value(row))),
        None => values::text(array, row).map_or("NULL".to_owned(), |text| {
            text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
        }),
    }
}
