use std::path::{Path, PathBuf};

use crate::cli::Outcome;
use crate::cli::files::read_file;
use crate::cli::flags::{Locking, Variables};
use crate::cli::session::Session;
use crate::cli::view;
use crate::model::{Address, Diagnostic, Diagnostics, Result, Selector, Table, did_you_mean};
use crate::plan;
use crate::state::{self, Backend, State};
use crate::stores::Writer;

#[derive(clap::Args)]
pub struct Flags {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the resources in the state
    List {
        /// Only these; default: all
        #[arg(value_name = "ADDRESS")]
        addresses: Vec<Selector>,
        #[command(flatten)]
        variables: Variables,
    },
    /// Show one resource
    Show {
        /// Such as table.orders
        address: Selector,
        #[command(flatten)]
        variables: Variables,
    },
    /// Give a resource or module another address; a pipeline's ledger moves too
    Mv {
        /// The address that it has
        from: Selector,
        /// An address that is free
        to: Selector,
        #[command(flatten)]
        changing: Changing,
    },
    /// Forget resources, and leave what they stand for as it is
    Rm {
        /// Such as table.orders or module.eu
        #[arg(value_name = "ADDRESS", required = true)]
        addresses: Vec<Selector>,
        #[command(flatten)]
        changing: Changing,
    },
    /// Print the state
    Pull {
        #[command(flatten)]
        variables: Variables,
    },
    /// Replace the state
    Push {
        /// The new state, or - for standard input
        file: PathBuf,
        /// Accept another lineage or an older serial, or replace a corrupt state
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        changing: Changing,
    },
}

#[derive(clap::Args)]
struct Changing {
    #[command(flatten)]
    variables: Variables,
    #[command(flatten)]
    locking: Locking,
}

pub async fn run(session: &Session, flags: &Flags) -> Outcome {
    let read = async |variables| Ok::<_, Diagnostics>(session.backend(variables)?.read().await?);
    match &flags.command {
        Command::List { addresses, variables } => {
            let state = read(variables).await?;
            let listed =
                if addresses.is_empty() { state.addresses().cloned().collect() } else { matching(&state, addresses)? };
            view::print(&listed.iter().map(|address| format!("{address}\n")).collect::<String>());
        }
        Command::Show { address, variables } => {
            let state = read(variables).await?;
            matching(&state, std::slice::from_ref(address))?;
            plan::describe_state(&state)
                .filter(|(it, _)| address.covers(it))
                .for_each(|(it, values)| view::print(&view::state::resource(it, &values)));
        }
        Command::Pull { variables } => view::print(&String::from_utf8_lossy(&read(variables).await?.to_json())),
        Command::Mv { from, to, changing } => move_resources(session, from, to, changing).await?,
        Command::Rm { addresses, changing } => {
            let remove = async |state: &State, writer: &state::Writer| {
                let found = matching(state, addresses)?;
                writer.update(|state| found.iter().for_each(|address| state.remove(address)))?;
                Ok(found)
            };
            let removed = session
                .with_state(&session.backend(&changing.variables)?, &changing.locking, "state rm", remove)
                .await?;
            removed.iter().for_each(|address| view::print(&format!("Removed {address}\n")));
        }
        Command::Push { file, force, changing } => push(session, file, *force, changing).await?,
    }
    Ok(0)
}

fn matching(state: &State, selectors: &[Selector]) -> Result<Vec<Address>> {
    if let Some(unknown) = selectors
        .iter()
        .find(|selector| selector.column.is_some() || !state.addresses().any(|address| selector.covers(address)))
    {
        let nearest = did_you_mean(&unknown.to_string(), state.addresses().map(Address::to_string));
        return Err(Diagnostic::error("No such resource", format!("The state has no {unknown}.{nearest}")));
    }
    Ok(state.addresses().filter(|address| selectors.iter().any(|selector| selector.covers(address))).cloned().collect())
}

async fn move_resources(
    session: &Session,
    from: &Selector,
    to: &Selector,
    changing: &Changing,
) -> Result<(), Diagnostics> {
    let backend = session.backend(&changing.variables)?;
    let work = async |state: &State, writer: &state::Writer| {
        let mut moves = Vec::new();
        for address in matching(state, std::slice::from_ref(from))? {
            let is_alike = from.resource.as_ref().map(|(kind, _)| kind) == to.resource.as_ref().map(|(kind, _)| kind)
                && to.column.is_none();
            let new = address.moved(from, to).filter(|new| is_alike && !state.contains(new));
            let refusal = || {
                Diagnostic::error(
                    "Cannot move",
                    format!(
                        "{address} cannot become {to}. Both must be of one kind, and the new address must be free."
                    ),
                )
            };
            moves.push((address.clone(), new.ok_or_else(refusal)?));
        }
        move_ledgers(session, &backend, state, &moves, &changing.variables).await?;
        writer.update(|state| moves.iter().for_each(|(old, new)| state.rename(old, new)))?;
        Ok(moves)
    };
    for (old, new) in session.with_state(&backend, &changing.locking, "state mv", work).await? {
        view::print(&format!("Moved {old} to {new}\n"));
    }
    Ok(())
}

/// A pipeline's records are kept under its address, beside its target.
async fn move_ledgers(
    session: &Session,
    backend: &Backend,
    state: &State,
    moves: &[(Address, Address)],
    variables: &Variables,
) -> Result<(), Diagnostics> {
    if moves.iter().all(|(old, _)| !old.kind.copies_rows()) {
        return Ok(());
    }
    let configured = session.load(variables)?;
    let stores = session.stores(&configured);
    for (old, new) in moves.iter().filter(|(old, _)| old.kind.copies_rows()) {
        let Some(record) = state.tables.get(&state.pipelines[old].to) else { continue };
        let schema = configured.schemas.values().find(|schema| schema.store.place() == record.place);
        let detail = || format!("The ledger of {old} is at {}, where no schema of this folder points.", record.place);
        let table = Table {
            schema: schema.ok_or_else(|| Diagnostic::error("Cannot move", detail()))?.address.clone(),
            ..record.declared.clone()
        };
        let writer = |pipeline: &Address| Writer::new(&configured.state.name, pipeline);
        stores.rename_pipeline(&table, &writer(old), &writer(new), backend.objects()).await?;
    }
    Ok(())
}

async fn push(session: &Session, file: &Path, force: bool, changing: &Changing) -> Result<(), Diagnostics> {
    let pushed = State::parse(
        &read_file(if file == Path::new("-") { Path::new("/dev/stdin") } else { file })?,
        &file.display().to_string(),
    )?;
    let replace = async |stored: &State, writer: &state::Writer| {
        let objection = match stored.serial {
            0 => None,
            _ if stored.lineage != pushed.lineage => Some("is of another lineage than the stored state".to_owned()),
            serial if serial > pushed.serial => {
                Some(format!("has serial {}, and the stored state is at {serial}", pushed.serial))
            }
            serial => (serial == pushed.serial && *stored != pushed)
                .then(|| format!("differs from the stored state, but has the same serial, {serial}")),
        };
        match objection.filter(|_| !force) {
            Some(objection) => Err(Diagnostic::error(
                "Cannot push",
                format!("The file {objection}. To replace it all the same, add -force."),
            )
            .into()),
            None => Ok(writer.update(|state| *state = pushed.clone())?),
        }
    };
    let backend = session.backend(&changing.variables)?.ignoring_corruption(force);
    session.with_state(&backend, &changing.locking, "state push", replace).await
}
