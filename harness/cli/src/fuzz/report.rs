//! The report: what the hunt exercised, with the findings that the bench upheld.

use std::collections::HashSet;

use mcp_assay_core::event::EventKind;
use mcp_assay_reports::{Finding, Outcome, Report, RuleResult, Run, TargetError};
use mcp_assay_spec::Revision;

use super::{
    Campaign,
    findings::{Found, Standing},
};
use crate::runner::{self, Plan};

impl Campaign {
    pub fn report(&self) -> Report {
        let server = &self.server;
        self.findings.record_waiting(server.transport.get());
        let open: Vec<_> = server.hub.ledger().connections().filter(|it| !it.closed).map(|it| it.id).collect();
        open.into_iter().for_each(|connection| drop(server.hub.feed(connection, EventKind::Closed)));
        let (revisions, summary) = (self.revisions.take(), self.summary());
        revisions.first().inspect(|revision| server.note(**revision, summary));
        let tested = revisions.iter().map(|revision| (*revision, Vec::new())).collect();
        let mut report = runner::report(server, tested, self.offers.take(), &Plan::Suite, &["fuzz".to_owned()]);
        let seen: Vec<_> = report.results().filter(|it| it.finding.is_some()).cloned().collect();
        for (run, revision) in report.runs.iter_mut().zip(revisions) {
            self.amend(run, revision, &seen);
        }
        let unsaved = self.findings.all().iter().find_map(|it| it.file.clone().err());
        report.errors.extend(unsaved.map(|message| TargetError { target: server.settings.label(), message }));
        report
    }

    /// The line that shows how the run is going.
    pub fn status(&self) -> String {
        let activity = self.server.activity.borrow();
        let tools: HashSet<_> = activity.iter().flat_map(|it| &it.tools_called).collect();
        let (rules, found) = (self.server.hub.dispatcher().rules_reached(), self.findings.all().len());
        let doing = if self.is_hunting.get() { self.pace() } else { "confirming and shrinking".to_owned() };
        format!("{doing}; {} tools and {rules} rules reached; {found} findings", tools.len())
    }

    fn summary(&self) -> String {
        format!("--seed {} gave {}", self.terms.seed, self.pace())
    }

    fn pace(&self) -> String {
        let took = self.clock.spent(self.server.hub.now());
        let rate = self.server.sent() as f64 / took.as_secs_f64().max(0.001);
        format!("{} inputs in {took:.1?}, at {rate:.0} messages a second", self.inputs.get())
    }

    /// The hunt saw findings amid other traffic, so its own account of them gives way to the bench's.
    fn amend(&self, run: &mut Run, revision: Revision, seen: &[RuleResult]) {
        let all = self.findings.all();
        let own = || all.iter().filter(|it| it.revision == revision);
        let mut others: Vec<_> = run.results.iter().filter(|it| it.finding.is_some()).collect();
        others.retain(|it| {
            own().any(|own| own.alarm.rule == it.rule)
                && !all.iter().any(|own| own.alarm.has_cause(&it.rule, &it.subject))
        });
        for alike in others.chunk_by(|a, b| a.rule == b.rule) {
            let subjects: Vec<_> = alike.iter().take(5).map(|it| it.subject.as_str()).collect();
            let (rule, count, subjects) = (&alike[0].rule, alike.len(), subjects.join(", "));
            run.notes.push(format!("{rule} was also seen, but not tried again, on {count} more: {subjects}"));
        }
        run.results.dedup_by(|a, b| a.rule == b.rule);
        for result in std::mem::take(&mut run.results) {
            let before = run.results.len();
            run.results.extend(own().filter(|it| it.alarm.rule == result.rule).map(|it| self.result(it, seen)));
            let reason = match all.iter().find(|it| it.alarm.rule == result.rule) {
                _ if run.results.len() > before => continue,
                Some(other) if result.finding.is_some() => format!("it is reported under {}", other.revision),
                _ => "it seemed broken, but by no input of its own; `mcp-assay check` judges it".to_owned(),
            };
            run.results.push(match result.finding {
                Some(_) => RuleResult {
                    outcome: Outcome::NotExercised,
                    subject: String::new(),
                    reason,
                    finding: None,
                    ..result
                },
                None => result,
            });
        }
    }

    fn result(&self, found: &Found, seen: &[RuleResult]) -> RuleResult {
        let Found { alarm, revision, .. } = found;
        let (outcome, remark) = match found.standing {
            Standing::Confirmed => (alarm.outcome, ""),
            Standing::Unconfirmed => (alarm.outcome, " (not tried again, since the run was cut short)"),
            Standing::Fatal => (alarm.outcome, " (not shrunk, since the server could not be restarted)"),
            Standing::Flaky if alarm.outcome == Outcome::Fail => (Outcome::Warn, FLAKY),
            Standing::Flaky => (Outcome::Advice, FLAKY),
        };
        let alike = seen.iter().filter(|it| alarm.has_cause(&it.rule, &it.subject));
        let case = found.file.as_ref().map(|path| path.to_string_lossy().into_owned()).unwrap_or_default();
        let mut replay = vec!["run".to_owned(), "--case".to_owned(), case.clone()];
        replay
            .extend((outcome == Outcome::Warn && !self.server.settings.options.strict).then(|| "--strict".to_owned()));
        let finding = Finding {
            actual: format!("{}{remark}", alarm.finding.actual),
            count: alike.filter_map(|it| Some(it.finding.as_ref()?.count)).sum::<u64>().max(1),
            rerun: self.server.settings.rerun(&replay, *revision, Some(alarm.rule)),
            case,
            ..alarm.finding.clone()
        };
        RuleResult { finding: Some(finding), ..RuleResult::plain(alarm.rule, outcome, alarm.subject.clone()) }
    }
}

const FLAKY: &str = " (flaky: it did not happen again on a fresh server; the case holds the transcript)";
