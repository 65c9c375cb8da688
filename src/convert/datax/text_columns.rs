//! The `column` list of a reader of files: fields by their places, and constants.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::context::{Context, needs_connection};
use super::entry::{Entry, Object};
use super::rows::{Field, Kind};
use super::settings::date_pattern;
use crate::convert::hcl::nested;
use crate::model::Result;

const MAX_INDEX: u64 = 9_999;
const TYPES: [(&str, Kind); 5] = [
    ("string", Kind::Text),
    ("long", Kind::Integer),
    ("double", Kind::Digits),
    ("boolean", Kind::Boolean),
    ("date", Kind::DateTime),
];

/// The type and date pattern of each field that is read, by its index.
#[derive(Default)]
pub struct Layout(BTreeMap<usize, (Kind, Option<String>)>);

impl Layout {
    pub fn fields(&mut self, listed: &[Entry], reader: Object, context: &mut Context) -> Result<Vec<Field>> {
        let mut fields = Vec::new();
        for entry in listed {
            let column = entry.object(&["type index value format"])?;
            let kind = column.require("type")?.choice(&TYPES)?;
            let own_pattern = column.read("format", date_pattern)?;
            let pattern = own_pattern.or(context.settings.patterns.datetime.clone()).filter(|_| kind == Kind::DateTime);
            let has_day = |pattern: &String| ["%Y", "%y"].iter().any(|year| pattern.contains(year));
            let kind = if pattern.as_ref().is_none_or(has_day) { kind } else { Kind::Time };
            fields.push(match index(column)? {
                None => constant(column, kind, pattern, reader, context)?,
                Some(index) if self.0.get(&index).is_some_and(|known| *known != (kind, pattern.clone())) => {
                    return Err(
                        entry.unsupported("This index is read above with another type or format. Give both the same.")
                    );
                }
                Some(index) => self.field(index, kind, pattern),
            });
        }
        self.0.entry(0).or_insert((Kind::Text, None));
        Ok(fields)
    }

    pub fn field(&mut self, index: usize, kind: Kind, pattern: Option<String>) -> Field {
        self.0.insert(index, (kind, pattern));
        let sql = if kind == Kind::Digits { format!("checked_number(c{index})") } else { format!("c{index}") };
        Field { sql, kind }
    }

    /// The names and blocks of all columns up to the last that is read.
    pub fn columns(&self, is_generated: bool) -> (Vec<String>, Vec<String>) {
        let column = |index| {
            let (kind, pattern) = self.0.get(&index).cloned().unwrap_or((Kind::Text, None));
            let settings: Value = json!({ "type": type_name(kind), "date_format": pattern.filter(|_| !is_generated) });
            let name = format!("c{index}");
            let block = nested("column", &name, &settings);
            (name, block)
        };
        (0..self.0.last_key_value().map_or(0, |(last, _)| last + 1)).map(column).unzip()
    }
}

fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Integer => "bigint",
        Kind::Boolean => "boolean",
        Kind::DateTime => "datetime",
        Kind::Time => "time",
        _ => "string",
    }
}

/// `None` for a constant.
fn index(column: Object) -> Result<Option<usize>> {
    match (column.get("index"), column.written("value")) {
        (Some(entry), None) => match entry.natural()? {
            index @ ..=MAX_INDEX => Ok(Some(index as usize)),
            _ => Err(entry.invalid(&format!("at most {MAX_INDEX}"))),
        },
        (None, Some(_)) => Ok(None),
        _ => Err(column.entry.error("Invalid column", "A column has either an index or a value. Give it one of them.")),
    }
}

fn constant(
    column: Object,
    kind: Kind,
    pattern: Option<String>,
    reader: Object,
    context: &mut Context,
) -> Result<Field> {
    let text = column.written("value").map_or(Ok(""), Entry::text)?;
    let is_null = reader.written_text("nullFormat")? == Some(text);
    let value = if is_null { "CAST(NULL AS VARCHAR)".to_owned() } else { context.literal(text) };
    let sql = match kind {
        Kind::Text => value,
        Kind::Digits => format!("checked_number({value})"),
        _ => {
            let pattern = pattern.map(|pattern| format!(", {}", context.literal(&pattern))).unwrap_or_default();
            format!("from_text({value}, '{}'{pattern})", type_name(kind))
        }
    };
    Ok(Field { sql, kind })
}

/// Parquet and ORC files have types of their own, so only the places of their columns are listed.
pub fn picked(
    listed: &[Entry],
    all: Option<Vec<Field>>,
    reader: Object,
    context: &mut Context,
) -> Result<Option<Vec<Field>>> {
    let Some(all) = all else {
        return match context.live.is_asked {
            true => Ok(None),
            false => Err(needs_connection(listed[0], "An index says nothing about a column's name")),
        };
    };
    let mut pick = |entry: &Entry| {
        let column = entry.object(&["type index value format name"])?;
        let Some(index) = index(column)? else {
            let (kind, pattern) = (column.require("type")?.choice(&TYPES)?, column.read("format", date_pattern)?);
            return constant(column, kind, pattern, reader, context);
        };
        all.get(index).cloned().ok_or_else(|| {
            entry.error("Invalid column", format!("The files have only {} columns. Lower the index.", all.len()))
        })
    };
    listed.iter().map(&mut pick).collect::<Result<_>>().map(Some)
}
