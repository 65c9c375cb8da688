//! `adbmysqlwriter`, `adswriter` and `hologresjdbcwriter`: the writers of databases, with other rules for a taken key.

use super::context::Context;
use super::database_writers::{self, insert_verb};
use super::databases::{self, Connection, Engine, Warehouse};
use super::entry::{Entry, Object};
use super::targets::{DatabaseTarget, EmptyText, Target};
use crate::model::Result;

const ADS_KEYS: &str = "url urlSuffix username password schema table column writeMode ignoreInsert preSql postSql \
    emptyAsNull";
const ADS_TUNING: &str = "batchSize bufferSize socketTimeout retryTimes retryIntervalTime";
const ADS_UNUSED: &str = "partition overWrite lifeCycle opIndex";
const CLIENT_TUNING: &str = "writeThreadSize writeBatchSize writeBatchByteSize writeBatchTotalByteSize \
    writeMaxIntervalMs retryCount retrySleepInitMs retrySleepStepMs connectionMaxIdleMs metaCacheTTL useFixedFe";
const CLIENT_REFUSED: &str = "dynamicPartition enableDefaultForNotNullColumn ignoreNullWhenUpdate \
    inputNumberAsEpochMsForDatetimeColumn inputStringAsEpochMsForDatetimeColumn removeU0000InTextColumnValue";

pub fn write(
    warehouse: Warehouse,
    parameter: Entry,
    reader: Option<Entry>,
    context: &mut Context,
) -> Result<Target<'static>> {
    Ok(Target::Database(match warehouse {
        Warehouse::Adb => adb(parameter, reader, context)?,
        Warehouse::Ads => ads(parameter, reader, context)?,
        Warehouse::Hologres => hologres(parameter, reader, context)?,
    }))
}

fn connections(warehouse: Warehouse, engine: Engine, writer: Object) -> Result<Vec<Connection>> {
    let all = Connection::all(engine, writer, "jdbcUrl table")?.into_iter();
    Ok(all.map(|connection| Connection { warehouse: Some(warehouse), ..connection }).collect())
}

fn adb(parameter: Entry, reader: Option<Entry>, context: &mut Context) -> Result<DatabaseTarget> {
    let writer = parameter.object(&[databases::KEYS, database_writers::KEYS, "dryRun"])?;
    writer.pass_over("dryRun", "as in DataX, it belongs in job.setting");
    // AnalyticDB's INSERT passes over a taken key, and DataX sends REPLACE for an update.
    let on_duplicate = match writer.read("writeMode", insert_verb)?.flatten() {
        None | Some("keep") => "keep",
        Some(_) => "replace",
    };
    let columns = database_writers::columns(Engine::MySql, writer, context)?;
    let connections = connections(Warehouse::Adb, Engine::MySql, writer)?;
    let tables =
        database_writers::tables(writer, &connections, columns.as_deref(), Some(on_duplicate), reader, context)?;
    Ok(DatabaseTarget { tables, columns, empty_text: EmptyText::NullInNumbers.if_asked(writer, true)? })
}

fn ads(parameter: Entry, reader: Option<Entry>, context: &mut Context) -> Result<DatabaseTarget> {
    let writer = parameter.object(&[ADS_KEYS, ADS_TUNING, ADS_UNUSED])?;
    let mode = writer.get("writeMode");
    if mode.is_none_or(|mode| mode.choice(&[("insert", ())]).is_err()) {
        return Err(mode.unwrap_or(parameter).unsupported(
            "Syncform has neither the mode load, which is the default, nor stream. Set writeMode to insert, and for overWrite add a preSql that truncates the table.",
        ));
    }
    writer.pass_over(ADS_UNUSED, "as in DataX, it is for another writeMode");
    let on_duplicate = if writer.flag("ignoreInsert", false)? { "keep" } else { "replace" };
    let columns = database_writers::columns(Engine::MySql, writer, context)?;
    let connection =
        Connection { engine: Engine::MySql, warehouse: Some(Warehouse::Ads), plugin: writer, entry: writer };
    let tables =
        database_writers::tables(writer, &[connection], columns.as_deref(), Some(on_duplicate), reader, context)?;
    Ok(DatabaseTarget { tables, columns, empty_text: EmptyText::NullInNumbers.if_asked(writer, false)? })
}

fn hologres(parameter: Entry, reader: Option<Entry>, context: &mut Context) -> Result<DatabaseTarget> {
    let writer = parameter.object(&[databases::KEYS, database_writers::KEYS, "arrayDelimiter client"])?;
    writer.refuse("arrayDelimiter", "Remove it, and have the reader give each array as in {a,b}.")?;
    let client = writer.section("client", &[CLIENT_TUNING, CLIENT_REFUSED])?;
    client.refuse(CLIENT_REFUSED, "Remove it: each value is written as it is, to the table that is named.")?;
    let modes = [("replace", "replace"), ("update", "update"), ("ignore", "keep")];
    let on_duplicate = writer.read("writeMode", |mode| mode.choice(&modes))?.unwrap_or("replace");
    // This writer sends no SQL, so a column's name is taken as it is written.
    let columns = match databases::listed_columns(writer)? {
        Some(listed) => Some(listed.into_iter().map(Entry::fixed).collect::<Result<_>>()?),
        None => database_writers::columns(Engine::Postgres, writer, context)?,
    };
    let connections = connections(Warehouse::Hologres, Engine::Postgres, writer)?;
    let tables =
        database_writers::tables(writer, &connections, columns.as_deref(), Some(on_duplicate), reader, context)?;
    Ok(DatabaseTarget { tables, columns, empty_text: EmptyText::Null.if_asked(writer, true)? })
}
