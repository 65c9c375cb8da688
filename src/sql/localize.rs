//! Functions that find the instant at which a zone's clocks show a time.

use std::sync::Arc;

use chrono::{DateTime, LocalResult, NaiveDateTime, Offset, TimeDelta, TimeZone};
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::array::{AsArray, TimestampMicrosecondArray};
use datafusion::arrow::datatypes::{DataType, TimeUnit, TimestampMicrosecondType};
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

/// The zone of an instant that has been given none of its own, and of SQL that has none.
pub const UTC: &str = "+00:00";

/// Fails, or gives NULL, for a time that the clocks skipped or showed twice.
pub fn localize(wall_time: Expr, zone: &str, or_null: bool) -> Expr {
    call(vec![wall_time], zone, or_null)
}

/// The instant at which the span that holds `instant` began, given its start on the wall.
pub fn start_of_span(wall_time: Expr, instant: Expr, zone: &str) -> Expr {
    call(vec![wall_time, instant], zone, false)
}

pub fn instant_in(zone: &str) -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some(zone.into()))
}

fn call(arguments: Vec<Expr>, zone: &str, or_null: bool) -> Expr {
    let signature = Signature::variadic_any(Volatility::Immutable);
    ScalarUDF::new_from_impl(Localize { zone: zone.into(), or_null, signature }).call(arguments)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Localize {
    zone: Arc<str>,
    or_null: bool,
    signature: Signature,
}

pub fn only_instant(zone: Tz, wall: NaiveDateTime) -> Result<i64> {
    match zone.from_local_datetime(&wall) {
        LocalResult::Single(only) => Ok(only.timestamp_micros()),
        LocalResult::Ambiguous(..) => {
            exec_err!("a time happened twice in {zone}, where the clocks went back; give it an offset")
        }
        LocalResult::None => exec_err!("a time does not exist in {zone}, where the clocks went forward"),
    }
}

fn instant_of(zone: Tz, wall: i64, not_after: Option<i64>) -> Result<i64> {
    let wall = DateTime::from_timestamp_micros(wall).ok_or_else(out_of_range)?.naive_utc();
    let Some(last) = not_after else { return only_instant(zone, wall) };
    Ok(match zone.from_local_datetime(&wall).map(|at| at.timestamp_micros()) {
        LocalResult::Ambiguous(_, second) if second <= last => second,
        LocalResult::Single(first) | LocalResult::Ambiguous(first, _) => first,
        LocalResult::None => after_gap(zone, wall).ok_or_else(out_of_range)?.min(last),
    })
}

/// When the clocks would have shown a time, had they not skipped it.
fn after_gap(zone: Tz, wall: NaiveDateTime) -> Option<i64> {
    let before = zone.offset_from_utc_datetime(&wall.checked_sub_signed(TimeDelta::days(1))?).fix();
    Some(wall.checked_sub_offset(before)?.and_utc().timestamp_micros())
}

fn out_of_range() -> datafusion::common::DataFusionError {
    exec_datafusion_err!("a time is out of range")
}

impl ScalarUDFImpl for Localize {
    fn name(&self) -> &str {
        if self.or_null { "localize_or_null" } else { "localize" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(instant_in(&self.zone))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        // Text may carry an offset of its own.
        if call.args[0].data_type().is_string() {
            return call.args[0].cast_to(call.return_type(), None);
        }
        let micros = |values: &ColumnarValue| -> Result<TimestampMicrosecondArray> {
            let values = values.cast_to(&DataType::Timestamp(TimeUnit::Microsecond, None), None)?;
            Ok(values.into_array(call.number_rows)?.as_primitive::<TimestampMicrosecondType>().clone())
        };
        let (zone, walls, limits) = (self.zone.parse()?, micros(&call.args[0])?, call.args.get(1).map(micros));
        let limits = limits.transpose()?;
        let instant = |(row, wall): (usize, Option<i64>)| {
            let found = wall.map(|wall| instant_of(zone, wall, limits.as_ref().map(|limits| limits.value(row))));
            found.filter(|found| found.is_ok() || !self.or_null).transpose()
        };
        let instants: TimestampMicrosecondArray = walls.iter().enumerate().map(instant).collect::<Result<_>>()?;
        Ok(ColumnarValue::Array(Arc::new(instants.with_timezone(Arc::clone(&self.zone)))))
    }
}

/// `to_timestamp` and its kin, which read a column of text in their zone but leave that out of the result's type.
pub fn keeping_zone(function: Arc<ScalarUDF>) -> ScalarUDF {
    ScalarUDF::new_from_impl(KeepingZone(function))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct KeepingZone(Arc<ScalarUDF>);

impl ScalarUDFImpl for KeepingZone {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let promised = call.return_type().clone();
        self.0.inner().invoke_with_args(call)?.cast_to(&DataType::Int64, None)?.cast_to(&promised, None)
    }
}
