//! Decompresses the recording's copy of a response. The client gets the bytes as they came.

use std::{
    cell::RefCell,
    collections::HashMap,
    io::{self, Write},
    rc::Rc,
};

use flate2::write::{GzDecoder, ZlibDecoder};
use mcp_assay_core::{event::StreamEnd, recording::Seen, wire::MAX_FRAME_BYTES};

const BROTLI_BUFFER: usize = 16 << 10;

/// The responses that have a `Content-Encoding`, by their request. `None` once one has been given up.
#[derive(Default)]
pub struct Inflater {
    decoders: HashMap<u64, Option<Box<dyn Write>>>,
    output: Output,
}

impl Inflater {
    /// `None` for the rest of a response that cannot be decoded.
    pub fn decode(&mut self, seen: Seen) -> Option<Seen> {
        match seen {
            Seen::Head { send, ref head } => {
                let coding = head.headers.get("content-encoding").unwrap_or_default().trim().to_ascii_lowercase();
                let output = self.output.clone();
                let decoder: Box<dyn Write> = match coding.as_str() {
                    "" | "identity" => return Some(seen),
                    "gzip" | "x-gzip" => Box::new(GzDecoder::new(output)),
                    "deflate" => Box::new(ZlibDecoder::new(output)),
                    "br" => Box::new(brotli_decompressor::DecompressorWriter::new(output, BROTLI_BUFFER)),
                    _ => return Some(self.give_up(send, &format!("its encoding is {coding}"))),
                };
                self.decoders.insert(send, Some(decoder));
                Some(seen)
            }
            Seen::Chunk { send, ref bytes } => {
                let Some(decoder) = self.decoders.get_mut(&send) else { return Some(seen) };
                let decoder = decoder.as_mut()?;
                // A decoder that was dropped may have left some behind.
                self.output.0.borrow_mut().clear();
                Some(match decoder.write_all(bytes).and_then(|()| decoder.flush()) {
                    Ok(()) => Seen::Chunk { send, bytes: self.output.0.take() },
                    Err(error) => self.give_up(send, &error.to_string()),
                })
            }
            Seen::StreamEnded { send, .. } => self.decoders.remove(&send).is_none_or(|it| it.is_some()).then_some(seen),
            _ => Some(seen),
        }
    }

    fn give_up(&mut self, send: u64, why: &str) -> Seen {
        self.decoders.insert(send, None);
        Seen::StreamEnded { send, end: StreamEnd::Broken(format!("the response cannot be decoded: {why}")) }
    }
}

/// What the chunk in hand has grown to.
#[derive(Clone, Default)]
struct Output(Rc<RefCell<Vec<u8>>>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut decoded = self.0.borrow_mut();
        if decoded.len() + bytes.len() > MAX_FRAME_BYTES {
            return Err(io::Error::other("it is over the limit of 64 MiB"));
        }
        decoded.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
