//! Divides a query into stages that exchange rows by key, so that several machines can share its joins and aggregates.
//!
//! Every machine plans the query for itself and comes to the same stages, so no expression has to travel.
//! What is left above them is the last stage, which runs in one place.

mod eligible;
mod stage;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result, internal_datafusion_err};
use datafusion::datasource::provider_as_source;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use futures::stream::{self, BoxStream, StreamExt};

use super::provider::{Feed, FeedSlot, Rows};
use super::{Query, explain, session};
use crate::model;
use crate::stores::ReadRequest;
pub use stage::Stage;

/// Gives, each time it is called, the rows that a stage has sent here.
pub type Inflow = Arc<dyn Fn() -> BoxStream<'static, Result<RecordBatch>> + Send + Sync>;

/// One machine's piece of a query.
#[derive(Clone)]
pub struct Share {
    /// `None` for the last.
    pub stage: Option<usize>,
    /// One for each of that stage's inputs.
    pub inflows: Vec<Inflow>,
}

impl Query {
    /// The stages that feed the last. None, if the query has nothing to share or depends on the order of its rows.
    pub async fn stages(&self) -> model::Result<Vec<Stage>> {
        let branches = self.branches(Arc::new(NoRows)).await.map_err(explain)?;
        Ok(branches.into_iter().map(|(_, stage)| stage).collect())
    }

    /// The query whose result is what one share sends on.
    #[cfg(feature = "cluster")]
    pub fn for_share(&self, share: Share) -> Self {
        Self { share: Some(share), ..self.clone() }
    }

    /// The largest branches of the plan that can be divided, from left to right.
    async fn branches(&self, feed: Arc<dyn Feed>) -> Result<Vec<(&LogicalPlan, Stage)>> {
        if eligible::depends_on_order(&self.plan)? {
            return Ok(Vec::new());
        }
        // Any number above one makes DataFusion plan the exchanges.
        let slot = Arc::new(FeedSlot::new(feed, 2));
        let session = session::fed(&self.session, &slot);
        let (mut branches, mut unvisited, mut count) = (Vec::new(), vec![&self.plan], 0);
        while let Some(node) = unvisited.pop() {
            let plan = match eligible::is_worth_dividing(node)? {
                // What cannot be planned in partitions is left to the last stage.
                true => DefaultPhysicalPlanner::default().create_physical_plan(node, &session).await.ok(),
                false => None,
            };
            match plan.and_then(|plan| Stage::cut(plan, &slot, &mut count)) {
                Some(stage) => branches.push((node, stage)),
                None => unvisited.extend(node.inputs().into_iter().rev()),
            }
        }
        Ok(branches)
    }
}

impl Share {
    pub(super) async fn execute(&self, query: &Query, feed: Arc<dyn Feed>) -> Result<SendableRecordBatchStream> {
        let branches = query.branches(Arc::clone(&feed)).await?;
        if let Some(number) = self.stage {
            let stage = branches.iter().flat_map(|(_, root)| root.and_inputs()).find(|stage| stage.number == number);
            let stage = stage.ok_or_else(|| internal_datafusion_err!("the query has no stage {number}"))?;
            return stage.execute(&self.inflows, query.session.task_ctx());
        }
        session::execute(&query.session, &self.above(&query.plan, &branches)?, feed).await
    }

    /// The last stage: the plan, with an inflow in place of each branch.
    fn above(&self, plan: &LogicalPlan, branches: &[(&LogicalPlan, Stage)]) -> Result<LogicalPlan> {
        let mut branches = branches.iter().map(|(branch, _)| *branch).zip(&self.inflows).peekable();
        let rest = plan.clone().transform_down(|node| {
            Ok(match branches.next_if(|(branch, _)| **branch == node) {
                Some((_, inflow)) => Transformed::new(in_place_of(&node, inflow)?, true, TreeNodeRecursion::Jump),
                None => Transformed::no(node),
            })
        });
        Ok(rest?.data)
    }
}

/// A plan with the columns of `branch`, which reads what the branch has computed elsewhere.
fn in_place_of(branch: &LogicalPlan, inflow: &Inflow) -> Result<LogicalPlan> {
    let schema = Arc::new(stage::unnamed(branch.schema().as_arrow()));
    let (inflow, own) = (Arc::clone(inflow), Arc::clone(&schema));
    let gathered = Rows::partition(&schema, move || stage::received(&inflow, &own).boxed());
    let table = StreamingTable::try_new(Arc::clone(&schema), vec![gathered])?;
    let scan = LogicalPlanBuilder::scan("gathered", provider_as_source(Arc::new(table)), None)?.build()?;
    let columns = branch.schema().iter().zip(schema.fields()).map(|((qualifier, named), unnamed)| {
        Expr::Column(Column::from_name(unnamed.name())).alias_qualified(qualifier.cloned(), named.name())
    });
    Projection::try_new_with_schema(columns.collect(), scan.into(), Arc::clone(branch.schema()))
        .map(LogicalPlan::Projection)
}

/// For stages that are only looked at.
struct NoRows;

impl Feed for NoRows {
    fn rows(&self, _: usize, _: ReadRequest) -> BoxStream<'static, Result<RecordBatch>> {
        stream::empty().boxed()
    }
}
