//! What a run found. Every output format is made from this, and the JSON report is this.
//!
//! Secrets are masked before text gets here. Text from a server is otherwise as it was sent, so
//! each renderer escapes it for its own medium.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The version of the JSON report's format.
pub const FORMAT: u32 = 1;
/// The command whose report opens with the profiles.
pub const INSPECT: &str = "inspect";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Report {
    pub format: u32,
    /// The version of mcp-assay that wrote it.
    pub tool_version: String,
    /// The subcommand that wrote it, such as `check`.
    pub command: String,
    /// Whether warnings fail the run.
    pub strict: bool,
    pub duration_ms: u64,
    /// Which part of a split job this is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// How the server took each revision that was offered to it.
    pub revisions: Vec<Offer>,
    pub runs: Vec<Run>,
    /// What each server offers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub profiles: Vec<Profile>,
    /// Why a target could not be tested, or not to the end.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<TargetError>,
}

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

/// One part of a job that was split across machines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Shard {
    /// From 1 to `count`.
    pub index: u32,
    pub count: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Offer {
    pub target: String,
    pub revision: String,
    pub accepted: bool,
    /// The offer did not reach the server, so it may yet speak this revision.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unreached: bool,
    /// How it was refused, such as `offers 2025-06-18 instead`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct TargetError {
    pub target: String,
    /// One line that names the cause; further lines hold details and what to try.
    pub message: String,
}

/// One server, at one revision, over one transport.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Run {
    /// The command or URL.
    pub target: String,
    /// The name and version that the server gave.
    pub server_name: String,
    pub server_version: String,
    pub revision: String,
    /// `stdio`, `http` or `sse`.
    pub transport: String,
    pub messages_sent: u64,
    pub tools_called: Vec<String>,
    pub tools_left_alone: Vec<ToolLeftAlone>,
    /// What was sampled, skipped or cut short by one of our own limits.
    pub notes: Vec<String>,
    /// Part of the work was not done, so a finding that is missing may still be there.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cut_short: bool,
    /// The kinds of item of which only a sample was used: `tool`, `resource`, `template` or `prompt`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sampled: Vec<String>,
    /// The saved cases of fuzz findings that were run again, by path.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replayed: Vec<String>,
    /// One entry for each finding, and one for each rule that has none.
    pub results: Vec<RuleResult>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ToolLeftAlone {
    pub name: String,
    /// Such as `not declared read-only`; tools share a few reasons.
    pub reason: String,
}

/// Ordered worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Fail,
    Warn,
    Advice,
    Pass,
    NotExercised,
    NotApplicable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RuleResult {
    pub rule: String,
    pub outcome: Outcome,
    /// What a finding is about, such as a method or `tool find_orders`; empty otherwise.
    #[serde(default)]
    pub subject: String,
    /// Why the rule was not exercised, and what would exercise it; or why it does not apply.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Present for `fail`, `warn` and `advice`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<Finding>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Finding {
    /// `MUST`, `SHOULD`, `IMPLIED` or `ADVICE`.
    pub level: String,
    pub requirement: String,
    /// A link to the specification; empty for rules of our own.
    pub spec: String,
    pub expected: String,
    pub actual: String,
    /// How often it was seen; the evidence is from one of those times.
    pub count: u64,
    pub evidence: Vec<Excerpt>,
    /// A shell command that tests just this rule again.
    pub rerun: String,
    /// The path of the saved case that shows a fuzz finding.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub case: String,
    /// Present if the user's baseline holds this finding: the reason given there, if any. An
    /// excused finding does not fail the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excused: Option<String>,
}

/// A shortened piece of the wire, in the order it happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Excerpt {
    pub direction: Direction,
    /// At most a few hundred characters; several lines for an HTTP head or stderr.
    pub text: String,
    /// The bytes of `text` that are at fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mark: Option<Range<usize>>,
    /// The JSON Pointer of the faulty field within the message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pointer: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    Sent,
    Received,
    Stderr,
    /// From a snapshot to what the server gives now.
    Diff,
}

impl Direction {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sent => "sent",
            Self::Received => "received",
            Self::Stderr => "stderr",
            Self::Diff => "diff",
        }
    }
}

impl Outcome {
    /// As it is spelled in the JSON report.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fail => "fail",
            Self::Warn => "warn",
            Self::Advice => "advice",
            Self::Pass => "pass",
            Self::NotExercised => "not-exercised",
            Self::NotApplicable => "not-applicable",
        }
    }

    pub fn is_finding(self) -> bool {
        self < Self::Pass
    }

    pub fn fails(self, strict: bool) -> bool {
        self == Self::Fail || (strict && self == Self::Warn)
    }

    pub fn was_exercised(self) -> bool {
        self <= Self::Pass
    }
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = numbers.filter(|(index, count)| (1..=*count).contains(index));
        shard.map(|(index, count)| Self { index, count }).ok_or("a shard is I/N, with I from 1 to N, such as 2/4")
    }
}

impl TargetError {
    /// The first line of the message.
    pub fn cause(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

impl Run {
    /// The name that the server gave, or else its target.
    pub fn server(&self) -> &str {
        if self.server_name.is_empty() { &self.target } else { &self.server_name }
    }
}

/// How the reason begins when a rule does not apply for want of a feature.
pub const LACKING: &str = "the server does not";

impl RuleResult {
    /// A rule can also cease to apply because the server has gained something.
    pub fn lacks_a_feature(&self) -> bool {
        self.outcome == Outcome::NotApplicable && self.reason.starts_with(LACKING)
    }

    /// A result without a finding.
    pub fn plain(rule: &str, outcome: Outcome, subject: String) -> Self {
        Self { rule: rule.to_owned(), outcome, subject, reason: String::new(), finding: None }
    }

    /// A failure of something that the user demands, and not the specification.
    pub fn failure(rule: &str, subject: String, requirement: &str, expected: String, actual: String) -> Self {
        let (level, requirement) = ("MUST".to_owned(), requirement.to_owned());
        let finding = Finding { level, requirement, expected, actual, count: 1, ..Finding::default() };
        Self { finding: Some(finding), ..Self::plain(rule, Outcome::Fail, subject) }
    }

    /// The part of the rule's id before the slash.
    pub fn area(&self) -> &str {
        self.rule.split_once('/').map_or(&self.rule, |(area, _)| area)
    }

    pub fn is_excused(&self) -> bool {
        self.finding.as_ref().is_some_and(|finding| finding.excused.is_some())
    }

    pub fn fails(&self, strict: bool) -> bool {
        self.outcome.fails(strict) && !self.is_excused()
    }
}

/// How the whole run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conclusion {
    Passed,
    Findings,
    CouldNotTest,
}

impl Report {
    pub fn results(&self) -> impl Iterator<Item = &RuleResult> {
        self.runs.iter().flat_map(|run| &run.results)
    }

    pub fn conclusion(&self) -> Conclusion {
        if self.results().any(|result| result.fails(self.strict)) {
            Conclusion::Findings
        } else if self.errors.is_empty() && self.results().any(|result| result.outcome.was_exercised()) {
            Conclusion::Passed
        } else {
            Conclusion::CouldNotTest
        }
    }
}

/// The subject of all findings of a rule past its limit. Its `count` says how many they are.
pub const OTHER_SUBJECTS: &str = "(others)";
