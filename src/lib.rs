//! Terraform's workflow for tables and the data that moves between them.
//!
//! docs/architecture.md says what each module does, and which may use which.

mod apply;
mod cast;
mod cli;
#[cfg_attr(not(feature = "cluster"), path = "cluster/absent.rs")]
mod cluster;
mod convert;
mod copy;
mod formats;
#[cfg(test)]
mod fuzz;
mod lang;
mod model;
mod objects;
mod plan;
mod serve;
mod sql;
mod state;
mod stores;

pub use cli::main;
