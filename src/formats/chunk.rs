//! The parallel half of reading: chunks of whole records, of one file or of several, become one batch.

use std::sync::Arc;

use super::Decoded;
use super::rows::{Rows, Source, Yield};
use crate::model::Result;

/// Whole records that any thread can decode.
pub struct Chunk {
    pub(super) source: Arc<Source>,
    pub(super) job: Job,
    /// Its share of the stored file.
    pub(super) bytes: u64,
}

pub(super) struct Job {
    /// At most how many records it pushes a value at a time.
    records: usize,
    held_bytes: usize,
    push: Box<Push>,
}

type Push = dyn Fn(&mut Rows) -> Result<()> + Send;

impl Job {
    pub fn new(records: usize, held_bytes: usize, push: impl Fn(&mut Rows) -> Result<()> + Send + 'static) -> Self {
        Self { records, held_bytes, push: Box::new(push) }
    }
}

impl Chunk {
    /// The memory that its records take, unpacked.
    pub fn held_bytes(&self) -> usize {
        self.job.held_bytes
    }
}

/// One batch of the rows of at least one chunk, and what each gave. All must have the same layout and projection.
pub fn decode(chunks: &[Chunk]) -> Result<(Decoded, Vec<Yield>)> {
    let records = chunks.iter().map(|chunk| chunk.job.records).sum();
    let mut rows = Rows::new(&chunks[0].source, records, chunks.iter().map(Chunk::held_bytes).sum());
    let yields = chunks.iter().map(|chunk| rows.add_from(&chunk.source, &chunk.job.push)).collect::<Result<_>>()?;
    Ok((Decoded { bytes: chunks.iter().map(|chunk| chunk.bytes).sum(), ..rows.finish() }, yields))
}
