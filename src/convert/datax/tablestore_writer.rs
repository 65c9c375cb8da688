//! `otswriter`. As in DataX, the table must exist, and a record's first fields are its key.

use serde_json::json;

use super::context::{Context, needs_connection};
use super::entry::{Entry, Object};
use super::json::Json;
use super::places;
use super::targets::{Delivery, Target};
use crate::convert::draft::{Reference, TableBody};
use crate::convert::hcl::nested;
use crate::model::Result;

const KEYS: &str = "endpoint accessId accessKey instanceName table primaryKey column writeMode mode newVersion \
    enableAutoIncrement timeunit columnNamePrefixFilter defaultTimestampInMillisecond";
const TUNING: &str = "maxRetryTime retrySleepInMillisecond batchWriteCount concurrencyWrite ioThreadCount \
    maxConnectCount socketTimeoutInMillisecond connectTimeoutInMillisecond requestTotalSizeLimitation";
const REFUSED: &str = "isTimeseriesTable";
const TYPES: [(&str, &str); 5] =
    [("string", "string"), ("int", "bigint"), ("double", "double"), ("bool", "boolean"), ("binary", "binary")];

pub struct TablestoreTarget {
    pub table: Reference,
    /// The name and the type of each field of a record.
    pub columns: Vec<(String, String)>,
    pub delivery: Delivery,
}

pub fn write<'a>(parameter: Entry<'a>, context: &mut Context) -> Result<Target<'a>> {
    let writer = parameter.object(&[KEYS, TUNING, REFUSED])?;
    check_support(writer)?;
    let on_duplicate = writer.require("writeMode")?.choice(&[("PutRow", "replace"), ("UpdateRow", "update")])?;
    let key = writer.require("primaryKey")?.list().into_iter().map(|entry| key_column(entry, context));
    let mut columns = key.collect::<Result<Vec<_>>>()?;
    let mut key: Vec<_> = columns.iter().map(|(name, _)| name.clone()).collect();
    columns.extend(writer.items("column").into_iter().map(column).collect::<Result<Vec<_>>>()?);

    let (mut declared, is_numbered) = (columns.clone(), writer.flag("enableAutoIncrement", false)?);
    if let Some(live) = &context.live.service_target {
        let numbered = live.columns.iter().filter(|column| column.auto_increment && is_numbered);
        declared.extend(numbered.clone().map(|column| (column.name.clone(), column.type_name.clone())));
        key.extend(numbered.map(|column| column.name.clone()));
        // A job may list the key's columns in any order.
        key.sort_by_key(|name| live.primary_key.iter().position(|own| own == name));
    } else if is_numbered && !context.live.is_asked {
        return Err(needs_connection(writer.require("enableAutoIncrement")?, "Only the table knows its whole key"));
    }
    let name = writer.require("table")?;
    let block = |(name, type_name): &(String, String)| nested("column", name, &json!({ "type": type_name }));
    let body = TableBody {
        name: Some(name.text()?.trim().to_owned()),
        settings: json!({ "external": true, "primary_key": key }),
        blocks: declared.iter().map(block).collect(),
    };
    let schema = schema(writer, context)?;
    let table = context.draft.database_table(&schema, name.text()?.trim(), body, &name.span());
    let is_numbered = declared.len() > columns.len();
    let delivery = json!({ "on_duplicate": (!is_numbered).then_some(on_duplicate) }).into();
    Ok(Target::Tablestore(TablestoreTarget { table, columns, delivery }))
}

fn check_support(writer: Object) -> Result<()> {
    writer.refuse(REFUSED, "It writes only wide-column tables.")?;
    writer.read("mode", |entry| entry.choice(&[("normal", ())]))?;
    let timestamp = writer.get("defaultTimestampInMillisecond");
    if let Some(entry) = timestamp.filter(|entry| !entry.integer().is_ok_and(|millis| millis <= 0)) {
        return Err(entry.unsupported("Syncform leaves each value's version to the server. Remove it."));
    }
    writer.pass_over("timeunit columnNamePrefixFilter", "as in DataX, it is for another mode");
    Ok(())
}

fn schema(writer: Object, context: &mut Context) -> Result<Reference> {
    let (instance, [id, secret]) = (writer.require_text("instanceName")?, places::keys(writer, "tablestore", context)?);
    let settings = json!({ "endpoint": writer.require_text("endpoint")?, "instance": instance, "access_key_id": id, "access_key_secret": secret });
    Ok(context.draft.schema("tablestore", instance, &settings, &writer.require("endpoint")?.span()))
}

fn column(entry: Entry) -> Result<(String, String)> {
    let keys = entry.object(&["name type"])?;
    Ok((keys.require("name")?.fixed()?, keys.require("type")?.choice(&TYPES)?.to_owned()))
}

/// A bare name leaves the type to the table.
fn key_column(entry: Entry, context: &Context) -> Result<(String, String)> {
    if matches!(entry.node.value, Json::Object(_)) {
        return column(entry);
    }
    if !context.live.is_asked {
        return Err(needs_connection(entry, "Only the table knows this column's type"));
    }
    let name = entry.fixed()?;
    // The plan reports a table or a key that is not there.
    let live = context.live.service_target.as_ref().and_then(|live| live.column(&name));
    Ok((name, live.map_or("string", |column| &column.type_name).to_owned()))
}
