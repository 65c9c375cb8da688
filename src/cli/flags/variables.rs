use std::path::PathBuf;

use clap::{ArgAction, ArgMatches, Args, FromArgMatches};

use crate::lang::Assignment;

#[derive(Args)]
struct VariableFlags {
    /// Set a variable; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    var: Vec<String>,
    /// Read variables from a file; may be repeated
    #[arg(long, value_name = "FILE")]
    var_file: Vec<PathBuf>,
    /// Never ask, and fail if something is missing
    #[arg(long, default_value = "true", action = ArgAction::Set)]
    input: bool,
}

/// `-var` and `-var-file` in the order given, since the later wins.
pub struct Variables {
    pub assignments: Vec<Assignment>,
    pub may_ask: bool,
}

impl FromArgMatches for Variables {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let flags = VariableFlags::from_arg_matches(matches)?;
        let positions = |name| matches.indices_of(name).into_iter().flatten();
        let mut placed: Vec<_> = positions("var").zip(flags.var.into_iter().map(Assignment::Var)).collect();
        placed.extend(positions("var_file").zip(flags.var_file.into_iter().map(Assignment::File)));
        placed.sort_by_key(|(position, _)| *position);
        Ok(Self { assignments: placed.into_iter().map(|(_, assignment)| assignment).collect(), may_ask: flags.input })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

impl Args for Variables {
    fn augment_args(command: clap::Command) -> clap::Command {
        VariableFlags::augment_args(command)
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        VariableFlags::augment_args_for_update(command)
    }
}
