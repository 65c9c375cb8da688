use std::sync::Arc;

use crate::cluster;
use crate::copy::Cluster;
use crate::model::{Diagnostics, Location, Project, Result};
use crate::plan::{Effect, Proposal};
use crate::serve::Applied;

/// The flag of the commands that can use a cluster.
#[derive(clap::Args)]
pub struct Clustering {
    /// Run pipelines on the cluster whose scheduler is at this address
    #[arg(long, value_name = "HOST:PORT", value_parser = host_and_port)]
    cluster: Option<String>,
}

pub fn host_and_port(text: &str) -> Result<String, &'static str> {
    let authority = text.parse::<http::uri::Authority>().ok();
    let authority = authority.filter(|it| it.port_u16().is_some() && !it.host().is_empty() && !text.contains('@'));
    authority.map(|_| text.to_owned()).ok_or("it must be a host and a port, such as 127.0.0.1:50050")
}

impl Clustering {
    pub async fn connect(&self, project: &Project) -> Result<Option<(Arc<dyn Cluster>, Location)>> {
        let Some(scheduler) = &self.cluster else { return Ok(None) };
        Ok(Some((cluster::connect(scheduler).await?, project.state.location.clone())))
    }

    /// Refuses the pipelines that are due and cannot run on a cluster.
    pub fn check_plan(&self, proposal: &Proposal, project: &Project) -> Result<(), Diagnostics> {
        let mut problems = Diagnostics::default();
        for step in proposal.steps.iter().filter(|_| self.cluster.is_some()) {
            if let Effect::Pipeline { copier, order: Some(order), .. } = &step.effect
                && !order.is_upkeep
            {
                problems.keep(copier.check_for_cluster(&project.state.location));
            }
        }
        problems.into_result(())
    }

    /// The same for those with a schedule. One that cannot be bound now says so when its time comes.
    pub async fn check_served(&self, applied: &Applied) -> Result<(), Diagnostics> {
        let mut problems = Diagnostics::default();
        let served = applied.project.pipelines.values().filter(|it| it.is_served() && it.connector.is_none());
        for pipeline in served.filter(|_| self.cluster.is_some()) {
            if let Ok(copier) = applied.copier(&pipeline.address, None).await {
                problems.keep(copier.check_for_cluster(&applied.project.state.location));
            }
        }
        problems.into_result(())
    }
}
