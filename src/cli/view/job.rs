//! What a DataX job shows as it runs, and the figures that it ends with.

use std::cell::RefCell;

use chrono::{DateTime, Local};
use console::{Alignment, pad_str};

use super::View;
use super::progress::Progress;
use super::units::{duration, local_time, per_second, size};
use crate::apply::{Event, Observer};
use crate::copy::Summary;
use crate::model::Address;

const LABEL_WIDTH: usize = 35;

pub struct Figures<'a> {
    /// `None` if the rows themselves are printed.
    progress: Option<Progress<'a>>,
    has_several_copies: bool,
    summaries: RefCell<Vec<Summary>>,
}

impl<'a> Figures<'a> {
    pub fn new(view: &'a View, prints_rows: bool, copies: usize) -> Self {
        Self {
            progress: (!prints_rows).then(|| Progress::new(view)),
            has_several_copies: copies > 1,
            summaries: RefCell::default(),
        }
    }

    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        match &self.progress {
            Some(progress) => progress.during(work).await,
            None => work.await,
        }
    }

    pub fn into_summaries(self) -> Vec<Summary> {
        self.summaries.into_inner()
    }
}

impl Observer for Figures<'_> {
    fn notice(&self, address: &Address, event: Event<'_>) {
        if let Event::Copied { summary } = event {
            self.summaries.borrow_mut().extend(summary.cloned());
        }
        // The closing figures say it all for a job of one copy.
        if let Some(progress) = &self.progress
            && (matches!(event, Event::Copying { .. }) || self.has_several_copies)
        {
            progress.notice(address, event);
        }
    }
}

/// Each label holds DataX's too, which scripts search for. As there, rows that a filter drops do not count as read.
pub fn closing(started: DateTime<Local>, summaries: &[Summary]) -> String {
    let ended = Local::now();
    let total = |figure: fn(&Summary) -> u64| summaries.iter().map(figure).sum::<u64>();
    let copying = summaries.iter().map(|summary| (summary.ended - summary.started).to_std().unwrap_or_default()).sum();
    let rate = |amount| per_second(amount, copying);
    let filtered = total(|summary| summary.filtered.unwrap_or(0));
    let read = total(|summary| summary.counts.read) - filtered;
    let mut lines = vec![
        ("Start (任务启动时刻)", local_time(&started)),
        ("End (任务结束时刻)", local_time(&ended)),
        ("Duration (任务总计耗时)", duration((ended - started).to_std().unwrap_or_default())),
        ("Bytes/s (任务平均流量)", format!("{}/s", size(rate(total(|summary| summary.bytes))).replace(' ', ""))),
        ("Records/s (记录写入速度)", format!("{}rec/s", rate(read))),
        ("Records read (读出记录总数)", read.to_string()),
        ("Failures (读写失败总数)", total(|summary| summary.counts.rejected).to_string()),
    ];
    lines.extend((filtered > 0).then(|| ("Filtered (Transformer过滤记录总数)", filtered.to_string())));
    let line = |(label, value): &(&str, String)| {
        format!("{}: {value:>19}\n", pad_str(label, LABEL_WIDTH, Alignment::Left, None))
    };
    format!("\n{}", lines.iter().map(line).collect::<String>())
}
