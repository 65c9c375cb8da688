//! Plans one declared table: create it, adopt it, alter it or only map it.

use super::describe::describe_shape;
use super::{Action, Change, Effect, Planner, drift};
use crate::model::{Address, Diagnostic, Diagnostics, Table, TableShape};
use crate::state::TableRecord;
use crate::stores::relational::{Database, Migration};

/// What is about to happen to a database table, for the pipelines that use it.
#[derive(Clone, Debug, Default)]
pub struct Outlook {
    /// It will be created, and so be empty.
    pub is_fresh: bool,
    /// It has statements to come, so it cannot be read in its planned shape yet.
    pub is_changing: bool,
    pub live_name: String,
    /// The former name that its ledger records may be under.
    pub recorded_as: Option<String>,
}

/// One table's part of the plan.
pub struct Planned {
    pub change: Change,
    pub record: TableRecord,
    pub migration: Option<Migration>,
    /// A new table with the columns of the pipeline that fills it.
    pub complete: Option<Table>,
}

/// The note for a block that now means another table.
pub fn left_behind(old: &TableRecord) -> String {
    format!("{} at {} is left as it is, and forgotten", old.declared.name, old.place)
}

impl<'a> Planner<'a> {
    /// The table's record, if it is a record of the same place.
    pub(super) fn record_of(&self, table: &Table) -> Option<&'a TableRecord> {
        self.prior
            .state
            .tables
            .get(&table.address)
            .filter(|record| record.place == self.world.stores.place(&table.schema))
    }

    /// The name that a managed table had at the last apply, if it has another now.
    fn former_name(&self, table: &Table) -> Option<&String> {
        let record = self.record_of(table).filter(|record| {
            record.observed.is_some() && !record.declared.external && !table.external && table.sql.is_none()
        })?;
        Some(&record.declared.name).filter(|name| **name != table.name)
    }

    /// Finds the tables to rename, before another block can adopt one under the name that it gives up.
    pub(super) fn note_renames(&mut self) {
        for table in self.world.project.tables.values().filter(|table| self.scope.contains(&table.address)) {
            let Some((catalog, former)) = self.world.catalogs.get(&table.schema).zip(self.former_name(table)) else {
                continue;
            };
            if catalog.table(former).is_some() && catalog.table(&table.name).is_none() {
                self.vacated.insert((table.schema.clone(), former.clone()), table.address.clone());
            }
        }
    }

    pub(super) async fn plan_table(&mut self, table: &Table) -> Result<(), Diagnostics> {
        if let Some(service) = self.world.stores.service(&table.schema) {
            return self.plan_in_service(table, service).await;
        }
        let planned = match self.world.bind_virtual(table).await? {
            true => Some(self.plan_declaration(table).await?),
            false => self.plan_in_database(table).await?,
        };
        let Some(mut planned) = planned else { return Ok(()) };
        let note = self.note_on_former_table(table, &planned);
        planned.change.notes.extend(note);
        let Planned { change, record, migration, complete } = planned;
        if !change.statements.is_empty() && self.world.project.schemas[&table.schema].read_only {
            let detail = format!(
                "{} has `read_only = true`, and {} needs this:\n{}\nMake the block match the table, or set `external = true`.",
                table.schema, table.address, change.statements[0].sql
            );
            return Err(Diagnostic::error("Schema is read-only", detail).at(table.site.block.clone()).into());
        }
        let effect = match migration {
            None if change.moved_from.is_none() && self.is_recorded(&record) => Effect::None,
            Some(migration) if migration.from.is_none() => {
                Effect::NewTable { record: record.into(), complete: complete.map(Box::new), migration }
            }
            migration => Effect::Table { record: record.into(), migration },
        };
        let mut step = self.step(&change, effect);
        step.after.extend(self.renamer(table, &table.name).cloned());
        self.steps.push(step);
        self.plan.changes.push(change);
        Ok(())
    }

    /// The table that gives up a name in this one's schema.
    fn renamer(&self, table: &Table, name: &str) -> Option<&Address> {
        self.vacated.get(&(table.schema.clone(), name.to_owned()))
    }

    /// `None` if its database or its pipeline is at fault, which has been reported.
    async fn plan_in_database(&mut self, table: &Table) -> Result<Option<Planned>, Diagnostics> {
        let (Some(database), Some(catalog)) =
            (self.world.stores.database(&table.schema).cloned(), self.world.catalogs.get(&table.schema))
        else {
            return Ok(None);
        };
        let former = self.former_name(table).cloned();
        let renamed = former.as_ref().filter(|former| self.renamer(table, former) == Some(&table.address));
        let is_vacated = self.renamer(table, &table.name).is_some();
        let live = catalog.table(renamed.unwrap_or(&table.name)).filter(|_| !is_vacated).cloned();
        // With both names live, the block now means the other table.
        let is_repointed = renamed.is_none() && former.as_ref().is_some_and(|former| catalog.table(former).is_some());
        let prior = self.record_of(table).filter(|record| {
            !is_repointed && record.observed.is_some() && (former.is_some() || record.declared.name == table.name)
        });
        let is_same_table = |prior: &&TableRecord| {
            live.as_ref().is_none_or(|live| live.name.eq_ignore_ascii_case(&prior.declared.name))
        };
        self.plan.drift.extend(prior.filter(is_same_table).and_then(|prior| drift::drift(prior, live.as_ref(), true)));
        match live {
            _ if table.external => self.plan_mapping(&database, table, live, prior).map(Some),
            Some(live) if live.view => {
                let detail =
                    format!("{} is a view, which cannot be managed as a table. Set `external = true`.", live.name);
                Err(Diagnostic::error("Not a table", detail).at(table.site.of("name")).into())
            }
            Some(live) if !self.is_replaced(&table.address) => {
                self.plan_alteration(&database, table, live, prior, former.filter(|_| !is_repointed)).await.map(Some)
            }
            live => self.plan_creation(&database, table, live, prior).await,
        }
    }

    fn is_recorded(&self, record: &TableRecord) -> bool {
        self.record_of(&record.declared).is_some_and(|stored| {
            let is_observed = match (&stored.observed, &record.observed) {
                (Some(stored), Some(live)) => drift::is_unchanged(stored, live),
                (stored, live) => stored == live,
            };
            is_observed && (&stored.declared, stored.adopted) == (&record.declared, record.adopted)
        })
    }

    /// Only a pipeline needs to know a table's shape.
    pub(super) fn bind(&mut self, table: &Table, shape: &TableShape) {
        if self.piped.contains(&table.address) {
            self.world.bind(table, shape.clone());
        }
    }

    fn note_on_former_table(&self, table: &Table, planned: &Planned) -> Option<String> {
        let old = self
            .prior
            .state
            .tables
            .get(&table.address)
            .filter(|old| old.observed.is_some() && !old.declared.external)?;
        let is_another =
            old.place != planned.record.place || (old.declared.name != table.name && planned.change.imports);
        is_another.then(|| left_behind(old))
    }

    pub(super) fn new_record(&self, declared: Table, observed: Option<TableShape>, adopted: bool) -> TableRecord {
        TableRecord { place: self.world.stores.place(&declared.schema), adopted, declared, observed }
    }

    /// The change of a table that exists, but for its statements.
    pub(super) fn compare(
        &self,
        table: &Table,
        prior: Option<&TableRecord>,
        live: &TableShape,
        desired: &TableShape,
    ) -> Change {
        let formerly = prior.map_or(table, |prior| &prior.declared);
        let shown_comments = |table: &Table, shape: &TableShape| {
            let mut shape = shape.clone();
            shape.comment.clone_from(&table.comment);
            shape
                .columns
                .iter_mut()
                .for_each(|column| column.comment = table.column(&column.name).and_then(|it| it.comment.clone()));
            describe_shape(table, &shape)
        };
        // Where the database keeps no comments, the state does.
        let keeps_comments =
            self.world.stores.database(&table.schema).is_none_or(|database| database.dialect.keeps_comments());
        let describe =
            |table, shape| if keeps_comments { describe_shape(table, shape) } else { shown_comments(table, shape) };
        if prior.is_some() && formerly == table && live == desired {
            return self.prior.change(&table.address, Action::None);
        }
        let (before, after) = (describe(formerly, live), describe(table, desired));
        Change { imports: prior.is_none(), ..self.prior.change_between(&table.address, Some(before), after) }
    }

    /// Reports what the database would refuse about a shape, unless the live table shows that it does not.
    pub(super) fn object_to(
        &mut self,
        database: &Database,
        table: &Table,
        shape: &TableShape,
        live: Option<&TableShape>,
    ) {
        let accepted = live.map(|live| database.dialect.objections(live)).unwrap_or_default();
        for detail in database.dialect.objections(shape).into_iter().filter(|objection| !accepted.contains(objection)) {
            self.problems
                .push(Diagnostic::error("The database would refuse this table", detail).at(table.site.block.clone()));
        }
    }

    pub(super) fn outlook(&self, table: &Address) -> Outlook {
        self.outlooks.get(table).cloned().unwrap_or_default()
    }
}
