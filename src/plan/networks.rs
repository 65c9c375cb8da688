//! Whether the two ends of a copy are near each other.

use std::collections::BTreeSet;

use super::graph::Graph;
use super::reads::Source;
use crate::model::{Diagnostic, Pipeline, Project, Schema};

pub fn check(project: &Project, graph: &Graph, pipeline: &Pipeline) -> Vec<Diagnostic> {
    let target = &project.schemas[&project.tables[&pipeline.to].schema];
    let schemas = graph.sources(&pipeline.address).iter().map(|source| match source {
        Source::Declared(table) => &project.tables[table].schema,
        Source::Live { schema, .. } => schema,
    });
    let schemas = schemas.collect::<BTreeSet<_>>().into_iter().map(|address| &project.schemas[address]);
    let problems = schemas.flat_map(|source| [networks(source, target), regions(pipeline, source, target)]);
    problems.flatten().map(|problem| problem.at(pipeline.site.of("to"))).collect()
}

fn networks(source: &Schema, target: &Schema) -> Option<Diagnostic> {
    let (from, to) = (source.store.server()?.vpc_id.as_ref()?, target.store.server()?.vpc_id.as_ref()?);
    let detail = format!(
        "{} is in {from} and {} in {to}, so no machine in either reaches both. Correct a `vpc_id`, or remove one if the networks are peered.",
        source.address, target.address
    );
    (from != to).then(|| Diagnostic::error("Different networks", detail))
}

fn regions(pipeline: &Pipeline, source: &Schema, target: &Schema) -> Option<Diagnostic> {
    let (from, to) = (source.region()?, target.region()?);
    let consequence = match pipeline.is_run_by_datahub() {
        true => "DataHub delivers only within its own region. Remove `runner` to let Syncform carry the records",
        false => "Traffic between regions is slower, and is charged for",
    };
    let detail = format!("{} is in {from} and {} in {to}. {consequence}.", source.address, target.address);
    (from != to).then(|| Diagnostic::warning("Different regions", detail))
}
