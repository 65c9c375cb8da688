//! Compares a `topic` block with its topic.

use super::change::{Change, DEFAULT, Settings};
use crate::model::{Diagnostic, Diagnostics, RETENTION, Result, SHARDS, Table, TableShape};
use crate::stores::broker::raw_column;
use crate::stores::service::Request;

pub fn plan(table: &Table, live: Option<&TableShape>) -> Result<(TableShape, Vec<Request>), Diagnostics> {
    let (name, mut settings) = (&table.name, table.options.clone());
    let shards = settings.remove(SHARDS).and_then(|count| count.parse::<usize>().ok());
    let Some(live) = live else {
        let text = format!("create topic {name}{}", listed(&table.options));
        let creation = Change::Create { shards: shards.map_or(DEFAULT, |count| count as i32), settings };
        return Ok((shape(table, table.options.clone()), vec![creation.on(table, text)]));
    };
    let mut requests = Vec::new();
    let number = |settings: &Settings, name: &str| settings.get(name).and_then(|text| text.parse::<usize>().ok());
    match shards.zip(number(&live.options, SHARDS)) {
        Some((total, now)) if total < now => {
            let detail = format!(
                "{name} has {now} shards, and Kafka cannot take any away. Set `shards = {now}`, or make a new topic."
            );
            return Err(Diagnostic::error("Cannot remove shards", detail).at(table.site.of("shards")).into());
        }
        Some((total, now)) if total > now => {
            let text = format!("raise the shards of {name} to {total}; new records of a key may go to another shard");
            requests.push(Change::AddShards { total }.on(table, text));
        }
        _ => {}
    }
    if let Some(unknown) = settings.keys().find(|name| !live.options.contains_key(*name)) {
        let detail = format!("The brokers have no topic setting {unknown}. Correct it, or remove it.");
        return Err(Diagnostic::error("Unknown setting", detail).at(table.site.of("options")).into());
    }
    settings.retain(|name, value| live.options.get(name) != Some(value));
    if !settings.is_empty() {
        let shortens = number(&settings, RETENTION)
            .is_some_and(|new| number(&live.options, RETENTION).is_none_or(|old| new < old));
        let text = format!(
            "set{} on {name}{}",
            listed(&settings),
            if shortens { "; older records will be deleted" } else { "" }
        );
        requests.push(Change::Set(settings).on(table, text));
    }
    Ok((shape(table, live.options.clone().into_iter().chain(table.options.clone()).collect()), requests))
}

fn listed(settings: &Settings) -> String {
    settings.iter().map(|(name, value)| format!(" {name}={value}")).collect()
}

/// Kafka keeps no columns, so they are those declared.
pub fn shape(table: &Table, options: Settings) -> TableShape {
    let mut shape = TableShape { options, ..TableShape::portable(table) };
    shape.columns.extend(table.columns.is_empty().then(raw_column));
    shape
}
