//! The server under test: what all connections to it share.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::{BTreeSet, HashSet},
    net::IpAddr,
    path::PathBuf,
    rc::Rc,
    time::Duration,
};

use mcp_assay_core::{
    Dispatcher,
    case::ScriptedAnswer,
    event::{Ending, How, Transport},
    ledger::{Flaw, Request},
    protocol::CANARY_CONTENT,
    shorten,
};
use mcp_assay_spec::Revision;
use tempfile::TempDir;
use tokio::{
    net::TcpStream,
    process::ChildStdin,
    sync::{OwnedSemaphorePermit, RwLock},
    time::{Instant, sleep},
};
use url::Url;

use crate::{
    platform::listening_addresses,
    settings::Settings,
    transport::{Hub, Limit, Process, Throttle, TooLong},
};

const LISTEN_POLL: Duration = Duration::from_millis(5);
const STDERR_LINES_SHOWN: usize = 10;

pub struct Server {
    pub settings: Rc<Settings>,
    pub hub: Rc<Hub>,
    pub transport: Cell<Transport>,
    /// The target's URL, after any redirect within its origin.
    pub url: RefCell<Option<Url>>,
    pub throttle: Rc<Throttle>,
    pub listening: RefCell<Vec<IpAddr>>,
    /// The process behind the URL, if we started it. Its stdin stays open, as under a terminal.
    process: RefCell<Option<(Rc<Process>, ChildStdin)>>,
    /// How often that process has been restarted.
    pub generation: Cell<usize>,
    /// Cases share it. Whatever needs the server to itself takes it for writing.
    pub turn: RwLock<()>,
    /// Revisions that run their lanes side by side share it; one that must not takes it for writing.
    pub copies: RwLock<()>,
    pub quirks: Quirks,
    /// How long the first process took to answer.
    pub start_time: Cell<Option<Duration>>,
    /// Calls that were allowed only since a user's case names their tool, which may write.
    pub calls_on_trust: Cell<usize>,
    /// A suspicion has been tried again.
    pub has_confirmed: Cell<bool>,
    /// A process of it has exited before it listened or answered.
    has_exited_early: Cell<bool>,
    /// Why testing had to stop.
    pub failure: OnceCell<String>,
    pub activity: RefCell<[Activity; Revision::ALL.len()]>,
    /// Those of a user's case that the server has yet to ask for. Such cases run one at a time.
    pub scripted_answers: RefCell<Vec<ScriptedAnswer>>,
    scratch: OnceCell<Option<TempDir>>,
}

/// What the server has shown that we must work around.
#[derive(Default)]
pub struct Quirks {
    /// Copies of the server cannot run side by side.
    pub one_at_a_time: Cell<bool>,
    /// The server ignores the request that usually shows that it is alive.
    pub ignores_ping: Cell<bool>,
    /// The server refuses a client that declares capabilities.
    pub wants_bare_client: Cell<bool>,
    /// Kinds of input that are known to end the server, and so are not sent again.
    pub lethal: RefCell<HashSet<String>>,
}

/// What was done at one revision.
#[derive(Default)]
pub struct Activity {
    pub sent: u64,
    pub tools_called: BTreeSet<String>,
    pub notes: BTreeSet<String>,
    pub is_cut_short: bool,
    /// The nouns of the lists of which only a sample was used.
    pub sampled: BTreeSet<&'static str>,
}

impl Server {
    pub fn new(settings: Rc<Settings>) -> Rc<Self> {
        let dispatcher = Dispatcher::new(settings.secrets.clone(), |rule| settings.selects(rule.id));
        Rc::new(Self {
            hub: Hub::new(dispatcher),
            transport: Cell::new(if settings.url.is_some() { Transport::Http } else { Transport::Stdio }),
            url: RefCell::new(settings.url.clone()),
            throttle: Rc::new(Throttle::new(settings.is_local())),
            listening: RefCell::default(),
            process: RefCell::default(),
            generation: Cell::new(0),
            turn: RwLock::new(()),
            copies: RwLock::new(()),
            quirks: Quirks { one_at_a_time: Cell::new(settings.jobs == 1), ..Quirks::default() },
            start_time: Cell::new(None),
            calls_on_trust: Cell::new(0),
            has_confirmed: Cell::new(false),
            has_exited_early: Cell::new(false),
            failure: OnceCell::new(),
            activity: RefCell::default(),
            scripted_answers: RefCell::default(),
            scratch: OnceCell::new(),
            settings,
        })
    }

    pub fn note(&self, revision: Revision, note: impl AsRef<str>) {
        let note = shorten(&self.settings.secrets.mask(note.as_ref()), 400);
        self.activity.borrow_mut()[revision as usize].notes.insert(note);
    }

    /// Notes work that was not done, so that nobody takes a missing finding for a fixed one.
    pub fn cut_short(&self, revision: Revision, note: impl AsRef<str>) {
        self.note(revision, note);
        self.activity.borrow_mut()[revision as usize].is_cut_short = true;
    }

    pub fn current_url(&self) -> Option<Url> {
        self.url.borrow().clone()
    }

    pub fn sent(&self) -> u64 {
        self.activity.borrow().iter().map(|activity| activity.sent).sum()
    }

    pub(super) fn count_sent(&self, revision: Revision, request: &Request) {
        let activity = &mut self.activity.borrow_mut()[revision as usize];
        activity.sent += 1;
        let is_call = request.method == "tools/call" && request.flaws.iter().all(|it| *it == Flaw::InvalidArguments);
        let name = request.json["params"]["name"].as_str().filter(|_| is_call);
        if let Some(name) = name.filter(|name| !activity.tools_called.contains(*name)) {
            activity.tools_called.insert(name.to_owned());
        }
    }

    /// `None` when no more may be sent.
    pub(super) async fn wait_for_turn(&self) -> Option<OwnedSemaphorePermit> {
        crate::auth::keep_fresh(&self.settings).await.map_err(|problem| self.failure.set(problem)).ok()?;
        let give_up = |TooLong(rest)| {
            self.failure.set(format!("the server is rate limiting us, and asks for a rest of {rest:.0?}"))
        };
        self.throttle.turn().await.map_err(give_up).ok()
    }

    /// Starts the process behind the URL, if there is a command, and waits until it listens.
    pub async fn start(&self) -> Result<(), String> {
        let (Some(launch), Some(url)) = (&self.settings.launch, &self.settings.url) else { return Ok(()) };
        let addresses = url.socket_addrs(|| None).map_err(|error| format!("cannot resolve the URL's host: {error}"))?;
        let port = url.port_or_known_default().unwrap_or_default();
        let is_listening = async || TcpStream::connect(addresses.as_slice()).await.is_ok();
        if self.settings.is_local() && is_listening().await {
            return Err(format!("port {port} is in use already, so the URL would not reach the server that we start"));
        }
        let (process, stdin, stdout) = Process::start(launch)?;
        process.drain(stdout);
        let (process, started) = (Rc::new(process), Instant::now());
        self.process.replace(Some((process.clone(), stdin)));
        while !is_listening().await {
            // A launcher may exit with success and leave the server running.
            if let Some(how @ How::Exited { success: false, .. }) = process.exit() {
                return Err(self.describe_end(&process.ending(how), "before it listened"));
            }
            if started.elapsed() > self.settings.start_timeout {
                let how = process.exit().unwrap_or(How::Stuck(self.settings.start_timeout));
                return Err(self.describe_end(&process.ending(how), &format!("without listening on port {port}")));
            }
            sleep(LISTEN_POLL).await;
        }
        self.listening.replace(listening_addresses(process.id(), port));
        Ok(())
    }

    pub fn process(&self) -> Option<Rc<Process>> {
        self.process.borrow().as_ref().map(|(process, _)| process.clone())
    }

    pub async fn stop(&self) {
        if let Some((process, _)) = self.process.take() {
            process.stop().await;
        }
    }

    pub async fn restart(&self) -> Result<(), String> {
        self.stop().await;
        self.generation.set(self.generation.get() + 1);
        self.start().await
    }

    /// Whether it may fare better alone: servers side by side can fight over a port, a lock or our memory.
    pub fn may_have_been_crowded_out(&self) -> bool {
        let ledger = self.hub.ledger();
        (self.failure.get().is_some() && self.has_exited_early.get())
            || self.hub.dismissals.borrow().values().any(|limit| *limit == Limit::Memory)
            || Revision::ALL.into_iter().any(|revision| ledger.catalog(revision).is_overfull)
    }

    /// One message for a server that ended or stalled before it could be tested.
    pub(super) fn describe_end(&self, ending: &Ending, when: &str) -> String {
        self.has_exited_early.update(|before| before || matches!(ending.how, How::Exited { .. }));
        let (what, hint) = match &ending.how {
            How::Exited { status, .. } => (
                format!("the server ended with {status} {when}"),
                "\nIt gets a minimal environment, as under a real host: pass the variables that it needs with --env NAME[=VALUE].",
            ),
            How::Unreachable(why) | How::Breaking(why) => (format!("the server went away {when}: {why}"), ""),
            How::Dismissed(why) => (format!("the server could not be tested: {why}"), ""),
            How::Stuck(waited) => (
                format!("the server ran for {waited:.0?} {when}"),
                "\nIf it is only slow to start, raise --start-timeout.",
            ),
        };
        let lines: Vec<_> = ending.stderr.trim_end().lines().collect();
        let last = lines[lines.len().saturating_sub(STDERR_LINES_SHOWN)..].iter();
        let stderr: String = last.map(|line| format!("\n  {}", shorten(line, 300))).collect();
        let heading = if stderr.is_empty() { "" } else { "\nIts last lines on stderr:" };
        format!("{what}{heading}{stderr}{hint}")
    }

    /// An empty folder to offer as a root.
    pub fn root(&self) -> Option<PathBuf> {
        Some(self.scratch()?.join("root"))
    }

    /// A file of our own, outside that root and outside anything that the server means to serve.
    pub fn canary(&self) -> Option<PathBuf> {
        Some(self.scratch().filter(|_| self.settings.is_local())?.join("canary.txt"))
    }

    fn scratch(&self) -> Option<&std::path::Path> {
        let make = || {
            let folder = tempfile::Builder::new().prefix("mcp-assay-").tempdir().ok()?;
            std::fs::create_dir(folder.path().join("root")).ok()?;
            std::fs::write(folder.path().join("canary.txt"), CANARY_CONTENT).ok()?;
            Some(folder)
        };
        self.scratch.get_or_init(make).as_ref().map(TempDir::path)
    }
}
