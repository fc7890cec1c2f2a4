//! Where transports put their events, and where the client waits for them.

use std::{
    cell::{Cell, Ref, RefCell, RefMut},
    rc::Rc,
    time::Duration,
};

use mcp_assay_core::{
    Dispatcher, Event,
    event::{ConnectionId, EventKind},
    ledger::{Connection, Ledger, Message},
};
use tokio::{
    sync::{Notify, mpsc},
    time::Instant,
};

/// Requests from a server that wait for our answer. A flood past this goes unanswered.
const MAX_WAITING_ASKS: usize = 256;

/// The dispatcher of one target. Everything runs on one thread, so events reach it in their order.
pub struct Hub {
    dispatcher: RefCell<Dispatcher>,
    started: Instant,
    last_id: Cell<u64>,
}

impl Hub {
    pub fn new(dispatcher: Dispatcher) -> Rc<Self> {
        Rc::new(Self { dispatcher: RefCell::new(dispatcher), started: Instant::now(), last_id: Cell::new(0) })
    }

    pub fn now(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn next_id(&self) -> u64 {
        self.last_id.set(self.last_id.get() + 1);
        self.last_id.get()
    }

    /// Not to be held across an `await`.
    pub fn ledger(&self) -> Ref<'_, Ledger> {
        Ref::map(self.dispatcher.borrow(), Dispatcher::ledger)
    }

    /// Not to be held across an `await`.
    pub fn dispatcher(&self) -> RefMut<'_, Dispatcher> {
        self.dispatcher.borrow_mut()
    }

    pub fn feed(&self, connection: ConnectionId, kind: EventKind) -> Vec<Rc<Message>> {
        self.dispatcher().feed(Event { at: self.now(), connection, kind })
    }
}

/// One connection's way into the hub.
#[derive(Clone)]
pub struct Tap {
    pub hub: Rc<Hub>,
    pub connection: ConnectionId,
    changed: Rc<Notify>,
    asks: mpsc::Sender<Rc<Message>>,
}

impl Tap {
    /// Also returns the queue of the server's requests.
    pub fn new(hub: Rc<Hub>) -> (Self, mpsc::Receiver<Rc<Message>>) {
        let (asks, queue) = mpsc::channel(MAX_WAITING_ASKS);
        (Self { connection: ConnectionId(hub.next_id()), hub, changed: Rc::default(), asks }, queue)
    }

    pub fn feed(&self, kind: EventKind) {
        for ask in self.hub.feed(self.connection, kind) {
            let _ = self.asks.try_send(ask);
        }
        self.changed.notify_waiters();
    }

    pub fn state(&self) -> Ref<'_, Connection> {
        Ref::map(self.hub.ledger(), |ledger| ledger.connection(self.connection))
    }

    /// Waits until `holds`, the end of the server or the deadline, and says whether it holds.
    pub async fn until(&self, deadline: Duration, holds: impl Fn(&Ledger) -> bool) -> bool {
        loop {
            let changed = self.changed.notified();
            if holds(&self.hub.ledger()) {
                return true;
            }
            if self.state().ending.is_some() || self.hub.now() >= deadline {
                return false;
            }
            let _ = tokio::time::timeout_at(self.hub.started + deadline, changed).await;
        }
    }

    pub async fn within(&self, patience: Duration, holds: impl Fn(&Ledger) -> bool) -> bool {
        self.until(self.hub.now() + patience, holds).await
    }
}
