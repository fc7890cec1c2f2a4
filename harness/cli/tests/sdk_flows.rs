//! Authorization and tasks against code that we did not write. `fixtures/sdk/install` installs it.

mod support;

use std::{
    fmt::Write,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use mcp_assay_reports::Outcome;
use serde_json::Value;
use support::{PROGRAM, assay_in, free_port, repository, with};

const TYPESCRIPT: [&str; 2] = ["node", "fixtures/sdk/typescript/protected.ts"];
const PYTHON: [&str; 2] = ["fixtures/sdk/python/.venv/bin/python", "fixtures/sdk/python/protected.py"];
const ISSUER: &str = "fixtures/sdk/typescript/issuer.ts";

fn findings(areas: &[&str], target: Vec<String>, due: &str) -> String {
    let ran =
        assay_in(&repository(), "check", &with(&Vec::from_iter(areas.iter().flat_map(|it| ["--only", it])), target));
    assert!(ran.report.errors.is_empty() && ran.passes(due), "{}", ran.text);
    let mut text = String::new();
    for run in &ran.report.runs {
        for result in run.results.iter().filter(|it| it.finding.is_some()) {
            let actual = result.finding.as_ref().map_or("", |it| &it.actual);
            writeln!(text, "{} {:?} {} {}: {actual}", run.revision, result.outcome, result.rule, result.subject)
                .unwrap();
        }
    }
    text
}

fn protected(command: [&str; 2], issuer: &str) -> Vec<String> {
    let port = free_port().to_string();
    let url = format!("http://127.0.0.1:{port}/mcp");
    with(&[&url, "--", command[0], command[1], "--http", &port, "--issuer", issuer], Vec::new())
}

#[test]
#[ignore = "needs the SDK fixtures"]
fn protected_servers_against_the_test_issuer() {
    for (sdk, command) in [("typescript", TYPESCRIPT), ("python", PYTHON)] {
        let port = free_port().to_string();
        let target = with(&["--test-issuer", &port], protected(command, &format!("http://127.0.0.1:{port}")));
        insta::assert_snapshot!(format!("{sdk}_protected"), findings(&["auth/*"], target, "auth/audience-validated"));
    }
}

#[test]
#[ignore = "needs the SDK fixtures"]
fn tasks_in_both_designs() {
    let core = with(&["--", "node", "fixtures/sdk/typescript/tasks.ts"], Vec::new());
    insta::assert_snapshot!("typescript_tasks", findings(&["*task*"], core, "tasks/result-blocks"));
    let extension = with(&["--", "target/sdk/debug/rust-tasks"], Vec::new());
    insta::assert_snapshot!("rust_tasks", findings(&["*task*"], extension, "tasks-ext/completed-has-result"));
}

struct Issuer(Child, String);

impl Issuer {
    fn start() -> Self {
        let (port, mut command) = (free_port().to_string(), Command::new("node"));
        command.current_dir(repository()).args([ISSUER, &port]).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut issuer = Self(command.spawn().unwrap(), format!("http://127.0.0.1:{port}"));
        let output = BufReader::new(issuer.0.stdout.as_mut().unwrap());
        assert!(output.lines().any(|line| line.unwrap() == "listening"));
        issuer
    }
}

impl Drop for Issuer {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn assay(state: &Path, words: &[&str], target: &[String]) -> Command {
    let mut command = Command::new(PROGRAM);
    command.current_dir(repository()).env("XDG_STATE_HOME", state).args(words).args(target);
    command
}

/// The exit status, and all that was printed.
fn run(mut command: Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

/// A login that the issuer's user has agreed to, with the server that it is for.
struct Login {
    state: tempfile::TempDir,
    target: Vec<String>,
}

impl Login {
    fn new(issuer: &Issuer, flags: &[&str]) -> Self {
        let (state, target) = (tempfile::tempdir().unwrap(), protected(TYPESCRIPT, &issuer.1));
        let words = [&["login"], flags].concat();
        let mut login = assay(state.path(), &words, &target).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(login.stderr.take().unwrap()).lines().map(Result::unwrap);
        let page = lines.find(|line| line.starts_with("http")).expect("a page to open");
        if !Command::new("node").current_dir(repository()).args([ISSUER, &page]).status().unwrap().success() {
            login.kill().unwrap();
        }
        assert!(login.wait().unwrap().success(), "{:?}", Vec::from_iter(lines));
        Self { state, target }
    }

    fn file(&self) -> PathBuf {
        let files = self.state.path().join("mcp-assay/logins").read_dir().unwrap();
        files.map(|it| it.unwrap().path()).find(|it| it.extension().unwrap() == "json").unwrap()
    }

    fn stored(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.file()).unwrap()).unwrap()
    }

    fn run(&self, words: &[&str]) -> (Option<i32>, String) {
        run(assay(self.state.path(), words, &self.target))
    }

    /// Runs a command that has to pass, and to replace both tokens without showing any.
    fn renews_during(&self, words: &[&str]) {
        let before = self.stored();
        let (status, text) = self.run(&[words, &["--json", "-"]].concat());
        assert_eq!(status, Some(0), "{text}");
        for token in ["access_token", "refresh_token"] {
            let [old, new] = [&before, &self.stored()].map(|it| it["grant"][token].as_str().unwrap().to_owned());
            assert!(old != new && !text.contains(&old) && !text.contains(&new));
        }
    }
}

#[test]
#[ignore = "needs the SDK fixtures"]
fn login_refresh_and_forget() {
    let issuer = Issuer::start();
    let document = format!("{}/client.json", issuer.1);
    for flags in [&[][..], &["--client-id", "registered"], &["--client-id", &document]] {
        let login = Login::new(&issuer, flags);
        let mut aged = login.stored();
        assert!(flags.last().is_none_or(|id| aged["grant"]["client_id"] == *id));
        aged["grant"]["renew_at"] = 0.into();
        std::fs::write(login.file(), aged.to_string()).unwrap();
        login.renews_during(&["inspect"]);
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&login.file().metadata().unwrap()) & 0o777, 0o600);

        assert_eq!(login.run(&["login", "--forget"]).0, Some(0));
        if flags.is_empty() {
            assert_eq!(login.run(&["check"]).0, Some(3));
        }
    }
}

#[test]
#[ignore = "needs the SDK fixtures"]
fn a_run_outlasts_its_token() {
    let issuer = Issuer::start();
    let login = Login::new(&issuer, &[]);
    let (case, call) =
        (login.state.path().join("case.yaml"), "{request: tools/call, params: {name: welcome}, expect: {result: {}}}");
    std::fs::write(&case, format!("name: slow\nsteps: [{call}, {{pause: 4100}}, {call}]")).unwrap();
    login.renews_during(&["run", "--revision", "2026-07-28", "--case", case.to_str().unwrap()]);
}

#[test]
#[ignore = "needs the SDK fixtures"]
fn grants_of_a_server_that_is_its_own_issuer() {
    let port = free_port().to_string();
    let url = format!("http://127.0.0.1:{port}/mcp");
    let server = "fixtures/sdk/typescript/own-issuer.ts";
    let words = [
        "--register-clients",
        "--revision",
        "2025-03-26",
        "--only",
        "auth/issuer-*",
        &url,
        "--",
        "node",
        server,
        &port,
    ];
    let ran = assay_in(&repository(), "check", &words);
    assert!(ran.passes("auth/issuer-pkce-required") && ran.passes("auth/issuer-redirect-validated"), "{}", ran.text);
    // The SDK's router registers any URI.
    assert_eq!(Vec::from_iter(ran.rules(Outcome::Advice)), ["auth/issuer-redirect-scheme"], "{}", ran.text);
}

#[test]
#[ignore = "needs the SDK fixtures"]
fn client_credentials() {
    let (issuer, state) = (Issuer::start(), tempfile::tempdir().unwrap());
    let target = protected(PYTHON, &issuer.1);
    let check = |secret: &str, trusted: &str| {
        let words =
            ["check", "--only", "auth/*", "--client-id", "ci", "--client-secret-env", "SECRET", "--issuer", trusted];
        let mut command = assay(state.path(), &words, &target);
        command.env("SECRET", secret);
        run(command)
    };
    let (status, text) = check("the-secret-of-ci", &issuer.1);
    assert_eq!(status, Some(0), "{text}");
    let (status, text) = check("a-wrong-secret", &issuer.1);
    assert!(status == Some(3) && text.contains("invalid_client") && !text.contains("a-wrong-secret"), "{text}");
    let (status, text) = check("the-secret-of-ci", &format!("{}/another", issuer.1));
    assert!(status == Some(3) && text.contains("does not name the issuer"), "{text}");
}
