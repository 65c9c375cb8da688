//! Compares the configuration with the state and the live systems, and says what `apply` would do.

mod alterations;
mod applied;
mod casualties;
mod column_diff;
mod creations;
mod declare;
mod derivation;
mod describe;
mod diff;
mod drift;
mod drops;
mod file;
mod folders;
mod grants;
mod graph;
mod hooks;
mod index_names;
mod inputs;
mod managed;
mod mappings;
mod moves;
mod networks;
mod observation;
mod options;
mod pipelines;
mod reads;
mod registered;
mod removals;
mod report;
mod rules;
mod runs;
mod schemas;
mod services;
mod step;
mod subscriptions;
mod tables;
mod validate;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use alterations::LARGE_TABLE_ROWS;
pub use applied::{applied_copier, applied_project, query};
pub use describe::describe_state;
pub use diff::is_as_declared;
pub use file::SavedPlan;
pub use graph::Graph;
pub use managed::{Enrolment, Managed, Origin, Withdrawal};
pub use options::{Goal, Options};
pub use report::{Action, Change, Drift, OutputChange, Plan, Run, Tally};
pub use step::{Effect, Order, Requests, Setup, Step};
pub use validate::validate;

use crate::model::{Address, Diagnostics, Fingerprint, Output, Project};
use crate::objects::Objects;
use crate::state::{State, TableRecord};
use crate::stores::Stores;
use crate::stores::relational::{Catalog, Reference};
use world::World;

/// A plan to show, and the steps that carry it out.
pub struct Proposal {
    pub plan: Plan,
    pub steps: Vec<Step>,
    /// `None` if the stored outputs stay.
    pub outputs: Option<BTreeMap<String, Output>>,
    pub warnings: Diagnostics,
    catalogs: BTreeMap<Address, Catalog>,
}

impl Proposal {
    /// Stands for the live tables that the plan was made from.
    fn live(&self) -> Fingerprint {
        Fingerprint::of(&self.catalogs.iter().map(|(schema, catalog)| (schema, &catalog.tables)).collect::<Vec<_>>())
    }
}

struct Planner<'a> {
    world: World<'a>,
    options: &'a Options,
    beside_state: &'a Objects,
    /// The state with the `moved` blocks applied.
    prior: moves::Prior<'a>,
    scope: BTreeSet<Address>,
    outlooks: BTreeMap<Address, tables::Outlook>,
    /// Names that a rename gives up, and the table that does.
    vacated: BTreeMap<(Address, String), Address>,
    /// The tables that pipelines read or write.
    piped: BTreeSet<Address>,
    /// By schema, for those in which a table changes.
    foreign_keys: BTreeMap<Address, Vec<Reference>>,
    needs: grants::Needs,
    plan: Plan,
    steps: Vec<Step>,
    problems: Diagnostics,
}

/// Changes nothing. `beside_state` is the state's location.
pub async fn plan(
    project: &Project,
    state: &State,
    stores: &Arc<Stores>,
    beside_state: &Objects,
    options: &Options,
) -> Result<Proposal, Diagnostics> {
    let mut problems = Diagnostics::default();
    let graph = validate::check_structure(project, &mut problems);
    let moves = moves::Moves::new(project, state, &mut problems);
    let prior = moves.prior();
    let (scope, piped) = (graph.scope(project, prior.state, options), graph.piped_tables());
    let mut planner = Planner {
        world: World::new(project, graph, stores),
        options,
        beside_state,
        prior,
        scope,
        outlooks: BTreeMap::new(),
        vacated: BTreeMap::new(),
        piped,
        foreign_keys: BTreeMap::new(),
        needs: grants::Needs::default(),
        plan: Plan { goal: options.goal, skips_data: options.skip_data, ..Plan::default() },
        steps: Vec::new(),
        problems,
    };
    planner.check_selectors();
    planner.observe().await;
    match options.goal {
        Goal::Converge => planner.converge().await,
        Goal::Destroy => planner.plan_removals().await,
        Goal::RefreshOnly => planner.refresh().await,
    }
    planner.plan_subscriptions().await;
    planner.check_grants().await;
    planner.finish()
}

/// Whether a schema is still declared, and still points at this place.
fn points_at(project: &Project, schema: &Address, place: &str) -> bool {
    project.schemas.get(schema).is_some_and(|schema| schema.store.place() == place)
}

impl Planner<'_> {
    /// Reads the catalogue of each database that the plan touches.
    async fn observe(&mut self) {
        let recorded = self
            .prior
            .state
            .tables
            .iter()
            .filter(|(address, record)| self.scope.contains(address) && self.is_reachable(record));
        let recorded: Vec<_> =
            recorded.map(|(_, record)| (record.declared.schema.clone(), record.declared.name.clone())).collect();
        let declared =
            if self.options.goal == Goal::Converge { self.world.names_used_by(&self.scope) } else { Vec::new() };
        self.problems.append(self.world.observe(recorded.into_iter().chain(declared), self.options.parallelism).await);
    }

    fn is_reachable(&self, record: &TableRecord) -> bool {
        points_at(self.world.project, &record.declared.schema, &record.place)
    }

    async fn converge(&mut self) {
        let project = self.world.project;
        let order: Vec<_> =
            self.world.graph.order.iter().filter(|address| self.scope.contains(address)).cloned().collect();
        self.note_renames();
        for table in order.iter().filter_map(|address| project.tables.get(address)) {
            if let Err(problems) = self.plan_table(table).await {
                self.problems.append(problems);
            }
        }
        self.plan_pipelines(order.iter().filter_map(|address| project.pipelines.get(address)).collect()).await;
        self.plan_removals().await;
        self.plan_index_names();
        self.plan_schemas().await;
    }

    fn step(&self, change: &Change, effect: Effect) -> Step {
        let after = self.world.graph.dependencies.get(&change.address).into_iter().flatten().cloned().collect();
        Step {
            address: change.address.clone(),
            moved_from: change.moved_from.clone(),
            action: change.action,
            imports: change.imports,
            after,
            effect,
            rebinding: Default::default(),
        }
    }

    fn add(&mut self, change: Change, effect: Effect) {
        self.steps.push(self.step(&change, effect));
        self.plan.changes.push(change);
    }

    fn finish(mut self) -> Result<Proposal, Diagnostics> {
        if self.problems.has_errors() {
            return Err(self.problems);
        }
        let is_whole = self.options.targets.is_empty() && self.options.excludes.is_empty();
        let outputs = is_whole.then(|| {
            if self.options.goal == Goal::Destroy { BTreeMap::new() } else { self.world.project.outputs.clone() }
        });
        if let Some(outputs) = &outputs {
            let stored = &self.prior.state.outputs;
            let changed = stored.keys().chain(outputs.keys()).filter(|name| stored.get(*name) != outputs.get(*name));
            self.plan.outputs = changed
                .map(|name| {
                    (
                        name.clone(),
                        OutputChange { before: stored.get(name).cloned(), after: outputs.get(name).cloned() },
                    )
                })
                .collect();
        }
        self.plan.changes.retain(Change::is_news);
        self.plan.changes.sort_by_key(|change| change.address.kind);
        let (plan, steps, warnings, catalogs) = (self.plan, self.steps, self.problems, self.world.catalogs);
        Ok(Proposal { plan, steps, outputs, warnings, catalogs })
    }
}
