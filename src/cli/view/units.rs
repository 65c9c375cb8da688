//! Counts, sizes and durations for people.

use std::time::Duration;

use chrono::{DateTime, Local, TimeZone};
use indicatif::HumanCount;

/// `1 file`, `1,500 files`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    let (mut value, mut units) = (bytes as f64, ["B", "KB", "MB", "GB", "TB"].as_slice());
    while value >= 1023.5 && units.len() > 1 {
        (value, units) = (value / 1024.0, &units[1..]);
    }
    format!("{value:.*} {}", usize::from(value < 9.95 && units[0] != "B"), units[0])
}

pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..60 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

pub fn per_second(amount: u64, time: Duration) -> u64 {
    (amount as f64 / time.as_secs_f64().max(0.001)) as u64
}

pub fn local_time<Zone: TimeZone>(moment: &DateTime<Zone>) -> String {
    moment.with_timezone(&Local).format("%Y-%m-%d %H:%M:%S").to_string()
}
