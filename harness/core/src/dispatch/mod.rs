//! Turns events into the ledger's exchanges, and calls the rules at each step.

mod alarm;
mod classify;
mod headers;
mod judge;
mod learn;
mod pages;
mod pairing;
mod parts;
mod receive;
mod recorded;

use std::{collections::HashMap, rc::Rc, time::Duration};

use mcp_assay_reports::{Excerpt, RuleResult};
use mcp_assay_spec::Revision;

pub use self::alarm::Alarm;
use self::judge::Judge;
use crate::{
    Secrets,
    event::{ConnectionId, Ending, Event, EventKind, Outgoing, ResponseHead, SendId, StreamEnd, Transport},
    excerpt::Excerpter,
    ledger::{Connection, Exchange, Fate, Flaw, Form, Input, Ledger, MAX_HEARD, Message, Moment, Request, StreamLog},
    protocol::{code, header, same_id},
    rules::{Rule, robustness},
    wire::{LineReader, footprint},
};

/// Rules that compare connections need only a few bytes of what a closed one has sent.
const HEARD_AFTER_CLOSING: usize = 256 << 10;

pub struct Dispatcher {
    ledger: Ledger,
    judge: Judge,
    readers: HashMap<ConnectionId, LineReader>,
    now: Moment,
    /// The server's requests from the event in hand.
    asks: Vec<Rc<Message>>,
    takes_items: Box<dyn Fn(bool) -> bool>,
}

impl Dispatcher {
    pub fn new(secrets: Secrets, selected: impl Fn(&Rule) -> bool) -> Self {
        Self {
            ledger: Ledger::default(),
            judge: Judge::new(secrets, selected),
            readers: HashMap::new(),
            now: Moment::default(),
            asks: Vec::new(),
            takes_items: Box::new(|_| true),
        }
    }

    /// Listed items can cost any time and memory. Those that come when this does not hold are passed over.
    /// It is told whether the item is yet to be stored, or only to be judged.
    pub fn take_items_while(&mut self, holds: impl Fn(bool) -> bool + 'static) {
        self.takes_items = Box::new(holds);
    }

    /// Makes room for a large message.
    pub fn forget_large_exchanges(&mut self) {
        self.ledger.forget_large(None);
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Takes in one event, and returns the requests from the server that it held.
    pub fn feed(&mut self, event: Event) -> Vec<Rc<Message>> {
        let Event { at, connection, kind } = event;
        self.now = Moment { tick: self.now.tick + 1, at };
        if let EventKind::Opened { transport, revision, local } = kind {
            self.ledger.connections.insert(connection, Connection::new(connection, transport, revision, local));
        }
        if self.ledger.connections.get(&connection).is_none_or(|known| known.closed) {
            return Vec::new();
        }
        match kind {
            EventKind::Opened { .. } => {}
            EventKind::Confirming(on) => self.connection_mut(connection).confirming = on,
            EventKind::Sent { send, outgoing } => {
                let request = self.classify(connection, outgoing);
                self.sent(at, connection, send, request);
            }
            EventKind::Head { send, head } => self.head(send, head),
            EventKind::Frame { stream, frame } => self.frame(connection, stream, frame),
            EventKind::StreamEnded { send, end } => self.stream_ended(send, end),
            EventKind::Deadline { send } => self.deadline(send),
            EventKind::Abandoned { send } => self.settle(send, Fate::Excused),
            EventKind::PipeClosed(pipe) => {
                let now = self.now;
                self.connection_mut(connection).pipe_closed.get_or_insert((pipe, now));
            }
            EventKind::Ended(ending) => self.ended(connection, ending),
            EventKind::Listening(addresses) => self.connection_mut(connection).listening = addresses,
            EventKind::Closed => self.closed(connection),
        }
        for suspect in self.judge.suspicions.drain(..) {
            self.ledger.connections.entry(suspect).and_modify(|connection| {
                *if connection.confirming { &mut connection.confirmed } else { &mut connection.suspicions } += 1;
            });
        }
        std::mem::take(&mut self.asks)
    }

    /// Works out what is wrong with something, so that the client can decide whether to send it.
    pub fn classify(&self, connection: ConnectionId, outgoing: Outgoing) -> Request {
        classify::classify(&self.ledger, self.ledger.connection(connection), outgoing)
    }

    /// The same as feeding [`EventKind::Sent`], for a request that is classified already.
    pub fn sent(&mut self, at: Duration, connection: ConnectionId, id: SendId, request: Request) {
        self.now = Moment { tick: self.now.tick + 1, at };
        let (now, inputs) = (self.now, self.inputs_of_retry(&request));
        match (request.form, request.method.as_str()) {
            (Form::Response, _) => self.record_answer(connection, &request),
            (Form::Notification, "notifications/cancelled") => self.record_cancellation(connection, &request),
            (Form::Notification, "notifications/initialized") => {
                self.connection_mut(connection).initialized_sent.get_or_insert(now);
            }
            (Form::Call, "initialize") if request.flaws.contains(&Flaw::RepeatedInitialize) => {
                self.connection_mut(connection).reinitialized = true
            }
            (Form::Call, "initialize") => {
                let state = self.connection_mut(connection);
                state.initialize_sent.get_or_insert(now);
                state.client_capabilities = Rc::new(request.json["params"]["capabilities"].clone());
            }
            _ => {}
        }
        let state = self.connection_mut(connection);
        state.pending.insert(id);
        let exchange = Exchange {
            id,
            connection,
            revision: state.revision,
            sent: now,
            bytes_held: footprint(&request.body),
            question: request.question(),
            request,
            head: None,
            stream: StreamLog::default(),
            replies: Vec::new(),
            stray: None,
            related: Vec::new(),
            last_heard: None,
            inputs,
            cancelled: None,
            fate: None,
            settled: None,
        };
        self.ledger.add(exchange);
    }

    /// Every selected rule's results at one revision, over the connections that have closed.
    pub fn results(&mut self, revision: Revision, transport: Transport) -> Vec<RuleResult> {
        self.judge.results(&self.ledger, revision, transport)
    }

    /// An exchange as a report shows it, with the field at `pointer` marked in its reply.
    pub fn excerpts(&self, send: SendId, pointer: Option<&str>) -> Vec<Excerpt> {
        let Some(exchange) = self.ledger.exchange(send) else { return Vec::new() };
        let excerpter = Excerpter { secrets: &self.judge.secrets };
        let reply = excerpter.reply(Some(exchange), exchange.reply(), None, pointer);
        std::iter::once(excerpter.request(exchange)).chain(reply).collect()
    }

    pub fn audit(&mut self, connection: ConnectionId, audit: &crate::audit::Audit) {
        self.ledger.is_protected = true;
        self.judge.audit(&self.ledger, connection, audit);
    }

    /// What most likely ended the server of a connection.
    pub fn culprit(&self, connection: ConnectionId) -> Option<&Exchange> {
        robustness::culprit(&self.judge.scene(&self.ledger, connection))
    }

    /// How many distinct findings there are so far.
    pub fn finding_count(&self) -> usize {
        self.judge.finding_count()
    }

    fn connection_mut(&mut self, id: ConnectionId) -> &mut Connection {
        self.ledger.connections.get_mut(&id).expect("events are taken only for open connections")
    }

    fn inputs_of_retry(&self, request: &Request) -> Vec<Input> {
        let earlier = request.continues.and_then(|send| self.ledger.exchange(send)?.input_required());
        let asks = earlier.into_iter().flat_map(|result| crate::protocol::members(&result["inputRequests"]));
        let answers = &request.json["params"]["inputResponses"];
        asks.map(|(key, ask)| Input { ask: ask.clone(), answer: answers[key].clone() }).collect()
    }

    fn record_answer(&mut self, connection: ConnectionId, answer: &Request) {
        let mut heard = self.ledger.connection(connection).heard.iter().rev();
        let Some(ask) = heard.find(|it| it.json.get("id").is_some_and(|id| same_id(id, &answer.json["id"]))) else {
            return;
        };
        let is_handle = |result: &&serde_json::Value| ask.params().get("task").and(result.get("task")).is_some();
        let answer = answer.json.get("result").filter(|result| !is_handle(result)).cloned().unwrap_or_default();
        let input = Input { ask: ask.json.clone(), answer };
        if let Some(exchange) = ask
            .about
            .and_then(|send| self.ledger.exchanges.get_mut(&send))
            .filter(|it| it.fate.is_none() && it.inputs.len() < MAX_HEARD)
        {
            exchange.inputs.push(input);
        }
    }

    fn record_cancellation(&mut self, connection: ConnectionId, notice: &Request) {
        let id = &notice.json["params"]["requestId"];
        let target = self.ledger.pending(connection).find(|it| it.request.has_id(id)).map(|it| it.id);
        if let Some(exchange) = target.and_then(|send| self.ledger.exchanges.get_mut(&send)) {
            exchange.cancelled.get_or_insert(self.now);
        }
    }

    fn head(&mut self, send: SendId, head: ResponseHead) {
        let Some(exchange) = self.ledger.exchanges.get_mut(&send) else { return };
        let status = head.status;
        exchange.head = Some(head);
        let (connection, now) = (exchange.connection, self.now);
        let is_open_ended = exchange.has_event_stream() && exchange.request.replies_due() == 0;
        let deletes = exchange.is_http("DELETE")
            && !exchange.request.flaws.iter().any(|it| matches!(it, Flaw::NoSession | Flaw::UnknownSession));
        let was_live = exchange.is_sound() && exchange.request.header(header::SESSION).is_some();
        let state = self.connection_mut(connection);
        state.last_reply = Some(now);
        state.session_deleted |= deletes && status < 300;
        if was_live {
            state.session_expired = status == 404;
        }
        if is_open_ended {
            self.settle(send, Fate::StatusOnly);
        }
    }

    fn stream_ended(&mut self, send: SendId, end: StreamEnd) {
        let Some(exchange) = self.ledger.exchanges.get_mut(&send).filter(|it| it.stream.end.is_none()) else { return };
        let transport = self.ledger.connections[&exchange.connection].transport;
        let can_resume = exchange.stream.last_event_id.is_some() && !exchange.revision.is_stateless();
        let reply_comes_elsewhere = transport == Transport::Sse && exchange.status().is_some_and(|it| it < 300);
        if end == StreamEnd::ClosedByClient && exchange.revision.is_stateless() {
            exchange.cancelled.get_or_insert(self.now);
        }
        if exchange.replies.is_empty() && transport == Transport::Http {
            exchange.replies.extend(exchange.stray.take());
        }
        let fate = match &end {
            _ if (can_resume && exchange.replies.is_empty())
                || (reply_comes_elsewhere && exchange.request.replies_due() > 0) =>
            {
                None
            }
            StreamEnd::ClosedByClient => Some(Fate::Excused),
            _ if !exchange.replies.is_empty() => Some(Fate::Answered),
            StreamEnd::Finished if !exchange.has_event_stream() => Some(Fate::StatusOnly),
            _ => Some(Fate::Cut),
        };
        exchange.stream.end = Some((end, self.now));
        if let Some(fate) = fate {
            self.settle(send, fate);
        }
        self.judge.stream(&self.ledger, send);
    }

    fn deadline(&mut self, send: SendId) {
        let Some(exchange) = self.ledger.exchanges.get_mut(&send).filter(|it| it.fate.is_none()) else { return };
        if exchange.replies.is_empty() {
            exchange.replies.extend(exchange.stray.take());
        }
        let dropped = self.ledger.connections[&exchange.connection].frame_dropped;
        let fate = match exchange.reply() {
            Some(_) => Fate::Answered,
            None if dropped.is_some_and(|at| at > exchange.sent) => Fate::Excused,
            None if exchange.has_event_stream() && exchange.stream.end.is_some() => Fate::Cut,
            None => Fate::Silent,
        };
        self.settle(send, fate);
    }

    fn settle(&mut self, send: SendId, fate: Fate) {
        let Some(exchange) = self.ledger.exchanges.get_mut(&send).filter(|it| it.fate.is_none()) else { return };
        let Some(connection) = self.ledger.connections.get_mut(&exchange.connection) else { return };
        let unusable = |reply: &Message| reply.partial || (reply.result().is_none() && reply.code().is_none());
        let turned_away = matches!(exchange.status(), Some(401 | 408 | 413 | 414 | 429 | 431 | 502..=504))
            && exchange.code().is_none_or(|_| exchange.status() < Some(500));
        let expired = connection.session_expired
            && exchange.is_http("POST")
            && exchange.status() == Some(404)
            && exchange.code() != Some(code::METHOD_NOT_FOUND);
        let is_undefined = (connection.reinitialized && exchange.is_sound()) || connection.dismissal().is_some();
        // A flawed request for a method that the server lacks may be refused for either.
        let is_about_the_method = |flaw: &Flaw| matches!(flaw, Flaw::UndeclaredFeature) || flaw.concerns_the_envelope();
        let has_two_faults = exchange.code() == Some(code::METHOD_NOT_FOUND)
            && !exchange.request.flaws.is_empty()
            && !exchange.request.flaws.iter().any(is_about_the_method)
            && !self.ledger.catalogs[exchange.revision as usize].served.contains(exchange.method());
        let was_called_off =
            exchange.code().is_some() && (exchange.cancelled.is_some() || connection.pipe_closed.is_some());
        let fate = match fate {
            // A server that refuses a request for its size may hang up before we can read why.
            Fate::Cut if exchange.request.is_oversized() => Fate::Excused,
            _ if turned_away || expired || was_called_off || is_undefined || has_two_faults => Fate::Excused,
            Fate::Answered if exchange.reply().is_some_and(unusable) => Fate::Garbled,
            other => other,
        };
        (exchange.fate, exchange.settled) = (Some(fate), Some(self.now));
        connection.pending.remove(&send);
        if exchange.method() == "initialize" {
            self.learn_handshake(send);
        }
        if fate == Fate::Answered {
            self.learn(send);
        }
        if !matches!(fate, Fate::Excused | Fate::Garbled) {
            self.judge.exchange(&self.ledger, send);
        }
    }

    fn ended(&mut self, connection: ConnectionId, ending: Ending) {
        self.connection_mut(connection).ending.get_or_insert(ending);
        self.judge.loss(&self.ledger, connection);
        if self.ledger.connection(connection).dismissal().is_some() {
            self.excuse_pending(connection);
        }
    }

    fn excuse_pending(&mut self, connection: ConnectionId) {
        for send in self.ledger.connection(connection).pending.clone() {
            self.settle(send, Fate::Excused);
        }
    }

    fn closed(&mut self, connection: ConnectionId) {
        if let Some(reading) = self.readers.remove(&connection).and_then(|mut reader| reader.finish()) {
            self.judge.unfinished_line(&self.ledger, connection, &reading);
        }
        let streaming: Vec<_> =
            self.ledger.history(connection).filter(|it| it.is_streaming()).map(|it| it.id).collect();
        for send in streaming {
            self.stream_ended(send, StreamEnd::ClosedByClient);
        }
        self.judge.close(&self.ledger, connection);
        self.excuse_pending(connection);
        let state = self.connection_mut(connection);
        state.closed = true;
        state.events = HashMap::new();
        state.forget_heard_beyond(HEARD_AFTER_CLOSING);
    }
}
