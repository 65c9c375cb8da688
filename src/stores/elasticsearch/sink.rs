//! An index as a pipeline's target. Documents cannot be taken back, so delivery is at least once.

use std::sync::Arc;

use async_trait::async_trait;
use chrono_tz::Tz;
use datafusion::arrow::array::RecordBatch;

use super::api::Api;
use super::bulk::{Bulk, Item};
use super::document::{Encoder, Operation};
use super::inspect::LiveIndex;
use super::screen;
use crate::stores::checkpoints::{Checkpoints, Target};
use crate::stores::service::sending::{self, Sending};
use crate::stores::{Begun, Claim, Delivery, Fault, Journal, LedgerKeeper, Parcel, Refusal, Sink, Unit, Writer};

#[derive(Clone)]
struct Index {
    api: Arc<Api>,
    name: String,
}

#[async_trait]
impl Target for Index {
    async fn is_empty(&self) -> Result<bool, Fault> {
        self.api.is_empty(&self.name).await
    }
}

pub struct IndexSink {
    index: Index,
    writer: Writer,
    encoder: Encoder,
    checkpoints: Checkpoints,
}

impl IndexSink {
    pub fn new(api: &Arc<Api>, delivery: &Delivery, time_zone: Tz, journal: Journal) -> Self {
        let index = Index { api: Arc::clone(api), name: delivery.target.table.name.clone() };
        let checkpoints = Checkpoints::new(journal, index.clone());
        Self { index, writer: delivery.writer.clone(), encoder: Encoder::new(delivery, time_zone), checkpoints }
    }
}

#[async_trait]
impl Sink for IndexSink {
    fn keeper(&self) -> &dyn LedgerKeeper {
        &self.checkpoints
    }

    fn is_parallel(&self) -> bool {
        true
    }

    fn refuse(&self, batch: &RecordBatch) -> Vec<Refusal> {
        screen::refuse(&self.encoder, batch)
    }

    fn pack(&self, batch: RecordBatch) -> Parcel {
        Parcel { payload: self.encoder.encode(&batch).into(), batch }
    }

    async fn begin(&self, claim: Claim<'_>) -> Result<Begun<'_>, Fault> {
        // A write to a missing index would create it, with types that the server guesses.
        let Index { api, name } = &self.index;
        let live = LiveIndex::fetch(api, name, false).await?.ok_or_else(|| api.missing(name))?;
        sending::begin(&self.checkpoints, &self.writer, claim, Indexing { sink: self, live }).await
    }
}

struct Indexing<'a> {
    sink: &'a IndexSink,
    live: LiveIndex,
}

#[async_trait]
impl Sending for Indexing<'_> {
    async fn write(&mut self, mut parcel: Parcel, tolerated: u64) -> Result<Vec<Refusal>, Fault> {
        let IndexSink { index, encoder, .. } = self.sink;
        let (mut operation, mut refusals) = (encoder.operation, screen::ignored(encoder, &self.live, &parcel.batch));
        // Replacing a document would lose the fields that nobody can know of.
        if operation == Operation::Index && self.live.hides_fields() {
            operation = Operation::Update;
            let updating = Encoder { operation, ..encoder.clone() };
            refusals.extend(screen::refuse(&updating, &parcel.batch));
            parcel.payload = updating.encode(&parcel.batch).into();
        }
        refusals.sort_by_key(|refusal| refusal.row);
        refusals.dedup_by_key(|refusal| refusal.row);
        let is_refused = |item: &Item| refusals.binary_search_by_key(&item.row, |refusal| refusal.row).is_ok();
        let items: Vec<_> = Item::all(&parcel.payload).filter(|item| !is_refused(item)).collect();
        let hide_values = encoder.rules.sensitive;
        let mut bulk = Bulk { api: &index.api, index: &index.name, operation, hide_values, refusals };
        bulk.write(&items, tolerated).await?;
        bulk.refusals.sort_by_key(|refusal| refusal.row);
        Ok(bulk.refusals)
    }

    async fn finish(&mut self, _units: &[Unit]) -> Result<(), Fault> {
        let Index { api, name } = &self.sink.index;
        api.refresh(name).await
    }
}
