//! Sums of the hashes of one side's rows. Where both sides' sums agree, their rows need no comparing.

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::row::{RowConverter, SortField};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

/// Rows with the same key share a slot.
pub type Slot = u16;

pub struct Digest {
    sums: Vec<u128>,
    pub rows: u64,
}

impl Digest {
    pub fn new() -> Self {
        Self { sums: vec![0; 1 << Slot::BITS], rows: 0 }
    }

    pub fn add(&mut self, rows: &[(Slot, u128)]) {
        self.rows += rows.len() as u64;
        for &(slot, hash) in rows {
            let sum = &mut self.sums[usize::from(slot)];
            *sum = sum.wrapping_add(hash);
        }
    }

    /// Whether each slot differs.
    pub fn contrast(&self, other: &Self) -> Vec<bool> {
        self.sums.iter().zip(&other.sums).map(|(own, other)| own != other).collect()
    }
}

/// The slot and hash of each row. With no key, the whole row picks the slot.
pub fn hash_rows(columns: &[ArrayRef], key: &[usize]) -> Vec<(Slot, u128)> {
    let of_rows = hashes(columns);
    match key {
        [] => of_rows.into_iter().map(|hash| (hash as Slot, hash)).collect(),
        _ => slots(columns, key).zip(of_rows).collect(),
    }
}

pub fn slots(columns: &[ArrayRef], key: &[usize]) -> impl Iterator<Item = Slot> + use<> {
    let of_key: Vec<_> = key.iter().map(|position| columns[*position].clone()).collect();
    hashes(if key.is_empty() { columns } else { &of_key }).into_iter().map(|hash| hash as Slot)
}

fn hashes(columns: &[ArrayRef]) -> Vec<u128> {
    let types: Vec<_> = columns.iter().map(|array| array.data_type().clone()).collect();
    // The same bytes are another value in a decimal of another scale.
    let seed = xxh3_64(format!("{types:?}").as_bytes());
    let rows = RowConverter::new(types.into_iter().map(SortField::new).collect())
        .and_then(|converter| converter.convert_columns(columns))
        .expect("every column type has a row format");
    rows.iter().map(|row| xxh3_128_with_seed(row.data(), seed)).collect()
}
