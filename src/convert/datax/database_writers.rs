//! `mysqlwriter` and `postgresqlwriter`.

use serde_json::json;

use super::context::Context;
use super::databases::{self, Connection, Engine};
use super::entry::{Entry, Object};
use super::hooks::Hooks;
use super::targets::{DatabaseTarget, Delivery, EmptyText, Target};
use crate::convert::draft::Reference;
use crate::convert::marks;
use crate::model::Result;

pub const KEYS: &str = "writeMode preSql postSql batchSize batchByteSize emptyAsNull";

pub fn write(
    engine: Engine,
    parameter: Entry,
    reader: Option<Entry>,
    context: &mut Context,
) -> Result<Target<'static>> {
    let writer = parameter.object(&[databases::KEYS, KEYS])?;
    let on_duplicate = writer.read("writeMode", |entry| on_duplicate(engine, entry))?.flatten();
    let (columns, connections) = (columns(engine, writer, context)?, Connection::all(engine, writer, "jdbcUrl table")?);
    let tables = tables(writer, &connections, columns.as_deref(), on_duplicate, reader, context)?;
    let empty_text = EmptyText::NullInNumbers.if_asked(writer, true)?;
    Ok(Target::Database(DatabaseTarget { tables, columns, empty_text }))
}

/// `None` for all the columns of a table that was not asked about.
pub fn columns(engine: Engine, writer: Object, context: &Context) -> Result<Option<Vec<String>>> {
    Ok(match databases::listed_columns(writer)? {
        None => context.live.target.as_ref().map(|all| all.iter().map(|(name, _)| name.clone()).collect()),
        Some(listed) => {
            let text = listed.into_iter().map(Entry::fixed).collect::<Result<Vec<_>>>()?.join(",");
            Some(engine.split(&text, ',').into_iter().map(|name| engine.unquote(name)).collect())
        }
    })
}

pub fn tables(
    writer: Object,
    connections: &[Connection],
    columns: Option<&[String]>,
    on_duplicate: Option<&str>,
    reader: Option<Entry>,
    context: &mut Context,
) -> Result<Vec<(Reference, Delivery)>> {
    let mut tables = Vec::new();
    for &connection in connections {
        connection.entry.require("table")?;
        for (written, place) in connection.tables()? {
            let (qualifier, name) = connection.engine.table_name(&written);
            let schema = connection.schema(qualifier.as_deref(), context)?;
            let table = databases::external(&schema, &name, None, place, context);
            let hooks = Hooks::read(connection, &written, columns, reader, context)?;
            let settings = json!({
                "mode": (hooks.empties || hooks.slice.is_some()).then_some("replace"),
                "replace_where": hooks.slice,
                // The database read the condition's times in the zone of its session.
                "time_zone": hooks.slice.as_ref().map(|_| marks::code(&format!("{}.time_zone", schema.address()))),
                "on_duplicate": on_duplicate,
                "before_sql": hooks.before,
                "after_sql": hooks.after,
            });
            tables.push((table, Delivery { settings, remarks: hooks.remarks }));
        }
    }
    if tables.is_empty() {
        let list = writer.get("table").map_or_else(|| writer.require("connection"), Ok)?;
        return Err(list.invalid("a list with a table in it"));
    }
    Ok(tables)
}

fn on_duplicate(engine: Engine, mode: Entry) -> Result<Option<&'static str>> {
    mode.fixed()?;
    match insert_verb(mode) {
        Ok(Some(_)) | Err(_) if engine == Engine::Postgres => Err(mode.unsupported(
            "As in DataX, postgresqlwriter only inserts. Remove writeMode, or convert the job and set mode = \"upsert\".",
        )),
        rule => rule,
    }
}

/// The `on_duplicate` that MySQL's verb stands for.
pub fn insert_verb(mode: Entry) -> Result<Option<&'static str>> {
    let text = mode.fixed()?.to_lowercase();
    match text.split_whitespace().filter(|word| *word != "into").collect::<Vec<_>>()[..] {
        ["insert"] => Ok(None),
        ["insert", "ignore"] => Ok(Some("keep")),
        ["replace"] => Ok(Some("replace")),
        [first, ..] if first.starts_with("update") => Ok(Some("update")),
        _ => Err(mode.invalid("insert, insert ignore, replace or update")),
    }
}
