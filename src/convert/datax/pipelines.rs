//! Writes the pipeline that carries a job's rows.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::context::Context;
use super::entry::Entry;
use super::rows::{Field, Source};
use super::targets::Delivery;
use crate::convert::draft::Reference;
use crate::convert::sql_text;

/// The rows that leave the transformers.
pub struct Flow<'a> {
    pub source: Source,
    pub conditions: Vec<String>,
    /// The writer's name, which the pipelines point at.
    pub place: Entry<'a>,
    pub is_generated: bool,
}

impl Flow<'_> {
    pub fn pipeline(
        &self,
        sources: &[Reference],
        to: &Reference,
        names: Option<&[String]>,
        delivery: &Delivery,
        context: &mut Context,
    ) {
        let Delivery { settings: delivery, remarks } = delivery;
        let condition = Some(self.conditions.join(" AND ")).filter(|condition| !condition.is_empty());
        let tables: Vec<_> = sources.iter().map(Reference::code).collect();
        let from = if let [only] = &tables[..] { json!(only) } else { json!(tables) };
        let input = match (&self.source.fields, &self.source.columns, names) {
            (None, _, None) => json!({ "from": from }),
            (Some(fields), Some(columns), Some(names)) if tables.len() > 1 => {
                let is_kept = |column: &&String| names.iter().any(|name| name.to_lowercase() == column.to_lowercase());
                let is_same =
                    |name: &String, field: &Field| columns.contains(name) && field.sql == sql_text::name(name);
                let computed = names.iter().zip(fields).filter(|(name, field)| !is_same(name, field));
                json!({
                    "from": from,
                    "columns": computed.map(|(name, field)| (name.clone(), json!(field.sql))).collect::<Map<_, _>>(),
                    "exclude_columns": columns.iter().filter(|column| !is_kept(column)).collect::<Vec<_>>(),
                    "where": condition,
                })
            }
            _ => json!({ "query": self.query(&tables, names.is_some(), condition), "to_columns": names }),
        };
        // In a project, a pattern that matches no file must not empty the target.
        let may_be_empty = context.staging.is_some() || self.source.allows_no_files.is_none();
        let allow_empty = (delivery["mode"] == "replace" && may_be_empty).then_some(true);
        let rest = json!({ "allow_empty": allow_empty, "params": context.params });
        let parts = [&json!({ "to": to.code() }), &input, delivery, &rest, &context.settings.limits];
        let settings: Map<_, _> = parts.into_iter().filter_map(Value::as_object).flat_map(Map::clone).collect();
        let pipeline = context.draft.pipeline(context.name, &settings.into(), &self.place.span());
        let appends = context.staging.is_none() && (delivery["mode"].is_null() || delivery["mode"] == "append");
        let loads_once = appends.then(|| ("Pipeline loads once", self.how_to_repeat(&pipeline, delivery)));
        for (summary, detail) in remarks.iter().chain(&loads_once) {
            context.draft.remark(&pipeline, summary, detail);
        }
    }

    /// The job loaded its input each time that it ran, which `append` does not.
    fn how_to_repeat(&self, pipeline: &Reference, delivery: &Value) -> String {
        let address = pipeline.address();
        let again = format!(
            "`run {address} -again` loads it all again, as the job did, and `apply -var … -replace={address}` does so for another value of a variable"
        );
        if self.source.allows_no_files.is_some() {
            return format!("This loads each file once, and a file that changes is an error. {again}.");
        }
        if self.is_generated {
            return format!("This writes its rows once. {again}.");
        }
        let regularly = match delivery["on_duplicate"].as_str() {
            Some("update" | "replace") => {
                "To follow changes by primary key, put mode = \"upsert\" in place of `on_duplicate`, with `from` and a `cursor` to read only those"
            }
            _ => "To load regularly, use `from` with a `cursor`, or a `schedule` with a `period`",
        };
        format!("This reads its source once, and plain `run` does not read it again. {again}. {regularly}.")
    }

    /// Unless the target's columns are named, outputs get names that it lacks, so that they pair by position.
    fn query(&self, tables: &[String], has_names: bool, condition: Option<String>) -> String {
        let mut seen = BTreeSet::new();
        let item = |(index, field): (usize, &Field)| match has_names && seen.insert(field.sql.to_lowercase()) {
            true => field.sql.clone(),
            false => format!("{} AS _{index}", field.sql),
        };
        let items = self
            .source
            .fields
            .as_ref()
            .map(|fields| fields.iter().enumerate().map(item).collect::<Vec<_>>().join(", "));
        let from = match tables {
            [only] => only.clone(),
            _ => format!("(SELECT * FROM {}) AS parts", tables.join(" UNION ALL SELECT * FROM ")),
        };
        let condition = condition.map(|condition| format!(" WHERE {condition}")).unwrap_or_default();
        format!("SELECT {} FROM {from}{condition}", items.as_deref().unwrap_or("*"))
    }
}
