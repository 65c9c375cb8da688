//! Which of a pipeline's tasks can run in other processes, and how a run hands them over.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::run::Run;
use super::task::{Receipt, Task};
use super::{Brief, Copier};
use crate::model::{Diagnostic, Fingerprint, Location, Result, Store};
use crate::stores::{Counts, Fault};

#[async_trait(?Send)]
pub trait Cluster: Send + Sync {
    async fn run_task(&self, copier: &Copier, brief: &Brief, task: &Task, run: &Run<'_>) -> Result<Receipt, Fault>;
}

/// What reading one part has shown, for the task that commits the query's result.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Scanned {
    /// The place among that task's parts.
    pub part: usize,
    pub counts: Counts,
    pub empty_rows: u64,
    pub content: Option<Fingerprint>,
}

impl Copier {
    /// A connector's batch is in this process already, and a `stream` table prints on its screen.
    pub(super) fn stays_here(&self) -> bool {
        self.job.pipeline.connector.is_some() || self.job.delivery.target.table.stream.is_some()
    }

    /// Refuses what only one machine can reach.
    pub fn check_for_cluster(&self, state: &Location) -> Result<()> {
        let (pipeline, target) = (&self.job.pipeline, &self.job.delivery.target);
        let local_schema = self.job.selection.members().chain([target]).find_map(|endpoint| {
            let schema = self.stores.schema(&endpoint.table.schema);
            match schema.store {
                Store::Sqlite { .. } => Some((&schema.address, "a SQLite file", "a database server")),
                Store::Oss(Location::Folder(_)) => Some((&schema.address, "a local folder", "a bucket")),
                _ => None,
            }
        });
        let problem = match local_schema {
            _ if self.stays_here() => return Ok(()),
            Some((schema, what, other)) => format!("uses {schema}, which is {what}. Use {other}"),
            None if !self.sink.is_exactly_once() && matches!(state, Location::Folder(_)) => {
                "records its progress beside the state, which is in a local folder. Keep the state in a bucket"
                    .to_owned()
            }
            None => return Ok(()),
        };
        let detail = format!("{} {problem}, which executors can reach, or run it without -cluster.", pipeline.address);
        Err(Diagnostic::error("Cannot run on a cluster", detail).at(pipeline.site.block.clone()))
    }
}
