//! The snapshots of replies that users' cases ask for.

use std::{
    collections::{BTreeMap, btree_map},
    path::{Path, PathBuf},
};

use mcp_assay_core::Secrets;
use mcp_assay_reports::{Outcome, Report, RuleResult, printable_json};
use mcp_assay_spec::Revision;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{storable, with_diff};
use crate::{
    console,
    error::UsageError,
    files::{self, Format},
    own_rules::{self, EXPECTATION_RULE, REPLY_RULE},
    runner::Reply,
};

/// A reply as it would be pinned.
struct Storable {
    file: PathBuf,
    revision: Revision,
    value: Value,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Pinned {
    format: Format<1>,
    revisions: BTreeMap<Revision, Value>,
}

impl Storable {
    /// The name may come from a server, by way of a capture, so it cannot leave the folder.
    fn new(Reply { case_file, name, revision, value }: Reply, secrets: &Secrets) -> Self {
        let name = secrets.mask(&name).replace(|it: char| !it.is_alphanumeric() && it != '-', "_");
        let file = case_file.with_file_name("snapshots").join(format!("{name}.json"));
        Self { file, revision, value: storable(&value, secrets) }
    }
}

/// Adds a result for each reply to the report. `update` pins the replies first, unless a case failed.
pub fn compare(replies: Vec<Reply>, secrets: &Secrets, report: &mut Report, update: bool) -> Result<(), UsageError> {
    let replies: Vec<_> = replies.into_iter().map(|reply| Storable::new(reply, secrets)).collect();
    let has_failed =
        |it: &RuleResult| it.outcome == Outcome::Fail && (it.rule == EXPECTATION_RULE || it.area() == "robustness");
    let may_update = update && report.errors.is_empty() && !report.results().any(has_failed);
    if update && !may_update {
        console::mention("the snapshots were left as they are, since a case failed");
    }
    let mut pinned = BTreeMap::<&Path, Pinned>::new();
    for reply in &replies {
        if let btree_map::Entry::Vacant(slot) = pinned.entry(&reply.file) {
            slot.insert(if reply.file.exists() { files::read_json(&reply.file)? } else { Pinned::default() });
        }
    }
    if may_update {
        // Where two steps share a name the first is pinned, and the second is held to it.
        for reply in replies.iter().rev() {
            pinned.entry(&reply.file).or_default().revisions.insert(reply.revision, reply.value.clone());
        }
        pinned.iter().try_for_each(|(file, content)| files::write(file, &printable_json(content)))?;
    }
    for reply in &replies {
        let result = judge(reply, pinned[reply.file.as_path()].revisions.get(&reply.revision));
        let run = report.runs.iter_mut().find(|run| run.revision == reply.revision.as_str());
        if let Some(run) = run.filter(|run| !run.results.contains(&result)) {
            run.results.push(result);
        }
    }
    Ok(())
}

fn judge(reply: &Storable, pinned: Option<&Value>) -> RuleResult {
    let subject = reply.file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let failure = |actual: &str| {
        let expected = format!("the reply in {}", reply.file.display());
        RuleResult::failure(REPLY_RULE, subject.clone(), own_rules::requirement_of(REPLY_RULE), expected, actual.into())
    };
    match pinned {
        Some(old) if *old == reply.value => RuleResult::plain(REPLY_RULE, Outcome::Pass, subject),
        Some(old) => {
            let actual = "another reply; if that is meant, run again with --update-snapshots, and `redact` what varies";
            with_diff(failure(actual), old, &reply.value)
        }
        None => failure("none is pinned for this revision; run again with --update-snapshots"),
    }
}
