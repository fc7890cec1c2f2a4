//! What the commands print.

mod support;

use std::process::Command;

use support::{PROGRAM, assay_in, repository};

fn output(arguments: &[&str]) -> String {
    let output = Command::new(PROGRAM).args(arguments).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[cfg(unix)]
#[test]
fn a_finding_reads_like_a_compiler_error_and_its_command_reruns_it() {
    let folder = std::path::Path::new(PROGRAM).parent().unwrap();
    let arguments = ["--revision", "2025-11-25", "--", "./mcp-assay", "serve", "--fault", "schema/log-notification"];
    let ran = assay_in(folder, "check", &arguments);
    let finding = ran
        .text
        .split("\n\n")
        .next()
        .unwrap()
        .lines()
        .filter(|line| !line.contains("tools/call") && !line.contains("explore-") && !line.contains("seen"));
    insta::assert_snapshot!(Vec::from_iter(finding).join("\n"));

    let rerun = &ran.report.results().find_map(|result| result.finding.as_ref()).unwrap().rerun;
    let again = assay_in(folder, "check", &shell_words::split(rerun).unwrap()[2..]);
    assert_eq!(Vec::from_iter(again.report.results().map(|it| it.rule.as_str())), ["schema/log-notification"]);
    assert_eq!((ran.status, again.status), (1, 1));
}

#[test]
fn explain_shows_a_rule_and_suggests_one() {
    insta::assert_snapshot!(output(&["explain", "jsonrpc/response-id-matches"]));
    assert!(output(&["explain", "jsonrpc/response-id-match"]).contains("did you mean jsonrpc/response-id-matches?"));
}

#[test]
fn explain_knows_the_rules_of_the_commands() {
    for id in
        ["case/expectation", "baseline/stale", "snapshot/safety", "client/valid-messages", "advice/no-tool-shadowing"]
    {
        assert!(output(&["explain", id]).contains("judged:"), "{id}");
    }
}

#[test]
fn the_page_of_requirements_is_current() {
    let page = std::fs::read_to_string(repository().join("docs/requirements.md")).unwrap();
    assert!(page == output(&["rules", "--markdown", "-"]), "run `mcp-assay rules --markdown docs/requirements.md`");
}

#[test]
fn every_requirement_is_testable_or_has_a_reason() {
    let entries: Vec<serde_json::Value> = serde_json::from_str(&output(&["rules", "--json", "-"])).unwrap();
    assert!(entries.len() > 534);
    assert!(entries.iter().all(|it| it["id"].is_string() && (it["testable"] == true) != it["reason"].is_string()));
}

#[test]
fn the_manual_shows_the_fuzz_target_as_it_is() {
    let read = |path| std::fs::read_to_string(repository().join(path)).unwrap();
    assert!(read("docs/coverage-guided-fuzzing.md").contains(&read("fixtures/sdk/rust/fuzz/session.rs")));
}
