//! Questions to the user.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, IsTerminal, Read};
use std::process::{Command, Stdio};

use console::style;

use super::{print, print_error};
use crate::objects::blocking;

const CTRL_C: u8 = 3;

/// Only the exact answer `yes` is consent.
pub async fn confirm(question: &str) -> bool {
    let question =
        format!("\n{}\n  Only 'yes' will be accepted to approve.\n\n  Enter a value: ", style(question).bold());
    print(&question);
    // A question that went only into a file would leave the user waiting at a blank screen.
    if io::stderr().is_terminal() && std::fs::metadata("/dev/stdout").is_ok_and(|out| out.is_file()) {
        print_error(&question);
    }
    let answer = blocking(read_line).await;
    print("\n");
    answer.is_some_and(|answer| answer.trim() == "yes")
}

/// The variables that were typed in. Each is asked for once, however often the folder is read.
#[derive(Default)]
pub struct Answers(RefCell<HashMap<String, String>>);

impl Answers {
    pub fn get(&self, name: &str, description: Option<&str>, is_sensitive: bool) -> Option<String> {
        if let Some(known) = self.0.borrow().get(name) {
            return Some(known.clone());
        }
        let _hidden = if is_sensitive { Some(HiddenInput::begin()?) } else { None };
        let description = description.map(|text| format!("  {text}\n\n")).unwrap_or_default();
        print_error(&format!("{}\n{description}  Enter a value: ", style(format!("var.{name}")).bold().for_stderr()));
        let answer = read_line();
        print_error(if is_sensitive { "\n\n" } else { "\n" });
        answer.inspect(|answer| drop(self.0.borrow_mut().insert(name.to_owned(), answer.clone())))
    }
}

/// `None` if the input ends with nothing, or with Ctrl-C.
fn read_line() -> Option<String> {
    let mut line = Vec::new();
    for byte in io::stdin().lock().bytes() {
        match byte.ok()? {
            CTRL_C => return None,
            b'\n' => return String::from_utf8(line).ok(),
            other => line.push(other),
        }
    }
    String::from_utf8(line).ok().filter(|line| !line.is_empty())
}

/// While it lives the terminal does not echo, and Ctrl-C ends the line. As a signal it would end the process with the
/// echo still off, which not every shell mends.
struct HiddenInput {
    former_settings: String,
}

impl HiddenInput {
    fn begin() -> Option<Self> {
        let hidden = Self { former_settings: stty(&["-g"])? };
        stty(&["-echo", "-isig", "eol", "^C"]).map(|_| hidden)
    }
}

impl Drop for HiddenInput {
    fn drop(&mut self) {
        stty(&[self.former_settings.trim()]);
    }
}

fn stty(settings: &[&str]) -> Option<String> {
    let output = Command::new("stty").args(settings).stdin(Stdio::inherit()).output().ok()?;
    String::from_utf8(output.stdout).ok().filter(|_| output.status.success())
}
