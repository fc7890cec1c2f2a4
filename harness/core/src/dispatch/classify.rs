//! Works out what, if anything, is wrong with the body of something that the client sends.

use std::rc::Rc;

use iri_string::types::UriStr;
use mcp_assay_schema::{
    Verdict,
    shapes::{self, Sender},
};
use mcp_assay_spec::Revision;
use serde_json::{Value, json};

use super::headers;
use crate::{
    event::Outgoing,
    ledger::{Catalog, Connection, Exchange, Flaw, Form, Ledger, Request},
    lookup::Lookup,
    protocol::{List, capability_of, declares, elements, header, is_request_id, meta, name_member, severity, task},
    wire::{self, Defect, Reading},
};

/// How far back a retry looks for the `input_required` result that it answers, unless its state names it.
const RETRY_REACH: usize = 256;

pub fn classify(ledger: &Ledger, connection: &Connection, mut outgoing: Outgoing, source: Option<Value>) -> Request {
    let bytes = std::mem::take(&mut outgoing.body);
    let source = source.filter(|_| !wire::may_nest_deeply(&bytes));
    let may_repeat_members = source.is_none();
    let mut reading = match source {
        Some(json) => Reading { bytes, values: vec![json], ..Reading::default() },
        None => wire::read(bytes),
    };
    outgoing.body = reading.bytes;
    let is_json = matches!(reading.defect, None | Some(Defect::NotUtf8));
    let json = reading.values.pop().filter(|_| is_json).unwrap_or_default();
    let (form, envelope_flaw) = match reading.defect {
        _ if outgoing.http.as_ref().is_some_and(|head| head.method != "POST") => (Form::Bodiless, None),
        Some(Defect::NotUtf8) => (Form::Invalid, Some(Flaw::NotUtf8)),
        Some(_) => (Form::Invalid, Some(Flaw::NotJson)),
        None => envelope(&json, connection.revision),
    };
    let client = match json.member("params").member("_meta").find(meta::CAPABILITIES) {
        Some(capabilities) if connection.revision.is_stateless() => Rc::new(capabilities.clone()),
        _ => connection.client_capabilities.clone(),
    };
    let method = json["method"].as_str().unwrap_or_default().to_owned();
    let id = json.get("id").filter(|id| form != Form::Response && is_request_id(id)).cloned();
    let mut request = Request { outgoing, json, id, method, form, flaws: Vec::new(), client, continues: None };
    let retried = retried(ledger, connection, &request);
    let resumed = request.header(header::LAST_EVENT_ID).and_then(|id| connection.events.get(id));
    request.continues = retried.map(|it| it.id).or(resumed.map(|event| event.stream));
    let body_flaw = envelope_flaw.or_else(|| match form {
        _ if reading.partial || (may_repeat_members && repeats_a_member(&request.body)) => Some(Flaw::Unheld),
        Form::Call => call_flaw(ledger, connection, &request).or_else(|| state_flaw(&request, retried)),
        Form::Notification => params_flaw(&request, connection.revision),
        _ => None,
    });
    request.flaws = headers::flaws(ledger, connection, &request);
    // A version that differs from its header is one flaw, whichever of the two is unknown.
    if !(body_flaw == Some(Flaw::UnknownVersion) && request.flaws.contains(&Flaw::WrongVersionHeader)) {
        request.flaws.splice(..0, body_flaw);
    }
    request
}

fn repeats_a_member(body: &[u8]) -> bool {
    wire::duplicate_key(body, &[]).or_else(|| wire::duplicate_key(body, &["params"])).is_some()
}

fn envelope(json: &Value, revision: Revision) -> (Form, Option<Flaw>) {
    if let Value::Array(members) = json {
        let is_bad = |member: &Value| member.is_array() || envelope(member, revision).0 == Form::Invalid;
        return match members.as_slice() {
            [] => (Form::Invalid, Some(Flaw::EmptyBatch)),
            _ if revision != Revision::V2025_03_26 => (Form::Invalid, Some(Flaw::UnsupportedBatch)),
            _ => (Form::Batch, members.iter().any(is_bad).then_some(Flaw::BadBatchMember)),
        };
    }
    let form = match (&json["method"], json.get("id")) {
        _ if json["jsonrpc"] != "2.0" => None,
        (Value::String(_), None) => Some(Form::Notification),
        (Value::String(_), Some(id)) if is_request_id(id) => Some(Form::Call),
        (Value::Null, Some(_)) if json.get("result").is_some() != json.get("error").is_some() => Some(Form::Response),
        _ => None,
    };
    match (form, json.get("params")) {
        // An array is legal JSON-RPC, so the message is still a request with an id.
        (Some(form), Some(Value::Array(_))) => (form, Some(Flaw::UnstructuredParams)),
        (Some(form), None | Some(Value::Object(_))) => (form, None),
        _ => (Form::Invalid, Some(Flaw::BadEnvelope)),
    }
}

fn params_flaw(request: &Request, revision: Revision) -> Option<Flaw> {
    let Some(method) = shapes::method(revision, Sender::Client, &request.method) else {
        return Some(Flaw::UnknownMethod);
    };
    if request.form == Form::Notification && method.result.is_some() {
        return Some(Flaw::NoId);
    }
    // The older schemas say this only of requests in general, and not of each.
    let fields = request.json.member("params").find("_meta");
    let is_bad_token = |token: &Value| request.form == Form::Call && !token.is_string() && !token.is_number();
    if fields.is_some_and(|it| !it.is_object() || it.find("progressToken").is_some_and(is_bad_token)) {
        return Some(Flaw::BadMeta);
    }
    let violations = shapes::validate_params(revision, method.shape, &request.json)?;
    let is_in_meta = violations.iter().any(|it| it.pointer.starts_with("/params/_meta"));
    (!violations.is_empty()).then_some(if is_in_meta { Flaw::BadMeta } else { Flaw::BadParams })
}

fn call_flaw(ledger: &Ledger, connection: &Connection, request: &Request) -> Option<Flaw> {
    let (revision, method, params) = (connection.revision, request.method.as_str(), &request.json["params"]);
    let id = &request.json["id"];
    if ledger.pending_with_id(connection.id, id).next().is_some() {
        return Some(Flaw::IdInUse);
    }
    let lifecycle_flaw = match (revision.is_stateless(), connection.initialize_answered, method) {
        (true, ..) => meta_flaw(&params["_meta"]),
        (false, Some(_), "initialize") => Some(Flaw::RepeatedInitialize),
        (false, None, "initialize" | "ping") | (false, Some(_), _) => None,
        (false, None, _) => Some(Flaw::BeforeInitialize),
    };
    // Completion is older than its capability.
    let needed = capability_of(method).filter(|it| *it != "completions" || revision > Revision::V2024_11_05);
    let needed = needed.filter(|_| shapes::method(revision, Sender::Client, method).is_some());
    let undeclared = ledger.capabilities(connection).zip(needed).is_some_and(|(has, needs)| !declares(has, needs));
    let has_extension = revision.is_stateless() && ledger.capabilities(connection).is_some_and(task::has_extension);
    if has_extension && task::METHODS.contains(&method) {
        let is_whole =
            params["taskId"].is_string() && (method != "tasks/update" || params["inputResponses"].is_object());
        return lifecycle_flaw.or((!is_whole).then_some(Flaw::BadParams));
    }
    lifecycle_flaw
        .or(undeclared.then_some(Flaw::UndeclaredFeature))
        .or_else(|| params_flaw(request, revision))
        .or_else(|| reference_flaw(ledger.catalog(revision), method, params))
}

fn meta_flaw(fields: &Value) -> Option<Flaw> {
    match fields.get(meta::VERSION) {
        None => Some(Flaw::NoVersionInMeta),
        Some(Value::String(version)) if !version.parse().is_ok_and(Revision::is_stateless) => {
            Some(Flaw::UnknownVersion)
        }
        _ if fields.get(meta::CAPABILITIES).is_none() => Some(Flaw::NoCapabilitiesInMeta),
        _ => fields.get(meta::LOG_LEVEL).filter(|level| severity(level).is_none()).map(|_| Flaw::BadLogLevel),
    }
}

/// Whether well-formed params refer to something that the server has not offered.
fn reference_flaw(catalog: &Catalog, method: &str, params: &Value) -> Option<Flaw> {
    let unlisted = |list, flaw| catalog.complete.contains(&list).then_some(flaw);
    let no_arguments = json!({});
    let arguments = params.get("arguments").unwrap_or(&no_arguments);
    match method {
        "initialize" => params["protocolVersion"].as_str()?.parse::<Revision>().err().map(|_| Flaw::UnknownVersion),
        "tools/call" => match catalog.tools.get(params["name"].as_str()?) {
            Some(tool) => {
                matches!(tool.input.validate(arguments), Verdict::Invalid(_)).then_some(Flaw::InvalidArguments)
            }
            None => unlisted(List::Tools, Flaw::UnknownTool),
        },
        "prompts/get" => match catalog.prompts.get(params["name"].as_str()?) {
            Some(prompt) => {
                let is_missing = |it: &Value| it["name"].as_str().is_some_and(|name| arguments.get(name).is_none());
                let mut required = elements(&prompt["arguments"]).iter().filter(|it| it["required"] == true);
                required.any(is_missing).then_some(Flaw::MissingPromptArgument)
            }
            None => unlisted(List::Prompts, Flaw::UnknownPrompt),
        },
        "resources/read" => match params["uri"].as_str()? {
            uri if catalog.may_have_resource(uri) => None,
            uri if UriStr::new(uri).is_err() => Some(Flaw::NotAUri),
            _ => unlisted(List::Resources, Flaw::UnknownResource),
        },
        "completion/complete" if params["ref"]["type"] == "ref/prompt" => unlisted(List::Prompts, Flaw::UnknownPrompt)
            .filter(|_| params["ref"]["name"].as_str().is_some_and(|name| !catalog.prompts.contains_key(name))),
        _ => List::from_method(method)
            .and(params["cursor"].as_str())
            .filter(|cursor| !catalog.cursors.contains(&(method.to_owned(), (*cursor).to_owned())))
            .map(|_| Flaw::UnknownCursor),
    }
}

/// The `input_required` result that a request answers: by its state, else by what it asks.
fn retried<'a>(ledger: &'a Ledger, connection: &Connection, request: &Request) -> Option<&'a Exchange> {
    let params = &request.json["params"];
    let name = name_member(&request.method).filter(|_| connection.revision.is_stateless())?;
    let state = params.get("requestState");
    state.or(params.get("inputResponses"))?;
    let within = |reach| ledger.exchanges().rev().take(reach).filter(|it| it.input_required().is_some());
    let state_of = |exchange: &'a Exchange| exchange.result().and_then(|result| result.get("requestState"));
    let same_call = |it: &&Exchange| it.connection == connection.id && it.params()[name] == params[name];
    let resembles = |it: &&'a Exchange| match (state_of(it).and_then(Value::as_str), state.and_then(Value::as_str)) {
        (Some(issued), Some(given)) => {
            issued.len() == given.len() || (given.len() > issued.len() / 2 && issued.starts_with(given))
        }
        (issued, given) => issued == given,
    };
    within(RETRY_REACH)
        .filter(same_call)
        .find(|it| state_of(it) == state)
        .or_else(|| state.and_then(|_| within(usize::MAX).find(|it| state_of(it) == state)))
        .or_else(|| within(RETRY_REACH).filter(same_call).find(resembles))
}

fn state_flaw(request: &Request, retried: Option<&Exchange>) -> Option<Flaw> {
    let params = &request.json["params"];
    let state = params.get("requestState")?;
    let Some(earlier) = retried else { return Some(Flaw::InventedState) };
    let same = |member| earlier.params()[member] == params[member];
    if earlier.result()?["requestState"] != *state {
        Some(Flaw::TamperedState)
    } else {
        (!["name", "uri", "arguments"].into_iter().all(same)).then_some(Flaw::MovedState)
    }
}
