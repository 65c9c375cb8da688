//! Cuts HCL into tokens without losing comments. A string or heredoc is one token, interpolations and all.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Word,
    Number,
    Text,
    Comment,
    Symbol,
    Newline,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'t> {
    pub class: Class,
    pub text: &'t str,
    pub start: usize,
}

pub const BLANKS: [char; 2] = [' ', '\t'];
const LONG_SYMBOLS: [&str; 9] = ["...", "==", "!=", "<=", ">=", "&&", "||", "=>", "::"];

pub fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches([' ', '\t', '\r']);
        let start = text.len() - rest.len();
        let (class, length) = measure(rest)?;
        let (token, after) = rest.split_at(length);
        rest = after;
        Some(Token { class, text: if class == Class::Comment { token.trim_end() } else { token }, start })
    })
}

/// The offset of the first quoted string whose text, outside any interpolation, has a line break.
pub fn first_open_string(text: &str) -> Option<usize> {
    tokens(text).find(|token| token.text.starts_with('"') && scan_string(token.text).1).map(|token| token.start)
}

pub fn word_length(text: &str) -> usize {
    let ends_word =
        |c: char| if c.is_ascii() { !c.is_alphanumeric() && c != '_' && c != '-' } else { c.is_whitespace() };
    text.find(ends_word).unwrap_or(text.len())
}

/// What follows a heredoc's closing `word`, if the first line of `text` holds nothing else.
pub fn after_closing_word<'t>(text: &'t str, word: &str) -> Option<&'t str> {
    let after = text.trim_start_matches(BLANKS).strip_prefix(word)?;
    after.lines().next().is_none_or(|rest| rest.trim_start_matches(BLANKS).is_empty()).then_some(after)
}

fn measure(text: &str) -> Option<(Class, usize)> {
    let first = text.chars().next()?;
    Some(match first {
        '\n' => (Class::Newline, 1),
        '"' => (Class::Text, scan_string(text).0),
        '0'..='9' => (Class::Number, number_length(text)),
        _ if first == '#' || text.starts_with("//") => (Class::Comment, text.find('\n').unwrap_or(text.len())),
        _ if text.starts_with("/*") => (Class::Comment, text[2..].find("*/").map_or(text.len(), |end| end + 4)),
        _ if text.starts_with("<<") => (Class::Text, heredoc_length(text)),
        _ if first != '-' && word_length(text) > 0 => (Class::Word, word_length(text)),
        _ => {
            let long = LONG_SYMBOLS.iter().find(|symbol| text.starts_with(**symbol));
            (Class::Symbol, long.map_or(first.len_utf8(), |symbol| symbol.len()))
        }
    })
}

fn number_length(text: &str) -> usize {
    let mut end = 0;
    for prefixes in [&[""][..], &["."], &["e", "E", "e+", "E+", "e-", "E-"]] {
        let after_prefix = prefixes.iter().filter_map(|prefix| text[end..].strip_prefix(prefix));
        if let Some(digits) = after_prefix.into_iter().find(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
            end = text.len() - digits.trim_start_matches(|c: char| c.is_ascii_digit()).len();
        }
    }
    end
}

fn heredoc_length(text: &str) -> usize {
    let mut lines = text.split_inclusive('\n');
    let opening = lines.next().unwrap_or(text);
    let delimiter = opening.trim_start_matches(['<', '-']).trim_end();
    let mut length = opening.len();
    for line in lines {
        length += line.len();
        if let Some(after) = after_closing_word(line, delimiter) {
            return length - after.len();
        }
    }
    length
}

/// The length of the string that `text` starts with, and whether it runs over a line break.
fn scan_string(text: &str) -> (usize, bool) {
    let bytes = text.as_bytes();
    let (mut open, mut at, mut broken) = (vec![b'"'], 1, false);
    while let Some(&inside) = open.last()
        && at < bytes.len()
    {
        match (inside, &bytes[at..]) {
            (b'"', [b'\\', ..]) => at += 1,
            (b'"', [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..]) => at += 2,
            (b'"', [b'$' | b'%', b'{', ..]) => {
                open.push(b'{');
                at += 1;
            }
            (b'"', [b'\n', ..]) => broken = true,
            (b'"', [b'"', ..]) | (b'{', [b'}', ..]) => drop(open.pop()),
            (b'{', [opening @ (b'"' | b'{'), ..]) => open.push(*opening),
            (b'{', [b'#', ..] | [b'/', b'/' | b'*', ..] | [b'<', b'<', ..]) => {
                at += measure(&text[at..]).map_or(0, |(_, length)| length - 1);
            }
            _ => {}
        }
        at += 1;
    }
    (at.min(text.len()), broken)
}
