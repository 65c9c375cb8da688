//! Files that are named on the command line.

use std::path::Path;

use crate::model::{Diagnostic, Result};
use crate::plan::SavedPlan;

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| Diagnostic::error("Cannot read file", format!("{}: {error}.", path.display())))
}

pub fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    std::fs::write(path, bytes)
        .map_err(|error| Diagnostic::error("Cannot write file", format!("{}: {error}.", path.display())))
}

pub fn read_plan(path: &Path) -> Result<SavedPlan> {
    SavedPlan::parse(&read_file(path)?, &path.display().to_string())
}
