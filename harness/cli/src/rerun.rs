//! The target and the options as words of a command line.

use mcp_assay_core::MASK;
use mcp_assay_reports::{INSPECT, Report, RuleResult};
use mcp_assay_spec::Revision;

use crate::{
    options::Options,
    own_rules::{EXPECTATION_RULE, REPLY_RULE, SHADOWING_RULE},
    selection,
    settings::Settings,
};

/// Gives each finding that has none the command for its rule.
pub fn fill(results: &mut [RuleResult], command: impl Fn(&str) -> String) {
    for RuleResult { rule, finding, .. } in results {
        if let Some(finding) = finding.as_mut().filter(|it| it.rerun.is_empty()) {
            finding.rerun = command(rule);
        }
    }
}

/// A shell command that judges one rule over a recording again.
pub fn of_recording(options: &Options, file: &str, revision: Revision, rule: &str) -> String {
    let mut words = judging(options, &["judge".to_owned()], Some(revision), Some(rule));
    words.extend(options.config.iter().flat_map(|path| ["--config".to_owned(), path.to_string_lossy().into_owned()]));
    let timeout = options.timeout.map(|time| humantime::format_duration(time.0).to_string());
    words.extend(timeout.into_iter().flat_map(|time| ["--timeout".to_owned(), time]));
    words.extend(options.strict.then(|| "--strict".to_owned()));
    words.push(file.to_owned());
    shell_words::join(words)
}

/// How every such command starts.
fn judging(options: &Options, subcommand: &[String], revision: Option<Revision>, rule: Option<&str>) -> Vec<String> {
    let flags = [
        ("--fail-on", rule.filter(|rule| selection::fails_on(options, rule))),
        ("--revision", revision.map(|it| it.as_str())),
        ("--only", rule),
    ];
    let flags = flags.into_iter().filter_map(|(name, value)| Some([name, value?])).flatten();
    let words = ["mcp-assay"].into_iter().chain(subcommand.iter().map(String::as_str)).chain(flags);
    words.map(str::to_owned).collect()
}

impl Settings {
    /// The target as a report names it.
    pub fn label(&self) -> String {
        if let Some(member) = &self.options.member {
            return member.name.clone();
        }
        let words = if self.options.demo { vec!["mcp-assay".into(), "serve".into()] } else { self.target_words() };
        shell_words::join(words.iter().skip_while(|word| *word == "--"))
    }

    /// A shell command that judges one rule again. `subcommand` includes its own arguments.
    pub fn rerun(&self, subcommand: &[String], revision: Revision, rule: Option<&str>) -> String {
        self.completed(judging(&self.options, subcommand, Some(revision), rule))
    }

    /// A shell command that compares this server of a fleet with another again.
    pub fn rerun_beside(&self, rival: &str) -> String {
        let subcommand = [INSPECT, "--server", rival].map(str::to_owned);
        self.completed(judging(&self.options, &subcommand, None, Some(SHADOWING_RULE)))
    }

    /// Gives each finding that has none its command.
    pub fn add_reruns(&self, report: &mut Report, subcommand: &[String]) {
        for run in &mut report.runs {
            let Ok(revision) = run.revision.parse() else { continue };
            // A case's own rules are judged whatever `--only` says.
            let is_of_a_case = |rule: &str| [EXPECTATION_RULE, REPLY_RULE].contains(&rule);
            fill(&mut run.results, |rule| self.rerun(subcommand, revision, (!is_of_a_case(rule)).then_some(rule)));
        }
    }

    /// Adds what it takes to reach the server in the same way.
    fn completed(&self, mut words: Vec<String>) -> String {
        let options = &self.options;
        let mut flag =
            |name: &str, value: &str| words.extend([format!("--{name}"), self.secrets.mask(value).into_owned()]);
        for (name, path) in [("config", &options.config), ("ca-cert", &options.ca_cert)] {
            path.as_ref().inspect(|path| flag(name, &path.to_string_lossy()));
        }
        let globs = [&options.allow_tool, &options.deny_tool, &options.deny_resource, &options.deny_prompt];
        for (name, globs) in ["allow-tool", "deny-tool", "deny-resource", "deny-prompt"].into_iter().zip(globs) {
            globs.iter().for_each(|glob| flag(name, glob));
        }
        for entry in options.env.iter().skip(options.from_config.env) {
            // Without its value, the variable is read from the environment of whoever runs this.
            let is_masked = self.secrets.mask(entry) != entry.as_str();
            flag("env", entry.split_once('=').filter(|_| is_masked).map_or(entry, |(name, _)| name));
        }
        // A host's config supplies its server's headers again.
        let headers = options.header.iter().skip(options.from_config.header).filter(|_| options.member.is_none());
        for (name, value) in headers.filter_map(|header| header.split_once(':')) {
            flag("header", &format!("{name}: {}", if value.contains("${") { value.trim() } else { MASK }));
        }
        for (name, time) in
            [("timeout", options.timeout), ("start-timeout", options.start_timeout), ("max-stall", options.max_stall)]
        {
            time.inspect(|time| flag(name, &humantime::format_duration(time.0).to_string()));
        }
        options.auth.flags().for_each(|(name, value)| flag(name, &value));
        options.jobs.inspect(|jobs| flag("jobs", &jobs.to_string()));
        let switches = [
            ("--strict", options.strict),
            ("--disruptive", options.disruptive),
            ("--demo", options.demo),
            ("--register-clients", options.auth.register_clients),
        ];
        words.extend(switches.into_iter().filter(|(_, on)| *on).map(|(name, _)| name.to_owned()));
        let target = self.target_words();
        // Masked, it would replace the config's working one.
        if !(options.from_config.target && target.iter().any(|word| word.contains(MASK))) {
            words.extend(target);
        }
        shell_words::join(words)
    }

    fn target_words(&self) -> Vec<String> {
        if let Some((file, member)) = self.options.servers.as_ref().zip(self.options.member.as_ref()) {
            return ["--servers", &file.to_string_lossy(), "--server", &member.name].map(str::to_owned).into();
        }
        let command = &self.options.command;
        let separator = (!command.is_empty()).then(|| "--".to_owned());
        let words = self.options.url.iter().chain(&separator).chain(command);
        words.map(|word| self.secrets.mask(word).into_owned()).collect()
    }
}
