//! How a server's profile is worded, for the person who must approve it.

use indexmap::IndexSet;

use crate::digest::{self, RuleIssues, group_by};
use crate::model::{Profile, Report, ToolProfile};
use crate::{hosts, phrase};

impl ToolProfile {
    pub(crate) fn reach(&self) -> &'static str {
        match self.open_world {
            Some(true) => "outside",
            Some(false) => "",
            None => "outside?",
        }
    }
}

impl Profile {
    pub(crate) const LEGEND: &str = "All of this is the server's own word. outside: it reaches the outside world; \
                                     outside?: it does not say. Tokens are estimated, at four bytes each.";

    pub(crate) fn title(&self) -> String {
        phrase::join(&[if self.name.is_empty() { &self.target } else { &self.name }, &self.version], " ")
    }

    pub(crate) fn facts(&self, report: &Report) -> Vec<(&'static str, String)> {
        let counts = [(self.tools.len(), "tool"), (self.prompts, "prompt"), (self.resources, "resource")];
        let tokens = self.tools.iter().map(|tool| tool.tokens).fold(self.instruction_tokens, usize::saturating_add);
        let facts = [
            ("target", self.target.clone()),
            ("transport", self.transport.clone()),
            ("revisions", hosts::eras(report, &self.target)),
            ("authorization", self.authorization.clone()),
            ("offers", phrase::list(counts.map(|(number, noun)| phrase::count(number, noun)), usize::MAX)),
            ("context", format!("about {tokens} tokens, for its tools and instructions")),
            ("instructions", self.instructions.clone()),
        ];
        facts.into_iter().filter(|(_, text)| !text.is_empty()).collect()
    }

    /// Its findings but those of the hosts' grid, by rule, worst first.
    pub(crate) fn findings<'a>(&self, report: &'a Report) -> Vec<RuleIssues<'a>> {
        let own = digest::entries(&report.runs).filter(|it| it.run.target == self.target);
        digest::rule_issues(own.filter(|it| it.result.area() != hosts::AREA))
    }

    pub(crate) fn notes<'a>(&self, report: &'a Report) -> IndexSet<&'a String> {
        report.runs.iter().filter(|run| run.target == self.target).flat_map(|run| &run.notes).collect()
    }

    /// Each with its heading, worst first.
    pub(crate) fn tool_groups(&self) -> Vec<(String, Vec<&ToolProfile>)> {
        let groups = group_by(&self.tools, |tool| tool.access).sorted_by(|a, _, b, _| a.cmp(b));
        let headings = ["Destructive", "Undeclared, so perhaps destructive", "Write", "Read"];
        groups
            .map(|(access, tools)| {
                (format!("{}: {}", headings[access as usize], phrase::count(tools.len(), "tool")), tools)
            })
            .collect()
    }
}
