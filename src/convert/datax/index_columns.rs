//! How `elasticsearchwriter` makes a document, and its id, of a record's fields.

use super::context::{Context, needs_connection};
use super::entry::{Entry, Object};
use super::rows::{Field, Kind};
use super::settings::date_pattern;
use crate::convert::regexes;
use crate::convert::sql_text::literal;
use crate::model::{Argument, Result};
use crate::stores::elasticsearch::ID_COLUMN;

const KEYS: &str = "name type analyzer format timezone array dstArray jsonArray json_array combineFields \
    combineFieldsValueSeparator origin dstFormat";
const MAPPING_KEYS: &str = "index doc_values ignore_above norms index_options fields eager_global_ordinals tree precision dynamic other_params";
/// DataX takes a column of this name for the id, whatever its type.
const ID_NAME: &str = "pk";
const DEFAULT_SPLITTER: &str = "-,-";

struct Column<'a> {
    keys: Object<'a>,
    name: String,
    /// The job's name for its type, in lower case.
    kind: String,
    type_name: String,
    /// Set if its text is split into an array.
    splitter: Option<String>,
}

pub struct Document<'a> {
    /// One for each field of a record.
    columns: Vec<Column<'a>>,
    /// The positions of the columns whose texts make the id.
    id_parts: Vec<usize>,
    id_separator: String,
    /// The id's parts are not stored as fields too.
    consumes_parts: bool,
}

impl<'a> Document<'a> {
    pub fn read(writer: Object<'a>) -> Result<Self> {
        let columns = writer.require("column")?.list().into_iter().map(|entry| Column::read(entry, writer));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let positions = |names: Vec<Entry>| {
            let position = |entry: Entry| {
                let name = entry.fixed()?;
                columns.iter().position(|it| it.name == name).ok_or_else(|| entry.invalid("the name of a column"))
            };
            names.into_iter().map(position).collect::<Result<Vec<_>>>()
        };
        let text = |keys: Object, key| keys.written(key).map(Entry::fixed).transpose();
        let key = writer.section("primaryKeyInfo", &["column fieldDelimiter type"])?;
        let combining = columns.iter().find(|column| column.kind == "id" && column.keys.get("combineFields").is_some());
        let (id_parts, id_separator) = if let Some(Column { keys, .. }) = combining {
            let separator = keys.read("combineFieldsValueSeparator", Entry::fixed)?;
            (positions(keys.items("combineFields"))?, separator.unwrap_or("-".into()))
        } else if key.get("column").is_some() {
            let separator = text(key, "fieldDelimiter")?.or(text(writer, "fieldDelimiter")?);
            (positions(key.items("column"))?, separator.unwrap_or_default())
        } else {
            ((0..columns.len()).filter(|position| columns[*position].kind == "id").collect(), String::new())
        };
        Ok(Self { consumes_parts: combining.is_some(), columns, id_parts, id_separator })
    }

    pub fn has_id(&self) -> bool {
        !self.id_parts.is_empty()
    }

    /// How many fields a record has.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    fn stored(&self) -> impl Iterator<Item = (usize, &Column<'a>)> {
        let is_consumed = |position: &usize| self.consumes_parts && self.id_parts.contains(position);
        self.columns.iter().enumerate().filter(move |(position, column)| column.kind != "id" && !is_consumed(position))
    }

    /// The table's columns and their types.
    pub fn columns(&self) -> Vec<(String, String)> {
        let id = self.has_id().then(|| (ID_COLUMN.to_owned(), "keyword".to_owned()));
        id.into_iter().chain(self.stored().map(|(_, column)| (column.name.clone(), column.type_name.clone()))).collect()
    }

    /// A value for each of `columns`, from the fields of a record.
    pub fn values(&self, fields: &[Field], context: &mut Context) -> Result<Vec<Field>> {
        let mut values = Vec::new();
        if self.has_id() {
            let part = |position: &usize| context.text_of(&fields[*position], None, self.columns[*position].keys.entry);
            let parts = self.id_parts.iter().map(part).collect::<Result<Vec<_>>>()?;
            let sql = match (&parts[..], self.id_separator.as_str()) {
                ([only], _) => only.clone(),
                (_, "") => format!("({})", parts.join(") || (")),
                (_, separator) => format!("({})", parts.join(&format!(") || {} || (", literal(separator)))),
            };
            values.push(Field { sql, kind: Kind::Text });
        }
        for (position, column) in self.stored() {
            values.push(Field { sql: column.value(&fields[position], context)?, kind: Kind::Unknown });
        }
        Ok(values)
    }
}

impl<'a> Column<'a> {
    fn read(entry: Entry<'a>, writer: Object) -> Result<Self> {
        let keys = entry.object(&[KEYS, MAPPING_KEYS])?;
        keys.refuse("origin", "Remove it, and give the text's pattern as format.")?;
        keys.pass_over("dstFormat", "as in DataX, it needs origin");
        keys.pass_over(MAPPING_KEYS, "a field gets it only if you create the index first");
        let (name, place) = (keys.require("name")?.fixed()?, keys.require("type")?);
        let kind = if name == ID_NAME { "id".to_owned() } else { place.fixed()?.trim().to_lowercase() };
        let item = match (kind.as_str(), keys.read("analyzer", Entry::fixed)?) {
            ("parent" | "routing" | "version", _) => {
                return Err(place.unsupported(&format!("Syncform sets no {kind} for a document. Remove the column.")));
            }
            ("text", Some(analyzer)) => format!("text({})", Argument::Quoted(analyzer)),
            ("date", _) => "timestamptz(3)".to_owned(),
            _ => kind.clone(),
        };
        let is_split = keys.flag("array", false)?;
        let is_json_array = keys.flag("jsonArray", false)? || keys.flag("json_array", false)?;
        let is_array = is_split || (is_json_array && !matches!(kind.as_str(), "object" | "nested"));
        let type_name = if is_array { format!("{item}[]") } else { item };
        Ok(Self { keys, name, kind, type_name, splitter: is_split.then(|| splitter(writer)).transpose()? })
    }

    fn value(&self, field: &Field, context: &mut Context) -> Result<String> {
        let (sql, place) = (&field.sql, self.keys.entry);
        if let Some(splitter) = &self.splitter {
            let texts = format!("string_to_array({}, {})", context.text_of(field, None, place)?, literal(splitter));
            return Ok(match self.kind.as_str() {
                "byte" | "short" | "integer" | "long" => format!("CAST({texts} AS BIGINT[])"),
                "float" | "double" => format!("CAST({texts} AS DOUBLE[])"),
                "boolean" => format!("CAST({texts} AS BOOLEAN[])"),
                _ => texts,
            });
        }
        match (self.kind.as_str(), field.kind) {
            ("date", _) => self.instant(field),
            ("binary", Kind::Text) => Ok(format!("decode({sql}, 'base64')")),
            ("binary", Kind::Unknown) => Err(needs_connection(place, "Text for a binary field is read as base64")),
            ("keyword" | "text" | "string", kind) if kind.is_temporal() => context.text_of(field, None, place),
            _ => Ok(sql.clone()),
        }
    }

    /// With no format, DataX leaves a value to the server, which reads a number as milliseconds, and text in UTC.
    fn instant(&self, field: &Field) -> Result<String> {
        let (sql, keys) = (&field.sql, self.keys);
        let local = match (field.kind, keys.read("format", date_pattern)?) {
            (Kind::Date | Kind::DateTime | Kind::Instant, _) | (Kind::Unknown, None) => return Ok(sql.clone()),
            (Kind::Unknown, Some(_)) => return Err(needs_connection(keys.entry, "format is only for text")),
            (Kind::Integer, None) => return Ok(format!("to_timestamp_millis({sql}) AT TIME ZONE 'UTC'")),
            (_, None) => return Ok(format!("from_text({sql}, 'timestamptz')")),
            (_, Some(pattern)) if pattern.contains("%z") || pattern.contains("%:z") => {
                return Ok(format!("from_text({sql}, 'timestamptz', {})", literal(&pattern)));
            }
            (_, Some(pattern)) => format!("from_text({sql}, 'datetime', {})", literal(&pattern)),
        };
        let zone = keys.read("timezone", Entry::fixed)?;
        Ok(zone.map_or(local.clone(), |zone| format!("{local} AT TIME ZONE {}", literal(&zone))))
    }
}

/// DataX takes it for a regular expression. Only one that matches a single text can be converted.
fn splitter(writer: Object) -> Result<String> {
    let Some(entry) = writer.written("splitter") else { return Ok(DEFAULT_SPLITTER.to_owned()) };
    let rule = "plain text that is not empty, with a backslash before any of .$|()[{^?*+";
    regexes::fixed_text(&entry.fixed()?).ok_or_else(|| entry.invalid(rule))
}
