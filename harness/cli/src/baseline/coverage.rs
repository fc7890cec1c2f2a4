//! Keeps a green run from testing less than the baseline did.

use std::collections::BTreeSet;

use mcp_assay_reports::{Outcome, Report, RuleResult, Run, list};

use super::{
    Gate,
    file::{Baseline, Coverage, Place},
};
use crate::{options::Options, own_rules, pinned};

const COVERAGE_RULE: &str = "baseline/coverage";
const NAMED: usize = 5;

fn denied(options: &Options) -> BTreeSet<String> {
    [&options.deny_tool, &options.deny_resource, &options.deny_prompt].into_iter().flatten().cloned().collect()
}

fn loss(subject: String, expected: String, cause: &str) -> RuleResult {
    let requirement = own_rules::requirement_of(COVERAGE_RULE);
    let actual = format!("{cause}. Undo that or, if it is meant, run again with --update-baseline");
    RuleResult::failure(COVERAGE_RULE, subject, requirement, expected, actual)
}

/// Whether a tool may have gone uncalled for a limit of ours, and not for a change in the server.
fn was_passed_over(name: &str, run: &Run) -> bool {
    let is_sampled = run.sampled.iter().any(|it| it == "tool");
    (run.cut_short || is_sampled) && run.tools_left_alone.iter().all(|tool| tool.name != name)
}

pub fn record(gate: &Gate, baseline: &mut Baseline, run: &Run) {
    let place = Place::of(run, gate.options);
    let Some((revision, transport)) = place.parsed().filter(|_| gate.command == "check") else { return };
    let earlier = baseline.coverage.extract_if(.., |it| it.place() == place).last();
    let (mut rules, mut tools) = earlier.map(|it| (it.rules, it.tools)).unwrap_or_default();
    // What was not tried keeps its place: under --only, or in a run that was cut short.
    rules.retain(|rule| match run.results.iter().find(|result| result.rule == *rule) {
        Some(result) => run.cut_short && result.outcome == Outcome::NotExercised,
        None => !gate.options.only.is_empty(),
    });
    tools.retain(|name| was_passed_over(name, run));
    tools.extend(run.tools_called.iter().cloned());
    rules.extend(run.results.iter().filter(|it| it.outcome.was_exercised()).map(|it| it.rule.clone()));
    baseline.coverage.push(Coverage {
        server: place.server.to_owned(),
        revision,
        transport,
        denied: denied(gate.options),
        tools,
        rules,
    });
}

/// Some rules are exercised only when the timing allows, so a loss fails the run only if it has a cause.
pub fn compare(gate: &Gate, baseline: &Baseline, run: &mut Run) {
    let recorded = baseline.coverage.iter().find(|it| it.place() == Place::of(run, gate.options));
    let Some(recorded) = recorded.filter(|_| gate.command == "check") else { return };
    let is_narrowed = !denied(gate.options).is_subset(&recorded.denied);
    let uncalled = recorded.tools.iter().filter(|name| !run.tools_called.contains(name) && !was_passed_over(name, run));
    let uncalled = uncalled.map(|name| match run.tools_left_alone.iter().find(|tool| tool.name == *name) {
        Some(tool) => format!("{name} ({})", tool.reason),
        None => name.clone(),
    });
    let uncalled = list(uncalled.collect::<Vec<_>>(), NAMED);
    let mut causes = std::collections::BTreeMap::<_, Vec<_>>::new();
    for result in run.results.iter().filter(|it| !it.outcome.was_exercised() && recorded.rules.contains(&it.rule)) {
        let cause = match result.outcome {
            _ if is_narrowed => None,
            Outcome::NotApplicable => result.lacks_a_feature().then(|| result.reason.clone()),
            _ => (!uncalled.is_empty()).then(|| format!("these tools are no longer called: {uncalled}")),
        };
        causes.entry(cause).or_default().push(result.rule.clone());
    }
    if causes.is_empty() && !uncalled.is_empty() {
        run.notes.push(format!("called for the baseline, but not now: {uncalled}"));
    }
    for (cause, rules) in causes {
        let (count, rules) = (rules.len(), list(rules, NAMED));
        match cause {
            Some(cause) => run.results.push(loss(
                cause.split(':').next().unwrap_or_default().into(),
                format!("{count} more exercised: {rules}"),
                &cause,
            )),
            None => run.notes.push(format!("exercised for the baseline, but not now: {rules}")),
        }
    }
}

/// The index of a run on the server that this coverage was recorded for.
fn run_of_its_server(gate: &Gate, recorded: &Coverage, report: &Report) -> Option<usize> {
    let is_its_server = |run: &Run| {
        Place { revision: recorded.revision.as_str(), ..Place::of(run, gate.options) } == recorded.place()
            && gate.is_finished(run)
    };
    report.runs.iter().position(is_its_server).filter(|_| gate.command == "check")
}

pub fn compare_revisions(gate: &Gate, baseline: &Baseline, report: &mut Report) {
    for recorded in &baseline.coverage {
        let Some(index) = run_of_its_server(gate, recorded, report) else { continue };
        let target = report.runs[index].target.clone();
        if let Some(offer) = pinned::refusal(report, &target, recorded.revision) {
            let cause = format!("the server no longer speaks {}: {}", offer.revision, offer.detail);
            let result = loss(format!("revision {}", offer.revision), "a run at that revision".to_owned(), &cause);
            report.runs[index].results.push(result);
        }
        let error = pinned::unreached(report, &target, recorded.revision);
        report.errors.extend(error);
    }
}

pub fn forget_revisions(gate: &Gate, baseline: &mut Baseline, report: &Report) {
    baseline.coverage.retain(|recorded| {
        let run = run_of_its_server(gate, recorded, report).map(|index| &report.runs[index]);
        run.is_none_or(|run| pinned::refusal(report, &run.target, recorded.revision).is_none())
    });
}
