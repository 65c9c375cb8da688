//! The commands. As in Terraform, a flag takes one dash or two.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};

use super::commands;
use super::view::{self, help};

/// Tables, and the data that moves between them, as reviewed code.
#[derive(Parser)]
#[command(name = "syncform", version, arg_required_else_help = true, args_override_self = true)]
pub struct Arguments {
    /// Work in this folder
    #[arg(long, value_name = "DIR", global = true)]
    pub chdir: Option<PathBuf>,
    /// Print no colours
    #[arg(long, global = true)]
    pub no_color: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Fetch git modules, or start a project in an empty folder
    Init(commands::init::Flags),
    /// Check the configuration, without connecting to anything
    Validate(commands::validate::Flags),
    /// Show what apply would do to schemas and to rows
    Plan(commands::plan::Flags),
    /// Create and change tables, and run the pipelines that are due
    Apply(commands::apply::Flags),
    /// Drop the tables that this project created
    #[command(mut_args(hide_what_destroy_refuses))]
    Destroy(commands::apply::Flags),
    /// Run read-only SQL over the project's schemas
    Query(commands::query::Flags),
    /// Run an applied pipeline or connector now, or resume it
    Run(commands::run::Flags),
    /// Run connectors and scheduled pipelines, and follow later applies
    Serve(commands::serve::Flags),
    /// Run a scheduler or an executor, for -cluster
    Cluster(commands::cluster::Flags),
    /// Show how connectors and scheduled pipelines are doing
    Status(commands::status::Flags),
    /// Compare source and target values, and name the rows that differ
    Verify(commands::verify::Flags),
    /// Print HCL for a live database or a folder of files
    Inspect(commands::inspect::Flags),
    /// Print HCL for DataX jobs, and for DLA or Hive SQL
    Convert(commands::convert::Flags),
    /// Run a DataX job with no project or state, or print a template for one
    Datax(commands::datax::Flags),
    /// Lay out configuration files in the standard style
    Fmt(commands::fmt::Flags),
    /// Show a saved plan, or the state
    Show(commands::show::Flags),
    /// Show the outputs of the last apply
    Output(commands::output::Flags),
    /// Print the dependency graph in Graphviz's format
    Graph(commands::graph::Flags),
    /// Read or repair the state
    State(commands::state::Flags),
    /// Release a lock whose holder is gone
    ForceUnlock(commands::force_unlock::Flags),
    /// Print a completion script for a shell
    Completions(commands::completions::Flags),
    /// Print the version
    Version,
}

impl Arguments {
    /// The error is the exit code, with help or a message printed already.
    pub fn from_environment() -> Result<Self, u8> {
        let parse = |command: clap::Command| command.try_get_matches_from(std::env::args_os().map(with_two_dashes));
        let parsed = parse(as_in_terraform(Self::command())).or_else(|_| {
            // Laying out every page of help would slow a start that needs none.
            let mut command = as_in_terraform(Self::command());
            command.build();
            parse(help::with_pages(command))
        });
        parsed.and_then(|matches| Self::from_arg_matches(&matches)).map_err(|error| {
            let text = help::with_one_dash(&error.render().to_string());
            if error.use_stderr() {
                view::print_error(&text)
            } else {
                view::print(&text)
            };
            // Not clap's 2, which scripts would take for pending changes.
            error.use_stderr().into()
        })
    }

    pub fn wants_events(&self) -> bool {
        match &self.command {
            Command::Plan(flags) => flags.planning.json,
            Command::Apply(flags) | Command::Destroy(flags) => flags.planning.json,
            Command::Run(flags) => flags.json,
            Command::Serve(flags) => flags.json,
            _ => false,
        }
    }
}

fn hide_what_destroy_refuses(argument: clap::Arg) -> clap::Arg {
    let is_refused = ["file", "destroy", "refresh_only", "replace", "data"].contains(&argument.get_id().as_str());
    if is_refused { argument.hide(true) } else { argument }
}

fn with_two_dashes(argument: OsString) -> OsString {
    let is_long_flag = |text: &str| {
        let name = text.strip_prefix('-').and_then(|rest| rest.split('=').next()).unwrap_or_default();
        name.len() > 1 && !name.starts_with('-') && name.chars().all(|c| c.is_ascii_lowercase() || c == '-' || c == '_')
    };
    argument
        .to_str()
        .filter(|text| is_long_flag(text))
        .map_or_else(|| argument.clone(), |text| format!("-{text}").into())
}

/// Every switch may stand bare or be given `=true` or `=false`.
fn as_in_terraform(command: clap::Command) -> clap::Command {
    command.args_override_self(true).mut_subcommands(as_in_terraform).mut_args(|flag| {
        match flag.get_value_parser().type_id() == clap::value_parser!(bool).type_id() {
            true => {
                let is_on = !flag.get_default_values().is_empty();
                let flag = flag
                    .action(ArgAction::Set)
                    .num_args(0..=1)
                    .require_equals(true)
                    .default_missing_value("true")
                    .value_name("BOOL");
                flag.default_value(if is_on { "true" } else { "false" })
            }
            false => flag,
        }
    })
}
