//! `schema` blocks: where things live and how to reach them.

use std::collections::BTreeMap;

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use super::{Account, Address, Host, Lifecycle, Reach, Secret, Site};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schema {
    pub address: Address,
    pub store: Store,
    pub region: Option<String>,
    /// The address that DataHub uses for the connectors that it runs.
    pub internal_endpoint: Option<String>,
    pub read_only: bool,
    /// The zone of times that carry no offset.
    #[serde(with = "zone_name")]
    pub time_zone: Tz,
    pub lifecycle: Lifecycle,
    #[serde(skip)]
    pub site: Site,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Store {
    Oss(Location),
    MySql(Server),
    Postgres(Server),
    Sqlite { path: String },
    Stream { encoding: Option<String> },
    Kafka(Kafka),
    Elasticsearch(Search),
    Alibaba(Account),
}

impl Store {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Oss(_) => "oss",
            Self::MySql(Server { is_warehouse: true, .. }) => "adb",
            Self::Postgres(Server { is_warehouse: true, .. }) => "hologres",
            Self::MySql(_) => "mysql",
            Self::Postgres(_) => "postgres",
            Self::Sqlite { .. } => "sqlite",
            Self::Stream { .. } => "stream",
            Self::Kafka(_) => "kafka",
            Self::Elasticsearch(_) => "elasticsearch",
            Self::Alibaba(account) => account.product.kind(),
        }
    }

    pub fn server(&self) -> Option<&Server> {
        match self {
            Self::MySql(server) | Self::Postgres(server) => Some(server),
            _ => None,
        }
    }

    /// Names the place, with no credentials. State records it, to notice a schema that was repointed.
    pub fn place(&self) -> String {
        match self {
            Self::Oss(location) => location.url(),
            Self::Sqlite { path } => path.clone(),
            Self::Stream { .. } => self.kind().to_owned(),
            Self::Kafka(kafka) => format!("kafka://{}", kafka.brokers.join(",")),
            Self::Elasticsearch(search) => search.url.clone(),
            Self::Alibaba(account) => account.place(),
            Self::MySql(server) | Self::Postgres(server) => {
                let namespace = server.search_path.as_ref().map(|name| format!("/{name}")).unwrap_or_default();
                format!("{}://{}:{}/{}{namespace}", self.kind(), server.host, server.port, server.database)
            }
        }
    }
}

/// A folder, or a prefix in a bucket.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Location {
    /// Absolute, or relative to the root module, which is the working directory. No trailing `/`.
    Folder(String),
    Bucket(Box<Bucket>),
}

impl Location {
    pub fn url(&self) -> String {
        match self {
            Self::Folder(path) => path.clone(),
            Self::Bucket(bucket) => {
                let url = format!("{}://{}/{}", bucket.service.scheme(), bucket.name, bucket.prefix);
                url.trim_end_matches('/').to_owned()
            }
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bucket {
    pub service: Service,
    pub name: String,
    /// With no `/` at either end; empty for the whole bucket.
    pub prefix: String,
    pub endpoint: Option<String>,
    pub region: Option<String>,
    #[serde(skip)]
    pub credentials: Credentials,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Service {
    Oss,
    S3,
}

impl Service {
    pub fn scheme(self) -> &'static str {
        match self {
            Self::Oss => "oss",
            Self::S3 => "s3",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub enum Credentials {
    /// The usual Alibaba and AWS variables.
    #[default]
    Environment,
    Keys {
        id: Secret,
        secret: Secret,
        token: Option<Secret>,
    },
    /// The instance-metadata service, which is asked only on request.
    Instance,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Server {
    /// AnalyticDB or Hologres, which speak the protocols of MySQL and PostgreSQL but have engines of their own.
    pub is_warehouse: bool,
    /// An IPv6 address has no brackets.
    pub host: String,
    pub port: u16,
    pub database: String,
    #[serde(skip)]
    pub user: Secret,
    #[serde(skip)]
    pub password: Option<Secret>,
    pub tls: Tls,
    pub ca_file: Option<String>,
    pub instance_id: Option<String>,
    pub vpc_id: Option<String>,
    /// PostgreSQL: the one namespace that holds this schema's tables. Default `public`.
    pub search_path: Option<String>,
    /// MySQL: read `0000-00-00` as NULL instead of rejecting its row.
    pub zero_dates_as_null: bool,
    /// Run on each new connection, before the settings that exact values depend on.
    pub session_sql: Vec<String>,
}

impl Server {
    pub fn host_in_url(&self) -> String {
        if self.host.contains(':') { format!("[{}]", self.host) } else { self.host.clone() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kafka {
    /// Sorted, each with its port.
    pub brokers: Vec<String>,
    pub tls: Tls,
    pub ca_file: Option<String>,
    #[serde(skip)]
    pub sasl: Option<Sasl>,
    /// librdkafka's own settings, any of which may be a secret.
    #[serde(skip)]
    pub properties: BTreeMap<String, Secret>,
}

#[derive(Clone, Debug)]
pub struct Sasl {
    pub mechanism: String,
    pub user: Secret,
    pub password: Secret,
}

/// Elasticsearch or OpenSearch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    /// With no credentials and no trailing `/`.
    pub url: String,
    #[serde(skip)]
    pub user: Option<Secret>,
    #[serde(skip)]
    pub password: Option<Secret>,
    #[serde(skip)]
    pub api_key: Option<Secret>,
    pub ca_file: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tls {
    Verify,
    Require,
    Disable,
}

impl Tls {
    /// Traffic that stays on this machine needs no encryption.
    pub fn default_for(host: &str) -> Self {
        let host = Host { name: host.to_owned(), port: None };
        if host.reach() == Reach::ThisMachine { Self::Disable } else { Self::Verify }
    }
}

mod zone_name {
    use chrono_tz::Tz;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(zone: &Tz, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(zone.name())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Tz, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}
