//! The options of the commands that test a server, on the command line and in `mcp-assay.toml`.

mod auth;
#[cfg(test)]
mod schema;
mod scope;
mod values;

use std::{
    collections::BTreeMap,
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

pub use auth::{AuthOptions, secret_in};
use mcp_assay_core::Secrets;
use mcp_assay_reports::Shard;
use serde::Deserialize;
use serde_json::{Map, Value};
use values::one_or_many;
pub use values::{RevisionChoice, Time};

use crate::{console, error::UsageError, files};

pub const CONFIG_FILE: &str = "mcp-assay.toml";
pub const BASELINE_FILE: &str = "mcp-assay-baseline.toml";

#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Options {
    /// The server's URL. With a command as well, that command is started and then the URL is tested
    pub url: Option<String>,
    /// The command that starts the server
    #[arg(last = true)]
    pub command: Vec<String>,
    /// Test the built-in reference server
    #[arg(long, conflicts_with_all = ["url", "command"])]
    pub demo: bool,
    /// Test every server in this config of Claude Desktop, Claude Code, VS Code or Cursor
    #[arg(long, value_name = "FILE", conflicts_with_all = ["url", "command", "demo", "header"])]
    pub servers: Option<PathBuf>,
    /// Of those, test only the servers whose names match
    #[arg(long, value_name = "GLOB")]
    #[serde(deserialize_with = "one_or_many")]
    pub server: Vec<String>,
    /// Do one part of the servers, or of the fuzzing; `report` merges the parts
    #[arg(long, value_name = "I/N")]
    #[serde(skip)]
    pub shard: Option<Shard>,
    /// Read options from this file [default: mcp-assay.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub config: Option<PathBuf>,

    /// A revision to test, or `all` [default: the newest of each era that the server accepts]
    #[arg(long, value_name = "REV|all", value_delimiter = ',', help_heading = "What to test")]
    #[serde(deserialize_with = "one_or_many")]
    pub revision: Vec<RevisionChoice>,
    /// Judge only the rules whose ids match
    #[arg(long, value_name = "GLOB", help_heading = "What to test")]
    #[serde(deserialize_with = "one_or_many")]
    pub only: Vec<String>,
    /// Switch off the rules whose ids match
    #[arg(long, value_name = "GLOB", help_heading = "What to test")]
    #[serde(deserialize_with = "one_or_many")]
    pub skip: Vec<String>,
    /// Let the warnings and advice of these rules fail the run
    #[arg(long, value_name = "GLOB", help_heading = "What to test")]
    #[serde(deserialize_with = "one_or_many")]
    pub fail_on: Vec<String>,
    /// Fail on what this host is reported to reject: claude, vscode, cursor, codex, gemini or openai
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = "What to test")]
    #[serde(deserialize_with = "one_or_many")]
    pub host: Vec<String>,
    /// Let warnings fail the run
    #[arg(long, help_heading = "What to test")]
    pub strict: bool,
    /// Excuse the findings in this file [default: mcp-assay-baseline.toml, if there is one]
    #[arg(long, value_name = "FILE", help_heading = "What to test")]
    pub baseline: Option<PathBuf>,
    /// Record this run's findings and coverage in the baseline
    #[arg(long, help_heading = "What to test")]
    #[serde(skip)]
    pub update_baseline: bool,

    /// Call these tools even if they are not declared read-only and closed-world
    #[arg(long, value_name = "GLOB", help_heading = "Safety")]
    #[serde(deserialize_with = "one_or_many")]
    pub allow_tool: Vec<String>,
    /// Never call these tools
    #[arg(long, value_name = "GLOB", help_heading = "Safety")]
    #[serde(deserialize_with = "one_or_many")]
    pub deny_tool: Vec<String>,
    /// Never read the resources whose URIs match
    #[arg(long, value_name = "GLOB", help_heading = "Safety")]
    #[serde(deserialize_with = "one_or_many")]
    pub deny_resource: Vec<String>,
    /// Never get these prompts
    #[arg(long, value_name = "GLOB", help_heading = "Safety")]
    #[serde(deserialize_with = "one_or_many")]
    pub deny_prompt: Vec<String>,
    /// Send malformed input even to a URL that is not loopback
    #[arg(long, help_heading = "Safety")]
    pub disruptive: bool,

    /// Give the server's process this variable; without a value, pass on our own
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = "Connecting")]
    #[serde(deserialize_with = "one_or_many")]
    pub env: Vec<String>,
    /// Send this header with every request; ${NAME} in the value is read from the environment
    #[arg(long, value_name = "'NAME: VALUE'", help_heading = "Connecting")]
    #[serde(deserialize_with = "one_or_many")]
    pub header: Vec<String>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", help_heading = "Connecting")]
    pub ca_cert: Option<PathBuf>,
    /// How long a reply may take [default: 5s]
    #[arg(long, value_name = "TIME", help_heading = "Connecting")]
    pub timeout: Option<Time>,
    /// How long the server may take to start [default: 60s]
    #[arg(long, value_name = "TIME", help_heading = "Connecting")]
    pub start_timeout: Option<Time>,
    /// How much time `check` may lose to missing replies, dripping and floods [default: 5 timeouts, at least 25s]
    #[arg(long, value_name = "TIME", help_heading = "Connecting")]
    pub max_stall: Option<Time>,
    /// How many revisions, and servers of a fleet, to test at once; 1 also keeps to one connection at a time [default: 4]
    #[arg(long, value_name = "N", help_heading = "Connecting")]
    pub jobs: Option<NonZeroUsize>,

    /// Write the report as JSON; `-` is stdout
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub json: Option<PathBuf>,
    /// Write the report as JUnit XML
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub junit: Option<PathBuf>,
    /// Write the report as SARIF
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub sarif: Option<PathBuf>,
    /// Write the report as Markdown
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub markdown: Option<PathBuf>,
    /// Write the report as one HTML page
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub html: Option<PathBuf>,
    /// Write the conclusion as an SVG badge
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub badge: Option<PathBuf>,
    /// Print no annotations under GitHub Actions
    #[arg(long, help_heading = "Output")]
    pub no_annotations: bool,
    /// Show advice in full, and name the rules that were not exercised
    #[arg(long, short, help_heading = "Output")]
    pub verbose: bool,

    /// How to sign in to a protected server
    #[command(flatten)]
    pub auth: AuthOptions,

    /// Settings for tools, by name
    #[arg(skip)]
    pub tools: BTreeMap<String, ToolSettings>,
    /// Calls that change a list or a resource
    #[arg(skip)]
    pub changes: Vec<Change>,
    /// Which of `servers` these options are for.
    #[arg(skip)]
    #[serde(skip)]
    pub member: Option<Member>,
    #[arg(skip)]
    #[serde(skip)]
    pub from_config: FromConfig,
    /// The target is not the one that the config names, so the project's baseline is not for it.
    #[arg(skip)]
    #[serde(skip)]
    pub is_stranger: bool,
}

/// What the config supplied, and so supplies again to a rerun command.
#[derive(Clone, Copy, Debug, Default)]
pub struct FromConfig {
    pub target: bool,
    /// How many of the first entries.
    pub env: usize,
    pub header: usize,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ToolSettings {
    /// Tried before any that are generated.
    #[serde(deserialize_with = "one_or_many")]
    pub arguments: Vec<Map<String, Value>>,
}

/// A call that changes a list or a resource. Naming a tool here allows that call.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Change {
    pub tool: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
    /// The URI of the resource that it changes.
    pub resource: Option<String>,
}

/// What a server from a host's config has beyond a target on the command line.
#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub folder: Option<PathBuf>,
    /// The variables of its own entry, which win over `--env`.
    pub env: Vec<String>,
    /// The values that were put in for variables.
    pub secrets: Secrets,
}

impl Options {
    /// These options over those of the config file, less what that means for another server.
    pub fn with_config(self) -> Result<Self, UsageError> {
        let mut file = self.read_config()?;
        if let Some(left_out) = scope::confine(&mut file, &self) {
            let path = self.config.as_deref().unwrap_or(Path::new(CONFIG_FILE));
            console::mention(&format!("note: {} {left_out}", path.display()));
        }
        Ok(self.over(file))
    }

    /// For a command that reaches no server.
    pub fn with_whole_config(self) -> Result<Self, UsageError> {
        self.read_config().map(|file| self.over(file))
    }

    fn read_config(&self) -> Result<Self, UsageError> {
        let default = Path::new(CONFIG_FILE);
        let path = self.config.as_deref().or(default.exists().then_some(default));
        Ok(path.map(files::read_toml).transpose()?.unwrap_or_default())
    }

    pub fn names_one_server(&self) -> bool {
        self.demo || self.url.is_some() || !self.command.is_empty()
    }

    fn over(self, file: Self) -> Self {
        fn or<T>(flags: Vec<T>, file: Vec<T>) -> Vec<T> {
            if flags.is_empty() { file } else { flags }
        }
        let has_target = self.names_one_server() || self.servers.is_some();
        let from_config = FromConfig { target: !has_target, env: file.env.len(), header: file.header.len() };
        let (url, command, demo, servers, server) = match has_target {
            false => (file.url, file.command, file.demo, file.servers, or(self.server, file.server)),
            true => (self.url, self.command, self.demo, self.servers, self.server),
        };
        Self {
            url,
            command,
            demo,
            servers,
            server,
            shard: self.shard,
            member: None,
            from_config,
            is_stranger: file.is_stranger,
            config: self.config,
            baseline: self.baseline.or(file.baseline),
            update_baseline: self.update_baseline,
            revision: or(self.revision, file.revision),
            only: or(self.only, file.only),
            skip: [file.skip, self.skip].concat(),
            fail_on: [file.fail_on, self.fail_on].concat(),
            host: or(self.host, file.host),
            strict: self.strict || file.strict,
            allow_tool: or(self.allow_tool, file.allow_tool),
            // What the file forbids stays forbidden.
            deny_tool: [file.deny_tool, self.deny_tool].concat(),
            deny_resource: [file.deny_resource, self.deny_resource].concat(),
            deny_prompt: [file.deny_prompt, self.deny_prompt].concat(),
            disruptive: self.disruptive || file.disruptive,
            // Later entries replace earlier ones of the same name.
            env: [file.env, self.env].concat(),
            header: [file.header, self.header].concat(),
            ca_cert: self.ca_cert.or(file.ca_cert),
            timeout: self.timeout.or(file.timeout),
            start_timeout: self.start_timeout.or(file.start_timeout),
            max_stall: self.max_stall.or(file.max_stall),
            jobs: self.jobs.or(file.jobs),
            json: self.json.or(file.json),
            junit: self.junit.or(file.junit),
            sarif: self.sarif.or(file.sarif),
            markdown: self.markdown.or(file.markdown),
            html: self.html.or(file.html),
            badge: self.badge.or(file.badge),
            no_annotations: self.no_annotations || file.no_annotations,
            verbose: self.verbose || file.verbose,
            auth: self.auth.over(file.auth),
            tools: file.tools,
            changes: file.changes,
        }
    }
}
