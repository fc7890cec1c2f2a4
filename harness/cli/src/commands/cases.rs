//! `run`: users' own cases, and the saved cases of fuzz findings.

use std::{path::PathBuf, rc::Rc};

use mcp_assay_reports::{Report, merge};

use super::{
    Status, UsageError,
    targets::{Pace, Tested, each_target},
};
use crate::{
    baseline::Baseline,
    client::Server,
    files,
    options::Options,
    own_rules::EXPECTATION_RULE,
    runner::{self, Plan},
    snapshot,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A YAML file, or a folder of them
    #[arg(long, value_name = "PATH", required = true)]
    case: Vec<PathBuf>,
    /// Pin the replies of the steps that expect a snapshot
    #[arg(long)]
    update_snapshots: bool,
    #[command(flatten)]
    options: Options,
}

/// Cases that run on one start of the server.
struct Batch {
    /// As a rerun command names them.
    paths: Vec<PathBuf>,
    plan: Plan,
    /// It is one file, whose findings the baseline knows by that file.
    is_replay: bool,
}

pub fn run(arguments: Arguments) -> Result<Status, UsageError> {
    let options = arguments.options.with_config()?;
    if arguments.update_snapshots && options.servers.is_some() {
        return Err(UsageError("--update-snapshots pins the replies of one server, so not with --servers".to_owned()));
    }
    let batches = batches(arguments.case, Baseline::load(&options)?.map(|(baseline, _)| baseline))?;
    each_target("run", &options, Pace::InTurn, async |supervisor, settings| {
        let mut reports = Vec::new();
        for batch in &batches {
            reports.push(batch.run(&supervisor.server(settings), arguments.update_snapshots).await?);
        }
        let report = if reports.len() == 1 { reports.remove(0) } else { merge(reports) };
        Ok(Tested { report, may_need_room: false })
    })
}

/// A case that the baseline holds runs alone, so that what it finds cannot be taken for another's.
fn batches(paths: Vec<PathBuf>, baseline: Option<Baseline>) -> Result<Vec<Batch>, UsageError> {
    let (mut batches, mut others) = (Vec::new(), Vec::new());
    for path in &paths {
        for file in files::find(path, &["yaml", "yml"])? {
            let cases = files::read_cases(&file)?;
            if baseline.as_ref().is_some_and(|it| it.holds_case(&file)) {
                batches.push(Batch { paths: vec![file], plan: Plan::Cases(cases), is_replay: true });
            } else {
                others.extend(cases);
            }
        }
    }
    if !others.is_empty() {
        batches.push(Batch { paths, plan: Plan::Cases(others), is_replay: false });
    }
    if batches.is_empty() {
        return Err(UsageError("--case names no case: a folder needs .yaml or .yml files in it".to_owned()));
    }
    Ok(batches)
}

impl Batch {
    async fn run(&self, server: &Rc<Server>, update_snapshots: bool) -> Result<Report, UsageError> {
        let paths: Vec<_> = self.paths.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        let flags = paths.iter().flat_map(|path| ["--case".to_owned(), path.clone()]);
        let subcommand = Vec::from_iter(std::iter::once("run".to_owned()).chain(flags));
        let (mut report, replies) = runner::run(server, &self.plan, &subcommand).await;
        snapshot::replies::compare(replies, &server.settings.secrets, &mut report, update_snapshots)?;
        server.settings.add_reruns(&mut report, &subcommand);
        for run in report.runs.iter_mut().filter(|_| self.is_replay) {
            let skipped =
                |it: &mcp_assay_reports::RuleResult| it.rule == EXPECTATION_RULE && !it.outcome.was_exercised();
            if !run.results.iter().any(skipped) {
                run.replayed.clone_from(&paths);
            }
            run.results.iter_mut().filter_map(|it| it.finding.as_mut()).for_each(|it| it.case.clone_from(&paths[0]));
        }
        Ok(report)
    }
}
