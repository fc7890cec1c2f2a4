//! What hosts are reported to reject, and what that means for a server.

use indexmap::IndexMap;

use crate::digest::{self, Entry, Status};
use crate::model::{OTHER_SUBJECTS, Report, Run};
use crate::phrase;

pub const HOSTS: [&str; 6] = ["claude", "vscode", "cursor", "codex", "gemini", "openai"];
pub(crate) const AREA: &str = "hosts";
pub(crate) const CAVEAT: &str = "from public reports; no host was run";
const FIRST_STATELESS_REVISION: &str = "2026-07-28";

/// A public report that a host rejects what a rule looks for.
#[derive(Clone, Copy)]
pub struct HostReport {
    pub rule: &'static str,
    pub host: &'static str,
    pub date: &'static str,
    pub effect: &'static str,
    pub source: &'static str,
}

pub fn host_reports() -> impl Iterator<Item = HostReport> {
    include_str!("../hosts.tsv").lines().skip(1).map(|row| {
        let [rule, host, date, effect, source] = Vec::from_iter(row.split('\t')).try_into().expect("five columns");
        HostReport { rule, host, date, effect, source }
    })
}

pub(crate) struct HostGrid<'a> {
    pub run: &'a Run,
    /// Which clients can connect at all.
    pub eras: String,
    pub rows: Vec<HostRow<'a>>,
}

pub(crate) struct HostRow<'a> {
    pub rule: &'a str,
    pub status: Status,
    /// By [`HOSTS`].
    pub cells: [Option<HostReport>; HOSTS.len()],
    /// One for each tool.
    pub findings: Vec<Entry<'a>>,
}

impl<'a> HostGrid<'a> {
    /// One for each server whose tools were judged.
    pub fn all(report: &'a Report) -> Vec<Self> {
        let judged = |run: &&Run| run.results.iter().any(|it| it.area() == AREA && it.outcome.was_exercised());
        let servers = digest::group_by(report.runs.iter().filter(judged), |run| &run.target).into_values();
        servers.map(|runs| Self { run: runs[0], eras: eras(report, &runs[0].target), rows: rows(&runs) }).collect()
    }
}

impl HostRow<'_> {
    pub fn tools(&self) -> String {
        let count = |it: &Entry| if it.result.subject == OTHER_SUBJECTS { it.finding.count as usize } else { 1 };
        phrase::count(self.findings.iter().map(count).fold(0, usize::saturating_add), "tool")
    }

    /// The way to write it that every host takes.
    pub fn remedy(&self) -> &str {
        &self.findings[0].finding.expected
    }
}

fn rows<'a>(runs: &[&'a Run]) -> Vec<HostRow<'a>> {
    let entries = runs.iter().flat_map(|run| digest::entries(std::slice::from_ref(*run)));
    let entries = entries.filter(|entry| entry.result.area() == AREA && !entry.result.is_excused());
    let row = |(rule, entries): (&'a str, Vec<Entry<'a>>)| HostRow {
        rule,
        status: entries[0].status(),
        cells: HOSTS.map(|host| host_reports().find(|it| it.rule == rule && it.host == host)),
        findings: IndexMap::<_, _>::from_iter(entries.into_iter().map(|it| (&it.result.subject, it)))
            .sorted_by(|a, _, b, _| (*a == OTHER_SUBJECTS).cmp(&(*b == OTHER_SUBJECTS)))
            .map(|(_, entry)| entry)
            .collect(),
    };
    digest::group_by(entries, |entry| entry.result.rule.as_str()).into_iter().map(row).collect()
}

pub(crate) fn eras(report: &Report, target: &str) -> String {
    let era = |(is_stateless, clients): (bool, &str)| {
        let offers = report.revisions.iter().filter(|it| it.target == target);
        let offers: Vec<_> =
            offers.filter(|it| (it.revision.as_str() >= FIRST_STATELESS_REVISION) == is_stateless).collect();
        let accepted = phrase::list(offers.iter().filter(|it| it.accepted).map(|it| &it.revision), usize::MAX);
        match (offers.is_empty(), accepted.is_empty()) {
            (true, _) => format!("{clients} were not tried"),
            (_, true) if offers.iter().any(|it| it.unreached) => format!("{clients} could not be tried"),
            (_, true) => format!("{clients} cannot connect"),
            _ => format!("{clients} can connect ({accepted})"),
        }
    };
    [(false, "clients with a handshake"), (true, "stateless clients")].map(era).join("; ")
}
