//! The projects in `examples/` that register work.

use super::kafka::{ONCE, Topic};
use crate::support::{Database, Engine, Project, setting, wait_until};

#[test]
#[ignore = "needs scripts/test"]
fn topic_fan_out_delivers_to_mysql_parquet_and_an_index() {
    let (project, topic, database) =
        (Project::example("topic-fan-out"), Topic::missing(), Database::missing(Engine::MySql));
    let (brokers, name, mysql, search) = (&topic.brokers, &topic.name, database.url(), setting("OPENSEARCH"));
    let variables =
        format!("brokers = \"{brokers}\"\ntopic = \"{name}\"\nmysql_url = \"{mysql}\"\nsearch_url = \"{search}\"\n");
    project.write("test.auto.sfvars", variables);
    project.converge().says("Data: 1 to run, 3 to register");
    topic.send([(3, r#"{"id": 4, "url": "/thanks", "at": "2026-03-02T08:02:00+08:00"}"#)]);
    for _ in 0..2 {
        project.run(ONCE).ok();
        assert_eq!(database.sql("SELECT url FROM clicks ORDER BY at"), "/\n/cart\n/checkout\n/thanks");
        assert_eq!(
            project.query("SELECT dt, sum(id) FROM lake.archive GROUP BY dt ORDER BY dt"),
            "2026-03-01,1\n2026-03-02,9"
        );
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    #[expect(deprecated, reason = "it is the provider that is built")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let count = async || client.get(format!("{search}/{name}/_count")).send().await?.text().await;
    wait_until("the index shows four documents", || runtime.block_on(count()).unwrap().contains("\"count\":4"));
    project.assert_converged();
    project.run(&["status", "-detailed-exitcode"]).ok().says("syncform.default.connector.to_lake.");
}

#[test]
fn nightly_export_writes_yesterdays_partition_and_backfills() {
    let project = Project::example("nightly-export");
    project.converge().says("Data: 1 to run, 1 to register");
    project.run(&["run", "pipeline.export"]).ok();
    let exported = "SELECT id, dt = CAST(placed AS date) FROM lake.daily_orders ORDER BY id";
    assert_eq!(project.query(exported), "3,true");
    for _ in 0..2 {
        project.run(&["run", "pipeline.export", "-period=2026-02-28..2026-03-02"]).ok().says("[2026-02-28]");
        project.run(ONCE).ok();
        assert_eq!(project.query(exported), "1,true\n2,true\n3,true");
    }
    assert!(project.path("lake/daily_orders/dt=2026-03-01/_SUCCESS").exists());
    project.run(&["run", "pipeline.export", "-period=2026-03-01", "-again"]).ok().says("1 written");
    assert_eq!(project.query(exported), "1,true\n2,true\n3,true");
    project.assert_converged();
    project.run(&["verify", "pipeline.export"]).ok();
}
