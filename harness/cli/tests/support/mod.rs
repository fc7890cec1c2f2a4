//! Runs the built command as a user would.
#![allow(dead_code, reason = "each test program uses a part of this")]

pub mod proxy;

use std::{
    collections::BTreeSet,
    net::TcpListener,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicU32, Ordering},
};

use mcp_assay_reports::{Outcome, Report};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_mcp-assay");

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub struct Ran {
    pub status: i32,
    /// Both stdout and stderr.
    pub text: String,
    pub json: String,
    pub report: Report,
}

/// Runs a subcommand that writes a report, in `folder`.
pub fn assay_in(folder: &Path, subcommand: &str, arguments: &[impl AsRef<std::ffi::OsStr>]) -> Ran {
    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("report.json");
    let mut command = Command::new(PROGRAM);
    let output = command.current_dir(folder).arg(subcommand).arg("--json").arg(&file).args(arguments).output().unwrap();
    let json = std::fs::read_to_string(file).unwrap_or_default();
    Ran {
        status: output.status.code().unwrap_or(-1),
        text: String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
        report: mcp_assay_reports::read(&json).unwrap_or_default(),
        json,
    }
}

pub fn check(arguments: &[impl AsRef<std::ffi::OsStr>]) -> Ran {
    assay_in(tempfile::tempdir().unwrap().path(), "check", arguments)
}

impl Ran {
    pub fn passes(&self, rule: &str) -> bool {
        self.report.results().any(|it| it.rule == rule && it.outcome == Outcome::Pass)
    }

    /// The rules with this outcome or a worse one.
    pub fn rules(&self, mildest: Outcome) -> BTreeSet<&str> {
        self.report.results().filter(|it| it.outcome <= mildest).map(|it| it.rule.as_str()).collect()
    }
}

/// Below the range that the system hands out, so that no client socket takes it meanwhile.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || {
        10_000
            + (std::process::id().wrapping_mul(997).wrapping_add(TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000) as u16
    };
    std::iter::repeat_with(next).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

/// The arguments that make the reference server the target, with these flags of `serve`.
pub fn reference(transport: &str, flags: &[&str]) -> Vec<String> {
    let port = free_port().to_string();
    let url = format!("http://127.0.0.1:{port}/{}", if transport == "sse" { "sse" } else { "mcp" });
    let target = if transport == "stdio" {
        vec!["--", PROGRAM, "serve"]
    } else {
        vec![&url, "--", PROGRAM, "serve", "--http", &port]
    };
    target.iter().chain(flags).map(|word| (*word).to_owned()).collect()
}

pub fn with(options: &[&str], target: Vec<String>) -> Vec<String> {
    options.iter().map(|word| (*word).to_owned()).chain(target).collect()
}

/// Whether a fault is one of tasks or authorization, which `flows.rs` runs without the cases.
pub fn has_a_flow(fault: &mcp_assay_reference::Fault) -> bool {
    fault.variants.iter().any(|it| it == "task-tools") || needs_an_issuer(&fault.rule)
}

pub fn needs_an_issuer(rule: &str) -> bool {
    let by_user =
        ["bound-to-caller", "list-only-own", "access-checked", "state-bound-to-principal", "public-not-user-specific"];
    rule.split_once('/').is_some_and(|(area, name)| area == "auth" || by_user.contains(&name))
}

/// The reference server in its protected mode, and the option that makes us its issuer.
pub fn protected(flags: &[&str]) -> Vec<String> {
    let port = free_port().to_string();
    let issuer = format!("http://127.0.0.1:{port}");
    with(&["--test-issuer", &port], reference("http", &[&["--issuer", &issuer], flags].concat()))
}
