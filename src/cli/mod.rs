//! The command line: arguments, commands and everything that is printed.

mod args;
mod commands;
mod files;
mod flags;
mod session;
mod stopping;
mod view;

use std::process::ExitCode;

use args::{Arguments, Command};
use session::Session;

use crate::model::{Diagnostic, Diagnostics};

/// A command's exit code, or what stopped it.
type Outcome = Result<u8, Diagnostics>;

/// Planning SQL recurses deeply.
const STACK_BYTES: usize = 32 << 20;

pub fn main() -> ExitCode {
    stopping::exit_on_panic();
    let _failpoints = fail::FailScenario::setup();
    let arguments = match Arguments::from_environment() {
        Ok(arguments) => arguments,
        Err(code) => return code.into(),
    };
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    let runtime = runtime.expect("a runtime can be started");
    let code = runtime.block_on(async {
        let session = Session::new(&arguments);
        let outcome = run(&session, arguments).await;
        session.close().await;
        outcome.and_then(|code| Ok(view::check_printed().map(|()| code)?)).unwrap_or_else(|problems| {
            session.view.diagnostics(problems);
            1
        })
    });
    // A prompt that was interrupted is still waiting for its line.
    runtime.shutdown_background();
    code.into()
}

async fn run(session: &Session, arguments: Arguments) -> Outcome {
    if let Some(folder) = &arguments.chdir {
        std::env::set_current_dir(folder).map_err(|error| {
            Diagnostic::error("Cannot change folder", format!("-chdir={}: {error}.", folder.display()))
        })?;
    }
    match arguments.command {
        Command::Init(args) => commands::init::run(&args),
        Command::Validate(args) => commands::validate::run(session, &args).await,
        Command::Plan(args) => commands::plan::run(session, &args).await,
        Command::Apply(args) => commands::apply::run(session, &args, false).await,
        Command::Destroy(args) => commands::apply::run(session, &args, true).await,
        Command::Query(args) => commands::query::run(session, &args).await,
        Command::Run(args) => commands::run::run(session, &args).await,
        Command::Serve(args) => commands::serve::run(session, &args).await,
        Command::Cluster(args) => commands::cluster::run(session, &args).await,
        Command::Status(args) => commands::status::run(session, &args).await,
        Command::Verify(args) => commands::verify::run(session, &args).await,
        Command::Inspect(args) => commands::inspect::run(session, &args).await,
        Command::Convert(args) => commands::convert::run(session, &args).await,
        Command::Datax(args) => commands::datax::run(session, &args).await,
        Command::Fmt(args) => Ok(commands::fmt::run(session, &args)),
        Command::Show(args) => commands::show::run(session, &args).await,
        Command::Output(args) => commands::output::run(session, &args).await,
        Command::Graph(args) => commands::graph::run(session, &args),
        Command::State(args) => commands::state::run(session, &args).await,
        Command::ForceUnlock(args) => commands::force_unlock::run(session, &args).await,
        Command::Completions(args) => Ok(commands::completions::run(&args)),
        Command::Version => {
            view::print(&<Arguments as clap::CommandFactory>::command().render_version());
            Ok(0)
        }
    }
}
