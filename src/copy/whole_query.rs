//! Queries that need DataFusion's operators, such as joins and aggregates.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::exec_datafusion_err;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;

use super::reader::{Event, Events, Part, Produced, Reader};
use crate::model::{Diagnostic, Result};
use crate::sql::{self, Feed};
use crate::stores::{Fault, Origins, ReadRequest, failure_of};

impl Reader {
    /// The query's scans report on the same channel as its result.
    pub(super) fn run_query(self: &Arc<Self>, parts: Vec<Part>) -> Events<Produced> {
        let (events, mut receiver) = mpsc::channel(2);
        let reader = Arc::clone(self);
        let running = tokio::spawn(async move {
            let explain = |error| match sql::explain(error) {
                error if reader.hide_values && error.summary == "Invalid SQL" => {
                    Diagnostic::error("Query failed", "The reason is withheld, since it may quote a sensitive value.")
                }
                error if error.summary == "Invalid SQL" => Diagnostic { summary: "Query failed".into(), ..error },
                error => error,
            };
            let run = async {
                let feed = QueryFeed { reader: Arc::clone(&reader), parts, events: events.downgrade() };
                let (mut batches, mut count) = (reader.selection.query.execute(Arc::new(feed)).await?, 0);
                while let Some(batch) = batches.try_next().await.map_err(explain)? {
                    let rows = batch.num_rows() as u64;
                    let origins = Origins::Numbers {
                        of: "the query's result".to_owned(),
                        numbers: (count + 1..=count + rows).collect(),
                    };
                    count += rows;
                    let produced = Produced {
                        part: None,
                        member: 0,
                        batch: Some(batch),
                        origins,
                        rows: (0..rows as u32).collect(),
                        rejects: Vec::new(),
                        read: 0,
                        empty_rows: 0,
                        bytes: 0,
                    };
                    events.send(Ok(Event::Rows(produced))).await.ok();
                }
                Ok(())
            };
            tokio::select! {
                outcome = run => outcome,
                () = events.closed() => Ok(()),
            }
        });
        stream::poll_fn(move |context| receiver.poll_recv(context)).chain(failure_of(running)).boxed()
    }
}

struct QueryFeed {
    reader: Arc<Reader>,
    parts: Vec<Part>,
    /// Weak, so that a scan which DataFusion has abandoned cannot keep the result from ending.
    events: mpsc::WeakSender<Result<Event<Produced>, Fault>>,
}

impl Feed for QueryFeed {
    fn rows(
        &self,
        relation: usize,
        request: ReadRequest,
    ) -> BoxStream<'static, datafusion::common::Result<RecordBatch>> {
        let parts = self
            .parts
            .iter()
            .cloned()
            .enumerate()
            .filter(|(_, part)| self.reader.members[part.member].input == relation);
        let events = self.events.clone();
        let report = move |mut event: Result<Event<Produced>, Fault>| {
            let batch = match &mut event {
                Ok(Event::Rows(produced)) => produced.batch.take().map(Ok),
                Ok(Event::Content { .. }) => None,
                // The fault itself reaches the consumer first.
                Err(_) => Some(Err(exec_datafusion_err!("a source could not be read"))),
            };
            let events = events.upgrade();
            async move {
                events?.send(event).await.ok();
                batch
            }
        };
        self.reader.scan(parts.collect(), request, Ok).filter_map(report).boxed()
    }
}
