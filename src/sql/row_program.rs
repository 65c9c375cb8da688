//! A query that only filters and projects, run a batch at a time so that each row keeps its origin.

use std::sync::Arc;

use datafusion::arrow::array::{Array, RecordBatch};
use datafusion::arrow::compute::{concat_batches, filter_record_batch, prep_null_mask_filter};
use datafusion::common::Result;
use datafusion::common::cast::as_boolean_array;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_expr::PhysicalExpr;

use super::errors::reason;
use super::{Query, provider};
use crate::stores::{ReadRequest, values};

pub struct RowProgram {
    pub request: ReadRequest,
    steps: Vec<Step>,
}

enum Step {
    Filter(Arc<dyn PhysicalExpr>),
    Project(Vec<Arc<dyn PhysicalExpr>>),
}

#[derive(Default)]
pub struct Computed {
    /// `None` if no row could be computed.
    pub batch: Option<RecordBatch>,
    /// For each row of `batch`, its place in the input.
    pub rows: Vec<u32>,
    /// Input rows on which an expression failed, with the output that did, if known, and why.
    pub failures: Vec<(usize, Option<usize>, String)>,
}

impl RowProgram {
    pub(super) fn of(query: &Query) -> Result<Option<Self>> {
        let (mut node, mut steps) = (&query.plan, Vec::new());
        loop {
            let has_subquery = |expr: &Expr| {
                expr.exists(|it| Ok(matches!(it, Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_))))
            };
            if node.expressions().iter().any(|expr| has_subquery(expr).unwrap_or(true)) {
                return Ok(None);
            }
            let compile =
                |expr: &Expr, input: &LogicalPlan| query.session.create_physical_expr(expr.clone(), input.schema());
            node = match node {
                LogicalPlan::SubqueryAlias(alias) => &alias.input,
                LogicalPlan::Filter(filter) => {
                    steps.insert(0, Step::Filter(compile(&filter.predicate, &filter.input)?));
                    &filter.input
                }
                LogicalPlan::Projection(projection) => {
                    steps.insert(
                        0,
                        Step::Project(
                            projection
                                .expr
                                .iter()
                                .map(|expr| compile(expr, &projection.input))
                                .collect::<Result<_>>()?,
                        ),
                    );
                    &projection.input
                }
                LogicalPlan::TableScan(scan) if scan.fetch.is_none() => {
                    let program = |relation: usize| {
                        let request = provider::request(
                            &query.columns[relation],
                            scan.projection.as_deref(),
                            &scan.filters,
                            None,
                        );
                        Self { request, steps }
                    };
                    return Ok(query.relation_of(scan).map(program));
                }
                _ => return Ok(None),
            };
        }
    }

    /// Where an expression fails, halves the batch until the rows are found, or more than `tolerated` are.
    pub fn run(&self, input: &RecordBatch, tolerated: u64) -> Computed {
        let (mut computed, mut batches, mut parts) = (Computed::default(), Vec::new(), vec![(0, input.num_rows())]);
        while let Some((start, length)) = parts.pop().filter(|_| computed.failures.len() as u64 <= tolerated) {
            match self.run_whole(input.slice(start, length), (start as u32..(start + length) as u32).collect()) {
                Ok((batch, rows)) => {
                    batches.push(batch);
                    computed.rows.extend(rows);
                }
                Err(_) if length == 0 => {}
                Err((output, reason)) if length == 1 => computed.failures.push((start, output, reason)),
                Err(_) => parts.extend([(start + length / 2, length - length / 2), (start, length / 2)]),
            }
        }
        computed.batch = match &batches[..] {
            [] | [_] => batches.pop(),
            [first, ..] => Some(concat_batches(first.schema_ref(), &batches).expect("the parts have one schema")),
        };
        computed
    }

    fn run_whole(
        &self,
        mut batch: RecordBatch,
        mut rows: Vec<u32>,
    ) -> Result<(RecordBatch, Vec<u32>), (Option<usize>, String)> {
        for (position, step) in self.steps.iter().enumerate() {
            let evaluate = |expr: &Arc<dyn PhysicalExpr>| expr.evaluate(&batch)?.into_array(batch.num_rows());
            batch = match step {
                Step::Filter(condition) => {
                    let filter = || {
                        let truth = as_boolean_array(&evaluate(condition)?)?.clone();
                        let keep = if truth.null_count() > 0 { prep_null_mask_filter(&truth) } else { truth };
                        Ok((
                            filter_record_batch(&batch, &keep)?,
                            keep.values().set_indices().map(|row| rows[row]).collect(),
                        ))
                    };
                    let (kept, kept_rows) = filter().map_err(|error| (None, reason(&error)))?;
                    rows = kept_rows;
                    kept
                }
                Step::Project(exprs) => {
                    let is_last = position + 1 == self.steps.len();
                    let column = |(output, expr)| {
                        evaluate(expr)
                            .map(|array| ("", array))
                            .map_err(|error| (is_last.then_some(output), reason(&error)))
                    };
                    values::batch(
                        exprs.iter().enumerate().map(column).collect::<Result<Vec<_>, _>>()?,
                        batch.num_rows(),
                    )
                }
            };
        }
        Ok((batch, rows))
    }
}
