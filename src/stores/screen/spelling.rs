//! What the text of a number or of JSON says that its parsed value does not.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// A number's significant digits, and the power of ten of the last one.
fn significant(number: &str) -> (String, i64) {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let fraction = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
    let trimmed = digits.trim_end_matches('0');
    let power =
        exponent.parse::<i64>().unwrap_or(0).saturating_add((digits.len() - trimmed.len()) as i64 - fraction as i64);
    (trimmed.trim_start_matches('0').to_owned(), if trimmed.is_empty() { 0 } else { power })
}

/// How many digits after the point the number needs. Negative for a multiple of ten.
pub fn fraction_digits(number: &str) -> i64 {
    significant(number).1.saturating_neg()
}

/// One spelling for all that a number has: `1.50` and `15e-1` are both `15e-1`.
pub fn plain_digits(number: &str) -> String {
    let (digits, power) = significant(number);
    if number.contains(|c: char| c.is_ascii_digit()) { format!("{digits}e{power}") } else { number.to_owned() }
}

/// Whether the double prints as the same number that the text is.
pub fn same_number(text: &str, double: f64) -> bool {
    double.is_finite() && significant(text) == significant(&format!("{double:e}"))
}

/// Whether the text is a number that a double would round.
pub fn exceeds_double(text: &str) -> bool {
    text.parse().is_ok_and(|double| !same_number(text, double))
}

/// The texts, in their quotes, and the numbers of valid JSON, as they are written.
pub fn json_tokens(json: &str) -> impl Iterator<Item = &str> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#).expect("the pattern is valid"));
    TOKEN.find_iter(json).map(|token| token.as_str())
}

/// A binary JSON type keeps only the last member of a name.
pub fn repeats_a_key(json: &str) -> bool {
    fn members(value: &Value) -> usize {
        match value {
            Value::Object(object) => object.len() + object.values().map(members).sum::<usize>(),
            Value::Array(items) => items.iter().map(members).sum(),
            _ => 0,
        }
    }
    static TEXT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"\s*:?"#).expect("it is valid"));
    let written = TEXT.find_iter(json).filter(|text| text.as_str().ends_with(':')).count();
    serde_json::from_str(json).is_ok_and(|value| members(&value) < written)
}
