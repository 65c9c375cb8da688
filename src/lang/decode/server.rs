//! How to reach a MySQL or PostgreSQL server. No message here repeats a URL, which may hold a password.

use chrono_tz::Tz;
use percent_encoding::percent_decode_str;
use url::Url;

use super::Fields;
use super::scalar::{self, one_of};
use crate::lang::value::{Checked, Value};
use crate::model::{Secret, Server, Tls};

pub struct Dialect {
    schemes: &'static [&'static str],
    port: u16,
    has_namespaces: bool,
    is_warehouse: bool,
}

pub const MYSQL: Dialect =
    Dialect { schemes: &["mysql", "mariadb"], port: 3306, has_namespaces: false, is_warehouse: false };
pub const POSTGRES: Dialect =
    Dialect { schemes: &["postgres", "postgresql"], port: 5432, has_namespaces: true, is_warehouse: false };
pub const ADB: Dialect = Dialect { schemes: &["mysql"], is_warehouse: true, ..MYSQL };
pub const HOLOGRES: Dialect = Dialect { port: 80, is_warehouse: true, ..POSTGRES };

impl Dialect {
    pub fn has_scheme(&self, scheme: &str) -> bool {
        self.schemes.iter().any(|known| known.eq_ignore_ascii_case(scheme))
    }
}

/// Settings of other drivers that change nothing about which values are read or written here.
const DRIVER_TUNING: &str = "allowLoadLocalInfile allowMultiQueries allowPublicKeyRetrieval application_name \
    ApplicationName autoReconnect cachePrepStmts characterEncoding characterSetResults charset connect_timeout \
    connectTimeout defaultFetchSize defaultRowFetchSize failOverReadOnly loginTimeout maxReconnects \
    nullCatalogMeansCurrent prepareThreshold prepStmtCacheSize prepStmtCacheSqlLimit rewriteBatchedInserts \
    rewriteBatchedStatements socketTimeout stringtype tcpKeepAlive tinyInt1isBit useCompression useCursorFetch \
    useJDBCCompliantTimezoneShift useLegacyDatetimeCode useLocalSessionState useServerPrepStmts useUnicode yearIsDateType";

/// What a URL says. An attribute wins over it.
#[derive(Default)]
struct Parts {
    host: String,
    port: u16,
    database: String,
    user: Option<String>,
    password: Option<String>,
    tls: Option<Tls>,
    ca_file: Option<String>,
    search_path: Option<String>,
    zero_dates_as_null: bool,
    zone: Option<Tz>,
}

pub fn server(fields: &Fields, dialect: &Dialect) -> Option<(Server, Option<Tz>)> {
    fields.require("url");
    let url = fields.get_sensitive("url", |url| parse_url(url.text()?.trim(), dialect));
    let (user, password) = (fields.secret("user"), fields.password("password"));
    let tls = fields.get("tls", scalar::tls);
    let [ca_file, instance_id, vpc_id] =
        ["ca_file", "instance_id", "vpc_id"].map(|name| fields.get(name, scalar::name));
    let search_path = fields.get("search_path", namespace);
    let session_sql = fields.get("session_sql", scalar::statements).unwrap_or_default();
    let zero_dates = fields.get("zero_dates", one_of(&[("null", true), ("reject", false)]));

    let url = url?;
    url.password.iter().for_each(|password| fields.report.hide_text(password));
    if !fields.has("user") && url.user.is_none() {
        fields.block_error("Missing attribute", "No user is given. Set user, or write it in the URL as USER@HOST.");
    }
    if let Some(id) = instance_id.as_ref().filter(|id| !first_label(&url.host).starts_with(&id.to_lowercase())) {
        let detail =
            format!("The host in url does not start with {id}, so it is another instance. Correct url or instance_id.");
        fields.error("instance_id", "Wrong instance", detail);
    }
    let ca_file = ca_file.or(url.ca_file);
    let tls = tls.or(url.tls).unwrap_or(if ca_file.is_none() { Tls::default_for(&url.host) } else { Tls::Verify });
    if ca_file.is_some() && tls != Tls::Verify {
        fields.error(
            "ca_file",
            "Attribute does not apply",
            "A CA file is used only to verify. Set tls = \"verify\", or remove the file.",
        );
    }
    let server = Server {
        is_warehouse: dialect.is_warehouse,
        host: url.host,
        port: url.port,
        database: url.database,
        user: user.or(url.user.map(Secret::new)).unwrap_or_default(),
        password: password.or(url.password.map(Secret::new)),
        tls,
        ca_file,
        instance_id,
        vpc_id,
        search_path: search_path.or(url.search_path),
        zero_dates_as_null: zero_dates.unwrap_or(url.zero_dates_as_null),
        session_sql,
    };
    Some((server, url.zone))
}

fn first_label(host: &str) -> &str {
    host.split('.').next().unwrap_or(host)
}

fn namespace(value: &Value) -> Checked<String> {
    Some(scalar::name(value)?)
        .filter(|name| !name.contains(','))
        .ok_or_else(|| "must be one name. Declare a schema for each".into())
}

fn parse_url(text: &str, dialect: &Dialect) -> Checked<Parts> {
    let malformed = || {
        format!(
            "must look like {}://HOST:{}/DATABASE. A password with / ? # or % in it belongs in the password attribute",
            dialect.schemes[0], dialect.port
        )
    };
    let url = Url::parse(text.strip_prefix("jdbc:").unwrap_or(text)).map_err(|_| malformed())?;
    let decoded = |part: &str| {
        let text = percent_decode_str(part).decode_utf8().map_err(|_| malformed())?;
        if text.contains('\0') { Err(malformed()) } else { Ok(text.into_owned()) }
    };
    let (host, database) = (url.host_str().unwrap_or_default(), url.path().trim_matches('/'));
    let is_simple =
        !host.is_empty() && !host.contains([',', '%']) && !database.is_empty() && !database.contains(['/', '@']);
    if !dialect.has_scheme(url.scheme()) || !is_simple || url.fragment().is_some() || url.port() == Some(0) {
        return Err(malformed());
    }
    let mut parts = Parts {
        host: host.trim_matches(['[', ']']).to_lowercase(),
        port: url.port().unwrap_or(dialect.port),
        database: decoded(database)?,
        user: Some(decoded(url.username())?).filter(|user| !user.is_empty()),
        password: url.password().map(decoded).transpose()?,
        ..Parts::default()
    };
    let mut parameters: Vec<_> = url.query_pairs().collect();
    // A later one wins, and in JDBC a mode wins over the older switches.
    parameters.sort_by_key(|(name, _)| {
        ["verifyservercertificate", "sslmode"].iter().position(|late| name.eq_ignore_ascii_case(late))
    });
    for (name, value) in parameters {
        let shown = if scalar::is_plain(&name, "_") { &name } else { "(not shown)" };
        parts.apply(&name, &value, dialect).map_err(|problem| format!("has a parameter {shown} that {problem}"))?;
    }
    Ok(parts)
}

impl Parts {
    fn apply(&mut self, name: &str, text: &str, dialect: &Dialect) -> Checked<()> {
        let word = text.to_lowercase().replace(['_', '-'], "");
        let flag = || Value::from(word.as_str()).boolean();
        match name.to_lowercase().as_str() {
            "user" => self.user = Some(text.to_owned()),
            "password" => self.password = Some(text.to_owned()),
            "usessl" | "ssl" => self.tls = Some(if flag()? { Tls::Verify } else { Tls::Disable }),
            "requiressl" => self.tls = self.tls.or(flag()?.then_some(Tls::Verify)),
            "verifyservercertificate" => {
                if !flag()? && self.tls != Some(Tls::Disable) {
                    self.tls = Some(Tls::Require);
                }
            }
            "sslmode" | "ssl-mode" => {
                self.tls = Some(match word.as_str() {
                    "disable" | "disabled" => Tls::Disable,
                    "require" | "required" => Tls::Require,
                    "verifyca" | "verifyfull" | "verifyidentity" => Tls::Verify,
                    _ => return Err("must say for certain whether TLS is used. Remove it, and set tls".into()),
                });
            }
            "sslrootcert" => self.ca_file = Some(scalar::name(&text.into())?),
            "currentschema" if dialect.has_namespaces => self.search_path = Some(namespace(&text.into())?),
            // A + that was not percent-encoded arrives as a space.
            "servertimezone" | "connectiontimezone" => self.zone = Some(scalar::zone(&text.replace(' ', "+").into())?),
            "zerodatetimebehavior" if !dialect.has_namespaces => {
                self.zero_dates_as_null = match word.as_str() {
                    "converttonull" => true,
                    "exception" => false,
                    _ => return Err("must be convertToNull or exception".into()),
                };
            }
            _ if DRIVER_TUNING.split_whitespace().any(|known| known.eq_ignore_ascii_case(name)) => {}
            _ => return Err("has no meaning here. Remove it".into()),
        }
        Ok(())
    }
}
