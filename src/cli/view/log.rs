//! What `serve` prints: a dated line for each thing that happens, with a connector's batches added up.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use console::style;
use serde_json::json;

use super::View;
use super::news::News;
use super::progress::every;
use super::units::{duration, local_time};
use crate::model::{Address, Diagnostic};
use crate::serve::{Event, Metrics, Observer};
use crate::stores::Counts;

const DELIVERY_LINE: Duration = Duration::from_secs(10);

pub struct Log<'a> {
    view: &'a View,
    metrics: Metrics,
    unreported: RefCell<BTreeMap<Address, Counts>>,
}

impl<'a> Log<'a> {
    pub fn new(view: &'a View, metrics: Metrics) -> Self {
        Self { view, metrics, unreported: RefCell::default() }
    }

    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        let outcome = every(DELIVERY_LINE, || self.report_deliveries(), work).await;
        self.report_deliveries();
        outcome
    }

    fn report_deliveries(&self) {
        for (address, counts) in self.unreported.take() {
            self.say(&address, News::delivered(counts));
        }
    }

    fn say(&self, address: &Address, news: News) {
        news.tell(self.view, &format!("{} ", local_time(&chrono::Utc::now())), address);
    }
}

impl Observer for Log<'_> {
    fn notice(&self, address: &Address, event: Event<'_>) {
        self.metrics.count(address, &event);
        let news = match event {
            Event::Delivered { counts } if counts == Counts::default() => return,
            Event::Delivered { counts } => {
                return *self.unreported.borrow_mut().entry(address.clone()).or_default() += counts;
            }
            Event::Started => News::new("serve_start", "Started"),
            Event::Stopped => News::new("serve_stop", "Stopped"),
            Event::Reading { shards } => {
                News::new("shards", format!("Reading shards {shards:?}")).with(json!({ "shards": shards }))
            }
            Event::Copying { period, .. } => News::copy_started(period),
            Event::Copied { period, summary } => News::copy_completed(period, summary),
            Event::Waiting { what } => News::waiting(what),
            Event::Failed { problem, retry_in } => {
                let message = self.message(problem);
                let next =
                    retry_in.map(|pause| format!(", and tries again in {}", duration(pause))).unwrap_or_default();
                let line = format!("{}{next}\n    {}", style("Failed").red(), message.replace('\n', "\n    "));
                let retry_seconds = retry_in.map(|pause| pause.as_secs_f64());
                News::new("copy_errored", line).with(json!({ "error": message, "retry_seconds": retry_seconds }))
            }
        };
        self.report_deliveries();
        self.say(address, news);
    }

    fn message(&self, problem: &Diagnostic) -> String {
        self.view.message(problem)
    }
}
