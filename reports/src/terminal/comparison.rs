//! What changed between two reports, for a person at a terminal.

use super::screen::{PLAIN, Screen, style_of};
use crate::compare::Comparison;
use crate::digest::{self, Status};

impl Comparison {
    /// With ANSI styles, and with what broke last.
    pub fn terminal(&self, verbose: bool) -> String {
        let mut screen = Screen::styled();
        for (heading, items) in self.lists() {
            screen.list(heading, &items);
        }
        if !self.broke.is_empty() {
            screen.heading("New findings");
        }
        super::findings(&mut screen, digest::rule_issues(digest::entries(&self.broke)), self.is_fleet, verbose);
        for error in &self.errors {
            super::error(&mut screen, error, self.is_fleet);
        }
        let status = if self.regressed() { Status::Fail } else { Status::Pass };
        screen.gap();
        screen.put(style_of(status), self.word()).put(PLAIN, &format!(": {}", self.detail()));
        screen.end_line();
        screen.finish()
    }
}
