//! A resource's attributes, before and after, as marked lines in the language's own look.

use std::collections::BTreeMap;

use console::style;
use serde_json::{Map, Value};
use similar::{ChangeTag, TextDiff};

use super::units::counted;
use crate::lang::quote;

const NESTED_BLOCKS: [&str; 2] = ["column", "index"];
/// Attributes that hold addresses, which stand without quotes.
const REFERENCES: [&str; 3] = ["schema", "from", "to"];

pub struct Line {
    pub indent: usize,
    /// `+`, `-`, `~`, `-/+`, `.`, `>`, `#`, a space, or nothing for plain text.
    pub mark: &'static str,
    pub text: String,
}

impl Line {
    pub fn new(indent: usize, mark: &'static str, text: impl Into<String>) -> Self {
        Self { indent, mark, text: text.into().replace(|c: char| c.is_control() && c != '\t', " ") }
    }

    pub fn render(&self) -> String {
        let mark = match self.mark {
            "" => return format!("{:1$}{2}", "", self.indent, self.text).trim_end().to_owned(),
            "#" => return format!("{:1$}{2}", "", self.indent, style(format!("# {}", self.text)).bold()),
            "+" => style("+").green(),
            "-" | "-/+" => style(self.mark).red(),
            "~" => style("~").yellow(),
            other => style(other).cyan(),
        };
        format!("{:1$}{mark} {2}", "", self.indent.saturating_sub(self.mark.len() - 1), self.text).trim_end().to_owned()
    }
}

pub fn value(name: &str, value: &Value) -> String {
    match value {
        Value::String(address) if REFERENCES.contains(&name) => address.clone(),
        Value::String(text) => quote(text),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| self::value(name, item)).collect::<Vec<_>>().join(", "))
        }
        Value::Object(members) => format!(
            "{{ {} }}",
            members
                .iter()
                .map(|(key, member)| format!("{key} = {}", self::value("", member)))
                .collect::<Vec<_>>()
                .join(", ")
        ),
        other => other.to_string(),
    }
}

fn transition(name: &str, before: Option<&Value>, after: Option<&Value>) -> (&'static str, String) {
    match (before, after) {
        (None, Some(after)) => ("+", value(name, after)),
        (Some(before), None) => ("-", value(name, before)),
        (Some(before), Some(after)) => ("~", format!("{} -> {}", value(name, before), value(name, after))),
        (None, None) => (" ", String::new()),
    }
}

/// The names whose values differ, in the order of their appearance.
fn differing<'a>(before: &'a Map<String, Value>, after: &'a Map<String, Value>) -> impl Iterator<Item = &'a String> {
    after
        .keys()
        .chain(before.keys().filter(|name| !after.contains_key(*name)))
        .filter(|name| before.get(*name) != after.get(*name))
}

/// The body of a block. `renames` gives former column names by new name.
pub fn body(
    before: Option<&Value>,
    after: Option<&Value>,
    renames: &BTreeMap<String, String>,
    indent: usize,
) -> Vec<Line> {
    let nothing = Map::new();
    let (before, after) =
        (before.and_then(Value::as_object).unwrap_or(&nothing), after.and_then(Value::as_object).unwrap_or(&nothing));
    let names: Vec<_> = differing(before, after).filter(|name| !NESTED_BLOCKS.contains(&name.as_str())).collect();
    let width = names.iter().map(|name| name.len()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for name in names {
        let (old, new) = (before.get(name), after.get(name));
        let (mark, shown) = transition(name, old, new);
        let text = |side: Option<&'_ Value>| {
            side.and_then(Value::as_str).map(|text| format!("{}\n", text.trim_end())).unwrap_or_default()
        };
        let (old_text, new_text) = (text(old), text(new));
        if old_text.lines().count() > 1 || new_text.lines().count() > 1 {
            lines.push(Line::new(indent, mark, format!("{name:width$} = <<-EOT")));
            lines.extend(TextDiff::from_lines(&old_text, &new_text).iter_all_changes().map(|line| {
                let mark = match line.tag() {
                    ChangeTag::Delete if mark == "~" => "-",
                    ChangeTag::Insert if mark == "~" => "+",
                    _ => " ",
                };
                Line::new(indent + 2, mark, line.value().trim_end())
            }));
            lines.push(Line::new(indent, " ", "EOT"));
        } else {
            lines.push(Line::new(indent, mark, format!("{name:width$} = {shown}")));
        }
    }
    for kind in NESTED_BLOCKS {
        let blocks =
            |side: &'_ Map<String, Value>| side.get(kind).and_then(Value::as_array).cloned().unwrap_or_default();
        let renames = (kind == "column").then_some(renames);
        lines.extend(nested(kind, &blocks(before), &blocks(after), renames, indent));
    }
    lines
}

fn nested(
    kind: &str,
    before: &[Value],
    after: &[Value],
    renames: Option<&BTreeMap<String, String>>,
    indent: usize,
) -> Vec<Line> {
    let name = |block: &Value| block["name"].as_str().unwrap_or_default().to_owned();
    let mut unmatched: Vec<_> = before.iter().collect();
    let mut pairs = Vec::new();
    for new in after {
        let former = renames.and_then(|renames| renames.get(&name(new)).cloned()).unwrap_or_else(|| name(new));
        pairs.push((
            unmatched.iter().position(|old| name(old) == former).map(|position| unmatched.remove(position)),
            Some(new),
        ));
    }
    pairs.extend(unmatched.into_iter().map(|old| (Some(old), None)));
    let line = |(old, new): &(Option<&Value>, Option<&Value>)| {
        let (nothing, mark) = (Map::new(), transition("", *old, *new).0);
        let (old, new) =
            (old.and_then(Value::as_object).unwrap_or(&nothing), new.and_then(Value::as_object).unwrap_or(&nothing));
        let label = if old.get("name") == new.get("name") {
            value("", &new["name"])
        } else {
            transition("", old.get("name"), new.get("name")).1
        };
        let setting = |attribute: &String| {
            // A flag is listed only where it is not at its default.
            let flag = old.get(attribute).or(new.get(attribute)).and_then(Value::as_bool);
            let unset = flag.map_or(Value::Null, |flag| Value::Bool(!flag));
            let side =
                |side: &'_ Map<String, Value>| side.get(attribute).cloned().or((mark == "~").then(|| unset.clone()));
            format!("{attribute} = {}", transition(attribute, side(old).as_ref(), side(new).as_ref()).1)
        };
        let settings: Vec<_> = differing(old, new).filter(|attribute| *attribute != "name").map(setting).collect();
        Line::new(
            indent,
            mark,
            if settings.is_empty() {
                format!("{kind} {label}")
            } else {
                format!("{kind} {label} {{ {} }}", settings.join(", "))
            },
        )
    };
    let mut lines: Vec<_> = pairs.iter().filter(|(old, new)| old != new).map(line).collect();
    if !lines.is_empty() && lines.len() < pairs.len() && kind == "column" {
        lines.push(Line::new(
            indent + 2,
            "",
            format!("# ({} hidden)", counted(pairs.len() - lines.len(), "unchanged column")),
        ));
    }
    lines
}
