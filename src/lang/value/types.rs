//! Type constraints, and converting values to fit them.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Checked, Data, Value};
use crate::model::{Kind, did_you_mean};

pub enum Type {
    Any,
    String,
    Number,
    Bool,
    Resource(Kind),
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(BTreeMap<Rc<str>, Field>),
}

pub struct Field {
    pub of: Type,
    /// Set, if only to null, when the field is optional.
    pub default: Option<Value>,
}

impl Type {
    /// Whether text from a flag or the environment is the value itself, and not HCL.
    pub fn takes_plain_text(&self) -> bool {
        matches!(self, Self::Any | Self::String | Self::Number | Self::Bool)
    }

    /// Null fits every type.
    pub fn convert(&self, value: &Value) -> Checked<Value> {
        if value.is_null() {
            return Ok(value.clone());
        }
        let converted = match self {
            Self::Any => value.clone(),
            Self::String => value.text()?.into(),
            Self::Number => value.number()?.into(),
            Self::Bool => value.boolean()?.into(),
            Self::Resource(kind) => value.resource(*kind)?.into(),
            Self::List(of) => Value::list(of.convert_all(value)?),
            Self::Set(of) => Value::set(of.convert_all(value)?),
            Self::Map(of) => {
                let entries = value.entries()?;
                let of = of.unified(entries.values());
                let entries =
                    entries.iter().map(|(key, entry)| Ok((key.clone(), of.convert_entry(value, key, entry)?)));
                Value::map(entries.collect::<Checked<Vec<_>>>()?)
            }
            Self::Tuple(types) => {
                let items = value.items()?;
                if items.len() != types.len() {
                    return Err(format!("must have {} elements, not {}", types.len(), items.len()));
                }
                let items = types.iter().zip(&items).map(|(of, item)| of.convert(item));
                Value::list(
                    items.collect::<Checked<Vec<_>>>().map_err(|problem| format!("has an element that {problem}"))?,
                )
            }
            Self::Object(fields) => convert_object(fields, value)?,
        };
        Ok(converted.marked_if(value.marked))
    }

    /// `any` in a collection is one type for all its elements: beside a string, numbers and bools become strings.
    fn unified<'v>(&self, mut values: impl Iterator<Item = &'v Value> + Clone) -> &Self {
        let has_text = || values.clone().any(|value| matches!(value.data, Data::Text(_)));
        let as_text =
            matches!(self, Self::Any) && has_text() && values.all(|value| value.is_null() || value.text().is_ok());
        if as_text { &Self::String } else { self }
    }

    fn convert_all(&self, list: &Value) -> Checked<Vec<Value>> {
        let of = self.unified(list.items()?.iter());
        list.list_of(|item| of.convert(item))
    }

    fn convert_entry(&self, map: &Value, key: &str, entry: &Value) -> Checked<Value> {
        let key = if map.marked { "(sensitive)" } else { key };
        self.convert(entry).map_err(|problem| format!("has an element \"{key}\" that {problem}"))
    }
}

/// Attributes that the type does not name are dropped, as in Terraform.
fn convert_object(fields: &BTreeMap<Rc<str>, Field>, value: &Value) -> Checked<Value> {
    let entries = value.entries()?;
    let convert = |(name, field): (&Rc<str>, &Field)| {
        let entry = match (entries.get(name), &field.default) {
            (Some(entry), Some(default)) if entry.is_null() => default,
            (Some(entry), _) | (None, Some(entry)) => entry,
            (None, None) => {
                let extra = entries
                    .keys()
                    .find(|key| !value.marked && !fields.contains_key(*key) && !did_you_mean(key, [name]).is_empty());
                let hint = extra.map(|key| format!(", not \"{key}\"")).unwrap_or_default();
                return Err(format!("must have the attribute \"{name}\"{hint}"));
            }
        };
        let converted =
            field.of.convert(entry).map_err(|problem| format!("has an attribute \"{name}\" that {problem}"));
        Ok((name.clone(), converted?))
    };
    Ok(Value::map(fields.iter().map(convert).collect::<Checked<Vec<_>>>()?))
}
