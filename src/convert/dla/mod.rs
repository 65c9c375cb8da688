//! Data Lake Analytics and Hive SQL: schemas and tables become blocks, and each `INSERT` a pipeline.

mod cursor;
mod formats;
mod functions;
mod inserts;
mod operands;
mod operators;
mod ordering;
mod parsing;
mod patterns;
mod queries;
mod schemas;
mod tables;
mod times;

use std::collections::HashMap;

use super::draft::{Draft, Reference};
use super::marks;
use super::source::SourceText;
use crate::model::{Diagnostic, Result, Span, did_you_mean};
use cursor::{Cursor, Properties};
use inserts::Insert;

/// Statements that declare nothing and move no rows.
const LEFT_OUT: [(&str, &str); 8] = [
    ("SELECT", "`syncform query` runs a query"),
    ("SHOW", "`syncform show` lists what is declared"),
    ("DESC", "`syncform show` lists what is declared"),
    ("DESCRIBE", "`syncform show` lists what is declared"),
    ("MSCK", "partitions are found whenever a table is read"),
    ("ANALYZE", "Syncform keeps no statistics"),
    ("SET", "Syncform has no such settings"),
    ("DROP", "a project says what should exist"),
];

/// What the scripts have declared so far. As in Hive, names match in any case.
#[derive(Default)]
pub struct Catalog {
    schemas: HashMap<String, Schema>,
    tables: HashMap<(String, String), Table>,
    /// The schema that was last created or used.
    current: Option<String>,
    /// They wait for the last file, since any may declare their tables.
    inserts: Vec<Insert>,
}

#[derive(Clone, Default)]
struct Schema {
    /// `None` if it says nothing about where its tables are.
    reference: Option<Reference>,
    /// Of an `oss` schema.
    location: Option<String>,
    settings: serde_json::Value,
}

struct Table {
    reference: Reference,
    columns: Vec<Column>,
    partitions: Vec<String>,
    /// It may have more columns than are declared.
    is_mapping: bool,
    /// The statement's words, to tell a repeat from a rival.
    definition: Vec<String>,
}

struct Column {
    name: String,
    /// What the database calls it.
    real_name: String,
    type_name: String,
}

impl Catalog {
    pub fn read(&mut self, source: &SourceText, draft: &mut Draft) {
        for statement in draft.problems.keep(cursor::statements(source)).unwrap_or_default() {
            let outcome = self.statement(&mut Cursor::new(source, &statement), draft);
            draft.problems.keep(outcome);
        }
    }

    fn statement(&mut self, cursor: &mut Cursor, draft: &mut Draft) -> Result<()> {
        let span = cursor.span();
        if cursor.takes("CREATE DATABASE") || cursor.takes("CREATE SCHEMA") {
            self.create_schema(cursor, draft)
        } else if cursor.takes("CREATE EXTERNAL TABLE") {
            self.create_table(cursor, true, draft)
        } else if cursor.takes("CREATE TABLE") {
            self.create_table(cursor, false, draft)
        } else if cursor.takes("USE") {
            self.current = Some(cursor.word()?.to_lowercase());
            cursor.expect_end()
        } else if cursor.takes("INSERT") {
            Insert::read(cursor, self.current.clone()).map(|insert| self.inserts.push(insert))
        } else if let Some((verb, reason)) = LEFT_OUT.iter().find(|(verb, _)| cursor.sees(verb)) {
            draft.problems.push(
                Diagnostic::warning("Statement left out", format!("{verb} is not converted: {reason}.")).at(span),
            );
            Ok(())
        } else {
            let detail = "Only CREATE SCHEMA, CREATE TABLE, USE and INSERT are converted. Remove this statement, and say the same in the HCL.";
            Err(Diagnostic::error("Unsupported statement", detail).at(span))
        }
    }

    pub fn write_pipelines(&mut self, draft: &mut Draft) {
        for insert in std::mem::take(&mut self.inserts) {
            let outcome = insert.write(self, draft);
            draft.problems.keep(outcome);
        }
    }

    fn schema(&self, name: &str, span: &Span) -> Result<&Schema> {
        self.schemas.get(&name.to_lowercase()).ok_or_else(|| {
            let mut known: Vec<_> = self.schemas.keys().collect();
            known.sort();
            let detail = format!(
                "No statement so far creates the schema {name}.{} Give the file that does first.",
                did_you_mean(name, known)
            );
            error("Unknown schema", &detail, span)
        })
    }

    fn table(&self, schema: Option<&str>, name: &str) -> Option<&Table> {
        self.tables.get(&(schema.unwrap_or_default().to_lowercase(), name.to_lowercase()))
    }
}

fn error(summary: &str, detail: &str, span: &Span) -> Diagnostic {
    Diagnostic::error(summary, marks::as_written(detail)).at(span.clone())
}

/// Warns of the properties that nothing has taken.
fn report_unused(properties: Properties, draft: &mut Draft) {
    for (key, (_, span)) in properties {
        let detail = format!(
            "Syncform has no counterpart to {}, so it has no effect. Check that the rows do not depend on it.",
            marks::as_written(&key)
        );
        draft.problems.push(Diagnostic::warning("Unknown property", detail).at(span));
    }
}
