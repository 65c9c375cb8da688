//! Help, completions, and output that cannot be delivered.

use std::process::Command;

use crate::support::{Outcome, Project};

/// Each command, such as `state mv`, and its help. The first is the program's own.
pub fn help_pages() -> Vec<(String, String)> {
    let (project, mut pages, mut next) = (Project::empty(), Vec::new(), vec![String::new()]);
    while let Some(command) = next.pop() {
        let help = project.run(&command.split_whitespace().chain(["-help"]).collect::<Vec<_>>()).ok().stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
        next.extend(names.map(|name| format!("{command} {name}").trim().to_owned()));
        pages.push((command, help));
    }
    pages
}

#[test]
fn every_command_explains_each_of_its_arguments() {
    let pages = help_pages();
    assert!(pages.len() > 25);
    for (command, help) in pages {
        assert!(help.contains(&format!("Usage: syncform {command}")) && !help.contains(" --"), "{help}");
        assert!(help.lines().all(|line| !line.ends_with(' ') && line.chars().count() <= 100), "{help}");
    }
}

#[test]
fn help_and_mistakes_spell_flags_as_they_are_typed() {
    let project = Project::empty();
    let help = project.run(&["help", "plan"]).ok().says("-out=FILE").says("-input=false").says("-var NAME=VALUE");
    assert_eq!(help.omits("BOOL").stdout, project.run(&["plan", "--help"]).stdout);
    project.run(&["destroy", "-h"]).ok().says("-allow-data-loss").omits("PLAN").omits("-refresh-only");
    project.run(&["plan", "-var_file=x"]).fails("a similar argument exists: '-var-file'");
    project.run(&["apply", "-auto-aprove"]).fails("'-auto-approve' Usage: syncform apply [FLAGS] [PLAN]");
    project.run(&[]).fails("Commands:");
    for spelling in ["version", "-version"] {
        assert_eq!(project.run(&[spelling]).ok().stdout, format!("syncform {}\n", env!("CARGO_PKG_VERSION")));
    }
}

#[test]
fn bash_completes_commands_and_flags_with_one_dash() {
    let script = Project::empty().run(&["completions", "bash"]).ok().stdout;
    let offered = |line: &str| {
        let ask = r#"COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _syncform "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}""#;
        let mut bash = Command::new("bash");
        bash.args(["-c", &format!("{script}\n{ask}"), "bash", "syncform"]).args(line.split(' '));
        Outcome::from(bash.output().unwrap()).ok().stdout.trim().to_owned()
    };
    assert_eq!(offered("val"), "validate");
    assert_eq!(offered("apply -au"), "-auto-approve");
    assert_eq!(offered("state push -f"), "-force");
    assert_eq!(offered("force-unlock -f"), "-force");
    assert_eq!(offered("query -format j"), "json");
    assert_eq!(offered("query -format = j"), "json");
}

#[test]
fn a_closed_pipe_stops_no_apply() {
    let (project, (reader, writer)) = (Project::example("quickstart"), std::io::pipe().unwrap());
    drop(reader);
    let outcome = Outcome::from(project.command(&["apply", "-auto-approve"]).stdout(writer).output().unwrap());
    assert_eq!(outcome.ok().stderr, "");
    project.assert_converged();
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let project = Project::example("stream-to-stream");
    for arguments in [&["apply", "-auto-approve"][..], &["state", "pull"], &["query", "SELECT 1"]] {
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        Outcome::from(project.command(arguments).stdout(full).output().unwrap()).fails("No space left on device");
    }
}

#[test]
fn a_long_plan_is_cut_to_fit_a_comment() {
    let project = Project::new("output \"many\" { value = 1 }");
    let comment = || {
        project.run(&["plan", "-out=plan"]).ok();
        project.run(&["show", "-markdown", "plan"]).ok()
    };
    comment().omits("Too long");
    project.configure(&(0..900).map(|at| format!("output \"o{at}\" {{ value = \"{at:080}\" }}\n")).collect::<String>());
    let text = comment().says("Too long for a comment").stdout;
    assert!(text.len() < 65_000 && text.ends_with("\"\n```\n\n</details>\n"), "{text}");
}
