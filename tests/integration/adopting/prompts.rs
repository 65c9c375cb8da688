//! Variables that are typed in at a terminal.

use std::process::Command;

use crate::support::{Outcome, Project, setting};

const PASSWORD: &str = r#"
variable "password" { sensitive = true }
output "length" { value = nonsensitive(length(var.password)) }"#;

/// Runs a line of shell on a pseudo-terminal, types at each prompt, and prints the screen.
const TYPIST: &str = r#"
import contextlib, os, pty, sys
line, keys = sys.argv[1:]
child, terminal = pty.fork()
if child == 0:
    os.execvp("sh", ["sh", "-c", line])
screen, answered = b"", 0
with contextlib.suppress(OSError):
    while shown := os.read(terminal, 4096):
        screen += shown
        if answered < screen.count(b"Enter a value"):
            answered += 1
            os.write(terminal, os.fsencode(keys))
sys.stdout.buffer.write(screen)
"#;

/// Also checks that the terminal is left as it was found.
fn typing(project: &Project, arguments: &str, keys: &str) -> Outcome {
    let line = format!(
        r#"before=$(stty -g); "$SYNCFORM" -no-color {arguments}; echo "exit $?"; [ "$before" = "$(stty -g)" ] && echo restored"#
    );
    let mut python = Command::new(setting("PYTHON"));
    python.args(["-c", TYPIST, &line, keys]).current_dir(project.path("")).env_clear();
    python.env("PATH", std::env::var_os("PATH").unwrap()).env("SYNCFORM", env!("CARGO_BIN_EXE_syncform"));
    Outcome::from(python.output().unwrap()).ok().says("restored")
}

#[test]
#[ignore = "needs scripts/test"]
fn a_sensitive_value_is_read_unseen_wherever_the_output_goes() {
    for arguments in ["plan", "plan 2>&1 | cat"] {
        typing(&Project::new(PASSWORD), arguments, "hunter2x\x7f\r").says("length = 7").omits("hunter");
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn ctrl_c_at_a_hidden_prompt_gives_the_terminal_back() {
    typing(&Project::new(PASSWORD), "plan", "hunter\x03").says("Missing variable").says("exit 1").omits("hunter");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_variable_is_asked_for_once() {
    let project = Project::new(
        "variable \"stage\" {}\nstate { name = var.stage }\noutput \"o\" {\n  value = upper(var.stage)\n  sensitive = true\n}",
    );
    project.run(&["apply", "-auto-approve", "-var", "stage=prod"]).ok();
    let screen = typing(&project, "output o", "prod\r").says("\"PROD\"").stdout;
    assert_eq!(screen.matches("Enter a value").count(), 1, "{screen}");
}
