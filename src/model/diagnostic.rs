//! The one error type: what went wrong, where, and how to fix it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct SourceFile {
    /// The path as the user would type it, relative to the root module.
    pub name: String,
    pub text: String,
}

/// A byte range of a configuration file.
#[derive(Clone)]
pub struct Span {
    pub file: Arc<SourceFile>,
    pub range: Range<usize>,
}

impl Span {
    /// The line and column, both from 1, of a byte offset in this span's file.
    pub fn position(&self, offset: usize) -> (usize, usize) {
        let before = &self.file.text[..self.file.text.floor_char_boundary(offset)];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1)
    }

    pub fn line(&self) -> usize {
        self.position(self.range.start).0
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.name, self.line())
    }
}

/// Where a block and its attributes were written. Never part of a definition's identity.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// The block's first line, up to its opening brace.
    pub block: Option<Span>,
    /// Each attribute's name and expression. Of two with one name, the later counts.
    pub attributes: Vec<(&'static str, Span)>,
}

impl Site {
    /// The attribute's expression, or the block if the attribute is not written.
    pub fn of(&self, attribute: &str) -> Option<Span> {
        self.written(attribute).or(self.block.as_ref()).cloned()
    }

    pub fn written(&self, attribute: &str) -> Option<&Span> {
        self.attributes.iter().rfind(|(name, _)| *name == attribute).map(|(_, span)| span)
    }
}

impl PartialEq for Site {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Severity {
    Warning,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Warning => "Warning",
            Self::Error => "Error",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diagnostic {
    pub severity: Severity,
    /// A short fixed phrase, with no names in it.
    pub summary: String,
    /// Whole sentences: what happened and why, ending with the fix. Never a secret.
    pub detail: String,
    #[serde(skip)]
    pub span: Option<Span>,
}

impl Diagnostic {
    pub fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { severity: Severity::Error, summary: summary.into(), detail: detail.into(), span: None }
    }

    pub fn warning(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(summary, detail) }
    }

    /// Points at `span`, unless a more precise place is already set.
    pub fn at(mut self, span: impl Into<Option<Span>>) -> Self {
        self.span = self.span.or(span.into());
        self
    }

    fn place(&self) -> Option<(&str, usize)> {
        self.span.as_ref().map(|span| (span.file.name.as_str(), span.range.start))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.summary, self.detail)
    }
}

impl std::error::Error for Diagnostic {}

/// Every problem found in one pass.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    pub fn append(&mut self, other: impl Into<Self>) {
        self.0.extend(other.into().0);
    }

    /// The value, or `None` with its error recorded.
    pub fn keep<T, E: Into<Self>>(&mut self, result: Result<T, E>) -> Option<T> {
        result.map_err(|error| self.append(error)).ok()
    }

    pub fn has_errors(&self) -> bool {
        self.0.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// `value`, unless there is an error.
    pub fn into_result<T>(self, value: T) -> Result<T, Self> {
        if self.has_errors() { Err(self) } else { Ok(value) }
    }

    /// One problem of a failure, for a caller that can report only one.
    pub fn into_last(self) -> Diagnostic {
        self.sorted().pop().expect("a failure has a reason")
    }

    /// Warnings first, then in source order, each once.
    pub fn sorted(mut self) -> Vec<Diagnostic> {
        fn key(d: &Diagnostic) -> (Severity, Option<(&str, usize)>, &str, &str) {
            (d.severity, d.place(), &d.summary, &d.detail)
        }
        self.0.sort_by(|a, b| key(a).cmp(&key(b)));
        self.0.dedup_by(|a, b| key(a) == key(b));
        self.0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}
