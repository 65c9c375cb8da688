//! Addresses as users write them, in flags, `depends_on`, `moved` and `removed`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Address, Key, Kind, Step};

/// A module, a block, one instance of either, or a table's column.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Selector {
    pub modules: Vec<Step>,
    pub resource: Option<(Kind, Step)>,
    pub column: Option<String>,
}

impl Selector {
    /// Whether `address` is, or is inside, what this names. The column is not considered.
    pub fn covers(&self, address: &Address) -> bool {
        let in_modules = self.modules.len() <= address.modules.len()
            && self.modules.iter().zip(&address.modules).all(|(mine, theirs)| mine.covers(theirs));
        in_modules
            && self.resource.as_ref().is_none_or(|(kind, step)| {
                self.modules.len() == address.modules.len() && *kind == address.kind && step.covers(&address.step)
            })
    }
}

impl Step {
    /// A step with no key stands for all instances of its block.
    fn covers(&self, other: &Self) -> bool {
        self.label == other.label && (self.key.is_none() || self.key == other.key)
    }
}

impl From<Address> for Selector {
    fn from(address: Address) -> Self {
        Self { modules: address.modules, resource: Some((address.kind, address.step)), column: None }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts: Vec<_> = self.modules.iter().map(|call| format!("module.{call}")).collect();
        parts.extend(self.resource.iter().map(|(kind, step)| format!("{}.{step}", kind.name())));
        parts.extend(self.column.iter().map(|name| {
            if name.starts_with(char::is_alphabetic) && name.chars().all(is_label_char) {
                format!("column.{name}")
            } else {
                format!("column[{}]", serde_json::json!(name))
            }
        }));
        f.write_str(&parts.join("."))
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_selector(text)
            .ok_or_else(|| format!("{text} is not an address like table.orders or module.eu.pipeline.load[\"de\"]"))
    }
}

fn parse_selector(text: &str) -> Option<Selector> {
    let steps = parse_steps(text)?;
    let word = |step: &Step, expected: &str| step.key.is_none() && step.label == expected;
    let mut selector = Selector { modules: Vec::new(), resource: None, column: None };
    let mut rest = steps.as_slice();
    while let [keyword, call, tail @ ..] = rest
        && word(keyword, "module")
    {
        selector.modules.push(call.clone());
        rest = tail;
    }
    if let [keyword, step, tail @ ..] = rest {
        let kind = Kind::ALL.into_iter().find(|kind| word(keyword, kind.name()))?;
        selector.resource = Some((kind, step.clone()));
        selector.column = match (kind, tail) {
            (_, []) => None,
            (Kind::Table, [keyword, Step { label, key: None }]) if word(keyword, "column") => Some(label.clone()),
            (Kind::Table, [Step { label, key: Some(Key::Name(name)) }]) if label == "column" => Some(name.clone()),
            _ => return None,
        };
        return Some(selector);
    }
    rest.is_empty().then_some(selector)
}

fn parse_steps(mut text: &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    loop {
        let (label, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
        if label.is_empty() || label.contains(char::is_whitespace) {
            return None;
        }
        let (key, rest) = match rest.strip_prefix('[') {
            Some(inside) => parse_key(inside).map(|(key, rest)| (Some(key), rest))?,
            None => (None, rest),
        };
        steps.push(Step { label: label.to_owned(), key });
        if rest.is_empty() {
            return Some(steps);
        }
        text = rest.strip_prefix('.')?;
    }
}

fn parse_key(text: &str) -> Option<(Key, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let key = match values.next()?.ok()? {
        serde_json::Value::String(name) => Key::Name(name),
        other => Key::Index(other.as_u64()?),
    };
    Some((key, text[values.byte_offset()..].strip_prefix(']')?))
}

fn is_label_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_print_as_they_parse() {
        for text in [
            "table.orders",
            "module.eu",
            r#"module.eu[0].module.x.pipeline.load["d\"e.]"]"#,
            "table.people.column.name",
            r#"table.people[2].column["full name"]"#,
        ] {
            assert_eq!(text.parse::<Selector>().unwrap().to_string(), text);
        }
        for text in ["", "table", "table.", "tables.x", "table.x[", "table.x[-1]", "pipeline.p.column.c"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
