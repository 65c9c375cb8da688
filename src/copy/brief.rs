//! How a run tells another process which pipeline it means, without sending a definition, an address or a secret.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use chrono::{DateTime, Utc};
use ring::pbkdf2;
use serde::{Deserialize, Serialize};

use super::Copier;
use super::run::short_id;
use crate::model::{Address, Fingerprint, Param, Result};
#[cfg(feature = "cluster")]
use crate::model::{Period, Pipeline};
use crate::sql::Stage;
use crate::stores::Endpoint;

/// Makes it slow to test a guess of a sensitive parameter.
const ROUNDS: NonZeroU32 = NonZeroU32::new(100_000).unwrap();

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Brief {
    /// New for each run.
    pub id: String,
    pub pipeline: Address,
    period_start: Option<DateTime<Utc>>,
    now: Option<DateTime<Utc>>,
    channels: Option<usize>,
    max_errors: Option<u64>,
    max_error_ratio: Option<f64>,
    /// All that both sides must see alike, by its name in a message.
    terms: BTreeMap<String, Fingerprint>,
}

impl Brief {
    pub(super) async fn of(copier: &Copier) -> Result<Self> {
        let (id, pipeline) = (short_id(), &copier.job.pipeline);
        Ok(Self {
            pipeline: pipeline.address.clone(),
            period_start: pipeline.period().map(|period| period.start.to_utc()),
            now: copier.job.selection.query.now(),
            channels: pipeline.channels,
            max_errors: pipeline.max_errors,
            max_error_ratio: pipeline.max_error_ratio,
            terms: terms(copier, &id).await?,
            id,
        })
    }
}

#[cfg(feature = "cluster")]
impl Brief {
    /// The other process's own pipeline, with this run's period, clock and limits.
    pub fn adapt(&self, own: &Pipeline) -> Pipeline {
        let Self { now, channels, max_errors, max_error_ratio, .. } = *self;
        let period = own.period().zip(self.period_start);
        let period = period.map(|(last, start)| Period::containing(start.with_timezone(&own.zone()), last.length));
        Pipeline { period, now, channels, max_errors, max_error_ratio, ..own.clone() }
    }

    /// Names what this copier has otherwise than the run's.
    pub async fn differences(&self, copier: &Copier) -> Result<Vec<String>> {
        let own = terms(copier, &self.id).await?;
        let differing = self.terms.iter().filter(|(name, term)| own.get(*name) != Some(term));
        Ok(differing.map(|(name, _)| name.clone()).collect())
    }
}

async fn terms(copier: &Copier, salt: &str) -> Result<BTreeMap<String, Fingerprint>> {
    let (job, delivery) = (&copier.job, &copier.job.delivery);
    let secrets = job.pipeline.params.values().filter_map(|param| match param {
        Param::Sensitive { value } => Some(value),
        Param::Plain(_) => None,
    });
    let secrets: Vec<_> = secrets.collect();
    let sealed = |fingerprint: Fingerprint| {
        if secrets.is_empty() {
            return fingerprint;
        }
        let mut digest = [0; 16];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, salt.as_bytes(), fingerprint.0.as_bytes(), &mut digest);
        u128::from_be_bytes(digest).into()
    };
    let stages = job.selection.query.stages().await?;
    let outlines: Vec<_> = stages.iter().flat_map(Stage::and_inputs).map(Stage::outline).collect();
    let sources: Vec<_> = job.selection.members().map(|member| member.label()).collect();
    let definition = (&job.definition, sources, delivery.allow_empty, delivery.hide_values, &delivery.writer.period);
    let checkpoints = (!copier.sink.is_exactly_once()).then(|| copier.beside_state.url(""));

    let mut terms = BTreeMap::from([
        ("the version of Syncform".to_owned(), Fingerprint::of(&env!("CARGO_PKG_VERSION"))),
        ("the state's name or location".to_owned(), Fingerprint::of(&(&delivery.writer.state, checkpoints))),
        (format!("the definition of {}", job.pipeline.address), Fingerprint::of(&definition)),
        ("the values of sensitive parameters".to_owned(), sealed(Fingerprint::of(&secrets))),
    ]);
    if !outlines.is_empty() {
        terms.insert("the query's plan".to_owned(), sealed(Fingerprint::of(&outlines)));
    }
    for endpoint in job.selection.members().chain([&delivery.target]) {
        let schema = copier.stores.schema(&endpoint.table.schema);
        terms.insert(format!("the address or settings of {}", schema.address), Fingerprint::of(&schema.store));
        terms.insert(format!("the table {}", endpoint.label()), table_term(endpoint));
    }
    Ok(terms)
}

/// A database's table is whatever the database says it is. Of any other, each process has its own declaration.
fn table_term(Endpoint { table, shape, .. }: &Endpoint) -> Fingerprint {
    if table.is_in_database() {
        return Fingerprint::of(&table.name);
    }
    // Those of files may have been guessed. A service's may be derived in one process and inspected in another.
    let columns = shape.columns.iter().filter(|_| table.files.is_some());
    let columns: Vec<_> = columns.map(|column| (&column.name, &column.type_name, column.not_null)).collect();
    let dates: Vec<_> = table.columns.iter().filter_map(|it| Some((&it.name, it.date_format.as_ref()?))).collect();
    Fingerprint::of(&(&table.files, columns, dates, &shape.primary_key))
}
