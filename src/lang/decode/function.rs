//! `function` blocks, which name functions that exist in Function Compute.

use super::column::column;
use super::scalar::{self, one_of};
use super::table::{check_labels, default_name};
use super::{Fields, lifecycle, site};
use crate::lang::value::{Checked, Home, Resource, Value};
use crate::model::{Address, Function, Table};

const MAX_NAME_CHARS: usize = 128;

pub fn function(address: &Address, schema: Option<&Resource>, fields: &Fields) -> Option<Table> {
    if schema.and_then(|schema| schema.store).is_some_and(|store| store != "fc") {
        fields.error("schema", "Wrong kind of schema", "A function is in an fc schema. Name one.");
    }
    let name = if fields.has("name") { fields.get("name", plain_name) } else { name_of_block(address, fields) };
    let service = fields.get("service", plain_name).map(|service| format!("{service}{}", Function::SEPARATOR));
    let invocation = fields.get("invocation", one_of(&["sync", Function::ASYNC].map(|name| (name, name))));
    let options = [
        (Function::QUALIFIER, fields.get("qualifier", plain_name)),
        (Function::INVOCATION, Some(invocation.unwrap_or("sync").to_owned())),
    ];
    // Like a topic's, its columns have the portable types.
    let columns: Vec<_> = fields.blocks("column").map(|block| column(block, Some(Home::Broker))).collect();
    check_labels(fields, "column");
    Some(Table {
        external: true,
        in_service: true,
        takes_any_columns: columns.is_empty(),
        columns,
        options: options.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect(),
        lifecycle: lifecycle(fields),
        site: site(fields),
        ..Table::named(address.clone(), schema?.address.clone(), service.unwrap_or_default() + &name?)
    })
}

fn name_of_block(address: &Address, fields: &Fields) -> Option<String> {
    let refuse = |problem| fields.block_error("Invalid name", format!("The function's name {problem}. Set name."));
    plain_name(&default_name(address, fields)?.as_str().into()).map_err(refuse).ok()
}

fn plain_name(value: &Value) -> Checked<String> {
    let is_plain = |name: &String| name.len() <= MAX_NAME_CHARS && scalar::is_plain(name, "_-");
    let name = Some(scalar::name(value)?).filter(is_plain);
    name.ok_or_else(|| format!("must be up to {MAX_NAME_CHARS} ASCII letters, digits, _ and -"))
}
