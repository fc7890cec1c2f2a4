//! Paces the requests of all connections to one server.

use std::{cell::Cell, sync::Arc, time::Duration};

use mcp_assay_core::event::ResponseHead;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep_until},
};

/// What a server that may be in production is asked to bear.
const REMOTE_INTERVAL: Duration = Duration::from_millis(50);
const REMOTE_IN_FLIGHT: usize = 4;
/// Each takes a socket, and a process may have only 256 on macOS.
const LOCAL_IN_FLIGHT: usize = 128;
const DEFAULT_RETRY_AFTER: Duration = Duration::from_secs(1);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

pub struct Throttle {
    interval: Duration,
    next: Cell<Instant>,
    in_flight: Arc<Semaphore>,
    too_long: Cell<Option<TooLong>>,
}

/// The server has asked for so long a rest that it is left alone for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooLong(pub Duration);

impl Throttle {
    pub fn new(local: bool) -> Self {
        let (interval, in_flight) =
            if local { (Duration::ZERO, LOCAL_IN_FLIGHT) } else { (REMOTE_INTERVAL, REMOTE_IN_FLIGHT) };
        let in_flight = Arc::new(Semaphore::new(in_flight));
        Self { interval, next: Cell::new(Instant::now()), in_flight, too_long: Cell::new(None) }
    }

    /// The permit is to be held until the response begins, or is overdue.
    pub async fn turn(&self) -> Result<OwnedSemaphorePermit, TooLong> {
        let permit = self.in_flight.clone().acquire_owned().await.expect("it is never closed");
        // Another request's response may lengthen the rest while we sleep.
        while self.too_long.get().is_none() && Instant::now() < self.next.get() {
            sleep_until(self.next.get()).await;
        }
        self.next.set(Instant::now() + self.interval);
        self.too_long.get().map_or(Ok(permit), Err)
    }

    pub fn obey(&self, head: &ResponseHead) {
        let asked = head.headers.get("retry-after").and_then(|text| {
            let date = || httpdate::parse_http_date(text).ok()?.duration_since(std::time::SystemTime::now()).ok();
            text.trim().parse::<u32>().ok().map(|seconds| Duration::from_secs(seconds.into())).or_else(date)
        });
        let rest = match head.status {
            429 => asked.or(Some(DEFAULT_RETRY_AFTER)),
            503 => asked,
            _ => None,
        };
        match rest {
            Some(rest) if rest > LONGEST_RETRY_AFTER => self.too_long.set(Some(TooLong(rest))),
            Some(rest) => self.next.set(self.next.get().max(Instant::now() + rest)),
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use mcp_assay_core::event::Headers;

    use super::*;

    #[tokio::test]
    async fn a_long_rest_turns_away_those_who_are_waiting_already() {
        let throttle = Throttle::new(false);
        throttle.next.set(Instant::now() + REMOTE_INTERVAL * 10);
        let head = ResponseHead { status: 429, headers: Headers(vec![("retry-after".into(), "3600".into())]) };
        let (turn, ()) = futures_util::future::join(throttle.turn(), async { throttle.obey(&head) }).await;
        assert_eq!(turn.err(), Some(TooLong(Duration::from_secs(3600))));
    }
}
