//! SARIF 2.1.0, for GitHub code scanning.

use std::hash::Hasher;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::digest::{self, Entry, Issue, Status};
use crate::json::printable_json;
use crate::model::Report;
use crate::phrase;
use crate::text::{line, plain};

/// GitHub refuses an upload that has more.
const MAX_RESULTS: usize = 25_000;
const PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// A result for each server, rule and subject. Code scanning shows a result only in a file, so all
/// are placed on the first line of `anchor_file`, a path from the root of the repository.
///
/// Excused findings are only counted: a result would open an alert.
pub fn sarif(report: &Report, anchor_file: &str) -> String {
    let (excused, mut entries): (Vec<_>, Vec<_>) =
        digest::entries(&report.runs).partition(|entry| entry.status() == Status::Excused);
    entries.sort_by_key(Entry::status);
    let mut alerts = digest::group_by(entries, fingerprint);
    let left_out = alerts.len().saturating_sub(MAX_RESULTS);
    alerts.truncate(MAX_RESULTS);
    let rules = digest::group_by(alerts.values().map(|it| it[0]), |entry| &entry.result.rule);

    let path = anchor_file.replace('\\', "/");
    let uri = utf8_percent_encode(path.trim_start_matches("./"), PATH).to_string();
    let results = alerts.into_iter().map(|(fingerprint, entries)| {
        let issue = Issue::new(entries);
        json!({
            "ruleId": line(&issue.first.result.rule),
            "ruleIndex": rules.get_index_of(&issue.first.result.rule),
            "level": level(&issue.first, report.strict),
            "message": message(&describe(&issue)),
            "locations": [{ "physicalLocation": {
                "artifactLocation": { "uri": uri },
                "region": { "startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 1 },
            } }],
            // The only fingerprint that GitHub reads.
            "partialFingerprints": { "primaryLocationLineHash": format!("{fingerprint:016x}:1") },
        })
    });
    let errors = digest::errors(report);
    let notifications = errors.iter().map(|error| {
        let text = phrase::join(&[&error.target, &error.message], ": ");
        json!({ "level": "error", "message": message(&text) })
    });
    printable_json(&json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "mcp-assay",
                "version": line(&report.tool_version),
                "rules": Value::from_iter(rules.values().map(|it| rule(&it[0], report.strict))),
            } },
            "invocations": [{
                "executionSuccessful": errors.is_empty(),
                "toolExecutionNotifications": Value::from_iter(notifications),
            }],
            "results": Value::from_iter(results),
            "properties": { "excused": excused.len(), "resultsLeftOut": left_out },
        }],
    }))
}

/// Leaves out what changes while the fault stays: ports, versions, revisions and wording.
fn fingerprint(entry: &Entry) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    for part in [entry.run.server(), &entry.result.rule, &entry.result.subject] {
        hasher.write(part.as_bytes());
        hasher.write_u8(0xff);
    }
    hasher.finish()
}

fn level(entry: &Entry, strict: bool) -> &'static str {
    match entry.status() {
        _ if entry.result.fails(strict) => "error",
        Status::Warn => "warning",
        _ => "note",
    }
}

fn rule(entry: &Entry, strict: bool) -> Value {
    let id = &entry.result.rule;
    let requirement = &entry.finding.requirement;
    let requirement = phrase::first_chars(if requirement.is_empty() { id } else { requirement }, 500);
    let mut rule = json!({
        "id": line(id),
        "shortDescription": message(id),
        "fullDescription": message(&requirement),
        "help": message(&format!("{requirement}\nRun `mcp-assay explain {id}` for more.")),
        "defaultConfiguration": { "level": level(entry, strict) },
        "properties": { "tags": ["mcp", line(entry.result.area())] },
    });
    if let Some(link) = entry.spec_link() {
        rule["helpUri"] = link.into();
    }
    rule
}

fn describe(issue: &Issue) -> String {
    let Entry { result, finding, .. } = issue.first;
    let seen = issue.seen(true);
    let details = [("Expected", &finding.expected), ("Seen", &seen), ("Rerun", &finding.rerun)];
    let mut lines = vec![phrase::join(&[&result.subject, issue.first.gist()], ": ")];
    for (label, text) in details.into_iter().filter(|(_, text)| !text.is_empty()) {
        lines.push(format!("{label}: {text}"));
    }
    lines.iter().map(|text| line(text)).collect::<Vec<_>>().join("\n")
}

/// Even in SARIF's plain text, brackets make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let mut escaped = String::new();
    for character in plain(text).chars() {
        match character {
            '[' | ']' | '\\' => escaped.push('\\'),
            '{' | '}' => escaped.push(character),
            _ => {}
        }
        escaped.push(character);
    }
    json!({ "text": escaped })
}
