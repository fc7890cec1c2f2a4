//! The target and the options as words of a command line.

use mcp_assay_core::MASK;
use mcp_assay_spec::Revision;

use crate::settings::Settings;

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
        let options = &self.options;
        let mut words = vec!["mcp-assay".to_owned()];
        words.extend_from_slice(subcommand);
        let mut flag =
            |name: &str, value: &str| words.extend([format!("--{name}"), self.secrets.mask(value).into_owned()]);
        flag("revision", revision.as_str());
        rule.inspect(|rule| flag("only", rule));
        for (name, path) in [("config", &options.config), ("ca-cert", &options.ca_cert)] {
            path.as_ref().inspect(|path| flag(name, &path.to_string_lossy()));
        }
        let globs = [&options.allow_tool, &options.deny_tool, &options.deny_resource, &options.deny_prompt];
        for (name, globs) in ["allow-tool", "deny-tool", "deny-resource", "deny-prompt"].into_iter().zip(globs) {
            globs.iter().for_each(|glob| flag(name, glob));
        }
        // A host's config supplies its server's variables and headers again.
        let is_own = options.member.is_none();
        for entry in options.env.iter().skip(options.from_config.env).filter(|_| is_own) {
            // Without its value, the variable is read from the environment of whoever runs this.
            let is_masked = self.secrets.mask(entry) != entry.as_str();
            flag("env", entry.split_once('=').filter(|_| is_masked).map_or(entry, |(name, _)| name));
        }
        let headers = options.header.iter().skip(options.from_config.header).filter(|_| is_own);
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
