use std::path::{Path, PathBuf};

use console::style;
use serde_json::json;

use crate::apply::Applier;
use crate::cli::Outcome;
use crate::cli::files::read_plan;
use crate::cli::flags::Planning;
use crate::cli::session::{ROOT, Session};
use crate::cli::stopping::catch_interrupts;
use crate::cli::view::progress::Progress;
use crate::cli::view::{self, json_plan};
use crate::copy::RunContext;
use crate::lang::{self, Inputs};
use crate::model::{Diagnostic, Diagnostics, Project, Result};
use crate::plan::{self, Goal, Options, Proposal, SavedPlan, Tally};
use crate::state::Backend;

#[derive(clap::Args)]
pub struct Flags {
    /// A saved plan, which is applied as it is and without asking
    #[arg(value_name = "PLAN")]
    file: Option<PathBuf>,
    /// Do not ask before acting
    #[arg(long)]
    auto_approve: bool,
    #[command(flatten)]
    pub planning: Planning,
}

pub async fn run(session: &Session, flags: &Flags, destroys: bool) -> Outcome {
    let options = flags.planning.options(destroys)?;
    let saved = flags.file.as_ref().map(|path| read_saved(path, &options)).transpose()?;
    let inputs = Inputs {
        saved: saved.iter().flat_map(|saved| saved.project.variables.clone()).collect(),
        ..session.inputs(&flags.planning.variables)
    };
    let configured = session.accept(lang::load(Path::new(ROOT), &inputs)?);
    let saved = saved.map(|mut saved| saved.restore_secrets(&configured).map(|()| saved)).transpose()?;
    let project: &Project = saved.as_ref().map_or(&configured, |saved| &saved.project);
    let (backend, stores) = (Backend::open(&configured.state)?, session.stores(project));

    let cluster = &flags.planning.cluster;
    let reached = cluster.connect(project).await?;
    let apply = async |state: &_, writer: &_| {
        let context = RunContext::new(backend.objects(), catch_interrupts()).on(reached);
        let approved = async {
            let Some(saved) = &saved else {
                let proposal = plan::plan(project, state, &stores, backend.objects(), &options).await?;
                cluster.check_plan(&proposal, project)?;
                return approve(session, flags, &proposal).await.map(|()| proposal);
            };
            let proposal = saved.revive(state, &stores, backend.objects()).await?;
            cluster.check_plan(&proposal, project).map(|()| proposal)
        };
        let interrupted = || Err(Diagnostic::error("Interrupted", "Nothing was changed.").into());
        let proposal = context.cancel.run_until_cancelled(approved).await.unwrap_or_else(interrupted)?;
        let progress = Progress::new(&session.view);
        let applier = Applier {
            stores: &stores,
            state: writer,
            context: &context,
            observer: &progress,
            parallelism: options.parallelism,
        };
        let (tally, problems) = progress.during(applier.apply(&proposal)).await;
        problems.into_result((tally, proposal))
    };
    let (tally, proposal) = session.with_state(&backend, &flags.planning.locking, "apply", apply).await?;
    report(session, tally, &proposal);
    Ok(0)
}

fn read_saved(path: &Path, options: &Options) -> Result<SavedPlan> {
    let Options { goal, targets, excludes, replace, skip_data, allow_data_loss, .. } = options;
    if *goal != Goal::Converge
        || *skip_data
        || *allow_data_loss
        || [targets, excludes, replace].iter().any(|selectors| !selectors.is_empty())
    {
        return Err(Diagnostic::error(
            "Flags do not fit together",
            "A saved plan is applied as it was made. Give planning flags to `plan`, and run `apply FILE`.",
        ));
    }
    read_plan(path)
}

async fn approve(session: &Session, flags: &Flags, proposal: &Proposal) -> Result<(), Diagnostics> {
    session.view.plan(&proposal.plan);
    session.view.diagnostics(proposal.warnings.clone());
    if !flags.auto_approve && !proposal.plan.is_empty() {
        if session.view.is_json || !flags.planning.variables.may_ask {
            return Err(Diagnostic::error(
                "Approval is needed",
                "With -json or -input=false, nobody can be asked. Add -auto-approve, or apply a saved plan.",
            )
            .into());
        }
        let question = if proposal.plan.goal == Goal::Destroy {
            "Do you really want to destroy all this?"
        } else {
            "Do you want to perform these actions?"
        };
        if !view::prompt::confirm(question).await {
            return Err(
                Diagnostic::error("Apply cancelled", "Nothing was changed. Answer yes, or add -auto-approve.").into()
            );
        }
    } else if !session.view.is_json && !proposal.plan.changes.is_empty() {
        view::print("\n");
    }
    Ok(())
}

fn report(session: &Session, tally: Tally, proposal: &Proposal) {
    let imported = if tally.import > 0 { format!("{} imported, ", tally.import) } else { String::new() };
    let forgotten = if tally.forget > 0 { format!(", {} forgotten", tally.forget) } else { String::new() };
    let (operation, line) = match proposal.plan.goal {
        Goal::Destroy => ("destroy", format!("Destroy complete! Resources: {} destroyed{forgotten}.", tally.destroy)),
        _ => (
            "apply",
            format!(
                "Apply complete! Resources: {imported}{} added, {} changed, {} destroyed{forgotten}.",
                tally.add, tally.change, tally.destroy
            ),
        ),
    };
    session.view.say(
        "change_summary",
        &format!("\n{}", style(line).green().bold()),
        json_plan::change_summary(tally, operation),
    );
    if let Some(outputs) = proposal.outputs.as_ref().filter(|outputs| !outputs.is_empty()) {
        session.view.say(
            "outputs",
            &format!("\nOutputs:\n\n{}", view::state::outputs(outputs).trim_end()),
            json!({ "outputs": json_plan::outputs(outputs) }),
        );
    }
}
