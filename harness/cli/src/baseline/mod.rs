//! Baselines: known findings are excused, and a fixed one or lost coverage fails the run.

mod coverage;
mod file;

use std::{hash::Hasher, path::Path};

pub use file::Baseline;
use file::{Entry, Place};
use mcp_assay_reports::{Outcome, Report, RuleResult, Run};

use crate::{
    error::UsageError,
    files,
    options::Options,
    own_rules::{self, EXPECTATION_RULE, REPLY_RULE},
    settings::any_matches,
};

const STALE_RULE: &str = "baseline/stale";

/// Judges the report by the baseline, having updated that first if asked to. Returns what to tell
/// the user about the file.
pub fn apply(report: &mut Report, options: &Options) -> Result<Option<String>, UsageError> {
    let Some((mut baseline, path)) = Baseline::load(options)? else { return Ok(None) };
    let cut_short: Vec<_> = report.errors.iter().map(|error| error.target.clone()).collect();
    let gate = Gate { options, path, command: report.command.clone(), cut_short };
    let message = options.update_baseline.then(|| gate.update(&mut baseline, report)).transpose()?;
    for run in &mut report.runs {
        gate.excuse(&baseline, run);
        if gate.is_whole(run) {
            gate.report_stale(&baseline, run);
            coverage::compare(&gate, &baseline, run);
        }
    }
    coverage::compare_revisions(&gate, &baseline, report);
    Ok(message)
}

impl Baseline {
    /// Whether this file is the saved case of a fuzz finding that is excused.
    pub fn holds_case(&self, path: &Path) -> bool {
        digest_of_steps(path).is_some_and(|steps| self.entries.iter().any(|entry| entry.steps == steps))
    }
}

/// Leaves out a case's name and comments, which may change while its input does not.
fn digest_of_steps(path: &Path) -> Option<String> {
    let mut hasher = fnv::FnvHasher::default();
    for case in files::read_cases(path).ok()? {
        hasher.write(&serde_json::to_vec(&case.steps).ok()?);
    }
    Some(format!("{:016x}", hasher.finish()))
}

fn saved_case(result: &RuleResult) -> &str {
    result.finding.as_ref().map_or("", |finding| &finding.case)
}

struct Gate<'a> {
    options: &'a Options,
    path: &'a Path,
    command: String,
    /// The targets that were not tested to the end.
    cut_short: Vec<String>,
}

impl Gate<'_> {
    fn is_whole(&self, run: &Run) -> bool {
        !self.cut_short.contains(&run.target)
    }

    /// Whether the entry stands for this finding, whatever their outcomes.
    fn is_about(&self, entry: &Entry, run: &Run, result: &RuleResult) -> bool {
        let is_same_input = || match (entry.steps.as_str(), saved_case(result)) {
            // One known crash must not hide the next.
            ("", case) => result.area() != "robustness" || (case.is_empty() && entry.command == self.command),
            (_, "") => false,
            (steps, case) => digest_of_steps(Path::new(case)).is_some_and(|it| it == steps),
        };
        result.outcome <= Outcome::Warn
            && (&entry.rule, &entry.subject) == (&result.rule, &result.subject)
            && entry.place() == Place::of(run, self.options)
            && is_same_input()
    }

    fn excuse(&self, baseline: &Baseline, run: &mut Run) {
        for index in 0..run.results.len() {
            let result = &run.results[index];
            let entry =
                baseline.entries.iter().find(|it| self.is_about(it, run, result) && it.outcome <= result.outcome);
            if let Some(entry) = entry {
                run.results[index].finding.get_or_insert_default().excused = Some(entry.reason.clone());
            }
        }
    }

    /// Whether this run tried what had shown the entry's finding, and did not see it.
    fn is_gone(&self, entry: &Entry, run: &Run) -> bool {
        if entry.flaky
            || entry.place() != Place::of(run, self.options)
            || run.results.iter().any(|result| self.is_about(entry, run, result))
        {
            return false;
        }
        let mut results = run.results.iter().filter(|result| result.rule == entry.rule);
        if !entry.left_alone && self.is_withheld(&entry.subject, run) {
            false
        } else if !entry.steps.is_empty() {
            let is_its_case = |path: &String| digest_of_steps(Path::new(path)).is_some_and(|it| it == entry.steps);
            results.next().is_some() && run.replayed.iter().any(is_its_case)
        } else if [EXPECTATION_RULE, REPLY_RULE].contains(&entry.rule.as_str()) {
            results.any(|result| result.subject == entry.subject && result.outcome == Outcome::Pass)
        } else {
            // Only the suite sends the same traffic each time.
            self.command == "check" && entry.command == "check" && results.any(|it| it.outcome.was_exercised())
        }
    }

    /// Whether the safety options kept this run from using the subject.
    fn is_withheld(&self, subject: &str, run: &Run) -> bool {
        match subject.split_once(' ') {
            Some(("tool", name)) => {
                any_matches(&self.options.deny_tool, name) || run.tools_left_alone.iter().any(|tool| tool.name == name)
            }
            None if subject == "tools/call" => run.tools_called.is_empty() && !run.tools_left_alone.is_empty(),
            Some(("prompt", name)) => any_matches(&self.options.deny_prompt, name),
            Some(("resource", uri)) => any_matches(&self.options.deny_resource, uri),
            _ => false,
        }
    }

    fn report_stale(&self, baseline: &Baseline, run: &mut Run) {
        let stale: Vec<_> = baseline.entries.iter().filter(|entry| self.is_gone(entry, run)).collect();
        for entry in stale {
            let subject = [entry.rule.as_str(), &entry.subject].join(" ").trim_end().to_owned();
            if entry.outcome == Outcome::Fail {
                let requirement = own_rules::requirement_of(STALE_RULE);
                let expected = format!("the failure that {} records", self.path.display());
                let actual = "it is gone; run again with --update-baseline to drop its entry".to_owned();
                run.results.push(RuleResult::failure(STALE_RULE, subject, requirement, expected, actual));
            } else {
                run.notes.push(format!("the baseline's warning {subject} is gone; --update-baseline drops it"));
            }
        }
    }

    fn update(&self, baseline: &mut Baseline, report: &Report) -> Result<String, UsageError> {
        let is_usable = |run: &&Run| self.is_whole(run) && run.results.iter().any(|it| it.outcome.was_exercised());
        let runs: Vec<_> = report.runs.iter().filter(is_usable).collect();
        if runs.is_empty() {
            return Ok(format!("{} was left as it is, since the run did not finish", self.path.display()));
        }
        let (mut added, mut dropped) = (0, 0);
        for run in runs {
            let kept: Vec<_> = baseline.entries.iter().filter(|it| !self.is_gone(it, run)).cloned().collect();
            dropped += baseline.entries.len() - kept.len();
            baseline.entries = kept;
            for result in run.results.iter().filter(|result| result.outcome <= Outcome::Warn) {
                if let Some(known) = baseline.entries.iter_mut().find(|it| self.is_about(it, run, result)) {
                    known.outcome = if known.flaky { known.outcome.min(result.outcome) } else { result.outcome };
                } else if let Some(entry) = self.entry(run, result).filter(|it| self.is_about(it, run, result)) {
                    baseline.entries.push(entry);
                    added += 1;
                }
            }
            coverage::record(self, baseline, run);
        }
        coverage::forget_revisions(self, baseline, report);
        files::write(self.path, &baseline.text())?;
        Ok(format!("{}: {added} added, {dropped} dropped, {} in all", self.path.display(), baseline.entries.len()))
    }

    fn entry(&self, run: &Run, result: &RuleResult) -> Option<Entry> {
        let (place, case) = (Place::of(run, self.options), saved_case(result));
        let (revision, transport) = place.parsed()?;
        Some(Entry {
            server: place.server.to_owned(),
            rule: result.rule.clone(),
            subject: result.subject.clone(),
            revision,
            transport,
            outcome: result.outcome,
            command: self.command.clone(),
            case: case.to_owned(),
            steps: if case.is_empty() { String::new() } else { digest_of_steps(Path::new(case))? },
            left_alone: self.is_withheld(&result.subject, run),
            flaky: false,
            reason: String::new(),
        })
    }
}
