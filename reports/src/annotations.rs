//! GitHub Actions workflow commands, which show findings on a run's page.

use crate::digest::{self, Status};
use crate::model::Report;
use crate::phrase;
use crate::terminal::finding_text;
use crate::text::{line, plain};

/// One command for each error, and for each rule that fails or warns. The worst come first, because
/// GitHub shows only the first few. Print them as they are, not through [`plain`].
pub fn annotations(report: &Report) -> String {
    let mut commands = String::new();
    for error in digest::errors(report) {
        let title = phrase::join(&["Could not test", &error.target], " ");
        commands += &command("error", &title, &error.message);
    }
    let fleet = digest::is_fleet(&report.runs);
    let entries = digest::entries(&report.runs).filter(|entry| entry.status() <= Status::Warn);
    for rule in digest::rule_issues(entries) {
        let first = rule.lead.first;
        let level = if first.result.fails(report.strict) { "error" } else { "warning" };
        let text = finding_text(&rule.lead, &rule.also(fleet), fleet);
        commands += &command(level, &first.title(), text.trim_end());
    }
    commands
}

fn command(level: &str, title: &str, message: &str) -> String {
    let escape = |text: &str| text.replace('%', "%25").replace('\n', "%0A");
    let title = escape(&line(title)).replace(':', "%3A").replace(',', "%2C");
    format!("::{level} title={title}::{}\n", escape(&plain(message)))
}
