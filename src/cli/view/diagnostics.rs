//! Errors and warnings, with their source line and without any secret.

use console::{Term, measure_text_width, style};
use serde_json::{Value, json};

use super::secrets::Secrets;
use super::terminal;
use crate::model::{Diagnostic, Severity, Span};

const MAX_LINE_CHARS: usize = 160;

/// The span's first line, and the part of it to underline if the line is shown as written.
fn excerpt(span: &Span, secrets: &Secrets) -> (String, Option<(usize, usize)>) {
    let (number, column) = span.position(span.range.start);
    let written = span.file.text.lines().nth(number - 1).unwrap_or_default().replace(char::is_control, " ");
    let shown = secrets.conceal(&written);
    let (end_line, end_column) = span.position(span.range.end);
    let width = |chars: usize| measure_text_width(&written.chars().take(chars).collect::<String>());
    let (start, end) = (width(column - 1), width(if end_line == number { end_column - 1 } else { usize::MAX }));
    let underline = (shown == written && start < MAX_LINE_CHARS)
        .then(|| (start, end.min(MAX_LINE_CHARS).saturating_sub(start).max(1)));
    (console::truncate_str(&shown, MAX_LINE_CHARS, "…").into_owned(), underline)
}

pub fn as_text(problem: &Diagnostic, secrets: &Secrets) -> String {
    let paint = |text: &str| {
        if problem.severity == Severity::Error { style(text).red() } else { style(text).yellow() }
            .for_stderr()
            .to_string()
    };
    let word = format!("{}:", problem.severity.name());
    let mut text = format!("\n{} {}\n\n", paint(&word), style(&problem.summary).bold().for_stderr());
    if let Some(span) = &problem.span {
        let (line, underline) = excerpt(span, secrets);
        text += &format!("  on {} line {}:\n{:>6}: {line}\n", span.file.name, span.line(), span.line());
        text += &underline
            .map(|(start, width)| format!("{:1$}{2}\n", "", start + 8, paint(&"^".repeat(width))))
            .unwrap_or_default();
        text += "\n";
    }
    let detail = secrets.conceal(&problem.detail).replace(|c: char| c.is_control() && c != '\n', " ");
    text + &terminal::fitted(detail.trim_end(), &Term::stderr()) + "\n"
}

pub fn as_json(problem: &Diagnostic, secrets: &Secrets) -> Value {
    let severity = problem.severity.name().to_lowercase();
    let mut json =
        json!({ "severity": severity, "summary": problem.summary, "detail": secrets.conceal(&problem.detail) });
    if let Some(span) = &problem.span {
        let position =
            |byte: usize| json!({ "line": span.position(byte).0, "column": span.position(byte).1, "byte": byte });
        json["range"] =
            json!({ "filename": span.file.name, "start": position(span.range.start), "end": position(span.range.end) });
        json["snippet"] = json!({ "code": excerpt(span, secrets).0, "start_line": span.line() });
    }
    json
}
