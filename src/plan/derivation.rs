//! The columns and key of a table that declares none.

use super::world::World;
use crate::model::{Column, ColumnShape, ColumnType, Diagnostic, Result, Table, did_you_mean};

impl World<'_> {
    /// The table with the columns of the pipeline that fills it, if it declares none and there is one.
    pub async fn derive(&self, table: &Table) -> Result<Option<Table>> {
        let Some(pipeline) = self.graph.shaper(self.project, table) else { return Ok(None) };
        let Some(selection) = self.selection(pipeline, None).await? else { return Ok(None) };
        let (columns, source_key) = selection.derived_columns(pipeline)?;
        let (database, service) = (self.stores.database(&table.schema), self.stores.service(&table.schema));
        let primary_key = if table.primary_key.is_empty() && (database.is_some() || service.is_some()) {
            source_key
        } else {
            table.primary_key.clone()
        };
        let keys = || table.indexes.iter().map(|index| &index.columns).chain([&primary_key]);
        let schemas = selection.members().map(|member| &self.project.schemas[&member.table.schema]);
        let reads_zero_as_null =
            schemas.filter_map(|schema| schema.store.server()).any(|server| server.zero_dates_as_null);
        let declared = |column: &ColumnShape| {
            let is_date = matches!(
                column.column_type,
                ColumnType::Date | ColumnType::DateTime { .. } | ColumnType::Instant { .. }
            );
            let key_columns = keys().filter(|key| key.contains(&column.name)).map(Vec::len).max().unwrap_or(0);
            let typed = match (database, &service) {
                (Some(database), _) => database.dialect.holding(&column.column_type, key_columns),
                (_, Some(service)) => service.holding(&column.column_type),
                (None, None) => Column { type_name: column.column_type.portable_name(), ..Column::default() },
            };
            Column {
                name: column.name.clone(),
                nullable: (column.not_null && !(is_date && reads_zero_as_null)).then_some(false),
                site: table.site.clone(),
                ..typed
            }
        };
        let mut derived = Table { columns: columns.iter().map(declared).collect(), primary_key, ..table.clone() };
        service.iter().for_each(|service| service.adapt(&mut derived));
        let indexed = derived.indexes.iter().flat_map(|index| &index.columns).chain(&derived.primary_key);
        if let Some(unknown) = indexed.chain(derived.partition_columns()).find(|name| derived.column(name).is_none()) {
            let nearest = did_you_mean(unknown, derived.columns.iter().map(|column| &column.name));
            let detail = format!(
                "{} takes its columns from {}, which has no \"{unknown}\".{nearest}",
                table.address, pipeline.address
            );
            return Err(Diagnostic::error("Unknown column", detail).at(table.site.block.clone()));
        }
        Ok(Some(derived))
    }
}
