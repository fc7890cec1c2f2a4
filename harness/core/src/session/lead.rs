//! Successful calls, as sources of values for later ones.

use std::{cell::OnceCell, collections::VecDeque, rc::Rc};

use mcp_assay_schema::Hints;
use serde_json::Value;

use super::{
    Episode,
    handles::{MAX_HANDLES, find_counts, find_handles, find_next, find_tokens},
};
use crate::{ledger::Message, protocol::elements};

const MAX_LEADS_SHOWN: usize = 8;
pub(super) const MAX_UNUSED: usize = 8;

/// A successful call, as a source of values.
pub(super) struct Lead {
    pub origin: Rc<Episode>,
    /// The target that was called.
    pub target: usize,
    /// Which step of its origin was answered.
    step: usize,
    reply: Rc<Message>,
    shown: OnceCell<Shown>,
}

/// What some results hold, and the arguments that drew them.
pub(super) struct Shown {
    pub named: Hints,
    /// The words that look like handles.
    pub handles: Vec<Value>,
    /// The server's own resources that they link to.
    pub uris: Vec<Value>,
    /// They may be secrets, so each goes only into an argument of its own name.
    pub tokens: Vec<(String, Value)>,
}

impl Lead {
    pub fn new(origin: Rc<Episode>, step: usize, target: usize, reply: Rc<Message>) -> Self {
        Self { origin, target, step, reply, shown: OnceCell::new() }
    }

    /// This lead, and those that led to it.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |lead| lead.origin.leads.first().map(Rc::as_ref))
    }

    pub fn is_root(&self) -> bool {
        self.origin.leads.is_empty()
    }

    /// The arguments that drew it, and what it gives for getting the next page.
    pub fn next_page(&self) -> Option<(&Value, Value)> {
        Some((self.arguments()?, find_next(&self.reply.json["result"])?))
    }

    /// The arguments that drew it, and the counts that it shows.
    pub fn counts(&self) -> Option<(&Value, Vec<i64>)> {
        let mut counts = Vec::new();
        find_counts(&self.reply.json["result"], &mut counts);
        Some((self.arguments()?, counts))
    }

    fn arguments(&self) -> Option<&Value> {
        self.origin.steps[self.step].params.as_ref()?.get("arguments")
    }

    pub fn shown(&self) -> &Shown {
        self.shown.get_or_init(|| Shown::of(self.chain()))
    }
}

impl Shown {
    pub fn of<'a>(leads: impl Iterator<Item = &'a Lead>) -> Self {
        let mut shown = Self { named: Hints::roomy(), handles: Vec::new(), uris: Vec::new(), tokens: Vec::new() };
        for lead in leads.take(MAX_LEADS_SHOWN) {
            let result = &lead.reply.json["result"];
            shown.named.learn(result);
            lead.arguments().inspect(|arguments| shown.named.learn(arguments));
            find_handles(result, &mut shown.handles);
            find_tokens(result, &mut shown.tokens);
            let links = elements(&result["content"]).iter().map(|block| &block["uri"]);
            shown.uris.extend(links.filter(|uri| uri.as_str().is_some_and(is_own_uri)).take(MAX_HANDLES).cloned());
        }
        shown
    }
}

/// A server may fetch an `http` URI, and a changed one could name any host.
pub(super) fn is_own_uri(uri: &str) -> bool {
    !uri.starts_with('{') && !uri.to_ascii_lowercase().starts_with("http")
}

/// A target as the source of values for others.
#[derive(Default)]
pub(super) struct Supplier {
    pub latest: Option<Rc<Lead>>,
    /// Results that nothing has used, so that what they name is still as it was made.
    pub unused: VecDeque<Rc<Lead>>,
    /// Later pages of its results, each of which may have a next.
    pub pages: VecDeque<Rc<Lead>>,
    /// The targets that have succeeded with its values, and would not have with any.
    pub users: Vec<usize>,
    /// Targets that need its values too, and whose first call never ended. Each gets a try with a fresh one.
    pub stuck: Vec<usize>,
}

impl Supplier {
    pub fn supply(&mut self, lead: Rc<Lead>) {
        if self.unused.len() == MAX_UNUSED {
            self.unused.pop_front();
        }
        self.unused.push_back(lead.clone());
        self.latest = Some(lead);
    }

    pub fn supply_page(&mut self, lead: Rc<Lead>) {
        self.pages.truncate(MAX_UNUSED);
        self.pages.push_front(lead);
    }

    pub fn forget_leads(&mut self) {
        (self.latest, self.unused, self.pages) = Default::default();
    }
}
