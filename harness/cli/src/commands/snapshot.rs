//! `snapshot`.

use std::{path::PathBuf, rc::Rc};

use clap::ValueEnum;
use mcp_assay_reports::{Report, printable_json};

use super::{Status, UsageError, output, supervision::supervised};
use crate::{
    console, files,
    options::Options,
    pinned::{refusal, unreached},
    runner,
    selection::any_matches,
    settings::Settings,
    snapshot::{
        Class,
        surface::{self, Snapshot},
    },
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where the snapshot is kept
    #[arg(long, value_name = "PATH", default_value = "mcp-assay-snapshot.json")]
    file: PathBuf,
    /// Pin what the server offers now
    #[arg(long)]
    update: bool,
    /// Show changes of this class, but let them pass
    #[arg(long, value_name = "CLASS", value_delimiter = ',')]
    accept: Vec<Class>,
    #[command(flatten)]
    options: Options,
}

pub fn snapshot(Arguments { file, update, mut accept, options }: Arguments) -> Result<Status, UsageError> {
    // Only the flags name its report files, so that it does not replace those of a test run.
    let shown = Options { verbose: true, ..options.clone() };
    let settings = Rc::new(Settings::new(options.with_config()?)?);
    accept.extend(Class::value_variants().iter().filter(|class| any_matches(&settings.options.skip, class.rule())));
    let mut pinned: Snapshot = match (file.metadata().is_ok_and(|it| it.len() > 0), update) {
        (true, _) => files::read_json(&file)?,
        (false, true) => Snapshot::default(),
        (false, false) => return Err(files::problem(&file, "there is no snapshot here; --update makes one")),
    };
    let subcommand = ["snapshot".to_owned()];
    let (mut report, offered) = match supervised(&settings, async |it| runner::surface(it, &subcommand).await)? {
        Ok(found) => found,
        Err(interrupted) => return Ok(interrupted),
    };
    let target = settings.label();
    let error = pinned.revisions.keys().find_map(|it| unreached(&report, &target, *it));
    report.errors.extend(error);
    if !report.errors.is_empty() {
        return output::publish(&Report { runs: Vec::new(), ..report }, &shown);
    }
    let surfaces = offered.iter().map(|it| (it.revision, surface::of(it, &settings.secrets)));
    let lost = pinned.revisions.extract_if(.., |revision, _| refusal(&report, &target, *revision).is_some());
    let lost: Vec<_> = lost.map(|(revision, _)| revision).collect();
    if update {
        pinned.revisions.extend(surfaces);
        files::write(&file, &printable_json(&pinned))?;
        let revisions = Vec::from_iter(offered.iter().map(|it| it.revision.as_str())).join(" and ");
        console::mention(&format!("{}: pinned what the server offers at {revisions}", file.display()));
        return Ok(Status::Passed);
    }
    let of_revision = |revision, class, what: &str| {
        surface::drift(format!("revision {revision}"), vec![(class, what.to_owned())], &accept)
    };
    for (run, (revision, surface)) in report.runs.iter_mut().zip(surfaces) {
        // A server that has moved on to a newer revision is still held to what it offered.
        let old = pinned.revisions.range(..=revision).next_back();
        run.results = old.map(|(_, old)| surface::compare(old, &surface, &accept)).unwrap_or_default();
        if !pinned.revisions.contains_key(&revision) {
            run.results.push(of_revision(revision, Class::Compatible, "the snapshot does not have it"));
        }
    }
    if let Some(run) = report.runs.first_mut() {
        run.results
            .extend(lost.into_iter().map(|it| of_revision(it, Class::Breaking, "the server no longer speaks it")));
    }
    output::publish(&report, &shown)
}
