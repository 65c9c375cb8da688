use futures::TryStreamExt;

use crate::cli::Outcome;
use crate::cli::flags::Variables;
use crate::cli::session::Session;
use crate::cli::view::rows::{Printer, Style};
use crate::plan;

#[derive(clap::Args)]
pub struct Flags {
    /// A query, in which a table is SCHEMA.NAME
    sql: String,
    /// table, csv or json
    #[arg(long, default_value = "table")]
    format: Style,
    #[command(flatten)]
    variables: Variables,
}

pub async fn run(session: &Session, flags: &Flags) -> Outcome {
    let project = session.load(&flags.variables)?;
    let (outputs, reader) = plan::query(&project, &session.stores(&project), &flags.sql).await?;
    let (mut batches, mut printer) = (reader.batches().await?, Printer::new(&outputs, flags.format)?);
    while let Some(batch) = batches.try_next().await? {
        if !printer.print(&batch)? {
            return Ok(0);
        }
    }
    printer.finish()?;
    Ok(0)
}
