//! What a topic needs, and what DataHub does not allow.

use std::collections::BTreeMap;

use super::change::Change;
use super::fields::{DAY_MILLIS, EXPAND_MODE, Field, Topic, field_order, is_raw, record_type};
use crate::model::{ColumnShape, Diagnostic, Diagnostics, FIELD_ORDER, RETENTION, Result, SHARDS, Table, TableShape};
use crate::stores::service::Request;

const MAX_SHARDS: u64 = 256;
/// Also the default, since records that expire undelivered are lost.
const MAX_DAYS: u64 = 7;
const MAX_NAME_LENGTH: usize = 128;
const RESERVED_FIELD: &str = "system_time";

pub fn plan(table: &Table, live: Option<&TableShape>) -> Result<(TableShape, Vec<Request>), Diagnostics> {
    let mut problems = check(table);
    let (shape, changes) = match live {
        Some(live) => alteration(table, live, &mut problems),
        None => creation(table),
    };
    let requests = changes.into_iter().map(|change| change.on(&table.name)).collect();
    if problems.has_errors() { Err(problems) } else { Ok((shape, requests)) }
}

fn number(options: &BTreeMap<String, String>, name: &str) -> Option<u64> {
    options.get(name)?.parse().ok()
}

fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && name.len() <= MAX_NAME_LENGTH
}

/// Names go into paths, so this also comes before any call.
pub fn check_name(table: &Table) -> Result<()> {
    if is_name(&table.name) { Ok(()) } else { Err(invalid_name("topic").at(table.site.of("name"))) }
}

fn invalid_name(of: &str) -> Diagnostic {
    let detail = format!(
        "In DataHub a {of}'s name is a letter and then letters, digits and _, at most {MAX_NAME_LENGTH} in all. Choose another."
    );
    Diagnostic::error("Invalid name", detail)
}

fn check(table: &Table) -> Diagnostics {
    let mut problems = Diagnostics::default();
    problems.keep(check_name(table));
    let mut refuse = |attribute, detail: String| {
        problems.push(Diagnostic::error("Invalid value", detail).at(table.site.of(attribute)));
    };
    if number(&table.options, SHARDS) > Some(MAX_SHARDS) {
        refuse("shards", format!("A DataHub topic has at most {MAX_SHARDS} shards."));
    }
    let is_allowed = |millis: u64| millis.is_multiple_of(DAY_MILLIS) && millis <= MAX_DAYS * DAY_MILLIS;
    if table.options.contains_key(RETENTION) && !number(&table.options, RETENTION).is_some_and(is_allowed) {
        refuse("retention", format!("DataHub keeps records for 1 to {MAX_DAYS} whole days. Write, say, \"72h\"."));
    }
    if table.options.keys().any(|name| name != SHARDS && name != RETENTION) {
        refuse("options", "A DataHub topic has no options. Remove them.".to_owned());
    }
    if table.columns.is_empty() && !table.primary_key.is_empty() {
        refuse("primary_key", "A key is made of declared columns. Add column blocks, or remove it.".to_owned());
    }
    for column in &table.columns {
        let problem = match () {
            () if !is_name(&column.name) => invalid_name("field"),
            () if column.name.eq_ignore_ascii_case(RESERVED_FIELD) => {
                Diagnostic::error("Invalid name", format!("DataHub reserves {RESERVED_FIELD}. Choose another name."))
            }
            () if !column.aliases.is_empty() || column.date_format.is_some() => Diagnostic::error(
                "Attribute does not apply",
                "`aliases` and `date_format` describe JSON records, and DataHub's have typed fields. Remove them.",
            ),
            () => continue,
        };
        problems.push(problem.at(column.site.block.clone()));
    }
    problems
}

fn creation(table: &Table) -> (TableShape, Vec<Change>) {
    let fields: Vec<_> = table.columns.iter().map(|column| Field::holding(column, table)).collect();
    let shards = number(&table.options, SHARDS).unwrap_or(1) as usize;
    let days = number(&table.options, RETENTION).map_or(MAX_DAYS, |millis| millis / DAY_MILLIS);
    let topic = Topic { lifecycle: days, record_type: record_type(&fields).to_owned(), fields, ..Topic::default() };
    (topic.shape(table, shards), vec![Change::Create { shards, days, fields: topic.fields }])
}

fn alteration(table: &Table, live: &TableShape, problems: &mut Diagnostics) -> (TableShape, Vec<Change>) {
    let (mut shape, mut changes) = (live.clone(), Vec::new());
    let way_out = format!("or make the topic anew with -replace={}", table.address);
    for column in &table.columns {
        let wanted = Field::holding(column, table);
        let detail = match live.column(&column.name) {
            _ if is_raw(live) => format!("{} is a BLOB topic, which has no fields. Remove the column", table.name),
            Some(ColumnShape { name, type_name, .. }) if *type_name != column.type_name => {
                format!("{name} is {type_name}, and DataHub cannot change a field's type. Declare it so")
            }
            Some(ColumnShape { name, not_null: true, .. }) if column.nullable == Some(true) => {
                format!("{name} is not nullable, which DataHub cannot change. Remove `nullable`")
            }
            Some(_) => continue,
            None => {
                shape.columns.push(wanted.column(table));
                changes.push(Change::AppendField(wanted));
                continue;
            }
        };
        let problem = Diagnostic::error("Column cannot change", format!("{detail}, {way_out}."));
        problems.push(problem.at(column.site.block.clone()));
    }
    let changed = |name| number(&table.options, name).zip(number(&live.options, name)).filter(|(new, old)| new != old);
    if let Some((new, old)) = changed(RETENTION) {
        changes.push(Change::Retain { days: new / DAY_MILLIS, shortens: new < old });
    }
    if let Some((new, old)) = changed(SHARDS) {
        let (total, extends) = (new as usize, live.options.contains_key(EXPAND_MODE));
        if extends && new < old {
            let detail = format!(
                "{} is in DataHub's extend mode, so none of its shards can go. Set `shards = {old}`, {way_out}.",
                table.name
            );
            problems.push(Diagnostic::error("Cannot remove shards", detail).at(table.site.of("shards")));
        }
        changes.push(if extends { Change::Extend { total } } else { Change::Reshard { total, splits: new > old } });
    }
    shape.options.extend(table.options.clone());
    shape.options.insert(FIELD_ORDER.to_owned(), field_order(&shape.columns));
    (shape, changes)
}
