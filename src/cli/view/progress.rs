//! What `apply` and `run` show as they go: a bar for each copy in a terminal, and plain lines elsewhere.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use console::Term;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget};
use serde_json::json;

use super::json_plan::action_name;
use super::news::News;
use super::units::duration;
use super::{View, bar};
use crate::apply::{Event, Observer};
use crate::copy::{Meter, Summary};
use crate::model::{Address, Diagnostic, Period};
use crate::plan::Action;
use crate::serve;
use crate::stores::Counts;

const REDRAW: Duration = Duration::from_millis(100);
const PLAIN_LINE: Duration = Duration::from_secs(10);

static BARS: LazyLock<MultiProgress> = LazyLock::new(|| MultiProgress::with_draw_target(ProgressDrawTarget::stdout()));

/// Prints a `stream` table's rows above the bars. Beside JSON events, they go to standard error.
pub fn print_rows(rows: &[u8], is_json: bool) {
    BARS.suspend(|| if is_json { drop(io::stderr().write_all(rows)) } else { super::print_bytes(rows) });
}

pub struct Progress<'a> {
    view: &'a View,
    has_bars: bool,
    copies: RefCell<BTreeMap<Address, RunningCopy>>,
}

struct RunningCopy {
    meter: Arc<Meter>,
    bar: Option<ProgressBar>,
    started: Instant,
    lines_printed: u32,
}

impl<'a> Progress<'a> {
    pub fn new(view: &'a View) -> Self {
        let has_bars = !view.is_json && Term::stdout().is_term() && !BARS.is_hidden();
        Self { view, has_bars, copies: RefCell::default() }
    }

    /// Keeps the display moving until `work` ends.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        let redraw = || self.copies.borrow_mut().iter_mut().for_each(|(address, copy)| self.redraw(address, copy));
        every(REDRAW, redraw, work).await
    }

    /// Closes a connector's run.
    pub fn drained(&self, address: &Address, counts: Counts) {
        self.say(address, News::delivered(counts));
    }

    fn redraw(&self, address: &Address, copy: &mut RunningCopy) {
        let (reading, elapsed) = (copy.meter.reading(), copy.started.elapsed());
        if let Some(bar) = &copy.bar {
            bar::draw(bar, address, reading, elapsed);
        } else if elapsed >= PLAIN_LINE * (copy.lines_printed + 1) {
            copy.lines_printed += 1;
            let figures = json!({ "elapsed_seconds": elapsed.as_secs(), "rows": reading.rows, "bytes": reading.bytes, "total_bytes": reading.total_bytes });
            let message = format!("Still running... {}", bar::figures(reading, elapsed).join(", "));
            self.say(address, News::new("copy_progress", message).with(figures));
        }
    }

    fn say(&self, address: &Address, news: News) {
        BARS.suspend(|| news.tell(self.view, "", address));
    }

    fn start_copy(&self, address: &Address, period: Option<Period>, meter: &Arc<Meter>) {
        let bar = self.has_bars.then(|| BARS.add(bar::new()));
        if bar.is_none() {
            self.say(address, News::copy_started(period));
        }
        self.copies.borrow_mut().insert(
            address.clone(),
            RunningCopy { meter: Arc::clone(meter), bar, started: Instant::now(), lines_printed: 0 },
        );
    }

    fn complete_copy(&self, address: &Address, period: Option<Period>, summary: Option<&Summary>) {
        self.end_copy(address);
        self.say(address, News::copy_completed(period, summary));
    }

    fn end_copy(&self, address: &Address) {
        if let Some(bar) = self.copies.borrow_mut().remove(address).and_then(|copy| copy.bar) {
            bar.finish_and_clear();
        }
    }
}

/// Calls `tick` at intervals until `work` ends.
pub async fn every<T>(interval: Duration, tick: impl Fn(), work: impl Future<Output = T>) -> T {
    let (mut work, mut ticks) = (std::pin::pin!(work), tokio::time::interval(interval));
    loop {
        tokio::select! {
            outcome = &mut work => return outcome,
            _ = ticks.tick() => tick(),
        }
    }
}

impl Observer for Progress<'_> {
    fn notice(&self, address: &Address, event: Event<'_>) {
        match event {
            Event::Changing { action } => {
                let hook = json!({ "action": action_name(action) });
                self.say(address, News::new("apply_start", format!("{}...", verbs(action).0)).with(hook));
            }
            Event::Changed { action, took } => {
                let hook = json!({ "action": action_name(action), "elapsed_seconds": took.as_secs_f64() });
                let message = format!("{} complete after {}", verbs(action).1, duration(took));
                self.say(address, News::new("apply_complete", message).with(hook));
            }
            Event::Copying { meter } => self.start_copy(address, None, meter),
            Event::Copied { summary } => self.complete_copy(address, None, summary),
            Event::Failed => {
                self.end_copy(address);
                self.say(address, News::new("apply_errored", "Failed"));
            }
        }
    }
}

impl serve::Observer for Progress<'_> {
    fn notice(&self, address: &Address, event: serve::Event<'_>) {
        match event {
            serve::Event::Copying { period, meter } => self.start_copy(address, period, meter),
            serve::Event::Copied { period, summary } => self.complete_copy(address, period, summary),
            serve::Event::Waiting { what } => self.say(address, News::waiting(what)),
            serve::Event::Failed { problem, .. } => {
                self.end_copy(address);
                let message = format!("Trying again after: {}", self.view.message(problem));
                self.say(address, News::new("copy_errored", message));
            }
            _ => {}
        }
    }

    fn message(&self, problem: &Diagnostic) -> String {
        self.view.message(problem)
    }
}

/// A change with no action is reported only if it imports.
fn verbs(action: Action) -> (&'static str, &'static str) {
    match action {
        Action::None => ("Importing", "Import"),
        Action::Create => ("Creating", "Creation"),
        Action::Update => ("Modifying", "Modifications"),
        Action::Replace => ("Replacing", "Replacement"),
        Action::Delete => ("Destroying", "Destruction"),
        Action::Forget => ("Forgetting", "Removal from the state"),
    }
}
