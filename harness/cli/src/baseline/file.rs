//! The baseline as it is stored.

use std::{collections::BTreeSet, path::Path};

use mcp_assay_core::event::Transport;
use mcp_assay_reports::{Outcome, Run};
use mcp_assay_spec::Revision;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use crate::{
    error::UsageError,
    files::{self, Format},
    options::{BASELINE_FILE, Options},
    own_rules::all_ids,
    suggest::nearest,
};

const HEADING: &str = "# Findings that mcp-assay excuses, and what it has exercised. `--update-baseline` rewrites this file.\n\
                       # It keeps each `reason` and `flaky = true`, but no comments.\n";

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    format: Format<1>,
    #[serde(default, rename = "finding", skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<Entry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub coverage: Vec<Coverage>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// Its name in the file given to `--servers`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub server: String,
    #[serde(deserialize_with = "known_rule")]
    pub rule: String,
    #[serde(default)]
    pub subject: String,
    pub revision: Revision,
    pub transport: Transport,
    #[serde(default = "failure")]
    pub outcome: Outcome,
    /// The subcommand that found it.
    #[serde(default = "check", skip_serializing_if = "is_check")]
    pub command: String,
    /// The file of a fuzz finding.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub case: String,
    /// A digest of that case's steps, which is what identifies the finding.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub steps: String,
    /// How many findings the subject `(others)` stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// It was found without using its subject, so a run that leaves that alone still judges it.
    #[serde(default, rename = "left-alone", skip_serializing_if = "std::ops::Not::not")]
    pub left_alone: bool,
    /// It comes and goes, so it is never stale.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
    #[serde(default)]
    pub reason: String,
}

/// What `check` exercised in one run.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Coverage {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub server: String,
    pub revision: Revision,
    pub transport: Transport,
    /// The globs of the `--deny-*` options.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub denied: BTreeSet<String>,
    /// The tools that were called.
    #[serde(default)]
    pub tools: BTreeSet<String>,
    #[serde(default)]
    pub rules: BTreeSet<String>,
}

/// Which run something belongs to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place<'a> {
    pub server: &'a str,
    pub revision: &'a str,
    pub transport: &'a str,
}

impl<'a> Place<'a> {
    /// A lone server has no name here, so that its command or port may change.
    pub fn of(run: &'a Run, options: &Options) -> Self {
        let server = if options.servers.is_some() { &run.target } else { "" };
        Self { server, revision: &run.revision, transport: &run.transport }
    }

    pub fn parsed(self) -> Option<(Revision, Transport)> {
        self.revision.parse().ok().zip(serde_json::from_value(self.transport.into()).ok())
    }
}

impl Entry {
    pub fn place(&self) -> Place<'_> {
        Place { server: &self.server, revision: self.revision.as_str(), transport: self.transport.as_str() }
    }

    fn key(&self) -> (&str, &str, &str, Place<'_>, &str) {
        (&self.server, &self.rule, &self.subject, self.place(), &self.steps)
    }
}

impl Coverage {
    pub fn place(&self) -> Place<'_> {
        Place { server: &self.server, revision: self.revision.as_str(), transport: self.transport.as_str() }
    }
}

impl Baseline {
    /// The baseline that these options ask for, if any, with its path.
    pub fn load(options: &Options) -> Result<Option<(Self, &Path)>, UsageError> {
        if options.update_baseline && options.is_stranger && options.baseline.is_none() {
            let problem = "the config names another target, so --update-baseline needs --baseline FILE";
            return Err(UsageError(problem.to_owned()));
        }
        let default = Path::new(BASELINE_FILE);
        let uses_default = options.update_baseline || (default.exists() && !options.demo && !options.is_stranger);
        let Some(path) = options.baseline.as_deref().or(uses_default.then_some(default)) else { return Ok(None) };
        let is_blank = path.metadata().map_or(true, |it| it.is_file() && it.len() == 0);
        match (is_blank, options.update_baseline) {
            (false, _) => Ok(Some((files::read_toml(path)?, path))),
            (true, true) => Ok(Some((Self::default(), path))),
            (true, false) => Err(files::problem(path, "there is no baseline here; --update-baseline records one")),
        }
    }

    pub fn text(&mut self) -> String {
        self.entries.sort_by(|a, b| a.key().cmp(&b.key()));
        self.coverage.sort_by(|a, b| a.place().cmp(&b.place()));
        HEADING.to_owned() + &toml::to_string_pretty(self).expect("a baseline is plain data")
    }
}

fn failure() -> Outcome {
    Outcome::Fail
}

fn check() -> String {
    "check".to_owned()
}

fn is_check(command: &str) -> bool {
    command == "check"
}

fn known_rule<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let id = String::deserialize(deserializer)?;
    if all_ids().any(|it| it == id) {
        return Ok(id);
    }
    let advice = nearest(&id, all_ids()).map_or("remove its entry".to_owned(), |it| format!("did you mean {it}?"));
    Err(D::Error::custom(format!("there is no rule {id:?}; {advice}")))
}
