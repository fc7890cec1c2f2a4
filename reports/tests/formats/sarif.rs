use mcp_assay_reports::*;
use serde_sarif::sarif::{self, Sarif};

use crate::samples::*;

fn read_back(report: &Report, anchor_file: &str) -> sarif::Run {
    serde_json::from_str::<Sarif>(&sarif(report, anchor_file)).unwrap().runs.remove(0)
}

fn fingerprints(report: &Report) -> Vec<String> {
    let results = read_back(report, "mcp-assay.toml").results.unwrap().into_iter();
    results.map(|it| it.partial_fingerprints.unwrap()["primaryLocationLineHash"].clone()).collect()
}

/// Also pins the fingerprint: changing it would reopen every user's alerts.
#[test]
fn a_result_for_each_alert() {
    let results = vec![wrong_code(), excused(fail("a/b", ""), "known")];
    let runs = ["2025-06-18", "2025-11-25"].map(|revision| run("orders", revision, results.clone()));
    insta::assert_snapshot!(sarif(&report(runs.into()), "mcp-assay.toml"));
}

#[test]
fn every_result_has_its_rule_and_a_place() {
    let run = read_back(&typical(), r".\my server\main#1.js");
    let (rules, results) = (run.tool.driver.rules.unwrap(), run.results.unwrap());
    assert_eq!((rules.len(), results.len()), (3, 5));
    for result in results {
        assert_eq!(rules[result.rule_index.unwrap() as usize].id, result.rule_id.unwrap());
        let place = result.locations.unwrap().remove(0).physical_location.unwrap();
        assert_eq!(place.artifact_location.unwrap().uri.unwrap(), "my%20server/main%231.js");
        assert_eq!(place.region.unwrap().start_line, Some(1));
    }
}

#[test]
fn fingerprints_outlast_what_does_not_matter() {
    let mut later = typical();
    later.runs.truncate(1);
    later.runs[0].target = "http://127.0.0.1:49152/mcp".into();
    later.runs[0].server_version = "2.0.0".into();
    later.runs[0].results[0].finding.as_mut().unwrap().actual = "null".into();
    assert_eq!(fingerprints(&later), fingerprints(&typical()));

    later.runs[0].server_name = "stock".into();
    assert!(fingerprints(&later).iter().all(|it| !fingerprints(&typical()).contains(it)));
}

#[test]
fn a_run_that_could_not_test_is_unsuccessful() {
    let succeeded = |report| read_back(&report, "a").invocations.unwrap()[0].execution_successful;
    assert!(succeeded(typical()));
    assert!(!succeeded(unreachable()) && !succeeded(report(vec![])));
}

#[test]
fn markup_stays_text() {
    assert_inert(&sarif(&full_of_markup(), "a"));
    let run = read_back(&full_of_markup(), "a");
    assert!(run.tool.driver.rules.unwrap().iter().all(|rule| rule.help_uri.is_none()));
    for result in run.results.unwrap() {
        let text = result.message.text.unwrap();
        assert_inert(&text);
        assert!(text.contains(r"\[injected\](") && text.contains("{{0}}"), "{text}");
        assert!(!text.contains("[injected]"), "{text}");
    }
}
