//! The goals of an evaluation: the whole project, its state block, or one output.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::instances::Repetition;
use super::{Evaluator, Instance};
use crate::lang::check::{check_declaration, check_module};
use crate::lang::grammar::Item;
use crate::lang::module::Declaration;
use crate::lang::value::{Definition, Value};
use crate::lang::{Loaded, decode};
use crate::model::{Address, Diagnostics, Output, Project, Selector, StateConfig, Step};

/// What a walk over the modules collects.
#[derive(Default)]
struct Walk {
    project: Project,
    /// Kept apart from the resources' values, so that waiting on something is not a reference to it.
    depends_on: BTreeMap<Address, Vec<Selector>>,
}

impl Evaluator {
    pub fn project(self) -> Result<Loaded, Diagnostics> {
        self.check_everything();
        let mut walk = Walk::default();
        self.visit(&self.instance(0), &[], &mut walk);
        let Walk { mut project, mut depends_on } = walk;
        project.state = self.state().unwrap_or_default();
        let warnings = self.finish()?;

        // With the values gone, and dependants taken first, each definition can be moved out.
        let (secrets, resources) = (self.report.secrets(), self.resources.take());
        drop(self);
        for resource in resources.into_iter().rev().map(Rc::unwrap_or_clone) {
            let address = resource.address;
            let depends_on = depends_on.remove(&address).unwrap_or_default();
            let lifecycle = match resource.definition {
                Some(Definition::Schema(schema)) => &mut project.schemas.entry(address).or_insert(schema).lifecycle,
                Some(Definition::Table(table)) => &mut project.tables.entry(address).or_insert(table).lifecycle,
                Some(Definition::Pipeline(it)) => &mut project.pipelines.entry(address).or_insert(it).lifecycle,
                None => continue,
            };
            lifecycle.depends_on = depends_on;
        }
        Ok(Loaded { project, warnings, secrets })
    }

    pub fn state_config(self) -> Result<StateConfig, Diagnostics> {
        let root = &self.tree.root;
        // One of these may be a misspelt state block.
        root.problems.0.iter().for_each(|problem| self.report.add(problem.clone()));
        root.all(Item::State).for_each(|state| check_declaration(root, state, &self.report));
        let state = self.state();
        if state.is_none() {
            self.check_everything();
        }
        self.finish().and_then(|warnings| state.ok_or(warnings))
    }

    pub fn root_output(self, name: &str) -> Result<serde_json::Value, Diagnostics> {
        self.check_everything();
        let root = self.instance(0);
        let value = self.value_of(&root, root.module.find(Item::Output, name)?).ok();
        self.finish().and_then(|warnings| value.as_ref().map(Value::to_json).ok_or(warnings))
    }

    fn check_everything(&self) {
        self.tree.problems.0.iter().for_each(|problem| self.report.add(problem.clone()));
        self.tree.modules.iter().for_each(|module| check_module(module, &self.report));
    }

    fn finish(&self) -> Result<Diagnostics, Diagnostics> {
        self.validate_variables();
        self.report.finish()
    }

    fn state(&self) -> Option<StateConfig> {
        let root = self.instance(0);
        match root.module.get(Item::State, "") {
            Some(state) => decode::state(&self.scope(&root, state).declared_fields(state)),
            None => Some(StateConfig::default()),
        }
    }

    fn visit(&self, instance: &Rc<Instance>, inherited: &[Selector], walk: &mut Walk) {
        let is_root = instance.caller.is_none();
        // Variables go first, so that prompts come in the order of the files.
        for variable in instance.module.all(Item::Variable) {
            if let Some(value) = self.value_of(instance, variable).ok().filter(|value| is_root && !value.is_sensitive())
            {
                walk.project.variables.insert(variable.name.clone(), value.to_json());
            }
        }
        self.report.about(instance.subject(), || {
            for declaration in &instance.module.declarations {
                let (scope, header) = (self.scope(instance, declaration), &declaration.header);
                match declaration.item {
                    Item::Variable | Item::State => {}
                    Item::Moved => {
                        walk.project.moved.extend(self.settle(scope.moved(declaration, &instance.path), header))
                    }
                    Item::Removed => {
                        walk.project.removed.extend(self.settle(scope.removed(declaration, &instance.path), header))
                    }
                    Item::Call | Item::Resource(_) => self.visit_instances(instance, declaration, inherited, walk),
                    Item::Local | Item::Output => {
                        let value = self.value_of(instance, declaration).ok();
                        if let Some(value) = value.filter(|_| is_root && declaration.item == Item::Output) {
                            let sensitive = value.is_sensitive();
                            let value = if sensitive { serde_json::Value::Null } else { value.to_json() };
                            walk.project.outputs.insert(declaration.name.clone(), Output { value, sensitive });
                        }
                    }
                }
            }
        });
    }

    fn visit_instances(
        &self,
        instance: &Rc<Instance>,
        declaration: &Declaration,
        inherited: &[Selector],
        walk: &mut Walk,
    ) {
        if declaration.item != Item::Call {
            self.settle(self.value_of(instance, declaration), &declaration.header);
        }
        for repetition in self.repetitions(instance, declaration).unwrap_or_default() {
            let Repetition { key, binding } = &repetition;
            let own = self.scope(instance, declaration).with(binding.clone(), |scope| scope.depends_on(declaration));
            let own = self.settle(own, &declaration.header).unwrap_or_default();
            let Some(()) = self.settle(self.spend(inherited.len() + own.len()), &declaration.header) else { return };
            let depends_on = [inherited, &own].concat();
            if let Item::Resource(kind) = declaration.item {
                let step = Step { label: declaration.name.clone(), key: key.clone() };
                walk.depends_on.insert(Address { modules: instance.path.clone(), kind, step }, depends_on);
            } else if let Some(callee) =
                self.settle(self.callee(instance, declaration, repetition), &declaration.header)
            {
                self.visit(&callee, &depends_on, walk);
            }
        }
    }
}
