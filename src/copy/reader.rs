//! Reads a selection's inputs and computes its rows, in source order, on several threads.

use std::mem::take;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future};
use serde::{Deserialize, Serialize};

use super::scan::in_parallel;
use super::{Job, Selection};
use crate::model::{Diagnostic, FileVersion, Fingerprint, Reject, Result};
use crate::sql::RowProgram;
use crate::stores::oss::FileTable;
use crate::stores::{Counts, Endpoint, Fault, Origins, Refusal, Source, Split, Stores};

/// The files of each member of a selection, where they are known already.
pub type Listing = Vec<Option<Vec<FileVersion>>>;

#[derive(Clone)]
pub(super) struct Member {
    pub input: usize,
    pub endpoint: Endpoint,
    pub source: Arc<dyn Source>,
    pub files: Option<FileTable>,
}

/// A split of one member.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    pub member: usize,
    pub split: Split,
    /// Only rows whose cursor is at or after this, or NULL, are read.
    pub from: Option<(String, String)>,
}

impl Part {
    pub fn size(&self) -> Option<u64> {
        if let Split::File(file) = &self.split { Some(file.size) } else { None }
    }
}

/// Rows of the result, with what reading them cost. In a whole query the two come separately.
pub(super) struct Produced {
    /// The place among the parts being read. The places of the files in `origins` count from here.
    pub part: Option<usize>,
    /// The member that was read, or 0 for the result of a whole query.
    pub member: usize,
    pub batch: Option<RecordBatch>,
    pub origins: Origins,
    /// For each row of `batch`, its place in `origins`.
    pub rows: Vec<u32>,
    pub rejects: Vec<Reject>,
    pub read: u64,
    pub empty_rows: u64,
    pub bytes: u64,
}

impl Produced {
    /// Counts a row of the batch as rejected.
    pub fn reject(&mut self, refusal: Refusal) -> Reject {
        let place = self.rows[refusal.row] as usize;
        self.origins.count(place, |counts| counts.rejected += 1);
        Reject { origin: self.origins.of(place), column: refusal.column, reason: refusal.reason }
    }

    /// Counts the batch's rows as written, but for those that the target has refused.
    pub fn written_without(&mut self, refusals: Vec<Refusal>) -> Vec<Reject> {
        for place in &self.rows {
            self.origins.count(*place as usize, |counts| counts.written += 1);
        }
        let reject = |refusal: Refusal| {
            self.origins.count(self.rows[refusal.row] as usize, |counts| counts.written -= 1);
            self.reject(refusal)
        };
        refusals.into_iter().map(reject).collect()
    }

    /// The counts of each part that is a file.
    pub fn counts_of_files(&self) -> impl Iterator<Item = (usize, Counts)> {
        self.origins.files().iter().filter_map(|file| Some((self.part? + file.place, file.counts)))
    }

    /// What a whole query's scan reports, as a report for each part.
    fn part_by_part(self) -> Vec<Self> {
        let Self {
            part: Some(first),
            origins: Origins::Lines { files, .. },
            rejects,
            mut empty_rows,
            mut bytes,
            member,
            ..
        } = self
        else {
            return vec![self];
        };
        let (mut rejects, mut reports) = (rejects.into_iter(), Vec::new());
        for mut file in files {
            reports.push(Self {
                part: Some(first + take(&mut file.place)),
                member,
                batch: None,
                rows: Vec::new(),
                rejects: rejects.by_ref().take(file.counts.rejected as usize).collect(),
                read: file.counts.read,
                empty_rows: take(&mut empty_rows),
                bytes: take(&mut bytes),
                origins: Origins::Lines { files: vec![file], lines: Vec::new() },
            });
        }
        reports
    }
}

pub(super) enum Event<T> {
    Rows(T),
    Content { part: usize, hash: Fingerprint },
}

pub(super) type Events<T> = BoxStream<'static, Result<Event<T>, Fault>>;

#[derive(Clone)]
pub struct Reader {
    pub(super) members: Vec<Member>,
    pub(super) selection: Selection,
    /// The target column of each output, for rejects.
    output_names: Vec<String>,
    pub(super) channels: Option<usize>,
    pub(super) hide_values: bool,
    tolerated: u64,
}

impl Reader {
    pub fn new(selection: &Selection, stores: &Stores, job: Option<&Job>) -> Result<Self> {
        let mut members = Vec::new();
        for (input, endpoint) in selection
            .inputs
            .iter()
            .enumerate()
            .flat_map(|(index, input)| input.members.iter().map(move |member| (index, member)))
        {
            members.push(Member {
                input,
                endpoint: endpoint.clone(),
                source: stores.source(endpoint)?,
                files: stores.files(&endpoint.table)?,
            });
        }
        Ok(Self {
            members,
            selection: selection.clone(),
            output_names: job.iter().flat_map(|job| &job.pairs).map(|pair| pair.column.name.clone()).collect(),
            channels: job.and_then(|job| job.pipeline.channels),
            hide_values: job.map_or_else(|| selection.is_sensitive(), |job| job.delivery.hide_values),
            tolerated: job.map_or(0, |job| super::rejects::limit(&job.pipeline)),
        })
    }

    /// A reader that looks for every row on which the SQL fails, whatever the pipeline's limit.
    pub(super) fn tolerating_all(&self) -> Arc<Self> {
        Arc::new(Self { tolerated: u64::MAX, ..self.clone() })
    }

    /// Completes a listing with the files that the query can use. A source that will be written may be missing.
    pub async fn list(&self, known: Option<&Listing>) -> Result<Listing> {
        let mut listing = Listing::new();
        for (index, member) in self.members.iter().enumerate() {
            listing.push(match (known.and_then(|known| known.get(index)?.clone()), &member.files) {
                (None, Some(table)) => {
                    let found = table.find().await?;
                    let mut files = found
                        .or(self.selection.inputs[member.input].is_fed.then(Vec::new))
                        .ok_or_else(|| table.missing())?;
                    table.prune(&member.endpoint.shape, &mut files, &self.selection.query.filters(member.input));
                    Some(files)
                }
                (files, _) => files,
            });
        }
        Ok(listing)
    }

    /// Leaves open the files of sources that another pipeline is about to write.
    pub fn without_fed_members(&self, listing: Listing) -> Listing {
        listing
            .into_iter()
            .zip(&self.members)
            .map(|(files, member)| files.filter(|_| !self.selection.inputs[member.input].is_fed))
            .collect()
    }

    /// A checkout touches every local file, so only its hash tells whether it has changed.
    pub async fn local_hash(&self, member: usize, file: &FileVersion) -> Result<Option<Fingerprint>> {
        match &self.members[member].files {
            Some(table) if table.is_local() => table.content_hash(file).await.map(Some),
            _ => Ok(None),
        }
    }

    pub(super) fn parts(listing: &Listing) -> Vec<Part> {
        let splits = |files: &Option<Vec<FileVersion>>| {
            files.as_ref().map_or(vec![Split::Table], |files| files.iter().cloned().map(Split::File).collect())
        };
        listing
            .iter()
            .enumerate()
            .flat_map(|(member, files)| splits(files).into_iter().map(move |split| Part { member, split, from: None }))
            .collect()
    }

    /// The whole result. The first row that cannot be read or computed is an error.
    pub async fn batches(self: &Arc<Self>) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let parts = Self::parts(&self.list(None).await?);
        let batch = |event: Event<Produced>| match event {
            Event::Rows(produced) => {
                produced.rejects.into_iter().next().map_or(Ok(produced.batch), |reject| Err(reject.into()))
            }
            Event::Content { .. } => Ok(None),
        };
        Ok(self
            .read(parts, Ok)
            .map_err(Diagnostic::from)
            .try_filter_map(move |event| future::ready(batch(event)))
            .boxed())
    }

    /// `finish` runs on the thread that computed the rows.
    pub(super) fn read<T, F>(self: &Arc<Self>, parts: Vec<Part>, finish: F) -> Events<T>
    where
        T: Send + 'static,
        F: Fn(Produced) -> Result<T, Fault> + Send + Sync + 'static,
    {
        match self.selection.program.clone() {
            Some(program) => {
                let (reader, request) = (Arc::clone(self), program.request.clone());
                self.scan(parts.into_iter().enumerate().collect(), request, move |produced| {
                    finish(reader.compute(&program, produced))
                })
            }
            None => {
                let finish = Arc::new(finish);
                in_parallel(self.run_query(parts).map_ok(move |event| {
                    let finish = Arc::clone(&finish);
                    move || match event {
                        Event::Rows(produced) => {
                            produced.part_by_part().into_iter().map(|part| finish(part).map(Event::Rows)).collect()
                        }
                        Event::Content { part, hash } => Ok(vec![Event::Content { part, hash }]),
                    }
                }))
            }
        }
    }

    fn compute(&self, program: &RowProgram, mut produced: Produced) -> Produced {
        let Some(input) = produced.batch.take() else { return produced };
        let computed = program.run(&input, self.tolerated);
        for (row, output, reason) in computed.failures {
            let column = output.and_then(|output| self.output_names.get(output)).cloned();
            let reason = if self.hide_values { "the SQL fails on this row".to_owned() } else { reason };
            let reject = produced.reject(Refusal { row, column, reason });
            produced.rejects.push(reject);
        }
        Produced {
            batch: computed.batch,
            rows: computed.rows.iter().map(|row| produced.rows[*row as usize]).collect(),
            ..produced
        }
    }
}
