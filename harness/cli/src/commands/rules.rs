//! `rules` and `explain`, and the page of requirements in the docs.

use std::{fmt::Write, path::Path};

use mcp_assay_core::rules::{self, Revisions};
use mcp_assay_spec::Revision;
use serde::Serialize;

use super::{Status, UsageError};
use crate::{console, files, own_rules::OWN_RULES, suggest};

#[derive(Serialize)]
struct Entry {
    id: &'static str,
    testable: bool,
    level: &'static str,
    revisions: Vec<Revision>,
    #[serde(skip)]
    span: Revisions,
    #[serde(skip_serializing_if = "Option::is_none")]
    transport: Option<&'static str>,
    requirement: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    spec: String,
    #[serde(skip_serializing_if = "str::is_empty")]
    how: &'static str,
    /// Why it has no rule.
    #[serde(skip_serializing_if = "str::is_empty")]
    reason: &'static str,
}

fn entries() -> Vec<Entry> {
    let each_of = |span: Revisions| Revision::ALL.into_iter().filter(|it| span.contains(*it)).collect();
    let ruled = rules::all().map(|rule| Entry {
        id: rule.id,
        testable: true,
        level: rule.level.as_str(),
        revisions: each_of(rule.revisions),
        span: rule.revisions,
        transport: rule.transport.map(|transport| transport.as_str()),
        requirement: rule.requirement,
        spec: rule.spec_link(rule.revisions.last),
        how: rule.how,
        reason: "",
    });
    let unruled = rules::unruled().map(|row| Entry {
        id: row.id,
        testable: false,
        level: row.level,
        revisions: each_of(row.revisions),
        span: row.revisions,
        transport: None,
        requirement: row.requirement,
        spec: row.spec_link(),
        how: "",
        reason: row.reason,
    });
    let span = Revisions { first: Revision::ALL[0], last: Revision::NEWEST };
    let own = OWN_RULES.iter().map(|rule| Entry {
        id: rule.id,
        testable: true,
        level: rule.level,
        revisions: each_of(span),
        span,
        transport: None,
        requirement: rule.requirement,
        spec: String::new(),
        how: rule.how,
        reason: "",
    });
    let mut entries: Vec<_> = ruled.chain(unruled).chain(own).collect();
    entries.sort_by_key(|entry| (area(entry.id), entry.id));
    entries
}

fn area(id: &str) -> &str {
    id.split('/').next().unwrap_or(id)
}

pub fn list(json: Option<&Path>, markdown: Option<&Path>) -> Result<Status, UsageError> {
    let entries = entries();
    if let Some(path) = json {
        files::write(path, &(serde_json::to_string_pretty(&entries).expect("entries are plain data") + "\n"))?;
    }
    if let Some(path) = markdown {
        files::write(path, &page(&entries))?;
    }
    if json.or(markdown).is_none() {
        let (ruled, mut text) = (entries.iter().filter(|entry| entry.testable), String::new());
        for entry in ruled.clone() {
            let _ = writeln!(text, "{:<50} {:<8} {}", entry.id, entry.level, entry.span);
        }
        let (count, rest) = (ruled.count(), entries.iter().filter(|entry| !entry.testable).count());
        let _ = writeln!(
            text,
            "\n{count} rules; `mcp-assay explain RULE` says more. --json also lists the {rest} requirements that have none."
        );
        console::print(&text)?;
    }
    Ok(Status::Passed)
}

pub fn explain(id: &str) -> Result<Status, UsageError> {
    let entries = entries();
    let Some(entry) = entries.iter().find(|entry| entry.id == id) else {
        let ids = || entries.iter().map(|entry| entry.id);
        let nearest =
            ids().filter(|it| it.contains(id)).min_by_key(|it| it.len()).or_else(|| suggest::nearest(id, ids()));
        let advice = nearest.map_or("`mcp-assay rules` lists them".to_owned(), |it| format!("did you mean {it}?"));
        return Err(UsageError(format!("there is no rule {id:?}; {advice}")));
    };
    let mut text = format!("\x1b[1m{id}\x1b[0m\n\n{}\n\n", entry.requirement);
    let span = entry.span.to_string();
    let rows = [
        ("level", entry.level),
        ("revisions", &span),
        ("transport", entry.transport.unwrap_or_default()),
        ("judged", entry.how),
        ("no rule", entry.reason),
        ("spec", &entry.spec),
    ];
    for (label, value) in rows.into_iter().filter(|(_, value)| !value.is_empty()) {
        let _ = writeln!(text, "{label:>10}: {value}");
    }
    console::print(&text)?;
    Ok(Status::Passed)
}

fn page(entries: &[Entry]) -> String {
    let ruled = entries.iter().filter(|entry| entry.testable).count();
    let mut text = format!(
        "# Requirements\n\n<!-- Made by `mcp-assay rules --markdown docs/requirements.md`. -->\n\n\
         {ruled} of these {} have a rule, which bears the same id. The list is model-labelled from the specification, \
         which is the authority. IMPLIED follows from its text without a keyword; ADVICE is ours.\n",
        entries.len()
    );
    let cell = |text: &str| text.replace('|', "\\|").replace('*', "\\*").replace('<', "&lt;");
    for group in entries.chunk_by(|a, b| area(a.id) == area(b.id)) {
        let _ = write!(
            text,
            "\n## {}\n\n| Id | Level | Revisions | Requirement | How it is judged |\n|---|---|---|---|---|\n",
            area(group[0].id)
        );
        for entry in group {
            let id = if entry.spec.is_empty() {
                format!("`{}`", entry.id)
            } else {
                format!("[`{}`]({})", entry.id, entry.spec)
            };
            let judged = if entry.testable { cell(entry.how) } else { format!("**No rule.** {}", cell(entry.reason)) };
            let _ =
                writeln!(text, "| {id} | {} | {} | {} | {judged} |", entry.level, entry.span, cell(entry.requirement));
        }
    }
    text
}
