use mcp_assay_reports::*;

use crate::samples::*;

fn words(report: &Report) -> String {
    let svg = badge(report);
    let document = roxmltree::Document::parse(&svg).unwrap();
    assert!(document.root_element().has_tag_name(("http://www.w3.org/2000/svg", "svg")));
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    texts.filter_map(|node| node.text()).collect::<Vec<_>>().join(": ")
}

#[test]
fn says_how_the_run_ended() {
    let with = |result| report(vec![run("orders", "2025-11-25", vec![result])]);
    assert_eq!(words(&clean()), "MCP conformance: passed");
    assert_eq!(words(&Report { command: "inspect".into(), ..clean() }), "mcp-assay: passed");
    assert_eq!(words(&typical()), "MCP conformance: 2 failures");
    assert_eq!(words(&unreachable()), "MCP conformance: could not test");
    assert_eq!(words(&with(wrong_code())), "MCP conformance: passed, 1 warning");
    assert_eq!(words(&Report { strict: true, ..with(wrong_code()) }), "MCP conformance: 1 warning");
    assert_eq!(words(&with(excused(fail("a/b", ""), ""))), "MCP conformance: passed, 1 excused");
}

#[test]
fn holds_no_text_from_a_server() {
    assert!(!badge(&full_of_markup()).contains("injected"));
}
