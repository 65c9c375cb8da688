//! A project under construction, whose blocks remember where they came from. Its text may hold [`marks`].

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::hcl::{Document, attributes, block, comment};
use super::marks;
use crate::lang::quote;
use crate::model::{Diagnostic, Diagnostics, Result, Span};

/// Names a block that has been declared.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    kind: &'static str,
    pub label: String,
}

impl Reference {
    pub fn code(&self) -> String {
        marks::code(&self.address())
    }

    pub fn address(&self) -> String {
        format!("{}.{}", self.kind, self.label)
    }
}

/// What a `table` block says, apart from its schema.
#[derive(Default)]
pub struct TableBody {
    /// Set if SQL or a database knows the table by this name.
    pub name: Option<String>,
    pub settings: Value,
    pub blocks: Vec<String>,
}

struct Block {
    reference: Reference,
    text: String,
    origin: Span,
}

#[derive(Default)]
pub struct Draft {
    document: Document,
    blocks: Vec<Block>,
    /// By all that they say.
    schemas: HashMap<String, Reference>,
    /// The database of each schema that leads to one.
    databases: HashMap<String, String>,
    /// The labels of the schemas whose tables are topics.
    brokers: Vec<String>,
    /// By database and name, each with its schema.
    database_tables: HashMap<(String, String), (Reference, Reference)>,
    /// The variable that stands for each owner's secret.
    secrets: BTreeMap<(String, String), String>,
    sensitive: Vec<String>,
    pub problems: Diagnostics,
}

impl Draft {
    /// A sensitive variable in place of a secret. One owner's secret is asked for once.
    pub fn secret(&mut self, owner: &str, name: &str, value: &str) -> String {
        if let Some(variable) = marks::whole_variable(value).filter(|variable| !variable.is_bare) {
            self.sensitive.push(variable.name.to_owned());
            return value.to_owned();
        }
        let name = ascii_word(&marks::as_written(name));
        let known = self.secrets.entry((owner.to_owned(), marks::as_written(value)));
        let name = known.or_insert_with(|| self.document.label("variable", &name));
        marks::code(&format!("var.{name}"))
    }

    /// The attributes with which a schema of this name logs in to a database.
    pub fn login(&mut self, name: &str, url: &str, user: Option<&str>, password: Option<&str>) -> Value {
        let owner = format!("{}@{}", user.unwrap_or_default(), url.split('/').nth(2).unwrap_or(url));
        json!({
            "url": if holds_login(url) { self.secret(&owner, &format!("{name}_url"), url) } else { url.to_owned() },
            "user": user,
            "password": password.map(|password| self.secret(&owner, &format!("{name}_password"), password)),
        })
    }

    /// Each secret's variable and value.
    pub fn secrets(&self) -> impl Iterator<Item = (String, String)> {
        self.secrets.iter().map(|((_, value), name)| (name.clone(), value.clone()))
    }

    /// Schemas that say the same are one.
    pub fn schema(&mut self, kind: &str, name: &str, settings: &Value, origin: &Span) -> Reference {
        let identity = format!("{kind} {settings}");
        if let Some(known) = self.schemas.get(&identity) {
            return known.clone();
        }
        let schema = self.distinct_schema(kind, name, settings, origin);
        self.schemas.insert(identity, schema.clone());
        schema
    }

    pub fn distinct_schema(&mut self, kind: &str, name: &str, settings: &Value, origin: &Span) -> Reference {
        let schema = self.reference("schema", name);
        if let Some(url) = settings["url"].as_str() {
            let place = url.trim_start_matches("jdbc:").split('?').next().unwrap_or_default();
            self.databases.insert(schema.label.clone(), format!("{place} {}", settings["search_path"]));
        } else if let Some(container) = settings.get("instance").or(settings.get("project")) {
            self.databases.insert(schema.label.clone(), format!("{} {container}", settings["endpoint"]));
        }
        self.brokers.extend((kind == "datahub").then(|| schema.label.clone()));
        let text = block(&format!("schema {} {}", quote(kind), quote(&schema.label)), &attributes(settings));
        self.blocks.push(Block { reference: schema.clone(), text, origin: origin.clone() });
        schema
    }

    pub fn table(&mut self, schema: &Reference, name: &str, body: TableBody, origin: &Span) -> Reference {
        let table = self.reference(if self.brokers.contains(&schema.label) { "topic" } else { "table" }, name);
        self.blocks.push(table_block(&table, schema, body, origin));
        table
    }

    /// The block that declares a database's table already, and its schema.
    pub fn declared_table(&self, schema: &Reference, name: &str) -> Option<(Reference, Reference)> {
        self.database_tables.get(&self.table_identity(schema, name)).cloned()
    }

    /// A database's table has one block, however many jobs use it. The schema that is named last holds it.
    pub fn database_table(&mut self, schema: &Reference, name: &str, body: TableBody, origin: &Span) -> Reference {
        let real_name = body.name.clone().unwrap_or_default();
        let table = match self.declared_table(schema, &real_name) {
            None => self.table(schema, name, body, origin),
            Some((table, holder)) if holder == *schema => table,
            Some((table, holder)) => {
                let detail = format!(
                    "A table has one block, so schema.{} takes {} over from schema.{}. Check that its login and settings serve every pipeline that uses {}.",
                    schema.label,
                    marks::as_written(&real_name),
                    holder.label,
                    table.address()
                );
                self.problems.push(Diagnostic::warning("Table reached in two ways", detail).at(origin.clone()));
                self.blocks.retain(|block| block.reference != table);
                self.blocks.push(table_block(&table, schema, body, origin));
                table
            }
        };
        self.database_tables.insert(self.table_identity(schema, &real_name), (table.clone(), schema.clone()));
        table
    }

    fn table_identity(&self, schema: &Reference, name: &str) -> (String, String) {
        (self.databases.get(&schema.label).cloned().unwrap_or_default(), name.to_owned())
    }

    pub fn pipeline(&mut self, name: &str, settings: &Value, origin: &Span) -> Reference {
        let pipeline = self.reference("pipeline", name);
        let text = block(&format!("pipeline {}", quote(&pipeline.label)), &attributes(settings));
        self.blocks.push(Block { reference: pipeline.clone(), text, origin: origin.clone() });
        pipeline
    }

    /// Says something of a block in a comment above it, and in a warning.
    pub fn remark(&mut self, about: &Reference, summary: &str, detail: &str) {
        let Some(block) = self.blocks.iter_mut().rfind(|block| block.reference == *about) else { return };
        let detail = marks::as_written(detail);
        block.text.insert_str(0, &comment(&detail));
        self.problems.push(Diagnostic::warning(summary, detail).at(block.origin.clone()));
    }

    fn reference(&mut self, kind: &'static str, name: &str) -> Reference {
        let name = marks::replace_variables(name, |variable| variable.name.to_owned());
        Reference { kind, label: self.document.label(kind, &name) }
    }

    /// The text of each block in order, with its origin unless it is a variable.
    pub fn blocks(&self) -> Vec<(String, Option<Span>)> {
        let secrets = self.secrets.values().map(|name| (name.clone(), json!({ "sensitive": true })));
        let mut variables: BTreeMap<_, _> = secrets.collect();
        let mut blocks: Vec<_> = self.blocks.iter().collect();
        blocks.sort_by_key(|block| block.reference.kind != "schema");
        let mut expand = |block: &Block| {
            let text = marks::replace_variables(&block.text, |variable| {
                let name = ascii_word(variable.name);
                let settings = variables.entry(name.clone()).or_insert(json!({ "default": variable.as_written() }));
                if !variable.is_bare {
                    let is_secret = self.sensitive.iter().any(|name| name == variable.name);
                    *settings = if is_secret { json!({ "sensitive": true }) } else { json!({}) };
                }
                marks::code(&format!("var.{name}"))
            });
            (marks::expand_code(&text), Some(block.origin.clone()))
        };
        let resources: Vec<_> = blocks.into_iter().map(&mut expand).collect();
        let variable = |(name, settings): (&String, &Value)| {
            (block(&format!("variable {}", quote(name)), &attributes(settings)), None)
        };
        variables.iter().map(variable).chain(resources).collect()
    }

    pub fn finish(mut self) -> Result<String> {
        for (text, _) in self.blocks() {
            self.document.push(&text);
        }
        self.document.finish()
    }
}

fn table_block(table: &Reference, schema: &Reference, body: TableBody, origin: &Span) -> Block {
    let name = body.name.filter(|name| *name != table.label);
    let mut lines = attributes(&json!({ "schema": schema.code(), "name": name }));
    lines.extend(attributes(&body.settings));
    if !body.blocks.is_empty() {
        lines.push(String::new());
        lines.extend(body.blocks);
    }
    let text = block(&format!("{} {}", table.kind, quote(&table.label)), &lines);
    Block { reference: table.clone(), text, origin: origin.clone() }
}

pub fn holds_login(url: &str) -> bool {
    url.to_lowercase().contains("password=") || url.contains('@')
}

/// A name that a shell can set as `SYNCFORM_VAR_name`.
fn ascii_word(name: &str) -> String {
    let word = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if word.starts_with(|c: char| c.is_ascii_digit()) { format!("_{word}") } else { word }
}
