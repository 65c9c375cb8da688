//! How DataHub reaches each kind of target and logs in to it. Needs no connection and no columns.

use serde_json::{Value, json};

use super::Target;
use super::definition::{Settings, settings};
use crate::model::{
    Account, Bucket, Credentials, Diagnostic, Function, Host, Location, Mode, OnDuplicate, Pipeline, Product, Reach,
    Result, Schema, Search, Secret, Server, Store, Table,
};

pub(super) enum Login {
    /// None at all if DataHub uses its own role.
    Given(Vec<(&'static str, Secret)>),
    FromEnvironment,
}

pub struct Destination {
    pub target: Target,
    pub(super) config: Settings,
    pub(super) login: Login,
}

impl Destination {
    /// `hub` is the schema of the connector's topic.
    pub fn new(pipeline: &Pipeline, hub: &Schema, schema: &Schema, table: &Table) -> Result<Self> {
        let route = Route { pipeline, hub, schema, table };
        let destination = match &schema.store {
            Store::MySql(server) => route.mysql(server),
            Store::Postgres(server) if server.is_warehouse => route.hologres(server),
            Store::Oss(Location::Bucket(bucket)) => route.oss(bucket),
            Store::Elasticsearch(search) => route.elasticsearch(search),
            Store::Alibaba(account) => route.service(account),
            _ => Err(route.no_such_target()),
        };
        let mut destination = destination.map_err(|problem| problem.at(pipeline.site.of("to")))?;
        destination.config.insert("TimestampUnit".to_owned(), "MICROSECOND".into());
        Ok(destination)
    }

    /// What DataHub does with a row whose key is taken.
    pub fn on_taken_key(&self) -> &'static str {
        match self.target {
            Target::Hologres => "settles it by a rule of its own",
            _ if self.config.get("Ignore").is_some_and(|ignore| ignore == "true") => "leaves it out",
            _ => "overwrites the stored row",
        }
    }

    fn of(target: Target, config: Value, login: Login) -> Result<Self> {
        Ok(Self { target, config: settings(config), login })
    }

    /// Only lasting keys that the block itself holds are handed over. Without them DataHub uses its service role.
    fn with_keys_or_role(target: Target, mut config: Value, credentials: &Credentials) -> Result<Self> {
        let keys = lasting_keys(credentials);
        config["AuthMode"] = if keys.is_some() { "ak" } else { "sts" }.into();
        Self::of(target, config, keys.unwrap_or(Login::Given(Vec::new())))
    }
}

fn lasting_keys(credentials: &Credentials) -> Option<Login> {
    let Credentials::Keys { id, secret, token: None } = credentials else { return None };
    Some(Login::Given(vec![("AccessId", id.clone()), ("AccessKey", secret.clone())]))
}

pub(super) fn needs_lasting_keys() -> Diagnostic {
    unsupported(
        "DataHub keeps the keys with which it writes to MaxCompute, so they must not expire. \
         Give the schema the `access_key_id` and `access_key_secret` of a RAM user, with no token",
    )
}

/// `problem` ends with its own fix.
pub(super) fn unsupported(problem: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("DataHub cannot run this connector", format!("{problem}; or remove `runner`."))
}

struct Route<'a> {
    pipeline: &'a Pipeline,
    hub: &'a Schema,
    schema: &'a Schema,
    table: &'a Table,
}

impl Route<'_> {
    fn no_such_target(&self) -> Diagnostic {
        unsupported(format!(
            "DataHub does not write to {}. Use a maxcompute, adb, mysql, tablestore, elasticsearch, fc or hologres \
             schema, or an oss:// bucket",
            self.schema.address
        ))
    }

    /// `other_way` is the value of `on_duplicate` that this target has besides `"replace"`.
    fn no_such_way(&self, other_way: &str) -> Diagnostic {
        let problem =
            format!("DataHub {other_way}s or replaces a row whose key is taken. Use \"{other_way}\" or \"replace\"");
        unsupported(problem).at(self.pipeline.site.of("on_duplicate"))
    }

    /// `own` is the address that Syncform uses. It serves DataHub too if it is plainly not a public one.
    fn address(&self, own: Option<&str>) -> Result<(String, Host)> {
        let (given, address) = (self.schema.internal_endpoint.as_deref(), &self.schema.address);
        let is_hub_here = self.hub.host().is_some_and(|host| host.reach() == Reach::ThisMachine);
        let problem = match given.or(own).and_then(|text| Some((text.to_owned(), Host::parse(text)?))) {
            None => format!("{address} has only a public address"),
            Some((text, host)) => match host.reach() {
                Reach::Internal => return Ok((text, host)),
                Reach::ThisMachine if is_hub_here => return Ok((text, host)),
                Reach::Unknown if given.is_some() => return Ok((text, host)),
                Reach::Public => format!("{address} has only a public address, {}", host.name),
                Reach::ThisMachine => format!("{address} is on this machine"),
                Reach::Unknown => format!("the address of {address}, {}, may be a public one", host.name),
            },
        };
        let detail = format!(
            "DataHub runs {} over Alibaba's internal network, and {problem}. \
             Set `internal_endpoint` in that schema to its internal address.",
            self.pipeline.address
        );
        Err(Diagnostic::error("No internal address", detail).at(self.schema.site.written("internal_endpoint").cloned()))
    }

    /// An address with no scheme takes that of the schema's own.
    fn url(&self, own: Option<&str>) -> Result<String> {
        let scheme = own.and_then(|own| own.split_once("://")).map_or("https", |(scheme, _)| scheme);
        let (address, _) = self.address(own)?;
        Ok(if address.contains("://") { address } else { format!("{scheme}://{address}") })
    }

    /// An address with no port takes that of the schema's own.
    fn host_and_port(&self, server: &Server) -> Result<(String, u16)> {
        let own = server.host_in_url();
        self.address(Some(&own)).map(|(_, host)| (host.name, host.port.unwrap_or(server.port)))
    }

    fn mysql(&self, server: &Server) -> Result<Destination> {
        let keeps_old_rows = match self.pipeline.on_duplicate {
            None => self.pipeline.mode == Mode::Append,
            Some(OnDuplicate::Keep) => true,
            Some(OnDuplicate::Replace) => false,
            Some(OnDuplicate::Update) => return Err(self.no_such_way("keep")),
        };
        let (host, port) = self.host_and_port(server)?;
        let config = json!({
            "Host": host,
            "Port": port.to_string(),
            "Database": server.database,
            "Table": self.table.name,
            "Ignore": keeps_old_rows.to_string(),
        });
        let login = vec![("User", server.user.clone()), ("Password", server.password.clone().unwrap_or_default())];
        Destination::of(if server.is_warehouse { Target::AnalyticDb } else { Target::Rds }, config, Login::Given(login))
    }

    fn hologres(&self, server: &Server) -> Result<Destination> {
        if server.search_path.as_ref().is_some_and(|namespace| namespace != "public") {
            return Err(unsupported("DataHub is told a Hologres table's name alone. Remove `search_path`"));
        }
        if self.pipeline.on_duplicate.is_some() {
            let problem = "DataHub has its own rule for a Hologres row whose key is taken. Remove `on_duplicate`";
            return Err(unsupported(problem).at(self.pipeline.site.of("on_duplicate")));
        }
        let (name, port) = self.host_and_port(server)?;
        let host = Host { name, port: Some(port) };
        let in_host_name = host.region().and_then(|region| host.name.split_once(&format!("-{region}")));
        let config = json!({
            "Endpoint": format!("{}:{port}", host.name),
            "InstanceId": server.instance_id.as_deref().or(in_host_name.map(|(instance, _)| instance)),
            "Project": server.database,
            "Topic": self.table.name,
            "AuthMode": "ak",
        });
        let keys = vec![("AccessId", server.user.clone()), ("AccessKey", server.password.clone().unwrap_or_default())];
        Destination::of(Target::Hologres, config, Login::Given(keys))
    }

    fn oss(&self, bucket: &Bucket) -> Result<Destination> {
        let location = self.table.files.as_ref().map_or("", |files| &files.location);
        // The console shows an endpoint both with and without its bucket.
        let endpoint = self.url(bucket.endpoint.as_deref())?.replacen(&format!("//{}.oss-", bucket.name), "//oss-", 1);
        let prefix = format!("{}/{location}", bucket.prefix);
        let config = json!({ "Endpoint": endpoint, "Bucket": bucket.name, "Prefix": prefix.trim_matches('/') });
        Destination::with_keys_or_role(Target::Oss, config, &bucket.credentials)
    }

    fn elasticsearch(&self, search: &Search) -> Result<Destination> {
        if search.api_key.is_some() {
            return Err(unsupported("DataHub has no use for an `api_key`. Give the schema a `user` and a `password`"));
        }
        let (_, host) = self.address(Some(&search.url))?;
        let port = host.port.or(self.schema.host().and_then(|own| own.port)).unwrap_or(9200);
        let config = json!({ "Endpoint": format!("{}:{port}", host.name), "Index": self.table.name });
        let login = [("User", &search.user), ("Password", &search.password)];
        let login = login.map(|(name, secret)| (name, secret.clone().unwrap_or_default()));
        Destination::of(Target::Elasticsearch, config, Login::Given(login.into()))
    }

    fn service(&self, account: &Account) -> Result<Destination> {
        let endpoint = || self.url(Some(&account.endpoint));
        match &account.product {
            Product::DataHub { .. } => Err(self.no_such_target()),
            Product::MaxCompute { project, tunnel_endpoint, .. } => {
                // With no tunnel named, MaxCompute names the one on the caller's network.
                let is_internal = |url: &&String| Host::parse(url).is_some_and(|it| it.reach() == Reach::Internal);
                let endpoint = endpoint()?;
                let is_bare = self.schema.internal_endpoint.is_some() && endpoint.matches('/').count() == 2;
                let config = json!({
                    "OdpsEndpoint": if is_bare { endpoint + "/api" } else { endpoint },
                    "TunnelEndpoint": tunnel_endpoint.as_ref().filter(is_internal),
                    "Project": project,
                    "Table": self.table.name,
                });
                let login = match &account.credentials {
                    Credentials::Environment => Login::FromEnvironment,
                    other => lasting_keys(other).ok_or_else(needs_lasting_keys)?,
                };
                Destination::of(Target::MaxCompute, config, login)
            }
            Product::Tablestore { instance } => {
                let updates = match self.pipeline.on_duplicate {
                    None => self.pipeline.mode == Mode::Upsert,
                    Some(OnDuplicate::Keep) => return Err(self.no_such_way("update")),
                    Some(way) => way == OnDuplicate::Update,
                };
                let config = json!({
                    "Endpoint": endpoint()?,
                    "InstanceName": instance,
                    "TableName": self.table.name,
                    "WriteMode": if updates { "UPDATE" } else { "PUT" },
                });
                Destination::with_keys_or_role(Target::Tablestore, config, &account.credentials)
            }
            Product::Fc => {
                let Function { service: Some(service), name, qualifier: None, is_async } = Function::of(self.table)
                else {
                    let problem = "DataHub names a function by its service and its name alone. \
                                   Give the function a `service` and no `qualifier`";
                    return Err(unsupported(problem));
                };
                let config = json!({
                    "Endpoint": endpoint()?,
                    "Service": service,
                    "Function": name,
                    "InvokeType": if is_async { "async" } else { "sync" },
                });
                Destination::with_keys_or_role(Target::Function, config, &account.credentials)
            }
        }
    }
}
