//! Whether a table or a topic fits the kind of its schema.

use super::Fields;
use crate::lang::grammar::{
    DATABASE_COLUMN, DATABASE_TABLE, FILE_COLUMN, FILE_TABLE, Names, STREAM_COLUMN, STREAM_TABLE,
};
use crate::lang::value::{Home, Resource};
use crate::model::Kind;

/// What only some tables may have: whose it is, in words, and its table attributes, blocks and column attributes.
const PARTICULARS: [(Home, &str, Names, Option<&str>, Names); 5] = [
    (Home::Database, "a database", DATABASE_TABLE, Some("index"), DATABASE_COLUMN),
    (Home::Files, "an oss schema", FILE_TABLE, Some("format"), FILE_COLUMN),
    (Home::Stream, "a stream schema", STREAM_TABLE, None, STREAM_COLUMN),
    (Home::Warehouse, "a maxcompute schema", &[], None, &[]),
    (Home::Service, "an elasticsearch or tablestore schema", &[], None, &[]),
];

pub fn check(kind: Kind, schema: Option<&Resource>, fields: &Fields) {
    let Some((schema, home)) = schema.and_then(|schema| Some((schema, schema.home()?))) else { return };
    let detail = match (kind, home) {
        (Kind::Topic, Home::Broker) => return,
        (Kind::Topic, _) => "A topic is in a kafka or datahub schema. Name one, or write a table block.",
        (_, Home::Broker) => "This schema holds topics. Write a topic block.",
        _ if schema.store == Some("fc") => "An fc schema holds functions. Write a function block.",
        _ => return check_attributes(fields, home),
    };
    fields.error("schema", "Wrong kind of schema", detail);
}

/// Refuses what means nothing where the table is.
fn check_attributes(fields: &Fields, home: Home) {
    let Some((_, here, ..)) = PARTICULARS.into_iter().find(|(own, ..)| *own == home) else { return };
    let refuse = |attributes, kind: Option<&str>, reason: &str| {
        fields.forbid(attributes, reason);
        for block in kind.into_iter().flat_map(|kind| fields.blocks(kind)) {
            block.block_error("Block does not apply", format!("This {} block {reason}.", block.spec.name));
        }
    };
    for (_, there, of_table, block, of_column) in PARTICULARS.into_iter().filter(|(other, ..)| *other != home) {
        let reason = format!("is for tables in {there}, and this table is in {here}. Remove it");
        refuse(of_table, block, &reason);
        fields.blocks("column").for_each(|column| column.forbid(of_column, &reason));
    }
    if matches!(home, Home::Files | Home::Stream) {
        fields.forbid(&["external"], &format!("is for tables in a database, and this table is in {here}. Remove it"));
    }
    if !matches!(home, Home::Files | Home::Warehouse) {
        let reason = format!("is for tables in an oss or maxcompute schema, and this table is in {here}. Remove it");
        fields.forbid(&["partition_by"], &reason);
    }
    if home == Home::Warehouse {
        fields.forbid(
            &["primary_key"],
            "is not for a maxcompute table, since one with a key takes no uploads. Remove it",
        );
    } else if home == Home::Files {
        fields.forbid(&["options"], "is not for tables in an oss schema, which have a format block. Remove it");
    } else if home == Home::Database && fields.surely_has("sql") {
        refuse(&["options"], Some("index"), "is for a stored table, and this one is a query. Remove it");
    }
}
