//! The verdicts on small servers built with the official SDKs. `fixtures/sdk/install` installs them.

mod support;

use std::{collections::BTreeMap, fmt::Write};

use mcp_assay_reports::Outcome;
use support::{assay_in, free_port, repository};

fn verdicts(sdk: &str, transport: &str) -> String {
    let servers = std::fs::read_to_string(repository().join("fixtures/sdk/servers.json")).unwrap();
    let command = serde_json::from_str::<BTreeMap<String, Vec<String>>>(&servers).unwrap().remove(sdk).unwrap();
    let port = free_port().to_string();
    let (url, flags) = if transport == "http" {
        (Some(format!("http://127.0.0.1:{port}/mcp")), vec!["--http".to_owned(), port])
    } else {
        (None, Vec::new())
    };
    let arguments: Vec<_> = url.into_iter().chain(["--".to_owned()]).chain(command).chain(flags).collect();
    let ran = assay_in(&repository(), "check", &arguments);
    assert!(ran.report.errors.is_empty(), "{}", ran.text);
    let mut text = String::new();
    for run in &ran.report.runs {
        let passed = run.results.iter().filter(|it| it.outcome == Outcome::Pass).count();
        assert!(passed > 100, "only {passed} rules passed");
        writeln!(text, "{} over {}", run.revision, run.transport).unwrap();

        for result in run.results.iter().filter(|it| it.outcome <= Outcome::Warn) {
            writeln!(text, "  {:?} {}: {}", result.outcome, result.rule, result.subject).unwrap();
        }
    }
    text
}

#[test]
#[ignore = "needs the SDK fixtures"]
fn each_sdk_over_each_transport() {
    for sdk in ["python", "rust", "typescript"] {
        for transport in ["stdio", "http"] {
            insta::assert_snapshot!(format!("{sdk}_{transport}"), verdicts(sdk, transport));
        }
    }
}
