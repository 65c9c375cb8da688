//! Reads files on a thread of their own, leaving the decoding of each batch to the caller.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{StringArray, UInt32Array};
use datafusion::arrow::compute::take;
use futures::StreamExt;
use tokio::sync::mpsc;

use super::partitions::Partitions;
use super::{FILE_COLUMN, FileTable};
use crate::formats::{self, Chunk, Layout, RandomAccess};
use crate::model::{FileVersion, Result, TableShape};
use crate::objects::{Objects, Reader};
use crate::stores::source::Portion;
use crate::stores::{Counts, Origins, Piece, Pieces, ReadRequest, Rows, Source, Split, failure_of, values};

/// Chunks of several files are gathered into a batch until they take this much memory.
const GATHERED_BYTES: usize = 256 << 10;

pub struct FileBytes(pub Reader);

impl RandomAccess for FileBytes {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, range: Range<u64>) -> std::io::Result<Bytes> {
        self.0.read(range)
    }
}

#[derive(Clone)]
pub struct FileSource {
    objects: Objects,
    layout: Arc<Layout>,
    layout_hiding_values: Arc<Layout>,
    partitions: Arc<Partitions>,
}

impl FileSource {
    pub fn new(table: &FileTable, shape: &TableShape) -> Self {
        let layout = table.layout(shape);
        let mut hiding = layout.clone();
        hiding.fields.iter_mut().for_each(|field| field.sensitive = true);
        Self {
            objects: table.objects.clone(),
            layout: layout.into(),
            layout_hiding_values: hiding.into(),
            partitions: table.partitions(shape).into(),
        }
    }

    /// Reads the files one after another. Tiny ones share a batch, which costs far more to make than their rows.
    pub fn read_files(self, files: Arc<[FileVersion]>, request: Arc<ReadRequest>) -> Pieces {
        let (sender, mut receiver) = mpsc::channel(2);
        let reading = Arc::new(Reading { source: self, files, request });
        let reading = tokio::task::spawn_blocking(move || Ok(reading.send(&sender)?));
        futures::stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).chain(failure_of(reading)).boxed()
    }
}

impl Source for FileSource {
    fn read(&self, split: &Split, request: &Arc<ReadRequest>) -> Pieces {
        let Split::File(file) = split else { unreachable!("a file table is split into files") };
        self.clone().read_files([file.clone()].into(), Arc::clone(request))
    }
}

struct Reading {
    source: FileSource,
    files: Arc<[FileVersion]>,
    request: Arc<ReadRequest>,
}

/// The chunks of one batch, and the place of each one's file.
#[derive(Default)]
struct Gathered {
    chunks: Vec<Chunk>,
    places: Vec<usize>,
    held_bytes: usize,
}

impl Reading {
    /// Stops early once no one listens.
    fn send(self: Arc<Self>, sender: &mpsc::Sender<Piece>) -> Result<()> {
        let FileSource { objects, layout, layout_hiding_values, .. } = &self.source;
        let layout = if self.request.hide_values { layout_hiding_values } else { layout };
        let projection = layout.positions_of(self.request.columns.iter().map(|column| column.name.as_str()));
        let hand_over = |gathered: Gathered| {
            let reading = Arc::clone(&self);
            sender.blocking_send(Piece::Rows(Box::new(move || Ok(reading.decode(&gathered)?)))).ok();
        };
        let (mut gathered, mut hashes) = (Gathered::default(), Vec::new());
        for (place, file) in self.files.iter().enumerate() {
            let bytes = Arc::new(FileBytes(objects.reader(file)));
            for chunk in formats::read(layout.clone(), projection.clone(), &objects.url(&file.path), bytes.clone())? {
                let chunk = chunk?;
                gathered.held_bytes += chunk.held_bytes();
                gathered.chunks.push(chunk);
                gathered.places.push(place);
                // A tiny file may unpack into any number of rows, which must not pile up.
                if self.files.len() == 1 || gathered.held_bytes >= GATHERED_BYTES {
                    hand_over(std::mem::take(&mut gathered));
                }
                if sender.is_closed() {
                    return Ok(());
                }
            }
            hashes.extend(bytes.0.content_hash().map(|hash| (place, hash)));
        }
        if !gathered.chunks.is_empty() {
            hand_over(gathered);
        }
        sender.blocking_send(Piece::Contents(hashes)).ok();
        Ok(())
    }

    fn decode(&self, gathered: &Gathered) -> Result<Rows> {
        let paths: Vec<_> = gathered.places.iter().map(|place| self.files[*place].path.as_str()).collect();
        let partitions = self.source.partitions.values(&paths)?;
        let (decoded, yields) = formats::decode(&gathered.chunks)?;
        let constant = |name: &str| {
            let of_chunks = match partitions.column_by_name(name) {
                Some(values) => Arc::clone(values),
                None if name == FILE_COLUMN => Arc::new(StringArray::from(paths.clone())),
                None => unreachable!("a requested column is stored or constant"),
            };
            let chunk_of_row = (0..).zip(&yields).flat_map(|(chunk, own)| std::iter::repeat_n(chunk, own.rows));
            take(&of_chunks, &UInt32Array::from_iter_values(chunk_of_row), None).expect("each chunk has a value")
        };
        let (mut files, mut end) = (Vec::new(), 0);
        for ((&place, path), own) in gathered.places.iter().zip(&paths).zip(&yields) {
            end += own.rows;
            let counts = Counts { read: (own.rows + own.rejected) as u64, written: 0, rejected: own.rejected as u64 };
            files.push(Portion { place, name: self.source.objects.url(path), end, counts });
        }
        Ok(Rows {
            batch: values::with_columns(decoded.batch, &self.request.columns, constant),
            origins: Origins::Lines { files, lines: decoded.lines },
            rejects: decoded.rejects,
            empty_rows: decoded.empty_rows,
            bytes: decoded.bytes,
        })
    }
}
