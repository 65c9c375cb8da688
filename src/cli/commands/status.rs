use futures::future;

use crate::cli::Outcome;
use crate::cli::flags::Variables;
use crate::cli::session::Session;
use crate::cli::view;
use crate::model::{Address, Selector};
use crate::serve::{Applied, Condition, Status};

#[derive(clap::Args)]
pub struct Flags {
    /// A pipeline, a connector, a table or a module; default: all that is registered
    address: Option<Selector>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Exit with 2 if anything has failed or is late
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    variables: Variables,
}

pub async fn run(session: &Session, flags: &Flags) -> Outcome {
    let applied = session.applied(&flags.variables).await?;
    let is_asked_for = |address: &&Address| flags.address.as_ref().is_none_or(|selector| selector.covers(address));
    let stranded: Vec<_> = applied.stranded.iter().filter(is_asked_for).collect();
    let mut pipelines = match &flags.address {
        Some(address) => {
            super::run::selected(&applied, Some(address)).or_else(|problem| match stranded.is_empty() {
                true => Err(problem),
                false => Ok(Vec::new()),
            })?
        }
        None => applied.pipelines(),
    };
    pipelines.retain(|pipeline| pipeline.is_registered());
    let message = |problem: &_| session.view.message(problem);
    let mut statuses =
        future::try_join_all(pipelines.iter().map(|pipeline| applied.status(pipeline, &message))).await?;
    let failed = |address| Status::new(address, Some(session.view.message(&Applied::why_stranded(address))));
    statuses.extend(stranded.into_iter().map(failed));
    if flags.json {
        view::print_json(&serde_json::json!(statuses));
    } else {
        view::print(&view::status::as_text(&statuses));
    }
    let needs_attention = statuses.iter().any(|status| matches!(status.condition, Condition::Failed | Condition::Late));
    Ok(if flags.detailed_exitcode && needs_attention { 2 } else { 0 })
}
