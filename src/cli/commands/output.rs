use std::path::Path;

use serde_json::Value;

use crate::cli::Outcome;
use crate::cli::flags::Variables;
use crate::cli::session::{ROOT, Session};
use crate::cli::view::{self, json_plan};
use crate::lang;
use crate::model::{Diagnostic, did_you_mean};

#[derive(clap::Args)]
pub struct Flags {
    /// One output; default: all. A sensitive one is computed again, since it is never stored
    name: Option<String>,
    /// Print JSON
    #[arg(long, conflicts_with = "raw")]
    json: bool,
    /// Print a string, number or bool as it is
    #[arg(long, requires = "name")]
    raw: bool,
    #[command(flatten)]
    variables: Variables,
}

pub async fn run(session: &Session, flags: &Flags) -> Outcome {
    let outputs = session.backend(&flags.variables)?.read().await?.outputs;
    let Some(name) = &flags.name else {
        if flags.json {
            view::print_json(&json_plan::outputs(&outputs))
        } else if outputs.is_empty() {
            let detail = "The state has none. Add an `output` block, and apply.";
            session.view.diagnostics(Diagnostic::warning("No outputs", detail).into())
        } else {
            view::print(&view::state::outputs(&outputs))
        };
        return Ok(0);
    };
    let value = match outputs.get(name) {
        Some(output) if output.sensitive => {
            lang::load_output(Path::new(ROOT), &session.inputs(&flags.variables), name)?
        }
        Some(output) => output.value.clone(),
        None => {
            return Err(Diagnostic::error(
                "No such output",
                format!("The last apply left no output \"{name}\".{}", did_you_mean(name, outputs.keys())),
            )
            .into());
        }
    };
    match value {
        _ if flags.json => view::print_json(&value),
        _ if !flags.raw => view::print(&format!("{}\n", lang::render_value(&value))),
        Value::String(text) => view::print(&text),
        Value::Number(_) | Value::Bool(_) => view::print(&value.to_string()),
        _ => {
            return Err(Diagnostic::error(
                "Not a plain value",
                format!("-raw prints a string, number or bool, and \"{name}\" is none. Use -json."),
            )
            .into());
        }
    }
    Ok(0)
}
