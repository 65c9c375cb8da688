//! Compares a `table` block with its index.

use serde_json::{Map, Value};

use super::ID_COLUMN;
use super::api::check_name;
use super::change::Change;
use super::inspect::{record, short_name};
use super::types::FieldType;
use crate::model::{Column, ColumnShape, Diagnostic, Diagnostics, Result, Table, TableShape, did_you_mean};
use crate::stores::service::{Request, no_columns, way_out};

/// The starts of the settings that an open index cannot change.
const STATIC_SETTINGS: [&str; 13] = [
    "number_of_shards",
    "number_of_routing_shards",
    "routing_partition_size",
    "codec",
    "soft_deletes.enabled",
    "load_fixed_bitset_filters_eagerly",
    "shard.check_on_startup",
    "analysis.",
    "similarity.",
    "sort.",
    "store.",
    "mapping.coerce",
    "mapping.ignore_malformed",
];

const RESERVED_FIELDS: [&str; 10] = [
    "_index",
    "_source",
    "_routing",
    "_version",
    "_seq_no",
    "_ignored",
    "_field_names",
    "_doc_count",
    "_nested_path",
    "_data_stream_timestamp",
];

pub fn plan(table: &Table, live: Option<&TableShape>) -> Result<(TableShape, Vec<Request>), Diagnostics> {
    if let Some(live) = live.filter(|_| table.external) {
        let problems = mismatches(table, live);
        return if problems.has_errors() { Err(problems) } else { Ok((live.clone(), Vec::new())) };
    }
    let mut problems = objections(table, live);
    let mut shape = live.cloned().unwrap_or_else(|| TableShape { name: table.name.clone(), ..TableShape::default() });
    problems.keep(plan_key(table, &mut shape));
    let fields = plan_fields(table, &mut shape, &mut problems);
    let mut settings = plan_settings(table, &mut shape, live.is_some(), &mut problems);
    shape.comment = table.comment.clone().or(shape.comment.take()).filter(|comment| !comment.is_empty());
    if problems.has_errors() {
        return Err(problems);
    }
    let (record_before, record) = (live.map(record), record(&shape));
    let changes = match record_before {
        None => {
            // Or else 1.5, inside an object, would be indexed as 1 in a field that an earlier 1 made an integer.
            settings.entry("mapping.coerce").or_insert("false".into());
            vec![Change::Create { settings, fields, record }]
        }
        Some(before) => {
            let set = (!settings.is_empty()).then_some(Change::Set { settings });
            set.into_iter().chain((record != before).then_some(Change::Map { fields, record })).collect()
        }
    };
    Ok((shape, changes.into_iter().map(|change| change.on(&table.name)).collect()))
}

/// Values are checked against the fields of an external index, so its declared types need not be theirs.
fn mismatches(table: &Table, live: &TableShape) -> Diagnostics {
    let names = table.columns.iter().map(|column| &column.name).chain(&table.primary_key);
    let mut details: Vec<_> = names.filter_map(|name| missing_field(name, live)).collect();
    if !table.primary_key.is_empty() && table.primary_key != live.primary_key {
        details.push(format!("The key of {} is ({}). Declare it as it is.", live.name, live.primary_key.join(", ")));
    }
    let error = |detail| Diagnostic::error("Mapping does not match the table", detail).at(table.site.block.clone());
    Diagnostics(details.into_iter().map(error).collect())
}

fn missing_field(name: &str, shape: &TableShape) -> Option<String> {
    let nearest = || did_you_mean(name, shape.columns.iter().map(|column| &column.name));
    shape.column(name).is_none().then(|| format!("The index {} has no field \"{name}\".{}", shape.name, nearest()))
}

/// What no index can do.
fn objections(table: &Table, live: Option<&TableShape>) -> Diagnostics {
    let mut problems = Diagnostics::default();
    problems.keep(check_name(&table.name).map_err(|error| error.at(table.site.of("name"))));
    if live.is_none() && table.columns.is_empty() && !table.external {
        problems.push(no_columns(table));
    }
    if live.is_some_and(|live| live.view) {
        let detail = format!("{} is an alias or a data stream, and not an index. Set `external = true`.", table.name);
        problems.push(Diagnostic::error("Not an index", detail).at(table.site.of("name")));
    }
    for Column { name, site, .. } in &table.columns {
        let detail = if name.contains('.') {
            format!("A dot would put {name} inside an object. Rename it, or declare the whole object as one column.")
        } else if name.trim().is_empty() || RESERVED_FIELDS.contains(&name.as_str()) {
            format!("An index cannot have a field named \"{name}\". Rename the column.")
        } else if name == ID_COLUMN && table.primary_key != [ID_COLUMN] {
            format!("{ID_COLUMN} is the id of a document. Set `primary_key = [\"{ID_COLUMN}\"]`, or rename the column.")
        } else {
            continue;
        };
        problems.push(Diagnostic::error("Invalid field name", detail).at(site.block.clone()));
    }
    problems
}

fn plan_key(table: &Table, shape: &mut TableShape) -> Result<()> {
    let error = |summary, detail| Err(Diagnostic::error(summary, detail).at(table.site.of("primary_key")));
    let mut undeclared = table.primary_key.iter().filter(|name| table.column(name).is_none());
    if let Some(detail) = undeclared.find_map(|name| missing_field(name, shape)) {
        return error("Unknown column", detail);
    }
    if shape.primary_key.is_empty() {
        shape.primary_key.clone_from(&table.primary_key);
    } else if !table.primary_key.is_empty() && table.primary_key != shape.primary_key {
        let detail = format!(
            "The documents of {} are identified by ({}), so a new key would store each a second time. To change the key, {}.",
            table.name,
            shape.primary_key.join(", "),
            way_out(table)
        );
        return error("Key cannot change", detail);
    }
    Ok(())
}

/// Returns the fields to add.
fn plan_fields(table: &Table, shape: &mut TableShape, problems: &mut Diagnostics) -> Map<String, Value> {
    let mut added = Map::new();
    for declared in &table.columns {
        let is_key = shape.primary_key.contains(&declared.name);
        let position = shape.columns.iter().position(|column| column.name == declared.name);
        let position = position.unwrap_or_else(|| {
            shape.columns.push(ColumnShape { name: declared.name.clone(), ..ColumnShape::default() });
            shape.columns.len() - 1
        });
        let column = &mut shape.columns[position];
        column.not_null = declared.nullable.map_or(column.not_null, |nullable| !nullable);
        column.comment = declared.comment.clone().or(column.comment.take()).filter(|comment| !comment.is_empty());
        let is_new = column.type_name.is_empty();
        if let Some(Some(field_type)) = problems.keep(new_type(table, declared, column, is_key)) {
            (column.type_name, column.column_type) = (field_type.name, field_type.column_type);
            if is_new && declared.name != ID_COLUMN {
                added.insert(declared.name.clone(), field_type.definition);
            }
        }
    }
    for column in &mut shape.columns {
        // A field cannot be removed, so one whose block is gone must not go on asking for values.
        let is_forgotten = !table.columns.is_empty() && table.column(&column.name).is_none();
        column.not_null = shape.primary_key.contains(&column.name) || (column.not_null && !is_forgotten);
    }
    added
}

/// The declared type, unless the column has it already. Only a type that needs the same field can replace another.
fn new_type(table: &Table, declared: &Column, column: &ColumnShape, is_key: bool) -> Result<Option<FieldType>> {
    if !column.type_name.is_empty() && column.type_name == declared.type_name {
        return Ok(None);
    }
    let error = |summary, detail| Diagnostic::error(summary, detail).at(declared.site.of("type"));
    let wanted = FieldType::parse(&declared.type_name).map_err(|detail| error("Unknown type", detail))?;
    // A key that is spelled differently makes other ids.
    let can_replace = |live: FieldType| {
        wanted.describes(&live.definition) && (!is_key || live.column_type.carrier() == wanted.column_type.carrier())
    };
    if wanted.name == column.type_name {
        Ok(None)
    } else if column.type_name.is_empty() || FieldType::parse(&column.type_name).is_ok_and(can_replace) {
        Ok(Some(wanted))
    } else {
        let (name, live) = (&column.name, &column.type_name);
        let detail = format!(
            "{}.{name} is {live}, and an index cannot make it {}. Declare it as {live}, add a column of another name, {}.",
            table.name,
            wanted.name,
            way_out(table)
        );
        Err(error("Type cannot change", detail))
    }
}

/// Returns the settings to change.
fn plan_settings(
    table: &Table,
    shape: &mut TableShape,
    exists: bool,
    problems: &mut Diagnostics,
) -> Map<String, Value> {
    let mut changed = Map::new();
    for (name, value) in &table.options {
        let (setting, before) = (short_name(name), shape.options.insert(name.clone(), value.clone()));
        let mut object =
            |summary, detail| problems.push(Diagnostic::error(summary, detail).at(table.site.of("options")));
        if setting != name && table.options.contains_key(setting) {
            object("Invalid option", format!("\"{name}\" and \"{setting}\" are one setting. Keep one."));
        } else if before.as_ref() == Some(value) {
            continue;
        } else if exists && STATIC_SETTINGS.iter().any(|start| setting.starts_with(start)) {
            let detail = format!(
                "{setting} is {} in {}, and is fixed when an index is created. Declare it as it is, {}.",
                before.as_deref().unwrap_or("not set"),
                table.name,
                way_out(table)
            );
            object("Setting cannot change", detail);
        }
        changed.insert(setting.to_owned(), value.as_str().into());
    }
    changed
}
