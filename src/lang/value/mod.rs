//! The values of expressions. Cloning one is cheap, and each knows its size and whether it holds a secret.

/// Derives the other comparisons from `Ord`.
macro_rules! ordered_by_cmp {
    ($name:ty) => {
        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                Some(self.cmp(other))
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.cmp(other).is_eq()
            }
        }

        impl Eq for $name {}
    };
}

mod json;
mod number;
mod reading;
mod resource;
mod types;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::rc::Rc;

pub use number::Number;
pub use resource::{Definition, Home, Resource};
pub use types::{Field, Type};

pub const MAX_BYTES: usize = 64 << 20;
pub const MAX_DEPTH: usize = 64;
/// What each value counts towards [`MAX_BYTES`], besides its text.
const VALUE_BYTES: usize = 16;

/// The error completes a sentence about the value, such as "must be a number, not a list".
pub type Checked<T> = Result<T, String>;

pub type Entries = BTreeMap<Rc<str>, Value>;

#[derive(Clone)]
pub struct Value {
    pub data: Data,
    /// Sensitive as a whole. An unmarked collection may still have marked elements.
    pub marked: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Data {
    Null,
    Bool(bool),
    Number(Rc<Number>),
    Text(Rc<str>),
    /// Also a tuple.
    List(Rc<Collection<Vec<Value>>>),
    /// Sorted, with no repeats.
    Set(Rc<Collection<Vec<Value>>>),
    /// Also an object.
    Map(Rc<Collection<Entries>>),
    Resource(Rc<Resource>),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Collection<T> {
    pub items: T,
    summary: Summary,
}

/// Facts about a value and all that is in it. They take no part in comparisons.
#[derive(Clone, Copy)]
struct Summary {
    bytes: usize,
    depth: usize,
    sensitive: bool,
    /// Holds a resource whose definition is not known.
    unknown: bool,
}

impl Summary {
    fn of<'v>(values: impl Iterator<Item = &'v Value>, key_bytes: usize) -> Self {
        let empty = Self { bytes: VALUE_BYTES + key_bytes, depth: 1, sensitive: false, unknown: false };
        values.map(Value::summary).fold(empty, |all, one| Self {
            bytes: all.bytes.saturating_add(one.bytes),
            depth: all.depth.max(one.depth + 1),
            sensitive: all.sensitive || one.sensitive,
            unknown: all.unknown || one.unknown,
        })
    }
}

impl Ord for Summary {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        self.data.cmp(&other.data)
    }
}

ordered_by_cmp!(Summary);
ordered_by_cmp!(Value);

impl Value {
    pub const NULL: Self = Self { data: Data::Null, marked: false };

    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        let items: Vec<Self> = items.into_iter().map(Into::into).collect();
        Data::List(Rc::new(Collection { summary: Summary::of(items.iter(), 0), items })).into()
    }

    /// The order of a set tells of its elements, so one secret marks it all.
    pub fn set(mut items: Vec<Self>) -> Self {
        let sensitive = items.iter().any(Self::is_sensitive);
        items.sort();
        items.dedup();
        Self::from(Data::Set(Rc::new(Collection { summary: Summary::of(items.iter(), 0), items }))).marked_if(sensitive)
    }

    pub fn map<K: Into<Rc<str>>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        let items: Entries = entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        let summary = Summary::of(items.values(), items.keys().map(|key| key.len()).sum());
        Data::Map(Rc::new(Collection { summary, items })).into()
    }

    pub fn marked_if(mut self, sensitive: bool) -> Self {
        self.marked |= sensitive;
        self
    }

    /// With no mark left at any depth.
    pub fn unmarked(&self) -> Self {
        match &self.data {
            _ if !self.is_sensitive() => self.clone(),
            Data::List(list) => Self::list(list.items.iter().map(Self::unmarked)),
            Data::Set(set) => Self::set(set.items.iter().map(Self::unmarked).collect()),
            Data::Map(map) => Self::map(map.items.iter().map(|(key, value)| (key.clone(), value.unmarked()))),
            data => data.clone().into(),
        }
    }

    fn summary(&self) -> Summary {
        let single = |bytes| Summary { bytes: VALUE_BYTES + bytes, depth: 0, sensitive: false, unknown: false };
        let summary = match &self.data {
            Data::List(list) | Data::Set(list) => list.summary,
            Data::Map(map) => map.summary,
            Data::Text(text) => single(text.len()),
            Data::Resource(resource) => Summary { unknown: resource.definition.is_none(), ..single(0) },
            _ => single(0),
        };
        Summary { sensitive: summary.sensitive || self.marked, ..summary }
    }

    /// Whether this or anything in it is marked.
    pub fn is_sensitive(&self) -> bool {
        self.summary().sensitive
    }

    pub fn has_unknowns(&self) -> bool {
        self.summary().unknown
    }

    /// The size when written out, however much of it is shared.
    pub fn bytes(&self) -> usize {
        self.summary().bytes
    }

    pub fn depth(&self) -> usize {
        self.summary().depth
    }

    /// The number of elements, if this is a collection.
    pub fn count(&self) -> Option<usize> {
        match &self.data {
            Data::List(list) | Data::Set(list) => Some(list.items.len()),
            Data::Map(map) => Some(map.items.len()),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        self.data == Data::Null
    }
}

macro_rules! value_from {
    ($($name:ident: $source:ty => $data:expr),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from($name: $source) -> Self {
                Self { data: $data, marked: false }
            }
        }
    )*};
}

value_from! {
    data: Data => data,
    flag: bool => Data::Bool(flag),
    number: Number => Data::Number(Rc::new(number)),
    count: usize => Data::Number(Rc::new((count as i128).into())),
    text: Rc<str> => Data::Text(text),
    text: &str => Data::Text(text.into()),
    text: String => Data::Text(text.into()),
    resource: Rc<Resource> => Data::Resource(resource),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::NULL, Into::into)
    }
}
