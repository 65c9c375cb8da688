use futures::future;
use serde_json::json;

use crate::cli::Outcome;
use crate::cli::flags::{Clustering, Variables};
use crate::cli::session::Session;
use crate::cli::stopping::catch_interrupts;
use crate::cli::view::log::Log;
use crate::copy::RunContext;
use crate::serve::{self, Applied, Metrics, Worker};

#[derive(clap::Args)]
pub struct Flags {
    /// Do what is waiting, and then exit
    #[arg(long)]
    once: bool,
    /// Answer /healthz and /metrics at this address
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Print a stream of JSON events
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    cluster: Clustering,
    #[command(flatten)]
    variables: Variables,
}

pub async fn run(session: &Session, flags: &Flags) -> Outcome {
    let (applied, metrics) = (session.applied(&flags.variables).await?, Metrics::default());
    flags.cluster.check_served(&applied).await?;
    let cluster = flags.cluster.connect(&applied.project).await?;
    let context = RunContext::new(applied.backend.objects(), catch_interrupts()).on(cluster);
    if let Some(address) = &flags.listen {
        let bound = metrics.listen(address)?;
        session.view.say("listening", &format!("Listening on http://{bound}"), json!({ "address": bound }));
    }
    let log = Log::new(&session.view, metrics);
    if applied.stranded.is_empty() && !applied.project.pipelines.values().any(|pipeline| pipeline.is_served()) {
        let message = match applied.project.pipelines.values().any(|pipeline| pipeline.is_registered()) {
            true => "Nothing to serve: what is registered is paused, manual, or run by DataHub.",
            false => {
                "Nothing is registered. `syncform apply` registers connectors, and pipelines that have a schedule."
            }
        };
        session.view.say("log", message, json!({}));
    }
    if flags.once {
        return Ok(if log.during(catch_up(&applied, &context, &log)).await { 0 } else { 1 });
    }
    let load = async || session.applied(&flags.variables).await;
    let complain = |problems| session.view.diagnostics(problems);
    log.during(serve::follow_applies(&applied.backend, load, complain, &context, &log)).await;
    Ok(0)
}

/// Connectors run side by side. Pipelines follow one by one, since they may read what those deliver.
async fn catch_up(applied: &Applied, context: &RunContext, log: &Log<'_>) -> bool {
    let served = applied.pipelines().into_iter().filter(|pipeline| pipeline.is_served());
    let workers = served.map(|pipeline| Worker { applied, pipeline, context, observer: log });
    let (connectors, scheduled): (Vec<_>, Vec<_>) = workers.partition(|worker| worker.pipeline.connector.is_some());
    let mut outcomes = future::join_all(connectors.iter().map(Worker::catch_up)).await;
    for worker in scheduled {
        outcomes.push(worker.catch_up().await);
    }
    applied.report_stranded(log);
    applied.stranded.is_empty() && !outcomes.contains(&false)
}
