//! Counting results.

use std::collections::{HashMap, HashSet};

use crate::model::{Outcome, RuleResult, Run};
use crate::phrase::count;

/// An outcome as it is shown, where a baseline has the last word. Ordered worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Status {
    Fail,
    Warn,
    Advice,
    Excused,
    Pass,
    NotExercised,
    NotApplicable,
}

impl Status {
    pub const ALL: [Self; 7] =
        [Self::Fail, Self::Warn, Self::Advice, Self::Excused, Self::Pass, Self::NotExercised, Self::NotApplicable];

    pub fn of(result: &RuleResult) -> Self {
        match result.outcome {
            _ if result.is_excused() => Self::Excused,
            Outcome::Fail => Self::Fail,
            Outcome::Warn => Self::Warn,
            Outcome::Advice => Self::Advice,
            Outcome::Pass => Self::Pass,
            Outcome::NotExercised => Self::NotExercised,
            Outcome::NotApplicable => Self::NotApplicable,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Fail => "fail",
            Self::Warn => "warn",
            Self::Advice => "advice",
            Self::Excused => "excused",
            Self::Pass => "pass",
            Self::NotExercised => "not exercised",
            Self::NotApplicable => "not applicable",
        }
    }

    /// The name without spaces.
    pub fn slug(self) -> &'static str {
        match self {
            Self::NotExercised => Outcome::NotExercised.name(),
            Self::NotApplicable => Outcome::NotApplicable.name(),
            _ => self.name(),
        }
    }

    /// `2 failures`, `140 passed`.
    pub fn counted(self, number: usize) -> String {
        match self {
            Self::Fail => count(number, "failure"),
            Self::Warn => count(number, "warning"),
            Self::Pass => format!("{number} passed"),
            _ => format!("{number} {}", self.name()),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally([usize; Status::ALL.len()]);

impl Tally {
    pub fn new<'a>(results: impl IntoIterator<Item = &'a RuleResult>) -> Self {
        results.into_iter().map(Status::of).collect()
    }

    /// Counts a finding once however many revisions show it, and any other rule once.
    pub fn distinct(runs: &[Run]) -> Self {
        let mut findings = HashSet::new();
        let mut rules = HashMap::new();
        for run in runs {
            for result in &run.results {
                let status = Status::of(result);
                if result.outcome.is_finding() {
                    findings.insert((status, &run.target, &result.rule, &result.subject));
                }
                let worst = rules.entry(&result.rule).or_insert(status);
                *worst = status.min(*worst);
            }
        }
        let quiet = rules.into_values().filter(|status| *status >= Status::Pass);
        findings.into_iter().map(|(status, ..)| status).chain(quiet).collect()
    }

    pub fn of(&self, status: Status) -> usize {
        self.0[status as usize]
    }

    /// The statuses that occur, worst first, with their numbers.
    pub fn present(&self) -> impl Iterator<Item = (Status, usize)> {
        Status::ALL.into_iter().zip(self.0).filter(|(_, number)| *number > 0)
    }

    pub fn worst(&self) -> Status {
        self.present().next().map_or(Status::NotExercised, |(status, _)| status)
    }

    /// What was exercised and is not the worst, in words.
    pub fn lesser(&self) -> Vec<String> {
        let lesser = self.present().skip(1).filter(|(status, _)| *status <= Status::Pass);
        lesser.map(|(status, number)| status.counted(number)).collect()
    }

    /// The findings in words, worst first.
    pub fn findings(&self) -> Vec<String> {
        let findings = self.present().filter(|(status, _)| *status < Status::Pass);
        findings.map(|(status, number)| status.counted(number)).collect()
    }
}

impl FromIterator<Status> for Tally {
    fn from_iter<I: IntoIterator<Item = Status>>(statuses: I) -> Self {
        let mut tally = Self::default();
        for status in statuses {
            tally.0[status as usize] += 1;
        }
        tally
    }
}
