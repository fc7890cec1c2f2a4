//! `init`: writes a config from what the server offers.

use std::{fmt::Write, path::PathBuf, rc::Rc};

use mcp_assay_core::protocol::List;
use mcp_assay_reports::Report;
use mcp_assay_schema::Hints;
use mcp_assay_spec::Revision;
use serde_json::Value;

use super::{Status, UsageError, output, supervision::supervised};
use crate::{
    client::{Server, tool_refusal},
    console, files,
    options::{AuthOptions, CONFIG_FILE, Options, RevisionChoice},
    packed::Packed,
    runner::{self, Offered},
    settings::Settings,
};

const NEXT_STEPS: &str = "Next:
  mcp-assay check                     test the server
  mcp-assay check --update-baseline   excuse today's findings, so that only new ones fail
  mcp-assay snapshot --update         pin its tools, prompts and resources
";

#[derive(clap::Args)]
pub struct Arguments {
    /// Replace the config if there is one
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    options: Options,
}

pub fn init(Arguments { force, options }: Arguments) -> Result<Status, UsageError> {
    let path = options.config.clone().unwrap_or(PathBuf::from(CONFIG_FILE));
    if path.exists() && !force {
        return Err(files::problem(&path, "it exists already; --force replaces it"));
    }
    let settings = Rc::new(Settings::new(options)?);
    let outcome = supervised(&settings, async |server| {
        let (report, offered) = runner::surface(server, &["init".to_owned()]).await;
        match offered.first().filter(|_| report.errors.is_empty()) {
            Some(newest) => Ok((tools(server, newest), offered.iter().map(|it| it.revision).collect::<Vec<_>>())),
            None => Err(Report { runs: Vec::new(), ..report }),
        }
    })?;
    let (tools, revisions) = match outcome {
        Ok(Ok(found)) => found,
        Ok(Err(failed)) => return output::publish(&failed, &Options::default()),
        Err(interrupted) => return Ok(interrupted),
    };
    let (connection, left_out) = connection(&settings);
    files::write(
        &path,
        &[connection, choices(&settings.options, &revisions), tools, signing_in(&settings.options.auth)].concat(),
    )?;
    left_out.iter().for_each(|advice| console::mention(advice));
    console::print(&format!("Wrote {}. {NEXT_STEPS}", path.display()))?;
    Ok(Status::Passed)
}

fn line(key: &str, value: impl Into<toml::Value>) -> String {
    format!("{key} = {}\n", value.into())
}

/// The option as it was given, or else an example in a comment.
fn given_or(key: &str, values: &[String], example: &str) -> String {
    if values.is_empty() { format!("# {key} = {example}\n") } else { line(key, values.to_vec()) }
}

/// How to reach the server, and what the user must supply because it may be secret.
fn connection(settings: &Settings) -> (String, Vec<String>) {
    let (options, mut left_out) = (&settings.options, Vec::new());
    let is_secret = |text: &String| settings.secrets.mask(text) != text.as_str();
    let mut text = "# Options for mcp-assay. Each has a flag of the same name, which wins over it.\n\n".to_owned();
    if options.url.iter().chain(&options.command).any(is_secret) {
        left_out.push("the target holds a secret, so it is not in the config: give it on the command line".to_owned());
        text += "# The target holds a secret, so it is given on the command line.\n";
    } else {
        text.extend(options.demo.then(|| line("demo", true)));
        text.extend(options.url.as_deref().map(|url| line("url", url)));
        text.extend((!options.command.is_empty()).then(|| line("command", options.command.clone())));
    }
    let mut from_environment = |variable: &str| {
        left_out.push(format!("a value may be secret, so it is not in the config: set {variable} in the environment"));
    };
    let mut env = options.env.clone();
    for entry in env.iter_mut().filter(|entry| entry.contains('=') && is_secret(entry)) {
        entry.truncate(entry.find('=').unwrap_or_default());
        from_environment(entry);
    }
    let mut headers = options.header.clone();
    for header in headers.iter_mut().filter(|header| is_secret(header)) {
        let name = header.split(':').next().unwrap_or_default().trim();
        let variable = format!("MCP_{}", name.replace('-', "_").to_uppercase());
        *header = format!("{name}: ${{{variable}}}");
        from_environment(&variable);
    }
    if settings.launch.is_some() {
        text += "\n# The server gets a minimal environment. A bare name passes on ours.\n";
        text += &given_or("env", &env, r#"["API_KEY", "LOG_LEVEL=debug"]"#);
    }
    if settings.url.is_some() {
        text += "\n# ${NAME} is read from the environment.\n";
        text += &given_or("header", &headers, r#"["Authorization: Bearer ${MCP_TOKEN}"]"#);
    }
    for (key, time) in
        [("timeout", options.timeout), ("start-timeout", options.start_timeout), ("max-stall", options.max_stall)]
    {
        text.extend(time.map(|time| line(key, humantime::format_duration(time.0).to_string())));
    }
    text.extend(options.jobs.map(|jobs| format!("jobs = {jobs}\n")));
    for (key, path) in [("ca-cert", &options.ca_cert), ("baseline", &options.baseline)] {
        text.extend(path.as_ref().map(|path| line(key, &*path.to_string_lossy())));
    }
    (text, left_out)
}

fn choices(options: &Options, spoken: &[Revision]) -> String {
    let name = |choice: &RevisionChoice| match choice {
        RevisionChoice::All => "all".to_owned(),
        RevisionChoice::One(revision) => revision.to_string(),
    };
    let spoken = Vec::from_iter(spoken.iter().map(|it| it.as_str())).join(" and ");
    let mut text =
        format!("\n# The server was reached at {spoken}. By default the newest revision of each era is tested.\n");
    text += &given_or("revision", &Vec::from_iter(options.revision.iter().map(name)), r#""all""#);
    text += "\n# Let warnings fail the run.\n";
    text += if options.strict { "strict = true\n" } else { "# strict = true\n" };
    text.extend(options.disruptive.then(|| line("disruptive", true)));
    let lists = [
        ("only", &options.only),
        ("skip", &options.skip),
        ("fail-on", &options.fail_on),
        ("host", &options.host),
        ("deny-tool", &options.deny_tool),
        ("deny-resource", &options.deny_resource),
        ("deny-prompt", &options.deny_prompt),
    ];
    for (key, globs) in lists {
        text.extend((!globs.is_empty()).then(|| line(key, globs.clone())));
    }
    text
}

/// It is a table, so it follows every other key.
fn signing_in(auth: &AuthOptions) -> String {
    let entry = |(key, value): (&str, String)| {
        if key == "test-issuer" { format!("{key} = {value}\n") } else { line(key, value) }
    };
    let keys: String =
        auth.flags().map(entry).chain(auth.register_clients.then(|| line("register-clients", true))).collect();
    if keys.is_empty() { keys } else { format!("\n[auth]\n{keys}") }
}

fn tools(server: &Server, offered: &Offered) -> String {
    let (settings, ledger) = (&server.settings, server.hub.ledger());
    let listed = &offered.items[List::Tools as usize];
    // Any other name could end its comment, or be taken for a glob.
    let is_plain = |name: &&str| {
        name.chars().all(|it| it.is_ascii_alphanumeric() || "_-./".contains(it)) && settings.secrets.mask(name) == *name
    };
    let listed: Vec<_> = listed.iter().map(Packed::unpack).collect();
    let names: Vec<_> = listed.iter().filter_map(|tool| tool["name"].as_str()).filter(is_plain).collect();
    let refusal = |name| tool_refusal(&settings.options, &ledger, offered.revision, name);
    let called = names.iter().filter(|name| refusal(name).is_none()).count();
    let mut text = format!(
        "\n# Of the server's {} tools, {called} will be called. Unless it is allowed here, a tool must declare\n\
         # readOnlyHint: true and openWorldHint: false. Allow those that are safe to call with any arguments.\n\
         allow-tool = [\n",
        listed.len()
    );
    for glob in &settings.options.allow_tool {
        let _ = writeln!(text, "  {},", toml::Value::from(glob.as_str()));
    }
    for (name, reason) in names.iter().filter_map(|name| Some((name, refusal(name)?))) {
        let _ = writeln!(text, "  # \"{name}\",  # {reason}");
    }
    text += "]\n";
    let example = |name: &&str| {
        let tool = ledger.catalog(offered.revision).tools.get(*name)?;
        let is_telling = |it: &Value| it.as_object().is_some_and(|members| !members.is_empty());
        let arguments = tool.input.valid_examples(&Hints::default()).into_iter().next().filter(is_telling)?;
        let arguments = toml::Value::try_from(arguments).ok()?.to_string();
        let arguments = mcp_assay_reports::plain(&settings.secrets.mask(&arguments)).replace('\n', " ");
        Some(format!("# [tools.\"{name}\"]\n# arguments = {arguments}\n"))
    };
    if let Some(example) = names.iter().find_map(example) {
        text += "\n# Arguments that a tool accepts, where generated ones would not get far.\n";
        text += &example;
    }
    text
}
