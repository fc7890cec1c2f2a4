//! What transports tell the dispatcher.

use std::{net::IpAddr, time::Duration};

use mcp_assay_spec::Revision;
use serde::{Deserialize, Serialize};

use crate::wire::Frame;

/// A stdio process, or one client's dealings with an HTTP server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(pub u64);

/// One line or HTTP request from the client. Ids rise over the whole run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SendId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Stdio,
    /// Streamable HTTP.
    Http,
    /// The HTTP+SSE transport of 2024-11-05.
    Sse,
}

impl Transport {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stdio => "stdio",
            Self::Http => "http",
            Self::Sse => "sse",
        }
    }
}

#[derive(Debug)]
pub struct Event {
    /// Since the start of the run.
    pub at: Duration,
    pub connection: ConnectionId,
    pub kind: EventKind,
}

#[derive(Debug)]
pub enum EventKind {
    /// `revision` is the one the client means to speak; a handshake may settle on another.
    Opened {
        transport: Transport,
        revision: Revision,
        local: bool,
    },
    /// While on, a crash or a missing reply is a finding. While off, it only raises a suspicion.
    Confirming(bool),
    Sent {
        send: SendId,
        outgoing: Outgoing,
    },
    Head {
        send: SendId,
        head: ResponseHead,
    },
    /// `stream` is the HTTP request whose response carried the frame.
    Frame {
        stream: Option<SendId>,
        frame: Frame,
    },
    StreamEnded {
        send: SendId,
        end: StreamEnd,
    },
    /// The client stopped waiting for a reply that was due.
    Deadline {
        send: SendId,
    },
    /// The client stopped waiting, and holds nothing against the server.
    Abandoned {
        send: SendId,
    },
    /// The client closed one of the server's standard streams.
    PipeClosed(Pipe),
    /// The server's process ended, or it stopped serving.
    Ended(Ending),
    /// The addresses on which a server that we started accepts connections.
    Listening(Vec<IpAddr>),
    /// The client is done with this connection.
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Pipe {
    Stdin,
    Stdout,
}

#[derive(Clone, Debug)]
pub struct Ending {
    pub how: How,
    /// The last lines of the server's stderr.
    pub stderr: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum How {
    Exited {
        success: bool,
        status: String,
    },
    /// It refuses connections, or closed the stream that carries its messages.
    Unreachable(String),
    /// It takes connections, but breaks off its responses.
    Breaking(String),
    /// It is still there, but did nothing of what was due for this long.
    Stuck(Duration),
    /// We ended the connection, since it crossed this limit of ours.
    Dismissed(String),
}

#[derive(Clone, Debug, Default)]
pub struct Outgoing {
    pub body: Vec<u8>,
    pub http: Option<RequestHead>,
    pub write: Write,
}

/// How a line meets the pipe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Write {
    #[default]
    Whole,
    /// In several writes, one of which ends inside a character.
    Split,
    /// In one write with the next line.
    Joined,
}

#[derive(Clone, Debug)]
pub struct RequestHead {
    pub method: String,
    pub headers: Headers,
    /// Header names go out in lower case, not in Title-Case.
    pub lower_case: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResponseHead {
    pub status: u16,
    pub headers: Headers,
}

impl ResponseHead {
    /// The `Content-Type` in lower case, without parameters.
    pub fn media_type(&self) -> String {
        let value = self.headers.get("content-type").unwrap_or_default();
        value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
    }

    pub fn is_event_stream(&self) -> bool {
        self.media_type() == "text/event-stream"
    }
}

/// Header fields in order, looked up without regard to case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Headers(pub Vec<(String, String)>);

impl Headers {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.remove(name);
        self.0.push((name.to_owned(), value.into()));
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(key, _)| !key.eq_ignore_ascii_case(name));
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StreamEnd {
    /// The server ended the body.
    Finished,
    /// The connection failed, before or during the response.
    Broken(String),
    ClosedByClient,
}
