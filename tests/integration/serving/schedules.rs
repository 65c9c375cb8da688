//! Pipelines with a `schedule`.

use chrono::{Days, Utc};

use super::kafka::ONCE;
use super::process::{Serve, status};
use crate::support::fixtures::{CSV, LOCAL_FILES, external, numbered, pipeline, query, table};
use crate::support::{Database, Engine, Outcome, Project, on_every_database, on_every_server, wait_until};

on_every_database!(missed_periods_are_caught_up_once_each);
on_every_server!(a_period_is_the_same_span_for_instants_wall_times_and_dates);

const DAILY: &str = "schedule = \"0 0 * * *\"\n  period = \"day\"\n  time_zone = \"UTC\"";
const DAYS: &str = "SELECT day FROM t ORDER BY day";

fn days_ago(days: u64) -> String {
    (Utc::now().date_naive() - Days::new(days)).to_string()
}

fn noting_days(database: &Database, settings: &str) -> Project {
    database.sql("CREATE TABLE t (day date)");
    let project = Project::new(
        &[database.schema("db"), external("t", "db"), query("note", "SELECT $period_date", "t", settings)].concat(),
    );
    project.converge().says("0 to run, 1 to register");
    project
}

/// Makes it so that the schedules were registered some days ago, and nobody has served them since.
fn pretend_days_have_passed(database: &Database, days: u64) {
    let [today, earlier] = [0, days].map(|days| format!("'\"first\":\"{}'", days_ago(days)));
    database.sql(&format!("UPDATE _syncform_heads SET record = replace(record, {today}, {earlier})"));
}

fn missed_periods_are_caught_up_once_each(database: &Database) {
    let project = noting_days(database, DAILY);
    pretend_days_have_passed(database, 3);
    assert_eq!(status(&project, "pipeline.note")["runs_due"], 4);
    project.run(&["status", "-detailed-exitcode"]).exits(2).says("late").says("4 runs");
    project.run(&["run", "pipeline.note", &format!("-period={}", days_ago(2))]).ok();
    let crashed = project.command(ONCE).env("FAILPOINTS", "rows::after_commit=1*off->panic").output().unwrap();
    Outcome::from(crashed).exits(101);

    project
        .edit("pipeline \"note\"", "moved {\n from = pipeline.note\n to = pipeline.renamed\n}\npipeline \"renamed\"");
    project.delete_state();
    project.converge();
    for rival in [(); 2].map(|()| project.command(ONCE).spawn().unwrap()) {
        Outcome::of(rival).ok();
    }
    assert_eq!(database.sql(DAYS), [4, 3, 2, 1].map(days_ago).join("\n"));
    let status = status(&project, "pipeline.renamed");
    assert!(
        status["condition"] == "ok" && status["last_run"].is_string() && status["next_run"].is_string(),
        "{status}"
    );
    project.assert_converged();
}

fn a_period_is_the_same_span_for_instants_wall_times_and_dates(database: &Database) {
    let (instant, wall) =
        if database.is_mysql() { ("timestamp NULL", "datetime") } else { ("timestamptz", "timestamp") };
    database.sql(&format!(
        "CREATE TABLE s (id int, instant {instant}, wall {wall}, day date); CREATE TABLE t (id int, instant {instant}, label varchar(60));
         INSERT INTO s VALUES (1, '2026-02-28 15:59:59', '2026-02-28 23:59:59', '2026-02-28'), (2, '2026-02-28 16:00:00', '2026-03-01 00:00:00', '2026-03-01'),
           (3, '2026-03-01 15:59:59', '2026-03-01 23:59:59', '2026-03-01'), (4, '2026-03-01 16:00:00', '2026-03-02 00:00:00', '2026-03-02');
         INSERT INTO t SELECT id, instant, 'old' FROM s"
    ));
    let inside = |column: &str| format!("({column} >= $period_start AND {column} < $period_end)");
    let settings = [
        "schedule = \"manual\"\n  period = \"day\"\n  time_zone = \"Asia/Shanghai\"\n  mode = \"replace\"".to_owned(),
        format!("replace_where = \"{}\"", inside("instant")),
        format!("where = \"{} OR {} OR {} OR CAST(instant AS date) = $period_date\"", inside("instant"), inside("wall"), inside("day")),
        "columns = { label = \"concat(to_char(instant, '%H'), ' ', CAST(instant AS timestamp) = wall, ' ', instant = wall, ' ', instant < '2026-03-01 01:00:00')\" }".to_owned(),
    ];
    let project = Project::new(
        &[
            database.schema("db"),
            external("s", "db"),
            external("t", "db"),
            pipeline("day", "s", "t", &settings.join("\n  ")),
        ]
        .concat(),
    );
    project.converge();
    project.run(&["run", "pipeline.day", "-period=2026-03-01"]).ok();
    assert_eq!(
        database.sql("SELECT id, label FROM t ORDER BY id"),
        "1|old\n2|00 true true true\n3|23 true true false\n4|old"
    );
}

#[test]
fn a_backfill_is_of_whole_closed_periods() {
    let database = Database::new(Engine::Sqlite);
    let project = noting_days(&database, &DAILY.replace("0 0 * * *", "manual"));
    let run = |range: &str| project.run(&["run", "pipeline.note", &format!("-period={range}")]);
    run(&days_ago(0)).fails("has not ended");
    run("2026-03-01T05").fails("whole periods");
    run("2026-02-27..2026-03-01").ok();
    run("2026-02").ok().says("[2026-02-27] Nothing to do");
    project.run(ONCE).ok();
    assert_eq!(database.sql("SELECT count(*), count(DISTINCT day) FROM t"), "29|29");
}

#[test]
fn a_failed_period_is_retried_reported_and_holds_back_only_what_comes_after_it() {
    let database = Database::new(Engine::Sqlite);
    let project = noting_days(&database, &format!("{DAILY}\n  retries = 1"));
    let second = query("second", "SELECT $period_date", "u", &format!("{DAILY}\n  after = [pipeline.note]"));
    project.write("second.hcl", table("u", "db", "day date", "") + &second);
    project.converge();
    pretend_days_have_passed(&database, 1);
    let broken = days_ago(2);
    database.sql(&format!("CREATE TRIGGER refusing BEFORE INSERT ON t WHEN NEW.day = '{broken}' BEGIN SELECT RAISE(ABORT, 'not that day'); END"));

    project.run(ONCE).exits(1).says("and tries again in").says("pipeline.second: Waiting for pipeline.note");
    assert_eq!([database.sql(DAYS), database.sql("SELECT day FROM u")], [1, 1].map(days_ago));
    project
        .run(&["status", "-detailed-exitcode"])
        .exits(2)
        .says(&format!("pipeline.note failed for {broken}"))
        .says("not that day");
    let backfill = ["run", "pipeline.second", &format!("-period={broken}")];
    project.run(&backfill).fails(&format!("syncform run pipeline.note -period={broken}"));

    database.sql("DROP TRIGGER refusing");
    project.run(ONCE).ok();
    assert_eq!(database.sql("SELECT count(*) FROM t; SELECT count(*) FROM u"), "2\n2");
    project.run(&["status", "-detailed-exitcode"]).ok();
}

fn loading(database: &Database, settings: &str) -> Project {
    database.sql("CREATE TABLE t (id int, name text); CREATE TABLE log (what text)");
    let input = table("input", "lake", "id int, name string", CSV);
    let project = Project::new(
        &[LOCAL_FILES, &input, &database.schema("db"), &external("t", "db"), &pipeline("load", "input", "t", settings)]
            .concat(),
    );
    project.converge();
    project
}

#[test]
fn each_tick_loads_what_is_new_and_runs_never_overlap() {
    let database = Database::new(Engine::Sqlite);
    let settings = "schedule = \"* * * * * *\"\n  rows_per_second = 500
                    before_sql = \"INSERT INTO log VALUES ('(')\"\n  after_sql = \"INSERT INTO log VALUES (')')\"";
    let project = loading(&database, settings);
    project.write("data/input/0.csv", numbered(0..1000));
    let [first, second] = [(); 2].map(|()| Serve::start(&project));
    wait_until("the first file is loaded", || database.sql("SELECT count(*) FROM log") == "2");
    project.write("later.csv", numbered(1000..1010));
    std::fs::rename(project.path("later.csv"), project.path("data/input/1.csv")).unwrap();
    project.assert_converged();
    wait_until("the second file is loaded", || database.sql("SELECT count(*) FROM log") == "4");
    let logs = first.stop() + &second.stop();
    assert!(logs.contains("Waiting for another run of it") && logs.matches("1,000 rows read").count() == 1, "{logs}");
    assert_eq!(database.sql("SELECT group_concat(what, '') FROM log; SELECT count(*) FROM t"), "()()\n1010");
}

#[test]
fn a_run_that_outlasts_its_timeout_fails_and_leaves_nothing() {
    let database = Database::new(Engine::Sqlite);
    let project = loading(&database, "schedule = \"@hourly\"\n  timeout = \"1s\"\n  rows_per_second = 1");
    project.write("data/input/a.csv", numbered(0..1000));
    project.run(ONCE).fails("Run timed out");
    assert_eq!(
        (status(&project, "pipeline.load")["condition"].as_str(), &*database.sql("SELECT count(*) FROM t")),
        (Some("failed"), "0")
    );
}

#[test]
fn an_unapplied_edit_of_a_schemas_zone_does_not_run() {
    let database = Database::new(Engine::Sqlite);
    database.sql("CREATE TABLE t (at datetime)");
    let at_noon = query("noon", "SELECT CAST('2026-03-01 12:00:00Z' AS timestamptz)", "t", "schedule = \"manual\"");
    let project = Project::new(&[database.schema("db"), external("t", "db"), at_noon].concat());
    project.converge();
    project.edit("path =", "time_zone = \"Asia/Shanghai\"\n  path =");
    project.run(&["run", "pipeline.noon"]).ok();
    project.converge().says("schema.db will be updated");
    project.run(&["run", "pipeline.noon", "-again"]).ok();
    assert_eq!(database.sql("SELECT at FROM t"), "2026-03-01 12:00:00\n2026-03-01 20:00:00");
}

#[test]
fn a_query_does_not_follow_an_unapplied_edit_of_its_sources_address() {
    for declared in [String::new(), external("s", "origin")] {
        let [applied, edited, target] = [(); 3].map(|()| Database::new(Engine::Sqlite));
        applied.sql("CREATE TABLE s (id int); INSERT INTO s VALUES (1)");
        edited.sql("CREATE TABLE s (id int); INSERT INTO s VALUES (2)");
        target.sql("CREATE TABLE t (id int)");
        let load = query("load", "SELECT id FROM origin.s", "t", "schedule = \"manual\"");
        let project = Project::new(
            &[applied.schema("origin"), declared, target.schema("db"), external("t", "db"), load].concat(),
        );
        project.converge();
        project.edit(&applied.schema("origin"), &edited.schema("origin"));
        project.run(&["run", "pipeline.load"]).fails("applied to today's schemas");
        project.run(&["status", "-detailed-exitcode"]).exits(2).says("Undo the edit");
        assert_eq!(target.sql("SELECT count(*) FROM t"), "0");
        project.converge();
        project.run(&["run", "pipeline.load"]).ok();
        assert_eq!(target.sql("SELECT id FROM t"), "2");
    }
}

#[test]
fn edits_after_which_a_schedule_would_append_twice_or_never_are_refused() {
    let database = Database::new(Engine::Sqlite);
    let project = noting_days(&database, DAILY);
    project.run(ONCE).ok();
    project.edit("\"note\"", "\"renamed\"");
    project.plan().fails("from = pipeline.note");
    project.edit("\"renamed\"", "\"note\"");
    project.edit("\"day\"", "\"month\"");
    project.plan().fails("Periods changed");
    project.run(&["plan", "-replace=pipeline.note"]).ok();
    project.edit("period = \"month\"", "");
    project.edit("$period_date", "current_date");
    project.plan().fails("only the first tick would load anything");
}

#[test]
fn a_query_that_reads_the_clock_is_replaced_at_each_run() {
    let database = Database::new(Engine::Sqlite);
    database.sql("CREATE TABLE t (at text)");
    let beat = query("beat", "SELECT CAST(now() AS text)", "t", "schedule = \"manual\"\n  mode = \"replace\"");
    let project = Project::new(&[database.schema("db"), external("t", "db"), beat].concat());
    project.converge();
    let run = || {
        project.run(&["run", "pipeline.beat"]).ok();
        database.sql("SELECT at FROM t")
    };
    // `now()` is in whole seconds.
    let first = run();
    wait_until("a run stores a later time", || run() > first);
    assert_eq!(database.sql("SELECT count(*) FROM t"), "1");
}

#[test]
fn a_period_is_not_finished_before_its_files_have_come() {
    let database = Database::new(Engine::Sqlite);
    database.sql("CREATE TABLE t (id int, name text)");
    let layout = format!("{CSV}\n  partition_by = [\"dt\"]\n  ready_file = \"_SUCCESS\"");
    let input = table("input", "lake", "id int, name string, dt date", &layout);
    let load = pipeline("load", "input", "t", &format!("{DAILY}\n  where = \"dt = $period_date\""));
    let project = Project::new(&[LOCAL_FILES, &input, &database.schema("db"), &external("t", "db"), &load].concat());
    let write = |days, name: &str, text| project.write(&format!("data/input/dt={}/{name}", days_ago(days)), text);
    write(0, "today.csv", numbered(100..110));
    project.converge();
    project.run(ONCE).fails("has no files").says("allow_empty");
    write(1, "a.csv", numbered(0..10));
    project.run(ONCE).fails("has no `ready_file` yet");
    write(1, "_SUCCESS", String::new());
    project.run(ONCE).ok();
    write(1, "late.csv", numbered(10..15));
    project.run(&["run", "pipeline.load"]).ok();
    assert_eq!(database.sql("SELECT count(*), max(id) FROM t"), "15|14");

    project.edit("where =", "allow_empty = true\n  where =");
    project.converge();
    project.run(&["run", "pipeline.load", &format!("-period={}", days_ago(2))]).ok();
}

#[test]
fn other_sql_in_a_source_is_other_input() {
    let database = Database::new(Engine::Sqlite);
    database.sql("CREATE TABLE t (id int); CREATE TABLE s (id int); INSERT INTO s VALUES (1), (2)");
    let source = table("picked", "db", "", "sql = \"SELECT id FROM s WHERE id = 1\"");
    let project = Project::new(
        &[database.schema("db"), source, external("t", "db"), pipeline("load", "picked", "t", "")].concat(),
    );
    project.converge();
    project.edit("id FROM", "id  FROM");
    project.converge();
    project.edit("id = 1", "id = 2");
    project.plan().fails("other `sql`");
    assert_eq!(database.sql("SELECT id FROM t"), "1");
}
