//! What someone new meets: the manual, the command line, the modules, and a repository to copy.

mod command_line;
mod layers;
mod manual;
mod modules;
mod prompts;
mod pull_request;
mod snippets;
