//! From bytes to JSON: lines, server-sent events, and what each frame holds.

mod duplicates;
mod footprint;
mod lines;
mod reading;
mod sse;

pub use duplicates::duplicate_key;
pub(crate) use footprint::footprint_of_value;
pub use footprint::{fits, footprint, parse_bounded};
pub use lines::LineSplitter;
pub use reading::{Defect, LineReader, Reading, may_nest_deeply, read};
pub use sse::SseDecoder;

/// The largest frame that we hold. A longer one is dropped, which is our limit and no violation.
pub const MAX_FRAME_BYTES: usize = 64 << 20;
/// The same for its [`footprint`].
pub const MAX_FOOTPRINT: usize = 176 << 20;
/// Whatever takes more memory than this is not kept for long, and not asked for again.
pub const LARGE_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub bytes: Vec<u8>,
    pub framing: Framing,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Framing {
    /// `unseparated` says that no newline came between the previous message and this one.
    Line {
        unseparated: bool,
    },
    /// A whole HTTP body.
    Body,
    Event(SseFields),
    /// Past [`MAX_FRAME_BYTES`]; the frame's bytes are empty.
    TooLong,
}

impl Frame {
    pub fn too_long() -> Self {
        Self { bytes: Vec::new(), framing: Framing::TooLong }
    }
}

impl Framing {
    pub fn fields(&self) -> Option<&SseFields> {
        match self {
            Self::Event(fields) => Some(fields),
            _ => None,
        }
    }
}

/// An event's fields other than its data, as written in that very event.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct SseFields {
    pub name: Option<String>,
    pub id: Option<String>,
    pub retry: Option<u64>,
    pub has_data: bool,
    /// A line of JSON without `data:` before it, which clients discard.
    pub bare_json: bool,
    /// The stream ended before the event's blank line, so clients discard it.
    pub unfinished: bool,
}

impl SseFields {
    pub fn is_message(&self) -> bool {
        self.name.as_deref().is_none_or(|name| name.is_empty() || name == "message")
    }
}
