//! Hive's `name=value/` folders.

use chrono_tz::Tz;
use datafusion::arrow::array::{ArrayRef, RecordBatch, new_null_array};
use datafusion::arrow::compute::concat;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};

use crate::cast::{self, Rules};
use crate::model::{ColumnShape, Diagnostic, Predicate, Result, Table};
use crate::stores::values;

const NULL_NAME: &str = "__HIVE_DEFAULT_PARTITION__";

/// What Hive escapes in a folder name.
const ESCAPED: &AsciiSet = &{
    let (mut set, mut rest) = (CONTROLS.add(b'"'), b"#%'*/:=?\\{}[]^<>|".as_slice());
    while let [first, others @ ..] = rest {
        (set, rest) = (set.add(*first), others);
    }
    set
};

pub struct Partitions {
    columns: Vec<(ColumnShape, Rules)>,
}

impl Partitions {
    pub fn new(columns: Vec<ColumnShape>, table: &Table, time_zone: Tz) -> Self {
        let with_rules = |column: ColumnShape| {
            let date_format = table.column(&column.name).and_then(|declared| declared.date_format.clone());
            (column, Rules { time_zone, date_format, ..Rules::default() })
        };
        Self { columns: columns.into_iter().map(with_rules).collect() }
    }

    pub fn can_judge(&self, filter: &Predicate) -> bool {
        filter.columns().iter().all(|name| self.columns.iter().any(|(column, _)| column.name == *name))
    }

    pub fn satisfies(&self, path: &str, filter: &Predicate) -> Result<bool> {
        Ok(values::satisfying(filter, &self.values(&[path])?)[0])
    }

    /// A row for each path, of which there is at least one: the values in its folder names.
    pub fn values(&self, paths: &[&str]) -> Result<RecordBatch> {
        let mut columns = Vec::new();
        for (column, rules) in &self.columns {
            let mut found = Vec::new();
            for neighbours in paths.chunk_by(|a, b| parent(a) == parent(b)) {
                let (path, name) = (neighbours[0], &column.name);
                let value = value_in(path, column, rules).map_err(|reason| {
                    let detail =
                        format!("{path} has no value for {name}: {reason}. Move the file, or change `partition_by`.");
                    Diagnostic::error("Bad partition folder", detail)
                })?;
                found.extend(std::iter::repeat_n(value, neighbours.len()));
            }
            let found: Vec<_> = found.iter().map(AsRef::as_ref).collect();
            columns.push((column.name.as_str(), concat(&found).expect("each value has the column's type")));
        }
        Ok(values::batch(columns, paths.len()))
    }

    /// The folders of a row, each ending in `/`.
    pub fn folder(&self, batch: &RecordBatch, row: usize) -> String {
        let folder = |(column, rules): &(ColumnShape, Rules)| {
            let text = batch.column_by_name(&column.name).and_then(|array| values::text(array, row));
            let name = match text.map(|text| spell(text, rules)) {
                None => NULL_NAME.to_owned(),
                Some(text) if text == NULL_NAME => format!("%5F{}", &text[1..]),
                Some(text) => text.chars().map(escape).collect(),
            };
            format!("{}={name}/", column.name)
        };
        self.columns.iter().map(folder).collect()
    }
}

fn value_in(path: &str, column: &ColumnShape, rules: &Rules) -> Result<ArrayRef, String> {
    let (_, text) = folders(path)
        .rfind(|(name, _)| name.eq_ignore_ascii_case(&column.name))
        .ok_or_else(|| format!("it is in no folder named {}=VALUE", column.name))?;
    match text {
        NULL_NAME => Ok(new_null_array(&cast::arrow_type(&column.column_type), 1)),
        _ => values::parse(&percent_decode_str(text).decode_utf8_lossy(), &column.column_type, rules),
    }
}

/// Spells a date as the column's `date_format` does, so that it reads back.
fn spell(text: String, rules: &Rules) -> String {
    let mut spelled = String::new();
    let moment = chrono::NaiveDateTime::parse_from_str(&text, "%Y-%m-%d %H:%M:%S%.f")
        .or_else(|_| text.parse::<chrono::NaiveDate>().map(Into::into));
    match (&rules.date_format, moment) {
        (Some(pattern), Ok(moment)) if moment.format(pattern).write_to(&mut spelled).is_ok() => spelled,
        _ => text,
    }
}

fn escape(c: char) -> String {
    if c.is_ascii() { percent_encode(&[c as u8], ESCAPED).to_string() } else { c.to_string() }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folders, _)| folders)
}

fn folders(path: &str) -> impl DoubleEndedIterator<Item = (&str, &str)> {
    parent(path).split('/').filter_map(|folder| folder.split_once('='))
}

/// The partition columns that a file's path names.
pub fn names_in(path: &str) -> Vec<String> {
    folders(path).map(|(name, _)| name.to_owned()).collect()
}
