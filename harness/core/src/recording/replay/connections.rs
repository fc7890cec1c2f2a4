//! Opens and closes the connections of a recording.

use mcp_assay_spec::Revision;

use super::{MAX_TOOL_NAMES, RecorderState, Replay};
use crate::{
    event::{ConnectionId, Ending, EventKind, Headers, How, Transport},
    ledger::{Exchange, Form},
    recording::routing::OpenConnection,
};

const MAX_OPEN_CONNECTIONS: usize = 256;

impl Replay {
    pub(super) fn open(
        &mut self,
        recorder: &mut RecorderState,
        transport: Transport,
        revision: Revision,
        headers: &Headers,
    ) -> ConnectionId {
        if recorder.connections.len() >= MAX_OPEN_CONNECTIONS {
            self.close(recorder, recorder.connections[0].id);
        }
        let id = ConnectionId(self.next_id());
        self.feed(id, EventKind::Opened { transport, revision, local: recorder.local });
        self.feed(id, EventKind::Confirming(true));
        recorder.early.iter().for_each(|frame| self.feed(id, EventKind::Frame { stream: None, frame: frame.clone() }));
        recorder
            .connections
            .push(OpenConnection { id, agent: headers.get("user-agent").unwrap_or_default().to_owned() });
        id
    }

    pub(super) fn close(&mut self, recorder: &mut RecorderState, connection: ConnectionId) {
        recorder.connections.retain(|open| open.id != connection);
        recorder.sends.retain(|_, (own, _)| *own != connection);
        self.mark_overdue(connection);
        self.mind_the_past(connection, None);
        self.feed(connection, EventKind::Closed);
        let state = self.dispatcher.ledger().connection(connection);
        let (own, run) =
            (self.open.remove(&connection), self.closed.entry((state.revision, state.transport)).or_default());
        if let Some(own) = own {
            run.sent += own.sent;
            run.accepted |= own.accepted;
            let room = MAX_TOOL_NAMES.saturating_sub(run.tools_called.len());
            run.tools_called.extend(own.tools_called.into_iter().take(room));
        }
        self.dispatcher.forget_closed();
    }

    pub(super) fn stop(&mut self, mut recorder: RecorderState) {
        self.now = recorder.last_at;
        while let Some(open) = recorder.connections.first() {
            let id = open.id;
            self.close(&mut recorder, id);
        }
    }

    pub(super) fn exited(&mut self, recorder: &RecorderState, ending: Ending) {
        let Some(open) = recorder.connections.last() else { return };
        let ledger = self.dispatcher.ledger();
        let never_answered = recorder.connections.iter().all(|it| ledger.connection(it.id).last_reply.is_none());
        if never_answered && !self.recorders.is_empty() {
            // They may have fought over a lock or a port.
            return self.gap("copies of the server ended as they started beside another, and were not judged");
        }
        let was_idle = ledger.pending(open.id).all(|it| it.request.form != Form::Call || it.is_listen());
        let was_asked = ledger.connection(open.id).pipe_closed.is_some();
        if was_asked || !was_idle || !matches!(ending.how, How::Exited { success: true, .. }) {
            self.feed(open.id, EventKind::Ended(ending));
        }
    }

    /// A tool may take any time, but the protocol's own requests are owed a reply within the timeout.
    pub(super) fn mark_overdue(&mut self, connection: ConnectionId) {
        let ledger = self.dispatcher.ledger();
        let state = ledger.connection(connection);
        let is_overdue = |it: &&Exchange| {
            let waited = it.cancelled.map_or(self.now, |moment| moment.at).saturating_sub(it.sent.at);
            let was_passed_over = state.newest_answered > Some(it.id);
            let is_prompt = !it.runs_application() && !it.is_listen() && !it.method().starts_with("tasks/");
            it.is_sound() && is_prompt && was_passed_over && waited >= self.timeout
        };
        let overdue: Vec<_> = ledger.pending(connection).filter(is_overdue).map(|it| it.id).collect();
        overdue.into_iter().for_each(|send| self.feed(connection, EventKind::Deadline { send }));
    }
}
