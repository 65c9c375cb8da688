//! A plan for people.

use std::collections::BTreeMap;

use console::{Term, style};
use indicatif::HumanCount;
use serde_json::Value;

use super::diff::{self, Line};
use super::terminal;
use super::units::{counted, size};
use crate::lang::quote;
use crate::model::{Address, Output};
use crate::plan::{Action, Change, Goal, LARGE_TABLE_ROWS, Plan, Run, Tally};
use crate::stores::relational::Impact;

/// Tools that read Terraform's output match this sentence whole.
const NO_CHANGES: &str = "No changes. Your infrastructure matches the configuration.";
const PAIRS_WIDTH: usize = 96;

pub fn as_text(plan: &Plan) -> String {
    let body: String = lines(plan).iter().map(|line| line.render() + "\n").collect();
    let summary = summary(plan).into_iter().map(|line| {
        match line.split_once(':').filter(|(word, _)| ["Plan", "Data"].contains(word)) {
            Some((word, rest)) => format!("{}{rest}\n", style(format!("{word}:")).bold()),
            None => format!("{line}\n"),
        }
    });
    let note = unwatched(plan).map(|note| format!("\n{note}\n")).unwrap_or_default();
    body + &terminal::fitted(&(summary.collect::<String>() + &note), &Term::stdout())
}

fn plan_line(tally: Tally) -> String {
    let import = if tally.import > 0 { format!("{} to import, ", tally.import) } else { String::new() };
    let forget = if tally.forget > 0 { format!(", {} to forget", tally.forget) } else { String::new() };
    format!("Plan: {import}{} to add, {} to change, {} to destroy{forget}.", tally.add, tally.change, tally.destroy)
}

pub fn summary(plan: &Plan) -> Vec<String> {
    match plan.goal {
        _ if plan.is_empty() => vec![NO_CHANGES.to_owned()],
        Goal::RefreshOnly => {
            vec!["This plan only brings the state up to date. It changes no table and runs no pipeline.".to_owned()]
        }
        Goal::Destroy => vec![plan_line(plan.tally())],
        Goal::Converge if plan.skips_data => vec![plan_line(plan.tally()), "Data: left for later.".to_owned()],
        Goal::Converge => vec![
            plan_line(plan.tally()),
            format!("Data: {} to run, {} to register.", plan.tally().run, plan.tally().register),
        ],
    }
}

pub fn unwatched(plan: &Plan) -> Option<String> {
    let names: Vec<_> = plan.unwatched.iter().map(Address::to_string).collect();
    (!names.is_empty()).then(|| format!("Not watched, since a database source has no cursor: {}.", names.join(", ")))
}

pub fn lines(plan: &Plan) -> Vec<Line> {
    let (mut lines, blank) = (Vec::new(), || Line::new(0, "", ""));
    if !plan.drift.is_empty() {
        lines.extend([blank(), Line::new(0, "", "Objects have changed outside of Syncform:"), blank()]);
    }
    for drift in &plan.drift {
        lines.push(Line::new(
            2,
            "#",
            format!("{} has {}", drift.address, if drift.after.is_some() { "changed" } else { "been deleted" }),
        ));
        lines.extend(
            drift
                .after
                .iter()
                .flat_map(|after| block(&drift.address, "~", Some(&drift.before), Some(after), &BTreeMap::new())),
        );
        lines.push(blank());
    }
    if !plan.changes.is_empty() {
        lines.extend(plan.drift.is_empty().then(blank));
        lines.extend([Line::new(0, "", "Syncform will perform the following actions:"), blank()]);
    }
    for change in &plan.changes {
        lines.extend(change_lines(change));
        lines.push(blank());
    }
    if !plan.outputs.is_empty() {
        lines.push(Line::new(0, "", "Changes to Outputs:"));
        for (name, change) in &plan.outputs {
            let (mark, text) = match (change.before.as_ref().map(output), change.after.as_ref().map(output)) {
                (Some(before), Some(after)) => ("~", format!("{before} -> {after}")),
                (Some(before), None) => ("-", before),
                (None, after) => ("+", after.unwrap_or_default()),
            };
            lines.push(Line::new(2, mark, format!("{name} = {text}")));
        }
        lines.push(blank());
    }
    lines
}

fn output(output: &Output) -> String {
    if output.sensitive { "(sensitive value)".to_owned() } else { diff::value("", &output.value) }
}

pub fn block(
    address: &Address,
    mark: &'static str,
    before: Option<&Value>,
    after: Option<&Value>,
    renames: &BTreeMap<String, String>,
) -> Vec<Line> {
    let body = diff::body(before, after, renames, 6);
    let header = Line::new(2, mark, format!("{} {} {{", address.kind.name(), quote(&address.step.label)));
    if body.is_empty() && mark == "~" {
        return body;
    }
    [header].into_iter().chain(body).chain([Line::new(2, " ", "}")]).collect()
}

/// What the change does, as the end of a sentence about its address.
pub fn verdict(change: &Change) -> Option<&'static str> {
    Some(match change.action {
        Action::Create => "will be created",
        Action::Update if change.imports => "will be imported and updated in-place",
        Action::Update => "will be updated in-place",
        Action::Replace => "will be replaced, as requested",
        Action::Delete => "will be destroyed",
        Action::Forget => "will be removed from the state, and not destroyed",
        Action::None => change.imports.then_some("will be imported")?,
    })
}

fn change_lines(change: &Change) -> Vec<Line> {
    let (address, before, after) = (&change.address, change.before.as_ref(), change.after.as_ref());
    let mut lines: Vec<_> =
        change.moved_from.iter().map(|former| Line::new(2, "#", format!("{former} has moved to {address}"))).collect();
    lines.extend(verdict(change).map(|verdict| Line::new(2, "#", format!("{address} {verdict}"))));
    lines.extend(match change.action {
        Action::Create => block(address, "+", None, after, &change.renames),
        Action::Update => block(address, "~", before, after, &change.renames),
        Action::Replace => block(address, "-/+", before, after, &change.renames),
        Action::Delete => block(address, "-", before, None, &change.renames),
        Action::Forget | Action::None => Vec::new(),
    });
    for statement in &change.statements {
        lines.extend(statement.sql.lines().map(|line| Line::new(4, "", line)));
        let cost = impact(statement.impact).filter(|_| change.is_large);
        lines.extend(cost.map(|cost| {
            Line::new(6, "", format!("-- the table has {} rows or more, and this {cost}", HumanCount(LARGE_TABLE_ROWS)))
        }));
    }
    for (verb, run) in [("run", &change.run), ("be registered", &change.registration)] {
        let Some(run) = run else { continue };
        lines.extend((!lines.is_empty()).then(|| Line::new(0, "", "")));
        let heading = terminal::wrap(&format!("{address} will {verb}: {}", extent(run)), room(4));
        lines.extend(heading.into_iter().map(|line| Line::new(2, "#", line)));
        lines.extend(run_lines(run));
    }
    let notes = change.notes.iter().flat_map(|note| terminal::wrap(&format!("Note: {note}."), room(4)));
    lines.extend(notes.map(|line| Line::new(4, "", line)));
    lines
}

/// The columns that are left of a line after an indent.
fn room(indent: usize) -> usize {
    terminal::width(&Term::stdout()).map_or(usize::MAX, |width| width - indent)
}

fn impact(impact: Impact) -> Option<&'static str> {
    match impact {
        Impact::Brief => None,
        Impact::Scans => Some("reads them all, while others can still write"),
        Impact::RewritesOnline => Some("rewrites them all, while others can still write"),
        Impact::Locks => Some("locks it against writes until it has read them all"),
        Impact::Rewrites => Some("rewrites them all, and locks it against writes meanwhile"),
    }
}

/// `3 new files, 412 MB (17 already loaded)`, and the reason where that does not say it.
pub fn extent(run: &Run) -> String {
    let loaded = if run.files_already_loaded > 0 {
        format!(" ({} already loaded)", HumanCount(run.files_already_loaded as u64))
    } else {
        String::new()
    };
    let files =
        format!("{}, {}{loaded}", counted(run.files, if run.rereads { "file" } else { "new file" }), size(run.bytes));
    match run.files {
        0 => run.reason.clone(),
        _ if run.has_plain_reason => files,
        _ => format!("{files}, since {}", run.reason),
    }
}

fn run_lines(run: &Run) -> Vec<Line> {
    let sources = if run.sources.is_empty() { "literal rows".to_owned() } else { run.sources.join(", ") };
    let pairs = run.pairs.iter().map(|(column, source)| format!("{column} <- {source},"));
    let mut rows = terminal::fill(pairs, room(6).min(PAIRS_WIDTH));
    rows.last_mut().map(String::pop);
    rows.extend((!run.not_copied.is_empty()).then(|| format!("not copied: {}", run.not_copied.join(", "))));
    for (when, statements) in [("before", &run.before_sql), ("after", &run.after_sql)] {
        rows.extend(
            statements.iter().map(|sql| format!("{when}: {}", sql.split_whitespace().collect::<Vec<_>>().join(" "))),
        );
    }
    let header = Line::new(2, ">", format!("{} {sources} -> {}", run.mode.name(), run.target));
    [header].into_iter().chain(rows.iter().map(|row| Line::new(6, "", row.trim()))).collect()
}
