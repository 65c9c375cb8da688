//! The `dx_*` transformers as SQL.

use super::context::{Context, needs_connection};
use super::entry::Entry;
use super::rows::{Field, Kind};
use crate::convert::{marks, regexes};
use crate::model::{Result, did_you_mean};

const NAMES: [&str; 5] = ["dx_substr", "dx_pad", "dx_replace", "dx_digest", "dx_filter"];
/// A step may repeat the one before it, so a long chain on one column doubles in length each time.
const MAX_SQL_BYTES: usize = 16 << 10;
const MAX_POSITION: u64 = 1 << 20;

pub struct Step<'a> {
    named: Entry<'a>,
    index: Entry<'a>,
    paras: Entry<'a>,
}

impl<'a> Step<'a> {
    pub fn read(entry: Entry<'a>) -> Result<Self> {
        let transformer = entry.object(&["name parameter"])?;
        let named = transformer.require("name")?;
        let name = named.text()?;
        if name == "dx_groovy" {
            let detail = "dx_groovy runs code, which Syncform does not. Write it in the reader's SQL; or convert the job without it, and write it in the pipeline's query.";
            return Err(named.error("Unsupported transformer", detail));
        }
        if !NAMES.contains(&name) {
            let detail = format!("There is no {name}; there are {}.{}", NAMES.join(", "), did_you_mean(name, NAMES));
            return Err(named.error("Unknown transformer", detail));
        }
        let parameter = Entry { key: name, ..transformer.require("parameter")? }.object(&["columnIndex paras"])?;
        Ok(Self { named, index: parameter.require("columnIndex")?, paras: parameter.require("paras")? })
    }

    /// Changes a field, or returns the condition of the rows that stay.
    pub fn apply(self, fields: Option<&mut Vec<Field>>, context: &mut Context) -> Result<Option<String>> {
        let (Self { named, index, paras }, name) = (&self, self.named.text()?);
        let fields = fields.ok_or_else(|| needs_connection(*index, "The reader does not say which column this is"))?;
        let rule = format!("below {}, the number of columns", fields.len());
        let field = fields.get_mut(index.natural()? as usize).ok_or_else(|| index.invalid(&rule))?;
        if let ("dx_filter", [operator, value]) = (name, &paras.list()[..]) {
            return filter(field, *operator, *value, context).map(Some);
        }

        let text = context.text_of(field, None, *index)?;
        let within = |start: u64, sql: String| match start {
            0 => sql,
            _ => format!("CASE WHEN length({text}) < {start} THEN reject('{name} starts past the end') ELSE {sql} END"),
        };
        let sql = match (name, &paras.list()[..]) {
            ("dx_substr", [start, length]) => {
                let start = position(*start)?;
                within(start, format!("substr({text}, {}, {})", start + 1, position(*length)?))
            }
            ("dx_replace", [start, length, new]) => {
                let (start, new) = (position(*start)?, context.literal(new.text()?));
                within(
                    start,
                    format!("left({text}, {start}) || {new} || substr({text}, {})", start + position(*length)? + 1),
                )
            }
            ("dx_pad", [side, length, pad]) => {
                let function = side.choice(&[("l", "lpad"), ("r", "rpad")])?;
                let pad =
                    Some(pad.text()?).filter(|text| !text.is_empty()).ok_or_else(|| pad.invalid("text to pad with"))?;
                format!("{function}(coalesce({text}, ''), {}, {})", position(*length)?, context.literal(pad))
            }
            ("dx_digest", [algorithm, case]) => digest(&text, *algorithm, *case)?,
            ("dx_replace" | "dx_pad", _) => return Err(paras.invalid("a list of three")),
            _ => return Err(paras.invalid("a list of two")),
        };
        if sql.len() > MAX_SQL_BYTES {
            return Err(named.unsupported("Too many transformers change this column. Write them in the reader's SQL."));
        }
        *field = Field { sql, kind: Kind::Text };
        Ok(None)
    }
}

fn position(entry: Entry) -> Result<u64> {
    Some(entry.natural()?)
        .filter(|number| *number <= MAX_POSITION)
        .ok_or_else(|| entry.invalid(&format!("at most {MAX_POSITION}")))
}

/// DataX accepts both words in any case, but recognises each only as it is spelled here.
fn digest(text: &str, algorithm: Entry, case: Entry) -> Result<String> {
    let recognised = |entry: Entry, [word, other]: [&str; 2]| {
        let (is_meant, is_spelled) = (entry.choice(&[(word, true), (other, false)])?, entry.text()? == word);
        if is_meant && !is_spelled {
            entry.warn(
                "Doubtful value",
                format!("DataX reads this as {other}, and so does Syncform. Write {word} or {other}."),
            );
        }
        Result::<_>::Ok(is_spelled)
    };
    let function = if recognised(algorithm, ["md5", "sha1"])? { "md5" } else { "sha1" };
    let sql = format!("{function}(coalesce({text}, ''))");
    Ok(if recognised(case, ["toUpperCase", "toLowerCase"])? { format!("upper({sql})") } else { sql })
}

/// `dx_filter` drops the rows that match.
fn filter(field: &Field, operator: Entry, value: Entry, context: &mut Context) -> Result<String> {
    let operators = ["like", "not like", ">", "<", ">=", "<=", "=", "==", "!="].map(|name| (name, name));
    let operator = operator.choice(&operators)?.replace("==", "=");
    let wanted =
        Some(value.text()?).filter(|text| !text.is_empty()).ok_or_else(|| value.invalid("a value to compare with"))?;
    if operator.ends_with("like") {
        let pattern = whole_match(value)?;
        let matches = format!("regexp_like({}, {})", context.text_of(field, None, value)?, context.literal(&pattern));
        return Ok(if operator == "like" { format!("{matches} IS NOT TRUE") } else { matches });
    }
    if wanted.eq_ignore_ascii_case("null") && matches!(operator.as_str(), "=" | "!=") {
        let (text, word) = (context.text_of(field, None, value)?, context.literal(wanted));
        return Ok(if operator == "=" {
            format!("{text} <> {word}")
        } else {
            format!("({text} = {word}) IS NOT FALSE")
        });
    }
    let (left, right) = operands(field, value, context)?;
    Ok(if operator == "!=" { format!("{left} = {right}") } else { format!("({left} {operator} {right}) IS NOT TRUE") })
}

/// The column's type decides how it is compared.
fn operands(field: &Field, value: Entry, context: &mut Context) -> Result<(String, String)> {
    let wanted = value.text()?;
    let is_number = wanted.parse::<f64>().is_ok_and(f64::is_finite);
    let as_doubles = |context: &mut Context| {
        (format!("CAST({} AS DOUBLE)", field.sql), format!("CAST({} AS DOUBLE)", context.literal(wanted)))
    };
    Ok(match field.kind {
        Kind::Integer if marks::has_marks(wanted) => {
            (field.sql.clone(), format!("CAST({} AS BIGINT)", context.literal(wanted)))
        }
        Kind::Integer => (field.sql.clone(), value.integer()?.to_string()),
        Kind::Fraction | Kind::Digits if is_number || marks::has_marks(wanted) => as_doubles(context),
        Kind::Fraction | Kind::Digits => return Err(value.invalid("a number, as the column is")),
        Kind::Date | Kind::DateTime | Kind::Instant => {
            let zone = context.literal(&context.settings.zone);
            let wall_time = |sql: &str| format!("CAST(to_text({sql}, {zone}) AS TIMESTAMP)");
            let moment = chrono::DateTime::from_timestamp_millis(value.integer()?);
            let moment = moment.ok_or_else(|| value.invalid("a time in milliseconds since 1970"))?;
            (wall_time(&field.sql), wall_time(&format!("from_text('{}', 'timestamptz')", moment.to_rfc3339())))
        }
        Kind::Time => return Err(value.unsupported("A time of day is not a moment. Filter it in the reader's where.")),
        Kind::Unknown if marks::has_marks(wanted) => {
            return Err(needs_connection(value, "The column's type decides how it is compared"));
        }
        Kind::Unknown if is_number => {
            let detail = "The column is taken for a number. If it is text or a date, add -connect, so that the source can be asked.";
            value.warn("Type is not known", detail);
            wanted.parse::<i64>().map_or_else(|_| as_doubles(context), |whole| (field.sql.clone(), whole.to_string()))
        }
        _ => (context.text_of(field, None, value)?, context.literal(wanted)),
    })
}

/// A Java pattern, which must match the whole value.
fn whole_match(value: Entry) -> Result<String> {
    let pattern = regexes::from_java(value.text()?);
    match regex::Regex::new(&pattern) {
        Ok(_) => Ok(format!("^(?:{pattern})$")),
        Err(_) => Err(value.invalid("a regular expression with no look-around and no back-reference")),
    }
}
