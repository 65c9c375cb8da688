//! Compares the rows that a pipeline would write with those that its target holds.

mod digest;
mod printing;
mod tally;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray};
use datafusion::arrow::compute::filter_record_batch;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future};

use super::Copier;
use super::reader::{Event, Part, Reader};
use super::selection::{Input, Selection};
use crate::model::{Diagnostic, Reject, Result};
use crate::objects::blocking;
use crate::sql::{self, Sql};
use crate::stores::{Fault, values};
use digest::{Digest, hash_rows, slots};
use printing::Printing;
use tally::{Finding, Side, Tally};

/// How many rows of each kind are named.
const EXAMPLES: usize = 10;

#[derive(Debug, Default)]
pub struct Verdict {
    pub source_rows: u64,
    pub target_rows: u64,
    /// In the source only, in the target only, and in both with other values.
    pub missing: Difference,
    pub extra: Difference,
    pub differing: Difference,
    /// Source rows that the pipeline rejects.
    pub rejected: Difference,
}

#[derive(Debug, Default)]
pub struct Difference {
    pub rows: u64,
    pub examples: Vec<String>,
}

impl Difference {
    fn add(&mut self, rows: u64, describe: impl FnOnce() -> String) {
        self.rows += rows;
        if self.examples.len() < EXAMPLES {
            self.examples.push(describe());
        }
    }
}

/// The rows that a pipeline would write, and those that its target holds.
struct Sides<'a> {
    copier: &'a Copier,
    source: Listed,
    target: Listed,
    printing: Arc<Printing>,
}

/// Both passes read the same files.
struct Listed {
    reader: Arc<Reader>,
    parts: Vec<Part>,
}

impl Listed {
    async fn of(reader: Arc<Reader>) -> Result<Self> {
        Ok(Self { parts: Reader::parts(&reader.list(None).await?), reader })
    }
}

impl Sides<'_> {
    /// What `look` makes of each batch, and the rows that are rejected or cannot be read.
    fn read<T: Default + Send + 'static>(
        &self,
        side: Side,
        look: impl Fn(&Printing, &[ArrayRef]) -> T + Send + Sync + 'static,
    ) -> BoxStream<'static, Result<(T, Vec<Reject>), Fault>> {
        let Copier { conformer, sink, job, .. } = self.copier;
        let Listed { reader, parts } = if side == Side::Source { &self.source } else { &self.target };
        let (conformer, sink, printing) = (Arc::clone(conformer), Arc::clone(sink), Arc::clone(&self.printing));
        let slice = job.delivery.slice.clone();
        let events = reader.read(parts.clone(), move |mut produced| {
            if side == Side::Source {
                produced = conformer.conform(produced, &*sink)?;
            } else if let (Some(slice), Some(batch)) = (&slice, &produced.batch) {
                produced.batch = filter_record_batch(batch, &BooleanArray::from(values::satisfying(slice, batch))).ok();
            }
            let seen = produced.batch.map(|batch| look(&printing, &printing.evened_out(&batch)));
            Ok((seen.unwrap_or_default(), produced.rejects))
        });
        let rows = |event| future::ok(if let Event::Rows(rows) = event { Some(rows) } else { None });
        events.try_filter_map(rows).boxed()
    }

    async fn digest(&self, side: Side) -> Result<(Digest, Difference)> {
        let (mut digest, mut bad) = (Digest::new(), Difference::default());
        let mut batches = self.read(side, |printing, columns| hash_rows(columns, &printing.key));
        while let Some((hashes, rejects)) = batches.try_next().await? {
            digest.add(&hashes);
            rejects.iter().for_each(|reject| bad.add(1, || reject.to_string()));
        }
        Ok((digest, bad))
    }

    /// Reads both sides again, and keeps the rows of the slots that differ.
    async fn tally(&self, differing: Arc<[bool]>) -> Result<Tally> {
        let mut tally = Tally::new().map_err(scratch_error)?;
        for side in [Side::Source, Side::Target] {
            let differing = Arc::clone(&differing);
            let suspects = move |printing: &Printing, columns: &[ArrayRef]| {
                let rows = slots(columns, &printing.key).enumerate();
                printing.records(columns, rows.filter(|(_, slot)| differing[usize::from(*slot)]).map(|(row, _)| row))
            };
            let mut batches = self.read(side, suspects);
            while let Some((records, _)) = batches.try_next().await? {
                tally.add(side, &records).map_err(scratch_error)?;
            }
        }
        Ok(tally)
    }
}

impl Copier {
    /// Memory is bounded: rows that may differ are spread over temporary files by key.
    pub async fn verify(&self) -> Result<Verdict> {
        let delivery = &self.job.delivery;
        let printing = Arc::new(Printing {
            columns: delivery.columns.clone(),
            key: delivery.key_positions().unwrap_or_default(),
            hide_values: delivery.hide_values,
        });
        let target = self.target_reader().await?;
        let (source, target) = tokio::try_join!(Listed::of(self.reader.tolerating_all()), Listed::of(target))?;
        let sides = Sides { copier: self, source, target, printing: Arc::clone(&printing) };
        let ((source, rejected), (target, unreadable)) =
            tokio::try_join!(sides.digest(Side::Source), sides.digest(Side::Target))?;
        let mut verdict = Verdict {
            source_rows: source.rows,
            target_rows: target.rows + unreadable.rows,
            extra: unreadable,
            rejected,
            ..Verdict::default()
        };
        let differing = source.contrast(&target);
        if !differing.contains(&true) {
            return Ok(verdict);
        }
        let tally = sides.tally(differing.into()).await?;
        blocking(move || {
            tally.compare(!printing.key.is_empty(), &mut |finding| match finding {
                Finding::Missing(record, rows) => verdict.missing.add(rows, || printing.name(record)),
                Finding::Extra(record, rows) => verdict.extra.add(rows, || printing.name(record)),
                Finding::Differs { source, target } => verdict.differing.add(1, || printing.contrast(source, target)),
            })?;
            [&mut verdict.missing, &mut verdict.extra, &mut verdict.differing]
                .into_iter()
                .for_each(|kind| kind.examples.sort());
            Ok(verdict)
        })
        .await
        .map_err(scratch_error)
    }

    async fn target_reader(&self) -> Result<Arc<Reader>> {
        let target = &self.job.delivery.target;
        let columns: Vec<_> = self.job.delivery.columns.iter().map(|column| sql::quote(&column.name)).collect();
        let sql = Sql::parse(&format!("SELECT {} FROM target.rows", columns.join(", ")))?;
        let selection = Selection::of_query(
            sql,
            &Default::default(),
            vec![Input {
                members: vec![target.clone()],
                is_fed: true,
                is_sensitive: self.job.delivery.hide_values,
                registered_feeders: Vec::new(),
            }],
            &[0],
        )
        .await?;
        Ok(Arc::new(Reader::new(&selection, &self.stores, Some(&self.job))?))
    }
}

fn scratch_error(error: std::io::Error) -> Diagnostic {
    Diagnostic::error("Cannot use temporary files", format!("{error}. `verify` needs room for both sides in TMPDIR."))
}
