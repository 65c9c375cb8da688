//! Reads `jsonl` and `json`.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::chunk::Job;
use super::input::Input;
use super::json_syntax::{self, Framer};
use super::names::{self, EXACT_THEN_ANY_CASE};
use super::rows::{Column, Rows, Source, read_rows};
use super::{Chunks, Decoded, Field, Layout, RandomAccess, encoding};
use crate::model::{ColumnType, Result};

pub fn read(source: Arc<Source>, file: Arc<dyn RandomAccess>) -> Result<Chunks> {
    let input = Input::open(&source.layout.format, &source.name, file)?;
    let mut framer = Framer::new(source.layout.format.kind, &source.name);
    let mut has_had_records = false;
    Ok(input.chunks(source.clone(), move |input| {
        let (block, records) = framer.next_block(input)?;
        let is_first = !has_had_records;
        has_had_records |= !records.is_empty();
        let source = source.clone();
        Ok(Job::new(records.len(), block.text.len(), move |rows| {
            let keys = decode(&source.layout, &block.text, &records, rows);
            if is_first { keys.check_spelling(&source) } else { Ok(()) }
        }))
    }))
}

/// Reads objects that came one by one, as from a topic. A row's line is its record's place, from 0.
pub fn read_json_records(
    layout: Arc<Layout>,
    projection: Arc<[usize]>,
    text: &[u8],
    records: impl Iterator<Item = Range<usize>>,
) -> Decoded {
    let records: Vec<_> = (0..).zip(records).collect();
    read_rows(layout.clone(), projection, records.len(), text.len(), |rows| drop(decode(&layout, text, &records, rows)))
}

/// Returns the keys that the records have.
fn decode<'a>(layout: &Layout, text: &'a [u8], records: &[(u64, Range<usize>)], rows: &mut Rows) -> Keys<'a> {
    let mut keys = Keys::new(&layout.fields);
    let (mut members, mut values) = (Vec::new(), vec![Value::Missing; layout.fields.len()]);
    for (line, range) in records.iter().cloned() {
        let Ok(record) = str::from_utf8(&text[range]) else {
            rows.reject(line, encoding::invalid_reason(&layout.format));
            continue;
        };
        if record.trim_ascii().is_empty() {
            rows.empty_rows += 1;
        } else if let Err(reason) = json_syntax::split_object(record, &mut members) {
            rows.reject(line, reason);
        } else {
            values.fill(Value::Missing);
            for (position, (key, value)) in members.iter().enumerate() {
                if let Some(Claim { field, fold }) = keys.claim(position, key) {
                    values[field].offer(value, fold);
                }
            }
            rows.push(line, |column| push(column, values[column.index], layout.format.decimal_mark));
        }
    }
    keys
}

/// What one record has for one field. `fold` is how loosely the key matched.
#[derive(Clone, Copy)]
enum Value<'a> {
    Missing,
    Once { json: &'a str, fold: usize },
    Twice { json: &'a str, fold: usize },
}

impl<'a> Value<'a> {
    fn offer(&mut self, json: &'a str, fold: usize) {
        match *self {
            Self::Once { fold: held, .. } | Self::Twice { fold: held, .. } if held < fold => {}
            Self::Once { fold: held, .. } | Self::Twice { fold: held, .. } if held == fold => {
                *self = Self::Twice { json, fold };
            }
            _ => *self = Self::Once { json, fold },
        }
    }
}

fn push(column: &mut Column, value: Value, decimal_mark: Option<char>) -> Result<(), String> {
    let json = match value {
        Value::Missing | Value::Once { json: "null", .. } => return column.push_null(),
        Value::Twice { json, .. } => return column.refuse(json, "is the record's second value for this column"),
        Value::Once { json, .. } => json,
    };
    let is_number = column.field.is_number();
    match json.as_bytes()[0] {
        _ if column.field.column_type == ColumnType::Json => column.push_text(json),
        b'"' => match json_syntax::unquote(json) {
            Some(text) => column.push_text(&text),
            None => column.refuse(json, "has an escape for half of a character"),
        },
        _ if matches!(column.field.column_type, ColumnType::Binary { .. }) => column.refuse(json, "is not a string"),
        b't' if is_number => column.push_text("1"),
        b'f' if is_number => column.push_text("0"),
        // The mark is for numbers in strings. JSON's own always have a point.
        _ if is_number && decimal_mark == Some(',') => column.push_text(&json.replace('.', ",")),
        _ => column.push_text(json),
    }
}

#[derive(Clone, Copy)]
struct Claim {
    field: usize,
    fold: usize,
}

/// Pairs keys, as written, with fields.
struct Keys<'a> {
    /// For each fold, the field of each folded name and alias.
    declared: Vec<HashMap<String, usize>>,
    seen: HashMap<&'a str, Option<Claim>>,
    /// The latest key at each position, since records mostly repeat their order.
    latest: Vec<(&'a str, Option<Claim>)>,
}

impl<'a> Keys<'a> {
    fn new(fields: &[Field]) -> Self {
        let fields = || fields.iter().enumerate();
        let by_spelling = |fold: &names::Fold| {
            let aliases = fields().flat_map(|(index, field)| field.aliases.iter().map(move |alias| (alias, index)));
            let spellings = aliases.chain(fields().map(|(index, field)| (&field.name, index)));
            spellings.map(|(spelling, index)| (fold(spelling), index)).collect()
        };
        Self {
            declared: EXACT_THEN_ANY_CASE.iter().map(by_spelling).collect(),
            seen: HashMap::new(),
            latest: Vec::new(),
        }
    }

    fn claim(&mut self, position: usize, key: &'a str) -> Option<Claim> {
        if let Some((latest, claim)) = self.latest.get(position)
            && *latest == key
        {
            return *claim;
        }
        let claim = *self.seen.entry(key).or_insert_with(|| {
            let name = json_syntax::unquote(key)?;
            let mut folds = EXACT_THEN_ANY_CASE.iter().zip(&self.declared).enumerate();
            folds.find_map(|(index, (fold, fields))| Some(Claim { field: *fields.get(&fold(&name))?, fold: index }))
        });
        self.latest.truncate(position);
        self.latest.push((key, claim));
        claim
    }

    /// A key may be absent, but a misspelt one would turn a whole column into NULL.
    fn check_spelling(&self, source: &Source) -> Result<()> {
        let unclaimed = self.seen.iter().filter(|(_, claim)| claim.is_none());
        let mut unclaimed: Vec<_> = unclaimed.filter_map(|(key, _)| json_syntax::unquote(key)).collect();
        unclaimed.sort();
        let mut is_present = vec![false; source.layout.fields.len()];
        for claim in self.seen.values().flatten() {
            is_present[claim.field] = true;
        }
        // As when the rows are wrapped: {"data": [...]}.
        let nothing_matches = !is_present.contains(&true) && !unclaimed.is_empty();
        for (_, field) in source.projection.iter().zip(source.fields()).filter(|(index, _)| !is_present[**index]) {
            if nothing_matches || unclaimed.iter().any(|key| is_near(&field.name, key)) {
                let place = format!("The file {}", source.name);
                return Err(names::missing(&place, &field.name, unclaimed.iter().map(AsRef::as_ref)));
            }
        }
        Ok(())
    }
}

/// Stricter than a suggestion, since it fails the file: `ts` is not near `id`, nor `line2` near `line1`.
fn is_near(name: &str, key: &str) -> bool {
    let kept = |text: &str, keep: fn(&char) -> bool| text.to_lowercase().chars().filter(keep).collect::<String>();
    let (letters, digits) = (|text| kept(text, |c| c.is_alphabetic()), |text| kept(text, char::is_ascii_digit));
    let allowed = (letters(name).chars().count() / 4).min(2);
    key.len() < 256 && digits(name) == digits(key) && strsim::osa_distance(&letters(name), &letters(key)) <= allowed
}
