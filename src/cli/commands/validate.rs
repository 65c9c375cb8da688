use std::path::Path;

use console::style;
use serde_json::json;

use crate::cli::Outcome;
use crate::cli::flags::Variables;
use crate::cli::session::{ROOT, Session};
use crate::cli::view;
use crate::model::Severity;
use crate::{lang, plan};

#[derive(clap::Args)]
pub struct Flags {
    /// Print the result as one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: Variables,
}

pub async fn run(session: &Session, flags: &Flags) -> Outcome {
    let problems = match lang::load_without_values(Path::new(ROOT), &session.inputs(&flags.variables)) {
        Ok(mut loaded) => {
            session.view.secrets.add(loaded.secrets);
            loaded.warnings.append(plan::validate(&loaded.project).await);
            loaded.warnings
        }
        Err(problems) => problems,
    };
    let is_valid = !problems.has_errors();
    if flags.json {
        let listed = session.view.diagnostics_as_json(problems.clone());
        let errors = problems.sorted().iter().filter(|problem| problem.severity == Severity::Error).count();
        view::print_json(
            &json!({ "format_version": "1.0", "valid": is_valid, "error_count": errors, "warning_count": listed.len() - errors, "diagnostics": listed }),
        );
    } else {
        session.view.diagnostics(problems);
        if is_valid {
            view::print(&format!("{} The configuration is valid.\n", style("Success!").green().bold()));
        }
    }
    Ok(u8::from(!is_valid))
}
