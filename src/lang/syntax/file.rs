//! One source file, and the parser's entry points.

use std::borrow::Cow;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use hcl_edit::expr::Expression;
use hcl_edit::parser;
use hcl_edit::structure::{Block, Body, Structure};
use hcl_edit::template::Template;

use super::{is_identifier, lexer, mask};
use crate::model::{Diagnostic, Result, SourceFile, Span};

const MAX_FILE_BYTES: u64 = 64 << 20;
const PART_BYTES: usize = 64 << 10;

/// Reads text without its BOM and with LF line ends, so that a definition is the same on every platform.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 64 MB"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.replace("\r\n", "\n")),
        (_, _, true) => Err(io::Error::other("it is not UTF-8 text; save it as UTF-8")),
    }
}

/// A file, or a part of one.
pub struct File {
    pub text: String,
    /// Where `text` starts in the file.
    start: usize,
    /// What diagnostics quote: the same text, byte for byte, with stars for what may be secret.
    shown: Arc<SourceFile>,
}

impl File {
    pub fn new(name: &str, text: String) -> Self {
        Self {
            shown: Arc::new(SourceFile { name: name.to_owned(), text: mask::mask_credentials(&text) }),
            text,
            start: 0,
        }
    }

    /// A file of variable values, any of which may be sensitive.
    pub fn of_values(name: &str, text: String) -> Self {
        Self { shown: Arc::new(SourceFile { name: name.to_owned(), text: mask::mask_values(&text) }), text, start: 0 }
    }

    pub fn read(root: &Path, name: &str, make: fn(&str, String) -> Self) -> Result<Self> {
        read_text(&root.join(name))
            .map(|text| make(name, text))
            .map_err(|error| Diagnostic::error("Unreadable file", format!("{name} cannot be read: {error}.")))
    }

    pub fn span(&self, node: &impl hcl_edit::Span) -> Span {
        self.range(node.span().unwrap_or_default())
    }

    pub fn range(&self, range: Range<usize>) -> Span {
        Span { file: self.shown.clone(), range: self.start + range.start..self.start + range.end }
    }

    /// A block's type and labels.
    pub fn header(&self, block: &Block) -> Span {
        let mut span = self.span(&block.ident);
        if let Some(label) = block.labels.last().and_then(hcl_edit::Span::span) {
            span.range.end = self.start + label.end;
        }
        span
    }

    /// The parser's tree has much spare room. Parsing a large file in parts gives that back as it goes.
    pub fn parse_in_parts(&self) -> Result<Vec<(Self, Body)>> {
        const BLOCK_END: &str = "\n}\n";
        let parse = |range: Range<usize>| {
            let part =
                Self { text: self.text[range.clone()].to_owned(), start: range.start, shown: self.shown.clone() };
            part.parse_body().map(|body| (part, compacted(body)))
        };
        let (mut parts, mut start, length) = (Vec::new(), 0, self.text.len());
        while start < length {
            let least = self.text.ceil_char_boundary(start + PART_BYTES);
            let end = self.text[least..].find(BLOCK_END).map_or(length, |at| least + at + BLOCK_END.len());
            // A cut inside a block, comment or heredoc does not parse.
            let (part, body) = parse(start..end).or_else(|_| parse(start..length))?;
            start += part.text.len();
            parts.push((part, body));
        }
        Ok(parts)
    }

    pub fn parse_body(&self) -> Result<Body> {
        parser::parse_body(&with_heredocs_mended(&self.text)).map_err(|error| {
            // The parser lets a string run over lines, and so blames a place far from a missing quote.
            let blamed = self.text.floor_char_boundary(error.location().offset());
            let line_end = self.text[blamed..].find('\n').map_or(self.text.len(), |at| blamed + at + 1);
            match lexer::first_open_string(&self.text[..line_end]) {
                Some(start) => Diagnostic::error(
                    "Unclosed string",
                    "This string does not end on its line. Add the closing quote, or use <<EOT for several lines.",
                )
                .at(self.range(start..start + 1)),
                None => self.syntax_error(&error),
            }
        })
    }

    pub fn parse_expression(&self) -> Result<Expression> {
        parser::parse_expr(&self.text).map_err(|error| self.syntax_error(&error))
    }

    pub fn parse_template(&self) -> Result<Template> {
        parser::parse_template(&self.text).map_err(|error| self.syntax_error(&error))
    }

    fn syntax_error(&self, error: &parser::Error) -> Diagnostic {
        let start = self.text.floor_char_boundary(error.location().offset());
        let found = self.text[start..].chars().next();
        let hint = match found {
            _ if error.message().contains("heredoc end") => " Put the closing word on a line of its own.".to_owned(),
            Some('\'' | '“' | '”' | '‘' | '’') => " Write strings in straight double quotes.".to_owned(),
            Some(c) if c.is_whitespace() && !c.is_ascii() => format!(" Replace U+{:04X} with a space.", c as u32),
            _ if error.message().contains("escape sequence") => r" Write a backslash as \\.".to_owned(),
            _ if error.line().contains('\r') => " Save the file with LF or CRLF line ends, not CR alone.".to_owned(),
            Some(c) if c.is_control() && !c.is_whitespace() => format!(" Remove the character U+{:04X}.", c as u32),
            Some(',' | ';') => " Put each attribute on a line of its own, with nothing after it.".to_owned(),
            _ => String::new(),
        };
        Diagnostic::error("Invalid syntax", format!("This is not valid HCL: {}.{hint}", error.message()))
            .at(self.range(start..start + found.map_or(0, char::len_utf8)))
    }
}

fn compacted(body: Body) -> Body {
    let mut compact = Body::with_capacity(body.len());
    for mut structure in body {
        if let Structure::Block(block) = &mut structure {
            block.labels.shrink_to_fit();
            block.body = compacted(std::mem::take(&mut block.body));
        }
        compact.push(structure);
    }
    compact
}

/// Rewrites, keeping every offset, the two heredocs that the parser gets wrong: it runs past the end of an
/// empty one, and refuses blanks after the opening word.
fn with_heredocs_mended(text: &str) -> Cow<'_, str> {
    let mut mended = Cow::Borrowed(text);
    for (start, _) in text.match_indices("<<") {
        let rest = text[start + 2..].trim_start_matches('-');
        let (word, after_word) = rest.split_at(lexer::word_length(rest));
        let line_end = after_word.trim_start_matches(lexer::BLANKS);
        let Some(body) = line_end.strip_prefix('\n').filter(|_| is_identifier(word)) else { continue };
        let (replacement, after) = match lexer::after_closing_word(body, word) {
            Some(after) => ("\"\"", after),
            None if line_end.len() < after_word.len() => (&text[start..text.len() - after_word.len()], line_end),
            None => continue,
        };
        let end = text.len() - after.len();
        mended.to_mut().replace_range(start..end, &(" ".repeat(end - start - replacement.len()) + replacement));
    }
    mended
}
