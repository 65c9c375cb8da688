//! Computes values on demand, each once, within limits on depth, size and work.

mod address;
mod block;
mod constraint;
mod expression;
mod failure;
mod instances;
mod project;
mod reference;
mod template;
mod variable;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use chrono::{DateTime, Utc};
use indexmap::IndexSet;
use regex::Regex;

use super::decode;
use super::grammar::Item;
use super::module::{Declaration, Module};
use super::report::Report;
use super::syntax::File;
use super::tree::{self, Tree};
use super::value::{Entries, Resource, Value};
use crate::model::{Diagnostic, Diagnostics, Key, Span, Step};

pub use failure::{Eval, Failure, bounded, check_bytes, out_of_range, too_deep};
pub use reference::element;
pub use variable::{Given, Missing};

/// Expressions under evaluation at one time, counted across references.
const MAX_NESTING: usize = 1_000;
/// One step is about one expression. A project of 10,000 tables of 20 columns takes a quarter of this.
const MAX_STEPS: usize = 20_000_000;

/// The root module, or one instance of a call.
struct Instance {
    id: usize,
    module: Rc<Module>,
    path: Vec<Step>,
    caller: Option<Caller>,
}

struct Caller {
    instance: Rc<Instance>,
    declaration: usize,
    /// `each` or `count`.
    repetition: Option<(&'static str, Value)>,
}

impl Instance {
    fn node(&self, declaration: &Declaration, aspect: Aspect) -> Node {
        Node { instance: self.id, declaration: declaration.id, aspect }
    }

    fn name_of(&self, declaration: &Declaration) -> String {
        let prefix = self.subject().map(|path| path + ".").unwrap_or_default();
        format!("{prefix}{}.{}", declaration.item.prefix(), declaration.name)
    }

    fn subject(&self) -> Option<String> {
        self.path.iter().map(|step| format!("module.{step}")).reduce(|outer, inner| format!("{outer}.{inner}"))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Aspect {
    /// What a reference gives.
    Value,
    /// What `count` or `for_each` gives.
    Repetitions,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    instance: usize,
    declaration: usize,
    aspect: Aspect,
}

pub struct Evaluator {
    pub root: PathBuf,
    pub report: Rc<Report>,
    pub started: DateTime<Utc>,
    pub patterns: RefCell<HashMap<Rc<str>, Rc<Regex>>>,
    tree: Tree,
    starting_dir: String,
    supplied: HashMap<String, variable::Supplied>,
    missing: Missing,
    /// By id; the first is the root.
    instances: RefCell<Vec<Rc<Instance>>>,
    /// Instance ids, by call and key.
    calls: RefCell<HashMap<(Node, Option<Key>), usize>>,
    /// `None` is unknown.
    computed: RefCell<HashMap<Node, Option<Value>>>,
    computing: RefCell<IndexSet<Node>>,
    /// Variables whose `validation` blocks are still to be run.
    unvalidated: RefCell<Vec<Node>>,
    /// Each comes after those it refers to.
    resources: RefCell<Vec<Rc<Resource>>>,
    nesting: Cell<usize>,
    steps: Cell<usize>,
}

impl Evaluator {
    pub fn new(root: &Path, starting_dir: &Path, given: &Given, missing: Missing) -> Result<Self, Diagnostics> {
        let tree = tree::read(root)?;
        let instance = Instance { id: 0, module: tree.root.clone(), path: Vec::new(), caller: None };
        let mut evaluator = Self {
            root: root.to_owned(),
            report: Rc::default(),
            started: Utc::now(),
            patterns: RefCell::default(),
            tree,
            starting_dir: starting_dir.to_string_lossy().into_owned(),
            supplied: HashMap::new(),
            missing,
            instances: RefCell::new(vec![Rc::new(instance)]),
            calls: RefCell::default(),
            computed: RefCell::default(),
            computing: RefCell::default(),
            unvalidated: RefCell::default(),
            resources: RefCell::default(),
            nesting: Cell::new(0),
            steps: Cell::new(0),
        };
        evaluator.supplied = evaluator.gather(given)?;
        Ok(evaluator)
    }

    fn instance(&self, id: usize) -> Rc<Instance> {
        self.instances.borrow()[id].clone()
    }

    fn scope<'s>(&'s self, instance: &'s Rc<Instance>, declaration: &'s Declaration) -> Scope<'s> {
        Scope { evaluator: self, file: &declaration.file, reach: Reach::Module(instance), bindings: None }
    }

    fn constant_scope<'s>(&'s self, file: &'s File) -> Scope<'s> {
        Scope { evaluator: self, file, reach: Reach::Constants, bindings: None }
    }

    /// The first call past the limit reports it, and the rest give up quietly.
    pub fn spend(&self, steps: usize) -> Eval<()> {
        let before = self.steps.replace(self.steps.get().saturating_add(steps));
        if before > MAX_STEPS {
            return Err(Failure::Unknown);
        }
        if self.steps.get() > MAX_STEPS {
            let detail = format!(
                "The configuration takes more than {} million steps to evaluate. Look for loops or modules that multiply each other.",
                MAX_STEPS / 1_000_000
            );
            return Err(Diagnostic::error("Too much to evaluate", detail).into());
        }
        Ok(())
    }

    fn nested(&self, work: impl FnOnce() -> Eval) -> Eval {
        self.spend(1)?;
        if self.nesting.get() >= MAX_NESTING {
            let detail = format!(
                "More than {MAX_NESTING} expressions wait on one another here. Shorten the chain of references."
            );
            return Err(Diagnostic::error("References nested too deeply", detail).into());
        }
        self.nesting.update(|nesting| nesting + 1);
        let result = work();
        self.nesting.update(|nesting| nesting - 1);
        result
    }

    /// The result, or `None` with its error reported.
    fn settle<T>(&self, result: Eval<T>, span: &Span) -> Option<T> {
        match result {
            Ok(value) => return Some(value),
            Err(Failure::Unknown) => {}
            Err(Failure::Error(error) | Failure::Fatal(error)) => self.report.add(error.at(span.clone())),
        }
        None
    }

    fn memoised(
        &self,
        instance: &Instance,
        declaration: &Declaration,
        aspect: Aspect,
        compute: impl FnOnce() -> Eval,
    ) -> Eval {
        let node = instance.node(declaration, aspect);
        if let Some(known) = self.computed.borrow().get(&node) {
            return known.clone().ok_or(Failure::Unknown);
        }
        let (position, is_new) = self.computing.borrow_mut().insert_full(node);
        if !is_new {
            return Err(self.cycle(position).into());
        }
        let value = self.report.about(instance.subject(), || self.settle(self.nested(compute), &declaration.header));
        self.computing.borrow_mut().pop();
        self.computed.borrow_mut().insert(node, value.clone());
        value.ok_or(Failure::Unknown)
    }

    fn cycle(&self, start: usize) -> Diagnostic {
        let name = |node: &Node| {
            let instance = self.instance(node.instance);
            instance.name_of(&instance.module.declarations[node.declaration])
        };
        let mut names: Vec<_> = self.computing.borrow().iter().skip(start).map(name).collect();
        names.dedup();
        if names.len() > 12 {
            names.splice(6..names.len() - 6, ["…".to_owned()]);
        }
        let detail =
            format!("{0} needs itself: {1} -> {0}. Remove one of these references.", names[0], names.join(" -> "));
        Diagnostic::error("Reference cycle", detail)
    }

    /// What a reference to `declaration` gives.
    fn value_of(&self, instance: &Rc<Instance>, declaration: &Declaration) -> Eval {
        self.memoised(instance, declaration, Aspect::Value, || match declaration.item {
            Item::Variable => self.variable(instance, declaration),
            Item::Output => {
                let fields = self.scope(instance, declaration).declared_fields(declaration);
                decode::output(&fields, instance.caller.is_none()).ok_or(Failure::Unknown)
            }
            Item::Call => self.all_outputs(instance, declaration),
            Item::Resource(kind) => self.resource(instance, declaration, kind),
            _ => self.scope(instance, declaration).attribute(&declaration.body, &declaration.name),
        })
    }
}

/// What an expression may use besides its bindings.
#[derive(Clone, Copy)]
enum Reach<'s> {
    Constants,
    /// Functions, and the variables given to `templatefile`.
    Template(&'s Entries),
    Module(&'s Rc<Instance>),
}

struct Binding<'s> {
    name: &'s str,
    value: Value,
    outer: Option<&'s Binding<'s>>,
}

/// Where an expression is evaluated.
#[derive(Clone, Copy)]
pub struct Scope<'s> {
    pub evaluator: &'s Evaluator,
    file: &'s File,
    reach: Reach<'s>,
    bindings: Option<&'s Binding<'s>>,
}

impl Scope<'_> {
    fn with<T>(&self, binding: Option<(&str, Value)>, work: impl FnOnce(&Scope) -> T) -> T {
        let binding = binding.map(|(name, value)| Binding { name, value, outer: self.bindings });
        work(&Scope { bindings: binding.as_ref().or(self.bindings), ..*self })
    }

    fn bindings(&self) -> impl Iterator<Item = &Binding<'_>> {
        std::iter::successors(self.bindings, |binding| binding.outer)
    }
}
