//! Requests that are composed and vetted like any other, but that the ledger does not see.

use mcp_assay_core::event::Outgoing;

use super::{Client, Draft, policy};

impl Client {
    /// `None` when it is withheld. Otherwise it is to be sent at once, since it has had its turn.
    pub async fn vetted(&self, draft: Draft) -> Option<Outgoing> {
        self.server.wait_for_turn().await?;
        let outgoing = self.finish(draft);
        let request = self.tap.hub.dispatcher().classify(self.id(), outgoing);
        policy::permits(self, &request).then(|| {
            self.server.count_sent(self.revision(), &request);
            request.outgoing
        })
    }
}
