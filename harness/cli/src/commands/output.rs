//! Puts out a report, on the terminal and in files.

use std::path::Path;

use mcp_assay_reports::{self as reports, Conclusion, Report};

use super::{Status, UsageError};
use crate::{
    baseline,
    console::{is_stdout, mention, show},
    files,
    options::{CONFIG_FILE, Options},
    selection,
};

/// Puts out what a run has found, as the baseline sees it, and gives the exit status.
pub fn report(report: &Report, options: &Options) -> Result<Status, UsageError> {
    let mut report = Report { shard: options.shard, ..report.clone() };
    if let Some(shard) = options.shard.filter(|_| report.runs.is_empty() && report.errors.is_empty()) {
        mention(&format!("shard {} of {} has no server to test", shard.index, shard.count));
    }
    selection::apply(&mut report, options);
    let update = baseline::apply(&mut report, options);
    // The baseline has rules of its own.
    selection::apply(&mut report, options);
    // A baseline that cannot be written does not cost the report.
    let status = publish(&report, options)?;
    update?.inspect(|message| mention(message));
    Ok(status)
}

/// Shows the report as it is, and writes it in every format that was asked for.
pub fn publish(report: &Report, options: &Options) -> Result<Status, UsageError> {
    let anchor = options.config.as_deref().or(options.servers.as_deref()).unwrap_or(Path::new(CONFIG_FILE));
    let anchor = anchor.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(anchor).to_string_lossy();
    type Render<'a> = &'a dyn Fn(&Report) -> String;
    let formats: [(_, Render); 6] = [
        (&options.json, &reports::json),
        (&options.junit, &reports::junit),
        (&options.sarif, &|report| reports::sarif(report, &anchor)),
        (&options.markdown, &reports::markdown),
        (&options.html, &reports::html),
        (&options.badge, &reports::badge),
    ];
    let wanted: Vec<_> = formats.into_iter().filter_map(|(path, render)| Some((path.as_deref()?, render))).collect();
    let mut text = reports::terminal(report, options.verbose);
    if !options.no_annotations && std::env::var_os("GITHUB_ACTIONS").is_some_and(|it| it == "true") {
        text += &reports::annotations(report);
    }
    let shown = show(&text, report.runs.is_empty() || wanted.iter().any(|(path, _)| is_stdout(path)));
    // One output that cannot be written does not cost the others.
    let outcomes: Vec<_> = wanted.into_iter().map(|(path, render)| files::write(path, &render(report))).collect();
    outcomes.into_iter().chain([shown]).collect::<Result<(), _>>()?;
    Ok(match report.conclusion() {
        Conclusion::Passed => Status::Passed,
        Conclusion::Findings => Status::Findings,
        Conclusion::CouldNotTest => Status::CouldNotTest,
    })
}
