//! `txtfilereader` and `ossreader`.

use serde_json::json;

use super::context::Context;
use super::entry::{Entry, Object};
use super::rows::{Kind, Source};
use super::text_columns::{Layout, picked};
use super::{places, streams};
use crate::convert::draft::{Reference, TableBody};
use crate::convert::hcl::nested;
use crate::model::Result;

const KEYS: &str =
    "column fieldDelimiter encoding skipHeader compress nullFormat bufferSize csvReaderConfig fileFormat";
const OSS_KEYS: &str = "successOnNoObject blockSizeInByte enableInnerSplit balanceThreshold";
const CSV_KEYS: &str = "useTextQualifier textQualifier trimWhitespace skipEmptyRecords escapeMode useComments comment \
    delimiter recordDelimiter captureRawRecord safetySwitch";

/// A schema, a location in it, and the path that gave them.
type Place<'a> = (Reference, String, Entry<'a>);

pub fn read_files(parameter: Entry, width: Option<usize>, context: &mut Context) -> Result<Source> {
    let reader = parameter.object(&["path", KEYS])?;
    reader.require("path")?;
    let place = |entry: Entry<'_>| {
        let path = entry.text()?.trim();
        let (folder, rest) = if path.ends_with("..") { (path, "") } else { places::split(path) };
        Ok((places::folder(folder, entry, context), places::location(rest, entry)?))
    };
    let places = each_place(reader.items("path"), place)?;
    read(reader, places, width, false, context)
}

pub fn read_objects(parameter: Entry, width: Option<usize>, context: &mut Context) -> Result<Source> {
    let reader = parameter.object(&[places::BUCKET_KEYS, places::PROXY_KEYS, KEYS, OSS_KEYS])?;
    let schema = places::bucket(reader, context)?;
    reader.require("object")?;
    let place =
        |entry: Entry<'_>| Ok((schema.clone(), places::location(entry.text()?.trim_start_matches('/'), entry)?));
    let places = each_place(reader.items("object"), place)?;
    let allows_no_files = reader.flag("successOnNoObject", false)?;
    if allows_no_files && context.staging.is_none() {
        reader.pass_over("successOnNoObject", "in a project, a location that does not exist is an error");
    }
    read(reader, places, width, allows_no_files, context)
}

fn each_place<'a>(
    paths: Vec<Entry<'a>>,
    mut place: impl FnMut(Entry<'a>) -> Result<(Reference, String)>,
) -> Result<Vec<Place<'a>>> {
    let mut places = Vec::<Place>::new();
    for entry in paths {
        let (schema, location) = place(entry)?;
        if !places.iter().any(|known| known.0 == schema && known.1 == location) {
            places.push((schema, location, entry));
        }
    }
    Ok(places)
}

/// `width` is how many fields the writer takes, if it says.
fn read(
    reader: Object,
    places: Vec<Place>,
    width: Option<usize>,
    allows_no_files: bool,
    context: &mut Context,
) -> Result<Source> {
    let formats = [("csv", "csv"), ("text", "csv"), ("parquet", "parquet"), ("orc", "orc")];
    let kind = reader.read("fileFormat", |entry| entry.choice(&formats))?.unwrap_or("csv");
    let listed = reader.items("column");
    let takes_all = listed.is_empty() || listed.len() == 1 && listed[0].text().is_ok_and(|text| text.trim() == "*");
    let has_no_rows = context.live.empty_paths.len() == places.len();
    let mut layout = Layout::default();
    let (format, fields) = if kind == "csv" {
        let width = width.or(context.live.source.as_ref().map(|all| all.len().max(1))).or(has_no_rows.then_some(1));
        let fields = match takes_all {
            true => width.map(|width| (0..width).map(|index| layout.field(index, Kind::Text, None)).collect()),
            false => Some(layout.fields(&listed, reader, context)?),
        };
        (text_format(reader, !takes_all)?, fields)
    } else if has_no_rows {
        let width = if takes_all { width.unwrap_or(1) } else { listed.len() };
        (String::new(), Some((0..width).map(|index| layout.field(index, Kind::Text, None)).collect()))
    } else {
        let all = Source::whole(Vec::new(), context.live.source.as_deref()).fields;
        (nested("format", kind, &json!({})), if takes_all { all } else { picked(&listed, all, reader, context)? })
    };

    let (names, blocks) = layout.columns(has_no_rows);
    let name = format!("{}_source", context.name);
    let mut tables = Vec::new();
    if has_no_rows {
        // The job still runs, so that its hooks do and its target is emptied.
        let (schema, body) = (
            streams::schema(context, reader.entry),
            TableBody { name: None, settings: json!({ "rows": 0 }), blocks: blocks.clone() },
        );
        tables.push(context.draft.table(&schema, &name, body, &reader.entry.span()));
    }
    for (index, (schema, location, entry)) in places.into_iter().enumerate() {
        if !context.live.empty_paths.contains(&index) {
            let blocks = [std::slice::from_ref(&format), &blocks].concat();
            let body = TableBody { name: None, settings: json!({ "location": location }), blocks };
            tables.push(context.draft.table(&schema, &name, body, &entry.span()));
        }
    }
    let columns =
        if names.is_empty() { Source::whole(Vec::new(), context.live.source.as_deref()).columns } else { Some(names) };
    Ok(Source { tables, fields, columns, allows_no_files: Some(allows_no_files) })
}

fn text_format(reader: Object, ignores_further_fields: bool) -> Result<String> {
    let csv = reader.section("csvReaderConfig", &[CSV_KEYS])?;
    csv.refuse("useComments recordDelimiter", "Remove it, and prepare the files instead.")?;
    let is_quoted = csv.flag("useTextQualifier", true)?;
    let is_trimmed = csv.flag("trimWhitespace", true)?;
    if !csv.flag("skipEmptyRecords", true)? {
        csv.pass_over("skipEmptyRecords", "a blank line is never a row");
    }
    let delimiter = csv.written("delimiter").or(reader.written("fieldDelimiter")).map(Entry::text).transpose()?;
    let delimiter = match delimiter.filter(|text| !text.is_empty()).unwrap_or(",") {
        // Each line is then one field. No text holds this character.
        "\n" => "\u{ffff}",
        other => other,
    };
    let has_escape = csv.read("escapeMode", |entry| entry.choice(&[("1", false), ("2", true)]))?.unwrap_or(false);
    // A quote counts only at the start of a field, where no text has a NUL.
    let quote = if is_quoted { csv.read("textQualifier", Entry::text)? } else { Some("\0") };
    let settings = json!({
        "header": false,
        "lenient": true,
        "trim": is_trimmed.then_some(true),
        "ignore_extra_fields": ignores_further_fields.then_some(true),
        "delimiter": delimiter,
        "quote": quote.filter(|quote| *quote != "\""),
        "escape": has_escape.then_some("\\"),
        "null_text": reader.written_text("nullFormat")?,
        "skip_lines": reader.flag("skipHeader", false)?.then_some(1),
        "encoding": encoding(reader)?,
        "compression": compression(reader)?,
    });
    Ok(nested("format", "csv", &settings))
}

pub fn encoding<'a>(plugin: Object<'a>) -> Result<Option<&'a str>> {
    let name = plugin.read("encoding", Entry::text)?.map(str::trim);
    Ok(name.filter(|name| !["utf-8", "utf8"].contains(&name.to_lowercase().as_str())))
}

pub fn compression(plugin: Object) -> Result<Option<&'static str>> {
    let kinds = [("gzip", "gzip"), ("bzip2", "bzip2"), ("none", "none")];
    plugin.read("compress", |entry| {
        let detail = "Syncform reads and writes gzip and bzip2 here. Unpack the files, or pack them as one of those.";
        entry.supported_choice(&kinds, detail)
    })
}
