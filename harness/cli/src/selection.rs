//! The user's choice of rules: which are judged, which are off, and which fail the run.

use mcp_assay_reports::{HOSTS, Outcome, Report, host_reports};
use wildmatch::WildMatch;

use crate::{error::UsageError, options::Options, own_rules};

pub fn any_matches(globs: &[String], text: &str) -> bool {
    globs.iter().any(|glob| WildMatch::new(glob).matches(text))
}

pub fn check(options: &Options) -> Result<(), UsageError> {
    if let Some(host) = options.host.iter().find(|host| !HOSTS.contains(&host.as_str())) {
        return Err(UsageError(format!("--host {host:?} is none of {}", HOSTS.join(", "))));
    }
    for (flag, globs) in [("--only", &options.only), ("--skip", &options.skip), ("--fail-on", &options.fail_on)] {
        if let Some(glob) = globs.chunks(1).find(|glob| !own_rules::all_ids().any(|id| any_matches(glob, id))) {
            return Err(UsageError(format!("{flag} {:?} matches no rule; `mcp-assay rules` lists them", glob[0])));
        }
    }
    Ok(())
}

pub fn selects(options: &Options, rule: &str) -> bool {
    (options.only.is_empty() || any_matches(&options.only, rule)) && !any_matches(&options.skip, rule)
}

/// Whether the rule's warnings and advice fail the run.
pub fn fails_on(options: &Options, rule: &str) -> bool {
    let is_named = |host: &str| options.host.iter().any(|own| own == host);
    any_matches(&options.fail_on, rule)
        || (!options.host.is_empty() && host_reports().any(|it| it.rule == rule && is_named(it.host)))
}

pub fn apply(report: &mut Report, options: &Options) {
    for run in &mut report.runs {
        run.results.retain(|result| !any_matches(&options.skip, &result.rule));
        for result in run.results.iter_mut().filter(|it| it.finding.is_some() && fails_on(options, &it.rule)) {
            result.outcome = Outcome::Fail;
        }
    }
}
