//! A connection that runs cases in turn. It is reopened when lost, and what seemed to cause a
//! crash or a missing reply is tried again on a fresh one before it counts.

use std::{rc::Rc, time::Duration};

use mcp_assay_core::{
    case::{ClientKind, Session},
    event::{ConnectionId, EventKind, Transport},
    ledger::Flaw,
};
use mcp_assay_spec::Revision;
use tokio::sync::RwLockWriteGuard;

use super::{
    negotiate::BEFORE_INITIALIZED,
    play::{Job, Played},
};
use crate::client::{Client, Greeting, Lost, Server};

const IMPOSSIBLE_VERSION: &str = "1900-01-01";
/// Past this many, a lane's suspicions are no longer worth a process each.
const MAX_CONFIRMATIONS: usize = 25;

pub struct Lane {
    server: Rc<Server>,
    revision: Revision,
    session: Session,
    profile: ClientKind,
    client: Option<Rc<Client>>,
    /// What has run on the current connection, and may run again.
    history: Vec<Rc<Job>>,
    /// A user's case that may write has run on it.
    has_written: bool,
    was_opened: bool,
    confirmations: usize,
}

/// No connection could be opened, for this reason.
pub struct Unopened(pub String);

impl Lane {
    pub fn new(server: &Rc<Server>, revision: Revision, session: Session, profile: ClientKind) -> Self {
        let profile =
            if server.quirks.wants_bare_client.get() && !revision.is_stateless() { ClientKind::Bare } else { profile };
        let server = server.clone();
        Self {
            server,
            revision,
            session,
            profile,
            client: None,
            history: Vec::new(),
            has_written: false,
            was_opened: false,
            confirmations: 0,
        }
    }

    /// Takes over a connection whose handshake is done.
    pub fn adopt(&mut self, client: Option<Rc<Client>>) {
        self.client = client;
    }

    /// Its connection, if it is the main lane.
    pub fn main_connection(&self) -> Option<ConnectionId> {
        let is_main = (self.session, self.profile) == (Session::Main, ClientKind::Host);
        self.client.as_ref().filter(|_| is_main).map(|client| client.id())
    }

    pub fn was_opened(&self) -> bool {
        self.was_opened || self.client.is_some()
    }

    pub async fn collect_silences(&self) {
        if let Some(client) = &self.client {
            client.collect_silences().await;
        }
    }

    pub fn is_open(&self) -> bool {
        self.client.as_ref().is_some_and(|client| {
            let state = client.tap.state();
            state.ending.is_none() && !state.session_expired && client.generation == self.server.generation.get()
        })
    }

    pub async fn client(&mut self) -> Result<Rc<Client>, Unopened> {
        if let Some(client) = self.client.clone().filter(|_| self.is_open()) {
            return Ok(client);
        }
        let (hub, was_dismissed) =
            (self.server.hub.clone(), self.client.as_ref().is_some_and(|it| it.tap.state().dismissal().is_some()));
        let started = hub.now();
        self.close().await;
        let client = self.open().await?;
        if was_dismissed {
            hub.allowance.spend_waiting(started, hub.now());
        }
        self.was_opened = true;
        Ok(self.client.insert(client).clone())
    }

    pub async fn close(&mut self) {
        self.history.clear();
        self.has_written = false;
        if let Some(client) = self.client.take() {
            client.close().await;
        }
    }

    async fn open(&self) -> Result<Rc<Client>, Unopened> {
        if let Some(failure) = self.server.failure.get() {
            return Err(Unopened(failure.clone()));
        }
        let connect = || Client::connect(&self.server, self.revision, self.profile).map_err(Unopened);
        let mut client = connect()?;
        let is_first_second = self.session == Session::Second && !self.was_opened;
        if self.session == Session::Unopened || (is_first_second && self.revision.is_stateless()) {
            client.open_event_stream().await.map_err(Unopened)?;
            return Ok(client);
        }
        let mut offer_is_suspect = false;
        if is_first_second {
            if self.offer_impossible_version(&client).await {
                return Ok(client);
            }
            offer_is_suspect = client.tap.state().suspicions > 0;
            if client.tap.state().initialize_answered.is_some() || client.check_alive().is_err() {
                client.close().await;
                client = connect()?;
            }
        }
        let greeting = if self.revision.is_stateless() {
            client.discover(std::future::pending()).await
        } else {
            client.initialize(self.revision.as_str()).await
        };
        let problem = match greeting {
            Greeting::Accepted(_) if client.revision() == self.revision => {
                if !self.revision.is_stateless() {
                    client
                        .finish_handshake(if self.session == Session::Fresh {
                            Duration::ZERO
                        } else {
                            BEFORE_INITIALIZED
                        })
                        .await;
                }
                // This copy has started beside the others, so the one before did not lose a fight.
                if offer_is_suspect && !self.server.quirks.one_at_a_time.get() {
                    let another = connect()?;
                    another.tap.feed(EventKind::Confirming(true));
                    another.initialize(IMPOSSIBLE_VERSION).await;
                    another.close().await;
                }
                return Ok(client);
            }
            Greeting::Accepted(other) => format!("the server now offers {other} in place of {}", self.revision),
            Greeting::Refused(why) | Greeting::NoEndpoint(why) | Greeting::Unreached(why) | Greeting::Failed(why) => {
                why
            }
        };
        client.close().await;
        Err(Unopened(problem))
    }

    /// The server has to counter with a version of its own. If that is the one under test, the
    /// connection serves on, which saves a process.
    async fn offer_impossible_version(&self, client: &Client) -> bool {
        if client.transport == Transport::Stdio {
            // Time for the server to start, and to say something that it should not.
            let start_time = self.server.start_time.get().unwrap_or_default();
            client
                .tap
                .within(start_time.min(self.server.settings.timeout) * 3 / 4 + BEFORE_INITIALIZED, |_| false)
                .await;
        }
        // A process that is gone by now did not die of the offer.
        client.tap.feed(EventKind::Confirming(client.check_alive().is_ok() && self.server.quirks.one_at_a_time.get()));
        let greeting = client.initialize(IMPOSSIBLE_VERSION).await;
        client.tap.feed(EventKind::Confirming(false));
        if greeting != Greeting::Accepted(self.revision.to_string()) {
            return false;
        }
        client.ping_early().await;
        client.finish_handshake(BEFORE_INITIALIZED).await;
        client.check_alive().is_ok()
    }

    /// Nothing is played once the server has spent its allowance.
    pub async fn run(&mut self, job: Rc<Job>) -> Result<Played, Unopened> {
        let hub = self.server.hub.clone();
        if hub.allowance.is_spent() {
            return Ok(Played::default());
        }
        self.play_and_confirm(job)
            .await
            .or_else(|it| if hub.allowance.is_spent() { Ok(Played::default()) } else { Err(it) })
    }

    /// A connection for the steps that are marked `beside` lasts until the case ends.
    async fn play(&self, job: &Job, client: &Client) -> Played {
        let mut lane = Self::new(&self.server, client.revision(), Session::Fresh, ClientKind::Host);
        let other = if job.case.steps.iter().any(|step| step.beside) { lane.client().await.ok() } else { None };
        let played = job.play_beside(client, other.as_deref()).await;
        lane.close().await;
        played
    }

    async fn play_and_confirm(&mut self, job: Rc<Job>) -> Result<Played, Unopened> {
        let server = self.server.clone();
        let turn = if job.needs_the_server_alone && server.transport.get() != Transport::Stdio {
            (None, Some(server.turn.write().await))
        } else {
            (Some(server.turn.read().await), None)
        };
        if matches!(self.session, Session::Fresh | Session::Unopened) {
            self.close().await;
        }
        let client = self.client().await?;
        let suspicions = client.tap.state().suspicions;
        let calls_on_trust = server.calls_on_trust.get();
        let mut played = self.play(&job, &client).await;
        drop(turn);
        let may_repeat = server.calls_on_trust.get() == calls_on_trust;
        self.has_written |= !may_repeat;
        self.history.extend(may_repeat.then(|| job.clone()));
        if client.tap.state().dismissal().is_some() {
            client.avoid_culprit();
            return Ok(played);
        }
        let is_lost = client.tap.state().loss().is_some();
        // A process that never spoke failed to start, whatever it was sent.
        if is_lost
            && client.transport == Transport::Stdio
            && client.tap.state().last_reply.is_none()
            && !self.server.quirks.one_at_a_time.get()
        {
            self.close().await;
            return Err(Unopened("a second copy of the server does not start".to_owned()));
        }
        if !is_lost && client.tap.state().suspicions == suspicions {
            return Ok(played);
        }
        if may_repeat && !(self.has_written && client.has_exited()) {
            Box::pin(self.confirm(&client, is_lost)).await?;
        } else if !Box::pin(self.judge_unrepeated(&client, is_lost)).await? {
            let reason = "the server failed to answer once, and a case that may write is not repeated";
            server.note(
                self.revision,
                format!("in the case {}, {reason} unless --allow-tool names its tools", job.case.name),
            );
            played.leave_open(&job.case, reason.to_owned());
        }
        Ok(played)
    }

    /// For what may have written, and so runs once. An exit is evidence enough, and a silence is not.
    /// Says whether it counted.
    async fn judge_unrepeated(&self, suspect: &Client, was_lost: bool) -> Result<bool, Unopened> {
        let exit = suspect.tap.state().ending.clone().filter(|_| suspect.has_exited());
        if let Some(exit) = exit {
            suspect.tap.feed(EventKind::Confirming(true));
            suspect.tap.feed(EventKind::Ended(exit));
        }
        if was_lost && suspect.transport != Transport::Stdio {
            if self.server.settings.launch.is_none() {
                return Ok(!self.is_reachable(suspect).await);
            }
            self.server.restart().await.map_err(Unopened)?;
        }
        Ok(suspect.has_exited())
    }

    /// For work that is no case, and that may be done twice. It is confirmed as a whole.
    pub async fn run_flow(&mut self, flow: impl AsyncFn(&Client) -> Result<(), Lost>) -> Result<(), Unopened> {
        let server = self.server.clone();
        let turn = server.turn.read().await;
        let suspect = self.client().await?;
        let suspicions = suspect.tap.state().suspicions;
        let _ = flow(&suspect).await;
        drop(turn);
        if suspect.tap.state().dismissal().is_some() {
            suspect.avoid_culprit();
            return Ok(());
        }
        let was_lost = suspect.tap.state().loss().is_some();
        if !was_lost && suspect.tap.state().suspicions == suspicions {
            return Ok(());
        }
        let _alone = alone(&server).await;
        if !self.may_confirm(&suspect, was_lost).await {
            return Ok(());
        }
        if was_lost {
            self.restart_if_shared().await?;
        }
        self.close().await;
        let client = self.client().await?;
        client.tap.feed(EventKind::Confirming(true));
        let _ = flow(&client).await;
        client.tap.feed(EventKind::Confirming(false));
        self.recover(&client).await.map(drop)
    }

    async fn may_confirm(&mut self, suspect: &Client, was_lost: bool) -> bool {
        self.confirmations += 1;
        let server = &self.server;
        let is_too_dear = server.has_confirmed.replace(true) && server.hub.allowance.is_low() && !suspect.has_exited();
        if self.confirmations > MAX_CONFIRMATIONS || is_too_dear || server.failure.get().is_some() {
            server.cut_short(self.revision, "the server failed so often that not every failure was confirmed");
            return false;
        }
        // Only a URL has no command.
        !was_lost || server.settings.launch.is_some() || self.is_reachable(suspect).await
    }

    /// On stdio each connection starts a process of its own.
    async fn restart_if_shared(&self) -> Result<(), Unopened> {
        if self.server.transport.get() != Transport::Stdio && self.server.settings.launch.is_some() {
            self.server.restart().await.map_err(Unopened)?;
        }
        Ok(())
    }

    async fn confirm(&mut self, suspect: &Rc<Client>, was_lost: bool) -> Result<(), Unopened> {
        let server = self.server.clone();
        let _alone = alone(&server).await;
        let history = std::mem::take(&mut self.history);
        if !self.may_confirm(suspect, was_lost).await {
            return Ok(());
        }
        // Death can show one message late, and some faults need all that came before.
        let mut lengths = vec![1, history.len().min(2), history.len()];
        lengths.dedup();
        for length in lengths {
            if was_lost {
                self.restart_if_shared().await?;
            }
            if self.replay(&history[history.len() - length..]).await? {
                return Ok(());
            }
        }
        if was_lost && suspect.transport == Transport::Stdio {
            let case = history.last().map_or("", |job| &job.case.name);
            server.note(
                self.revision,
                format!("the server was lost once, during the case {case}, and not when that was repeated"),
            );
        }
        Ok(())
    }

    /// Runs jobs on a fresh connection, where a crash or a missing reply counts. Says whether one came.
    async fn replay(&mut self, jobs: &[Rc<Job>]) -> Result<bool, Unopened> {
        self.close().await;
        let client = self.client().await?;
        let confirmed = client.tap.state().confirmed;
        client.tap.feed(EventKind::Confirming(true));
        for job in jobs {
            self.play(job, &client).await;
        }
        let is_handshaken = self.session != Session::Unopened && client.tap.state().pipe_closed.is_none();
        if client.drain().await.is_ok() && is_handshaken && client.fence().await.is_ok() {
            let _ = client.fence().await;
        }
        client.tap.feed(EventKind::Confirming(false));
        self.history = jobs.to_vec();
        let has_recurred = client.tap.state().confirmed > confirmed;
        Ok(self.recover(&client).await? || has_recurred)
    }

    /// Says whether the server was lost while confirming. What it died of is then not sent again.
    async fn recover(&self, client: &Client) -> Result<bool, Unopened> {
        if client.tap.state().loss().is_none() {
            return Ok(false);
        }
        let kind = self.server.hub.dispatcher().culprit(client.id()).and_then(|it| Client::kind_of_input(&it.request));
        self.server.quirks.lethal.borrow_mut().extend(kind);
        self.restart_if_shared().await?;
        Ok(true)
    }

    /// A server that we did not start cannot be restarted. If it is gone, that ends the run.
    async fn is_reachable(&self, suspect: &Client) -> bool {
        let Err(Unopened(why)) = async {
            self.open().await?.close().await;
            Ok(())
        }
        .await
        else {
            return true;
        };
        let (server, ending) = (&self.server, suspect.tap.state().ending.clone());
        // Between us and a remote server there is a network, which may be what failed.
        if let Some(ending) = ending.filter(|_| server.settings.is_local() && server.failure.get().is_none()) {
            let open: Vec<_> = server.hub.ledger().connections().filter(|it| !it.closed).map(|it| it.id).collect();
            let blamed = {
                let dispatcher = server.hub.dispatcher();
                let culprits = open.into_iter().filter_map(|connection| dispatcher.culprit(connection));
                let malformed = culprits.filter(|it| it.request.flaws.iter().copied().any(Flaw::is_disruptive));
                malformed.max_by_key(|it| it.id).map_or(suspect.id(), |it| it.connection)
            };
            server.hub.feed(blamed, EventKind::Confirming(true));
            server.hub.feed(blamed, EventKind::Ended(ending));
        }
        let _ = server.failure.set(format!("the server went away during the run, so the rest was not tested: {why}"));
        false
    }
}

/// Keeps other connections off a process that they share, so that what happens next is not their doing.
async fn alone(server: &Server) -> Option<RwLockWriteGuard<'_, ()>> {
    if server.transport.get() == Transport::Stdio { None } else { Some(server.turn.write().await) }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use mcp_assay_core::event::{Ending, How};

    use super::*;
    use crate::client::tests::on_a_silent_server;

    #[tokio::test]
    async fn a_flow_shares_the_server_and_has_it_alone_to_confirm() {
        on_a_silent_server(async |server| {
            let rounds = RefCell::new(Vec::new());
            let flow = async |client: &Client| {
                let others_may_restart = server.turn.try_write().is_ok();
                let others_may_send = server.turn.try_read().is_ok();
                rounds.borrow_mut().push((client.tap.state().confirming, others_may_restart, others_may_send));
                client.tap.feed(EventKind::Ended(Ending { how: How::Stuck(Duration::ZERO), stderr: String::new() }));
                Err(Lost)
            };
            let mut lane = Lane::new(&server, Revision::NEWEST, Session::Unopened, ClientKind::Host);
            assert!(lane.run_flow(flow).await.is_ok());
            assert_eq!(rounds.take(), [(false, false, true), (true, false, false)]);
        })
        .await;
    }
}
