//! Binds SQL and pipelines to the tables as they are now, for the commands that plan nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::graph::Graph;
use super::points_at;
use super::reads::{Names, Source};
use super::world::{World, not_created};
use crate::copy::{Copier, Job, Reader};
use crate::model::{Address, Diagnostic, Diagnostics, Param, Pipeline, Project, Result};
use crate::objects::Objects;
use crate::sql::Output;
use crate::state::State;
use crate::stores::Stores;

const PARALLELISM: usize = 10;

/// The tables and pipelines as they were last applied. The configuration gives only connections and secrets.
pub fn applied_project(configured: &Project, state: &State) -> Project {
    let reachable = state.tables.iter().filter(|(_, it)| points_at(configured, &it.declared.schema, &it.place));
    let tables: BTreeMap<_, _> =
        reachable.map(|(address, record)| (address.clone(), record.declared.clone())).collect();
    let is_whole = |pipeline: &&Pipeline| pipeline.tables().all(|table| tables.contains_key(table));
    let pipelines = state
        .pipelines
        .values()
        .filter(is_whole)
        .map(|pipeline| (pipeline.address.clone(), pipeline.clone()))
        .collect();
    let mut schemas = configured.schemas.clone();
    for (schema, record) in
        schemas.iter_mut().filter_map(|(address, schema)| Some((schema, state.schemas.get(address)?)))
    {
        record.restore(schema);
    }
    let (outputs, moved, removed, variables) = Default::default();
    let mut project =
        Project { schemas, tables, pipelines, state: configured.state.clone(), outputs, moved, removed, variables };
    // SQL finds a table by its name, and would take the namesake at a schema's new address.
    let has_moved =
        |schema: &Address| state.schemas.get(schema).is_some_and(|it| !points_at(configured, schema, &it.place));
    let is_elsewhere = |source: &Source| matches!(source, Source::Live { schema, .. } if has_moved(schema));
    let graph = Graph::ignoring_problems(&project);
    project.pipelines.retain(|address, _| !graph.sources(address).iter().any(is_elsewhere));
    project
}

/// Gives a stored pipeline the sensitive parameters that only the configuration has.
pub(super) fn restore_secrets(pipeline: &mut Pipeline, configured: &Project) -> Result<()> {
    let source = configured.pipelines.get(&pipeline.address);
    for (name, param) in pipeline.params.iter_mut().filter(|(_, param)| matches!(param, Param::Sensitive { .. })) {
        let value =
            source.and_then(|source| source.params.get(name)).filter(|value| matches!(value, Param::Sensitive { .. }));
        *param = value.cloned().ok_or_else(|| {
            Diagnostic::error(
                "Missing secret",
                format!(
                    "{} needs the sensitive parameter {name}, which this folder does not give it.",
                    pipeline.address
                ),
            )
        })?;
    }
    Ok(())
}

impl World<'_> {
    /// Binds these tables, and those that give them their columns, to what is live.
    async fn bind_live(
        &mut self,
        mut tables: BTreeSet<Address>,
        undeclared: Vec<(Address, String)>,
    ) -> Result<(), Diagnostics> {
        let project = self.project;
        for address in self.graph.order.iter().rev() {
            let shaper = project
                .tables
                .get(address)
                .filter(|table| tables.contains(address) && !table.is_in_database())
                .and_then(|table| self.graph.shaper(project, table));
            tables.extend(shaper.into_iter().flat_map(|pipeline| {
                self.graph.dependencies[&pipeline.address].iter().chain([&pipeline.address]).cloned()
            }));
        }
        let problems = self.observe(self.names_used_by(&tables).into_iter().chain(undeclared), PARALLELISM).await;
        if problems.has_errors() {
            return Err(problems);
        }
        for table in self
            .graph
            .order
            .clone()
            .iter()
            .filter(|address| tables.contains(address))
            .filter_map(|address| project.tables.get(address))
        {
            if !self.bind_virtual(table).await? {
                let live = self.live(table).ok_or_else(|| not_created(table))?;
                self.bind(table, live.clone());
            }
        }
        Ok(())
    }
}

/// `project` is the applied one, and `configured` the folder's.
pub async fn applied_copier(
    project: &Project,
    configured: &Project,
    mut pipeline: Pipeline,
    stores: &Arc<Stores>,
    beside_state: &Objects,
) -> Result<Arc<Copier>, Diagnostics> {
    restore_secrets(&mut pipeline, configured)?;
    let (mut world, address) = (World::new(project, Graph::ignoring_problems(project), stores), &pipeline.address);
    let tables = world.graph.dependencies[address].iter().filter(|needed| !needed.kind.copies_rows());
    world.bind_live(tables.chain([address]).cloned().collect(), Vec::new()).await?;
    let unbound = || {
        let detail = format!("The tables of {address} have changed since it was applied. Run `syncform apply`.");
        Diagnostic::error("Pipeline cannot run", detail)
    };
    let target = world.endpoint(&pipeline.to).await?.ok_or_else(unbound)?;
    let selection = world.selection(&pipeline, Some(&target)).await?.ok_or_else(unbound)?;
    let job = Job::new(&pipeline, &project.state.name, selection, target).await?;
    Ok(Arc::new(Copier::new(job, stores, beside_state).await?))
}

/// Compiles a query over a project's schemas, touching only those that it names.
pub async fn query(
    project: &Project,
    stores: &Arc<Stores>,
    text: &str,
) -> Result<(Vec<Output>, Arc<Reader>), Diagnostics> {
    let reads = Names::new(project).reads(text)?;
    let mut world = World::new(project, Graph::ignoring_problems(project), stores);
    let undeclared = reads
        .sources
        .iter()
        .filter(|source| matches!(source, Source::Live { .. }))
        .filter_map(|source| world.name_of(source))
        .collect();
    // A file table with no columns is read as its files are, which needs none of its sources.
    world.graph.writers.retain(|table, _| !project.tables[table].columns.is_empty());
    world.bind_live(reads.declared().cloned().collect(), undeclared).await?;
    let selection = world.select(&reads, &Default::default()).await?;
    let selection = selection.ok_or_else(|| {
        Diagnostic::error("Query cannot run", "A table that it names is in a cycle. `syncform validate` shows which.")
    })?;
    Ok((selection.query.outputs.clone(), Arc::new(Reader::new(&selection, stores, None)?)))
}
