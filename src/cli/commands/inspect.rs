use std::collections::BTreeMap;

use crate::cli::Outcome;
use crate::cli::session::Session;
use crate::cli::view;
use crate::model::{Secret, Store};
use crate::{convert, lang};

const PASSWORD_VARIABLE: &str = "SYNCFORM_PASSWORD";

#[derive(clap::Args)]
pub struct Flags {
    /// mysql://…, postgres://…, oss://…, s3://…, an SQLite file or a folder. A password may be in SYNCFORM_PASSWORD instead
    url: String,
    /// The database user, if the URL names none
    #[arg(long)]
    user: Option<String>,
    /// verify, require or disable
    #[arg(long, value_name = "MODE")]
    tls: Option<String>,
    /// The certificates to verify the server against
    #[arg(long, value_name = "FILE")]
    ca_file: Option<String>,
    /// The PostgreSQL schema
    #[arg(long, value_name = "NAME")]
    search_path: Option<String>,
    /// The bucket's endpoint
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// The bucket's region
    #[arg(long)]
    region: Option<String>,
}

pub async fn run(session: &Session, flags: &Flags) -> Outcome {
    let Flags { url, user, tls, ca_file, search_path, endpoint, region } = flags;
    let given = [
        ("user", user),
        ("tls", tls),
        ("ca_file", ca_file),
        ("search_path", search_path),
        ("endpoint", endpoint),
        ("region", region),
    ];
    let attributes: BTreeMap<_, _> =
        given.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value.clone()?))).collect();
    let mut store = lang::parse_store(url, &attributes)?;
    if let (Store::MySql(server) | Store::Postgres(server), Ok(password)) =
        (&mut store, std::env::var(PASSWORD_VARIABLE))
    {
        server.password = Some(Secret::new(password));
    }
    let (hcl, warnings) = convert::inspect(store).await?;
    view::print(&hcl);
    session.view.diagnostics(warnings);
    Ok(0)
}
