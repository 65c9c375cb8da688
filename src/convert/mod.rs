//! Writes HCL for things that exist already: live systems, DataX jobs, and DLA or Hive SQL.

pub mod datax;
mod dates;
mod dla;
mod draft;
#[cfg(test)]
mod fuzzing;
mod hcl;
mod live;
mod marks;
mod regexes;
mod source;
mod sql_text;

use std::path::PathBuf;

pub use live::inspect;

use crate::model::Diagnostics;
use datax::{Job, Parameters};
use draft::Draft;
use source::SourceText;

/// One project for all the files, and warnings. With `connects`, each job's source and target are asked for their columns.
pub async fn files(
    paths: &[PathBuf],
    parameters: &Parameters,
    connects: bool,
) -> Result<(String, Diagnostics), Diagnostics> {
    let (mut draft, mut catalog) = (Draft::default(), dla::Catalog::default());
    for path in paths {
        let Some(source) = draft.problems.keep(SourceText::read(path, |text| parameters.fill(text))) else { continue };
        let is_job = source.text.trim_start().starts_with(['{', '['])
            || source.text.trim_start().starts_with("//")
            || path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        if !is_job {
            catalog.read(&source, &mut draft);
        } else if let Some(job) = draft.problems.keep(Job::parse(source, parameters, true)) {
            job.convert(&mut draft, connects).await;
        }
    }
    catalog.write_pipelines(&mut draft);
    let problems = std::mem::take(&mut draft.problems);
    if problems.has_errors() { Err(problems) } else { Ok((draft.finish()?, problems)) }
}
