//! Where the keys of a bucket, or of another of Alibaba's services, come from.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use http::{Method, Request};
use object_store::aws::{AwsCredential, AwsCredentialProvider};
use object_store::client::{HttpClient, HttpConnector, HttpRequestBody, ReqwestConnector};
use object_store::{ClientOptions, CredentialProvider, StaticCredentialProvider};
use serde::Deserialize;
use tokio::sync::Mutex;

use crate::model::{Credentials, Diagnostic, Result, Service};

/// Reads the environment.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Each is the variables for a key id, its secret and a token.
const ALIBABA: [[&str; 3]; 3] = [
    ["ALIBABA_CLOUD_ACCESS_KEY_ID", "ALIBABA_CLOUD_ACCESS_KEY_SECRET", "ALIBABA_CLOUD_SECURITY_TOKEN"],
    ["OSS_ACCESS_KEY_ID", "OSS_ACCESS_KEY_SECRET", "OSS_SESSION_TOKEN"],
    ["ALICLOUD_ACCESS_KEY", "ALICLOUD_SECRET_KEY", "ALICLOUD_SECURITY_TOKEN"],
];
const AWS: [[&str; 3]; 1] = [["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]];

const ECS_METADATA: &str = "http://100.100.100.200";

pub fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// `None` leaves it to `object_store`, which then asks EC2's metadata service.
pub fn provider(
    credentials: &Credentials,
    service: Service,
    variables: Variables,
) -> Result<Option<AwsCredentialProvider>> {
    let keys = match (credentials, service) {
        (Credentials::Instance, Service::S3) => return Ok(None),
        (Credentials::Instance, Service::Oss) => return Ok(Some(Arc::new(RamRole::new(ECS_METADATA)?))),
        (Credentials::Environment, _) => from_variables(service, variables)?,
        (Credentials::Keys { id, secret, token }, _) => AwsCredential {
            key_id: id.expose().to_owned(),
            secret_key: secret.expose().to_owned(),
            token: token.as_ref().map(|token| token.expose().to_owned()),
        },
    };
    Ok(Some(Arc::new(StaticCredentialProvider::new(checked(keys)?))))
}

pub type Keys = AwsCredential;

/// The keys of an Alibaba service other than OSS. Those of a role are renewed as they expire.
pub struct Keyring(AwsCredentialProvider);

impl Keyring {
    pub fn new(credentials: &Credentials) -> Result<Self> {
        let variables = |name: &str| environment(name).filter(|_| !name.starts_with("AWS_"));
        Ok(Self(provider(credentials, Service::Oss, &variables)?.expect("only S3 has no provider of ours")))
    }

    pub async fn keys(&self) -> Result<Arc<Keys>> {
        self.0.get_credential().await.map_err(|error| match error.source().and_then(|it| it.downcast_ref()) {
            Some(problem @ Diagnostic { .. }) => problem.clone(),
            None => no_role(&error),
        })
    }
}

fn from_variables(service: Service, variables: Variables) -> Result<AwsCredential> {
    let families = match service {
        Service::Oss => [&ALIBABA[..], &AWS].concat(),
        Service::S3 => [&AWS[..], &ALIBABA].concat(),
    };
    let missing = |detail: String| Diagnostic::error("Missing access keys", detail);
    for [id, secret, token] in &families {
        match (variables(id), variables(secret)) {
            (Some(key_id), Some(secret_key)) => {
                return Ok(AwsCredential { key_id, secret_key, token: variables(token) });
            }
            (None, None) => {}
            _ => return Err(missing(format!("Only one of {id} and {secret} is set. Set both."))),
        }
    }
    let [id, secret, _] = families[0];
    Err(missing(format!(
        "Keys are needed. Set {id} and {secret} in the environment, or access_key_id and access_key_secret \
         in the block. To use this machine's role, set credentials = \"instance\"."
    )))
}

/// The id and the token go into headers, which cannot hold everything.
fn checked(keys: AwsCredential) -> Result<AwsCredential> {
    let printable = |text: &String| text.bytes().all(|byte| byte.is_ascii_graphic());
    if printable(&keys.key_id) && keys.token.iter().all(printable) {
        return Ok(keys);
    }
    let detail = "The access key id or the security token holds a space, a line break or a character outside ASCII. \
                  Copy it again.";
    Err(Diagnostic::error("Invalid access keys", detail))
}

/// The RAM role of an ECS instance.
#[derive(Debug)]
struct RamRole {
    address: String,
    client: HttpClient,
    cached: Mutex<Option<(Arc<AwsCredential>, DateTime<Utc>)>>,
}

type Cause = Box<dyn Error + Send + Sync>;

impl RamRole {
    fn new(address: &str) -> Result<Self> {
        let options = ClientOptions::new().with_allow_http(true).with_timeout(Duration::from_secs(3));
        super::tls::install_provider();
        let options = options.with_no_system_certificates(true);
        let client = ReqwestConnector::default().connect(&options).map_err(|error| no_role(&error))?;
        Ok(Self { address: address.to_owned(), client, cached: Mutex::default() })
    }

    async fn fetch(&self) -> Result<(Arc<AwsCredential>, DateTime<Utc>), Cause> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct RoleKeys {
            access_key_id: String,
            access_key_secret: String,
            security_token: String,
            expiration: DateTime<Utc>,
        }

        let session = self.ask(Method::PUT, "api/token", ("x-aliyun-ecs-metadata-token-ttl-seconds", "60")).await?;
        let session = ("x-aliyun-ecs-metadata-token", session.as_str());
        let roles = "meta-data/ram/security-credentials/";
        let role = self.ask(Method::GET, roles, session).await?;
        let reply = self.ask(Method::GET, &format!("{roles}{role}"), session).await?;
        let keys: RoleKeys = serde_json::from_str(&reply).map_err(|_| "its reply holds no keys")?;
        let credential = AwsCredential {
            key_id: keys.access_key_id,
            secret_key: keys.access_key_secret,
            token: Some(keys.security_token),
        };
        Ok((Arc::new(checked(credential)?), keys.expiration))
    }

    async fn ask(&self, method: Method, path: &str, (name, value): (&str, &str)) -> Result<String, Cause> {
        let request = Request::builder().method(method).uri(format!("{}/latest/{path}", self.address));
        let response = self.client.execute(request.header(name, value).body(HttpRequestBody::empty())?).await?;
        if !response.status().is_success() {
            return Err(format!("it answered {}", response.status()).into());
        }
        Ok(String::from_utf8_lossy(&response.into_body().bytes().await?).trim().to_owned())
    }
}

#[async_trait]
impl CredentialProvider for RamRole {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut cached = self.cached.lock().await;
        if let Some((keys, expiry)) = &*cached
            && *expiry - Utc::now() > TimeDelta::minutes(10)
        {
            return Ok(keys.clone());
        }
        let fetched = self.fetch().await;
        let fetched =
            fetched.map_err(|cause| object_store::Error::Generic { store: "OSS", source: no_role(&*cause).into() });
        Ok(cached.insert(fetched?).0.clone())
    }
}

fn no_role(cause: &dyn Error) -> Diagnostic {
    let detail =
        format!("The ECS metadata service gave no keys: {cause}. Attach a RAM role to this instance, or set keys.");
    Diagnostic::error("No instance credentials", detail)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objects::mock::Mock;

    async fn key_id(service: Service, set: &[(&str, &str)]) -> String {
        let variables = |name: &str| set.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        match provider(&Credentials::Environment, service, &variables) {
            Ok(provider) => provider.unwrap().get_credential().await.unwrap().key_id.clone(),
            Err(error) => error.detail,
        }
    }

    #[tokio::test]
    async fn a_service_prefers_its_own_variables() {
        let both = [
            ("AWS_ACCESS_KEY_ID", "aws"),
            ("AWS_SECRET_ACCESS_KEY", "x"),
            ("OSS_ACCESS_KEY_ID", "oss"),
            ("OSS_ACCESS_KEY_SECRET", "x"),
        ];
        assert_eq!(key_id(Service::Oss, &both).await, "oss");
        assert_eq!(key_id(Service::S3, &both).await, "aws");
        assert_eq!(key_id(Service::Oss, &both[..2]).await, "aws");
        assert!(key_id(Service::Oss, &both[..3]).await.starts_with("Only one of OSS_ACCESS_KEY_ID and"));
        assert!(key_id(Service::Oss, &[]).await.contains("Set ALIBABA_CLOUD_ACCESS_KEY_ID and"));
        assert!(key_id(Service::S3, &[("AWS_ACCESS_KEY_ID", "aws\n"), both[1]]).await.contains("a line break"));
    }

    #[tokio::test]
    async fn a_ram_role_is_fetched_once() {
        let mock = Mock::start().await;
        let role = RamRole::new(&mock.address).unwrap();
        for _ in 0..2 {
            let keys = role.get_credential().await.unwrap();
            assert_eq!((keys.key_id.as_str(), keys.token.as_deref()), ("STS.id", Some("token")));
        }
        assert_eq!(mock.state().requests.len(), 3);
    }
}
