//! Rules that span several blocks and need no connection.

use std::collections::HashMap;

use super::graph::Graph;
use super::{folders, hooks, managed, networks};
use crate::cast::DateFormat;
use crate::formats::{self, Field, Layout};
use crate::model::{Diagnostic, Diagnostics, Kind, Mode, Pipeline, Project, Schema, Store, Table};
use crate::stores::stream::Generator;

/// Reports a problem of one pipeline: the attribute at fault, a summary and the detail.
pub type Objector<'a> = dyn FnMut(&str, &str, String) + 'a;

pub fn check(project: &Project, graph: &Graph, problems: &mut Diagnostics) {
    check_tables(project, problems);
    for pipeline in project.pipelines.values() {
        let target = &project.tables[&pipeline.to];
        let schema = &project.schemas[&target.schema];
        let mut object = |attribute: &str, summary: &str, detail: String| {
            problems.push(Diagnostic::error(summary, detail).at(pipeline.site.of(attribute)));
        };
        check_target(pipeline, target, schema, &mut object);
        check_periods(project, pipeline, &mut object);
        check_other_writers(project, graph, pipeline, &mut object);
        check_sources(project, graph, pipeline, &mut object);
        hooks::check(pipeline, target, schema, &mut object);
        problems.0.extend(networks::check(project, graph, pipeline));
    }
    managed::check(project, problems);
}

fn check_tables(project: &Project, problems: &mut Diagnostics) {
    let mut seen = HashMap::<_, &Table>::new();
    // A function may be named once for each way to invoke it.
    for table in project.tables.values().filter(|table| table.address.kind != Kind::Function) {
        for column in &table.columns {
            if let Some(Err(detail)) = column.date_format.as_deref().map(DateFormat::new) {
                problems.push(
                    Diagnostic::error("Invalid date_format", format!("{}.", detail.trim_end_matches('.')))
                        .at(column.site.of("date_format")),
                );
            }
        }
        let Schema { store, time_zone, .. } = &project.schemas[&table.schema];
        if table.stream.is_some() {
            problems.keep(Generator::new(table, *time_zone, 0));
        }
        let name = if matches!(store, Store::Sqlite { .. }) { table.name.to_lowercase() } else { table.name.clone() };
        // File, stream and `sql` tables are only names in SQL; the others are one table whichever schema leads there.
        let home =
            if !table.is_in_database() || table.sql.is_some() { table.schema.to_string() } else { store.place() };
        if let Some(other) = seen.insert((home, name), table) {
            let detail = format!(
                "{} and {} both declare the table \"{}\". Keep one, or change a `name`.",
                other.address, table.address, table.name
            );
            problems.push(Diagnostic::error("Two blocks for one table", detail).at(table.site.of("name")));
        }
    }
}

fn check_target(pipeline: &Pipeline, target: &Table, schema: &Schema, object: &mut Objector<'_>) {
    if schema.read_only {
        object(
            "to",
            "Schema is read-only",
            format!("{} is in {}, which has `read_only = true`.", target.address, schema.address),
        );
    }
    if pipeline.on_duplicate.is_some() && !["mysql", "adb", "hologres", "tablestore"].contains(&schema.store.kind()) {
        object(
            "on_duplicate",
            "Attribute does not apply",
            "`on_duplicate` is for MySQL, AnalyticDB, Hologres and Tablestore targets. Use `mode = \"upsert\"`."
                .to_owned(),
        );
    }
    if target.sql.is_some() {
        object("to", "Table is read-only", format!("{} is a query, so it cannot be written.", target.address));
    }
    if let Some(files) = &target.files {
        if let Err(error) = formats::Writer::new(&Layout {
            format: files.format.clone(),
            fields: vec![Field::default()],
            time_zone: schema.time_zone,
        }) {
            object("to", &error.summary, error.detail.clone());
        } else if files.location.contains(['*', '?', '[', '{'])
            || files.location.ends_with(&formats::extension(&files.format))
        {
            object(
                "to",
                "Target is not a folder",
                format!(
                    "A pipeline writes files into a folder, and the `location` of {} names a file or a pattern.",
                    target.address
                ),
            );
        }
    }
    if (target.stream.is_some() || target.address.kind != Kind::Table) && pipeline.mode != Mode::Append {
        object("mode", "Rows cannot change", format!("{} can only be appended to. Remove `mode`.", target.address));
    }
    if pipeline.connector.is_some() && target.files.as_ref().is_some_and(|files| files.ready_file.is_some()) {
        let detail = format!(
            "A connector never finishes a folder, so it cannot write the `ready_file` of {}. Remove that.",
            target.address
        );
        object("to", "Folder is never ready", detail);
    }
}

fn check_periods(project: &Project, pipeline: &Pipeline, object: &mut Objector<'_>) {
    let calendar =
        |pipeline: &Pipeline| Some(pipeline.schedule.as_ref()?.period.map(|length| (length, pipeline.zone())));
    for earlier in pipeline
        .schedule
        .iter()
        .flat_map(|schedule| &schedule.after)
        .filter_map(|address| project.pipelines.get(address))
    {
        if calendar(earlier) != calendar(pipeline) {
            let detail = format!(
                "{} must have a schedule too, with the same `period` and `time_zone`. For an order within one apply, use `depends_on`.",
                earlier.address
            );
            object("after", "Pipelines do not share their periods", detail);
        }
    }
}

fn check_other_writers(project: &Project, graph: &Graph, pipeline: &Pipeline, object: &mut Objector<'_>) {
    // Slices are for the user to keep apart; a writer with none could land in any.
    let replaces_slice = |pipeline: &Pipeline| pipeline.replace_where.is_some();
    let others = graph.writers[&pipeline.to]
        .iter()
        .map(|address| &project.pipelines[address])
        .filter(|other| other.address != pipeline.address);
    let mut rivals = others.filter(|other| {
        !(replaces_slice(pipeline) && replaces_slice(other))
            || (&other.replace_where, &other.params) == (&pipeline.replace_where, &pipeline.params)
    });
    if let Some(rival) = rivals.next().filter(|_| pipeline.mode == Mode::Replace) {
        let detail = format!(
            "This would delete the rows that {} writes to {}. Give each a `replace_where` of its own, or a table of its own.",
            rival.address, pipeline.to
        );
        object("mode", "Replace beside another writer", detail);
    }
}

fn check_sources(project: &Project, graph: &Graph, pipeline: &Pipeline, object: &mut Objector<'_>) {
    let target = &project.tables[&pipeline.to];
    for source in graph.tables_read_by(&pipeline.address).map(|address| &project.tables[address]) {
        if source.address != target.address && folders::holds(project, source, target) {
            let detail = format!(
                "The files of {} would lie where {} is read from, so the pipeline would load its own output. Move one `location`.",
                target.address, source.address
            );
            object("to", "Cycle", detail);
        }
        if source.stream.as_ref().is_some_and(|stream| stream.rows.is_none() || source.columns.is_empty()) {
            let detail = format!(
                "{} is read, so it needs `rows` and `column` blocks that say what to generate.",
                source.address
            );
            object("from", "Nothing to generate", detail);
        }
    }
}
