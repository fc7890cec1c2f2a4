//! The recent traffic, as the rules see it. Only the dispatcher writes here.

mod catalog;
mod connection;
mod exchange;
mod flaw;
mod forgetting;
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
    /// The result has no `protocolVersion`, so `answered` is only what the client goes on with.
    pub lacks_version: bool,
    /// The connection was initialized already, so the server owed no proper answer.
    pub repeated: bool,
    pub session: Option<String>,
}

#[derive(Debug, Default)]
pub struct Ledger {
    pub(crate) exchanges: BTreeMap<SendId, Box<Exchange>>,
    /// The exchanges, by a digest of what they ask.
    questions: BTreeSet<(u64, SendId)>,
    /// The calls that have become tasks.
    pub(crate) task_calls: BTreeSet<SendId>,
    pub(crate) connections: BTreeMap<ConnectionId, Connection>,
    pub(crate) catalogs: [Catalog; Revision::ALL.len()],
    pub handshakes: Vec<Handshake>,
    pub listings: Vec<Listing>,
    /// When the client last called something off, by a notice or by closing its stream.
    pub(crate) last_cancellation: Option<Moment>,
    /// Its authorization has been probed.
    pub(crate) is_protected: bool,
    pub(crate) bytes_held: usize,
    /// Rules scan the ledger, which a fuzzer cannot afford at its full length.
    pub(crate) is_short: bool,
}

impl Ledger {
    pub fn exchange(&self, send: SendId) -> Option<&Exchange> {
        self.exchanges.get(&send).map(Box::as_ref)
    }

    /// On every connection, oldest first.
    pub fn exchanges(&self) -> impl DoubleEndedIterator<Item = &Exchange> {
        self.exchanges.values().map(Box::as_ref)
    }

    /// On one connection, oldest first.
    pub fn history(&self, connection: ConnectionId) -> impl DoubleEndedIterator<Item = &Exchange> {
        let span = self.connections.get(&connection).and_then(|it| it.sends);
        let (first, last) = span.unwrap_or((SendId(0), SendId(0)));
        let within = self.exchanges.range(first..=last).map(|(_, exchange)| exchange.as_ref());
        within.filter(move |exchange| exchange.connection == connection)
    }

    /// The other sound requests of its revision that asked the same, newest first.
    pub fn twins<'a, 'b>(&'a self, of: &'b Exchange) -> impl Iterator<Item = &'a Exchange> + use<'a, 'b> {
        let alike = self.questions.range((of.question, SendId(0))..=(of.question, SendId(u64::MAX)));
        let others = alike.rev().filter_map(|(_, send)| self.exchange(*send)).filter(|it| it.id != of.id);
        others.filter(|it| it.revision == of.revision && it.is_sound())
    }

    /// The calls that have become tasks, newest first.
    pub fn task_calls(&self) -> impl Iterator<Item = &Exchange> {
        self.task_calls.iter().rev().filter_map(|send| self.exchange(*send))
    }

    /// The exchanges of a connection that are not settled yet, oldest first.
    pub fn pending(&self, connection: ConnectionId) -> impl DoubleEndedIterator<Item = &Exchange> {
        self.connection(connection).pending.iter().filter_map(|send| self.exchange(*send))
    }

    /// Those of them that a reply with this id could answer.
    pub fn pending_with_id<'a, 'b>(
        &'a self,
        connection: ConnectionId,
        id: &'b Value,
    ) -> impl Iterator<Item = &'a Exchange> + use<'a, 'b> {
        let digest = connection::id_digest(id);
        let alike = self.connection(connection).pending_ids.range((digest, SendId(0))..=(digest, SendId(u64::MAX)));
        alike.filter_map(|(_, send)| self.exchange(*send)).filter(|it| it.request.has_id(id))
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
}
