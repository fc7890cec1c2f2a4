//! Feeds one server's entries to a dispatcher.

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
    doubt,
    entry::{Body, Entry, HttpRequest, Logged},
    routing::{self, Line, Route},
};
use crate::{
    Dispatcher, Event, Secrets,
    event::{ConnectionId, Ending, EventKind, Headers, How, Outgoing, RequestHead, SendId, StreamEnd, Transport},
    ledger::{Exchange, Flaw, Form},
    protocol::List,
    rules::Rule,
    wire::{Frame, Framing},
};

/// Past these, the one that has been idle for longest is closed or given up.
const MAX_RECORDERS: usize = 64;
const MAX_OPEN_CONNECTIONS: usize = 256;
const MAX_PENDING: usize = 512;
const FEW_PENDING: usize = 16;
const MAX_EARLY_LINES: usize = 16;
const MAX_TOOL_NAMES: usize = 1000;

/// One `record` process.
#[derive(Default)]
struct Source {
    last_entry: u64,
    last_at: Duration,
    local: bool,
    /// Its open connections, the latest used last.
    lines: Vec<Line>,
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
    sources: HashMap<u64, Source>,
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
        let (now, last_id, sources, open, closed, client, scenario, gaps) = Default::default();
        let mut dispatcher = Dispatcher::new(Secrets::default(), selected);
        dispatcher.retire(doubt::is_experiment);
        Self { dispatcher, timeout, now, last_id, sources, open, closed, client, scenario, gaps }
    }

    pub fn follows(&self, recorder: u64) -> bool {
        self.sources.contains_key(&recorder)
    }

    pub fn take(&mut self, entry: Entry) {
        let at = Duration::from_micros(entry.at);
        if let Logged::Started { local, .. } = entry.event {
            let idlest = self.sources.iter().min_by_key(|(_, it)| it.last_at).map(|(id, _)| *id);
            if let Some(source) =
                idlest.filter(|_| self.sources.len() >= MAX_RECORDERS).and_then(|id| self.sources.remove(&id))
            {
                self.stop(source);
            }
            // The server may have been rebuilt since it last ran.
            self.dispatcher.forget_listed(self.sources.is_empty());
            self.sources
                .insert(entry.recorder, Source { last_entry: entry.n, last_at: at, local, ..Source::default() });
            return;
        }
        let Some(mut source) = self.sources.remove(&entry.recorder) else { return };
        if entry.n.wrapping_sub(source.last_entry) != 1 {
            self.gap("sessions were judged only up to a lost entry");
            return self.stop(source);
        }
        (source.last_entry, source.last_at, self.now) = (entry.n, at, at);
        match entry.event {
            Logged::Started { .. } | Logged::Stopped => return self.stop(source),
            Logged::Exited { success, status, stderr } => {
                self.exited(&source, Ending { how: How::Exited { success, status }, stderr });
                return self.stop(source);
            }
            Logged::Sent { http, body } => self.sent(&mut source, http, body),
            Logged::Head { send, head } => {
                if let Some(&(connection, send)) = source.sends.get(&send) {
                    self.feed(connection, EventKind::Head { send, head });
                }
            }
            Logged::Frame { stream, framing, body } => self.frame(&mut source, stream, framing, body),
            Logged::StreamEnded { send, end } => self.stream_ended(&mut source, send, end),
            Logged::PipeClosed(pipe) => {
                for line in &source.lines {
                    self.mark_overdue(line.id);
                    self.feed(line.id, EventKind::PipeClosed(pipe));
                }
            }
        }
        self.sources.insert(entry.recorder, source);
    }

    /// Newest revision first.
    pub fn finish(&mut self, judges_client: bool) -> Vec<(Revision, Transport, Judged)> {
        let sources = BTreeMap::from_iter(self.sources.drain());
        sources.into_values().for_each(|source| self.stop(source));
        let mut runs: Vec<_> =
            self.closed.drain().map(|((revision, transport), it)| (revision, transport, it)).collect();
        runs.sort_by_key(|(revision, transport, _)| (std::cmp::Reverse(*revision), transport.as_str()));
        for (revision, transport, run) in &mut runs {
            run.results = self.dispatcher.results(*revision, *transport);
            let untried = run.results.iter_mut().filter(|it| it.outcome == Outcome::NotExercised);
            for result in untried {
                let is_experiment = doubt::is_experiment(&result.rule);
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

    fn sent(&mut self, source: &mut Source, http: Option<HttpRequest>, body: Body) {
        let (is_masked, body) = (body.is_masked(), body.into_bytes());
        let message = serde_json::from_slice(&body).unwrap_or_default();
        let headers = Headers(http.as_ref().map(|it| it.headers.clone()).unwrap_or_default());
        let route = match &http {
            Some(request) => routing::on_http(self.dispatcher.ledger(), &source.lines, request, &headers, &message),
            None => routing::on_stdio(self.dispatcher.ledger(), &source.lines, &message),
        };
        let connection = match route {
            Route::Unknown => return self.gap("requests were not judged, since their handshake was not recorded"),
            Route::New(transport, revision) => self.open(source, transport, revision, &headers),
            Route::Known(id) => {
                let place = source.lines.iter().rposition(|line| line.id == id).unwrap_or_default();
                source.lines[place..].rotate_left(1);
                id
            }
        };
        let send = SendId(self.next_id());
        source.sends.extend(http.as_ref().map(|request| (request.send, (connection, send))));
        let http = http.map(|request| RequestHead { method: request.method, headers, lower_case: false });
        let mut request = self.dispatcher.classify(connection, Outgoing { body, http, ..Outgoing::default() });
        let state = self.dispatcher.ledger().connection(connection);
        request.flaws.retain(|flaw| doubt::is_certain(*flaw, state, is_masked));
        self.dispatcher.sent(self.now, connection, send, request);
        self.client.note(&self.dispatcher, send, is_masked);
        self.count(connection, send);
        self.limit_pending(connection);
        self.mind_the_past(connection, Some(send));
    }

    fn count(&mut self, connection: ConnectionId, send: SendId) {
        let Some(exchange) = self.dispatcher.ledger().exchange(send) else { return };
        let traffic = self.open.entry(connection).or_default();
        traffic.sent += 1;
        let tool = exchange.name().filter(|_| exchange.method() == "tools/call");
        traffic.tools_called.extend(tool.filter(|_| traffic.tools_called.len() < MAX_TOOL_NAMES).map(str::to_owned));
        self.scenario.iter_mut().for_each(|scenario| scenario.sent(exchange));
        if List::from_method(exchange.method()).is_some() {
            self.dispatcher.forget_listed(false);
        }
    }

    /// A subscription or a notification that the ledger has let go of would seem never to have been.
    fn mind_the_past(&mut self, connection: ConnectionId, send: Option<SendId>) {
        const GAP: &str = "sessions were too long for the rules on subscriptions and changes to be judged to the end";
        let traffic = self.open.entry(connection).or_default();
        traffic.first = traffic.first.or(send);
        if !self.gaps.contains_key(GAP) && self.dispatcher.has_forgotten(connection, traffic.first) {
            self.dispatcher.retire(doubt::needs_the_whole_past);
            self.gap(GAP);
        }
    }

    /// On stdio nothing ends a notification's exchange, and a call may never be answered.
    fn limit_pending(&mut self, connection: ConnectionId) {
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

    fn open(
        &mut self,
        source: &mut Source,
        transport: Transport,
        revision: Revision,
        headers: &Headers,
    ) -> ConnectionId {
        if source.lines.len() >= MAX_OPEN_CONNECTIONS {
            self.close(source, source.lines[0].id);
        }
        let id = ConnectionId(self.next_id());
        self.feed(id, EventKind::Opened { transport, revision, local: source.local });
        self.feed(id, EventKind::Confirming(true));
        source.early.iter().for_each(|frame| self.feed(id, EventKind::Frame { stream: None, frame: frame.clone() }));
        source.lines.push(Line { id, agent: headers.get("user-agent").unwrap_or_default().to_owned() });
        id
    }

    fn frame(&mut self, source: &mut Source, stream: Option<u64>, framing: Framing, body: Body) {
        let is_masked = body.is_masked();
        let frame = Frame { bytes: body.into_bytes(), framing };
        if frame.framing == Framing::TooLong {
            self.gap("messages past our limit of 64 MiB were not judged");
        }
        let reply: Value = serde_json::from_slice(&frame.bytes).unwrap_or_default();
        let ledger = self.dispatcher.ledger();
        let is_answered = |it: &&Exchange| reply.get("method").is_none() && it.request.has_id(&reply["id"]);
        let (connection, stream, request) = match stream.map(|send| source.sends.get(&send)) {
            Some(None) => return,
            Some(Some(&(connection, send))) => {
                let mut candidates = ledger.exchange(send).into_iter().chain(ledger.pending(connection));
                (connection, Some(send), candidates.find(is_answered))
            }
            None => {
                let waiting = source.lines.iter().filter_map(|line| ledger.pending(line.id).find(is_answered));
                let request = waiting.min_by_key(|it| it.id);
                // A banner is a fault at whichever revision the client goes on to speak.
                let is_banner =
                    reply.is_null() && source.lines.iter().all(|it| ledger.connection(it.id).last_reply.is_none());
                if (is_banner || source.lines.is_empty()) && source.early.len() < MAX_EARLY_LINES {
                    source.early.push(frame.clone());
                }
                let Some(connection) = request.map(|it| it.connection).or(source.lines.last().map(|it| it.id)) else {
                    return;
                };
                (connection, None, request)
            }
        };
        let greeting = request.filter(|it| it.request.flaws.contains(&Flaw::RepeatedInitialize)).map(|it| it.id);
        if let Some(request) = request {
            let (send, succeeded) = (request.id, doubt::succeeded(&reply));
            let is_moot = doubt::is_moot(ledger, request, &reply, is_masked);
            self.open.entry(connection).or_default().accepted |= doubt::shows_the_revision(request, &reply);
            if succeeded {
                self.dispatcher.acquit(send, doubt::presumes_a_listing);
            }
            if is_moot {
                self.feed(connection, EventKind::Abandoned { send });
            }
        }
        let repeated = greeting.map(|send| (send, frame.clone()));
        self.feed(connection, EventKind::Frame { stream, frame });
        if let Some((send, reply)) = repeated {
            self.greeted_again(source, send, reply);
        }
        self.mind_the_past(connection, None);
        self.scenario.iter_mut().for_each(|scenario| scenario.collect_replies(self.dispatcher.ledger()));
    }

    /// A gateway passes the handshake of each of its hosts to one server.
    fn greeted_again(&mut self, source: &mut Source, send: SendId, reply: Frame) {
        let ledger = self.dispatcher.ledger();
        let Some(greeting) = ledger.exchange(send) else { return };
        let (old, body) = (greeting.connection, greeting.request.body.clone());
        let agreed = greeting.result().map(|it| it["protocolVersion"].as_str().and_then(|it| it.parse().ok()));
        let other = agreed.flatten().filter(|it: &Revision| *it != greeting.revision && !it.is_stateless());
        let is_stdio = ledger.connection(old).transport == Transport::Stdio;
        if agreed.is_some() {
            self.dispatcher.retire(doubt::rests_on_session_state);
            self.gap("repeated handshakes ended the judging of subscriptions, changes and log levels");
        }
        match other {
            None => self.dispatcher.resume(send),
            Some(revision) if is_stdio => {
                self.close(source, old);
                let new = self.open(source, Transport::Stdio, revision, &Headers::default());
                self.sent(source, None, Body::Text(String::from_utf8_lossy(&body).into_owned()));
                self.open.entry(new).or_default().accepted = true;
                self.feed(new, EventKind::Frame { stream: None, frame: reply });
            }
            Some(_) => self.gap("HTTP+SSE sessions were judged only until they changed their revision"),
        }
    }

    fn stream_ended(&mut self, source: &mut Source, send: u64, mut end: StreamEnd) {
        let Some((connection, send)) = source.sends.remove(&send) else { return };
        let ledger = self.dispatcher.ledger();
        let was_called_off = ledger.exchange(send).is_some_and(|it| doubt::was_called_off(ledger, it));
        if was_called_off || matches!(end, StreamEnd::Broken(_)) {
            if !was_called_off {
                self.gap("responses were not judged, since their connection failed or they could not be decoded");
            }
            self.feed(connection, EventKind::Abandoned { send });
            end = StreamEnd::ClosedByClient;
        }
        self.feed(connection, EventKind::StreamEnded { send, end });
        let (ledger, state) = (self.dispatcher.ledger(), self.dispatcher.ledger().connection(connection));
        let was_its_stream =
            state.transport == Transport::Sse && ledger.exchange(send).is_some_and(|it| it.is_http("GET"));
        let is_over =
            was_its_stream || (state.session_deleted && source.sends.values().all(|(own, _)| *own != connection));
        if is_over {
            self.close(source, connection);
        }
    }

    fn exited(&mut self, source: &Source, ending: Ending) {
        let Some(line) = source.lines.last() else { return };
        let ledger = self.dispatcher.ledger();
        let never_answered = source.lines.iter().all(|it| ledger.connection(it.id).last_reply.is_none());
        if never_answered && !self.sources.is_empty() {
            // They may have fought over a lock or a port.
            return self.gap("copies of the server ended as they started beside another, and were not judged");
        }
        let was_idle = ledger.pending(line.id).all(|it| it.request.form != Form::Call || it.is_listen());
        let was_asked = ledger.connection(line.id).pipe_closed.is_some();
        if was_asked || !was_idle || !matches!(ending.how, How::Exited { success: true, .. }) {
            self.feed(line.id, EventKind::Ended(ending));
        }
    }

    fn stop(&mut self, mut source: Source) {
        self.now = source.last_at;
        while let Some(line) = source.lines.first() {
            let id = line.id;
            self.close(&mut source, id);
        }
    }

    /// A tool may take any time, but the protocol's own requests are owed a reply within the timeout.
    fn mark_overdue(&mut self, connection: ConnectionId) {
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

    fn close(&mut self, source: &mut Source, connection: ConnectionId) {
        source.lines.retain(|line| line.id != connection);
        source.sends.retain(|_, (own, _)| *own != connection);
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
}
