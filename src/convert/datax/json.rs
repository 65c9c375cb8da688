//! JSON as leniently as DataX reads it: comments, optional commas, single quotes and bare keys.

use std::ops::Range;

use crate::convert::marks;
use crate::convert::source::SourceText;
use crate::model::{Diagnostic, Diagnostics, Result};

const MAX_DEPTH: usize = 64;

pub static NO_MEMBERS: Node = Node { value: Json::Object(Vec::new()), range: 0..0 };

pub struct Node {
    pub value: Json,
    /// Of a list or an object, only the opening bracket.
    pub range: Range<usize>,
}

pub enum Json {
    Null,
    /// A string, a number or a boolean. DataX takes each for the others.
    Scalar(String),
    List(Vec<Node>),
    Object(Vec<Member>),
}

pub struct Member {
    pub key: String,
    pub key_range: Range<usize>,
    pub node: Node,
}

pub fn parse(source: &SourceText, warnings: &mut Diagnostics) -> Result<Node> {
    let mut parser = Parser { source, at: 0, open: Vec::new(), misaligned: None, warnings };
    let node = parser.value()?;
    match parser.peek()? {
        None => Ok(node),
        Some(_) => {
            Err(parser.unexpected("the end of the file", "A bracket above closes too early, or is one too many."))
        }
    }
}

pub fn for_each_scalar(node: &mut Node, visit: &mut impl FnMut(&mut String, &Range<usize>)) {
    match &mut node.value {
        Json::Null => {}
        Json::Scalar(text) => visit(text, &node.range),
        Json::List(items) => items.iter_mut().for_each(|item| for_each_scalar(item, visit)),
        Json::Object(members) => members.iter_mut().for_each(|member| for_each_scalar(&mut member.node, visit)),
    }
}

struct Parser<'a> {
    source: &'a SourceText,
    at: usize,
    /// Where the brackets that are still open are.
    open: Vec<usize>,
    /// The first bracket that was closed at a lesser indentation than its own, and so likely lacks its partner.
    misaligned: Option<usize>,
    warnings: &'a mut Diagnostics,
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.source.text[self.at..]
    }

    /// The next character that is not blank or in a comment.
    fn peek(&mut self) -> Result<Option<char>> {
        loop {
            let rest = self.rest().trim_start();
            self.at = self.source.text.len() - rest.len();
            if rest.starts_with("//") {
                self.at += rest.find('\n').unwrap_or(rest.len());
            } else if let Some(comment) = rest.strip_prefix("/*") {
                let length = comment.find("*/").ok_or_else(|| self.error("this comment never ends. Add */."))?;
                self.at += length + "/**/".len();
            } else {
                return Ok(rest.chars().next());
            }
        }
    }

    fn value(&mut self) -> Result<Node> {
        let (next, start) = (self.peek()?, self.at);
        let bracket = |value| Node { value, range: start..start + 1 };
        let value = match next {
            Some('{') => return Ok(bracket(self.object()?)),
            Some('[') => return Ok(bracket(Json::List(self.items(']', Self::value)?))),
            Some(quote @ ('"' | '\'')) => Json::Scalar(self.string(quote)?),
            _ => match self.word() {
                "null" => Json::Null,
                word if is_bare_value(word) => Json::Scalar(word.to_owned()),
                word => {
                    self.at = start;
                    let advice = if word.is_empty() { self.bracket_advice() } else { "Text needs \"quotes\".".into() };
                    return Err(self.unexpected("a value", &advice));
                }
            },
        };
        Ok(Node { value, range: start..self.at })
    }

    fn object(&mut self) -> Result<Json> {
        let mut members = indexmap::IndexMap::new();
        for member in self.items('}', Self::member)? {
            if let Some(earlier) = members.insert(member.key.clone(), member) {
                let detail =
                    format!("\"{}\" is given again below, and the last one counts. Remove this one.", earlier.key);
                self.warnings.push(Diagnostic::warning("Repeated key", detail).at(self.source.span(earlier.key_range)));
            }
        }
        Ok(Json::Object(members.into_values().collect()))
    }

    fn member(&mut self) -> Result<Member> {
        let start = self.at;
        let key = match self.peek()? {
            Some(quote @ ('"' | '\'')) => self.string(quote)?,
            Some(c) if c.is_alphabetic() || c == '_' => self.word().to_owned(),
            _ => return Err(self.unexpected("a key or }", &self.bracket_advice())),
        };
        let key_range = start..self.at;
        if self.peek()? != Some(':') {
            return Err(self.unexpected(":", "Write \"key\": value."));
        }
        self.at += 1;
        Ok(Member { key, key_range, node: self.value()? })
    }

    fn items<T>(&mut self, closer: char, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.open.len() == MAX_DEPTH {
            return Err(self.error(&format!("brackets are nested more than {MAX_DEPTH} deep. A job needs about 10.")));
        }
        let (opening, mut items) = (self.at, Vec::new());
        self.open.push(opening);
        self.at += 1;
        loop {
            match self.peek()? {
                Some(',') if !items.is_empty() => self.at += 1,
                Some(c) if c == closer => break,
                None | Some('}' | ']') => return Err(self.unexpected(&closer.to_string(), &self.bracket_advice())),
                Some(_) => items.push(item(self)?),
            }
        }
        let before = self.source.text[..self.at].trim_end_matches([' ', '\t']);
        if self.misaligned.is_none() && before.ends_with('\n') && self.at - before.len() < self.indentation(opening) {
            self.misaligned = Some(opening);
        }
        self.open.pop();
        self.at += 1;
        Ok(items)
    }

    fn indentation(&self, offset: usize) -> usize {
        let line = self.source.text[..offset].rsplit('\n').next().unwrap_or_default();
        line.len() - line.trim_start().len()
    }

    fn word(&mut self) -> &'a str {
        let rest = self.rest();
        let in_braces = rest.strip_prefix("${").and_then(|name| name.find('}')).map(|length| length + "${}".len());
        let ends_word = |c: char| !(c.is_alphanumeric() || "_$+-.".contains(c));
        let length = in_braces.or_else(|| rest.find(ends_word)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// May run over several lines, as a long `querySql` does.
    fn string(&mut self, quote: char) -> Result<String> {
        let (start, mut text) = (self.at, String::new());
        self.at += 1;
        while let Some(length) = self.rest().find([quote, '\\']) {
            text += &self.rest()[..length];
            self.at += length;
            if self.rest().starts_with(quote) {
                self.at += 1;
                return Ok(text);
            }
            text += &self.escape()?;
        }
        self.at = start;
        Err(self.error(&format!("this text never ends. Add a {quote} here or to a text above.")))
    }

    fn escape(&mut self) -> Result<String> {
        let escaped = match self.rest()[1..].chars().next() {
            Some('u') => return self.unicode_escapes(),
            Some('b') => '\u{8}',
            Some('f') => '\u{c}',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some('v') => '\u{b}',
            Some(c @ ('"' | '\'' | '/' | '\\')) => c,
            Some(digit @ '0'..='7') => {
                if self.rest()[2..].starts_with(|c: char| c.is_ascii_digit()) {
                    self.warn("DataX reads only one digit after a backslash. For Hive's delimiter, write \\u0001.");
                }
                char::from(digit as u8 - b'0')
            }
            Some('N') => {
                self.warn("\\N is taken as a backslash and an N. JSON spells that \\\\N.");
                self.at += 2;
                return Ok("\\N".to_owned());
            }
            _ => return Err(self.error("this backslash starts no escape. For a backslash itself, write \\\\.")),
        };
        self.at += 2;
        Ok(escaped.into())
    }

    /// A run of them, since one character may take two.
    fn unicode_escapes(&mut self) -> Result<String> {
        let unit = |index: usize| {
            let digits = self.rest().get(index * 6..index * 6 + 6)?.strip_prefix("\\u")?;
            u16::from_str_radix(digits, 16).ok()
        };
        let units: Vec<_> = (0..).map_while(unit).collect();
        let text = String::from_utf16(&units).ok().filter(|text| !text.is_empty() && !marks::has_marks(text));
        let text = text.ok_or_else(|| self.error("this is no character. Write \\u and four hexadecimal digits."))?;
        self.at += units.len() * 6;
        Ok(text)
    }

    fn warn(&mut self, detail: &str) {
        self.warnings.push(Diagnostic::warning("Doubtful escape", detail).at(self.source.span(self.at..self.at + 2)));
    }

    fn bracket_advice(&self) -> String {
        let Some(suspect) = self.misaligned.or(self.open.last().copied()) else {
            return "A job starts with {.".to_owned();
        };
        let (bracket, place) = (&self.source.text[suspect..=suspect], self.source.place(suspect));
        format!("Check that the {bracket} at {place} is closed, and that none is missing after it.")
    }

    fn unexpected(&self, expected: &str, advice: &str) -> Diagnostic {
        let found = self.rest().chars().next().map_or("the end of the file".to_owned(), |c| format!("{c:?}"));
        self.error(&format!("expected {expected}, but found {found}. {advice}"))
    }

    fn error(&self, problem: &str) -> Diagnostic {
        let at = self.at.min(self.source.text.trim_end().len());
        let detail = format!("At {}: {problem}", self.source.place(at));
        Diagnostic::error("Invalid JSON", detail).at(self.source.span(at..at))
    }
}

fn is_bare_value(word: &str) -> bool {
    let is_number = word.parse::<f64>().is_ok() && word.contains(|c: char| c.is_ascii_digit());
    is_number || matches!(word, "true" | "false") || word.starts_with('$')
}
