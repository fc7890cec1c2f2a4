//! Any text is a case or an error, and a case that is written reads back the same.

use mcp_assay_core::{
    Secrets,
    case::{self, Case, to_yaml},
};
use serde_json::json;

pub fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let cases = case::parse(&text).unwrap_or_else(|_| holding(&text));
    assert!(cases.iter().all(|case| !case.steps.is_empty() && case.steps.iter().all(|step| step.action().is_ok())));
    let written = to_yaml(&cases, &Secrets::default());
    let again = case::parse(&written).unwrap_or_else(|error| panic!("{error}\n{written}"));
    assert_eq!(json!(again), json!(cases), "written as\n{written}");
}

/// A case as the fuzzer would save it. Odd characters seldom get past the YAML parser any other way.
fn holding(text: &str) -> Vec<Case> {
    let mut cases = case::parse("{name: a, steps: [{request: ping}]}").unwrap();
    cases[0].steps[0].params = Some(json!({text: text}));
    cases
}
