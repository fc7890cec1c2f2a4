//! `report`: merges, compares and renders saved reports.

use std::path::PathBuf;

use mcp_assay_reports::{self as reports, Report};

use super::{Status, UsageError, output};
use crate::{console, files, options::Options};

const MAX_REPORT_MIB: u64 = 1024;

#[derive(clap::Args)]
pub struct Arguments {
    /// Reports written by --json, or folders of them
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Say what broke and what was fixed since this report; only a regression fails
    #[arg(long, value_name = "OLD", conflicts_with_all = ["json", "junit", "sarif", "html", "badge"])]
    compare: Vec<PathBuf>,
    /// Let warnings fail
    #[arg(long)]
    strict: bool,
    /// Write the merged report as JSON; `-` is stdout
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write it as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write it as SARIF
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Write it, or the comparison, as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write it as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write its conclusion as an SVG badge
    #[arg(long, value_name = "FILE")]
    badge: Option<PathBuf>,
    /// Print no annotations under GitHub Actions
    #[arg(long)]
    no_annotations: bool,
    /// Show advice in full, and name the rules that were not exercised
    #[arg(long, short)]
    verbose: bool,
}

pub fn report(arguments: Arguments) -> Result<Status, UsageError> {
    let Arguments { files, compare, strict, json, junit, sarif, markdown, html, badge, no_annotations, verbose } =
        arguments;
    let mut report = merged(&files)?;
    report.strict |= strict;
    if compare.is_empty() {
        let options =
            Options { json, junit, sarif, markdown, html, badge, no_annotations, verbose, ..Options::default() };
        return output::publish(&report, &options);
    }
    let comparison = reports::compare(&merged(&compare)?, &report);
    console::show(&comparison.terminal(verbose), markdown.as_deref().is_some_and(console::is_stdout))?;
    markdown.map(|path| files::write(&path, &comparison.markdown())).transpose()?;
    Ok(match comparison.regressed() {
        true => Status::Findings,
        false if report.results().any(|it| it.outcome.was_exercised()) => Status::Passed,
        false => Status::CouldNotTest,
    })
}

fn merged(paths: &[PathBuf]) -> Result<Report, UsageError> {
    let mut found = Vec::new();
    for path in paths {
        let inside = files::find(path, &["json"])?;
        if inside.is_empty() {
            return Err(files::problem(path, "there is no .json file in it"));
        }
        for file in inside {
            let text = files::read_at_most(&file, MAX_REPORT_MIB)?;
            found.push(reports::read(&text).map_err(|error| files::problem(&file, error))?);
        }
    }
    Ok(reports::merge(found))
}
