use std::path::{Path, PathBuf};

use crate::cli::files::write_file;
use crate::cli::session::{ROOT, Session};
use crate::cli::view;
use crate::lang;
use crate::model::{Diagnostic, Diagnostics, Result};

#[derive(clap::Args)]
pub struct Flags {
    /// Files or folders, or - for standard input; default: this folder
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Change nothing, and exit with 3 if a file needs it
    #[arg(long)]
    check: bool,
    /// Show the changes
    #[arg(long)]
    diff: bool,
    /// Also do the folders below
    #[arg(long)]
    recursive: bool,
    /// Only name the files that need it
    #[arg(long, default_value = "true", action = clap::ArgAction::Set)]
    write: bool,
}

/// As in Terraform, errors give 2 here.
pub fn run(session: &Session, flags: &Flags) -> u8 {
    let (mut problems, mut any_untidy) = (Diagnostics::default(), false);
    let here = [PathBuf::from(ROOT)];
    let paths = if flags.paths.is_empty() { &here[..] } else { &flags.paths };
    for path in paths.iter().flat_map(|path| files(path, flags.recursive)) {
        any_untidy |= problems.keep(format(&path, flags)).unwrap_or(false);
    }
    let code = if problems.has_errors() {
        2
    } else if any_untidy && flags.check {
        3
    } else {
        0
    };
    session.view.diagnostics(problems);
    code
}

fn files(path: &Path, recursive: bool) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.to_owned()];
    }
    let walk =
        walkdir::WalkDir::new(path).max_depth(if recursive { usize::MAX } else { 1 }).sort_by_file_name().into_iter();
    let visible =
        walk.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.'));
    let is_ours = |path: &PathBuf| {
        path.is_file() && path.extension().is_some_and(|extension| extension == "hcl" || extension == "sfvars")
    };
    visible.flatten().map(walkdir::DirEntry::into_path).filter(is_ours).collect()
}

/// Returns whether the file was not laid out as it should be.
fn format(path: &Path, flags: &Flags) -> Result<bool> {
    let (name, is_piped) = (path.strip_prefix(ROOT).unwrap_or(path).display().to_string(), path == Path::new("-"));
    let text = if is_piped { std::io::read_to_string(std::io::stdin()) } else { std::fs::read_to_string(path) };
    let text = text.map_err(|error| Diagnostic::error("Cannot read file", format!("{name}: {error}.")))?;
    let tidy = lang::format(&name, &text)?;
    if is_piped && !flags.check && !flags.diff {
        view::print(&tidy);
    } else if tidy != text {
        view::print(&format!("{name}\n"));
        if flags.diff {
            view::print(
                &similar::TextDiff::from_lines(&text, &tidy)
                    .unified_diff()
                    .header(&format!("old/{name}"), &format!("new/{name}"))
                    .to_string(),
            );
        }
        if flags.write && !flags.check && !is_piped {
            write_file(path, tidy.as_bytes())?;
        }
    }
    Ok(tidy != text)
}
