//! `CREATE TABLE`: a table of files, or a mapping of a database's table.

use serde_json::json;

use super::cursor::Cursor;
use super::formats::Storage;
use super::{Catalog, Column, Schema, Table, error, report_unused};
use crate::convert::draft::{Draft, Reference, TableBody};
use crate::convert::hcl::nested;
use crate::convert::marks;
use crate::model::{ColumnType, Result, Span};

const NESTED_TYPES: [&str; 3] = ["array", "map", "struct"];

#[derive(Default)]
struct Definition {
    columns: Vec<ColumnDefinition>,
    partitions: Vec<String>,
    primary_key: Vec<String>,
    comment: Option<String>,
    location: Option<String>,
    storage: Storage,
}

struct ColumnDefinition {
    column: Column,
    span: Span,
    is_required: bool,
    comment: Option<String>,
}

impl Catalog {
    pub(super) fn create_table(&mut self, cursor: &mut Cursor, is_external: bool, draft: &mut Draft) -> Result<()> {
        cursor.takes("IF NOT EXISTS");
        let (span, (schema_name, name)) = (cursor.span(), cursor.table_name()?);
        let words = cursor.rest().iter().map(|lexeme| lexeme.token.to_string().to_lowercase()).collect();
        let mut definition = Definition::read(cursor)?;
        let schema_name = schema_name.or(self.current.clone());
        let schema = schema_name.as_ref().map_or(Ok(Schema::default()), |name| self.schema(name, &span).cloned())?;
        let known = self.table(schema_name.as_deref(), &name);
        if let Some(known) = known {
            let twice =
                || error("Table created twice", &format!("{name} was created above in another way. Keep one."), &span);
            return if known.definition == words { Ok(()) } else { Err(twice()) };
        }
        let database = schema.reference.as_ref().filter(|_| schema.location.is_none());
        let reference = match database {
            Some(database) => definition.in_database(database, &schema, &name, is_external, &span, draft)?,
            None => definition.in_files(&schema, &name, &span, draft)?,
        };
        report_unused(definition.storage.properties, draft);
        let table = Table {
            reference,
            columns: definition.columns.into_iter().map(|it| it.column).collect(),
            partitions: definition.partitions,
            is_mapping: database.is_some(),
            definition: words,
        };
        self.tables.insert((schema_name.unwrap_or_default().to_lowercase(), name.to_lowercase()), table);
        Ok(())
    }
}

impl Definition {
    fn read(cursor: &mut Cursor) -> Result<Self> {
        let mut definition = Self::default();
        if cursor.sees("(") {
            cursor.list(|cursor| definition.read_item(cursor))?;
        }
        loop {
            if cursor.takes("COMMENT") {
                cursor.takes("=");
                definition.comment = Some(cursor.string()?);
            } else if cursor.takes("PARTITIONED BY") {
                let stored = definition.columns.len();
                cursor.list(|cursor| definition.read_item(cursor))?;
                definition.partitions = definition.columns[stored..].iter().map(|it| it.column.name.clone()).collect();
            } else if cursor.takes("LOCATION") {
                definition.location = Some(cursor.string()?);
            } else if !definition.storage.read_clause(cursor)? {
                return cursor.expect_end().map(|()| definition);
            }
        }
    }

    fn read_item(&mut self, cursor: &mut Cursor) -> Result<()> {
        if cursor.takes("PRIMARY KEY") {
            self.primary_key = cursor.list(Cursor::word)?;
            return Ok(());
        }
        let (span, name) = (cursor.span(), cursor.word()?);
        if marks::has_marks(&name) {
            return Err(error(
                "Value is needed",
                "A column's name cannot be a variable. Give it a value with -p.",
                &span,
            ));
        }
        let column = Column { real_name: name.clone(), name, type_name: type_name(cursor)? };
        let mut column = ColumnDefinition { column, span, is_required: false, comment: None };
        loop {
            if cursor.takes("NOT NULL") {
                column.is_required = true;
            } else if cursor.takes("COMMENT") {
                column.comment = Some(cursor.string()?);
            } else if cursor.takes("PRIMARY KEY") {
                self.primary_key = vec![column.column.name.clone()];
            } else if !(cursor.takes("NULL") || cursor.takes("DEFAULT NULL")) {
                self.columns.push(column);
                return Ok(());
            }
        }
    }

    fn in_files(&mut self, schema: &Schema, name: &str, span: &Span, draft: &mut Draft) -> Result<Reference> {
        let (schema, location) = schema.place_of(name, self.location.as_deref(), span, draft)?;
        let (format, holds_nested_values) = self.storage.format()?;
        let mut blocks = vec![format];
        for definition in &mut self.columns {
            let Column { name, type_name, .. } = &mut definition.column;
            if NESTED_TYPES.contains(&type_name.as_str()) && holds_nested_values {
                *type_name = "json".to_owned();
            }
            if ColumnType::portable(type_name).is_none() {
                let detail = format!(
                    "{name} is of the type {type_name}, which these files cannot have here. Declare it as string."
                );
                return Err(error("Unsupported type", &detail, &definition.span));
            }
            blocks.push(definition.block(true));
        }
        let settings = json!({
            "location": location,
            "partition_by": self.partitions,
            "primary_key": self.real_key(),
            "comment": self.comment,
        });
        Ok(draft.table(&schema, name, TableBody { name: Some(name.to_owned()), settings, blocks }, span))
    }

    fn in_database(
        &mut self,
        home: &Reference,
        schema: &Schema,
        name: &str,
        is_external: bool,
        span: &Span,
        draft: &mut Draft,
    ) -> Result<Reference> {
        if self.location.is_some() || !self.partitions.is_empty() || self.storage.is_stated() {
            let detail = format!(
                "{name} is in a database, so it has no LOCATION, partitions or file format. Name its schema, or put USE before it."
            );
            return Err(error("Clauses do not fit the schema", &detail, span));
        }
        let mut real_name = name.to_owned();
        if let Some((mapping, place)) = self.storage.properties.remove("table_mapping") {
            let (database, table) = mapping.split_once(',').unwrap_or(("", &mapping));
            let url = schema.settings["url"].as_str().and_then(|url| url.split('?').next()).unwrap_or_default();
            if !(database.trim().is_empty() || url.ends_with(&format!("/{}", database.trim()))) {
                let detail =
                    format!("The schema's location does not lead to the database {database}. Create a schema for it.");
                return Err(error("Unsupported mapping", &detail, &place));
            }
            real_name = table.trim().to_owned();
        }
        if let Some((mapping, place)) = self.storage.properties.remove("column_mapping") {
            for pair in mapping.split(';').filter(|pair| !pair.trim().is_empty()) {
                let (own, real) = pair.split_once(',').unwrap_or_default();
                let found = self.columns.iter_mut().find(|it| it.column.name.eq_ignore_ascii_case(own.trim()));
                let detail = format!(
                    "{:?} is no pair of a declared column and the database's. Write 'own,theirs; own,theirs'.",
                    pair.trim()
                );
                found.ok_or_else(|| error("Invalid mapping", &detail, &place))?.column.real_name =
                    real.trim().to_owned();
            }
        }
        // A mapping's key and NOT NULL are only hints to DLA, and the database has its own.
        let settings = match is_external {
            true => json!({ "external": true }),
            false => json!({ "primary_key": self.real_key(), "comment": self.comment }),
        };
        let blocks = self.columns.iter().map(|column| column.block(!is_external)).collect();
        Ok(draft.database_table(home, name, TableBody { name: Some(real_name), settings, blocks }, span))
    }

    fn real_key(&self) -> Vec<&String> {
        let real = |name| {
            let column = self.columns.iter().map(|it| &it.column).find(|it| it.name.eq_ignore_ascii_case(name));
            column.map(|column| &column.real_name)
        };
        self.primary_key.iter().map(|name| real(name).unwrap_or(name)).collect()
    }
}

impl ColumnDefinition {
    fn block(&self, is_binding: bool) -> String {
        let settings = json!({
            "type": self.column.type_name,
            "nullable": (self.is_required && is_binding).then_some(false),
            "comment": self.comment,
        });
        nested("column", &self.column.real_name, &settings)
    }
}

fn type_name(cursor: &mut Cursor) -> Result<String> {
    let base = cursor.word()?.to_lowercase();
    cursor.takes("PRECISION");
    if NESTED_TYPES.contains(&base.as_str()) {
        return cursor.skip_type_arguments().map(|()| base);
    }
    let sizes = if cursor.sees("(") { cursor.list(Cursor::value)? } else { Vec::new() };
    let sign = if cursor.takes("UNSIGNED") { " unsigned" } else { "" };
    let name = match (base.as_str(), &sizes[..]) {
        ("varchar" | "char", []) => "string".to_owned(),
        ("varbinary", []) => "binary".to_owned(),
        ("real", []) => "float".to_owned(),
        // Hive's timestamp has no zone.
        ("timestamp", _) => "datetime".to_owned(),
        ("decimal" | "numeric", []) => "decimal(10,0)".to_owned(),
        ("tinyint" | "smallint" | "int" | "integer" | "bigint", _) | (_, []) => base,
        _ => format!("{base}({})", sizes.join(",")),
    };
    Ok(name + sign)
}
