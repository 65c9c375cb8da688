//! A table as a copy's target. Rows cannot be taken back, so delivery is at least once.

use std::sync::Arc;

use async_trait::async_trait;
use chrono::Utc;
use datafusion::arrow::array::RecordBatch;

use super::api::Api;
use super::batch::Batcher;
use super::options::ALLOW_UPDATE;
use super::rows::{Clash, Encoder};
use super::types::check_name;
use crate::model::{Diagnostic, Mode, Result};
use crate::stores::checkpoints::{Checkpoints, Target};
use crate::stores::service::refilling;
use crate::stores::service::sending::{self, Sending};
use crate::stores::{Begun, Claim, Delivery, Fault, Journal, LedgerKeeper, Parcel, Refusal, Sink, Writer};

const MAX_WRITTEN_COLUMNS: usize = 1024;

#[derive(Clone)]
struct LiveTable {
    api: Arc<Api>,
    name: String,
}

#[async_trait]
impl Target for LiveTable {
    /// Rows that expired were still delivered, so a table that is older than its time to live never counts.
    async fn is_empty(&self) -> Result<bool, Fault> {
        let Some(live) = self.api.describe(&self.name).await? else { return Ok(true) };
        let least_age = Utc::now().timestamp().saturating_sub(live.throughput.last_increase.unwrap_or(0));
        let may_have_expired = live.options.time_to_live.is_some_and(|life| (0..=least_age).contains(&life.into()));
        Ok(!may_have_expired && !self.api.has_rows(&live.meta).await?)
    }
}

pub struct TableSink {
    table: LiveTable,
    writer: Writer,
    encoder: Encoder,
    hide_values: bool,
    checkpoints: Checkpoints,
}

impl TableSink {
    pub fn new(api: &Arc<Api>, delivery: &Delivery, journal: Journal) -> Result<Self> {
        let encoder = Encoder::new(delivery);
        check(delivery, &encoder)?;
        let table = LiveTable { api: Arc::clone(api), name: delivery.target.table.name.clone() };
        let checkpoints = Checkpoints::new(journal, table.clone());
        Ok(Self { table, writer: delivery.writer.clone(), encoder, hide_values: delivery.hide_values, checkpoints })
    }
}

fn check(delivery: &Delivery, encoder: &Encoder) -> Result<()> {
    let (target, label) = (&delivery.target, delivery.target.label());
    delivery.columns.iter().try_for_each(|column| check_name(&column.name))?;
    let (summary, detail) = if delivery.mode == Mode::Replace {
        let detail = format!(
            "Tablestore cannot replace the rows of {label} all at once. Use `mode = \"upsert\"`, or {}.",
            refilling(&target.table)
        );
        ("Cannot replace rows", detail)
    } else if encoder.clash == Clash::Update && target.shape.options.get(ALLOW_UPDATE).is_some_and(|it| it == "false") {
        let detail = format!(
            "{label} has `{ALLOW_UPDATE} = false`. Allow updates, or append with `on_duplicate = \"replace\"`, which writes whole rows."
        );
        ("Cannot update rows", detail)
    } else if encoder.clash == Clash::Impossible && delivery.on_duplicate.is_some() {
        (
            "Attribute does not apply",
            format!("{label} numbers its rows, so none is a duplicate. Remove `on_duplicate`."),
        )
    } else if encoder.others.len() > MAX_WRITTEN_COLUMNS {
        ("Too many columns", format!("Tablestore takes {MAX_WRITTEN_COLUMNS} columns beside a row's key. Write fewer."))
    } else {
        return Ok(());
    };
    Err(Diagnostic::error(summary, detail))
}

#[async_trait]
impl Sink for TableSink {
    fn keeper(&self) -> &dyn LedgerKeeper {
        &self.checkpoints
    }

    fn is_parallel(&self) -> bool {
        true
    }

    fn refuse(&self, batch: &RecordBatch) -> Vec<Refusal> {
        self.encoder.refuse(batch)
    }

    fn pack(&self, batch: RecordBatch) -> Parcel {
        Parcel { payload: self.encoder.encode(&batch).into(), batch }
    }

    async fn begin(&self, claim: Claim<'_>) -> Result<Begun<'_>, Fault> {
        sending::begin(&self.checkpoints, &self.writer, claim, self).await
    }
}

#[async_trait]
impl Sending for &TableSink {
    async fn write(&mut self, parcel: Parcel, tolerated: u64) -> Result<Vec<Refusal>, Fault> {
        let TableSink { table, encoder, hide_values, .. } = *self;
        let batcher = Batcher { api: &table.api, table: &table.name, encoder, hide_values: *hide_values };
        batcher.write(&parcel.payload, tolerated).await
    }
}
