//! Names of resources, such as `module.eu.table.orders["de"]`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Fingerprint, Selector};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Schema,
    Table,
    /// Held as a table.
    Topic,
    /// Held as an external table.
    Function,
    Pipeline,
    /// Held as a pipeline.
    Connector,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::Schema, Self::Table, Self::Topic, Self::Function, Self::Pipeline, Self::Connector];

    pub fn holds_rows(self) -> bool {
        matches!(self, Self::Table | Self::Topic | Self::Function)
    }

    pub fn copies_rows(self) -> bool {
        matches!(self, Self::Pipeline | Self::Connector)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Schema => "schema",
            Self::Table => "table",
            Self::Topic => "topic",
            Self::Function => "function",
            Self::Pipeline => "pipeline",
            Self::Connector => "connector",
        }
    }
}

/// One instance of a block with `count` or `for_each`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Index(u64),
    Name(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Step {
    pub label: String,
    pub key: Option<Key>,
}

impl Step {
    /// What `self`, matched by `from`, becomes under a move to `to`.
    fn moved(&self, from: &Self, to: &Self) -> Option<Self> {
        if from.key.is_none() && to.key.is_none() {
            (self.label == from.label).then(|| Self { label: to.label.clone(), key: self.key.clone() })
        } else {
            (self == from).then(|| to.clone())
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.key {
            None => write!(f, "{}", self.label),
            Some(Key::Index(index)) => write!(f, "{}[{index}]", self.label),
            Some(Key::Name(name)) => write!(f, "{}[{}]", self.label, serde_json::json!(name)),
        }
    }
}

/// Exactly one resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Address {
    pub modules: Vec<Step>,
    pub kind: Kind,
    pub step: Step,
}

impl Address {
    /// What SQL calls this schema: its label, or its whole address in a module or with a key.
    pub fn sql_name(&self) -> String {
        if self.modules.is_empty() && self.step.key.is_none() { self.step.label.clone() } else { self.to_string() }
    }

    /// Safe in a path. Where characters had to go, a hash keeps two addresses apart.
    pub fn file_name(&self) -> String {
        let text = self.to_string();
        let safe = text.replace(|c: char| !(c.is_ascii_alphanumeric() || "._-".contains(c)), "_");
        if safe == text { safe } else { format!("{safe:.160}{}", &Fingerprint::of(&text).0[..8]) }
    }

    /// The address after `moved { from, to }`, if that block applies to it.
    pub fn moved(&self, from: &Selector, to: &Selector) -> Option<Self> {
        match (&from.resource, &to.resource) {
            (Some((kind, from_step)), Some((_, to_step))) => {
                let step = self.step.moved(from_step, to_step)?;
                (self.modules == from.modules && self.kind == *kind).then(|| Self {
                    modules: to.modules.clone(),
                    kind: self.kind,
                    step,
                })
            }
            (None, None) => {
                let (from_call, from_parents) = from.modules.split_last()?;
                let (to_call, to_parents) = to.modules.split_last()?;
                let (call, inner) = self.modules.strip_prefix(from_parents)?.split_first()?;
                let modules = [to_parents, &[call.moved(from_call, to_call)?], inner].concat();
                Some(Self { modules, ..self.clone() })
            }
            _ => None,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for call in &self.modules {
            write!(f, "module.{call}.")?;
        }
        write!(f, "{}.{}", self.kind.name(), self.step)
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse()? {
            Selector { modules, resource: Some((kind, step)), column: None } => Ok(Self { modules, kind, step }),
            _ => Err(format!("{text} does not name one resource")),
        }
    }
}

macro_rules! stored_as_text {
    ($($name:ty),*) => {$(
        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    )*};
}

stored_as_text!(Address, Selector);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moves_keep_keys_unless_one_is_named() {
        for (address, from, to, expected) in [
            ("table.a[1]", "table.a", "table.b", Some("table.b[1]")),
            ("table.a", "table.a", "table.a[0]", Some("table.a[0]")),
            ("table.a[0]", "table.a", "table.a[0]", None),
            ("table.a", "table.a", "module.m.table.a", Some("module.m.table.a")),
            ("module.m[1].module.n.table.a", "module.m", "module.k", Some("module.k[1].module.n.table.a")),
            ("module.m.table.a", "table.a", "table.b", None),
        ] {
            let moved = address.parse::<Address>().unwrap().moved(&from.parse().unwrap(), &to.parse().unwrap());
            assert_eq!(moved.map(String::from).as_deref(), expected);
        }
    }
}
