//! The one source of chance.

use proptest::{
    prelude::{BoxedStrategy, Rng, Strategy},
    strategy::ValueTree,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};
use serde_json::Value;

pub struct Dice(TestRunner);

impl Dice {
    /// Each `stream` of a seed gives its own choices.
    pub fn seeded(seed: u64, stream: u64) -> Self {
        let key = [seed, stream, 0, 0].map(u64::to_le_bytes).concat();
        Self::with(TestRng::from_seed(RngAlgorithm::ChaCha, &key))
    }

    /// Reads its choices from `bytes`, so that a small change to them is a small change to the session.
    pub fn reading(bytes: &[u8]) -> Self {
        Self::with(TestRng::from_seed(RngAlgorithm::PassThrough, bytes))
    }

    fn with(rng: TestRng) -> Self {
        Self(TestRunner::new_with_rng(Config { failure_persistence: None, ..Config::default() }, rng))
    }

    pub fn rng(&mut self) -> &mut TestRng {
        self.0.rng()
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.rng().next_u32() as usize % count.max(1)
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) + 1 == count
    }

    pub fn one_of<'a, T>(&mut self, all: &'a [T]) -> Option<&'a T> {
        all.get(self.below(all.len()))
    }

    pub fn pick<T, const COUNT: usize>(&mut self, all: [T; COUNT]) -> T {
        all.into_iter().nth(self.below(COUNT)).expect("there is something to pick")
    }

    pub fn draw(&mut self, strategy: &BoxedStrategy<Value>) -> Option<Value> {
        Some(strategy.new_tree(&mut self.0).ok()?.current())
    }
}
