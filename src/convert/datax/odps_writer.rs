//! `odpswriter`. A fixed partition becomes constant columns, and `truncate` becomes `replace`.

use serde_json::json;

use super::context::{Context, needs_connection};
use super::databases::{self, without_semicolon};
use super::entry::{Entry, Object};
use super::places;
use super::rows::{Field, Kind};
use super::settings::date_pattern;
use super::targets::{DatabaseTarget, EmptyText, Target};
use crate::convert::draft::Reference;
use crate::convert::sql_text;
use crate::model::Result;

const KEYS: &str = "odpsServer tunnelServer accessId accessKey securityToken project table partition column truncate \
    emptyAsNull preSql postSql supportDynamicPartition partitionColumnMapping partitionFormatType overLengthRule \
    accountType";
const TUNING: &str = "isCompress consistencyCommit blockSizeInMB maxRetryTime writeTimeoutInMs checkWithGetSize \
    dynamicPartitionMemUsageFlushIntervalInMinute maxFieldLength maxOdpsFieldLength enableOverLengthOutput \
    maxOverLengthOutputCount";
const REFUSED: &str = "customPartitionColumns customPartitionFunctions calendarType calendarTimeZone";
/// DataX spells a partition's date in GMT+8, whatever the job's zone.
const PARTITION_ZONE: &str = "Etc/GMT-8";

pub struct OdpsTarget<'a> {
    pub table: Reference,
    writer: Object<'a>,
    /// `None` for `*`.
    pub columns: Option<Vec<String>>,
    /// Each level's name and value.
    partition: Vec<(String, String)>,
}

pub fn write<'a>(parameter: Entry<'a>, context: &mut Context) -> Result<Target<'a>> {
    let writer = parameter.object(&[KEYS, TUNING, REFUSED])?;
    writer.refuse(REFUSED, "Convert the job without it, and compute the column in the pipeline's query.")?;
    writer.read("accountType", |entry| entry.choice(&[("aliyun", ())]))?;
    writer.require("truncate")?.flag()?;
    if let Some(rule) = writer.get("overLengthRule").filter(|rule| rule.choice(&[("keepOn", ())]).is_err()) {
        return Err(rule
            .unsupported("Syncform neither cuts nor nulls a long value, but rejects its row. Remove overLengthRule."));
    }
    let name = |entry: Entry| Ok(entry.fixed()?.trim().to_lowercase());
    let listed = databases::listed_columns(writer)?.map(|listed| listed.into_iter().map(name).collect::<Result<_>>());
    let stored = context.live.service_target.as_ref().map(|live| {
        let names = live.columns.iter().map(|column| column.name.clone());
        names.filter(|name| !live.partition_by.contains(name)).collect()
    });
    let (schema, table) = (schema(writer, context)?, writer.require("table")?);
    Ok(Target::Odps(OdpsTarget {
        table: databases::external(&schema, table.text()?.trim(), None, table, context),
        writer,
        columns: listed.transpose()?.or(stored),
        partition: writer.read("partition", partition)?.unwrap_or_default(),
    }))
}

fn schema(writer: Object, context: &mut Context) -> Result<Reference> {
    let (project, [id, secret]) = (writer.require_text("project")?, places::keys(writer, "odps", context)?);
    let token = writer.read("securityToken", Entry::text)?;
    let settings = json!({
        "endpoint": writer.require_text("odpsServer")?,
        "tunnel_endpoint": writer.read("tunnelServer", Entry::text)?.map(str::trim),
        "project": project,
        "access_key_id": id,
        "access_key_secret": secret,
        "security_token": token.map(|token| context.draft.secret("", "odps_security_token", token)),
        "time_zone": context.settings.zone,
    });
    Ok(context.draft.schema("maxcompute", project, &settings, &writer.require("odpsServer")?.span()))
}

/// `pt=1/ds='2'`, or with commas.
fn partition(entry: Entry) -> Result<Vec<(String, String)>> {
    let level = |text: &str| match text.split_once('=').map(|(name, value)| (name.trim(), value.trim())) {
        Some((name, value)) if !name.is_empty() && !value.is_empty() => Ok((name.to_lowercase(), value.to_owned())),
        _ => Err(entry.invalid("a value for each level, as in pt=1/ds=2")),
    };
    entry.text()?.replace('\'', "").split(['/', ',']).map(level).collect()
}

impl OdpsTarget<'_> {
    /// Makes the reader's fields those of the table, partition and all.
    pub fn arrange(self, fields: &mut Option<Vec<Field>>, context: &mut Context) -> Result<DatabaseTarget> {
        let Self { writer, ref partition, .. } = self;
        self.check_partitions(context)?;
        let fields = fields.as_mut();
        let fields =
            fields.ok_or_else(|| needs_connection(writer.entry, "The reader does not say which columns it has"))?;
        let advice = "The writer says *. List its columns, or add -connect if the table exists.";
        let mut names = self.columns.clone().ok_or_else(|| writer.entry.error("Columns are not known", advice))?;
        if fields.len() > names.len() {
            let detail = format!(
                "The reader gives {} columns and the writer has {}. Make them the same.",
                fields.len(),
                names.len()
            );
            return Err(writer.entry.error("Columns do not pair", detail));
        } else if fields.len() < names.len() {
            let unfilled = names.split_off(fields.len()).join(", ");
            writer
                .require("column")?
                .warn("Columns stay empty", format!("As in DataX, the reader has nothing for {unfilled}."));
        }
        if writer.flag("emptyAsNull", false)? {
            if fields.iter().any(|field| field.kind == Kind::Unknown) {
                return Err(needs_connection(writer.entry, "emptyAsNull depends on each column's type"));
            }
            fields.iter_mut().for_each(Field::null_if_empty);
        }
        for mapping in writer.items("partitionColumnMapping") {
            respell_date(mapping, &names, fields, context)?;
        }
        let mut slice = Vec::new();
        for (name, value) in partition {
            let sql = context.literal(value);
            slice.push(format!("{} = {sql}", sql_text::name(name)));
            names.push(name.clone());
            fields.push(Field { sql, kind: Kind::Text });
        }
        let truncates = writer.flag("truncate", false)?;
        let hooks =
            |key| writer.items(key).into_iter().map(|it| Ok(without_semicolon(it.text()?))).collect::<Result<Vec<_>>>();
        let settings = json!({
            "mode": truncates.then_some("replace"),
            "replace_where": (truncates && !slice.is_empty()).then(|| slice.join(" AND ")),
            "before_sql": hooks("preSql")?,
            "after_sql": hooks("postSql")?,
        });
        Ok(DatabaseTarget {
            tables: vec![(self.table, settings.into())],
            columns: Some(names),
            empty_text: EmptyText::Kept,
        })
    }

    /// With partitions from the rows, DataX empties only those that it meets, where `replace` would drop the rest.
    fn check_partitions(&self, context: &Context) -> Result<()> {
        let (writer, levels) = (self.writer, context.live.service_target.as_ref().map(|live| &live.partition_by));
        if let Some(entry) = writer.get("partition") {
            let is_named = |level: &String| self.partition.iter().any(|(name, _)| name == level);
            return match levels {
                Some(levels) if levels.is_empty() => Err(entry.invalid("empty, since the table is not partitioned")),
                Some(levels) if levels.len() != self.partition.len() || !levels.iter().all(is_named) => {
                    Err(entry.invalid(&format!("a value for each of {}", levels.join(", "))))
                }
                _ => Ok(()),
            };
        }
        let (truncate, is_dynamic) =
            (writer.require("truncate")?, writer.read("supportDynamicPartition", Entry::flag)?);
        match levels.map(|levels| !levels.is_empty()).or(is_dynamic) {
            _ if !truncate.flag()? => Ok(()),
            Some(false) => Ok(()),
            Some(true) => Err(truncate.unsupported(
                "The table is partitioned, and the job does not say which partition to empty. Set partition; or set truncate to false, convert the job, and give the pipeline mode = \"replace\" and a `replace_where`.",
            )),
            None => Err(truncate.error(
                "Partitions are not known",
                "What truncate empties depends on whether the table is partitioned. Add -connect, or set supportDynamicPartition to false if it is not.",
            )),
        }
    }
}

fn respell_date(entry: Entry, names: &[String], fields: &mut [Field], context: &mut Context) -> Result<()> {
    let mapping = entry.object(&["name srcDateFormat dateFormat"])?;
    let pattern = |key| mapping.require(key).and_then(date_pattern);
    let name = mapping.require("name")?;
    let wanted = name.fixed()?.trim().to_lowercase();
    let field =
        &mut fields[names.iter().position(|it| *it == wanted).ok_or_else(|| name.invalid("one of the columns"))?];
    let moment = match field.kind {
        Kind::Date | Kind::DateTime | Kind::Instant => field.sql.clone(),
        Kind::Text => {
            format!("from_text({}, 'datetime', {})", field.sql, sql_text::literal(&pattern("srcDateFormat")?))
        }
        Kind::Unknown => return Err(needs_connection(entry, "partitionColumnMapping depends on the column's type")),
        _ => return Ok(()),
    };
    let instant = match field.kind {
        Kind::Instant => moment,
        _ => format!("CAST({moment} AS timestamp) AT TIME ZONE {}", sql_text::literal(&context.settings.zone)),
    };
    let sql = format!("to_text({instant}, '{PARTITION_ZONE}', {})", sql_text::literal(&pattern("dateFormat")?));
    *field = Field { sql, kind: Kind::Text };
    Ok(())
}
