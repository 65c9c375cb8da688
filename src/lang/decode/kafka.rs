//! How to reach Kafka.

use std::collections::BTreeMap;

use url::Url;

use super::Fields;
use super::scalar::{self, one_of};
use crate::lang::value::{Checked, Value};
use crate::model::{Kafka, Sasl, Secret, Tls};

const KAFKA_PORT: u16 = 9092;
const MECHANISMS: [&str; 3] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"];
/// Delivery rests on these, so they are not the user's to set.
const OWN_PROPERTIES: &str = "acks request.required.acks allow.auto.create.topics auto.offset.reset bootstrap.servers \
    metadata.broker.list enable.auto.commit enable.idempotence enable.partition.eof group.id group.protocol \
    isolation.level partition.assignment.strategy queue.buffering.max.messages";

pub fn kafka(fields: &Fields) -> Option<Kafka> {
    let brokers = fields.required("brokers", brokers);
    let (tls, ca_file) = (fields.get("tls", scalar::tls), fields.get("ca_file", scalar::name));
    let sasl = fields.get_sensitive("sasl", sasl);
    sasl.iter().for_each(|sasl| fields.report.hide_text(sasl.password.expose()));
    let properties = fields.get_sensitive("properties", properties).unwrap_or_default();
    let brokers = brokers?;
    let stays_here = ca_file.is_none()
        && brokers.iter().all(|(host, _)| Tls::default_for(host.trim_matches(['[', ']'])) == Tls::Disable);
    let tls = tls.unwrap_or(if stays_here { Tls::Disable } else { Tls::Verify });
    if tls != Tls::Verify {
        fields.forbid(&["ca_file"], "is used only to verify. Set tls = \"verify\", or remove it");
    }
    let mut brokers: Vec<_> = brokers.iter().map(|(host, port)| format!("{host}:{port}")).collect();
    brokers.sort();
    Some(Kafka { brokers, tls, ca_file, sasl, properties })
}

/// A list, or Kafka's own text with commas.
fn brokers(value: &Value) -> Checked<Vec<(String, u16)>> {
    let listed = if value.count().is_some() { value.list_of(scalar::name)?.join(",") } else { scalar::name(value)? };
    let broker = |text: &str| {
        let url = Url::parse(&format!("kafka://{}", text.trim())).ok()?;
        let is_bare = url.path().is_empty() && url.username().is_empty() && url.password().is_none();
        Some((url.host_str().filter(|_| is_bare)?.to_owned(), url.port().unwrap_or(KAFKA_PORT)))
    };
    listed
        .split(',')
        .map(broker)
        .collect::<Option<_>>()
        .ok_or_else(|| "must be addresses such as [\"kafka-1:9092\"]".into())
}

fn sasl(value: &Value) -> Checked<Sasl> {
    let mut parts = scalar::map_of(value, scalar::text)?;
    let mechanism = parts.remove("mechanism").unwrap_or_else(|| MECHANISMS[0].to_owned()).to_uppercase();
    let mechanism = one_of(&MECHANISMS.map(|name| (name, name)))(&mechanism.as_str().into());
    match (parts.remove("user"), parts.remove("password"), parts.is_empty()) {
        (Some(user), Some(password), true) => Ok(Sasl {
            mechanism: mechanism.map_err(|problem| format!("has a mechanism that {problem}"))?.to_owned(),
            user: Secret::new(user),
            password: Secret::new(password),
        }),
        _ => Err("must be { user = …, password = … }, and may have a mechanism".into()),
    }
}

fn properties(value: &Value) -> Checked<BTreeMap<String, Secret>> {
    let properties = scalar::map_of(value, |value| scalar::text(value).map(Secret::new))?;
    match OWN_PROPERTIES.split_whitespace().find(|name| properties.contains_key(*name)) {
        Some(name) => Err(format!("sets {name}, which Syncform must choose itself. Remove it")),
        None => Ok(properties),
    }
}
