//! Sessions, blocks, partitions and modes.

use serde_json::json;

use super::{BLOCK, BY_DAY, COMMIT, OPEN, Odps, count, spread};
use crate::serving::kafka::{ONCE, Topic, connector};
use crate::support::fixtures::{query, table};
use crate::support::{Project, wait_until};

#[test]
#[ignore = "needs scripts/test"]
fn each_partition_gets_one_session_and_one_block_however_its_rows_are_scattered() {
    let odps = Odps::start();
    let project = odps.loading("id int, ds string", BY_DAY, "");
    project.write("data/input/a.csv", spread(20_000, 130));
    project.converge().says("delivery is at least once: a crash may load rows twice");
    let requests = odps.requests();
    assert_eq!([OPEN, BLOCK, COMMIT].map(|pattern| count(&requests, pattern)), [130; 3]);
    assert_eq!(count(&odps.statements(), "ADD IF NOT EXISTS PARTITION"), 2);
    let rows = odps.rows();
    assert!(rows.as_array().unwrap().iter().all(|row| row[1] == format!("p{}", row[0].as_u64().unwrap() % 130)));
    assert_eq!(odps.ids(), Vec::from_iter(0..20_000));

    project.write("data/input/b.csv", "id,ds\n1,p99\n");
    project.converge();
    assert_eq!((odps.statements().len(), odps.ids().len()), (3, 20_001));
}

#[test]
#[ignore = "needs scripts/test"]
fn a_large_partition_is_sent_in_full_blocks_of_one_session() {
    let odps = Odps::start();
    let rows = |range| format!("SELECT value, repeat(md5(CAST(value AS string)), 32768), 'a' FROM range({range})");
    let load = query("load", &["33", "33, 66", "66, 99"].map(rows).join(" UNION ALL "), "t", "");
    let project =
        Project::new(&(odps.schema("") + &table("t", "mc", "id int, body string, ds string", BY_DAY) + &load));
    project.converge();
    let requests = odps.requests();
    assert_eq!([OPEN, COMMIT].map(|pattern| count(&requests, pattern)), [1, 1]);
    assert_eq!(count(&requests, BLOCK), 2);
    assert_eq!(odps.ids(), Vec::from_iter(0..99));
}

#[test]
#[ignore = "needs scripts/test"]
fn sessions_beyond_the_limit_wait() {
    let odps = Odps::start();
    let project = odps.loading("id int, ds string", BY_DAY, "");
    project.write("data/input/a.csv", spread(520, 520));
    let (mut apply, mut requests) = (project.start_apply(), Vec::new());
    wait_until("the quota is used up", || {
        requests.extend(odps.requests());
        count(&requests, BLOCK) == 500
    });
    std::thread::sleep(std::time::Duration::from_secs(1));
    let is_waiting = apply.try_wait().unwrap().is_none();
    apply.kill().and_then(|()| apply.wait()).unwrap();
    requests.extend(odps.requests());
    assert_eq!((is_waiting, count(&requests, OPEN), count(&requests, COMMIT)), (true, 500, 0));
}

#[test]
#[ignore = "needs scripts/test"]
fn fields_follow_the_live_table_and_hooks_run_as_jobs() {
    let odps = Odps::start();
    odps.sql("CREATE TABLE t (other bigint, name string, id int)");
    let hooks =
        "before_sql = [\"ALTER TABLE t SET COMMENT 'a < b';\"]\nafter_sql = [\"ALTER TABLE t SET LIFECYCLE 1\"]";
    let project = odps.loading("id int, name string", "external = true", hooks);
    project.edit("project = ", &format!("tunnel_endpoint = \"{}\"\nproject = ", odps.endpoint()));
    project.write("data/input/a.csv", "id,name\n1,one\n");
    project.converge();
    assert_eq!(odps.rows(), json!([[null, "one", 1]]));
    assert_eq!(odps.statements(), ["ALTER TABLE t SET COMMENT 'a < b'", "ALTER TABLE t SET LIFECYCLE 1"]);
    assert_eq!(count(&odps.requests(), "tunnel"), 0);
}

#[test]
#[ignore = "needs scripts/test"]
fn replace_swaps_the_partitions_of_its_slice_and_no_others() {
    let odps = Odps::start();
    let (columns, levels) = ("id int, ds date, hh int", "partition_by = [\"ds\", \"hh\"]");
    let project = odps.loading(columns, levels, "mode = \"replace\"");
    project.write("data/input/a.csv", "id,ds,hh\n1,2026-03-01,1\n2,2026-03-02,2\n3,2026-03-02,9\n4,2026-03-02,10\n");
    project.converge().says("each partition is replaced at once, but one after another");
    project.edit("\"replace\"", "\"replace\"\nreplace_where = \"ds = '2026-03-02' AND hh >= 9\"");
    project.write("data/input/a.csv", "id,ds,hh\n5,2026-03-02,9\n6,2026-03-02,11\n7,2026-03-01,9\n");
    project.try_apply().fails("outside `replace_where`");
    assert_eq!(odps.ids(), [1, 2, 3, 4]);

    project.write("data/input/a.csv", "id,ds,hh\n5,2026-03-02,9\n6,2026-03-02,11\n");
    assert!(project.crash_at("maxcompute::before_commit", 0));
    assert_eq!(odps.ids(), [1, 2, 3, 4]);
    assert!(project.crash_at("sending::before_checkpoint", 0));
    project.converge();
    assert_eq!(odps.ids(), [1, 2, 5, 6]);

    project.write("data/input/a.csv", "id,ds,hh\n");
    project.try_apply().fails("Replace with no rows");
    project.edit("mode =", "allow_empty = true\nmode =");
    project.converge();
    assert_eq!(odps.partitions(), json!(["2026-03-01/1", "2026-03-02/2"]));
    project.edit("hh >= 9", "id > 0");
    project.plan().fails("only the `partition_by` columns");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_table_with_no_partitions_is_emptied_only_when_that_is_allowed() {
    let odps = Odps::start();
    let project = odps.loading("id int", "", "mode = \"replace\"");
    project.write("data/input/a.csv", "id\n1\n");
    project.converge();
    project.write("data/input/a.csv", "id\n");
    project.try_apply().fails("Replace with no rows");
    assert_eq!(odps.ids(), [1]);
    project.edit("mode =", "allow_empty = true\nmode =");
    project.converge();
    assert_eq!(odps.rows(), json!([]));
    project.edit("\"replace\"", "\"upsert\"");
    project.plan().exits(1);

    odps.sql("CREATE TABLE keyed (id int NOT NULL, PRIMARY KEY (id))");
    let keyed = odps.loading("id int", "name = \"keyed\"\nexternal = true", "");
    keyed.plan().fails("takes no uploads");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_connector_delivers_each_record_once() {
    let (odps, topic) = (Odps::start(), Topic::missing());
    let target = table("t", "mc", "id int, name string, shard int", "partition_by = [\"shard\"]");
    let deliver = connector("deliver", "t", "columns = { shard = \"_shard\" }");
    let project =
        Project::new(&[topic.blocks("id int, name string", "shards = 2"), odps.schema(""), target, deliver].concat());
    project.converge().says("64MB").says("5m").says("delivery is at least once");
    odps.fault_every(2, "lose_reply", COMMIT);
    for ids in [0..1000, 1000..1500] {
        topic.send_numbered(ids);
        project.run(ONCE).ok();
    }
    assert_eq!((odps.ids(), odps.partitions()), (Vec::from_iter(0..1500), json!(["0", "1"])));
    assert!(odps.heal() > 0);
}

#[test]
#[ignore = "needs scripts/test"]
fn the_plan_says_that_another_address_has_no_progress() {
    let odps = Odps::start();
    let project = odps.loading("id int, ds string", "", "");
    project.write("data/input/a.csv", spread(3, 1));
    project.converge().omits("appended again");
    project.edit("127.0.0.1", "localhost");
    project.plan().ok().says("if that is this same target, rows are appended again");
}
