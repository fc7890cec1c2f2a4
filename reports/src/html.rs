//! One self-contained page. It is all rendered here, so that all but its filters works without
//! scripts.

use std::fmt;

use askama::Template;
use askama::filters::{Escaper, Html};
use indexmap::{IndexMap, IndexSet};

use crate::Profile;
use crate::digest::{self, Entry, Headline, Matrix, RuleIssues, Status, Tally};
use crate::hosts::{self, HostGrid};
use crate::model::{Excerpt, Report, RuleResult, Run};
use crate::phrase;
use crate::text::{MarkedText, plain};

/// The matrix of servers by revision and transport, and behind each cell its areas, rules and wire
/// transcripts. The page loads nothing from elsewhere.
pub fn html(report: &Report) -> String {
    let page = Page {
        report,
        headline: Headline::new(report),
        matrix: Matrix::new(&report.runs),
        tallies: report.runs.iter().map(|run| Tally::new(&run.results)).collect(),
    };
    page.to_string() + "\n"
}

/// The escaper of every template value: markup, and also what would hide or reorder text.
#[derive(Clone, Copy)]
pub(crate) struct PlainHtml;

impl Escaper for PlainHtml {
    fn write_escaped_str<W: fmt::Write>(&self, destination: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(destination, &plain(text))
    }
}

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    report: &'a Report,
    headline: Headline,
    matrix: Matrix<'a>,
    /// One for each run.
    tallies: Vec<Tally>,
}

/// One area of one run.
struct Area<'a> {
    name: &'a str,
    tally: Tally,
    findings: Vec<Entry<'a>>,
    /// The other results, by status and reason.
    others: IndexMap<(Status, &'a str), Vec<&'a RuleResult>>,
}

impl<'a> Page<'a> {
    fn rules(&self) -> Vec<RuleIssues<'a>> {
        digest::rule_issues(digest::entries(&self.report.runs))
    }

    /// The runs that have this rule's findings, by index.
    fn runs_with(&self, rule: &RuleIssues<'a>) -> IndexMap<usize, &'a Run> {
        rule.runs().filter_map(|run| Some((self.report.runs.element_offset(run)?, run))).collect()
    }

    /// What the filters match a row by: its statuses, then the rules of its findings.
    fn row_keys(&self, cells: &[Option<usize>]) -> (String, String) {
        let (mut statuses, mut rules) = (IndexSet::new(), IndexSet::new());
        for &index in cells.iter().flatten() {
            statuses.extend(self.tallies[index].present().map(|(status, _)| status.slug()));
            let entries = digest::entries(&self.report.runs[index..=index]);
            rules.extend(entries.map(|entry| entry.result.rule.as_str()));
        }
        (Vec::from_iter(statuses).join(" "), Vec::from_iter(rules).join(" "))
    }

    /// Worst first.
    fn areas(run: &'a Run) -> Vec<Area<'a>> {
        let area = |(name, mut results): (_, Vec<&'a RuleResult>)| {
            results.sort_by_key(|result| Status::of(result));
            let (findings, others): (Vec<&RuleResult>, Vec<_>) =
                results.iter().partition(|result| result.outcome.is_finding());
            Area {
                name,
                tally: Tally::new(results),
                findings: findings.into_iter().map(|result| Entry::new(run, result)).collect(),
                others: digest::group_by(others, |it| (Status::of(it), it.reason.as_str())),
            }
        };
        let groups = digest::group_by(&run.results, |result| result.area());
        let mut areas: Vec<_> = groups.into_iter().map(area).collect();
        areas.sort_by_key(|area| (area.tally.worst(), area.name));
        areas
    }

    fn tools_left_alone(run: &'a Run) -> Vec<String> {
        let groups = digest::tools_left_alone(std::slice::from_ref(run));
        groups.iter().map(|group| group.describe(usize::MAX)).collect()
    }

    /// The text before the mark, within it and after it.
    fn pieces(excerpt: &Excerpt) -> (String, Option<String>, String) {
        match MarkedText::new(excerpt) {
            MarkedText { text, mark: None } => (text, None, String::new()),
            MarkedText { text, mark: Some(mark) } => {
                (text[..mark.start].into(), Some(text[mark.clone()].into()), text[mark.end..].into())
            }
        }
    }
}
