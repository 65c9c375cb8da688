//! SQL over any schemas, planned and run by DataFusion.

mod errors;
mod exact;
mod extremes;
mod functions;
mod guards;
mod lineage;
mod localize;
mod predicate;
mod prepared;
mod provider;
mod row_program;
mod session;
mod spilling;
mod stages;
mod text;
mod unambiguous;
mod zone;

use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DataFusionError, TableReference, plan_err};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::context::{SQLOptions, SessionState};
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan};

pub use errors::explain;
pub use lineage::Lineage;
pub use provider::Feed;
pub use row_program::RowProgram;
pub use stages::Stage;
#[cfg(feature = "cluster")]
pub use stages::{Inflow, Share};
pub use text::{Sql, TableName, check_expression};

/// A name in this SQL, where it is then exact.
pub use crate::model::double_quote as quote;
use crate::model::{Bindings, ColumnShape, ColumnType, Diagnostic, Predicate, Result};

/// A table that a query may read.
#[derive(Clone, Debug)]
pub struct Relation {
    pub schema: String,
    pub name: String,
    pub columns: Vec<ColumnShape>,
    /// Text columns that exist when named, but are no part of `*`.
    pub hidden: Vec<&'static str>,
}

/// A column of a query's result.
#[derive(Clone, Debug)]
pub struct Output {
    /// `None` for an expression with no alias.
    pub name: Option<String>,
    /// The SQL that computes it, or else its name or position.
    pub label: String,
    pub data_type: DataType,
    /// The source column, if it passes through untouched.
    pub source: Option<ColumnShape>,
    pub lineage: Lineage,
}

#[derive(Clone)]
pub struct Query {
    session: SessionState,
    plan: LogicalPlan,
    /// Each relation's columns, with the types that they are read as.
    columns: Vec<Vec<ColumnShape>>,
    references: Vec<TableReference>,
    reads_the_clock: bool,
    share: Option<stages::Share>,
    pub outputs: Vec<Output>,
}

/// SQL cannot compute with decimals of unlimited size. Values beyond this type are rejected, not cut.
const COMPUTED_NUMERIC: ColumnType = ColumnType::Decimal { precision: 76, scale: 24 };

impl Query {
    /// `bound` gives, for each of [`Sql::tables`], its place in `relations`.
    pub async fn plan(sql: &Sql, bindings: &Bindings, relations: &[Relation], bound: &[usize]) -> Result<Self> {
        let prepared = sql.prepare(bindings, relations, bound)?;
        let read_as = |column: &ColumnShape| {
            let computed = column.column_type == ColumnType::Numeric && prepared.computes_with(&column.name);
            ColumnShape {
                column_type: if computed { COMPUTED_NUMERIC } else { column.column_type.carrier() },
                ..column.clone()
            }
        };
        let readable = |relation: &Relation| {
            let hidden = relation.hidden.iter().filter(|name| prepared.mentions(name));
            let hidden = hidden.map(|name| ColumnShape { name: (*name).to_owned(), ..ColumnShape::default() });
            relation.columns.iter().map(read_as).chain(hidden).collect::<Vec<_>>()
        };
        let columns: Vec<_> = relations.iter().map(readable).collect();
        let session = session::new(relations, &columns, bindings).map_err(explain)?;
        let planned = session.statement_to_plan(prepared.statement()).await.map_err(explain)?;
        let read_only = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
        read_only.verify_plan(&planned).map_err(explain)?;
        planned.apply_with_subqueries(refuse_as_of).map_err(explain)?;
        let plan = session.optimize(&planned).map_err(explain)?;

        let references: Vec<_> = relations.iter().map(|it| TableReference::partial(&*it.schema, &*it.name)).collect();
        let output = |(position, (qualifier, field)): (usize, (Option<&TableReference>, &FieldRef))| {
            let name = field.name();
            let relation = references.iter().position(|reference| Some(reference) == qualifier);
            let source =
                relation.and_then(|relation| relations[relation].columns.iter().find(|column| column.name == *name));
            let data_type = plan.schema().field(position).data_type().clone();
            let source = source.filter(|column| crate::cast::arrow_type(&column.column_type) == data_type).cloned();
            let name = Some(name.clone()).filter(|name| prepared.mentions(name));
            let label = prepared.label(position).or(name.clone()).unwrap_or_else(|| format!("column {}", position + 1));
            Output { name, label, data_type, source, lineage: Lineage::of(&planned, position, &references) }
        };
        let outputs = planned.schema().iter().enumerate().map(output).collect();
        let reads_the_clock = calls_the_clock(&planned).map_err(explain)?;
        Ok(Self { session, plan, columns, references, reads_the_clock, share: None, outputs })
    }

    /// What the SQL takes for the present.
    pub fn now(&self) -> Option<DateTime<Utc>> {
        self.session.execution_props().query_execution_start_time
    }

    /// Whether the SQL as written asks for the present date or time, which planning folds into a constant.
    pub fn reads_the_clock(&self) -> bool {
        self.reads_the_clock
    }

    /// What every row that the query uses from a relation satisfies.
    pub fn filters(&self, relation: usize) -> Vec<Predicate> {
        let mut scans = Vec::new();
        let visited = self.plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node
                && self.relation_of(scan) == Some(relation)
            {
                scans.push(predicate::translate_all(&scan.filters, &self.columns[relation]));
            }
            Ok(TreeNodeRecursion::Continue)
        });
        scans.pop().filter(|_| visited.is_ok() && scans.is_empty()).unwrap_or_default()
    }

    fn relation_of(&self, scan: &TableScan) -> Option<usize> {
        self.references.iter().position(|reference| *reference == scan.table_name)
    }

    /// The query as a function of single rows, if it only filters and projects one table.
    pub fn row_program(&self) -> Result<Option<RowProgram>> {
        RowProgram::of(self).map_err(explain)
    }

    pub async fn execute(&self, feed: Arc<dyn Feed>) -> Result<SendableRecordBatchStream> {
        match &self.share {
            Some(share) => share.execute(self, feed).await.map_err(explain),
            None => session::execute(&self.session, &self.plan, feed).await.map_err(explain),
        }
    }
}

/// Its comparisons escape the rewrites that keep values exact, and it cannot spill.
fn refuse_as_of(node: &LogicalPlan) -> Result<TreeNodeRecursion, DataFusionError> {
    match node {
        LogicalPlan::AsOfJoin(_) => plan_err!("ASOF JOIN is not supported. Use a join and row_number()"),
        _ => Ok(TreeNodeRecursion::Continue),
    }
}

fn calls_the_clock(plan: &LogicalPlan) -> Result<bool, DataFusionError> {
    // `current_timestamp` and `today` are aliases of these.
    let is_clock = |expr: &Expr| {
        Ok(matches!(expr, Expr::ScalarFunction(call) if ["now", "current_date", "current_time"].contains(&call.name())))
    };
    let search = plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| {
            Ok(if expr.exists(is_clock)? { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
        })
    });
    Ok(search? == TreeNodeRecursion::Stop)
}

/// Reads a condition over a table's columns as a predicate that stores can evaluate.
pub async fn predicate(condition: &str, bindings: &Bindings, columns: &[ColumnShape]) -> Result<Predicate> {
    check_expression(condition)?;
    let relation =
        Relation { schema: "target".into(), name: "row".into(), columns: columns.to_vec(), hidden: Vec::new() };
    let sql = Sql::parse(&format!("SELECT * FROM \"target\".\"row\" WHERE ({condition}\n)"))?;
    let query = Query::plan(&sql, bindings, &[relation], &vec![0; sql.tables().len()]).await?;
    let simple = match &query.plan {
        LogicalPlan::Filter(filter) => predicate::translate(&filter.predicate, &query.columns[0]),
        _ => None,
    };
    simple.ok_or_else(|| {
        let detail = "The condition must compare columns with constants of their own type, using =, <, >, BETWEEN, IN, IS NULL, AND, OR and NOT.";
        Diagnostic::error("Condition is too complex", detail)
    })
}
