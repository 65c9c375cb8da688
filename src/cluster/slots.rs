//! Ballista's own round robin, over slots that are counted afresh each time.
//!
//! Ballista frees the slot of a task whose stage it rolls back only when that task reports. Each report that is lost
//! would take a slot for good, until nothing could run.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::error::BallistaError;
use ballista_core::serde::protobuf::AvailableVcores;
use ballista_core::serde::scheduler::ExecutorData;
use ballista_scheduler::cluster::memory::InMemoryClusterState;
use ballista_scheduler::cluster::{BoundTask, ClusterState, DistributionPolicy};
use ballista_scheduler::config::TaskDistributionPolicy;
use ballista_scheduler::state::task_manager::JobInfoCache;

pub struct CountedSlots(pub Arc<dyn ClusterState>);

impl fmt::Debug for CountedSlots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[async_trait]
impl DistributionPolicy for CountedSlots {
    async fn bind_tasks(
        &self,
        alive: Vec<&mut AvailableVcores>,
        jobs: Arc<HashMap<JobId, JobInfoCache>>,
    ) -> datafusion::common::Result<Vec<BoundTask>> {
        let mut taken = HashMap::<_, u32>::new();
        for job in jobs.values() {
            for task in job.execution_graph.read().await.running_tasks() {
                *taken.entry(task.executor_id).or_default() += 1;
            }
        }
        let counted = InMemoryClusterState::default();
        for executor in self.0.registered_executor_metadata().await {
            let (executor_id, total_vcores) = (executor.id.clone(), executor.specification.vcores);
            let available_vcores = total_vcores.saturating_sub(taken.get(&executor_id).copied().unwrap_or(0));
            let slots = ExecutorData { executor_id, total_vcores, available_vcores };
            counted.register_executor(executor, slots).await.map_err(BallistaError::into_datafusion)?;
        }
        let alive = alive.iter().map(|executor| executor.executor_id.clone()).collect();
        let bound = counted.bind_schedulable_tasks(TaskDistributionPolicy::RoundRobin, jobs, Some(alive)).await;
        bound.map_err(BallistaError::into_datafusion)
    }

    fn name(&self) -> &str {
        "counted slots"
    }
}
