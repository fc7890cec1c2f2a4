//! Plays the episodes whose steps wait for each other.

use std::{cell::Cell, rc::Rc, time::Duration};

use mcp_assay_core::{
    case::{Case, Session, Wait},
    event::SendId,
    ledger::Exchange,
    session::{Company, Episode},
};

use super::{Hunter, Spent, traffic::Flight, window};
use crate::{client::Client, fuzz::bench::job, runner::lane::Lane};

/// A first call may keep the whole server busy for this many times the usual patience.
const FIRST_CALL_FACTOR: u32 = 5;
/// Other requests are sent once an episode has taken this long.
const IDLE: Duration = Duration::from_millis(8);
/// They get this part of the usual window, so that they do not delay its steps by much.
const BESIDE_SHARE: usize = 4;
const MAX_SAVED: usize = 200;

impl Hunter {
    pub(super) async fn play_saved_up(&mut self, client: &Client) -> Result<(), Spent> {
        self.await_replies(client, 0).await?;
        let is_timed = self.campaign.is_timed();
        // More may be saved up meanwhile.
        for _ in 0..self.alone.len() {
            let Some(episode) = self.alone.pop_front().filter(|_| !is_timed || !self.campaign.is_over()) else { break };
            let started = self.server.hub.now();
            let outcome = self.play(client, &episode).await;
            let took = self.server.hub.now() - started;
            self.generator().charge(&episode, if is_timed { took } else { Duration::ZERO }, episode.steps.len());
            outcome?;
            if episode.is_introduction {
                self.patience = self.patience.max(took * 2).min(self.server.settings.timeout);
            }
            self.take_alarms(client).await;
        }
        Ok(())
    }

    /// The connection's last episode, in which only a loss counts.
    pub(super) async fn play_last_episode(&mut self, client: &Client) -> Result<(), Spent> {
        self.part_from_visitor().await;
        client.collect_silences().await;
        self.take_alarms(client).await;
        let episode = Rc::new(self.generator().farewell());
        self.farewell = Some(SendId(self.server.hub.next_id()));
        self.play(client, &episode).await
    }

    async fn play(&mut self, client: &Client, episode: &Rc<Episode>) -> Result<(), Spent> {
        self.remember(episode);
        if episode.session != Session::Main {
            self.part_from_visitor().await;
        }
        let job = job(Case { steps: episode.steps.clone(), ..Case::default() });
        let (mut visit, profile, started) = (None, client.profile.get(), self.server.hub.now());
        let playing = async {
            if episode.session == Session::Main {
                return job.play(client).await.sends;
            }
            if let Ok(other) = Lane::new(&client.server, client.revision(), Session::Fresh, profile).client().await {
                job.play(visit.insert(other)).await;
            }
            Vec::new()
        };
        // A step waits for the whole timeout, which is for the bench to do.
        let patience = self.patience * if episode.is_introduction { FIRST_CALL_FACTOR } else { 2 };
        let is_done = Cell::new(false);
        let playing = async {
            let sends = tokio::time::timeout(patience + episode.pauses(), playing).await;
            is_done.set(true);
            sends
        };
        let sends = if episode.company == Company::Waiting && self.campaign.is_timed() {
            let mut playing = std::pin::pin!(playing);
            match tokio::time::timeout(IDLE, &mut playing).await {
                Ok(sends) => sends,
                Err(_) => {
                    let (sends, beside) = tokio::join!(playing, self.send_until(client, &is_done));
                    beside?;
                    sends
                }
            }
        } else {
            playing.await
        };
        client.answering.take();
        if episode.is_introduction {
            // A huge reply has to be known for one before its like is asked for many times at once.
            client.tap.within(self.server.settings.timeout, |_| client.tap.congestion(patience).is_none()).await;
        }
        if let Some(other) = visit {
            self.take_alarms(&other).await;
            self.visitor = Some(other);
        }
        match sends {
            Ok(sends) => self.learn_from(client, episode, &sends, started),
            Err(_) => self.check_pulse(client).await?,
        }
        client.check_alive().map_err(|_| Spent)
    }

    async fn send_until(&mut self, client: &Client, is_done: &Cell<bool>) -> Result<(), Spent> {
        while !is_done.get() && !self.campaign.is_over() && self.alone.len() < MAX_SAVED {
            self.send_next(client, window(client) / BESIDE_SHARE).await?;
        }
        self.await_replies(client, 0).await
    }

    /// Retries make more sends than there are steps, and then only the first is sure to match.
    fn learn_from(&mut self, client: &Client, episode: &Rc<Episode>, sends: &[SendId], sent: Duration) {
        let requests = || episode.steps.iter().enumerate().filter(|(_, step)| step.request.is_some());
        let matching = if requests().count() == sends.len() { sends.len() } else { 1 };
        let ledger = client.tap.hub.ledger();
        for ((index, step), send) in requests().zip(sends).take(matching) {
            let is_own = |it: &&Exchange| Some(it.method()) == step.request.as_deref();
            let Some(exchange) = ledger.exchange(*send).filter(is_own) else { continue };
            match index {
                0 if episode.is_introduction => self.generator().observe_first(episode, exchange),
                _ if step.wait != Wait::Never => self.generator().observe(episode, index, exchange),
                _ => continue,
            }
            if exchange.fate.is_none() && episode.is_introduction {
                self.late.push(Flight { send: *send, episode: episode.clone(), step: index, sent });
            }
        }
    }
}
