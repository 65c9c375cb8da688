//! Plans topics, indexes and other tables that are managed by requests.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::describe::describe_shape;
use super::tables::{Outlook, left_behind};
use super::world::not_created;
use super::{Action, Change, Effect, Planner, Requests, drift, moves, removals};
use crate::model::{Diagnostic, Diagnostics, Result, Table, TableShape};
use crate::state::TableRecord;
use crate::stores::relational::{Impact, Statement};
use crate::stores::service::{ColumnEdit, Request, Service};

impl Requests {
    pub(super) fn statements(&self) -> Vec<Statement> {
        self.requests.iter().map(|request| Impact::Brief.of(&request.text)).collect()
    }
}

impl Planner<'_> {
    pub(super) async fn plan_in_service(
        &mut self,
        table: &Table,
        service: Arc<dyn Service>,
    ) -> Result<(), Diagnostics> {
        let located = |error: Diagnostic| error.at(table.site.block.clone());
        let prior = self.record_of(table).filter(|record| record.declared.name == table.name);
        let live = service.inspect(table).await.map_err(located)?;
        // A service says some things of a table only from its declaration, so the past needs the past one.
        let as_recorded = match prior.filter(|prior| prior.declared != *table) {
            Some(prior) => service.inspect(&prior.declared).await.map_err(located)?,
            None => live.clone(),
        };
        self.plan.drift.extend(prior.and_then(|prior| drift::drift(prior, as_recorded.as_ref(), true)));

        let is_replaced = live.is_some() && !table.external && self.is_replaced(&table.address);
        let kept = live.as_ref().filter(|_| !is_replaced);
        let derived = if kept.is_none() { self.world.derive(table).await? } else { None };
        let mut edited = kept.cloned();
        let (renames, edits) = match &mut edited {
            Some(shape) => self.edit_columns(table, prior, &*service, shape)?,
            None => Default::default(),
        };
        let (shape, requests) = service.plan(derived.as_ref().unwrap_or(table), edited.as_ref())?;
        let requests = [edits, requests].concat();
        let mut requests = Requests { service, table: table.clone(), requests, must_be_empty: None };
        if is_replaced {
            removals::check_unprotected(table, prior)?;
            let loss =
                format!("-replace would delete {}, which holds data. To consent, add -allow-data-loss.", table.name);
            let deletion = deletion(&requests.service, table, (!self.options.allow_data_loss).then_some(loss));
            let deletion = deletion.await.map_err(located)?;
            requests = Requests { requests: [deletion.requests, requests.requests].concat(), ..deletion };
        }
        self.check_may_change(table, &requests, live.is_some())?;

        let mut change = match (&live, as_recorded) {
            (Some(live), Some(before)) => {
                let before =
                    TableShape { options: before.options.into_iter().chain(live.options.clone()).collect(), ..before };
                self.compare(table, prior, &before, &shape)
            }
            _ => Change {
                after: Some(describe_shape(table, &shape)),
                ..self.prior.change(&table.address, Action::Create)
            },
        };
        if is_replaced {
            let described = |shape| Some(describe_shape(table, shape));
            (change.before, change.after) = (live.as_ref().and_then(described), described(&shape));
            (change.action, change.imports) = (Action::Replace, false);
        }
        (change.statements, change.renames) = (requests.statements(), renames);
        change.notes.extend(self.prior.state.tables.get(&table.address).filter(|_| prior.is_none()).map(left_behind));

        self.bind(derived.as_ref().unwrap_or(table), &shape);
        let (is_fresh, is_changing) = (kept.is_none(), !requests.requests.is_empty());
        let outlook = Outlook { is_fresh, is_changing, live_name: table.name.clone(), recorded_as: None };
        self.outlooks.insert(table.address.clone(), outlook);
        let adopted = !is_fresh && prior.is_none_or(|prior| prior.adopted);
        let record = self.new_record(table.clone(), Some(shape), adopted).into();
        self.add(change, Effect::Requests { requests: requests.into(), record: Some(record) });
        Ok(())
    }

    /// Carries out the `moved` and `removed` blocks in `shape`. Returns former names by new name, and the requests.
    fn edit_columns(
        &self,
        table: &Table,
        prior: Option<&TableRecord>,
        service: &dyn Service,
        shape: &mut TableShape,
    ) -> Result<(BTreeMap<String, String>, Vec<Request>)> {
        let project = self.world.project;
        let renames = moves::column_renames(project, table, shape, prior.map(|prior| &prior.declared))?;
        let renamed = renames.iter().map(|(to, from)| {
            let block = project.moved.iter().find(|moved| moved.from.column.as_ref() == Some(from));
            (from.clone(), ColumnEdit::Rename { to: to.clone() }, block.map(|moved| &moved.site))
        });
        let dropped = shape.columns.iter().filter_map(|column| {
            let removed = moves::removal(project, &table.address, Some(&column.name)).filter(|it| it.destroy)?;
            Some((column.name.clone(), ColumnEdit::Drop, Some(&removed.site)))
        });
        let mut requests = Vec::new();
        for (name, edit, site) in Vec::from_iter(renamed.chain(dropped)) {
            let block = site.and_then(|site| site.block.clone());
            requests.push(service.edit_column(shape, &name, &edit).map_err(|error| error.at(block))?);
        }
        Ok((renames, requests))
    }

    fn check_may_change(&self, table: &Table, requests: &Requests, exists: bool) -> Result<()> {
        let Some(first) = requests.requests.first() else {
            return if exists { Ok(()) } else { Err(not_created(table)) };
        };
        let (summary, why) = match table.external {
            true if !exists => ("External table not found", "it is external"),
            true => ("Mapping does not match the table", "it is external"),
            false if self.world.project.schemas[&table.schema].read_only => {
                ("Schema is read-only", "its schema is read-only")
            }
            false => return Ok(()),
        };
        let detail = format!(
            "{} is never changed, since {why}, but it needs this:\n{}\nMake the block match what is there.",
            table.address, first.text
        );
        Err(Diagnostic::error(summary, detail).at(table.site.block.clone()))
    }

    /// `loss` is the refusal if the table holds anything, or `None` with consent.
    pub(super) async fn service_removal(
        &self,
        record: &TableRecord,
        service: &Arc<dyn Service>,
        loss: Option<String>,
    ) -> Result<Effect> {
        Ok(match service.inspect(&record.declared).await? {
            Some(_) => {
                Effect::Requests { requests: deletion(service, &record.declared, loss).await?.into(), record: None }
            }
            None => Effect::Forget,
        })
    }
}

async fn deletion(service: &Arc<dyn Service>, table: &Table, loss: Option<String>) -> Result<Requests> {
    let requests = Requests {
        service: Arc::clone(service),
        table: table.clone(),
        requests: vec![service.deletion(table)],
        must_be_empty: loss.map(|detail| Diagnostic::error("Deleting data needs consent", detail)),
    };
    requests.check().await.map(|()| requests)
}
