//! The time that has gone into sending inputs. Starting servers and confirming findings come on top.

use std::{cell::Cell, time::Duration};

/// This part of a restart does count, so that the hunt ends on a server that keeps dying.
const RESTART_SHARE: u32 = 4;

#[derive(Default)]
pub struct Clock {
    /// The turns that are being taken, and since when there has been one.
    open: Cell<(u32, Duration)>,
    spent_before: Cell<Duration>,
}

impl Clock {
    pub fn begin_turn(&self, now: Duration) {
        let (open, since) = self.open.get();
        self.open.set((open + 1, if open == 0 { now } else { since }));
    }

    pub fn end_turn(&self, now: Duration) {
        self.spent_before.set(self.spent(now));
        self.open.update(|(open, _)| (open - 1, now));
    }

    pub fn spent(&self, now: Duration) -> Duration {
        let (open, since) = self.open.get();
        self.spent_before.get() + if open > 0 { now - since } else { Duration::ZERO }
    }

    pub fn count_restart(&self, took: Duration) {
        if self.open.get().0 == 0 {
            self.spent_before.update(|spent| spent + took / RESTART_SHARE);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn it_runs_while_any_hunter_has_a_turn() {
        let clock = Clock::default();
        clock.begin_turn(SECOND);
        clock.begin_turn(SECOND * 2);
        clock.end_turn(SECOND * 3);
        clock.end_turn(SECOND * 4);
        clock.begin_turn(SECOND * 9);
        assert_eq!(clock.spent(SECOND * 10), SECOND * 4);
    }

    #[test]
    fn a_restart_counts_a_little_unless_another_hunter_is_at_work() {
        let clock = Clock::default();
        clock.count_restart(SECOND * RESTART_SHARE);
        clock.begin_turn(SECOND * 5);
        clock.count_restart(SECOND * RESTART_SHARE);
        assert_eq!(clock.spent(SECOND * 5), SECOND);
    }
}
