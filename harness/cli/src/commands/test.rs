//! `check`, and what the commands that test servers share.

use std::{rc::Rc, time::Duration};

use indicatif::ProgressBar;
use mcp_assay_reports::{Report, TargetError, merge};

use super::{Status, UsageError, output};
use crate::{
    baseline::Baseline,
    client::Server,
    fleet,
    options::Options,
    runner::{self, Plan},
    settings::{Settings, check_selection},
    transport,
};

const REDRAW: Duration = Duration::from_millis(100);

pub fn check(options: Options) -> Result<Status, UsageError> {
    let options = options.with_config()?;
    // A mistake in it is better found before the run.
    Baseline::load(&options)?;
    each_target("check", &options, |settings| {
        supervised(settings, async |server| runner::run(server, &Plan::Suite, &["check".to_owned()]).await)
    })
}

/// Tests the target, or each server of a fleet in turn, and puts out one report.
pub fn each_target(
    command: &str,
    options: &Options,
    test: impl Fn(&Rc<Settings>) -> Result<Result<Report, Status>, UsageError>,
) -> Result<Status, UsageError> {
    let Some(file) = &options.servers else {
        if options.shard.is_some() || !options.server.is_empty() {
            return Err(UsageError("--shard and --server choose among the servers of --servers FILE".to_owned()));
        }
        return test(&Rc::new(Settings::new(options.clone())?))?.map_or_else(Ok, |it| output::report(&it, options));
    };
    if options.names_one_server() || !options.header.is_empty() {
        return Err(UsageError("`servers` cannot go with `url`, `command`, `demo` or `header`".to_owned()));
    }
    check_selection(options)?;
    let servers = fleet::read(file, options)?;
    let (count, mut reports, mut errors) = (servers.len(), Vec::new(), Vec::new());
    for (index, (name, own)) in servers.into_iter().enumerate() {
        output::mention(&format!("[{}/{count}] {name}", index + 1));
        match own.and_then(|own| Settings::new(own).map_err(|error| error.0)) {
            Ok(settings) => match test(&Rc::new(settings))? {
                Ok(report) => reports.push(report),
                Err(interrupted) => return Ok(interrupted),
            },
            Err(message) => errors.push(TargetError { target: name, message }),
        }
    }
    let (command, tool_version) = (command.to_owned(), env!("CARGO_PKG_VERSION").to_owned());
    reports.push(Report { command, tool_version, errors, strict: options.strict, ..Report::default() });
    output::report(&merge(reports), options)
}

/// Does the work with progress on the terminal. However it ends, no process that it started lives on.
pub fn supervised<T>(
    settings: &Rc<Settings>,
    work: impl AsyncFnOnce(&Rc<Server>) -> T,
) -> Result<Result<T, Status>, UsageError> {
    let status = |server: &Server| {
        format!("{} messages sent, {} findings so far", server.sent(), server.hub.dispatcher().finding_count())
    };
    supervised_with(settings, status, work)
}

/// The same, with `status` as the line of progress.
pub fn supervised_with<T>(
    settings: &Rc<Settings>,
    status: impl Fn(&Server) -> String,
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
            never = show_progress(&progress, &server, status) => match never {},
        };
        progress.finish_and_clear();
        Ok(outcome)
    });
    transport::end_all_processes();
    runtime.shutdown_background();
    outcome
}

async fn show_progress(
    progress: &ProgressBar,
    server: &Server,
    status: impl Fn(&Server) -> String,
) -> std::convert::Infallible {
    while !progress.is_hidden() {
        tokio::time::sleep(REDRAW).await;
        progress.set_message(match server.start_time.get() {
            None => "waiting for the server to answer".to_owned(),
            Some(_) => status(server),
        });
        progress.tick();
    }
    std::future::pending().await
}
