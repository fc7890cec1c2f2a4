//! What the two sides send.

use mcp_assay_spec::Revision;
use serde_json::Value;

use super::{MAX_TOOL_NAMES, RecorderState, Replay};
use crate::{
    event::{ConnectionId, EventKind, Headers, Outgoing, RequestHead, SendId, StreamEnd, Transport},
    ledger::{Exchange, Flaw},
    protocol::List,
    recording::{
        doubt,
        entry::{Body, HttpRequest},
        routing::{self, Route},
    },
    rules::Premise,
    wire::{Frame, Framing, parse_bounded},
};

const MAX_EARLY_LINES: usize = 16;

impl Replay {
    pub(super) fn sent(&mut self, recorder: &mut RecorderState, http: Option<HttpRequest>, body: Body) {
        let (is_masked, body) = (body.is_masked(), body.into_bytes());
        let message = serde_json::from_slice(&body).unwrap_or_default();
        let headers = Headers(http.as_ref().map(|it| it.headers.clone()).unwrap_or_default());
        let route = match &http {
            Some(request) => {
                routing::on_http(self.dispatcher.ledger(), &recorder.connections, request, &headers, &message)
            }
            None => routing::on_stdio(self.dispatcher.ledger(), &recorder.connections, &message),
        };
        let connection = match route {
            Route::Unknown => return self.gap("requests were not judged, since their handshake was not recorded"),
            Route::New(transport, revision) => self.open(recorder, transport, revision, &headers),
            Route::Known(id) => {
                let place = recorder.connections.iter().rposition(|open| open.id == id).unwrap_or_default();
                recorder.connections[place..].rotate_left(1);
                id
            }
        };
        let send = SendId(self.next_id());
        recorder.sends.extend(http.as_ref().map(|request| (request.send, (connection, send))));
        let http = http.map(|request| RequestHead { method: request.method, headers, lower_case: false });
        let mut request = self.dispatcher.classify(connection, Outgoing { body, http, ..Outgoing::default() }, None);
        let state = self.dispatcher.ledger().connection(connection);
        request.flaws.retain(|flaw| doubt::is_certain(*flaw, state, is_masked));
        self.dispatcher.sent(self.now, connection, send, request);
        self.client.note(&self.dispatcher, send, is_masked);
        self.count(connection, send);
        self.limit_pending(connection);
        self.mind_the_past(connection, Some(send));
    }

    pub(super) fn frame(&mut self, recorder: &mut RecorderState, stream: Option<u64>, framing: Framing, body: Body) {
        let is_masked = body.is_masked();
        let frame = Frame { bytes: body.into_bytes(), framing };
        if frame.framing == Framing::TooLong {
            self.gap("messages past our limit of 64 MiB were not judged");
        }
        let reply: Value = parse_bounded(&frame.bytes).unwrap_or_default();
        let ledger = self.dispatcher.ledger();
        let is_answered = |it: &&Exchange| reply.get("method").is_none() && it.request.has_id(&reply["id"]);
        let (connection, stream, request) = match stream.map(|send| recorder.sends.get(&send)) {
            Some(None) => return,
            Some(Some(&(connection, send))) => {
                let mut candidates = ledger.exchange(send).into_iter().chain(ledger.pending(connection));
                (connection, Some(send), candidates.find(is_answered))
            }
            None => {
                let waiting = recorder.connections.iter().filter_map(|open| ledger.pending(open.id).find(is_answered));
                let request = waiting.min_by_key(|it| it.id);
                // A banner is a fault at whichever revision the client goes on to speak.
                let is_banner = reply.is_null()
                    && recorder.connections.iter().all(|it| ledger.connection(it.id).last_reply.is_none());
                if (is_banner || recorder.connections.is_empty()) && recorder.early.len() < MAX_EARLY_LINES {
                    recorder.early.push(frame.clone());
                }
                let Some(connection) = request.map(|it| it.connection).or(recorder.connections.last().map(|it| it.id))
                else {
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
        // Before a repeated handshake closes the connection, after which the ledger may forget it.
        self.mind_the_past(connection, None);
        if let Some((send, reply)) = repeated {
            self.greeted_again(recorder, send, reply);
        }
        self.scenario.iter_mut().for_each(|scenario| scenario.collect_replies(self.dispatcher.ledger()));
    }

    pub(super) fn stream_ended(&mut self, recorder: &mut RecorderState, send: u64, mut end: StreamEnd) {
        let Some((connection, send)) = recorder.sends.remove(&send) else { return };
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
            was_its_stream || (state.session_deleted && recorder.sends.values().all(|(own, _)| *own != connection));
        if is_over {
            self.close(recorder, connection);
        }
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

    /// A gateway passes the handshake of each of its hosts to one server.
    fn greeted_again(&mut self, recorder: &mut RecorderState, send: SendId, reply: Frame) {
        let ledger = self.dispatcher.ledger();
        let Some(greeting) = ledger.exchange(send) else { return };
        let (old, body) = (greeting.connection, greeting.request.body.clone());
        let agreed = greeting.result().map(|it| it["protocolVersion"].as_str().and_then(|it| it.parse().ok()));
        let other = agreed.flatten().filter(|it: &Revision| *it != greeting.revision && !it.is_stateless());
        let is_stdio = ledger.connection(old).transport == Transport::Stdio;
        if agreed.is_some() {
            self.dispatcher.retire(Premise::SessionState);
            self.dispatcher.retire(Premise::WholePast);
            self.gap("repeated handshakes ended the judging of subscriptions, changes and log levels");
        }
        match other {
            None => self.dispatcher.resume(send),
            Some(revision) if is_stdio => {
                self.close(recorder, old);
                let new = self.open(recorder, Transport::Stdio, revision, &Headers::default());
                self.sent(recorder, None, Body::Text(String::from_utf8_lossy(&body).into_owned()));
                self.open.entry(new).or_default().accepted = true;
                self.feed(new, EventKind::Frame { stream: None, frame: reply });
            }
            Some(_) => self.gap("HTTP+SSE sessions were judged only until they changed their revision"),
        }
    }
}
