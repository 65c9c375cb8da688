//! What `run`, `serve` and `status` work from.

use std::sync::Arc;

use super::{Event, Observer};
use crate::copy::Copier;
use crate::model::{Address, Diagnostic, Diagnostics, Period, Pipeline, Project, Result};
use crate::plan::{self, Graph};
use crate::state::Backend;
use crate::stores::Stores;

/// The project as it was last applied.
pub struct Applied {
    pub project: Project,
    /// The folder's, which gives only secrets.
    pub configured: Project,
    /// Registered work that cannot run, since the folder's schemas are not where it was applied.
    pub stranded: Vec<Address>,
    pub stores: Arc<Stores>,
    pub backend: Backend,
}

impl Applied {
    /// Each after those that it depends on.
    pub fn pipelines(&self) -> Vec<&Pipeline> {
        Graph::ignoring_problems(&self.project)
            .order
            .iter()
            .filter_map(|address| self.project.pipelines.get(address))
            .collect()
    }

    pub fn why_stranded(address: &Address) -> Diagnostic {
        let detail = format!(
            "{address} was applied to schemas at other addresses than this folder and its variables give. \
             Undo the edit, or apply it."
        );
        Diagnostic::error("Schema has moved", detail)
    }

    pub fn report_stranded(&self, observer: &dyn Observer) {
        for address in &self.stranded {
            observer.notice(address, Event::Failed { problem: &Self::why_stranded(address), retry_in: None });
        }
    }

    /// Binds a pipeline to its tables as they are now. The period defaults to the last closed one.
    pub async fn copier(&self, address: &Address, period: Option<Period>) -> Result<Arc<Copier>> {
        let Self { project, configured, stores, backend, .. } = self;
        let pipeline = Pipeline { period, ..project.pipelines[address].clone() };
        let bound = plan::applied_copier(project, configured, pipeline, stores, backend.objects()).await;
        bound.map_err(Diagnostics::into_last)
    }
}
