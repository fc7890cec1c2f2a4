//! The test tools, prompts and resources that SDK maintainers keep for the official suite.

use super::prelude::*;

pub const TAMPERED_STATE_TOOL: &str = "test_input_required_result_tampered_state";

#[derive(Clone, Copy)]
enum Agreed {
    /// Content blocks of these types, or resource contents with these members.
    Gives(&'static [&'static str]),
    Fails,
    /// At least three notifications, where the request asked for them.
    Notifies(&'static str),
    Asks(&'static str),
    /// Every argument stands in the result.
    Repeats,
}

use Agreed::*;

const AGREED: [(&str, Agreed); 22] = [
    ("test_simple_text", Gives(&["text"])),
    ("test_image_content", Gives(&["image"])),
    ("test_audio_content", Gives(&["audio"])),
    ("test_embedded_resource", Gives(&["resource"])),
    ("test_multiple_content_types", Gives(&["text", "image", "resource"])),
    ("test_error_handling", Fails),
    ("test_tool_with_logging", Notifies("notifications/message")),
    ("test_tool_with_progress", Notifies("notifications/progress")),
    ("test_sampling", Asks("sampling/createMessage")),
    ("test_elicitation", Asks("elicitation/create")),
    ("test_elicitation_sep1034_defaults", Asks("elicitation/create")),
    ("test_elicitation_sep1330_enums", Asks("elicitation/create")),
    ("test_input_required_result_elicitation", Asks("elicitation/create")),
    ("test_input_required_result_sampling", Asks("sampling/createMessage")),
    ("test_input_required_result_list_roots", Asks("roots/list")),
    ("test_input_required_result_prompt", Asks("elicitation/create")),
    ("test_simple_prompt", Gives(&["text"])),
    ("test_prompt_with_arguments", Repeats),
    ("test_prompt_with_embedded_resource", Gives(&["resource"])),
    ("test_prompt_with_image", Gives(&["image"])),
    ("test://static-text", Gives(&["text"])),
    ("test://static-binary", Gives(&["blob"])),
];

pub const RULES: &[Rule] = &[
    Rule::implied("interop/optional-parts-accepted", ALL, "basic/index#meta")
        .says("A request is served whatever else it has in _meta, and however its media types are spelled.")
        .how(
            "Judged when it is refused as ill-formed, twice, although the same request without those parts is \
             served.",
        )
        .on(Exchange(|request, scene| {
            let has_more = members(&request.params()["_meta"])
                .any(|(key, _)| !key.starts_with("io.modelcontextprotocol/") && key != "progressToken");
            let has_parameter = request.request.header("Content-Type").is_some_and(|it| it.contains(';'));
            given((has_more || has_parameter) && request.is_sound() && request.request.continues.is_none())?;
            if request.result().is_some() {
                return held();
            }
            // These have rules of their own.
            given(
                request.method() != "ping"
                    && (scene.revision.is_stateless() || List::from_method(request.method()).is_none())
                    || request.reply().is_none(),
            )?;
            let is_about_form =
                matches!(request.code(), Some(code::PARSE_ERROR | code::INVALID_REQUEST | code::INVALID_PARAMS))
                    || matches!(request.status(), Some(406 | 415));
            let is_plain =
                |it: &Exchange| it.connection == request.connection && it.request.client == request.request.client;
            let plain = scene.twins(request).find(|it| is_plain(it)).filter(|it| is_about_form && it.succeeded())?;
            broken("a result, as without the optional parts", request.outcome()).citing(plain.id).once_confirmed()
        })),
    Rule::implied("interop/agreed-result", ALL, "")
        .says(
            "A test tool, prompt or resource that bears a name from the official conformance suite gives the kind \
             of result agreed for that name.",
        )
        .how(
            "Judged only where such a name is listed and may be called; their absence is never a finding. The \
             exact texts are not compared.",
        )
        .on(Exchange(|call, scene| {
            let name =
                call.name().filter(|name| name.starts_with("test") && call.is_sound() && call.cancelled.is_none())?;
            let (_, agreed) = AGREED.iter().find(|(known, _)| *known == name)?;
            given(call.request.continues.is_none() && call.was_decided())?;
            // Refusing a call without `arguments` has a rule of its own.
            given(call.method() != "tools/call" || call.params().get("arguments").is_some())?;
            keeps(*agreed, name, call, scene)
        })),
];

fn keeps(agreed: Agreed, name: &str, call: &Exchange, scene: &Scene) -> Judgement {
    match agreed {
        Gives(kinds) => {
            let result = call.result()?;
            let messages = elements(&result["messages"]).iter().map(|message| &message["content"]);
            let found: Vec<_> =
                elements(&result["content"]).iter().chain(messages).chain(elements(&result["contents"])).collect();
            let kinds =
                kinds.iter().filter(|kind| !super::lifecycle::newer_content(&Value::from(**kind), scene.revision));
            all(kinds.map(|kind| {
                let has = found.iter().any(|it| it.get("type").map_or(it.get(kind).is_some(), |own| own == kind));
                require(has, format_args!("{kind} content"), "none")
            }))
        }
        Fails => require(call.is_tool_error(), "a result with isError", call.outcome()),
        Notifies(method) => {
            let lowest_level = || {
                scene.history().rev().find(|it| it.is_sound_call("logging/setLevel")).map(|it| &it.params()["level"])
            };
            let was_asked = match method {
                "notifications/progress" => call.meta("progressToken").is_some_and(Value::is_string),
                _ => call.meta(meta::LOG_LEVEL).or_else(lowest_level).is_some_and(|level| level == "debug"),
            };
            given(was_asked && (call.request.http.is_none() || call.has_event_stream()))?;
            let count = scene.connection.heard(method).filter(|it| it.at > call.sent).count();
            given(count >= 3 || scene.connection.remembers_since(call.sent))?;
            require(count >= 3, format_args!("three of {method}"), count)
        }
        Asks(method) => {
            given(name.contains("input_required") == scene.revision.is_stateless())?;
            let capability = method.split('/').next()?;
            given(
                declares(&call.request.client, capability)
                    && (capability != "elicitation" || declares(&call.request.client, "elicitation.form")),
            )?;
            let embedded = call
                .input_required()
                .is_some_and(|it| members(&it["inputRequests"]).any(|(_, ask)| ask["method"] == method));
            require(embedded || call.related(method).next().is_some(), method, call.outcome())
        }
        Repeats => {
            let text = call.result()?["messages"].to_string();
            let arguments = members(&call.params()["arguments"]).filter_map(|(_, value)| value.as_str());
            all(arguments
                .filter(|it| it.chars().all(char::is_alphanumeric))
                .map(|it| require(text.contains(it), format_args!("{it:?} in the prompt"), "it is not there")))
        }
    }
}
