//! The dispatcher and the rules take any traffic, give each rule a result, and show no secret.

use std::{sync::LazyLock, time::Duration};

use arbitrary::{Result, Unstructured};
use mcp_assay_core::{
    Dispatcher, Event, Secrets,
    event::{
        ConnectionId, Ending, EventKind, Headers, How, Outgoing, Pipe, RequestHead, ResponseHead, SendId, StreamEnd,
        Transport,
    },
    protocol::{header, meta},
    rules,
    wire::{Frame, Framing, SseFields},
};
use mcp_assay_spec::Revision;
use serde_json::{Value, json};

use super::json;

const SECRET: &str = "s3cr3t-of-the-user";
const MAX_EVENTS: usize = 60;
const HEADERS: &[&str] = &[
    header::SESSION,
    header::VERSION,
    header::METHOD,
    header::NAME,
    header::LAST_EVENT_ID,
    "Origin",
    "Accept",
    "Content-Type",
];

/// Proper exchanges, each a method, its params and its result, which the fuzzer reorders and edits.
static EXCHANGES: LazyLock<Vec<(String, Value, Value)>> = LazyLock::new(|| {
    include_str!("../dictionaries/exchanges.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
});

static WORDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let quoted = include_str!("../dictionaries/exchanges.jsonl").split('"').skip(1).step_by(2);
    let mut words: Vec<_> = quoted.chain(["id", "error", "result", "text/event-stream", "application/json"]).collect();
    words.sort_unstable();
    words.dedup();
    words
});

struct Traffic {
    dispatcher: Dispatcher,
    revision: Revision,
    transport: Transport,
    now: Duration,
    /// The id of each send is its place here.
    sent: Vec<(ConnectionId, &'static Value)>,
}

pub fn check(bytes: &[u8]) {
    let mut bytes = Unstructured::new(bytes);
    let mut secrets = Secrets::default();
    secrets.add_named("TOKEN", SECRET);
    let revision = *bytes.choose(&Revision::ALL).unwrap();
    let transport = *bytes.choose(&[Transport::Stdio, Transport::Http, Transport::Sse]).unwrap();
    let dispatcher = Dispatcher::new(secrets, |_| true);
    let mut traffic = Traffic { dispatcher, revision, transport, now: Duration::ZERO, sent: Vec::new() };
    let connections = [0, 1].map(ConnectionId);
    connections.into_iter().for_each(|it| traffic.feed(it, EventKind::Opened { transport, revision, local: true }));
    for _ in 0..MAX_EVENTS {
        if bytes.is_empty() || traffic.happen(&mut bytes).is_err() {
            break;
        }
    }
    connections.into_iter().for_each(|it| traffic.feed(it, EventKind::Closed));
    let mut results = traffic.dispatcher.results(revision, transport);
    let findings = serde_json::to_string(&Vec::from_iter(results.iter().filter(|it| it.finding.is_some()))).unwrap();
    assert!(!findings.contains(SECRET), "a secret is shown: {findings}");
    for excerpt in results.iter().flat_map(|it| &it.finding).flat_map(|it| &it.evidence) {
        assert!(excerpt.mark.clone().is_none_or(|mark| excerpt.text.get(mark).is_some()), "a bad mark: {excerpt:?}");
    }
    results.dedup_by(|a, b| a.rule == b.rule);
    assert_eq!(results.len(), rules::all().count());
}

impl Traffic {
    fn feed(&mut self, connection: ConnectionId, kind: EventKind) {
        self.dispatcher.feed(Event { at: self.now, connection, kind });
    }

    fn happen(&mut self, bytes: &mut Unstructured) -> Result<()> {
        self.now += Duration::from_millis(*bytes.choose(&[0, 1, 200, 6000])?);
        let choice = bytes.int_in_range(0..=11)?;
        if choice < 5 || self.sent.is_empty() {
            self.send(bytes)?;
            return if choice < 4 { self.answer(self.sent.len() - 1, bytes) } else { Ok(()) };
        }
        let index = self.sent.len() - 1 - bytes.choose_index(self.sent.len())?;
        let send = SendId(index as u64);
        let kind = match choice {
            5 => return self.answer(index, bytes),
            6..=8 => {
                let (method, params, _) = bytes.choose(&EXCHANGES)?;
                let mut message = json!({"jsonrpc": "2.0", "method": method, "params": params});
                if !method.starts_with("notifications/") {
                    message["id"] = bytes.int_in_range(0..=2)?.into();
                }
                self.frame(send, message, bytes)?
            }
            9 => EventKind::Deadline { send },
            10 => {
                let ends = [StreamEnd::Finished, StreamEnd::ClosedByClient, StreamEnd::Broken("reset".to_owned())];
                EventKind::StreamEnded { send, end: bytes.choose(&ends)?.clone() }
            }
            _ => match bytes.int_in_range(0..=3)? {
                0 => EventKind::Confirming(true),
                1 => EventKind::Abandoned { send },
                2 => EventKind::PipeClosed(*bytes.choose(&[Pipe::Stdin, Pipe::Stdout])?),
                _ => {
                    let ways = [How::Stuck(self.now), How::Exited { success: false, status: "1".to_owned() }];
                    EventKind::Ended(Ending { how: bytes.choose(&ways)?.clone(), stderr: format!("TOKEN={SECRET}") })
                }
            },
        };
        self.feed(self.sent[index].0, kind);
        Ok(())
    }

    fn send(&mut self, bytes: &mut Unstructured) -> Result<()> {
        let (connection, (method, params, result)) =
            (ConnectionId(bytes.ratio(1, 8)?.into()), bytes.choose(&EXCHANGES)?);
        let mut message = json!({"jsonrpc": "2.0", "method": method, "params": params});
        if !result.is_null() {
            message["id"] = self.sent.len().into();
        }
        let mut headers = Headers::default();
        if self.revision.is_stateless() {
            message["params"]["_meta"][meta::VERSION] = self.revision.as_str().into();
            message["params"]["_meta"][meta::CAPABILITIES] = json!({"elicitation": {}});
            headers.set(header::METHOD, method);
            params["name"].as_str().or(params["uri"].as_str()).inspect(|name| headers.set(header::NAME, *name));
        }
        headers.set(header::VERSION, self.revision.as_str());
        headers.set("Accept", "application/json, text/event-stream");
        self.dispatcher
            .ledger()
            .connection(connection)
            .session
            .as_ref()
            .inspect(|id| headers.set(header::SESSION, *id));
        let method = (*bytes.choose(&["POST", "POST", "POST", "POST", "GET", "DELETE"])?).to_owned();
        let http = Some(RequestHead { method, headers: edited_headers(headers, bytes)?, lower_case: false });
        let outgoing = Outgoing {
            body: edited(message, bytes)?,
            http: http.filter(|_| self.transport != Transport::Stdio),
            ..Outgoing::default()
        };
        self.feed(connection, EventKind::Sent { send: SendId(self.sent.len() as u64), outgoing });
        self.sent.push((connection, result));
        Ok(())
    }

    fn answer(&mut self, index: usize, bytes: &mut Unstructured) -> Result<()> {
        let ((connection, result), send) = (self.sent[index], SendId(index as u64));
        if self.transport != Transport::Stdio {
            let mut headers = Headers::default();
            headers.set("Content-Type", *bytes.choose(&["text/event-stream", "application/json"])?);
            headers.set(header::SESSION, "session-1");
            let status = *bytes.choose(&[200, 200, 200, 202, 400, 404, 405, 500, 307])?;
            self.feed(
                connection,
                EventKind::Head { send, head: ResponseHead { status, headers: edited_headers(headers, bytes)? } },
            );
        }
        let mut reply = json!({"jsonrpc": "2.0", "id": index, "result": result});
        if bytes.ratio(1, 6)? {
            reply = json!({"jsonrpc": "2.0", "id": index, "error": {"code": -32602, "message": word(bytes)?}});
        } else if let Some(version) = reply.pointer_mut("/result/protocolVersion") {
            *version = self.revision.as_str().into();
        }
        let frame = self.frame(send, reply, bytes)?;
        self.feed(connection, frame);
        Ok(())
    }

    fn frame(&self, send: SendId, message: Value, bytes: &mut Unstructured) -> Result<EventKind> {
        let framing = match self.transport {
            Transport::Stdio => Framing::Line { unseparated: false },
            _ if bytes.arbitrary()? => Framing::Body,
            _ => {
                let id =
                    bytes.ratio(1, 2)?.then(|| bytes.choose(&["1", "2", ""])).transpose()?.map(|id| (*id).to_owned());
                Framing::Event(SseFields { id, has_data: true, ..SseFields::default() })
            }
        };
        let stream = (self.transport != Transport::Stdio).then_some(send);
        Ok(EventKind::Frame { stream, frame: Frame { bytes: edited(message, bytes)?, framing } })
    }
}

/// Often only the secret, since a leak makes no new coverage that would lead the fuzzer to it.
fn words(bytes: &mut Unstructured) -> Result<&'static [&'static str]> {
    Ok(if bytes.ratio(1, 4)? { &[SECRET] } else { &WORDS })
}

fn word(bytes: &mut Unstructured) -> Result<&'static str> {
    let words = words(bytes)?;
    bytes.choose(words).copied()
}

fn edited(mut message: Value, bytes: &mut Unstructured) -> Result<Vec<u8>> {
    let choice = bytes.int_in_range(0..=15)?;
    for _ in 10..choice.min(13) {
        let words = words(bytes)?;
        json::edit(&mut message, bytes, words)?;
    }
    let mut text = if choice == 14 { json!([message]) } else { message }.to_string().into_bytes();
    if choice == 15 {
        let at = bytes.choose_index(text.len())?;
        text[at] = bytes.arbitrary()?;
    }
    Ok(text)
}

fn edited_headers(mut headers: Headers, bytes: &mut Unstructured) -> Result<Headers> {
    match bytes.int_in_range(0..=7)? {
        6 => headers.remove(bytes.choose(HEADERS)?),
        7 => headers.set(bytes.choose(HEADERS)?, word(bytes)?),
        _ => {}
    }
    Ok(headers)
}
