//! The state of one connection.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    net::IpAddr,
    rc::Rc,
};

use mcp_assay_spec::Revision;
use serde_json::Value;

use super::{Message, Moment, Request, digest};
use crate::{
    event::{ConnectionId, Ending, How, Pipe, SendId, Transport},
    wire::LARGE_BYTES,
};

/// How many messages of a flood are remembered. Every one is still judged as it comes.
pub(crate) const MAX_HEARD: usize = 1024;

#[derive(Debug)]
pub struct Connection {
    pub id: ConnectionId,
    pub transport: Transport,
    pub revision: Revision,
    /// The server runs on this machine.
    pub local: bool,
    pub confirming: bool,
    /// Counts crashes and missing replies that would be findings if they happened again.
    pub suspicions: usize,
    /// Counts those that did happen again.
    pub confirmed: usize,
    pub initialize_sent: Option<Moment>,
    pub initialize_answered: Option<Moment>,
    pub initialized_sent: Option<Moment>,
    /// The client sent `initialize` again, after which nothing is defined.
    pub reinitialized: bool,
    pub client_capabilities: Rc<Value>,
    pub server_capabilities: Option<Value>,
    pub session: Option<String>,
    /// The server agreed to end the session.
    pub session_deleted: bool,
    /// The server answered 404 to a session that the client held to be live.
    pub session_expired: bool,
    /// The URI that an HTTP+SSE server gave for posting.
    pub endpoint: Option<String>,
    /// The first and the last of its sends.
    pub(super) sends: Option<(SendId, SendId)>,
    pub pending: BTreeSet<SendId>,
    /// The same, by a digest of each id that a reply may carry.
    pub(super) pending_ids: BTreeSet<(u64, SendId)>,
    pub last_reply: Option<Moment>,
    /// The newest of the sends that have been answered.
    pub newest_answered: Option<SendId>,
    /// The server's recent notifications and requests.
    pub heard: VecDeque<Rc<Message>>,
    heard_bytes: usize,
    /// Older ones have been pushed out of `heard`.
    pub has_forgotten: bool,
    /// The ledger has let go of a call whose work outlasts its reply: a task, or an elicitation that it required.
    pub has_forgotten_work: bool,
    /// The same for a `resources/subscribe` or a listen that was not refused.
    pub has_forgotten_subscription: bool,
    pub events: HashMap<String, SeenEvent>,
    pub pipe_closed: Option<(Pipe, Moment)>,
    pub ending: Option<Ending>,
    pub listening: Vec<IpAddr>,
    /// When a frame was last dropped for its size. Replies that were due then are excused.
    pub frame_dropped: Option<Moment>,
    /// The start of the first line on stdout that was no message.
    pub noise: Option<String>,
    pub closed: bool,
}

/// An SSE event that had an id.
#[derive(Clone, Copy, Debug)]
pub struct SeenEvent {
    pub stream: SendId,
    pub data_digest: u64,
}

impl Connection {
    pub(crate) fn new(id: ConnectionId, transport: Transport, revision: Revision, local: bool) -> Self {
        Self {
            id,
            transport,
            revision,
            local,
            confirming: false,
            suspicions: 0,
            confirmed: 0,
            initialize_sent: None,
            initialize_answered: None,
            initialized_sent: None,
            reinitialized: false,
            client_capabilities: Rc::default(),
            server_capabilities: None,
            session: None,
            session_deleted: false,
            session_expired: false,
            endpoint: None,
            sends: None,
            pending: BTreeSet::new(),
            pending_ids: BTreeSet::new(),
            last_reply: None,
            newest_answered: None,
            heard: VecDeque::new(),
            heard_bytes: 0,
            has_forgotten: false,
            has_forgotten_work: false,
            has_forgotten_subscription: false,
            events: HashMap::new(),
            pipe_closed: None,
            ending: None,
            listening: Vec::new(),
            frame_dropped: None,
            noise: None,
            closed: false,
        }
    }

    /// The server's recent messages with this method, oldest first.
    pub fn heard<'a>(&'a self, method: &'a str) -> impl DoubleEndedIterator<Item = &'a Message> {
        self.heard.iter().map(Rc::as_ref).filter(move |message| message.method() == method)
    }

    /// Whether `heard` still has all that came after that moment.
    pub fn remembers_since(&self, moment: Moment) -> bool {
        !self.has_forgotten || self.heard.front().is_some_and(|oldest| oldest.at <= moment)
    }

    /// How the server ended, if the client had not asked it to.
    pub fn loss(&self) -> Option<&Ending> {
        self.ending.as_ref().filter(|_| self.pipe_closed.is_none() && self.dismissal().is_none())
    }

    /// The limit of ours for which we ended it.
    pub fn dismissal(&self) -> Option<&str> {
        if let How::Dismissed(why) = &self.ending.as_ref()?.how { Some(why) } else { None }
    }

    pub(crate) fn wait_for(&mut self, send: SendId, request: &Request) {
        self.pending.insert(send);
        self.pending_ids.extend(request.ids().map(|id| (id_digest(id), send)));
    }

    pub(crate) fn stop_waiting_for(&mut self, send: SendId, request: &Request) {
        self.pending.remove(&send);
        for id in request.ids() {
            self.pending_ids.remove(&(id_digest(id), send));
        }
    }

    pub(crate) fn hear(&mut self, message: Rc<Message>) {
        self.heard_bytes += message.footprint;
        self.heard.push_back(message);
        self.forget_heard_beyond(LARGE_BYTES);
    }

    pub(crate) fn forget_heard_beyond(&mut self, bytes: usize) {
        while self.heard.len() > MAX_HEARD || self.heard_bytes > bytes {
            self.has_forgotten = true;
            self.heard_bytes -= self.heard.pop_front().map_or(0, |forgotten| forgotten.footprint);
        }
    }
}

/// Equal for ids that are the same, as `1` and `1.0` are.
pub(super) fn id_digest(id: &Value) -> u64 {
    // Adding zero makes -0 into 0.
    id.as_f64().map_or_else(|| digest(id), |number| (number + 0.0).to_bits())
}
