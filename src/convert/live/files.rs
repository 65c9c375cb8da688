//! Guesses the tables that a folder or a bucket holds.

use std::collections::BTreeSet;

use crate::model::{Diagnostic, Diagnostics, FileSet, Result, Table};
use crate::stores::Stores;

/// Each folder and each file at the top is a table, unless the top is one table's parts or partitions.
pub async fn tables(
    stores: &Stores,
    named: impl Fn(&str) -> Table,
    label: &str,
    warnings: &mut Diagnostics,
) -> Result<Vec<Table>> {
    let at = |name: &str, location: &str| {
        let table = Table { files: Some(FileSet::at(location)), ..named(name) };
        stores.files(&table).map(|files| files.expect("the schema holds files"))
    };
    let whole = at(label, "")?;
    let found = whole.find().await?.ok_or_else(|| {
        Diagnostic::error("Location not found", format!("{} is not a folder or an SQLite file.", whole.url()))
    })?;
    let entries: BTreeSet<_> = found.iter().filter_map(|file| file.path.split('/').next()).collect();
    let pattern = |entry: &str| {
        entry
            .split_once('=')
            .map_or_else(|| entry.replace(|c: char| c.is_ascii_digit(), ""), |(column, _)| format!("{column}="))
    };
    let patterns: BTreeSet<_> = entries.iter().map(|entry| pattern(entry)).collect();
    if patterns.len() == 1 && (entries.len() > 1 || patterns.iter().all(|only| only.ends_with('=')))
        || entries.iter().all(|entry| entry.starts_with("part-"))
    {
        return Ok(vec![whole.guess().await?]);
    }
    let (mut tables, mut names) = (Vec::new(), BTreeSet::new());
    for entry in entries {
        let stem = entry.split('.').next().unwrap_or(entry);
        match at(if names.insert(stem) { stem } else { entry }, entry)?.guess().await {
            Ok(table) => tables.push(table),
            Err(error) => {
                warnings.push(Diagnostic::warning("Some things are left out", format!("{entry}: {}", error.detail)))
            }
        }
    }
    Ok(tables)
}
