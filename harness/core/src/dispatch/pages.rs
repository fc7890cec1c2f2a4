//! Takes in a page of a list: its items for the catalog, and its place in a walk over the pages.

use super::Dispatcher;
use crate::{
    event::SendId,
    ledger::{Listing, digest},
    lookup::Lookup,
    protocol::{List, elements},
};

const MAX_LISTINGS: usize = 256;
/// Sizes and times change with a resource's contents, which is no change of the list.
const DEFINING_MEMBERS: [&str; 5] = ["name", "description", "inputSchema", "outputSchema", "arguments"];

impl Dispatcher {
    pub(super) fn learn_page(&mut self, send: SendId, list: List) {
        let exchange = &self.ledger.exchanges[&send];
        if exchange.final_result().is_none_or(|result| !result[list.member()].is_array()) {
            return;
        }
        let revision = exchange.revision;
        let (keys, new_items) = self.learn_items(send, list);
        let continued = self.continue_listing(send, list, keys);
        for index in new_items {
            if !(self.takes_items)(false) {
                self.ledger.catalogs[revision as usize].is_overfull = true;
                break;
            }
            self.judge.item(&self.ledger, send, list, index);
        }
        if let Some(index) = continued {
            self.judge.listing(&self.ledger, &self.ledger.listings[index]);
        }
    }

    /// Returns the keys of all items, and the places of those not seen before.
    fn learn_items(&mut self, send: SendId, list: List) -> (Vec<String>, Vec<usize>) {
        let (exchange, catalogs) = (&self.ledger.exchanges[&send], &mut self.ledger.catalogs);
        let items = exchange.result().map_or(&[][..], |result| elements(&result[list.member()]));
        let (own, mut new_items) = (exchange.revision as usize, Vec::new());
        for (index, item) in items.iter().enumerate() {
            let (seen, key) = (digest((list, item)), item.member(list.key()).as_str());
            let place = key.map(|key| digest((list, key)));
            let is_stored = match place {
                Some(place) => catalogs[own].items_stored.get(&place) == Some(&seen),
                None => catalogs[own].items_seen.contains(&seen),
            };
            if is_stored {
                continue;
            }
            if !(self.takes_items)(true) {
                catalogs[own].is_overfull = true;
                break;
            }
            if let Some((key, place)) = key.zip(place) {
                let mut namesakes = catalogs.iter().filter_map(|catalog| catalog.tools.get(key));
                let twin = namesakes.find(|tool| tool.definition == *item).cloned();
                catalogs[own].add(list, key, item, twin);
                catalogs[own].items_stored.insert(place, seen);
            }
            if catalogs[own].items_seen.insert(seen) {
                new_items.push(index);
            }
        }
        (items.iter().filter_map(|item| item[list.key()].as_str()).map(str::to_owned).collect(), new_items)
    }

    /// Returns the place of the listing that the page starts or continues.
    fn continue_listing(&mut self, send: SendId, list: List, keys: Vec<String>) -> Option<usize> {
        let exchange = &self.ledger.exchanges[&send];
        let (result, catalog) = (exchange.result()?, &mut self.ledger.catalogs[exchange.revision as usize]);
        let next = result["nextCursor"].as_str().map(str::to_owned);
        catalog.cursors.extend(next.clone().map(|cursor| (list.method().to_owned(), cursor)));
        let listings = &mut self.ledger.listings;
        let cursor = exchange.params()["cursor"].as_str();
        let is_open = |it: &Listing| it.list == list && it.connection == exchange.connection && !it.complete;
        if cursor.is_none() {
            listings.retain(|it| !is_open(it));
            listings.drain(..listings.len().saturating_sub(MAX_LISTINGS));
            listings.push(Listing::starting_with(exchange, list));
        }
        let index = listings.iter().rposition(|it| is_open(it) && it.cursors.last().map(String::as_str) == cursor)?;
        let listing = &mut listings[index];
        listing.pages.push(send);
        listing.keys.extend(keys);
        for item in elements(&result[list.member()]) {
            listing.wording ^= digest(DEFINING_MEMBERS.map(|member| &item[member]));
        }
        listing.cache_scopes.extend(result.get("cacheScope").cloned());
        listing.continue_with(next);
        listing.ended = self.now;
        if listing.complete && !catalog.is_overfull {
            catalog.complete.insert(list);
        }
        Some(index)
    }
}
