//! Keeps a recording of any length within bounds.

use super::Replay;
use crate::{
    event::{ConnectionId, EventKind, SendId},
    ledger::Exchange,
    rules::Premise,
};

const MAX_PENDING: usize = 512;
const FEW_PENDING: usize = 16;

impl Replay {
    /// On stdio nothing ends a notification's exchange, and a call may never be answered.
    pub(super) fn limit_pending(&mut self, connection: ConnectionId) {
        let ledger = self.dispatcher.ledger();
        let state = ledger.connection(connection);
        if state.pending.len() < MAX_PENDING && state.pending.len() != FEW_PENDING {
            return;
        }
        let is_over = |it: &&Exchange| match state.pending.len() {
            // Every message is compared with all that is pending, so what the server has read past goes early.
            FEW_PENDING => it.request.replies_due() == 0 && Some(it.id) < state.newest_answered,
            _ => it.request.replies_due() == 0 || it.cancelled.is_some(),
        };
        let mut given_up: Vec<_> = ledger.pending(connection).filter(is_over).map(|it| it.id).collect();
        let excess = ledger.connection(connection).pending.len().saturating_sub(16 * MAX_PENDING);
        given_up.extend(ledger.pending(connection).take(excess).map(|it| it.id));
        given_up.into_iter().for_each(|send| self.feed(connection, EventKind::Abandoned { send }));
    }

    /// A subscription or a notification that the ledger has let go of would seem never to have been.
    pub(super) fn mind_the_past(&mut self, connection: ConnectionId, send: Option<SendId>) {
        const GAP: &str = "sessions were too long for the rules on subscriptions and changes to be judged to the end";
        let traffic = self.open.entry(connection).or_default();
        traffic.first = traffic.first.or(send);
        if !self.gaps.contains_key(GAP) && self.dispatcher.has_forgotten(connection, traffic.first) {
            self.dispatcher.retire(Premise::WholePast);
            self.gap(GAP);
        }
    }
}
