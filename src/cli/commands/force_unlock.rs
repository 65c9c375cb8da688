use crate::cli::Outcome;
use crate::cli::flags::Variables;
use crate::cli::session::Session;
use crate::cli::view;
use crate::model::Diagnostic;

#[derive(clap::Args)]
pub struct Flags {
    /// The lock's ID, from the message of the command that it stopped
    id: String,
    /// Do not ask first
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    variables: Variables,
}

pub async fn run(session: &Session, flags: &Flags) -> Outcome {
    let backend = session.backend(&flags.variables)?;
    let question = "Do you really want to take the lock from its holder?";
    let is_approved = flags.force || (flags.variables.may_ask && view::prompt::confirm(question).await);
    if !is_approved {
        return Err(Diagnostic::error("Unlock cancelled", "The lock stays. Answer yes, or add -force.").into());
    }
    backend.force_unlock(&flags.id).await?;
    view::print("The state is unlocked.\n");
    Ok(0)
}
