//! The latest episodes, from which a finding is put together again.

use std::{collections::VecDeque, rc::Rc};

use mcp_assay_core::{case::Step, event::SendId, session::Episode};

/// For all hunters together. With two, each has about 8,000 small steps.
const MAX_BYTES: usize = 40 << 20;

pub struct History {
    /// Each with an id that is below all those that it used.
    episodes: VecDeque<(SendId, Rc<Episode>)>,
    /// The bytes that each takes, and that all do.
    sizes: VecDeque<usize>,
    bytes: usize,
    max_bytes: usize,
}

impl History {
    pub fn among(hunters: usize) -> Self {
        Self { episodes: VecDeque::new(), sizes: VecDeque::new(), bytes: 0, max_bytes: MAX_BYTES / hunters.max(2) }
    }

    pub fn push(&mut self, before: SendId, episode: Rc<Episode>) {
        self.bytes += *self.sizes.push_back_mut(episode.steps.iter().map(Step::footprint).sum());
        self.episodes.push_back((before, episode));
        while self.bytes > self.max_bytes && self.episodes.len() > 1 {
            self.episodes.pop_front();
            self.bytes -= self.sizes.pop_front().unwrap_or_default();
        }
    }

    pub fn forget_latest(&mut self) {
        self.episodes.pop_back();
        self.bytes -= self.sizes.pop_back().unwrap_or_default();
    }

    pub fn clear(&mut self) {
        (self.episodes, self.sizes, self.bytes) = Default::default();
    }

    /// The first id that the latest episode could have used.
    pub fn latest_send(&self) -> Option<SendId> {
        self.episodes.back().map(|(before, _)| SendId(before.0 + 1))
    }

    pub fn episode_of(&self, send: SendId) -> Option<Rc<Episode>> {
        let place = self.episodes.partition_point(|(before, _)| *before < send).checked_sub(1)?;
        Some(self.episodes[place].1.clone())
    }

    /// Oldest first, up to the episode that made a send.
    pub fn up_to(&self, last: Option<SendId>) -> Vec<Rc<Episode>> {
        let earlier = self.episodes.iter().take_while(|(before, _)| last.is_none_or(|last| *before < last));
        earlier.map(|(_, episode)| episode.clone()).collect()
    }
}
