//! What the plugins of one job share while it is translated.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::entry::Entry;
use super::rows::{Field, Kind};
use super::settings::Settings;
use crate::convert::draft::Draft;
use crate::convert::sql_text;
use crate::model::{Diagnostic, TableShape};

/// What the job's own systems have said. Without asking them, it is empty.
#[derive(Default)]
pub struct Live {
    /// Set from the moment that they are about to be asked.
    pub is_asked: bool,
    pub source: Option<Vec<(String, Kind)>>,
    pub target: Option<Vec<(String, Kind)>>,
    /// The target, if it is in a service and exists.
    pub service_target: Option<TableShape>,
    /// The places, among the reader's paths, of those that have nothing to read.
    pub empty_paths: BTreeSet<usize>,
    /// By their offsets in the job.
    pub failed_urls: BTreeSet<usize>,
}

/// What the plugins of one job work with.
pub struct Context<'a> {
    pub draft: &'a mut Draft,
    /// The job's name, which its blocks take.
    pub name: &'a str,
    pub settings: &'a Settings,
    pub live: &'a Live,
    /// Set when the job is run at once: the hidden folder that its files are first written to.
    pub staging: Option<&'a str>,
    pub params: Map<String, Value>,
    /// The offsets of the URLs in use that have another after them.
    pub urls_with_fallback: BTreeSet<usize>,
}

impl Context<'_> {
    pub fn literal(&mut self, text: &str) -> String {
        sql_text::bound_literal(text, &mut self.params)
    }

    /// The field's text as DataX spells it, with a date in `pattern` if there is one.
    pub fn text_of(&mut self, field: &Field, pattern: Option<&str>, place: Entry) -> Result<String, Diagnostic> {
        let patterns = &self.settings.patterns;
        let pattern = match field.kind {
            Kind::Text | Kind::Digits => return Ok(field.sql.clone()),
            Kind::Integer | Kind::Fraction | Kind::Boolean | Kind::Bytes => None,
            Kind::Date => pattern.or(patterns.date.as_deref()),
            Kind::Time => pattern.or(patterns.time.as_deref()),
            Kind::DateTime | Kind::Instant => pattern.or(patterns.datetime.as_deref()),
            Kind::Unknown if pattern.is_none() && self.has_unusual_patterns() => {
                return Err(needs_connection(place, "The patterns of common.column depend on each column's type"));
            }
            Kind::Unknown => pattern,
        };
        let pattern = pattern.map(|pattern| format!(", {}", sql_text::literal(pattern))).unwrap_or_default();
        Ok(format!("to_text({}, {}{pattern})", field.sql, self.literal(&self.settings.zone)))
    }

    /// Makes the field that text.
    pub fn spell(&mut self, field: &mut Field, pattern: Option<&str>, place: Entry) -> Result<(), Diagnostic> {
        *field = Field { sql: self.text_of(field, pattern, place)?, kind: Kind::Text };
        Ok(())
    }

    pub fn has_unusual_patterns(&self) -> bool {
        let patterns = &self.settings.patterns;
        patterns.datetime.is_some() || patterns.date.is_some() || patterns.time.is_some()
    }
}

/// `reason` is a sentence without its full stop.
pub fn needs_connection(place: Entry, reason: &str) -> Diagnostic {
    place.error("Columns are not known", format!("{reason}. Add -connect, so that the source can be asked."))
}
