//! `moved` and `removed` blocks.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;

use super::{Action, Change};
use crate::model::{Address, Diagnostic, Diagnostics, Moved, Project, Removed, Result, Selector, Table, TableShape};
use crate::state::State;

/// The state under today's addresses.
pub struct Prior<'a> {
    pub state: &'a State,
    former: &'a BTreeMap<Address, Address>,
}

/// What the `moved` blocks do to the stored state, which is copied only if they do anything.
pub struct Moves<'a> {
    state: Cow<'a, State>,
    former: BTreeMap<Address, Address>,
}

/// Where the `moved` blocks lead an address, one after another.
pub fn follow(project: &Project, address: &Address) -> Address {
    let mut address = address.clone();
    // Each block applies at most once, which also ends a cycle.
    let mut blocks: Vec<_> = project.moved.iter().filter(|moved| moved.from.column.is_none()).collect();
    while let Some((position, next)) =
        blocks.iter().enumerate().find_map(|(position, moved)| Some((position, address.moved(&moved.from, &moved.to)?)))
    {
        blocks.remove(position);
        address = next;
    }
    address
}

impl<'a> Moves<'a> {
    pub fn new(project: &Project, stored: &'a State, problems: &mut Diagnostics) -> Self {
        check_blocks(project, problems);
        let (mut state, mut former) = (Cow::Borrowed(stored), BTreeMap::new());
        for address in stored.addresses().filter(|address| !project.moved.is_empty() && !project.declares(address)) {
            let new = follow(project, address);
            if new != *address && !state.contains(&new) {
                state.to_mut().rename(address, &new);
                former.insert(new, address.clone());
            } else if new != *address {
                let detail = format!(
                    "{address} cannot move to {new}, which the state has already. Remove one with `syncform state rm`."
                );
                problems.push(Diagnostic::error("Move is blocked", detail));
            }
        }
        Self { state, former }
    }

    pub fn prior(&self) -> Prior<'_> {
        Prior { state: &self.state, former: &self.former }
    }
}

impl Prior<'_> {
    /// A change that says nothing yet but its address and action.
    pub fn change(&self, address: &Address, action: Action) -> Change {
        let (imports, before, after, renames, statements, is_large, notes, run) = Default::default();
        Change {
            address: address.clone(),
            moved_from: self.former.get(address).cloned(),
            action,
            imports,
            before,
            after,
            renames,
            statements,
            is_large,
            notes,
            run,
            registration: None,
        }
    }

    /// The change from one description of a resource, if it has one yet, to another.
    pub fn change_between(&self, address: &Address, before: Option<Value>, after: Value) -> Change {
        let action = match &before {
            None => Action::Create,
            Some(before) if *before == after => Action::None,
            Some(_) => Action::Update,
        };
        Change { before, after: Some(after), ..self.change(address, action) }
    }
}

fn check_blocks(project: &Project, problems: &mut Diagnostics) {
    let declares_column = |selector: &Selector, name: &String| {
        project.tables.values().any(|table| selector.covers(&table.address) && table.column(name).is_some())
    };
    for Moved { from, to, site } in &project.moved {
        let still_there = match &from.column {
            Some(name) => declares_column(from, name),
            None => project.addresses().any(|address| address.moved(from, to).is_some()),
        };
        if still_there {
            let detail = format!("{from} is said to have moved to {to}, but is still declared. Remove one of the two.");
            problems.push(Diagnostic::error("Moved object still exists", detail).at(site.of("from")));
        }
        let moves_on = project.moved.iter().any(|next| next.from.column == to.column)
            || project.removed.iter().any(|removed| removed.from.column == to.column);
        if to.column.as_ref().is_some_and(|name| {
            !declares_column(to, name) && !moves_on && project.addresses().any(|address| to.covers(address))
        }) {
            problems.push(
                Diagnostic::error("Unknown column", format!("{to} is not declared, so nothing can be renamed to it."))
                    .at(site.of("to")),
            );
        }
    }
    for Removed { from, site, .. } in &project.removed {
        if from
            .column
            .as_ref()
            .map_or_else(|| project.addresses().any(|address| from.covers(address)), |name| declares_column(from, name))
        {
            problems.push(
                Diagnostic::error(
                    "Removed object still exists",
                    format!("{from} is said to be removed, but is still declared. Remove one of the two."),
                )
                .at(site.of("from")),
            );
        }
    }
}

/// The block that says what becomes of a resource, or of one of a table's columns.
pub fn removal<'a>(project: &'a Project, address: &Address, column: Option<&str>) -> Option<&'a Removed> {
    project.removed.iter().find(|removed| removed.from.covers(address) && removed.from.column.as_deref() == column)
}

/// Ends a refusal to drop something unasked.
pub fn ways_to_remove(what: &Selector) -> String {
    format!(
        "To drop it, add\n\n  removed {{\n    from    = {what}\n    destroy = true\n  }}\n\n\
         To keep it, say `destroy = false`. If it was renamed, add a `moved` block."
    )
}

/// The renames that the live table still lacks: its column names, by new name.
pub fn column_renames(
    project: &Project,
    table: &Table,
    live: &TableShape,
    prior: Option<&Table>,
) -> Result<BTreeMap<String, String>> {
    let blocks = project.moved.iter().filter(|moved| moved.to.covers(&table.address));
    let blocks: Vec<_> =
        blocks.filter_map(|moved| Some((moved.from.column.as_ref()?, moved.to.column.as_ref()?, moved))).collect();
    let mut renames = BTreeMap::new();
    for (from, to, moved) in &blocks {
        let mut name = *to;
        for _ in 0..blocks.len() {
            name = blocks.iter().find(|(from, ..)| *from == name).map_or(name, |(_, to, _)| to);
        }
        let was_declared = |name: &str| prior.is_some_and(|prior| prior.column(name).is_some());
        let refuse =
            |detail: String| Err(Diagnostic::error("Cannot rename column", detail).at(moved.site.block.clone()));
        match (live.column(from), live.column(name)) {
            _ if table.column(name).is_none() => {}
            (Some(_), None) if renames.contains_key(name) => {
                return refuse(format!("Two columns of {} would be renamed to {name}.", live.name));
            }
            (Some(_), None) => drop(renames.insert(name.clone(), (*from).clone())),
            (Some(_), Some(_)) if was_declared(from) => {
                return refuse(format!(
                    "{} has both {from} and {name}. Drop {name} first, in a change of its own.",
                    live.name
                ));
            }
            (None, None) if !blocks.iter().any(|(other, ..)| live.column(other).is_some()) && !was_declared(name) => {
                return refuse(format!(
                    "{} has no column {from} to rename. Correct the name, or remove this block to add {name} as a new column.",
                    live.name
                ));
            }
            _ => {}
        }
    }
    Ok(renames)
}
