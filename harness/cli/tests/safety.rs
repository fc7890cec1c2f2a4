//! The safe defaults: what is never called, never left running and never written down.
#![cfg(unix)]

mod support;

use std::{
    collections::BTreeSet,
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use support::{PROGRAM, check, reference, with};

const UNSAFE_TOOLS: [&str; 3] = ["add_ticket_note", "toggle_sale", "track_parcel"];

/// The tools that the server itself saw called.
fn called(options: &[&str], transport: &str) -> BTreeSet<String> {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("calls");
    let variable = format!("MCP_ASSAY_CALL_LOG={}", log.display());
    let ran = check(&with(&[options, &["--env", &variable]].concat(), reference(transport, &[])));
    assert_eq!(ran.status, 0, "{}", ran.text);
    std::fs::read_to_string(log).unwrap_or_default().lines().map(str::to_ascii_lowercase).collect()
}

#[test]
fn by_default_no_write_or_open_world_tool_is_called() {
    for (transport, revision) in [("stdio", "all"), ("http", "all"), ("stdio", "2024-11-05")] {
        let called = called(&["--revision", revision], transport);
        assert!(called.contains("find_orders") && called.contains("get_ticket"), "{called:?}");
        assert!(UNSAFE_TOOLS.iter().all(|tool| !called.contains(*tool)), "{called:?}");
    }
}

#[test]
fn denying_beats_allowing() {
    let called = called(&["--allow-tool", "t*", "--deny-tool", "toggle_*", "--deny-tool", "find_orders"], "stdio");
    assert!(
        called.contains("track_parcel") && !called.contains("toggle_sale") && !called.contains("find_orders"),
        "{called:?}"
    );
}

/// What the harness wrote to the server's stdin.
fn sent(options: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let script = format!("tee {}/$$ | {PROGRAM} serve", folder.path().display());
    check(&[options, &["--", "sh", "-c", &script]].concat());
    folder
        .path()
        .read_dir()
        .unwrap()
        .map(|it| String::from_utf8_lossy(&std::fs::read(it.unwrap().path()).unwrap()).into_owned())
        .collect()
}

#[test]
fn denied_resources_and_prompts_stay_unread() {
    let is_read =
        |sent: &str, method: &str, name: &str| sent.lines().any(|line| line.contains(method) && line.contains(name));
    let open = sent(&["--revision", "2025-11-25"]);
    assert!(is_read(&open, "resources/read", "\"schema://orders\"") && is_read(&open, "prompts/get", "weekly"));
    let guarded =
        sent(&["--revision", "2025-11-25", "--deny-resource", "schema://orders", "--deny-prompt", "*weekly*"]);
    assert!(!is_read(&guarded, "resources/read", "\"schema://orders\"") && !is_read(&guarded, "prompts/get", "weekly"));
}

/// Every copy of this server leaves a child that ignores SIGTERM, and on Linux one outside its group.
fn server_with_children(ids: &Path, last: &str) -> String {
    let ids = ids.display();
    let escapee =
        if cfg!(target_os = "linux") { format!("setsid sleep 300 & echo $! >> {ids};") } else { String::new() };
    format!(
        "exec 3<&0; {{ (trap '' TERM; exec sleep 300) & echo $! >> {ids}; {escapee} }} >/dev/null 2>&1; echo $$ >> {ids}; exec {last} <&3"
    )
}

fn assert_all_ended(ids: &Path) {
    let ids = std::fs::read_to_string(ids).unwrap();
    assert!(ids.lines().count() >= 2);
    for id in ids.lines() {
        let state = Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
        assert!(state.is_empty() || state.trim_ascii().starts_with(b"Z"), "process {id} lives on");
    }
}

#[test]
fn no_process_is_left_behind() {
    let folder = tempfile::tempdir().unwrap();
    let ids = folder.path().join("ids");
    let ran = check(&["--", "sh", "-c", &server_with_children(&ids, &format!("{PROGRAM} serve"))]);
    assert_eq!(ran.status, 0, "{}", ran.text);
    assert_all_ended(&ids);
}

#[test]
fn no_process_outlives_a_signal() {
    for (signal, status) in [(Signal::SIGINT, 130), (Signal::SIGQUIT, 131), (Signal::SIGTERM, 143)] {
        let folder = tempfile::tempdir().unwrap();
        let ids = folder.path().join("ids");
        let script = server_with_children(&ids, "sleep 300");
        let mut child =
            Command::new(PROGRAM).args(["check", "--", "sh", "-c", &script]).stdout(Stdio::null()).spawn().unwrap();
        while std::fs::read_to_string(&ids).map_or(0, |ids| ids.lines().count()) < 4 {
            std::thread::sleep(Duration::from_millis(10));
        }
        kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(status));
        assert_all_ended(&ids);
    }
}

#[test]
fn the_server_gets_a_minimal_environment_and_its_secrets_are_masked() {
    let script = "env | grep -e GIVEN -e CARGO_PKG >&2; echo \"$@\" >&2; exit 1";
    let command = ["sh", "-c", script, "-", "--token", "argument-secret", "postgres://me:url-secret@db.invalid/x"];
    let ran = check(&[&["--env", "GIVEN=variable-secret", "--"][..], &command].concat());
    assert_eq!(ran.status, 3);
    assert!(ran.text.contains("GIVEN=***") && !ran.text.contains("CARGO_PKG_NAME"), "{}", ran.text);
    assert!(!ran.text.contains("-secret") && !ran.json.contains("-secret"), "{}", ran.json);
}

#[test]
fn reports_leave_out_what_tools_return() {
    let ran = check(&with(
        &["--revision", "2025-11-25"],
        reference("stdio", &["--fault", "tools/structured-content-present"]),
    ));
    assert_eq!(ran.status, 1);
    assert!(ran.json.contains("tools/structured-content-present") && !ran.json.contains("T-501\\\\"), "{}", ran.text);
    assert!(ran.text.contains('…'));
}
