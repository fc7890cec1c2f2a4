//! The report for a person at a terminal.

mod finding;
mod screen;
mod summary;

use screen::{BOLD, DIM, PLAIN, Screen, style_of};

use crate::digest::{self, RuleIssues, Status};
use crate::model::{Report, TargetError};
use crate::phrase;

/// The report with ANSI styles; print it through something that strips them for a pipe.
///
/// The worst findings come last, so that they stay on screen. `verbose` shows advice and every
/// subject in full, and names the excused findings and the rules that were not exercised.
pub fn terminal(report: &Report, verbose: bool) -> String {
    let mut screen = Screen::styled();
    let only_errors = report.runs.is_empty() && !report.errors.is_empty();
    if !only_errors {
        findings(&mut screen, report, verbose);
        summary::summary(&mut screen, report, verbose);
    }
    let named = report.errors.len() > 1
        || report
            .runs
            .iter()
            .any(|run| report.errors.iter().any(|error| error.target != run.target));
    for target_error in &report.errors {
        error(&mut screen, target_error, named);
    }
    if !only_errors {
        summary::conclusion(&mut screen, report);
    }
    screen.finish()
}

fn findings(screen: &mut Screen, report: &Report, verbose: bool) {
    let fleet = digest::is_fleet(&report.runs);
    let mut rules = digest::rule_issues(digest::entries(&report.runs));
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
        let reason = issue.first.finding.excused.as_deref().unwrap_or_default();
        let parts = [heading.as_str(), &issue.first.result.subject, reason];
        screen.put(DIM, &phrase::join(&parts, ": ")).end_line();
    }
}

fn error(screen: &mut Screen, error: &TargetError, named: bool) {
    let mut lines = error.message.lines();
    let target = if named { error.target.as_str() } else { "" };
    let cause = phrase::join(&[target, lines.next().unwrap_or_default()], ": ");
    screen.gap();
    screen.put(style_of(Status::Fail), "error").put(BOLD, &format!(": {cause}")).end_line();
    for detail in lines {
        screen.put(PLAIN, &format!("  {detail}")).end_line();
    }
}
