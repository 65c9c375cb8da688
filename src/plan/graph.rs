//! What must come before each resource.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::reads::{Names, Reads, Source};
use super::{Goal, Options};
use crate::model::{Address, Diagnostic, Diagnostics, Input, Kind, Pipeline, Project, Selector, Table};
use crate::state::State;

pub struct Graph {
    pub(super) reads: BTreeMap<Address, Reads>,
    /// The pipelines that write each table.
    pub(super) writers: BTreeMap<Address, Vec<Address>>,
    pub dependencies: BTreeMap<Address, BTreeSet<Address>>,
    /// Every resource, after all that it depends on.
    pub order: Vec<Address>,
}

impl Graph {
    /// A pipeline whose SQL is at fault has no `reads`. The fault is added to `problems`.
    pub fn new(project: &Project, problems: &mut Diagnostics) -> Self {
        let names = Names::new(project);
        let mut graph =
            Self { reads: BTreeMap::new(), writers: BTreeMap::new(), dependencies: BTreeMap::new(), order: Vec::new() };
        for (address, pipeline) in &project.pipelines {
            let reads = match &pipeline.input {
                Input::Query { sql, .. } => names.reads(sql).map_err(|error| error.at(pipeline.site.of("query"))),
                Input::Table { from, .. } => {
                    Ok(Reads { sources: from.iter().cloned().map(Source::Declared).collect(), ..Reads::default() })
                }
            };
            graph.reads.extend(problems.keep(reads).map(|reads| (address.clone(), reads)));
            graph.writers.entry(pipeline.to.clone()).or_default().push(address.clone());
        }
        // All the resources of a module share its `depends_on`.
        let mut covered = HashMap::new();
        for address in project.addresses() {
            let mut needed = graph.implied_dependencies(project, address);
            for selector in project.meta(address).into_iter().flat_map(|(lifecycle, _)| &lifecycle.depends_on) {
                let search = || project.addresses().filter(|other| selector.covers(other)).collect::<Vec<_>>();
                needed.extend(covered.entry(selector).or_insert_with(search).iter().copied().cloned());
            }
            graph.dependencies.insert(address.clone(), needed);
        }
        graph.sort();
        problems.0.extend(graph.cycle(project));
        graph
    }

    /// For commands that go on with whatever is sound.
    pub fn ignoring_problems(project: &Project) -> Self {
        Self::new(project, &mut Diagnostics::default())
    }

    /// The pipeline that gives its columns to a table which declares none.
    pub(super) fn shaper<'a>(&self, project: &'a Project, table: &Table) -> Option<&'a Pipeline> {
        let first = self
            .writers
            .get(&table.address)?
            .first()
            .filter(|_| table.columns.is_empty() && !table.external && table.address.kind == Kind::Table)?;
        project.pipelines.get(first)
    }

    pub(super) fn piped_tables(&self) -> BTreeSet<Address> {
        self.reads.values().flat_map(Reads::declared).chain(self.writers.keys()).cloned().collect()
    }

    pub(super) fn sources(&self, pipeline: &Address) -> &[Source] {
        self.reads.get(pipeline).map_or(&[], |reads| &reads.sources)
    }

    /// The declared tables among a pipeline's sources.
    pub(super) fn tables_read_by(&self, pipeline: &Address) -> impl Iterator<Item = &Address> + use<'_> {
        self.reads.get(pipeline).into_iter().flat_map(Reads::declared)
    }

    /// The pipelines that write what this one reads.
    pub(super) fn feeders(&self, pipeline: &Address) -> impl Iterator<Item = &Address> {
        self.tables_read_by(pipeline).flat_map(|table| self.writers.get(table).into_iter().flatten())
    }

    fn implied_dependencies(&self, project: &Project, address: &Address) -> BTreeSet<Address> {
        let (mut found, mut reader) = (BTreeSet::new(), None);
        if let Some(table) = project.tables.get(address) {
            found.insert(&table.schema);
            reader = self.shaper(project, table);
        }
        if let Some(pipeline) = project.pipelines.get(address) {
            let earlier = pipeline.schedule.iter().flat_map(|schedule| &schedule.after);
            found.extend(earlier.filter(|it| project.declares(it)).chain(self.feeders(address)).chain([&pipeline.to]));
            reader = Some(pipeline);
        }
        let sources = reader.into_iter().flat_map(|pipeline| self.sources(&pipeline.address));
        found.extend(sources.map(|(Source::Declared(address) | Source::Live { schema: address, .. })| address));
        found.into_iter().cloned().collect()
    }

    /// A resource, and all that it depends on through any others.
    pub fn needed_by<'a>(&'a self, address: &'a Address) -> BTreeSet<&'a Address> {
        let (mut found, mut pending) = (BTreeSet::new(), vec![address]);
        while let Some(address) = pending.pop() {
            if found.insert(address) {
                pending.extend(self.dependencies.get(address).into_iter().flatten());
            }
        }
        found
    }

    fn dependents(&self) -> BTreeMap<&Address, Vec<&Address>> {
        let mut dependents = BTreeMap::<_, Vec<_>>::new();
        for (address, needed) in &self.dependencies {
            needed.iter().for_each(|dependency| dependents.entry(dependency).or_default().push(address));
        }
        dependents
    }

    fn sort(&mut self) {
        let dependents = self.dependents();
        let mut waiting: BTreeMap<_, _> =
            self.dependencies.iter().map(|(address, needed)| (address, needed.len())).collect();
        let mut ready: BTreeSet<_> =
            waiting.iter().filter(|(_, count)| **count == 0).map(|(address, _)| *address).collect();
        let mut order = Vec::new();
        while let Some(address) = ready.pop_first() {
            order.push(address.clone());
            for dependent in dependents.get(address).into_iter().flatten() {
                let count = waiting.entry(dependent).and_modify(|count| *count -= 1).or_default();
                ready.extend((*count == 0).then_some(*dependent));
            }
        }
        self.order = order;
    }

    /// Walks what could not be ordered until it meets itself.
    fn cycle(&self, project: &Project) -> Option<Diagnostic> {
        let ordered: BTreeSet<_> = self.order.iter().collect();
        let mut path = vec![self.dependencies.keys().rfind(|address| !ordered.contains(address))?];
        loop {
            let next = self.dependencies[*path.last()?].iter().rfind(|address| !ordered.contains(address))?;
            if let Some(start) = path.iter().position(|address| *address == next) {
                let names: Vec<_> = path[start..].iter().chain([&next]).map(ToString::to_string).collect();
                let detail = format!(
                    "Each of these must wait for the next: {}. A pipeline cannot read, even through others, a table that it writes.",
                    names.join(" -> ")
                );
                return Some(Diagnostic::error("Cycle", detail).at(project.meta(next)?.1.block.clone()));
            }
            path.push(next);
        }
    }

    /// What a plan covers: `-target` takes along what is needed, and `-exclude` leaves out what needs it.
    pub(super) fn scope(&self, project: &Project, state: &State, options: &Options) -> BTreeSet<Address> {
        let all = || project.addresses().chain(state.addresses());
        let dependents = self.dependents();
        let closure = |selectors: &[Selector], towards_dependents: bool| {
            let mut pending: Vec<_> =
                all().filter(|address| selectors.iter().any(|selector| selector.covers(address))).collect();
            let mut found = BTreeSet::new();
            while let Some(address) = pending.pop() {
                match found.insert(address.clone()) {
                    true if towards_dependents => {
                        pending.extend(dependents.get(address).into_iter().flatten().copied())
                    }
                    true => pending.extend(self.dependencies.get(address).into_iter().flatten()),
                    false => {}
                }
            }
            found
        };
        // Destroying goes the other way.
        let destroys = options.goal == Goal::Destroy;
        if !options.targets.is_empty() {
            return closure(&options.targets, destroys);
        }
        let excluded = closure(&options.excludes, !destroys);
        all().filter(|address| !excluded.contains(address)).cloned().collect()
    }
}
