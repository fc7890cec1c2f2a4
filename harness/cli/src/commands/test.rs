//! `check` and `run`.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
    time::Duration,
};

use indicatif::ProgressBar;
use mcp_assay_core::case::{self, Case};
use mcp_assay_reports::Conclusion;

use super::{Status, UsageError, output};
use crate::{
    client::Server,
    options::Options,
    runner::{self, Plan},
    settings::Settings,
    transport,
};

const MAX_CASE_FILE_BYTES: u64 = 16 << 20;
const REDRAW: Duration = Duration::from_millis(100);

pub fn check(options: Options) -> Result<Status, UsageError> {
    test(options, &Plan::Suite, &["check".to_owned()])
}

pub fn run_cases(paths: &[PathBuf], options: Options) -> Result<Status, UsageError> {
    let mut cases = Vec::new();
    for path in paths {
        load(path, &mut cases)?;
    }
    if cases.is_empty() {
        return Err(UsageError("--case names no case: a folder needs .yaml or .yml files in it".to_owned()));
    }
    let flags = paths.iter().flat_map(|path| ["--case".to_owned(), path.to_string_lossy().into_owned()]);
    test(options, &Plan::Cases(cases), &Vec::from_iter(std::iter::once("run".to_owned()).chain(flags)))
}

fn load(path: &Path, cases: &mut Vec<Rc<Case>>) -> Result<(), UsageError> {
    let problem = |cause: &dyn std::fmt::Display| UsageError(format!("{}: {cause}", path.display()));
    let found = path.metadata().map_err(|error| problem(&error))?;
    if found.is_dir() {
        let entries = path.read_dir().map_err(|error| problem(&error))?.flatten();
        let is_case = |path: &Path| {
            path.extension().is_some_and(|it| it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml"))
        };
        let is_hidden = |entry: &std::fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
        let wanted = entries
            .filter(|it| !is_hidden(it) && (it.file_type().is_ok_and(|kind| kind.is_dir()) || is_case(&it.path())));
        let mut paths: Vec<_> = wanted.map(|entry| entry.path()).collect();
        paths.sort();
        return paths.iter().try_for_each(|path| load(path, cases));
    }
    if found.len() > MAX_CASE_FILE_BYTES {
        return Err(problem(&"a case file may have at most 16 MiB"));
    }
    let text = std::fs::read_to_string(path).map_err(|error| problem(&error))?;
    cases.extend(case::parse(&text).map_err(|error| problem(&error))?.into_iter().map(Rc::new));
    Ok(())
}

fn test(options: Options, plan: &Plan, subcommand: &[String]) -> Result<Status, UsageError> {
    let settings = Rc::new(Settings::new(options.with_config()?)?);
    let report = match supervised(&settings, async |server| runner::run(server, plan, subcommand).await)? {
        Ok(report) => report,
        Err(interrupted) => return Ok(interrupted),
    };
    output::report(&report, &settings.options)?;
    Ok(match report.conclusion() {
        Conclusion::Passed => Status::Passed,
        Conclusion::Findings => Status::Findings,
        Conclusion::CouldNotTest => Status::CouldNotTest,
    })
}

/// Does the work with progress on the terminal. However it ends, no process that it started lives on.
fn supervised<T>(
    settings: &Rc<Settings>,
    work: impl AsyncFnOnce(&Rc<Server>) -> T,
) -> Result<Result<T, Status>, UsageError> {
    let cannot_run = |error| UsageError(format!("cannot set up the event loop: {error}"));
    if settings.launch.is_some() {
        transport::adopt_orphans();
    }
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        transport::end_all_processes();
        report_panic(panic);
        std::process::exit(101);
    }));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_run)?;
    let outcome = tokio::task::LocalSet::new().block_on(&runtime, async {
        let interrupted = transport::interrupted().map_err(cannot_run)?;
        let server = Server::new(settings.clone());
        let progress = ProgressBar::new_spinner();
        let outcome = tokio::select! {
            done = work(&server) => Ok(done),
            status = interrupted => Err(Status::Interrupted(status)),
            never = show_progress(&progress, &server) => match never {},
        };
        progress.finish_and_clear();
        Ok(outcome)
    });
    transport::end_all_processes();
    runtime.shutdown_background();
    outcome
}

async fn show_progress(progress: &ProgressBar, server: &Server) -> std::convert::Infallible {
    while !progress.is_hidden() {
        tokio::time::sleep(REDRAW).await;
        let sent: u64 = server.activity.borrow().iter().map(|activity| activity.sent).sum();
        progress.set_message(match server.start_time.get() {
            None => "waiting for the server to answer".to_owned(),
            Some(_) => format!("{sent} messages sent, {} findings so far", server.hub.dispatcher().finding_count()),
        });
        progress.tick();
    }
    std::future::pending().await
}
