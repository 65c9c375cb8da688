//! `streamreader` and `streamwriter`.

use serde_json::{Value, json};

use super::context::Context;
use super::entry::{Count, Entry, Object};
use super::output::{Clash, Naming};
use super::rows::{Field, Kind, Source};
use super::settings::date_pattern;
use super::targets::{Target, TextTarget};
use super::text_writers;
use crate::cast::Rules;
use crate::convert::draft::{Reference, TableBody};
use crate::convert::hcl::nested;
use crate::convert::marks;
use crate::model::{ColumnType, Result};
use crate::stores::values;

const TYPES: [(&str, (&str, Kind)); 6] = [
    ("string", ("string", Kind::Text)),
    ("long", ("bigint", Kind::Integer)),
    ("double", ("double", Kind::Fraction)),
    ("bool", ("boolean", Kind::Boolean)),
    ("date", ("datetime", Kind::DateTime)),
    ("bytes", ("binary", Kind::Bytes)),
];

pub fn schema(context: &mut Context, place: Entry) -> Reference {
    context.draft.schema("stream", "console", &json!({ "time_zone": context.settings.zone }), &place.span())
}

/// With several targets, each gets one channel's rows.
pub fn read(parameter: Entry, targets: usize, context: &mut Context) -> Result<Source> {
    let reader = parameter.object(&["sliceRecordCount column"])?;
    let count = reader.require("sliceRecordCount")?;
    let (slice, channels) = (count.count()?, &context.settings.channels);
    let is_dealt_out = targets > 1 && *channels == Count::Known(targets as u64);
    let rows = if is_dealt_out { slice } else { slice.times(channels) };

    let (mut names, mut fields, mut blocks) = (Vec::new(), Vec::new(), Vec::new());
    for (index, entry) in reader.require("column")?.list().into_iter().enumerate() {
        let (name, (settings, kind)) = (format!("c{index}"), column(entry)?);
        blocks.push(nested("column", &name, &settings));
        fields.push(Field::column(&name, kind));
        names.push(name);
    }
    let schema = schema(context, parameter);
    let table = |_| {
        let body = TableBody { name: None, settings: json!({ "rows": rows.value() }), blocks: blocks.clone() };
        context.draft.table(&schema, &format!("{}_source", context.name), body, &parameter.span())
    };
    let tables = (0..if is_dealt_out { targets } else { 1 }).map(table).collect();
    Ok(Source { tables, fields: Some(fields), columns: Some(names), allows_no_files: None })
}

fn column(entry: Entry) -> Result<(Value, Kind)> {
    let column = entry.object(&["type value random dateFormat"])?;
    let (type_name, kind) = column.read("type", |it| it.choice(&TYPES))?.unwrap_or(TYPES[0].1);
    let Some(value) = column.get("value") else {
        let random = column.get("random").map_or_else(|| column.require("value"), Ok)?;
        return Ok((json!({ "type": type_name, "random": bounds(column, random, kind)? }), kind));
    };
    column.pass_over("random", "value wins over it");
    let text = value.text()?;
    let settings = match kind {
        Kind::DateTime => json!({ "type": type_name, "value": moment(column, value, text)? }),
        Kind::Fraction => json!({ "type": decimal_type(text).as_deref().unwrap_or(type_name), "value": text }),
        _ => json!({ "type": type_name, "value": text }),
    };
    let to = ColumnType::portable(settings["type"].as_str().unwrap_or_default()).unwrap_or_default();
    match values::parse(settings["value"].as_str().unwrap_or_default(), &to, &Rules::default()) {
        Err(reason) if !marks::has_marks(text) => Err(value.error("Invalid value", format!("{reason}."))),
        _ => Ok((settings, kind)),
    }
}

/// DataX keeps a constant's digits as they are written.
fn decimal_type(text: &str) -> Option<String> {
    let digits = text.trim().trim_start_matches('-');
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let precision = whole.len() + fraction.len();
    let is_plain = whole.chars().chain(fraction.chars()).all(|c| c.is_ascii_digit()) && (1..=76).contains(&precision);
    is_plain.then(|| format!("decimal({precision},{})", fraction.len()))
}

fn bounds(column: Object, random: Entry, kind: Kind) -> Result<Value> {
    let text = random.fixed()?;
    let (low, high) = text.split_once(',').ok_or_else(|| random.invalid("two bounds, such as \"0, 10\""))?;
    if kind == Kind::DateTime {
        return Ok(json!([moment(column, random, low.trim())?, moment(column, random, high.trim())?]));
    }
    let number = |text: &str| text.trim().parse::<i64>().map_err(|_| random.invalid("two whole numbers"));
    Ok(match (kind, number(low)?, number(high)?) {
        (Kind::Boolean, no, yes) if no == yes => json!([1, 1]),
        (Kind::Boolean, no, yes) => json!([no, yes]),
        (_, low, high) if low > high => return Err(random.invalid("the low bound and then the high one")),
        (Kind::Fraction, low, high) => json!([low, high.saturating_add(1)]),
        (_, low, high) => json!([low, high]),
    })
}

/// A date in its canonical spelling. A variable's value has to be in one that needs no pattern.
fn moment(column: Object, place: Entry, text: &str) -> Result<String> {
    let date_format = column.read("dateFormat", date_pattern)?;
    if marks::has_marks(text) {
        let is_plain = date_format.is_none_or(|it| ["%Y%m%d", "%Y-%m-%d", "%Y-%m-%d %H:%M:%S"].contains(&it.as_str()));
        return if is_plain { Ok(text.to_owned()) } else { place.fixed() };
    }
    let canonical =
        values::canonical(text, &ColumnType::DateTime { digits: 6 }, &Rules { date_format, ..Rules::default() });
    canonical.map_err(|reason| place.error("Invalid value", format!("{reason}.")))
}

pub fn write(parameter: Entry, context: &mut Context) -> Result<Target<'static>> {
    let writer = parameter.object(&["print fieldDelimiter encoding path fileName recordNumBeforeSleep sleepTime"])?;
    writer.pass_over("recordNumBeforeSleep sleepTime", "Syncform does not pause");
    if writer.read("encoding", Entry::text)?.is_some_and(|it| !it.replace('-', "").eq_ignore_ascii_case("utf8")) {
        writer.pass_over("encoding", "as in DataX, rows are printed in UTF-8");
    }
    let delimiter = writer.written_text("fieldDelimiter")?.filter(|it| !it.is_empty());
    if let (Some(folder), Some(name)) = (writer.get("path"), writer.get("fileName")) {
        let place = text_writers::in_folder(folder, name, context)?;
        let format = json!({ "delimiter": delimiter.unwrap_or("\t"), "null_text": "null" });
        let target = place.target(Naming::Exact, Clash::Remove, context);
        return Ok(Target::from(TextTarget { format: Some(nested("format", "text", &format)), ..target }));
    }
    writer.pass_over("path fileName", "a file needs both path and fileName");
    let mut options = json!({});
    if let Some(delimiter) = delimiter.filter(|delimiter| *delimiter != "\t") {
        options["delimiter"] = delimiter.into();
    }
    if !writer.flag("print", true)? {
        options["print"] = "false".into();
    }
    Ok(Target::from(TextTarget::new(schema(context, parameter), json!({ "options": options }))))
}
