use crate::apply::{self, Event, Observer};
use crate::cli::Outcome;
use crate::cli::flags::{Clustering, Variables};
use crate::cli::session::Session;
use crate::cli::stopping::catch_interrupts;
use crate::cli::view::progress::Progress;
use crate::copy::{RunContext, Trigger};
use crate::model::{Address, Diagnostic, Period, Pipeline, Result, Selector, did_you_mean};
use crate::serve::{Applied, Worker};

#[derive(clap::Args)]
pub struct Flags {
    /// A pipeline or a connector, or those of a module
    address: Selector,
    /// The periods to run for, such as 2026-03-01 or 2026-03-01..2026-03-07; default: the last closed one
    #[arg(long, value_name = "RANGE")]
    period: Option<String>,
    /// Load again what is loaded already; a connector goes back to its start
    #[arg(long)]
    again: bool,
    /// Let a connector pass over this record, or over expired ones up to it; may be repeated
    #[arg(long, value_name = "SHARD:OFFSET", value_parser = place)]
    skip: Vec<(i32, i64)>,
    /// Print a stream of JSON events
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    cluster: Clustering,
    #[command(flatten)]
    variables: Variables,
}

fn place(text: &str) -> Result<(i32, i64), &'static str> {
    let numbers = |(shard, offset): (&str, &str)| shard.parse().ok().zip(offset.parse().ok());
    text.split_once(':').and_then(numbers).ok_or("it must be two numbers, such as 3:1207")
}

/// The applied pipelines that the selector names, or that write a table it names.
pub fn selected<'a>(applied: &'a Applied, selector: Option<&Selector>) -> Result<Vec<&'a Pipeline>> {
    let mut pipelines = applied.pipelines();
    pipelines.retain(|pipeline| selector.is_none_or(|it| it.covers(&pipeline.address) || it.covers(&pipeline.to)));
    if !pipelines.is_empty() {
        return Ok(pipelines);
    }
    let known = applied.project.pipelines.keys().map(Address::to_string);
    let subject = selector.map_or("No pipeline has been applied.".to_owned(), |selector| {
        format!(
            "{selector} is no pipeline that has been applied to today's schemas.{}",
            did_you_mean(&selector.to_string(), known)
        )
    });
    let detail = format!("{subject} `syncform apply -data=false` applies pipelines without running them.");
    Err(Diagnostic::error("No such pipeline", detail))
}

pub async fn run(session: &Session, flags: &Flags) -> Outcome {
    let applied = session.applied(&flags.variables).await?;
    let pipelines = selected(&applied, Some(&flags.address))?;
    let periods =
        pipelines.iter().map(|pipeline| check_flags(flags, pipeline, pipelines.len())).collect::<Result<Vec<_>>>()?;
    let cluster = flags.cluster.connect(&applied.project).await?;
    let context = RunContext::new(applied.backend.objects(), catch_interrupts()).on(cluster);
    let progress = Progress::new(&session.view);
    for (pipeline, periods) in pipelines.into_iter().zip(periods) {
        let worker = Worker { applied: &applied, pipeline, context: &context, observer: &progress };
        let running = async {
            if pipeline.connector.is_some() {
                progress.drained(&pipeline.address, worker.drain(flags.again, &flags.skip).await?);
            } else if pipeline.schedule.is_some() {
                worker.run_on_request(periods, flags.again).await?;
            } else {
                let (copier, trigger) = (
                    applied.copier(&pipeline.address, None).await?,
                    if flags.again { Trigger::Again } else { Trigger::Now },
                );
                apply::run_pipeline(&copier, trigger, None, &context, &progress).await?;
            }
            Ok::<_, Diagnostic>(())
        };
        progress.during(running).await.inspect_err(|_| progress.notice(&pipeline.address, Event::Failed))?;
    }
    Ok(0)
}

/// Returns the periods that were asked for.
fn check_flags(flags: &Flags, pipeline: &Pipeline, selected: usize) -> Result<Option<Vec<Period>>> {
    let (address, refuse) = (&pipeline.address, |detail: String| Diagnostic::error("Cannot run", detail));
    if !flags.skip.is_empty() && (pipeline.connector.is_none() || selected > 1) {
        return Err(refuse(format!("-skip is for one connector, which {} is not.", flags.address)));
    }
    if pipeline.is_run_by_datahub() {
        return Err(refuse(format!(
            "DataHub runs {address}. To begin again, use `syncform apply -replace={address}`."
        )));
    }
    if pipeline.connector.as_ref().is_some_and(|connector| connector.paused) {
        return Err(refuse(format!("{address} has `paused = true`. Apply it without that first.")));
    }
    let Some(range) = &flags.period else { return Ok(None) };
    let latest = pipeline.period().ok_or_else(|| refuse(format!("{address} has no `period`. Leave out -period.")))?;
    let periods =
        Period::parse_range(range, latest.length, pipeline.zone()).map_err(|problem| refuse(format!("{problem}.")))?;
    match periods.iter().find(|period| period.start > latest.start) {
        Some(open) => Err(refuse(format!("The period {open} has not ended. The latest that has is {latest}."))),
        None => Ok(Some(periods)),
    }
}
