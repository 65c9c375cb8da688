//! Everything that is printed, for people and as JSON.

mod bar;
mod diagnostics;
mod diff;
pub mod help;
pub mod job;
pub mod json_plan;
pub mod log;
pub mod markdown;
mod news;
mod plan;
pub mod progress;
pub mod prompt;
pub mod rows;
mod secrets;
pub mod state;
pub mod status;
mod terminal;
pub mod units;

use std::io::{self, Write};
use std::sync::OnceLock;

use serde_json::{Value, json};

use crate::model::{Diagnostic, Diagnostics, Result};
use crate::plan::Plan;
use secrets::Secrets;

static PRINT_FAILURE: OnceLock<io::Error> = OnceLock::new();

/// A failure waits for [`check_printed`]: the work that is under way still has to end cleanly.
pub fn print(text: &str) {
    print_bytes(text.as_bytes());
}

fn print_bytes(bytes: &[u8]) {
    let mut out = io::stdout().lock();
    if let Err(error) = out.write_all(bytes).and_then(|()| out.flush()) {
        PRINT_FAILURE.get_or_init(|| error);
    }
}

fn is_still_read() -> bool {
    PRINT_FAILURE.get().is_none()
}

/// A closed pipe is the reader's choice. A full disk would leave `state pull > FILE` short.
pub fn check_printed() -> Result<()> {
    let failure = PRINT_FAILURE.get().filter(|error| error.kind() != io::ErrorKind::BrokenPipe);
    failure.map_or(Ok(()), |error| Err(Diagnostic::error("Cannot print the result", format!("{error}."))))
}

pub fn print_error(text: &str) {
    io::stderr().write_all(text.as_bytes()).ok();
}

pub fn print_json(value: &Value) {
    print(&format!("{value:#}\n"));
}

pub struct View {
    pub is_json: bool,
    pub secrets: Secrets,
}

impl View {
    pub fn new(is_json: bool, no_color: bool) -> Self {
        if no_color {
            console::set_colors_enabled(false);
            console::set_colors_enabled_stderr(false);
        }
        let view = Self { is_json, secrets: Secrets::default() };
        let version = env!("CARGO_PKG_VERSION");
        view.event("version", &format!("Syncform {version}"), json!({ "syncform": version, "ui": "1.0" }));
        view
    }

    /// Prints nothing unless `-json` asks for events.
    pub fn event(&self, kind: &str, message: &str, fields: Value) {
        if !self.is_json {
            return;
        }
        let level = match fields["diagnostic"]["severity"].as_str() {
            Some("warning") => "warn",
            Some(_) => "error",
            None => "info",
        };
        let now = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Micros, true);
        let mut event = json!({ "@level": level, "@message": console::strip_ansi_codes(message).trim(), "@module": "syncform.ui", "@timestamp": now, "type": kind });
        if let (Value::Object(event), Value::Object(fields)) = (&mut event, fields) {
            event.extend(fields);
        }
        print(&format!("{event}\n"));
    }

    /// A line for people, or the same as an event.
    pub fn say(&self, kind: &str, message: &str, fields: Value) {
        if self.is_json { self.event(kind, message, fields) } else { print(&format!("{message}\n")) }
    }

    pub fn diagnostics(&self, problems: Diagnostics) {
        for problem in problems.sorted() {
            if self.is_json {
                self.event(
                    "diagnostic",
                    &format!("{}: {}", problem.severity.name(), problem.summary),
                    json!({ "diagnostic": diagnostics::as_json(&problem, &self.secrets) }),
                );
            } else {
                print_error(&diagnostics::as_text(&problem, &self.secrets));
            }
        }
    }

    /// A problem as plain text with no secret in it.
    pub fn message(&self, problem: &Diagnostic) -> String {
        self.secrets.conceal(&problem.to_string())
    }

    pub fn diagnostics_as_json(&self, problems: Diagnostics) -> Vec<Value> {
        problems.sorted().iter().map(|problem| diagnostics::as_json(problem, &self.secrets)).collect()
    }

    pub fn plan(&self, plan: &Plan) {
        if self.is_json { json_plan::emit_events(self, plan) } else { print(&plan::as_text(plan)) }
    }
}
