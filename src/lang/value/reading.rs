//! Reading a value as a string, a number, a collection or a resource.

use std::rc::Rc;

use super::{Checked, Data, Entries, Number, Resource, Value};
use crate::model::Kind;

impl Value {
    pub fn describe(&self) -> String {
        match &self.data {
            Data::Null => "null".into(),
            Data::Bool(_) => "a bool".into(),
            Data::Number(_) => "a number".into(),
            Data::Text(_) => "a string".into(),
            Data::List(_) => "a list".into(),
            Data::Set(_) => "a set".into(),
            Data::Map(_) => "a map".into(),
            Data::Resource(resource) => format!("a {}", resource.address.kind.name()),
        }
    }

    pub fn mismatch(&self, wanted: &str) -> String {
        format!("must be {wanted}, not {}", self.describe())
    }

    pub fn text(&self) -> Checked<Rc<str>> {
        match &self.data {
            Data::Text(text) => Ok(text.clone()),
            Data::Number(number) => Ok(number.to_string().into()),
            Data::Bool(flag) => Ok(flag.to_string().into()),
            _ => Err(self.mismatch("a string")),
        }
    }

    /// The text in a template, where a schema or table stands for its name in SQL.
    pub fn interpolated(&self) -> Checked<Rc<str>> {
        match &self.data {
            Data::Resource(resource) if let Some(name) = resource.sql_name() => Ok(name.into()),
            _ => self.text(),
        }
    }

    pub fn number(&self) -> Checked<Number> {
        match &self.data {
            Data::Number(number) => Ok(**number),
            Data::Text(text) => Number::parse(text).ok_or_else(|| "must be a number, such as 12 or 0.5".into()),
            _ => Err(self.mismatch("a number")),
        }
    }

    pub fn integer(&self) -> Checked<i64> {
        let integer = self.number()?.to_integer().and_then(|integer| integer.try_into().ok());
        integer.ok_or_else(|| "must be a whole number of at most 18 digits".into())
    }

    pub fn natural(&self) -> Checked<u64> {
        self.integer()?.try_into().map_err(|_| "must not be negative".into())
    }

    pub fn boolean(&self) -> Checked<bool> {
        match &self.data {
            Data::Bool(flag) => Ok(*flag),
            Data::Text(text) => text.parse().map_err(|_| "must be true or false".into()),
            _ => Err(self.mismatch("true or false")),
        }
    }

    pub fn resource(&self, kind: Kind) -> Checked<Rc<Resource>> {
        match &self.data {
            Data::Resource(resource) if resource.address.kind == kind => Ok(resource.clone()),
            _ => Err(self.mismatch(&format!("a reference such as {}.NAME", kind.name()))),
        }
    }

    /// The elements of a list or set. As with every way into a collection, they inherit its mark.
    pub fn items(&self) -> Checked<Vec<Self>> {
        match &self.data {
            Data::List(list) | Data::Set(list) => Ok(list.items.iter().map(|item| self.pass_mark(item)).collect()),
            _ => Err(self.mismatch("a list")),
        }
    }

    pub fn list_of<T>(&self, convert: impl Fn(&Self) -> Checked<T>) -> Checked<Vec<T>> {
        let convert = |(at, item)| convert(item).map_err(|problem| format!("has an element [{at}] that {problem}"));
        self.items()?.iter().enumerate().map(convert).collect()
    }

    pub fn entries(&self) -> Checked<Entries> {
        match &self.data {
            Data::Map(map) => Ok(map.items.iter().map(|(key, value)| (key.clone(), self.pass_mark(value))).collect()),
            _ => Err(self.mismatch("a map")),
        }
    }

    /// Keys and values, as `for` visits them.
    pub fn elements(&self) -> Checked<Vec<(Self, Self)>> {
        let pair = |key: Self, value| (key.marked_if(self.marked), self.pass_mark(value));
        match &self.data {
            Data::List(list) => Ok(list.items.iter().enumerate().map(|(at, item)| pair(at.into(), item)).collect()),
            Data::Set(set) => Ok(set.items.iter().map(|item| pair(item.clone(), item)).collect()),
            Data::Map(map) => Ok(map.items.iter().map(|(key, value)| pair(key.clone().into(), value)).collect()),
            _ => Err(self.mismatch("a list, set or map")),
        }
    }

    pub fn pass_mark(&self, element: &Self) -> Self {
        element.clone().marked_if(self.marked)
    }
}
