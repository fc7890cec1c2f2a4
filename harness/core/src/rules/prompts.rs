//! Getting prompts.

use super::{prelude::*, resources::is_plain_refusal};

pub const RULES: &[Rule] = &[
    Rule::implied("prompts/listed-gettable", ALL, "server/prompts#getting-a-prompt")
        .says("A listed prompt can be fetched with prompts/get when its required arguments are given.")
        .how(
            "Prefer prompts without required arguments, since invented values may rightly be refused; \
             input_required is legal.",
        )
        .needs(need::PROMPTS)
        .on(Exchange(|request, scene| {
            given(request.is_sound_call("prompts/get") && scene.catalog().prompts.contains_key(request.name()?))?;
            given(request.result().is_some() || is_plain_refusal(request, scene))?;
            // Values that we made up may rightly be refused, but not by saying that there is no such prompt.
            let complaint = request.complaint().unwrap_or_default().to_ascii_lowercase();
            let denies_the_prompt =
                ["unknown prompt", "prompt not found", "no such prompt"].iter().any(|it| complaint.contains(it));
            let has_arguments = members(&request.params()["arguments"]).next().is_some();
            let is_plain = !has_arguments || denies_the_prompt || demands_an_option(request, scene);
            given(request.result().is_some() || is_plain || scene.lacks_method(request))?;
            served(request)
        })),
    Rule::should("prompts/unknown-name-error", ALL, "server/prompts#error-handling")
        .says("prompts/get for an unknown name fails with -32602.")
        .how("Ask for an invented name.")
        .needs(need::PROMPTS)
        .on(Exchange(|request, scene| {
            given(
                request.method() == "prompts/get"
                    && request.is_only(Flaw::UnknownPrompt)
                    && !scene.lacks_method(request),
            )?;
            given(!scene.may_be_new(List::Prompts, request))?;
            refused_with(request, code::INVALID_PARAMS)
        })),
    Rule::should("prompts/missing-argument-error", ALL, "server/prompts#error-handling")
        .says("prompts/get without a required argument fails with -32602.")
        .how(
            "Use a prompt that marks an argument as required; in 2026-07-28 asking for it through input_required \
             is legal.",
        )
        .needs(need::PROMPTS)
        .on(Exchange(|request, scene| {
            given(request.is_only(Flaw::MissingPromptArgument) && !scene.lacks_method(request))?;
            if request.input_required().is_some() { held() } else { refused_with(request, code::INVALID_PARAMS) }
        })),
    Rule::should("prompts/arguments-validated", ALL, "server/prompts#implementation-considerations")
        .says("Prompt arguments are validated before use.")
        .how("Send a non-string value; any error passes, and ignoring unknown arguments is legal.")
        .needs(need::PROMPTS)
        .on(Exchange(|request, _| {
            given(request.method() == "prompts/get" && request.is_only(Flaw::BadParams) && request.was_decided())?;
            given(members(&request.params()["arguments"]).any(|(_, value)| !value.is_string()))?;
            require(request.was_refused(), "an error, since an argument is not a string", request.outcome())
        })),
];

/// Whether a refusal calls an argument missing that the prompt lists as optional.
fn demands_an_option(request: &Exchange, scene: &Scene) -> bool {
    let complaint = request.complaint().unwrap_or_default().to_lowercase();
    let is_named = |name: &str| {
        complaint.split(|it: char| !it.is_alphanumeric() && it != '_').any(|word| word == name.to_lowercase())
    };
    let prompt = request.name().and_then(|name| scene.catalog().prompts.get(name));
    let optional = prompt.into_iter().flat_map(|it| elements(&it["arguments"])).filter(|it| it["required"] != true);
    let mut absent =
        optional.filter_map(|it| it["name"].as_str()).filter(|name| request.params()["arguments"].get(name).is_none());
    ["missing", "required"].iter().any(|word| complaint.contains(word)) && absent.any(is_named)
}
