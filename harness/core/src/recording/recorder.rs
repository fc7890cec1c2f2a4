//! Cuts the bytes that a proxy passes on into entries.

use std::collections::HashMap;

use super::{
    entry::{Entry, FORMAT, HttpRequest, Logged},
    masking::Masker,
};
use crate::{
    Secrets,
    event::{Pipe, RequestHead, ResponseHead, StreamEnd},
    wire::{Frame, Framing, LineSplitter, MAX_FRAME_BYTES, SseDecoder},
};

const STDERR_LINES_KEPT: usize = 40;

/// What a proxy sees.
#[derive(Clone)]
pub enum Seen {
    Started { target: String, local: bool },
    Stdin(Vec<u8>),
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    PipeClosed(Pipe),
    Request { send: u64, path: String, head: RequestHead, body: Vec<u8> },
    Head { send: u64, head: ResponseHead },
    Chunk { send: u64, bytes: Vec<u8> },
    StreamEnded { send: u64, end: StreamEnd },
    Exited { success: bool, status: String },
    Stopped,
}

enum Response {
    Events(SseDecoder),
    Whole(Vec<u8>),
}

pub struct Recorder {
    id: u64,
    count: u64,
    masker: Masker,
    stdin: LineSplitter,
    stdout: LineSplitter,
    stderr: LineSplitter,
    last_words: Vec<Frame>,
    responses: HashMap<u64, Response>,
}

impl Recorder {
    pub fn new(id: u64, secrets: Secrets) -> Self {
        let (stdin, stdout, stderr, last_words, responses) = Default::default();
        Self { id, count: 0, masker: Masker::new(secrets), stdin, stdout, stderr, last_words, responses }
    }

    /// The entries that this completes.
    pub fn take(&mut self, at: u64, seen: Seen) -> Vec<Entry> {
        let events = self.events(seen).into_iter();
        let entry = |event| {
            self.count += 1;
            Entry { format: FORMAT, recorder: self.id, n: self.count, at, event }
        };
        events.map(entry).collect()
    }

    fn events(&mut self, seen: Seen) -> Vec<Logged> {
        match seen {
            Seen::Started { target, local } => vec![Logged::Started { target: self.masker.path(&target), local }],
            Seen::Stdin(bytes) => self.sent_lines(&bytes),
            Seen::Stdout(bytes) => self.stdout.push(&bytes).into_iter().map(|it| self.frame(None, it)).collect(),
            Seen::Stderr(bytes) => {
                self.last_words.extend(self.stderr.push(&bytes));
                self.last_words.drain(..self.last_words.len().saturating_sub(STDERR_LINES_KEPT));
                Vec::new()
            }
            Seen::PipeClosed(pipe) => {
                if pipe == Pipe::Stdout {
                    // The client may have left in the middle of a line.
                    self.stdout = LineSplitter::default();
                }
                // Most servers read a last line that lacks its newline.
                let mut events = if pipe == Pipe::Stdin { self.sent_lines(b"\n") } else { Vec::new() };
                events.push(Logged::PipeClosed(pipe));
                events
            }
            Seen::Request { send, path, head, body } => {
                let mut headers = head.headers.0;
                let path = self.masker.path(&path);
                self.masker.headers(&mut headers);
                let body = self.masker.body(body);
                vec![Logged::Sent { http: Some(HttpRequest { send, method: head.method, path, headers }), body }]
            }
            Seen::Head { send, mut head } => {
                let events = head.is_event_stream().then(SseDecoder::default);
                self.responses.insert(send, events.map_or(Response::Whole(Vec::new()), Response::Events));
                self.masker.headers(&mut head.headers.0);
                vec![Logged::Head { send, head }]
            }
            Seen::Chunk { send, bytes } => {
                self.chunk(send, &bytes).into_iter().map(|it| self.frame(Some(send), it)).collect()
            }
            Seen::StreamEnded { send, end } => {
                let rest = match self.responses.remove(&send).filter(|_| end == StreamEnd::Finished) {
                    Some(Response::Events(decoder)) => decoder.finish(),
                    Some(Response::Whole(bytes)) if !bytes.is_empty() => Some(Frame { bytes, framing: Framing::Body }),
                    _ => None,
                };
                let rest = rest.map(|frame| self.frame(Some(send), frame));
                rest.into_iter().chain([Logged::StreamEnded { send, end }]).collect()
            }
            Seen::Exited { success, status } => {
                let rest = std::mem::take(&mut self.stdout).finish().map(|frame| self.frame(None, frame));
                let lines = self.last_words.drain(..).chain(std::mem::take(&mut self.stderr).finish());
                let lines: Vec<_> = lines.map(|line| line.bytes).collect();
                let stderr = self.masker.text(&String::from_utf8_lossy(&lines.join(&b'\n'))).into_owned();
                rest.into_iter().chain([Logged::Exited { success, status, stderr }]).collect()
            }
            Seen::Stopped => vec![Logged::Stopped],
        }
    }

    fn sent_lines(&mut self, bytes: &[u8]) -> Vec<Logged> {
        let lines = self.stdin.push(bytes).into_iter();
        let sent = |line: Frame| match line.framing {
            // Its reply would seem to answer nothing, so what follows cannot be judged.
            Framing::TooLong => Some(Logged::Stopped),
            _ if line.bytes.trim_ascii().is_empty() => None,
            _ => Some(Logged::Sent { http: None, body: self.masker.body(line.bytes) }),
        };
        lines.filter_map(sent).collect()
    }

    fn chunk(&mut self, send: u64, bytes: &[u8]) -> Vec<Frame> {
        match self.responses.get_mut(&send) {
            Some(Response::Events(decoder)) => return decoder.push(bytes),
            Some(Response::Whole(body)) if body.len() + bytes.len() <= MAX_FRAME_BYTES => body.extend_from_slice(bytes),
            Some(Response::Whole(_)) => {
                self.responses.remove(&send);
                return vec![Frame::too_long()];
            }
            None => {}
        }
        Vec::new()
    }

    fn frame(&mut self, stream: Option<u64>, frame: Frame) -> Logged {
        let is_endpoint = frame.framing.fields().is_some_and(|it| it.name.as_deref() == Some("endpoint"));
        let bytes =
            if is_endpoint { self.masker.path(&String::from_utf8_lossy(&frame.bytes)).into() } else { frame.bytes };
        Logged::Frame { stream, body: self.masker.body(bytes), framing: frame.framing }
    }
}
