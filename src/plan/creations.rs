//! Plans a table that is new to its database, or that `-replace` makes anew.

use std::sync::Arc;

use super::describe::describe_shape;
use super::tables::{Outlook, Planned};
use super::{Action, Change, Planner, declare, removals};
use crate::model::{Diagnostic, Diagnostics, Table, TableShape, did_you_mean};
use crate::state::TableRecord;
use crate::stores::relational::{Database, Migration, Privilege};

impl Planner<'_> {
    /// `replaced` is the live table, if `-replace` names it.
    pub(super) async fn plan_creation(
        &mut self,
        database: &Arc<Database>,
        table: &Table,
        replaced: Option<TableShape>,
        prior: Option<&TableRecord>,
    ) -> Result<Option<Planned>, Diagnostics> {
        let derived = self.world.derive(table).await?;
        let shaper = self.world.graph.shaper(self.world.project, table);
        if table.columns.is_empty() && derived.is_none() {
            let nearest = did_you_mean(&table.name, &self.world.catalogs[&table.schema].names);
            let detail = format!(
                "{} has no table \"{}\", and no `column` block or pipeline says how to create it.{nearest}",
                table.schema.sql_name(),
                table.name
            );
            return if shaper.is_some() {
                Ok(None)
            } else {
                Err(Diagnostic::error("Table has no columns", detail).at(table.site.block.clone()).into())
            };
        }
        let shape = declare::shape(database, derived.as_ref().unwrap_or(table))?;
        self.object_to(database, table, &shape, None);
        let mut migration = Migration {
            to: Some(table.name.clone()),
            statements: database.dialect.create_table(&shape),
            ..Migration::default()
        };
        let mut change =
            Change { after: Some(describe_shape(table, &shape)), ..self.prior.change(&table.address, Action::Create) };
        change.notes.extend(shaper.map(|pipeline| format!("its columns come from {}", pipeline.address)));
        if let Some(live) = replaced {
            removals::check_unprotected(table, prior)?;
            let loss = (!self.options.allow_data_loss).then(|| {
                format!("-replace would drop {}, which holds rows. To consent, add -allow-data-loss.", live.name)
            });
            let surroundings = self.surroundings(database, table, &live.name).await?;
            let dropping = self.plan_drop(database, table, &live.name, &surroundings, loss).await?;
            migration = Migration {
                statements: [dropping.statements, migration.statements].concat(),
                to: migration.to,
                ..dropping
            };
            (change.action, change.before) = (Action::Replace, Some(describe_shape(table, &live)));
        }
        change.statements.clone_from(&migration.statements);
        self.need(table, Privilege::Create, &table.name);
        self.bind(derived.as_ref().unwrap_or(table), &shape);
        self.outlooks.insert(
            table.address.clone(),
            Outlook { is_fresh: true, is_changing: true, live_name: table.name.clone(), recorded_as: None },
        );
        let record = self.new_record(table.clone(), None, false);
        Ok(Some(Planned { change, record, migration: Some(migration), complete: derived }))
    }
}
