//! What the state holds, for people.

use std::collections::BTreeMap;

use serde_json::Value;

use super::diff::Line;
use super::plan::block;
use crate::lang;
use crate::model::{Address, Output};

pub fn resource(address: &Address, values: &Value) -> String {
    let unmarked =
        |line: Line| Line::new(if line.indent > 2 { line.indent - 4 } else { 0 }, "", line.text).render() + "\n";
    let body: String = block(address, " ", None, Some(values), &BTreeMap::new()).into_iter().map(unmarked).collect();
    format!("# {address}:\n{body}\n")
}

pub fn outputs(outputs: &BTreeMap<String, Output>) -> String {
    let shown =
        |output: &Output| if output.sensitive { "<sensitive>".to_owned() } else { lang::render_value(&output.value) };
    outputs.iter().map(|(name, output)| format!("{name} = {}\n", shown(output))).collect()
}
