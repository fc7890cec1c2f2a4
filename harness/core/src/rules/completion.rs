//! Completing arguments.

use super::prelude::*;

const METHOD: &str = "completion/complete";
const MAX_VALUES: usize = 100;

pub const RULES: &[Rule] = &[
    Rule::must("completion/capability-declared", since(V2025_03_26), "server/utilities/completion#capabilities")
        .says("A server that offers completions declares the completions capability.")
        .how(
            "Request a completion when it is undeclared and fail on real suggestions; 2024-11-05 has no such \
             capability.",
        )
        .on(Exchange(|request, _| {
            given(!suggestions(request)?.is_empty())?;
            require(
                !request.is_only(Flaw::UndeclaredFeature),
                "completions among the capabilities",
                "suggestions, undeclared",
            )
        })),
    Rule::implied("completion/answered", since(V2025_03_26), "server/utilities/completion#requesting-completions")
        .says("A server that declares completions answers completion/complete for its listed prompts and templates.")
        .how("Use a listed argument with an empty value; no suggestions at all is legal.")
        .needs(need::COMPLETIONS)
        .on(Exchange(|request, scene| {
            given(request.is_sound_call(METHOD) && scene.declares("completions")?)?;
            // Before it had a meaning, a server may refuse any `context`.
            given(scene.revision >= V2025_06_18 || request.params().get("context").is_none())?;
            given(
                request.params()["ref"]["name"].as_str().is_none_or(|name| scene.catalog().prompts.contains_key(name)),
            )?;
            served(request).at_most_if(
                request.code() != Some(code::METHOD_NOT_FOUND) && scene.catalog().served.contains(METHOD),
                Advice,
            )
        })),
    Rule::should("completion/unsupported-error", since(V2025_03_26), "server/utilities/completion#error-handling")
        .says("A server without completions answers completion/complete with -32601.")
        .how("Send a valid request when the capability is undeclared.")
        .needs(need::NO_COMPLETIONS)
        .on(Exchange(|request, _| {
            given(request.method() == METHOD && request.is_only(Flaw::UndeclaredFeature))?;
            given(suggestions(request).is_none_or(<[_]>::is_empty))?;
            refused_with(request, code::METHOD_NOT_FOUND)
        })),
    Rule::should("completion/unknown-prompt-error", since(V2025_03_26), "server/utilities/completion#error-handling")
        .says("A completion for an unknown prompt fails with -32602.")
        .how("Refer to an invented prompt; unknown templates and argument names have no prescribed outcome.")
        .needs(need::COMPLETIONS)
        .on(Exchange(|request, scene| {
            given(request.method() == METHOD && request.is_only(Flaw::UnknownPrompt) && !scene.lacks_method(request))?;
            given(!scene.may_be_new(List::Prompts, request))?;
            refused_with(request, code::INVALID_PARAMS)
        })),
    Rule::should("completion/missing-argument-error", since(V2025_03_26), "server/utilities/completion#error-handling")
        .says("A completion request that lacks required arguments fails with -32602.")
        .how("Omit params.argument; context is optional.")
        .needs(need::COMPLETIONS)
        .on(Exchange(|request, scene| {
            given(is_malformed(request, scene) && request.params().get("argument").is_none())?;
            refused_with(request, code::INVALID_PARAMS)
        })),
    Rule::implied("completion/max-100-values", until(V2025_11_25), "schema#CompleteResult")
        .says("A completion result holds at most 100 values.")
        .how(
            "Count them, as these schemas do not; total may be larger, and 2026-07-28 is covered by \
             schema/completion-result.",
        )
        .needs(need::COMPLETIONS)
        .on(Exchange(|request, _| {
            let count = suggestions(request)?.len();
            require(count <= MAX_VALUES, "at most 100 values", count).at("/result/completion/values")
        })),
    Rule::must("completion/input-validated", ALL, "server/utilities/completion#security")
        .says("The server validates completion inputs.")
        .how(
            "Send an unknown ref type or a non-string value; any error passes, and an empty list of suggestions \
             gets only a warning.",
        )
        .needs(need::COMPLETIONS)
        .on(Exchange(|request, scene| {
            given(is_malformed(request, scene) && request.params().get("argument").is_some() && request.was_decided())?;
            require(request.was_refused(), "an error", request.outcome())
                .at_most_if(suggestions(request).is_some_and(<[_]>::is_empty), Warn)
        })),
];

fn suggestions(request: &Exchange) -> Option<&[Value]> {
    given(request.method() == METHOD)?;
    request.result()?["completion"]["values"].as_array().map(Vec::as_slice)
}

fn is_malformed(request: &Exchange, scene: &Scene) -> bool {
    request.method() == METHOD && request.is_only(Flaw::BadParams) && !scene.lacks_method(request)
}
