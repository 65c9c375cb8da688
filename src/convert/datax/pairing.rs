//! Joins a reader's fields to a writer's columns, by position.

use std::collections::BTreeSet;

use serde_json::json;

use super::context::{Context, needs_connection};
use super::entry::Entry;
use super::index_writer::IndexTarget;
use super::pipelines::Flow;
use super::rows::{self, Field, Kind};
use super::tablestore_writer::TablestoreTarget;
use super::targets::{DatabaseTarget, EmptyText, TextTarget};
use crate::convert::draft::TableBody;
use crate::convert::hcl::nested;
use crate::model::Result;

impl Flow<'_> {
    pub fn into_database(mut self, target: &DatabaseTarget, context: &mut Context) -> Result<()> {
        let names = target.columns.as_deref();
        self.check_width(names, "columns")?;
        self.null_empty_text(target, context);
        if names.is_none() && self.source.fields.is_none() {
            let detail = "Both sides say *, so columns pair by name, where DataX pairs them by position. If their order differs, add -connect.";
            self.place.warn("Columns are not known", detail);
        }
        let (sources, targets) = (&self.source.tables, &target.tables);
        if targets.len() > 1 && (targets.len() != sources.len() || self.source.allows_no_files.is_some()) {
            let detail = format!(
                "The writer has {} tables, so the reader needs as many tables, queries or stream channels: one for each.",
                targets.len()
            );
            return Err(self.place.error("Tables do not pair", detail));
        }
        for ((table, delivery), sources) in targets.iter().zip(sources.chunks(sources.len() / targets.len())) {
            self.pipeline(sources, table, names, delivery, context);
        }
        Ok(())
    }

    fn null_empty_text(&mut self, target: &DatabaseTarget, context: &Context) {
        let stored =
            |index: usize| Some(rows::find(context.live.target.as_ref()?, &target.columns.as_ref()?[index])?.1);
        for (index, field) in self.source.fields.iter_mut().flatten().enumerate() {
            if target.empty_text.is_null_in(stored(index)) {
                field.null_if_empty();
            }
        }
        let is_known = |fields: &Vec<Field>| fields.iter().all(|field| field.kind != Kind::Unknown);
        if target.empty_text == EmptyText::Null && !self.source.fields.as_ref().is_some_and(is_known) {
            let detail = "The reader does not say which columns are text, so empty text stays, where DataX makes it NULL. Add -connect, or set emptyAsNull to false.";
            self.place.warn("Columns are not known", detail);
        }
    }

    pub fn into_index(mut self, target: &IndexTarget, context: &mut Context) -> Result<()> {
        let IndexTarget { table, document, delivery, truncate } = target;
        if let Some(entry) = truncate.filter(|_| context.staging.is_none()) {
            let advice = "To drop and refill the index, apply with -replace and -allow-data-loss.";
            entry.warn("Key has no effect", format!("{} has no effect in a project. {advice}", entry.key));
        }
        self.check_count(document.width(), "columns")?;
        let fields = self.source.fields.as_ref();
        let fields =
            fields.ok_or_else(|| needs_connection(self.place, "The reader does not say which columns it has"))?;
        self.source.fields = Some(document.values(fields, context)?);
        let names: Vec<_> = document.columns().into_iter().map(|(name, _)| name).collect();
        self.check_width(Some(&names), "columns")?;
        self.pipeline(&self.source.tables, table, Some(&names), &delivery.clone().into(), context);
        Ok(())
    }

    pub fn into_tablestore(mut self, target: &TablestoreTarget, context: &mut Context) -> Result<()> {
        let names: Vec<_> = target.columns.iter().map(|(name, _)| name.clone()).collect();
        self.check_width(Some(&names), "columns, with those of its key")?;
        for (field, (_, type_name)) in self.source.fields.iter_mut().flatten().zip(&target.columns) {
            let may_be_time = field.kind.is_temporal() || field.kind == Kind::Unknown;
            if may_be_time && type_name == "string" {
                context.spell(field, None, self.place)?;
            }
        }
        self.pipeline(&self.source.tables, &target.table, Some(&names), &target.delivery, context);
        Ok(())
    }

    pub fn into_text(mut self, target: &TextTarget, context: &mut Context) -> Result<()> {
        self.check_width(target.header.as_deref(), "names in its header")?;
        let is_printed = target.settings["options"]["print"].is_null();
        match &mut self.source.fields {
            Some(fields) if is_printed => {
                fields.iter_mut().try_for_each(|field| spell(field, target, self.place, context))?
            }
            None if is_printed && (target.date_pattern.is_some() || context.has_unusual_patterns()) => {
                return Err(needs_connection(self.place, "The reader does not say which columns are dates"));
            }
            None if is_printed && self.source.allows_no_files.is_none() => {
                let detail = "The reader says *, so a timestamp is written with its offset, and bytes in a file as base64. For DataX's spelling, add -connect.";
                self.place.warn("Columns are not known", detail);
            }
            _ => {}
        }
        let numbered = |fields: &Vec<Field>| (0..fields.len()).map(|index| format!("c{index}")).collect();
        let names = target.header.clone().or_else(|| self.source.fields.as_ref().map(numbered));
        let mut blocks = Vec::from_iter(target.format.clone());
        // A text file does not name its columns, and only a query says in which order they come.
        let needs_columns = target.format.is_some() || self.source.tables.len() > 1;
        if let Some((fields, names)) = self.source.fields.as_ref().zip(names.as_ref()).filter(|_| needs_columns) {
            let type_name = |field: &Field| if field.kind == Kind::Bytes { "binary" } else { "string" };
            blocks.extend(
                names
                    .iter()
                    .zip(fields)
                    .map(|(name, field)| nested("column", name, &json!({ "type": type_name(field) }))),
            );
        }
        let body = TableBody { name: None, settings: target.settings.clone(), blocks };
        let table = context.draft.table(&target.schema, &format!("{}_target", context.name), body, &self.place.span());
        let delivery = json!({ "mode": target.replaces.then_some("replace") });
        self.pipeline(&self.source.tables, &table, names.as_deref(), &delivery.into(), context);
        Ok(())
    }

    fn check_width(&self, names: Option<&[String]>, what: &str) -> Result<()> {
        let mut seen = BTreeSet::new();
        if let Some(name) = names.into_iter().flatten().find(|name| !seen.insert(name.to_lowercase())) {
            return Err(self
                .place
                .error("Columns do not pair", format!("The writer names {name} twice. Name it once.")));
        }
        names.map_or(Ok(()), |names| self.check_count(names.len(), what))
    }

    fn check_count(&self, count: usize, what: &str) -> Result<()> {
        let Some(given) = self.source.fields.as_ref().map(Vec::len).filter(|given| *given != count) else {
            return Ok(());
        };
        let detail = format!("The reader gives {given} columns and the writer has {count} {what}. Make them the same.");
        Err(self.place.error("Columns do not pair", detail))
    }
}

/// Makes text of a field that Syncform would spell in another way than DataX.
fn spell(field: &mut Field, target: &TextTarget, place: Entry, context: &mut Context) -> Result<()> {
    let differs = match field.kind {
        Kind::Unknown if target.encodes_bytes => {
            return Err(needs_connection(place, "The reader does not say which columns are bytes"));
        }
        Kind::Unknown | Kind::Instant => true,
        Kind::Bytes => target.format.is_some() && !target.encodes_bytes,
        Kind::Date | Kind::Time | Kind::DateTime => target.date_pattern.is_some() || context.has_unusual_patterns(),
        _ => false,
    };
    if differs {
        context.spell(field, target.date_pattern.as_deref(), place)?;
    }
    Ok(())
}
