//! The one source of chance.

use std::{collections::BTreeMap, panic::Location};

use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};

const LARGEST_DECK: usize = u8::MAX as usize;

/// Each place in the code that chooses is dealt its options from a shuffled deck of its own. So it
/// has tried all of them after as many turns as there are options, which chance takes far longer to do.
pub struct Dice {
    rng: TestRng,
    /// By line, column and size. `None` where a fuzzer's bytes make the choices.
    decks: Option<BTreeMap<(u32, u32, usize), Vec<u8>>>,
}

impl Dice {
    /// Each `stream` of a seed gives its own choices.
    pub fn seeded(seed: u64, stream: u64) -> Self {
        let key = [seed, stream, 0, 0].map(u64::to_le_bytes).concat();
        Self { decks: Some(BTreeMap::new()), ..Self::with(TestRng::from_seed(RngAlgorithm::ChaCha, &key)) }
    }

    /// Reads its choices from `bytes`, so that a small change to them is a small change to the session.
    pub fn reading(bytes: &[u8]) -> Self {
        Self::with(TestRng::from_seed(RngAlgorithm::PassThrough, bytes))
    }

    fn with(rng: TestRng) -> Self {
        Self { rng, decks: None }
    }

    pub fn rng(&mut self) -> &mut TestRng {
        &mut self.rng
    }

    /// Without a deck, so that the same may come several times running.
    pub fn roll(&mut self, count: usize) -> usize {
        self.rng().next_u32() as usize % count.max(1)
    }

    #[track_caller]
    pub fn below(&mut self, count: usize) -> usize {
        let (place, chance) = (Location::caller(), self.rng().next_u32() as usize);
        let Some(decks) = self.decks.as_mut().filter(|_| (2..=LARGEST_DECK).contains(&count)) else {
            return chance % count.max(1);
        };
        let deck = decks.entry((place.line(), place.column(), count)).or_default();
        if deck.is_empty() {
            deck.extend(0..count as u8);
        }
        deck.swap_remove(chance % deck.len()).into()
    }

    #[track_caller]
    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) + 1 == count
    }

    #[track_caller]
    pub fn one_of<'a, T>(&mut self, all: &'a [T]) -> Option<&'a T> {
        all.get(self.below(all.len()))
    }

    #[track_caller]
    pub fn pick<T, const COUNT: usize>(&mut self, all: [T; COUNT]) -> T {
        all.into_iter().nth(self.below(COUNT)).expect("there is something to pick")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_goes_through_all_its_options_whatever_is_chosen_between() {
        let mut dice = Dice::seeded(1, 0);
        let mut dealt: Vec<_> = (0..30).map(|_| (dice.below(30), dice.below(30)).0).collect();
        assert!(!dealt.is_sorted());
        dealt.sort_unstable();
        assert_eq!(dealt, Vec::from_iter(0..30));
    }
}
