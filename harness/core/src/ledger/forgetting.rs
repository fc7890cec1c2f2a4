//! Taking exchanges into the ledger, and letting old ones go.

use super::{Exchange, Ledger};
use crate::{
    event::{ConnectionId, SendId},
    protocol::code,
};

/// Memory stays flat: past either bound, the oldest settled exchanges are forgotten.
const MAX_EXCHANGES: usize = 4096;
const MAX_BYTES: usize = 32 << 20;
/// These stay unless they are large, since the client may not have read them yet.
const ALWAYS_KEPT: usize = 16;
/// So does an old request whose reply came within this many events.
const UNREAD_TICKS: u64 = 1024;

impl Ledger {
    pub(crate) fn add(&mut self, exchange: Exchange) {
        let connection = exchange.connection;
        self.bytes_held += exchange.bytes_held;
        self.connections.entry(connection).and_modify(|it| it.sends = Some(span_with(it.sends, exchange.id)));
        self.questions.insert((exchange.question, exchange.id));
        self.exchanges.insert(exchange.id, Box::new(exchange));
        // A connection that sends again is done with its earlier replies.
        if self.bytes_held > MAX_BYTES {
            self.forget_large(Some(connection));
        }
        self.forget_oldest();
    }

    /// Forgets the large exchanges that are over: those of one connection, or of all.
    pub(crate) fn forget_large(&mut self, connection: Option<ConnectionId>) {
        let is_over = |it: &&Exchange| it.settled.is_some() && connection.is_none_or(|id| it.connection == id);
        let large: Vec<_> = self.large().filter(is_over).map(|it| it.id).collect();
        large.into_iter().for_each(|send| self.forget(send));
    }

    fn large(&self) -> impl Iterator<Item = &Exchange> {
        self.exchanges().filter(|it| it.is_large())
    }

    fn forget_oldest(&mut self) {
        let most = if self.is_short { MAX_EXCHANGES / 4 } else { MAX_EXCHANGES };
        // Another connection's large reply is about to go, and must not push out the history meanwhile.
        let large = if self.bytes_held > MAX_BYTES { self.large().map(|it| it.bytes_held).sum() } else { 0 };
        // Making room for more than one exchange spares the next ones that search.
        let room = if self.bytes_held > MAX_BYTES + large { MAX_BYTES / 16 } else { 0 };
        let is_full = |ledger: &Self| ledger.bytes_held + room > MAX_BYTES + large;
        while self.exchanges.len() > most || is_full(self) {
            let candidates = self.exchanges.len().saturating_sub(ALWAYS_KEPT);
            let now = self.exchanges().next_back().map_or(0, |newest| newest.sent.tick);
            let is_read = |it: &Exchange| it.settled.is_some_and(|at| is_full(self) || at.tick + UNREAD_TICKS < now);
            let oldest = self.exchanges().take(candidates).find(|it| is_read(it) && !it.is_streaming());
            let Some(oldest) = oldest.map(|it| it.id) else { return };
            self.forget(oldest);
        }
    }

    pub(crate) fn forget(&mut self, send: SendId) {
        if let Some(forgotten) = self.exchanges.remove(&send) {
            self.bytes_held -= forgotten.bytes_held;
            self.questions.remove(&(forgotten.question, send));
            if self.task_calls.remove(&send) || forgotten.code() == Some(code::URL_ELICITATION_REQUIRED) {
                self.connections.entry(forgotten.connection).and_modify(|it| it.has_forgotten_work = true);
            }
            if (forgotten.method() == "resources/subscribe" || forgotten.is_listen()) && !forgotten.was_refused() {
                self.connections.entry(forgotten.connection).and_modify(|it| it.has_forgotten_subscription = true);
            }
        }
    }
}

fn span_with(span: Option<(SendId, SendId)>, send: SendId) -> (SendId, SendId) {
    span.map_or((send, send), |(first, last)| (first.min(send), last.max(send)))
}
