//! Opening a connection in either era, and saying why that failed.

use std::time::Duration;

use futures_util::FutureExt;
use mcp_assay_core::{
    event::{EventKind, How, SendId, StreamEnd, Transport},
    ledger::{Exchange, Ledger},
    protocol::{code, elements},
    shorten,
};
use serde_json::Value;

use super::{Body, Client, Draft, Withheld, capabilities, initialize_params, waiting::is_settled};
use crate::settings::Settings;

const MAX_REDIRECTS: usize = 3;
const MAX_THROTTLED_TRIES: usize = 3;

/// How a server took the first request of a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Greeting {
    /// With the version that it named.
    Accepted(String),
    /// It speaks JSON-RPC, but not this revision.
    Refused(String),
    /// Nothing at the URL takes a POST, as with HTTP+SSE.
    NoEndpoint(String),
    /// The request did not get through, which says nothing of what the server speaks.
    Unreached(String),
    Failed(String),
}

impl Client {
    /// Sends a request and waits for its reply. A throttled request is sent again.
    pub async fn ask(&self, mut draft: Draft) -> Result<Result<SendId, Withheld>, super::Lost> {
        let mut last = Err(Withheld::Stopped);
        for _ in 0..MAX_THROTTLED_TRIES {
            last = self.send(draft.clone()).await;
            let Ok(send) = last else { break };
            self.settle(send).await?;
            if self.look(send, Exchange::status).flatten() != Some(429) {
                break;
            }
            if let Body::Json(message) = &mut draft.body
                && let Some(id) = message.get_mut("id")
            {
                *id = self.fresh_id();
            }
        }
        Ok(last)
    }

    pub async fn initialize(&self, offer: &str) -> Greeting {
        if let Err(problem) = self.open_event_stream().await {
            return Greeting::Failed(problem);
        }
        let declared = capabilities(self.profile.get(), offer.parse().unwrap_or(self.revision()));
        let params = initialize_params(offer, declared);
        let send = self.first_request("initialize", Some(params), std::future::pending()).await;
        self.greeting(send, |result| Some(result["protocolVersion"].as_str().unwrap_or(offer).to_owned())).await
    }

    /// A ping is the one request that may come before `notifications/initialized`.
    pub async fn ping_early(&self) {
        if self.server.settings.may_disrupt()
            && let Ok(send) = self.send(Body::Json(self.request("ping", None)).into()).await
        {
            let _ = self.reply_by(send, Some(self.timeout() / 5)).await;
            self.tap.feed(EventKind::Abandoned { send });
        }
    }

    /// Ends the handshake. `pause` gives the server time to send a request too early.
    pub async fn finish_handshake(&self, pause: Duration) {
        let listens = self.transport == Transport::Http && !pause.is_zero();
        tokio::time::sleep(pause).await;
        let notice = Draft::notification("notifications/initialized", None);
        for draft in [Some(notice), listens.then(|| Draft::bodiless("GET"))].into_iter().flatten() {
            if let Ok(send) = self.send(draft).await {
                self.delivered(send).await;
            }
        }
    }

    /// Finds out whether the server is of the stateless era. `give_up` ends the wait for an older
    /// server, which may ignore the request.
    pub async fn discover(&self, give_up: impl Future<Output = ()>) -> Greeting {
        let version = self.revision().as_str();
        let is_stateless = |result: &Value| {
            let is_named = elements(&result["supportedVersions"]).iter().any(|it| it == version);
            (is_named || result["resultType"].is_string()).then(|| version.to_owned())
        };
        let send = self.first_request("server/discover", None, give_up).await;
        let greeting = self.greeting(send, is_stateless).await;
        let code = send.and_then(|send| self.look(send, Exchange::code)).flatten();
        if !matches!(code, Some(code::METHOD_NOT_FOUND | code::INTERNAL_ERROR)) {
            return greeting;
        }
        // It may be stateless and lack only this method.
        // In a block, so that the time counts from the sending.
        let briefly = async { tokio::time::sleep(self.server.settings.timeout / 10).await };
        let list = self.first_request("tools/list", None, briefly).await;
        let accepted = list.and_then(|send| self.look(send, |it| is_stateless(it.result()?))).flatten();
        accepted.map_or(greeting, Greeting::Accepted)
    }

    async fn first_request(
        &self,
        method: &str,
        params: Option<Value>,
        give_up: impl Future<Output = ()>,
    ) -> Option<SendId> {
        let (mut give_up, mut tries, mut is_throttled) = (std::pin::pin!(give_up.fuse()), 0, false);
        loop {
            let send = self.send(Body::Json(self.request(method, params.clone())).into()).await.ok()?;
            // Some HTTP+SSE servers open their stream for a POST as well.
            let opened_a_stream =
                |ledger: &Ledger| self.transport == Transport::Http && ledger.connection(self.id()).endpoint.is_some();
            let answered = tokio::select! {
                answered = self.reply_by(send, None) => answered.is_ok(),
                true = self.tap.within(self.start_patience(), opened_a_stream) => false,
                // A rest that the server asked for may have used up that time.
                () = &mut give_up, if !is_throttled => false,
            };
            if answered && !is_settled(&self.tap.hub.ledger(), send) && self.check_congestion().is_ok() {
                self.tap.feed(if self.is_hurried() {
                    EventKind::Abandoned { send }
                } else {
                    EventKind::Deadline { send }
                });
            }
            tries += 1;
            is_throttled = self.look(send, Exchange::status).flatten() == Some(429) && tries < MAX_THROTTLED_TRIES;
            if !(is_throttled || (tries <= MAX_REDIRECTS && self.follow_redirect(send))) {
                return Some(send);
            }
        }
    }

    /// Only within the origin, since credentials go nowhere else.
    fn follow_redirect(&self, send: SendId) -> bool {
        let Some(here) = self.server.current_url() else { return false };
        let there = self.look(send, redirect).flatten().and_then(|location| here.join(&location).ok());
        there
            .filter(|there| there.origin() == here.origin())
            .map(|there| self.server.url.replace(Some(there)))
            .is_some()
    }

    async fn greeting(&self, send: Option<SendId>, accepts: impl Fn(&Value) -> Option<String>) -> Greeting {
        let told = send
            .filter(|_| self.tap.state().dismissal().is_none())
            .and_then(|send| {
                self.look(send, |it| Some((read_greeting(it, accepts, &self.server.settings)?, it.settled)))
            })
            .flatten();
        if let Some((greeting, settled)) = told {
            self.server.start_time.set(self.server.start_time.get().or(settled.map(|it| it.at)));
            return greeting;
        }
        if self.transport == Transport::Http && self.tap.state().endpoint.is_some() {
            return Greeting::NoEndpoint("the URL opens an event stream".to_owned());
        }
        if let Some(failure) = self.server.failure.get() {
            return Greeting::Unreached(failure.clone());
        }
        self.give_up(How::Stuck(self.start_patience())).await;
        let state = self.tap.state();
        let noise = state.noise.as_ref().map(|line| format!("\nIts stdout holds text that is not MCP: {line}"));
        let told = state.ending.as_ref().map(|ending| self.server.describe_end(ending, "without answering"));
        Greeting::Failed(told.unwrap_or_default() + &noise.unwrap_or_default())
    }

    /// HTTP+SSE needs its stream before anything can be sent.
    pub async fn open_event_stream(&self) -> Result<(), String> {
        if self.transport != Transport::Sse || self.event_stream.get().is_some() {
            return Ok(());
        }
        let get = self.send(Draft::bodiless("GET")).await.map_err(|_| "the server asked us to stay away")?;
        self.event_stream.set(Some(get));
        let has_ended = move |ledger: &Ledger| ledger.exchange(get).is_none_or(|it| it.stream.end.is_some());
        let timeout = self.server.settings.timeout;
        self.tap.within(timeout, |ledger| ledger.connection(self.id()).endpoint.is_some() || has_ended(ledger)).await;
        if self.tap.state().endpoint.is_none() {
            return Err("a GET gives no `endpoint` event either, as HTTP+SSE would".to_owned());
        }
        self.url_for("POST").ok_or("its `endpoint` event names another origin, which we do not follow")?;
        let tap = self.tap.clone();
        tokio::task::spawn_local(async move {
            let is_over = |ledger: &Ledger| has_ended(ledger) || ledger.connection(tap.connection).closed;
            if tap.within(Duration::from_secs(u32::MAX.into()), is_over).await {
                let how = How::Unreachable("it closed the event stream that carries its messages".to_owned());
                tap.feed(EventKind::Ended(mcp_assay_core::event::Ending { how, stderr: String::new() }));
            }
        });
        Ok(())
    }
}

fn redirect(exchange: &Exchange) -> Option<String> {
    let head = exchange.head.as_ref().filter(|head| (300..400).contains(&head.status))?;
    head.headers.get("location").map(str::to_owned)
}

/// `None` when nothing came back.
fn read_greeting(
    first: &Exchange,
    accepts: impl Fn(&Value) -> Option<String>,
    settings: &Settings,
) -> Option<Greeting> {
    let media_type = first.head.as_ref().map(|head| head.media_type()).unwrap_or_default();
    let said = first.complaint().map(|text| format!(": {}", shorten(text.lines().next().unwrap_or_default(), 200)));
    let refusal = format!("{} got {}{}", first.method(), first.outcome(), said.unwrap_or_default());
    Some(match (first.result(), first.status(), &first.stream.end) {
        (Some(result), ..) => accepts(result).map_or(Greeting::Refused(refusal), Greeting::Accepted),
        (_, Some(status @ (401 | 403)), _) => Greeting::Failed(format!(
            "the server wants credentials (HTTP status {status}), so nothing behind its authorization was tested\n{}",
            crate::auth::advice(settings)
        )),
        (_, Some(429), _) => Greeting::Unreached("the server is rate limiting us (HTTP status 429)".to_owned()),
        (_, Some(status @ (408 | 502..=504)), _) => {
            Greeting::Unreached(format!("the server is unavailable (HTTP status {status})"))
        }
        _ if first.code().is_some() && !matches!(first.status(), Some(404 | 405)) => Greeting::Refused(refusal),
        _ if first.code() == Some(code::METHOD_NOT_FOUND) => Greeting::Refused(refusal),
        (_, Some(300..400), _) => Greeting::Failed(format!(
            "the URL redirects to {}, which we do not follow; test that URL if you trust it",
            shorten(&redirect(first).unwrap_or_default(), 200)
        )),
        (_, Some(status), _) if media_type == "text/html" => {
            Greeting::NoEndpoint(format!("the URL gives an HTML page (HTTP status {status}), not MCP; check its path"))
        }
        (_, Some(400), _) => Greeting::Refused(refusal),
        (_, Some(status @ 400..500), _) => {
            Greeting::NoEndpoint(format!("the URL answers a POST with HTTP status {status}; check its path"))
        }
        (_, None, Some((StreamEnd::Broken(why), _))) if why.contains("certificate") => Greeting::Failed(format!(
            "the server's certificate is not accepted: {why}\nFor a private authority, pass --ca-cert FILE."
        )),
        (_, None, Some((StreamEnd::Broken(why), _))) => Greeting::Unreached(format!("cannot connect: {why}")),
        _ if first.reply().is_some() => {
            Greeting::Failed(format!("{} got a reply that is neither a result nor an error", first.method()))
        }
        (_, Some(status), Some(_)) if first.fate.is_some() => Greeting::Failed(format!(
            "the URL answers with HTTP status {status} and {media_type:?}, but with no JSON-RPC reply"
        )),
        _ => return None,
    })
}
