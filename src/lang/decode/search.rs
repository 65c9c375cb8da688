//! How to reach Elasticsearch.

use percent_encoding::percent_decode_str;
use url::Url;

use super::{Fields, scalar};
use crate::model::{Search, Secret};

pub fn search(fields: &Fields) -> Option<Search> {
    fields.require("url");
    let url = fields.get_sensitive("url", |value| {
        let url = Url::parse(value.text()?.trim())
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()) && url.query().is_none());
        url.ok_or_else(|| "must be an address such as \"https://search.example.com:9200\"".to_owned())
    });
    let (user, password, api_key) = (fields.secret("user"), fields.password("password"), fields.password("api_key"));
    if fields.surely_has("api_key") {
        fields.forbid(&["user", "password"], "cannot be used with api_key. Keep one of them");
    }
    let (ca_file, mut url) = (fields.get("ca_file", scalar::name), url?);
    let decoded = |text: &str| Secret::new(percent_decode_str(text).decode_utf8_lossy().into_owned());
    let user = user.or(Some(url.username()).filter(|user| !user.is_empty()).map(decoded));
    let password =
        password.or(url.password().map(decoded).inspect(|password| fields.report.hide_text(password.expose())));
    url.set_password(None).and(url.set_username("")).ok();
    Some(Search { url: url.as_str().trim_end_matches('/').to_owned(), user, password, api_key, ca_file })
}
