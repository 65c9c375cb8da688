//! Typed access to a job's JSON, with every complaint at its place.

use std::cell::RefCell;

use serde_json::{Value, json};

use super::json::{Json, Member, Node};
use crate::convert::marks;
use crate::convert::source::SourceText;
use crate::model::{Diagnostic, Diagnostics, Result, Span, did_you_mean};

/// What the entries of one reading share.
pub struct Reading<'a> {
    pub source: &'a SourceText,
    pub problems: RefCell<Diagnostics>,
}

/// A value, under its key or that of its list.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub key: &'a str,
    pub node: &'a Node,
    pub reading: &'a Reading<'a>,
}

#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub entry: Entry<'a>,
    members: &'a [Member],
}

/// A whole number, or HCL that computes one.
#[derive(Clone, PartialEq)]
pub enum Count {
    Known(u64),
    Computed(String),
}

impl Count {
    pub fn times(&self, other: &Self) -> Self {
        let code = |count: &Self| match count {
            Self::Known(number) => number.to_string(),
            Self::Computed(code) => code.clone(),
        };
        match (self, other) {
            (Self::Known(a), Self::Known(b)) => Self::Known(a.saturating_mul(*b)),
            (Self::Known(1), count) | (count, Self::Known(1)) => count.clone(),
            _ => Self::Computed(marks::code(&format!("{} * {}", code(self), code(other)))),
        }
    }

    pub fn value(&self) -> Value {
        match self {
            Self::Known(number) => json!(number),
            Self::Computed(code) => json!(code),
        }
    }
}

impl<'a> Entry<'a> {
    pub fn span(self) -> Span {
        self.reading.source.span(self.node.range.clone())
    }

    pub fn error(self, summary: &str, detail: impl AsRef<str>) -> Diagnostic {
        Diagnostic::error(summary, marks::as_written(detail.as_ref())).at(self.span())
    }

    pub fn warn(self, summary: &str, detail: impl AsRef<str>) {
        let warning = Diagnostic::warning(summary, marks::as_written(detail.as_ref())).at(self.span());
        self.reading.problems.borrow_mut().push(warning);
    }

    /// `rule` continues "KEY must be".
    pub fn invalid(self, rule: &str) -> Diagnostic {
        self.error("Invalid value", format!("{} must be {rule}.", self.key))
    }

    /// For what DataX does and Syncform does not.
    pub fn unsupported(self, detail: &str) -> Diagnostic {
        self.error("Unsupported setting", detail)
    }

    /// May hold variables.
    pub fn text(self) -> Result<&'a str> {
        match &self.node.value {
            Json::Scalar(text) => Ok(text),
            _ => Err(self.invalid("a single value")),
        }
    }

    /// Text that decides which blocks are written, and so cannot wait for a variable.
    pub fn fixed(self) -> Result<String> {
        let text = self.text()?;
        match marks::variables(text).find(|variable| !variable.is_bare) {
            None => Ok(marks::as_written(text)),
            Some(variable) => Err(self.error(
                "Value is needed",
                format!("{} cannot be a variable in HCL. Give it a value with -p \"-D{}=…\".", self.key, variable.name),
            )),
        }
    }

    pub fn flag(self) -> Result<bool> {
        self.choice(&[("true", true), ("false", false)])
    }

    pub fn integer(self) -> Result<i64> {
        self.fixed()?.trim().parse().map_err(|_| self.invalid("a whole number"))
    }

    pub fn natural(self) -> Result<u64> {
        self.integer()?.try_into().map_err(|_| self.invalid("0 or more"))
    }

    pub fn count(self) -> Result<Count> {
        let text = self.text()?;
        if marks::whole_variable(text).is_some() {
            Ok(Count::Computed(text.into()))
        } else {
            self.natural().map(Count::Known)
        }
    }

    /// In any case.
    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.fixed()?;
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
        chosen.map(|(_, choice)| *choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            self.invalid(&format!("one of {}", names.join(", ")))
        })
    }

    /// The same, where DataX has further choices, to which `detail` is the answer.
    pub fn supported_choice<T: Copy>(self, choices: &[(&str, T)], detail: &str) -> Result<T> {
        self.fixed()?;
        self.choice(choices).map_err(|_| self.unsupported(detail))
    }

    /// A single value is a list of one.
    pub fn list(self) -> Vec<Self> {
        match &self.node.value {
            Json::List(items) => items.iter().map(|node| Self { node, ..self }).collect(),
            _ => vec![self],
        }
    }

    /// Templates leave `""` and `[]` for what is not needed.
    pub fn is_blank(self) -> bool {
        match &self.node.value {
            Json::Null => true,
            Json::Scalar(text) => text.trim().is_empty(),
            Json::List(_) => self.list().into_iter().all(Self::is_blank),
            Json::Object(_) => false,
        }
    }

    /// Warns of each key that is not among the words of `known`.
    pub fn object(self, known: &[&str]) -> Result<Object<'a>> {
        let Json::Object(members) = &self.node.value else { return Err(self.invalid("an object in { }")) };
        let known = || known.iter().flat_map(|words| words.split_whitespace());
        for Member { key, key_range, .. } in members.iter().filter(|member| !known().any(|key| key == member.key)) {
            let detail =
                format!("\"{key}\" means nothing in {}, so it has no effect.{}", self.key, did_you_mean(key, known()));
            let warning = Diagnostic::warning("Unknown key", detail).at(self.reading.source.span(key_range.clone()));
            self.reading.problems.borrow_mut().push(warning);
        }
        Ok(Object { entry: self, members })
    }
}

impl<'a> Object<'a> {
    /// For a key whose value may be blank, such as a delimiter.
    pub fn written(self, key: &str) -> Option<Entry<'a>> {
        let member =
            self.members.iter().find(|member| member.key == key && !matches!(member.node.value, Json::Null))?;
        Some(Entry { key: &member.key, node: &member.node, ..self.entry })
    }

    pub fn get(self, key: &str) -> Option<Entry<'a>> {
        self.written(key).filter(|entry| !entry.is_blank())
    }

    pub fn require(self, key: &str) -> Result<Entry<'a>> {
        self.get(key).ok_or_else(|| {
            let place = self.written(key).unwrap_or(self.entry);
            place.error("Missing key", format!("{} needs a value for \"{key}\". Add one.", self.entry.key))
        })
    }

    /// Without the blanks around it.
    pub fn require_text(self, key: &str) -> Result<&'a str> {
        Ok(self.require(key)?.text()?.trim())
    }

    /// Text in which blanks count.
    pub fn written_text(self, key: &str) -> Result<Option<&'a str>> {
        self.written(key).map(Entry::text).transpose()
    }

    pub fn read<T>(self, key: &str, read: impl FnOnce(Entry<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    pub fn flag(self, key: &str, default: bool) -> Result<bool> {
        Ok(self.read(key, Entry::flag)?.unwrap_or(default))
    }

    /// The items of a list that are not blank.
    pub fn items(self, key: &str) -> Vec<Entry<'a>> {
        self.get(key).into_iter().flat_map(Entry::list).filter(|item| !item.is_blank()).collect()
    }

    /// An object inside this one, which is empty if it is not there.
    pub fn section(self, key: &str, known: &[&str]) -> Result<Self> {
        self.get(key).map_or(Ok(Self { members: &[], ..self }), |entry| entry.object(known))
    }

    /// Refuses each of these keys, unless it is blank or `false`.
    pub fn refuse(self, keys: &str, advice: &str) -> Result<()> {
        let mut set = keys.split_whitespace().filter_map(|key| self.get(key));
        let first = set.find(|entry| !matches!(entry.flag(), Ok(false)));
        first.map_or(Ok(()), |entry| Err(entry.unsupported(&format!("Syncform has no {}. {advice}", entry.key))))
    }

    /// Warns that each of these keys has no effect.
    pub fn pass_over(self, keys: &str, reason: &str) {
        for entry in keys.split_whitespace().filter_map(|key| self.get(key)) {
            entry.warn("Key has no effect", format!("{} has no effect: {reason}. Remove it.", entry.key));
        }
    }
}
