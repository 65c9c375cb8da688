//! Declares what a database or a folder holds, so that applying the result changes nothing.

mod blocks;
mod databases;
mod files;

use super::hcl::Document;
use crate::model::{Address, Diagnostics, Kind, Result, Schema, Step, Store, Table};
use crate::stores::Stores;

/// Returns the HCL, and a warning for each thing that it leaves out.
pub async fn inspect(store: Store) -> Result<(String, Diagnostics)> {
    let place = store.place();
    let last_part = place.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let name = store
        .server()
        .map_or(last_part.split('.').next().filter(|it| !it.is_empty()).unwrap_or("files"), |server| &server.database);
    let (mut document, mut warnings) = (Document::default(), Diagnostics::default());
    let label = blocks::schema(&mut document, name, &store);
    let address = |kind| Address { modules: Vec::new(), kind, step: Step { label: label.clone(), key: None } };
    let (region, internal_endpoint, read_only, time_zone, lifecycle, site) = Default::default();
    let schema = Schema {
        address: address(Kind::Schema),
        store,
        region,
        internal_endpoint,
        read_only,
        time_zone,
        lifecycle,
        site,
    };
    let named = |name: &str| Table::named(address(Kind::Table), address(Kind::Schema), name.to_owned());
    let stores = Stores::new([&schema]);
    let tables = match stores.database(&schema.address) {
        Some(database) => databases::tables(database, named, &mut warnings).await,
        None => files::tables(&stores, named, &label, &mut warnings).await,
    };
    stores.close().await;
    for table in tables? {
        blocks::table(&mut document, &label, &table);
    }
    Ok((document.finish()?, warnings))
}
