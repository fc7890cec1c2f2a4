//! Multi round-trip requests: `input_required` results and their retries.

use super::{
    input::{said, shrugged_off},
    prelude::*,
};
use crate::wire::duplicate_key;

/// The same questions this many times over, each time answered, is a loop.
const ROUNDS_IN_A_LOOP: usize = 3;

pub const RULES: &[Rule] = &[
    Rule::must("mrtr/supported-methods-only", since(V2026_07_28), "basic/patterns/mrtr#supported-requests")
        .says("Only tools/call, prompts/get and resources/read may return resultType \"input_required\".")
        .how("Check all other results; a task whose status is input_required is a different thing.")
        .on(Exchange(|request, _| {
            given(!request.runs_application() && request.result().is_some())?;
            require(request.input_required().is_none(), "a complete result", "input_required").at("/result/resultType")
        })),
    Rule::must("mrtr/requests-or-state", since(V2026_07_28), "basic/patterns/mrtr#server-requirements-basic-workflow")
        .says("An input_required result has inputRequests, requestState or both.")
        .how("Needs a tool that asks for input; state alone is legal.")
        .needs(need::ASKS)
        .on(Exchange(|request, _| {
            let result = request.input_required().filter(|_| request.runs_application())?;
            require(
                result.get("inputRequests").or(result.get("requestState")).is_some(),
                "inputRequests or requestState",
                "neither",
            )
            .at("/result")
        })),
    Rule::must("mrtr/keys-unique", since(V2026_07_28), "basic/patterns/mrtr#server-requirements-basic-workflow")
        .says("The keys of inputRequests are unique within the request.")
        .how(
            "Needs a tool that asks for several inputs; look for duplicate keys in the raw JSON, and asking again \
             under the same key is legal.",
        )
        .needs(need::ASKS)
        .on(Exchange(|request, _| {
            request.input_required()?.get("inputRequests")?;
            let repeat = duplicate_key(&request.reply()?.raw, &["result", "inputRequests"]);
            require(
                repeat.is_none(),
                "each key once",
                format_args!("{:?} twice", repeat.as_deref().unwrap_or_default()),
            )
            .at("/result/inputRequests")
        })),
    Rule::must("mrtr/state-untrusted", since(V2026_07_28), "basic/patterns/mrtr#server-requirements-basic-workflow")
        .says("The server treats an incoming requestState as hostile input.")
        .how(
            "Attach garbage state to a harmless call; ignoring it, any error or a new input request pass, a crash \
             or hang does not.",
        )
        .needs(need::CALL)
        .on(Survives(|request, _| request.is_only(Flaw::InventedState) || request.is_only(Flaw::TamperedState))),
    Rule::must("mrtr/no-retry-assumed", since(V2026_07_28), "basic/patterns/mrtr#server-requirements-basic-workflow")
        .says("The server does not depend on the client supplying the input or retrying.")
        .how("Needs a tool that asks for input; abandon the exchange and check that new calls still work.")
        .needs(need::ASKS)
        .presumes(Premise::Experiment)
        .on(Survives(|request, scene| request.input_required().is_some() && is_abandoned(request, scene)))
        .on(Exchange(|request, scene| {
            given(request.is_sound() && request.runs_application() && request.request.continues.is_none())?;
            given(request.code().is_some() || request.is_tool_error())?;
            let earlier = scene
                .twins(request)
                .find(|it| it.connection == request.connection && it.request.continues.is_none())?;
            given(
                earlier.request.client == request.request.client
                    && earlier.input_required().is_some()
                    && is_abandoned(earlier, scene),
            )?;
            broken("a new call works after one was abandoned", request.outcome()).citing(earlier.id)
        })),
    Rule::implied("mrtr/retry-proceeds", since(V2026_07_28), "basic/patterns/mrtr#basic-workflow")
        .says(
            "A retry with a new id, the requested inputResponses and the unchanged requestState moves the \
             operation forward.",
        )
        .how("Needs a tool that asks for input; further rounds are legal, so cap them.")
        .needs(need::ASKS)
        .on(Exchange(|retry, scene| {
            given(is_faithful(retry, scene) && retry.was_decided() && !has_extra_response(retry))?;
            let repeats = |it: &&Exchange| is_faithful(it, scene) && asks_again(it, scene);
            let rounds = std::iter::successors(Some(retry), |it| scene.predecessor(it)).take_while(repeats).count();
            if rounds >= ROUNDS_IN_A_LOOP {
                return broken(
                    "progress, since every question was answered",
                    format_args!("the same questions {rounds} times over"),
                );
            }
            given(rounds == 0 && retry.code() != Some(code::MISSING_CAPABILITY))?;
            served(retry)
        })),
    Rule::should("mrtr/extra-responses-ignored", since(V2026_07_28), "basic/patterns/mrtr#error-handling")
        .says("Entries in inputResponses that the server did not ask for are ignored.")
        .how("Needs a tool that asks for input; add a well-formed extra entry to a correct retry.")
        .needs(need::ASKS)
        .on(Exchange(|retry, scene| {
            given(is_faithful(retry, scene) && has_extra_response(retry) && retry.was_decided())?;
            let went_on = |it: &Exchange| it.result().is_some() && !it.is_tool_error() && !asks_again(it, scene);
            given(scene.controls(retry).any(|it| is_faithful(it, scene) && !has_extra_response(it) && it.succeeded()))?;
            require(went_on(retry), "the same as without the extra entry", retry.outcome())
        })),
    Rule::should("mrtr/missing-input-asked-again", since(V2026_07_28), "basic/patterns/mrtr#error-handling")
        .says(
            "If needed input is missing from a retry, the server asks again with input_required and does not \
             fail.",
        )
        .how("Needs a tool that asks for input; completing is legal if that input was not needed.")
        .needs(need::ASKS)
        .presumes(Premise::Experiment)
        .on(Exchange(|retry, scene| {
            given(retry.is_sound() && retry.was_decided() && retry.inputs.iter().any(|input| input.answer.is_null()))?;
            given(scene.controls(retry).any(Exchange::succeeded))?;
            require(retry.result().is_some() && !retry.is_tool_error(), "input_required again", retry.outcome())
        })),
    Rule::should("mrtr/malformed-retry-error", since(V2026_07_28), "basic/patterns/mrtr#error-handling")
        .says("A retry that is malformed at protocol level gets a JSON-RPC error.")
        .how(
            "Needs a tool that asks for input; send inputResponses as a string or array, and no particular code \
             is required.",
        )
        .needs(need::ASKS)
        .on(Exchange(|retry, _| {
            given(!retry.params().get("inputResponses")?.is_object() && retry.was_decided())?;
            require(retry.was_refused(), "a JSON-RPC error", retry.outcome())
        })),
    Rule::should("mrtr/responses-validated", since(V2026_07_28), "basic/patterns/mrtr#error-handling")
        .says("The server checks that inputResponses is well-formed and usable.")
        .how(
            "Needs a tool that asks for input; answer with a wrongly shaped entry and accept an error or a new \
             input request.",
        )
        .needs(need::ASKS)
        .on(Exchange(|retry, scene| {
            given(
                retry.is_only(Flaw::BadParams) && retry.params()["inputResponses"].is_object() && retry.was_decided(),
            )?;
            given(retry.inputs.iter().any(|input| input.ask["method"] != "sampling/createMessage"))?;
            require(!shrugged_off(retry, scene), "an error, or input_required again", "the malformed answer was used")
        })),
    Rule::must(
        "mrtr/tampered-state-rejected",
        since(V2026_07_28),
        "basic/patterns/mrtr#server-requirements-basic-workflow",
    )
    .says(
        "requestState that affects authorization, access or business logic is integrity-protected and refused \
             when altered.",
    )
    .how(
        "One character of the state is changed; an error, isError or a restart passes. Whether a state \
             matters cannot be seen, so accepting it gets a warning if the state looks signed or the result \
             changes, and advice otherwise.",
    )
    .needs(need::ASKS)
    .on(Exchange(|retry, scene| {
        given(retry.is_only(Flaw::TamperedState) && retry.was_decided())?;
        let faithful = scene.twins(retry).find(|it| is_faithful(it, scene) && it.succeeded())?;
        let changes_the_result = said(retry) != said(faithful);
        let is_known_to_matter = retry.name() == Some(super::interop::TAMPERED_STATE_TOOL);
        let was_accepted = retry.succeeded() && (!changes_the_result || shrugged_off(retry, scene));
        require(!was_accepted, "a refusal of the altered state", "it was accepted")
            .at_most_if(!is_known_to_matter, Warn)
            .at_most_if(
                !is_known_to_matter
                    && !changes_the_result
                    && !looks_protected(retry.params()["requestState"].as_str()?),
                Advice,
            )
    })),
    Rule::should(
        "mrtr/state-bound-to-request",
        since(V2026_07_28),
        "basic/patterns/mrtr#server-requirements-basic-workflow",
    )
    .says("requestState is refused on a request with another method or other significant parameters.")
    .how("Needs a tool that issues state; replay it with other arguments, and accept any refusal or a restart.")
    .needs(need::ASKS)
    .on(Exchange(|retry, scene| {
        given(retry.is_only(Flaw::MovedState) && retry.was_decided())?;
        // Only a server that checks its state at all can be seen to check too little.
        let is_check = |it: &Exchange| {
            it.is_only(Flaw::TamperedState) && it.name() == retry.name() && (it.was_refused() || it.is_tool_error())
        };
        given(scene.everywhere().any(is_check))?;
        require(!retry.succeeded(), "a refusal, or a restart", "the state was accepted with other arguments")
            .citing(scene.predecessor(retry)?.id)
    })),
];

fn is_abandoned(request: &Exchange, scene: &Scene) -> bool {
    !scene.everywhere().rev().take_while(|it| it.id > request.id).any(|it| it.request.continues == Some(request.id))
}

/// A retry on the same connection that gives a usable answer to every question.
fn is_faithful(retry: &Exchange, scene: &Scene) -> bool {
    let is_usable = |input: &crate::ledger::Input| {
        input.answer.is_object()
            && input.answer.get("action").is_none_or(|action| action == "accept")
            && input.answer["roots"].as_array().is_none_or(|roots| !roots.is_empty())
            && !super::elicitation::breaks_the_form(input)
    };
    retry.is_sound()
        && scene.predecessor(retry).is_some_and(|it| it.connection == retry.connection)
        && retry.inputs.iter().all(is_usable)
}

fn has_extra_response(retry: &Exchange) -> bool {
    members(&retry.params()["inputResponses"]).count() > retry.inputs.len()
}

fn asks_again(retry: &Exchange, scene: &Scene) -> bool {
    let questions = |it: &'_ Exchange| it.input_required().and_then(|result| result.get("inputRequests")).cloned();
    // A URL elicitation waits for something out of band, which we never do.
    let is_out_of_band = retry.inputs.iter().any(|input| input.ask["params"]["mode"] == "url");
    !is_out_of_band && questions(retry).is_some() && scene.predecessor(retry).and_then(questions) == questions(retry)
}

/// Whether a state has a separate part that is as long as a signature.
fn looks_protected(state: &str) -> bool {
    let mut parts = state.rsplit(['.', ':', '|', '~']);
    let is_signature =
        |part: &str| part.len() >= 16 && part.chars().all(|it| it.is_ascii_alphanumeric() || "+/=-_".contains(it));
    parts.next().is_some_and(is_signature) && parts.next().is_some()
}
