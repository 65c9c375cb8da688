//! `datahubwriter`. As in DataX, the topic must exist, and the fields that the job does not list are NULL.

use serde_json::json;

use super::context::Context;
use super::databases;
use super::entry::{Entry, Object};
use super::places;
use super::rows::Field;
use super::targets::{DatabaseTarget, EmptyText, Target};
use crate::convert::draft::Reference;
use crate::model::{ColumnShape, Result};

const KEYS: &str = "endpoint accessId accessKey project topic column enableColumnConfig";
const TUNING: &str = "mode maxCommitSize maxRetryCount maxRetryTime retryInterval fatalErrors httpConfig";
const REFUSED: &str = "shardId";

pub struct TopicTarget<'a> {
    pub topic: Reference,
    writer: Object<'a>,
    /// `None` for all the fields of a topic that was not asked about.
    pub columns: Option<Vec<String>>,
}

pub fn write<'a>(parameter: Entry<'a>, context: &mut Context) -> Result<Target<'a>> {
    let writer = parameter.object(&[KEYS, TUNING, REFUSED])?;
    writer.refuse(REFUSED, "Remove it. To keep rows in order, convert the job and give the topic a primary_key.")?;
    let is_listed = writer.get("column").is_some() && writer.flag("enableColumnConfig", true)?;
    let listed = if is_listed { databases::listed_columns(writer)? } else { None };
    let name = |entry: Entry| {
        let name = entry.fixed()?.trim().to_owned();
        Ok(live_field(&name, context).map_or(name, |field| field.name.clone()))
    };
    let listed = listed.map(|listed| listed.into_iter().map(name).collect::<Result<Vec<_>>>()).transpose()?;
    let all =
        context.live.service_target.as_ref().map(|live| live.columns.iter().map(|field| field.name.clone()).collect());

    let (schema, topic) = (schema(writer, context)?, writer.require("topic")?);
    let topic = databases::external(&schema, topic.text()?.trim(), None, topic, context);
    Ok(Target::Topic(TopicTarget { topic, writer, columns: listed.or(all) }))
}

fn schema(writer: Object, context: &mut Context) -> Result<Reference> {
    let (project, [id, secret]) = (writer.require_text("project")?, places::keys(writer, "datahub", context)?);
    let settings = json!({
        "endpoint": writer.require_text("endpoint")?,
        "project": project,
        "access_key_id": id,
        "access_key_secret": secret,
        "time_zone": context.settings.zone,
    });
    Ok(context.draft.schema("datahub", project, &settings, &writer.require("endpoint")?.span()))
}

fn live_field<'a>(name: &str, context: &Context<'a>) -> Option<&'a ColumnShape> {
    context.live.service_target.as_ref()?.columns.iter().find(|field| field.name.eq_ignore_ascii_case(name))
}

impl TopicTarget<'_> {
    /// Spells the times that go into STRING fields as DataX does.
    pub fn arrange(self, fields: &mut Option<Vec<Field>>, context: &mut Context) -> Result<DatabaseTarget> {
        for (field, name) in fields.iter_mut().flatten().zip(self.columns.iter().flatten()) {
            if field.kind.is_temporal() && live_field(name, context).is_some_and(|field| field.type_name == "string") {
                context.spell(field, None, self.writer.entry)?;
            }
        }
        Ok(DatabaseTarget {
            tables: vec![(self.topic, json!({}).into())],
            columns: self.columns,
            empty_text: EmptyText::Kept,
        })
    }
}
