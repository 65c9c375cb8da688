//! The `state` block.

use super::location::{FOR_BUCKETS, location};
use super::{Fields, scalar, site};
use crate::model::{Location, StateConfig};

pub fn state(fields: &Fields) -> Option<StateConfig> {
    let default = StateConfig::default();
    let name = fields.get("name", |value| {
        let name = scalar::name(value)?;
        if scalar::is_plain(&name, "_-.") && !name.starts_with('.') {
            Ok(name)
        } else {
            Err("must be letters, digits, _, - and ., and must not start with a dot".into())
        }
    });
    let location = location(fields).unwrap_or(default.location);
    if matches!(location, Location::Folder(_)) && fields.is_complete() {
        fields.forbid(&["region"], FOR_BUCKETS);
    }
    fields.is_complete().then(|| StateConfig { location, name: name.unwrap_or(default.name), site: site(fields) })
}
