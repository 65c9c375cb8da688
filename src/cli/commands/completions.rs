use clap::CommandFactory;

use crate::cli::args::Arguments;
use crate::cli::view::{self, help};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Fish,
    Zsh,
}

#[derive(clap::Args)]
pub struct Flags {
    /// bash, fish or zsh
    shell: Shell,
}

pub fn run(flags: &Flags) -> u8 {
    let script = |shell: clap_complete::Shell| {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Arguments::command(), "syncform", &mut script);
        help::with_one_dash(&String::from_utf8_lossy(&script))
    };
    view::print(&match flags.shell {
        // Bash cuts `-format=j` into three words, so the flag is not the word before the value.
        Shell::Bash => script(clap_complete::Shell::Bash)
            .replace(r#"prev="$3""#, r#"prev="$3"; [[ $prev == = ]] && prev="${COMP_WORDS[COMP_CWORD-2]}""#),
        // Fish declares a long flag that has one dash with -o.
        Shell::Fish => {
            let long_flag = regex::Regex::new(r"(?m)^(complete .*?) -l ").expect("the pattern is valid");
            long_flag.replace_all(&script(clap_complete::Shell::Fish), "$1 -o ").into_owned()
        }
        Shell::Zsh => script(clap_complete::Shell::Zsh),
    });
    0
}
