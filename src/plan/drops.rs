//! Plans the drop of a database's table, for a removal or for `-replace`.

use super::Planner;
use crate::model::{Diagnostic, Diagnostics, Table};
use crate::stores::relational::{Database, Migration, Privilege, Surroundings};

impl Planner<'_> {
    /// `loss` is the refusal if the table has rows, or `None` with consent.
    pub(super) async fn plan_drop(
        &mut self,
        database: &Database,
        table: &Table,
        name: &str,
        surroundings: &Surroundings,
        loss: Option<String>,
    ) -> Result<Migration, Diagnostics> {
        let quoted = database.dialect.table(name);
        let keys = surroundings.incoming.iter().filter(|key| key.child != quoted);
        let views = surroundings.dependents.iter().filter(|dependent| dependent.column.is_none());
        let mut referrers = keys
            .map(|key| format!("A foreign key of {}", key.child))
            .chain(views.map(|view| format!("The {} {}", view.kind, view.name)));
        if let Some(referrer) = referrers.next() {
            let detail = format!("{referrer} refers to {name}. Remove that first.");
            return Err(Diagnostic::error("Cannot destroy", detail).into());
        }
        let checks: Vec<_> = loss
            .map(|detail| database.no_data(name, None, Diagnostic::error("Dropping a table needs consent", detail)))
            .into_iter()
            .collect();
        let failures = Diagnostics(database.failures(&checks).await?);
        if failures.has_errors() {
            return Err(failures);
        }
        self.need(table, Privilege::Drop, name);
        self.need_to_check(table, &checks, name);
        Ok(Migration {
            from: Some(name.to_owned()),
            checks,
            statements: vec![database.drop_table(name)],
            ..Migration::default()
        })
    }
}
