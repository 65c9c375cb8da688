//! Decoders for single attributes. Each error completes "ATTRIBUTE …".

use std::collections::BTreeMap;

use chrono::TimeDelta;
use chrono_tz::{TZ_VARIANTS, Tz};

use crate::lang::value::{Checked, Number, Value};
use crate::model::{Tls, did_you_mean};

pub fn sentence(subject: &str, problem: &str) -> String {
    format!("{subject} {problem}{}", if problem.ends_with('?') { "" } else { "." })
}

pub fn text(value: &Value) -> Checked<String> {
    let text = value.text()?;
    if text.contains('\0') { Err("must not hold a NUL character".into()) } else { Ok(text.to_string()) }
}

/// Text that is not blank: a name, a path or SQL.
pub fn name(value: &Value) -> Checked<String> {
    Some(text(value)?).filter(|text| !text.trim().is_empty()).ok_or_else(|| "must not be empty".into())
}

/// Whether it holds only ASCII letters, digits and `marks`.
pub fn is_plain(text: &str, marks: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

/// A list of names, all different.
pub fn names(value: &Value) -> Checked<Vec<String>> {
    let names = value.list_of(name)?;
    match first_repeat(&names) {
        Some(name) => Err(format!("has \"{name}\" twice. Remove one")),
        None => Ok(names),
    }
}

fn first_repeat(names: &[String]) -> Option<&String> {
    let mut seen = std::collections::HashSet::new();
    names.iter().find(|name| !seen.insert(name.to_lowercase()))
}

/// A map's entries, but for those that are null.
pub fn map_of<T>(value: &Value, decode: impl Fn(&Value) -> Checked<T>) -> Checked<BTreeMap<String, T>> {
    let entry = |(key, value): (std::rc::Rc<str>, Value)| {
        let key = name(&key.into()).map_err(|problem| format!("has a key that {problem}"))?;
        let decoded = decode(&value).map_err(|problem| format!("has an element \"{key}\" that {problem}"))?;
        Ok((key, decoded))
    };
    value.entries()?.into_iter().filter(|(_, value)| !value.is_null()).map(entry).collect()
}

pub fn one_of<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&Value) -> Checked<T> {
    move |value| {
        let words = choices.iter().map(|(word, _)| word);
        let listed = || words.clone().map(|word| format!("\"{word}\"")).collect::<Vec<_>>().join(", ");
        let text = value.text().map_err(|_| value.mismatch(&format!("one of {}", listed())))?;
        let found = choices.iter().find(|(word, _)| **word == *text).map(|(_, choice)| *choice);
        found.ok_or_else(|| {
            with_hint(format!("must be one of {}, not \"{text}\"", listed()), did_you_mean(&text, words.clone()))
        })
    }
}

pub fn with_hint(problem: String, hint: String) -> String {
    if hint.is_empty() { problem } else { format!("{problem}.{hint}") }
}

pub fn positive(value: &Value) -> Checked<u64> {
    value.integer()?.try_into().ok().filter(|count| *count > 0).ok_or_else(|| "must be at least 1".into())
}

/// Splits `1.5 MB` after its number.
fn amount(text: &str) -> Option<(Number, &str)> {
    let (number, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    Some((Number::parse(number)?, rest.trim_start()))
}

/// A number of bytes, or a size such as `"10MB"`, where a KB is 1,024 bytes.
pub fn bytes(value: &Value) -> Checked<u64> {
    let parse = |text: &str| {
        let (number, unit) = amount(text.trim())?;
        let shift = match unit.to_ascii_lowercase().as_str() {
            "" | "b" => 0,
            "kb" | "kib" => 10,
            "mb" | "mib" => 20,
            "gb" | "gib" => 30,
            "tb" | "tib" => 40,
            _ => return None,
        };
        let bytes = number.times((1 << shift).into())?.floor()?.to_integer()?;
        bytes.try_into().ok().filter(|bytes| *bytes > 0)
    };
    value
        .text()
        .ok()
        .and_then(|text| parse(&text))
        .ok_or_else(|| "must be a size above zero, such as \"128MB\" or a number of bytes".into())
}

/// A duration such as `"90s"`, `"1h30m"` or `"-2d"`.
pub fn duration(value: &Value) -> Checked<TimeDelta> {
    const SECOND: i128 = 1_000_000_000;
    const UNITS: [(&str, i128); 8] = [
        ("ns", 1),
        ("us", 1_000),
        ("µs", 1_000),
        ("ms", 1_000_000),
        ("s", SECOND),
        ("m", 60 * SECOND),
        ("h", 3_600 * SECOND),
        ("d", 86_400 * SECOND),
    ];
    let parse = |text: &str| {
        let (mut rest, mut total) = (text.strip_prefix(['-', '+']).unwrap_or(text), Number::ZERO);
        loop {
            let (number, after) = amount(rest)?;
            let (unit, nanos) = UNITS.iter().find(|(unit, _)| after.starts_with(unit))?;
            total = total.plus(number.times((*nanos).into())?)?;
            rest = after[unit.len()..].trim_start();
            if rest.is_empty() {
                let size = TimeDelta::nanoseconds(total.floor()?.to_integer()?.try_into().ok()?);
                return Some(if text.starts_with('-') { -size } else { size });
            }
        }
    };
    parse(value.text()?.trim()).ok_or_else(|| "must be a duration, such as \"90s\", \"1h30m\" or \"2d\"".into())
}

/// An IANA name, or an offset of whole hours such as `+08:00` or `GMT+8`.
pub fn zone(value: &Value) -> Checked<Tz> {
    let text = value.text()?;
    let offset = text.trim_start_matches("GMT").trim_start_matches("UTC");
    let hours =
        offset.strip_suffix(":00").unwrap_or(offset).parse::<i8>().ok().filter(|_| offset.starts_with(['+', '-']));
    // The signs of the Etc/GMT zones are the other way round.
    let name = hours.map_or(text.to_string(), |hours| format!("Etc/GMT{:+}", -i32::from(hours)));
    name.parse().map_err(|_| {
        with_hint(
            "must name a time zone, such as \"Asia/Shanghai\" or \"UTC\"".into(),
            did_you_mean(&text, TZ_VARIANTS.map(Tz::name)),
        )
    })
}

/// One SQL statement, or a list of them.
pub fn statements(value: &Value) -> Checked<Vec<String>> {
    if value.count().is_some() { value.list_of(name) } else { name(value).map(|sql| vec![sql]) }
}

pub fn tls(value: &Value) -> Checked<Tls> {
    one_of(&[("verify", Tls::Verify), ("require", Tls::Require), ("disable", Tls::Disable)])(value)
}
