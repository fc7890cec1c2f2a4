//! Updates the session and the catalog from an answered exchange.

use serde_json::Value;

use super::Dispatcher;
use crate::{
    event::SendId,
    ledger::{Flaw, Handshake, Listing, digest},
    protocol::{List, elements, header, meta},
};
use mcp_assay_spec::Revision;

const MAX_LISTINGS: usize = 256;
const MAX_HANDSHAKES: usize = 256;

impl Dispatcher {
    pub(super) fn learn(&mut self, send: SendId) {
        let exchange = &self.ledger.exchanges[&send];
        let Some(result) = exchange.result() else { return };
        let catalog = &mut self.ledger.catalogs[exchange.revision as usize];
        if !catalog.served.contains(exchange.method()) && !exchange.request.flaws.contains(&Flaw::UnknownMethod) {
            catalog.served.insert(exchange.method().to_owned());
        }
        if exchange.is_sound_call("server/discover") {
            catalog.capabilities = result.get("capabilities").filter(|it| it.is_object()).cloned();
            catalog.server_info = result["_meta"][meta::SERVER_INFO].clone();
            catalog.instructions = result["instructions"].clone();
            let versions = elements(&result["supportedVersions"]).iter().filter_map(Value::as_str);
            catalog.supported_versions = versions.map(str::to_owned).collect();
        } else if let Some(list) = List::from_method(exchange.method()).filter(|_| exchange.is_sound()) {
            self.learn_page(send, list);
        }
    }

    /// Also for a refusal or silence, which tell what the server does not speak.
    pub(super) fn learn_handshake(&mut self, send: SendId) {
        let exchange = &self.ledger.exchanges[&send];
        let repeated = exchange.is_only(Flaw::RepeatedInitialize);
        let Some(offered) = exchange.params()["protocolVersion"].as_str() else { return };
        let session = exchange.head.as_ref().and_then(|head| head.headers.get(header::SESSION)).map(str::to_owned);
        let answered = exchange.result().map(|result| result["protocolVersion"].as_str().unwrap_or(offered));
        if (repeated || exchange.request.is_legal()) && self.ledger.handshakes.len() < MAX_HANDSHAKES {
            let (offered, answered) = (offered.to_owned(), answered.map(str::to_owned));
            self.ledger.handshakes.push(Handshake { send, offered, answered, repeated, session: session.clone() });
        }
        let (Some(result), false) = (exchange.result(), repeated) else { return };
        let Some(connection) = self.ledger.connections.get_mut(&exchange.connection) else { return };
        let negotiated = answered.and_then(|version| version.parse::<Revision>().ok());
        connection.revision = negotiated.filter(|it| !it.is_stateless()).unwrap_or(connection.revision);
        connection.initialize_answered = Some(self.now);
        connection.session = session;
        connection.server_capabilities = result.get("capabilities").filter(|it| it.is_object()).cloned();
        let catalog = &mut self.ledger.catalogs[connection.revision as usize];
        if catalog.capabilities.is_none() {
            catalog.capabilities.clone_from(&connection.server_capabilities);
            catalog.server_info = result["serverInfo"].clone();
            catalog.instructions = result["instructions"].clone();
        }
        let revision = connection.revision;
        self.ledger.exchanges.entry(send).and_modify(|exchange| exchange.revision = revision);
    }

    fn learn_page(&mut self, send: SendId, list: List) {
        let exchange = &self.ledger.exchanges[&send];
        let Some(result) = exchange.final_result().filter(|result| result[list.member()].is_array()) else { return };
        let catalog = &mut self.ledger.catalogs[exchange.revision as usize];
        let (mut keys, mut new_items) = (Vec::new(), Vec::new());
        for (index, item) in elements(&result[list.member()]).iter().enumerate() {
            let key = item[list.key()].as_str();
            keys.extend(key.map(str::to_owned));
            if catalog.items_seen.insert(digest((list, item))) {
                new_items.push(index);
                key.inspect(|key| catalog.add(list, key, item));
            }
        }
        let next = result["nextCursor"].as_str().map(str::to_owned);
        catalog.cursors.extend(next.clone().map(|cursor| (list.method().to_owned(), cursor)));

        let listings = &mut self.ledger.listings;
        let cursor = exchange.params()["cursor"].as_str();
        let is_open = |it: &Listing| it.list == list && it.connection == exchange.connection && !it.complete;
        if cursor.is_none() {
            listings.retain(|it| !is_open(it));
            listings.drain(..listings.len().saturating_sub(MAX_LISTINGS));
            listings.push(Listing {
                list,
                connection: exchange.connection,
                revision: exchange.revision,
                client_name: exchange.client_name().map(str::to_owned),
                client_capabilities: exchange.request.client.clone(),
                pages: Vec::new(),
                keys: Vec::new(),
                cursors: Vec::new(),
                cache_scopes: Vec::new(),
                started: exchange.sent,
                ended: exchange.sent,
                complete: false,
            });
        }
        let continued = listings.iter().rposition(|it| is_open(it) && it.cursors.last().map(String::as_str) == cursor);
        if let Some(index) = continued {
            let listing = &mut listings[index];
            listing.pages.push(send);
            listing.keys.extend(keys);
            listing.cache_scopes.extend(result.get("cacheScope").cloned());
            listing.complete = next.is_none();
            listing.cursors.extend(next);
            listing.ended = self.now;
            if listing.complete {
                catalog.complete.insert(list);
            }
        }
        self.judge.items(&self.ledger, send, list, &new_items);
        if let Some(listing) = continued.map(|index| &self.ledger.listings[index]) {
            self.judge.listing(&self.ledger, listing);
        }
    }
}
