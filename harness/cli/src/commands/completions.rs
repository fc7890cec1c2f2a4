//! `mcp-assay completions`: a script that completes our command line in a shell.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Status, UsageError};
use crate::console;

pub fn completions(shell: Shell) -> Result<Status, UsageError> {
    // `generate` panics if it cannot write, as on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), env!("CARGO_PKG_NAME"), &mut script);
    // For bash it spells a hyphen in the program's name in two ways, and then completes no option.
    console::print(&String::from_utf8_lossy(&script).replace("mcp__subcmd__assay", "mcp__assay"))?;
    Ok(Status::Passed)
}
