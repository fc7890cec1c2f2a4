//! The event loop around all work on servers: progress on the terminal, signals, and cleaning up.

use std::{
    cell::RefCell,
    convert::Infallible,
    rc::{Rc, Weak},
    time::Duration,
};

use indicatif::ProgressBar;

use super::{Status, UsageError};
use crate::{client::Server, console, platform, settings::Settings};

const REDRAW: Duration = Duration::from_millis(100);

/// What work gave, or the status for the signal that cut it short.
pub type Supervised<T> = Result<Result<T, Status>, UsageError>;

pub struct Supervisor {
    servers: RefCell<Vec<Weak<Server>>>,
    progress: ProgressBar,
}

impl Supervisor {
    pub fn server(&self, settings: &Rc<Settings>) -> Rc<Server> {
        let mut servers = self.servers.borrow_mut();
        // What earlier servers have left behind may hold a port or a lock.
        if !servers.is_empty() && servers.iter().all(|server| server.strong_count() == 0) {
            platform::end_all_processes();
        }
        if settings.launch.is_some() {
            platform::adopt_orphans();
        }
        let server = Server::new(settings.clone());
        servers.retain(|server| server.strong_count() > 0);
        servers.push(Rc::downgrade(&server));
        server
    }

    pub fn mention(&self, message: &str) {
        self.progress.suspend(|| console::mention(message));
    }

    /// Shows the oldest server that is still at work.
    async fn show_progress(&self, status: impl Fn(&Server) -> String) -> Infallible {
        while !self.progress.is_hidden() {
            tokio::time::sleep(REDRAW).await;
            let server = self.servers.borrow().iter().find_map(Weak::upgrade);
            let told = server.filter(|server| server.start_time.get().is_some()).map(|server| status(&server));
            self.progress.set_message(told.unwrap_or_else(|| "waiting for the server to answer".to_owned()));
            self.progress.tick();
        }
        std::future::pending().await
    }
}

pub fn usual_status(server: &Server) -> String {
    format!("{} messages sent, {} findings so far", server.sent(), server.hub.dispatcher().finding_count())
}

/// Does the work on one server.
pub fn supervised<T>(settings: &Rc<Settings>, work: impl AsyncFnOnce(&Rc<Server>) -> T) -> Supervised<T> {
    supervised_with(settings, usual_status, work)
}

/// The same, with `status` as the line of progress.
pub fn supervised_with<T>(
    settings: &Rc<Settings>,
    status: impl Fn(&Server) -> String,
    work: impl AsyncFnOnce(&Rc<Server>) -> T,
) -> Supervised<T> {
    supervise(status, async |supervisor| work(&supervisor.server(settings)).await)
}

pub fn supervise<T>(status: impl Fn(&Server) -> String, work: impl AsyncFnOnce(&Supervisor) -> T) -> Supervised<T> {
    on_event_loop(async {
        let interrupted = platform::interrupted().map_err(cannot_run)?;
        let supervisor = Supervisor { servers: RefCell::default(), progress: ProgressBar::new_spinner() };
        let outcome = tokio::select! {
            done = work(&supervisor) => Ok(done),
            status = interrupted => Err(Status::Other(status)),
            never = supervisor.show_progress(status) => match never {},
        };
        supervisor.progress.finish_and_clear();
        Ok(outcome)
    })?
}

/// However the work ends, no process that it started lives on.
pub fn on_event_loop<T>(work: impl Future<Output = T>) -> Result<T, UsageError> {
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        platform::end_all_processes();
        report_panic(panic);
        std::process::exit(101);
    }));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_run)?;
    let outcome = tokio::task::LocalSet::new().block_on(&runtime, work);
    platform::end_all_processes();
    runtime.shutdown_background();
    Ok(outcome)
}

fn cannot_run(error: std::io::Error) -> UsageError {
    UsageError(format!("cannot set up the event loop: {error}"))
}
