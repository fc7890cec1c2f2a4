//! Adds what the revision and the transport want around a message: `_meta` and headers.

use mcp_assay_core::{
    event::{Headers, Outgoing, RequestHead, Transport, Write},
    protocol::{encode_header, header, meta, name_member, task},
};
use mcp_assay_spec::Revision;
use serde_json::{Map, Value, json};

use super::{Client, capabilities};

/// Keeps our own ids clear of the small ones that cases choose.
const FIRST_ID: u64 = 1000;

#[derive(Clone)]
pub enum Body {
    Json(Value),
    Bytes(Vec<u8>),
    /// An HTTP request with this method and no body.
    None(String),
}

#[derive(Clone)]
pub struct Draft {
    pub body: Body,
    /// These replace the usual headers; null removes one.
    pub headers: Map<String, Value>,
    pub lower_case_headers: bool,
    pub write: Write,
}

impl From<Body> for Draft {
    fn from(body: Body) -> Self {
        Self { body, headers: Map::new(), lower_case_headers: false, write: Write::Whole }
    }
}

impl Draft {
    pub fn notification(method: &str, params: Option<Value>) -> Self {
        Body::Json(Client::notification(method, params)).into()
    }

    pub fn bodiless(method: &str) -> Self {
        Body::None(method.to_owned()).into()
    }

    pub fn removed_headers(&self) -> Vec<String> {
        self.headers.iter().filter(|(_, value)| value.is_null()).map(|(name, _)| name.clone()).collect()
    }
}

pub fn initialize_params(version: &str, capabilities: Value) -> Value {
    json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": client_info()})
}

/// What every server of the revision must answer.
pub fn cheapest_method(revision: Revision) -> &'static str {
    if revision.is_stateless() { "server/discover" } else { "ping" }
}

fn client_info() -> Value {
    json!({"name": "mcp-assay", "version": env!("CARGO_PKG_VERSION")})
}

impl Client {
    pub fn notification(method: &str, params: Option<Value>) -> Value {
        let mut message = json!({"jsonrpc": "2.0", "method": method});
        if let Some(params) = params {
            message["params"] = params;
        }
        message
    }

    /// A request with an id that no other of this run has, and with `_meta` where the revision has it.
    pub fn request(&self, method: &str, mut params: Option<Value>) -> Value {
        let revision = self.revision();
        if revision.is_stateless()
            && let Value::Object(params) = params.get_or_insert_with(|| json!({}))
            && let Value::Object(fields) = params.entry("_meta").or_insert(json!({}))
        {
            fields.entry(meta::VERSION).or_insert(revision.as_str().into());
            fields.entry(meta::CAPABILITIES).or_insert(capabilities(self.profile.get(), revision));
            fields.entry(meta::CLIENT_INFO).or_insert(client_info());
        }
        let members = [
            ("jsonrpc", Some("2.0".into())),
            ("id", Some(self.fresh_id())),
            ("method", Some(method.into())),
            ("params", params),
        ];
        let mut message = Map::with_capacity(members.len());
        message.extend(members.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
        message.into()
    }

    pub fn fresh_id(&self) -> Value {
        (FIRST_ID + self.tap.hub.next_id()).into()
    }

    /// Also gives back the message, if the body was written from one.
    pub(super) fn finish(&self, draft: Draft) -> (Outgoing, Option<Value>) {
        let is_bodiless = matches!(draft.body, Body::None(_));
        let http = (self.transport != Transport::Stdio || is_bodiless).then(|| {
            let mut headers = self.usual_headers(&draft.body);
            for (name, value) in &draft.headers {
                match value {
                    Value::Null => headers.remove(name),
                    Value::String(text) => headers.set(name, text),
                    other => headers.set(name, other.to_string()),
                }
            }
            let method = if let Body::None(method) = &draft.body { method } else { "POST" };
            RequestHead { method: method.to_owned(), headers, lower_case: draft.lower_case_headers }
        });
        let (body, message) = match draft.body {
            Body::Json(message) => (serde_json::to_vec(&message).expect("a value is JSON"), Some(message)),
            Body::Bytes(bytes) => (bytes, None),
            Body::None(_) => (Vec::new(), None),
        };
        (Outgoing { body, http, write: draft.write }, message)
    }

    fn usual_headers(&self, body: &Body) -> Headers {
        let (mut headers, state) = (Headers::default(), self.tap.state());
        if let Body::None(_) = body {
            headers.set("Accept", "text/event-stream");
        } else {
            headers.set("Accept", "application/json, text/event-stream");
            headers.set("Content-Type", "application/json");
        }
        state.session.as_ref().inspect(|session| headers.set(header::SESSION, *session));
        let is_negotiated = state.initialize_answered.is_some() && state.revision >= Revision::V2025_06_18;
        if is_negotiated || state.revision.is_stateless() {
            headers.set(header::VERSION, state.revision.as_str());
        }
        match body {
            _ if !state.revision.is_stateless() => {}
            Body::Json(message) => self.mirror(message, &mut headers),
            // So that a malformed body is the request's only fault.
            Body::Bytes(_) => headers.set(header::METHOD, "server/discover"),
            Body::None(_) => {}
        }
        headers
    }

    fn mirror(&self, message: &Value, headers: &mut Headers) {
        let (method, params) = (message["method"].as_str().unwrap_or("server/discover"), &message["params"]);
        let mut mirror = |name: &str, value: &Value| encode_header(value).map(|text| headers.set(name, text));
        mirror(header::METHOD, &method.into());
        mirror(header::VERSION, &params["_meta"][meta::VERSION]);
        name_member(method)
            .or(task::METHODS.contains(&method).then_some("taskId"))
            .and_then(|member| mirror(header::NAME, &params[member]));
        let ledger = self.tap.hub.ledger();
        let tool = params["name"].as_str().filter(|_| method == "tools/call");
        for param in
            tool.and_then(|name| ledger.catalog(self.revision()).tools.get(name)).iter().flat_map(|it| &it.mirrored)
        {
            params["arguments"].pointer(&param.pointer).and_then(|value| mirror(&param.header, value));
        }
    }
}
