use std::path::{Path, PathBuf};

use crate::cli::Outcome;
use crate::cli::session::Session;
use crate::cli::stopping::catch_interrupts;
use crate::cli::view::{self, job::Figures};
use crate::convert::datax::{self, Parameters, Runnable};
use crate::model::Diagnostic;

#[derive(clap::Args)]
pub struct Flags {
    /// The job to run
    #[arg(value_name = "JOB.json", required_unless_present_any = ["reader", "writer"])]
    job: Option<PathBuf>,
    /// Values for the job's ${NAME}, as "-DNAME=VALUE …"
    #[arg(short, long, value_name = "VALUES", allow_hyphen_values = true)]
    params: Vec<String>,
    /// Print a template with this reader, such as mysqlreader
    #[arg(short, long, requires = "writer", conflicts_with = "job")]
    reader: Option<String>,
    /// Print a template with this writer, such as txtfilewriter
    #[arg(short, long, requires = "reader", conflicts_with = "job")]
    writer: Option<String>,
    /// These are datax.py's, so that a script need not change.
    #[arg(short, long, allow_hyphen_values = true, hide = true)]
    jvm: Option<String>,
    #[arg(short, long, hide = true, value_parser = ["standalone"])]
    mode: Option<String>,
    #[arg(long, allow_hyphen_values = true, hide = true)]
    jobid: Option<String>,
    #[arg(long, hide = true)]
    loglevel: Option<String>,
}

pub async fn run(session: &Session, flags: &Flags) -> Outcome {
    for (name, value) in [("-jvm", &flags.jvm), ("-jobid", &flags.jobid), ("-loglevel", &flags.loglevel)] {
        if value.is_some() {
            let detail = format!("{name} tunes DataX's own process. Remove it.");
            session.view.diagnostics(Diagnostic::warning("Flag has no effect", detail).into());
        }
    }
    if let Some(path) = &flags.job {
        return run_job(session, path, &Parameters::parse(&flags.params)?).await;
    }
    let [reader, writer] = [&flags.reader, &flags.writer].map(|name| name.as_deref().unwrap_or_default());
    view::print(&datax::template(reader, writer)?);
    Ok(0)
}

async fn run_job(session: &Session, path: &Path, parameters: &Parameters) -> Outcome {
    let started = chrono::Local::now();
    let (job, loaded) = Runnable::load(path, parameters).await?;
    let project = session.accept(loaded);
    let proposal = job.plan(&project, &session.stores_without_ledger(&project)).await?;
    session.view.diagnostics(proposal.warnings.clone());
    if job.is_dry_run {
        view::print(
            "The job's connections, tables, columns and privileges are in order. dryRun is set, so nothing was copied.\n",
        );
        return Ok(0);
    }
    let figures = Figures::new(&session.view, job.prints_rows, project.pipelines.len());
    let outcome = figures.during(job.run(&proposal, catch_interrupts(), &figures)).await;
    let summaries = figures.into_summaries();
    session.view.diagnostics(job.keep_rejects(&summaries).map(Into::into).unwrap_or_default());
    outcome?;
    view::print(&view::job::closing(started, &summaries));
    Ok(0)
}
