//! How to reach DataHub, MaxCompute, Tablestore and Function Compute.

use url::Url;

use super::location::credentials;
use super::{Fields, scalar};
use crate::lang::value::{Checked, Value};
use crate::model::{Account, Product};

pub fn account(fields: &Fields) -> Option<Account> {
    let (endpoint, ca_file) = (fields.required("endpoint", service_url), fields.get("ca_file", scalar::name));
    let credentials = credentials(fields);
    let product = match fields.spec.variant? {
        "datahub" => Product::DataHub { project: fields.required("project", plain_name)? },
        "maxcompute" => Product::MaxCompute {
            tunnel_endpoint: fields.get("tunnel_endpoint", service_url),
            service_whitelist: fields.get("service_whitelist", |list| list.list_of(plain_name)).unwrap_or_default(),
            project: fields.required("project", plain_name)?,
        },
        "tablestore" => Product::Tablestore { instance: fields.required("instance", plain_name)? },
        _ => Product::Fc,
    };
    Some(Account { product, endpoint: endpoint?, ca_file, credentials })
}

/// A bare host name means HTTPS. The URL is stored, so it must have no room for credentials.
fn service_url(value: &Value) -> Checked<String> {
    let text = scalar::name(value)?;
    let text = if text.contains("://") { text } else { format!("https://{}", text.trim()) };
    let url = Url::parse(&text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.filter(|_| !text.contains(['@', '?', '#']));
    let url = url.ok_or("must be a host name or an http(s) URL, with no credentials or parameters")?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

/// Such names go into paths and headers as they are.
fn plain_name(value: &Value) -> Checked<String> {
    let is_plain = |name: &String| scalar::is_plain(name, "_-");
    Some(scalar::name(value)?).filter(is_plain).ok_or_else(|| "must be letters, digits, _ and -".into())
}
