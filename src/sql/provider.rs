//! Lets DataFusion read Syncform's sources.

use std::fmt;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::stream::BoxStream;

use super::predicate;
use crate::cast;
use crate::model::ColumnShape;
use crate::stores::ReadRequest;

/// Supplies the rows of a running query's relations.
pub trait Feed: Send + Sync {
    fn rows(&self, relation: usize, request: ReadRequest) -> BoxStream<'static, Result<RecordBatch>>;
}

pub struct FeedSlot {
    feed: Arc<dyn Feed>,
    /// How many partitions a scan claims to have.
    pub partitions: usize,
    /// Each scan's own schema, which outlives the optimizer's rewrites, and its relation.
    scans: Mutex<Vec<(SchemaRef, usize)>>,
}

impl FeedSlot {
    pub fn new(feed: Arc<dyn Feed>, partitions: usize) -> Self {
        Self { feed, partitions, scans: Mutex::default() }
    }

    pub fn relation_of(&self, scan: &StreamingTableExec) -> Option<usize> {
        let scans = self.scans.lock().expect("no holder panics");
        scans.iter().find(|(schema, _)| Arc::ptr_eq(schema, scan.partition_schema())).map(|(_, relation)| *relation)
    }
}

#[derive(Debug)]
pub struct SourceTable {
    relation: usize,
    columns: Vec<ColumnShape>,
    schema: SchemaRef,
}

impl SourceTable {
    pub fn new(relation: usize, columns: &[ColumnShape]) -> Self {
        Self { relation, columns: columns.to_vec(), schema: arrow_schema(columns) }
    }
}

fn arrow_schema(columns: &[ColumnShape]) -> SchemaRef {
    let field = |column: &ColumnShape| Field::new(&column.name, cast::arrow_type(&column.column_type), true);
    Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
}

pub fn request(
    columns: &[ColumnShape],
    projection: Option<&[usize]>,
    filters: &[Expr],
    limit: Option<usize>,
) -> ReadRequest {
    let projected = projection
        .map_or_else(|| columns.to_vec(), |indices| indices.iter().map(|index| columns[*index].clone()).collect());
    let limit = limit.filter(|_| filters.is_empty());
    ReadRequest {
        columns: projected,
        filters: predicate::translate_all(filters, columns),
        limit,
        ..ReadRequest::default()
    }
}

#[async_trait]
impl TableProvider for SourceTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let slot = session
            .config()
            .get_extension::<FeedSlot>()
            .ok_or_else(|| internal_datafusion_err!("the query has no feed"))?;
        let request = request(&self.columns, projection, filters, limit);
        let schema = arrow_schema(&request.columns);
        slot.scans.lock().expect("no holder panics").push((schema.clone(), self.relation));
        let (feed, relation) = (Arc::clone(&slot.feed), self.relation);
        let partitions = vec![Rows::partition(&schema, move || feed.rows(relation, request.clone())); slot.partitions];
        Ok(Arc::new(StreamingTableExec::try_new(schema, partitions, None, [], false, limit)?))
    }
}

/// A partition whose rows come from a function.
pub struct Rows {
    schema: SchemaRef,
    start: Box<dyn Fn() -> BoxStream<'static, Result<RecordBatch>> + Send + Sync>,
}

impl Rows {
    pub fn partition(
        schema: &SchemaRef,
        start: impl Fn() -> BoxStream<'static, Result<RecordBatch>> + Send + Sync + 'static,
    ) -> Arc<dyn PartitionStream> {
        Arc::new(Self { schema: Arc::clone(schema), start: Box::new(start) })
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Rows")
    }
}

impl PartitionStream for Rows {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), (self.start)()))
    }
}
