//! Reads a table's definition, and whether it holds anything.

use http::Method;
use serde::Deserialize;

use super::api::Api;
use super::sql::{LIFECYCLE, TRANSACTIONAL};
use super::types::{Declared, Type};
use crate::model::{ColumnShape, ColumnType, Diagnostic, Table, TableShape};
use crate::stores::Fault;

/// Its `Schema` is JSON.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Envelope {
    schema: String,
    comment: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LiveTable {
    /// In the order of a record's fields.
    pub columns: Vec<LiveColumn>,
    #[serde(default)]
    pub partition_keys: Vec<LiveColumn>,
    #[serde(flatten)]
    facts: Facts,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
struct Facts {
    comment: String,
    lifecycle: i64,
    size: Option<i64>,
    record_num: i64,
    is_virtual_view: bool,
    is_materialized_view: bool,
    is_external: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LiveColumn {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    #[serde(default)]
    comment: String,
    is_nullable: Option<bool>,
    #[serde(default)]
    generate_expression: String,
}

/// What only the extended description has. `Reserved` is JSON once more.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Extended {
    reserved: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "PascalCase", default)]
struct Reserved {
    transactional: String,
    primary_key: Vec<String>,
}

impl LiveColumn {
    pub fn stored(&self) -> Option<Type> {
        Type::parse(&self.type_name)
    }

    /// Only the declaration knows that a `string` holds times, say.
    fn shape(&self, table: &Table, is_partition: bool) -> ColumnShape {
        let (name, stored) = (self.name.to_lowercase(), self.stored());
        let declared = table.column(&name).and_then(|column| Declared::parse(&column.type_name, is_partition).ok());
        let declared = declared.filter(|declared| Some(&declared.stored) == stored.as_ref());
        let values = declared.map(|declared| declared.values).or_else(|| stored.as_ref().map(Type::values));
        ColumnShape {
            name,
            type_name: stored.map_or_else(|| self.type_name.to_lowercase(), |stored| stored.to_string()),
            column_type: values.unwrap_or(ColumnType::Native),
            not_null: is_partition || self.is_nullable == Some(false),
            generated: !self.generate_expression.is_empty(),
            comment: Some(self.comment.clone()).filter(|comment| !comment.is_empty()),
            ..ColumnShape::default()
        }
    }
}

impl LiveTable {
    pub fn partition_by(&self) -> Vec<String> {
        self.partition_keys.iter().map(|key| key.name.to_lowercase()).collect()
    }

    /// Its rows are those of a query, or of files that MaxCompute does not measure.
    fn is_view(&self) -> bool {
        self.facts.is_virtual_view || self.facts.is_materialized_view || self.facts.is_external
    }
}

impl Api {
    pub async fn table(&self, name: &str) -> Result<Option<LiveTable>, Fault> {
        let call = self.call(Method::GET, &["tables", name], &[], None);
        let Some(reply) = self.client.unless(&call, |code| ["NoSuchObject", "NoSuchTable"].contains(&code)).await?
        else {
            // A missing project may be reported with the same code.
            self.client.send(&self.call(Method::GET, &[], &[], None)).await?;
            return Ok(None);
        };
        let Envelope { schema, comment } = self.parse(&reply)?;
        let mut table: LiveTable = serde_json::from_str(&schema).map_err(|_| self.client.http.unexpected(&reply))?;
        table.facts.comment = comment.filter(|_| table.facts.comment.is_empty()).unwrap_or(table.facts.comment);
        Ok(Some(table))
    }

    pub async fn shape(&self, table: &Table) -> Result<Option<TableShape>, Fault> {
        let Some(live) = self.table(&table.name).await? else { return Ok(None) };
        let extended: Envelope = self.get(&["tables", &table.name], &[("extended", "")]).await?;
        let reserved = serde_json::from_str(&extended.schema).ok().and_then(|extended: Extended| extended.reserved);
        let reserved: Reserved = reserved.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        let is_transactional = reserved.transactional.eq_ignore_ascii_case("true");
        let options = [
            (LIFECYCLE, (live.facts.lifecycle > 0).then(|| live.facts.lifecycle.to_string())),
            (
                TRANSACTIONAL,
                (is_transactional || table.options.contains_key(TRANSACTIONAL)).then(|| is_transactional.to_string()),
            ),
        ];
        let stored = live.columns.iter().map(|column| column.shape(table, false));
        Ok(Some(TableShape {
            name: table.name.clone(),
            columns: stored.chain(live.partition_keys.iter().map(|key| key.shape(table, true))).collect(),
            primary_key: reserved.primary_key,
            indexes: Vec::new(),
            partition_by: live.partition_by(),
            comment: Some(live.facts.comment.clone()).filter(|comment| !comment.is_empty()),
            options: options.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect(),
            view: live.is_view(),
        }))
    }

    /// Goes by stored sizes, since counting rows would be a job that is paid for. An unknown size is not empty.
    pub async fn is_empty(&self, name: &str) -> Result<bool, Fault> {
        Ok(match self.table(name).await? {
            None => true,
            Some(live) if live.is_view() || live.facts.record_num > 0 => false,
            Some(live) if live.partition_keys.is_empty() => live.facts.size == Some(0),
            Some(live) if live.facts.size > Some(0) => false,
            Some(_) => self.partitions(name).await?.iter().all(|partition| partition.is_empty),
        })
    }

    pub fn missing(&self, table: &str) -> Diagnostic {
        let detail = format!("{} has no table {table}. Run `syncform apply` to create it.", self.project);
        Diagnostic::error("Table not found", detail)
    }
}
