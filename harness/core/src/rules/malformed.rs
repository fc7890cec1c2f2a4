//! Answers to input that is not a proper request, and to batches.

use super::prelude::*;

pub const RULES: &[Rule] = &[
    Rule::must("jsonrpc/unreadable-id-null", until(V2025_06_18), "jsonrpc-2.0#response_object")
        .says("When the request id cannot be read, the error response carries id null and not an invented value.")
        .how(
            "Send broken JSON; accept null although the official schema rejects it, and accept an absent id in HTTP \
             error bodies.",
        )
        .needs(need::MALFORMED)
        .on(Exchange(|input, _| {
            let absent = input.reply()?.json.get("id").is_none() && !input.has_error_status();
            all([
                no_invented_id(input),
                given(absent).and(no_invented_id(input)).and(broken("id null", "no id").at_most(Advice)),
            ])
        })),
    Rule::must("jsonrpc/unreadable-id-omitted", since(V2025_11_25), "basic/index#error-responses")
        .says("When the request id cannot be read, the error response leaves id out and does not invent one.")
        .how("Send broken JSON; null is tolerated, since JSON-RPC demands it while the MCP schema forbids it.")
        .needs(need::MALFORMED)
        .on(Exchange(|input, _| no_invented_id(input))),
    Rule::implied("jsonrpc/parse-error", ALL, "jsonrpc-2.0#error_object")
        .says("Input that is not valid JSON is answered with error -32700.")
        .how(
            "Send truncated JSON; a bare HTTP 4xx is legal, and silence on stdio is only a warning if the next \
             request is served.",
        )
        .needs(need::MALFORMED)
        .on(Exchange(|input, _| {
            given(input.is_only(Flaw::NotJson))?;
            refused_as(input, &[code::PARSE_ERROR])
        })),
    Rule::implied("jsonrpc/invalid-request", ALL, "jsonrpc-2.0#error_object")
        .says("Valid JSON that is not a valid request object is answered with error -32600.")
        .how(
            "Try a missing or wrong jsonrpc, a non-string method, an object or null id and a bare scalar; a bare \
             HTTP 4xx is legal, and reading id null as a notification gets only advice.",
        )
        .needs(need::MALFORMED)
        .on(Exchange(|input, _| {
            given(input.is_only(Flaw::BadEnvelope) && !is_bad_notification(input))?;
            let has_null_id = input.request.json.get("id").is_some_and(Value::is_null);
            // A result under an id that no request may have breaks the rule on result envelopes.
            given(input.result().is_none() || input.request.id().is_some())?;
            let has_bad_params = input.request.json.get("params").is_some_and(|params| !params.is_object());
            let codes = [code::INVALID_REQUEST, code::INVALID_PARAMS];
            refused_as(input, &codes[..1 + usize::from(has_bad_params)])
                .at_most_if(has_null_id && input.reply().is_none(), Advice)
        })),
    Rule::must("jsonrpc/method-not-found", ALL, "jsonrpc-2.0#error_object")
        .says("A request for a method the server does not have is answered with error -32601.")
        .how(
            "Send an invented method in an otherwise valid request, after the handshake or with full _meta and \
             headers; before initialize any error is legal.",
        )
        .needs(need::MALFORMED)
        .on(Exchange(|request, scene| {
            given(request.request.form == Form::Call && request.is_only(Flaw::UnknownMethod))?;
            // A server may have methods of its own, but not the ones that we make up.
            let is_invented = request.method().contains(INVENTED);
            given(is_invented || request.code() != Some(code::HEADER_MISMATCH))?;
            given(request.result().is_none() || is_invented || is_near_a_method(request.method(), scene))?;
            given(request.reply().is_some() || (!scene.revision.is_stateless() && request.status()? < 500))?;
            refused_with(request, code::METHOD_NOT_FOUND).at_most_if(!is_invented || request.reply().is_none(), Warn)
        })),
    Rule::implied("jsonrpc/invalid-params", ALL, "jsonrpc-2.0#error_object")
        .says("A known method whose params are missing or wrongly typed is answered with error -32602.")
        .how(
            "Drop or mistype a required member; -32600 is legal for non-object params or a bad _meta, and -32020 where a \
             mirrored header can no longer match. A null that is taken for an absent member gets advice.",
        )
        .needs(need::MALFORMED)
        .on(Exchange(|request, scene| {
            given(request.request.form == Form::Call && !scene.lacks_method(request))?;
            if request.is_only(Flaw::UnstructuredParams) {
                // An error under the wrong id is judged as that.
                given(request.reply().is_none_or(|reply| request.request.has_id(&reply.json["id"])))?;
                return refused_as(request, &[code::INVALID_PARAMS, code::INVALID_REQUEST, code::HEADER_MISMATCH]);
            }
            // Many parsers cannot tell a null from a member that is left out.
            let takes_null_for_none =
                request.result().is_some() && members(request.params()).any(|(_, value)| value.is_null());
            if request.is_only(Flaw::BadMeta) {
                return refused_as(request, &[code::INVALID_PARAMS, code::INVALID_REQUEST, code::HEADER_MISMATCH])
                    .about("invalid params").at_most_if(takes_null_for_none, Advice);
            }
            given(request.is_only(Flaw::BadParams) && !has_own_rule(request))?;
            refused_as(
                request,
                &[code::INVALID_PARAMS, code::HEADER_MISMATCH][..1 + usize::from(request.status().is_some())],
            )
            .about("invalid params").at_most_if(takes_null_for_none, Advice)
        })),
    Rule::implied("jsonrpc/undeclared-feature-not-found", since(V2026_07_28), "schema#MethodNotFoundError")
        .says("A method that belongs to a capability the server did not advertise is answered with -32601.")
        .how(
            "Call the list method of each undeclared feature; a success is judged by that feature's \
             capability-declared rule instead.",
        )
        .on(Exchange(|request, _| {
            given(request.is_only(Flaw::UndeclaredFeature) && request.was_refused())?;
            given(request.method() != "completion/complete")?;
            refused_with(request, code::METHOD_NOT_FOUND)
        })),
    Rule::must("jsonrpc/batch-accepted", only(V2025_03_26), "basic/index#batching")
        .says("The server processes an array of requests and notifications.")
        .how(
            "Send two pings in one array after negotiating 2025-03-26; never put initialize in it, and assert \
             nothing under other revisions.",
        )
        .needs(need::MALFORMED)
        .on(Exchange(|batch, _| {
            given(
                batch.request.form == Form::Batch && batch.request.flaws.is_empty() && batch.request.replies_due() > 0,
            )?;
            require(was_processed(batch), "a response to each request", batch.outcome())
        })),
    Rule::should("jsonrpc/batch-responses", only(V2025_03_26), "jsonrpc-2.0#batch")
        .says(
            "A batch yields one response per request and none per notification, with a -32600 entry for each \
             invalid member.",
        )
        .how("Match by id in any order; accept one array or, on an SSE stream, separate events.")
        .needs(need::MALFORMED)
        .on(Exchange(|batch, scene| {
            given(batch.request.form == Form::Batch && was_processed(batch))?;
            let (due, got) = (batch.request.replies_due(), batch.replies.len());
            let all_answered =
                batch.request.ids().all(|id| batch.replies.iter().any(|it| same_scalar(&it.json["id"], id)));
            let refusals = batch.replies.iter().filter(|it| it.code() == Some(code::INVALID_REQUEST)).count();
            all([
                require(
                    got == due && all_answered,
                    format_args!("{due} responses, one for each id"),
                    format_args!("{got}"),
                ),
                given(
                    !batch.has_event_stream()
                        && scene.everywhere().any(|it| it.stream.had_array && it.replies.len() > 1),
                )
                .and(require(
                    batch.stream.had_array,
                    "an array, as for other batches",
                    "a bare response",
                )),
                given(batch.is_only(Flaw::BadBatchMember)).and(require(
                    refusals > 0,
                    "error -32600 for the invalid member",
                    "none",
                )),
            ])
        })),
    Rule::must("jsonrpc/batch-of-notifications-silent", only(V2025_03_26), "jsonrpc-2.0#batch")
        .says("A batch with nothing but notifications gets no JSON-RPC reply, not even an empty array.")
        .how("Follow it with a fence request on stdio; on HTTP expect 202 and no body.")
        .needs(need::MALFORMED)
        .on(Exchange(|batch, scene| {
            given(batch.request.form == Form::Batch && batch.request.replies_due() == 0 && takes_batches(scene))?;
            require(batch.reply().is_none(), "no reply", batch.outcome())
        }))
        .on(Frame(|frame, scene| {
            let is_empty_array = frame.reading.values.first()?.as_array()?.is_empty();
            let batch = scene.history().rev().find(|it| it.request.json.is_array())?;
            given(is_empty_array && batch.request.form == Form::Batch)?;
            broken("no reply", "an empty array").about("a batch").citing(batch.id)
        })),
    Rule::must("jsonrpc/empty-batch-single-error", only(V2025_03_26), "jsonrpc-2.0#batch")
        .says("An empty array is answered with one error object (-32600), not with an array.")
        .how("Send []; a bare HTTP 4xx is also legal.")
        .needs(need::MALFORMED)
        .on(Exchange(|batch, scene| {
            given(batch.is_only(Flaw::EmptyBatch) && takes_batches(scene))?;
            if batch.stream.had_array {
                return broken("one error object", "an array");
            }
            refused_as(batch, &[code::INVALID_REQUEST]).at_most(Warn)
        }))
        .on(Frame(|frame, scene| {
            let is_empty_array = frame.reading.values.first()?.as_array()?.is_empty();
            let batch = scene.history().rev().find(|it| it.request.json.is_array())?;
            given(is_empty_array && batch.is_only(Flaw::EmptyBatch))?;
            broken("one error object", "an empty array").about(batch.subject()).citing(batch.id)
        })),
];

/// A bare HTTP 4xx will do as well as one of the codes, of which the first is the usual one.
fn refused_as(input: &Exchange, codes: &[i64]) -> Judgement {
    let is_bare_4xx = input.reply().is_none() && input.status().is_some_and(|status| (400..500).contains(&status));
    let is_right = is_bare_4xx || input.code().is_some_and(|code| codes.contains(&code));
    let judgement = require(is_right, format_args!("error {}", codes[0]), input.outcome());
    if input.code().is_some() { judgement.at("/error/code") } else { judgement }
}

fn no_invented_id(input: &Exchange) -> Judgement {
    given(input.request.hides_its_id() && input.code().is_some())?;
    let id = &input.reply()?.json["id"];
    // A lenient parser may find the id in text that is not JSON.
    let was_sent = || String::from_utf8_lossy(&input.request.body).contains(&format!("\"id\":{id}"));
    require(id.is_null() || was_sent(), "no id, or null", format_args!("the id {id}, which was never sent")).at("/id")
}

/// Without an id, a server may take it for a notification and say nothing.
pub fn is_bad_notification(input: &Exchange) -> bool {
    input.request.json.get("id").is_none() && input.method().starts_with("notifications/")
}

fn is_near_a_method(method: &str, scene: &Scene) -> bool {
    let plain = method.trim_matches([' ', '/']).to_ascii_lowercase();
    plain != method && scene.catalog().served.contains(&plain)
}

/// Whether a more particular rule judges this answer to invalid params.
fn has_own_rule(request: &Exchange) -> bool {
    match request.method() {
        _ if request.params().get("inputResponses").is_some() => true,
        "logging/setLevel" => request.params()["level"].is_string(),
        "completion/complete" => request.result().is_some() || request.params().get("argument").is_none(),
        "tools/call" => request.result().is_some() && request.revision >= V2025_11_25,
        "prompts/get" => request.params()["arguments"].is_object(),
        _ => false,
    }
}

fn was_processed(batch: &Exchange) -> bool {
    batch.replies.iter().any(|reply| reply.pairing == Some(Pairing::ById))
}

/// A server that takes no batches has one fault, not one for each kind of batch.
fn takes_batches(scene: &Scene) -> bool {
    scene.everywhere().any(|it| it.request.form == Form::Batch && was_processed(it))
}
