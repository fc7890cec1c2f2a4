//! One JSON value that the server sent.

use std::rc::Rc;

use serde_json::Value;

use super::Moment;
use crate::{event::SendId, lookup::Lookup};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Request,
    Notification,
    Response,
    /// JSON, but no attempt at a JSON-RPC message.
    Other,
}

impl Kind {
    /// What a value tries to be. The rules judge whether it succeeds.
    pub fn of(value: &Value) -> Self {
        let has = |member| value.find(member).is_some();
        let named_as_notification =
            value.member("method").as_str().is_some_and(|name| name.starts_with("notifications/"));
        if has("result") || (has("error") && (has("jsonrpc") || has("id"))) {
            Self::Response
        } else if has("method") && (has("jsonrpc") || has("id") || named_as_notification) {
            if has("id") && !named_as_notification { Self::Request } else { Self::Notification }
        } else if has("jsonrpc") && has("id") {
            Self::Response
        } else if has("jsonrpc") && has("params") {
            Self::Notification
        } else {
            Self::Other
        }
    }
}

/// How a response was matched with what the client sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    ById,
    /// By its stream or its place; its id is missing or another.
    ByPlace,
    /// Its request had been answered already.
    Repeat,
    /// Its id is unknown. It is taken for a waiting request's reply if no better one comes.
    Stray,
    /// Nothing that the client sent can account for it.
    Unsolicited,
}

#[derive(Debug)]
pub struct Message {
    pub json: Value,
    /// The frame that held it.
    pub raw: Rc<Vec<u8>>,
    /// Its share of the memory that its frame takes.
    pub footprint: usize,
    pub kind: Kind,
    pub at: Moment,
    /// The HTTP request whose response carried it.
    pub stream: Option<SendId>,
    /// What it answers or reports on. For a log or request on a shared channel this is a guess.
    pub about: Option<SendId>,
    pub pairing: Option<Pairing>,
    /// Parts of it are missing, as valid JSON that we cannot hold.
    pub partial: bool,
}

impl Message {
    /// Empty when there is none.
    pub fn method(&self) -> &str {
        self.json.member("method").as_str().unwrap_or_default()
    }

    pub fn params(&self) -> &Value {
        self.json.member("params")
    }

    pub fn result(&self) -> Option<&Value> {
        self.json.find("result").filter(|result| result.is_object())
    }

    pub fn code(&self) -> Option<i64> {
        self.json.member("error").member("code").as_i64()
    }
}
