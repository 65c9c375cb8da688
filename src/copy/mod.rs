//! Copies rows from sources to a sink.
//!
//! A [`Job`] is a pipeline compiled against its tables. A [`Copier`] surveys its input and ledger,
//! decides what is left to do, and does that as tasks, each of which is one commit.

mod bookmarks;
mod books;
mod brief;
mod calendar;
mod conform;
mod decide;
mod dispatch;
mod handover;
mod job;
mod meter;
mod overlap;
mod pairing;
#[cfg(feature = "cluster")]
mod pieces;
mod reader;
mod readings;
mod rejects;
mod remote;
mod run;
mod scan;
mod selection;
mod shaping;
mod survey;
mod task;
mod verify;
mod whole_query;
mod window;

use std::sync::Arc;

pub use bookmarks::subscription_name;
pub use books::Books;
pub use brief::Brief;
pub use calendar::Calendar;
pub use decide::{Trigger, Work};
pub use job::Job;
pub use meter::{Meter, Reading};
pub use reader::{Listing, Reader};
pub use remote::{Cluster, Scanned};
pub use run::{RunContext, Summary};
pub use selection::{Input, Selection};
pub use survey::Survey;
pub use verify::Difference;
#[cfg(feature = "cluster")]
pub use {
    books::{Clerk, Entry},
    reader::Part,
    run::{Run, persist},
    task::{Receipt, Task},
};

use crate::model::{Fingerprint, Result};
use crate::objects::Objects;
use crate::stores::{Sink, Stores};

pub struct Copier {
    pub job: Job,
    pub reader: Arc<Reader>,
    pub sink: Arc<dyn Sink>,
    conformer: Arc<conform::Conformer>,
    stores: Arc<Stores>,
    beside_state: Objects,
}

impl Copier {
    /// `beside_state` is the state's location, where a target with no ledger keeps its checkpoints.
    pub async fn new(mut job: Job, stores: &Arc<Stores>, beside_state: &Objects) -> Result<Self> {
        let tables = job.selection.members().chain([&job.delivery.target]);
        let zones: Vec<_> = tables.map(|endpoint| stores.time_zone(&endpoint.table.schema).name()).collect();
        job.definition = Fingerprint::of(&(&job.definition, zones));
        job.delivery.topic = job.selection.members().find_map(|member| stores.source_topic(&member.table));
        let reader = Arc::new(Reader::new(&job.selection, stores, Some(&job))?);
        let sink = stores.sink(job.delivery.clone(), beside_state).await?;
        let conformer = Arc::new(conform::Conformer::new(&job, &reader.members, stores)?);
        Ok(Self { job, reader, sink, conformer, stores: Arc::clone(stores), beside_state: beside_state.clone() })
    }
}
