//! DataHub's topics, played by a stand-in that checks signatures and records with its makers' SDK.

mod datax;
mod reading;
mod subscriptions;
mod topics;
mod values;
mod writing;

use serde_json::{Value, json};

use crate::support::fixtures::{CSV, LOCAL_FILES, pipeline, table};
use crate::support::{Database, Engine, Project, StandIn};

const ONCE: &[&str] = &["serve", "-once"];
const NUMBERED: &str = "id bigint, name string";

/// The stand-in, for its topic `shop/clicks`.
pub struct Hub(pub StandIn);

impl std::ops::Deref for Hub {
    type Target = StandIn;

    fn deref(&self) -> &StandIn {
        &self.0
    }
}

impl Hub {
    pub fn start() -> Self {
        Self(StandIn::start("hub"))
    }

    /// `schema.hub` and `topic.clicks`.
    pub fn blocks(&self, columns: &str, settings: &str) -> String {
        let (endpoint, keys) = (self.endpoint(), StandIn::keys());
        let topic = table("clicks", "hub", columns, settings).replacen("table", "topic", 1);
        format!("schema \"datahub\" \"hub\" {{\nendpoint = \"{endpoint}\"\nproject = \"shop\"\n{keys}\n}}\n{topic}")
    }

    /// A call of someone else's about the topic.
    #[track_caller]
    pub fn call(&self, method: &str, below: &str, body: Value) -> Value {
        let path = format!("/projects/shop/topics/clicks{below}");
        self.control("call", json!({ "method": method, "path": path, "body": body }))
    }

    #[track_caller]
    pub fn on_topic(&self, control: &str, mut arguments: Value) -> Value {
        (arguments["project"], arguments["topic"]) = ("shop".into(), "clicks".into());
        self.control(control, arguments)
    }

    /// Makes the project, and the topic with one shard. `fields` reads like `id BIGINT, name STRING`.
    fn by_hand(&self, fields: &str, expand_mode: &str) {
        self.control("call", json!({ "method": "POST", "path": "/projects/shop", "body": { "Comment": "shop" } }));
        self.create_topic(fields, expand_mode);
    }

    fn create_topic(&self, fields: &str, expand_mode: &str) {
        let field = |(name, type_name)| json!({ "name": name, "type": type_name });
        let fields: Vec<_> = fields.split(", ").filter_map(|field| field.split_once(' ')).map(field).collect();
        let body = json!({
            "ShardCount": 1, "Lifecycle": 2, "Comment": "by hand", "ExpandMode": expand_mode,
            "RecordType": "TUPLE", "RecordSchema": json!({ "fields": fields }).to_string(),
        });
        self.call("POST", "", body);
    }

    fn send(&self, shard: u32, records: Value) {
        let row = |values| json!({ "values": values, "shard": shard.to_string() });
        self.on_topic("publish", json!({ "rows": Vec::from_iter(records.as_array().unwrap().iter().map(row)) }));
    }

    fn send_numbered(&self, shard: u32, ids: std::ops::Range<u32>) {
        self.send(shard, ids.map(|id| json!([id.to_string(), format!("name {id}")])).collect());
    }

    /// Halves the whole range of keys.
    fn split(&self, shard: u32) {
        let body =
            json!({ "Action": "split", "ShardId": shard.to_string(), "SplitKey": format!("{:X}", 1_u128 << 127) });
        self.call("POST", "/shards", body);
    }

    fn merge(&self, shard: u32, neighbour: u32) {
        let body = json!({ "Action": "merge", "ShardId": shard.to_string(), "AdjacentShardId": neighbour.to_string() });
        self.call("POST", "/shards", body);
    }

    /// The values of each record, shard after shard.
    fn records(&self) -> Vec<Value> {
        let shards = self.on_topic("records", json!({}));
        shards.as_object().unwrap().values().flat_map(|records| records.as_array().unwrap().clone()).collect()
    }

    /// The first values, in order and each once.
    fn ids(&self) -> Vec<i64> {
        let ids = self.records().into_iter().map(|values| values[0].as_str().unwrap().parse().unwrap());
        Vec::from_iter(std::collections::BTreeSet::from_iter(ids))
    }

    /// `pipeline.load` copies the CSV files in `data/input/` into the topic.
    fn loading(&self, columns: &str, of_topic: &str, of_pipeline: &str) -> Project {
        let load = pipeline("load", "input", "t", of_pipeline).replace("table.t", "topic.clicks");
        Project::new(
            &[LOCAL_FILES, &table("input", "lake", columns, CSV), &self.blocks(columns, of_topic), &load].concat(),
        )
    }

    /// `connector.deliver` copies the topic into the table `t` of a new database.
    fn feeding(&self, columns: &str, of_topic: &str, of_connector: &str) -> (Project, Database) {
        let database = Database::new(Engine::Sqlite);
        let blocks =
            [self.blocks(columns, of_topic), database.schema("db"), table("t", "db", "", ""), connector(of_connector)];
        (Project::new(&blocks.concat()), database)
    }
}

/// The conformance suite's rows as DataHub spells them, given the two values of the `datetime` column.
pub fn extremes_as_text(earliest: &str, latest: &str) -> Value {
    json!([
        [
            "-2",
            "true",
            "-128",
            "-32768",
            "-9223372036854775808",
            "0.5",
            "-1.7976931348623157e308",
            "-99999999999999999999.9999999999",
            "🙂🙂🙂🙂",
            "a,\"b\"",
            "AP8=",
            "1000-01-01",
            "00:00:00",
            latest,
            "1000001",
            "[]",
        ],
        [
            "-1",
            "false",
            "127",
            "32767",
            "9223372036854775807",
            "16777216",
            "5e-324",
            "0.0000000001",
            "",
            "00123",
            "",
            "9999-12-31",
            "23:59:59",
            earliest,
            "2147483647000000",
            "{}",
        ],
        ["0", null, null, null, null, null, null, null, null, null, null, null, null, null, null, null],
    ])
}

fn connector(settings: &str) -> String {
    format!("connector \"deliver\" {{\n  from = topic.clicks\n  to = table.t\n  {settings}\n}}\n")
}

#[test]
#[ignore = "needs scripts/test"]
fn the_sdk_works_against_the_stand_in() {
    Hub::start().run_client("hub.client", &[]).ok().says("the SDK agrees");
}
