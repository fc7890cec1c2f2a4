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
mod send;
mod settle;

use std::{collections::BTreeMap, rc::Rc};

use mcp_assay_reports::{Excerpt, RuleResult};
use mcp_assay_spec::Revision;
use serde_json::Value;

use self::judge::Judge;
use crate::{
    Secrets,
    event::{ConnectionId, Event, EventKind, Outgoing, SendId, Transport},
    excerpt::Excerpter,
    ledger::{Connection, Exchange, Fate, Ledger, Message, Moment, Request},
    rules::{Rule, robustness},
    wire::LineReader,
};

pub use self::alarm::Alarm;

pub struct Dispatcher {
    ledger: Ledger,
    judge: Judge,
    readers: BTreeMap<ConnectionId, LineReader>,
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
            readers: BTreeMap::new(),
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
                let request = self.classify(connection, outgoing, None);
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
    /// `source` is the value that the body was written from, which spares reading it.
    pub fn classify(&self, connection: ConnectionId, outgoing: Outgoing, source: Option<Value>) -> Request {
        classify::classify(&self.ledger, self.ledger.connection(connection), outgoing, source)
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
}
