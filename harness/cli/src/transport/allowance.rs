//! The time that a server may waste: on replies that never come, on dripping, and on keeping us busy.
//! A server that is merely slow spends none of it.

use std::{cell::Cell, time::Duration};

/// From this share on we stop waiting for what is late, so that the rest can still be tested.
const PATIENT_SHARE: f64 = 0.6;

/// Without a limit until it is given one.
#[derive(Default)]
pub struct Allowance {
    whole: Cell<Option<Duration>>,
    spent: Cell<Duration>,
    waited_until: Cell<Duration>,
}

impl Allowance {
    /// What went before, such as the server's start, does not count.
    pub fn limit_to(&self, whole: Duration) {
        if self.whole.replace(Some(whole)).is_none() {
            self.spent.set(Duration::ZERO);
        }
    }

    pub fn spend(&self, time: Duration) {
        self.spent.set(self.spent.get() + time);
    }

    /// Connections wait side by side, so waits that overlap count once.
    pub fn spend_waiting(&self, from: Duration, to: Duration) {
        self.spend(to.saturating_sub(from.max(self.waited_until.get())));
        self.waited_until.set(to.max(self.waited_until.get()));
    }

    /// How much can be spent before it is low.
    pub fn patience(&self) -> Duration {
        self.whole.get().map_or(Duration::MAX, |whole| whole.mul_f64(PATIENT_SHARE).saturating_sub(self.spent.get()))
    }

    pub fn is_low(&self) -> bool {
        self.patience().is_zero()
    }

    pub fn is_spent(&self) -> bool {
        self.whole.get().is_some_and(|whole| self.spent.get() >= whole)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_waits_count_once() {
        let (allowance, seconds) = (Allowance::default(), Duration::from_secs);
        allowance.spend(seconds(99));
        assert!(!allowance.is_low());
        allowance.limit_to(seconds(10));
        allowance.spend_waiting(seconds(0), seconds(4));
        allowance.spend_waiting(seconds(1), seconds(5));
        assert_eq!(allowance.patience(), seconds(1));
        allowance.spend_waiting(seconds(20), seconds(22));
        assert!(allowance.is_low() && !allowance.is_spent());
        allowance.spend(seconds(3));
        assert!(allowance.is_spent());
    }
}
