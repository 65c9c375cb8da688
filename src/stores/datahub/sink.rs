//! A topic as a pipeline's target. Records cannot be taken back, so delivery is at least once.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;

use super::DataHub;
use super::fields::{EXTEND, Topic, in_record_order, is_raw};
use super::publish::{Outgoing, Publisher};
use super::tuples::{Encoder, encoded_rows};
use super::wire::push_value;
use crate::model::{Diagnostic, Result};
use crate::stores::broker::{TopicTarget, record_key};
use crate::stores::checkpoints::Checkpoints;
use crate::stores::service::sending::{self, Sending};
use crate::stores::{Begun, Claim, Delivery, Fault, Journal, LedgerKeeper, Parcel, Refusal, Sink};

pub struct TopicSink {
    encoder: Encoder,
    checkpoints: Checkpoints,
    hub: Arc<DataHub>,
    delivery: Delivery,
}

impl TopicSink {
    pub fn new(hub: Arc<DataHub>, delivery: Delivery, journal: Journal) -> Self {
        let target = TopicTarget(Arc::clone(&hub) as _, delivery.target.table.name.clone());
        let (encoder, checkpoints) = (Encoder::new(&delivery, hub.time_zone), Checkpoints::new(journal, target));
        Self { encoder, checkpoints, hub, delivery }
    }

    /// A NULL for each field that someone has appended meanwhile. Values go by position, so any other change is an error.
    fn padding(&self, live: &Topic) -> Result<Vec<u8>> {
        let target = &self.delivery.target;
        let (now, known) = (live.shape(&target.table, 0), Vec::from_iter(in_record_order(&target.shape).cloned()));
        if live.is_raw() != is_raw(&target.shape) || !now.columns.starts_with(&known) {
            let detail = format!("{} has other fields than when this run began. Run `syncform plan`.", target.label());
            return Err(Diagnostic::error("Topic has changed", detail));
        }
        let mut padding = Vec::new();
        now.columns[known.len()..].iter().for_each(|_| push_value(None, &mut padding));
        Ok(padding)
    }
}

#[async_trait]
impl Sink for TopicSink {
    fn refuse(&self, batch: &RecordBatch) -> Vec<Refusal> {
        self.encoder.refuse(batch)
    }

    fn pack(&self, batch: RecordBatch) -> Parcel {
        Parcel { payload: self.encoder.encode(&batch).into(), batch }
    }

    async fn begin(&self, claim: Claim<'_>) -> Result<Begun<'_>, Fault> {
        let (api, topic) = (&*self.hub.api, self.delivery.target.table.name.as_str());
        let live = api.topic(topic).await?;
        let publisher = Publisher::new(api, topic, live.expand_mode != EXTEND, self.delivery.hide_values).await?;
        let publishing = Publishing { delivery: &self.delivery, publisher, padding: self.padding(&live)? };
        sending::begin(&self.checkpoints, &self.delivery.writer, claim, publishing).await
    }

    /// One transaction at a time keeps the source's order for each key.
    fn is_parallel(&self) -> bool {
        false
    }

    fn keeper(&self) -> &dyn LedgerKeeper {
        &self.checkpoints
    }
}

struct Publishing<'a> {
    delivery: &'a Delivery,
    publisher: Publisher<'a>,
    padding: Vec<u8>,
}

#[async_trait]
impl Sending for Publishing<'_> {
    async fn write(&mut self, Parcel { batch, payload }: Parcel, tolerated: u64) -> Result<Vec<Refusal>, Fault> {
        let (key_positions, padding) = (self.delivery.key_positions(), &self.padding[..]);
        let records = encoded_rows(payload).enumerate().map(|(row, values)| Outgoing {
            row,
            key: key_positions.as_ref().map(|positions| record_key(&batch, positions, row)),
            values: if padding.is_empty() { values } else { [&values, padding].concat().into() },
        });
        self.publisher.publish(records.collect(), tolerated).await
    }
}
