//! Binds what a pipeline or a query reads to the shapes of its tables.

use super::managed;
use super::reads::{Reads, Source};
use super::world::World;
use crate::copy::{Input, Selection};
use crate::model::{
    Address, Bindings, Diagnostic, FileSet, Kind, Pipeline, Result, Step, Store, Table, TableShape, did_you_mean,
};
use crate::stores::relational::LEDGER_PREFIX;
use crate::stores::{Endpoint, broker};

impl World<'_> {
    async fn undeclared(&self, schema: &Address, name: &str) -> Result<Option<Endpoint>> {
        let address =
            Address { modules: Vec::new(), kind: Kind::Table, step: Step { label: name.to_owned(), key: None } };
        let mut table = Table::named(address, schema.clone(), name.to_owned());
        let unknown = |live: &[String]| {
            let declared = self.project.tables.values().filter(|table| table.schema == *schema);
            let mapped = declared
                .clone()
                .find(|table| table.address.step.label == name)
                .map(|table| format!(" SQL uses a table's `name`, which here is \"{}\".", table.name));
            let names =
                declared.map(|table| &table.name).chain(live.iter().filter(|name| !name.starts_with(LEDGER_PREFIX)));
            Diagnostic::error(
                "Unknown table",
                format!(
                    "{} has no table \"{name}\".{}",
                    schema.sql_name(),
                    mapped.unwrap_or_else(|| did_you_mean(name, names))
                ),
            )
        };
        if let Some(catalog) = self.catalogs.get(schema) {
            let in_any_case = || catalog.tables.values().find(|live| live.name.to_lowercase() == name.to_lowercase());
            let shape = catalog.table(name).or_else(in_any_case).ok_or_else(|| unknown(&catalog.names))?;
            return Ok(Some(Endpoint { table, shape: shape.clone() }));
        }
        if self.is_offline || self.stores.database(schema).is_some() {
            return Ok(None);
        }
        let holds_files = matches!(self.project.schemas[schema].store, Store::Oss(_));
        if !holds_files || name.starts_with('/') || name.split('/').any(|part| part == "..") {
            return Err(unknown(&[]));
        }
        table.files = Some(FileSet::at(name));
        let guessed = match self.stores.files(&table)? {
            Some(files) if files.find().await?.is_some() => files.guess().await?,
            _ => return Err(unknown(&[])),
        };
        Ok(Some(Endpoint { shape: TableShape::portable(&guessed), table: guessed }))
    }

    async fn inputs(&self, reads: &Reads) -> Result<Option<Vec<Input>>> {
        let mut inputs = Vec::new();
        for source in &reads.sources {
            let (endpoint, writers) = match source {
                Source::Declared(address) => (self.endpoint(address).await?, self.graph.writers.get(address)),
                Source::Live { schema, name } => (self.undeclared(schema, name).await?, None),
            };
            let Some(mut endpoint) = endpoint else { return Ok(None) };
            if endpoint.table.address.kind == Kind::Topic {
                endpoint = broker::with_origin_columns(endpoint);
            }
            let shaping = self
                .graph
                .needed_by(&endpoint.table.address)
                .into_iter()
                .filter_map(|address| self.project.tables.get(address));
            let is_sensitive = shaping.flat_map(|table| &table.columns).any(|column| column.sensitive);
            let registered =
                writers.into_iter().flatten().filter(|writer| self.project.pipelines[*writer].is_registered());
            inputs.push(Input {
                members: vec![endpoint],
                is_fed: writers.is_some(),
                is_sensitive,
                registered_feeders: registered.cloned().collect(),
            });
        }
        Ok(Some(inputs))
    }

    pub async fn select(&self, reads: &Reads, bindings: &Bindings) -> Result<Option<Selection>> {
        if let Some(topic) = reads.declared().find(|address| address.kind == Kind::Topic) {
            return Err(Diagnostic::error(
                "Not a source",
                format!("{topic} has no end, so SQL cannot read it. Use a connector."),
            ));
        }
        let (Some(sql), Some(inputs)) = (&reads.sql, self.inputs(reads).await?) else { return Ok(None) };
        Selection::of_query(sql.clone(), bindings, inputs, &reads.bound).await.map(Some)
    }

    /// What a pipeline reads, or `None` if the shape of a source is not known.
    pub async fn selection(&self, pipeline: &Pipeline, target: Option<&Endpoint>) -> Result<Option<Selection>> {
        let Some(reads) = self.graph.reads.get(&pipeline.address) else { return Ok(None) };
        if reads.sql.is_some() {
            return self.select(reads, &pipeline.bindings()).await.map_err(|error| error.at(pipeline.site.of("query")));
        }
        let Some(mut inputs) = self.inputs(reads).await? else { return Ok(None) };
        for member in inputs.iter_mut().flat_map(|input| &mut input.members) {
            managed::retype_topic(self.project, pipeline, member);
        }
        let input = Input {
            is_fed: inputs.iter().any(|input| input.is_fed),
            is_sensitive: inputs.iter().any(|input| input.is_sensitive),
            registered_feeders: inputs.iter().flat_map(|input| input.registered_feeders.clone()).collect(),
            members: inputs.into_iter().flat_map(|input| input.members).collect(),
        };
        Selection::of_table(pipeline, input, target.filter(|target| !target.table.takes_any_columns)).await.map(Some)
    }

    pub fn reads_database(&self, pipeline: &Pipeline) -> bool {
        self.graph.tables_read_by(&pipeline.address).any(|table| self.project.tables[table].is_in_database())
    }
}
