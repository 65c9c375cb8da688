//! What reading `parquet` and `orc` have in common.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use datafusion::arrow::array::{Array, RecordBatch};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::error::ArrowError;

use super::chunk::Job;
use super::rows::{NULL_REASON, Rows, Source};
use super::{CHUNK_BYTES, Chunk, Chunks, Field, RandomAccess, names};
use crate::cast::{self, Rules};
use crate::model::{ColumnType, Diagnostic, Result};

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;
pub type LibraryResult<T> = Result<T, Box<dyn Error>>;

/// A file whose footer has been read.
pub trait Columnar: Sized {
    const NAME: &str;

    fn open(file: Arc<dyn RandomAccess>) -> LibraryResult<Self>;
    fn columns(&self) -> Vec<StoredColumn>;
    fn row_count(&self) -> u64;
    /// `wanted` is sorted and has no repeats.
    fn batches(self, wanted: &[usize]) -> LibraryResult<Batches>;
}

pub struct StoredColumn {
    pub name: String,
    pub data_type: DataType,
    /// What the file says that the values mean, where the Arrow type does not.
    pub meaning: Option<ColumnType>,
}

pub fn rows_per_batch(bytes_per_row: u64) -> usize {
    (CHUNK_BYTES as u64 / bytes_per_row.max(1)).clamp(1, 8192) as usize
}

pub fn discover<F: Columnar>(name: &str, file: Arc<dyn RandomAccess>) -> Result<Vec<Field>> {
    if file.size() == 0 {
        return Ok(Vec::new());
    }
    let field = |column: StoredColumn| match column.meaning.or_else(|| cast::column_type(&column.data_type)) {
        Some(column_type) => Ok(Field::new(column.name, column_type)),
        None => {
            let detail = format!(
                "The column {:?} of {name} has the type {}. Declare the other columns to read them.",
                column.name, column.data_type
            );
            Err(Diagnostic::error("Unsupported column type", detail))
        }
    };
    guarded::<F, _>(name, || Ok(F::open(file)?.columns()))?.into_iter().map(field).collect()
}

pub fn read<F: Columnar>(source: Arc<Source>, file: Arc<dyn RandomAccess>) -> Result<Chunks> {
    let size = file.size();
    if size == 0 {
        return Ok(no_rows(source, size));
    }
    let opened = guarded::<F, _>(&source.name, || F::open(file))?;
    let columns = guarded::<F, _>(&source.name, || Ok(opened.columns()))?;
    let positions = pair(&source, &columns)?;
    let mut wanted = positions.clone();
    wanted.sort_unstable();
    wanted.dedup();
    let total = opened.row_count();
    let mut batches = guarded::<F, _>(&source.name, || opened.batches(&wanted))?;
    let slot = |position: &usize| Slot {
        column: wanted.partition_point(|other| other < position),
        is_uuid: columns[*position].meaning == Some(ColumnType::Uuid),
    };
    let slots: Arc<[Slot]> = positions.iter().map(slot).collect();

    let share = move |rows: u64| (u128::from(size) * u128::from(rows)).checked_div(total.into()).unwrap_or(0) as u64;
    let (mut rows, mut done) = (0, false);
    Ok(Box::new(std::iter::from_fn(move || {
        let next = || match batches.next().transpose()? {
            Some(batch) if rows + batch.num_rows() as u64 <= total => Ok(Some(batch)),
            None if rows == total => Ok(None),
            _ => Err(format!("it does not hold the {total} rows that its footer counts").into()),
        };
        let batch = (!done).then(|| guarded::<F, _>(&source.name, next))?;
        done = !matches!(batch, Ok(Some(_)));
        let (source, slots, before) = (source.clone(), slots.clone(), rows);
        match batch {
            Ok(None) if total == 0 => no_rows(source, size).next(),
            batch => batch.transpose().map(|batch| {
                let batch = batch?;
                rows += batch.num_rows() as u64;
                let (own, held_bytes) = (source.clone(), batch.get_array_memory_size());
                let job = Job::new(0, held_bytes, move |rows| decode(&own, &slots, &batch, before, rows));
                Ok(Chunk { source, job, bytes: share(rows) - share(before) })
            }),
        }
    })))
}

/// Where a projected field is in the batches.
struct Slot {
    column: usize,
    is_uuid: bool,
}

/// The stored column of each projected field.
fn pair(source: &Source, columns: &[StoredColumn]) -> Result<Vec<usize>> {
    let fields = &source.layout.fields;
    let stored: Vec<_> = columns.iter().map(|column| column.name.clone()).collect();
    let found = names::positions(fields, &stored, names::EXACT_THEN_ANY_CASE);
    let place = format!("The file {}", source.name);
    let position = |index: &usize| {
        let position = names::only_position(fields, *index, &stored, &found, &place)?;
        let (from, Field { name, column_type, .. }) = (&columns[position].data_type, &fields[*index]);
        if cast::can_convert(from, column_type) {
            return Ok(position);
        }
        let detail = format!(
            "The column {name:?} is declared as {}, but {} holds {}. Declare that type, and convert it in SQL.",
            column_type.portable_name(),
            source.name,
            cast::column_type(from).map_or_else(|| from.to_string(), |stored| stored.portable_name())
        );
        Err(Diagnostic::error("Types do not convert", detail))
    };
    source.projection.iter().map(position).collect()
}

fn decode(source: &Source, slots: &[Slot], batch: &RecordBatch, rows_before: u64, rows: &mut Rows) -> Result<()> {
    let (mut columns, mut bad) = (Vec::new(), BTreeMap::new());
    for (field, slot) in source.fields().zip(slots) {
        let mut stored = batch.column(slot.column).clone();
        if slot.is_uuid && !matches!(field.column_type, ColumnType::Binary { .. }) {
            stored = cast::convert(&stored, &ColumnType::Uuid, &Rules::default())?.array;
        }
        let converted = cast::convert(&stored, &field.column_type, &source.layout.rules(field))?;
        for value in converted.bad {
            bad.entry(value.row).or_insert((field, value.reason));
        }
        for row in (0..batch.num_rows()).filter(|row| field.not_null && converted.array.is_null(*row)) {
            bad.entry(row).or_insert((field, NULL_REASON.into()));
        }
        columns.push(converted.array);
    }
    let number = |row: usize| rows_before + row as u64 + 1;
    rows.push_arrays(columns, (0..batch.num_rows()).map(|row| (!bad.contains_key(&row)).then(|| number(row))));
    bad.into_iter().for_each(|(row, (field, reason))| rows.reject_at(number(row), Some(field), reason));
    Ok(())
}

fn no_rows(source: Arc<Source>, bytes: u64) -> Chunks {
    Box::new(std::iter::once(Ok(Chunk { source, job: Job::new(0, 0, |_| Ok(())), bytes })))
}

thread_local!(static GUARDING: Cell<bool> = const { Cell::new(false) });

/// Whether a panic on this thread would only mean that a file is corrupt.
pub fn is_guarding_against_panics() -> bool {
    GUARDING.get()
}

/// Both libraries panic on some corrupt files.
fn guarded<F: Columnar, T>(name: &str, work: impl FnOnce() -> LibraryResult<T>) -> Result<T> {
    let was_guarding = GUARDING.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    GUARDING.set(was_guarding);
    outcome.unwrap_or_else(|_| Err("its contents are corrupt".into())).map_err(|error| {
        let (kind, error) = (F::NAME, error.to_string());
        let cause = error.trim_end_matches('.');
        let detail = format!("Reading {name} failed: {cause}. Check that it is a complete {kind} file.");
        Diagnostic::error("File cannot be read", detail)
    })
}
