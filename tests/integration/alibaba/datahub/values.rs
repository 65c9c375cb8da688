//! Values arrive exact in both directions, or their rows are rejected.

use serde_json::{Value, json};

use super::{Hub, NUMBERED, ONCE, connector, extremes_as_text};
use crate::copying::conformance::{COLUMNS, delivers_at_least_once};
use crate::support::fixtures::table;
use crate::support::{Database, Engine};

#[test]
#[ignore = "needs scripts/test"]
fn a_topic_conforms() {
    let hub = Hub::start();
    // A TIMESTAMP ends eight hours before the year 9999 does.
    let blocks = hub.blocks(COLUMNS, "").replace("project = ", "time_zone = \"Etc/GMT-8\"\nproject = ");
    let extremes = extremes_as_text("-30610252800000000", "253402271999000000");
    delivers_at_least_once(&blocks, "topic.clicks", || assert_eq!(Value::from(hub.records()), extremes), || hub.ids());
}

#[test]
#[ignore = "needs scripts/test"]
fn every_type_reads_back_as_it_was_written() {
    let (hub, database) = (Hub::start(), Database::new(Engine::Postgres));
    let project = hub.loading(COLUMNS, "", "");
    project.edit("project = ", "time_zone = \"Asia/Shanghai\"\nproject = ");
    project.write("back.hcl", database.schema("db") + &table("t", "db", COLUMNS, "") + &connector(""));
    let header = Vec::from_iter(COLUMNS.split(", ").map(|column| column.split_once(' ').unwrap().0)).join(",");
    let rows = "1,true,-128,7,-9223372036854775808,0.25,-Infinity,-0.0000000001,页,\"\",AP8=,1000-01-01,23:59:59.5,\
                1969-12-31 23:59:59.999999,2026-03-01 08:00:00.000001+00:00,[1]\n2,,,,,,,,,,,,,,,";
    project.write("data/input/a.csv", format!("{header}\n{rows}\n"));
    project.converge();
    project.run(ONCE).ok();
    assert_eq!(project.query("SELECT * FROM db.t ORDER BY id"), project.query("SELECT * FROM lake.input"));
}

#[test]
#[ignore = "needs scripts/test"]
fn columns_pair_with_fields_by_name_whatever_their_order() {
    let (hub, database) = (Hub::start(), Database::new(Engine::Sqlite));
    hub.by_hand("theirs STRING, NAME STRING, id BIGINT", "split");
    hub.send(0, json!([["x", "old", "1"]]));
    let project = hub.loading("added string, id bigint, name string", "", "");
    project.write("back.hcl", database.schema("db") + &table("t", "db", "", "") + &connector(""));
    project.write("data/input/a.csv", "added,id,name\nhere,2,new\n");
    project.converge();
    assert_eq!(hub.records()[1], json!([null, "new", "2", "here"]));
    project.run(ONCE).ok();
    assert_eq!(database.sql("SELECT * FROM t"), "NULL|1|old\nhere|2|new");
}

#[test]
#[ignore = "needs scripts/test"]
fn what_a_topic_cannot_hold_is_rejected_by_name() {
    let hub = Hub::start();
    let project = hub.loading("id int, a string, b string, c string, at timestamptz", "", "max_errors = 3");
    let (long, too_long) = ("x".repeat(3 << 19), "x".repeat((2 << 20) + 1));
    let rows = format!("1,{too_long},,,\n2,{long},{long},{long},\n3,,,,9999-12-31 23:00:00+00:00\n4,{long},,,\n");
    project.write("data/input/a.csv", format!("id,a,b,c,at\n{rows}"));
    project.converge().says("4 rows read, 1 written, 3 rejected");
    assert_eq!(hub.ids(), [4]);
    let rejects = project.read_all("state/rejects");
    for reason in [r#""column":"a""#, "the 2 MB that a field holds", "larger than DataHub's 4 MB", "TIMESTAMP's range"]
    {
        assert!(rejects.contains(reason), "{reason}");
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn a_record_that_does_not_fit_its_column_is_rejected_by_place() {
    let hub = Hub::start();
    let (project, database) = hub.feeding(&NUMBERED.replace("string", "varchar(2)"), "", "");
    project.converge();
    hub.send(0, json!([["1", "ab"], ["2", "abc"], ["3", null]]));
    project.run(ONCE).fails("topic clicks shard 0 offset 1, column name");
    project.run(&["run", "connector.deliver", "-skip=0:1"]).ok();
    assert_eq!(database.sql("SELECT * FROM t"), "1|ab\n3|NULL");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_blob_topic_carries_bytes() {
    let hub = Hub::start();
    let (project, database) = hub.feeding("", "", "columns = { place = \"_offset\" }");
    let fill =
        "pipeline \"fill\" {\nto = topic.clicks\nmax_errors = 2\nquery = \"VALUES (X'FF00'), (X''), (NULL)\"\n}\n";
    project.write("fill.hcl", fill);
    project.converge().says("1 written, 2 rejected");
    assert!(project.read_all("state/rejects").contains("a BLOB record cannot be NULL or empty"));
    project.run(ONCE).ok();
    assert_eq!(database.sql("SELECT hex(value), place FROM t"), "FF00|0");
}
