//! What a recording needs of the dispatcher: it has any number of connections, and a client that
//! may know more than the ledger does.

use super::Dispatcher;
use crate::{
    event::{ConnectionId, SendId},
    ledger::{Connection, Flaw},
    rules::Premise,
};

const MAX_CLOSED_CONNECTIONS: usize = 16;
const MAX_CATALOG_ENTRIES: usize = 50_000;

impl Dispatcher {
    /// Withdraws the flaws of a request that its reply has disproved.
    pub(crate) fn acquit(&mut self, send: SendId, is_disproved: impl Fn(Flaw) -> bool) {
        self.ledger.exchanges.entry(send).and_modify(|it| it.request.flaws.retain(|flaw| !is_disproved(*flaw)));
    }

    /// Goes on judging after the reply to a repeated `initialize`, under what the two sides declared in it.
    pub(crate) fn resume(&mut self, send: SendId) {
        let Some(exchange) = self.ledger.exchanges.get(&send) else { return };
        let Some(connection) = self.ledger.connections.get_mut(&exchange.connection) else { return };
        connection.reinitialized = false;
        if let Some(result) = exchange.result() {
            connection.client_capabilities = exchange.params()["capabilities"].clone().into();
            connection.server_capabilities = result.get("capabilities").filter(|it| it.is_object()).cloned();
        }
    }

    /// Stops asking the rules with this premise. What they have said so far stands.
    pub(crate) fn retire(&mut self, premise: Premise) {
        self.judge.retire(premise);
    }

    /// Whether some of a connection's past is gone, given the first thing that was sent on it.
    pub(crate) fn has_forgotten(&self, connection: ConnectionId, first: Option<SendId>) -> bool {
        self.ledger.connection(connection).has_forgotten
            || first.is_some_and(|send| self.ledger.exchange(send).is_none())
    }

    /// Forgets the oldest closed connections. The last of each kind stays, for the run-wide rules.
    pub(crate) fn forget_closed(&mut self) {
        let ledger = &mut self.ledger;
        let closed: Vec<_> = ledger.connections().filter(|it| it.closed).collect();
        if closed.len() < 2 * MAX_CLOSED_CONNECTIONS {
            return;
        }
        let (old, recent) = closed.split_at(MAX_CLOSED_CONNECTIONS);
        let has_heir = |own: &&&Connection| {
            recent
                .iter()
                .chain(old)
                .any(|it| it.id > own.id && (it.revision, it.transport) == (own.revision, own.transport))
        };
        let forgotten: Vec<ConnectionId> = old.iter().filter(has_heir).map(|it| it.id).collect();
        ledger.connections.retain(|id, _| !forgotten.contains(id));
        ledger.listings.retain(|it| !forgotten.contains(&it.connection));
        let sends: Vec<_> =
            ledger.exchanges().filter(|it| forgotten.contains(&it.connection)).map(|it| it.id).collect();
        sends.into_iter().for_each(|send| ledger.forget(send));
    }

    /// Forgets what was listed, if it is out of date or has grown too large.
    pub(crate) fn forget_listed(&mut self, is_stale: bool) {
        for catalog in &mut self.ledger.catalogs {
            if is_stale || catalog.items_seen.len() + catalog.cursors.len() > MAX_CATALOG_ENTRIES {
                let (capabilities, server_info) = (catalog.capabilities.take(), catalog.server_info.take());
                let served = std::mem::take(&mut catalog.served);
                *catalog = crate::ledger::Catalog { capabilities, server_info, served, ..Default::default() };
                self.ledger.listings.clear();
            }
        }
    }
}
