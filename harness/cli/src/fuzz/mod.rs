//! The fuzzer: hunters send generated episodes, and what they suspect is tried again on a bench of
//! its own, shrunk and saved.

mod bench;
mod clock;
mod findings;
mod hunter;
mod report;
mod shell;
mod suspect;
mod triage;

use std::{
    cell::{Cell, RefCell},
    path::PathBuf,
    rc::Rc,
    time::Duration,
};

use futures_util::future::join_all;
use mcp_assay_core::event::Transport;
use mcp_assay_spec::Revision;
use tokio::{sync::Semaphore, task::JoinHandle};

use self::{
    clock::Clock,
    findings::Findings,
    hunter::{Hunter, Seat},
    suspect::Suspect,
};
use crate::{
    client::Server,
    runner::negotiate::{Offers, negotiate},
};

const MAX_DEFAULT_JOBS: usize = 4;
/// Much of a trial is waiting for a process or a timeout. During the hunt there is one at a time, since
/// their starts would take the cores from it.
const TRIALS_AT_ONCE: usize = 3;
/// With more trials than this ahead of it, a suspect keeps only its recent history.
const WHOLE_HISTORIES: usize = 2;

pub struct Terms {
    pub seed: u64,
    pub time: Option<Duration>,
    pub iterations: Option<u64>,
    pub shrink_time: Duration,
    pub out: PathBuf,
}

pub struct Campaign {
    server: Rc<Server>,
    terms: Terms,
    revisions: RefCell<Vec<Revision>>,
    offers: RefCell<Offers>,
    clock: Clock,
    is_hunting: Cell<bool>,
    inputs: Cell<u64>,
    /// A hunter holds one of these while it has a connection.
    jobs: Semaphore,
    benches: Semaphore,
    trials: RefCell<Vec<JoinHandle<()>>>,
    /// Warnings and advice, which wait until the hunt is over.
    postponed: RefCell<Vec<Suspect>>,
    findings: Findings,
}

impl Campaign {
    pub fn new(server: &Rc<Server>, terms: Terms) -> Rc<Self> {
        server.hub.dispatcher().shorten_memory();
        Rc::new(Self {
            findings: Findings::new(server.settings.clone(), terms.out.clone()),
            server: server.clone(),
            terms,
            revisions: RefCell::default(),
            offers: RefCell::default(),
            clock: Clock::default(),
            is_hunting: Cell::new(true),
            inputs: Cell::new(0),
            jobs: Semaphore::new(0),
            benches: Semaphore::new(1),
            trials: RefCell::default(),
            postponed: RefCell::default(),
        })
    }

    pub async fn run(self: &Rc<Self>) {
        let server = &self.server;
        let (agreements, offers) =
            negotiate(server).await.map_err(|problem| server.failure.set(problem)).unwrap_or_default();
        self.offers.replace(offers);
        self.revisions.replace(agreements.iter().map(|it| it.revision).collect());
        // What the handshakes of other revisions showed is for `check` to report.
        server.hub.dispatcher().watch();

        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let wanted = server.settings.options.jobs.map_or(cores.min(MAX_DEFAULT_JOBS), usize::from);
        let jobs = if self.is_exclusive() { 1 } else { wanted };
        self.jobs.add_permits(jobs);
        let (revisions, mut hunters) = (agreements.len(), Vec::new());
        for (index, mut agreement) in agreements.into_iter().enumerate() {
            let (revision, takes_turns) = (agreement.revision, jobs < revisions);
            if let Some(client) = agreement.client.take_if(|_| takes_turns) {
                client.close().await;
            }
            for copy in 0..jobs.saturating_sub(index).div_ceil(revisions).max(1) {
                let seat = Seat { revision, copy, part: (hunters.len(), jobs.max(revisions)), takes_turns };
                hunters.push(Hunter::new(self.clone(), seat).hunt(agreement.client.take()));
            }
        }
        join_all(hunters).await;
        self.is_hunting.set(false);
        self.benches.add_permits(TRIALS_AT_ONCE - 1);
        for suspect in self.postponed.take() {
            self.examine(suspect).await;
        }
        join_all(self.trials.take()).await;
        server.stop().await;
    }

    /// Whether the hunters and the bench have to take turns at one server.
    fn is_exclusive(&self) -> bool {
        self.server.transport.get() != Transport::Stdio || self.server.quirks.one_at_a_time.get()
    }

    fn is_over(&self) -> bool {
        self.server.failure.get().is_some()
            || self.terms.iterations.is_some_and(|most| self.inputs.get() >= most)
            || self.terms.time.is_some_and(|most| self.clock.spent(self.server.hub.now()) >= most)
    }

    /// Whether inputs may depend on how long replies take.
    fn is_timed(&self) -> bool {
        self.terms.iterations.is_none()
    }

    /// Confirms, shrinks and saves: beside the hunt where that is possible.
    async fn examine(self: &Rc<Self>, suspect: Suspect) {
        let (campaign, ahead) = (self.clone(), self.trials.borrow().iter().filter(|it| !it.is_finished()).count());
        let suspect = if ahead > WHOLE_HISTORIES { suspect.waiting() } else { suspect };
        let trial = async move {
            let _bench = campaign.benches.acquire().await;
            triage::examine(&campaign, suspect).await;
        };
        if !self.is_exclusive() {
            return self.trials.borrow_mut().push(tokio::task::spawn_local(trial));
        }
        trial.await;
    }
}
