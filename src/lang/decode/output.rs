//! `output` blocks.

use super::{Fields, check_preconditions};
use crate::lang::value::Value;

/// Only the root module's outputs are shown and stored.
pub fn output(fields: &Fields, is_root: bool) -> Option<Value> {
    check_preconditions(fields);
    fields.get("description", Value::text);
    let is_declared_sensitive = fields.flag("sensitive");
    if fields.site.written("value").is_none() {
        fields.require("value");
    }
    let value = fields.get_sensitive("value", |value| Ok(value.clone())).unwrap_or(Value::NULL);
    if value.is_sensitive() && !is_declared_sensitive && is_root && fields.is_complete() {
        let detail = "This output would show and store a sensitive value. Add sensitive = true.";
        fields.error("value", "Sensitive output", detail);
    }
    let value = value.marked_if(is_declared_sensitive);
    fields.report.hide(&value);
    fields.is_complete().then_some(value)
}
