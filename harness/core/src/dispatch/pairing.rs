//! Finds the exchange that a message from the server belongs to, however wrong its id.

use serde_json::Value;

use crate::{
    event::{SendId, Transport},
    ledger::{Connection, Exchange, Flaw, Form, Ledger, Pairing},
    protocol::{code, is_request_id, meta, same_scalar},
};

/// How far back a late message looks for its exchange.
const REACH: usize = 512;
/// How many sends back a reply is taken to be merely overtaken.
const NEAR: usize = 12;

pub struct Place<'a> {
    pub ledger: &'a Ledger,
    pub connection: &'a Connection,
    pub stream: Option<SendId>,
}

impl<'a> Place<'a> {
    pub fn pair(&self, response: &Value) -> (Option<SendId>, Pairing) {
        let id = &response["id"];
        let has_id = |exchange: &&Exchange| !id.is_null() && exchange.request.has_id(id);
        let unanswered = |it: &&Exchange| !it.replies.iter().any(|reply| same_scalar(&reply.json["id"], id));
        let home = self.home();
        let mut by_id = home
            .into_iter()
            .chain(self.ledger.pending_with_id(self.connection.id, id))
            .chain(std::iter::once_with(|| self.ledger.history(self.connection.id).rev()).flatten())
            .filter(has_id)
            .peekable();
        let first = by_id.peek().copied();
        let own_post = home.filter(|it| it.replies.len() < it.request.replies_due().max(1));
        let (exchange, pairing) = match by_id.find(unanswered) {
            Some(exchange) => (Some(exchange), Pairing::ById),
            None if own_post.is_some() && !home.is_some_and(Exchange::has_event_stream) => (own_post, Pairing::ByPlace),
            None if first.is_some() => (first, Pairing::Repeat),
            None => self.guess(response, own_post),
        };
        (exchange.map(|it| it.id), pairing)
    }

    /// What a notification or a request from the server is about.
    pub fn attribute(&self, message: &Value) -> Option<SendId> {
        let params = &message["params"];
        let candidates = || self.home().into_iter().chain(self.pending().rev()).chain(self.recent());
        let owner = if message["method"] == "notifications/progress" {
            let token = params.get("progressToken")?;
            let tasks = self.ledger.task_calls().filter(|it| it.connection == self.connection.id);
            candidates().chain(tasks).find(|it| it.meta("progressToken").is_some_and(|own| same_scalar(own, token)))
        } else if self.home().is_some() {
            self.home()
        } else if let Some(id) = params["_meta"].get(meta::SUBSCRIPTION_ID) {
            candidates().find(|it| it.is_listen() && it.request.has_id(id)).or_else(|| self.unacknowledged(message))
        } else {
            self.unacknowledged(message).or_else(|| self.pending().rev().find(|it| it.runs_application()))
        };
        owner.map(|exchange| exchange.id)
    }

    fn unacknowledged(&self, message: &Value) -> Option<&'a Exchange> {
        let is_acknowledgment = message["method"] == "notifications/subscriptions/acknowledged";
        self.pending().find(|it| is_acknowledgment && it.is_listen() && it.acknowledgment().is_none())
    }

    /// The POST whose stream this is, be it resumed.
    fn home(&self) -> Option<&'a Exchange> {
        let carrier = self.ledger.exchange(self.stream?)?;
        let resumed = carrier.request.continues.filter(|_| carrier.is_http("GET"));
        resumed.and_then(|send| self.ledger.exchange(send)).or(Some(carrier)).filter(|it| it.is_http("POST"))
    }

    fn pending(&self) -> impl DoubleEndedIterator<Item = &'a Exchange> {
        self.ledger.pending(self.connection.id)
    }

    fn recent(&self) -> impl Iterator<Item = &'a Exchange> {
        let id = self.connection.id;
        self.ledger.exchanges().rev().take(REACH).filter(move |exchange| exchange.connection == id)
    }

    /// For a response whose id is missing or unknown.
    fn guess(&self, response: &Value, own_post: Option<&'a Exchange>) -> (Option<&'a Exchange>, Pairing) {
        let is_error = response.get("error").is_some();
        if self.connection.transport == Transport::Http {
            return match own_post {
                Some(post)
                    if post.is_sound()
                        && !is_error
                        && !post.request.ids().any(|own| is_lookalike(own, &response["id"])) =>
                {
                    (own_post, Pairing::Stray)
                }
                Some(_) => (own_post, Pairing::ByPlace),
                None => (None, Pairing::Unsolicited),
            };
        }
        let id = &response["id"];
        let is_fresh = |it: &&Exchange| Some(it.id) > self.connection.newest_answered;
        let waiting = || self.pending().filter(|it| it.request.replies_due() > 0 && it.cancelled.is_none());
        let illegal = || waiting().rev().filter(|it| !it.request.is_legal());
        let fits_code = |it: &&Exchange| match response["error"]["code"].as_i64() {
            Some(code::PARSE_ERROR) => {
                [Flaw::NotJson, Flaw::NotUtf8, Flaw::Unheld].into_iter().any(|flaw| it.is_only(flaw))
            }
            Some(code::INVALID_REQUEST) => it.request.hides_its_id() && !it.is_only(Flaw::NotJson),
            _ => false,
        };
        let notices = || self.recent().filter(|it| it.request.replies_due() == 0 && it.request.form != Form::Bodiless);
        let is_parse_error = response["error"]["code"] == code::PARSE_ERROR;
        let silent_notice = || notices().find(|it| id.is_null() && !is_parse_error && it.replies.is_empty());
        let fresh_batch = || waiting().filter(is_fresh).find(|it| is_error && it.request.form == Form::Batch);
        // Replies may come out of order, and a later request with a readable id may yet be answered under it.
        let is_near =
            |it: &&Exchange| self.ledger.history(self.connection.id).rev().take(NEAR).any(|near| near.id == it.id);
        let nameless = || illegal().filter(|it| id.is_null() && !is_request_id(&it.request.json["id"])).filter(is_near);
        let by_place = waiting()
            .find(|it| it.request.id().is_some_and(|own| is_lookalike(own, id)))
            .or_else(|| waiting().rev().find(|it| !id.is_null() && it.request.json["id"] == *id))
            .or_else(|| nameless().find(fits_code))
            .or_else(|| illegal().filter(is_fresh).find(fits_code))
            .or_else(fresh_batch)
            .or_else(|| illegal().find(fits_code))
            .or_else(|| illegal().find(is_fresh).filter(|it| is_error || id.is_null() || it.request.id().is_none()))
            .or_else(|| silent_notice().filter(is_fresh));
        match (by_place, waiting().find(|it| it.request.is_legal() && !it.is_listen())) {
            (Some(_), _) => (by_place, Pairing::ByPlace),
            (None, Some(request)) => (Some(request), Pairing::Stray),
            (None, None) => match illegal().next().filter(|_| is_error).or_else(silent_notice) {
                Some(late) => (Some(late), Pairing::ByPlace),
                None => (None, Pairing::Unsolicited),
            },
        }
    }
}

/// Whether two ids differ only in their type, or by rounding.
fn is_lookalike(a: &Value, b: &Value) -> bool {
    let number = |id: &Value| id.as_f64().or_else(|| id.as_str()?.parse().ok());
    number(a).is_some() && number(a) == number(b)
}
