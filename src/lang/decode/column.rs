//! `column` blocks.

use super::Fields;
use super::scalar::{self, with_hint};
use crate::lang::value::{Checked, Data, Home, Value};
use crate::model::{Column, ColumnDefault, ColumnType, TypeName, nearest_or};

pub fn column(fields: &Fields, home: Option<Home>) -> Column {
    if fields.surely_has("value") {
        fields.forbid(&["random"], "cannot be used with value. Keep one of them");
    }
    if fields.surely_has("default") {
        fields.forbid(&["default_sql"], "cannot be used with default. Keep one of them");
    }
    let portable_only = matches!(home, Some(Home::Files | Home::Stream | Home::Broker));
    let type_name = fields.required("type", |value| match home {
        // Its types nest, so the store reads them itself.
        Some(Home::Warehouse) => Ok(scalar::name(value)?.trim().to_owned()),
        _ => type_name(value, portable_only),
    });
    let type_name = type_name.unwrap_or_default();
    let date_format = fields.get("date_format", scalar::name);
    if date_format.is_some() && portable_only && !ColumnType::portable(&type_name).is_none_or(|it| it.is_temporal()) {
        fields.forbid(
            &["date_format"],
            "is for date, time, datetime and timestamptz columns. Remove it, or change the type",
        );
    }
    let random = fields.get("random", |bounds| {
        bounds.list_of(constant)?.try_into().map_err(|_| "must be two bounds, such as [1, 100]".into())
    });
    let default = fields.get("default", constant).map(ColumnDefault::Value);
    Column {
        name: fields.label.clone(),
        type_name,
        nullable: fields.get("nullable", Value::boolean),
        default: default.or(fields.get("default_sql", scalar::name).map(ColumnDefault::Sql)),
        auto_increment: fields.get("auto_increment", Value::boolean),
        collation: fields.get("collation", scalar::name),
        comment: fields.get("comment", scalar::text),
        sensitive: fields.flag("sensitive"),
        aliases: fields.get("aliases", |aliases| aliases.list_of(scalar::name)).unwrap_or_default(),
        date_format,
        value: fields.get("value", constant),
        random,
        site: fields.site.clone(),
    }
}

/// A number keeps every digit that was written.
fn constant(value: &Value) -> Checked<String> {
    match &value.data {
        Data::Number(number) => Ok(number.as_written()),
        _ => scalar::text(value),
    }
}

fn type_name(value: &Value, portable_only: bool) -> Checked<String> {
    let text = scalar::name(value)?.trim().to_owned();
    let parsed = TypeName::parse(&text).ok_or("must be a type's name, such as \"bigint\" or \"decimal(10,2)\"")?;
    if !portable_only || ColumnType::portable(&text).is_some() {
        return Ok(text);
    }
    let names = ColumnType::PORTABLE_NAMES;
    let hint = match parsed.words.as_str() {
        "decimal" => " Write decimal(PRECISION,SCALE), with a precision of at most 76".into(),
        "varchar" => " Write varchar(LENGTH), or string".into(),
        words if names.contains(&words) => format!(" Write {words}"),
        words => nearest_or(words, names, &format!(" Use one of: {}", names.join(", "))),
    };
    Err(with_hint(format!("\"{text}\" is not one that files, streams and topics can hold"), hint))
}
