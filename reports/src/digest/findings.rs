//! Findings, with their repeats folded together.

use std::sync::LazyLock;

use indexmap::IndexSet;

use super::{Status, group_by, places};
use crate::model::{Finding, OTHER_SUBJECTS, RuleResult, Run};
use crate::phrase;

/// One finding in one run.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub run: &'a Run,
    pub result: &'a RuleResult,
    pub finding: &'a Finding,
}

impl<'a> Entry<'a> {
    pub fn new(run: &'a Run, result: &'a RuleResult) -> Self {
        // The format lets a report give an outcome without details.
        static BLANK: LazyLock<Finding> = LazyLock::new(Finding::default);
        Self { run, result, finding: result.finding.as_ref().unwrap_or(&BLANK) }
    }

    pub fn status(&self) -> Status {
        Status::of(self.result)
    }

    /// `rule: subject`.
    pub fn title(&self) -> String {
        phrase::join(&[&self.result.rule, &self.result.subject], ": ")
    }

    /// What happened, in the fewest words that the finding has.
    pub fn gist(&self) -> &'a str {
        let Finding { actual, requirement, .. } = self.finding;
        [actual, requirement].into_iter().find(|it| !it.is_empty()).unwrap_or(&self.result.rule)
    }

    /// The baseline's reason, if it gives one.
    pub fn excuse(&self) -> &'a str {
        self.finding.excused.as_deref().unwrap_or_default()
    }

    /// The link to the specification, if it is one that a page may follow.
    pub fn spec_link(&self) -> Option<&'a str> {
        let is_safe = |it: char| it.is_ascii_alphanumeric() || "-._~:/?#=%".contains(it);
        let link = self.finding.spec.as_str();
        (link.starts_with("https://") && link.chars().all(is_safe)).then_some(link)
    }

    /// The requirement under its level, then expected and actual.
    pub fn facts(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let Finding { level, requirement, expected, actual, .. } = self.finding;
        [(level.as_str(), requirement), ("expected", expected), ("actual", actual)]
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(label, text)| (label, text.as_str()))
    }
}

/// Every finding of these runs, excused or not.
pub fn entries(runs: &[Run]) -> impl Iterator<Item = Entry<'_>> {
    runs.iter().flat_map(|run| {
        let findings = run.results.iter().filter(|result| result.outcome.is_finding());
        findings.map(move |result| Entry::new(run, result))
    })
}

/// The same rule, subject and behaviour, in one run or several.
pub struct Issue<'a> {
    pub first: Entry<'a>,
    pub entries: Vec<Entry<'a>>,
}

impl<'a> Issue<'a> {
    /// `entries` is not empty.
    pub fn new(entries: Vec<Entry<'a>>) -> Self {
        Self { first: entries[0], entries }
    }

    pub fn places(&self, fleet: bool) -> String {
        places(self.entries.iter().map(|entry| entry.run), fleet)
    }

    /// `3 times, in 2025-11-25 over stdio`.
    pub fn seen(&self, fleet: bool) -> String {
        let counts = self.entries.iter().map(|entry| entry.finding.count.max(1));
        match counts.fold(0, u64::saturating_add) {
            times if times == self.entries.len() as u64 => format!("in {}", self.places(fleet)),
            times => format!("{times} times, in {}", self.places(fleet)),
        }
    }
}

/// Worst first, then by rule.
fn issues<'a>(entries: impl IntoIterator<Item = Entry<'a>>) -> Vec<Issue<'a>> {
    let groups =
        group_by(entries, |entry| (entry.status(), &entry.result.rule, &entry.result.subject, &entry.finding.actual));
    let mut issues: Vec<_> = groups.into_values().map(Issue::new).collect();
    issues.sort_by_key(|issue| {
        (issue.first.status(), &issue.first.result.rule, issue.first.result.subject == OTHER_SUBJECTS)
    });
    issues
}

/// The issues of one rule that have one status: one to show in full, and the rest.
pub struct RuleIssues<'a> {
    pub status: Status,
    pub rule: &'a str,
    pub lead: Issue<'a>,
    pub others: Vec<Issue<'a>>,
}

impl<'a> RuleIssues<'a> {
    pub fn all(&self) -> impl Iterator<Item = &Issue<'a>> {
        std::iter::once(&self.lead).chain(&self.others)
    }

    pub fn runs(&self) -> impl Iterator<Item = &'a Run> {
        self.all().flat_map(|issue| &issue.entries).map(|entry| entry.run)
    }

    /// The subjects of the other issues; for a repeat of the lead's subject, its runs too.
    pub fn also(&self, fleet: bool) -> String {
        let names = self.others.iter().map(|issue| {
            let subject = phrase::first_chars(&issue.first.result.subject, 60);
            if subject.is_empty() || issue.first.result.subject == self.lead.first.result.subject {
                phrase::join(&[&subject, &issue.places(fleet)], " in ")
            } else {
                subject
            }
        });
        phrase::list(names.collect::<IndexSet<_>>(), 6)
    }

    /// The lead's subject and gist, and how many more there are.
    pub fn brief(&self) -> String {
        let first = self.lead.first;
        let gist = phrase::first_chars(&phrase::join(&[&first.result.subject, first.gist()], ": "), 160);
        let subjects = self.others.iter().map(|issue| &issue.first.result.subject);
        let rest = self.others.iter().find(|issue| issue.first.result.subject == OTHER_SUBJECTS);
        let unnamed = rest.map_or(0, |issue| issue.first.finding.count.saturating_sub(1));
        match unnamed
            .saturating_add(subjects.filter(|it| **it != first.result.subject).collect::<IndexSet<_>>().len() as u64)
        {
            0 => gist,
            more => format!("{gist} (and {more} more)"),
        }
    }
}

/// Worst first, then by rule.
pub fn rule_issues<'a>(entries: impl IntoIterator<Item = Entry<'a>>) -> Vec<RuleIssues<'a>> {
    group_by(issues(entries), |issue| (issue.first.status(), issue.first.result.rule.as_str()))
        .into_iter()
        .map(|((status, rule), mut others)| {
            let lead = others.remove(0);
            RuleIssues { status, rule, lead, others }
        })
        .collect()
}
