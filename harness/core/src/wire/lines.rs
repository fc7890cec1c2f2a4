//! Splits a stdio stream at byte 0x0A.

use serde::de::IgnoredAny;

use super::{Frame, Framing, MAX_FRAME_BYTES};

#[derive(Debug, Default)]
pub struct LineSplitter {
    line: Vec<u8>,
    skipping_long_line: bool,
    /// The start of the current line was handed out by [`Self::take_unterminated`].
    newline_owed: bool,
}

impl LineSplitter {
    pub fn push(&mut self, chunk: &[u8]) -> Vec<Frame> {
        let mut frames = Vec::new();
        let mut rest = chunk;
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1));
            let content = piece.strip_suffix(b"\n");
            if !self.skipping_long_line {
                self.line.extend_from_slice(content.unwrap_or(piece));
            }
            if self.line.len() > MAX_FRAME_BYTES {
                self.line = Vec::new();
                self.skipping_long_line = true;
                frames.push(Frame::too_long());
            }
            if content.is_some() && !std::mem::take(&mut self.skipping_long_line) {
                let frame = self.take();
                let only_the_owed_newline = self.newline_owed && frame.bytes.trim_ascii().is_empty();
                self.newline_owed = false;
                frames.extend((!only_the_owed_newline).then_some(frame));
            }
        }
        frames
    }

    /// The length of the unfinished line.
    pub fn held(&self) -> usize {
        self.line.len()
    }

    /// Whether the unfinished line could be a message that only lacks its newline.
    pub fn may_hold_message(&self) -> bool {
        self.line.ends_with(b"}")
    }

    /// Whether a message has followed another with no newline between them.
    pub fn never_writes_newlines(&self) -> bool {
        self.newline_owed && self.may_hold_message()
    }

    /// Hands out a complete message whose newline has not come, so that a server that never writes
    /// one can still be tested. It is at fault only if another message then comes first.
    pub fn take_unterminated(&mut self) -> Option<Frame> {
        let mut values = serde_json::Deserializer::from_slice(&self.line).into_iter::<IgnoredAny>();
        (self.may_hold_message() && values.all(|value| value.is_ok())).then(|| {
            let frame = self.take();
            self.newline_owed = true;
            frame
        })
    }

    /// What is left when the stream ends.
    pub fn finish(mut self) -> Option<Frame> {
        (!self.line.trim_ascii().is_empty()).then(|| self.take())
    }

    fn take(&mut self) -> Frame {
        Frame { bytes: std::mem::take(&mut self.line), framing: Framing::Line { unseparated: self.newline_owed } }
    }
}
