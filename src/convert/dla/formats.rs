//! `ROW FORMAT`, `STORED AS` and the properties that go with them, as a `format` block.

use serde_json::json;

use super::cursor::{Cursor, Properties};
use super::error;
use crate::convert::hcl::nested;
use crate::model::{Result, Span};

/// The clauses of `ROW FORMAT DELIMITED`, each with the property that says the same.
const DELIMITED: [(&str, &str); 6] = [
    ("FIELDS TERMINATED BY", "field.delim"),
    ("ESCAPED BY", "escape.delim"),
    ("COLLECTION ITEMS TERMINATED BY", "collection.delim"),
    ("MAP KEYS TERMINATED BY", "mapkey.delim"),
    ("LINES TERMINATED BY", "line.delim"),
    ("NULL DEFINED AS", "serialization.null.format"),
];

/// A part of a format's or a class's name, and the format that it stands for.
const KINDS: [(&str, &str); 7] = [
    ("opencsv", "csv"),
    ("json", "jsonl"),
    ("parquet", "parquet"),
    ("orc", "orc"),
    ("lazysimple", "text"),
    ("multidelimit", "text"),
    ("text", "text"),
];

/// They separate the parts of nested values, which a `text` table cannot have here, or are Hive's own notes.
const IMMATERIAL: &str = "collection.delim colelction.delim mapkey.delim transient_lastddltime external \
    column_stats_accurate numfiles numrows rawdatasize totalsize";
/// Without them, other rows would be read.
const UNSUPPORTED: [&str; 4] = ["escape.delim", "skip.footer.line.count", "input.regex", "file_filter"];

#[derive(Default)]
pub struct Storage {
    serde: Option<(String, Span)>,
    stored_as: Option<(String, Span)>,
    is_delimited: bool,
    pub properties: Properties,
}

impl Storage {
    /// Returns whether one came next.
    pub fn read_clause(&mut self, cursor: &mut Cursor) -> Result<bool> {
        let span = cursor.span();
        if cursor.takes("ROW FORMAT DELIMITED") {
            self.is_delimited = true;
        } else if let Some((_, key)) = DELIMITED.iter().find(|(phrase, _)| cursor.takes(phrase)) {
            self.properties.insert((*key).to_owned(), (cursor.string()?, span));
        } else if cursor.takes("ROW FORMAT SERDE") {
            self.serde = Some((cursor.string()?, span));
        } else if cursor.takes("STORED AS INPUTFORMAT") {
            self.stored_as = Some((cursor.string()?, span));
            cursor.expect("OUTPUTFORMAT")?;
            cursor.string()?;
        } else if cursor.takes("STORED AS") {
            self.stored_as = Some((cursor.word()?, span));
        } else if cursor.takes("WITH SERDEPROPERTIES") || cursor.takes("TBLPROPERTIES") {
            self.properties.extend(cursor.properties()?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub fn is_stated(&self) -> bool {
        self.is_delimited || self.serde.is_some() || self.stored_as.is_some()
    }

    /// The block, and whether the format can hold lists and maps. Takes the properties that it uses.
    pub fn format(&mut self) -> Result<(String, bool)> {
        let (stored, serde) =
            (self.stored_as.as_ref().map(kind).transpose()?, self.serde.as_ref().map(kind).transpose()?);
        let kind = stored.filter(|kind| *kind != "text").or(serde).unwrap_or("text");
        let properties = &mut self.properties;
        properties.retain(|key, (value, _)| {
            !(IMMATERIAL.split_whitespace().any(|known| known == key)
                || key == "line.delim" && value == "\n"
                || key == "skip.footer.line.count" && value == "0")
        });
        let mut unsupported =
            UNSUPPORTED.iter().chain(&["line.delim"]).filter_map(|key| properties.get_key_value(*key));
        if let Some((key, (_, span))) = unsupported.next() {
            let detail =
                format!("Syncform cannot read files with this {key}. Remove it, and prepare the files instead.");
            return Err(error("Unsupported format", &detail, span));
        }
        let mut take = |key: &str| properties.remove(key).map(|(value, _)| value);
        let fallback = take("serialization.format").filter(|it| it != "1");
        let mut settings = match kind {
            "text" => json!({
                "delimiter": take("field.delim").or(fallback).map(delimiter),
                "null_text": take("serialization.null.format"),
            }),
            // An empty field is empty text to this class, and further fields are ignored.
            "csv" => json!({
                "header": false,
                "lenient": true,
                "ignore_extra_fields": true,
                "delimiter": take("separatorchar").unwrap_or(",".to_owned()),
                "quote": take("quotechar"),
                "escape": take("escapechar").unwrap_or("\\".to_owned()),
            }),
            _ => json!({}),
        };
        if !matches!(kind, "parquet" | "orc") {
            settings["skip_lines"] = take("skip.header.line.count")
                .map_or(json!(null), |it| it.parse::<u64>().map_or(json!(it), |lines| json!(lines)));
            settings["encoding"] = json!(take("serialization.encoding"));
        }
        Ok((nested("format", kind, &settings), !matches!(kind, "text" | "csv")))
    }
}

fn kind((name, span): &(String, Span)) -> Result<&'static str> {
    let class = name.rsplit('.').next().unwrap_or_default().to_lowercase();
    KINDS
        .iter()
        .find(|(part, _)| class.starts_with(part) || class.starts_with(&format!("mapred{part}")))
        .map(|(_, kind)| *kind)
        .ok_or_else(|| {
            let detail =
                format!("Syncform does not read {name}. Rewrite the files as text, CSV, JSON, Parquet or ORC.");
            error("Unsupported format", &detail, span)
        })
}

/// Hive reads a number as the code of a character.
fn delimiter(text: String) -> String {
    text.parse::<u8>().ok().filter(u8::is_ascii).map_or(text, |code| char::from(code).into())
}
