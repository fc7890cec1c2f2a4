//! What a server offers, for the person who must approve it.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::digest::{self, RuleIssues, group_by};
use crate::model::Report;
use crate::{hosts, phrase};

/// The command whose report opens with the profiles.
pub const INSPECT: &str = "inspect";

/// A server as it presents itself at its newest revision. Nothing here was verified.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Profile {
    pub target: String,
    pub name: String,
    pub version: String,
    pub transport: String,
    /// How we were let in, and with which scopes.
    pub authorization: String,
    /// The start of what it tells the model.
    pub instructions: String,
    pub instruction_tokens: usize,
    pub prompts: usize,
    /// With templates.
    pub resources: usize,
    pub tools: Vec<ToolProfile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ToolProfile {
    pub name: String,
    pub access: Access,
    /// Its `openWorldHint`.
    pub open_world: Option<bool>,
    /// An estimate: one for four bytes of its name, description and input schema.
    pub tokens: usize,
    /// The start of its description.
    pub summary: String,
    /// The words of its description that could name another server's tool.
    #[serde(skip)]
    pub mentions: Vec<String>,
}

/// What a tool's annotations say that it does, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    Destructive,
    Undeclared,
    Write,
    Read,
}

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
