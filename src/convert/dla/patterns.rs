//! The functions that take one of Java's regular expressions.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::operands::{Kind, Operand};
use crate::convert::regexes;
use crate::convert::sql_text::literal;

static IN_REPLACEMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\\(.)|\$([0-9])").expect("the pattern is valid"));

pub fn call(name: &str, arguments: &[Operand]) -> Option<Operand> {
    match (name, arguments) {
        ("regexp_replace", [text, pattern, new]) => {
            let sql = format!("regexp_replace({}, {}, {}, 'g')", text.text(), regex(pattern), replacement(new));
            Some(Operand::new(Kind::Text, sql))
        }
        ("regexp_extract", [text, pattern]) => Some(extract(&text.text(), pattern, 1)),
        ("regexp_extract", [text, pattern, group]) => Some(extract(&text.text(), pattern, group.sql.parse().ok()?)),
        ("split", [text, pattern]) => {
            let (text, separator) = (text.text(), literal(&regexes::fixed_text(&pattern.constant()?)?));
            let sql =
                format!("CASE WHEN {text} = '' THEN make_array('') ELSE string_to_array({text}, {separator}) END");
            Some(Operand::new(Kind::List, sql))
        }
        ("size", [list]) if list.kind == Kind::List => {
            Some(Operand::new(Kind::Whole, format!("coalesce(CAST(cardinality({list}) AS BIGINT), -1)")))
        }
        _ => None,
    }
}

/// Only a constant can be translated.
pub fn regex(pattern: &Operand) -> String {
    pattern.constant().map_or_else(|| pattern.sql.clone(), |text| literal(&regexes::from_java(&text)))
}

/// In Java, a group's number ends before a letter, and a backslash quotes what follows.
fn replacement(new: &Operand) -> String {
    let respell = |found: &Captures| match found.extract() {
        (r"\$", _) => "$$".to_owned(),
        (whole, [group]) if whole.starts_with('$') => format!("${{{group}}}"),
        (_, [quoted]) => quoted.to_owned(),
    };
    new.constant().map_or_else(|| new.sql.clone(), |text| literal(&IN_REPLACEMENT.replace_all(&text, respell)))
}

/// `regexp_match` would renumber the groups after one that takes no part.
fn extract(text: &Operand, pattern: &Operand, group: u8) -> Operand {
    let (pattern, group) = (regex(pattern), u16::from(group) + 1);
    let found = format!("regexp_replace({text}, '^(?s:.*?)(' || {pattern} || ')(?s:.*)', '${group}')");
    let sql = format!("CASE regexp_like({text}, {pattern}) WHEN true THEN {found} WHEN false THEN '' END");
    Operand::new(Kind::Text, sql)
}
