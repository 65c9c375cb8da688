//! Plans what a schema itself needs: its database or project, or entries in its whitelist.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::describe::describe_schema;
use super::{Action, Change, Drift, Effect, Planner, Setup};
use crate::model::{Address, Diagnostic, Result, Schema};
use crate::state::SchemaRecord;
use crate::stores::maxcompute::{MaxCompute, whitelist};
use crate::stores::relational::Impact;

impl Planner<'_> {
    pub(super) async fn plan_schemas(&mut self) {
        let project = self.world.project;
        let fresh = self.outlooks.iter().filter(|(_, outlook)| outlook.is_fresh);
        let filled: BTreeSet<_> = fresh.map(|(table, _)| &project.tables[table].schema).collect();
        for schema in project.schemas.values() {
            if self.scope.contains(&schema.address) {
                let planned = self.plan_schema(schema, filled.contains(&schema.address)).await;
                self.problems.keep(planned);
            }
        }
    }

    /// A missing database or project is created only for a table that is to be created in it.
    async fn plan_schema(&mut self, schema: &Schema, is_filled: bool) -> Result<()> {
        let (address, record) = (&schema.address, SchemaRecord::of(schema));
        let catalog = self.world.catalogs.get(address).filter(|_| is_filled);
        let mut statements = catalog.map(|catalog| catalog.setup.clone()).unwrap_or_default();
        let mut creation = None;
        if let Some(hub) = self.world.stores.datahub(address).filter(|_| is_filled) {
            creation = hub.setup().await?.map(|request| Setup { service: Arc::clone(hub) as _, request });
            statements.extend(creation.iter().map(|setup| Impact::Brief.of(&setup.request.text)));
        }
        let before = self.prior.state.schemas.get(address).filter(|_| statements.is_empty());
        // The whitelist is compared with the live one instead.
        let before =
            before.map(|it| SchemaRecord { service_whitelist: record.service_whitelist.clone(), ..it.clone() });
        let action = match &before {
            _ if !statements.is_empty() => Action::Create,
            Some(before)
                if SchemaRecord { kind: before.kind.clone(), place: before.place.clone(), ..record.clone() }
                    != *before =>
            {
                Action::Update
            }
            _ => Action::None,
        };
        let (before, after) = (before.as_ref().map(describe_schema), Some(describe_schema(&record)));
        let mut change = Change { before, after, statements, ..self.prior.change(address, action) };
        let setup = self.plan_whitelist(schema, &record, &mut change).await?.or(creation);
        self.add(change, Effect::Schema { record, setup });
        Ok(())
    }

    async fn plan_whitelist(
        &mut self,
        schema: &Schema,
        record: &SchemaRecord,
        change: &mut Change,
    ) -> Result<Option<Setup>> {
        let wanted = &record.service_whitelist;
        let Some(project) = self.world.stores.maxcompute(&schema.address).filter(|_| !wanted.is_empty()).cloned()
        else {
            return Ok(None);
        };
        let admitted = project.admitted().await?;
        self.note_whitelist_drift(schema, &admitted);
        let extended = whitelist::extended(&admitted, wanted);
        let missing = &extended[admitted.len()..];
        if missing.is_empty() {
            return Ok(None);
        }
        let request = MaxCompute::admission(missing);
        if schema.read_only {
            let detail = format!("{} has `read_only = true`, and needs this: {}.", schema.address, request.text);
            return Err(Diagnostic::error("Schema is read-only", detail).at(schema.site.of("service_whitelist")));
        }
        let with = |record: &SchemaRecord, service_whitelist| {
            describe_schema(&SchemaRecord { service_whitelist, ..record.clone() })
        };
        let before = self.prior.state.schemas.get(&schema.address).unwrap_or(record);
        (change.before, change.after) = (Some(with(before, admitted)), Some(with(record, extended)));
        (change.action, change.statements) = (Action::Update, vec![Impact::Brief.of(&request.text)]);
        Ok(Some(Setup { service: project as Arc<_>, request }))
    }

    /// Returns the schema's record without the services that are gone, if any are. Others' entries are not news.
    fn note_whitelist_drift(&mut self, schema: &Schema, admitted: &[String]) -> Option<SchemaRecord> {
        let before = self.prior.state.schemas.get(&schema.address).filter(|it| it.place == schema.store.place())?;
        let mut after = before.clone();
        after.service_whitelist.retain(|service| admitted.contains(service));
        (after != *before).then(|| {
            let (address, described) = (schema.address.clone(), Some(describe_schema(&after)));
            self.plan.drift.push(Drift { address, before: describe_schema(before), after: described });
            after
        })
    }

    /// `-refresh-only`: accepts that services have left a whitelist.
    pub(super) async fn refresh_whitelists(&mut self) {
        let recorded = |address: &Address| {
            self.prior.state.schemas.get(address).is_some_and(|it| !it.service_whitelist.is_empty())
        };
        let schemas = self.world.project.schemas.values();
        for schema in Vec::from_iter(schemas.filter(|it| self.scope.contains(&it.address) && recorded(&it.address))) {
            let Some(project) = self.world.stores.maxcompute(&schema.address) else { continue };
            let admitted = self.problems.keep(project.admitted().await);
            if let Some(record) = admitted.and_then(|admitted| self.note_whitelist_drift(schema, &admitted)) {
                let change = self.prior.change(&schema.address, Action::None);
                self.steps.push(self.step(&change, Effect::Schema { record, setup: None }));
            }
        }
    }
}
