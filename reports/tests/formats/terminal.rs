use insta::assert_snapshot;
use mcp_assay_reports::*;

use crate::samples::*;

fn shown(report: &Report) -> String {
    unstyled(&terminal(report, false))
}

fn with_evidence(evidence: Vec<Excerpt>) -> Report {
    let finding = Finding { evidence, ..Finding::default() };
    report(vec![run("orders", "2026-07-28", vec![found("a/b", Outcome::Fail, "", finding)])])
}

#[test]
fn findings_then_summary() {
    assert_snapshot!(shown(&typical()));
}

#[test]
fn verbose() {
    assert_snapshot!(unstyled(&terminal(&typical(), true)));
}

#[test]
fn a_fleet_names_its_servers() {
    let runs = ["orders", "stock"].map(|server| run(server, "2025-11-25", vec![wrong_code()]));
    let fleet = Report { strict: true, errors: unreachable().errors, ..report(runs.into()) };
    assert_snapshot!(shown(&fleet));
}

#[test]
fn an_error_stands_alone() {
    assert_snapshot!(shown(&unreachable()));
}

#[test]
fn the_last_line_is_the_conclusion() {
    let last_line = |results| {
        let shown = shown(&report(vec![run("orders", "2026-07-28", results)]));
        shown.lines().last().unwrap().strip_suffix(" (212 messages, 2.3 s)").unwrap().to_owned()
    };
    assert_eq!(last_line(vec![pass("a/b")]), "Passed: 1 rule passed");
    assert_eq!(last_line(vec![wrong_code()]), "Passed: 1 warning");
    assert_eq!(last_line(vec![excused(fail("a/b", ""), "")]), "Passed: 1 excused");
    assert_eq!(last_line(vec![]), "Could not test: no rule was exercised");
}

#[test]
fn long_lists_are_cut_short() {
    let failures = (1..=40).map(|n| fail("tools/name", &format!("tool t{n}")));
    let gaps = (1..=9).map(|n| quiet(&format!("a/{n}"), Outcome::NotExercised, &format!("reason {n}")));
    let results = failures.chain(gaps).collect();
    assert_snapshot!(shown(&report(vec![run("orders", "2026-07-28", results)])));
}

#[test]
fn carets_follow_escapes_line_breaks_and_wrapping() {
    let long = format!("{}faulty across rows", "x".repeat(80));
    let marked = |text, faulty| excerpt(Direction::Received, text, faulty, "/p");
    let ranged = |text, mark| Excerpt { mark: Some(mark), ..marked(text, "") };
    assert_snapshot!(shown(&with_evidence(vec![
        marked("\u{1b}[1m\tbold", "bold"),
        marked("HTTP/1.1 200 OK\r\ncontent-type: text/html\r\nvary: *\r\n\r\n", "text/html"),
        marked(&long, "faulty across"),
        marked("##[error]", "[error]"),
        marked("host=::1", "::1"),
        ranged("cut short", 9..9),
        ranged("é has no first half", 1..2),
        ranged("out of range", 5..500),
    ])));
}

#[test]
fn no_mark_breaks_an_excerpt() {
    let text = "::é\r\n\n##[東\u{1b}\r\n";
    for start in 0..=text.len() + 1 {
        for end in 0..=text.len() + 1 {
            let piece = Excerpt { mark: Some(start..end), ..excerpt(Direction::Sent, text, "", "") };
            assert_inert(&shown(&with_evidence(vec![piece])));
        }
    }
}

#[test]
fn markup_stays_text() {
    for verbose in [false, true] {
        let text = terminal(&full_of_markup(), verbose);
        assert_inert(&without_own_styles(&text));
        assert!(text.contains(r"\u{1b}[2J"));
    }
}

#[test]
fn wrapping_starts_no_command() {
    for length in 70..100 {
        let mut report = clean();
        report.runs[0].notes.push(format!("{} ::error::injected", "x".repeat(length)));
        assert_inert(&shown(&report));
    }
}

#[test]
fn plain_changes_only_what_is_unsafe() {
    let ordinary = "naïve 東京 std::io [::1]\n## Heading";
    assert_eq!(plain(ordinary), ordinary);
    assert_eq!(plain("a\u{1b}[2J\u{202e}\r\n ::error::b"), "a\\u{1b}[2J\\u{202e}\\r\n :\\:error::b");
    assert_inert(&plain(MARKUP));
    assert_eq!(plain(&plain(MARKUP)), plain(MARKUP));
}
