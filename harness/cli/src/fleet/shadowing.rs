//! The one rule that compares servers.

use std::collections::HashMap;

use mcp_assay_reports::{Finding, Outcome, Profile, Report, RuleResult};

use crate::{
    options::Options,
    own_rules::{SHADOWING, SHADOWING_RULE},
    selection,
};

/// `rerun` gives the command that compares a server with its rival.
pub fn judge(report: &mut Report, options: &Options, rerun: impl Fn(&str, &str) -> String) {
    let Report { profiles, runs, .. } = report;
    if profiles.len() < 2 || !selection::selects(options, SHADOWING_RULE) {
        return;
    }
    // One server that is set up twice, as for two accounts, rightly has the same tools. A name alone can be copied.
    let first_twin = |own: &Profile| profiles.iter().position(|it| (&it.name, &it.tools) == (&own.name, &own.tools));
    let classes: Vec<_> = profiles.iter().map(first_twin).collect();
    let mut owners = HashMap::<_, Vec<_>>::new();
    for (profile, class) in profiles.iter().zip(&classes) {
        profile.tools.iter().for_each(|tool| owners.entry(&tool.name).or_default().push((&profile.target, class)));
    }
    for (profile, class) in profiles.iter().zip(&classes) {
        let Some(run) = runs.iter_mut().find(|run| run.target == profile.target) else { continue };
        let rival = |name| owners.get(name)?.iter().find(|(_, other)| *other != class).map(|(target, _)| *target);
        let findings = profile.tools.iter().filter_map(|tool| {
            let (other, actual) = match tool.mentions.iter().find_map(|name| Some((name, rival(name)?))) {
                Some((name, other)) => (other, format!("its description speaks of {name}, a tool of {other}")),
                None => rival(&tool.name).map(|other| (other, format!("{other} has a tool of the same name")))?,
            };
            let (level, requirement, expected) =
                ("ADVICE".to_owned(), SHADOWING.to_owned(), "a tool that keeps to itself".to_owned());
            let rerun = rerun(&profile.target, other);
            let finding = Finding { level, requirement, expected, actual, count: 1, rerun, ..Finding::default() };
            Some(RuleResult {
                finding: Some(finding),
                ..RuleResult::plain(SHADOWING_RULE, Outcome::Advice, format!("tool {}", tool.name))
            })
        });
        let before = run.results.len();
        run.results.extend(findings);
        // Only if it was asked for, since a shard with one server would seem to have lost the pass.
        if run.results.len() == before && !options.only.is_empty() {
            run.results.push(RuleResult::plain(SHADOWING_RULE, Outcome::Pass, String::new()));
        }
    }
}
