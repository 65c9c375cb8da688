//! Runs a job as the project that it converts to, with a state that lasts only as long.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::loading::Workspace;
use super::output::{Output, STAGING};
use super::translation::{Extent, Outline};
use super::{Job, Parameters};
use crate::apply::{self, Observer};
use crate::convert::draft::Draft;
use crate::convert::source::SourceText;
use crate::copy::{Copier, RunContext, Summary};
use crate::lang::Loaded;
use crate::model::{Diagnostic, Diagnostics, Project, Result, Store};
use crate::objects::Objects;
use crate::plan::{self, Effect, Options, Proposal};
use crate::state::State;
use crate::stores::Stores;

const PARALLELISM: usize = 10;
/// As many as DataX logs.
const SHOWN_REJECTS: usize = 10;

pub struct Runnable {
    pub is_dry_run: bool,
    pub prints_rows: bool,
    drops_index: bool,
    workspace: Workspace,
    state: Objects,
    output: Option<(Output, Objects)>,
}

impl Runnable {
    /// The project's warnings are the job's too.
    pub async fn load(path: &Path, parameters: &Parameters) -> Result<(Self, Loaded), Diagnostics> {
        let job = Job::parse(SourceText::read(path, |text| parameters.fill(text))?, parameters, false)?;
        let (mut draft, live) = (Draft::default(), job.ask().await?);
        let staging = format!("{STAGING}{}", uuid::Uuid::new_v4().simple());
        let Some(outline) = job.translate(&mut draft, &live, Some(&staging), Extent::Whole) else {
            return Err(draft.problems);
        };
        let (workspace, mut loaded) = Workspace::load(&draft)?;
        loaded.warnings.append(draft.problems);
        let mut output = None;
        if let Some((files, home)) = outline.output
            && let Some(schema) = loaded.project.schemas.values().find(|it| it.address.step.label == home.label)
            && let Store::Oss(location) = &schema.store
        {
            let objects =
                Objects::open(location).map_err(|error| workspace.explain(error.at(schema.site.block.clone())))?;
            output = Some((files, objects));
        }
        let state = Objects::open(&loaded.project.state.location)?;
        let Outline { is_dry_run, prints_rows, drops_index, .. } = outline;
        Ok((Self { is_dry_run, prints_rows, drops_index, workspace, state, output }, loaded))
    }

    /// Checks all that can be checked without changing anything.
    pub async fn plan(&self, project: &Project, stores: &Arc<Stores>) -> Result<Proposal, Diagnostics> {
        if let Some((output, objects)) = &self.output {
            output.superseded(objects).await?;
        }
        let targets = project.pipelines.values().map(|pipeline| pipeline.to.clone().into());
        let replace = targets.filter(|_| self.drops_index).collect();
        let options =
            Options { parallelism: PARALLELISM, replace, allow_data_loss: self.drops_index, ..Options::default() };
        let planned = plan::plan(project, &State::default(), stores, &self.state, &options).await;
        let mut proposal = planned.map_err(|problems| self.workspace.explain(problems))?;
        proposal.warnings = self.workspace.explain(proposal.warnings.clone());
        Ok(proposal)
    }

    /// The plan's state is thrown away and it changes no table but an index, so only that and its copies are done.
    pub async fn run(
        &self,
        proposal: &Proposal,
        cancel: CancellationToken,
        observer: &dyn Observer,
    ) -> Result<(), Diagnostics> {
        let context = RunContext::new(&self.state, cancel);
        for step in &proposal.steps {
            if let Effect::Requests { requests, .. } = &step.effect {
                requests.send().await.map_err(|error| self.workspace.explain(error))?;
            }
            let Effect::Pipeline { copier, order: Some(order), .. } = &step.effect else { continue };
            let copied = apply::run_pipeline(copier, order.trigger, Some(&order.listing), &context, observer).await;
            self.deliver(copier, copied.map(drop)).await.map_err(|error| self.workspace.explain(error))?;
        }
        Ok(())
    }

    async fn deliver(&self, copier: &Copier, copied: Result<()>) -> Result<()> {
        let Some((output, objects)) = &self.output else { return copied };
        let published = match copied {
            Ok(()) => output.publish(objects, copier).await,
            failed => failed,
        };
        published.and(output.clean_up(objects).await)
    }

    /// A warning with the first rows that were rejected. The folder that holds them all is then kept.
    pub fn keep_rejects(mut self, summaries: &[Summary]) -> Option<Diagnostic> {
        let folders: Vec<_> = summaries.iter().filter_map(|summary| summary.rejects_kept_in.as_deref()).collect();
        let files = folders.iter().flat_map(walkdir::WalkDir::new).flatten().filter(|it| it.file_type().is_file());
        let lines = files.flat_map(|file| File::open(file.path())).flat_map(|file| BufReader::new(file).lines());
        let shown: Vec<_> = lines.map_while(Result::ok).take(SHOWN_REJECTS).collect();
        self.workspace.folder.disable_cleanup(!folders.is_empty());
        let detail = format!("{}\n\nAll of them are kept in {}.", shown.join("\n"), folders.join(" and "));
        (!folders.is_empty()).then(|| Diagnostic::warning("Rows were rejected", detail))
    }
}
