//! Writes to the terminal and to files.

use std::{
    io::{self, Write},
    path::Path,
};

use mcp_assay_reports::{self as reports, Conclusion, Report};

use super::{Status, UsageError};
use crate::{
    baseline,
    options::{CONFIG_FILE, Options},
};

pub const STDOUT: &str = "-";

pub fn complain(message: &str) {
    let lines: Vec<_> = message.lines().map(reports::plain).collect();
    let _ = writeln!(anstream::stderr(), "\x1b[1;31merror\x1b[0m: {}", lines.join("\n"));
}

/// A line about what we are doing, which is no part of the report.
pub fn mention(message: &str) {
    let _ = writeln!(anstream::stderr(), "{}", reports::plain(message));
}

/// For reference text, whose reader may stop early, as with `| head`.
pub fn print(text: &str) -> Result<(), UsageError> {
    to_stdout(text).or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(lost(error)) })
}

fn to_stdout(text: &str) -> io::Result<()> {
    let mut stdout = anstream::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}

fn lost(error: io::Error) -> UsageError {
    UsageError(format!("cannot write to stdout: {error}"))
}

/// Replaces the file in one step, so that nobody reads half a report.
pub fn write(path: &Path, text: &str) -> Result<(), UsageError> {
    if path == Path::new(STDOUT) {
        return to_stdout(text).map_err(lost);
    }
    let replace = || {
        // A device, a pipe or a link is written through, not replaced.
        if path.symlink_metadata().is_ok_and(|it| !it.is_file()) {
            return std::fs::write(path, text);
        }
        let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().make_in(folder, |name| std::fs::File::create_new(name))?;
        file.write_all(text.as_bytes())?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    replace().map_err(|error: io::Error| UsageError(format!("cannot write {}: {error}", path.display())))
}

pub fn is_stdout(path: &Path) -> bool {
    [STDOUT, "/dev/stdout"].map(Path::new).contains(&path)
}

/// Prints text for a person, on stderr if stdout is taken.
pub fn show(text: &str, is_stdout_taken: bool) -> Result<(), UsageError> {
    if is_stdout_taken {
        let _ = anstream::stderr().write_all(text.as_bytes());
        return Ok(());
    }
    to_stdout(text).map_err(lost)
}

/// Puts out what a run has found, as the baseline sees it, and gives the exit status.
pub fn report(report: &Report, options: &Options) -> Result<Status, UsageError> {
    let mut report = Report { shard: options.shard, ..report.clone() };
    if let Some(shard) = options.shard.filter(|_| report.runs.is_empty() && report.errors.is_empty()) {
        mention(&format!("shard {} of {} has no server to test", shard.index, shard.count));
    }
    crate::advice::apply(&mut report, options);
    let update = baseline::apply(&mut report, options);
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
    let outcomes: Vec<_> = wanted.into_iter().map(|(path, render)| write(path, &render(report))).collect();
    outcomes.into_iter().chain([shown]).collect::<Result<(), _>>()?;
    Ok(match report.conclusion() {
        Conclusion::Passed => Status::Passed,
        Conclusion::Findings => Status::Findings,
        Conclusion::CouldNotTest => Status::CouldNotTest,
    })
}
