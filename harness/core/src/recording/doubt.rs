//! Nothing in a recording can be tried again, so whatever has an innocent explanation is left
//! unjudged.

use serde_json::Value;

use crate::{
    event::Transport,
    ledger::{Connection, Exchange, Flaw, Ledger},
    protocol::code,
};

/// Whether a flaw is the client's, and not an effect of recording.
pub fn is_certain(flaw: Flaw, connection: &Connection, is_masked: bool) -> bool {
    match flaw {
        // Without a session, another client may have used the id.
        Flaw::IdInUse => connection.transport != Transport::Http || connection.session.is_some(),
        Flaw::InvalidArguments | Flaw::WrongNameHeader | Flaw::WrongParamHeader => !is_masked,
        _ => true,
    }
}

/// The state may have been issued before the recording began, or to a look-alike call.
pub fn concerns_unknown_state(flaw: Flaw) -> bool {
    matches!(flaw, Flaw::InventedState | Flaw::TamperedState)
}

/// A real client may know of things that the recording never showed it being told.
pub fn presumes_a_listing(flaw: Flaw) -> bool {
    concerns_unknown_state(flaw)
        || matches!(flaw, Flaw::UnknownTool | Flaw::UnknownPrompt | Flaw::UnknownResource | Flaw::UnknownCursor)
}

/// An older server may answer a stateless request in its own way, taking no notice of `_meta`.
pub fn shows_the_revision(request: &Exchange, reply: &Value) -> bool {
    reply.get("result").is_some_and(|result| {
        !request.revision.is_stateless() || request.method() == "server/discover" || result.get("resultType").is_some()
    })
}

pub fn succeeded(reply: &Value) -> bool {
    reply["result"].is_object() && reply["result"]["isError"] != true
}

/// Whether the reply can be judged only as a message, and not as the answer to this request.
pub fn is_moot(ledger: &Ledger, request: &Exchange, reply: &Value, is_masked: bool) -> bool {
    let catalog = ledger.catalog(request.revision);
    let is_listed = |name: &str| match request.method() {
        "tools/call" => catalog.tools.contains_key(name),
        "prompts/get" => catalog.prompts.contains_key(name),
        _ => catalog.may_have_resource(name),
    };
    let is_unlisted = request.request.flaws.iter().any(|flaw| presumes_a_listing(*flaw))
        || request.name().is_some_and(|name| !is_listed(name));
    match request.request.flaws[..] {
        _ if is_masked && request.runs_application() => true,
        // It may be a vendor's method, or a revision newer than we know.
        [Flaw::UnknownMethod] => reply["error"]["code"] != code::METHOD_NOT_FOUND,
        [Flaw::UnknownVersion] => succeeded(reply) && request.revision.is_stateless(),
        // It may have been deleted since it was listed.
        _ if request.method() == "resources/read" => !succeeded(reply),
        _ => is_unlisted && !succeeded(reply),
    }
}

/// Whether an event stream ended unanswered because the client had ended the session.
pub fn was_called_off(ledger: &Ledger, request: &Exchange) -> bool {
    let connection = request.connection;
    request.is_streaming()
        && request.reply().is_none()
        && (ledger.connection(connection).session_deleted || ledger.pending(connection).any(|it| it.is_http("DELETE")))
}
