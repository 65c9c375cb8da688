//! Walks a job's one entry: its writer, its reader, its transformers, and the pipeline between them.

use std::collections::BTreeSet;

use super::context::{Context, Live};
use super::entry::{Entry, Object};
use super::output::Output;
use super::pipelines::Flow;
use super::plugins::Plugin;
use super::rows::Source;
use super::settings::Settings;
use super::targets::Target;
use super::{
    database_readers, database_writers, datahub_writer, index_writer, json, odps_writer, streams, tablestore_writer,
    text_readers, text_writers, transformers, warehouse_writers,
};
use crate::convert::draft::{Draft, Reference};
use crate::model::Result;

/// How much of a job to translate.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// Only the tables, to ask their systems about them.
    Tables,
    Whole,
}

/// What there is to know of a translation besides its blocks.
#[derive(Default)]
pub struct Outline {
    pub sources: Vec<Reference>,
    pub allows_no_files: Option<bool>,
    pub is_generated: bool,
    pub urls_with_fallback: BTreeSet<usize>,
    /// The first table of a database target.
    pub target: Option<Reference>,
    /// The target, if it is in a service.
    pub service_target: Option<Reference>,
    pub drops_index: bool,
    pub output: Option<(Output, Reference)>,
    pub is_dry_run: bool,
    pub prints_rows: bool,
}

/// Goes on after a fault in a plugin or a transformer, so that one run reports them all.
pub fn translate(
    root: Entry,
    draft: &mut Draft,
    live: &Live,
    staging: Option<&str>,
    extent: Extent,
) -> Result<Option<Outline>> {
    let (problems, name) = (&root.reading.problems, root.reading.source.stem());
    let root = root.object(&["job core common"])?;
    let job = root.require("job")?.object(&["content setting"])?;
    let settings = Settings::read(root, job)?;
    if settings.is_dry_run && staging.is_none() {
        job.require("setting")?.warn("Key has no effect", "dryRun has no effect in a project. Use `syncform plan`.");
    }
    let entries = job.require("content")?.list();
    for later in &entries[1..] {
        later.warn(
            "Entry has no effect",
            "As in DataX, only the first entry of content counts. Give this one a file of its own.",
        );
    }
    let content = entries[0].object(&["reader writer transformer"])?;
    let (params, urls_with_fallback) = Default::default();
    let context = &mut Context { draft, name: &name, settings: &settings, live, staging, params, urls_with_fallback };

    let target = write(content, context);
    let target = problems.borrow_mut().keep(target);
    let source = read(content, target.as_ref().map(|(target, _)| target), context);
    let mut source = problems.borrow_mut().keep(source);
    let mut conditions = Vec::new();
    for entry in content.items("transformer") {
        let step = transformers::Step::read(entry).and_then(|step| {
            match source.as_mut().filter(|_| extent == Extent::Whole) {
                Some(source) => step.apply(source.fields.as_mut(), context),
                None => Ok(None),
            }
        });
        conditions.extend(problems.borrow_mut().keep(step).flatten());
    }
    let (Some(source), Some((target, place))) = (source, target) else { return Ok(None) };

    let (sources, allows_no_files) = (source.tables.clone(), source.allows_no_files);
    let mut outline = Outline { sources, allows_no_files, is_dry_run: settings.is_dry_run, ..Outline::default() };
    outline.is_generated = matches!(plugin(content, "reader")?.0, Plugin::Stream);
    outline.urls_with_fallback = context.urls_with_fallback.clone();
    let mut flow = Flow { source, conditions, place, is_generated: outline.is_generated };
    match (target, extent) {
        (Target::Database(target), Extent::Tables) => outline.target = Some(target.tables[0].0.clone()),
        (Target::Database(target), Extent::Whole) => flow.into_database(&target, context)?,
        (Target::Index(target), Extent::Tables) => outline.service_target = Some(target.table),
        (Target::Index(target), Extent::Whole) => {
            flow.into_index(&target, context)?;
            outline.drops_index = target.truncate.is_some();
        }
        (Target::Tablestore(target), Extent::Tables) => outline.service_target = Some(target.table),
        (Target::Tablestore(target), Extent::Whole) => flow.into_tablestore(&target, context)?,
        (Target::Odps(target), Extent::Tables) => outline.service_target = Some(target.table),
        (Target::Odps(target), Extent::Whole) => {
            let target = target.arrange(&mut flow.source.fields, context)?;
            flow.into_database(&target, context)?;
        }
        (Target::Topic(target), Extent::Tables) => outline.service_target = Some(target.topic),
        (Target::Topic(target), Extent::Whole) => {
            let target = target.arrange(&mut flow.source.fields, context)?;
            flow.into_database(&target, context)?;
        }
        (Target::Text(_), Extent::Tables) => {}
        (Target::Text(target), Extent::Whole) => {
            flow.into_text(&target, context)?;
            outline.prints_rows = target.format.is_none();
            outline.output = target.output.zip(Some(target.schema));
        }
    }
    Ok(Some(outline))
}

/// A plugin, the entry of its name, and its parameters under that name.
fn plugin<'a>(content: Object<'a>, role: &str) -> Result<(Plugin, Entry<'a>, Entry<'a>)> {
    let object = content.require(role)?.object(&["name parameter"])?;
    let name = object.require("name")?;
    let plugin = Plugin::named(name.fixed()?.trim(), role).map_err(|error| error.at(name.span()))?;
    let parameter = match (plugin, object.get("parameter")) {
        (Plugin::Stream, None) => Entry { node: &json::NO_MEMBERS, ..name },
        _ => object.require("parameter")?,
    };
    Ok((plugin, name, Entry { key: name.text()?, ..parameter }))
}

fn write<'a>(content: Object<'a>, context: &mut Context) -> Result<(Target<'a>, Entry<'a>)> {
    let (plugin, name, parameter) = plugin(content, "writer")?;
    let target = match plugin {
        Plugin::Index => index_writer::write(parameter, context),
        Plugin::Tablestore => tablestore_writer::write(parameter, context),
        Plugin::Odps => odps_writer::write(parameter, context),
        Plugin::DataHub => datahub_writer::write(parameter, context),
        Plugin::Stream => streams::write(parameter, context),
        Plugin::Files => text_writers::write_files(parameter, context),
        Plugin::Objects => text_writers::write_objects(parameter, context),
        Plugin::Database(engine) => database_writers::write(engine, parameter, content.get("reader"), context),
        Plugin::Warehouse(warehouse) => warehouse_writers::write(warehouse, parameter, content.get("reader"), context),
    };
    Ok((target?, name))
}

fn read(content: Object, target: Option<&Target>, context: &mut Context) -> Result<Source> {
    let (plugin, _, parameter) = plugin(content, "reader")?;
    let count = |names: &Option<Vec<String>>| names.as_ref().map(Vec::len);
    let (targets, width): (Vec<_>, _) = match target {
        Some(Target::Database(target)) => {
            (target.tables.iter().map(|(table, _)| table.clone()).collect(), count(&target.columns))
        }
        Some(Target::Index(target)) => (Vec::new(), Some(target.document.width())),
        Some(Target::Tablestore(target)) => (Vec::new(), Some(target.columns.len())),
        Some(Target::Odps(target)) => (Vec::new(), count(&target.columns)),
        Some(Target::Topic(target)) => (Vec::new(), count(&target.columns)),
        Some(Target::Text(target)) => (Vec::new(), count(&target.header)),
        None => (Vec::new(), None),
    };
    match plugin {
        Plugin::Stream => streams::read(parameter, targets.len(), context),
        Plugin::Files => text_readers::read_files(parameter, width, context),
        Plugin::Objects => text_readers::read_objects(parameter, width, context),
        Plugin::Database(engine) => database_readers::read(engine, parameter, &targets, context),
        _ => unreachable!("no reader has this name"),
    }
}
