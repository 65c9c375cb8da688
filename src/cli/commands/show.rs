use std::path::PathBuf;

use crate::cli::Outcome;
use crate::cli::files::read_plan;
use crate::cli::flags::Variables;
use crate::cli::session::Session;
use crate::cli::view::{self, json_plan};
use crate::model::Diagnostic;
use crate::plan;

#[derive(clap::Args)]
pub struct Flags {
    /// A saved plan; default: the state
    #[arg(value_name = "PLAN")]
    file: Option<PathBuf>,
    /// Print JSON in Terraform's shape
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Print the plan as a pull-request comment
    #[arg(long)]
    markdown: bool,
    #[command(flatten)]
    variables: Variables,
}

pub async fn run(session: &Session, flags: &Flags) -> Outcome {
    if let Some(path) = &flags.file {
        let saved = read_plan(path)?;
        match (flags.json, flags.markdown) {
            (true, _) => view::print_json(&json_plan::plan(&saved.plan, &saved.project.variables)),
            (_, true) => view::print(&view::markdown::comment(&saved.plan)),
            _ => session.view.plan(&saved.plan),
        }
        return Ok(0);
    }
    if flags.markdown {
        return Err(Diagnostic::error(
            "No plan to show",
            "-markdown shows a saved plan. Make one with `syncform plan -out=FILE`, and name it.",
        )
        .into());
    }
    let state = session.backend(&flags.variables)?.read().await?;
    if flags.json {
        view::print_json(&json_plan::state(plan::describe_state(&state), &state.outputs));
    } else if state.addresses().next().is_none() && state.outputs.is_empty() {
        view::print("The state is empty.\n");
    } else {
        plan::describe_state(&state)
            .for_each(|(address, values)| view::print(&view::state::resource(address, &values)));
        view::print(&view::state::outputs(&state.outputs));
    }
    Ok(0)
}
