//! Prints a live schema and its tables.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::convert::hcl::{Document, attributes, block, nested};
use crate::lang::quote;
use crate::model::{Column, ColumnDefault, Index, Location, Store, Table, Tls};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

/// Returns the schema's label. A password becomes a variable.
pub fn schema(document: &mut Document, name: &str, store: &Store) -> String {
    let label = document.label("schema", name);
    let body = match store {
        Store::Sqlite { path } => attributes(&json!({ "path": path })),
        Store::Oss(location @ Location::Folder(_)) => attributes(&json!({ "location": location.url() })),
        Store::Oss(location @ Location::Bucket(bucket)) => {
            attributes(&json!({ "location": location.url(), "endpoint": bucket.endpoint, "region": bucket.region }))
        }
        Store::MySql(server) | Store::Postgres(server) => {
            let host = server.host_in_url();
            let database = utf8_percent_encode(&server.database, ESCAPED);
            let mut body = attributes(
                &json!({ "url": format!("{}://{host}:{}/{database}", store.kind(), server.port), "user": server.user.expose() }),
            );
            if server.password.is_some() {
                let variable = document.label("variable", &format!("{label}_password"));
                document.push(&block(&format!("variable {}", quote(&variable)), &["sensitive = true".to_owned()]));
                body.push(format!("password = var.{variable}"));
            }
            let tls = (server.tls != Tls::default_for(&server.host) || server.ca_file.is_some()).then_some(server.tls);
            body.extend(attributes(
                &json!({ "tls": tls, "ca_file": server.ca_file, "search_path": server.search_path }),
            ));
            body
        }
        _ => unreachable!("no URL names another kind of store"),
    };
    document.push(&format!("schema {} {} {{\n{}\n}}", quote(store.kind()), quote(&label), body.join("\n")));
    label
}

pub fn table(document: &mut Document, schema_label: &str, table: &Table) {
    let label = document.label("table", &table.name);
    let files = table.files.as_ref();
    let mut body = vec![format!("schema = schema.{schema_label}")];
    body.extend(attributes(&json!({
        "name": (label != table.name).then_some(&table.name),
        "external": table.external.then_some(true),
        "location": files.map(|files| if files.location.is_empty() { "." } else { &files.location }).filter(|location| *location != table.name),
        "partition_by": files.map(|files| &files.partition_by),
        "comment": table.comment,
        "primary_key": table.primary_key,
        "options": table.options,
    })));
    body.push(String::new());
    if let Some(files) = files {
        let mut settings = json!(files.format);
        let kind = settings["kind"].take();
        body.push(block(&format!("format {kind}"), &attributes(&settings)));
    }
    body.extend(table.columns.iter().map(column));
    body.extend(table.indexes.iter().map(index));
    document.push(&format!("table {} {{\n{}\n}}", quote(&label), body.join("\n").trim_end()));
}

fn column(column: &Column) -> String {
    let default = |is_sql: bool| match &column.default {
        Some(ColumnDefault::Sql(text)) if is_sql => Some(text),
        Some(ColumnDefault::Value(text)) if !is_sql => Some(text),
        _ => None,
    };
    let settings = json!({
        "type": column.type_name,
        "nullable": column.nullable,
        "default": default(false),
        "default_sql": default(true),
        "auto_increment": column.auto_increment,
        "collation": column.collation,
        "comment": column.comment,
    });
    nested("column", &column.name, &settings)
}

fn index(index: &Index) -> String {
    nested("index", &index.name, &json!({ "columns": index.columns, "unique": index.unique.then_some(true) }))
}
