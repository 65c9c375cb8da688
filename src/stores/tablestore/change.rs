//! The requests that create, change and delete a table.

use serde::{Deserialize, Serialize};

use super::api::{Api, NO_SUCH_TABLE, call};
use super::messages::{ColumnSchema, Description, Nothing, TableMeta, TableName, UpdateTable};
use super::options::{self, Options};
use super::types::Storage;
use crate::model::Diagnostic;
use crate::stores::Fault;
use crate::stores::service::Request;

#[derive(Serialize, Deserialize)]
pub enum Change {
    Create { key: Vec<(String, Storage)>, options: Options },
    Set { options: Options, keeps_less: bool },
    Delete,
}

impl Change {
    pub fn on(self, table: &str) -> Request {
        let listed = |options: &Options| {
            options.iter().map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", ")
        };
        let text = match &self {
            Self::Create { key, options } => {
                let key: Vec<_> = key.iter().map(|(name, storage)| format!("{name} {}", storage.name())).collect();
                let options = if options.is_empty() { String::new() } else { format!(" {}", listed(options)) };
                format!("CreateTable {table} ({}){options}", key.join(", "))
            }
            Self::Set { options, keeps_less } => {
                let warning = if *keeps_less { "; older values will be deleted" } else { "" };
                format!("UpdateTable {table} {}{warning}", listed(options))
            }
            Self::Delete => format!("DeleteTable {table}"),
        };
        Request::new(text, (table, self))
    }

    pub async fn perform(self, api: &Api, table: &str) -> Result<(), Fault> {
        let name = table.to_owned();
        match self {
            Self::Create { key, options } => {
                let column = |(name, storage): (String, Storage)| ColumnSchema {
                    name,
                    type_code: storage.key_code().expect("the plan has checked the key"),
                    option: None,
                };
                create(api, TableMeta { name, key: key.into_iter().map(column).collect(), predefined: vec![] }, options)
                    .await
            }
            Self::Set { options, .. } => {
                let (throughput, options) = options::messages(&options);
                let request = UpdateTable { name, throughput, options };
                api.on_table::<Nothing>(table, call("UpdateTable", request)).await.map(drop)
            }
            Self::Delete => {
                api.unless::<Nothing>(NO_SUCH_TABLE, call("DeleteTable", TableName { name })).await.map(drop)
            }
        }
    }
}

async fn create(api: &Api, meta: TableMeta, declared: Options) -> Result<(), Fault> {
    let (throughput, options) = options::messages(&options::defaults().into_iter().chain(declared).collect());
    let request = Description {
        meta: meta.clone(),
        throughput: throughput.unwrap_or_default(),
        options: options.unwrap_or_default(),
    };
    let created = api.unless::<Nothing>("OTSObjectAlreadyExist", call("CreateTable", request)).await?;
    // An earlier try, whose reply was lost, may have created it.
    if created.is_some() || api.describe(&meta.name).await?.is_some_and(|live| live.meta == meta) {
        return Ok(());
    }
    let detail = format!("Another table named {} was created since the plan. Plan again.", meta.name);
    Err(Diagnostic::error("Table exists", detail).into())
}
