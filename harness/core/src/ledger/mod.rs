//! The recent traffic, as the rules see it. Only the dispatcher writes here.

mod catalog;
mod connection;
mod exchange;
mod flaw;
mod message;
mod request;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

pub(crate) use catalog::digest;
pub use catalog::{Catalog, Listing, MirroredParam, Risk, Tool};
pub(crate) use connection::MAX_HEARD;
pub use connection::{Connection, SeenEvent};
pub use exchange::{Exchange, Fate, Input, StreamLog};
pub use flaw::Flaw;
use mcp_assay_spec::Revision;
pub use message::{Kind, Message, Pairing};
pub use request::{Form, Request};
use serde_json::Value;

use crate::{
    event::{ConnectionId, SendId},
    protocol::{code, elements},
};

/// Memory stays flat: past either bound, the oldest settled exchanges are forgotten.
const MAX_EXCHANGES: usize = 4096;
const MAX_BYTES: usize = 32 << 20;
/// These stay unless they are large, since the client may not have read them yet.
const ALWAYS_KEPT: usize = 16;
/// So does an old request whose reply came within this many events.
const UNREAD_TICKS: u64 = 1024;

/// When something happened. `tick` orders events whose times are equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub tick: u64,
    pub at: Duration,
}

impl Moment {
    pub fn since(self, earlier: Self) -> Duration {
        self.at.saturating_sub(earlier.at)
    }
}

/// An `initialize` request and what came of it.
#[derive(Debug)]
pub struct Handshake {
    pub send: SendId,
    pub offered: String,
    /// The version in the result; `None` for a refusal.
    pub answered: Option<String>,
    /// The connection was initialized already, so the server owed no proper answer.
    pub repeated: bool,
    pub session: Option<String>,
}

#[derive(Debug, Default)]
pub struct Ledger {
    pub(crate) exchanges: BTreeMap<SendId, Exchange>,
    pub(crate) connections: BTreeMap<ConnectionId, Connection>,
    pub(crate) catalogs: [Catalog; Revision::ALL.len()],
    pub handshakes: Vec<Handshake>,
    pub listings: Vec<Listing>,
    /// Its authorization has been probed.
    pub(crate) is_protected: bool,
    pub(crate) bytes_held: usize,
    /// Rules scan the ledger, which a fuzzer cannot afford at its full length.
    pub(crate) is_short: bool,
}

impl Ledger {
    pub fn exchange(&self, send: SendId) -> Option<&Exchange> {
        self.exchanges.get(&send)
    }

    /// On every connection, oldest first.
    pub fn exchanges(&self) -> impl DoubleEndedIterator<Item = &Exchange> {
        self.exchanges.values()
    }

    /// On one connection, oldest first.
    pub fn history(&self, connection: ConnectionId) -> impl DoubleEndedIterator<Item = &Exchange> {
        self.exchanges().filter(move |exchange| exchange.connection == connection)
    }

    /// The exchanges of a connection that are not settled yet, oldest first.
    pub fn pending(&self, connection: ConnectionId) -> impl DoubleEndedIterator<Item = &Exchange> {
        self.connection(connection).pending.iter().filter_map(|send| self.exchange(*send))
    }

    /// # Panics
    /// If no such connection was opened.
    pub fn connection(&self, id: ConnectionId) -> &Connection {
        &self.connections[&id]
    }

    pub fn connections(&self) -> impl Iterator<Item = &Connection> {
        self.connections.values()
    }

    pub fn catalog(&self, revision: Revision) -> &Catalog {
        &self.catalogs[revision as usize]
    }

    /// What the server declared to this connection; `None` while that is unknown.
    pub fn capabilities<'a>(&'a self, connection: &'a Connection) -> Option<&'a Value> {
        connection.server_capabilities.as_ref().or(self.catalog(connection.revision).capabilities.as_ref())
    }

    /// Whether the server has accepted an `initialize`; `None` if none was sent.
    pub fn speaks_handshake(&self) -> Option<bool> {
        (!self.handshakes.is_empty()).then(|| self.handshakes.iter().any(|handshake| handshake.answered.is_some()))
    }

    /// Whether an `initialize` that offered this version was answered with it.
    pub fn echoes(&self, version: &str) -> bool {
        self.handshakes.iter().any(|it| it.offered == version && it.answered.as_deref() == Some(version))
    }

    /// The versions that `server/discover` or a -32022 error has said are supported.
    pub fn claimed_versions(&self, revision: Revision) -> BTreeSet<&str> {
        let refusals = self.exchanges().filter(|it| it.code() == Some(code::UNSUPPORTED_VERSION));
        let in_errors = refusals.filter_map(Exchange::error).flat_map(|error| elements(&error["data"]["supported"]));
        let discovered = self.catalog(revision).supported_versions.iter().map(String::as_str);
        discovered.chain(in_errors.filter_map(Value::as_str)).collect()
    }

    /// Forgets the large exchanges that are over: those of one connection, or of all.
    pub(crate) fn forget_large(&mut self, connection: Option<ConnectionId>) {
        let is_over = |it: &Exchange| it.settled.is_some() && connection.is_none_or(|id| it.connection == id);
        for (_, forgotten) in self.exchanges.extract_if(.., |_, it| it.is_large() && is_over(it)) {
            self.bytes_held -= forgotten.bytes_held;
        }
    }

    /// `connection` has just sent something, so it is done with its earlier replies.
    pub(crate) fn forget_oldest(&mut self, connection: ConnectionId) {
        if self.bytes_held > MAX_BYTES {
            self.forget_large(Some(connection));
        }
        let most = if self.is_short { MAX_EXCHANGES / 4 } else { MAX_EXCHANGES };
        // Another connection's large reply is about to go, and must not push out the history meanwhile.
        let large = || self.exchanges().filter(|it| it.is_large()).map(|it| it.bytes_held).sum::<usize>();
        let most_bytes = MAX_BYTES + if self.bytes_held > MAX_BYTES { large() } else { 0 };
        while self.exchanges.len() > most || self.bytes_held > most_bytes {
            let candidates = self.exchanges.len().saturating_sub(ALWAYS_KEPT);
            let now = self.exchanges().next_back().map_or(0, |newest| newest.sent.tick);
            let is_read = |it: &Exchange| {
                it.settled.is_some_and(|at| self.bytes_held > most_bytes || at.tick + UNREAD_TICKS < now)
            };
            let oldest = self.exchanges().take(candidates).find(|it| is_read(it) && !it.is_streaming());
            let Some(forgotten) = oldest.map(|it| it.id).and_then(|id| self.exchanges.remove(&id)) else { return };
            self.bytes_held -= forgotten.bytes_held;
        }
    }
}
