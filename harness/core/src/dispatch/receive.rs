//! Takes in a frame: reads its messages, and files each with its exchange.

use std::rc::Rc;

use serde_json::Value;

use super::{Dispatcher, pairing::Place};
use crate::{
    event::{ConnectionId, SendId, Transport},
    ledger::{Fate, Form, Kind, MAX_HEARD, Message, Pairing, SeenEvent, digest},
    rules::Arrival,
    wire::{self, Frame, Framing, LARGE_BYTES, MAX_FOOTPRINT, Reading, SseFields},
};

const MAX_EVENT_IDS: usize = 100_000;
const MAX_BODY_TEXT: usize = 400;

/// What the messages of one frame have in common.
struct FrameOrigin {
    raw: Rc<Vec<u8>>,
    stream: Option<SendId>,
    footprint: usize,
    partial: bool,
}

impl Dispatcher {
    pub(super) fn frame(&mut self, connection: ConnectionId, stream: Option<SendId>, frame: Frame) {
        let Frame { bytes, framing } = frame;
        let footprint = wire::footprint(&bytes);
        let readings = match framing {
            Framing::TooLong => return self.frame_dropped(connection, stream),
            _ if footprint > MAX_FOOTPRINT => return self.frame_dropped(connection, stream),
            Framing::Line { .. } => self.readers.entry(connection).or_default().push(bytes),
            Framing::Body | Framing::Event(_) => vec![wire::read(bytes)],
        };
        for reading in readings {
            let fields = framing.fields();
            let earlier = fields.and_then(|it| self.ledger.connection(connection).events.get(it.id.as_ref()?).copied());
            let carrier = stream.and_then(|send| self.ledger.exchange(send));
            let arrival = Arrival { reading: &reading, framing: &framing, carrier, earlier };
            let (is_replay, is_refusal) = (arrival.is_replay(), carrier.is_some_and(|it| it.has_error_status()));
            self.judge.frame(&self.ledger, connection, &arrival);
            if stream.is_none() && reading.values.is_empty() && !reading.bytes.is_empty() {
                let line = String::from_utf8_lossy(&reading.bytes[..reading.bytes.len().min(MAX_BODY_TEXT)]);
                self.connection_mut(connection).noise.get_or_insert_with(|| line.into_owned());
            }
            if let Some(send) = stream {
                self.log_stream(connection, send, fields, &reading);
            }
            // The body of an HTTP error may be anything, so only a proper error counts as a reply.
            let is_reply = |value: &Value| value.get("jsonrpc").is_some();
            if is_replay || fields.is_some_and(|it| !it.is_message() && !reading.values.iter().any(is_reply)) {
                continue;
            }
            let count: usize = reading.values.iter().map(|value| value.as_array().map_or(1, Vec::len)).sum();
            let origin = FrameOrigin {
                footprint: footprint.max(reading.bytes.len()) / count.max(1),
                raw: Rc::new(reading.bytes),
                partial: reading.partial,
                stream,
            };
            for value in reading.values {
                let in_array = value.is_array();
                let values = if let Value::Array(members) = value { members } else { vec![value] };
                for json in values.into_iter().filter(|value| {
                    !is_refusal || (is_reply(value) && value.get("error").or(value.get("result")).is_some())
                }) {
                    let message = self.place(connection, json, &origin);
                    self.file(connection, Rc::new(message), in_array);
                }
            }
        }
    }

    fn frame_dropped(&mut self, connection: ConnectionId, stream: Option<SendId>) {
        self.connection_mut(connection).frame_dropped = Some(self.now);
        let latest = self.ledger.pending(connection).rev().find(|it| it.request.form == Form::Call).map(|it| it.id);
        if let Some(send) =
            stream.filter(|_| self.ledger.connection(connection).transport == Transport::Http).or(latest)
        {
            self.settle(send, Fate::Excused);
        }
    }

    fn log_stream(&mut self, connection: ConnectionId, send: SendId, fields: Option<&SseFields>, reading: &Reading) {
        let Some(carrier) = self.ledger.exchanges.get_mut(&send) else { return };
        let origin = carrier.request.continues.filter(|_| carrier.is_http("GET")).unwrap_or(send);
        let log = &mut carrier.stream;
        log.had_body = true;
        let Some(fields) = fields else {
            log.text = reading.bytes.iter().take(MAX_BODY_TEXT).copied().collect();
            return;
        };
        if fields.has_data || fields.id.is_some() {
            log.primed |= log.events == 0 && fields.id.is_some() && reading.bytes.trim_ascii().is_empty();
            log.events += 1;
        }
        log.retry = fields.retry.or(log.retry);
        let id = fields.id.as_ref().filter(|id| !id.is_empty());
        log.first_event_id = log.first_event_id.take().or(id.cloned());
        log.last_event_id = id.cloned().or(log.last_event_id.take());
        let state = self.connection_mut(connection);
        if fields.name.as_deref() == Some("endpoint") {
            state.endpoint.get_or_insert_with(|| String::from_utf8_lossy(&reading.bytes).trim().to_owned());
        }
        if let Some(id) = id.filter(|_| state.events.len() < MAX_EVENT_IDS) {
            state.events.entry(id.clone()).or_insert(SeenEvent { stream: origin, data_digest: digest(&reading.bytes) });
        }
    }

    fn place(&self, id: ConnectionId, json: Value, origin: &FrameOrigin) -> Message {
        let FrameOrigin { stream, footprint, partial, .. } = *origin;
        let place = Place { ledger: &self.ledger, connection: self.ledger.connection(id), stream };
        let kind = Kind::of(&json);
        let (about, pairing) = match kind {
            Kind::Response => {
                let (about, pairing) = place.pair(&json);
                (about, Some(pairing))
            }
            Kind::Request | Kind::Notification => (place.attribute(&json), None),
            Kind::Other => (None, None),
        };
        Message { json, raw: origin.raw.clone(), footprint, kind, at: self.now, stream, about, pairing, partial }
    }

    fn file(&mut self, connection: ConnectionId, message: Rc<Message>, in_array: bool) {
        // A bare JSON body on an accepted POST, such as `{}`, is for the HTTP rules alone.
        if message.kind == Kind::Other {
            return;
        }
        if message.kind == Kind::Response {
            self.file_response(connection, &message, in_array);
        }
        if !message.partial {
            self.judge.message(&self.ledger, connection, &message);
        }
        let owner = message.about.and_then(|send| self.ledger.exchanges.get_mut(&send));
        if message.kind == Kind::Response {
            let is_whole = |it: &&mut Box<crate::ledger::Exchange>| {
                let refuses_the_batch = !in_array && message.pairing == Some(Pairing::ByPlace) && it.replies.len() == 1;
                refuses_the_batch || it.replies.len() >= it.request.replies_due().max(1)
            };
            if let Some(send) = owner.filter(is_whole).map(|it| it.id) {
                self.settle(send, Fate::Answered);
            }
            return;
        }
        if let Some(owner) = owner {
            owner.last_heard = Some(message.at);
            if owner.related.len() < MAX_HEARD && owner.bytes_held + message.footprint <= LARGE_BYTES {
                owner.bytes_held += message.footprint;
                self.ledger.bytes_held += message.footprint;
                owner.related.push(message.clone());
            }
        }
        // A flawed listen that is served has shown all that there is to see.
        let owner = message.about.and_then(|send| self.ledger.exchange(send));
        if let Some(send) = owner.filter(|it| it.is_listen() && !it.is_sound()).map(|it| it.id) {
            self.settle(send, Fate::StatusOnly);
        }
        self.connection_mut(connection).hear(message.clone());
        if message.kind == Kind::Request {
            self.asks.push(message);
        }
    }

    fn file_response(&mut self, connection: ConnectionId, message: &Rc<Message>, in_array: bool) {
        let Some(exchange) = message.about.and_then(|send| self.ledger.exchanges.get_mut(&send)) else { return };
        match message.pairing {
            Some(Pairing::ById | Pairing::ByPlace) => exchange.replies.push(message.clone()),
            Some(Pairing::Stray) => exchange.stray = Some(message.clone()),
            _ => return,
        }
        self.ledger.task_calls.extend(exchange.task_handle().map(|_| exchange.id));
        exchange.stream.had_array |= in_array;
        exchange.bytes_held += message.footprint;
        self.ledger.bytes_held += message.footprint;
        let state = self.connection_mut(connection);
        state.last_reply = Some(message.at);
        state.newest_answered = state.newest_answered.max(message.about);
    }
}
