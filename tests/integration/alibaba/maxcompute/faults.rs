//! Throttling, lost blocks, lost replies and crashes.

use super::{BLOCK, BY_DAY, COMMIT, OPEN, Odps, count, spread};
use crate::support::Project;

fn three_partitions(odps: &Odps) -> Project {
    let project = odps.loading("id int, ds string", BY_DAY, "");
    project.write("data/input/a.csv", spread(300, 3));
    project
}

#[test]
#[ignore = "needs scripts/test"]
fn every_row_lands_once_whichever_requests_fail() {
    for kind in ["throttle", "fail", "lose_reply"] {
        let odps = Odps::start();
        let project = three_partitions(&odps);
        odps.fault_next(2, kind, "^POST .*instances");
        [OPEN, BLOCK, COMMIT].iter().for_each(|pattern| odps.fault_next(2, kind, pattern));
        odps.fault_every(4, kind, "^GET");
        project.apply();
        assert!(odps.heal() > 8, "{kind}");
        project.assert_converged();
        assert_eq!((odps.ids(), odps.statements().len()), (Vec::from_iter(0..300), 2), "{kind}");
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn the_status_settles_a_commit_that_is_unanswered_or_slow() {
    let odps = Odps::start();
    odps.fault_every(1, "lose_reply", COMMIT);
    odps.fault_every(2, "slow_commit", COMMIT);
    three_partitions(&odps).converge();
    let requests = odps.requests();
    assert_eq!([OPEN, COMMIT].map(|pattern| count(&requests, pattern)), [3, 3]);
    assert_eq!(odps.ids(), Vec::from_iter(0..300));
}

#[test]
#[ignore = "needs scripts/test"]
fn nothing_is_committed_while_a_block_is_missing() {
    let odps = Odps::start();
    odps.fault_next(1, "lose_block", BLOCK);
    three_partitions(&odps).converge();
    let requests = odps.requests();
    assert_eq!([OPEN, COMMIT].map(|pattern| count(&requests, pattern)), [6, 3]);
    assert_eq!(odps.ids(), Vec::from_iter(0..300));
}

#[test]
#[ignore = "needs scripts/test"]
fn expired_sessions_are_made_again_unless_that_would_load_rows_twice() {
    let odps = Odps::start();
    let project = three_partitions(&odps);
    odps.fault_next(4, "expire", COMMIT);
    project.try_apply().fails("2 of 3 partitions did take their rows");
    assert_eq!(odps.ids().len(), 200);
    project.converge();
    let mut ids = odps.ids();
    ids.dedup();
    assert_eq!(ids, Vec::from_iter(0..300));
}

#[test]
#[ignore = "needs scripts/test"]
fn a_crash_loses_nothing() {
    let odps = Odps::start();
    let project = three_partitions(&odps);
    assert!(project.crash_at("maxcompute::before_commit", 0));
    assert!(odps.ids().is_empty());
    assert!(project.crash_at("sending::before_checkpoint", 0));
    project.converge();
    assert_eq!(odps.ids(), Vec::from_iter((0..300).flat_map(|id| [id, id])));
}

#[test]
#[ignore = "needs scripts/test"]
fn a_refused_upload_says_why() {
    let odps = Odps::start();
    odps.fault_every(1, "forbid", OPEN);
    three_partitions(&odps).try_apply().fails("answered NoPermission: ODPS-0130013");
    assert!(odps.ids().is_empty());
}

#[test]
#[ignore = "needs scripts/test"]
fn no_error_quotes_a_sensitive_partition() {
    let odps = Odps::start();
    odps.sql("CREATE TABLE t (id int) PARTITIONED BY (ds string)");
    let project = odps.loading("id int, ds string", BY_DAY, "");
    project.write("data/input/a.csv", "id,ds\n1,private\n");
    odps.fault_next(1, "fail_job", "instances");
    project.try_apply().fails("MaxCompute job failed").says("private");
    project.edit("{ type = \"string\" }", "{\ntype = \"string\"\nsensitive = true\n}");
    for (kind, request, message) in
        [("fail_job", "instances", "MaxCompute job failed"), ("forbid", OPEN, "NoPermission")]
    {
        odps.fault_next(1, kind, request);
        project.try_apply().fails(message).omits("private");
    }
}
