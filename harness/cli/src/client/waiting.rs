//! Waiting for evidence, not for time: replies, and proof that none is coming.

use std::time::Duration;

use mcp_assay_core::{
    case::Answer,
    event::{Ending, EventKind, How, SendId, StreamEnd, Transport},
    ledger::{Exchange, Fate, Flaw, Form, Ledger},
    protocol::{FIRST_FENCE_ID, List, declares, header},
};
use serde_json::json;

use super::{Body, Client, Draft, cheapest_method};
use crate::transport::Limit;

/// How long an illegal request is given before the next one goes out. Its reply counts until the end.
const BRIEFLY: Duration = Duration::from_millis(30);
/// After a response with an unknown id, how long one with the right id may still come.
const AFTER_A_STRAY: Duration = Duration::from_millis(100);
/// After this long without a reply to something cheap, we check that the server is still there.
const UNUSUALLY_LONG: Duration = Duration::from_millis(200);
/// Progress extends the timeout, but only to this many times its length.
const MAX_EXTENSION: u32 = 6;
/// Once the server's allowance is low, waits are this many times shorter, and silence is not judged.
const HURRY: u32 = 5;
/// A reply that no author's code stands behind wastes time if it takes longer than this.
const SLUGGISH: Duration = Duration::from_secs(1);
const MAX_RESUMPTIONS: usize = 20;

/// The server has ended, or has stopped answering.
#[derive(Debug)]
pub struct Lost;

impl Client {
    pub fn check_alive(&self) -> Result<(), Lost> {
        if self.tap.state().ending.is_some() || self.server.failure.get().is_some() { Err(Lost) } else { Ok(()) }
    }

    pub(super) fn is_hurried(&self) -> bool {
        self.tap.hub.allowance.is_low() && !self.tap.state().confirming
    }

    pub fn timeout(&self) -> Duration {
        self.server.settings.timeout / if self.is_hurried() { HURRY } else { 1 }
    }

    /// Ends the connection if what we have waited for in vain may still be on its way.
    pub(super) fn check_congestion(&self) -> Result<(), Lost> {
        self.tap.congestion(self.timeout()).inspect(|limit| self.tap.dismiss(*limit));
        self.check_alive()
    }

    /// Waits for the reply to a legal request. For anything else silence is possible, and is shown
    /// by the reply to a request sent after it.
    pub async fn settle(&self, send: SendId) -> Result<(), Lost> {
        let Some((is_owed, may_be_answered, is_bodiless, is_disruptive)) = self.look(send, |it| {
            let request = &it.request;
            let is_call = request.form == Form::Call;
            let is_owed = is_call && request.flaws.iter().all(|flaw| flaw.is_legal() || flaw.concerns_headers());
            let is_disruptive = request.flaws.iter().any(|flaw| flaw.is_disruptive());
            (is_owed, is_call && !it.is_only(Flaw::UnstructuredParams), request.form == Form::Bodiless, is_disruptive)
        }) else {
            return Ok(());
        };
        if is_owed {
            return self.reply(send).await;
        }
        if self.transport != Transport::Stdio {
            self.delivered(send).await;
        }
        if may_be_answered {
            // An open stream promises a reply, which Nagle's algorithm alone can hold back for 40 ms.
            let is_promised = self.look(send, |it| it.has_event_stream() && !it.is_listen()) == Some(true);
            let patience = if is_promised { UNUSUALLY_LONG } else { BRIEFLY };
            self.tap.within(patience, |ledger| is_settled(ledger, send)).await;
        }
        let was_refused = self.look(send, Exchange::was_refused) == Some(true);
        if is_bodiless || (self.transport == Transport::Http && was_refused && !is_disruptive) {
            self.check_alive()
        } else {
            self.fence().await
        }
    }

    /// Waits until an HTTP server has taken a message, so that the next one cannot overtake it.
    pub async fn delivered(&self, send: SendId) {
        let is_get = self.look(send, |it| it.is_http("GET")) == Some(true);
        // The head of a GET stream may not come until its first event.
        let (started, patience) = (self.tap.hub.now(), self.timeout() / if is_get { 20 } else { 1 });
        let is_taken = |it: &Exchange| it.request.http.is_none() || it.has_event_stream() || it.stream.end.is_some();
        if !self.tap.within(patience, |ledger| ledger.exchange(send).is_none_or(is_taken)).await && !is_get {
            self.tap.hub.allowance.spend_waiting(started, self.tap.hub.now());
        }
    }

    /// Gives a call that is known to open an event stream the time to do so, so that nothing overtakes it.
    pub async fn await_stream(&self, send: SendId) {
        let is_opening = |ledger: &Ledger| {
            let call = ledger.exchange(send).filter(|it| it.runs_application() && it.head.is_none());
            call.is_some_and(|it| it.fate.is_none() && ledger.twins(it).any(Exchange::has_event_stream))
        };
        self.tap.within(UNUSUALLY_LONG, |ledger| !is_opening(ledger)).await;
    }

    /// Waits for the reply, or for a listen's first message, as long as the timeout allows.
    pub async fn reply(&self, send: SendId) -> Result<(), Lost> {
        let is_protocol_only =
            self.look(send, |it| !it.runs_application()) == Some(true) && self.tap.state().last_reply.is_some();
        let is_near = is_protocol_only && self.server.settings.is_local();
        let is_hurried = self.is_hurried();
        // A server that has half died shows it only at its next input, which is sooner than the timeout.
        if is_near && !self.reply_by(send, Some(UNUSUALLY_LONG)).await? {
            self.fence().await?;
        }
        if self.reply_by(send, (is_near && is_hurried).then_some(UNUSUALLY_LONG)).await? {
            let (was_cut, took) = self.look(send, |it| (was_cut(it), it.took())).unwrap_or_default();
            if is_protocol_only && took > Some(SLUGGISH) {
                self.spend_wait_for(send);
            }
            return if was_cut { self.fence().await } else { Ok(()) };
        }
        self.spend_wait_for(send);
        let is_excused = self.is_hurried() && (is_hurried || self.was_cut_short(send));
        self.check_congestion()?;
        self.answer_held(Answer::Accept).await;
        self.fence().await?;
        self.stop_waiting(send, is_excused).await;
        Ok(())
    }

    fn spend_wait_for(&self, send: SendId) {
        let hub = &self.tap.hub;
        self.look(send, |it| hub.allowance.spend_waiting(it.sent.at, hub.now()));
    }

    fn was_cut_short(&self, send: SendId) -> bool {
        self.look(send, |it| self.tap.hub.now() < it.sent.at + self.server.settings.timeout) == Some(true)
    }

    /// For a request that has had its time, on a server that still answers others.
    async fn stop_waiting(&self, send: SendId, is_excused: bool) {
        let overdue = |it: &Exchange| {
            let is_lively = it.last_heard.is_some_and(|heard| self.tap.hub.now() < heard.at + self.timeout() / 2);
            let is_work = it.is_sound() && it.runs_application() && it.stray.is_none();
            it.fate.is_none().then(|| (is_lively, is_work, it.subject()))
        };
        let Some((is_lively, is_work, subject)) = self.look(send, overdue).flatten() else { return };
        self.tap.feed(if is_lively || is_excused {
            EventKind::Abandoned { send }
        } else {
            EventKind::Deadline { send }
        });
        if is_lively {
            let note = format!("{subject} was still sending at our time limit; if it is slow, raise --timeout");
            self.server.note(self.revision(), note);
        } else if is_work {
            let note = format!("{subject} gave no reply in time; if it is slow, raise --timeout");
            self.server.note(self.revision(), note);
        }
        if is_work {
            let _ = self.cancel(send).await;
        }
        self.disconnect(send);
    }

    /// Waits until `patience` after the request. One that is neither cancelled nor waiting for our
    /// answer is due by then, and gets as long again; only after a disconnect does silence count.
    pub async fn reply_within(&self, send: SendId, patience: Duration) -> Result<(), Lost> {
        let is_due = self.answering.get() != Answer::Hold && self.look(send, |it| it.cancelled.is_none()) == Some(true);
        let patience = if is_due { patience * 2 + AFTER_A_STRAY } else { patience };
        if !self.reply_by(send, Some(patience)).await? && self.look(send, Exchange::was_dropped) == Some(true) {
            self.tap.feed(EventKind::Deadline { send });
        }
        Ok(())
    }

    /// Whether the reply came within `patience` of the request, or else within the timeout.
    /// A stream that ends early is resumed meanwhile.
    pub async fn reply_by(&self, send: SendId, patience: Option<Duration>) -> Result<bool, Lost> {
        let (mut carrier, mut resumptions) = (send, 0);
        let is_over = |ledger: &Ledger| {
            ledger.exchange(send).is_none_or(|it| it.fate.is_some() || (it.is_listen() && !it.related.is_empty()))
        };
        let outcome = loop {
            let deadline = self.deadline(send, patience);
            let may_resume =
                |ledger: &Ledger| resumptions < MAX_RESUMPTIONS && self.resumption(ledger, send, carrier).is_some();
            let has_moved =
                |ledger: &Ledger| is_over(ledger) || may_resume(ledger) || self.deadline(send, patience) < deadline;
            self.tap.until(deadline, has_moved).await;
            if is_over(&self.tap.hub.ledger()) {
                break true;
            }
            self.check_alive()?;
            let resumption =
                self.resumption(&self.tap.hub.ledger(), send, carrier).filter(|_| resumptions < MAX_RESUMPTIONS);
            match resumption {
                Some((last_event, pause)) if pause < self.server.settings.timeout => {
                    tokio::time::sleep(pause).await;
                    let mut get = Draft::bodiless("GET");
                    get.headers.insert(header::LAST_EVENT_ID.into(), last_event.into());
                    carrier = self.send(get).await.map_err(|_| Lost)?;
                    resumptions += 1;
                }
                Some(_) => {
                    self.tap.feed(EventKind::Abandoned { send });
                }
                None if self.tap.hub.now() >= self.deadline(send, patience) => break false,
                None => {}
            }
        };
        if carrier != send {
            self.disconnect(carrier);
        }
        Ok(outcome)
    }

    fn deadline(&self, send: SendId, patience: Option<Duration>) -> Duration {
        let (ledger, state, timeout) = (self.tap.hub.ledger(), self.tap.state(), self.timeout());
        let Some(request) = ledger.exchange(send) else { return Duration::ZERO };
        let refused_to_resume =
            ledger.exchanges().next_back().filter(|it| it.request.continues == Some(send) && it.has_error_status());
        match (patience, &request.stray, state.last_reply) {
            _ if refused_to_resume.is_some() => Duration::ZERO,
            (Some(patience), ..) => request.sent.at + patience,
            // A listen whose body is no event stream and does not end has nothing more to show.
            _ if request.is_listen() && request.head.is_some() && !request.has_event_stream() => {
                request.sent.at + UNUSUALLY_LONG * 2
            }
            (_, Some(stray), _) => stray.at.at + AFTER_A_STRAY,
            (_, _, None) => request.sent.at + self.start_patience(),
            (_, _, Some(last_reply)) => {
                let last_sign = request.last_heard.unwrap_or(request.sent).max(last_reply);
                let longest = self.tap.hub.allowance.patience().clamp(timeout, timeout * MAX_EXTENSION);
                (last_sign.at + timeout).min(request.sent.at + longest)
            }
        }
    }

    /// How long a new connection may take to say its first word.
    pub fn start_patience(&self) -> Duration {
        let settings = &self.server.settings;
        match self.server.start_time.get() {
            Some(usual) => (self.timeout() + usual * 5).min(settings.start_timeout.max(settings.timeout)),
            None if settings.launch.is_none() => (settings.timeout * 3).min(settings.start_timeout),
            None => settings.start_timeout,
        }
    }

    /// The event id from which a request's stream can be resumed, and the pause that is due first.
    fn resumption(&self, ledger: &Ledger, send: SendId, carrier: SendId) -> Option<(String, Duration)> {
        let (request, carrier) = (ledger.exchange(send)?, ledger.exchange(carrier)?);
        let can_resume = self.transport == Transport::Http && !request.revision.is_stateless();
        carrier.stream.end.as_ref().filter(|_| can_resume && carrier.has_event_stream())?;
        let given = carrier.request.header(header::LAST_EVENT_ID).map(str::to_owned);
        let retry = carrier.stream.retry.or(request.stream.retry).unwrap_or(if carrier.id == send { 0 } else { 100 });
        Some((carrier.stream.last_event_id.clone().or(given)?, Duration::from_millis(retry)))
    }

    /// Sends a request that must be answered. If it is not, another of a different kind follows.
    pub async fn fence(&self) -> Result<(), Lost> {
        self.check_alive()?;
        let is_starting = self.tap.state().last_reply.is_none();
        let (timeout, is_hurried) =
            (if is_starting { self.start_patience() } else { self.timeout() }, self.is_hurried());
        let mut methods = [self.cheapest_method(), self.list_method().unwrap_or("mcp-assay/unknown")];
        if self.server.quirks.ignores_ping.get() {
            methods.reverse();
        }
        let (mut fences, mut waits) = (Vec::new(), Vec::new());
        let mut answered = None;
        for (method, share) in
            methods.into_iter().zip([if is_starting { timeout / 5 } else { UNUSUALLY_LONG }, timeout])
        {
            fences.extend(self.send(self.fence_request(method)).await);
            // Sending may have had to wait out a rest that the server asked for, which is not its time.
            let sent = self.tap.hub.now();
            let first_answer =
                |ledger: &Ledger| fences.iter().position(|it| ledger.exchange(*it).is_some_and(shows_life));
            let has_failed = |ledger: &Ledger| fences.iter().all(|it| is_settled(ledger, *it));
            self.tap.until(sent + share, |ledger| first_answer(ledger).is_some() || has_failed(ledger)).await;
            waits.push((sent, self.tap.hub.now()));
            answered = first_answer(&self.tap.hub.ledger());
            if answered.is_some() || self.check_alive().is_err() {
                break;
            }
        }
        if let Some(&last) = fences.last().filter(|_| answered.is_some()) {
            // On HTTP the head comes first; the reply tells the dispatcher how far the server has read.
            self.tap.within(BRIEFLY, |ledger| is_settled(ledger, last)).await;
        }
        if answered.is_none() {
            waits.into_iter().for_each(|(from, to)| self.tap.hub.allowance.spend_waiting(from, to));
            let _ = self.check_congestion();
        }
        let broken = fences.last().and_then(|last| self.look(*last, |it| it.stream.end.clone())).flatten();
        let had_head = fences.iter().any(|fence| self.look(*fence, |it| it.head.is_some()) == Some(true));
        for &send in &fences {
            self.tap.feed(EventKind::Abandoned { send });
        }
        match (answered, broken) {
            (Some(index), _) => {
                self.server.quirks.ignores_ping.set(self.server.quirks.ignores_ping.get() || index == 1)
            }
            // We stopped before the server had its time.
            _ if self.server.failure.get().is_some() => {}
            (None, Some((StreamEnd::Broken(why), _))) if had_head => self.give_up(How::Breaking(why)).await,
            (None, Some((StreamEnd::Broken(why), _))) => self.give_up(How::Unreachable(why)).await,
            (None, _) if is_hurried => self.tap.dismiss(Limit::Patience),
            (None, _) => self.give_up(How::Stuck(timeout)).await,
        }
        if answered.is_none() {
            fences.into_iter().for_each(|send| self.disconnect(send));
        }
        self.check_alive()
    }

    /// A request whose id marks it as a fence.
    pub fn fence_request(&self, method: &str) -> Draft {
        let mut message = self.request(method, None);
        message["id"] = json!(FIRST_FENCE_ID + self.tap.hub.next_id().cast_signed());
        Body::Json(message).into()
    }

    /// Waits for every call that is still running, and has not been cancelled.
    pub async fn drain(&self) -> Result<(), Lost> {
        let is_due = |it: &&Exchange| it.is_sound() && !it.is_listen() && it.cancelled.is_none() && !it.was_dropped();
        let due: Vec<_> = self.tap.hub.ledger().pending(self.id()).filter(is_due).map(|it| it.id).collect();
        for send in due {
            self.reply(send).await?;
        }
        self.check_alive()
    }

    /// Records that the server is lost, with its exit status if we started it and it has one.
    pub(super) async fn give_up(&self, how: How) {
        if self.is_hurried() && matches!(how, How::Stuck(_)) && self.tap.state().last_reply.is_none() {
            self.tap.dismiss(Limit::Patience);
        }
        if self.tap.state().ending.is_some() {
            return;
        }
        let ending = match self.process() {
            Some(process) => {
                process.ending(tokio::time::timeout(AFTER_A_STRAY * 2, process.exited()).await.unwrap_or(how))
            }
            None => Ending { how, stderr: String::new() },
        };
        if self.tap.state().ending.is_none() {
            self.tap.feed(EventKind::Ended(ending));
        }
    }

    pub fn cheapest_method(&self) -> &'static str {
        cheapest_method(self.revision())
    }

    /// The method of the first list that the server declares.
    pub fn list_method(&self) -> Option<&'static str> {
        let (ledger, state) = (self.tap.hub.ledger(), self.tap.state());
        let capabilities = ledger.capabilities(&state)?;
        List::ALL.into_iter().find(|list| declares(capabilities, list.capability())).map(List::method)
    }
}

pub fn is_settled(ledger: &Ledger, send: SendId) -> bool {
    ledger.exchange(send).is_none_or(|it| it.fate.is_some())
}

/// Whether its end could mean that the server is gone.
fn was_cut(request: &Exchange) -> bool {
    let is_not_found = request.is_sound() && request.status() == Some(404);
    request.fate == Some(Fate::Cut) || request.status() >= Some(500) || is_not_found
}

fn shows_life(fence: &Exchange) -> bool {
    fence.reply().is_some() || fence.stray.is_some() || fence.has_error_status() || fence.fate == Some(Fate::StatusOnly)
}
