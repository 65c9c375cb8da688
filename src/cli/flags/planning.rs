use std::time::Duration;

use clap::{ArgAction, Args};

use super::{Clustering, Variables};
use crate::model::{Diagnostic, Result, Selector};
use crate::plan::{Goal, Options};

#[derive(Args)]
pub struct Locking {
    /// Change the state without locking it
    #[arg(long, default_value = "true", action = ArgAction::Set)]
    pub lock: bool,
    /// Wait this long for the lock, such as 30s or 5m
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = crate::lang::parse_duration)]
    pub lock_timeout: Duration,
}

#[derive(Args)]
pub struct Planning {
    #[command(flatten)]
    pub variables: Variables,
    /// Only this, such as table.orders, and what it depends on
    #[arg(long, value_name = "ADDRESS", conflicts_with = "exclude")]
    pub target: Vec<Selector>,
    /// Leave out this and what depends on it
    #[arg(long, value_name = "ADDRESS")]
    pub exclude: Vec<Selector>,
    /// Drop and create this table, or make this pipeline load everything again
    #[arg(long, value_name = "ADDRESS")]
    pub replace: Vec<Selector>,
    /// Plan to drop what this project created
    #[arg(long)]
    pub destroy: bool,
    /// Only accept changes made outside Syncform into the state
    #[arg(long)]
    pub refresh_only: bool,
    /// Let destroy and -replace drop tables that hold rows
    #[arg(long)]
    pub allow_data_loss: bool,
    /// Change tables, and leave copies for later
    #[arg(long, default_value = "true", action = ArgAction::Set)]
    pub data: bool,
    #[arg(long, default_value = "true", action = ArgAction::Set, hide = true)]
    pub refresh: bool,
    /// Work on this many resources at once
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    pub parallelism: u16,
    #[command(flatten)]
    pub locking: Locking,
    #[command(flatten)]
    pub cluster: Clustering,
    /// Print a stream of JSON events
    #[arg(long)]
    pub json: bool,
}

impl Planning {
    pub fn options(&self, destroys: bool) -> Result<Options> {
        let refuse = |detail: &str| Err(Diagnostic::error("Flags do not fit together", detail));
        let goal = match (destroys || self.destroy, self.refresh_only) {
            _ if !self.refresh => {
                return refuse("-refresh=false is not supported: the guards against losing data need the live tables.");
            }
            (true, true) => return refuse("A plan either destroys or only refreshes."),
            (true, _) | (_, true) if !self.replace.is_empty() => return refuse("-replace belongs to a normal plan."),
            (true, _) => Goal::Destroy,
            (_, true) => Goal::RefreshOnly,
            _ => Goal::Converge,
        };
        Ok(Options {
            goal,
            targets: self.target.clone(),
            excludes: self.exclude.clone(),
            replace: self.replace.clone(),
            skip_data: !self.data,
            allow_data_loss: self.allow_data_loss,
            parallelism: self.parallelism.into(),
            reviewed: None,
        })
    }
}
