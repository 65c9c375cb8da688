//! Judges the rows of a batch by a predicate.

use datafusion::arrow::array::{BooleanArray, RecordBatch, Scalar};
use datafusion::arrow::compute::kernels::{boolean, cmp};
use datafusion::arrow::error::ArrowError;

use super::parse;
use crate::cast::{self, Rules};
use crate::model::{Comparison, Predicate};

/// Whether each row satisfies the predicate, whose columns the batch must have.
pub fn satisfying(predicate: &Predicate, batch: &RecordBatch) -> Vec<bool> {
    let truth = evaluate(predicate, batch).expect("a predicate's values have their columns' types");
    truth.iter().map(|value| value == Some(true)).collect()
}

fn evaluate(predicate: &Predicate, batch: &RecordBatch) -> Result<BooleanArray, ArrowError> {
    let column = |name: &str| batch.schema_ref().index_of(name).map(|index| batch.column(index));
    let fold = |parts: &[Predicate], start: bool, combine: fn(&BooleanArray, &BooleanArray) -> _| {
        let start = BooleanArray::from(vec![start; batch.num_rows()]);
        parts.iter().try_fold(start, |so_far, part| combine(&so_far, &evaluate(part, batch)?))
    };
    match predicate {
        Predicate::IsNull(name) => boolean::is_null(column(name)?),
        Predicate::Not(inner) => boolean::not(&evaluate(inner, batch)?),
        Predicate::All(parts) => fold(parts, true, boolean::and_kleene),
        Predicate::Any(parts) => fold(parts, false, boolean::or_kleene),
        Predicate::Compare { column: name, comparison, value } => {
            let values = column(name)?;
            let column_type = cast::column_type(values.data_type()).unwrap_or_default();
            let value = Scalar::new(parse(value, &column_type, &Rules::default()).map_err(ArrowError::ParseError)?);
            match comparison {
                Comparison::Equal => cmp::eq(values, &value),
                Comparison::Less => cmp::lt(values, &value),
                Comparison::AtMost => cmp::lt_eq(values, &value),
                Comparison::Greater => cmp::gt(values, &value),
                Comparison::AtLeast => cmp::gt_eq(values, &value),
            }
        }
    }
}
