//! The tables that a pipeline or a query reads.

use std::collections::HashMap;

use crate::model::{Address, Diagnostic, Project, Result, Table, did_you_mean};
use crate::sql::{Sql, TableName};

/// A table that SQL names.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Declared(Address),
    /// Not declared, but perhaps in the schema all the same.
    Live {
        schema: Address,
        name: String,
    },
}

#[derive(Clone, Default)]
pub struct Reads {
    /// `None` for `from`, whose sources are the members of one input.
    pub sql: Option<Sql>,
    pub sources: Vec<Source>,
    /// For each table that the SQL names, its place in `sources`.
    pub bound: Vec<usize>,
}

impl Reads {
    pub fn declared(&self) -> impl Iterator<Item = &Address> {
        self.sources
            .iter()
            .filter_map(|source| if let Source::Declared(address) = source { Some(address) } else { None })
    }
}

/// Finds tables by the names that SQL gives them.
pub struct Names<'a> {
    project: &'a Project,
    tables: HashMap<(&'a Address, String), Vec<&'a Table>>,
}

impl<'a> Names<'a> {
    pub fn new(project: &'a Project) -> Self {
        let mut tables = HashMap::<_, Vec<_>>::new();
        project
            .tables
            .values()
            .for_each(|table| tables.entry((&table.schema, table.name.to_lowercase())).or_default().push(table));
        Self { project, tables }
    }

    pub fn reads(&self, text: &str) -> Result<Reads> {
        let sql = Sql::parse(text)?;
        let mut reads = Reads::default();
        for name in sql.tables() {
            let source = self.source(name)?;
            reads.bound.push(reads.sources.iter().position(|known| *known == source).unwrap_or(reads.sources.len()));
            reads.sources.extend((!reads.sources.contains(&source)).then_some(source));
        }
        Ok(Reads { sql: Some(sql), ..reads })
    }

    fn source(&self, TableName { schema, name }: &TableName) -> Result<Source> {
        let schemas = || self.project.schemas.keys();
        let Some(label) = schema else {
            let namesake = self
                .project
                .tables
                .values()
                .find(|table| table.name.eq_ignore_ascii_case(name) || table.address.step.label == *name);
            let example = namesake
                .map(|table| format!(" Did you mean {}.{}?", table.schema.sql_name(), table.name))
                .unwrap_or_default();
            return Err(Diagnostic::error(
                "Unknown table",
                format!("\"{name}\" needs its schema: a table is written SCHEMA.NAME.{example}"),
            ));
        };
        let exact = schemas().find(|address| address.sql_name() == *label);
        let schema = exact
            .or_else(|| schemas().find(|address| address.sql_name().eq_ignore_ascii_case(label)))
            .ok_or_else(|| {
                let nearest = did_you_mean(label, schemas().map(Address::sql_name));
                Diagnostic::error("Unknown schema", format!("No schema is labelled \"{label}\".{nearest}"))
            })?;
        let alike = self.tables.get(&(schema, name.to_lowercase())).map(Vec::as_slice).unwrap_or_default();
        Ok(match alike.iter().find(|table| table.name == *name).or(alike.first().filter(|_| alike.len() == 1)) {
            Some(table) => Source::Declared(table.address.clone()),
            None => Source::Live { schema: schema.clone(), name: name.clone() },
        })
    }
}
