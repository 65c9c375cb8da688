//! `function` blocks, and the events that functions are sent.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::datahub::extremes_as_text;
use crate::copying::conformance::delivers_at_least_once;
use crate::serving::kafka::{ONCE, Topic};
use crate::support::fixtures::{CSV, LOCAL_FILES, numbered, table};
use crate::support::{Project, StandIn};

const NAMED: &str = "id int, name string";
const ASYNC: &str = "invocation = \"async\"";

struct Functions(StandIn);

impl Functions {
    fn start() -> Self {
        Self(StandIn::start("fake_fc"))
    }

    fn schema(&self) -> String {
        let (endpoint, keys) = (self.0.endpoint(), StandIn::keys());
        format!("schema \"fc\" \"fc\" {{\n endpoint = \"{endpoint}\"\n region = \"cn-hangzhou\"\n{keys}\n}}\n")
    }

    fn blocks(&self, settings: &str) -> String {
        format!("{}function \"notify\" {{\n schema = schema.fc\n{settings}\n}}\n", self.schema())
    }

    /// `pipeline.load` sends the CSV files in `data/input/` to `function.notify`.
    fn loading(&self, function: &str, pipeline: &str) -> Project {
        let load = format!("pipeline \"load\" {{\n from = table.input\n to = function.notify\n{pipeline}\n}}\n");
        Project::new(&[&self.blocks(function), LOCAL_FILES, &table("input", "lake", NAMED, CSV), &load].concat())
    }

    /// Those since the last call.
    fn invocations(&self) -> Vec<Value> {
        serde_json::from_value(self.0.control("invocations", json!({}))).unwrap()
    }
}

fn records(invocations: &[Value]) -> impl Iterator<Item = &Value> {
    invocations.iter().flat_map(|invocation| invocation["event"]["records"].as_array().unwrap())
}

fn data(record: &Value) -> Value {
    serde_json::from_str(record["data"].as_str().unwrap()).unwrap()
}

fn ids(invocations: &[Value]) -> Vec<i64> {
    records(invocations).map(|record| data(record)[0].as_str().unwrap().parse().unwrap()).collect()
}

fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    BTreeSet::from_iter(items).into_iter().collect()
}

#[test]
#[ignore = "needs scripts/test"]
fn the_sdk_accepts_the_stand_in() {
    let functions = Functions::start();
    functions.0.fault_next(1, "crash", "invocations");
    functions.0.run_client("fc_client", &[]).ok();
    assert_eq!(functions.invocations().len(), 2);
}

#[test]
#[ignore = "needs scripts/test"]
fn a_function_conforms() {
    let functions = Functions::start();
    let extremes = extremes_as_text("1000-01-01 00:00:00", "9999-12-31 23:59:59");
    let check = || assert_eq!(Value::from_iter(records(&functions.invocations()).map(data)), extremes);
    delivers_at_least_once(&functions.blocks(""), "function.notify", check, || distinct(ids(&functions.invocations())));
}

#[test]
#[ignore = "needs scripts/test"]
fn a_function_is_looked_up_and_never_changed_or_deleted() {
    let functions = Functions::start();
    let project = Project::new(&functions.blocks("qualifier = \"test\""));
    project.plan().fails("schema.fc has no function notify with the version or alias test");
    project.edit("\"test\"", "\"prod\"");
    project.converge().says("function.notify will be imported");
    project.edit("qualifier = \"prod\"", ASYNC);
    project.converge().says("\"sync\" -> \"async\"");

    project.edit("function \"notify\" {", "function \"renamed\" {\n name = \"notify\"");
    project.write("moves.hcl", "moved {\n from = function.notify\n to = function.renamed\n}\n");
    project.converge();
    project.run(&["state", "list"]).ok().says("function.renamed");
    project.configure(&functions.schema());
    project.write("moves.hcl", "removed {\n from = function.renamed\n destroy = true\n}\n");
    project.plan().fails("it only names a function");
    project.write("moves.hcl", "");
    project.converge().says("it is left as it is");
    assert!(functions.0.requests().iter().all(|request| request.starts_with("GET ")));
}

#[test]
#[ignore = "needs scripts/test"]
fn mistakes_need_no_connection_to_surface() {
    let functions = Functions::start();
    for (project, refusal) in [
        (functions.loading("name = \"../x\"", ""), "ASCII letters, digits, _ and -"),
        (functions.loading("qualifier = \"a&b\"", ""), "ASCII letters, digits, _ and -"),
        (functions.loading("invocation = \"later\"", ""), "async"),
        (functions.loading("", "mode = \"upsert\""), "function.notify can only be appended to"),
        (functions.loading("column \"other\" { type = \"int\" }", ""), "no column name in common"),
        (Project::new(&(functions.schema() + &table("t", "fc", "", ""))), "An fc schema holds functions"),
        (Project::new(&format!("{LOCAL_FILES}function \"f\" {{ schema = schema.lake }}")), "is in an fc schema"),
    ] {
        project.run(&["validate"]).fails(refusal);
    }
    assert!(functions.0.requests().is_empty());
}

#[test]
#[ignore = "needs scripts/test"]
fn declared_columns_fix_the_order_and_the_types_of_the_values() {
    let functions = Functions::start();
    let columns = ["name", "absent", "id"].map(|name| format!("column \"{name}\" {{ type = \"varchar(3)\" }}\n"));
    let project = functions.loading(&format!("service = \"shop\"\n{}", columns.concat()), "max_errors = 1");
    project.write("data/input/a.csv", "id,name\n1,one\n3,three\n");
    project.converge().says("1 rejected").says("a crash may load rows twice");
    let invocations = functions.invocations();
    assert_eq!(Value::from_iter(records(&invocations).map(data)), json!([["one", null, "1"]]));
    assert_eq!(invocations[0]["function"], "shop$notify");
    assert_eq!(invocations[0]["event"]["eventSourceARN"], "/projects/default/topics/pipeline.load");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_function_that_fails_with_200_stops_the_copy_and_gets_its_records_later() {
    let functions = Functions::start();
    let project = functions.loading("", "max_errors = \"unlimited\"");
    project.write("data/input/a.csv", "id,name\n1,private\n");
    functions.0.fault_every(1, "crash", "invocations");
    project.try_apply().fails("failed 4 times on one event, with UnhandledInvocationError").says("private");
    project.edit("{ type = \"string\" }", "{\n type = \"string\"\n sensitive = true\n}");
    project.try_apply().fails("UnhandledInvocationError (request request-2)").omits("private");
    functions.0.heal();
    functions.0.fault_next(1, "refuse", "invocations");
    project.try_apply().fails("InvalidArgument").omits("private");
    functions.0.fault_next(3, "crash", "invocations");
    project.converge();
    assert_eq!(ids(&functions.invocations()), [1]);
}

#[test]
#[ignore = "needs scripts/test"]
fn no_record_is_lost_under_faults_and_one_that_comes_again_has_the_same_id() {
    let functions = Functions::start();
    let project = functions.loading(ASYNC, "");
    project.write("data/input/a.csv", numbered(0..20_000));
    for (every, kind) in [(3, "lose_reply"), (5, "throttle"), (7, "fail")] {
        functions.0.fault_every(every, kind, "invocations");
    }
    assert!(project.crash_at("sending::before_checkpoint", 0));
    project.converge().says("20,000 written");
    assert!(functions.0.heal() >= 10);
    let invocations = functions.invocations();
    assert!(invocations.iter().all(|invocation| invocation["type"] == "Async"));
    assert!(ids(&invocations).len() > 40_000);
    assert_eq!(distinct(ids(&invocations)), Vec::from_iter(0..20_000));
    assert_eq!(distinct(records(&invocations).map(|record| record["eventId"].as_str())).len(), 20_000);
}

#[test]
#[ignore = "needs scripts/test"]
fn an_event_is_filled_to_its_limit_and_a_record_past_it_is_rejected() {
    let functions = Functions::start();
    let project = functions.loading(ASYNC, "max_errors = 1");
    let send = |file: &str, lengths: &[u64]| {
        let rows: String = lengths.iter().map(|length| format!("1,{}\n", "x".repeat(*length as usize))).collect();
        project.write(&format!("data/input/{file}.csv"), format!("id,name\n{rows}"));
        project.converge();
        Vec::from_iter(functions.invocations().iter().map(|invocation| invocation["bytes"].as_u64().unwrap()))
    };
    let most = (128 << 10) - (send("a", &[1])[0] - 1);
    assert_eq!(send("b", &[most, most + 1]), [128 << 10]);
    assert!(project.read_all("state/rejects").contains("128 KB of an async invocation"));

    project.edit(ASYNC, "");
    let megabytes = send("c", &[9 << 20, 32 << 20]).into_iter().map(|bytes| bytes >> 20);
    assert_eq!(Vec::from_iter(megabytes), [9]);
    assert!(project.read_all("state/rejects").contains("32 MB"));
}

#[test]
#[ignore = "needs scripts/test"]
fn a_connector_sends_events_in_the_shape_of_datahubs() {
    let (functions, topic) = (Functions::start(), Topic::missing());
    let connector = "connector \"deliver\" {\n from = topic.events\n to = function.notify\n\
                     where = \"id > 1\"\n columns = { at = \"_time\" }\n}\n";
    let project =
        Project::new(&(functions.blocks("qualifier = \"prod\"") + &topic.blocks(NAMED, "shards = 2") + connector));
    project.converge().says("4MB");
    topic.send_numbered(0..3);
    project.run(ONCE).ok();
    let invocations = functions.invocations();
    let millis = invocations[0]["event"]["records"][0]["systemTime"].as_i64().unwrap();
    let event = json!({
        "eventSource": "acs:datahub",
        "eventName": "acs:datahub:putRecord",
        "eventSourceARN": format!("/projects/hub/topics/{}", topic.name),
        "region": "cn-hangzhou",
        "records": [{ "eventId": "0:1", "systemTime": millis, "data": format!(r#"["2","name 2","{millis}000"]"#) }],
    });
    assert_eq!((invocations.len(), &invocations[0]["event"]), (1, &event));
    assert_eq!(invocations[0]["qualifier"], "prod");
    project.run(ONCE).ok();
    assert!(functions.invocations().is_empty());
}
