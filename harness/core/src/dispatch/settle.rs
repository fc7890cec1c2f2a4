//! Decides what has become of an exchange, and of a connection.

use std::collections::HashMap;

use super::Dispatcher;
use crate::{
    event::{ConnectionId, Ending, ResponseHead, SendId, StreamEnd, Transport},
    ledger::{Catalog, Connection, Exchange, Fate, Flaw, Ledger, Message},
    protocol::{code, header},
};

/// Rules that compare connections need only a few bytes of what a closed one has sent.
const HEARD_AFTER_CLOSING: usize = 256 << 10;
/// Within how many of its next requests a client has to resume a stream, for a failure of that to count.
const PROMPT_RESUMPTION: usize = 48;

impl Dispatcher {
    pub(super) fn head(&mut self, send: SendId, head: ResponseHead) {
        let Some(exchange) = self.ledger.exchanges.get_mut(&send) else { return };
        let status = head.status;
        (exchange.head, exchange.stream.opened) = (Some(head), Some(self.now));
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

    pub(super) fn stream_ended(&mut self, send: SendId, end: StreamEnd) {
        let Some(exchange) = self.ledger.exchanges.get_mut(&send).filter(|it| it.stream.end.is_none()) else { return };
        let transport = self.ledger.connections[&exchange.connection].transport;
        let can_resume = exchange.stream.last_event_id.is_some() && !exchange.revision.is_stateless();
        let reply_comes_elsewhere = transport == Transport::Sse && exchange.status().is_some_and(|it| it < 300);
        if end == StreamEnd::ClosedByClient && exchange.revision.is_stateless() {
            exchange.cancelled.get_or_insert(self.now);
            self.ledger.last_cancellation = Some(self.now);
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

    pub(super) fn deadline(&mut self, send: SendId) {
        let Some(exchange) = self.ledger.exchanges.get_mut(&send).filter(|it| it.fate.is_none()) else { return };
        if exchange.replies.is_empty() {
            exchange.replies.extend(exchange.stray.take());
        }
        let exchange = &self.ledger.exchanges[&send];
        let dropped = self.ledger.connections[&exchange.connection].frame_dropped;
        let fate = match exchange.reply() {
            Some(_) => Fate::Answered,
            None if dropped.is_some_and(|at| at > exchange.sent) => Fate::Excused,
            None if was_resumed_too_late(exchange, &self.ledger) => Fate::Excused,
            None if exchange.has_event_stream() && exchange.stream.end.is_some() => Fate::Cut,
            None => Fate::Silent,
        };
        self.settle(send, fate);
    }

    pub(super) fn settle(&mut self, send: SendId, fate: Fate) {
        let Some(exchange) = self.ledger.exchanges.get_mut(&send).filter(|it| it.fate.is_none()) else { return };
        let Some(connection) = self.ledger.connections.get_mut(&exchange.connection) else { return };
        let unusable = |reply: &Message| reply.partial || (reply.result().is_none() && reply.code().is_none());
        let catalog = &self.ledger.catalogs[exchange.revision as usize];
        let fate = match fate {
            // A server that refuses a request for its size may hang up before we can read why.
            Fate::Cut if exchange.request.is_oversized() => Fate::Excused,
            _ if is_excused(exchange, connection, catalog) => Fate::Excused,
            Fate::Answered if exchange.reply().is_some_and(unusable) => Fate::Garbled,
            other => other,
        };
        (exchange.fate, exchange.settled) = (Some(fate), Some(self.now));
        connection.stop_waiting_for(send, &exchange.request);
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

    pub(super) fn ended(&mut self, connection: ConnectionId, ending: Ending) {
        self.connection_mut(connection).ending.get_or_insert(ending);
        self.judge.loss(&self.ledger, connection);
        if self.ledger.connection(connection).dismissal().is_some() {
            self.excuse_pending(connection);
        }
    }

    pub(super) fn closed(&mut self, connection: ConnectionId) {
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

    fn excuse_pending(&mut self, connection: ConnectionId) {
        for send in self.ledger.connection(connection).pending.clone() {
            self.settle(send, Fate::Excused);
        }
    }
}

/// Whether the outcome says nothing of how the server treats such a request.
fn is_excused(exchange: &Exchange, connection: &Connection, catalog: &Catalog) -> bool {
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
        && !catalog.served.contains(exchange.method());
    let was_called_off =
        exchange.code().is_some() && (exchange.cancelled.is_some() || connection.pipe_closed.is_some());
    turned_away || expired || was_called_off || is_undefined || has_two_faults
}

/// Whether the server ended a stream for the client to resume, and the client let many other requests go first.
/// No server keeps events for ever.
fn was_resumed_too_late(exchange: &Exchange, ledger: &Ledger) -> bool {
    let Some((end, ended)) = &exchange.stream.end else { return false };
    let mut next = ledger.history(exchange.connection).filter(|it| it.sent > *ended).take(PROMPT_RESUMPTION);
    *end != StreamEnd::ClosedByClient
        && exchange.stream.last_event_id.is_some()
        && !exchange.revision.is_stateless()
        && !next.any(|it| it.request.continues == Some(exchange.id))
}
