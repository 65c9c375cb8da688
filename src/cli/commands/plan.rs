use std::path::PathBuf;

use crate::cli::Outcome;
use crate::cli::files::write_file;
use crate::cli::flags::Planning;
use crate::cli::session::Session;
use crate::cli::view;
use crate::plan::{self, SavedPlan};
use crate::state::Backend;

#[derive(clap::Args)]
pub struct Flags {
    /// Save the plan, for `apply FILE`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Exit with 2 if there is something to do
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    pub planning: Planning,
}

/// Takes no lock, since it writes nothing.
pub async fn run(session: &Session, flags: &Flags) -> Outcome {
    let options = flags.planning.options(false)?;
    let project = session.load(&flags.planning.variables)?;
    let backend = Backend::open(&project.state)?;
    let state = backend.read().await?;
    let proposal = plan::plan(&project, &state, &session.stores(&project), backend.objects(), &options).await?;
    flags.planning.cluster.check_plan(&proposal, &project)?;
    session.view.plan(&proposal.plan);
    session.view.diagnostics(proposal.warnings.clone());
    if let Some(path) = &flags.out {
        write_file(path, &SavedPlan::new(&proposal, &project, &state, &options).await?.to_json())?;
        if !session.view.is_json {
            view::print(&format!(
                "\nSaved the plan to {0}. To do exactly this, run:\n    syncform apply {0}\n",
                path.display()
            ));
        }
    }
    let code = if flags.detailed_exitcode && !proposal.plan.is_empty() { 2 } else { 0 };
    // The process is about to end, and freeing a large project takes a while.
    std::mem::forget((project, state, proposal));
    Ok(code)
}
