//! A table as a copy's target. Rows and checkpoints commit one after the other, so delivery is at least once.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use chrono_tz::Tz;
use datafusion::arrow::array::RecordBatch;

use super::api::Api;
use super::partitions::{Partition, Values};
use super::rows::Encoder;
use super::upload::Upload;
use crate::cast::Rules;
use crate::model::{Diagnostic, Mode, Predicate, Result};
use crate::stores::checkpoints::{Checkpoints, Target};
use crate::stores::service::sending::{self, Sending};
use crate::stores::{Begun, Claim, Delivery, Fault, Journal, LedgerKeeper, Parcel, Refusal, Sink, Unit, values};

struct Written {
    api: Arc<Api>,
    table: String,
}

#[async_trait]
impl Target for Written {
    async fn is_empty(&self) -> Result<bool, Fault> {
        self.api.is_empty(&self.table).await
    }

    async fn run_hooks(&self, statements: &[String]) -> Result<(), Fault> {
        for statement in statements {
            self.api.run_hook(statement).await?;
        }
        Ok(())
    }
}

pub struct TableSink {
    api: Arc<Api>,
    delivery: Delivery,
    encoder: Arc<Encoder>,
    checkpoints: Checkpoints,
}

impl TableSink {
    pub fn new(api: &Arc<Api>, delivery: Delivery, time_zone: Tz, journal: Journal) -> Result<Self> {
        let (shape, label) = (&delivery.target.shape, delivery.target.label());
        if shape.view || !shape.primary_key.is_empty() {
            let detail = format!("{label} is a view, or has outside files or a primary key, so it takes no uploads.");
            return Err(Diagnostic::error("Table cannot be written", detail));
        }
        let mut sliced_by = delivery.slice.iter().flat_map(Predicate::columns);
        if let Some(name) = sliced_by.find(|name| !shape.partition_by.iter().any(|level| level == name)) {
            let detail = format!(
                "Partitions are replaced whole, so `replace_where` can use only the `partition_by` columns of {label}, and not {name}."
            );
            return Err(Diagnostic::error("Unusable slice", detail));
        }
        let checkpoints = Checkpoints::new(journal, Written { api: Arc::clone(api), table: shape.name.clone() });
        Ok(Self { api: Arc::clone(api), encoder: Encoder::new(&delivery, time_zone)?.into(), delivery, checkpoints })
    }

    fn table(&self) -> &str {
        &self.delivery.target.shape.name
    }

    /// The partitions that `replace` stands for and has no rows for. A table with none counts as one.
    async fn outdated(&self, upload: &Upload<'_>) -> Result<Vec<Values>, Fault> {
        let existing = match self.delivery.target.shape.partition_by.is_empty() {
            true => vec![Partition { values: Vec::new(), is_empty: self.api.is_empty(self.table()).await? }],
            false => self.api.partitions(self.table()).await?,
        };
        let mut outdated = Vec::new();
        for partition in existing {
            if upload.fills(&partition.values) || !self.is_in_slice(&partition.values)? {
                continue;
            }
            if !partition.is_empty && !upload.has_rows() && !self.delivery.allow_empty {
                return Err(self.delivery.empty_replace().into());
            }
            outdated.push(partition.values);
        }
        Ok(outdated)
    }

    fn is_in_slice(&self, partition: &Values) -> Result<bool> {
        let (Some(slice), shape) = (&self.delivery.slice, &self.delivery.target.shape) else { return Ok(true) };
        let rules = Rules { sensitive: self.delivery.hide_values, ..Rules::default() };
        let levels = shape.partition_by.iter().filter_map(|name| shape.column(name)).zip(partition);
        let judged = levels.filter(|(column, _)| slice.columns().contains(&column.name.as_str()));
        let parsed = judged.map(|(column, text)| match values::parse(text, &column.column_type.carrier(), &rules) {
            Ok(value) => Ok((column.name.as_str(), value)),
            Err(reason) => {
                let detail = format!(
                    "{} has a partition that `replace_where` cannot judge, since its {} {reason}. Drop it, or declare the column as string.",
                    shape.name, column.name
                );
                Err(Diagnostic::error("Unusable slice", detail))
            }
        });
        Ok(values::satisfying(slice, &values::batch(parsed.collect::<Result<Vec<_>>>()?, 1))[0])
    }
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

    /// Encoding waits for the transaction, which knows the live table's order of columns.
    fn pack(&self, batch: RecordBatch) -> Parcel {
        Parcel { batch, payload: Bytes::new() }
    }

    async fn begin(&self, claim: Claim<'_>) -> Result<Begun<'_>, Fault> {
        let upload = Upload::begin(&self.api, self.table(), &self.encoder, self.delivery.mode == Mode::Replace).await?;
        let loading = Loading { sink: self, upload, version: claim.version };
        sending::begin(&self.checkpoints, &self.delivery.writer, claim, loading).await
    }
}

/// If it is abandoned, its sessions expire.
struct Loading<'a> {
    sink: &'a TableSink,
    upload: Upload<'a>,
    version: u64,
}

#[async_trait]
impl Sending for Loading<'_> {
    async fn write(&mut self, parcel: Parcel, _tolerated: u64) -> Result<Vec<Refusal>, Fault> {
        self.upload.write(parcel.batch).await.map(|()| Vec::new())
    }

    async fn finish(&mut self, units: &[Unit]) -> Result<(), Fault> {
        let (sink, version, upload) = (self.sink, self.version, &mut self.upload);
        let Delivery { writer, mode, .. } = &sink.delivery;
        upload.finish().await?;
        let outdated = if *mode == Mode::Replace { sink.outdated(upload).await? } else { Vec::new() };
        // An upload takes long enough for another runner to do the same work.
        let claim = Claim { version, units, careful: false, impatient: false };
        if !sink.checkpoints.finished(writer, &claim).await?.is_empty() {
            return Err(Fault::Superseded);
        }
        fail::fail_point!("maxcompute::before_commit");
        upload.commit().await?;
        upload.to.remove(&Vec::from_iter(&outdated)).await
    }
}
