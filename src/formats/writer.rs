//! Writes one file, handing its bytes over as they become ready.

use std::fmt::Display;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{self, DataType, Schema, SchemaRef};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::Compression as Codec;
use datafusion::parquet::file::properties::WriterProperties;

use super::text_writer::TextWriter;
use super::{Field, Layout, compression};
use crate::cast::arrow_type;
use crate::model::{ColumnType, Compression, Diagnostic, Format, FormatKind, Result};

/// A row group is closed at this size, or once its encoders take too much memory.
const ROW_GROUP_BYTES: usize = 4 << 20;
const ROW_GROUP_MEMORY: usize = 8 << 20;
/// What a column's encoder takes however few its rows. Counted against the limit, it would close a wide table's
/// row group at every batch.
const ENCODER_MEMORY: usize = 80 << 10;
/// A column with more different values is stored plain, since looking them up would cost more than it saves.
const DICTIONARY_BYTES: usize = 64 << 10;

/// The ending of a written file's name, such as `.csv.gz`.
pub fn extension(format: &Format) -> String {
    let kind = match format.kind {
        FormatKind::Text => ".txt",
        FormatKind::Csv => ".csv",
        FormatKind::Jsonl => ".jsonl",
        FormatKind::Json => ".json",
        FormatKind::Parquet => return ".parquet".into(),
        FormatKind::Orc => return ".orc".into(),
    };
    format!("{kind}{}", format.compression.map_or("", compression::ending))
}

pub struct Writer {
    encoder: Encoder,
    /// How many bytes were handed over.
    taken: u64,
}

enum Encoder {
    Text(Box<TextWriter>),
    Parquet(Box<ArrowWriter<Vec<u8>>>, SchemaRef),
}

impl Writer {
    pub fn new(layout: &Layout) -> Result<Self> {
        let encoder = match layout.format.kind {
            FormatKind::Orc => return Err(invalid("ORC files can be read but not written. Use format \"parquet\".")),
            FormatKind::Parquet => parquet(layout)?,
            _ => Encoder::Text(Box::new(TextWriter::new(layout)?)),
        };
        Ok(Self { encoder, taken: 0 })
    }

    /// The batch has each field's [`arrow_type`], and none of the values that [`super::unwritable`] finds.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (writer, schema) = match &mut self.encoder {
            Encoder::Text(writer) => return writer.write(batch),
            Encoder::Parquet(writer, schema) => (writer, schema),
        };
        let checked = CastOptions { safe: false, ..CastOptions::default() };
        let columns = batch.columns().iter().zip(schema.fields());
        let columns = columns.map(|(array, field)| cast_with_options(array, field.data_type(), &checked));
        let stored =
            columns.collect::<Result<_, _>>().and_then(|columns| RecordBatch::try_new(schema.clone(), columns));
        writer.write(&stored.map_err(failed)?).map_err(failed)?;
        let (size, memory_limit) =
            (writer.in_progress_size(), ROW_GROUP_MEMORY + ENCODER_MEMORY * schema.fields().len());
        if size >= ROW_GROUP_BYTES || writer.memory_size() >= memory_limit {
            writer.inner_mut().reserve_exact(size + size / 8);
            writer.flush().map_err(failed)?;
        }
        Ok(())
    }

    /// The next bytes of the file, which may be none.
    pub fn take_output(&mut self) -> Vec<u8> {
        let output = std::mem::take(match &mut self.encoder {
            Encoder::Text(writer) => &mut writer.output,
            Encoder::Parquet(writer, _) => writer.inner_mut(),
        });
        self.taken += output.len() as u64;
        output
    }

    /// About how large the file would be if it ended now. A compressor may hold back a block more.
    pub fn size(&self) -> u64 {
        match &self.encoder {
            Encoder::Text(writer) => self.taken + writer.output.len() as u64,
            Encoder::Parquet(writer, _) => (writer.bytes_written() + writer.in_progress_size()) as u64,
        }
    }

    /// The bytes that were not yet taken, to the end of the file.
    pub fn finish(self) -> Result<Vec<u8>> {
        match self.encoder {
            Encoder::Text(writer) => writer.finish(),
            Encoder::Parquet(writer, _) => writer.into_inner().map_err(failed),
        }
    }
}

fn parquet(layout: &Layout) -> Result<Encoder> {
    let codec = match layout.format.compression {
        None => Codec::SNAPPY,
        Some(Compression::None) => Codec::UNCOMPRESSED,
        Some(Compression::Gzip) => Codec::GZIP(Default::default()),
        Some(Compression::Zstd) => Codec::ZSTD(Default::default()),
        Some(Compression::Bzip2 | Compression::Xz) => {
            return Err(invalid("Parquet has no bzip2 or xz. Set compression to \"zstd\", \"gzip\" or \"none\"."));
        }
    };
    let field = |field: &Field| datatypes::Field::new(&field.name, stored_type(&field.column_type), !field.not_null);
    let schema = Arc::new(Schema::new(layout.fields.iter().map(field).collect::<Vec<_>>()));
    let properties =
        WriterProperties::builder().set_compression(codec).set_dictionary_page_size_limit(DICTIONARY_BYTES).build();
    let writer = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties)).map_err(failed)?;
    Ok(Encoder::Parquet(Box::new(writer), schema))
}

/// Integers take the narrowest type that holds their range.
fn stored_type(of: &ColumnType) -> DataType {
    use DataType::*;
    let ColumnType::Integer { min, max } = *of else { return arrow_type(of) };
    let (types, largest) = if min < 0 {
        ([Int8, Int16, Int32, Int64], max.max(-min - 1) * 2)
    } else {
        ([UInt8, UInt16, UInt32, UInt64], max)
    };
    types[[8, 16, 32].into_iter().take_while(|bits| largest >> bits != 0).count()].clone()
}

fn invalid(detail: &str) -> Diagnostic {
    Diagnostic::error("Invalid format", detail)
}

pub(super) fn failed(cause: impl Display) -> Diagnostic {
    Diagnostic::error("File cannot be written", format!("Encoding the rows failed: {cause}."))
}
