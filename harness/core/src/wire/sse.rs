//! A server-sent events decoder that repairs nothing, and keeps each event's own id and raw data.

use super::{Frame, Framing, MAX_FRAME_BYTES, SseFields};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Default)]
pub struct SseDecoder {
    line: Vec<u8>,
    data: Vec<u8>,
    fields: SseFields,
    past_first_line: bool,
    after_carriage_return: bool,
    skipping_long_event: bool,
}

impl SseDecoder {
    pub fn push(&mut self, chunk: &[u8]) -> Vec<Frame> {
        let mut frames = Vec::new();
        let mut rest = chunk;
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(memchr::memchr2(b'\n', b'\r', rest).map_or(rest.len(), |at| at + 1));
            if std::mem::replace(&mut self.after_carriage_return, piece.ends_with(b"\r")) && piece == b"\n" {
                continue;
            }
            let content = piece.strip_suffix(b"\n").or(piece.strip_suffix(b"\r"));
            self.line.extend_from_slice(content.unwrap_or(piece));
            if !self.skipping_long_event && self.held() > MAX_FRAME_BYTES {
                self.skipping_long_event = true;
                self.data = Vec::new();
                frames.push(Frame::too_long());
            }
            if self.skipping_long_event {
                // One byte is enough to tell the blank line that ends the event from the others.
                self.line.truncate(1);
            }
            if content.is_some() {
                frames.extend(self.end_line());
            }
        }
        frames
    }

    /// The length of the unfinished event.
    pub fn held(&self) -> usize {
        self.line.len() + self.data.len()
    }

    /// The event that the stream ended in the middle of, if any.
    pub fn finish(mut self) -> Option<Frame> {
        if !self.line.is_empty() {
            self.end_line();
        }
        self.fields.unfinished = self.fields.has_data;
        self.end_event()
    }

    fn end_line(&mut self) -> Option<Frame> {
        let whole = std::mem::take(&mut self.line);
        let is_first = !std::mem::replace(&mut self.past_first_line, true);
        let line = whole.strip_prefix(BYTE_ORDER_MARK).filter(|_| is_first).unwrap_or(&whole);
        if line.is_empty() {
            return self.end_event();
        }
        let mut parts = line.splitn(2, |&byte| byte == b':');
        let (field, value) = (parts.next()?, parts.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        let text = || String::from_utf8_lossy(value).into_owned();
        match field {
            b"data" => self.add_data(value),
            b"event" => self.fields.name = Some(text()),
            b"id" if !value.contains(&0) => self.fields.id = Some(text()),
            b"retry" if value.iter().all(u8::is_ascii_digit) => self.fields.retry = text().parse().ok(),
            [b'{', ..] if !self.fields.has_data => {
                self.fields.bare_json = true;
                self.add_data(line);
            }
            _ => {}
        }
        None
    }

    fn add_data(&mut self, value: &[u8]) {
        if std::mem::replace(&mut self.fields.has_data, true) {
            self.data.push(b'\n');
        }
        self.data.extend_from_slice(value);
    }

    fn end_event(&mut self) -> Option<Frame> {
        let (fields, bytes) = (std::mem::take(&mut self.fields), std::mem::take(&mut self.data));
        let skipped = std::mem::take(&mut self.skipping_long_event);
        (!skipped && fields != SseFields::default()).then_some(Frame { bytes, framing: Framing::Event(fields) })
    }
}
