//! Keeps many requests in flight, and tells the generator what came of them.

use std::{rc::Rc, time::Duration};

use mcp_assay_core::{
    case::Variables,
    event::{Ending, EventKind, How, SendId, Transport},
    ledger::{Exchange, Fate, Ledger},
    session::{Company, Episode},
};

use super::{Hunter, Spent};
use crate::client::{Body, Client};

/// A request that later ones have overtaken is waited for this long, and then goes on by itself.
const LAG: Duration = Duration::from_millis(25);
/// This many requests go out together, unless that is more than half the window.
const REFILL: usize = 32;
/// With this many calls at work, no more slow ones are started.
const MAX_LATE: usize = 96;

pub struct Flight {
    pub send: SendId,
    pub episode: Rc<Episode>,
    pub step: usize,
    pub sent: Duration,
}

impl Flight {
    /// When it was settled. One that the ledger has forgotten is over as well.
    fn end(&self, ledger: &Ledger) -> Option<Duration> {
        ledger.exchange(self.send).map_or(Some(self.sent), |it| Some(it.settled?.at))
    }
}

impl Hunter {
    pub(super) fn remember(&mut self, episode: &Rc<Episode>) {
        self.history.push(SendId(self.server.hub.next_id()), episode.clone());
    }

    /// Sends all of an episode's requests at once, and then makes room in the window.
    pub(super) async fn launch(&mut self, client: &Client, episode: &Rc<Episode>, window: usize) -> Result<(), Spent> {
        let is_background = episode.company == Company::Background;
        if is_background && self.late.len() > MAX_LATE && self.campaign.is_timed() {
            return Box::pin(self.await_replies(client, window / 2)).await;
        }
        self.remember(episode);
        for (index, step) in episode.steps.iter().enumerate() {
            let params = step.params.as_ref().and_then(|params| Variables::default().fill(params).ok());
            let message = client.request(step.request.as_deref().unwrap_or_default(), params);
            let Ok(send) = client.send(Body::Json(message).into()).await else { continue };
            let flight = Flight { send, episode: episode.clone(), step: index, sent: self.server.hub.now() };
            if is_background { self.late.push(flight) } else { self.window.push_back(flight) }
        }
        if self.window.len() >= window {
            // Boxed, or each launch would pay for moving this large future.
            return Box::pin(self.await_replies(client, window - window.min(REFILL * 2) / 2)).await;
        }
        if self.window.len().is_multiple_of(REFILL) && self.campaign.is_timed() {
            // The server can work on these while we write the next.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Waits until only `rest` requests are left in the window. A run that is to be repeatable
    /// takes the replies in the order of the requests.
    pub(super) async fn await_replies(&mut self, client: &Client, rest: usize) -> Result<(), Spent> {
        let is_timed = self.campaign.is_timed();
        let lag = if is_timed { LAG.min(self.patience) } else { self.patience };
        while self.window.len() > rest {
            let wanted = self.window.len() - rest;
            let eligible = if is_timed { self.window.len() } else { wanted };
            let have_come = |ledger: &Ledger| {
                let open = self.window.iter().take(eligible).filter(|it| it.end(ledger).is_none());
                open.take(eligible - wanted + 1).count() <= eligible - wanted
            };
            let has_stalled = !client.tap.until(self.window[0].sent.max(self.last_reply) + lag, have_come).await;
            if self.collect(client, eligible).await? == 0 && has_stalled {
                self.get_past_the_oldest(client).await?;
            }
            self.let_go(client, lag, has_stalled);
        }
        self.collect(client, 0).await?;
        self.take_alarms(client).await;
        self.review_stragglers(client).await
    }

    /// Takes in the replies to the `eligible` oldest requests and to the late ones, and says how many there were.
    async fn collect(&mut self, client: &Client, eligible: usize) -> Result<usize, Spent> {
        let (hub, is_timed) = (self.server.hub.clone(), self.campaign.is_timed());
        let waiting_since = self.window.front().map_or(Duration::MAX, |oldest| oldest.sent);
        let (mut landed, mut was_cut) = (Vec::new(), false);
        {
            let ledger = hub.ledger();
            let is_over = |it: &mut Flight| it.end(&ledger).is_some();
            let mut window = Vec::from(std::mem::take(&mut self.window));
            landed.extend(window.extract_if(..eligible.min(window.len()), is_over).map(|it| (it, false)));
            self.window = window.into();
            let is_telling = |it: &Flight| is_timed || ledger.exchange(it.send).is_some_and(Exchange::is_large);
            landed.extend(self.late.extract_if(.., is_over).filter(is_telling).map(|it| (it, true)));
            if is_timed {
                landed.sort_by_cached_key(|(flight, _)| flight.end(&ledger));
            }
            for (flight, is_late) in &landed {
                let Some((exchange, end)) = ledger.exchange(flight.send).zip(flight.end(&ledger)) else { continue };
                was_cut |= exchange.fate == Some(Fate::Cut);
                // The time for which it held up the others.
                let took = end.saturating_sub(flight.sent.max(waiting_since).max(self.last_reply));
                self.last_reply = self.last_reply.max(end);
                let generator = self.generator();
                match is_late {
                    true => generator.observe_late(&flight.episode, flight.step, exchange),
                    false => generator.observe(&flight.episode, flight.step, exchange),
                }
                if exchange.is_large() {
                    generator.discourage(&flight.episode);
                }
                generator.charge(&flight.episode, if is_timed { took } else { Duration::ZERO }, 1);
            }
        }
        if was_cut && client.fence().await.is_err() {
            // They are the suspects.
            let is_unanswered = |it: &Flight| client.look(it.send, |it| it.reply().is_none()) == Some(true);
            landed.into_iter().map(|(it, _)| it).filter(is_unanswered).rev().for_each(|it| self.window.push_front(it));
            return Err(Spent);
        }
        Ok(landed.len())
    }

    /// Has the oldest request answered or overtaken, unless the server is lost.
    async fn get_past_the_oldest(&mut self, client: &Client) -> Result<(), Spent> {
        let oldest = self.window[0].send;
        let was_closed_early = client.look(oldest, |it| it.stream.end.is_some()) == Some(true);
        if was_closed_early && client.transport == Transport::Http {
            // This resumes its stream.
            client.reply_by(oldest, Some(self.patience)).await.map_err(|_| Spent)?;
        }
        if client.tap.state().newest_answered < Some(oldest) {
            self.check_pulse(client).await?;
        }
        let is_open = self.window[0].end(&self.server.hub.ledger()).is_none();
        self.late.extend(self.window.pop_front_if(|_| is_open));
        client.check_alive().map_err(|_| Spent)
    }

    /// Stops waiting for the requests that were overtaken a while ago.
    fn let_go(&mut self, client: &Client, lag: Duration, has_stalled: bool) {
        let (now, newest) = (self.server.hub.now(), client.tap.state().newest_answered);
        let hub = self.server.hub.clone();
        let is_left_behind =
            |it: &mut Flight| Some(it.send) < newest && now > it.sent + lag && it.end(&hub.ledger()).is_none();
        let mut stall = has_stalled.then_some(lag).filter(|_| self.campaign.is_timed());
        while let Some(flight) = self.window.pop_front_if(is_left_behind) {
            self.generator().charge(&flight.episode, stall.take().unwrap_or_default(), 1);
            self.late.push(flight);
        }
    }

    /// Gives up on a server that has fallen silent. The bench then gives it the full timeout.
    pub(super) async fn check_pulse(&mut self, client: &Client) -> Result<(), Spent> {
        client.check_alive().map_err(|_| Spent)?;
        let method =
            client.list_method().filter(|_| self.server.quirks.ignores_ping.get()).unwrap_or(client.cheapest_method());
        let (send, sent) = (client.send(client.fence_request(method)).await.map_err(|_| Spent)?, self.server.hub.now());
        let mut waited = Duration::ZERO;
        loop {
            let heard = client.tap.state().last_reply;
            if client.reply_by(send, Some(waited + self.patience * 2)).await.map_err(|_| Spent)? {
                let was_cut = client.look(send, |it| it.fate == Some(Fate::Cut)) == Some(true);
                return if was_cut { client.fence().await.map_err(|_| Spent) } else { Ok(()) };
            }
            waited = self.server.hub.now() - sent;
            if client.tap.state().last_reply == heard || waited > self.server.settings.timeout * 2 {
                client.tap.feed(EventKind::Ended(Ending { how: How::Stuck(waited), stderr: String::new() }));
                return Err(Spent);
            }
        }
    }
}
