//! What a `topic` block has that a table lacks.

use std::collections::BTreeMap;

use super::{Fields, scalar};
use crate::model::{RETENTION, SHARDS};

const MAX_SHARDS: u64 = 10_000;

/// Adds a topic's `shards` and `retention` to its options.
pub fn add_options(fields: &Fields, name: &str, options: &mut BTreeMap<String, String>) {
    if !scalar::is_plain(name, "._-") || name.len() > 249 || name.trim_matches('.').is_empty() {
        fields.error(
            "name",
            "Invalid name",
            "A topic's name is up to 249 ASCII letters, digits, dots, _ and -. Set name.",
        );
    }
    if options.contains_key(SHARDS) || options.contains_key(RETENTION) {
        fields.error(
            "options",
            "Invalid value",
            "shards and retention are attributes of their own. Move them out of options.",
        );
    }
    let shards = fields.get("shards", |value| match scalar::positive(value)? {
        shards @ ..=MAX_SHARDS => Ok(shards.to_string()),
        _ => Err(format!("must be at most {MAX_SHARDS}")),
    });
    let retention = fields.get("retention", |value| match scalar::duration(value) {
        _ if value.text().is_ok_and(|text| text.eq_ignore_ascii_case("forever")) => Ok("-1".to_owned()),
        Ok(duration) if duration.num_milliseconds() > 0 => Ok(duration.num_milliseconds().to_string()),
        _ => Err("must be a duration, such as \"72h\", or \"forever\"".into()),
    });
    options.extend(
        [(SHARDS, shards), (RETENTION, retention)]
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?))),
    );
}
