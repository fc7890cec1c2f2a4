//! Notices the calls that change a list or a resource.

use std::collections::HashMap;

use mcp_assay_core::protocol::List;
use serde_json::{Value, json};

use super::{Call, Explorer, Unopened};

/// Changes are looked for after each tool only where that is cheap.
const MAX_WATCHED_PAGES: usize = 5;
const MAX_WATCHED_ITEMS: usize = 500;
const MAX_WATCHED_RESOURCES: usize = 5;
pub(super) const MAX_WATCHED_TOOLS: usize = 30;

impl Explorer<'_> {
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
