//! What has just happened to a resource, as a line for people or as an event.

use console::style;
use indicatif::HumanCount;
use serde_json::{Value, json};

use super::View;
use super::json_plan::event_resource;
use super::units::{counted, duration, local_time, per_second, size};
use crate::copy::Summary;
use crate::model::{Address, Period};
use crate::stores::Counts;

pub struct News {
    kind: &'static str,
    message: String,
    hook: Value,
}

impl News {
    pub fn new(kind: &'static str, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hook: json!({}) }
    }

    /// The event's further fields.
    pub fn with(self, hook: Value) -> Self {
        Self { hook, ..self }
    }

    pub fn waiting(what: impl std::fmt::Display) -> Self {
        Self::new("waiting", format!("Waiting for {what}"))
    }

    pub fn delivered(counts: Counts) -> Self {
        let Counts { read, written, rejected } = counts;
        let message = tally(counts, "record", &[(read.saturating_sub(written + rejected), "filtered or empty")]);
        Self::new("delivery", message)
            .with(json!({ "rows_read": read, "rows_written": written, "rows_rejected": rejected }))
    }

    pub fn copy_started(period: Option<Period>) -> Self {
        Self::new("copy_start", "Running...").in_period(period)
    }

    pub fn copy_completed(period: Option<Period>, summary: Option<&Summary>) -> Self {
        let Some(summary @ Summary { started, ended, counts, bytes, .. }) = summary else {
            return Self::new("copy_complete", "Nothing to do: its input is loaded already").in_period(period);
        };
        let took = (*ended - *started).to_std().unwrap_or_default();
        let (byte_rate, row_rate) = (per_second(*bytes, took), per_second(counts.written, took));
        let others = [(summary.filtered.unwrap_or(0), "filtered"), (summary.empty_rows, "empty and skipped")];
        let mut lines = vec![
            format!("Run complete after {}", duration(took)),
            format!("start {}, end {}", local_time(started), local_time(ended)),
            format!("{} at {}/s, {} rows/s", size(*bytes), size(byte_rate), HumanCount(row_rate)),
            tally(*counts, "row", &others),
        ];
        lines.extend(summary.rejects_kept_in.iter().map(|place| format!("rejects are kept in {place}")));
        let figures = json!({
            "start": started, "end": ended, "elapsed_seconds": took.as_secs_f64(),
            "bytes": bytes, "bytes_per_second": byte_rate, "rows_per_second": row_rate,
            "rows_read": counts.read, "rows_written": counts.written, "rows_rejected": counts.rejected,
            "rows_filtered": summary.filtered, "empty_rows": summary.empty_rows, "rejects": summary.rejects_kept_in,
        });
        Self::new("copy_complete", lines.join("\n    ")).with(figures).in_period(period)
    }

    fn in_period(mut self, period: Option<Period>) -> Self {
        if let Some(period) = period {
            self.hook["period"] = period.to_string().into();
            self.message = format!("[{period}] {}", self.message);
        }
        self
    }

    /// `lead` opens the line for people.
    pub fn tell(mut self, view: &View, lead: &str, address: &Address) {
        self.hook["resource"] = event_resource(address);
        let lead = if view.is_json { "" } else { lead };
        let line = format!("{lead}{} {}", style(format!("{address}:")).bold(), self.message);
        view.say(self.kind, &line, json!({ "hook": self.hook }));
    }
}

/// `others` are named only if there are some.
fn tally(Counts { read, written, rejected }: Counts, noun: &str, others: &[(u64, &str)]) -> String {
    let others = others.iter().filter(|(count, _)| *count > 0);
    let others: String = others.map(|(count, what)| format!(", {} {what}", HumanCount(*count))).collect();
    format!("{} read, {} written, {} rejected{others}", counted(read, noun), HumanCount(written), HumanCount(rejected))
}
