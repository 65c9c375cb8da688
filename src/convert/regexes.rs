//! Java's regular expressions as Syncform's, or as plain text.

use std::sync::LazyLock;

use regex::{Captures, Regex};

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\\(.)").expect("the pattern is valid"));
/// A pattern that matches only one text.
static FIXED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[^\\.^$|?*+()\[{]|\\[[:punct:]t]|\[[^\\^\[\]]\])+$").expect("the pattern is valid")
});
static FIXED_PART: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\\(.)|\[(.)\]").expect("the pattern is valid"));

/// Java's classes hold only ASCII.
pub fn from_java(pattern: &str) -> String {
    let in_ascii = |found: &Captures| {
        let class = match &found[1] {
            "d" => "[0-9]",
            "D" => "[^0-9]",
            "w" => "[[:word:]]",
            "W" => "[[:^word:]]",
            "s" => "[[:space:]]",
            "S" => "[[:^space:]]",
            _ => &found[0],
        };
        class.to_owned()
    };
    ESCAPE.replace_all(pattern, in_ascii).into_owned()
}

/// `None` if the pattern matches more than one text.
pub fn fixed_text(pattern: &str) -> Option<String> {
    let unquote = |found: &Captures| match found.extract() {
        (r"\t", _) => "\t".to_owned(),
        (_, [quoted]) => quoted.to_owned(),
    };
    FIXED.is_match(pattern).then(|| FIXED_PART.replace_all(pattern, unquote).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_hold_only_ascii_even_inside_brackets() {
        let pattern = Regex::new(&from_java(r"^[\d_]\D\w\\d$")).unwrap();
        let texts = [r"1-a\d", r"_٣a\d", r"٣-a\d", r"1-é\d", r"1-a\1"];
        assert_eq!(texts.map(|text| pattern.is_match(text)), [true, true, false, false, false]);
    }

    #[test]
    fn only_a_pattern_that_matches_one_text_is_plain_text() {
        for (pattern, text) in [("-,-", "-,-"), (r"\|\\t", r"|\t"), (r"\t", "\t"), ("[.]", "."), (r"\[a]}", "[a]}")] {
            assert_eq!(fixed_text(pattern).as_deref(), Some(text));
        }
        for pattern in ["", "|", " +", r"\d", "[ab]", "[^a]", "a{2}", r"a\"] {
            assert_eq!(fixed_text(pattern), None, "{pattern}");
        }
    }
}
