//! What commands share: loading the project, its state and its stores.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::args::Arguments;
use super::flags::{Locking, Variables};
use super::view::prompt::Answers;
use super::view::{self, View};
use crate::lang::{self, Inputs, Loaded};
use crate::model::{Diagnostics, Project, Result};
use crate::plan;
use crate::serve::Applied;
use crate::state::{self, Backend, State};
use crate::stores::Stores;

/// After `-chdir`, the root module is the working directory.
pub const ROOT: &str = ".";

pub struct Session {
    pub view: View,
    starting_dir: PathBuf,
    answers: Rc<Answers>,
    stores: RefCell<Vec<Arc<Stores>>>,
}

impl Session {
    pub fn new(arguments: &Arguments) -> Self {
        let view = View::new(arguments.wants_events(), arguments.no_color);
        let starting_dir = std::env::current_dir().unwrap_or_default();
        Self { view, starting_dir, answers: Rc::default(), stores: RefCell::default() }
    }

    pub fn inputs(&self, variables: &Variables) -> Inputs {
        let unicode =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let environment =
            unicode.filter_map(|(name, value)| Some((name.strip_prefix("SYNCFORM_VAR_")?.to_owned(), value))).collect();
        let may_ask = variables.may_ask && !self.view.is_json && std::io::stdin().is_terminal();
        let answers = Rc::clone(&self.answers);
        let prompt: lang::Prompt =
            Box::new(move |name, description, sensitive| answers.get(name, description, sensitive));
        Inputs {
            environment,
            assignments: variables.assignments.clone(),
            saved: BTreeMap::new(),
            starting_dir: self.starting_dir.clone(),
            prompt: may_ask.then_some(prompt),
        }
    }

    /// Shows the warnings, and keeps the secrets out of every later message.
    pub fn accept(&self, mut loaded: Loaded) -> Project {
        self.view.secrets.add(loaded.secrets);
        // A variable may hold a password without being marked sensitive, and must not reach a saved plan either.
        loaded.project.variables.retain(|_, value| !self.view.secrets.are_in(value));
        self.view.diagnostics(loaded.warnings);
        loaded.project
    }

    pub fn load(&self, variables: &Variables) -> Result<Project, Diagnostics> {
        Ok(self.accept(lang::load(Path::new(ROOT), &self.inputs(variables))?))
    }

    /// Needs only the variables that the `state` block uses.
    pub fn backend(&self, variables: &Variables) -> Result<Backend, Diagnostics> {
        Ok(Backend::open(&lang::load_state_config(Path::new(ROOT), &self.inputs(variables))?)?)
    }

    pub fn stores(&self, project: &Project) -> Arc<Stores> {
        self.open_stores(project, false)
    }

    /// The pipelines and tables as last applied, with the folder's secrets. Never locks the state.
    pub async fn applied(&self, variables: &Variables) -> Result<Applied, Diagnostics> {
        let configured = self.load(variables)?;
        let backend = Backend::open(&configured.state)?;
        let state = backend.read().await?;
        let project = plan::applied_project(&configured, &state);
        let stranded = state.pipelines.values().filter(|it| it.is_registered() && !project.declares(&it.address));
        let stranded = stranded.map(|pipeline| pipeline.address.clone()).collect();
        Ok(Applied { stores: self.stores(&project), project, configured, stranded, backend })
    }

    /// For a job that has no project, and must leave nothing of Syncform's in a database.
    pub fn stores_without_ledger(&self, project: &Project) -> Arc<Stores> {
        self.open_stores(project, true)
    }

    fn open_stores(&self, project: &Project, is_one_off: bool) -> Arc<Stores> {
        let (mut stores, is_json) = (Stores::new(project.schemas.values()), self.view.is_json);
        stores.screen = Arc::new(move |rows| view::progress::print_rows(rows, is_json));
        stores.is_one_off = is_one_off;
        let stores = Arc::new(stores);
        // `serve` opens stores after every apply, and lets go of the older ones.
        self.stores.borrow_mut().retain(|older| Arc::strong_count(older) > 1);
        self.stores.borrow_mut().push(Arc::clone(&stores));
        stores
    }

    pub async fn close(&self) {
        for stores in self.stores.take() {
            stores.close().await;
        }
    }

    /// Runs `work` on the locked state, and then saves and unlocks it whatever happened.
    pub async fn with_state<T>(
        &self,
        backend: &Backend,
        locking: &Locking,
        operation: &str,
        work: impl AsyncFnOnce(&State, &state::Writer) -> Result<T, Diagnostics>,
    ) -> Result<T, Diagnostics> {
        let lock = if locking.lock { Some(backend.lock(operation, locking.lock_timeout).await?) } else { None };
        let read = backend.read().await;
        let writer = backend.writer(read.clone().unwrap_or_default(), lock);
        let outcome = match &read {
            Ok(state) => work(state, &writer).await,
            Err(error) => Err(error.clone().into()),
        };
        match (outcome, writer.close().await) {
            (outcome, Ok(_)) => outcome,
            (outcome, Err(error)) => {
                let mut problems = outcome.err().unwrap_or_default();
                problems.push(error);
                Err(problems)
            }
        }
    }
}
