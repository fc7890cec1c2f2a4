//! One line of a recording.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};

use crate::{
    event::{Pipe, ResponseHead, StreamEnd},
    wire::Framing,
};

pub const FORMAT: u32 = 1;
/// How every line starts.
pub const PREFIX: &[u8] = br#"{"format":"#;

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub format: u32,
    /// Tells apart the `record` processes that append to one file.
    pub recorder: u64,
    /// Counts that recorder's entries, so that a lost one is noticed.
    pub n: u64,
    /// Microseconds since 1970.
    pub at: u64,
    pub event: Logged,
}

/// The dispatcher's events, less the opening and closing of connections. A proxy cannot tell whose
/// a request is, or of which revision, until it is answered, so that is left to the reader.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Logged {
    Started {
        target: String,
        local: bool,
    },
    Sent {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        http: Option<HttpRequest>,
        body: Body,
    },
    Head {
        send: u64,
        head: ResponseHead,
    },
    Frame {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        stream: Option<u64>,
        framing: Framing,
        body: Body,
    },
    StreamEnded {
        send: u64,
        end: StreamEnd,
    },
    PipeClosed(Pipe),
    /// The server exited, and no signal had told it to.
    Exited {
        success: bool,
        status: String,
        stderr: String,
    },
    /// The recorder was stopped, or its server was.
    Stopped,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HttpRequest {
    pub send: u64,
    pub method: String,
    /// With the query.
    pub path: String,
    pub headers: Vec<(String, String)>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Body {
    Text(String),
    /// It differs from what was sent, so its values prove nothing.
    Masked(String),
    /// It is not UTF-8.
    Base64(String),
}

impl Body {
    pub fn is_masked(&self) -> bool {
        matches!(self, Self::Masked(_))
    }

    pub fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Text(text) | Self::Masked(text) => text.into_bytes(),
            Self::Base64(encoded) => STANDARD.decode(encoded).unwrap_or_default(),
        }
    }
}
