//! Exact decimal numbers. An operation whose result needs more than 76 digits gives `None`.

use std::cmp::Ordering;
use std::fmt;

use datafusion::arrow::datatypes::i256;

const MAX_DIGITS: i32 = 76;
const MAX_EXPONENT: i32 = 400;
/// The digits kept of a quotient that does not end.
const QUOTIENT_DIGITS: i32 = 34;
/// A longer divisor would leave too few digits of the quotient.
const DIVISOR_DIGITS: i32 = 39;
const TEN: i256 = i256::from_i128(10);

/// `units` times ten to the `exponent`, with no trailing zeros in `units`.
#[derive(Clone, Copy, Debug)]
pub struct Number {
    units: i256,
    exponent: i32,
    /// The decimal places of the literal, which only [`Number::as_written`] uses.
    written_places: usize,
}

impl Number {
    pub const ZERO: Self = Self { units: i256::ZERO, exponent: 0, written_places: 0 };

    fn new(mut units: i256, mut exponent: i32) -> Option<Self> {
        if units == i256::ZERO {
            return Some(Self::ZERO);
        }
        while units.wrapping_rem(TEN) == i256::ZERO {
            (units, exponent) = (units.wrapping_div(TEN), exponent + 1);
        }
        let number = Self { units, exponent, written_places: 0 };
        let fits = units.to_i128().is_some() || number.digits() <= MAX_DIGITS;
        (fits && exponent.abs() <= MAX_EXPONENT).then_some(number)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = [whole, fraction].concat();
        if digits.is_empty() || digits.len() > 2 * MAX_EXPONENT as usize || !digits.bytes().all(|b| b.is_ascii_digit())
        {
            return None;
        }
        let significant = digits.trim_end_matches('0');
        let units = significant.bytes().try_fold(i256::ZERO, |units, digit| {
            units.checked_mul(TEN)?.checked_add(i256::from_i128((digit - b'0').into()))
        })?;
        let shift = (digits.len() - significant.len()) as i32 - fraction.len() as i32;
        let number = Self::new(units, i32::from(exponent.parse::<i16>().ok()?) + shift)?;
        let number = if mantissa.starts_with('-') { number.negated() } else { number };
        Some(Self { written_places: if exponent == "0" { fraction.len() } else { 0 }, ..number })
    }

    pub fn digits(self) -> i32 {
        self.units.wrapping_abs().checked_ilog10().map_or(0, |log| log as i32 + 1)
    }

    /// The power of ten of the first digit.
    pub fn magnitude(self) -> i32 {
        self.digits().max(1) - 1 + self.exponent
    }

    pub fn to_integer(self) -> Option<i128> {
        self.units_at(0)?.to_i128()
    }

    pub fn is_whole(self) -> bool {
        self.exponent >= 0
    }

    /// `units` for a smaller exponent.
    fn units_at(self, exponent: i32) -> Option<i256> {
        self.units.checked_mul(TEN.checked_pow((self.exponent - exponent).try_into().ok()?)?)
    }

    fn aligned(self, other: Self, operation: fn(i256, i256) -> Option<i256>) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        Self::new(operation(self.units_at(exponent)?, other.units_at(exponent)?)?, exponent)
    }

    pub fn negated(self) -> Self {
        Self { units: self.units.wrapping_neg(), ..self }
    }

    pub fn plus(self, other: Self) -> Option<Self> {
        self.aligned(other, i256::checked_add)
    }

    pub fn remainder(self, other: Self) -> Option<Self> {
        self.aligned(other, i256::checked_rem)
    }

    pub fn times(self, other: Self) -> Option<Self> {
        Self::new(self.units.checked_mul(other.units)?, self.exponent + other.exponent)
    }

    pub fn divided_by(self, other: Self) -> Option<Self> {
        let exponent = self.exponent - (MAX_DIGITS - self.digits());
        let dividend = self.units_at(exponent)?;
        let over = |divisor: Self| Self::new(dividend.checked_div(divisor.units)?, exponent - divisor.exponent);
        if dividend.checked_rem(other.units)? == i256::ZERO {
            return over(other);
        }
        let quotient = over(other.rounded(DIVISOR_DIGITS - 1 - other.magnitude())?)?;
        quotient.rounded(QUOTIENT_DIGITS - 1 - quotient.magnitude())
    }

    /// To `places` decimal places, with halves away from zero.
    pub fn rounded(self, places: i32) -> Option<Self> {
        let dropped = -self.exponent - places;
        if dropped <= 0 {
            return Some(self);
        }
        let Some(step) = TEN.checked_pow(dropped as u32) else { return Some(Self::ZERO) };
        let half = step.wrapping_div(i256::from_i128(2)).wrapping_mul(self.units.signum());
        Self::new(self.units.checked_add(half)?.wrapping_div(step), -places)
    }

    pub fn floor(self) -> Option<Self> {
        let nearest = self.rounded(0)?;
        if nearest > self { nearest.plus((-1).into()) } else { Some(nearest) }
    }

    /// Padded with zeros to at least `places` decimal places.
    pub fn padded(self, places: usize) -> String {
        let places = places.max(self.exponent.min(0).unsigned_abs() as usize);
        let zeros = "0".repeat((places as i32 + self.exponent) as usize);
        let digits = format!("{:0>1$}", self.units.wrapping_abs().to_string() + &zeros, places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        let sign = if self.units.is_negative() { "-" } else { "" };
        format!("{sign}{whole}{}{fraction}", if places > 0 { "." } else { "" })
    }

    /// With the literal's trailing zeros: `0.10`, not `0.1`.
    pub fn as_written(self) -> String {
        self.padded(self.written_places)
    }
}

impl From<i128> for Number {
    fn from(integer: i128) -> Self {
        Self::new(i256::from_i128(integer), 0).expect("39 digits fit")
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.padded(0))
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        let exponent = self.exponent.min(other.exponent);
        // A side that overflows when aligned is the larger in size, unless it is zero.
        let units = |number: &Self| number.units_at(exponent).unwrap_or(i256::MAX.wrapping_mul(number.units.signum()));
        units(self).cmp(&units(other))
    }
}

ordered_by_cmp!(Number);

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> Number {
        Number::parse(text).unwrap()
    }

    #[test]
    fn numbers_print_in_full() {
        for (text, plain, written) in [
            ("0.10", "0.1", "0.10"),
            ("-0.00", "0", "0.00"),
            ("1200", "1200", "1200"),
            ("1.5e-3", "0.0015", "0.0015"),
            (
                "-123456789012345678901234567890.5",
                "-123456789012345678901234567890.5",
                "-123456789012345678901234567890.5",
            ),
        ] {
            assert_eq!((number(text).to_string().as_str(), number(text).as_written().as_str()), (plain, written));
        }
        for text in ["", "-", "1.2.3", "0x10", "1e", "1e999", " 1", "--1", &"7".repeat(77)] {
            assert_eq!(Number::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_quotient_keeps_its_digits_however_long_the_divisor() {
        for length in [40, 50, 68, 76] {
            let seven_ninths = number(&format!("0.{}", "7".repeat(length)));
            assert_eq!(number("1").divided_by(seven_ninths), Some(number("1.285714285714285714285714285714286")));
        }
    }

    #[test]
    fn numbers_of_very_different_sizes_compare() {
        let ascending = ["-1e300", "-1", "-1e-300", "0", "1e-300", "0.5", "1", "1e300"].map(number);
        for (i, a) in ascending.iter().enumerate() {
            for (j, b) in ascending.iter().enumerate() {
                assert_eq!(a.cmp(b), i.cmp(&j));
            }
        }
    }
}
