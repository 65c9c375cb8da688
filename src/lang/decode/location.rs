//! Folders and buckets, and the keys that reach them.

use super::Fields;
use super::scalar::{self, one_of};
use crate::lang::grammar::KEYED_ACCESS;
use crate::lang::paths::join_paths;
use crate::lang::value::{Checked, Value};
use crate::model::{Bucket, Credentials, Location, Service};

pub const FOR_BUCKETS: &str =
    "is for an oss:// or s3:// location, and this one is a folder. Remove it, or make it null";

pub fn location(fields: &Fields) -> Option<Location> {
    let (endpoint, credentials) = (fields.get("endpoint", endpoint), credentials(fields));
    let mut location = fields.get("location", parse_location);
    match &mut location {
        Some(Location::Bucket(bucket)) => {
            (bucket.endpoint, bucket.region, bucket.credentials) =
                (endpoint, fields.get("region", scalar::name), credentials);
        }
        None if fields.has("location") => {}
        _ => fields.forbid(KEYED_ACCESS, FOR_BUCKETS),
    }
    location
}

fn parse_location(value: &Value) -> Checked<Location> {
    let text = scalar::name(value)?;
    let Some((scheme, rest)) = text.split_once("://") else { return Ok(Location::Folder(join_paths(".", &text))) };
    let service = [Service::Oss, Service::S3].into_iter().find(|service| service.scheme().eq_ignore_ascii_case(scheme));
    let service = service.ok_or("must be oss://BUCKET/PREFIX, s3://BUCKET/PREFIX or a folder")?;
    let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    if name.is_empty() || !scalar::is_plain(name, "-._") {
        return Err("must start with a bucket's name alone. Keys go in access_key_id and access_key_secret".into());
    }
    let prefix = prefix.trim_matches('/');
    if !prefix.is_empty() && prefix.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err("must not have //, . or .. in its prefix".into());
    }
    let (name, prefix) = (name.to_owned(), prefix.to_owned());
    Ok(Location::Bucket(Box::new(Bucket {
        service,
        name,
        prefix,
        endpoint: None,
        region: None,
        credentials: Credentials::default(),
    })))
}

/// An endpoint is stored, so it must have no room for credentials.
pub fn endpoint(value: &Value) -> Checked<String> {
    let text = Some(scalar::name(value)?).filter(|text| !text.contains(['@', '?']));
    text.ok_or_else(|| "must be a host name or a URL, with no credentials or parameters".into())
}

pub fn credentials(fields: &Fields) -> Credentials {
    const KEYS: [&str; 3] = ["access_key_id", "access_key_secret", "security_token"];
    if fields.get("credentials", one_of(&[("instance", ())])).is_some() {
        fields.forbid(&KEYS, "cannot be used with credentials = \"instance\". Remove one of them");
        return Credentials::Instance;
    }
    match KEYS.map(|name| fields.password(name)) {
        [Some(id), Some(secret), token] => Credentials::Keys { id, secret, token },
        _ => {
            fields.forbid(&KEYS, "works only when both access_key_id and access_key_secret are set. Set both");
            Credentials::Environment
        }
    }
}
