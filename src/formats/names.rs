//! Pairs declared columns with the names that a file uses.

use std::collections::{HashMap, HashSet};

use super::Field;
use crate::model::{Diagnostic, did_you_mean};

/// Reduces a name to the part that must be equal.
pub type Fold = fn(&str) -> String;

/// For files that programs write: exactly, or else in any case.
pub const EXACT_THEN_ANY_CASE: &[Fold] = &[str::to_owned, str::to_lowercase];

/// For headers that people write: `Order ID` is `orderid`, or else `order_id`.
pub const AS_PEOPLE_WRITE: &[Fold] = &[
    |name| name.to_lowercase().replace(char::is_whitespace, ""),
    |name| name.to_lowercase().replace(|c: char| c.is_whitespace() || c == '_' || c == '-', ""),
];

/// For each field, every position that names it under the first fold that finds any.
pub fn positions(fields: &[Field], names: &[String], folds: &[Fold]) -> Vec<Vec<usize>> {
    let declared: HashSet<_> = fields.iter().map(|field| field.name.as_str()).collect();
    let mut found = vec![Vec::new(); fields.len()];
    for fold in folds {
        if !found.iter().any(Vec::is_empty) {
            break;
        }
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (position, name) in names.iter().enumerate() {
            by_name.entry(fold(name)).or_default().push(position);
        }
        for (field, found) in fields.iter().zip(&mut found).filter(|(_, found)| found.is_empty()) {
            let is_free =
                |position: &&usize| names[**position] == field.name || !declared.contains(&*names[**position]);
            let spellings = std::iter::once(&field.name).chain(&field.aliases);
            found.extend(spellings.filter_map(|spelling| by_name.get(&fold(spelling))).flatten().filter(is_free));
            found.sort_unstable();
            found.dedup();
        }
    }
    found
}

/// The one position of the field at `index`. `place` is the subject of a sentence, such as `The header of a.csv`.
pub fn only_position(
    fields: &[Field],
    index: usize,
    names: &[String],
    found: &[Vec<usize>],
    place: &str,
) -> Result<usize, Diagnostic> {
    let name = &fields[index].name;
    match found[index][..] {
        [position] => Ok(position),
        [] => {
            let is_unclaimed = |(position, _): &(usize, _)| !found.iter().any(|found| found.contains(position));
            Err(missing(place, name, names.iter().enumerate().filter(is_unclaimed).map(|(_, name)| name.trim())))
        }
        [first, second, ..] => {
            let detail = format!(
                "{place} names the column {name:?} twice, as column {} ({:?}) and column {} ({:?}). Rename one of them.",
                first + 1,
                names[first],
                second + 1,
                names[second]
            );
            Err(Diagnostic::error("Column named twice", detail))
        }
    }
}

pub fn missing<'a>(place: &str, name: &str, unclaimed: impl IntoIterator<Item = &'a str>) -> Diagnostic {
    let nearest = did_you_mean(name, unclaimed.into_iter().filter(|name| (1..256).contains(&name.len())));
    let detail = format!("{place} has no column {name:?}.{nearest} If it has another name there, add that to aliases.");
    Diagnostic::error("Column not found", detail)
}
