//! A running copy's line in a terminal of any width.

use std::time::Duration;

use console::{Term, measure_text_width, style, truncate_str};
use indicatif::{ProgressBar, ProgressStyle};

use super::terminal;
use super::units::{counted, duration, per_second, size};
use crate::copy::Reading;
use crate::model::Address;

const BAR_WIDTH: usize = 20;
/// What the figures take at their longest. Going by today's would make the bar come and go.
const FIGURES_WIDTH: usize = 50;

pub fn new() -> ProgressBar {
    ProgressBar::no_length().with_style(ProgressStyle::with_template("{msg}").expect("the template is valid"))
}

pub fn draw(bar: &ProgressBar, address: &Address, reading: Reading, elapsed: Duration) {
    let width = terminal::width(&Term::stdout()).unwrap_or(usize::MAX);
    bar.set_message(line(&address.to_string(), reading, elapsed, width));
}

/// Rows, bytes, rate, and the time left or else the time taken.
pub fn figures(reading: Reading, elapsed: Duration) -> Vec<String> {
    if reading.waiting {
        return vec!["waiting for another run of this pipeline".to_owned()];
    }
    let rate = per_second(reading.bytes, elapsed);
    let rest = reading
        .total_bytes
        .and_then(|total| Duration::try_from_secs_f64(total.saturating_sub(reading.bytes) as f64 / rate as f64).ok());
    let time = rest.map_or_else(|| format!("{} so far", duration(elapsed)), |rest| format!("{} left", duration(rest)));
    vec![counted(reading.rows, "row"), size(reading.bytes), format!("{}/s", size(rate)), time]
}

/// As room runs out, the bar becomes a percentage, the figures in the middle go, and the name is cut.
fn line(name: &str, reading: Reading, elapsed: Duration, width: usize) -> String {
    let name = truncate_str(name, width * 2 / 5, "…");
    let has_room = measure_text_width(&name) + BAR_WIDTH + FIGURES_WIDTH + 5 <= width;
    let done = reading.total_bytes.map(|total| (reading.bytes as f64 / total.max(1) as f64).min(1.0));
    let share = done.map(|done| match has_room {
        true => {
            format!("[{}] ", style(format!("{:BAR_WIDTH$}", "=".repeat((done * BAR_WIDTH as f64) as usize))).green())
        }
        false => format!("{:.0}% ", (done * 100.0).floor()),
    });
    let lead = format!("{} {}", style(format!("{name}:")).bold(), share.unwrap_or_default());
    let (mut figures, room) = (figures(reading, elapsed), width.saturating_sub(measure_text_width(&lead) + 1));
    while figures.len() > 2 && figures.join(", ").len() > room {
        figures.remove(1);
    }
    lead + &truncate_str(&figures.join(", "), room, "…")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_fits_and_keeps_what_matters_most() {
        let half = Reading { rows: 5000, bytes: 10 << 20, total_bytes: Some(20 << 20), waiting: false };
        let shown = |reading, width| {
            console::strip_ansi_codes(&line("pipeline.orders", reading, Duration::from_secs(2), width)).into_owned()
        };
        assert_eq!(shown(half, 100), "pipeline.orders: [==========          ] 5,000 rows, 10 MB, 5.0 MB/s, 2.0s left");
        assert_eq!(shown(half, 45), "pipeline.orders: 50% 5,000 rows, 2.0s left");
        let endless = Reading { total_bytes: None, ..half };
        assert_eq!(shown(endless, 100), "pipeline.orders: 5,000 rows, 10 MB, 5.0 MB/s, 2.0s so far");
        assert!((30..120).all(|width| measure_text_width(&shown(half, width)) < width));
    }
}
