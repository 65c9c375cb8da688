//! A topic as DataHub describes it, and the columns that its fields stand for.

use std::collections::BTreeMap;

use http::Method;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::api::Api;
use crate::model::{Column, ColumnShape, ColumnType, FIELD_ORDER, RETENTION, SHARDS, Table, TableShape, is_default};
use crate::stores::Fault;
use crate::stores::broker::{missing, raw_column};

pub const DAY_MILLIS: u64 = 86_400_000;
/// Options of a shape, which only DataHub sets.
pub const RECORD_TYPE: &str = "record_type";
pub const EXPAND_MODE: &str = "expand_mode";
pub const BLOB: &str = "BLOB";
pub const TUPLE: &str = "TUPLE";
/// In this mode shards are added, and never split or merged.
pub const EXTEND: &str = "extend";

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Topic {
    pub lifecycle: u64,
    pub record_type: String,
    #[serde(rename = "RecordSchema", default, deserialize_with = "fields_in_text")]
    pub fields: Vec<Field>,
    #[serde(default)]
    pub comment: String,
    #[serde(default)]
    pub create_time: i64,
    #[serde(default)]
    pub expand_mode: String,
    #[serde(default)]
    pub enable_schema_registry: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct RecordSchema {
    pub fields: Vec<Field>,
}

fn fields_in_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Field>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?.filter(|text| !text.is_empty());
    let schema = text.map(|text| serde_json::from_str::<RecordSchema>(&text)).transpose();
    Ok(schema.map_err(serde::de::Error::custom)?.unwrap_or_default().fields)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub notnull: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub comment: Option<String>,
}

/// Whether the column's values travel as microseconds since 1970.
pub fn is_timestamp(column_type: &ColumnType) -> bool {
    matches!(column_type, ColumnType::DateTime { .. } | ColumnType::Instant { .. })
}

impl Field {
    pub fn holding(column: &Column, topic: &Table) -> Self {
        let column_type = ColumnType::portable(&column.type_name).unwrap_or_default();
        let type_name = match &column_type {
            _ if column_type == ColumnType::signed(32) => "INTEGER".to_owned(),
            _ if is_timestamp(&column_type) => "TIMESTAMP".to_owned(),
            ColumnType::Decimal { .. } => "DECIMAL".to_owned(),
            ColumnType::Boolean | ColumnType::Integer { .. } | ColumnType::Float | ColumnType::Double => {
                column_type.portable_name().to_uppercase()
            }
            _ => "STRING".to_owned(),
        };
        let notnull = column.nullable == Some(false) || topic.primary_key.contains(&column.name);
        Self { name: column.name.clone(), type_name, notnull, comment: column.comment.clone() }
    }

    /// A declaration that fits the field narrows it. One that does not leaves the field's own type.
    pub fn column(&self, topic: &Table) -> ColumnShape {
        let own_type = self.type_name.to_lowercase();
        let (type_name, column_type) = match own_type.as_str() {
            "timestamp" => ("timestamptz".to_owned(), ColumnType::Instant { digits: 6 }),
            "decimal" => (own_type.clone(), ColumnType::Numeric),
            _ => (own_type.clone(), ColumnType::portable(&own_type).unwrap_or_default()),
        };
        let (name, not_null) = (self.name.clone(), self.notnull);
        let mut shape = ColumnShape { name, type_name, column_type, not_null, ..ColumnShape::default() };
        let Some(declared) = topic.columns.iter().find(|it| it.name.eq_ignore_ascii_case(&self.name)) else {
            return shape;
        };
        let (wanted, wanted_type) = (Self::holding(declared, topic), ColumnType::portable(&declared.type_name));
        let wanted_type = wanted_type.unwrap_or_default();
        // Writers disagree on a TIMESTAMP's unit, so it may be taken as the number that it is.
        let is_number_of_ticks = own_type == "timestamp" && wanted_type == ColumnType::signed(64);
        if wanted.type_name.eq_ignore_ascii_case(&own_type) || wanted_type == shape.column_type || is_number_of_ticks {
            (shape.type_name, shape.column_type) = (declared.type_name.clone(), wanted_type);
        }
        ColumnShape { name: wanted.name, not_null: not_null || wanted.notnull, comment: wanted.comment, ..shape }
    }
}

impl Topic {
    pub fn is_raw(&self) -> bool {
        self.record_type == BLOB
    }

    pub fn shape(&self, table: &Table, shards: usize) -> TableShape {
        let mut options = BTreeMap::from([
            (SHARDS.to_owned(), shards.to_string()),
            (RETENTION.to_owned(), self.lifecycle.saturating_mul(DAY_MILLIS).to_string()),
            (RECORD_TYPE.to_owned(), self.record_type.clone()),
        ]);
        options.extend((self.expand_mode == EXTEND).then(|| (EXPAND_MODE.to_owned(), EXTEND.to_owned())));
        let fields = self.fields.iter().map(|field| field.column(table));
        let columns = if self.is_raw() { vec![raw_column()] } else { fields.collect() };
        options.insert(FIELD_ORDER.to_owned(), field_order(&columns));
        let (name, primary_key) = (table.name.clone(), table.primary_key.clone());
        TableShape { name, columns, primary_key, options, ..TableShape::default() }
    }
}

pub fn record_type(fields: &[Field]) -> &'static str {
    if fields.is_empty() { BLOB } else { TUPLE }
}

pub fn field_order(columns: &[ColumnShape]) -> String {
    Vec::from_iter(columns.iter().map(|column| column.name.to_lowercase())).join(",")
}

/// The columns in the order of a record's values. Pipelines see them in the order in which they are declared.
pub fn in_record_order(shape: &TableShape) -> impl Iterator<Item = &ColumnShape> {
    let names = shape.options.get(FIELD_ORDER).into_iter().flat_map(|names| names.split(','));
    names.filter_map(|name| shape.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name)))
}

pub fn is_raw(shape: &TableShape) -> bool {
    shape.options.get(RECORD_TYPE).is_some_and(|kind| kind == BLOB)
}

impl Api {
    pub async fn find_topic(&self, name: &str) -> Result<Option<Topic>, Fault> {
        self.find(&self.on_topic(Method::GET, name, "", Value::Null)).await
    }

    pub async fn topic(&self, name: &str) -> Result<Topic, Fault> {
        self.find_topic(name).await?.ok_or_else(|| missing(name).into())
    }
}
