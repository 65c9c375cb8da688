//! Prints HCL.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::lang::{self, quote};
use crate::model::Result;

const COMMENT_WIDTH: usize = 110;

/// Collects blocks. `finish` lays them out.
#[derive(Default)]
pub struct Document {
    text: String,
    labels: BTreeSet<(&'static str, String)>,
}

/// `name = value` for each value that is set.
pub fn attributes(values: &Value) -> Vec<String> {
    let is_set = |value: &&Value| !value.is_null() && **value != json!([]) && **value != json!({});
    let set = values.as_object().into_iter().flatten().filter(|(_, value)| is_set(value));
    set.map(|(name, value)| format!("{name} = {}", inline(value))).collect()
}

fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        other => lang::render_value(other),
    }
}

/// HCL allows one attribute on a block's own line.
pub fn block(header: &str, body: &[String]) -> String {
    match body {
        [] => format!("{header} {{}}"),
        [only] if !only.contains('\n') => format!("{header} {{ {only} }}"),
        _ => format!("{header} {{\n{}\n}}", body.join("\n")),
    }
}

/// A block inside a table, such as `column "id" { … }`.
pub fn nested(kind: &str, label: &str, settings: &Value) -> String {
    block(&format!("{kind} {}", quote(label)), &attributes(settings))
}

/// Whole lines, wrapped.
pub fn comment(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| line.len() + word.len() < COMMENT_WIDTH) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(format!("# {word}")),
        }
    }
    lines.join("\n") + "\n"
}

impl Document {
    /// An identifier near the name, which no other block of the kind has.
    pub fn label(&mut self, kind: &'static str, name: &str) -> String {
        let word = name.replace(|c: char| !(c.is_alphabetic() || c.is_ascii_digit()), "_");
        let word =
            if word.starts_with(|c: char| c.is_alphabetic() || c == '_') { word } else { format!("{kind}_{word}") };
        let mut candidates = std::iter::once(word.clone()).chain((2..).map(|number| format!("{word}_{number}")));
        candidates.find(|label| self.labels.insert((kind, label.clone()))).unwrap_or_default()
    }

    pub fn push(&mut self, block: &str) {
        self.text += &format!("{block}\n\n");
    }

    pub fn finish(self) -> Result<String> {
        lang::format("generated.hcl", &format!("{}\n", self.text.trim_end()))
    }
}
