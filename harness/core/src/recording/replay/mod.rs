//! Feeds one server's entries to a dispatcher.

mod connections;
mod limits;
mod traffic;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use mcp_assay_reports::{Outcome, RuleResult};
use mcp_assay_spec::Revision;
use serde_json::Value;

use super::{
    Scenario,
    client::{CLIENT_RULE, ClientFaults},
    entry::{Entry, Logged},
    routing::OpenConnection,
};
use crate::{
    Dispatcher, Event, Secrets,
    event::{ConnectionId, Ending, EventKind, How, SendId, Transport},
    rules::{self, Premise, Rule},
    wire::Frame,
};

/// Past this, the one that has been idle for longest is closed.
const MAX_RECORDERS: usize = 64;
const MAX_TOOL_NAMES: usize = 1000;

/// One `record` process.
#[derive(Default)]
struct RecorderState {
    last_entry: u64,
    last_at: Duration,
    local: bool,
    /// Its open connections, the latest used last.
    connections: Vec<OpenConnection>,
    /// The HTTP requests whose responses have not ended.
    sends: HashMap<u64, (ConnectionId, SendId)>,
    /// What the server printed before it was spoken to.
    early: Vec<Frame>,
}

/// What was judged at one revision, over one transport.
#[derive(Default)]
pub struct Judged {
    first: Option<SendId>,
    pub sent: u64,
    pub tools_called: BTreeSet<String>,
    pub server_info: Value,
    /// The server gave a result, so it speaks this revision.
    pub accepted: bool,
    pub results: Vec<RuleResult>,
}

pub struct Replay {
    dispatcher: Dispatcher,
    timeout: Duration,
    now: Duration,
    last_id: u64,
    recorders: HashMap<u64, RecorderState>,
    /// Traffic so far, for connections whose revision may yet change.
    open: HashMap<ConnectionId, Judged>,
    closed: HashMap<(Revision, Transport), Judged>,
    client: ClientFaults,
    pub scenario: Option<Scenario>,
    /// What could not be judged, and how often.
    pub gaps: BTreeMap<&'static str, u64>,
}

impl Replay {
    pub fn new(timeout: Duration, selected: impl Fn(&Rule) -> bool) -> Self {
        let (now, last_id, recorders, open, closed, client, scenario, gaps) = Default::default();
        let mut dispatcher = Dispatcher::new(Secrets::default(), selected);
        dispatcher.retire(Premise::Experiment);
        Self { dispatcher, timeout, now, last_id, recorders, open, closed, client, scenario, gaps }
    }

    pub fn follows(&self, recorder: u64) -> bool {
        self.recorders.contains_key(&recorder)
    }

    pub fn take(&mut self, entry: Entry) {
        let at = Duration::from_micros(entry.at);
        if let Logged::Started { local, .. } = entry.event {
            let idlest = self.recorders.iter().min_by_key(|(_, it)| it.last_at).map(|(id, _)| *id);
            if let Some(recorder) =
                idlest.filter(|_| self.recorders.len() >= MAX_RECORDERS).and_then(|id| self.recorders.remove(&id))
            {
                self.stop(recorder);
            }
            // The server may have been rebuilt since it last ran.
            self.dispatcher.forget_listed(self.recorders.is_empty());
            self.recorders.insert(
                entry.recorder,
                RecorderState { last_entry: entry.n, last_at: at, local, ..RecorderState::default() },
            );
            return;
        }
        let Some(mut recorder) = self.recorders.remove(&entry.recorder) else { return };
        if entry.n.wrapping_sub(recorder.last_entry) != 1 {
            self.gap("sessions were judged only up to a lost entry");
            return self.stop(recorder);
        }
        (recorder.last_entry, recorder.last_at, self.now) = (entry.n, at, at);
        match entry.event {
            Logged::Started { .. } | Logged::Stopped => return self.stop(recorder),
            Logged::Exited { success, status, stderr } => {
                self.exited(&recorder, Ending { how: How::Exited { success, status }, stderr });
                return self.stop(recorder);
            }
            Logged::Sent { http, body } => self.sent(&mut recorder, http, body),
            Logged::Head { send, head } => {
                if let Some(&(connection, send)) = recorder.sends.get(&send) {
                    self.feed(connection, EventKind::Head { send, head });
                }
            }
            Logged::Frame { stream, framing, body } => self.frame(&mut recorder, stream, framing, body),
            Logged::StreamEnded { send, end } => self.stream_ended(&mut recorder, send, end),
            Logged::PipeClosed(pipe) => {
                for open in &recorder.connections {
                    self.mark_overdue(open.id);
                    self.feed(open.id, EventKind::PipeClosed(pipe));
                }
            }
        }
        self.recorders.insert(entry.recorder, recorder);
    }

    /// Newest revision first.
    pub fn finish(&mut self, judges_client: bool) -> Vec<(Revision, Transport, Judged)> {
        let recorders = BTreeMap::from_iter(self.recorders.drain());
        recorders.into_values().for_each(|recorder| self.stop(recorder));
        let mut runs: Vec<_> =
            self.closed.drain().map(|((revision, transport), it)| (revision, transport, it)).collect();
        runs.sort_by_key(|(revision, transport, _)| (std::cmp::Reverse(*revision), transport.as_str()));
        for (revision, transport, run) in &mut runs {
            run.results = self.dispatcher.results(*revision, *transport);
            let untried = run.results.iter_mut().filter(|it| it.outcome == Outcome::NotExercised);
            for result in untried {
                let is_experiment =
                    rules::all().any(|it| it.id == result.rule && it.premise == Some(Premise::Experiment));
                result.reason = if is_experiment {
                    "needs an experiment, which `check` makes"
                } else {
                    "the recording has nothing that it applies to"
                }
                .to_owned();
            }
            run.server_info = self.dispatcher.ledger().catalog(*revision).server_info.clone();
            run.accepted &= !self.dispatcher.ledger().catalog(*revision).served.is_empty();
            let mut faults: Vec<_> = self.client.results(*revision, *transport).collect();
            faults.extend(faults.is_empty().then(|| RuleResult::plain(CLIENT_RULE, Outcome::Pass, String::new())));
            run.results.extend(faults.into_iter().filter(|_| judges_client));
        }
        runs
    }

    fn feed(&mut self, connection: ConnectionId, kind: EventKind) {
        self.dispatcher.feed(Event { at: self.now, connection, kind });
    }

    fn gap(&mut self, what: &'static str) {
        *self.gaps.entry(what).or_default() += 1;
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}
