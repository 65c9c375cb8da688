//! The calls to one project.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use http::Method;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use super::limits::Limits;
use super::protocol::Odps;
use crate::model::{Account, Diagnostic, Result, Schema, Site};
use crate::stores::Fault;
use crate::stores::http::signed::SignedClient;
use crate::stores::http::{Body, Call, Reply, escaped};

pub struct Api {
    pub client: SignedClient<Odps>,
    pub project: String,
    pub site: Site,
    account: Account,
    tunnel_endpoint: Option<String>,
    tunnel: OnceCell<SignedClient<Odps>>,
    limits: Mutex<HashMap<String, Arc<Limits>>>,
}

impl Api {
    pub fn new(schema: &Schema, account: &Account, project: &str, tunnel_endpoint: Option<String>) -> Self {
        Self {
            client: SignedClient::new(Odps::in_region(schema.region()), account, &schema.site),
            project: project.to_owned(),
            site: schema.site.clone(),
            account: account.clone(),
            tunnel_endpoint,
            tunnel: OnceCell::new(),
            limits: Mutex::default(),
        }
    }

    /// `path` is below the project. A parameter with no value is sent as its bare name.
    pub fn call(&self, method: Method, path: &[&str], parameters: &[(&str, &str)], body: Option<Body>) -> Call {
        let path: String = path.iter().map(|step| format!("/{}", escaped(step))).collect();
        let parameter = |(name, value): &(&str, &str)| match *value {
            "" => format!("{name}&"),
            value => format!("{name}={}&", escaped(value)),
        };
        let (query, project) = (parameters.iter().map(parameter).collect::<String>(), &self.project);
        Call::new(method, format!("/projects/{project}{path}?{query}curr_project={project}"), body)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str], parameters: &[(&str, &str)]) -> Result<T, Fault> {
        Ok(self.parse(&self.client.send(&self.call(Method::GET, path, parameters, None)).await?)?)
    }

    pub fn parse<T: DeserializeOwned>(&self, reply: &Reply) -> Result<T> {
        quick_xml::de::from_reader(&reply.body[..]).map_err(|_| self.client.http.unexpected(reply))
    }

    /// The client of the service that carries rows, which the project names unless the schema does.
    pub async fn tunnel(&self) -> Result<&SignedClient<Odps>, Fault> {
        let connect = || async {
            let endpoint = match &self.tunnel_endpoint {
                Some(endpoint) => endpoint.clone(),
                None => self.discover_tunnel().await?,
            };
            let mut client =
                SignedClient::new(Odps::default(), &Account { endpoint, ..self.account.clone() }, &self.site);
            client.http.blame("tunnel_endpoint");
            Ok(client)
        };
        self.tunnel.get_or_try_init(connect).await
    }

    async fn discover_tunnel(&self) -> Result<String, Fault> {
        let reply = self.client.send(&self.call(Method::GET, &["tunnel"], &[("service", "")], None)).await?;
        let host = String::from_utf8_lossy(reply.body.trim_ascii());
        if host.is_empty() || !host.chars().all(|c| c.is_ascii_alphanumeric() || ".-:".contains(c)) {
            let detail = format!("{} does not name its tunnel service. Set `tunnel_endpoint`.", self.client.http.url());
            return Err(Diagnostic::error("Unexpected reply", detail).at(self.site.block.clone()).into());
        }
        let scheme = if self.account.endpoint.starts_with("https:") { "https" } else { "http" };
        Ok(format!("{scheme}://{host}"))
    }

    /// Shared by all that this process writes to the table.
    pub fn limits(&self, table: &str) -> Arc<Limits> {
        Arc::clone(self.limits.lock().expect("no holder panics").entry(table.to_owned()).or_default())
    }
}

pub fn xml(text: String) -> Option<Body> {
    let bytes = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>{text}").into();
    Some(Body { content_type: "application/xml", bytes })
}

pub fn xml_property(name: &str, value: &str) -> String {
    format!("<Property><Name>{name}</Name><Value>{}</Value></Property>", quick_xml::escape::escape(value))
}
