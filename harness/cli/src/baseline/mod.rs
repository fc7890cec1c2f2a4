//! Baselines: known findings are excused, and a fixed one or lost coverage fails the run.

mod coverage;
mod file;

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    hash::Hasher,
    path::Path,
};

pub use file::Baseline;
use file::{Entry, Place};
use mcp_assay_reports::{OTHER_SUBJECTS, Outcome, Report, RuleResult, Run};

use crate::{
    error::UsageError,
    files,
    options::Options,
    own_rules::{self, EXPECTATION_RULE, REPLY_RULE},
    selection::any_matches,
};

const STALE_RULE: &str = "baseline/stale";

/// Judges the report by the baseline, having updated that first if asked to. Returns what to tell
/// the user about the file.
pub fn apply(report: &mut Report, options: &Options) -> Result<Option<String>, UsageError> {
    let Some((mut baseline, path)) = Baseline::load(options)? else { return Ok(None) };
    let unfinished: Vec<_> = report.errors.iter().map(|error| error.target.clone()).collect();
    let gate = Gate { options, path, command: report.command.clone(), unfinished, digests: RefCell::default() };
    let message = options.update_baseline.then(|| gate.update(&mut baseline, report)).transpose()?;
    for run in &mut report.runs {
        let matches = gate.matches(&baseline, run);
        gate.excuse(&baseline, &matches, run);
        if gate.is_finished(run) {
            gate.report_stale(&baseline, &matches, run);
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

/// How many findings a result stands for, if it is that of all subjects past a rule's limit.
fn count_of_others(result: &RuleResult) -> Option<u64> {
    Some(result.finding.as_ref().filter(|_| result.subject == OTHER_SUBJECTS)?.count)
}

fn is_sampled(noun: &str, run: &Run) -> bool {
    run.sampled.iter().any(|it| it == noun)
}

fn is_unsampled_tool(subject: &str, run: &Run) -> bool {
    let name = subject.strip_prefix("tool ").filter(|_| is_sampled("tool", run));
    name.is_some_and(|name| run.tools_called.iter().all(|it| it != name))
}

/// A report names the tools that were called, but not the other things that were used.
fn may_be_unsampled(subject: &str, run: &Run) -> bool {
    match subject.split_once(' ') {
        Some(("prompt", _)) => is_sampled("prompt", run),
        Some(("resource", _)) => is_sampled("resource", run) || is_sampled("template", run),
        _ => is_unsampled_tool(subject, run),
    }
}

/// An entry and a finding that it stands for, whatever their outcomes, by their indexes.
struct Match {
    entry: usize,
    result: usize,
}

struct Gate<'a> {
    options: &'a Options,
    path: &'a Path,
    command: String,
    /// The targets that have an error.
    unfinished: Vec<String>,
    /// Of saved cases, by path.
    digests: RefCell<HashMap<String, Option<String>>>,
}

impl Gate<'_> {
    fn is_finished(&self, run: &Run) -> bool {
        !self.unfinished.contains(&run.target)
    }

    fn digest(&self, case: &str) -> Option<String> {
        self.digests.borrow_mut().entry(case.to_owned()).or_insert_with(|| digest_of_steps(Path::new(case))).clone()
    }

    fn is_same_input(&self, entry: &Entry, result: &RuleResult) -> bool {
        match (entry.steps.as_str(), saved_case(result)) {
            // One known crash must not hide the next.
            ("", case) => result.area() != "robustness" || (case.is_empty() && entry.command == self.command),
            (_, "") => false,
            (steps, case) => self.digest(case).is_some_and(|it| it == steps),
        }
    }

    fn matches(&self, baseline: &Baseline, run: &Run) -> Vec<Match> {
        let (place, mut known) = (Place::of(run, self.options), HashMap::<_, Vec<_>>::new());
        for (index, entry) in baseline.entries.iter().enumerate().filter(|(_, it)| it.place() == place) {
            known.entry((&entry.rule, &entry.subject)).or_default().push(index);
        }
        let mut matches = Vec::new();
        for (result, found) in run.results.iter().enumerate().filter(|(_, it)| it.outcome <= Outcome::Warn) {
            let alike = known.get(&(&found.rule, &found.subject)).into_iter().flatten().copied();
            let same = alike.filter(|entry| self.is_same_input(&baseline.entries[*entry], found));
            matches.extend(same.map(|entry| Match { entry, result }));
        }
        matches
    }

    fn excuse(&self, baseline: &Baseline, matches: &[Match], run: &mut Run) {
        for pair in matches {
            let (entry, result) = (&baseline.entries[pair.entry], &mut run.results[pair.result]);
            // Another command's traffic gives another count.
            let recorded = entry.count.filter(|_| entry.command == self.command && !entry.flaky);
            if let Some((now, recorded)) = count_of_others(result).zip(recorded).filter(|(now, then)| now > then) {
                run.notes.push(format!("{} has {now} {OTHER_SUBJECTS}, and the baseline holds {recorded}", entry.rule));
            } else if entry.outcome <= result.outcome {
                result.finding.get_or_insert_default().excused.get_or_insert_with(|| entry.reason.clone());
            }
        }
    }

    /// The indexes of the entries whose findings this run tried for, and did not see.
    fn gone(&self, baseline: &Baseline, matches: &[Match], run: &Run) -> Vec<usize> {
        let (place, seen) = (Place::of(run, self.options), HashSet::<_>::from_iter(matches.iter().map(|it| it.entry)));
        let unseen =
            baseline.entries.iter().enumerate().filter(|(index, it)| it.place() == place && !seen.contains(index));
        unseen.filter(|(_, entry)| self.was_tried(entry, run)).map(|(index, _)| index).collect()
    }

    /// Whether this run would have shown the entry's finding.
    fn was_tried(&self, entry: &Entry, run: &Run) -> bool {
        let mut results = run.results.iter().filter(|result| result.rule == entry.rule);
        let may_be_among_others = results.clone().any(|result| result.subject == OTHER_SUBJECTS);
        let is_unused = || self.is_withheld(&entry.subject, run) || may_be_unsampled(&entry.subject, run);
        if entry.flaky || run.cut_short || may_be_among_others || (!entry.left_alone && is_unused()) {
            false
        } else if !entry.steps.is_empty() {
            let is_its_case = |path: &String| self.digest(path).is_some_and(|it| it == entry.steps);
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

    fn report_stale(&self, baseline: &Baseline, matches: &[Match], run: &mut Run) {
        for index in self.gone(baseline, matches, run) {
            let entry = &baseline.entries[index];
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
        let is_usable = |run: &&Run| self.is_finished(run) && run.results.iter().any(|it| it.outcome.was_exercised());
        let runs: Vec<_> = report.runs.iter().filter(is_usable).collect();
        if runs.is_empty() {
            return Ok(format!("{} was left as it is, since the run did not finish", self.path.display()));
        }
        let (mut added, mut dropped) = (0, 0);
        for run in runs {
            let matches = self.matches(baseline, run);
            let (gone, new) = (self.gone(baseline, &matches, run), self.new_entries(&matches, run));
            for pair in matches {
                let (known, result) = (&mut baseline.entries[pair.entry], &run.results[pair.result]);
                let may_be_worse = known.flaky || run.cut_short;
                known.outcome = if may_be_worse { known.outcome.min(result.outcome) } else { result.outcome };
                if known.command == self.command {
                    known.count = count_of_others(result).max(known.count.filter(|_| may_be_worse));
                }
            }
            (added, dropped) = (added + new.len(), dropped + gone.len());
            // From the last, so that the other indexes hold. The file is sorted when it is written.
            gone.into_iter().rev().for_each(|index| drop(baseline.entries.swap_remove(index)));
            baseline.entries.extend(new);
            coverage::record(self, baseline, run);
        }
        coverage::forget_revisions(self, baseline, report);
        files::write(self.path, &baseline.text())?;
        Ok(format!("{}: {added} added, {dropped} dropped, {} in all", self.path.display(), baseline.entries.len()))
    }

    fn new_entries(&self, matches: &[Match], run: &Run) -> Vec<Entry> {
        let known = HashSet::<_>::from_iter(matches.iter().map(|it| it.result));
        let new =
            run.results.iter().enumerate().filter(|(index, it)| it.outcome <= Outcome::Warn && !known.contains(index));
        let mut entries: Vec<_> = new.filter_map(|(_, result)| self.entry(run, result)).collect();
        entries.sort_by_cached_key(|it| (it.rule.clone(), it.subject.clone(), it.steps.clone(), it.outcome));
        entries.dedup_by(|a, b| (&a.rule, &a.subject, &a.steps) == (&b.rule, &b.subject, &b.steps));
        entries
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
            steps: if case.is_empty() { String::new() } else { self.digest(case)? },
            count: count_of_others(result),
            left_alone: self.is_withheld(&result.subject, run) || is_unsampled_tool(&result.subject, run),
            flaky: false,
            reason: String::new(),
        })
    }
}
