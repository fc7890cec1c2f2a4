//! Works out what, if anything, is wrong with the headers of a request.

use serde_json::Value;

use crate::{
    event::Transport,
    ledger::{Connection, Flaw, Form, Ledger, Request},
    protocol::{decode_header, encode_header, header, meta, name_member, task},
};
use mcp_assay_spec::Revision;

pub fn flaws(ledger: &Ledger, connection: &Connection, request: &Request) -> Vec<Flaw> {
    if request.http.is_none() {
        return Vec::new();
    }
    let mut flaws = Vec::from_iter(origin_flaw(request));
    if connection.transport != Transport::Http {
        return flaws;
    }
    let accept = request.header("Accept").unwrap_or_default();
    if request.form != Form::Bodiless && !(accept.contains("application/json") && accept.contains("text/event-stream"))
    {
        flaws.push(Flaw::NarrowAccept);
    }
    if !connection.revision.is_stateless() {
        flaws.extend(session_flaw(connection, request));
        flaws.extend(negotiated_version_flaw(connection, request));
    } else if request.form == Form::Call {
        flaws.extend(mirror_flaws(ledger, connection, request));
    }
    flaws
}

/// Which origins are foreign is the server's to say, but none trusts a name that cannot exist.
/// `null` is what any page can send, from a sandboxed frame.
fn origin_flaw(request: &Request) -> Option<Flaw> {
    let origin = request.header("Origin")?;
    let host = || origin.split_once("://")?.1.split(':').next();
    (origin == "null" || host()?.ends_with(".invalid")).then_some(Flaw::ForeignOrigin)
}

fn session_flaw(connection: &Connection, request: &Request) -> Option<Flaw> {
    let issued = connection.session.as_deref()?;
    match request.header(header::SESSION) {
        None if request.method == "initialize" => None,
        None => Some(Flaw::NoSession),
        Some(given) if given != issued => Some(Flaw::UnknownSession),
        Some(_) => connection.session_deleted.then_some(Flaw::EndedSession),
    }
}

fn negotiated_version_flaw(connection: &Connection, request: &Request) -> Option<Flaw> {
    connection.initialize_answered.filter(|_| connection.revision >= Revision::V2025_06_18)?;
    match request.header(header::VERSION) {
        None => Some(Flaw::NoVersionHeader),
        Some(version) => (version != connection.revision.as_str()).then_some(Flaw::WrongVersionHeader),
    }
}

fn mirror_flaws(ledger: &Ledger, connection: &Connection, request: &Request) -> Vec<Flaw> {
    let params = &request.json["params"];
    let compare = |name: &str, value: &Value, [missing, wrong, illegal]: [Flaw; 3]| {
        encode_header(value)?;
        let Some(given) = request.header(name) else { return Some(missing) };
        let Some(given) = decode_header(given) else { return Some(illegal) };
        let agrees = match value {
            Value::String(text) => given == *text,
            Value::Number(number) => given.parse().ok() == number.as_f64(),
            other => given.parse().ok() == other.as_bool(),
        };
        (!agrees).then_some(wrong)
    };
    let version = [Flaw::NoVersionHeader, Flaw::WrongVersionHeader, Flaw::WrongVersionHeader];
    let method = [Flaw::NoMethodHeader, Flaw::WrongMethodHeader, Flaw::WrongMethodHeader];
    let name = [Flaw::NoNameHeader, Flaw::WrongNameHeader, Flaw::IllegalNameHeader];
    let param = [Flaw::NoParamHeader, Flaw::WrongParamHeader, Flaw::IllegalParamHeader];
    let tool = params["name"].as_str().filter(|_| request.method == "tools/call");
    let tool = tool.and_then(|name| ledger.catalog(connection.revision).tools.get(name));
    let mirrored = tool.into_iter().flat_map(|tool| &tool.mirrored);
    [
        compare(header::VERSION, &params["_meta"][meta::VERSION], version),
        compare(header::METHOD, &request.json["method"], method),
        task::METHODS
            .contains(&&*request.method)
            .then(|| compare(header::NAME, &params["taskId"], [Flaw::WrongTaskHeader; 3]))
            .flatten(),
        name_member(&request.method).and_then(|member| compare(header::NAME, &params[member], name)),
    ]
    .into_iter()
    .chain(mirrored.map(|it| compare(&it.header, params["arguments"].pointer(&it.pointer)?, param)))
    .flatten()
    .collect()
}
