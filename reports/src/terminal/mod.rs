//! The report for a person at a terminal.

mod comparison;
mod finding;
mod screen;
mod summary;
mod vetting;

pub use finding::finding_text;
use screen::{BOLD, DIM, PLAIN, Screen, style_of};

use crate::digest::{self, RuleIssues, Status};
use crate::model::{Report, TargetError};
use crate::{INSPECT, hosts, phrase};

/// The report with ANSI styles; print it through something that strips them for a pipe.
///
/// The worst findings come last, so that they stay on screen. `verbose` shows advice and every
/// subject in full, and names the excused findings and the rules that were not exercised.
pub fn terminal(report: &Report, verbose: bool) -> String {
    let mut screen = Screen::styled();
    let only_errors = report.runs.is_empty() && !report.errors.is_empty();
    if !only_errors {
        let is_inspection = report.command == INSPECT;
        report.profiles.iter().filter(|_| is_inspection).for_each(|it| vetting::profile(&mut screen, report, it));
        vetting::hosts(&mut screen, report, is_inspection, verbose);
        let mut rules = digest::rule_issues(digest::entries(&report.runs));
        // The grid has shown these.
        rules.retain(|rule| rule.status != Status::Advice || rule.lead.first.result.area() != hosts::AREA);
        findings(&mut screen, rules, digest::is_fleet(&report.runs), verbose);
        if is_inspection {
            screen.list("Notes", &digest::notes(&report.runs));
            screen.gap();
            screen.put(DIM, "No tool was called, so no result was vetted; `check` and `judge` do that.").end_line();
        } else {
            summary::summary(&mut screen, report, verbose);
        }
    }
    let named = report.errors.len() > 1
        || report.runs.iter().any(|run| report.errors.iter().any(|error| error.target != run.target));
    for target_error in &report.errors {
        error(&mut screen, target_error, named);
    }
    if !only_errors {
        summary::conclusion(&mut screen, report);
    }
    screen.finish()
}

fn findings(screen: &mut Screen, mut rules: Vec<RuleIssues>, fleet: bool, verbose: bool) {
    rules.sort_by_key(|rule| std::cmp::Reverse(rule.status));
    for rule in &rules {
        match (rule.status, verbose) {
            (Status::Excused, false) => {}
            (Status::Excused, true) => excused(screen, rule),
            (Status::Advice, false) => {
                screen.put(style_of(rule.status), &format!("advice[{}]", rule.rule));
                screen.put(PLAIN, &format!(": {}", rule.brief())).end_line();
            }
            (_, false) => finding::finding(screen, &rule.lead, &rule.also(fleet), fleet),
            (_, true) => rule.all().for_each(|issue| finding::finding(screen, issue, "", fleet)),
        }
    }
}

fn excused(screen: &mut Screen, rule: &RuleIssues) {
    for issue in rule.all() {
        let heading = format!("excused[{}]", rule.rule);
        let parts = [heading.as_str(), &issue.first.result.subject, issue.first.excuse()];
        screen.put(DIM, &phrase::join(&parts, ": ")).end_line();
    }
}

fn error(screen: &mut Screen, error: &TargetError, named: bool) {
    let target = if named { error.target.as_str() } else { "" };
    let cause = phrase::join(&[target, error.cause()], ": ");
    screen.gap();
    screen.put(style_of(Status::Fail), "error").put(BOLD, &format!(": {cause}")).end_line();
    for detail in error.message.lines().skip(1) {
        screen.put(PLAIN, &format!("  {detail}")).end_line();
    }
}
