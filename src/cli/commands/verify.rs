use console::style;
use indicatif::HumanCount;

use crate::cli::Outcome;
use crate::cli::flags::Variables;
use crate::cli::session::Session;
use crate::cli::view::{self, units::counted};
use crate::copy::Difference;
use crate::model::{Mode, Selector};

#[derive(clap::Args)]
pub struct Flags {
    /// A pipeline, a table or a module; default: all pipelines
    address: Option<Selector>,
    #[command(flatten)]
    variables: Variables,
}

pub async fn run(session: &Session, flags: &Flags) -> Outcome {
    let applied = session.applied(&flags.variables).await?;
    let (project, mut all_match) = (&applied.project, true);
    for pipeline in super::run::selected(&applied, flags.address.as_ref())? {
        let target = &project.tables[&pipeline.to];
        let unreadable = if target.stream.is_some() || target.in_service {
            Some(&pipeline.to)
        } else {
            pipeline.tables().next().filter(|_| pipeline.connector.is_some())
        };
        if let Some(unreadable) = unreadable {
            view::print(&format!(
                "{} not compared, since {unreadable} cannot be read whole\n",
                style(format!("{}:", pipeline.address)).bold()
            ));
            continue;
        }
        let copier = applied.copier(&pipeline.address, None).await?;
        let verdict = copier.verify().await.map_err(|error| error.at(pipeline.site.block.clone()))?;
        let is_shared = pipeline.mode != Mode::Replace
            && (pipeline.period().is_some()
                || project
                    .pipelines
                    .values()
                    .any(|other| other.to == pipeline.to && other.address != pipeline.address));
        let tolerates = pipeline.max_errors.is_some_and(|limit| limit > 0) || pipeline.max_error_ratio.is_some();
        let kinds = [
            (&verdict.missing, "missing from the target", true),
            (&verdict.differing, "with other values in the target", true),
            (
                &verdict.extra,
                if is_shared {
                    "only in the target, which other pipelines or periods write too"
                } else {
                    "only in the target"
                },
                !is_shared,
            ),
            (&verdict.rejected, "that the pipeline rejects", !tolerates),
        ];
        let matches = kinds.iter().all(|(difference, _, counts)| difference.rows == 0 || !counts);
        let word = if matches { style("matches").green() } else { style("differs").red() };
        let sizes = format!(
            "{} from the source, {} in the target",
            counted(verdict.source_rows, "row"),
            HumanCount(verdict.target_rows)
        );
        view::print(&format!("{} {word}: {sizes}\n", style(format!("{}:", pipeline.address)).bold()));
        kinds
            .iter()
            .filter(|(difference, ..)| difference.rows > 0)
            .for_each(|(difference, what, counts)| view::print(&section(difference, what, *counts)));
        all_match &= matches;
    }
    Ok(if all_match { 0 } else { 2 })
}

fn section(difference: &Difference, what: &str, with_examples: bool) -> String {
    let mut text = format!("  {} {what}\n", counted(difference.rows, "row"));
    if with_examples {
        text.extend(difference.examples.iter().map(|example| format!("    {example}\n")));
        text.extend((difference.rows > difference.examples.len() as u64).then_some("    ...\n"));
    }
    text
}
