//! What each kind of step does.

use std::sync::Arc;
use std::time::Instant;

use super::{Applier, Event, Observer, managed};
use crate::copy::{Copier, Listing, Meter, RunContext, Trigger};
use crate::model::{Address, Diagnostic, Pipeline, Result, Table};
use crate::plan::{self, Action, Effect, Setup, Step};
use crate::state::{State, TableRecord};
use crate::stores::relational::{Database, Migration};

impl Applier<'_> {
    /// Returns whether a pipeline ran.
    pub(super) async fn perform(&self, step: &Step) -> Result<bool> {
        let (address, started) = (&step.address, Instant::now());
        if step.action != Action::None {
            self.observer.notice(address, Event::Changing { action: step.action });
        }
        if let Some(subscription) = &step.rebinding.stale {
            subscription.delete().await?;
        }
        match &step.effect {
            Effect::Schema { record, setup } => {
                if let Some(Setup { service, request }) = setup {
                    service.perform(request).await?;
                } else if step.action == Action::Create {
                    self.database(address).create_database().await?;
                }
                self.record(step, |state| drop(state.schemas.insert(address.clone(), record.clone())))?;
            }
            Effect::None => {}
            Effect::NewTable { record, complete, migration } => {
                let created = self.create(record, complete.as_deref().unwrap_or(&record.declared), migration).await;
                self.record_table(step, created.map_err(|error| error.at(record.declared.site.block.clone()))?)?;
            }
            Effect::Table { record, migration } => {
                let mut record = (**record).clone();
                if let Some(migration) = migration {
                    let database = self.database(&record.declared.schema);
                    let migrated = database.migrate(migration).await;
                    record.observed = migrated.map_err(|error| error.at(record.declared.site.block.clone()))?;
                    database.follow_rename(migration, &self.context.beside_state).await?;
                }
                self.record_table(step, record)?;
            }
            Effect::Requests { requests, record } => {
                let observed = requests.send().await?;
                match record {
                    Some(record) => self.record_table(
                        step,
                        TableRecord { observed: observed.or(record.observed.clone()), ..(**record).clone() },
                    )?,
                    None => self.forget(step)?,
                }
            }
            Effect::Pipeline { record, copier, ledger_of, registers, managed, .. } => {
                if let Some(former) = ledger_of {
                    copier.sink.keeper().rename_pipeline(former, &copier.job.delivery.writer).await?;
                }
                let located = |error: Diagnostic| error.at(record.site.block.clone());
                let registration = managed::perform(managed, copier).await.map_err(located)?;
                if (*registers && !record.is_run_by_datahub()) || step.rebinding.binds {
                    copier.register().await.map_err(located)?;
                }
                self.record_pipeline(step, (**record).clone().with_registration(registration))?;
            }
            Effect::Refreshed(record) => self.record_pipeline(step, (**record).clone())?,
            Effect::Withdrawal(withdrawal) => {
                managed::withdraw(withdrawal).await?;
                self.forget(step)?;
            }
            Effect::DropTable { schema, migration } => {
                self.database(schema).migrate(migration).await?;
                self.forget(step)?;
            }
            Effect::DeleteFiles(files) => {
                files.delete().await?;
                self.forget(step)?;
            }
            Effect::Forget => self.forget(step)?,
        }
        if step.action != Action::None || step.imports {
            self.observer.notice(address, Event::Changed { action: step.action, took: started.elapsed() });
        }
        match &step.effect {
            Effect::Pipeline { copier, order: Some(order), .. } if order.is_upkeep => {
                copier.note_touched_files(&order.listing).await.map(|()| false)
            }
            Effect::Pipeline { copier, order: Some(order), .. } => {
                run_pipeline(copier, order.trigger, Some(&order.listing), self.context, self.observer).await
            }
            _ => Ok(false),
        }
    }

    fn database(&self, schema: &Address) -> &Arc<Database> {
        self.stores.database(schema).expect("only a database has statements")
    }

    fn record(&self, step: &Step, change: impl FnOnce(&mut State)) -> Result<()> {
        self.state.update(|state| {
            if let Some(former) = &step.moved_from {
                state.rename(former, &step.address);
            }
            change(state);
        })
    }

    fn forget(&self, step: &Step) -> Result<()> {
        self.record(step, |state| state.remove(&step.address))
    }

    fn record_table(&self, step: &Step, record: TableRecord) -> Result<()> {
        self.record(step, |state| drop(state.tables.insert(step.address.clone(), record)))
    }

    fn record_pipeline(&self, step: &Step, record: Pipeline) -> Result<()> {
        self.record(step, |state| drop(state.pipelines.insert(step.address.clone(), record)))
    }

    async fn create(&self, record: &TableRecord, table: &Table, migration: &Migration) -> Result<TableRecord> {
        let database = self.database(&table.schema);
        let _turn = database.turn_to_create().await;
        // What the ledger says of a table that was dropped must not pass to its successor.
        database.records(&table.name, &self.context.beside_state).restart_if_empty().await?;
        match database.migrate(migration).await {
            Ok(observed) => Ok(TableRecord { observed, ..record.clone() }),
            // A run with another state may have created the same table first.
            Err(error) => match database.shape_of(&table.name).await {
                Ok(Some(live)) if plan::is_as_declared(database, table, &live) => {
                    Ok(TableRecord { observed: Some(live), adopted: true, ..record.clone() })
                }
                _ => Err(error),
            },
        }
    }
}

/// Returns whether there was anything to do.
pub async fn run_pipeline(
    copier: &Arc<Copier>,
    trigger: Trigger,
    listing: Option<&Listing>,
    context: &RunContext,
    observer: &dyn Observer,
) -> Result<bool> {
    let (address, meter) = (&copier.job.pipeline.address, Arc::new(Meter::default()));
    observer.notice(address, Event::Copying { meter: &meter });
    let summary = copier.run(trigger, listing, &meter, context).await?;
    observer.notice(address, Event::Copied { summary: summary.as_ref() });
    Ok(summary.is_some())
}
