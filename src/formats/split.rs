//! The strict splitter behind `text` and `csv`. A line ends with LF, CRLF or CR.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2, memchr3, memmem, memrchr2};

use super::input::Pending;
use crate::model::{Diagnostic, Format, FormatKind, Result};

#[derive(Clone, Debug)]
pub struct Dialect {
    /// Never empty.
    pub delimiter: String,
    pub quote: Option<u8>,
    /// Inside quotes, makes the quote or itself an ordinary character.
    pub escape: Option<u8>,
    pub null_text: String,
    /// A quote that does not start a field is an ordinary character.
    pub lenient: bool,
}

/// A field's place in its record, without its quotes.
#[derive(Clone, Debug)]
pub struct Span {
    pub range: Range<usize>,
    pub quoted: bool,
    escaped: bool,
}

impl Span {
    fn bare(range: Range<usize>) -> Self {
        Self { range, quoted: false, escaped: false }
    }

    pub fn is_blank(&self, record: &[u8]) -> bool {
        !self.quoted && record[self.range.clone()].trim_ascii().is_empty()
    }
}

pub struct Record<'a> {
    /// Without its line end.
    pub text: &'a [u8],
    /// With its line end.
    pub length: usize,
    /// How many physical lines it covers.
    pub lines: u64,
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    StrayQuote,
    UnclosedQuote,
}

impl Dialect {
    /// As declared, with the kind's defaults.
    pub fn of(format: &Format) -> Result<Self> {
        let (delimiter, quote, null_text) = match format.kind {
            FormatKind::Csv if format.decimal_mark == Some(',') => (";", format.quote.or(Some('"')), ""),
            FormatKind::Csv => (",", format.quote.or(Some('"')), ""),
            _ => ("\u{1}", None, r"\N"),
        };
        let delimiter = format.delimiter.as_deref().unwrap_or(delimiter).to_owned();
        let null_text = format.null_text.as_deref().unwrap_or(null_text).to_owned();
        let is_reserved = |c: char| c == '\n' || c == '\r' || Some(c) == quote;
        let problem = if delimiter.is_empty() || delimiter.contains(is_reserved) {
            "The delimiter must not be empty, or hold a line end or the quote."
        } else if null_text.contains(is_reserved) || !ends_cleanly(null_text.as_bytes(), &delimiter) {
            "The null_text must not hold the delimiter, a line end or the quote."
        } else {
            let escape = format.escape.filter(|escape| Some(*escape) != quote).map(|escape| escape as u8);
            return Ok(Self {
                delimiter,
                quote: quote.map(|quote| quote as u8),
                escape,
                null_text,
                lenient: format.lenient,
            });
        };
        Err(Diagnostic::error("Invalid format", problem))
    }

    /// Splits the record at the start of `text` into `fields`.
    #[inline]
    pub fn split<'a>(&self, text: &'a [u8], fields: &mut Vec<Span>) -> Record<'a> {
        fields.clear();
        let end = memchr3(b'\n', b'\r', self.quote.unwrap_or(b'\n'), text).unwrap_or(text.len());
        if let Some(quote) = self.quote
            && text.get(end) == Some(&quote)
        {
            let (end, fault) = self.split_quoted(text, quote, fields);
            let lines = 1 + count_line_ends(&text[..end]);
            return Record { text: &text[..end], length: after_line_end(text, end), lines, fault };
        }
        let (line, width, mut start) = (&text[..end], self.delimiter.len(), 0);
        let mut end_field = |at: usize| {
            fields.push(Span::bare(start..at));
            start = at + width;
        };
        match self.delimiter.as_bytes() {
            [byte] => for_each_place(*byte, line, &mut end_field),
            bytes => memmem::find_iter(line, bytes).for_each(&mut end_field),
        }
        end_field(end);
        Record { text: line, length: after_line_end(text, end), lines: 1, fault: None }
    }

    /// The length of the records that no further text can change.
    pub fn whole_records(&self, pending: Pending) -> usize {
        let text = pending.whole_lines();
        let (mut checked, mut fields) = (0, Vec::new());
        while !pending.ended
            && let Some(quote) = self.quote.and_then(|quote| memchr(quote, &text[checked..]))
        {
            checked += memrchr2(b'\n', b'\r', &text[checked..checked + quote]).map_or(0, |end| end + 1);
            let line = &text[checked..checked + line_length(&text[checked..])];
            if self.closes_its_quotes(line) {
                checked = after_line_end(text, checked + line.len());
                continue;
            }
            let record = self.split(&text[checked..], &mut fields);
            if record.fault == Some(Fault::UnclosedQuote) {
                return checked;
            }
            checked += record.length;
        }
        text.len()
    }

    /// Whether a record that starts with this line surely ends with it. Counting is faster than splitting.
    fn closes_its_quotes(&self, line: &[u8]) -> bool {
        let is_only_a_quote =
            |quote: &u8| !self.lenient && self.escape.is_none() && !self.delimiter.as_bytes().contains(quote);
        self.quote.filter(is_only_a_quote).is_some_and(|quote| memchr_iter(quote, line).count().is_multiple_of(2))
    }

    /// The text that a field stands for.
    #[inline]
    pub fn value<'a>(&self, record: &'a str, field: &Span) -> Cow<'a, str> {
        let text = &record[field.range.clone()];
        if field.escaped { self.unescape(text).into() } else { text.into() }
    }

    fn unescape(&self, text: &str) -> String {
        let is_special = |c: &char| c.is_ascii() && [self.quote, self.escape].contains(&Some(*c as u8));
        let (mut value, mut chars) = (String::with_capacity(text.len()), text.chars().peekable());
        while let Some(c) = chars.next() {
            value.push(if is_special(&c) { chars.next_if(is_special).unwrap_or(c) } else { c });
        }
        value
    }

    /// Where the record ends. After a stray quote, that is the end of the line.
    fn split_quoted(&self, text: &[u8], quote: u8, fields: &mut Vec<Span>) -> (usize, Option<Fault>) {
        let delimiter = self.delimiter.as_bytes();
        let at_delimiter =
            |at: usize| text[at] == delimiter[0] && (delimiter.len() == 1 || text[at..].starts_with(delimiter));
        let after_spaces = |from| (from..text.len()).find(|at| text[*at] != b' ' || at_delimiter(*at));
        let mut start = 0;
        loop {
            let end = if let Some(opening) = after_spaces(start).filter(|at| text[*at] == quote) {
                let Some(field) = self.quoted_field(text, opening + 1, quote) else {
                    return (text.trim_ascii_end().len(), Some(Fault::UnclosedQuote));
                };
                let end = after_spaces(field.range.end + 1).unwrap_or(text.len());
                fields.push(field);
                end
            } else {
                let stray = if self.lenient { b'\n' } else { quote };
                let ends_field =
                    |at: &usize| matches!(text[*at], b'\n' | b'\r') || text[*at] == stray || at_delimiter(*at);
                let end = (start..text.len()).find(ends_field).unwrap_or(text.len());
                fields.push(Span::bare(start..end));
                end
            };
            match text.get(end) {
                None | Some(b'\n' | b'\r') => return (end, None),
                Some(_) if at_delimiter(end) => start = end + delimiter.len(),
                Some(_) => return (end + line_length(&text[end..]), Some(Fault::StrayQuote)),
            }
        }
    }

    fn quoted_field(&self, text: &[u8], start: usize, quote: u8) -> Option<Span> {
        let escape = self.escape.unwrap_or(quote);
        let (mut at, mut escaped) = (start, false);
        loop {
            at += memchr2(quote, escape, &text[at..])?;
            match (text[at], text.get(at + 1)) {
                (first, Some(&next)) if next == quote || first == escape && next == escape => {
                    escaped = true;
                    at += 2;
                }
                (first, _) if first == quote => return Some(Span { range: start..at, quoted: true, escaped }),
                _ => at += 1,
            }
        }
    }
}

/// Visits each place of a byte, in order. Fields are mostly too short to repay a call of `memchr` each.
#[inline]
fn for_each_place(byte: u8, text: &[u8], mut visit: impl FnMut(usize)) {
    let (blocks, rest) = text.as_chunks();
    let mut last = [!byte; 64];
    last[..rest.len()].copy_from_slice(rest);
    for (index, block) in blocks.iter().chain([&last]).enumerate() {
        let mut places = places_of(byte, block);
        while places != 0 {
            visit(index * 64 + places.trailing_zeros() as usize);
            places &= places - 1;
        }
    }
}

/// A bit for each byte of the block that is `byte`.
#[inline]
fn places_of(byte: u8, block: &[u8; 64]) -> u64 {
    /// Multiplying by this moves the lowest bit of each byte into the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let flags: [u8; 64] = std::array::from_fn(|at| u8::from(block[at] == byte));
    let bits = flags.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word).wrapping_mul(GATHER) >> 56);
    bits.enumerate().fold(0, |places, (index, bits)| places | bits << (8 * index))
}

/// Whether the first delimiter found in `value` followed by a delimiter is that one. `a|` before `||` is not clean.
pub fn ends_cleanly(value: &[u8], delimiter: &str) -> bool {
    let delimiter = delimiter.as_bytes();
    let following = |at: usize| value[at..].iter().chain(delimiter).take(delimiter.len());
    !memchr_iter(delimiter[0], value).any(|at| following(at).eq(delimiter))
}

/// Each line with its line end.
pub fn lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        text.split_off(..after_line_end(text, line_length(text))).filter(|line| !line.is_empty())
    })
}

pub fn count_line_ends(text: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}

fn line_length(text: &[u8]) -> usize {
    memchr2(b'\n', b'\r', text).unwrap_or(text.len())
}

#[inline]
fn after_line_end(text: &[u8], end: usize) -> usize {
    match text[end..] {
        [] => end,
        [b'\r', b'\n', ..] => end + 2,
        _ => end + 1,
    }
}
