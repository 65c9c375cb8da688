//! `mysqlreader` and `postgresqlreader`. Their SQL is the database's own, so it goes there as it is written.

use serde_json::json;

use super::context::Context;
use super::databases::{self, Connection, Engine, without_semicolon};
use super::entry::{Entry, Object};
use super::rows::{self, Field, Kind, Source};
use super::select_list::name_columns;
use crate::convert::draft::{Reference, TableBody};
use crate::convert::sql_text;
use crate::model::Result;

const KEYS: &str = "where splitPk splitFactor fetchSize checkSlave mandatoryEncoding";

/// One table or query of the reader.
struct Part<'a> {
    connection: Connection<'a>,
    place: Entry<'a>,
    /// As written. `None` for a `querySql`.
    table: Option<String>,
    sql: String,
}

pub fn read(engine: Engine, parameter: Entry, targets: &[Reference], context: &mut Context) -> Result<Source> {
    let reader = parameter.object(&[databases::KEYS, KEYS])?;
    reader.refuse("checkSlave", "Remove it, and check the replica's lag before the job.")?;
    reader.refuse("mandatoryEncoding", "Remove it, and CONVERT the column in SQL.")?;
    let parts = parts(engine, reader)?;
    let listed = if parts[0].table.is_some() { databases::listed_columns(reader)? } else { None };
    let plain_names = listed.as_ref().and_then(|listed| plain_names(engine, listed)).filter(|_| parts.len() == 1);
    let split_by = reader.read("splitPk", Entry::text)?.map(|name| engine.unquote(name.trim()));
    if reader.get("where").is_none()
        && (listed.is_none() || plain_names.is_some())
        && let Some(tables) = whole_tables(&parts, split_by.as_deref(), targets, context)?
    {
        let Some(names) = plain_names else { return Ok(Source::whole(tables, context.live.source.as_deref())) };
        return Ok(Source { tables, fields: Some(fields(&names, context)), ..Source::default() });
    }

    let (mut tables, mut names) = (Vec::new(), Vec::new());
    for (index, part) in parts.iter().enumerate() {
        let (sql, own_names) = name_columns(engine.dialect(), &part.sql).unzip();
        let schema = part.connection.schema(None, context)?;
        // A query can be split only by a column that it returns.
        let is_returned = |name: &&String| {
            part.table.is_some()
                && own_names.as_ref().map_or(listed.is_none(), |own| own.iter().any(|it| it.eq_ignore_ascii_case(name)))
        };
        let settings =
            json!({ "sql": sql.as_ref().unwrap_or(&part.sql), "split_by": split_by.as_ref().filter(is_returned) });
        let body = TableBody { settings, ..TableBody::default() };
        let number = if parts.len() > 1 { format!("_{index}") } else { String::new() };
        tables.push(context.draft.table(
            &schema,
            &format!("{}_source{number}", context.name),
            body,
            &part.place.span(),
        ));
        names.push(own_names);
    }
    let are_alike = names.iter().all(|own| *own == names[0]) && (names[0].is_some() || parts[0].table.is_some());
    let source = match &names[0] {
        Some(names) => {
            Source { tables, fields: Some(fields(names, context)), columns: Some(names.clone()), ..Source::default() }
        }
        None => Source::whole(tables, context.live.source.as_deref()),
    };
    Ok(Source { columns: source.columns.filter(|_| are_alike || parts.len() == 1), ..source })
}

fn parts<'a>(engine: Engine, reader: Object<'a>) -> Result<Vec<Part<'a>>> {
    let mut parts = Vec::new();
    for connection in Connection::all(engine, reader, "jdbcUrl table querySql")? {
        if connection.entry.get("querySql").is_none() {
            connection.entry.require("table")?;
        }
        for place in connection.entry.items("querySql") {
            parts.push(Part { connection, place, table: None, sql: without_semicolon(place.text()?).to_owned() });
        }
        for (table, place) in connection.tables()? {
            let columns = reader.require("column")?.list().into_iter().map(Entry::text).collect::<Result<Vec<_>>>()?;
            let condition = reader.read("where", Entry::text)?.map(|it| format!(" WHERE {}", without_semicolon(it)));
            let sql = format!("SELECT {} FROM {table}{}", columns.join(", "), condition.unwrap_or_default());
            parts.push(Part { connection, place, table: Some(table), sql });
        }
    }
    let Some(first) = parts.first() else {
        return Err(reader.require("connection")?.invalid("a list with a table in it"));
    };
    if let Some(other) = parts.iter().find(|part| part.table.is_some() != first.table.is_some()) {
        return Err(other
            .place
            .error("Keys do not fit together", "A reader has either table or querySql. Remove one."));
    }
    if first.table.is_none() {
        reader.pass_over("column where splitPk", "querySql says what is read");
    }
    Ok(parts)
}

/// `None` if an item is more than a column's name.
fn plain_names(engine: Engine, listed: &[Entry]) -> Option<Vec<String>> {
    let name = |entry: &Entry| {
        let text = entry.text().ok()?.trim();
        let name = engine.unquote(text);
        let is_quoted = name.len() + 2 == text.len() && name.chars().all(|c| c.is_alphanumeric() || "_ -".contains(c));
        (is_quoted || sql_text::is_plain_name(text)).then_some(name)
    };
    listed.iter().map(name).collect()
}

/// The tables themselves, which are read in ranges of their keys. `None` if one has to be read through a query: it is
/// also the target, or another login holds its block.
fn whole_tables(
    parts: &[Part],
    split_by: Option<&str>,
    targets: &[Reference],
    context: &mut Context,
) -> Result<Option<Vec<Reference>>> {
    let mut found = Vec::new();
    for part in parts {
        let Some((qualifier, name)) = part.table.as_ref().map(|text| part.connection.engine.table_name(text)) else {
            return Ok(None);
        };
        let schema = part.connection.schema(qualifier.as_deref(), context)?;
        let declared = context.draft.declared_table(&schema, &name);
        if declared.is_some_and(|(table, holder)| holder != schema || targets.contains(&table)) {
            return Ok(None);
        }
        found.push((schema, name, part.place));
    }
    Ok(Some(
        found
            .iter()
            .map(|(schema, name, place)| databases::external(schema, name, split_by, *place, context))
            .collect(),
    ))
}

fn fields(names: &[String], context: &Context) -> Vec<Field> {
    let field = |name: &String| match context.live.source.as_deref().and_then(|live| rows::find(live, name)) {
        Some((name, kind)) => Field::column(name, *kind),
        None => Field::column(name, Kind::Unknown),
    };
    names.iter().map(field).collect()
}
