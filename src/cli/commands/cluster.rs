use serde_json::json;

use crate::cli::Outcome;
use crate::cli::flags::{Variables, host_and_port};
use crate::cli::session::Session;
use crate::cli::stopping::catch_interrupts;
use crate::cli::view::units::local_time;
use crate::cluster;

const DEFAULT_ADDRESS: &str = "127.0.0.1:50050";

#[derive(clap::Args)]
pub struct Flags {
    #[command(subcommand)]
    role: Role,
}

#[derive(clap::Subcommand)]
enum Role {
    /// Hand out tasks to executors
    Scheduler {
        /// Take connections at this address; port 0 picks a free one
        #[arg(long, value_name = "HOST:PORT", default_value = DEFAULT_ADDRESS, value_parser = host_and_port)]
        listen: String,
    },
    /// Run the tasks of this folder's project
    Executor {
        /// Join the scheduler at this address
        #[arg(long, value_name = "HOST:PORT", default_value = DEFAULT_ADDRESS, value_parser = host_and_port)]
        scheduler: String,
        /// Run this many tasks at once
        #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=1024))]
        slots: u16,
        #[command(flatten)]
        variables: Variables,
    },
}

pub async fn run(session: &Session, flags: &Flags) -> Outcome {
    let say = |news: &str| session.view.say("log", &format!("{} {news}", local_time(&chrono::Utc::now())), json!({}));
    match &flags.role {
        Role::Scheduler { listen } => {
            let cancel = catch_interrupts();
            cancel.run_until_cancelled(cluster::run_scheduler(listen, &say)).await.transpose()?;
        }
        Role::Executor { scheduler, slots, variables } => {
            // The folder is read again for each run, when nobody is there to answer.
            let variables = Variables { assignments: variables.assignments.clone(), may_ask: false };
            let (load, conceal) = (|| session.load(&variables), |text: &str| session.view.secrets.conceal(text));
            let cancel = catch_interrupts();
            cluster::run_executor(scheduler, (*slots).into(), &load, &conceal, &say, &cancel).await?;
        }
    }
    Ok(0)
}
