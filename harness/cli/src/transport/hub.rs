//! What all connections to one target share: the dispatcher, the clock, and our limits.

use std::{
    cell::{Cell, Ref, RefCell, RefMut},
    collections::HashMap,
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use mcp_assay_core::{
    Dispatcher, Event,
    event::{ConnectionId, EventKind},
    ledger::{Ledger, Message},
};
use tokio::{sync::Semaphore, time::Instant};

use super::{Limit, allowance::Allowance, memory::Memory};

/// While we work for longer than this, no reply is read, so that time is not held against the server.
const HELD_UP: Duration = Duration::from_millis(20);
/// How long the items of one page may keep us busy.
const PAGE_TIME: Duration = Duration::from_secs(3);

thread_local! {
    /// The hubs of a fleet share the thread, so work for one holds up all.
    static TIME_HELD_UP: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// Everything runs on one thread, so events reach the dispatcher in their order.
pub struct Hub {
    dispatcher: RefCell<Dispatcher>,
    pub allowance: Allowance,
    pub memory: Memory,
    /// The limit for which each connection was dismissed.
    pub dismissals: RefCell<HashMap<ConnectionId, Limit>>,
    /// Only one large message is read at a time.
    pub(super) large_message: Arc<Semaphore>,
    started: Instant,
    held_up_before: Duration,
    working_since: Rc<Cell<Instant>>,
    last_id: Cell<u64>,
}

impl Hub {
    pub fn new(mut dispatcher: Dispatcher) -> Rc<Self> {
        let (started, memory) = (Instant::now(), Memory::from_now());
        let working_since = Rc::new(Cell::new(started));
        let since = working_since.clone();
        dispatcher.take_items_while(move |is_to_be_stored| {
            let has_room = if is_to_be_stored { memory.has_room_for_lists() } else { memory.has_room_for(0) };
            has_room && since.get().elapsed() < PAGE_TIME
        });
        Rc::new(Self {
            dispatcher: RefCell::new(dispatcher),
            allowance: Allowance::default(),
            memory,
            dismissals: RefCell::default(),
            large_message: Semaphore::new(1).into(),
            started,
            held_up_before: TIME_HELD_UP.get(),
            working_since,
            last_id: Cell::new(0),
        })
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    fn held_up(&self) -> Duration {
        TIME_HELD_UP.get() - self.held_up_before
    }

    /// The clock by which the server is judged. It stands still while we are held up.
    pub fn now(&self) -> Duration {
        self.elapsed().saturating_sub(self.held_up())
    }

    pub(super) fn instant(&self, time: Duration) -> Instant {
        self.started + self.held_up() + time
    }

    /// Does work whose cost is in the server's hands, on the server's allowance.
    pub fn work<T>(&self, work: impl FnOnce() -> T) -> T {
        self.working_since.set(Instant::now());
        let done = work();
        let took = self.working_since.get().elapsed();
        self.allowance.spend(took);
        TIME_HELD_UP.set(TIME_HELD_UP.get() + took.saturating_sub(HELD_UP));
        done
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
        let event = Event { at: self.now(), connection, kind };
        self.work(|| self.dispatcher().feed(event))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_for_one_server_stops_the_clock_of_another() {
        let [busy, other] = [(); 2].map(|()| Hub::new(Dispatcher::new(Default::default(), |_| false)));
        busy.work(|| std::thread::sleep(HELD_UP * 3));
        assert!(other.now() + HELD_UP * 2 <= other.elapsed());
    }
}
