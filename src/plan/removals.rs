//! Plans what becomes of resources that are in the state but not wanted.

use std::collections::HashMap;

use super::describe::{describe_pipeline, describe_record, describe_schema};
use super::{Action, Change, Effect, Goal, Planner, Step, folders, moves};
use crate::model::{Address, Diagnostic, Diagnostics, Kind, Project, Result, Table};
use crate::state::TableRecord;

/// What the configuration, or the command, says of a resource's data.
#[derive(Clone, Copy, PartialEq)]
enum Consent {
    Destroy,
    Forget,
    Unsaid,
}

impl Consent {
    fn of(project: &Project, address: &Address) -> Self {
        match moves::removal(project, address, None) {
            Some(removed) if removed.destroy => Self::Destroy,
            Some(_) => Self::Forget,
            None => Self::Unsaid,
        }
    }
}

/// The resources that leave the state, and what each needs to know of the others.
#[derive(Default)]
struct Leaving {
    addresses: Vec<Address>,
    /// The tables that are to be dropped, by place and quoted live name.
    dropped: HashMap<(String, String), Address>,
    /// The tables that stay declared, by place and live name.
    declared: HashMap<(String, String), Vec<Address>>,
}

/// `-replace` drops a table too.
pub fn check_unprotected(table: &Table, prior: Option<&TableRecord>) -> Result<()> {
    if table.lifecycle.prevent_destroy || prior.is_some_and(|prior| prior.declared.lifecycle.prevent_destroy) {
        return Err(protected(&table.address).at(table.site.block.clone()));
    }
    Ok(())
}

fn protected(address: &Address) -> Diagnostic {
    let detail = format!(
        "{address} has `prevent_destroy`, which the state remembers. To destroy it, first apply it with `prevent_destroy = false`."
    );
    Diagnostic::error("Resource cannot be destroyed", detail)
}

impl Planner<'_> {
    pub(super) async fn plan_removals(&mut self) {
        let (project, leaving) = (self.world.project, self.leaving());
        for address in &leaving.addresses {
            let removed = moves::removal(project, address, None);
            let site = removed.map(|removed| &removed.site).or(project.meta(address).map(|(_, site)| site));
            if let Err(problems) = self.plan_removal(address, Consent::of(project, address), &leaving).await {
                let block = site.and_then(|site| site.block.clone());
                self.problems.0.extend(problems.0.into_iter().map(|problem| problem.at(block.clone())));
            }
        }
    }

    fn leaving(&self) -> Leaving {
        let (project, stores, state) = (self.world.project, &self.world.stores, self.prior.state);
        let destroys = self.options.goal == Goal::Destroy;
        let addresses = state.addresses().filter(|it| self.scope.contains(it) && (destroys || !project.declares(it)));
        let mut leaving = Leaving { addresses: addresses.cloned().collect(), ..Leaving::default() };
        if !destroys && !leaving.addresses.is_empty() {
            for table in project.tables.values() {
                let identity = (stores.place(&table.schema), self.live_name(table).to_owned());
                leaving.declared.entry(identity).or_default().push(table.address.clone());
            }
        }
        for record in leaving.addresses.iter().filter_map(|address| state.tables.get(address)) {
            let (table, consent) = (&record.declared, Consent::of(project, &record.declared.address));
            let may_go = consent == Consent::Destroy || (consent == Consent::Unsaid && !record.adopted);
            let goes = may_go && table.sql.is_none() && self.why_untouchable(record, &leaving).is_none();
            if let Some(database) = stores.database(&table.schema).filter(|_| goes) {
                let quoted = database.dialect.table(self.live_name(table));
                leaving.dropped.insert((record.place.clone(), quoted), table.address.clone());
            }
        }
        leaving
    }

    /// A database may ignore the case of a name.
    fn live_name<'t>(&'t self, table: &'t Table) -> &'t str {
        self.world.live(table).map_or(&table.name, |live| &live.name)
    }

    /// Why a table cannot be dropped, even with consent.
    fn why_untouchable(&self, record: &TableRecord, leaving: &Leaving) -> Option<String> {
        let (table, project) = (&record.declared, self.world.project);
        if table.address.kind == Kind::Function {
            Some("it only names a function".to_owned())
        } else if table.external {
            Some("it is external".to_owned())
        } else if !self.is_reachable(record) {
            Some(format!("no schema points at {}", record.place))
        } else if project.schemas[&table.schema].read_only {
            Some("its schema is read-only".to_owned())
        } else {
            let namesakes = leaving.declared.get(&(record.place.clone(), self.live_name(table).to_owned()))?;
            let successor = namesakes.iter().find(|other| project.tables[*other].files == table.files)?;
            Some(format!("{successor} declares it"))
        }
    }

    async fn plan_removal(
        &mut self,
        address: &Address,
        consent: Consent,
        leaving: &Leaving,
    ) -> Result<(), Diagnostics> {
        let state = self.prior.state;
        let declared_so = self.world.project.meta(address).is_some_and(|(lifecycle, _)| lifecycle.prevent_destroy);
        let (before, recorded_so, action) = match address.kind {
            Kind::Schema => {
                (describe_schema(&state.schemas[address]), state.schemas[address].prevent_destroy, Action::None)
            }
            Kind::Table | Kind::Topic | Kind::Function => (
                describe_record(&state.tables[address]),
                state.tables[address].declared.lifecycle.prevent_destroy,
                Action::Delete,
            ),
            Kind::Pipeline | Kind::Connector => (
                describe_pipeline(&state.pipelines[address]),
                state.pipelines[address].lifecycle.prevent_destroy,
                Action::Delete,
            ),
        };
        if (declared_so || recorded_so) && consent != Consent::Forget {
            return Err(protected(address).into());
        }
        let mut change = Change { before: Some(before), ..self.prior.change(address, action) };
        let (mut effect, mut after) = (Effect::Forget, Vec::new());
        if let Some(record) = state.tables.get(address) {
            after.extend(self.managed_users(address));
            match self.table_removal(record, consent, leaving, &mut after).await? {
                Ok(removal) => effect = removal,
                Err(why) => (change.action, change.notes) = (Action::Forget, vec![why]),
            }
        } else if address.kind.copies_rows() {
            change.action = if consent == Consent::Forget { Action::Forget } else { Action::Delete };
            change.notes.push("the rows that it wrote stay with their table".to_owned());
            if consent != Consent::Forget && state.pipelines[address].is_run_by_datahub() {
                effect = self.managed_removal(&mut change).await?;
            }
        } else {
            // A table that fails to drop must still have its schema.
            after.extend(leaving.addresses.iter().filter(|other| other.kind != Kind::Schema).cloned());
        }
        match &effect {
            Effect::DropTable { migration, .. } => change.statements.clone_from(&migration.statements),
            Effect::Requests { requests, .. } => change.statements = requests.statements(),
            Effect::DeleteFiles(files) => change.notes.push(format!("every data file in {} is deleted", files.url())),
            _ => {}
        }
        let step = Step { after, ..self.step(&change, effect) };
        self.steps.push(step);
        self.plan.changes.push(change);
        Ok(())
    }

    /// How the table goes, or else why it is only forgotten.
    async fn table_removal(
        &mut self,
        record: &TableRecord,
        consent: Consent,
        leaving: &Leaving,
        after: &mut Vec<Address>,
    ) -> Result<Result<Effect, String>, Diagnostics> {
        let (table, project) = (&record.declared, self.world.project);
        if table.sql.is_some() || table.stream.is_some() {
            return Ok(Ok(Effect::Forget));
        }
        match (self.why_untouchable(record, leaving), consent) {
            (_, Consent::Forget) => return Ok(Err("its `removed` block says to keep it".to_owned())),
            (Some(why), Consent::Destroy) => {
                let detail =
                    format!("{} cannot be dropped, since {why}. Change that, or say `destroy = false`.", table.address);
                return Err(Diagnostic::error("Cannot destroy", detail).into());
            }
            (Some(why), _) => return Ok(Err(format!("it is left as it is, since {why}"))),
            (None, Consent::Unsaid) if table.files.is_some() => {
                return Ok(Err("its files are left as they are".to_owned()));
            }
            (None, Consent::Unsaid) if record.adopted => {
                return Ok(Err("it was adopted, so it is left as it is".to_owned()));
            }
            (None, _) => {}
        }
        if let Some(files) = self.world.stores.files(table)? {
            let mut staying = project.tables.values().filter(|_| self.options.goal != Goal::Destroy);
            if let Some(inner) = staying.find(|other| folders::holds(project, table, other)) {
                let detail = format!(
                    "The files of {} are among those of {}. Move them, or say `destroy = false`.",
                    inner.address, table.address
                );
                return Err(Diagnostic::error("Cannot destroy", detail).into());
            }
            return Ok(Ok(Effect::DeleteFiles(files.into())));
        }
        let held = if table.address.kind == Kind::Topic { "records" } else { "rows" };
        let loss = match self.options.goal {
            _ if consent == Consent::Destroy => None,
            Goal::Destroy if self.options.allow_data_loss => None,
            Goal::Destroy => {
                Some(format!("{} holds {held}. To drop it all the same, add -allow-data-loss.", table.name))
            }
            _ => Some(format!(
                "{} has no block, and holds {held}. {}",
                table.name,
                moves::ways_to_remove(&table.address.clone().into())
            )),
        };
        if let Some(service) = self.world.stores.service(&table.schema) {
            return Ok(Ok(self.service_removal(record, &service, loss).await?));
        }
        let live = self.world.live(table).cloned();
        let (Some(database), Some(live)) = (self.world.stores.database(&table.schema).cloned(), live) else {
            return Ok(Ok(Effect::Forget));
        };
        // Tables that refer to this one, and go too, must go first.
        let mut surroundings = self.surroundings(&database, table, &live.name).await?;
        surroundings.incoming.retain(|key| {
            let dropped = leaving.dropped.get(&(record.place.clone(), key.child.clone()));
            after.extend(dropped.filter(|child| **child != table.address).cloned());
            dropped.is_none()
        });
        let migration = self.plan_drop(&database, table, &live.name, &surroundings, loss).await?;
        Ok(Ok(Effect::DropTable { schema: table.schema.clone(), migration }))
    }
}
