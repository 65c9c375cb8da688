//! Reads ORC, one stripe's wanted columns at a time.

use std::io;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::ipc::reader::StreamReader;
use orc_arrow::ipc::writer::StreamWriter;
use orc_rust::projection::ProjectionMask;
use orc_rust::reader::ChunkReader;
use orc_rust::{ArrowReaderBuilder, TimestampPrecision};

use super::columnar::{Batches, Columnar, LibraryResult, StoredColumn, rows_per_batch};
use super::{RandomAccess, input};

/// A guess at how much larger values are in memory than in a stripe.
const EXPANSION: u64 = 8;

pub struct Orc {
    builder: ArrowReaderBuilder<Stored>,
    schema: SchemaRef,
}

impl Columnar for Orc {
    const NAME: &str = "ORC";

    fn open(file: Arc<dyn RandomAccess>) -> LibraryResult<Self> {
        // Nanoseconds end in the year 2262.
        let builder =
            ArrowReaderBuilder::try_new(Stored(file))?.with_timestamp_precision(TimestampPrecision::Microsecond);
        let schema = carried_over(&orc_arrow::array::RecordBatch::new_empty(builder.schema()))?.schema();
        Ok(Self { builder, schema })
    }

    fn columns(&self) -> Vec<StoredColumn> {
        let fields = self.schema.fields().iter();
        fields
            .map(|field| StoredColumn {
                name: field.name().clone(),
                data_type: field.data_type().clone(),
                meaning: None,
            })
            .collect()
    }

    fn row_count(&self) -> u64 {
        self.builder.file_metadata().number_of_rows()
    }

    fn batches(self, wanted: &[usize]) -> LibraryResult<Batches> {
        let metadata = self.builder.file_metadata();
        let root = metadata.root_data_type();
        let ids = wanted.iter().map(|position| root.children()[*position].data_type().column_index());
        let projection = ProjectionMask::roots(root, ids);
        let stripes = metadata.stripe_metadatas().iter();
        let widest = stripes.filter_map(|stripe| stripe.data_length().checked_div(stripe.number_of_rows())).max();
        let rows = rows_per_batch(widest.unwrap_or(0).saturating_mul(EXPANSION));
        let batches = self.builder.with_projection(projection).with_batch_size(rows).build();
        Ok(Box::new(batches.map(|batch| carried_over(&batch.map_err(foreign)?))))
    }
}

/// The reader has an Arrow of its own, and the stream format is the safe way from one version to another.
fn carried_over(batch: &orc_arrow::array::RecordBatch) -> Result<RecordBatch, ArrowError> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref()).map_err(foreign)?;
    let stream = writer.write(batch).and_then(|()| writer.into_inner()).map_err(foreign)?;
    StreamReader::try_new(&stream[..], None)?.next().expect("the stream holds a batch")
}

fn foreign(error: orc_arrow::error::ArrowError) -> ArrowError {
    ArrowError::ExternalError(error.into())
}

struct Stored(Arc<dyn RandomAccess>);

impl ChunkReader for Stored {
    type T = bytes::buf::Reader<Bytes>;

    fn len(&self) -> u64 {
        self.0.size()
    }

    fn get_read(&self, start: u64) -> io::Result<Self::T> {
        Ok(self.get_bytes(start, self.len().saturating_sub(start))?.reader())
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        input::read_exactly(&*self.0, start, length)
    }
}
