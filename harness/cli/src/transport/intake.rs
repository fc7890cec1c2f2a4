//! Everything that is read from a server passes here, and is held to our limits.

use std::{cell::Cell, fmt, time::Duration};

use mcp_assay_core::{
    event::{EventKind, SendId},
    ledger::Moment,
    wire::{Frame, Framing, LARGE_BYTES, MAX_FRAME_BYTES, footprint},
};
use tokio::{sync::OwnedSemaphorePermit, task::yield_now};

use super::Tap;

/// What may come between two replies.
const FLOOD: Volume = Volume { frames: 50_000, bytes: 256 << 20 };
/// Behind this much, a missing reply may only be queued.
const BACKLOG_FRAMES: usize = 1000;
/// After this many frames in one read, the other connections get a turn.
const FAIR_FRAMES: usize = 64;
/// A message drips if it takes this many reads, at less than this many bytes a second.
const DRIP_READS: usize = 4;
const DRIP_RATE: f64 = 64_000.0;

/// Why we end a connection. None of these is a violation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    MessageSize,
    Memory,
    Flood,
    Requests,
    Drip,
    Patience,
    Allowance,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MessageSize => write!(f, "a message went past our limit of {} MiB", MAX_FRAME_BYTES >> 20),
            Self::Memory => f.write_str("holding the server's messages would have gone past our limit on memory"),
            Self::Flood => f.write_str("a flood with no reply in it went past our limit"),
            Self::Requests => f.write_str("the server's own requests piled up past our limit"),
            Self::Drip => f.write_str("a message was still arriving at our time limit (--timeout)"),
            Self::Patience => f.write_str("the server fell silent when little was left of our limit (--max-stall)"),
            Self::Allowance => f.write_str("the time lost to the server went past our limit (--max-stall)"),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Volume {
    frames: usize,
    bytes: usize,
}

/// What one connection has sent since its last reply.
#[derive(Default)]
pub(super) struct Meter {
    last_reply: Cell<Option<Moment>>,
    since_reply: Cell<Volume>,
    /// When an unfinished message last grew.
    last_piece: Cell<Option<Duration>>,
    /// How many of its streams we have paused, for another's large message.
    paused: Cell<usize>,
    pub culprit: Cell<Option<SendId>>,
}

impl Tap {
    /// Why a reply that is overdue may still be on its way.
    pub fn congestion(&self, timeout: Duration) -> Option<Limit> {
        let is_growing = self.meter.last_piece.get().is_some_and(|at| self.hub.now() < at + timeout / 2);
        if is_growing || self.meter.paused.get() > 0 {
            return Some(Limit::Drip);
        }
        (self.since_reply().frames >= BACKLOG_FRAMES).then_some(Limit::Flood)
    }

    fn since_reply(&self) -> Volume {
        let last_reply = self.state().last_reply;
        if self.meter.last_reply.replace(last_reply) != last_reply {
            self.meter.since_reply.take();
        }
        self.meter.since_reply.get()
    }
}

/// The reading of one pipe or one response body.
pub struct Intake {
    tap: Tap,
    stream: Option<SendId>,
    /// When the unfinished message began, and how many reads it has taken.
    unfinished: Option<(Duration, usize)>,
    large_message: Option<OwnedSemaphorePermit>,
}

impl Intake {
    pub fn new(tap: Tap, stream: Option<SendId>) -> Self {
        Self { tap, stream, unfinished: None, large_message: None }
    }

    /// Takes the frames that a read of `length` bytes completed; `held` bytes of the next have come.
    /// Says whether to read on.
    pub async fn take(&mut self, length: usize, frames: impl IntoIterator<Item = Frame>, held: usize) -> bool {
        let (before, mut count) = (self.tap.since_reply(), 0);
        self.tap.meter.since_reply.set(Volume { bytes: before.bytes + length, ..before });
        for frame in frames {
            count += 1;
            if let Err(limit) = self.admit(frame) {
                self.tap.dismiss(limit);
            }
            if self.tap.state().dismissal().is_some() {
                return false;
            }
        }
        if count > FAIR_FRAMES || (count > 0 && self.large_message.is_some()) {
            // The client reads a large reply before the next one pushes it out.
            yield_now().await;
            self.large_message = None;
        }
        self.time_unfinished(count > 0, held);
        if self.tap.since_reply().bytes > FLOOD.bytes {
            self.tap.dismiss(Limit::Flood);
        } else if !self.has_room_for(0) {
            self.tap.dismiss(Limit::Memory);
        } else if held > LARGE_BYTES && self.large_message.is_none() {
            self.wait_for_turn().await;
        }
        self.tap.state().dismissal().is_none()
    }

    fn admit(&self, mut frame: Frame) -> Result<(), Limit> {
        let before = self.tap.since_reply();
        if frame.framing == Framing::TooLong {
            return Err(Limit::MessageSize);
        }
        if before.frames >= FLOOD.frames {
            return Err(Limit::Flood);
        }
        if frame.bytes.len() > LARGE_BYTES / 16 {
            frame.bytes.shrink_to_fit();
            let parsed = self.tap.hub.work(|| footprint(&frame.bytes)) - frame.bytes.len();
            self.has_room_for(parsed).then_some(()).ok_or(Limit::Memory)?;
        }
        self.tap.meter.since_reply.set(Volume { frames: before.frames + 1, ..before });
        self.tap.feed(EventKind::Frame { stream: self.stream, frame });
        Ok(())
    }

    fn has_room_for(&self, bytes: usize) -> bool {
        let hub = &self.tap.hub;
        if bytes > LARGE_BYTES || !hub.memory.has_room_for(bytes) {
            hub.dispatcher().forget_large_exchanges();
        }
        hub.memory.has_room_for(bytes)
    }

    fn time_unfinished(&mut self, has_finished_one: bool, held: usize) {
        let (hub, meter) = (&self.tap.hub, &self.tap.meter);
        if has_finished_one || held == 0 {
            self.unfinished = None;
            meter.last_piece.set(None);
        }
        if held == 0 {
            return;
        }
        let now = hub.now();
        let (since, reads) = self.unfinished.get_or_insert((now, 0));
        *reads += 1;
        if *reads > 1 {
            meter.last_piece.set(Some(now));
        }
        if *reads >= DRIP_READS && (held as f64) < now.saturating_sub(*since).as_secs_f64() * DRIP_RATE {
            hub.allowance.spend_waiting(*since, now);
        }
    }

    async fn wait_for_turn(&mut self) {
        let paused = &self.tap.meter.paused;
        paused.set(paused.get() + 1);
        self.large_message = self.tap.hub.large_message.clone().acquire_owned().await.ok();
        paused.set(paused.get() - 1);
    }
}
