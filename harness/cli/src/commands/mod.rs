//! The command line.

mod cases;
mod check;
mod completions;
mod fuzz;
mod init;
mod inspect;
mod judge;
mod login;
mod output;
mod record;
mod report;
mod rules;
mod serve;
mod snapshot;
mod supervision;
mod targets;

use std::{path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};

use crate::{console, error::UsageError, options::Options};

#[derive(Parser)]
#[command(
    name = "mcp-assay",
    version,
    about = "Tells you whether an MCP server keeps the protocol.",
    after_help = "Exit status: 0 passed; 1 findings; 2 wrong usage or config; 3 could not test."
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the conformance suite against a server
    #[command(
        after_help = "Examples:\n  mcp-assay check -- node server.js\n  mcp-assay check http://localhost:3000/mcp\n  \
                            mcp-assay check http://localhost:3000/mcp -- npm start\n  mcp-assay check --demo"
    )]
    Check(Options),
    /// Search for inputs that break a server, and save each finding as a minimal case
    Fuzz(fuzz::Arguments),
    /// Run your own cases against a server; the rules judge their traffic too
    Run(cases::Arguments),
    /// Write mcp-assay.toml for a server, so that a bare `mcp-assay check` tests it
    Init(init::Arguments),
    /// Pin a server's tools, prompts and resources, and show how they have changed
    Snapshot(snapshot::Arguments),
    /// Describe and vet a server for whoever must approve it; calls no tool
    Inspect(Options),
    /// Stand between a real client and a server, and write down their traffic
    Record(record::Arguments),
    /// Run the rules over a recording
    #[command(mut_args = judge::adapt)]
    Judge(judge::Arguments),
    /// Sign in to a server that uses OAuth, and keep its tokens for the other commands
    Login(login::Arguments),
    /// Merge, compare and render saved reports
    Report(report::Arguments),
    /// List the rules, and the requirements that have none
    Rules {
        /// Write them as JSON; `-` is stdout
        #[arg(long, value_name = "FILE")]
        json: Option<PathBuf>,
        /// Write them as a Markdown page; `-` is stdout
        #[arg(long, value_name = "FILE")]
        markdown: Option<PathBuf>,
    },
    /// Say what a rule requires and how it is judged
    Explain { rule: String },
    /// Run the reference server, on stdio unless a port is given
    Serve(serve::Arguments),
    /// Print a script that completes commands and options in a shell
    Completions { shell: clap_complete::Shell },
}

/// The exit statuses, which scripts rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Passed,
    Findings,
    WrongUsage,
    CouldNotTest,
    /// The one that is customary for a signal, or that of a recorded server.
    Other(u8),
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Passed => 0,
            Status::Findings => 1,
            Status::WrongUsage => 2,
            Status::CouldNotTest => 3,
            Status::Other(status) => status,
        })
    }
}

pub fn run(cli: Cli) -> Status {
    let outcome = match cli.command {
        Command::Check(options) => check::check(options),
        Command::Fuzz(arguments) => fuzz::fuzz(arguments),
        Command::Run(arguments) => cases::run(arguments),
        Command::Init(arguments) => init::init(arguments),
        Command::Snapshot(arguments) => snapshot::snapshot(arguments),
        Command::Inspect(options) => inspect::inspect(options),
        Command::Record(arguments) => record::record(arguments),
        Command::Judge(arguments) => judge::judge(arguments),
        Command::Login(arguments) => login::login(arguments),
        Command::Report(arguments) => report::report(arguments),
        Command::Rules { json, markdown } => rules::list(json.as_deref(), markdown.as_deref()),
        Command::Explain { rule } => rules::explain(&rule),
        Command::Serve(arguments) => serve::serve(arguments),
        Command::Completions { shell } => completions::completions(shell),
    };
    outcome.unwrap_or_else(|error| {
        console::complain(&error.0);
        Status::WrongUsage
    })
}
