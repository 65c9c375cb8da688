//! Compares a `table` block with its table. Of its columns, the server knows only the key and the predefined ones.

use super::change::Change;
use super::messages::{ColumnSchema, Description};
use super::options;
use super::types::{self, Storage, check_name};
use crate::model::{Column, ColumnShape, Diagnostic, Diagnostics, Result, Table, TableShape};
use crate::stores::service::{Request, no_columns, way_out};

const MAX_KEY_COLUMNS: usize = 4;

/// The live table, with the declared columns wherever the server does not contradict them.
pub fn shape(table: &Table, live: &Description) -> TableShape {
    let column = |schema: &ColumnSchema, storage: Storage, is_key| ColumnShape {
        name: schema.name.clone(),
        type_name: storage.name().to_owned(),
        column_type: types::parse(storage.name()).expect("a stored type is a portable one"),
        not_null: is_key,
        auto_increment: schema.option.is_some(),
        generated: schema.option.is_some(),
        ..ColumnShape::default()
    };
    let key = live.meta.key.iter().map(|it| column(it, Storage::of_key(it.type_code), true));
    let predefined = live.meta.predefined.iter().map(|it| column(it, Storage::of_predefined(it.type_code), false));
    let mut shape = TableShape {
        name: table.name.clone(),
        columns: key.chain(predefined).collect(),
        primary_key: live.meta.key.iter().map(|column| column.name.clone()).collect(),
        options: options::of(live),
        ..TableShape::default()
    };
    // `plan` reports what is wrong with the declaration.
    declare(table, &mut shape, &mut Diagnostics::default());
    shape
}

pub fn plan(table: &Table, live: Option<&TableShape>) -> Result<(TableShape, Vec<Request>), Diagnostics> {
    let mut problems = Diagnostics::default();
    problems.keep(check_name(&table.name).map_err(|error| error.at(table.site.of("name"))));
    let new = || TableShape { name: table.name.clone(), primary_key: table.primary_key.clone(), ..Default::default() };
    let mut shape = live.cloned().unwrap_or_else(new);
    declare(table, &mut shape, &mut problems);
    problems.keep(check_key(table, &shape, live.is_some()));
    let mut options = table.checked_options(options::canonical, &mut problems);
    options.retain(|name, value| shape.options.get(name) != Some(&*value));
    if problems.has_errors() {
        return Err(problems);
    }
    let keeps_less = options::keeps_less(&options, &shape.options);
    shape.options.extend(options.clone());
    let change = match live {
        Some(_) => (!options.is_empty()).then_some(Change::Set { options, keeps_less }),
        None => {
            let key = key_columns(&shape).map(|column| (column.name.clone(), Storage::of(&column.column_type)));
            Some(Change::Create { key: key.collect(), options })
        }
    };
    Ok((shape, change.into_iter().map(|change| change.on(&table.name)).collect()))
}

fn key_columns(shape: &TableShape) -> impl Iterator<Item = &ColumnShape> {
    shape.primary_key.iter().filter_map(|name| shape.column(name))
}

/// Adds what only the declaration says.
fn declare(table: &Table, shape: &mut TableShape, problems: &mut Diagnostics) {
    shape.comment.clone_from(&table.comment);
    for declared in &table.columns {
        let Some(column) = problems.keep(declared_column(table, declared, shape)) else { continue };
        match shape.columns.iter_mut().find(|known| known.name == column.name) {
            Some(known) => *known = column,
            None => shape.columns.push(column),
        }
    }
}

fn declared_column(table: &Table, declared: &Column, shape: &TableShape) -> Result<ColumnShape> {
    let Column { name, type_name, site, .. } = declared;
    check_name(name).map_err(|error| error.at(site.block.clone()))?;
    let column_type = types::parse(type_name).map_err(|error| error.at(site.of("type")))?;
    let known = shape.column(name);
    if let Some(known) = known.filter(|known| Storage::of(&known.column_type) != Storage::of(&column_type)) {
        let (stored, way_out) = (&known.type_name, way_out(table));
        let detail = format!(
            "{}.{name} is {stored}, and Tablestore cannot make it {type_name}. Declare it as {stored}, {way_out}.",
            table.name
        );
        return Err(Diagnostic::error("Type cannot change", detail).at(site.of("type")));
    }
    Ok(ColumnShape {
        name: name.clone(),
        type_name: type_name.clone(),
        column_type,
        not_null: declared.nullable == Some(false) || shape.primary_key.contains(name),
        comment: declared.comment.clone(),
        ..known.cloned().unwrap_or_default()
    })
}

fn check_key(table: &Table, shape: &TableShape, exists: bool) -> Result<()> {
    let error = |summary, detail| Err(Diagnostic::error(summary, detail).at(table.site.of("primary_key")));
    let (name, declared) = (&table.name, &table.primary_key);
    if table.columns.is_empty() && !exists && !table.external {
        return Err(no_columns(table));
    }
    // `validate` cannot look the key up.
    if (declared.is_empty() && !table.columns.is_empty()) || declared.len() > MAX_KEY_COLUMNS {
        return error("Invalid key", format!("{name} needs a `primary_key` of 1 to {MAX_KEY_COLUMNS} columns."));
    }
    if !declared.is_empty() && *declared != shape.primary_key {
        let (key, way_out) = (shape.primary_key.join(", "), way_out(table));
        return error("Key cannot change", format!("The key of {name} is ({key}). Declare it as it is, {way_out}."));
    }
    match key_columns(shape).find(|column| Storage::of(&column.column_type).key_code().is_none()) {
        Some(ColumnShape { name, type_name, .. }) if !exists && !table.external => {
            error("Invalid key", format!("{name} is {type_name}, and a key holds only integers, text and bytes."))
        }
        _ => Ok(()),
    }
}
