//! `txtfilewriter` and `osswriter`.

use serde_json::json;

use super::context::Context;
use super::entry::{Entry, Object};
use super::output::{Clash, Naming, Output};
use super::places;
use super::settings::date_pattern;
use super::targets::{Target, TextTarget};
use super::text_readers::{compression, encoding};
use crate::convert::draft::Reference;
use crate::convert::hcl::nested;
use crate::model::Result;

const KEYS: &str = "writeMode fileFormat fieldDelimiter lineDelimiter nullFormat encoding compress header dateFormat \
    format byteEncoding csvWriterConfig table quoteChar commitSize suffix maxFileSize";
const OSS_KEYS: &str = "blockSizeInMB writeSingleObject generateEmptyFile encrypt syncMode truncateMode";
const CLASHES: [(&str, Clash); 3] =
    [("truncate", Clash::Remove), ("append", Clash::Keep), ("nonConflict", Clash::Fail)];
/// DataX's default for a bucket. In a folder it has no limit.
const LARGEST_FILE: &str = "100000MB";

/// A schema, and what the paths of a job's files start with in it.
pub struct Prefix {
    schema: Reference,
    path: String,
}

impl Prefix {
    /// A project writes into a folder of the prefix's name. A run writes into a hidden one, and renames its files.
    pub fn target(self, naming: Naming, clash: Clash, context: &Context) -> TextTarget {
        let Some(staging) = context.staging else {
            let location = Some(self.path.trim_end_matches('/')).filter(|path| !path.is_empty()).unwrap_or(".");
            let target = TextTarget::new(self.schema, json!({ "location": format!("{location}/") }));
            return TextTarget { replaces: clash == Clash::Remove, ..target };
        };
        let folder = &self.path[..self.path.rfind('/').map_or(0, |slash| slash + 1)];
        let (folder, staging) = (folder.to_owned(), format!("{folder}{staging}"));
        let target = TextTarget::new(self.schema, json!({ "location": staging, "max_file_size": LARGEST_FILE }));
        let output = Output { folder, staging, prefix: self.path, naming, clash, leaves_empty_file: true };
        // Only `replace` commits once, whatever the number of source files.
        TextTarget { replaces: true, output: Some(output), ..target }
    }
}

pub fn in_folder(folder: Entry, name: Entry, context: &mut Context) -> Result<Prefix> {
    let path = name.text()?.trim().to_owned();
    if path.contains('/') {
        return Err(name.invalid("a name with no /. Put the folder in path"));
    }
    Ok(Prefix { schema: places::folder(folder.text()?.trim(), folder, context), path })
}

pub fn write_files(parameter: Entry, context: &mut Context) -> Result<Target<'static>> {
    let writer = parameter.object(&["path fileName", KEYS])?;
    writer.pass_over("suffix maxFileSize", "as in DataX, only osswriter uses it");
    let prefix = in_folder(writer.require("path")?, writer.require("fileName")?, context)?;
    let target = prefix.target(Naming::File, writer.require("writeMode")?.choice(&CLASHES)?, context);
    with_format(writer, target).map(Target::from)
}

pub fn write_objects(parameter: Entry, context: &mut Context) -> Result<Target<'static>> {
    let writer = parameter.object(&[places::BUCKET_KEYS, places::PROXY_KEYS, KEYS, OSS_KEYS])?;
    writer.refuse("encrypt", "Remove it, and turn on the bucket's default encryption.")?;
    writer.refuse("syncMode truncateMode", "It copies rows; mirror files with a tool made for that.")?;
    let path = writer.require("object")?.text()?.trim().trim_start_matches('/').to_owned();
    let mode = writer.require("writeMode")?;
    let (clash, is_single) = (mode.choice(&CLASHES)?, writer.flag("writeSingleObject", false)?);
    let naming = match writer.read("suffix", Entry::text)?.map(str::trim) {
        _ if is_single && clash == Clash::Keep => {
            return Err(mode.invalid("truncate or nonConflict for a single object"));
        }
        _ if is_single => Naming::Exact,
        Some(suffix) => Naming::Object { suffix: format!(".{}", suffix.strip_prefix('.').unwrap_or(suffix)) },
        None => Naming::Object { suffix: String::new() },
    };
    let mut target = Prefix { schema: places::bucket(writer, context)?, path }.target(naming, clash, context);
    if is_single {
        writer.pass_over("suffix maxFileSize", "a single object has the name that is given, and all the rows");
    } else if let Some(megabytes) = writer.read("maxFileSize", Entry::natural)? {
        target.settings["max_file_size"] = format!("{}MB", megabytes.max(1)).into();
    }
    if let Some(output) = &mut target.output {
        output.leaves_empty_file = writer.flag("generateEmptyFile", true)?;
    }
    with_format(writer, target).map(Target::from)
}

fn with_format(writer: Object, target: TextTarget) -> Result<TextTarget> {
    let kind = writer.read("fileFormat", |entry| {
        let detail = "A job can write text and csv. Choose one, or convert the job and give its table another format.";
        entry.supported_choice(&[("text", "text"), ("csv", "csv")], detail)
    })?;
    let kind = kind.unwrap_or("text");
    writer.pass_over("table quoteChar commitSize", "it belongs to the sql format");
    if let Some(entry) = writer.written("lineDelimiter").filter(|entry| !matches!(entry.text(), Ok("\n" | ""))) {
        return Err(entry.unsupported("Syncform ends lines with \\n. Remove lineDelimiter."));
    }
    let csv_keys = "delimiter textQualifier escapeMode";
    let csv =
        writer.section("csvWriterConfig", &[csv_keys, "forceQualifier useTextQualifier recordDelimiter comment"])?;
    csv.pass_over("forceQualifier useTextQualifier comment", "a value is quoted when it needs to be");
    csv.refuse("recordDelimiter", "Lines end with \\n; remove it.")?;
    if kind == "text" {
        csv.pass_over(csv_keys, "fileFormat is not csv");
    }
    let csv_setting = |key| csv.written(key).filter(|_| kind == "csv");
    let delimiter = csv_setting("delimiter").or(writer.written("fieldDelimiter")).map(Entry::text).transpose()?;
    let delimiter = delimiter.filter(|text| !text.is_empty()).unwrap_or(",");
    let has_escape = csv_setting("escapeMode").map(|entry| entry.choice(&[("1", false), ("2", true)])).transpose()?;

    let mut header = writer.items("header").into_iter().map(Entry::fixed).collect::<Result<Vec<_>>>()?;
    if kind == "text" {
        header = header.iter().flat_map(|names| names.split(delimiter)).map(str::to_owned).collect();
    }
    let settings = json!({
        "header": if kind == "csv" { header.is_empty().then_some(false) } else { (!header.is_empty()).then_some(true) },
        "delimiter": delimiter,
        "quote": csv_setting("textQualifier").map(Entry::text).transpose()?,
        "escape": (has_escape == Some(true)).then_some("\\"),
        "null_text": writer.written("nullFormat").map_or(Ok("null"), Entry::text)?,
        "keep_empty_rows": (kind == "csv").then_some(true),
        "encoding": encoding(writer)?,
        "compression": compression(writer)?,
    });
    Ok(TextTarget {
        format: Some(nested("format", kind, &settings)),
        header: Some(header).filter(|header| !header.is_empty()),
        date_pattern: writer.get("dateFormat").or(writer.get("format")).map(date_pattern).transpose()?,
        encodes_bytes: writer.read("byteEncoding", |entry| entry.choice(&[("base64", true)]))?.unwrap_or(false),
        ..target
    })
}
