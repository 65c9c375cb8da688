//! Syncform's own SQL functions, which spell and read values as its files do.

use std::sync::Arc;

use chrono_tz::Tz;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringArray, new_null_array};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue, exec_datafusion_err, exec_err, plan_err};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use sha1::{Digest, Sha1};

use crate::cast::{self, DateFormat, Rules};
use crate::lang;
use crate::model::{ColumnType, hex_text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Function {
    ToText,
    FromText,
    CheckedNumber,
    Sha1,
    Reject,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Own(Function, Signature);

pub fn all() -> impl Iterator<Item = Arc<ScalarUDF>> {
    use Function::{CheckedNumber, FromText, Reject, Sha1, ToText};
    [ToText, FromText, CheckedNumber, Sha1, Reject].into_iter().map(|function| {
        // A constant `reject` must not be computed while the query is planned.
        let volatility = if function == Reject { Volatility::Volatile } else { Volatility::Immutable };
        Arc::new(ScalarUDF::new_from_impl(Own(function, Signature::variadic_any(volatility))))
    })
}

impl Function {
    fn usage(self) -> &'static str {
        match self {
            Self::ToText => "to_text(value, 'zone' [, 'pattern'])",
            Self::FromText => "from_text(text, 'type' [, 'pattern'])",
            Self::CheckedNumber => "checked_number(text)",
            Self::Sha1 => "sha1(text)",
            Self::Reject => "reject(reason)",
        }
    }

    /// The type of the result, and the rules that the arguments after the first stand for.
    fn settings(self, constants: &[Option<&ScalarValue>]) -> Result<(ColumnType, Rules)> {
        let texts: Option<Vec<_>> = constants.iter().map(|constant| constant.as_ref()?.try_as_str()?).collect();
        let (setting, pattern) = match (self, texts.as_deref()) {
            (Self::ToText | Self::FromText, Some([setting])) => (*setting, None),
            (Self::ToText | Self::FromText, Some([setting, pattern])) => (*setting, Some((*pattern).to_owned())),
            (Self::CheckedNumber | Self::Sha1 | Self::Reject, Some([])) => {
                return Ok((ColumnType::STRING, Rules::default()));
            }
            _ => return plan_err!("Write {}", self.usage()),
        };
        if let Some(Err(problem)) = pattern.as_deref().map(DateFormat::new) {
            return plan_err!("In {}, {problem}", self.usage());
        }
        let rules = Rules { date_format: pattern, ..Rules::default() };
        match (self, lang::parse_zone(setting), ColumnType::portable(setting)) {
            (Self::ToText, Ok(time_zone), _) => Ok((ColumnType::STRING, Rules { time_zone, ..rules })),
            (Self::ToText, Err(problem), _) => plan_err!("The zone of to_text {problem}"),
            (_, _, Some(column_type)) => Ok((column_type, rules)),
            (_, _, None) => plan_err!("The type of from_text must be a portable one, such as 'date'"),
        }
    }
}

impl ScalarUDFImpl for Own {
    fn name(&self) -> &str {
        self.0.usage().split('(').next().unwrap_or_default()
    }

    fn signature(&self) -> &Signature {
        &self.1
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8)
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let data_type = match self.0.settings(call.scalar_arguments.get(1..).unwrap_or_default())? {
            // So that it can stand in a CASE of any type.
            _ if self.0 == Function::Reject => DataType::Null,
            (column_type, _) => cast::arrow_type(&column_type),
        };
        Ok(Arc::new(Field::new(self.name(), data_type, true)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let constants = call.args[1..].iter().map(|argument| match argument {
            ColumnarValue::Scalar(constant) => Some(constant),
            ColumnarValue::Array(_) => None,
        });
        let (column_type, rules) = self.0.settings(&constants.collect::<Vec<_>>())?;
        let values = call.args[0].to_array(call.number_rows)?;
        let texts = || convert(&values, &ColumnType::STRING, &Rules::default());
        Ok(ColumnarValue::Array(match self.0 {
            Function::ToText => to_text(&values, &rules)?,
            Function::FromText => {
                let zone = call.config_options.execution.time_zone.as_ref().and_then(|zone| zone.as_str().parse().ok());
                convert(&texts()?, &column_type, &Rules { time_zone: zone.unwrap_or(Tz::UTC), ..rules })?
            }
            Function::CheckedNumber => {
                let numbers =
                    map_texts(&texts()?, |text| Some(text.trim()).filter(|it| !it.is_empty()).map(str::to_owned));
                convert(&numbers, &ColumnType::Numeric, &rules).map(|_| numbers)?
            }
            Function::Sha1 => map_texts(&texts()?, |text| Some(hex_text(&Sha1::digest(text)))),
            Function::Reject => match texts()?.as_string::<i32>().iter().next() {
                Some(reason) => return exec_err!("{}", reason.unwrap_or("rejected")),
                None => new_null_array(&DataType::Null, 0),
            },
        }))
    }
}

/// Fails on a value that would not arrive exact. The caller knows whether a value may be shown, and this does not.
fn convert(values: &ArrayRef, to: &ColumnType, rules: &Rules) -> Result<ArrayRef> {
    let converted = cast::convert(values, to, &Rules { sensitive: true, ..rules.clone() });
    let converted = converted.map_err(|error| exec_datafusion_err!("{}", error.detail))?;
    converted.bad.first().map_or(Ok(converted.array), |bad| exec_err!("{}", bad.reason))
}

fn map_texts(texts: &ArrayRef, map: impl Fn(&str) -> Option<String>) -> ArrayRef {
    Arc::new(texts.as_string::<i32>().iter().map(|text| text.and_then(&map)).collect::<StringArray>())
}

fn to_text(values: &ArrayRef, rules: &Rules) -> Result<ArrayRef> {
    let own_type = cast::column_type(values.data_type()).unwrap_or_default();
    let plain = Rules { date_format: None, ..rules.clone() };
    match (rules.date_format.as_deref().map(DateFormat::new), &own_type) {
        (Some(Ok(format)), _) if own_type.is_temporal() => {
            Ok(formatted(&convert(values, &own_type.carrier(), &plain)?, &format, rules.time_zone))
        }
        (_, ColumnType::Instant { .. }) => {
            convert(&convert(values, &ColumnType::DateTime { digits: 6 }, &plain)?, &ColumnType::STRING, &plain)
        }
        _ => convert(values, &ColumnType::STRING, &plain),
    }
}

fn formatted(times: &ArrayRef, format: &DateFormat, zone: Tz) -> ArrayRef {
    let text = |row| {
        let mut text = Vec::new();
        format.print(times, row, zone, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    };
    Arc::new((0..times.len()).map(|row| times.is_valid(row).then(|| text(row))).collect::<StringArray>())
}
