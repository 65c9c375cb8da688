//! Connectors that Syncform runs from a topic.

use serde_json::json;

use super::{Hub, NUMBERED, ONCE};
use crate::serving::process::{Serve, status};
use crate::support::fixtures::{TALLY, each_once, table};
use crate::support::wait_until;

const IN_ORDER: &str = "SELECT id FROM t ORDER BY rowid";
const QUICK: &str = "batch { interval = \"50ms\" }";

fn ids(rows: &str) -> Vec<u32> {
    rows.lines().map(|id| id.parse().unwrap()).collect()
}

#[test]
#[ignore = "needs scripts/test"]
fn parents_are_finished_before_their_children() {
    let hub = Hub::start();
    let (project, database) = hub.feeding(NUMBERED, "", "batch { size = \"20KB\" }");
    project.converge();
    hub.send_numbered(0, 0..3500);
    hub.split(0);
    hub.send_numbered(1, 3500..6000);
    hub.merge(1, 2);
    hub.split(3);
    hub.send_numbered(5, 6000..6010);
    assert_eq!(status(&project, "connector.deliver")["lag"], 6010);
    project.run(ONCE).ok();
    assert_eq!(ids(&database.sql(IN_ORDER)), Vec::from_iter(0..6010));
    let shards = json!([{ "shard": 4, "next_offset": 0, "lag": 0 }, { "shard": 5, "next_offset": 10, "lag": 0 }]);
    assert_eq!(status(&project, "connector.deliver")["shards"], shards);

    // Closed shards expire, and nothing is missed.
    ["0", "1", "2", "3"].iter().for_each(|shard| drop(hub.on_topic("expire", json!({ "shard": shard }))));
    hub.send_numbered(4, 6010..6011);
    project.run(ONCE).ok();
    assert_eq!(database.sql(TALLY), each_once(0..6011));
    project.assert_converged();
}

#[test]
#[ignore = "needs scripts/test"]
fn serve_follows_splits_and_merges_and_a_second_one_takes_over() {
    let hub = Hub::start();
    let (project, database) = hub.feeding(NUMBERED, "", QUICK);
    project.converge();
    let first = Serve::start(&project);
    hub.send_numbered(0, 0..10);
    wait_until("the first shard is read", || database.sql(TALLY) == each_once(0..10));
    let second = Serve::start(&project);
    second.wait_for("another run of it");
    hub.send_numbered(0, 10..20);
    hub.split(0);
    hub.send_numbered(2, 20..30);
    wait_until("its child is read", || database.sql(TALLY) == each_once(0..30));
    hub.send_numbered(1, 30..40);
    hub.merge(1, 2);
    hub.send_numbered(3, 40..50);
    assert!(!first.stop().contains("failed"));
    wait_until("the merged shard is read", || database.sql(TALLY) == each_once(0..50));
    assert_eq!(ids(&database.sql(IN_ORDER)), Vec::from_iter(0..50));
    second.stop();
}

#[test]
#[ignore = "needs scripts/test"]
fn each_record_lands_once_through_faults_and_crashes() {
    let hub = Hub::start();
    let (project, database) = hub.feeding(NUMBERED, "", "batch { size = \"10KB\" }");
    project.converge();
    hub.send_numbered(0, 0..2500);
    hub.split(0);
    hub.send_numbered(1, 2500..4000);
    hub.send_numbered(2, 4000..5000);
    for failpoint in ["rows::before_commit", "rows::after_commit"] {
        let crash = project.command(ONCE).env("FAILPOINTS", format!("{failpoint}=2*off->panic")).output().unwrap();
        assert!(String::from_utf8_lossy(&crash.stderr).contains("failpoint"));
    }
    [(7, "throttle"), (9, "fail"), (11, "lose_reply")]
        .iter()
        .for_each(|(every, kind)| hub.fault_every(*every, kind, ""));
    project.run(ONCE).ok();
    assert!(hub.heal() > 3);
    assert_eq!(database.sql(TALLY), each_once(0..5000));
}

#[test]
#[ignore = "needs scripts/test"]
fn a_slow_target_holds_the_reading_back() {
    let hub = Hub::start();
    let (project, database) = hub.feeding(NUMBERED, "", "batch { size = \"1KB\" }");
    project.converge();
    hub.send_numbered(0, 0..5000);
    let slow = "rows::before_commit=4*sleep(500)->panic";
    let crash = project.command(ONCE).env("FAILPOINTS", slow).output().unwrap();
    assert!(String::from_utf8_lossy(&crash.stderr).contains("failpoint"));
    let delivered = ids(&database.sql(IN_ORDER)).len();
    let reads = hub.requests().iter().filter(|request| request.ends_with("/shards/0 sub")).count();
    assert!((1..500).contains(&delivered), "{delivered}");
    // Finding where the shard ends takes reads too.
    assert!(reads < 5, "{reads} reads, for five pages of 1000 records");
}

#[test]
#[ignore = "needs scripts/test"]
fn start_counts_in_closed_shards_too() {
    for (start, first) in [("oldest", 0), ("2026-01-02", 1), ("latest", 3)] {
        let hub = Hub::start();
        hub.by_hand("id BIGINT, name STRING", "split");
        let row = |id: &str, day: i64| json!({ "values": [id, ""], "shard": "0", "millis": 1_767_225_600_000 + day * 86_400_000 });
        hub.on_topic("publish", json!({ "rows": [row("0", 0), row("1", 2)] }));
        hub.split(0);
        hub.send_numbered(1, 2..3);
        let (project, database) = hub.feeding("", "external = true", &format!("start = \"{start}\""));
        project.run(&["validate"]).ok();
        project.converge();
        hub.send_numbered(2, 3..4);
        project.run(ONCE).ok();
        assert_eq!(database.sql(TALLY), each_once(first..4), "{start}");
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn expired_records_and_shards_are_never_skipped_unasked() {
    let hub = Hub::start();
    let (project, database) = hub.feeding(NUMBERED, "", "");
    project.converge();
    hub.send_numbered(0, 0..2);
    project.run(ONCE).ok();
    hub.send_numbered(0, 2..6);
    hub.on_topic("expire", json!({ "shard": "0", "before": 5 }));
    project.run(ONCE).fails("Offsets 2 to 4 of shard 0").says("-skip=0:4");
    project.run(&["run", "connector.deliver", "-skip=0:4"]).ok();

    hub.send_numbered(0, 6..8);
    hub.split(0);
    hub.send_numbered(1, 8..9);
    hub.on_topic("expire", json!({ "shard": "0" }));
    project.run(&["status", "-detailed-exitcode"]).exits(2).says("Any offsets from 6 on of shard 0");
    project.run(ONCE).fails("-skip=0:6");
    project.run(&["run", "connector.deliver", "-skip=0:6"]).ok();
    assert_eq!(ids(&database.sql(IN_ORDER)), [0, 1, 5, 8]);
}

#[test]
#[ignore = "needs scripts/test"]
fn a_recreated_topic_is_reported_however_much_it_holds() {
    let hub = Hub::start();
    let (project, database) = hub.feeding(NUMBERED, "", QUICK);
    project.converge();
    let serve = Serve::start(&project);
    hub.send_numbered(0, 0..3);
    wait_until("the first records are delivered", || database.sql(TALLY) == each_once(0..3));
    serve.signal("STOP");
    hub.call("DELETE", "", json!({}));
    hub.create_topic("id BIGINT, name STRING", "split");
    hub.send_numbered(0, 3..10);
    serve.signal("CONT");
    serve.wait_for("Topic was recreated");
    drop(serve);
    project.run(ONCE).fails("-again");
    project.run(&["run", "connector.deliver", "-again"]).ok();
    assert_eq!(database.sql(TALLY), each_once(0..10));
}

#[test]
#[ignore = "needs scripts/test"]
fn a_shard_that_is_not_active_yet_is_not_taken_for_a_closed_one() {
    let hub = Hub::start();
    let (project, database) = hub.feeding(NUMBERED, "", "");
    project.converge();
    hub.fault_next(6, "young_shard", "sub$");
    project.run(ONCE).ok();
    assert!(hub.heal() > 0);
    hub.send_numbered(0, 0..3);
    project.run(ONCE).ok();
    assert_eq!(database.sql(TALLY), each_once(0..3));
}

#[test]
#[ignore = "needs scripts/test"]
fn a_new_topic_is_planned_though_its_target_remembers_another_connector() {
    let hub = Hub::start();
    let (project, database) = hub.feeding(NUMBERED, "", "");
    project.converge();
    hub.send_numbered(0, 0..3);
    project.run(ONCE).ok();
    project.edit("\"deliver\"", "\"second\"");
    project.plan().fails("Input would be appended twice");

    let views = table("views", "hub", NUMBERED, "").replacen("table", "topic", 1);
    project.configure(&(project.read("main.hcl").replace("topic.clicks", "topic.views") + &views));
    project.converge().says("create TUPLE topic views");
    let rows = json!([{ "values": ["3", "name 3"] }]);
    hub.control("publish", json!({ "project": "shop", "topic": "views", "rows": rows }));
    project.run(ONCE).ok();
    assert_eq!(database.sql(TALLY), each_once(0..4));
}

#[test]
#[ignore = "needs scripts/test"]
fn a_topic_in_batch_mode_is_refused_and_none_of_a_batch_is_delivered() {
    let hub = Hub::start();
    let (project, database) = hub.feeding(NUMBERED, "", "");
    project.converge();
    hub.send_numbered(0, 0..2);
    project.run(ONCE).ok();
    hub.on_topic("batch", json!({ "values": ["2", "name 2"], "count": 3 }));
    project.run(ONCE).fails("clicks was written in batches that share a sequence number");
    hub.on_topic("enable_schema_registry", json!({}));
    project.run(ONCE).fails("clicks has several versions of its schema");
    assert_eq!(database.sql(TALLY), each_once(0..2));
}
