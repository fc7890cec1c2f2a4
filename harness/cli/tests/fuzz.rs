//! `mcp-assay fuzz` against the reference server. Runs are bounded by inputs, not by time.

mod support;

use std::{
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use mcp_assay_core::case;
use mcp_assay_reports::{Outcome, RuleResult};
use support::{PROGRAM, Ran, assay_in, free_port, reference, with};

const REVISION: [&str; 2] = ["--revision", "2025-11-25"];
/// Leaves the depot's quick tools, so that a short run goes deep.
const OTHER_TOOLS: [&str; 16] = [
    "*_orders",
    "*_ticket",
    "*_receipt",
    "*_shipping",
    "*_connection",
    "*_delivery",
    "*_invoice",
    "*_status",
    "*_reply",
    "*_order",
    "*_extras",
    "*_import",
    "*_return",
    "recount_*",
    "measure_*",
    "pack_*",
];

fn fuzz(folder: &Path, inputs: usize, options: &[&str], target: Vec<String>) -> Ran {
    let inputs = inputs.to_string();
    let options = [&["--seed", "1", "--jobs", "1", "--iterations", &inputs], options].concat();
    assay_in(folder, "fuzz", &with(&options, target))
}

fn in_the_depot() -> Vec<&'static str> {
    OTHER_TOOLS.into_iter().flat_map(|glob| ["--deny-tool", glob]).chain(REVISION).collect()
}

fn failures(ran: &Ran) -> Vec<&RuleResult> {
    ran.report.results().filter(|it| it.outcome == Outcome::Fail).collect()
}

/// Finds a deep fault, sees that its case fails on the faulty server alone, and gives the case's path.
fn find(folder: &Path, fault: &str, transport: &str, inputs: usize) -> std::path::PathBuf {
    let target = || reference(transport, &["--fault", fault]);
    let ran = fuzz(folder, inputs, &in_the_depot(), target());
    let [found] = failures(&ran)[..] else { panic!("not one failure: {}", ran.text) };
    assert!(ran.status == 1 && fault.starts_with(&format!("deep/{}:", found.rule)), "{}", ran.text);
    let path = &found.finding.as_ref().unwrap().case;
    let replay = |target| assay_in(folder, "run", &with(&["--case", path, REVISION[0], REVISION[1]], target));
    let again = replay(target());
    assert!(again.status == 1 && again.rules(Outcome::Fail).contains(found.rule.as_str()), "{}", again.text);
    assert_eq!(replay(reference(transport, &["--variant", "depot"])).status, 0);
    folder.join(path)
}

fn steps(path: &Path) -> Vec<case::Step> {
    case::parse(&std::fs::read_to_string(path).unwrap()).unwrap().remove(0).steps
}

#[test]
fn a_crash_is_shrunk_to_one_character_and_needs_no_mcp_assay_to_repeat() {
    let folder = tempfile::tempdir().unwrap();
    let earlier = folder.path().join("fuzz-findings/robustness-no-crash-tool-print-label.yaml");
    let its_text = "name: earlier\nsteps: [{request: ping}]\n";
    std::fs::create_dir(earlier.parent().unwrap()).and_then(|()| std::fs::write(&earlier, its_text)).unwrap();
    let path = find(folder.path(), "deep/robustness/no-crash:nul", "stdio", 600);
    assert_eq!(
        (std::fs::read_to_string(&earlier).unwrap().as_str(), &path),
        (its_text, &earlier.with_file_name("robustness-no-crash-tool-print-label-2.yaml"))
    );
    assert_eq!(steps(&path)[0].params.as_ref().unwrap()["arguments"], serde_json::json!({"text": "\0"}));
    let shell = Command::new("sh").arg(path.with_extension("sh")).output().unwrap();
    assert!(String::from_utf8_lossy(&shell.stderr).contains("NUL in a C string"));
}

#[test]
fn a_sequence_takes_its_random_id_from_an_earlier_result() {
    let folder = tempfile::tempdir().unwrap();
    let steps = steps(&find(folder.path(), "deep/robustness/no-crash:closed-twice", "stdio", 2000));
    let tools: Vec<_> = steps.iter().filter_map(|step| step.params.as_ref()?["name"].as_str()).collect();
    assert_eq!(tools, ["open_picklist", "close_picklist", "close_picklist"]);
    assert_eq!(steps[0].capture.len(), 1);
}

#[test]
fn a_broken_rule_is_found_over_http() {
    let folder = tempfile::tempdir().unwrap();
    let path = find(folder.path(), "deep/tools/structured-content-matches-schema:past-the-end", "http", 2500);
    assert_eq!(steps(&path)[0].params.as_ref().unwrap()["arguments"], serde_json::json!({"offset": 31}));
}

#[cfg(unix)]
#[test]
fn a_crash_over_http_and_sse_is_repeated_with_curl() {
    let folder = tempfile::tempdir().unwrap();
    let path = find(folder.path(), "deep/robustness/no-crash:nul", "sse", 600);
    let shell = Command::new("sh").arg(path.with_extension("sh")).output().unwrap();
    assert!(String::from_utf8_lossy(&shell.stderr).contains("NUL in a C string"), "{shell:?}");
}

#[cfg(unix)]
#[test]
fn tasks_are_started_polled_and_cancelled_in_both_eras() {
    for revision in ["2025-11-25", "2026-07-28"] {
        let folder = tempfile::tempdir().unwrap();
        let target = ["--", "sh", "-c", r#"tee -a sent | "$0" serve --variant task-tools"#, PROGRAM];
        let others = OTHER_TOOLS.into_iter().flat_map(|glob| ["--deny-tool", glob]);
        let options = Vec::from_iter(others.chain(["--revision", revision]));
        let ran = fuzz(folder.path(), 800, &options, target.map(str::to_owned).into());
        assert_eq!(ran.status, 0, "{}", ran.text);
        assert!(!folder.path().join("fuzz-findings").exists(), "{}", ran.text);
        let sent = String::from_utf8_lossy(&std::fs::read(folder.path().join("sent")).unwrap()).into_owned();
        assert!(sent.contains("tasks/get") && sent.contains("tasks/cancel"), "{revision}");
    }
}

#[test]
fn a_url_that_is_not_loopback_gets_nothing_without_disruptive() {
    let (folder, listener) = (tempfile::tempdir().unwrap(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    // This address does not count as loopback, yet leads to our own listener.
    let url = format!("http://[::ffff:0.0.0.0]:{}/mcp", listener.local_addr().unwrap().port());
    let refused = Command::new(PROGRAM).current_dir(&folder).args(["fuzz", &url]).output().unwrap();
    assert!(refused.status.code() == Some(2) && String::from_utf8_lossy(&refused.stderr).contains("--disruptive"));
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn the_clean_server_gives_nothing_and_keeps_its_unsafe_tools_uncalled() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("calls");
    let variable = format!("MCP_ASSAY_CALL_LOG={}", log.display());
    let ran = fuzz(folder.path(), 3000, &["--env", &variable, "--deny-tool", "get_ticket"], reference("stdio", &[]));
    assert!(ran.status == 0 && ran.rules(Outcome::Advice).is_empty(), "{}", ran.text);
    assert!(!folder.path().join("fuzz-findings").exists());
    let calls = std::fs::read_to_string(log).unwrap();
    assert!(calls.lines().any(|name| name == "find_orders"));
    let forbidden = ["add_ticket_note", "toggle_sale", "track_parcel", "get_ticket"];
    assert_eq!(calls.lines().find(|name| forbidden.contains(name)), None);
}

#[cfg(unix)]
#[test]
fn a_seed_gives_the_same_inputs() {
    let sent = |seed: &str| {
        let folder = tempfile::tempdir().unwrap();
        let options = ["--seed", seed, "--jobs", "1", "--iterations", "1200", "--deny-tool", "*pick*"];
        let target = ["--", "sh", "-c", r#"tee -a sent | "$0" serve --variant depot"#, PROGRAM];
        assay_in(folder.path(), "fuzz", &[&options, &in_the_depot()[..], &target].concat());
        let text = String::from_utf8_lossy(&std::fs::read(folder.path().join("sent")).unwrap()).into_owned();
        // Checks that the server is alive go out when it seems slow, and take up ids.
        let calls = text.lines().filter(|line| line.contains("tools/call"));
        Vec::from_iter(calls.filter_map(|line| Some(line.split_once("\"params\"")?.1.to_owned())))
    };
    let first = sent("7");
    assert!(first.len() > 300 && first == sent("7") && first != sent("8"));
}

#[test]
fn a_server_that_is_not_ours_leaves_an_unshrunk_case_when_it_dies() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let flags = ["serve", "--http", &port.to_string(), "--fault", "deep/robustness/no-crash:nul"];
    let mut server = Command::new(PROGRAM).args(flags).stderr(Stdio::null()).spawn().unwrap();
    while std::net::TcpStream::connect(("127.0.0.1", port)).is_err() {
        std::thread::sleep(Duration::from_millis(10));
    }
    let ran = fuzz(folder.path(), 5000, &in_the_depot(), vec![format!("http://127.0.0.1:{port}/mcp")]);
    let _ = (server.kill(), server.wait());
    let [found] = failures(&ran)[..] else { panic!("not one failure: {}", ran.text) };
    assert!(ran.status == 1 && ran.text.contains("not ours to restart"), "{}", ran.text);
    let case = std::fs::read_to_string(folder.path().join(&found.finding.as_ref().unwrap().case)).unwrap();
    assert!(case.contains(r#""print_label", "arguments": {"text": "a\u0000b""#), "{case}");
}

#[test]
fn secrets_stay_out_of_the_saved_files() {
    let folder = tempfile::tempdir().unwrap();
    let config =
        "env = 'TOKEN=hunter2-hunter2'\n[tools.find_orders]\narguments = { customer = 'hunter2-hunter2', limit = 0 }";
    std::fs::write(folder.path().join("mcp-assay.toml"), config).unwrap();
    let options = [&REVISION[..], &["--deny-tool", "re*", "--shrink-time", "1ms"]].concat();
    let ran = fuzz(folder.path(), 20, &options, reference("stdio", &["--fault", "robustness/no-crash"]));
    let files = folder.path().join("fuzz-findings").read_dir().unwrap();
    let saved: String = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert!(saved.contains(r#""customer": "***""#) && !(saved + &ran.text + &ran.json).contains("hunter2"));
}

#[cfg(unix)]
#[test]
fn an_interrupted_run_still_writes_its_report() {
    let folder = tempfile::tempdir().unwrap();
    let options = ["fuzz", "--time", "10m", "--json", "report.json", "--env", "MCP_ASSAY_CALL_LOG=calls", "--demo"];
    let mut run = Command::new(PROGRAM).current_dir(&folder).args(options).stdout(Stdio::null()).spawn().unwrap();
    while std::fs::read_to_string(folder.path().join("calls")).unwrap_or_default().lines().count() < 5 {
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(Command::new("sh").args(["-c", &format!("kill {}", run.id())]).status().unwrap().success());
    assert_eq!(run.wait().unwrap().code(), Some(143));
    let report = mcp_assay_reports::read(&std::fs::read_to_string(folder.path().join("report.json")).unwrap()).unwrap();
    assert!(report.results().any(|it| it.outcome == Outcome::Pass));
}
