//! Counts what the rules said, and keeps one piece of evidence for each finding.

use std::collections::BTreeMap;

use mcp_assay_reports::{Excerpt, Finding, OTHER_SUBJECTS, Outcome, RuleResult};
use mcp_assay_spec::Revision;

use crate::{
    Secrets,
    event::Transport,
    excerpt::shorten,
    ledger::Ledger,
    rules::{Breach, Rule},
};

/// Past this, a rule's further subjects count as one.
pub const MAX_SUBJECTS: usize = 200;
pub const MAX_PHRASE: usize = 240;

#[derive(Clone, Default)]
pub struct Tally {
    held: Vec<bool>,
    /// By the rule's index, then by subject.
    findings: BTreeMap<usize, BTreeMap<String, (Outcome, Finding)>>,
}

pub fn finding(rule: &Rule, breach: &Breach, secrets: &Secrets, evidence: Vec<Excerpt>) -> Finding {
    Finding {
        level: rule.level.as_str().to_owned(),
        requirement: rule.requirement.to_owned(),
        expected: shorten(&secrets.mask(&breach.expected), MAX_PHRASE),
        actual: shorten(&secrets.mask(&breach.actual), MAX_PHRASE),
        evidence,
        ..Finding::default()
    }
}

impl Tally {
    pub fn held(&mut self, rule: usize) {
        self.held.resize(self.held.len().max(rule + 1), false);
        self.held[rule] = true;
    }

    pub fn reached(&self, rule: usize) -> bool {
        self.held.get(rule) == Some(&true) || self.findings.contains_key(&rule)
    }

    pub fn has(&self, rule: usize, subject: &str) -> bool {
        self.findings.get(&rule).is_some_and(|subjects| subjects.contains_key(&shorten(subject, MAX_PHRASE)))
    }

    pub fn broken(&mut self, rule: usize, subject: &str, outcome: Outcome, finding: impl FnOnce() -> Finding) {
        self.add(rule, shorten(subject, MAX_PHRASE), outcome, 1, finding);
    }

    pub fn absorb(&mut self, other: Self) {
        other.held.iter().enumerate().filter(|(_, held)| **held).for_each(|(rule, _)| self.held(rule));
        for (rule, subjects) in other.findings {
            for (subject, (outcome, finding)) in subjects {
                self.add(rule, subject, outcome, finding.count, || finding);
            }
        }
    }

    pub fn finding_count(&self) -> usize {
        self.findings.values().map(BTreeMap::len).sum()
    }

    fn add(&mut self, rule: usize, subject: String, outcome: Outcome, count: u64, finding: impl FnOnce() -> Finding) {
        let subjects = self.findings.entry(rule).or_default();
        let has_room = subjects.len() < MAX_SUBJECTS || subjects.contains_key(&subject);
        let subject = if has_room { subject } else { OTHER_SUBJECTS.to_owned() };
        let (worst, kept) = subjects.entry(subject).or_insert_with(|| (Outcome::Pass, Finding::default()));
        let count = kept.count + count;
        if outcome < *worst {
            (*worst, *kept) = (outcome, finding());
        }
        kept.count = count;
    }

    pub fn results(
        &self,
        index: usize,
        rule: &Rule,
        ledger: &Ledger,
        revision: Revision,
        transport: Transport,
    ) -> Vec<RuleResult> {
        let result = |outcome, subject: &str, reason, finding| RuleResult {
            rule: rule.id.to_owned(),
            outcome,
            subject: subject.to_owned(),
            reason,
            finding,
        };
        let found = self.findings.get(&index).filter(|_| rule.covers(revision, transport));
        if let Some(subjects) = found {
            let linked = |finding: &Finding| Finding { spec: rule.spec_link(revision), ..finding.clone() };
            let results = subjects.iter();
            return results
                .map(|(subject, (it, finding))| result(*it, subject, String::new(), Some(linked(finding))))
                .collect();
        }
        let held = self.held.get(index) == Some(&true) && rule.covers(revision, transport);
        let (outcome, reason) = match rule.inapplicable(ledger, revision, transport) {
            _ if held => (Outcome::Pass, String::new()),
            Some(reason) => (Outcome::NotApplicable, reason),
            None => (Outcome::NotExercised, rule.need.hint.to_owned()),
        };
        vec![result(outcome, "", reason, None)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_subject_is_recognised() {
        let (mut tally, subject) = (Tally::default(), "x".repeat(2 * MAX_PHRASE));
        tally.broken(0, &subject, Outcome::Fail, Finding::default);
        assert!(tally.has(0, &subject));
    }
}
