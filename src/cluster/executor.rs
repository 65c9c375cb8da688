//! Ballista's executor, kept a member of its cluster while schedulers come and go.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use ballista_core::utils::create_grpc_client_endpoint;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_executor::executor_server::TERMINATING;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::prelude::SessionConfig;
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::bindings::Bindings;
use super::listen_towards;
use super::step::{Codec, Errands};
use super::worker::Worker;
use crate::model::{Diagnostic, Diagnostics, Project, Result};

const HEARTBEAT_SECONDS: u64 = 2;
/// How often to look for week-old shuffle files, which a killed scheduler leaves.
const SWEEP_SECONDS: u64 = 3600;
const REJOIN_PAUSE: Duration = Duration::from_secs(1);

/// `load` reads the project's folder, and `conceal` takes its secrets out of a text.
pub async fn run_executor(
    scheduler: &str,
    slots: usize,
    load: &dyn Fn() -> Result<Project, Diagnostics>,
    conceal: &dyn Fn(&str) -> String,
    say: &dyn Fn(&str),
    cancel: &CancellationToken,
) -> Result<(), Diagnostics> {
    load()?;
    let folder = tempfile::Builder::new().prefix("syncform-shuffle-").tempdir();
    let folder = folder.map_err(|error| Diagnostic::error("Cannot make a temporary folder", format!("{error}.")))?;
    let (errands, waiting) = mpsc::unbounded_channel();
    let membership = Membership { scheduler, slots, folder: folder.path(), errands, say };
    let worker = Worker { bindings: Bindings::new(load), conceal, say };
    tokio::select! {
        () = membership.keep(cancel) => {}
        () = worker.serve(waiting) => {}
    }
    Ok(())
}

struct Membership<'a> {
    scheduler: &'a str,
    slots: usize,
    folder: &'a Path,
    errands: Errands,
    say: &'a dyn Fn(&str),
}

impl Membership<'_> {
    async fn keep(&self, cancel: &CancellationToken) {
        let mut last_reason = String::new();
        while let Some(config) = cancel.run_until_cancelled(self.config()).await {
            let reason = match config {
                Ok(config) => self.join(config).await,
                Err(problem) => problem.detail,
            };
            if cancel.run_until_cancelled(sleep(REJOIN_PAUSE)).await.is_some() && reason != last_reason {
                (self.say)(&format!("Waiting for the scheduler. {reason}"));
            }
            last_reason = reason;
        }
    }

    /// Returns why it has ended. On a signal, Ballista first lets the tasks under way finish.
    async fn join(&self, config: ExecutorProcessConfig) -> String {
        // Ballista sets this as it stops, expecting the process to end.
        TERMINATING.store(false, Ordering::Release);
        let (health, name) = (config.health.clone(), config.executor_id.clone());
        let greeting = async {
            while !health.is_ready() {
                sleep(Duration::from_millis(20)).await;
            }
            (self.say)(&format!("Joined {} as {name}, with {} slots", self.scheduler, self.slots));
            std::future::pending().await
        };
        let ended = tokio::select! {
            ended = start_executor_process(config.into()) => ended,
            never = greeting => never,
        };
        ended.map_or_else(|error| format!("{error}."), |()| format!("It has let go of {name}."))
    }

    async fn config(&self) -> Result<ExecutorProcessConfig> {
        // Both are held at once, so that they differ. If another process then takes one, joining fails and starts over.
        let ((_held, control), (_also_held, shuffle)) =
            (listen_towards(self.scheduler).await?, listen_towards(self.scheduler).await?);
        let url = format!("http://{}", self.scheduler);
        Ok(ExecutorProcessConfig {
            executor_id: control.to_string(),
            bind_host: host(control),
            external_host: Some(host(control)),
            grpc_port: control.port(),
            port: shuffle.port(),
            vcores: self.slots,
            work_dir: Some(self.folder.display().to_string()),
            executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
            job_data_clean_up_interval_seconds: SWEEP_SECONDS,
            // A task may take any time to finish.
            graceful_shutdown_timeout_seconds: 0,
            // Queries keep to their own budget, and the shuffle to its buffer.
            memory_pool_size: Some(0),
            override_physical_codec: Some(Arc::new(Codec::for_executor(self.errands.clone()))),
            override_runtime_producer: Some(Arc::new(runtime_without_files)),
            // The scheduler is where `-scheduler` says, whatever it calls itself.
            override_create_grpc_client_endpoint: Some(Arc::new(move |_| {
                Ok(create_grpc_client_endpoint(url.clone(), None)?)
            })),
            ..ExecutorProcessConfig::default()
        })
    }
}

/// As it stands before a port: an IPv6 address has brackets.
fn host(address: SocketAddr) -> String {
    if address.is_ipv6() { format!("[{}]", address.ip()) } else { address.ip().to_string() }
}

/// Ballista runs whatever plan it is sent, and none may scan this machine's files, where the secrets are.
fn runtime_without_files(_: &SessionConfig) -> datafusion::common::Result<Arc<RuntimeEnv>> {
    let runtime = RuntimeEnv::default();
    runtime.deregister_object_store(ObjectStoreUrl::local_filesystem().as_ref())?;
    Ok(Arc::new(runtime))
}
