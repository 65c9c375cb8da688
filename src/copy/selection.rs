//! What a pipeline or a query reads and computes, planned over its tables.

use std::sync::Arc;

use super::pairing;
use crate::cast;
use crate::model::{self, Address, Bindings, ColumnShape, ColumnType, Diagnostic, Pipeline, Result, did_you_mean};
use crate::sql::{self, Query, Relation, RowProgram, Sql};
use crate::stores::Endpoint;
use crate::stores::oss::FILE_COLUMN;

/// The source column that holds the name of each row's table.
pub const TABLE_COLUMN: &str = "_table";

/// What SQL sees as one table: one, or several like ones.
#[derive(Clone, Debug)]
pub struct Input {
    pub members: Vec<Endpoint>,
    /// Another pipeline of the project writes it.
    pub is_fed: bool,
    /// It has sensitive columns, or takes its columns from a table that has.
    pub is_sensitive: bool,
    /// The registered pipelines among those. Their runs make no other pipeline due.
    pub registered_feeders: Vec<Address>,
}

impl Input {
    fn relation(&self) -> Result<Relation> {
        let first = &self.members[0];
        let mut columns = first.shape.columns.clone();
        for other in &self.members[1..] {
            let like = |column: &ColumnShape| {
                let same_type = |theirs: &ColumnShape| theirs.column_type.carrier() == column.column_type.carrier();
                other.shape.column(&column.name).is_some_and(same_type)
            };
            let unlike = first.mapped_columns().into_iter().find(|column| !like(column));
            let extra = other.mapped_columns().into_iter().find(|column| first.shape.column(&column.name).is_none());
            if let Some(column) = unlike.or(extra) {
                let detail = format!(
                    "{} and {} differ in the column {}. Tables in one `from` must have the same columns and types.",
                    first.label(),
                    other.label(),
                    column.name
                );
                return Err(Diagnostic::error("Source tables are not alike", detail));
            }
            columns.retain(like);
        }
        let has_files = self.members.iter().all(|member| member.table.files.is_some());
        let hidden = [TABLE_COLUMN].into_iter().chain(has_files.then_some(FILE_COLUMN));
        let hidden = hidden.filter(|name| first.shape.column(name).is_none()).collect();
        Ok(Relation { schema: first.table.schema.sql_name(), name: first.table.name.clone(), columns, hidden })
    }
}

/// A query, planned over its inputs.
#[derive(Clone)]
pub struct Selection {
    pub inputs: Vec<Input>,
    pub query: Arc<Query>,
    /// Set if each row of the result comes from one row of one input.
    pub program: Option<Arc<RowProgram>>,
    pub(super) sql: Sql,
}

impl Selection {
    /// `bound` gives, for each table that the SQL names, its place in `inputs`.
    pub async fn of_query(sql: Sql, bindings: &Bindings, inputs: Vec<Input>, bound: &[usize]) -> Result<Self> {
        let relations = inputs.iter().map(Input::relation).collect::<Result<Vec<_>>>()?;
        let query = Query::plan(&sql, bindings, &relations, bound).await?;
        Ok(Self { inputs, program: query.row_program()?.map(Arc::new), query: Arc::new(query), sql })
    }

    /// A pipeline's `from`, `columns` and `where`. With a target, only what it has a column for is read.
    pub async fn of_table(pipeline: &Pipeline, input: Input, target: Option<&Endpoint>) -> Result<Self> {
        let model::Input::Table { columns, exclude_columns, filter, .. } = &pipeline.input else {
            unreachable!("the caller has matched it")
        };
        let (site, source) = (&pipeline.site, input.members[0].clone());
        let source_names = || source.shape.columns.iter().map(|column| column.name.as_str());
        if let Some(unknown) = exclude_columns.iter().find(|name| pairing::find(source_names(), name).is_none()) {
            let detail =
                format!("{} has no column \"{unknown}\".{}", source.label(), did_you_mean(unknown, source_names()));
            return Err(Diagnostic::error("Unknown column", detail).at(site.of("exclude_columns")));
        }
        let named_in = |names: &mut dyn Iterator<Item = &String>, name: &str| {
            pairing::find(names.map(String::as_str), name).is_some()
        };
        let mut items = Vec::new();
        let mut computed: Vec<_> = columns.iter().collect();
        for column in source.mapped_columns() {
            let writable = target.is_none_or(|target| {
                named_in(
                    &mut target.mapped_columns().into_iter().filter(|it| !it.generated).map(|it| &it.name),
                    &column.name,
                )
            });
            match computed.iter().position(|(name, _)| name.to_lowercase() == column.name.to_lowercase()) {
                Some(position) => items.push(computed_item(computed.remove(position))),
                None if writable && !named_in(&mut exclude_columns.iter(), &column.name) => {
                    items.push(sql::quote(&column.name))
                }
                None => {}
            }
        }
        items.extend(computed.into_iter().map(computed_item));
        if let (true, Some(target)) = (items.is_empty(), target) {
            let detail = format!(
                "{} and {} have no column name in common. Pair them with `columns = {{ target = \"source\" }}`.",
                source.label(),
                target.label()
            );
            return Err(Diagnostic::error("Nothing to copy", detail).at(site.of("from")));
        }
        columns
            .values()
            .try_for_each(|expression| sql::check_expression(expression))
            .map_err(|error| error.at(site.of("columns")))?;
        filter
            .iter()
            .try_for_each(|condition| sql::check_expression(condition))
            .map_err(|error| error.at(site.of("where")))?;
        input.relation().map_err(|error| error.at(site.of("from")))?;

        let table = format!("{}.{}", sql::quote(&source.table.schema.sql_name()), sql::quote(&source.table.name));
        let unfiltered = format!("SELECT {} FROM {table}", items.join(", "));
        let filtered =
            filter.as_ref().map_or(unfiltered.clone(), |condition| format!("{unfiltered} WHERE ({condition}\n)"));
        match Self::of_single_table(&filtered, pipeline, &input).await {
            Ok(selection) => Ok(selection),
            Err(error) => {
                let columns_are_good =
                    filter.is_some() && Self::of_single_table(&unfiltered, pipeline, &input).await.is_ok();
                Err(error.at(site.of(if columns_are_good { "where" } else { "columns" })))
            }
        }
    }

    async fn of_single_table(text: &str, pipeline: &Pipeline, input: &Input) -> Result<Self> {
        let sql = Sql::parse(text)?;
        if sql.tables().len() > 1 {
            return Err(Diagnostic::error(
                "Invalid SQL",
                "`columns` and `where` see only the `from` table. To use others, write a `query`.",
            ));
        }
        Self::of_query(sql, &pipeline.bindings(), vec![input.clone()], &[0]).await
    }

    pub fn is_sensitive(&self) -> bool {
        self.inputs.iter().any(|input| input.is_sensitive)
    }

    pub fn members(&self) -> impl Iterator<Item = &Endpoint> {
        self.inputs.iter().flat_map(|input| &input.members)
    }
}

fn computed_item((name, expression): (&String, &String)) -> String {
    let is_name = expression.chars().all(|c| c.is_alphanumeric() || c == '_');
    format!("{} AS {}", if is_name { expression.clone() } else { format!("({expression}\n)") }, sql::quote(name))
}

impl Selection {
    /// The columns of a table that holds every value of the result, and its key if the source's carries over.
    pub fn derived_columns(&self, pipeline: &Pipeline) -> Result<(Vec<ColumnShape>, Vec<String>)> {
        let given = if let model::Input::Query { to_columns, .. } = &pipeline.input { &to_columns[..] } else { &[] };
        let only_source = self
            .program
            .as_ref()
            .map(|_| &self.inputs[0].members[..])
            .and_then(|members| members.first().filter(|_| members.len() == 1));
        let column = |(position, output): (usize, &sql::Output)| {
            let (Some(name), Some(own_type)) =
                (given.get(position).or(output.name.as_ref()), cast::column_type(&output.data_type))
            else {
                let detail = format!(
                    "The target takes its columns from this pipeline, but `{}` has no name or no storable type. Add `AS name`, or `to_columns`.",
                    output.label
                );
                return Err(Diagnostic::error("Column has no name", detail).at(pipeline.site.of("query")));
            };
            let source = output
                .source
                .as_ref()
                .filter(|_| self.inputs.iter().all(|input| input.members.len() == 1) || own_type != ColumnType::STRING);
            let not_null = only_source.is_some() && source.is_some_and(|source| source.not_null);
            Ok(ColumnShape {
                name: name.clone(),
                column_type: source.map_or(own_type, |source| source.column_type.clone()),
                not_null,
                ..ColumnShape::default()
            })
        };
        let columns = self.query.outputs.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?;
        let carried = |name: &String| {
            let position = self
                .query
                .outputs
                .iter()
                .position(|output| output.source.as_ref().is_some_and(|source| source.name == *name))?;
            Some(columns[position].name.clone())
        };
        let key = only_source.and_then(|source| source.shape.primary_key.iter().map(carried).collect());
        Ok((columns, key.unwrap_or_default()))
    }
}
