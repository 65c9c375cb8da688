//! DataX jobs. There is one translation, to HCL: `convert` prints it, and `datax` runs it.
//!
//! The plugins turn their parameters into tables and into fields, `transformers` changes those, and `pairing` joins
//! the two ends. A translation can do without its source and target, and does better when it has asked them.

mod asking;
mod context;
mod database_readers;
mod database_writers;
mod databases;
mod datahub_writer;
mod entry;
mod hooks;
mod index_columns;
mod index_writer;
mod json;
mod loading;
mod odps_writer;
mod output;
mod pairing;
mod parameters;
mod pipelines;
mod places;
mod plugins;
mod rows;
mod run;
mod select_list;
mod settings;
mod slices;
mod streams;
mod tablestore_writer;
mod targets;
mod text_columns;
mod text_readers;
mod text_writers;
mod transformers;
mod translation;
mod warehouse_writers;

use std::cell::RefCell;

pub use parameters::Parameters;
pub use plugins::template;
pub use run::Runnable;

use super::draft::Draft;
use super::marks;
use super::source::SourceText;
use crate::model::{Diagnostic, Diagnostics};
use context::Live;
use entry::{Entry, Reading};
use json::Node;
use translation::{Extent, Outline};

/// A job file that parses.
pub struct Job {
    source: SourceText,
    root: Node,
    warnings: Diagnostics,
}

impl Job {
    /// With `keeps_variables`, a placeholder that has no value becomes a variable; without, `${name}` is an error.
    pub(super) fn parse(
        source: SourceText,
        parameters: &Parameters,
        keeps_variables: bool,
    ) -> Result<Self, Diagnostics> {
        let mut problems = Diagnostics::default();
        let mut root = json::parse(&source, &mut problems)?;
        json::for_each_scalar(&mut root, &mut |text, range| {
            *text = parameters.mark_unfilled(text, keeps_variables);
            for variable in marks::variables(text).filter(|_| !keeps_variables) {
                let detail =
                    format!("{} has no value. Give it one with -p \"-D{}=…\".", variable.as_written(), variable.name);
                problems.push(Diagnostic::error("Missing parameter", detail).at(source.span(range.clone())));
            }
        });
        if problems.has_errors() { Err(problems) } else { Ok(Self { source, root, warnings: problems }) }
    }

    /// Adds the job's blocks to a project, and its problems too.
    pub(super) async fn convert(&self, draft: &mut Draft, connects: bool) {
        let live = if connects { draft.problems.keep(self.ask().await) } else { Some(Live::default()) };
        let Some(live) = live else { return };
        // What has no rows today may have some when the project is applied.
        self.translate(draft, &Live { empty_paths: Default::default(), ..live }, None, Extent::Whole);
    }

    /// `None` if the job has errors, which the draft then holds.
    fn translate(&self, draft: &mut Draft, live: &Live, staging: Option<&str>, extent: Extent) -> Option<Outline> {
        let reading = Reading { source: &self.source, problems: RefCell::new(self.warnings.clone()) };
        let root = Entry { key: "the file", node: &self.root, reading: &reading };
        let outline = translation::translate(root, draft, live, staging, extent);
        let mut problems = reading.problems.take();
        let outline = problems.keep(outline).flatten().filter(|_| !problems.has_errors());
        draft.problems.append(problems);
        outline
    }
}
