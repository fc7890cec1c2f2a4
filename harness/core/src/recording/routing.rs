//! Works out to which connection a recorded message belongs.

use mcp_assay_spec::Revision;
use serde_json::Value;

use super::entry::HttpRequest;
use crate::{
    event::{ConnectionId, Headers, Transport},
    ledger::{Connection, Ledger},
    protocol::{header, meta},
};

/// An open connection, and what tells its client from others.
pub struct OpenConnection {
    pub id: ConnectionId,
    /// The `User-Agent`.
    pub agent: String,
}

pub enum Route {
    Known(ConnectionId),
    New(Transport, Revision),
    /// It belongs to a session that began before the recording did.
    Unknown,
}

/// The era that a message declares, if it does.
fn declared_revision(message: &Value) -> Option<Revision> {
    let params = &message["params"];
    let parsed = |version: &Value| version.as_str()?.parse::<Revision>().ok();
    if message["method"] == "initialize" {
        let offered = parsed(&params["protocolVersion"]).filter(|it| !it.is_stateless());
        return offered.or(Some(Revision::NEWEST_HANDSHAKE));
    }
    let version = params["_meta"].get(meta::VERSION);
    let is_stateless = version.is_some() || message["method"] == "server/discover";
    is_stateless.then(|| version.and_then(parsed).filter(|it| it.is_stateless()).unwrap_or(Revision::NEWEST))
}

/// A client may probe for the stateless era and then fall back, so one process can have a
/// connection of each era. `connections` has the latest last.
pub fn on_stdio(ledger: &Ledger, connections: &[OpenConnection], message: &Value) -> Route {
    let mut open = connections.iter().rev().map(|own| ledger.connection(own.id));
    let declared = declared_revision(message);
    let known = open.find(|it| declared.is_none_or(|revision| revision.is_stateless() == it.revision.is_stateless()));
    let revision = declared.unwrap_or(Revision::NEWEST_HANDSHAKE);
    known.map_or(Route::New(Transport::Stdio, revision), |it| Route::Known(it.id))
}

pub fn on_http(
    ledger: &Ledger,
    connections: &[OpenConnection],
    request: &HttpRequest,
    headers: &Headers,
    message: &Value,
) -> Route {
    let latest = |fits: &dyn Fn(&OpenConnection, &Connection) -> bool| {
        connections.iter().rev().find(|own| fits(own, ledger.connection(own.id))).map(|own| Route::Known(own.id))
    };
    let agent = headers.get("user-agent").unwrap_or_default();
    let version = headers.get(header::VERSION).and_then(|it| it.parse::<Revision>().ok());
    // An endpoint may be relative, so its query is what identifies it.
    let is_endpoint = |uri: &str| request.path.ends_with(uri.rsplit('/').next().unwrap_or(uri));
    let by_endpoint = latest(&|_, it| request.method == "POST" && it.endpoint.as_deref().is_some_and(is_endpoint));
    if let Some(route) = by_endpoint {
        return route;
    }
    if let Some(session) = headers.get(header::SESSION).filter(|_| message["method"] != "initialize") {
        return latest(&|_, it| it.session.as_deref() == Some(session)).unwrap_or(Route::Unknown);
    }
    match declared_revision(message).or(version.filter(|it| it.is_stateless())) {
        Some(revision) if revision.is_stateless() => latest(&|own, it| own.agent == agent && it.revision == revision)
            .unwrap_or(Route::New(Transport::Http, revision)),
        Some(revision) => Route::New(Transport::Http, revision),
        None => {
            let sessionless = latest(&|own, it| {
                let may_lack_session = it.session.is_none() || (request.method == "POST" && !it.session_deleted);
                let is_ready = it.transport == Transport::Http && it.initialize_answered.is_some();
                is_ready && may_lack_session && own.agent == agent && version.is_none_or(|named| named == it.revision)
            });
            let opens_sse = request.method == "GET" && headers.get(header::LAST_EVENT_ID).is_none();
            sessionless.unwrap_or(if opens_sse {
                Route::New(Transport::Sse, Revision::V2024_11_05)
            } else {
                Route::Unknown
            })
        }
    }
}
