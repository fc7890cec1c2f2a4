//! Options, checked and resolved into what a run needs.

use std::{ffi::OsString, time::Duration};

use mcp_assay_core::{Secrets, rules};
use mcp_assay_spec::Revision;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use rustls::pki_types::pem::PemObject;
use url::Url;

use crate::{
    error::UsageError,
    options::{Options, RevisionChoice},
    selection,
    transport::{Certificate, Launch},
};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(60);
/// Enough to find a hang and to confirm it.
const STALLED_TIMEOUTS: u32 = 5;
pub const DEFAULT_JOBS: usize = 4;

pub struct Settings {
    pub options: Options,
    pub url: Option<Url>,
    pub launch: Option<Launch>,
    pub headers: HeaderMap,
    pub certificates: Vec<Certificate>,
    pub secrets: Secrets,
    pub credentials: std::rc::Rc<crate::auth::Credentials>,
    pub timeout: Duration,
    pub start_timeout: Duration,
    pub max_stall: Duration,
    pub jobs: usize,
}

impl Settings {
    pub fn new(options: Options) -> Result<Self, UsageError> {
        if options.servers.is_some() && options.member.is_none() {
            return Err(UsageError(
                "--servers goes with `check`, `inspect` and `run`; this command takes one server".to_owned(),
            ));
        }
        let mut secrets = options.member.as_ref().map(|member| member.secrets.clone()).unwrap_or_default();
        let folder = options.member.as_ref().and_then(|member| member.folder.clone());
        secrets.add_arguments(&options.command);
        options.url.as_deref().inspect(|url| secrets.add_found_in(url));
        let env = options.env.iter().chain(options.member.iter().flat_map(|member| &member.env));
        let env = env.map(|entry| variable(entry, &mut secrets)).collect::<Result<_, _>>()?;
        let headers = headers(&options.header, &mut secrets)?;
        let argv = if options.demo { demo_command()? } else { options.command.iter().map(OsString::from).collect() };
        let url = options.url.as_deref().map(|text| url(text, &secrets)).transpose()?;
        if url.is_none() && argv.is_empty() {
            return Err(UsageError("nothing to test: give a URL, a command after `--`, or --demo".to_owned()));
        }
        let timeout = options.timeout.map_or(DEFAULT_TIMEOUT, |time| time.0);
        selection::check(&options)?;
        options.auth.check(url.as_ref(), options.servers.is_some()).map_err(UsageError)?;
        Ok(Self {
            launch: (!argv.is_empty()).then_some(Launch { argv, env, folder }),
            certificates: options.ca_cert.as_deref().map(certificates).transpose()?.unwrap_or_default(),
            timeout,
            max_stall: options.max_stall.map_or(timeout.max(DEFAULT_TIMEOUT) * STALLED_TIMEOUTS, |time| time.0),
            start_timeout: options.start_timeout.map_or(DEFAULT_START_TIMEOUT, |time| time.0),
            jobs: options.jobs.map_or(DEFAULT_JOBS, usize::from),
            url,
            headers,
            secrets,
            credentials: Default::default(),
            options,
        })
    }

    /// Whether the server runs on this machine, so that it is not in production for others.
    pub fn is_local(&self) -> bool {
        self.url.as_ref().is_none_or(mcp_assay_core::audit::is_loopback)
    }

    /// The user's headers, with the current token.
    pub fn current_headers(&self) -> HeaderMap {
        let mut headers = self.headers.clone();
        headers.extend(self.credentials.header().map(|value| (AUTHORIZATION, value)));
        headers
    }

    pub fn may_disrupt(&self) -> bool {
        self.options.disruptive || self.is_local()
    }

    pub fn selects(&self, rule: &str) -> bool {
        selection::selects(&self.options, rule)
    }

    /// The rules on tasks and authorization get their traffic from flows of their own.
    pub fn needs_cases(&self) -> bool {
        const BY_USER: [&str; 2] = ["mrtr/state-bound-to-principal", "caching/public-not-user-specific"];
        let has_a_flow = |id: &str| id.contains("task") || id.starts_with("auth/") || BY_USER.contains(&id);
        rules::all()
            .any(|rule| self.selects(rule.id) && (!has_a_flow(rule.id) || rule.id == "schema/tasks-list-result"))
    }

    /// The revisions that were asked for by name.
    pub fn named_revisions(&self) -> Vec<Revision> {
        let is_named = |revision: &Revision| self.options.revision.contains(&RevisionChoice::One(*revision));
        Revision::ALL.into_iter().filter(is_named).collect()
    }

    pub fn wants_all_revisions(&self) -> bool {
        self.options.revision.contains(&RevisionChoice::All)
    }
}

fn demo_command() -> Result<Vec<OsString>, UsageError> {
    let own = std::env::current_exe().map_err(|error| UsageError(format!("cannot find our own program: {error}")))?;
    Ok(vec![own.into(), "serve".into()])
}

fn url(text: &str, secrets: &Secrets) -> Result<Url, UsageError> {
    Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme())).ok_or_else(|| {
        let shown = secrets.mask(text);
        UsageError(format!(
            "{shown:?} is not an http:// or https:// URL; a command goes after `--`, as in `-- {shown}`"
        ))
    })
}

fn variable(entry: &str, secrets: &mut Secrets) -> Result<(String, OsString), UsageError> {
    let (name, value) = match entry.split_once('=') {
        Some(("", _)) => return Err(UsageError("--env needs a name before `=`".to_owned())),
        Some((name, value)) => (name, value.into()),
        None => (entry, std::env::var_os(entry).ok_or_else(|| UsageError(format!("--env {entry}: it is not set")))?),
    };
    secrets.add_named(name, &value.to_string_lossy());
    Ok((name.to_owned(), value))
}

fn headers(entries: &[String], secrets: &mut Secrets) -> Result<HeaderMap, UsageError> {
    let mut environment = mcp_assay_core::case::Variables::default();
    for (name, value) in std::env::vars_os().filter(|_| !entries.is_empty()) {
        environment.set(&name.to_string_lossy(), value.to_string_lossy());
    }
    let mut headers = HeaderMap::new();
    for entry in entries {
        let parts =
            entry.split_once(':').and_then(|(name, value)| Some((name.trim().parse::<HeaderName>().ok()?, value)));
        let (name, value) = parts.ok_or_else(|| UsageError("--header takes 'Name: value'".to_owned()))?;
        for variable in value.split("${").skip(1).filter_map(|rest| rest.split('}').next()) {
            secrets.add_named(variable, environment.get(variable).ok().and_then(|it| it.as_str()).unwrap_or_default());
        }
        let value = environment.text(value).map_err(|error| UsageError(format!("--header {name}: {error}")))?;
        secrets.add_named(name.as_str(), value.trim());
        let problem = || UsageError(format!("--header {name}: the value has characters that a header cannot hold"));
        let mut value = HeaderValue::from_str(value.trim()).map_err(|_| problem())?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

fn certificates(path: &std::path::Path) -> Result<Vec<Certificate>, UsageError> {
    let problem = |cause: &dyn std::fmt::Display| UsageError(format!("--ca-cert {}: {cause}", path.display()));
    let pem = std::fs::read(path).map_err(|error| problem(&error))?;
    let found = Certificate::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>().map_err(|error| problem(&error))?;
    if found.is_empty() { Err(problem(&"it holds no PEM certificate")) } else { Ok(found) }
}
