//! Plans pipelines: which are new or changed, and which will run over what.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, stream};

use super::describe::describe_pipeline;
use super::observation::Observation;
use super::registered::when_it_runs;
use super::runs::{delivery_note, notes, route, run};
use super::{Action, Effect, Order, Planner};
use crate::copy::{Copier, Trigger};
use crate::model::{Address, Diagnostic, Diagnostics, Mode, Pipeline, Result};

impl Planner<'_> {
    /// `pipelines` are in dependency order.
    pub(super) async fn plan_pipelines(&mut self, pipelines: Vec<&Pipeline>) {
        let observations = stream::iter(pipelines).map(|pipeline| async {
            let located = |problems: Diagnostics| {
                Diagnostics(problems.0.into_iter().map(|problem| problem.at(pipeline.site.block.clone())).collect())
            };
            self.observe_pipeline(pipeline).await.map_err(located)
        });
        let observations: Vec<_> = observations.buffered(self.options.parallelism.max(1)).collect().await;
        let mut due = BTreeSet::new();
        for observation in observations {
            let planned = observation.and_then(|observation| {
                observation.map_or(Ok(()), |observation| Ok(self.plan_pipeline(observation, &mut due)?))
            });
            self.problems.keep(planned);
        }
    }

    /// A ledger beside the state goes by its target's address, which cannot tell that two lead to one table.
    fn note_on_former_place(&self, copier: &Copier) -> Option<String> {
        let (pipeline, state) = (&copier.job.pipeline, self.prior.state);
        let former = &state.tables.get(&pipeline.to)?.place;
        let may_repeat = pipeline.mode == Mode::Append
            && state.pipelines.contains_key(&pipeline.address)
            && !copier.sink.is_exactly_once()
            && !self.outlook(&pipeline.to).is_fresh;
        (may_repeat && *former != self.world.stores.place(&copier.job.delivery.target.table.schema))
            .then(|| format!("its progress is kept for {former}; if that is this same target, rows are appended again"))
    }

    fn plan_pipeline(&mut self, observation: Observation, due: &mut BTreeSet<Address>) -> Result<()> {
        let Observation { copier, ledger_of, input, was_emptied, is_unknown, managed } = observation;
        let (job, pipeline) = (&copier.job, &copier.job.pipeline);
        let address = &pipeline.address;
        let recorded = self.prior.state.pipelines.get(address);
        let mut change =
            self.prior.change_between(address, recorded.map(describe_pipeline), describe_pipeline(pipeline));
        managed.amend(pipeline, recorded, &mut change);
        self.plan.drift.extend(managed.drift.clone());
        let (action, is_own) = (change.action, !pipeline.is_run_by_datahub());
        let starts_over = is_own && (is_unknown || self.outlook(&pipeline.to).is_fresh);
        let registers = pipeline.is_registered() && (action != Action::None || starts_over);
        if pipeline.is_registered() && action == Action::None && self.is_replaced_by_name(address) {
            let detail =
                format!("`apply` only registers {address}. To load again, use `syncform run {address} -again`.");
            return Err(Diagnostic::error("Cannot replace", detail));
        }
        if registers {
            change.registration = Some(route(job, &when_it_runs(&copier, &self.world.stores)));
            self.need_to_run(&copier);
        }
        if registers && is_own {
            change.notes.extend(delivery_note(&copier, &self.world.stores).map(str::to_owned));
            change.notes.extend(self.note_on_progress(pipeline, is_unknown).filter(|_| managed.withdrawal.is_none()));
        }
        let mut order = None;
        if let Some((listing, survey)) = input {
            let is_fed = self.world.graph.feeders(address).any(|feeder| due.contains(feeder));
            let trigger = if self.is_replaced(address) {
                Trigger::Again
            } else if is_fed {
                Trigger::Fed
            } else {
                Trigger::Due
            };
            let work = copier.decide(&survey, trigger)?;
            change.run = work.reason.as_deref().map(|reason| {
                run(job, &survey, &work, if was_emptied { "its target was dropped or emptied" } else { reason })
            });
            change.notes = notes(&copier, &survey, &change, trigger);
            if change.run.is_some() {
                change.notes.extend(delivery_note(&copier, &self.world.stores).map(str::to_owned));
                change.notes.extend(self.note_on_former_place(&copier).filter(|_| is_unknown));
                due.insert(address.clone());
                self.need_to_run(&copier);
            } else if job.has_unwatched_source() {
                self.plan.unwatched.push(address.clone());
            }
            order = (change.run.is_some() || work.has_upkeep()).then(|| Order {
                // Whether a feeder brings files shows when it has run.
                trigger: if trigger == Trigger::Fed && job.is_per_file() { Trigger::Due } else { trigger },
                pending: work
                    .pending
                    .iter()
                    .map(|index| &survey.files[*index])
                    .map(|surveyed| (surveyed.member, surveyed.file.clone()))
                    .collect(),
                listing: copier.reader.without_fed_members(listing),
                is_upkeep: change.run.is_none(),
            });
        }
        let (record, copier) = (pipeline.clone().into(), Arc::clone(&copier));
        self.add(change, Effect::Pipeline { record, copier, ledger_of, order, registers, managed: managed.into() });
        Ok(())
    }
}
