//! Pinning what a server offers and what it replies, and showing how they drift.

mod classify;
pub mod replies;
pub mod surface;

pub use classify::Class;
use mcp_assay_core::{Secrets, shorten};
use mcp_assay_reports::{Direction, Excerpt, RuleResult};
use serde_json::Value;
use similar::TextDiff;

const MAX_DIFF_LINES: usize = 60;
const LONG_LINE: usize = 160;
const MAX_LINE: usize = 2000;
const DIFF_TIME: std::time::Duration = std::time::Duration::from_secs(1);

/// The value with its members in order and no secret in it.
fn storable(value: &Value, secrets: &Secrets) -> Value {
    match value {
        Value::String(text) => secrets.mask(text).into(),
        Value::Array(items) => items.iter().map(|item| storable(item, secrets)).collect(),
        Value::Object(members) => {
            let members = members.iter().map(|(key, value)| (secrets.mask(key).into_owned(), storable(value, secrets)));
            members.collect::<std::collections::BTreeMap<_, _>>().into_iter().collect()
        }
        scalar => scalar.clone(),
    }
}

/// A long description is compared in pieces, so that the one that changed stands out.
fn sentences(line: &str) -> Vec<&str> {
    if line.len() <= LONG_LINE {
        return vec![line];
    }
    line.split_inclusive("\\n").flat_map(|part| part.split_inclusive(". ")).collect()
}

/// Adds a unified diff to a finding. A null stands for something that is not there.
fn with_diff(mut result: RuleResult, old: &Value, new: &Value) -> RuleResult {
    let lines = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => format!("{text}\n"),
        other => format!("{other:#}").lines().flat_map(sentences).map(|line| format!("{line}\n")).collect(),
    };
    let (old, new) = (lines(old), lines(new));
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&old, &new);
    let diff = diff.unified_diff().context_radius(2).to_string();
    let mut shown: Vec<_> = diff.lines().skip(1).map(|line| shorten(line, MAX_LINE)).collect();
    if shown.len() > MAX_DIFF_LINES {
        let rest = shown.split_off(MAX_DIFF_LINES);
        shown.push(format!("… and {} more lines", rest.len()));
    }
    let excerpt = Excerpt { direction: Direction::Diff, text: shown.join("\n"), mark: None, pointer: None };
    result.finding.get_or_insert_default().evidence.push(excerpt);
    result
}
