//! Spreads the reading of parts over threads, and keeps their order.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use futures::{Stream, StreamExt, TryStreamExt, stream};

use super::reader::{Event, Events, Member, Part, Produced, Reader};
use super::shaping::Shaping;
use crate::model::FileVersion;
use crate::objects::blocking;
use crate::stores::oss::FileTable;
use crate::stores::{Fault, Piece, Pieces, ReadRequest, Split};

/// Files this small are fetched several at a time, since waiting for one takes longer than reading it.
const SMALL_FILE_BYTES: u64 = 1 << 20;
const SMALL_FILES_AHEAD: usize = 8;
/// Tiny files are read in groups, each of which makes about one batch.
const GROUP_BYTES: u64 = 256 << 10;
const GROUP_FILES: usize = 256;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 4));

/// A part, and its place among those being read.
type Numbered = (usize, Part);

/// Parts of one member, in consecutive places, that are read as one.
struct Group {
    place: usize,
    first: Part,
    further: Vec<FileVersion>,
    bytes: u64,
}

impl Reader {
    /// The requested columns of the parts' rows.
    pub(super) fn scan<T, F>(self: &Arc<Self>, parts: Vec<Numbered>, request: ReadRequest, finish: F) -> Events<T>
    where
        T: Send + 'static,
        F: Fn(Produced) -> Result<T, Fault> + Send + Sync + 'static,
    {
        let ahead = self.opened_at_once(&parts);
        // Under a limit, a fault in a file that is not needed should not be met.
        let most_files = if request.limit.is_some() { 1 } else { GROUP_FILES.min(parts.len() / SMALL_FILES_AHEAD) };
        let request = Arc::new(ReadRequest { channels: self.channels, hide_values: self.hide_values, ..request });
        let (reader, finish) = (Arc::clone(self), Arc::new(finish));
        let open = move |group: Group| {
            let (member, place, finish) = (&reader.members[group.first.member], group.place, Arc::clone(&finish));
            let shaping = Arc::new(Shaping::new(member, &group.first, &request));
            group.read(member, &request).map_ok(move |piece| {
                let (finish, shaping) = (Arc::clone(&finish), Arc::clone(&shaping));
                move || match piece {
                    Piece::Rows(decode) => Ok(vec![Event::Rows(finish(shaping.produce(place, decode()?))?)]),
                    Piece::Contents(hashes) => {
                        Ok(hashes.into_iter().map(|(file, hash)| Event::Content { part: place + file, hash }).collect())
                    }
                }
            })
        };
        in_parallel(opened_ahead(grouped(parts, most_files).into_iter().map(open), ahead))
    }

    fn opened_at_once(&self, parts: &[Numbered]) -> usize {
        let are_small = parts.iter().all(|(_, part)| part.size().is_some_and(|size| size < SMALL_FILE_BYTES));
        match self.members.iter().flat_map(|member| &member.files).all(FileTable::is_local) {
            _ if !are_small => 1,
            true => *THREADS,
            false => SMALL_FILES_AHEAD,
        }
    }
}

fn grouped(parts: Vec<Numbered>, most_files: usize) -> Vec<Group> {
    let mut groups = Vec::<Group>::new();
    for (place, part) in parts {
        let bytes = part.size().unwrap_or(u64::MAX);
        let has_room = |group: &&mut Group| {
            let files = 1 + group.further.len();
            (group.first.member, group.place + files) == (part.member, place)
                && files < most_files
                && group.bytes.saturating_add(bytes) <= GROUP_BYTES
        };
        match (groups.last_mut().filter(has_room), part) {
            (Some(group), Part { split: Split::File(file), .. }) => {
                group.further.push(file);
                group.bytes += bytes;
            }
            (_, first) => groups.push(Group { place, first, further: Vec::new(), bytes }),
        }
    }
    groups
}

impl Group {
    fn read(self, member: &Member, request: &Arc<ReadRequest>) -> Pieces {
        let request = Shaping::source_request(member, &self.first, request);
        match (&member.files, self.first.split) {
            (Some(table), Split::File(first)) if !self.further.is_empty() => {
                table.read_together(&member.endpoint.shape, [first].into_iter().chain(self.further).collect(), request)
            }
            (_, split) => member.source.read(&split, &request),
        }
    }
}

/// One stream after another. The iterator starts each, and is kept `ahead` of the one being read.
fn opened_ahead<S: Stream>(mut waiting: impl Iterator<Item = S>, ahead: usize) -> impl Stream<Item = S::Item> {
    let mut opened = VecDeque::new();
    let next = move || {
        opened.extend(waiting.by_ref().take(ahead - opened.len()));
        opened.pop_front()
    };
    stream::iter(std::iter::from_fn(next)).flatten()
}

/// Runs each piece of work on a blocking thread, a few ahead of the consumer, and keeps their order.
pub(super) fn in_parallel<T, W>(work: impl Stream<Item = Result<W, Fault>> + Send + 'static) -> Events<T>
where
    T: Send + 'static,
    W: FnOnce() -> Result<Vec<Event<T>>, Fault> + Send + 'static,
{
    let done = work.map(|work| blocking(move || work?())).buffered(*THREADS);
    done.map_ok(|events| stream::iter(events).map(Ok)).try_flatten().boxed()
}
