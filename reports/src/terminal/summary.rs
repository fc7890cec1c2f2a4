//! What follows the findings: what was tested, what was not, and the conclusion.

use super::screen::{BOLD, DIM, PLAIN, Screen, style_of};
use crate::digest::{self, Headline, Status, Tally};
use crate::model::{Report, Run};
use crate::phrase;

/// Unless verbose, the summary stays short enough to leave the last failure on screen.
const REASONS_SHOWN: usize = 5;
const TOOLS_SHOWN: usize = 6;

pub fn summary(screen: &mut Screen, report: &Report, verbose: bool) {
    runs(screen, &report.runs);
    revisions(screen, report);
    not_exercised(screen, &report.runs, verbose);
    tools_left_alone(screen, &report.runs, verbose);
    screen.list("Notes", &digest::notes(&report.runs));
}

pub fn conclusion(screen: &mut Screen, report: &Report) {
    let headline = Headline::new(report);
    screen.gap();
    screen.put(style_of(headline.status()), headline.word);
    screen.put(PLAIN, &format!(": {}", headline.detail));
    screen.put(DIM, &format!(" ({})", phrase::effort(report))).end_line();
}

fn runs(screen: &mut Screen, runs: &[Run]) {
    for (target, runs) in digest::group_by(runs, |run| &run.target) {
        screen.gap();
        screen.put(BOLD, &phrase::server(runs[0]));
        if runs[0].server() != target {
            screen.put(DIM, &format!("  {}", phrase::first_chars(target, 120)));
        }
        screen.end_line();
        for run in runs {
            screen.put(PLAIN, &format!("  {}  {:<5}  ", run.revision, run.transport));
            let tally = Tally::new(&run.results);
            let applicable = tally.present().filter(|(status, _)| *status != Status::NotApplicable);
            for (index, (status, number)) in applicable.enumerate() {
                screen.put(DIM, if index == 0 { "" } else { ", " });
                screen.put(style_of(status), &status.counted(number));
            }
            screen.end_line();
        }
    }
}

fn revisions(screen: &mut Screen, report: &Report) {
    let tables = digest::revision_tables(report);
    let named = tables.len() > 1 || digest::is_fleet(&report.runs);
    for (target, offers) in tables {
        screen.heading(&if named { format!("Revisions of {target}") } else { "Revisions".into() });
        for offer in offers {
            let style = if offer.accepted { PLAIN } else { DIM };
            screen.put(style, &format!("  {}  ", offer.revision));
            screen.prose(14, style, &digest::answer(offer));
        }
    }
}

fn not_exercised(screen: &mut Screen, runs: &[Run], verbose: bool) {
    let groups = digest::not_exercised(runs);
    if groups.is_empty() {
        return;
    }
    let fits = verbose || groups.len() <= REASONS_SHOWN + 1;
    let (shown, hidden) = groups.split_at(if fits { groups.len() } else { REASONS_SHOWN });
    let row = |screen: &mut Screen, rules: usize, style, reason: &str| {
        let noun = if rules == 1 { "rule" } else { "rules" };
        screen.put(PLAIN, &format!("{rules:>5} {noun:<5}  ")).prose(13, style, reason);
    };
    screen.heading("Not exercised in any run");
    for group in shown {
        row(screen, group.names.len(), PLAIN, group.reason);
        if verbose {
            screen.put(PLAIN, &" ".repeat(13));
            screen.prose(13, DIM, &phrase::list(&group.names, usize::MAX));
        }
    }
    if !hidden.is_empty() {
        let rules = hidden.iter().map(|group| group.names.len()).sum();
        row(screen, rules, DIM, &format!("{} other reasons; --verbose lists them", hidden.len()));
    }
}

fn tools_left_alone(screen: &mut Screen, runs: &[Run], verbose: bool) {
    let groups = digest::tools_left_alone(runs);
    if groups.is_empty() {
        return;
    }
    screen.gap();
    screen.put(BOLD, "Tools left alone");
    screen.put(DIM, "  if one is safe to call, pass --allow-tool NAME").end_line();
    for group in groups {
        screen.bullet(&group.describe(if verbose { usize::MAX } else { TOOLS_SHOWN }));
    }
}
