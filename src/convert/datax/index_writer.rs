//! `elasticsearchwriter`: its login, its index and how it writes. Its columns are in `index_columns`.

use serde_json::{Map, Value, json};

use super::context::Context;
use super::entry::{Entry, Object};
use super::index_columns::Document;
use super::json::Json;
use super::targets::Target;
use crate::convert::draft::{Reference, TableBody};
use crate::convert::hcl::nested;
use crate::model::{Result, TableShape};
use crate::stores::elasticsearch::ID_COLUMN;

const KEYS: &str = "endpoint index username password accessId accessKey column actionType truncate cleanup settings \
    splitter fieldDelimiter primaryKeyInfo enableWriteNull dynamic dstDynamic type indexType aliasMode version";
const TUNING: &str = "batchSize trySize tryInterval timeout masterTimeout discovery discoveryFilter compress \
    compression multiThread esVersion retryTimes sleepTimeInMilliSecond ignoreParseError";
const REFUSED: &str = "alias versioning deleteBy esPartitionColumn enableRedundantColumn ignoreWriteError";
/// As in DataX, an index that is dropped hands these on to the new one.
const INHERITED_SETTINGS: [&str; 2] = ["number_of_shards", "number_of_replicas"];

pub struct IndexTarget<'a> {
    pub table: Reference,
    pub document: Document<'a>,
    /// As attributes of a pipeline.
    pub delivery: Value,
    /// The key that has the job drop the index and create it again.
    pub truncate: Option<Entry<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Index,
    Create,
    Update,
}

pub fn write<'a>(parameter: Entry<'a>, context: &mut Context) -> Result<Target<'a>> {
    let writer = parameter.object(&[KEYS, TUNING, REFUSED, "urlParams"])?;
    writer.refuse(REFUSED, "Remove it.")?;
    if let Some(entry) = writer.get("urlParams").filter(|entry| !members(*entry).is_empty()) {
        return Err(entry.unsupported("Syncform has no urlParams. Set the index's default_pipeline, or remove it."));
    }
    writer.pass_over("dstDynamic", "Syncform leaves the mapping's dynamic as it is");
    let document = Document::read(writer)?;
    let action = action(writer, &document)?;
    let truncate = writer.get("truncate").or(writer.get("cleanup"));
    let truncate = if truncate.map(Entry::flag).transpose()? == Some(true) { truncate } else { None };

    let (name, live) = (writer.require("index")?, context.live.service_target.as_ref());
    let kept = live.filter(|_| truncate.is_none() || context.staging.is_none());
    let mut columns = document.columns();
    for (name, type_name) in columns.iter_mut().filter(|(_, type_name)| !type_name.ends_with("[]")) {
        if let Some(field) = kept.and_then(|live| live.column(name)) {
            type_name.clone_from(&field.type_name);
        }
    }
    let has_every_field =
        |live: &TableShape| columns.iter().all(|(name, _)| name == ID_COLUMN || live.column(name).is_some());
    let settings = json!({
        "external": kept.is_some_and(has_every_field).then_some(true),
        "primary_key": document.has_id().then_some([ID_COLUMN]),
        // As in DataX, settings are only for an index that the job creates.
        "options": if kept.is_some() { Map::new() } else { options(writer, live)? },
    });
    let blocks =
        columns.iter().map(|(name, type_name)| nested("column", name, &json!({ "type": type_name }))).collect();
    let body = TableBody { name: Some(name.text()?.trim().to_owned()), settings, blocks };
    let schema = schema(writer, context)?;
    let table = context.draft.database_table(&schema, name.text()?.trim(), body, &name.span());
    let delivery = json!({ "mode": (document.has_id() && action != Action::Create).then_some("upsert") });
    Ok(Target::Index(IndexTarget { table, document, delivery, truncate }))
}

fn schema(writer: Object, context: &mut Context) -> Result<Reference> {
    let endpoint = writer.require("endpoint")?;
    let url = endpoint.text()?.trim();
    let either = |key, older| writer.get(key).or(writer.get(older)).map(Entry::text).transpose();
    let (user, password) = (either("username", "accessId")?, either("password", "accessKey")?);
    let owner = format!("{}@{url}", user.unwrap_or_default());
    let settings = json!({
        "url": if url.contains('@') { context.draft.secret(&owner, "search_url", url) } else { url.to_owned() },
        "user": user,
        "password": password.map(|password| context.draft.secret(&owner, "search_password", password)),
        "time_zone": context.settings.zone,
    });
    Ok(context.draft.schema("elasticsearch", "search", &settings, &endpoint.span()))
}

fn action(writer: Object, document: &Document) -> Result<Action> {
    let choices = [("index", Action::Index), ("create", Action::Create), ("update", Action::Update)];
    let action = writer.read("actionType", |entry| entry.choice(&choices))?.unwrap_or(Action::Index);
    if action == Action::Update && !document.has_id() {
        let detail = "An update needs each document's id. Add a column of type id, or primaryKeyInfo.";
        return Err(writer.require("actionType")?.error("Missing key", detail));
    }
    match (writer.flag("enableWriteNull", true)?, action) {
        (true, _) => {}
        (false, Action::Update) => {
            let detail = "Syncform writes each NULL, which here would erase the stored value. Remove enableWriteNull.";
            return Err(writer.require("enableWriteNull")?.unsupported(detail));
        }
        (false, _) => writer.pass_over("enableWriteNull", "a NULL is written as null, which no search finds"),
    }
    Ok(action)
}

fn options(writer: Object, dropped: Option<&TableShape>) -> Result<Map<String, Value>> {
    let inherited = |name: &str| Some((name.to_owned(), json!(dropped?.options.get(name)?)));
    let mut options = INHERITED_SETTINGS.into_iter().filter_map(inherited).collect();
    match writer.get("settings") {
        Some(entry) if !matches!(entry.node.value, Json::Object(_)) => return Err(entry.invalid("an object in { }")),
        Some(entry) => flatten("", entry, &mut options)?,
        None => {}
    }
    Ok(options)
}

/// `{"index": {"analysis": {"a": ["b", "c"]}}}` is `analysis.a = "b,c"`.
fn flatten(path: &str, entry: Entry, options: &mut Map<String, Value>) -> Result<()> {
    match entry.node.value {
        Json::Null => {}
        Json::Object(_) => {
            for member in members(entry) {
                flatten(&format!("{path}.{}", member.key), member, options)?;
            }
        }
        Json::Scalar(_) | Json::List(_) => {
            let items = entry.list().into_iter().map(Entry::text).collect::<Result<Vec<_>>>()?;
            if matches!(entry.node.value, Json::List(_)) && items.iter().any(|item| item.contains(',')) {
                return Err(
                    entry.unsupported("An item of a list in settings cannot hold a comma. Create the index first.")
                );
            }
            let name = path.strip_prefix(".index.").unwrap_or(&path[1..]);
            options.insert(name.to_owned(), items.join(",").into());
        }
    }
    Ok(())
}

fn members(entry: Entry) -> Vec<Entry> {
    let Json::Object(members) = &entry.node.value else { return Vec::new() };
    members.iter().map(|member| Entry { key: &member.key, node: &member.node, ..entry }).collect()
}
