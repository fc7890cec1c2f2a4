//! Servers that try to hurt us. Each must get a clear verdict within our caps on memory and time,
//! and leave no process behind. This program is also the server.
//!
//! With `MCP_ASSAY` naming a release build, that is tested with its default options, and each
//! trial prints its time and memory.

mod server;
#[path = "../support/mod.rs"]
mod support;
mod tricks;

use std::{
    fs::{File, read_to_string},
    process::Command,
    time::{Duration, Instant},
};

use libtest_mimic::{Arguments, Trial};
use mcp_assay_reports::Outcome;
use server::Framing;
use support::{PROGRAM, Ran, free_port};
use tricks::{Expected, TRICKS, Trick};

const MEMORY_CAP: u64 = 256_000_000;
/// Only a guard against a run that never ends; an unoptimised build is slow.
const TIME_CAP: Duration = Duration::from_secs(150);
/// Many trials mostly wait.
const AT_ONCE: usize = 4;
const FRAMINGS: [Framing; 3] = [Framing::Lines, Framing::Events, Framing::Body];

fn main() {
    if let [_, serve, trick, framing, port] = &Vec::from_iter(std::env::args())[..]
        && serve == "serve"
    {
        let trick = TRICKS.iter().find(|it| it.name == trick).unwrap();
        let _ = match FRAMINGS[framing.parse::<usize>().unwrap()] {
            Framing::Lines => server::serve_stdio(trick),
            framing => server::serve_http(trick, framing, port.parse().unwrap()),
        };
        return;
    }
    let pairs = TRICKS.iter().flat_map(|trick| trick.framings.iter().map(move |framing| (trick, *framing)));
    let trial = |(trick, framing): (&'static Trick, Framing)| {
        let test = move || {
            judge(trick, &run(trick, framing));
            Ok(())
        };
        Trial::test(format!("{}/{framing:?}", trick.name), test).with_ignored_flag(!cfg!(target_os = "linux"))
    };
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert(if std::env::var_os("MCP_ASSAY").is_some() { 2 } else { AT_ONCE });
    libtest_mimic::run(&arguments, pairs.map(trial).collect()).exit();
}

fn run(trick: &Trick, framing: Framing) -> Ran {
    let (folder, port, release) = (tempfile::tempdir().unwrap(), free_port(), std::env::var_os("MCP_ASSAY"));
    let (mark, output) = (format!("HOSTILE={}", folder.path().display()), folder.path().join("output"));
    let mut command = Command::new(release.clone().unwrap_or(PROGRAM.into()));
    command.current_dir(&folder).args(["check", "--json", "report.json", "--env", &mark]);
    match (&release, &trick.expected) {
        (Some(_), _) => command.args(["--revision", "2025-06-18,2025-11-25"]),
        (None, Expected::GivenUp) => command.args(["--max-stall", "2s"]),
        (None, _) if trick.mostly_waits() => command.args(["--timeout", "500ms"]),
        (None, _) => command.args(["--timeout", "20s"]),
    };
    command.args((framing != Framing::Lines).then(|| format!("http://127.0.0.1:{port}/mcp")));
    command.arg("--").arg(std::env::current_exe().unwrap());
    command.args(["serve", trick.name, &(framing as usize).to_string(), &port.to_string()]);
    let file = File::create(&output).unwrap();
    let mut child = command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
    let (started, mut peak) = (Instant::now(), 0);
    let status = loop {
        peak = peak_memory(child.id()).unwrap_or(peak);
        if peak > MEMORY_CAP || started.elapsed() > TIME_CAP {
            Command::new("kill").arg(child.id().to_string()).status().unwrap();
            child.wait().unwrap();
            panic!("it took {peak} bytes and {:?}", started.elapsed());
        }
        match child.try_wait().unwrap() {
            Some(status) => break status.code().unwrap_or(-1),
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    };
    if release.is_some() {
        println!("{}/{framing:?}: {:.1?}, {} MB", trick.name, started.elapsed(), peak / 1_000_000);
    }
    assert!(!is_anyone_left(&mark), "a process of the server is still there");
    let json = read_to_string(folder.path().join("report.json")).unwrap_or_default();
    let report = mcp_assay_reports::read(&json).unwrap_or_default();
    Ran { status, text: read_to_string(output).unwrap(), report, json }
}

fn judge(trick: &Trick, ran: &Ran) {
    let has_note = |text: &str| ran.report.runs.iter().flat_map(|run| &run.notes).any(|note| note.contains(text));
    let is_rest_tested = ran.passes("prompts/list-answered-legacy") && ran.passes("jsonrpc/method-not-found");
    let holds = match trick.expected {
        Expected::Limit(note) => ran.status == 0 && has_note(note) && is_rest_tested,
        Expected::Endured => ran.status == 0 && is_rest_tested,
        Expected::GivenUp => ran.status == 0 && has_note("some cases did not run"),
        Expected::Fails(rule) => ran.status == 1 && ran.rules(Outcome::Fail).contains(rule),
        Expected::Untestable(text) => ran.status == 3 && ran.text.contains(text),
    };
    assert!(holds, "exit status {}\n{}", ran.status, ran.text);
}

fn peak_memory(process: u32) -> Option<u64> {
    let status = read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}

/// Whether any process has this in its environment.
fn is_anyone_left(mark: &str) -> bool {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let mut environments = processes.filter_map(|it| read_to_string(it.path().join("environ")).ok());
    environments.any(|environment| environment.contains(mark))
}
