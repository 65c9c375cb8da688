//! The language: HCL files in, a [`Project`] out.
//!
//! `tree` reads the files, `check` holds them against `grammar`, `eval` computes values on demand,
//! and `decode` turns evaluated blocks into the model.

mod check;
mod decode;
mod eval;
mod functions;
mod git;
mod grammar;
mod module;
mod paths;
mod report;
mod syntax;
#[cfg(test)]
mod tests;
mod tree;
mod value;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;

use crate::model::{Diagnostic, Diagnostics, Project, Secret, StateConfig};
use eval::{Evaluator, Given, Missing};

pub use decode::parse_store;
pub use syntax::{quote, read_text, render_value};

/// Parsing and evaluation recurse. Their depth is limited, and this holds the deepest they go.
const STACK_BYTES: usize = 256 << 20;

#[derive(Clone)]
pub enum Assignment {
    /// `name=value`.
    Var(String),
    File(PathBuf),
}

/// Asks for a variable, given its name, its description and whether it is sensitive.
pub type Prompt = Box<dyn Fn(&str, Option<&str>, bool) -> Option<String>>;

/// Where the root module's variables come from.
#[derive(Default)]
pub struct Inputs {
    /// `SYNCFORM_VAR_*`, with the prefix stripped.
    pub environment: Vec<(String, String)>,
    /// `-var` and `-var-file`, in command-line order.
    pub assignments: Vec<Assignment>,
    /// A saved plan's [`Project::variables`], which win over everything.
    pub saved: BTreeMap<String, serde_json::Value>,
    /// `path.cwd`.
    pub starting_dir: PathBuf,
    pub prompt: Option<Prompt>,
}

#[derive(Debug)]
pub struct Loaded {
    pub project: Project,
    pub warnings: Diagnostics,
    /// The text of every sensitive value, password and key, for redaction.
    pub secrets: Vec<Secret>,
}

pub fn load(root: &Path, inputs: &Inputs) -> Result<Loaded, Diagnostics> {
    evaluate(root, inputs, true, Evaluator::project)
}

/// Like [`load`], but a variable with no value is unknown, and resources that need it are left out.
pub fn load_without_values(root: &Path, inputs: &Inputs) -> Result<Loaded, Diagnostics> {
    evaluate(root, inputs, false, Evaluator::project)
}

/// Evaluates only the `state` block and what it needs.
pub fn load_state_config(root: &Path, inputs: &Inputs) -> Result<StateConfig, Diagnostics> {
    evaluate(root, inputs, true, Evaluator::state_config)
}

/// One root output's real value, even if it is sensitive.
pub fn load_output(root: &Path, inputs: &Inputs, name: &str) -> Result<serde_json::Value, Diagnostics> {
    evaluate(root, inputs, true, |evaluator| evaluator.root_output(name))
}

/// Clones the git modules that are missing, or with `upgrade` all of them, and returns their sources.
pub fn install_modules(root: &Path, upgrade: bool) -> Result<Vec<String>, Diagnostics> {
    on_large_stack(|| tree::install(root, upgrade), || ())
}

/// Lays out an `.hcl` or `.sfvars` file as Terraform would, changing only whitespace.
pub fn format(file_name: &str, text: &str) -> Result<String, Diagnostic> {
    on_large_stack(|| syntax::format(file_name, text), || ())
}

/// Reads a duration as the language writes it: `90s`, `1h30m`.
pub fn parse_duration(text: &str) -> Result<std::time::Duration, String> {
    let duration = decode::duration(&text.to_owned().into()).ok().and_then(|duration| duration.to_std().ok());
    duration.ok_or_else(|| "it must be a duration, such as 30s or 5m".to_owned())
}

/// Reads a time zone as the language writes it. The error continues a sentence about the text.
pub fn parse_zone(text: &str) -> Result<chrono_tz::Tz, String> {
    decode::zone(&text.to_owned().into())
}

fn evaluate<T: Send>(
    root: &Path,
    inputs: &Inputs,
    needs_values: bool,
    goal: impl FnOnce(Evaluator) -> Result<T, Diagnostics> + Send,
) -> Result<T, Diagnostics> {
    let Inputs { environment, assignments, saved, starting_dir, prompt } = inputs;
    // The prompt cannot leave this thread, so questions come back to it.
    let (ask, questions) = mpsc::channel();
    let can_ask = prompt.is_some();
    let work = move || {
        let missing = match (needs_values, can_ask) {
            (false, _) => Missing::Unknown,
            (true, false) => Missing::Error,
            (true, true) => Missing::Ask(ask),
        };
        let given = Given { environment, assignments, saved };
        goal(Evaluator::new(root, starting_dir, &given, missing)?)
    };
    on_large_stack(work, || {
        for question in questions {
            let description = question.description.as_deref();
            let answer = prompt.as_ref().and_then(|prompt| prompt(&question.name, description, question.sensitive));
            question.reply.send(answer).ok();
        }
    })
}

fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send, meanwhile: impl FnOnce()) -> T {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        meanwhile();
        worker.expect("a thread can be started").join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
