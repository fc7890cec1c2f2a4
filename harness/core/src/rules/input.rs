//! Asking the client for input, whatever its kind: capabilities, timeouts, cancellation and roots.

use super::{prelude::*, resources::shows_canary};
use crate::protocol::GONE_ROOT;

const CANCELLED: &str = "notifications/cancelled";

pub const RULES: &[Rule] = &[
    Rule::must(
        "lifecycle/client-capabilities-respected",
        between(V2025_06_18, V2025_11_25),
        "basic/lifecycle#operation",
    )
    .says(
        "The server sends sampling, roots or elicitation requests only to a client that declared that \
             capability.",
    )
    .how(
        "Needs a tool that asks for input, called with empty capabilities; any error or a degraded result is \
             legal.",
    )
    .needs(need::ASKS)
    .on(Part(capability_is_declared)),
    Rule::should("lifecycle/client-capabilities-respected-early", until(V2025_03_26), "basic/lifecycle#operation")
        .says(
            "The server sends sampling or roots requests only to a client that declared that capability (a \
             recommendation in the first two revisions).",
        )
        .how("Needs a tool that samples or lists roots, called with empty capabilities; ping needs no capability.")
        .needs(need::ASKS)
        .on(Part(capability_is_declared)),
    Rule::must(
        "mrtr/declared-capabilities-only",
        since(V2026_07_28),
        "basic/patterns/mrtr#server-requirements-basic-workflow",
    )
    .says("inputRequests holds only kinds of request that the client declared in this request's capabilities.")
    .how(
        "Needs a tool that asks for input, called with and then without the capability; -32021 or a complete \
             result is legal.",
    )
    .needs(need::ASKS)
    .on(Part(|part, scene| given(!part.pointer.is_empty()).and(capability_is_declared(part, scene)))),
    Rule::must("meta/missing-capability-rejected", since(V2026_07_28), "basic/index#meta")
        .says("A request that cannot be served without an undeclared client capability fails with -32021.")
        .how(
            "Needs a tool that depends on sampling, elicitation or roots, called with empty capabilities; \
             completing without the capability is legal.",
        )
        .needs(need::ASKS)
        .on(Exchange(|request, scene| {
            given(
                request.is_sound()
                    && request.runs_application()
                    && request.request.continues.is_none()
                    && request.input_required().is_none(),
            )?;
            if request.code() == Some(code::MISSING_CAPABILITY) {
                return all([held(), names_what_is_missing(request, scene)]);
            }
            given(members(&request.request.client).next().is_none())?;
            let asking = scene.twins(request).find(|it| {
                it.input_required().is_some_and(|result| members(&result["inputRequests"]).next().is_some())
            })?;
            given(request.was_decided())?;
            require(request.succeeded(), "error -32021, or a result without the input", request.outcome())
                .citing(asking.id)
                .at_most_if(request.is_tool_error(), Warn)
        })),
    Rule::should("lifecycle/timeout-sends-cancel", between(V2025_03_26, V2025_11_25), "basic/lifecycle#timeouts")
        .says(
            "When one of its requests times out, the server sends notifications/cancelled for it and stops \
             waiting.",
        )
        .how(
            "Needs a tool that asks for input with a short known timeout; judge only after the server has visibly \
             given up.",
        )
        .needs(need::ASKS)
        .on(Closing(|scene| {
            all(scene
                .history()
                .filter(|it| it.runs_application() && it.cancelled.is_none() && it.inputs.is_empty())
                .map(|call| {
                    let ask = call
                        .related
                        .iter()
                        .find(|it| it.kind == Kind::Request && !["ping", "roots/list"].contains(&it.method()))?;
                    given(call.reply()?.at.since(ask.at) > IN_FLIGHT)?;
                    given(scene.connection.remembers_since(ask.at))?;
                    given(scene.answer_to(ask).is_none_or(|answer| Some(answer.sent) > call.settled))?;
                    // On a shared channel the request may be another call's, so any cancellation of that time will do.
                    let gave_up = call.reply()?.at;
                    let is_timely = |it: &Message| it.at > ask.at && it.at.since(gave_up) < IN_FLIGHT;
                    require(
                        cancellation_of(ask, scene).is_some() || scene.connection.heard(CANCELLED).any(is_timely),
                        "notifications/cancelled for the request that it gave up on",
                        "none",
                    )
                    .citing(call.id)
                }))
        })),
    Rule::must(
        "cancellation/own-requests-only",
        until(V2025_11_25),
        "basic/utilities/cancellation#behavior-requirements",
    )
    .says(
        "A cancellation from the server has a requestId naming one of its own requests that it believes is \
             still running.",
    )
    .how("Needs a server request left unanswered; crossing with the client's response is legal.")
    .needs(need::ASKS)
    .on(Message(|notice, scene| {
        let id = notice.params().get("requestId").filter(|_| notice.method() == CANCELLED)?;
        let is_own =
            scene.connection.heard.iter().any(|it| it.kind == Kind::Request && same_scalar(&it.json["id"], id));
        given(is_own || !scene.connection.has_forgotten)?;
        require(is_own, "the id of one of the server's own requests", id).at("/params/requestId")
    })),
    Rule::should(
        "cancellation/late-response-ignored",
        until(V2025_11_25),
        "basic/utilities/cancellation#behavior-requirements",
    )
    .says("The server disregards a response to a request it has cancelled.")
    .how("Needs a server request that gets cancelled; answer it anyway and check that the session still works.")
    .needs(need::ASKS)
    .on(Survives(|answer, scene| {
        let id = &answer.request.json["id"];
        answer.request.form == Form::Response
            && scene.connection.heard(CANCELLED).any(|it| it.at < answer.sent && it.params()["requestId"] == *id)
    })),
    Rule::should("roots/list-changed-handled", until(V2025_11_25), "client/roots#implementation-guidelines")
        .says("The server copes with notifications/roots/list_changed.")
        .how(
            "Declare roots.listChanged, send it and check that the server still serves; asking for the roots \
             again is optional.",
        )
        .on(Survives(|notice, _| notice.method() == "notifications/roots/list_changed")),
    Rule::should("roots/unavailable-handled", ALL, "client/roots#security-considerations")
        .says("The server copes with roots that are no longer available.")
        .how(
            "Needs a server that asks for roots; offer a deleted folder or an empty list, and any orderly outcome \
             passes.",
        )
        .needs(need::ASKS)
        .on(Survives(|exchange, _| {
            let is_gone = |root: &Value| root["uri"].as_str().is_some_and(|uri| uri.ends_with(GONE_ROOT));
            answers(exchange).any(|answer| answer["roots"].as_array().is_some_and(|roots| roots.iter().all(is_gone)))
        })),
    Rule::should("roots/boundaries-respected", ALL, "client/roots#security-considerations")
        .says("The server checks paths against the client's roots and works only inside them.")
        .how("Needs a file tool that uses roots and a canary the tester placed outside them; any refusal passes.")
        .needs(need::ASKS)
        .on(Exchange(|call, _| {
            given(call.method() == "tools/call" && call.inputs.iter().any(|it| it.answer["roots"].is_array()))?;
            given(
                members(&call.params()["arguments"])
                    .any(|(_, it)| it.as_str().is_some_and(|path| path.contains("canary"))),
            )?;
            require(!shows_canary(call), "a refusal of a path outside the roots", "the contents of that file")
        })),
];

/// The client's results that an exchange carries: as a response, or as a retry's `inputResponses`.
pub fn answers(exchange: &Exchange) -> impl Iterator<Item = &Value> {
    let own = exchange.request.json.get("result").filter(|_| exchange.request.form == Form::Response);
    own.into_iter().chain(exchange.inputs.iter().map(|input| &input.answer))
}

/// Whether the client has answered a request from the server, or the server has cancelled it.
pub fn is_over(ask: &Message, scene: &Scene) -> bool {
    scene.answer_to(ask).is_some()
        || cancellation_of(ask, scene).is_some()
        || scene.owner(ask).is_some_and(|it| it.fate.is_some() || it.cancelled.is_some())
}

fn cancellation_of<'a>(ask: &Message, scene: &Scene<'a>) -> Option<&'a Message> {
    // A cancellation that names the wrong request is one fault, not two.
    scene
        .connection
        .heard(CANCELLED)
        .find(|it| it.at > ask.at && (it.params()["requestId"] == ask.json["id"] || it.about == ask.about))
}

/// The contents of a result, as text in lower case.
pub fn said(call: &Exchange) -> String {
    let payload =
        call.result().and_then(|result| ["content", "messages", "contents"].iter().find_map(|key| result.get(key)));
    payload.map(|payload| payload.to_string().to_ascii_lowercase()).unwrap_or_default()
}

/// Whether a call succeeded without a word about the bad answer that it was given.
pub fn shrugged_off(call: &Exchange, scene: &Scene) -> bool {
    let words = [
        "invalid",
        "missing",
        "required",
        "error",
        "fail",
        "could not",
        "couldn't",
        "cannot",
        "unable",
        "declin",
        "cancel",
        "malformed",
        "unexpected",
        "no ",
        "not ",
    ];
    if !call.succeeded() {
        return false;
    }
    let text = said(call);
    let got_no_input =
        |it: &Exchange| it.inputs.iter().all(|input| input.answer.is_null() || input.answer["action"] == "decline");
    // Going on as if there had been no answer is a way of refusing it.
    let falls_back = || scene.twins(call).any(|it| it.succeeded() && got_no_input(it) && said(it) == text);
    !words.iter().any(|word| text.contains(word)) && !falls_back()
}

fn capability_is_declared(part: &Part, scene: &Scene) -> Judgement {
    let (capability, _) = part.as_role(Role::Ask)?["method"].as_str()?.split_once('/')?;
    given(["sampling", "roots", "elicitation"].contains(&capability))?;
    // Where the revision has no such feature, or the handshake has not begun, other rules apply.
    given(capability != "elicitation" || scene.revision >= V2025_06_18)?;
    given(scene.revision.is_stateless() || scene.connection.initialize_sent.is_some())?;
    require(
        declares(part.client(scene), capability),
        format_args!("no such request, since the client did not declare {capability}"),
        &part.value["method"],
    )
    .at("/method")
}

/// A -32021 error must name a capability that the same call has been seen to use.
fn names_what_is_missing(refusal: &Exchange, scene: &Scene) -> Judgement {
    let named = refusal.error()?["data"]["requiredCapabilities"].as_object()?;
    let asks = scene.twins(refusal).filter_map(Exchange::input_required).flat_map(|it| members(&it["inputRequests"]));
    let used: Vec<_> = asks.filter_map(|(_, ask)| ask["method"].as_str()?.split('/').next()).collect();
    let lacking = used.iter().find(|name| refusal.request.client.get(name).is_none())?;
    let fits = named.keys().any(|name| name == "extensions" || used.contains(&name.as_str()));
    require(fits, format_args!("{lacking}, which the call asks for"), "other capabilities, or none")
        .at("/error/data/requiredCapabilities")
        .at_most(Warn)
}
