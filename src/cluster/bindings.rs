//! Binds the pipeline that a run names from this executor's own project, and refuses it if that is not the run's.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OnceCell;

use crate::copy::{Brief, Copier};
use crate::model::{Diagnostic, Diagnostics, Project, Result};
use crate::plan;
use crate::state::Backend;
use crate::stores::Stores;

/// A run's connections are closed once it has sent nothing for this long, or twice that.
const IDLE: Duration = Duration::from_secs(10);

pub struct Bindings<'a> {
    load: &'a dyn Fn() -> Result<Project, Diagnostics>,
    by_run: RefCell<HashMap<String, Rc<Binding>>>,
}

#[derive(Default)]
pub struct Binding {
    bound: OnceCell<(Arc<Copier>, Arc<Stores>)>,
    is_idle: Cell<bool>,
}

impl Binding {
    pub fn copier(&self) -> &Copier {
        &self.bound.get().expect("only a bound one is handed out").0
    }
}

impl<'a> Bindings<'a> {
    pub fn new(load: &'a dyn Fn() -> Result<Project, Diagnostics>) -> Self {
        Self { load, by_run: RefCell::default() }
    }

    pub async fn get(&self, brief: &Brief) -> Result<Rc<Binding>> {
        let binding = Rc::clone(self.by_run.borrow_mut().entry(brief.id.clone()).or_default());
        binding.is_idle.set(false);
        binding.bound.get_or_try_init(|| self.bind(brief)).await?;
        Ok(binding)
    }

    pub async fn close_unused(&self) {
        loop {
            tokio::time::sleep(IDLE).await;
            let is_unused = |_: &String, it: &mut Rc<Binding>| Rc::strong_count(it) == 1 && it.is_idle.replace(true);
            let unused: Vec<_> = self.by_run.borrow_mut().extract_if(is_unused).collect();
            for (_, stores) in unused.iter().filter_map(|(_, binding)| binding.bound.get()) {
                stores.close().await;
            }
        }
    }

    /// `apply` means the folder as it is now. `run` and `serve` mean what was last applied, which may be older.
    async fn bind(&self, brief: &Brief) -> Result<(Arc<Copier>, Arc<Stores>)> {
        let configured = (self.load)().map_err(Diagnostics::into_last)?;
        let backend = Backend::open(&configured.state)?;
        let refusal = match bind_in(&configured, &configured, &backend, brief).await {
            Ok(bound) => return Ok(bound),
            Err(refusal) => refusal,
        };
        let Ok(state) = backend.read().await else { return Err(refusal) };
        bind_in(&plan::applied_project(&configured, &state), &configured, &backend, brief).await.or(Err(refusal))
    }
}

async fn bind_in(
    project: &Project,
    configured: &Project,
    backend: &Backend,
    brief: &Brief,
) -> Result<(Arc<Copier>, Arc<Stores>)> {
    let refusal = |problem: String| {
        let detail = format!("{problem}. Give every executor the same files and variables as this command.");
        Diagnostic::error("Executor has another configuration", detail)
    };
    let own = project.pipelines.get(&brief.pipeline);
    let own = own.ok_or_else(|| refusal(format!("It has no {}", brief.pipeline)))?;
    let stores = Arc::new(Stores::new(project.schemas.values()));
    let copier = plan::applied_copier(project, configured, brief.adapt(own), &stores, backend.objects()).await;
    let copier = copier.map_err(Diagnostics::into_last)?;
    match brief.differences(&copier).await?.join(", and in ") {
        // The client has checked this too, but this machine's files must not depend on that.
        differences if differences.is_empty() => {
            copier.check_for_cluster(&configured.state.location)?;
            Ok((copier, stores))
        }
        differences => Err(refusal(format!("It differs in {differences}"))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Bindings, Brief};
    use crate::lang;

    const PIPELINES: &str = r#"
        table "in_file" {
          schema = schema.file
        }
        table "in_folder" {
          schema = schema.folder
          column "id" { type = "int" }
        }
        pipeline "to_file" {
          query = "VALUES (1)"
          to    = table.in_file
        }
        pipeline "to_folder" {
          query = "VALUES (1)"
          to    = table.in_folder
        }
    "#;

    #[tokio::test]
    async fn an_executor_refuses_sqlite_and_folders_even_if_its_client_has_not() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().display();
        let database = rusqlite::Connection::open(folder.path().join("own.db")).unwrap();
        database.execute_batch("CREATE TABLE in_file (id int)").unwrap();
        let places = format!(
            "state {{ location = \"{root}/state\" }}
             schema \"sqlite\" \"file\" {{ path = \"{root}/own.db\" }}
             schema \"oss\" \"folder\" {{ location = \"{root}/data\" }}"
        );
        std::fs::write(folder.path().join("main.hcl"), places + PIPELINES).unwrap();
        let load = || lang::load(folder.path(), &lang::Inputs::default()).map(|loaded| loaded.project);
        let bindings = Bindings::new(&load);
        for (pipeline, what) in [("pipeline.to_file", "is a SQLite file"), ("pipeline.to_folder", "is a local folder")]
        {
            let brief = json!({ "id": pipeline, "pipeline": pipeline, "terms": {} });
            let brief: Brief = serde_json::from_value(brief).unwrap();
            let refusal = bindings.get(&brief).await.err().expect("it is refused");
            assert!(refusal.summary == "Cannot run on a cluster" && refusal.detail.contains(what), "{refusal}");
        }
    }
}
