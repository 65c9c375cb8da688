//! The functions that stand in for operations which could wrap or round.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, Decimal128Array};
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::compute::{CastOptions, cast_with_options, nullif, try_binary};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, TimeUnit};
use datafusion::arrow::error::ArrowError;
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{
    ColumnarValue, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::physical_expr_common::datum::apply;

use crate::cast::{self, Converted, Rules};
use crate::model::ColumnType;

pub const WIDEN: &str = "widened";

pub fn widen() -> Arc<ScalarUDF> {
    Arc::new(Function::Widen.udf())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    /// Integer arithmetic that fails on overflow.
    Checked(Operator),
    /// A shift that fails where it would wrap or push bits out at the top.
    Shift(Operator),
    /// Its argument as a decimal, which must hold it exactly.
    Fit { precision: u8, scale: u8, or_null: bool },
    /// Its argument, an integer that a float with this many bits must hold exactly.
    Within { bits: u32 },
    /// Its argument, the text of a time that must have no finer digits.
    Microseconds { or_null: bool },
    /// Its argument, in a type so wide that no sum overflows.
    Widen,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Exact(Function, Signature);

impl Function {
    /// What must come before a cast that could round.
    pub fn guarding_cast(from: &DataType, to: &DataType, or_null: bool) -> Option<Self> {
        match to {
            DataType::Float32 if from.is_integer() => return Some(Self::Within { bits: 24 }),
            DataType::Float64 if from.is_integer() => return Some(Self::Within { bits: 53 }),
            DataType::Timestamp(TimeUnit::Microsecond, _) | DataType::Time64(TimeUnit::Microsecond)
                if from.is_string() =>
            {
                return Some(Self::Microseconds { or_null });
            }
            _ => {}
        }
        let digits = |of: &DataType| match *of {
            DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale) => {
                Some((precision, u8::try_from(scale).ok()?))
            }
            _ => None,
        };
        let (precision, scale) = digits(to).or(to.is_integer().then_some((38, 0)))?;
        let rounds = from.is_floating()
            || (from.is_string() && to.is_decimal())
            || digits(from).is_some_and(|(_, own)| own > scale);
        rounds.then_some(Self::Fit { precision, scale, or_null })
    }

    pub fn udf(self) -> ScalarUDF {
        ScalarUDF::new_from_impl(Exact(self, Signature::variadic_any(Volatility::Immutable)))
    }
}

impl ScalarUDFImpl for Exact {
    fn name(&self) -> &str {
        match self.0 {
            Function::Checked(Operator::Plus) => "checked_add",
            Function::Checked(Operator::Minus) => "checked_subtract",
            Function::Checked(_) => "checked_multiply",
            Function::Shift(Operator::BitwiseShiftLeft) => "checked_shift_left",
            Function::Shift(_) => "checked_shift_right",
            Function::Fit { or_null: false, .. } => "exactly",
            Function::Fit { .. } => "exactly_or_null",
            Function::Within { .. } => "within_float",
            Function::Microseconds { .. } => "in_microseconds",
            Function::Widen => WIDEN,
        }
    }

    fn signature(&self) -> &Signature {
        &self.1
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(match (self.0, &arguments[0]) {
            (Function::Fit { precision, scale, .. }, _) => cast::arrow_type(&ColumnType::Decimal { precision, scale }),
            (Function::Widen, integer) if integer.is_integer() => DataType::Decimal128(20, 0),
            (Function::Widen, DataType::Decimal128(precision @ 29.., scale)) => {
                DataType::Decimal256(*precision, *scale)
            }
            (_, other) => other.clone(),
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        match (self.0, &call.args[..]) {
            (Function::Checked(Operator::Plus), [left, right]) => apply(left, right, numeric::add),
            (Function::Checked(Operator::Minus), [left, right]) => apply(left, right, numeric::sub),
            (Function::Checked(_), [left, right]) => apply(left, right, numeric::mul),
            (Function::Widen, [value]) => value.cast_to(call.return_type(), None),
            (Function::Shift(op), [value, by]) => {
                shift(op, &value.to_array(call.number_rows)?, &by.to_array(call.number_rows)?)
            }
            (Function::Within { bits }, [value]) => {
                within_float(&value.to_array(call.number_rows)?, bits).map(|()| value.clone())
            }
            (Function::Microseconds { or_null }, [value]) => {
                in_microseconds(&value.to_array(call.number_rows)?, or_null)
            }
            (Function::Fit { precision, scale, or_null }, [value]) => {
                let to = ColumnType::Decimal { precision, scale };
                match cast::convert(&value.to_array(call.number_rows)?, &to, &Rules::default()) {
                    Ok(Converted { array, bad }) => match bad.first().filter(|_| !or_null) {
                        None => Ok(ColumnarValue::Array(array)),
                        Some(bad) => {
                            exec_err!("{}; say how to cast it, with round(), trunc() or AS double", bad.reason)
                        }
                    },
                    Err(error) => exec_err!("{}", error.detail),
                }
            }
            _ => exec_err!("{} was given the wrong number of arguments", self.name()),
        }
    }
}

fn shift(op: Operator, values: &ArrayRef, by: &ArrayRef) -> Result<ColumnarValue> {
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    let wide = |array| cast_with_options(array, &DataType::Decimal128(38, 0), &strictly);
    let one = |value: i128, by: i128| match by {
        0..64 => Ok(if op == Operator::BitwiseShiftLeft { value << by } else { value >> by }),
        _ => Err(ArrowError::ArithmeticOverflow(format!("a shift by {by} bits"))),
    };
    let (wide_values, by) = (wide(values)?, wide(by)?);
    let shifted: Decimal128Array =
        try_binary(wide_values.as_primitive::<Decimal128Type>(), by.as_primitive::<Decimal128Type>(), one)?;
    Ok(ColumnarValue::Array(cast_with_options(
        &shifted.with_precision_and_scale(38, 0)?,
        values.data_type(),
        &strictly,
    )?))
}

fn within_float(integers: &ArrayRef, bits: u32) -> Result<()> {
    let wide = cast_with_options(integers, &DataType::Decimal128(38, 0), &CastOptions::default())?;
    let is_held =
        |value: &i128| value.unsigned_abs().checked_shr(value.trailing_zeros()).is_none_or(|odd| odd >> bits == 0);
    match wide.as_primitive::<Decimal128Type>().iter().flatten().find(|value| !is_held(value)) {
        None => Ok(()),
        Some(value) => exec_err!("{value} would be rounded to a float here; to allow that, CAST it AS double"),
    }
}

fn in_microseconds(texts: &ArrayRef, or_null: bool) -> Result<ColumnarValue> {
    let is_finer = |text: &str| {
        let fraction = text.rsplit_once('.').map_or("", |(_, fraction)| fraction);
        fraction.bytes().take_while(u8::is_ascii_digit).skip(6).any(|digit| digit != b'0')
    };
    let plain = cast_with_options(texts, &DataType::Utf8, &CastOptions::default())?;
    let finer = BooleanArray::from_unary(plain.as_string::<i32>(), is_finer);
    if !or_null && finer.true_count() > 0 {
        return exec_err!("a time has more than six digits of a second; cut its text first");
    }
    Ok(ColumnarValue::Array(nullif(texts, &finer)?))
}
