//! Shares the time between the things to try, so that a slow one cannot eat it.

use std::time::Duration;

/// The least that all arms together earn in a round, in seconds.
const ROUND: f64 = 0.000_01;

/// Deficit round robin: an arm earns its share each round, and has a turn when it is not in debt.
#[derive(Default)]
pub struct Schedule {
    arms: Vec<Arm>,
    next: usize,
}

struct Arm {
    share: f64,
    /// In seconds.
    credit: f64,
}

impl Schedule {
    pub fn add(&mut self, share: f64) {
        self.arms.push(Arm { share, credit: 0.0 });
    }

    pub fn len(&self) -> usize {
        self.arms.len()
    }

    pub fn turn(&mut self) -> usize {
        loop {
            if let Some(due) = self.arms[self.next..].iter().position(|arm| arm.credit >= 0.0) {
                self.next += due + 1;
                return self.next - 1;
            }
            let wait = self.arms.iter().map(|arm| -arm.credit / arm.share).fold(f64::MAX, f64::min);
            self.arms.iter_mut().for_each(|arm| arm.credit += arm.share * (wait.max(0.0) + ROUND));
            self.next = 0;
        }
    }

    pub fn charge(&mut self, arm: usize, cost: Duration) {
        self.arms[arm].credit -= cost.as_secs_f64();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_arm_gets_its_share_of_the_time_and_not_of_the_turns() {
        let (mut schedule, costs) = (Schedule::default(), [Duration::from_micros(50), Duration::from_millis(20)]);
        costs.iter().for_each(|_| schedule.add(0.5));
        let mut spent = [Duration::ZERO; 2];
        for _ in 0..20_000 {
            let arm = schedule.turn();
            schedule.charge(arm, costs[arm]);
            spent[arm] += costs[arm];
        }
        assert!((0.9..1.1).contains(&spent[1].div_duration_f64(spent[0])), "{spent:?}");
    }
}
