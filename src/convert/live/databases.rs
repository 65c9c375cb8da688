//! A database's tables, as far as blocks can state them.

use std::collections::BTreeSet;

use crate::model::{
    Column, ColumnDefault, ColumnShape, ColumnType, Diagnostic, Diagnostics, Index, Result, Table, TableShape, TypeName,
};
use crate::stores::relational::{Database, LEDGER_PREFIX};
use crate::stores::values;

pub async fn tables(
    database: &Database,
    named: impl Fn(&str) -> Table,
    warnings: &mut Diagnostics,
) -> Result<Vec<Table>> {
    let catalog = database.catalog(|name| !name.starts_with(LEDGER_PREFIX)).await?;
    if !catalog.setup.is_empty() {
        return Err(Diagnostic::error(
            "Database not found",
            format!("{}: the database or schema does not exist. Check the URL.", database.dialect.label()),
        ));
    }
    let tables: Vec<_> = catalog.tables.values().map(|live| declared(database, named(&live.name), live)).collect();
    let omitted: Vec<_> =
        tables.iter().zip(catalog.tables.values()).flat_map(|(table, live)| omissions(table, live)).collect();
    if !omitted.is_empty() {
        let detail = format!("No block can state these, so Syncform leaves them as they are:\n{}", omitted.concat());
        warnings.push(Diagnostic::warning("Some things are left out", detail));
    }
    Ok(tables)
}

fn omissions(table: &Table, live: &TableShape) -> Vec<String> {
    let columns = live.columns.iter().filter(|column| !live.view && table.column(&column.name).is_none());
    let indexes = live.indexes.iter().filter(|index| !table.indexes.iter().any(|it| it.name == index.name));
    let parts = columns.map(|column| ("column", &column.name)).chain(indexes.map(|index| ("index", &index.name)));
    parts.map(|(kind, name)| format!("\n  the {kind} {name} of {}", live.name)).collect()
}

/// Admits the names that blocks of one kind can have: none that is reserved, and no two that differ only in case.
fn distinct_names() -> impl FnMut(&str) -> bool {
    let mut seen = BTreeSet::new();
    move |name| {
        !name.to_lowercase().starts_with(LEDGER_PREFIX.trim_end_matches('_')) && seen.insert(name.to_lowercase())
    }
}

/// What a block cannot state is left out, and so left alone.
fn declared(database: &Database, table: Table, live: &TableShape) -> Table {
    if live.view {
        return Table { external: true, ..table };
    }
    let (mut admits_column, mut admits_index) = (distinct_names(), distinct_names());
    let columns = live.columns.iter().filter(|column| admits_column(&column.name));
    let columns: Vec<_> = columns.filter_map(|column| declared_column(database, live, column)).collect();
    let are_declared = |names: &[String]| names.iter().all(|name| columns.iter().any(|column| column.name == *name));
    let indexes =
        live.indexes.iter().filter(|index| !index.special && are_declared(&index.columns) && admits_index(&index.name));
    let is_telling = |(name, value): &(&String, &String)| {
        let is_usual = ["false", "InnoDB", "Dynamic"].contains(&value.as_str()) || *name == "charset";
        !is_usual && database.dialect.option(name, value).is_ok()
    };
    Table {
        comment: live.comment.clone(),
        primary_key: if are_declared(&live.primary_key) { live.primary_key.clone() } else { Vec::new() },
        indexes: indexes
            .map(|index| Index {
                name: index.name.clone(),
                columns: index.columns.clone(),
                unique: index.unique,
                ..Index::default()
            })
            .collect(),
        options: live.options.iter().filter(is_telling).map(|(name, value)| (name.clone(), value.clone())).collect(),
        columns,
        ..table
    }
}

fn declared_column(database: &Database, table: &TableShape, live: &ColumnShape) -> Option<Column> {
    let dialect = &database.dialect;
    let type_name = if live.type_name.is_empty() {
        "any".to_owned()
    } else if live.type_name.starts_with('"') {
        live.type_name.replace('"', "")
    } else {
        live.type_name.clone()
    };
    let mut column = Column { name: live.name.clone(), type_name, ..Column::default() };
    let resolved = TypeName::parse(&column.type_name).and_then(|_| dialect.type_name(&column).ok())?;
    if live.generated
        || dialect.may_be_garbled(&live.type_name)
        || !(resolved == live.type_name || dialect.is_spelled(&column.type_name, &live.type_name))
    {
        return None;
    }
    let is_statable = |default: &&ColumnDefault| match default {
        ColumnDefault::Value(text) | ColumnDefault::Sql(text)
            if text.contains('\0') || dialect.may_be_garbled(text) =>
        {
            false
        }
        ColumnDefault::Value(text) => {
            values::canonical(text, &dialect.column_type(&resolved), &database.rules()).is_ok()
                || dialect.special_default(text).is_some()
        }
        ColumnDefault::Sql(_) => true,
    };
    let is_text = matches!(live.column_type.carrier(), ColumnType::Text { .. });
    column.nullable = (live.not_null && !table.primary_key.contains(&live.name)).then_some(false);
    column.default = live.default.as_ref().filter(is_statable).filter(|_| !live.auto_increment).cloned();
    column.auto_increment =
        (live.auto_increment && matches!(live.column_type, ColumnType::Integer { .. })).then_some(true);
    column.collation = live
        .collation
        .clone()
        .filter(|name| is_text && Some(name) != table.options.get("collation") && dialect.collation(name).is_ok());
    column.comment.clone_from(&live.comment);
    Some(column)
}
