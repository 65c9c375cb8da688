//! MaxCompute. Tables and partitions are changed by SQL jobs, and rows are uploaded through its tunnel service.

mod api;
mod check;
mod inspect;
mod jobs;
mod limits;
mod nested;
mod partitions;
mod plan;
mod protocol;
mod rows;
mod session;
mod sink;
mod spool;
mod sql;
mod types;
mod upload;
pub mod whitelist;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use super::service::{ColumnEdit, Request, Service};
use super::{Delivery, Journal, Sink};
use crate::model::{Account, Column, ColumnType, Diagnostic, Diagnostics, Result, Schema, Table, TableShape};
use api::Api;
use sink::TableSink;

pub struct MaxCompute {
    api: Arc<Api>,
    time_zone: Tz,
}

#[derive(Serialize, Deserialize)]
enum Action {
    Run(String),
    Admit(Vec<String>),
}

fn statement(sql: String) -> Request {
    Request::new(sql.clone(), Action::Run(sql))
}

impl MaxCompute {
    /// Contacts nothing.
    pub fn new(schema: &Schema, account: &Account, project: &str, tunnel_endpoint: Option<String>) -> Self {
        Self { api: Api::new(schema, account, project, tunnel_endpoint).into(), time_zone: schema.time_zone }
    }

    /// The services that the project admits past its IP whitelist.
    pub async fn admitted(&self) -> Result<Vec<String>> {
        self.api.admitted().await.map_err(|error| error.at(self.api.site.of("service_whitelist")))
    }

    /// Adds to whatever the project admits by the time that it is performed.
    pub fn admission(services: &[String]) -> Request {
        let text = format!("add {} to {}", services.join(", "), whitelist::PROPERTY);
        Request::new(text, Action::Admit(services.to_vec()))
    }
}

#[async_trait]
impl Service for MaxCompute {
    fn holding(&self, column_type: &ColumnType) -> Column {
        Column { type_name: types::holding(column_type), ..Column::default() }
    }

    /// Names are kept in lower case, and a table that takes uploads has no key.
    fn adapt(&self, derived: &mut Table) {
        derived.primary_key.clear();
        derived.columns.iter_mut().for_each(|column| column.name = column.name.to_lowercase());
    }

    async fn inspect(&self, table: &Table) -> Result<Option<TableShape>> {
        check::check_name(table)?;
        self.api.shape(table).await.map_err(|fault| Diagnostic::from(fault).at(table.site.of("name")))
    }

    fn plan(&self, table: &Table, live: Option<&TableShape>) -> Result<(TableShape, Vec<Request>), Diagnostics> {
        let (shape, statements) = plan::plan(table, live)?;
        let mut requests: Vec<_> = statements.into_iter().map(statement).collect();
        if let Some(setting) = requests.last_mut().filter(|_| live.is_some_and(|live| plan::keeps_less(&shape, live))) {
            setting.text += " -- older data will be deleted";
        }
        Ok((shape, requests))
    }

    fn edit_column(&self, shape: &mut TableShape, name: &str, edit: &ColumnEdit) -> Result<Request> {
        plan::edit_column(shape, name, edit).map(statement)
    }

    fn deletion(&self, table: &Table) -> Request {
        statement(format!("DROP TABLE IF EXISTS {}", sql::name(&table.name)))
    }

    async fn perform(&self, request: &Request) -> Result<()> {
        match request.change::<Action>() {
            Action::Run(sql) => Ok(self.api.run_ddl(&sql, false).await?),
            Action::Admit(services) => {
                self.api.admit(&services).await.map_err(|error| error.at(self.api.site.of("service_whitelist")))
            }
        }
    }

    async fn is_empty(&self, table: &Table) -> Result<bool> {
        Ok(self.api.is_empty(&table.name).await?)
    }

    fn sink(self: Arc<Self>, delivery: Delivery, checkpoints: Journal) -> Result<Arc<dyn Sink>> {
        Ok(Arc::new(TableSink::new(&self.api, delivery, self.time_zone, checkpoints)?))
    }
}
