//! The JSON-RPC envelope, and the pairing of responses with requests.

use std::fmt;

use super::prelude::*;
use crate::{
    event::Write,
    protocol::{is_integer, is_request_id},
    wire::may_nest_deeply,
};

pub const RULES: &[Rule] = &[
    Rule::must("jsonrpc/result-envelope", ALL, "basic/index#result-responses")
        .says(
            "A success response is a JSON object with jsonrpc \"2.0\", a string or integer id and a result that \
             is an object.",
        )
        .how("Validate each success envelope; unknown extra members are legal, a null or array result is not.")
        .on(Message(|message, _| {
            let result = message.json.get("result").filter(|_| !message.json["error"].is_object())?;
            let id = &message.json["id"];
            all([
                version(message),
                require(result.is_object(), "an object", kind_of(result)).at("/result"),
                // A wrong id is another rule's, unless it is the echo of one that no request may have.
                given(message.pairing != Some(Pairing::Stray))
                    .and(require(is_request_id(id), "a string or integer id", kind_of(id)).at("/id")),
            ])
        })),
    Rule::must("jsonrpc/error-envelope", ALL, "basic/index#error-responses")
        .says(
            "An error response has jsonrpc \"2.0\" and an error object holding an integer code and a string \
             message.",
        )
        .how(
            "Validate each error envelope; data may be any JSON value, and a null or absent id is judged by \
             jsonrpc/unreadable-id-null and jsonrpc/unreadable-id-omitted.",
        )
        .on(Message(|message, _| {
            let error =
                message.json.get("error").filter(|_| message.kind == Kind::Response && message.result().is_none())?;
            if !error.is_object() {
                return broken("an object", kind_of(error)).at("/error");
            }
            all([
                version(message),
                require(is_integer(&error["code"]), "an integer code", kind_of(&error["code"])).at("/error/code"),
                require(error["message"].is_string(), "a string message", kind_of(&error["message"]))
                    .at("/error/message"),
            ])
        })),
    Rule::must("jsonrpc/notification-envelope", ALL, "basic/index#notifications")
        .says("A server notification has jsonrpc \"2.0\", a string method and, if it has params, an object there.")
        .how("Validate each notification; unknown or vendor methods are legal.")
        .on(Message(|message, _| given(message.kind == Kind::Notification).and_then(|()| call_envelope(message)))),
    Rule::must("jsonrpc/notification-has-no-id", ALL, "basic/index#notifications")
        .says("A notification from the server carries no id member.")
        .how("Flag any notifications/* message that has an id, even a null one.")
        .on(Message(|message, _| {
            given(message.kind == Kind::Notification)?;
            require(message.json.get("id").is_none(), "no id", "an id").at("/id")
        })),
    Rule::must("jsonrpc/request-envelope", until(V2025_11_25), "basic/index#requests")
        .says(
            "A request from the server has jsonrpc \"2.0\", a string method, object params if any, and a string \
             or integer id that is never null.",
        )
        .how("Needs a tool that samples, elicits or lists roots, or a server ping; id 0 is legal.")
        .needs(need::ASKS)
        .on(Message(|message, _| {
            let id = &message.json["id"];
            let lost_its_id =
                || ["roots/list", "sampling/createMessage", "elicitation/create", "ping"].contains(&message.method());
            given(message.kind == Kind::Request || lost_its_id())?;
            all([call_envelope(message), require(is_request_id(id), "a string or integer id", kind_of(id)).at("/id")])
        })),
    Rule::must("jsonrpc/request-id-unique", until(V2025_11_25), "basic/index#requests")
        .says("The server never reuses one of its own request ids within a session.")
        .how("Needs two server requests in one session; collisions with the client's ids are legal.")
        .needs(need::ASKS)
        .presumes(Premise::SessionState)
        .on(Message(|message, scene| {
            given(message.kind == Kind::Request && is_request_id(&message.json["id"]))?;
            // Without a session id there is no session for an id to be unique in.
            given(scene.connection.transport != Http || scene.connection.session.is_some())?;
            given(scene.copy_of(message).is_none_or(|copy| copy.about != message.about && copy.about.is_some()))?;
            let mut earlier = scene.connection.heard.iter().filter(|it| it.kind == Kind::Request).peekable();
            earlier.peek()?;
            let is_new = !earlier.any(|it| same_scalar(&it.json["id"], &message.json["id"]));
            require(is_new, "an id not used before", "the id of an earlier request").at("/id")
        })),
    Rule::must("jsonrpc/result-or-error", ALL, "jsonrpc-2.0#response_object")
        .says("A response holds exactly one of result and error.")
        .how("Test member presence, so error:null beside a result fails.")
        .on(Message(|message, _| {
            given(message.kind == Kind::Response)?;
            match (message.json.get("result"), message.json.get("error")) {
                (Some(_), Some(_)) => broken("result or error", "both").at("/error"),
                (None, None) => broken("result or error", "neither"),
                _ => held(),
            }
        })),
    Rule::must("jsonrpc/response-id-matches", ALL, "basic/index#responses")
        .says("Each result or error repeats the id of its request with the same JSON type and value.")
        .how(
            "Use ids such as 0, -1, \"\", \"1\" and 2^53-1; only errors for an unreadable id and HTTP-level \
             refusals may lack it.",
        )
        .on(Exchange(|request, scene| {
            let (own, reply) = (request.request.id()?, request.reply()?);
            let id = &reply.json["id"];
            given(!request.request.hides_its_id() && request.request.write != Write::Split)?;
            if request.request.has_id(id) {
                return held();
            }
            // An HTTP refusal may come before the body is read, unless it is about the body.
            let is_about_the_body = request.code() == Some(code::MISSING_CAPABILITY)
                || (request.code() == Some(code::HEADER_MISMATCH)
                    && [Flaw::WrongMethodHeader, Flaw::WrongNameHeader, Flaw::WrongParamHeader]
                        .into_iter()
                        .any(|it| request.is_only(it)));
            given(!(id.is_null() && request.has_error_status()) || is_about_the_body)?;
            // From 2025-11-25 on, a malformed request may count as one whose id could not be read.
            let is_excusable = id.is_null()
                && (request.has_error_status() || !request.request.is_legal())
                && scene.revision >= V2025_11_25;
            broken(format_args!("the id {own}"), format_args!("the id {id}")).at("/id").at_most_if(is_excusable, Warn)
        })),
    Rule::must("jsonrpc/request-answered", ALL, "jsonrpc-2.0#response_object")
        .says("Every well-formed request gets a response.")
        .how(
            "Wait with a generous timeout, also after bad input; order is free, and cancelled requests, open \
             listens, blocked tasks/result calls and HTTP-level refusals are exempt.",
        )
        .on(Exchange(|request, scene| {
            if request.is_only(Flaw::Unheld) && request.request.form == Form::Call {
                given(request.fate == Some(Fate::Silent) || request.was_decided())?;
                // A parser's limit on depth is another cause than its view of surrogates and repeated members.
                let subject =
                    if may_nest_deeply(&request.request.body) { "deep nesting".into() } else { request.subject() };
                return require(request.was_decided(), "a result or an error", "no reply")
                    .about(subject)
                    .at_most(Warn)
                    .once_confirmed();
            }
            given(request.request.form == Form::Call && request.request.is_legal())?;
            given(request.cancelled.is_none() && !request.is_listen() && request.request.write == Write::Whole)?;
            given(request.method() != "ping" || scene.catalog().served.contains("ping"))?;
            let judgement = require(request.reply().is_some(), "a response", request.outcome());
            let names_nothing = request.request.flaws.iter().any(|flaw| flaw.concerns_a_name());
            match request.fate? {
                Fate::Silent if request.runs_application() && !names_nothing => None,
                // Ending a stream early has milder rules of its own, while there is a handshake.
                Fate::Cut if request.has_event_stream() && !scene.revision.is_stateless() => None,
                Fate::StatusOnly => given(request.status()? >= 500).and(judgement.at_most(Warn).once_confirmed()),
                _ => judgement.once_confirmed(),
            }
        })),
    Rule::implied("jsonrpc/one-response-per-request", ALL, "jsonrpc-2.0#response_object")
        .says("The server sends no second response to a request and no response to an id it never received.")
        .how(
            "Track outstanding ids; a replay after Last-Event-ID and errors without a usable id are not \
             duplicates.",
        )
        .on(Message(|message, scene| {
            let is_resumed =
                scene.carrier(message).is_some_and(|it| it.request.continues.is_some() && it.is_http("GET"));
            let expected = "one response for each request";
            match message.pairing? {
                Pairing::Repeat => given(!is_resumed && !scene.owner(message)?.is_only(Flaw::IdInUse))
                    .and(broken(expected, "a second response")),
                Pairing::Unsolicited => given(
                    !message.json["id"].is_null() && !scene.carrier(message).is_some_and(Exchange::has_error_status),
                )
                .and(broken(expected, "a response to an id that was never sent")),
                _ => held(),
            }
            .at("/id")
        }))
        .on(Exchange(|request, _| {
            let id = Some(&request.stray.as_ref()?.json["id"]).filter(|id| !id.is_null())?;
            broken(
                "one response for each request",
                format_args!("also a response to the id {id}, which was never sent"),
            )
        })),
    Rule::must("jsonrpc/notification-not-answered", ALL, "basic/index#notifications")
        .says("The server never sends a JSON-RPC response to a notification, known or unknown.")
        .how(
            "Send an unknown notification, then a request as a fence; on HTTP an error status with an id-less \
             error body is legal.",
        )
        .on(Exchange(|notice, _| {
            given(notice.request.form == Form::Notification)?;
            // MCP calls it an invalid request, which may be refused.
            given(!(notice.is_only(Flaw::NoId) && notice.code() == Some(code::INVALID_REQUEST)))?;
            let refused_by_status =
                notice.has_error_status() && notice.reply().is_none_or(|it| it.json["id"].is_null());
            require(notice.reply().is_none() || refused_by_status, "no response", notice.outcome())
                .at_most_if(!notice.request.is_legal(), Warn)
        })),
    Rule::must("jsonrpc/no-server-requests", since(V2026_07_28), "basic/patterns/index")
        .says(
            "The server sends no JSON-RPC request on any stream and asks for sampling, elicitation or roots only \
             through input_required results.",
        )
        .how(
            "Flag any message with both method and id, ping included; legacy sessions of a dual-era server are \
             exempt.",
        )
        .on(Message(|message, _| {
            require(message.kind != Kind::Request, "an input_required result, or nothing", "a request").at("/method")
        })),
    Rule::must("jsonrpc/result-type-present", since(V2026_07_28), "basic/index#result-responses")
        .says("Every result, empty ones included, has a string resultType.")
        .how(
            "Every result is checked, and the schema rules leave this fault to this one; the client-side \
             default does not excuse the server.",
        )
        .on(Message(|message, scene| {
            let kind = &stateless_result(message, scene)?["resultType"];
            require(kind.is_string(), "a string resultType", kind_of(kind)).at("/result/resultType")
        })),
    Rule::must("jsonrpc/result-type-known", since(V2026_07_28), "basic/index#resulttype")
        .says(
            "resultType is \"complete\", \"input_required\" or a value defined by an extension advertised in the \
             capabilities.",
        )
        .how("Compare with the negotiated extensions.")
        .on(Message(|message, scene| {
            let kind = stateless_result(message, scene)?["resultType"].as_str()?;
            let is_core = ["complete", "input_required"].contains(&kind);
            let extensions = &scene.ledger.capabilities(scene.connection).unwrap_or(&Value::Null)["extensions"];
            let may_define_it = |id: &str| match id.strip_prefix("io.modelcontextprotocol/") {
                Some("tasks") => kind == "task",
                Some("ui") => false,
                _ => scene.owner(message).is_some_and(|it| it.request.client["extensions"].get(id).is_some()),
            };
            given(is_core || !members(extensions).any(|(id, _)| may_define_it(id)))?;
            require(is_core, r#""complete" or "input_required""#, format_args!("{kind:?}")).at("/result/resultType")
        })),
];

/// Whether even a server of both eras has to take a request for a stateless one.
pub fn is_plainly_stateless(request: &Exchange) -> bool {
    request.request.form == Form::Call
        && request.meta(meta::VERSION).is_some_and(|version| version == request.revision.as_str())
        && !request.request.flaws.iter().any(|flaw| flaw.concerns_headers())
}

pub fn stateless_result<'a>(message: &'a Message, scene: &Scene) -> Option<&'a Value> {
    let request = scene.owner(message).filter(|_| message.pairing != Some(Pairing::Stray))?;
    message.result().filter(|_| is_plainly_stateless(request))
}

fn version(message: &Message) -> Judgement {
    let version = &message.json["jsonrpc"];
    require(version == "2.0", r#"jsonrpc "2.0""#, kind_of(version)).at("/jsonrpc")
}

fn call_envelope(message: &Message) -> Judgement {
    let (method, params) = (&message.json["method"], message.json.get("params"));
    all([
        version(message),
        require(method.is_string(), "a string method", kind_of(method)).at("/method"),
        params.and_then(|params| require(params.is_object(), "an object, or no params", kind_of(params)).at("/params")),
    ])
}

/// A value in a few words.
pub fn kind_of(value: &Value) -> impl fmt::Display {
    fmt::from_fn(move |f| match value {
        Value::Null => f.write_str("null, or no such member"),
        Value::Array(_) => f.write_str("an array"),
        Value::Object(_) => f.write_str("an object"),
        scalar => write!(f, "{scalar}"),
    })
}
