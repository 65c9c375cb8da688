//! Converts whole Arrow arrays. What has no direct route goes through its canonical text.

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray, StringArray, make_array, new_null_array};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Decimal256Type, DecimalType, Float64Type, Int64Type,
    TimeUnit, UInt64Type,
};
use datafusion::arrow::error::ArrowError;
use uuid::Uuid;

use super::moment::{BELOW_MICROSECONDS, DAY, Moment, OUTSIDE_CALENDAR};
use super::{BadValue, ColumnBuilder, Converted, Printer, Rules, arrow_type, can_convert, nested, printer, text};
use crate::model::{ColumnType, Diagnostic, Result};

/// Converts to `arrow_type(to)`, without copying when the values are already right.
pub fn convert(array: &ArrayRef, to: &ColumnType, rules: &Rules) -> Result<Converted> {
    if !can_convert(array.data_type(), to) {
        let detail = format!(
            "Values of type {} cannot become {}. Convert them in SQL, or change the column's type.",
            array.data_type(),
            to.portable_name()
        );
        return Err(Diagnostic::error("Types do not convert", detail));
    }
    let array = &widen(array)?;
    if let Some(array) = unchanged(array, to, rules) {
        return Ok(Converted { array, bad: Vec::new() });
    }
    // `date_format` and `decimal_mark` describe the source's text, not text that is printed here.
    let printed = &Rules { date_format: None, decimal_mark: None, ..rules.clone() };
    let to_number = !matches!(arrow_type(to), DataType::Utf8) || *to == ColumnType::Numeric;
    Ok(match array.data_type() {
        DataType::Utf8 => {
            let texts = array.as_string::<i32>();
            rebuild(array, to, rules, |builder, row| builder.push_text(texts.value(row)))
        }
        DataType::Binary => {
            let values = array.as_binary::<i32>();
            rebuild(array, to, rules, |builder, row| match (to, Uuid::from_slice(values.value(row))) {
                (ColumnType::Uuid, Ok(uuid)) => builder.push_text(&uuid.to_string()),
                _ => builder.push_bytes(values.value(row)),
            })
        }
        DataType::Boolean if to_number => {
            let flags = array.as_boolean();
            rebuild(array, to, printed, |builder, row| builder.push_text(if flags.value(row) { "1" } else { "0" }))
        }
        DataType::Float32 | DataType::Float64 if matches!(to, ColumnType::Integer { .. }) => {
            // The shortest text of a large float is not the whole number that it holds.
            let wide = cast(array, &DataType::Float64)?;
            let values = wide.as_primitive::<Float64Type>();
            rebuild(array, to, printed, |builder, row| match values.value(row) {
                whole if whole.fract() == 0.0 && whole.abs() < 1e20 => {
                    builder.push_text(itoa::Buffer::new().format(whole as i128))
                }
                other => builder.push_text(&format!("{other:?}")),
            })
        }
        temporal if temporal.is_temporal() => from_temporal(array, to, printed)?,
        nested if nested.is_nested() => {
            let texts = nested::to_json(array)?;
            rebuild(array, to, printed, |builder, row| match &texts[row] {
                Some(json) => builder.push_text(json),
                None => Err(builder.refuse("…", "holds a date outside the years 1 to 9999")),
            })
        }
        _ => {
            let (printer, mut text) = (Printer::new(array), Vec::new());
            rebuild(array, to, printed, |builder, row| {
                text.clear();
                printer.print(row, &mut text);
                builder.push_bytes(&text)
            })
        }
    })
}

/// The same values in the one Arrow type of their family that the rest of this module handles.
pub(super) fn widen(array: &ArrayRef) -> Result<ArrayRef> {
    use DataType::*;
    match array.data_type() {
        Dictionary(_, values) => widen(&cast(array, values)?),
        RunEndEncoded(_, values) => widen(&cast(array, values.data_type())?),
        Int8 | Int16 | Int32 | UInt8 | UInt16 | UInt32 => cast(array, &Int64),
        Float16 => cast(array, &Float32),
        Decimal32(precision, scale) | Decimal64(precision, scale) => cast(array, &Decimal128(*precision, *scale)),
        LargeUtf8 | Utf8View | Duration(_) | Interval(_) => cast(array, &Utf8),
        LargeBinary | BinaryView | FixedSizeBinary(_) => cast(array, &Binary),
        Null => Ok(Arc::new(StringArray::new_null(array.len()))),
        _ => Ok(array.clone()),
    }
}

/// Arrow's own cast, only for pairs of types between which it loses nothing.
pub(super) fn cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() }).map_err(unreadable)
}

fn unreadable(error: ArrowError) -> Diagnostic {
    Diagnostic::error("Values cannot be converted", format!("{error}."))
}

/// The array under its new type, if every value already fits.
fn unchanged(array: &ArrayRef, to: &ColumnType, rules: &Rules) -> Option<ArrayRef> {
    let target = arrow_type(to);
    if array.null_count() == array.len() {
        return Some(new_null_array(&target, array.len()));
    }
    let fits = match (array.data_type(), &target, to) {
        (DataType::Decimal128(_, from), DataType::Decimal128(precision, scale), _) if from == scale => {
            return narrowed::<Decimal128Type>(array, *precision, target);
        }
        (DataType::Decimal256(_, from), DataType::Decimal256(precision, scale), _) if from == scale => {
            return narrowed::<Decimal256Type>(array, *precision, target);
        }
        (DataType::Float32, DataType::Float64, _) => return cast(array, &target).ok(),
        (from, ..) if *from != target => false,
        (_, DataType::Int64, ColumnType::Integer { min, max }) => {
            all(array.as_primitive::<Int64Type>(), |value| (*min..=*max).contains(&value.into()))
        }
        (_, DataType::UInt64, ColumnType::Integer { min, max }) => {
            all(array.as_primitive::<UInt64Type>(), |value| (*min..=*max).contains(&value.into()))
        }
        (_, DataType::Utf8, _) => {
            let fits = |text| matches!(text::fit(text, to, rules.decimal_mark, true), Ok(Cow::Borrowed(_)));
            let texts = array.as_string::<i32>();
            surely_holds(to, texts) || texts.iter().flatten().all(fits)
        }
        (_, DataType::Date32, _) => all(array.as_primitive::<Date32Type>(), |days| {
            Moment::Wall(i64::from(days).saturating_mul(DAY)).is_in_calendar()
        }),
        (_, _, ColumnType::Binary { max_bytes, padded }) => {
            array.as_binary::<i32>().iter().flatten().all(|bytes| text::fit_bytes(bytes, *max_bytes, *padded).is_ok())
        }
        (_, _, ColumnType::Boolean | ColumnType::Float | ColumnType::Double) => true,
        _ => {
            let ticks = Ticks::of(array).ok()?;
            let fits = |count| ticks.moment(count).is_some_and(|(moment, _)| moment.fit(to, rules.time_zone).is_ok());
            all(&ticks.counts, fits)
        }
    };
    fits.then(|| array.clone())
}

/// Judges by lengths in bytes alone.
fn surely_holds(to: &ColumnType, texts: &StringArray) -> bool {
    let ColumnType::Text { max_chars, max_bytes, padded: false } = *to else { return false };
    let longest = || texts.offsets().lengths().max().unwrap_or(0) as u64;
    max_chars.into_iter().chain(max_bytes).min().is_none_or(|limit| longest() <= limit)
}

fn narrowed<T: DecimalType>(array: &ArrayRef, precision: u8, target: DataType) -> Option<ArrayRef> {
    let values = array.as_primitive::<T>();
    all(values, |value| T::is_valid_decimal_precision(value, precision))
        .then(|| Arc::new(values.clone().with_data_type(target)) as ArrayRef)
}

fn all<T: ArrowPrimitiveType>(array: &PrimitiveArray<T>, fits: impl Fn(T::Native) -> bool) -> bool {
    array.values().iter().enumerate().all(|(row, value)| fits(*value) || array.is_null(row))
}

/// Calls `push` for each row that is not null.
fn rebuild(
    array: &ArrayRef,
    to: &ColumnType,
    rules: &Rules,
    mut push: impl FnMut(&mut ColumnBuilder, usize) -> Result<(), String>,
) -> Converted {
    let mut builder = ColumnBuilder::new(to, rules, array.len());
    let mut bad = Vec::new();
    let nulls = array.nulls();
    for row in 0..array.len() {
        if nulls.is_some_and(|nulls| nulls.is_null(row)) {
            builder.push_null();
        } else if let Err(reason) = push(&mut builder, row) {
            bad.push(BadValue { row, reason });
        }
    }
    Converted { array: builder.finish(), bad }
}

fn from_temporal(array: &ArrayRef, to: &ColumnType, rules: &Rules) -> Result<Converted> {
    let ticks = Ticks::of(array)?;
    let is_date = matches!(array.data_type(), DataType::Date32 | DataType::Date64);
    let print = |moment, nanos, text: &mut Vec<u8>| match moment {
        Moment::Wall(micros) if is_date && micros % DAY == 0 => printer::date(micros / DAY, text),
        _ => printer::moment(moment, nanos, text),
    };
    let to_text = arrow_type(to) == DataType::Utf8;
    Ok(rebuild(array, to, rules, |builder, row| {
        let count = ticks.counts.value(row);
        match ticks.moment(count) {
            None => Err(builder.refuse(&count.to_string(), &OUTSIDE_CALENDAR)),
            Some((moment, nanos)) if to_text || nanos == 0 => {
                builder.push_moment(moment, |text| print(moment, nanos, text))
            }
            Some((moment, nanos)) => {
                let mut text = Vec::new();
                print(moment, nanos, &mut text);
                Err(builder.refuse(&String::from_utf8_lossy(&text), &BELOW_MICROSECONDS))
            }
        }
    }))
}

/// A date or time array of any unit, as plain counts.
struct Ticks {
    counts: PrimitiveArray<Int64Type>,
    /// `None` when a tick is a nanosecond.
    micros_each: Option<i64>,
    kind: fn(i64) -> Moment,
}

impl Ticks {
    fn of(array: &ArrayRef) -> Result<Self> {
        let micros = |unit: &TimeUnit| match unit {
            TimeUnit::Second => Some(1_000_000),
            TimeUnit::Millisecond => Some(1000),
            TimeUnit::Microsecond => Some(1),
            TimeUnit::Nanosecond => None,
        };
        let (micros_each, kind): (_, fn(i64) -> Moment) = match array.data_type() {
            DataType::Time32(unit) | DataType::Time64(unit) => (micros(unit), Moment::TimeOfDay),
            DataType::Timestamp(unit, None) => (micros(unit), Moment::Wall),
            DataType::Timestamp(unit, Some(_)) => (micros(unit), Moment::Instant),
            DataType::Date32 => (Some(DAY), Moment::Wall),
            _ => (Some(1000), Moment::Wall),
        };
        let integer = if array.data_type().primitive_width() == Some(4) { DataType::Int32 } else { DataType::Int64 };
        let integers = make_array(array.to_data().into_builder().data_type(integer).build().map_err(unreadable)?);
        Ok(Self { counts: cast(&integers, &DataType::Int64)?.as_primitive().clone(), micros_each, kind })
    }

    /// With the nanoseconds beyond its microseconds; `None` if it overflows.
    #[inline]
    fn moment(&self, count: i64) -> Option<(Moment, u32)> {
        Some(match self.micros_each {
            Some(micros) => ((self.kind)(count.checked_mul(micros)?), 0),
            None => ((self.kind)(count.div_euclid(1000)), count.rem_euclid(1000) as u32),
        })
    }
}
