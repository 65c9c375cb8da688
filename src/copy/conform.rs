//! Converts a query's rows to the target's types, and takes out those that would not arrive exact.

use std::collections::BTreeMap;

use datafusion::arrow::array::{Array, BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;

use super::reader::{Member, Produced};
use super::{Job, readings};
use crate::cast::{self, Rules};
use crate::model::{ColumnShape, Predicate, Result};
use crate::stores::{Fault, Refusal, Sink, Stores, values};

pub struct Conformer {
    columns: Vec<ColumnShape>,
    /// For each column, by the member that the rows come from. A whole query's rows have the one set.
    rules: Vec<Vec<Rules>>,
    slice: Option<Predicate>,
}

impl Conformer {
    pub fn new(job: &Job, members: &[Member], stores: &Stores) -> Result<Self> {
        let members: Vec<_> = members.iter().collect();
        let groups = if job.selection.program.is_some() { members.chunks(1).collect() } else { vec![&members[..]] };
        let rules = groups.into_iter().map(|group| readings::rules(job, group, stores)).collect::<Result<_>>()?;
        Ok(Self { columns: job.delivery.columns.clone(), rules, slice: job.delivery.slice.clone() })
    }

    pub fn conform(&self, mut produced: Produced, sink: &dyn Sink) -> Result<Produced, Fault> {
        let Some(input) = produced.batch.take() else { return Ok(produced) };
        let (mut columns, mut refusals) = (Vec::new(), Vec::new());
        for ((column, rules), values) in self.columns.iter().zip(&self.rules[produced.member]).zip(input.columns()) {
            let refusal = |row, reason| Refusal { row, column: Some(column.name.clone()), reason };
            let converted = cast::convert(values, &column.column_type, rules)?;
            refusals.extend(converted.bad.into_iter().map(|bad| refusal(bad.row, bad.reason)));
            if column.not_null && converted.array.null_count() > 0 {
                let nulls = (0..values.len()).filter(|row| converted.array.is_null(*row));
                refusals
                    .extend(nulls.map(|row| refusal(row, "the value is NULL, and the column needs one".to_owned())));
            }
            columns.push((column.name.as_str(), converted.array));
        }
        let batch = values::batch(columns, input.num_rows());
        refusals.extend(sink.refuse(&batch));
        if let Some(slice) = &self.slice {
            let outside = values::satisfying(slice, &batch).into_iter().enumerate().filter(|(_, inside)| !inside);
            let column = slice.columns().first().map(|name| (*name).to_owned());
            refusals.extend(outside.map(|(row, _)| Refusal {
                row,
                column: column.clone(),
                reason: "the row is outside `replace_where`".to_owned(),
            }));
        }
        Ok(without(produced, batch, refusals))
    }
}

/// Turns the refused rows into rejects, one for each row, and keeps the rest.
fn without(mut produced: Produced, batch: RecordBatch, refusals: Vec<Refusal>) -> Produced {
    if refusals.is_empty() {
        return Produced { batch: Some(batch), ..produced };
    }
    let first_of_each_row: BTreeMap<_, _> = refusals.into_iter().rev().map(|refusal| (refusal.row, refusal)).collect();
    let keep: Vec<_> = (0..batch.num_rows()).map(|row| !first_of_each_row.contains_key(&row)).collect();
    let rejects: Vec<_> = first_of_each_row.into_values().map(|refusal| produced.reject(refusal)).collect();
    produced.rejects.extend(rejects);
    produced.rows = produced.rows.iter().zip(&keep).filter(|(_, keep)| **keep).map(|(row, _)| *row).collect();
    Produced {
        batch: Some(filter_record_batch(&batch, &BooleanArray::from(keep)).expect("the mask has the batch's length")),
        ..produced
    }
}
