//! In a pipeline's SQL, a time with no offset is in its zone, and an instant is shown, cut and extracted in it.

use crate::support::Project;
use crate::support::fixtures::{CSV, LOCAL_FILES, query, table};

/// `row` gives one moment as an instant, as a wall time and in seconds.
fn computing(zone: &str, row: &str, sql: &str) -> Project {
    let input = table("input", "lake", "ts timestamptz, w datetime, epoch bigint", CSV);
    let load = query("load", sql, "out", &format!("time_zone = \"{zone}\""));
    let project = Project::new(&[LOCAL_FILES, &input, &table("out", "lake", "", CSV), &load].concat());
    project.write("data/input/a.csv", format!("ts,w,epoch\n{row}\n"));
    project
}

/// Checks the text of each expression.
fn check(zone: &str, row: &str, cases: &[(&str, &str)]) {
    let item = |(index, (sql, _)): (usize, &(&str, &str))| format!("CAST(({sql}) AS varchar) AS c{index}");
    let items: Vec<_> = cases.iter().enumerate().map(item).collect();
    let project = computing(zone, row, &format!("SELECT {} FROM lake.input", items.join(", ")));
    project.apply();
    let values = project.query("SELECT * FROM lake.out");
    let found: Vec<_> = cases.iter().map(|(sql, _)| *sql).zip(values.split(',')).collect();
    let wrong: Vec<_> = found.iter().zip(cases).filter(|(found, expected)| found != expected).collect();
    assert!(wrong.is_empty() && found.len() == cases.len(), "in {zone}: {wrong:#?}");
}

const SHANGHAI: &str = "2026-03-01 20:00:00Z,2026-03-02 04:00:00,1772395200";

#[test]
fn every_way_to_one_moment_gives_that_moment() {
    let ways = [
        "ts",
        "CAST(w AS timestamptz)",
        "try_cast(w AS timestamptz)",
        "CAST(CAST(w AS varchar) AS timestamptz)",
        "try_cast(CAST(w AS varchar) AS timestamptz)",
        "from_text(CAST(w AS varchar), 'timestamptz')",
        "to_timestamp(epoch)",
        "to_timestamp(CAST(epoch AS int))",
        "to_timestamp(CAST(epoch AS decimal(12,1)))",
        "to_timestamp(w)",
        "to_timestamp(CAST(w AS varchar))",
        "to_timestamp_micros(to_char(w, '%d/%m/%Y %H:%M'), '%d/%m/%Y %H:%M')",
        "to_timestamp_seconds(epoch)",
        "to_timestamp_seconds(CAST(epoch AS int))",
        "to_timestamp_millis(epoch * 1000)",
        "to_timestamp_micros(w)",
        "to_timestamp_nanos(ts)",
        "from_unixtime(epoch)",
        "from_unixtime(to_unixtime(w))",
        "from_unixtime(to_unixtime(CAST(w AS varchar)))",
        "to_timestamp(extract(epoch FROM w))",
        "CASE WHEN epoch > 0 THEN w ELSE ts END",
        "CASE ts WHEN w THEN ts END",
        "coalesce(w, ts)",
        "coalesce(nullif(ts, w), w)",
        "greatest(w, ts)",
        "least(ts, w)",
        "make_array(w, ts)[1]",
        "ts + (ts - w)",
        "(SELECT max(t) FROM (SELECT w AS t FROM lake.input UNION ALL SELECT ts FROM lake.input))",
        "(SELECT min(t) FROM (SELECT ts AS t FROM lake.input UNION SELECT w FROM lake.input))",
        "(SELECT max(a.ts) FROM lake.input a JOIN lake.input b ON a.ts = b.w)",
        "(SELECT max(ts) FROM lake.input WHERE ts IN (SELECT w FROM lake.input))",
    ];
    check("Asia/Shanghai", SHANGHAI, &ways.map(|sql| (sql, "2026-03-02T04:00:00+08:00")));
    let summer = "2026-07-01 02:00:00Z,2026-06-30 22:00:00,1782871200";
    check("America/New_York", summer, &ways.map(|sql| (sql, "2026-06-30T22:00:00-04:00")));
}

#[test]
fn an_instant_is_cut_and_extracted_in_the_zone() {
    let cases = [
        ("CAST(ts AS date)", "2026-03-02"),
        ("try_cast(ts AS date)", "2026-03-02"),
        ("to_date(ts)", "2026-03-02"),
        ("CAST(from_unixtime(epoch) AS date)", "2026-03-02"),
        ("CAST(ts AS time)", "04:00:00"),
        ("to_time(ts)", "04:00:00"),
        ("try_cast(ts AS timestamp)", "2026-03-02T04:00:00"),
        ("to_local_time(ts)", "2026-03-02T04:00:00"),
        ("CAST('2026-03-01T20:00:00Z' AS timestamp)", "2026-03-02T04:00:00"),
        ("to_char(ts, '%d %H')", "02 04"),
        ("extract(hour FROM ts)", "4"),
        ("date_trunc('day', ts)", "2026-03-02T00:00:00+08:00"),
        ("date_bin(INTERVAL '1 day', ts)", "2026-03-02T00:00:00+08:00"),
        ("date_bin(INTERVAL '1 month', ts)", "2026-03-01T00:00:00+08:00"),
        ("date_bin(INTERVAL '1 day', ts, '2026-01-01 03:00:00')", "2026-03-02T03:00:00+08:00"),
        ("date_bin(INTERVAL '1 day', w, TIMESTAMPTZ '2026-01-01 03:00:00')", "2026-03-02T03:00:00"),
        ("CAST(DATE '2026-03-02' AS timestamptz)", "2026-03-02T00:00:00+08:00"),
        ("ts - DATE '2026-03-02' = ts - date_trunc('day', ts)", "true"),
        ("CAST(ts AS date) = DATE '2026-03-02' AND ts >= DATE '2026-03-02'", "true"),
        ("CAST(w AS timestamptz) = TIMESTAMPTZ '2026-03-01 20:00:00Z'", "true"),
        ("extract(hour FROM ts AT TIME ZONE 'Asia/Tokyo')", "5"),
        ("CAST(ts AT TIME ZONE '+00:00' AS timestamp)", "2026-03-01T20:00:00"),
        ("w AT TIME ZONE 'Asia/Tokyo'", "2026-03-02T04:00:00+09:00"),
        ("current_date = CAST(now() AS date) AND CAST(current_time AS time) = CAST(now() AS time)", "true"),
    ];
    check("Asia/Shanghai", SHANGHAI, &cases);
}

#[test]
fn days_and_hours_follow_the_clocks_when_they_change() {
    let cases = [
        ("date_trunc('day', ts)", "2026-11-01T00:00:00-04:00"),
        ("date_trunc('hour', ts)", "2026-11-01T01:00:00-05:00"),
        ("date_bin(INTERVAL '1 day', ts)", "2026-11-01T00:00:00-04:00"),
        ("date_bin(INTERVAL '1 hour', ts)", "2026-11-01T01:00:00-05:00"),
        ("date_bin(INTERVAL '1 hour', ts - INTERVAL '1 hour')", "2026-11-01T01:00:00-04:00"),
        ("date_bin(INTERVAL '2 hours', TIMESTAMPTZ '2026-03-08 03:30:00')", "2026-03-08T03:00:00-04:00"),
        ("ts - INTERVAL '1 day'", "2026-10-31T01:30:00-04:00"),
        ("to_timestamp(epoch)", "2026-11-01T01:30:00-05:00"),
        ("try_cast(w AS timestamptz) IS NULL", "true"),
        ("try_cast(CAST(w AS varchar) AS timestamptz) IS NULL", "true"),
        ("CAST('2026-11-01 01:30:00-04:00' AS timestamptz)", "2026-11-01T01:30:00-04:00"),
        ("CAST('2026-03-08 02:30:00' AS timestamp)", "2026-03-08T02:30:00"),
    ];
    let twice = "2026-11-01 06:30:00Z,2026-11-01 01:30:00,1793514600";
    check("America/New_York", twice, &cases);
    for guess in [
        "CAST(w AS timestamptz)",
        "CAST(CAST(w AS varchar) AS timestamptz)",
        "CAST(w AS varchar) = ts",
        "w AT TIME ZONE 'America/New_York'",
        "CAST(w AS varchar) AT TIME ZONE 'America/New_York'",
        "to_timestamp_micros(w)",
        "to_timestamp(CAST(w AS varchar))",
        "to_unixtime(CAST(w AS varchar))",
    ] {
        let guessing = computing("America/New_York", twice, &format!("SELECT {guess} AS at FROM lake.input"));
        guessing.run(&["apply", "-auto-approve"]).fails("happened twice in America/New_York");
    }
}
