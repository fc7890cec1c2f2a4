//! The official SDKs' clients talk to the reference server through `record`, and `judge` reads the
//! recording. `fixtures/sdk/install` installs them.

mod support;

use std::{collections::BTreeSet, process::Command};

use mcp_assay_reports::Outcome;
use support::{PROGRAM, assay_in, proxy::Proxy, reference, repository, with};

/// Clients do not mind it, so the conversation goes on to its end.
const PLANTED: &str = "progress/increases";

/// The planted fault is found, and the rest of the conversation raises no alarm.
fn converse(client: [&str; 2]) {
    for transport in ["stdio", "http"] {
        for (mode, revision) in [("legacy", "2025-11-25"), ("auto", "2026-07-28")] {
            let folder = tempfile::tempdir().unwrap();
            let (file, server) = (folder.path().join("recording"), reference(transport, &["--fault", PLANTED]));
            let proxy = (transport == "http").then(|| Proxy::start(&file, &server));
            let command = with(&[PROGRAM, "record", "--out", file.to_str().unwrap()], server);
            let target = proxy.as_ref().map_or(command, |proxy| vec![proxy.url.clone()]);
            let talk = Command::new(client[0])
                .current_dir(repository())
                .args([client[1], mode])
                .args(target)
                .output()
                .unwrap();
            assert!(talk.status.success(), "{transport} {mode}: {}", String::from_utf8_lossy(&talk.stderr));
            drop(proxy);

            let ran = assay_in(folder.path(), "judge", &["recording", "--verbose"]);
            let runs: Vec<_> =
                ran.report.runs.iter().map(|run| (&*run.revision, &*run.transport, run.notes.len())).collect();
            assert_eq!(runs, [(revision, transport, 0)], "{}", ran.text);
            assert_eq!((ran.status, ran.rules(Outcome::Advice)), (1, BTreeSet::from([PLANTED])), "{}", ran.text);
            assert!(ran.rules(Outcome::Pass).len() > 60, "{}", ran.text);
            assert!(!std::fs::read_to_string(file).unwrap().contains("auditor-key"));
        }
    }
}

#[test]
#[ignore = "needs the SDK fixtures"]
fn typescript() {
    converse(["node", "fixtures/sdk/typescript/client.ts"]);
}

#[test]
#[ignore = "needs the SDK fixtures"]
fn python() {
    let python = repository().join("fixtures/sdk/python/.venv/bin/python");
    converse([python.to_str().unwrap(), "fixtures/sdk/python/client.py"]);
}
