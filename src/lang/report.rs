//! What a load finds besides its result: problems and secrets.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};

use super::value::{Data, Value};
use crate::model::{Diagnostic, Diagnostics, Secret};

#[derive(Default)]
pub struct Report {
    diagnostics: RefCell<Diagnostics>,
    seen: RefCell<HashSet<String>>,
    /// The instance being evaluated, when a place in a file does not say which it is.
    subject: RefCell<Option<String>>,
    secrets: RefCell<BTreeSet<String>>,
}

impl Report {
    /// Records a problem once, however many instances of a block share it.
    pub fn add(&self, mut diagnostic: Diagnostic) {
        let place = diagnostic.span.as_ref().map(|span| (&span.file.name, span.range.start));
        if self.seen.borrow_mut().insert(format!("{place:?}{diagnostic}")) {
            if let Some(subject) = &*self.subject.borrow() {
                diagnostic.detail = format!("In {subject}: {}", diagnostic.detail);
            }
            self.diagnostics.borrow_mut().push(diagnostic);
        }
    }

    pub fn about<T>(&self, subject: Option<String>, work: impl FnOnce() -> T) -> T {
        let outer = self.subject.replace(subject);
        let result = work();
        self.subject.replace(outer);
        result
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.borrow().has_errors()
    }

    /// The warnings, or everything if there is an error.
    pub fn finish(&self) -> Result<Diagnostics, Diagnostics> {
        let diagnostics = Diagnostics(self.diagnostics.take().sorted());
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok(diagnostics) }
    }

    pub fn hide_text(&self, text: &str) {
        if !text.is_empty() {
            self.secrets.borrow_mut().insert(text.to_owned());
        }
    }

    /// Remembers the sensitive strings and numbers in `value`.
    pub fn hide(&self, value: &Value) {
        match &value.data {
            _ if !value.is_sensitive() => {}
            Data::Text(text) => self.hide_text(text),
            Data::Number(number) => self.hide_text(&number.to_string()),
            _ => value.elements().iter().flatten().for_each(|(_, element)| self.hide(element)),
        }
    }

    pub fn secrets(&self) -> Vec<Secret> {
        self.secrets.take().into_iter().map(Secret::new).collect()
    }
}
