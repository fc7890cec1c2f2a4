//! Where a transport puts its events, and where the client waits for them.

use std::{cell::Ref, rc::Rc, time::Duration};

use mcp_assay_core::{
    event::{ConnectionId, Ending, EventKind, How, SendId},
    ledger::{Connection, Ledger, Message},
};
use tokio::sync::{Notify, mpsc};

use super::{Hub, Limit, intake::Meter};

/// Requests from a server that may wait for our answer.
const MAX_WAITING_ASKS: usize = 2048;
/// A server that drips gives no events, so a long wait looks at the allowance this often.
const LONGEST_SLEEP: Duration = Duration::from_millis(500);

/// One connection's way into the hub.
#[derive(Clone)]
pub struct Tap {
    pub hub: Rc<Hub>,
    pub connection: ConnectionId,
    pub(super) meter: Rc<Meter>,
    changed: Rc<Notify>,
    asks: mpsc::Sender<Rc<Message>>,
}

impl Tap {
    /// Also returns the queue of the server's requests.
    pub fn new(hub: Rc<Hub>) -> (Self, mpsc::Receiver<Rc<Message>>) {
        let (asks, queue) = mpsc::channel(MAX_WAITING_ASKS);
        let connection = ConnectionId(hub.next_id());
        (Self { connection, hub, meter: Rc::default(), changed: Rc::default(), asks }, queue)
    }

    pub fn feed(&self, kind: EventKind) {
        for ask in self.hub.feed(self.connection, kind) {
            if let Err(mpsc::error::TrySendError::Full(_)) = self.asks.try_send(ask) {
                self.dismiss(Limit::Requests);
            }
        }
        self.changed.notify_waiters();
    }

    /// Ends the connection, and holds nothing against the server.
    pub fn dismiss(&self, limit: Limit) {
        if self.state().ending.is_some() {
            return;
        }
        self.hub.dismissals.borrow_mut().insert(self.connection, limit);
        let culprit = self.hub.dispatcher().culprit(self.connection).map(|it| (it.id, it.subject()));
        self.meter.culprit.set(culprit.as_ref().map(|(send, _)| *send));
        let why = match culprit.filter(|_| limit != Limit::Allowance) {
            Some((_, subject)) => format!("after {subject}, {limit}"),
            None => limit.to_string(),
        };
        self.feed(EventKind::Ended(Ending { how: How::Dismissed(why), stderr: String::new() }));
    }

    /// What most likely drew the traffic for which the connection was dismissed.
    pub fn culprit(&self) -> Option<SendId> {
        self.meter.culprit.get()
    }

    pub fn state(&self) -> Ref<'_, Connection> {
        Ref::map(self.hub.ledger(), |ledger| ledger.connection(self.connection))
    }

    /// Waits until `holds`, the end of the server or the deadline, and says whether it holds.
    pub async fn until(&self, deadline: Duration, holds: impl Fn(&Ledger) -> bool) -> bool {
        loop {
            if self.hub.allowance.is_spent() {
                self.dismiss(Limit::Allowance);
            }
            let changed = self.changed.notified();
            if holds(&self.hub.ledger()) {
                return true;
            }
            let now = self.hub.now();
            if self.state().ending.is_some() || now >= deadline {
                return false;
            }
            let _ = tokio::time::timeout_at(self.hub.instant(deadline.min(now + LONGEST_SLEEP)), changed).await;
        }
    }

    pub async fn within(&self, patience: Duration, holds: impl Fn(&Ledger) -> bool) -> bool {
        self.until(self.hub.now() + patience, holds).await
    }
}
