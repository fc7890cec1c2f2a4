use insta::assert_snapshot;
use mcp_assay_reports::*;

use crate::samples::*;

fn with(results: Vec<RuleResult>) -> Report {
    report(vec![run("orders", "2025-11-25", results)])
}

/// How many results broke, were fixed and were lost, and whether that is a regression.
fn changes(old: RuleResult, new: RuleResult) -> ([usize; 3], bool) {
    let comparison = compare(&with(vec![old, pass("z/z")]), &with(vec![new, pass("z/z")]));
    let lists = [&comparison.broke, &comparison.fixed, &comparison.lost];
    (lists.map(|runs| runs.iter().map(|run| run.results.len()).sum()), comparison.regressed())
}

#[test]
fn each_kind_of_change() {
    let failed = || fail("a/b", "x");
    let warned = || RuleResult { outcome: Outcome::Warn, ..failed() };
    let idle = || quiet("a/b", Outcome::NotExercised, "idle");
    assert_eq!(changes(failed(), failed()), ([0, 0, 0], false));
    assert_eq!(changes(pass("a/b"), failed()), ([1, 0, 0], true));
    assert_eq!(changes(pass("a/b"), warned()), ([1, 0, 0], false));
    assert_eq!(changes(pass("a/b"), excused(failed(), "")), ([0, 0, 0], false));
    assert_eq!(changes(warned(), failed()), ([1, 0, 0], true));
    assert_eq!(changes(failed(), pass("a/b")), ([0, 1, 0], false));
    assert_eq!(changes(failed(), excused(failed(), "")), ([0, 0, 0], false));
    assert_eq!(changes(failed(), fail("a/b", "y")), ([1, 1, 0], true));
    assert_eq!(changes(failed(), idle()), ([0, 0, 1], true), "not looking is no fix");
    assert_eq!(changes(idle(), pass("a/b")), ([0, 0, 0], false));
    assert_eq!(changes(pass("a/b"), idle()), ([0, 0, 1], false), "timing is no cause");
    let undeclared = quiet("a/b", Outcome::NotApplicable, "the server does not declare tools");
    assert_eq!(changes(pass("a/b"), undeclared), ([0, 0, 1], true));
}

#[test]
fn a_rule_that_is_lost_with_a_tool_is_a_regression() {
    let mut old = with(vec![pass("a/b")]);
    old.runs[0].tools_called.push("gone".into());
    assert!(compare(&old, &with(vec![quiet("a/b", Outcome::NotExercised, "idle")])).regressed());
}

#[test]
fn new_advice_about_hosts_is_shown() {
    let advice = RuleResult { outcome: Outcome::Advice, ..fail("hosts/a", "tool x") };
    assert!(unstyled(&compare(&with(vec![]), &with(vec![advice])).terminal(false)).contains("advice[hosts/a]"));
}

#[test]
fn a_server_is_recognised_after_its_target_changes() {
    let old = fleet(3);
    let mut new = old.clone();
    new.runs.reverse();
    new.runs.iter_mut().for_each(|run| run.target.push_str(" --port 2"));
    assert_eq!(unstyled(&compare(&old, &new).terminal(false)), "No regression: nothing changed\n");

    let renamed = report(vec![run("stock", "2025-11-25", vec![fail("a/b", "")])]);
    assert!(!compare(&with(vec![fail("a/b", "")]), &renamed).regressed());
}

#[test]
fn a_server_that_stops_answering_has_fixed_nothing() {
    let comparison = compare(&typical(), &unreachable());
    assert!(comparison.regressed() && comparison.fixed.is_empty());
    assert_eq!((comparison.missing.len(), comparison.errors.len()), (2, 1));
}

fn eventful() -> Comparison {
    let mut old = with(vec![fail("tools/name", "tool a b"), pass("progress/increases")]);
    old.runs.push(run("orders", "2026-07-28", vec![pass("tools/name")]));
    compare(&old, &with(vec![pass("tools/name"), wrong_code()]))
}

#[test]
fn for_a_terminal() {
    assert_snapshot!(unstyled(&eventful().terminal(false)));
}

#[test]
fn as_markdown() {
    assert_snapshot!(eventful().markdown());
}

#[test]
fn markup_stays_text() {
    for (old, new) in [(clean(), full_of_markup()), (full_of_markup(), clean())] {
        assert_inert(&without_own_styles(&compare(&old, &new).terminal(true)));
    }
}
