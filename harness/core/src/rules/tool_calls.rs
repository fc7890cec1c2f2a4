//! Calling tools: unknown names, invalid arguments, failures and structured output.

use mcp_assay_schema::{NEWER_THAN_DRAFT_7, Verdict};

use super::prelude::*;
use crate::wire::{MAX_FOOTPRINT, fits};

pub const RULES: &[Rule] = &[
    Rule::implied("tools/unknown-tool-error", ALL, "server/tools#error-handling")
        .says("Calling an unknown tool yields a JSON-RPC error (-32602 in the example) and not a result.")
        .how(
            "Call an invented name; note another code, warn on isError, and treat plain success as the real \
             fault.",
        )
        .needs(need::TOOLS)
        .on(Exchange(|call, scene| {
            given(call.is_only(Flaw::UnknownTool) && !scene.lacks_method(call))?;
            if listed_in_another_case(call, scene) {
                given(!call.succeeded())?;
            } else {
                given(!scene.may_be_new(List::Tools, call))?;
            }
            refused_with(call, code::INVALID_PARAMS).at_most_if(call.was_refused(), Advice)
        })),
    Rule::should("tools/name-case-sensitive", since(V2025_11_25), "server/tools#tool-names")
        .says("The server treats tool names as case-sensitive.")
        .how(
            "Call a harmless tool with its case changed, unless that spelling is listed too, and expect it not to \
             run.",
        )
        .needs(need::CALL)
        .on(Exchange(|call, scene| {
            given(call.is_only(Flaw::UnknownTool) && call.was_decided() && listed_in_another_case(call, scene))?;
            let runs_any_name =
                |it: &Exchange| it.is_only(Flaw::UnknownTool) && it.succeeded() && !listed_in_another_case(it, scene);
            given(!scene.everywhere().any(runs_any_name))?;
            require(!call.succeeded() || admits_failure(call), "an error, as for any unknown tool", "the tool ran")
        })),
    Rule::implied("tools/malformed-call-error", since(V2025_11_25), "server/tools#error-handling")
        .says(
            "A tools/call that breaks the CallToolRequest shape yields a JSON-RPC error and not an isError \
             result.",
        )
        .how(
            "Omit name or send non-object arguments; omitting arguments is legal, and the code is judged by \
             jsonrpc/invalid-params.",
        )
        .needs(need::MALFORMED)
        .on(Exchange(|call, _| {
            given(call.method() == "tools/call" && call.is_only(Flaw::BadParams) && call.was_decided())?;
            given(call.params().get("inputResponses").is_none())?;
            require(call.was_refused(), "a JSON-RPC error", call.outcome()).about("tools/call")
        })),
    Rule::must("tools/input-validated", ALL, "server/tools#security-considerations")
        .says("The server validates tool arguments and does not run a tool on invalid ones.")
        .how(
            "Break the inputSchema of a permitted tool; isError and a JSON-RPC error both pass, unless valid \
             arguments fare the same. Running without a required argument, or with an object or array in its place, \
             fails. Other values may have been coerced and get a warning; ignored extras get advice.",
        )
        .needs(need::CALL)
        .on(Exchange(|call, scene| {
            given(has_invalid_arguments(call) && call.was_decided())?;
            if !call.succeeded() || admits_failure(call) {
                return refused_for_its_arguments(call, scene);
            }
            let (tool, arguments) = (scene.tool(call)?, call.params().get("arguments")?);
            let Verdict::Invalid(violations) = tool.input.validate(arguments) else { return None };
            let (violation, keywords) = (violations.first()?, tool.input.broken_keywords(arguments));
            given(!needs_newer_dialect(call, scene))?;
            given(violation.missing.as_ref().is_none_or(|name| !asks_for_argument(call, name)))?;
            let has_default = |name: &String| tool.input.raw()["properties"][name].get("default").is_some();
            let is_required = elements(&tool.input.raw()["required"])
                .iter()
                .any(|it| it.as_str() == violation.pointer.strip_prefix('/'));
            let is_blatant = match (keywords.first()?.as_str(), &violation.missing) {
                ("required", Some(name)) => violation.pointer.is_empty() && !has_default(name),
                ("type", _) => {
                    is_required
                        && arguments.pointer(&violation.pointer).is_some_and(|it| it.is_object() || it.is_array())
                }
                _ => false,
            };
            let place = if violation.pointer.is_empty() { "the arguments" } else { &violation.pointer };
            broken(format_args!("a refusal, since the schema wants {} at {place}", violation.expected), "the tool ran")
                .at_most_if(!is_blatant, Warn)
                .at_most_if(keywords.iter().all(|it| it == "additionalProperties"), Advice)
        })),
    Rule::must("schema/dialect-honoured", since(V2025_11_25), "basic/index#implementation-requirements")
        .says(
            "The server supports JSON Schema 2020-12, applies it when $schema is absent and otherwise validates \
             by the declared dialect.",
        )
        .how(
            "Needs a tool whose schema uses a dialect-specific keyword such as prefixItems; format need not be \
             enforced.",
        )
        .needs(need::CALL)
        .on(Exchange(|call, scene| {
            given(has_invalid_arguments(call) && call.was_decided() && needs_newer_dialect(call, scene))?;
            if !call.succeeded() || admits_failure(call) {
                return refused_for_its_arguments(call, scene);
            }
            // A server that checks nothing has one fault, not two.
            let is_control = |it: &Exchange| has_invalid_arguments(it) && it.name() == call.name() && !it.succeeded();
            given(scene.everywhere().any(is_control))?;
            broken("a refusal under JSON Schema 2020-12", "the tool ran")
        })),
    Rule::implied("tools/invalid-arguments-protocol-error", until(V2025_06_18), "server/tools#error-handling")
        .says("Invalid tool arguments are reported as a JSON-RPC error (-32602).")
        .how(
            "Omit a required argument; isError is also acceptable, because the same page lists invalid input data \
             under it.",
        )
        .needs(need::CALL)
        .on(Exchange(|call, _| {
            given(has_invalid_arguments(call) && (!call.succeeded() || admits_failure(call)))?;
            if call.is_tool_error() { held() } else { refused_with(call, code::INVALID_PARAMS) }
        })),
    Rule::implied("tools/invalid-arguments-is-error", since(V2025_11_25), "server/tools#error-handling")
        .says("Arguments that fail validation are reported as a result with isError true.")
        .how(
            "Send a well-shaped call with a bad value; -32602 is only advice, and the 2026-07-28 schema comment \
             still names it for this case.",
        )
        .needs(need::CALL)
        .on(Exchange(|call, _| {
            given(has_invalid_arguments(call) && call.was_decided())?;
            given((!call.succeeded() || admits_failure(call)) && !is_routing_error(call))?;
            require(call.is_tool_error(), "a result with isError, which a model can read", call.outcome())
                .at_most_if(call.code() == Some(code::INVALID_PARAMS), Advice)
        })),
    Rule::should("tools/failure-is-error-result", ALL, "schema#CallToolResult")
        .says("A failure inside a tool comes back as a result with isError true and not as a JSON-RPC error.")
        .how(
            "Judged when a call with valid arguments fails. A bare internal error may be the server's own fault \
             and gets only advice, as does a success whose text starts like an error.",
        )
        .needs(need::CALL)
        .on(Exchange(|call, scene| {
            given(call.is_sound_call("tools/call") && call.cancelled.is_none() && call.inputs.is_empty())?;
            if call.is_tool_error() {
                return held();
            }
            let expected = "a result with isError, which a model can read";
            if admits_failure(call) {
                return broken(expected, "a success whose text reports an error").at_most(Advice);
            }
            given(
                !is_routing_error(call)
                    && ![code::PARSE_ERROR, code::INVALID_PARAMS, code::URL_ELICITATION_REQUIRED]
                        .contains(&call.code()?),
            )?;
            given(
                !scene.asks_for_input(call)
                    && !scene.twins(call).any(Exchange::succeeded)
                    && call.error()?["data"]["elicitations"].is_null(),
            )?;
            given(scene.tool(call)?.definition["execution"]["taskSupport"] != "required")?;
            let is_bare = call.complaint()?.len() < 25 && call.complaint()?.to_ascii_lowercase().contains("internal");
            broken(expected, call.outcome()).at("/error/code").at_most_if(is_bare, Advice)
        })),
    Rule::must("tools/structured-content-present", since(V2025_06_18), "server/tools#output-schema")
        .says("A tool that has an outputSchema returns structuredContent when it succeeds.")
        .how(
            "Needs a callable tool with an outputSchema; isError, input_required and task results are exempt, and \
             in 2026-07-28 null counts as present.",
        )
        .needs(need::STRUCTURED)
        .on(Exchange(|call, scene| {
            given(call.is_sound() && call.succeeded())?;
            scene.tool(call)?.output.as_ref()?;
            require(
                call.result()?.get("structuredContent").is_some(),
                "structuredContent, since the tool has an outputSchema",
                "none",
            )
            .at("/result")
        })),
    Rule::must("tools/structured-content-matches-schema", since(V2025_06_18), "server/tools#output-schema")
        .says("structuredContent validates against the tool's outputSchema.")
        .how(
            "Needs a callable tool with an outputSchema; use its dialect, do not assert format, and only warn for \
             isError results.",
        )
        .needs(need::STRUCTURED)
        .on(Exchange(|call, scene| {
            let content = call.final_result().filter(|_| call.request.is_legal())?.get("structuredContent")?;
            // Before the stateless era anything but an object breaks the result's own type.
            given(content.is_object() || scene.revision.is_stateless())?;
            match scene.tool(call)?.output.as_ref()?.validate(content) {
                Verdict::Valid => held(),
                Verdict::Invalid(violations) => {
                    violated(violations.first()?, "/result/structuredContent").at_most_if(call.is_tool_error(), Warn)
                }
                Verdict::Undecided(_) => None,
            }
        })),
    Rule::should("tools/structured-content-text-copy", since(V2025_06_18), "server/tools#structured-content")
        .says("A result with structuredContent also has that JSON serialized in a text block.")
        .how(
            "Needs a tool with structured output; compare parsed values, and treat a prose summary or unwrapped \
             value as advice, since the spec's own example does that.",
        )
        .needs(need::STRUCTURED)
        .on(Exchange(|call, _| {
            let result = call.final_result().filter(|_| call.is_sound_call("tools/call") && call.succeeded())?;
            let content = result.get("structuredContent")?;
            let texts: Vec<_> =
                result["content"].as_array()?.iter().filter_map(|block| block["text"].as_str()).collect();
            given(fits(&texts, MAX_FOOTPRINT.saturating_sub(call.reply()?.footprint)))?;
            let parsed: Vec<Value> = texts.iter().filter_map(|text| serde_json::from_str(text).ok()).collect();
            // A lone value in an object is how SDKs wrap a result that is not one.
            let wrapped = content.as_object().filter(|it| it.len() == 1).and_then(|it| it.values().next());
            let is_unwrapped = wrapped
                .is_some_and(|it| parsed.contains(it) || *it == texts.concat() || elements(it).len() == texts.len());
            let is_bad_copy = wrapped.is_none() && parsed.iter().any(|copy| is_bad_copy(copy, content));
            let actual = match () {
                _ if texts.is_empty() => "no text block",
                _ if is_bad_copy => "JSON that differs from it",
                _ => "other text",
            };
            require(parsed.iter().any(|copy| same_json(copy, content)), "the same JSON in a text block", actual)
                .at("/result/content")
                .at_most_if((!texts.is_empty() && !is_bad_copy) || is_unwrapped, Advice)
        })),
];

/// A call that has become a task or asks for input may yet be refused.
fn has_invalid_arguments(call: &Exchange) -> bool {
    call.is_only(Flaw::InvalidArguments) && call.task_handle().is_none() && call.input_required().is_none()
}

/// Holds if the refusal is due to the arguments, which it is not if valid ones fare the same.
fn refused_for_its_arguments(call: &Exchange, scene: &Scene) -> Judgement {
    fn answer(call: &Exchange) -> (Option<i64>, Option<&str>) {
        (call.code(), call.complaint().or_else(|| call.result()?["content"][0]["text"].as_str()))
    }
    given((call.reply().is_some() || call.status() == Some(400)) && !is_routing_error(call))?;
    given(call.code() != Some(code::METHOD_NOT_FOUND))?;
    let is_control = |it: &Exchange| it.reply().is_some() && it.is_sound_call("tools/call") && it.name() == call.name();
    let fares_otherwise = |it: &Exchange| it.succeeded() != call.succeeded() || answer(it) != answer(call);
    let is_named = call.code() == Some(code::INVALID_PARAMS);
    given(is_named || scene.everywhere().rev().any(|it| is_control(it) && fares_otherwise(it))).and(held())
}

/// Refusals that come before a tool is reached.
fn is_routing_error(call: &Exchange) -> bool {
    matches!(call.code(), Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION))
}

fn needs_newer_dialect(call: &Exchange, scene: &Scene) -> bool {
    let keywords =
        scene.tool(call).map(|tool| tool.input.broken_keywords(&call.params()["arguments"])).unwrap_or_default();
    !keywords.is_empty() && keywords.iter().all(|keyword| NEWER_THAN_DRAFT_7.contains(&keyword.as_str()))
}

fn listed_in_another_case(call: &Exchange, scene: &Scene) -> bool {
    call.name().is_some_and(|name| scene.catalog().tools.keys().any(|listed| listed.eq_ignore_ascii_case(name)))
}

/// Whether a short result says in its own words that an argument is missing.
fn asks_for_argument(call: &Exchange, name: &str) -> bool {
    let text = call.result().and_then(|it| it["content"][0]["text"].as_str()).filter(|text| text.len() < 300);
    let words = ["required", "missing", "must ", "provide", "specify"];
    text.map(str::to_lowercase)
        .is_some_and(|text| text.contains(&name.to_lowercase()) && words.iter().any(|word| text.contains(word)))
}

/// Whether a result without `isError` is a refusal all the same, going by how its text starts.
fn admits_failure(call: &Exchange) -> bool {
    let Some(text) = call.result().filter(|_| call.succeeded()).and_then(|it| it["content"][0]["text"].as_str()) else {
        return false;
    };
    let start = text[..text.floor_char_boundary(60)].to_ascii_lowercase().replace(['{', '"', '\n'], " ");
    let start = start.trim_start_matches(|it: char| !it.is_ascii_alphabetic());
    let openings =
        ["error", "invalid", "missing", "failed", "unknown tool", "validation", "input validation", "mcp error"];
    openings
        .iter()
        .any(|word| start.strip_prefix(word).is_some_and(|rest| rest.starts_with([' ', ':']) && !rest.contains("null")))
}

/// Whether it has only members of the original, but lacks or changes a plain value.
fn is_bad_copy(copy: &Value, original: &Value) -> bool {
    let is_plain = |value: &Value| value.is_number() || value.is_boolean() || value.is_string();
    // A serializer may write a date or a decimal in another way, so strings are only missed.
    let differs = |name: &str, value: &Value| {
        copy.get(name).is_none_or(|own| !value.is_string() && !own.is_string() && !same_json(own, value))
    };
    members(copy).next().is_some()
        && members(copy).all(|(name, _)| original.get(name).is_some())
        && members(original).any(|(name, value)| is_plain(value) && differs(name, value))
}

/// Equality under which `1` is `1.0`.
fn same_json(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same_json(a, b)))
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_json(a, b)),
        _ => same_scalar(a, b),
    }
}
