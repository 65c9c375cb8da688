//! `schema` blocks.

use chrono_tz::Tz;

use super::location::{endpoint, location};
use super::server::{self, ADB, HOLOGRES, MYSQL, POSTGRES};
use super::{Fields, account, kafka, lifecycle, scalar, search, site};
use crate::lang::paths::join_paths;
use crate::lang::value::{Checked, Value};
use crate::model::{Address, Host, Schema, Store};

pub fn schema(address: &Address, fields: &Fields) -> Option<Schema> {
    let (store, time_zone) = (store(fields), fields.get("time_zone", scalar::zone));
    let (region, read_only, lifecycle) =
        (fields.get("region", scalar::name), fields.flag("read_only"), lifecycle(fields));
    let internal_endpoint = fields.get("internal_endpoint", internal_endpoint);
    let (store, zone_in_url) = store?;
    let time_zone = time_zone.or(zone_in_url).unwrap_or(Tz::UTC);
    Some(Schema {
        address: address.clone(),
        store,
        region,
        internal_endpoint,
        read_only,
        time_zone,
        lifecycle,
        site: site(fields),
    })
}

/// The store, and the time zone if its URL has one.
pub fn store(fields: &Fields) -> Option<(Store, Option<Tz>)> {
    match fields.spec.variant? {
        "mysql" => server::server(fields, &MYSQL).map(|(server, zone)| (Store::MySql(server), zone)),
        "postgres" => server::server(fields, &POSTGRES).map(|(server, zone)| (Store::Postgres(server), zone)),
        "adb" => server::server(fields, &ADB).map(|(server, zone)| (Store::MySql(server), zone)),
        "hologres" => server::server(fields, &HOLOGRES).map(|(server, zone)| (Store::Postgres(server), zone)),
        "stream" => Some((Store::Stream { encoding: fields.get("encoding", printable_encoding) }, None)),
        "kafka" => Some((Store::Kafka(kafka::kafka(fields)?), None)),
        "elasticsearch" => Some((Store::Elasticsearch(search::search(fields)?), None)),
        "datahub" | "maxcompute" | "tablestore" | "fc" => Some((Store::Alibaba(account::account(fields)?), None)),
        "sqlite" => Some((Store::Sqlite { path: fields.required("path", database_file)? }, None)),
        _ => {
            fields.require("location");
            Some((Store::Oss(location(fields)?), None))
        }
    }
}

fn printable_encoding(value: &Value) -> Checked<String> {
    let label = super::files::encoding(value)?;
    let is_printable = encoding_rs::Encoding::for_label(label.as_bytes()).is_some_and(|it| it.output_encoding() == it);
    if is_printable { Ok(label) } else { Err("must be one that terminals use, such as \"utf-8\" or \"gbk\"".into()) }
}

fn database_file(value: &Value) -> Checked<String> {
    match scalar::name(value)? {
        path if path == ":memory:" || path.contains("://") => {
            Err("must be the path of a file, such as \"shop.db\"".into())
        }
        path => Ok(join_paths(".", &path)),
    }
}

fn internal_endpoint(value: &Value) -> Checked<String> {
    let address = endpoint(value)?.trim_end_matches('/').to_owned();
    Host::parse(&address).map(|_| address).ok_or_else(|| "must be a host name, HOST:PORT or a URL".into())
}
