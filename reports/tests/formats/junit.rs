use std::collections::BTreeSet;

use mcp_assay_reports::*;
use roxmltree::Document;

use crate::samples::*;

/// The numbers of failures and errors that the root declares, which the cases must bear out.
fn failures_and_errors(report: &Report) -> [usize; 2] {
    let xml = junit(report);
    let document = Document::parse(&xml).unwrap();
    [("failures", "failure"), ("errors", "error")].map(|(attribute, element)| {
        let declared = document.root_element().attribute(attribute).unwrap().parse().unwrap();
        assert_eq!(document.descendants().filter(|it| it.has_tag_name(element)).count(), declared);
        declared
    })
}

#[test]
fn a_case_for_each_result_that_applies() {
    let mut report = Report { errors: unreachable().errors, ..typical() };
    report.runs.truncate(1);
    insta::assert_snapshot!(junit(&report));
}

#[test]
fn is_red_exactly_when_the_run_is() {
    assert_eq!(failures_and_errors(&clean()), [0, 0]);
    assert_eq!(failures_and_errors(&typical()), [4, 0]);
    assert_eq!(failures_and_errors(&Report { strict: true, ..typical() }), [5, 0]);
    assert_eq!(failures_and_errors(&unreachable()), [0, 1]);
    assert_eq!(failures_and_errors(&report(vec![])), [0, 1]);
}

#[test]
fn markup_stays_text() {
    let xml = junit(&full_of_markup());
    assert_inert(&xml);
    let document = Document::parse(&xml).unwrap();
    let elements: BTreeSet<_> = document.descendants().map(|it| it.tag_name().name()).collect();
    assert!(!elements.contains("injected"), "{elements:?}");
    assert!(!document.descendants().any(|node| node.has_attribute("onload")));
    let failure = document.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    assert!(failure.attribute("message").unwrap().contains(r#"<injected onload="x">"#));
}
