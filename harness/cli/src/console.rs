//! Writes to stdout and stderr.

use std::{
    io::{self, Write},
    path::Path,
};

use mcp_assay_reports as reports;

use crate::error::UsageError;

pub const STDOUT: &str = "-";

pub fn complain(message: &str) {
    let lines: Vec<_> = message.lines().map(reports::plain).collect();
    let _ = writeln!(anstream::stderr(), "\x1b[1;31merror\x1b[0m: {}", lines.join("\n"));
}

/// A line about what we are doing, which is no part of the report.
pub fn mention(message: &str) {
    let _ = writeln!(anstream::stderr(), "{}", reports::plain(message));
}

/// For reference text, whose reader may stop early, as with `| head`.
pub fn print(text: &str) -> Result<(), UsageError> {
    to_stdout(text).or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(lost(error)) })
}

fn to_stdout(text: &str) -> io::Result<()> {
    let mut stdout = anstream::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}

fn lost(error: io::Error) -> UsageError {
    UsageError(format!("cannot write to stdout: {error}"))
}

pub fn is_stdout(path: &Path) -> bool {
    [STDOUT, "/dev/stdout"].map(Path::new).contains(&path)
}

/// Prints text for a person, on stderr if stdout is taken.
pub fn show(text: &str, is_stdout_taken: bool) -> Result<(), UsageError> {
    if is_stdout_taken {
        let _ = anstream::stderr().write_all(text.as_bytes());
        return Ok(());
    }
    write(text)
}

/// For output that must arrive whole.
pub fn write(text: &str) -> Result<(), UsageError> {
    to_stdout(text).map_err(lost)
}
