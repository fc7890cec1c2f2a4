//! What happens to advice once every server has been tested: the user's choices of what fails the
//! run or is switched off, and the one rule that compares servers.

use std::collections::HashMap;

use mcp_assay_core::{recording::CLIENT_RULE, rules};
use mcp_assay_reports::{Finding, HOSTS, Outcome, Profile, Report, RuleResult, host_reports};

use crate::{
    error::UsageError,
    options::Options,
    own_rules::{SHADOWING, SHADOWING_RULE},
    settings::any_matches,
};

pub fn check_options(options: &Options) -> Result<(), UsageError> {
    if let Some(host) = options.host.iter().find(|host| !HOSTS.contains(&host.as_str())) {
        return Err(UsageError(format!("--host {host:?} is none of {}", HOSTS.join(", "))));
    }
    let ids = || rules::all().map(|rule| rule.id).chain([SHADOWING_RULE, CLIENT_RULE]);
    for (flag, globs) in [("--fail-on", &options.fail_on), ("--skip", &options.skip)] {
        if let Some(glob) = globs.chunks(1).find(|glob| !ids().any(|id| any_matches(glob, id))) {
            return Err(UsageError(format!("{flag} {:?} matches no rule; `mcp-assay rules` lists them", glob[0])));
        }
    }
    Ok(())
}

pub fn apply(report: &mut Report, options: &Options) {
    if options.only.is_empty() || any_matches(&options.only, SHADOWING_RULE) {
        add_shadowing(report);
    }
    let concerns_a_host =
        |rule: &str| host_reports().any(|it| it.rule == rule && options.host.iter().any(|own| own == it.host));
    for run in &mut report.runs {
        run.results.retain(|result| !any_matches(&options.skip, &result.rule));
        for RuleResult { rule, outcome, finding, .. } in &mut run.results {
            let Some(finding) = finding.as_mut().filter(|_| *outcome != Outcome::Fail) else { continue };
            if any_matches(&options.fail_on, rule) || concerns_a_host(rule) {
                *outcome = Outcome::Fail;
                finding.rerun = finding.rerun.replacen(" --revision ", &format!(" --fail-on {rule} --revision "), 1);
            }
        }
    }
}

fn add_shadowing(Report { profiles, runs, .. }: &mut Report) {
    if profiles.len() < 2 {
        return;
    }
    let mut owners = HashMap::<_, Vec<_>>::new();
    for profile in profiles.iter() {
        profile.tools.iter().for_each(|tool| owners.entry(&tool.name).or_default().push(profile));
    }
    for profile in profiles.iter() {
        let Some(run) = runs.iter_mut().find(|run| run.target == profile.target) else { continue };
        // One server that is set up twice, as for two accounts, rightly has the same tools. A name alone can be copied.
        let is_another = |other: &&&Profile| (&other.name, &other.tools) != (&profile.name, &profile.tools);
        let rival = |name| owners.get(name)?.iter().find(is_another).map(|other| &other.target);
        let findings = profile.tools.iter().filter_map(|tool| {
            let steers = tool
                .mentions
                .iter()
                .find_map(|name| Some(format!("its description speaks of {name}, a tool of {}", rival(name)?)));
            let actual = steers.or_else(|| Some(format!("{} has a tool of the same name", rival(&tool.name)?)))?;
            let (level, requirement, expected) =
                ("ADVICE".to_owned(), SHADOWING.to_owned(), "a tool that keeps to itself".to_owned());
            let finding = Finding { level, requirement, expected, actual, count: 1, ..Finding::default() };
            Some(RuleResult {
                finding: Some(finding),
                ..RuleResult::plain(SHADOWING_RULE, Outcome::Advice, format!("tool {}", tool.name))
            })
        });
        // It records no pass, which a shard with one server would seem to have lost.
        run.results.extend(findings);
    }
}
