//! The YAML case format, shared by the built-in cases and users' own.

mod expectation;
mod matcher;
mod pointer;
#[cfg(test)]
mod schema;
mod step;
mod variables;
mod yaml;

pub use expectation::{Expectation, ScriptedAnswer};
pub use matcher::{Mismatch, mismatch};
use mcp_assay_spec::Revision;
pub use pointer::{select, words};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
pub use step::{Action, Answer, Choice, Retry, Step, Wait};
pub use variables::{UnknownVariable, Variables};
pub(crate) use variables::{literal, literal_text};
pub use yaml::to_yaml;

use crate::event::Transport;

/// The newest version of the format.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Case {
    #[serde(default, deserialize_with = "known_format", skip_serializing_if = "is_default")]
    pub format: Option<u32>,
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub about: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub when: When,
    #[serde(default, skip_serializing_if = "is_default")]
    pub session: Session,
    #[serde(default, skip_serializing_if = "is_default")]
    pub client: ClientKind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stage: Stage,
    /// Variables, each with a list of values or the `$name` of a set learned from the server. The
    /// case runs once for every combination.
    #[serde(default, skip_serializing_if = "is_default")]
    pub each: Map<String, Value>,
    /// The combinations take each step in turn, so that their requests can be in flight together.
    #[serde(default, skip_serializing_if = "is_default")]
    pub together: bool,
    /// It is malformed in a way that its requests alone do not show.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disruptive: bool,
    #[serde(deserialize_with = "step::checked")]
    pub steps: Vec<Step>,
    /// Where a user's case was read from.
    #[serde(skip)]
    pub file: std::path::PathBuf,
}

/// A case whose preconditions are not met is skipped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct When {
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(test, schemars(schema_with = "schema::revision"))]
    pub since: Option<Revision>,
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(test, schemars(schema_with = "schema::revision"))]
    pub until: Option<Revision>,
    #[serde(skip_serializing_if = "is_default")]
    pub transports: Vec<Transport>,
    /// A server capability, such as `resources.subscribe`.
    #[serde(skip_serializing_if = "is_default")]
    pub declares: Option<String>,
    /// The server refuses `initialize`.
    #[serde(skip_serializing_if = "is_default")]
    pub stateless_only: bool,
}

impl When {
    pub fn admits(&self, revision: Revision, transport: Transport) -> bool {
        self.since.is_none_or(|since| revision >= since)
            && self.until.is_none_or(|until| revision <= until)
            && (self.transports.is_empty() || self.transports.contains(&transport))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Session {
    #[default]
    Main,
    /// Runs beside the main one, and takes the input that may disturb it.
    Second,
    /// A new connection for each run of the case.
    Fresh,
    /// The same, with no handshake.
    Unopened,
}

/// Which capabilities the client declares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum ClientKind {
    /// Roots, sampling with tools, and both modes of elicitation.
    #[default]
    Host,
    /// Sampling with context but without tools, and elicitation by form only.
    Limited,
    /// Elicitation by URL only.
    Urls,
    /// The same as a host, but without roots.
    Rootless,
    /// As `host`; in 2025-11-25 it also declares tasks, which only the built-in flow can run.
    #[serde(skip)]
    Tasks,
    Bare,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// Before the normal cases of its connection.
    Opening,
    #[default]
    Normal,
    /// After all normal cases, one case at a time.
    Late,
    /// It ends its connection.
    Closing,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A null with a YAML tag would otherwise be a value, and none once it is written and read again.
fn unless_null<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<serde_json::Value>, D::Error> {
    Ok(Some(serde_json::Value::deserialize(deserializer)?).filter(|value| !value.is_null()))
}

fn known_format<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    match u32::deserialize(deserializer)? {
        format @ 1..=FORMAT => Ok(Some(format)),
        other => Err(serde::de::Error::custom(format!("this mcp-assay reads cases of format {FORMAT}, not {other}"))),
    }
}

/// Reads the cases of one file: YAML documents with `---` between them. The error shows the line.
pub fn parse(text: &str) -> Result<Vec<Case>, String> {
    let options = serde_saphyr::options! { strict_booleans: true };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| error.to_string())
}

pub fn built_in() -> Vec<Case> {
    let parsed = |(name, text)| parse(text).unwrap_or_else(|error| panic!("the built-in case file {name}: {error}"));
    mcp_assay_spec::case_files().flat_map(parsed).collect()
}
