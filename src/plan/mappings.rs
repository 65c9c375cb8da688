//! Plans the tables that only name what is there, and so are never created or altered.

use super::describe::{describe_record, describe_shape};
use super::tables::{Outlook, Planned};
use super::{Action, Planner, declare};
use crate::model::{Diagnostic, Diagnostics, Result, Table, TableShape, did_you_mean};
use crate::state::TableRecord;
use crate::stores::relational::Database;

impl Planner<'_> {
    /// A file table or `sql` table is only a way to read what is there.
    pub(super) async fn plan_declaration(&mut self, table: &Table) -> Result<Planned, Diagnostics> {
        self.check_not_replaced(table)?;
        self.check_layout(table).await?;
        let record = self.new_record(table.clone(), None, false);
        let (before, after) = (self.record_of(table).map(describe_record), describe_record(&record));
        let mut change = self.prior.change_between(&table.address, before, after);
        if change.action == Action::Create && self.world.graph.shaper(self.world.project, table).is_some() {
            change.after = self
                .world
                .endpoint(&table.address)
                .await?
                .map(|derived| describe_shape(table, &derived.shape))
                .or(change.after);
        }
        Ok(Planned { change, record, migration: None, complete: None })
    }

    pub(super) fn plan_mapping(
        &mut self,
        database: &Database,
        table: &Table,
        live: Option<TableShape>,
        prior: Option<&TableRecord>,
    ) -> Result<Planned, Diagnostics> {
        self.check_not_replaced(table)?;
        let Some(live) = live else {
            let nearest = did_you_mean(&table.name, &self.world.catalogs[&table.schema].names);
            let detail = format!(
                "{} has no table \"{}\", and an external table is never created.{nearest}",
                table.schema.sql_name(),
                table.name
            );
            return Err(Diagnostic::error("External table not found", detail).at(table.site.of("name")).into());
        };
        let mismatches = declare::check_mapping(table, &live, Some(database));
        if mismatches.has_errors() {
            return Err(mismatches);
        }
        self.bind(table, &live);
        self.outlooks.insert(table.address.clone(), Outlook { live_name: live.name.clone(), ..Outlook::default() });
        let change = self.compare(table, prior, &live, &live);
        let adopted = prior.is_none_or(|prior| prior.adopted);
        Ok(Planned {
            change,
            record: self.new_record(table.clone(), Some(live), adopted),
            migration: None,
            complete: None,
        })
    }

    fn check_not_replaced(&self, table: &Table) -> Result<()> {
        if self.is_replaced_by_name(&table.address) {
            let detail =
                format!("{} is never dropped and created. Name the pipeline that fills it instead.", table.address);
            return Err(Diagnostic::error("Cannot replace", detail).at(table.site.block.clone()));
        }
        Ok(())
    }
}
