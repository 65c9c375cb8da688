//! A function as a copy's target. An event cannot be taken back, so delivery is at least once.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};

use super::api::{Api, Failure};
use super::event::Encoder;
use crate::model::{Diagnostic, Function};
use crate::stores::checkpoints::Checkpoints;
use crate::stores::http::Backoff;
use crate::stores::service::sending::{self, NeverEmptied, Sending};
use crate::stores::{Begun, Claim, Delivery, Fault, Journal, LedgerKeeper, Origins, Parcel, Refusal, Sink};

const RETRIES_AFTER_FAILURE: u32 = 3;
const SHOWN_MESSAGE_CHARS: usize = 300;

struct Limits {
    /// An event is closed before it grows past this size. A larger record goes alone.
    usual_bytes: usize,
    max_bytes: usize,
    refusal: &'static str,
    concurrent_events: usize,
}

/// One event at a time keeps the source's order.
const SYNC: Limits = Limits {
    usual_bytes: 4 << 20,
    max_bytes: 32 << 20,
    refusal: "the record is larger than the 32 MB that a function can be sent",
    concurrent_events: 1,
};
/// The queue keeps no order anyway.
const ASYNC: Limits = Limits {
    usual_bytes: 128 << 10,
    max_bytes: 128 << 10,
    refusal: "the record is larger than the 128 KB of an async invocation; a sync one takes 32 MB",
    concurrent_events: 8,
};

pub struct FunctionSink {
    api: Arc<Api>,
    delivery: Delivery,
    encoder: Encoder,
    limits: Limits,
    checkpoints: Checkpoints,
}

impl FunctionSink {
    pub fn new(api: &Arc<Api>, delivery: Delivery, encoder: Encoder, journal: Journal) -> Self {
        let limits = if Function::of(&delivery.target.table).is_async { ASYNC } else { SYNC };
        Self { api: Arc::clone(api), delivery, encoder, limits, checkpoints: Checkpoints::new(journal, NeverEmptied) }
    }

    /// Nothing says which record a function failed on, so none is rejected, and none is passed over.
    async fn deliver(&self, records: &[&[u8]]) -> Result<(), Fault> {
        let (event, mut backoff) = (self.encoder.event(records), Backoff::default());
        let Delivery { target, hide_values, .. } = &self.delivery;
        while let Some(failure) = self.api.invoke(&target.table, event.clone(), *hide_values).await? {
            if backoff.pauses() == RETRIES_AFTER_FAILURE || !backoff.pause().await {
                return Err(self.explain(failure).into());
            }
        }
        Ok(())
    }

    fn explain(&self, Failure { kind, message, request_id }: Failure) -> Diagnostic {
        // The function may quote what it was sent.
        let message = message.filter(|_| !self.delivery.hide_values);
        let message = message.map(|text| format!(" {:?}", text.chars().take(SHOWN_MESSAGE_CHARS).collect::<String>()));
        let detail = format!(
            "{} failed {} times on one event, with {kind}{}{}. Its records will be sent again once it is fixed.",
            self.delivery.target.table.address,
            RETRIES_AFTER_FAILURE + 1,
            message.unwrap_or_default(),
            request_id.map(|id| format!(" (request {id})")).unwrap_or_default()
        );
        Diagnostic::error("Function failed", detail)
    }
}

#[async_trait]
impl Sink for FunctionSink {
    fn keeper(&self) -> &dyn LedgerKeeper {
        &self.checkpoints
    }

    fn is_parallel(&self) -> bool {
        self.limits.concurrent_events > 1
    }

    fn refuse(&self, _: &RecordBatch) -> Vec<Refusal> {
        Vec::new()
    }

    fn pack(&self, _: RecordBatch) -> Parcel {
        unreachable!("a record needs its origin")
    }

    fn pack_with_origins(&self, batch: RecordBatch, origins: &Origins, places: &[u32]) -> Parcel {
        Parcel { payload: self.encoder.records(&batch, origins, places).into(), batch }
    }

    async fn begin(&self, claim: Claim<'_>) -> Result<Begun<'_>, Fault> {
        sending::begin(&self.checkpoints, &self.delivery.writer, claim, self).await
    }
}

#[async_trait]
impl Sending for &FunctionSink {
    async fn write(&mut self, parcel: Parcel, tolerated: u64) -> Result<Vec<Refusal>, Fault> {
        let FunctionSink { encoder, limits, .. } = *self;
        let (mut events, mut refusals, mut size) = (Vec::<Vec<_>>::new(), Vec::new(), 0);
        for (row, record) in parcel.payload.split(|byte| *byte == b'\n').take(parcel.batch.num_rows()).enumerate() {
            let (size_alone, size_joined) = (encoder.overhead() + record.len(), size + 1 + record.len());
            if size_alone > limits.max_bytes {
                refusals.push(Refusal { row, column: None, reason: limits.refusal.to_owned() });
            } else if let Some(event) = events.last_mut().filter(|_| size_joined <= limits.usual_bytes) {
                event.push(record);
                size = size_joined;
            } else {
                events.push(vec![record]);
                size = size_alone;
            }
        }
        // The copy is about to fail, and the next would send these again.
        if refusals.len() as u64 <= tolerated {
            let deliveries: Vec<_> = events.iter().map(|records| self.deliver(records)).collect();
            stream::iter(deliveries).buffer_unordered(limits.concurrent_events).try_collect::<()>().await?;
        }
        Ok(refusals)
    }
}
