//! The URLs that stand for schemas on the command line.

use std::collections::BTreeMap;
use std::io::Read;
use std::rc::Rc;

use super::Fields;
use super::schema::store;
use super::server::{MYSQL, POSTGRES};
use crate::lang::grammar::TOP_LEVEL;
use crate::lang::report::Report;
use crate::model::{Diagnostic, Result, Store, nearest_or_all};

/// The store at a database URL, `sqlite:PATH`, an SQLite file, a bucket URL or a folder, given a schema's other attributes as text.
pub fn parse_store(url: &str, attributes: &BTreeMap<String, String>) -> Result<Store> {
    let bare = url.strip_prefix("jdbc:").unwrap_or(url);
    let (kind, place) = match bare.split_once(':') {
        Some(("sqlite", path)) => ("sqlite", ("path", path.strip_prefix("//").unwrap_or(path))),
        Some((scheme, _)) if MYSQL.has_scheme(scheme) => ("mysql", ("url", url)),
        Some((scheme, _)) if POSTGRES.has_scheme(scheme) => ("postgres", ("url", url)),
        _ if is_sqlite_file(url) => ("sqlite", ("path", url)),
        _ => ("oss", ("location", url)),
    };
    let is_bucket = url.starts_with("oss://") || url.starts_with("s3://");
    let spec = TOP_LEVEL.iter().map(|(_, spec)| spec).find(|spec| spec.variant == Some(kind));
    let spec =
        spec.filter(|_| kind != "oss" || is_bucket || (bare == url && !url.contains("://"))).ok_or_else(|| {
            Diagnostic::error(
                "Unknown kind of URL",
                "Give mysql://…, postgres://…, sqlite:PATH, oss://…, s3://… or a folder.",
            )
        })?;

    let report = Rc::new(Report::default());
    let mut fields = Fields::new(spec, String::new(), None, report.clone());
    fields.set(place.0, Some(place.1.into()));
    for (name, text) in attributes {
        let known = spec.attribute(name).ok_or_else(|| {
            let hint = nearest_or_all(name, &spec.attributes.concat());
            Diagnostic::error("Unknown attribute", format!("A schema of the kind \"{kind}\" has no \"{name}\".{hint}"))
        })?;
        fields.set(known, Some(text.as_str().into()));
    }
    match (store(&fields), report.finish()) {
        (Some((store, _)), Ok(_)) => Ok(store),
        (_, Ok(mut found) | Err(mut found)) => Err(found.0.swap_remove(0)),
    }
}

fn is_sqlite_file(path: &str) -> bool {
    let mut header = [0; 16];
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok()
        && header == *b"SQLite format 3\0"
}
