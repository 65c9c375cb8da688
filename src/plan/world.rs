//! The tables that SQL can see, as they are or as they will be.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, stream};

use super::declare;
use super::graph::Graph;
use super::reads::Source;
use crate::model::{Address, Diagnostic, Diagnostics, Function, Kind, Project, Result, Table, TableShape};
use crate::stores::relational::Catalog;
use crate::stores::{Endpoint, Stores};

pub fn not_created(table: &Table) -> Diagnostic {
    if table.address.kind == Kind::Function {
        let version = Function::of(table).qualifier.map(|it| format!(" with the version or alias {it}"));
        let (name, version) = (&table.name, version.unwrap_or_default());
        let detail = format!("{} has no function {name}{version}. Create it, or correct the block.", table.schema);
        return Diagnostic::error("Function not found", detail).at(table.site.of("name"));
    }
    let detail = format!("{}.{} does not exist. `syncform apply` creates it.", table.schema.sql_name(), table.name);
    Diagnostic::error("Table not found", detail)
}

pub struct World<'a> {
    pub project: &'a Project,
    pub graph: Graph,
    pub stores: Arc<Stores>,
    /// A database that could not be read has none.
    pub catalogs: BTreeMap<Address, Catalog>,
    endpoints: BTreeMap<Address, Endpoint>,
    pub is_offline: bool,
}

impl<'a> World<'a> {
    pub fn new(project: &'a Project, graph: Graph, stores: &Arc<Stores>) -> Self {
        Self {
            project,
            graph,
            stores: Arc::clone(stores),
            catalogs: BTreeMap::new(),
            endpoints: BTreeMap::new(),
            is_offline: false,
        }
    }

    pub fn offline(project: &'a Project, graph: Graph, stores: &Arc<Stores>) -> Self {
        Self { is_offline: true, ..Self::new(project, graph, stores) }
    }

    /// The schemas and names of these tables, and of the undeclared ones that these pipelines read.
    pub fn names_used_by(&self, addresses: &BTreeSet<Address>) -> Vec<(Address, String)> {
        let tables = addresses.iter().filter(|address| address.kind.holds_rows()).cloned().map(Source::Declared);
        let read = addresses.iter().flat_map(|address| self.graph.sources(address)).cloned();
        tables.chain(read).filter_map(|source| self.name_of(&source)).collect()
    }

    pub fn name_of(&self, source: &Source) -> Option<(Address, String)> {
        match source {
            Source::Declared(address) => {
                self.project.tables.get(address).map(|table| (table.schema.clone(), table.name.clone()))
            }
            Source::Live { schema, name } => Some((schema.clone(), name.clone())),
        }
    }

    /// Reads these tables from their databases, each database in bulk.
    pub async fn observe(
        &mut self,
        names: impl IntoIterator<Item = (Address, String)>,
        parallelism: usize,
    ) -> Diagnostics {
        let mut wanted = BTreeMap::<_, BTreeSet<_>>::new();
        for (schema, name) in names {
            wanted.entry(schema).or_default().insert(name.to_lowercase());
        }
        let databases =
            wanted.iter().filter_map(|(schema, names)| Some((schema, names, self.stores.database(schema)?)));
        let reads = stream::iter(databases).map(|(schema, names, database)| async move {
            (schema, database.catalog(|name| names.contains(name)).await)
        });
        let mut problems = Diagnostics::default();
        for (schema, catalog) in reads.buffered(parallelism.max(1)).collect::<Vec<_>>().await {
            self.catalogs.extend(problems.keep(catalog).map(|catalog| (schema.clone(), catalog)));
        }
        problems
    }

    /// A database's table as it was observed.
    pub fn live(&self, table: &Table) -> Option<&TableShape> {
        self.catalogs.get(&table.schema)?.table(&table.name)
    }

    /// Says what shape a declared table has for the pipelines that use it.
    pub fn bind(&mut self, table: &Table, shape: TableShape) {
        self.endpoints.insert(table.address.clone(), declare::endpoint(table, shape));
    }

    /// Binds a table whose shape is not a database table's. Returns whether it is such a one.
    pub async fn bind_virtual(&mut self, table: &Table) -> Result<bool> {
        if let Some(service) = self.stores.service(&table.schema) {
            self.bind(table, service.inspect(table).await?.ok_or_else(|| not_created(table))?);
        } else if let (Some(sql), Some(database)) = (&table.sql, self.stores.database(&table.schema)) {
            if self.catalogs.contains_key(&table.schema) {
                let shape = database.query_shape(table, sql).await?;
                declare::check_mapping(table, &shape, None).0.into_iter().next().map_or(Ok(()), Err)?;
                self.bind(table, shape);
            }
        } else if !table.is_in_database()
            && let Some(derived) = self.derive(table).await?
        {
            self.bind(&derived, TableShape::portable(&derived));
        }
        Ok(table.sql.is_some() || !table.is_in_database())
    }

    /// `None` if the table's shape is not known, for a reason that has been reported or is no fault.
    pub async fn endpoint(&self, address: &Address) -> Result<Option<Endpoint>> {
        let table = &self.project.tables[address];
        let shape = match &table.files {
            _ if self.endpoints.contains_key(address) => return Ok(self.endpoints.get(address).cloned()),
            _ if table.in_service => None,
            _ if !table.is_in_database() && !table.columns.is_empty() => Some(TableShape::portable(table)),
            Some(_) if !self.is_offline && self.graph.shaper(self.project, table).is_none() => {
                match self.stores.files(table)? {
                    Some(files) => Some(files.shape().await?),
                    None => None,
                }
            }
            _ => None,
        };
        Ok(shape.map(|shape| Endpoint { table: table.clone(), shape }))
    }
}
