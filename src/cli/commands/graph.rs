use std::path::Path;

use serde_json::json;

use crate::cli::Outcome;
use crate::cli::flags::Variables;
use crate::cli::session::{ROOT, Session};
use crate::cli::view;
use crate::lang;
use crate::model::{Diagnostics, Kind};
use crate::plan::Graph;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    variables: Variables,
}

/// An arrow points at what must come first. A cycle is drawn, and also reported.
pub fn run(session: &Session, flags: &Flags) -> Outcome {
    let project = session.accept(lang::load_without_values(Path::new(ROOT), &session.inputs(&flags.variables))?);
    let mut problems = Diagnostics::default();
    let mut text = "digraph {\n  rankdir = \"RL\";\n".to_owned();
    for (address, dependencies) in Graph::new(&project, &mut problems).dependencies {
        let shape = match address.kind {
            Kind::Schema => "cylinder",
            Kind::Table => "box",
            Kind::Topic => "box3d",
            Kind::Function => "component",
            Kind::Pipeline | Kind::Connector => "ellipse",
        };
        text += &format!("  {} [shape = {shape}];\n", json!(address));
        text.extend(dependencies.iter().map(|dependency| format!("  {} -> {};\n", json!(address), json!(dependency))));
    }
    view::print(&format!("{text}}}\n"));
    problems.into_result(0)
}
