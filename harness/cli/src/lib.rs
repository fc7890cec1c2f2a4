//! The `mcp-assay` command: transports, the client, the runner and the command line.

mod auth;
mod baseline;
mod client;
mod commands;
mod console;
mod error;
mod files;
mod fleet;
mod fuzz;
mod options;
mod own_rules;
mod packed;
mod pinned;
mod platform;
mod proxy;
mod rerun;
mod runner;
mod selection;
mod settings;
mod snapshot;
mod suggest;
mod transport;

use std::process::ExitCode;

use clap::Parser;
pub use commands::Cli;

pub fn main() -> ExitCode {
    commands::run(Cli::parse()).into()
}
