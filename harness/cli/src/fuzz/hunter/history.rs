//! The latest episodes, from which a finding is put together again.

use std::{collections::VecDeque, rc::Rc};

use mcp_assay_core::{event::SendId, session::Episode};

const MAX_STEPS: usize = 8000;

#[derive(Default)]
pub struct History {
    /// Each with an id that is below all those that it used.
    episodes: VecDeque<(SendId, Rc<Episode>)>,
    steps: usize,
}

impl History {
    pub fn push(&mut self, before: SendId, episode: Rc<Episode>) {
        self.steps += episode.steps.len();
        self.episodes.push_back((before, episode));
        while self.steps > MAX_STEPS {
            self.steps -= self.episodes.pop_front().map_or(self.steps, |(_, oldest)| oldest.steps.len());
        }
    }

    pub fn forget_latest(&mut self) {
        self.steps -= self.episodes.pop_back().map_or(0, |(_, latest)| latest.steps.len());
    }

    pub fn clear(&mut self) {
        *self = Self::default();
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
