use mcp_assay_reports::*;

use crate::samples::*;

fn shard(index: u32, count: u32) -> Report {
    let runs = vec![run(&format!("server-{index}"), "2026-07-28", vec![pass("a/b")])];
    Report { shard: Some(Shard { index, count }), ..report(runs) }
}

fn error_targets(report: &Report) -> Vec<&str> {
    report.errors.iter().map(|error| error.target.as_str()).collect()
}

#[test]
fn one_report_is_unchanged() {
    assert_eq!(merge(vec![typical()]), typical());
}

#[test]
fn all_shards_make_a_whole() {
    let merged = merge(vec![shard(2, 2), shard(1, 2)]);
    assert_eq!((merged.runs.len(), merged.shard), (2, None));
    assert_eq!(merged.conclusion(), Conclusion::Passed);
}

#[test]
fn missing_shards_are_named_and_never_pass() {
    let merged = merge(vec![shard(1, 4), shard(3, 4), shard(3, 4)]);
    assert_eq!(error_targets(&merged), ["check shard 2 of 4", "check shard 4 of 4"]);
    assert_eq!(merged.conclusion(), Conclusion::CouldNotTest);
    assert_eq!(merge(vec![]).conclusion(), Conclusion::CouldNotTest);
}

#[test]
fn shards_of_one_job_do_not_fill_another() {
    let merged = merge(vec![shard(1, 2), Report { command: "fuzz".into(), ..shard(2, 2) }]);
    assert_eq!(error_targets(&merged), ["check shard 2 of 2", "fuzz shard 1 of 2"]);
}

#[test]
fn runs_of_one_server_keep_every_finding_once() {
    let with = |results| report(vec![run("orders", "2026-07-28", results)]);
    let idle = |rule| quiet(rule, Outcome::NotExercised, "idle");
    let merged = merge(vec![
        with(vec![fail("a/a", "x"), pass("a/b"), idle("a/c"), idle("a/d")]),
        with(vec![fail("a/a", "x"), fail("a/a", "y"), fail("a/b", ""), pass("a/c"), idle("a/d")]),
    ]);
    let mut twice = fail("a/a", "x");
    twice.finding.as_mut().unwrap().count = 2;
    let results = vec![twice, idle("a/d"), fail("a/a", "y"), fail("a/b", ""), pass("a/c")];
    assert_eq!(merged.runs, [Run { messages_sent: 424, ..run("orders", "2026-07-28", results) }]);
}
