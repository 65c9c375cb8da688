//! Rows on their way into Tablestore.

use serde_json::json;

use super::tablestore::{Instance, KEYED, add_load};
use crate::copying::conformance::{COLUMNS, delivers_at_least_once};
use crate::serving::kafka::{ONCE, Topic, connector};
use crate::support::fixtures::{numbered, table};

const NAMED: &str = "id int, name string";
const UPSERT: &str = "mode = \"upsert\"";
const TOLERANT: &str = "max_errors = 10";

#[test]
#[ignore = "needs scripts/test"]
fn a_table_conforms() {
    let instance = Instance::start();
    let extremes = json!([
        {
            "id": -2, "flag": true, "tiny": -128, "small": -32768, "big": i64::MIN, "single": 0.5, "twice": f64::MIN,
            "price": "-99999999999999999999.9999999999", "code": "🙂🙂🙂🙂", "name": "a,\"b\"", "bytes": "0x00ff",
            "day": "1000-01-01", "clock": "00:00:00", "wall": "9999-12-31 23:59:59",
            "instant": "1970-01-01 00:00:01.000001+00:00", "document": "[]",
        },
        {
            "id": -1, "flag": false, "tiny": 127, "small": 32767, "big": i64::MAX, "single": 16777216.0, "twice": 5e-324,
            "price": "0.0000000001", "code": "", "name": "00123", "bytes": "0x",
            "day": "9999-12-31", "clock": "23:59:59", "wall": "1000-01-01 00:00:00",
            "instant": "2038-01-19 03:14:07+00:00", "document": "{}",
        },
        { "id": 0 },
    ]);
    let blocks = instance.schema() + &table("t", "ots", COLUMNS, KEYED);
    delivers_at_least_once(&blocks, "table.t", || assert_eq!(instance.rows(), extremes), || instance.ids());
}

#[test]
#[ignore = "needs scripts/test"]
fn no_row_is_lost_or_rejected_under_throttling_partial_failure_and_lost_replies() {
    for settings in ["", UPSERT] {
        let instance = Instance::start();
        let project = instance.loading(NAMED, settings);
        project.write("data/input/a.csv", numbered(0..3000));
        for (every, kind) in [(3, "partial"), (5, "lose_reply"), (7, "throttle"), (11, "fail")] {
            instance.0.fault_every(every, kind, "Batch");
        }
        project.converge().says("3,000 written").says("loading twice changes nothing");
        assert!(instance.0.heal() >= 10);
        let expected: Vec<_> = (0..3000).map(|id| json!({ "id": id, "name": format!("name {id}") })).collect();
        assert_eq!(instance.rows(), json!(expected));
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn append_rejects_a_different_row_under_a_taken_key_and_passes_the_same_one() {
    let instance = Instance::start();
    instance.by_hand("plain");
    let project = instance.loading(NAMED, TOLERANT);
    project.write("data/input/a.csv", "id,name\n1,uno\n1,one\n2,two\n2,two\n2,due\n1,\n");
    project.converge().says("3 written").says("3 rejected");
    assert_eq!(instance.rows(), json!([{ "id": 1, "name": "one", "note": "by hand" }, { "id": 2, "name": "two" }]));
    let rejects = project.read_all("state/rejects");
    assert!(rejects.contains("a different row with this key"), "{rejects}");
    assert!([2, 6, 7].iter().all(|line| rejects.contains(&format!("\"line\":{line}"))), "{rejects}");
}

#[test]
#[ignore = "needs scripts/test"]
fn each_rule_for_a_taken_key_does_what_it_says() {
    let updated = json!([{ "id": 1, "note": "by hand" }, { "id": 2, "name": "last" }, { "id": 3 }]);
    let kept = json!([{ "id": 1, "name": "one", "note": "by hand" }, { "id": 2, "name": "first" }, { "id": 3 }]);
    for (settings, expected) in [
        (UPSERT, updated.clone()),
        ("on_duplicate = \"update\"", updated),
        ("on_duplicate = \"replace\"", json!([{ "id": 1 }, { "id": 2, "name": "last" }, { "id": 3 }])),
        ("on_duplicate = \"keep\"", kept),
    ] {
        let instance = Instance::start();
        instance.by_hand("plain");
        let project = instance.loading(NAMED, settings);
        project.write("data/input/a.csv", format!("id,name\n2,first\n1,\n3,\n{}2,last\n", "2,between\n".repeat(500)));
        project.converge();
        assert_eq!(instance.rows(), expected, "{settings}");
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn a_row_that_the_server_refuses_is_rejected_and_gives_way_to_the_one_before_it() {
    let instance = Instance::start();
    let project = instance.loading(NAMED, &format!("{UPSERT}\n{TOLERANT}"));
    project.edit("{ type = \"string\" }", "{\n type = \"string\"\n sensitive = true\n}");
    project.write("data/input/a.csv", "id,name\n1,early\n1,private\n");
    instance.0.fault_next(1, "bad_batch", "BatchWriteRow");
    project.try_apply().fails("OTSParameterInvalid").omits("private");
    instance.0.fault_next(1, "bad_row", "BatchWriteRow");
    project.converge().says("1 rejected");
    assert_eq!(instance.rows(), json!([{ "id": 1, "name": "early" }]));
    let rejects = project.read_all("state/rejects");
    assert!(rejects.contains("OTSOutOfRowSizeLimit") && !rejects.contains("private"), "{rejects}");
}

#[test]
#[ignore = "needs scripts/test"]
fn what_is_past_a_limit_is_rejected_by_name_and_what_is_at_it_arrives() {
    let instance = Instance::start();
    let project = instance.loading("id string, a string, b string, ratio double", TOLERANT);
    let (key, most) = ("é".repeat(512), "x".repeat(2 << 20));
    let rows =
        format!("{key},,,1\n{key}k,,,\nl,{most},,\nm,{most},,\nn,,{most}x,\no,{most},{most},\np,,,NaN\nq,,,inf\n");
    project.write("data/input/a.csv", format!("id,a,b,ratio\n{rows}"));
    project.converge().says("3 written").says("5 rejected");
    let ids: Vec<_> = instance.rows().as_array().unwrap().iter().map(|row| row["id"].clone()).collect();
    assert_eq!(ids, ["l", "m", &key]);
    let rejects = project.read_all("state/rejects");
    for (column, reason) in [("\"id\"", "1 KB"), ("\"b\"", "2048 KB"), ("", "4 MB"), ("\"ratio\"", "NaN")] {
        assert!(rejects.lines().any(|line| line.contains(column) && line.contains(reason)), "{rejects}");
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn a_crash_before_the_checkpoint_is_made_good() {
    let instance = Instance::start();
    let project = instance.loading(NAMED, "");
    project.write("data/input/a.csv", numbered(0..500));
    assert!(project.crash_at("sending::before_checkpoint", 0));
    project.converge().says("500 written");
    assert_eq!(instance.ids(), Vec::from_iter(0..500));
}

#[test]
#[ignore = "needs scripts/test"]
fn an_emptied_table_is_filled_again_unless_its_rows_may_have_expired() {
    let instance = Instance::start();
    let project = instance.loading(NAMED, "");
    project.edit(KEYED, &format!("{KEYED}\noptions = {{ time_to_live = 172800 }}"));
    project.write("data/input/a.csv", numbered(0..2));
    project.converge();
    instance.0.control("empty", json!({ "table": "t", "days_old": 1 }));
    project.converge();
    assert_eq!(instance.ids(), [0, 1]);
    instance.0.control("empty", json!({ "table": "t", "days_old": 2 }));
    project.assert_converged();
}

#[test]
#[ignore = "needs scripts/test"]
fn the_server_numbers_the_rows_of_a_table_with_an_auto_increment_key() {
    let instance = Instance::start();
    instance.by_hand("numbered");
    let project = instance.project("", "external = true");
    add_load(&project, NAMED, "");
    project.write("data/input/a.csv", "id,name\n7,same\n8,same\n");
    project.converge().says("a crash may load rows twice");
    let expected = json!([{ "name": "same", "number": 1, "id": 7 }, { "name": "same", "number": 2, "id": 8 }]);
    assert_eq!(instance.rows(), expected);
    add_load(&project, NAMED, UPSERT);
    project.plan().fails("Cannot upsert");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_connector_delivers_a_topic() {
    let (instance, topic) = (Instance::start(), Topic::missing());
    let project = instance.project(NAMED, KEYED);
    project.write("topic.hcl", topic.blocks(NAMED, "shards = 2") + &connector("deliver", "t", UPSERT));
    project.converge().says("4MB");
    topic.send_numbered(0..450);
    instance.0.fault_next(2, "partial", "BatchWriteRow");
    project.run(ONCE).ok();
    assert_eq!(instance.ids(), Vec::from_iter(0..450));
    project.assert_converged();
}
