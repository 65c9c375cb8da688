//! Why an evaluation gives no value, and the limits on one that it gives.

use crate::lang::value::{MAX_BYTES, MAX_DEPTH, Value};
use crate::model::{Diagnostic, Span};

#[derive(Debug)]
pub enum Failure {
    /// It needs a variable that has no value, or something whose error is already reported.
    Unknown,
    Error(Box<Diagnostic>),
    /// An error that `try` and `can` do not hide.
    Fatal(Box<Diagnostic>),
}

pub type Eval<T = Value> = Result<T, Failure>;

impl Failure {
    pub fn error(summary: &str, detail: impl Into<String>) -> Self {
        Self::Error(Box::new(Diagnostic::error(summary, detail)))
    }

    pub fn at(mut self, span: Span) -> Self {
        if let Self::Error(diagnostic) | Self::Fatal(diagnostic) = &mut self {
            diagnostic.span.get_or_insert(span);
        }
        self
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Fatal(Box::new(diagnostic))
    }
}

/// Refuses a value before it is built.
pub fn check_bytes(bytes: usize) -> Eval<()> {
    if bytes <= MAX_BYTES {
        return Ok(());
    }
    let detail = format!("This value would be larger than {} MB. Build a smaller one.", MAX_BYTES >> 20);
    Err(Diagnostic::error("Value too large", detail).into())
}

pub fn bounded(value: Value) -> Eval {
    check_bytes(value.bytes())?;
    if value.depth() > MAX_DEPTH { Err(too_deep()) } else { Ok(value) }
}

pub fn too_deep() -> Failure {
    let detail = format!("This value has more than {MAX_DEPTH} levels of lists and maps. Make it flatter.");
    Diagnostic::error("Value nested too deeply", detail).into()
}

/// Collects results, going on past an unknown one so that a later error is still found.
pub fn all<T>(results: impl Iterator<Item = Eval<T>>) -> Eval<Vec<T>> {
    let (mut values, mut known) = (Vec::new(), true);
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(Failure::Unknown) => known = false,
            Err(failure) => return Err(failure),
        }
    }
    if known { Ok(values) } else { Err(Failure::Unknown) }
}

pub fn out_of_range() -> Failure {
    Failure::error("Number out of range", "This number needs more than 76 digits to be exact. Use a shorter one.")
}
