//! The side of `apply`, `run` and `serve`: submits jobs to the scheduler, and watches that it can run them.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use ballista_core::config::{
    BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, BALLISTA_SHUFFLE_SORT_BASED_BATCH_SIZE,
    BALLISTA_SHUFFLE_SORT_BASED_MEMORY_LIMIT_PER_TASK_BYTES,
};
use ballista_core::execution_plans::execute_physical_plan;
use ballista_core::extension::SessionConfigExt;
use datafusion::prelude::SessionConfig;
use datafusion_proto::protobuf::PhysicalPlanNode;
use http::StatusCode;
use tokio::time::{Instant, sleep};

use super::dispatch::Dispatch;
use super::step::{Codec, Plan};
use super::switchboard::Switchboard;
use super::{CONNECT_TIMEOUT, listen_towards, setback, unreachable};
use crate::copy::{Brief, Cluster, Copier, Receipt, Run, Task, persist};
use crate::model::{Diagnostic, Result};
use crate::stores::Fault;

/// How long a cluster may be without a scheduler or executors: before a command starts, and during it.
const PATIENCE_AT_FIRST: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(30);
const WATCH_INTERVAL: Duration = Duration::from_secs(5);
const SHUFFLE_BUFFER_BYTES: u64 = 32 << 20;
const SHUFFLE_BATCH_ROWS: u64 = 2048;

pub struct Client {
    scheduler: String,
    pub switchboard: Switchboard,
    http: reqwest::Client,
    settings: SessionConfig,
}

pub async fn connect(scheduler: &str) -> Result<Arc<dyn Cluster>> {
    let (listener, address) = listen_towards(scheduler).await?;
    crate::objects::tls::install_provider();
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(CONNECT_TIMEOUT).build();
    let client = Client {
        scheduler: scheduler.to_owned(),
        switchboard: Switchboard::start(listener, address),
        http: http.map_err(|error| unreachable(scheduler, &error))?,
        settings: SessionConfig::new_with_ballista()
            // Each partition is a piece with a call of its own, so none may be merged, split or left out.
            .with_ballista_adaptive_query_planner(false)
            .set_u64(BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, 1)
            .set_u64(BALLISTA_SHUFFLE_SORT_BASED_MEMORY_LIMIT_PER_TASK_BYTES, SHUFFLE_BUFFER_BYTES)
            .set_u64(BALLISTA_SHUFFLE_SORT_BASED_BATCH_SIZE, SHUFFLE_BATCH_ROWS),
    };
    client.until_ready(PATIENCE_AT_FIRST).await?;
    Ok(Arc::new(client))
}

#[async_trait(?Send)]
impl Cluster for Client {
    /// A scheduler that was restarted has forgotten its jobs, so a job that fails is submitted again.
    async fn run_task(&self, copier: &Copier, brief: &Brief, task: &Task, run: &Run<'_>) -> Result<Receipt, Fault> {
        let dispatch = Dispatch::new(copier, brief, task, run).await?;
        persist(run.meter, || dispatch.submit(self)).await
    }
}

impl Client {
    /// Runs a job. Its outcome comes on a line, so if that has not come by the end of this, the job has failed.
    pub async fn run_job(&self, plan: Plan) -> Fault {
        let (url, session) = (format!("http://{}", self.scheduler), uuid::Uuid::new_v4().to_string());
        let (ballista, codec, settings) = (self.settings.ballista_config(), Codec::default(), self.settings.clone());
        let job = execute_physical_plan::<PhysicalPlanNode>(url, &ballista, plan, &codec, session, settings);
        let watch = async {
            loop {
                sleep(WATCH_INTERVAL).await;
                if let Err(problem) = self.until_ready(PATIENCE).await {
                    return problem;
                }
            }
        };
        let reason = tokio::select! {
            ended = job => ended.map_or_else(|error| error.message().into_owned(), |_| "it reported nothing".into()),
            problem = watch => return problem.into(),
        };
        let failure = setback(format!("The cluster at {} did not finish a task: {reason}.", self.scheduler));
        self.until_ready(PATIENCE).await.map_or_else(Fault::Fatal, |()| failure)
    }

    async fn until_ready(&self, patience: Duration) -> Result<()> {
        let deadline = Instant::now() + patience;
        loop {
            match self.readiness().await {
                Err(_) if Instant::now() < deadline => sleep(Duration::from_millis(250)).await,
                outcome => return outcome,
            }
        }
    }

    async fn readiness(&self) -> Result<()> {
        let scheduler = &self.scheduler;
        match self.http.get(format!("http://{scheduler}/readyz")).send().await.map(|reply| reply.status()) {
            Ok(StatusCode::OK) => Ok(()),
            Ok(StatusCode::SERVICE_UNAVAILABLE) => Err(Diagnostic::error(
                "Cluster has no executors",
                format!("Start one in the project's folder, with `syncform cluster executor -scheduler={scheduler}`."),
            )),
            Ok(status) => Err(unreachable(scheduler, &format_args!("the reply is {status}"))),
            Err(_) => Err(unreachable(scheduler, &"there is no reply")),
        }
    }
}
