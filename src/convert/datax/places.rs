//! Where files are: folders, buckets, and DataX's wildcards.

use serde_json::json;

use super::context::Context;
use super::entry::{Entry, Object};
use crate::convert::draft::Reference;
use crate::model::Result;

pub const BUCKET_KEYS: &str = "endpoint accessId accessKey bucket object cname hadoopConfig";
pub const PROXY_KEYS: &str = "proxyHost proxyPort proxyUsername proxyPassword proxyDomain proxyWorkstation";
/// Each doubles the alternatives of a glob.
const MAX_WILDCARDS: usize = 8;

pub fn folder(path: &str, place: Entry, context: &mut Context) -> Reference {
    let location =
        if path.is_empty() { "." } else { Some(path.trim_end_matches('/')).filter(|it| !it.is_empty()).unwrap_or("/") };
    let name = location.rsplit('/').next().filter(|name| name.contains(char::is_alphanumeric)).unwrap_or("files");
    let settings = json!({ "location": location, "time_zone": context.settings.zone });
    context.draft.schema("oss", name, &settings, &place.span())
}

pub fn bucket(plugin: Object, context: &mut Context) -> Result<Reference> {
    plugin.refuse(PROXY_KEYS, "Remove it, and run the job where the bucket can be reached.")?;
    plugin.pass_over("cname hadoopConfig", "endpoint alone says where the bucket is");
    let (name, [id, secret]) = (plugin.require_text("bucket")?, keys(plugin, "oss", context)?);
    let settings = json!({
        "location": format!("oss://{name}"),
        "endpoint": plugin.require_text("endpoint")?,
        "access_key_id": id,
        "access_key_secret": secret,
        "time_zone": context.settings.zone,
    });
    Ok(context.draft.schema("oss", name, &settings, &plugin.require("endpoint")?.span()))
}

/// `accessId` and `accessKey`, as sensitive variables named after the service.
pub fn keys(plugin: Object, service: &str, context: &mut Context) -> Result<[String; 2]> {
    let (id, secret) = (plugin.require_text("accessId")?, plugin.require_text("accessKey")?);
    let mut variable = |owner, part, value| context.draft.secret(owner, &format!("{service}_access_key_{part}"), value);
    Ok([variable("", "id", id), variable(id, "secret", secret)])
}

/// The folder before a path's last name or first wildcard, with its `/`, and the rest.
pub fn split(path: &str) -> (&str, &str) {
    let fixed = &path[..path.find(['*', '?']).unwrap_or(path.len())];
    path.split_at(fixed.rfind('/').map_or(0, |slash| slash + 1))
}

/// A table's `location`. In DataX, `*` also crosses folders, and `?` may match nothing.
pub fn location(path: &str, place: Entry) -> Result<String> {
    if path.matches(['*', '?']).count() > MAX_WILDCARDS {
        return Err(place.unsupported(&format!("A path can have {MAX_WILDCARDS} wildcards at most. List the paths.")));
    }
    let (folder, pattern) = split(path);
    if !pattern.contains(['*', '?']) {
        return Ok(if path.is_empty() { ".".to_owned() } else { path.to_owned() });
    }
    let mut globs = vec![String::new()];
    let mut chars = pattern.chars().peekable();
    let mut starts_name = true;
    while let Some(c) = chars.next() {
        while c == '*' && chars.next_if_eq(&'*').is_some() {}
        let endings = match c {
            // A folder that matches is read whole.
            '*' if chars.peek().is_none() => vec!["*".to_owned()],
            '*' if starts_name => vec!["**/*".to_owned()],
            '*' => vec!["*".to_owned(), "*/**/*".to_owned()],
            '?' => vec!["?".to_owned(), String::new()],
            '[' | '{' | '}' | ',' => vec![format!("[{c}]")],
            _ => vec![c.to_string()],
        };
        globs = globs.iter().flat_map(|start| endings.iter().map(move |ending| format!("{start}{ending}"))).collect();
        starts_name = c == '/';
    }
    Ok(match &globs[..] {
        [only] => format!("{folder}{only}"),
        _ => format!("{folder}{{{}}}", globs.join(",")),
    })
}
