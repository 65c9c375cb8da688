//! Reads `text` and `csv`.

use std::sync::Arc;

use super::chunk::Job;
use super::header::{self, Header};
use super::input::{Block, Input};
use super::rows::{Rows, Source};
use super::split::{self, Dialect, Fault, Span};
use super::{Chunks, Field, RandomAccess, encoding};
use crate::model::{Diagnostic, FormatKind, Result};

pub fn read(source: Arc<Source>, file: Arc<dyn RandomAccess>) -> Result<Chunks> {
    let layout = &source.layout;
    let mut input = Input::open(&layout.format, &source.name, file)?;
    let is_csv = layout.format.kind == FormatKind::Csv;
    let header = if is_csv {
        header::find(layout, &source.name, &mut input)?
    } else {
        if layout.format.header == Some(true) {
            let length = split::lines(input.peek()?.whole_lines()).next().map_or(0, <[u8]>::len);
            input.take(length);
        }
        Header::by_position(Dialect::of(&layout.format)?, layout)
    };
    let decoder = Arc::new(Decoder { source, header, is_csv });
    Ok(input.chunks(decoder.source.clone(), move |input| {
        let block = input.next_block(|pending| Ok(decoder.header.dialect.whole_records(pending)))?;
        let decoder = decoder.clone();
        Ok(Job::new(block.line_ends as usize + 1, block.text.len(), move |rows| decoder.decode(&block, rows)))
    }))
}

struct Decoder {
    source: Arc<Source>,
    header: Header,
    is_csv: bool,
}

impl Decoder {
    fn decode(&self, block: &Block, rows: &mut Rows) -> Result<()> {
        let layout = &self.source.layout;
        let keeps_empty_rows = layout.keeps_empty_rows();
        // One check of the block is faster than one of each record.
        let valid = str::from_utf8(&block.text).ok();
        let (mut rest, mut line, mut fields) = (&block.text[..], block.first_line, Vec::new());
        while !rest.is_empty() {
            let record = self.header.dialect.split(rest, &mut fields);
            let is_empty = (layout.blanks_make_empty_row() || fields.len() == 1)
                && fields.iter().all(|field| field.is_blank(record.text));
            let start = block.text.len() - rest.len();
            let text = valid.and_then(|valid| valid.get(start..start + record.text.len()));
            match (record.fault, text.map_or_else(|| str::from_utf8(record.text), Ok)) {
                (Some(fault), _) if record.lines > 1 => return Err(self.lost_in_quotes(fault, line, record.lines)),
                (_, Err(_)) => rows.reject(line, encoding::invalid_reason(&layout.format)),
                (Some(Fault::StrayQuote), _) => rows.reject(line, STRAY_QUOTE.into()),
                (Some(Fault::UnclosedQuote), _) => rows.reject(line, "a quote is never closed".into()),
                _ if is_empty && !keeps_empty_rows => rows.empty_rows += 1,
                _ if is_empty && fields.len() < self.header.width => rows.push(line, |column| column.push_null()),
                (None, Ok(text)) if self.has_right_width(text, &fields) => self.push(rows, line, text, &fields),
                (None, Ok(_)) => rows.reject_at(line, self.first_missing(fields.len()), self.wrong_width(fields.len())),
            }
            rest = &rest[record.length..];
            line += record.lines;
        }
        Ok(())
    }

    #[inline]
    fn push(&self, rows: &mut Rows, line: u64, record: &str, fields: &[Span]) {
        let Header { dialect, positions, .. } = &self.header;
        let format = &self.source.layout.format;
        let may_group_with_points =
            self.is_csv && dialect.delimiter == ";" && format.decimal_mark.is_none() && !format.lenient;
        rows.push(line, |column| {
            let field = &fields[positions[column.index]];
            let value = dialect.value(record, field);
            let text = if format.trim && !field.quoted { value.trim_matches([' ', '\t']) } else { &value };
            let is_marker = match format.lenient {
                true => format.null_text.as_deref() == Some(text),
                false => !field.quoted && (text == dialect.null_text || self.is_csv && text.is_empty()),
            };
            if is_marker || !column.holds_blank && text.trim_ascii_start().is_empty() {
                column.push_null()
            } else if may_group_with_points && column.field.is_number() && is_grouped(text.trim_ascii()) {
                column.refuse(text, POINT_OR_GROUP)
            } else {
                column.push_text(text)
            }
        });
    }

    #[inline]
    fn has_right_width(&self, record: &str, fields: &[Span]) -> bool {
        let is_empty = |field: &Span| record[field.range.clone()].trim_ascii().is_empty();
        let ignores_further = !self.is_csv || self.source.layout.format.ignore_extra_fields;
        fields.get(self.header.width..).is_some_and(|further| ignores_further || further.iter().all(is_empty))
    }

    /// The first column that a row of `count` fields lacks.
    fn first_missing(&self, count: usize) -> Option<&Field> {
        let missing = self.header.positions.iter().zip(&self.source.layout.fields).filter(|(at, _)| **at >= count);
        missing.min_by_key(|(at, _)| **at).map(|(_, field)| field)
    }

    fn wrong_width(&self, count: usize) -> String {
        let Header { width, dialect: Dialect { delimiter, .. }, .. } = &self.header;
        let has_header = self.is_csv && self.source.layout.format.header != Some(false);
        let expected = if has_header { format!("the header has {width}") } else { format!("the table has {width}") };
        match count {
            1 => format!("the row has 1 field and {expected}; check that the delimiter is {delimiter:?}"),
            _ if count < *width => format!("the row has {count} fields and {expected}"),
            _ => format!("the row has {count} fields and {expected}; a value that holds {delimiter:?} needs quotes"),
        }
    }

    /// Past such a fault no line can be trusted to start a row, so it fails the file instead of one row.
    fn lost_in_quotes(&self, fault: Fault, line: u64, lines: u64) -> Diagnostic {
        let what = match fault {
            Fault::UnclosedQuote => "is never closed".into(),
            Fault::StrayQuote => format!("runs to line {}, where {STRAY_QUOTE}", line + lines - 1),
        };
        let detail = format!("A quote in the row at {} line {line} {what}. Fix that row's quotes.", self.source.name);
        Diagnostic::error("Unbalanced quote", detail)
    }
}

/// Such as `12.500`.
fn is_grouped(number: &str) -> bool {
    let (whole, rest) = number.trim_start_matches(['-', '+']).split_once('.').unwrap_or_default();
    (1..=3).contains(&whole.len())
        && rest.len() == 3
        && !whole.starts_with('0')
        && rest.bytes().all(|digit| digit.is_ascii_digit())
}

const POINT_OR_GROUP: &str = "is ambiguous in a file with semicolons, where a point may separate thousands; \
    set decimal_mark = \",\" or \".\" in the format block";
const STRAY_QUOTE: &str =
    "a quote is in the middle of a field; quote the field and double its quotes, or set quote or escape";
