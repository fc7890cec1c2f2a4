//! The client's side of one connection: composing, sending, waiting, and playing the host.

mod closing;
mod compose;
mod handshake;
mod host;
mod policy;
mod server;
#[cfg(test)]
pub mod tests;
mod waiting;

use std::{
    cell::{Cell, RefCell},
    rc::{Rc, Weak},
};

pub use compose::{Body, Draft, cheapest_method, initialize_params};
pub use handshake::Greeting;
pub use host::{answer, capabilities};
use mcp_assay_core::{
    case::{Answer, ClientKind},
    event::{ConnectionId, EventKind, Outgoing, SendId, Transport},
    ledger::{Exchange, Message, Request},
};
use mcp_assay_spec::Revision;
pub use policy::{Withheld, tool_refusal};
use serde_json::json;
pub use server::Server;
use tokio::sync::mpsc;
pub use waiting::{Lost, is_settled};

use crate::transport::{Envelope, Http, Limit, Process, Stdio, Tap};

/// Our answers on stdio stay in the ledger, since an error may still come back for each.
const MAX_PENDING: usize = 4096;

pub struct Client {
    pub server: Rc<Server>,
    pub tap: Tap,
    wire: Wire,
    pub transport: Transport,
    /// Before the stateless era, the one that the handshake declared.
    pub profile: Cell<ClientKind>,
    /// How the server's requests are answered just now.
    pub answering: Cell<Answer>,
    /// A user's case names the tools that it calls, which allows them.
    pub trusts_names: Cell<bool>,
    held_asks: RefCell<Vec<Rc<Message>>>,
    /// The GET that carries the messages of HTTP+SSE.
    event_stream: Cell<Option<SendId>>,
    /// How often the server had been restarted when this connection began.
    pub generation: usize,
}

enum Wire {
    Stdio(Stdio),
    Http(Http),
}

impl Client {
    /// Starts the process, on stdio. Nothing is sent yet.
    pub fn connect(server: &Rc<Server>, revision: Revision, profile: ClientKind) -> Result<Rc<Self>, String> {
        let (tap, asks) = Tap::new(server.hub.clone());
        let (settings, transport) = (&server.settings, server.transport.get());
        tap.feed(EventKind::Opened { transport, revision, local: settings.is_local() });
        tap.feed(EventKind::Listening(server.listening.borrow().clone()));
        let wire = match settings.launch.as_ref().filter(|_| transport == Transport::Stdio) {
            Some(launch) => Wire::Stdio(Stdio::start(launch, tap.clone())?),
            None => {
                let (url, throttle) =
                    (settings.url.clone().expect("an HTTP transport has a URL"), server.throttle.clone());
                Wire::Http(Http::new(url, settings.certificates.clone(), settings.timeout, throttle, tap.clone())?)
            }
        };
        let client = Rc::new(Self {
            server: server.clone(),
            tap,
            wire,
            transport,
            profile: Cell::new(profile),
            answering: Cell::default(),
            trusts_names: Cell::new(false),
            held_asks: RefCell::default(),
            event_stream: Cell::new(None),
            generation: server.generation.get(),
        });
        tokio::task::spawn_local(answer_asks(Rc::downgrade(&client), asks));
        Ok(client)
    }

    pub fn id(&self) -> ConnectionId {
        self.tap.connection
    }

    pub fn revision(&self) -> Revision {
        self.tap.state().revision
    }

    /// The process behind this connection, if we started it.
    fn process(&self) -> Option<Rc<Process>> {
        match &self.wire {
            Wire::Stdio(wire) => Some(wire.process.clone()),
            Wire::Http(_) => self.server.process().filter(|_| self.generation == self.server.generation.get()),
        }
    }

    /// Looks at an exchange; `None` once the ledger has forgotten it.
    pub fn look<T>(&self, send: SendId, look: impl FnOnce(&Exchange) -> T) -> Option<T> {
        self.tap.hub.ledger().exchange(send).map(look)
    }

    pub async fn send(&self, draft: Draft) -> Result<SendId, Withheld> {
        let permit = match self.wire {
            Wire::Http(_) => Some(self.server.wait_for_turn().await.ok_or(Withheld::Stopped)?),
            Wire::Stdio(_) => None,
        };
        let (hub, removed) = (&self.tap.hub, draft.removed_headers());
        let request = self.admit(draft)?;
        let send = SendId(hub.next_id());
        let Outgoing { body, http, write } = &request.outgoing;
        match (&self.wire, http) {
            (Wire::Http(wire), Some(head)) => {
                let url = self.url_for(&head.method).ok_or(Withheld::Unsendable)?;
                let envelope = Envelope::new(url, self.server.settings.current_headers(), head, &removed);
                wire.send(send, envelope, head, body.clone(), permit);
            }
            (Wire::Stdio(wire), None) => wire.send(body, *write),
            _ => return Err(Withheld::Unsendable),
        }
        self.server.count_sent(self.revision(), &request);
        hub.dispatcher().sent(hub.now(), self.id(), send, request);
        Ok(send)
    }

    /// A request that the ledger does not see; `None` when it is withheld. It has had its turn, so it is to be sent at once.
    pub async fn vetted(&self, draft: Draft) -> Option<Outgoing> {
        drop(self.server.wait_for_turn().await?);
        let request = self.admit(draft).ok()?;
        self.server.count_sent(self.revision(), &request);
        Some(request.outgoing)
    }

    fn admit(&self, draft: Draft) -> Result<Request, Withheld> {
        let (hub, (outgoing, message)) = (&self.tap.hub, self.finish(draft));
        let request = hub.work(|| hub.dispatcher().classify(self.id(), outgoing, message));
        policy::admit(self, &request).map(|()| request)
    }

    pub fn holds_questions(&self) -> bool {
        !self.held_asks.borrow().is_empty()
    }

    /// The requests that were held back, for a flow that answers them itself.
    pub fn take_questions(&self) -> Vec<Rc<Message>> {
        self.held_asks.take()
    }

    /// Answers the requests that were held back.
    pub async fn answer_held(&self, how: Answer) {
        for ask in self.held_asks.take() {
            self.answer(&ask, how).await;
        }
    }

    async fn answer(&self, ask: &Message, how: Answer) {
        if self.tap.state().dismissal().is_none() {
            self.respond(ask, self.tap.hub.work(|| answer(&ask.json, how, &self.server))).await;
        }
    }

    /// Sends a result, or else an error.
    pub async fn respond(&self, ask: &Message, reply: Result<serde_json::Value, serde_json::Value>) {
        if self.tap.state().pending.len() + self.held_asks.borrow().len() > MAX_PENDING {
            self.tap.dismiss(Limit::Requests);
        }
        if self.tap.state().dismissal().is_some() {
            return;
        }
        let (member, value) = match reply {
            Ok(result) => ("result", result),
            Err(error) => ("error", error),
        };
        let response = json!({"jsonrpc": "2.0", "id": ask.json["id"], member: value});
        let _ = self.send(Draft::from(Body::Json(response))).await;
    }

    /// Cancels a request in the way of the revision and the transport.
    pub async fn cancel(&self, send: SendId) -> Result<(), Withheld> {
        if self.revision().is_stateless() && self.transport == Transport::Http {
            self.disconnect(send);
        } else if let Some(id) = self.look(send, |request| request.request.id().cloned()).flatten() {
            let params = json!({"requestId": id, "reason": "mcp-assay has no more use for it"});
            let notice = self.send(Draft::notification("notifications/cancelled", Some(params))).await?;
            self.delivered(notice).await;
        }
        Ok(())
    }

    pub fn disconnect(&self, send: SendId) {
        if let Wire::Http(wire) = &self.wire {
            wire.disconnect(send);
        }
    }

    fn url_for(&self, method: &str) -> Option<url::Url> {
        let url = self.server.current_url()?;
        match self.tap.state().endpoint.as_ref().filter(|_| self.transport == Transport::Sse && method == "POST") {
            Some(endpoint) => url.join(endpoint).ok().filter(|endpoint| endpoint.origin() == url.origin()),
            None => Some(url),
        }
    }
}

async fn answer_asks(client: Weak<Client>, mut asks: mpsc::Receiver<Rc<Message>>) {
    while let Some((ask, client)) = asks.recv().await.and_then(|ask| Some((ask, client.upgrade()?))) {
        match client.answering.get() {
            Answer::Hold if ask.method() != "ping" => client.held_asks.borrow_mut().push(ask),
            how => client.answer(&ask, how).await,
        }
    }
}
