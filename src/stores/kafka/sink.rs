//! A topic as a pipeline's target. Records cannot be taken back, so delivery is at least once.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{FutureProducer, FutureRecord};

use super::client::{Cluster, Listener};
use super::topics::Topics;
use crate::formats::{self, Layout};
use crate::model::Result;
use crate::stores::broker::{TopicTarget, layout, record_key};
use crate::stores::checkpoints::Checkpoints;
use crate::stores::service::sending::{self, Sending};
use crate::stores::{Begun, Claim, Delivery, Fault, Journal, LedgerKeeper, Parcel, Refusal, Sink, values};

/// With the same key, a record goes where Kafka's Java client would send it.
const DEFAULTS: &[(&str, &str)] =
    &[("partitioner", "murmur2_random"), ("compression.type", "lz4"), ("message.timeout.ms", "60000")];
/// A parcel is acknowledged before the next is sent, which is what bounds the queue.
const FIXED: &[(&str, &str)] = &[
    ("enable.idempotence", "true"),
    ("acks", "all"),
    ("allow.auto.create.topics", "false"),
    ("queue.buffering.max.messages", "0"),
];

pub struct TopicSink {
    cluster: Arc<Cluster>,
    delivery: Delivery,
    /// `None` for a topic of raw values.
    layout: Option<Layout>,
    checkpoints: Checkpoints,
    producer: OnceLock<Result<FutureProducer<Listener>>>,
}

impl TopicSink {
    pub fn new(topics: Arc<Topics>, delivery: Delivery, journal: Journal) -> Self {
        let (cluster, topic) = (Arc::clone(&topics.0), &delivery.target);
        let layout = (!topic.table.columns.is_empty())
            .then(|| layout(topic, topic.mapped_columns(), cluster.time_zone, delivery.hide_values));
        let checkpoints = Checkpoints::new(journal, TopicTarget(topics, topic.table.name.clone()));
        Self { cluster, delivery, layout, checkpoints, producer: OnceLock::new() }
    }
}

#[async_trait]
impl Sink for TopicSink {
    fn keeper(&self) -> &dyn LedgerKeeper {
        &self.checkpoints
    }

    /// One transaction at a time keeps the source's order within each shard.
    fn is_parallel(&self) -> bool {
        false
    }

    fn refuse(&self, batch: &RecordBatch) -> Vec<Refusal> {
        self.layout.as_ref().map(|layout| values::unwritable(layout, batch)).unwrap_or_default()
    }

    /// The payload has a line of JSON for each row.
    fn pack(&self, batch: RecordBatch) -> Parcel {
        let encode = |layout: &Layout| {
            let mut writer = formats::Writer::new(layout)?;
            writer.write(&values::laid_out(layout, &batch))?;
            writer.finish()
        };
        let payload = self.layout.as_ref().map(|layout| encode(layout).expect("JSON takes what was not refused"));
        Parcel { payload: payload.unwrap_or_default().into(), batch }
    }

    async fn begin(&self, claim: Claim<'_>) -> Result<Begun<'_>, Fault> {
        sending::begin(&self.checkpoints, &self.delivery.writer, claim, self).await
    }
}

#[async_trait]
impl Sending for &TopicSink {
    async fn write(&mut self, Parcel { batch, payload }: Parcel, _tolerated: u64) -> Result<Vec<Refusal>, Fault> {
        let TopicSink { cluster, delivery, layout, producer, .. } = *self;
        let producer = producer
            .get_or_init(|| cluster.client(Listener::default(), DEFAULTS, FIXED))
            .as_ref()
            .map_err(Clone::clone)?;
        let (key_positions, mut lines) = (delivery.key_positions(), payload.split(|byte| *byte == b'\n'));
        let mut receipts = Vec::new();
        for row in 0..batch.num_rows() {
            let raw = || batch.column(0).is_valid(row).then(|| batch.column(0).as_binary::<i32>().value(row));
            let key = key_positions.as_ref().map(|positions| record_key(&batch, positions, row));
            let record = FutureRecord {
                key: key.as_ref(),
                payload: if layout.is_some() { lines.next() } else { raw() },
                ..FutureRecord::to(&delivery.target.table.name)
            };
            receipts.push(producer.send_result(record).map_err(|(error, _)| error));
        }
        let mut refusals = Vec::new();
        for (row, receipt) in receipts.into_iter().enumerate() {
            let error = match receipt {
                Ok(receipt) => receipt.await.expect("the producer outlives its records").err().map(|(error, _)| error),
                Err(error) => Some(error),
            };
            match error {
                None => {}
                Some(error) if error.rdkafka_error_code() == Some(Code::MessageSizeTooLarge) => {
                    let reason = "the record is larger than the topic or `message.max.bytes` allows".to_owned();
                    refusals.push(Refusal { row, column: None, reason });
                }
                Some(error) => return Err(cluster.explain(error).into()),
            }
        }
        Ok(refusals)
    }
}
