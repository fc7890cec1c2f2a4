//! Updates the session and the catalog from an answered exchange.

use serde_json::Value;

use super::Dispatcher;
use crate::{
    event::SendId,
    ledger::{Flaw, Handshake},
    protocol::{List, elements, header, meta},
};
use mcp_assay_spec::Revision;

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
            let lacks_version = exchange.result().is_some_and(|result| !result["protocolVersion"].is_string());
            self.ledger.handshakes.push(Handshake {
                send,
                offered,
                answered,
                lacks_version,
                repeated,
                session: session.clone(),
            });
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
}
