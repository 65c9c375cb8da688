//! Adds to a source's rows what the source knows nothing of: the table's name, and the cursor's window.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, StringArray};
use datafusion::arrow::compute::filter_record_batch;

use super::reader::{Member, Part, Produced};
use super::selection::TABLE_COLUMN;
use crate::model::{ColumnShape, Comparison, Predicate};
use crate::stores::{ReadRequest, Rows, values};

pub struct Shaping {
    request: Arc<ReadRequest>,
    member: usize,
    table_name: String,
    window: Option<Predicate>,
}

impl Shaping {
    pub fn new(member: &Member, part: &Part, request: &Arc<ReadRequest>) -> Self {
        Self {
            request: Arc::clone(request),
            member: part.member,
            table_name: member.endpoint.label(),
            window: part.window(),
        }
    }

    pub fn source_request(member: &Member, part: &Part, request: &Arc<ReadRequest>) -> Arc<ReadRequest> {
        let (shape, mut request) = (&member.endpoint.shape, Arc::clone(request));
        let is_added = |column: &ColumnShape| column.name == TABLE_COLUMN && shape.column(TABLE_COLUMN).is_none();
        if request.columns.iter().any(is_added) {
            Arc::make_mut(&mut request).columns.retain(|column| !is_added(column));
        }
        if let Some(((cursor, _), window)) = part.from.as_ref().zip(part.window()) {
            let request = Arc::make_mut(&mut request);
            request.filters.push(window);
            if !request.columns.iter().any(|column| column.name == *cursor) {
                request.columns.extend(shape.column(cursor).cloned());
            }
        }
        request
    }

    pub fn produce(&self, part: usize, source: Rows) -> Produced {
        let Rows { mut batch, origins, rejects, empty_rows, bytes } = source;
        let mut rows: Vec<_> = (0..batch.num_rows() as u32).collect();
        if let Some(window) = &self.window {
            let inside = values::satisfying(window, &batch);
            rows.retain(|row| inside[*row as usize]);
            batch = filter_record_batch(&batch, &BooleanArray::from(inside)).expect("the mask has the batch's length");
        }
        let table_names = |_: &str| Arc::new(StringArray::from(vec![self.table_name.as_str(); rows.len()])) as ArrayRef;
        let batch = values::with_columns(batch, &self.request.columns, table_names);
        Produced {
            part: Some(part),
            member: self.member,
            read: (rows.len() + rejects.len()) as u64,
            batch: Some(batch),
            origins,
            rows,
            rejects,
            empty_rows,
            bytes,
        }
    }
}

impl Part {
    fn window(&self) -> Option<Predicate> {
        let (column, value) = self.from.clone()?;
        let recent = Predicate::Compare { column: column.clone(), comparison: Comparison::AtLeast, value };
        Some(Predicate::Any(vec![recent, Predicate::IsNull(column)]))
    }
}
