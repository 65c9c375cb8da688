//! The sequential half of reading a text format: stored bytes to blocks of whole UTF-8 records.

use std::io::{self, BufRead, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::{Buf, Bytes};

use super::chunk::Job;
use super::rows::Source;
use super::{CHUNK_BYTES, Chunk, Chunks, RandomAccess, compression, encoding, split};
use crate::model::{Compression, Diagnostic, Format, Result};

/// A block is held three times over on its way to the target: as text, as arrays and encoded.
const BLOCK_BYTES: usize = CHUNK_BYTES / 2;
const MAX_RECORD_BYTES: usize = 64 << 20;

pub struct Input {
    name: String,
    compression: Compression,
    text: Box<dyn Read + Send>,
    /// Text that is read but not yet in a block.
    buffer: Vec<u8>,
    /// The line on which the buffer starts.
    line: u64,
    ended: bool,
    stored_size: u64,
    /// Stored bytes that were fetched and not yet credited to a chunk.
    fetched: Arc<AtomicU64>,
}

pub struct Block {
    pub text: Vec<u8>,
    pub first_line: u64,
    pub line_ends: u64,
}

/// The text in which to find the end of the last whole record.
#[derive(Clone, Copy)]
pub struct Pending<'a> {
    pub text: &'a [u8],
    pub first_line: u64,
    /// No more text follows.
    pub ended: bool,
}

impl<'a> Pending<'a> {
    /// Without a last line that may continue.
    pub fn whole_lines(self) -> &'a [u8] {
        if self.ended {
            return self.text;
        }
        // A final CR may be half of a CRLF.
        let certain = self.text.strip_suffix(b"\r").unwrap_or(self.text);
        &certain[..memchr::memrchr2(b'\n', b'\r', certain).map_or(0, |end| end + 1)]
    }
}

impl Input {
    /// Starts after `skip_lines`.
    pub fn open(format: &Format, name: &str, file: Arc<dyn RandomAccess>) -> Result<Self> {
        let (encoding, stored_size) = (encoding::of(format)?, file.size());
        let compression = match format.compression {
            _ if stored_size == 0 => Compression::None,
            Some(compression) => compression,
            None => compression::from_name(name).0,
        };
        let fetched = Arc::new(AtomicU64::new(0));
        let stored = Stored { file, position: 0, block: Bytes::new(), fetched: fetched.clone() };
        let text = compression::decompress(compression, stored)
            .and_then(|bytes| encoding::decode(encoding, bytes))
            .map_err(|error| unreadable(name, compression, &error))?;
        let (name, buffer) = (name.to_owned(), Vec::new());
        let mut input = Self { name, compression, text, buffer, line: 1, ended: false, stored_size, fetched };
        while input.line <= format.skip_lines && !input.is_spent() {
            let count = (format.skip_lines + 1 - input.line) as usize;
            input.next_block(|pending| Ok(split::lines(pending.whole_lines()).take(count).map(<[u8]>::len).sum()))?;
        }
        Ok(input)
    }

    /// About a chunk of the text that comes next, without moving past it.
    pub fn peek(&mut self) -> Result<Pending<'_>> {
        self.fill(CHUNK_BYTES)?;
        Ok(self.pending())
    }

    /// `cut` gives the length of the whole records in the text, or 0 to see more of it.
    pub fn next_block(&mut self, mut cut: impl FnMut(Pending) -> Result<usize>) -> Result<Block> {
        let mut wanted = BLOCK_BYTES;
        loop {
            self.fill(wanted)?;
            let length = cut(self.pending())?;
            if length > 0 || self.ended {
                return Ok(self.take(length));
            }
            if wanted >= MAX_RECORD_BYTES {
                let detail = format!(
                    "The record at {} line {} is longer than the limit of 64 MB. \
                     Look for a quote that is never closed, and check the format and encoding.",
                    self.name, self.line
                );
                return Err(Diagnostic::error("Record too large", detail));
            }
            wanted *= 2;
        }
    }

    /// Moves past `length` bytes that were peeked at.
    pub fn take(&mut self, length: usize) -> Block {
        let rest = self.buffer.split_off(length);
        let text = std::mem::replace(&mut self.buffer, rest);
        let block = Block { first_line: self.line, line_ends: split::count_line_ends(&text), text };
        self.line += block.line_ends;
        block
    }

    /// Calls `next` at least once, and until the text is used up or it fails.
    pub fn chunks(
        mut self,
        source: Arc<Source>,
        mut next: impl FnMut(&mut Self) -> Result<Job> + Send + 'static,
    ) -> Chunks {
        let mut done = false;
        Box::new(std::iter::from_fn(move || {
            let job = (!done).then(|| next(&mut self))?;
            done = job.is_err() || self.is_spent();
            Some(job.map(|job| Chunk { source: source.clone(), job, bytes: self.fetched.swap(0, Ordering::Relaxed) }))
        }))
    }

    fn is_spent(&self) -> bool {
        self.ended && self.buffer.is_empty()
    }

    fn pending(&self) -> Pending<'_> {
        Pending { text: &self.buffer, first_line: self.line, ended: self.ended }
    }

    fn fill(&mut self, wanted: usize) -> Result<()> {
        let missing = wanted.saturating_sub(self.buffer.len());
        if !self.ended {
            self.buffer.reserve_exact(missing.min(self.stored_size as usize));
            let read = self.text.by_ref().take(missing as u64).read_to_end(&mut self.buffer);
            self.ended = read.map_err(|error| unreadable(&self.name, self.compression, &error))? < missing;
        }
        Ok(())
    }
}

fn unreadable(name: &str, compression: Compression, error: &io::Error) -> Diagnostic {
    let advice = match compression::ending(compression) {
        "" => String::new(),
        ending => format!(" Check that it is a complete {ending} file, or set compression in the format block."),
    };
    Diagnostic::error("File cannot be read", format!("Reading {name} failed: {error}.{advice}"))
}

/// The stored bytes, fetched in order.
struct Stored {
    file: Arc<dyn RandomAccess>,
    position: u64,
    block: Bytes,
    fetched: Arc<AtomicU64>,
}

impl BufRead for Stored {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let length = (self.file.size() - self.position).min(BLOCK_BYTES as u64);
        if self.block.is_empty() && length > 0 {
            self.block = read_exactly(&*self.file, self.position, length)?;
            self.position += length;
            self.fetched.fetch_add(length, Ordering::Relaxed);
        }
        Ok(&self.block)
    }

    fn consume(&mut self, count: usize) {
        self.block.advance(count);
    }
}

impl Read for Stored {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}

/// Fails, before asking for them, on bytes beyond the file's end.
pub fn read_exactly(file: &dyn RandomAccess, start: u64, length: u64) -> io::Result<Bytes> {
    let too_short = || io::Error::new(io::ErrorKind::UnexpectedEof, "the file ends too soon");
    let end = start.checked_add(length).filter(|end| *end <= file.size()).ok_or_else(too_short)?;
    let bytes = if length == 0 { Bytes::new() } else { file.read(start..end)? };
    if bytes.len() as u64 == length { Ok(bytes) } else { Err(too_short()) }
}
