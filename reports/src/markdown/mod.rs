//! GitHub-flavoured Markdown, for a job summary or a comment.

mod document;

use document::{Document, inline};

use crate::compare::Comparison;
use crate::digest::{self, Headline, Skipped, Status, Tally};
use crate::model::{Report, Run, TargetError};
use crate::phrase;
use crate::terminal::finding_text;

/// Of a larger fleet, the table shows the worst runs, to leave room for the findings.
const RUNS_SHOWN: usize = 500;

/// The report with its worst news first, cut to fit GitHub's 1 MiB for a job summary.
pub fn markdown(report: &Report) -> String {
    let headline = Headline::new(report);
    let mut document = Document::default();
    document.block(&format!("## mcp-assay: {}", headline.word));
    document.block(&format!("{} ({})", headline.detail, phrase::effort(report)));
    errors(&mut document, &report.errors);
    runs(&mut document, &report.runs);
    findings(&mut document, &report.runs, digest::is_fleet(&report.runs));

    for (target, offers) in digest::revision_tables(report) {
        let answers = offers.iter().map(|it| inline(&format!("{} {}", it.revision, digest::answer(it))));
        document.list(&format!("Revisions of {}", inline(target)), answers);
    }
    let gap = |gap: &Skipped| format!("{}: {}", phrase::count(gap.names.len(), "rule"), inline(gap.reason));
    document.list("Not exercised in any run", digest::not_exercised(&report.runs).iter().map(gap));
    let tools = digest::tools_left_alone(&report.runs);
    document.list("Tools left alone", tools.iter().map(|group| inline(&group.describe(20))));
    if !tools.is_empty() {
        document.block("If one is safe to call, pass `--allow-tool NAME`.");
    }
    document.list("Notes", digest::notes(&report.runs).iter().map(|note| inline(note)));
    document.finish()
}

impl Comparison {
    pub fn markdown(&self) -> String {
        let mut document = Document::default();
        document.block(&format!("## mcp-assay: {}", self.word()));
        document.block(&self.detail());
        errors(&mut document, &self.errors);
        findings(&mut document, &self.broke, self.is_fleet);
        for (heading, items) in self.lists() {
            document.list(heading, items.iter().map(|item| inline(item)));
        }
        document.finish()
    }
}

fn errors(document: &mut Document, errors: &[TargetError]) {
    for error in errors {
        document.block(&phrase::join(&["### Could not test", &inline(&error.target)], " "));
        document.code(&error.message);
    }
}

fn runs(document: &mut Document, runs: &[Run]) {
    if runs.is_empty() {
        return;
    }
    let mut tallies: Vec<_> = runs.iter().map(|run| (run, Tally::new(&run.results))).collect();
    tallies.sort_by_key(|(_, tally)| tally.worst());
    let columns = Status::ALL.into_iter().filter(|status| *status != Status::NotApplicable);
    let columns: Vec<_> = columns.filter(|it| tallies.iter().any(|(_, tally)| tally.of(*it) > 0)).collect();
    let row = |first: [String; 3], cell: &dyn Fn(Status) -> String| {
        let cells: Vec<_> = first.into_iter().chain(columns.iter().copied().map(cell)).collect();
        format!("| {} |", cells.join(" | "))
    };
    let head = [
        row(["server", "revision", "transport"].map(Into::into), &|status| status.name().into()),
        row(["---"; 3].map(Into::into), &|_| "--:".into()),
    ];
    let body = tallies.iter().take(RUNS_SHOWN).map(|(run, tally)| {
        let names = [&phrase::server(run), &run.revision, &run.transport].map(|it| inline(it));
        row(names, &|status| tally.of(status).to_string())
    });
    document.lines(head.into_iter().chain(body));
    if runs.len() > RUNS_SHOWN {
        document.block(&format!("These are the worst {RUNS_SHOWN} of {} runs.", runs.len()));
    }
}

fn findings(document: &mut Document, runs: &[Run], fleet: bool) {
    let rules = digest::rule_issues(digest::entries(runs));
    for rule in rules.iter().filter(|rule| rule.status <= Status::Warn) {
        let first = rule.lead.first;
        let name = match first.spec_link() {
            Some(link) => format!("[{}]({link})", inline(rule.rule)),
            None => inline(rule.rule),
        };
        let title = phrase::join(&[&name, &inline(&first.result.subject)], ": ");
        document.block(&format!("### {} {title}", rule.status.name()));
        document.code(&finding_text(&rule.lead, &rule.also(fleet), fleet));
    }
    let advice = rules.iter().filter(|rule| rule.status == Status::Advice);
    document.list("Advice", advice.map(|it| inline(&format!("{}: {}", it.rule, it.brief()))));
}
