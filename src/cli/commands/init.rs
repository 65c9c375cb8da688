use std::path::Path;

use crate::cli::Outcome;
use crate::cli::files::write_file;
use crate::cli::session::ROOT;
use crate::cli::view;
use crate::lang;
use crate::model::Diagnostic;

const STARTER: [(&str, &str); 3] = [
    ("main.hcl", include_str!("../../../examples/quickstart/main.hcl")),
    ("data/orders/2026-03-01.csv", include_str!("../../../examples/quickstart/data/orders/2026-03-01.csv")),
    (".gitignore", "/state/\n/.syncform/\n*.db\n*.db-*\n*.sfvars\n"),
];

#[derive(clap::Args)]
pub struct Flags {
    /// Fetch git modules again
    #[arg(long)]
    upgrade: bool,
    /// Accepted for tools that pass it; init asks nothing
    #[arg(long, hide = true)]
    input: bool,
}

pub fn run(flags: &Flags) -> Outcome {
    let entries =
        std::fs::read_dir(ROOT).map_err(|error| Diagnostic::error("Cannot read folder", format!("{error}.")))?;
    let has_configuration = entries.flatten().any(|entry| entry.path().extension().is_some_and(|it| it == "hcl"));
    for (path, text) in STARTER.map(|(path, text)| (Path::new(path), text)) {
        if !has_configuration && !path.exists() {
            // If this fails, so does the write, which says why.
            path.parent().map(std::fs::create_dir_all);
            write_file(path, text.as_bytes())?;
            view::print(&format!("Wrote {}\n", path.display()));
        }
    }
    for source in lang::install_modules(Path::new(ROOT), flags.upgrade)? {
        view::print(&format!("Fetched {source}\n"));
    }
    view::print("Syncform is ready. Next: syncform plan\n");
    Ok(0)
}
