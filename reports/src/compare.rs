//! What changed between two reports.

use std::collections::{HashMap, HashSet};

use crate::digest::{self, Status, Tally};
use crate::model::{Outcome, Report, RuleResult, Run, TargetError};
use crate::phrase;

/// Each list holds runs, cut down to the results that changed in that way.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comparison {
    /// Findings that are new or worse, and not excused.
    pub broke: Vec<Run>,
    /// Old findings that are gone although their rule was exercised again.
    pub fixed: Vec<Run>,
    /// Old results whose rule is no longer exercised.
    pub lost: Vec<Run>,
    /// Old runs that the new report lacks.
    pub missing: Vec<Run>,
    /// Errors that only the new report has.
    pub errors: Vec<TargetError>,
    /// Some of `lost` has another cause than timing.
    has_narrowed: bool,
    pub(crate) strict: bool,
    pub(crate) is_fleet: bool,
}

/// Compares findings by rule and subject, between runs of the same server, revision and transport.
pub fn compare(old: &Report, new: &Report) -> Comparison {
    let is_fleet = digest::is_fleet(&old.runs) || digest::is_fleet(&new.runs);
    let mut comparison = Comparison { strict: new.strict, is_fleet, ..Comparison::default() };
    let (earlier, missing) = pair(&old.runs, &new.runs, is_fleet);
    for (old, new) in earlier.into_iter().zip(&new.runs) {
        comparison.add(old.unwrap_or(&Run::default()), new);
    }
    comparison.missing = missing.into_iter().cloned().collect();
    comparison.errors = digest::errors(new);
    comparison.errors.retain(|error| old.errors.iter().all(|known| known.target != error.target));
    comparison
}

/// The old run for each new one, and the old runs left over. A target may change between reports (a
/// port, a pinned version), so a server is also recognised by its name, or by being the only one.
fn pair<'a>(old: &'a [Run], new: &[Run], is_fleet: bool) -> (Vec<Option<&'a Run>>, Vec<&'a Run>) {
    type Likeness<'a> = &'a dyn Fn(&Run, &Run) -> bool;
    let likenesses: [Likeness; 3] = [&|a, b| a.target == b.target, &|a, b| a.server() == b.server(), &|_, _| !is_fleet];
    let mut unpaired: Vec<_> = old.iter().collect();
    let mut earlier = vec![None; new.len()];
    for is_alike in likenesses {
        for (slot, new) in earlier.iter_mut().zip(new).filter(|(slot, _)| slot.is_none()) {
            let position = unpaired
                .iter()
                .position(|old| old.revision == new.revision && old.transport == new.transport && is_alike(old, new));
            *slot = position.map(|position| unpaired.remove(position));
        }
    }
    (earlier, unpaired)
}

/// The worst outcome of each rule and subject that has a finding.
fn findings(run: &Run) -> HashMap<(&str, &str), Outcome> {
    let mut worst = HashMap::new();
    for result in run.results.iter().filter(|result| result.outcome.is_finding()) {
        let outcome = worst.entry(key(result)).or_insert(result.outcome);
        *outcome = result.outcome.min(*outcome);
    }
    worst
}

fn key(result: &RuleResult) -> (&str, &str) {
    (&result.rule, &result.subject)
}

fn select(runs: &mut Vec<Run>, run: &Run, keep: impl Fn(&RuleResult) -> bool) {
    if run.results.iter().any(&keep) {
        let mut run = run.clone();
        run.results.retain(keep);
        runs.push(run);
    }
}

impl Comparison {
    fn add(&mut self, old: &Run, new: &Run) {
        let (before, after) = (findings(old), findings(new));
        let exercised = new.results.iter().filter(|result| result.outcome.was_exercised());
        let exercised: HashSet<_> = exercised.map(|result| &result.rule).collect();
        select(&mut self.broke, new, |result| {
            let was = before.get(&key(result)).unwrap_or(&Outcome::Pass);
            result.outcome < *was && !result.is_excused()
        });
        select(&mut self.fixed, old, |result| {
            let is_gone = result.outcome.is_finding() && !after.contains_key(&key(result));
            is_gone && exercised.contains(&result.rule)
        });
        let is_lost = |result: &RuleResult| result.outcome.was_exercised() && !exercised.contains(&result.rule);
        select(&mut self.lost, old, is_lost);
        // Some rules are exercised only when the timing allows.
        let calls_less = old.tools_called.iter().any(|name| !new.tools_called.contains(name));
        let has_a_cause = |was: &RuleResult| {
            let now = new.results.iter().find(|it| it.rule == was.rule);
            calls_less || was.outcome.is_finding() || now.is_none_or(RuleResult::lacks_a_feature)
        };
        self.has_narrowed |= old.results.iter().any(|result| is_lost(result) && has_a_cause(result));
    }

    /// Whether a new finding fails the run, or less was tested than before.
    pub fn regressed(&self) -> bool {
        let mut broke = self.broke.iter().flat_map(|run| &run.results);
        broke.any(|result| result.fails(self.strict))
            || self.has_narrowed
            || !(self.missing.is_empty() && self.errors.is_empty())
    }

    pub(crate) fn word(&self) -> &'static str {
        if self.regressed() { "Regressed" } else { "No regression" }
    }

    /// Such as `1 failure new, 2 fixed`.
    pub(crate) fn detail(&self) -> String {
        let mut parts = Vec::new();
        for (label, runs) in [("new", &self.broke), ("fixed", &self.fixed)] {
            let findings = Tally::distinct(runs).findings();
            if !findings.is_empty() {
                parts.push(format!("{} {label}", phrase::list(findings, Status::ALL.len())));
            }
        }
        let lost: HashSet<_> = self.lost.iter().flat_map(|run| &run.results).map(|it| &it.rule).collect();
        let losses = [
            (lost.len(), "rule", "no longer exercised"),
            (self.missing.len(), "run", "missing"),
            (self.errors.len(), "error", "new"),
        ];
        for (number, noun, change) in losses.into_iter().filter(|(number, ..)| *number > 0) {
            parts.push(format!("{} {change}", phrase::count(number, noun)));
        }
        if parts.is_empty() { "nothing changed".to_owned() } else { parts.join(", ") }
    }

    /// The changes that take a line each, under their headings.
    pub(crate) fn lists(&self) -> [(&'static str, Vec<String>); 3] {
        let fixed = digest::rule_issues(digest::entries(&self.fixed))
            .into_iter()
            .map(|rule| format!("{}: {}, in {}", rule.rule, rule.brief(), digest::places(rule.runs(), self.is_fleet)));
        let lost = self.lost.iter().map(|run| {
            let rules = digest::group_by(&run.results, |result| &result.rule).into_keys();
            format!("{}: {}", phrase::run(run), phrase::list(rules, 10))
        });
        [
            ("Fixed", fixed.collect()),
            ("No longer exercised", lost.collect()),
            ("Missing runs", self.missing.iter().map(phrase::run).collect()),
        ]
    }
}
