//! `table` and `topic` blocks.

use std::collections::HashSet;

use super::column::column;
use super::scalar::{self, with_hint};
use super::{Fields, files, lifecycle, placement, site, topic};
use crate::lang::value::{Checked, Home, Resource, Value};
use crate::model::{Address, Index, Key, Kind, Stream, Table, nearest_or};

const PRINT_OPTIONS: [&str; 3] = ["delimiter", "null_text", "print"];

pub fn table(address: &Address, schema: Option<&Resource>, fields: &Fields) -> Option<Table> {
    let home = schema.and_then(Resource::home);
    let name = if fields.has("name") { fields.get("name", object_name) } else { default_name(address, fields) };
    let columns: Vec<_> = fields.blocks("column").map(|block| column(block, home)).collect();
    let declared = Declared::new(fields);
    let primary_key = declared.names_in(fields, "primary_key").unwrap_or_default();
    for (block, column) in fields.blocks("column").zip(&columns) {
        if column.nullable == Some(true) && primary_key.contains(&column.name) {
            block.error(
                "nullable",
                "Nullable key",
                "A column of the primary key cannot be null. Remove nullable, or change the key.",
            );
        }
    }
    let indexes = fields.blocks("index").map(|block| index(block, &declared)).collect();
    check_labels(fields, "column");
    check_labels(fields, "index");
    placement::check(address.kind, schema, fields);

    let stream = (home == Some(Home::Stream)).then(|| stream(fields));
    let files = (home == Some(Home::Files)).then(|| files::file_set(fields, name.as_deref(), &declared));
    let (external, sql) = (fields.flag("external"), fields.get("sql", scalar::name));
    let mut options = fields.get("options", |options| scalar::map_of(options, scalar::text)).unwrap_or_default();
    if let Some(name) = name.as_ref().filter(|_| address.kind == Kind::Topic) {
        topic::add_options(fields, name, &mut options);
    }
    let (comment, lifecycle) = (fields.get("comment", scalar::text), lifecycle(fields));
    let is_in_warehouse = home == Some(Home::Warehouse);
    let partition_by = is_in_warehouse.then(|| declared.names_in(fields, "partition_by")).flatten().unwrap_or_default();
    let mut table = Table {
        address: address.clone(),
        schema: schema?.address.clone(),
        name: name?,
        external,
        sql,
        split_by: fields.get("split_by", scalar::name),
        comment,
        takes_any_columns: columns.is_empty() && schema?.store == Some("tablestore"),
        columns,
        primary_key,
        indexes,
        options,
        partition_by,
        files,
        stream,
        in_service: matches!(home, Some(Home::Broker | Home::Warehouse | Home::Service)),
        lifecycle,
        site: site(fields),
    };
    if is_in_warehouse {
        // MaxCompute keeps names in lower case.
        let columns = table.columns.iter_mut().map(|column| &mut column.name);
        columns.chain(&mut table.partition_by).chain([&mut table.name]).for_each(|name| *name = name.to_lowercase());
    }
    Some(table)
}

pub fn default_name(address: &Address, fields: &Fields) -> Option<String> {
    let name = if let Some(Key::Name(key)) = &address.step.key { key } else { &address.step.label };
    let checked = object_name(&name.as_str().into());
    checked.map_err(|problem| fields.block_error("Invalid name", format!("The table's name {problem}. Set name."))).ok()
}

fn object_name(value: &Value) -> Checked<String> {
    match scalar::name(value)? {
        name if name.to_lowercase().starts_with("_syncform") => {
            Err("must not start with _syncform, which is reserved".into())
        }
        name => Ok(name),
    }
}

pub fn check_labels(table: &Fields, kind: &str) {
    let mut seen = HashSet::new();
    for block in table.blocks(kind) {
        if let Err(problem) = object_name(&block.label.as_str().into()) {
            block.block_error("Invalid name", format!("The name of this {kind} {problem}."));
        } else if !seen.insert(block.label.to_lowercase()) {
            let detail =
                format!("The table already has the {kind} \"{}\", ignoring case. Remove or rename one.", block.label);
            block.block_error("Duplicate name", detail);
        }
    }
}

fn stream(fields: &Fields) -> Stream {
    fields.get("options", |options| {
        let options = scalar::map_of(options, scalar::text)?;
        match options.keys().find(|name| !PRINT_OPTIONS.contains(&name.as_str())) {
            Some(name) => Err(format!("has \"{name}\", but a stream table takes only {}", PRINT_OPTIONS.join(", "))),
            None if options.get("print").is_some_and(|print| print.parse::<bool>().is_err()) => {
                Err("must set print to true or false".into())
            }
            None => Ok(()),
        }
    });
    Stream { rows: fields.get("rows", Value::natural) }
}

/// The declared columns' names. With none, or with some unknown, any name may be right.
pub struct Declared<'f>(HashSet<&'f str>);

impl<'f> Declared<'f> {
    fn new(table: &'f Fields) -> Self {
        Self(table.blocks("column").filter(|_| table.has_all_blocks()).map(|block| block.label.as_str()).collect())
    }

    /// Reads an attribute that lists columns.
    pub fn names_in(&self, fields: &Fields, attribute: &str) -> Option<Vec<String>> {
        fields.get(attribute, |value| {
            let names = scalar::names(value)?;
            let Some(name) = names.iter().find(|name| !self.0.is_empty() && !self.0.contains(name.as_str())) else {
                return Ok(names);
            };
            let mut known: Vec<_> = self.0.iter().collect();
            known.sort();
            let hint = nearest_or(name, known, " Add a column block for it");
            Err(with_hint(format!("names \"{name}\", which is not a declared column"), hint))
        })
    }
}

fn index(fields: &Fields, declared: &Declared) -> Index {
    fields.require("columns");
    let columns = declared.names_in(fields, "columns");
    if columns.as_ref().is_some_and(Vec::is_empty) {
        fields.error("columns", "Invalid value", "An index needs at least one column. Name one.");
    }
    Index {
        name: fields.label.clone(),
        columns: columns.unwrap_or_default(),
        unique: fields.flag("unique"),
        site: fields.site.clone(),
    }
}
