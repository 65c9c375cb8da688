//! Turns evaluated blocks into the model, checking all that one block can tell.

mod account;
mod column;
mod fields;
mod files;
mod function;
mod kafka;
mod location;
mod output;
mod pipeline;
mod placement;
mod registered;
mod scalar;
mod schema;
mod search;
mod server;
mod state;
mod store_url;
mod table;
mod topic;

use std::rc::Rc;

use super::value::{Checked, Definition, Resource, Value};
use crate::model::{Address, Kind, Lifecycle, Site, nearest_or_all};

pub use fields::Fields;
pub use output::output;
pub use scalar::{duration, zone};
pub use state::state;
pub use store_url::parse_store;

pub fn resource(address: Address, fields: &Fields) -> Resource {
    let parent = |name, kind| fields.required(name, |value| value.resource(kind));
    let (parent, store, definition) = match address.kind {
        Kind::Schema => (None, fields.spec.variant, schema::schema(&address, fields).map(Definition::Schema)),
        Kind::Table | Kind::Topic | Kind::Function => {
            let schema = parent("schema", Kind::Schema);
            let decode = if address.kind == Kind::Function { function::function } else { table::table };
            let table = decode(&address, schema.as_deref(), fields);
            (schema.clone(), schema.and_then(|schema| schema.store), table.map(Definition::Table))
        }
        Kind::Pipeline | Kind::Connector => {
            let target = |value: &Value| {
                value.resource(Kind::Topic).or(value.resource(Kind::Function)).or(value.resource(Kind::Table))
            };
            let to = fields.required("to", target);
            (to.clone(), None, pipeline::pipeline(&address, to.as_deref(), fields).map(Definition::Pipeline))
        }
    };
    let is_known = |parent: &Rc<Resource>| parent.definition.is_some();
    let is_complete = fields.is_complete() && parent.as_ref().is_none_or(is_known);
    Resource::new(address, store, parent, definition.filter(|_| is_complete))
}

/// The block's site, with its `lifecycle` and `format` blocks and their attributes.
fn site(fields: &Fields) -> Site {
    let mut site = fields.site.clone();
    for inner in fields.blocks("lifecycle").chain(fields.blocks("format")) {
        site.attributes.extend(inner.site.block.clone().map(|header| (inner.spec.name, header)));
        site.attributes.extend(inner.site.attributes.clone());
    }
    site
}

fn lifecycle(fields: &Fields) -> Lifecycle {
    let Some(block) = fields.single("lifecycle") else { return Lifecycle::default() };
    check_preconditions(block);
    Lifecycle {
        prevent_destroy: block.flag("prevent_destroy"),
        ignore_changes: block.get("ignore_changes", |paths| paths.list_of(ignored_path)).unwrap_or_default(),
        depends_on: Vec::new(),
    }
}

fn ignored_path(path: &Value) -> Checked<Vec<String>> {
    const OF_TABLE: [&str; 5] = ["comment", "options", "primary_key", "column", "index"];
    const OF_COLUMN: [&str; 7] =
        ["type", "nullable", "default", "default_sql", "auto_increment", "collation", "comment"];
    let words = path.list_of(scalar::text)?;
    let unknown = |word: &str, known: &[&str]| {
        let hint = nearest_or_all(word, known);
        Err(format!("names \"{word}\", which cannot be ignored.{}", hint.trim_end_matches('.')))
    };
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["all"] => Ok(Vec::new()),
        // A column has one default, however it is written.
        ["column", name, "default_sql"] => Ok(["column", name, "default"].map(String::from).into()),
        ["column", _, attribute] if !OF_COLUMN.contains(&attribute) => unknown(attribute, &OF_COLUMN),
        [first, ..] if !OF_TABLE.contains(&first) => unknown(first, &OF_TABLE),
        [] | [_] | ["options" | "column" | "index", _] | ["column", _, _] => Ok(words),
        _ => Err("is too long. Write options.KEY, index.NAME, column.NAME or column.NAME.ATTRIBUTE".into()),
    }
}

fn check_preconditions(fields: &Fields) {
    fields.blocks("precondition").for_each(|condition| check_condition(condition, "Precondition failed"));
}

pub fn check_condition(fields: &Fields, summary: &str) {
    fields.require("condition");
    fields.require("error_message");
    if fields.peek("condition", Value::boolean) == Some(false) {
        let message =
            fields.peek("error_message", |message| Ok((!message.marked).then_some(message.text()?))).flatten();
        let hidden = "The condition is false. Its error_message is sensitive or unknown, so it is not shown.";
        fields.error("condition", summary, message.as_deref().unwrap_or(hidden).trim());
    }
}
