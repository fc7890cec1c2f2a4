//! Notices the calls that change a list or a resource.

use std::collections::{BTreeSet, HashMap};

use mcp_assay_core::protocol::List;
use serde_json::{Value, json};

use super::{Call, Explorer, Unopened};
use crate::runner::survey::MAX_WATCHED_RESOURCES;

/// Changes are looked for after each tool only where that is cheap.
const MAX_WATCHED_PAGES: usize = 5;
const MAX_WATCHED_ITEMS: usize = 500;
pub(super) const MAX_WATCHED_TOOLS: usize = 30;

impl Explorer<'_> {
    /// Keeps a call that has just been made if it changes something. What a timer changes does not count, so the
    /// thing has to stay as it is during a wait as long as the call, and to change again with a second call.
    pub(super) async fn note_changes(
        &mut self,
        call: &Call,
        seen: &mut HashMap<String, Value>,
    ) -> Result<(), Unopened> {
        let mut changed = self.changed_since(seen).await?;
        if changed.is_empty() {
            return Ok(());
        }
        tokio::time::sleep(call.took.unwrap_or_default()).await;
        for restless in self.changed_since(seen).await? {
            changed.remove(&restless);
            seen.remove(&restless);
        }
        if changed.is_empty() {
            return Ok(());
        }
        self.call("tools/call", call.params.clone()).await?;
        let changed = &changed & &self.changed_since(seen).await?;
        let uri = changed.iter().find(|key| List::from_method(key).is_none()).cloned();
        self.survey.changes.extend((!changed.is_empty()).then(|| (call.params.clone(), uri)));
        Ok(())
    }

    /// Brings `seen` up to date.
    async fn changed_since(&mut self, seen: &mut HashMap<String, Value>) -> Result<BTreeSet<String>, Unopened> {
        let mut now = self.look_for_changes(false).await?;
        now.retain(|key, value| seen.get(key).is_some_and(|before| before != value));
        let changed = now.keys().cloned().collect();
        seen.extend(now);
        Ok(changed)
    }

    /// The lists that can announce changes, and a few resources that can, each under its method or URI.
    /// At first everything is fetched twice, to leave out what differs every time.
    pub(super) async fn look_for_changes(&mut self, is_first: bool) -> Result<HashMap<String, Value>, Unopened> {
        let mut seen = HashMap::new();
        for (list, pages) in self.survey.lists.clone() {
            let announces = self.declares(&format!("{}.listChanged", list.capability())) == Some(true);
            let is_cheap = self.survey.keys(list).len() <= MAX_WATCHED_ITEMS;
            if announces && is_cheap && list != List::Templates && (1..=MAX_WATCHED_PAGES).contains(&pages) {
                seen.insert(list.method().to_owned(), self.list(list).await?.0.into());
            }
        }
        let is_watchable =
            |call: &Call| call.method == "resources/read" && call.succeeded && call.is_quick() && call.asks.is_empty();
        let most = if self.declares("resources.subscribe") == Some(true) { MAX_WATCHED_RESOURCES } else { 0 };
        let uris: Vec<_> = self.survey.pick(most, is_watchable).iter().map(|call| call.name().to_owned()).collect();
        for uri in uris {
            let contents = self.request("resources/read", json!({"uri": uri})).await?["contents"].take();
            if !is_first || contents == self.request("resources/read", json!({"uri": uri})).await?["contents"] {
                seen.insert(uri, contents);
            }
        }
        Ok(seen)
    }
}
