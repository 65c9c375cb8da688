//! `/healthz`, and `/metrics` in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tiny_http::{Header, Response, Server};

use super::Event;
use crate::model::{Address, Diagnostic, Result};
use crate::stores::Counts;

#[derive(Clone, Default)]
pub struct Metrics(Arc<Mutex<BTreeMap<Address, Figures>>>);

#[derive(Default)]
struct Figures {
    counts: Counts,
    commits: u64,
    failures: u64,
    is_failing: bool,
    shards: u64,
    last_success: u64,
}

impl Figures {
    fn succeed(&mut self, counts: Counts, is_commit: bool) {
        self.counts += counts;
        self.commits += u64::from(is_commit);
        (self.is_failing, self.last_success) = (false, chrono::Utc::now().timestamp() as u64);
    }
}

type Reading = fn(&Figures) -> u64;

const SERIES: [(&str, &str, Reading); 8] = [
    ("rows_read_total", "Rows or records read.", |it| it.counts.read),
    ("rows_written_total", "Rows committed to the target.", |it| it.counts.written),
    ("rows_rejected_total", "Rows rejected within the error limit.", |it| it.counts.rejected),
    ("commits_total", "Batches or runs that were completed.", |it| it.commits),
    ("failures_total", "Attempts that failed.", |it| it.failures),
    ("failing", "1 if the latest attempt failed.", |it| it.is_failing.into()),
    ("shards", "Shards that this process reads.", |it| it.shards),
    ("last_success_timestamp_seconds", "When the latest batch or run was completed.", |it| it.last_success),
];

impl Metrics {
    pub fn count(&self, address: &Address, event: &Event<'_>) {
        let mut all = self.0.lock().expect("no holder panics");
        let figures = all.entry(address.clone()).or_default();
        match event {
            Event::Delivered { counts } => figures.succeed(*counts, *counts != Counts::default()),
            Event::Copied { summary, .. } => figures.succeed(summary.map(|it| it.counts).unwrap_or_default(), true),
            Event::Failed { .. } => (figures.failures, figures.is_failing) = (figures.failures + 1, true),
            Event::Reading { shards } => figures.shards = shards.len() as u64,
            Event::Stopped => figures.is_failing = false,
            Event::Started | Event::Copying { .. } | Event::Waiting { .. } => {}
        }
    }

    /// Answers on a thread of its own until the process ends. Returns the address, whose port may have been 0.
    pub fn listen(&self, address: &str) -> Result<SocketAddr> {
        let server = Server::http(address).map_err(|error| {
            Diagnostic::error(
                "Cannot listen",
                format!("-listen={address}: {error}. Give a free HOST:PORT, such as 127.0.0.1:9464."),
            )
        })?;
        let (bound, metrics) = (server.server_addr().to_ip().expect("it is a TCP server"), self.clone());
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let (status, body) = match request.url().split('?').next() {
                    Some("/healthz") => (200, "ok\n".to_owned()),
                    Some("/metrics") => (200, metrics.text()),
                    _ => (404, "There are only /healthz and /metrics.\n".to_owned()),
                };
                let kind = Header::from_bytes("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
                    .expect("it is ASCII");
                request.respond(Response::from_string(body).with_status_code(status).with_header(kind)).ok();
            }
        });
        Ok(bound)
    }

    fn text(&self) -> String {
        let (all, mut text) = (self.0.lock().expect("no holder panics"), String::new());
        for (name, help, read) in SERIES {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            writeln!(text, "# HELP syncform_{name} {help}\n# TYPE syncform_{name} {kind}").ok();
            for (address, figures) in all.iter() {
                let label = address.to_string().replace('\\', r"\\").replace('"', "\\\"");
                writeln!(text, "syncform_{name}{{address=\"{label}\"}} {}", read(figures)).ok();
            }
        }
        text
    }
}
