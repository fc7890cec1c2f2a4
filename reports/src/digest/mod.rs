//! A report, grouped and counted the way that people read it. Every renderer starts from here.

mod findings;
mod matrix;
mod profile;
mod tally;

use std::hash::Hash;

use indexmap::{IndexMap, IndexSet};

pub use findings::{Entry, Issue, RuleIssues, entries, rule_issues};
pub use matrix::Matrix;
pub use tally::{Status, Tally};

use crate::model::{Conclusion, Offer, Outcome, Report, Run, TargetError};
use crate::phrase;

const NOTHING_EXERCISED: &str = "no rule was exercised";

/// Groups in the order that their keys first appear.
pub fn group_by<K: Hash + Eq, T>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> IndexMap<K, Vec<T>> {
    let mut groups = IndexMap::<K, Vec<T>>::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups
}

/// Whether the runs are of several servers, so that a finding has to name its own.
pub fn is_fleet(runs: &[Run]) -> bool {
    runs.iter().any(|run| run.target != runs[0].target)
}

/// Rules or tools that were passed over for one reason.
pub struct Skipped<'a> {
    pub reason: &'a str,
    pub names: IndexSet<&'a str>,
}

impl Skipped<'_> {
    /// The reason, then up to `limit` names.
    pub fn describe(&self, limit: usize) -> String {
        format!("{}: {}", self.reason, phrase::list(&self.names, limit))
    }
}

/// The rules that no run of their server exercised, commonest reason first.
pub fn not_exercised(runs: &[Run]) -> Vec<Skipped<'_>> {
    let mut gaps = Vec::new();
    for runs in group_by(runs, |run| &run.target).values() {
        let results = || runs.iter().flat_map(|run| &run.results);
        let mut settled: IndexSet<_> = results().filter(|it| it.outcome.was_exercised()).map(|it| &it.rule).collect();
        for result in results().filter(|result| result.outcome == Outcome::NotExercised) {
            if settled.insert(&result.rule) {
                gaps.push((result.reason.as_str(), result.rule.as_str()));
            }
        }
    }
    by_reason(gaps)
}

pub fn tools_left_alone(runs: &[Run]) -> Vec<Skipped<'_>> {
    let tools = runs.iter().flat_map(|run| &run.tools_left_alone);
    by_reason(tools.map(|tool| (tool.reason.as_str(), tool.name.as_str())).collect())
}

fn by_reason<'a>(pairs: Vec<(&'a str, &'a str)>) -> Vec<Skipped<'a>> {
    let mut groups: Vec<_> = group_by(pairs, |(reason, _)| *reason)
        .into_iter()
        .map(|(reason, pairs)| Skipped {
            reason: if reason.is_empty() { "no reason given" } else { reason },
            names: pairs.into_iter().map(|(_, name)| name).collect(),
        })
        .collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.names.len()));
    groups
}

/// Each note once, naming its runs unless it holds for all.
pub fn notes(runs: &[Run]) -> Vec<String> {
    let fleet = is_fleet(runs);
    let noted = runs.iter().flat_map(|run| run.notes.iter().map(move |note| (note, run)));
    let describe = |(note, noted): (&String, Vec<(_, &Run)>)| {
        if noted.len() >= runs.len() {
            return note.clone();
        }
        format!("{note} ({})", places(noted.iter().map(|(_, run)| *run), fleet))
    };
    group_by(noted, |(note, _)| *note).into_iter().map(describe).collect()
}

/// `2025-11-25 and 2026-07-28 over stdio`, after the server's name in a fleet.
pub fn places<'a>(runs: impl IntoIterator<Item = &'a Run>, fleet: bool) -> String {
    let groups = group_by(runs, |run| (&run.target, &run.transport));
    let places = groups.values().map(|runs| {
        let revisions: IndexSet<_> = runs.iter().map(|run| &run.revision).collect();
        let wire = format!("{} over {}", phrase::list(revisions, usize::MAX), runs[0].transport);
        if fleet { format!("{} ({wire})", phrase::server(runs[0])) } else { wire }
    });
    phrase::list(places, 4)
}

/// The offers to each target that got more than the default two, one for each era.
pub fn revision_tables(report: &Report) -> IndexMap<&str, Vec<&Offer>> {
    let mut tables = group_by(&report.revisions, |offer| offer.target.as_str());
    tables.retain(|_, offers| offers.len() > 2);
    tables
}

pub fn answer(offer: &Offer) -> String {
    let word = match (offer.accepted, offer.unreached) {
        (true, _) => "accepted",
        (_, true) => "not reached",
        _ => "refused",
    };
    phrase::join(&[word, &offer.detail], ": ")
}

/// The report's errors, and one more if nothing was tested and none says why: formats that have no
/// conclusion of their own would show such a run as green.
pub fn errors(report: &Report) -> Vec<TargetError> {
    if report.errors.is_empty() && report.conclusion() == Conclusion::CouldNotTest {
        return vec![TargetError { target: String::new(), message: NOTHING_EXERCISED.to_owned() }];
    }
    report.errors.clone()
}

/// The conclusion in words.
pub struct Headline {
    pub conclusion: Conclusion,
    pub word: &'static str,
    /// Such as `2 failures, 1 warning, 140 rules passed`.
    pub detail: String,
    /// Distinct findings, and rules that passed wherever they were exercised.
    pub tally: Tally,
}

impl Headline {
    pub fn new(report: &Report) -> Self {
        let conclusion = report.conclusion();
        let tally = Tally::distinct(&report.runs);
        let mut parts = tally.findings();
        if report.strict && tally.of(Status::Fail) == 0 && conclusion == Conclusion::Findings {
            parts[0].push_str(" under --strict");
        }
        if tally.of(Status::Pass) > 0 {
            parts.push(format!("{} passed", phrase::count(tally.of(Status::Pass), "rule")));
        }
        if parts.is_empty() {
            parts.push(NOTHING_EXERCISED.to_owned());
        }
        if !report.errors.is_empty() {
            parts.push(phrase::count(report.errors.len(), "error"));
        }
        let word = match conclusion {
            Conclusion::Passed => "Passed",
            Conclusion::Findings => "Failed",
            Conclusion::CouldNotTest => "Could not test",
        };
        Self { conclusion, word, detail: parts.join(", "), tally }
    }

    /// The status whose colour the conclusion takes.
    pub fn status(&self) -> Status {
        match self.conclusion {
            Conclusion::Passed => Status::Pass,
            Conclusion::Findings => Status::Fail,
            Conclusion::CouldNotTest => Status::Warn,
        }
    }
}
