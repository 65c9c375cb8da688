//! Refuses a time that the clocks skipped or showed twice, for which Arrow would guess an instant.

use std::sync::Arc;

use chrono::{DateTime, NaiveDateTime, Utc};
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray};
use datafusion::arrow::compute::kernels::cast_utils::string_to_datetime;
use datafusion::arrow::compute::{cast, nullif};
use datafusion::arrow::datatypes::{DataType, TimeUnit, TimestampMicrosecondType};
use datafusion::common::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use super::localize::{UTC, only_instant};

/// Its argument, which is text or a time on the wall. `zone` is for what names none.
pub fn unambiguous(time: Expr, zone: &str, or_null: bool) -> Expr {
    let signature = Signature::variadic_any(Volatility::Immutable);
    ScalarUDF::new_from_impl(Unambiguous { zone: zone.into(), or_null, signature }).call(vec![time])
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Unambiguous {
    zone: Arc<str>,
    or_null: bool,
    signature: Signature,
}

/// A time on the wall, and whose clocks show it.
type Reading = (NaiveDateTime, Tz);

impl Unambiguous {
    /// `None` for each value that is beyond doubt, or is no time.
    fn readings(&self, values: &ArrayRef) -> Result<Vec<Option<Reading>>> {
        let zone = (&*self.zone != UTC).then(|| self.zone.parse()).transpose()?;
        if values.data_type().is_string() {
            let texts = cast(values, &DataType::Utf8)?;
            return Ok(texts.as_string::<i32>().iter().map(|text| read(text?.trim(), zone)).collect());
        }
        let walls = cast(values, &DataType::Timestamp(TimeUnit::Microsecond, None))?;
        let reading = |micros: Option<i64>| Some((DateTime::from_timestamp_micros(micros?)?.naive_utc(), zone?));
        Ok(walls.as_primitive::<TimestampMicrosecondType>().iter().map(reading).collect())
    }
}

fn read(text: &str, zone: Option<Tz>) -> Option<Reading> {
    let mut after_date = text.char_indices().skip("YYYY-MM-DDT".len());
    let suffix = after_date.find(|(_, it)| it.is_ascii_alphabetic() || matches!(it, '+' | '-'));
    let (wall, zone) = match suffix {
        None => (text, zone?),
        Some((_, '+' | '-')) => return None,
        Some((start, _)) => (text[..start].trim_end(), text[start..].parse().ok()?),
    };
    Some((string_to_datetime(&Utc, wall).ok()?.naive_utc(), zone))
}

impl ScalarUDFImpl for Unambiguous {
    fn name(&self) -> &str {
        if self.or_null { "unambiguous_or_null" } else { "unambiguous" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let values = call.args[0].to_array(call.number_rows)?;
        let is_refused = |reading: Option<Reading>| match reading.map(|(wall, zone)| only_instant(zone, wall)) {
            Some(Err(refusal)) if !self.or_null => Err(refusal),
            found => Ok(matches!(found, Some(Err(_)))),
        };
        let refused = self.readings(&values)?.into_iter().map(is_refused).collect::<Result<Vec<_>>>()?;
        Ok(ColumnarValue::Array(nullif(&values, &BooleanArray::from(refused))?))
    }
}
