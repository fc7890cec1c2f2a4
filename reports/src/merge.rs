//! Joining the reports of several servers, commands or shards.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexSet;

use crate::digest::group_by;
use crate::model::{FORMAT, Report, RuleResult, Run, TargetError};
use crate::phrase;

/// One report that holds them all. Runs of the same target, revision and transport become one, and
/// a shard that is missing becomes an error. It is strict if any of them was.
pub fn merge(reports: Vec<Report>) -> Report {
    let distinct = |member: fn(&Report) -> &str| {
        let values: IndexSet<_> = reports.iter().map(member).collect();
        phrase::join(&Vec::from_iter(values), ", ")
    };
    let mut merged = Report {
        format: FORMAT,
        tool_version: distinct(|report| &report.tool_version),
        command: distinct(|report| &report.command),
        errors: missing_shards(&reports),
        ..Report::default()
    };
    let mut runs = Vec::new();
    for report in reports {
        merged.strict |= report.strict;
        merged.duration_ms = merged.duration_ms.saturating_add(report.duration_ms);
        add_new(&mut merged.revisions, report.revisions);
        add_new(&mut merged.errors, report.errors);
        runs.extend(report.runs);
        for profile in report.profiles {
            let is_new = merged.profiles.iter().all(|known| known.target != profile.target);
            merged.profiles.extend(is_new.then_some(profile));
        }
    }
    let identity = |run: &Run| [&run.target, &run.server_name, &run.revision, &run.transport].map(String::clone);
    let groups = group_by(runs, identity).into_values();
    merged.runs = groups.filter_map(|runs| runs.into_iter().reduce(merge_runs)).collect();
    merged
}

fn missing_shards(reports: &[Report]) -> Vec<TargetError> {
    const NAMED: usize = 100;
    let shards = reports.iter().filter_map(|report| Some((&report.command, report.shard?)));
    let jobs = group_by(shards, |(command, shard)| (*command, shard.count));
    let mut errors = Vec::new();
    for ((command, count), shards) in jobs {
        let present: BTreeSet<_> = shards.iter().map(|(_, shard)| shard.index).collect();
        let missing = (1..=count).filter(|index| !present.contains(index)).take(NAMED);
        errors.extend(missing.map(|index| TargetError {
            target: phrase::join(&[command, &format!("shard {index} of {count}")], " "),
            message: format!("shard {index} of {count} is missing; see whether its job finished"),
        }));
    }
    errors
}

fn add_new<T: PartialEq>(items: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !items.contains(&item) {
            items.push(item);
        }
    }
}

fn merge_runs(mut run: Run, other: Run) -> Run {
    run.messages_sent = run.messages_sent.saturating_add(other.messages_sent);
    add_new(&mut run.notes, other.notes);
    run.cut_short |= other.cut_short;
    add_new(&mut run.sampled, other.sampled);
    add_new(&mut run.replayed, other.replayed);
    add_new(&mut run.tools_called, other.tools_called);
    add_new(&mut run.tools_left_alone, other.tools_left_alone);
    run.tools_left_alone.retain(|tool| !run.tools_called.contains(&tool.name));
    run.results.extend(other.results);
    run.results = merge_results(run.results);
    run
}

/// Every distinct finding stays; a rule that has none keeps its most telling result.
fn merge_results(mut results: Vec<RuleResult>) -> Vec<RuleResult> {
    let mut worst = HashMap::new();
    for result in &results {
        let outcome = worst.entry(result.rule.clone()).or_insert(result.outcome);
        *outcome = result.outcome.min(*outcome);
    }
    results.retain(|result| {
        result.outcome.is_finding() || !result.subject.is_empty() || result.outcome == worst[&result.rule]
    });

    let identity = |result: &RuleResult| {
        let actual = result.finding.as_ref().map(|finding| (finding.actual.clone(), finding.case.clone()));
        (result.rule.clone(), result.outcome, result.subject.clone(), actual, result.is_excused())
    };
    let add_counts = |mut kept: RuleResult, repeat: RuleResult| {
        if let (Some(kept), Some(repeat)) = (&mut kept.finding, repeat.finding) {
            kept.count = kept.count.saturating_add(repeat.count);
        }
        kept
    };
    let groups = group_by(results, identity).into_values();
    groups.filter_map(|repeats| repeats.into_iter().reduce(add_counts)).collect()
}
