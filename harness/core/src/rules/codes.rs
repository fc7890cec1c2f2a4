//! Error codes and messages.

use super::prelude::*;

const STANDARD: [i64; 5] =
    [code::PARSE_ERROR, code::INVALID_REQUEST, code::METHOD_NOT_FOUND, code::INVALID_PARAMS, code::INTERNAL_ERROR];
const RETIRED: [i64; 2] = [code::RESOURCE_NOT_FOUND, code::URL_ELICITATION_REQUIRED];
/// A message longer than this is a dump, whatever it holds.
const LONGEST_SENTENCE: usize = 1000;

pub const RULES: &[Rule] = &[
    Rule::should("jsonrpc/error-message-concise", ALL, "schema#Error")
        .says("An error's message is one short sentence.")
        .how("Warn only on clear cases such as stack traces or multi-line dumps; detail in data is legal.")
        .on(Message(|message, scene| {
            let text = message.json["error"]["message"].as_str()?;
            let lines = text.trim().lines().count();
            // It may quote what it was sent.
            let sent = scene.owner(message).map(|it| &it.request);
            let headers = sent.iter().flat_map(|it| &it.http).flat_map(|head| &head.headers.0);
            let echoed = sent.map_or(0, |it| it.body.len()) + headers.map(|(_, value)| value.len()).max().unwrap_or(0);
            let breaks =
                sent.filter(|_| lines > 2).map_or(0, |it| it.body.windows(2).filter(|it| it == b"\\n").count());
            let is_dump = lines > 2 + breaks || text.contains("\n    at ") || text.len() > LONGEST_SENTENCE + echoed;
            require(!is_dump, "one short sentence", format_args!("{lines} lines, {} bytes", text.len()))
                .at("/error/message")
                .about("error messages")
        })),
    Rule::implied("jsonrpc/reserved-codes-unused", until(V2025_11_25), "jsonrpc-2.0#error_object")
        .says("The server uses no code in -32768..-32100 other than -32700 and -32600..-32603.")
        .how("Check each error code; all of -32099..-32000 and anything outside the reserved block are legal here.")
        .on(Message(|message, _| outside_reserved(message.code()?))),
    Rule::should("jsonrpc/custom-codes-outside-reserved", since(V2026_07_28), "basic/index#error-codes")
        .says("Application-defined error codes lie outside -32768..-32000.")
        .how(
            "Flag codes in -32768..-32100 other than the five standard ones; -32099..-32000 is judged by \
             jsonrpc/legacy-code-range-avoided and jsonrpc/no-undefined-mcp-codes.",
        )
        .on(Message(|message, _| outside_reserved(message.code()?))),
    Rule::should("jsonrpc/legacy-code-range-avoided", since(V2026_07_28), "basic/index#error-codes")
        .says("A new server does not emit codes in -32019..-32000.")
        .how("Warn only, because existing SDK use is grandfathered; -32002 is judged by jsonrpc/no-retired-codes.")
        .on(Message(|message, scene| {
            let code = stateless_code(message, scene)?;
            avoids(code, (-32019..=-32000).contains(&code) && !RETIRED.contains(&code), "a code outside -32019..-32000")
        })),
    Rule::must("jsonrpc/no-undefined-mcp-codes", since(V2026_07_28), "basic/index#error-codes")
        .says("Within -32099..-32020 the server emits only -32020, -32021 and -32022.")
        .how("Check each error code in 2026-07-28 traffic; -32042 is judged by jsonrpc/no-retired-codes.")
        .on(Message(|message, scene| {
            let code = stateless_code(message, scene)?;
            avoids(code, (-32099..=-32023).contains(&code) && !RETIRED.contains(&code), "a code that MCP defines")
        })),
    Rule::must("jsonrpc/no-retired-codes", since(V2026_07_28), "basic/index#error-codes")
        .says("The server never emits -32002 or -32042 in answer to a 2026-07-28 request.")
        .how("Check each error code; a dual-era server may still use both in legacy sessions.")
        .on(Message(|message, scene| {
            let code = stateless_code(message, scene)?;
            avoids(code, RETIRED.contains(&code), "neither -32002 nor -32042")
        })),
    Rule::must("jsonrpc/mcp-codes-keep-meaning", since(V2026_07_28), "basic/index#error-codes")
        .says(
            "Codes -32020, -32021 and -32022 are used only for a header fault, a missing client capability and an \
             unsupported version respectively.",
        )
        .how("Flag them on requests whose headers, capabilities or version were demonstrably fine.")
        .on(Exchange(|request, scene| {
            let leaves_headers_right = |flaw: &Flaw| {
                flaw.is_legal()
                    || matches!(flaw, Flaw::NotAUri | Flaw::BadLogLevel | Flaw::InventedState | Flaw::TamperedState)
            };
            given(request.request.form == Form::Call && request.request.flaws.iter().all(leaves_headers_right))?;
            given(request.name() != Some(""))?;
            let needed = &request.error()?["data"]["requiredCapabilities"];
            let actual = match request.code()? {
                // A method that we do not know may want headers that we do not know.
                code::HEADER_MISMATCH if request.is_only(Flaw::UnknownMethod) => return None,
                code::HEADER_MISMATCH if !super::headers::has_unusual_headers(request, scene) => {
                    "-32020, though the headers were right"
                }
                code::UNSUPPORTED_VERSION if !request.is_only(Flaw::UnknownVersion) => {
                    "-32022, though the version is served"
                }
                code::MISSING_CAPABILITY if request.request.flaws.iter().any(|flaw| flaw.concerns_a_name()) => {
                    "-32021 for something that does not exist"
                }
                code::MISSING_CAPABILITY
                    if members(needed).next().is_some() && covers(&request.request.client, needed) =>
                {
                    "-32021 for capabilities that were declared"
                }
                _ => return held(),
            };
            broken("a code that fits the fault", actual).at("/error/code")
        })),
    Rule::should("jsonrpc/internal-error-code", ALL, "server/prompts#error-handling")
        .says("An internal failure in a prompt, resource, completion or logging request is reported as -32603.")
        .how(
            "Judged when a sound request for a prompt, resource, completion or log level fails with a code that \
             fits nothing, or with a message that speaks of an internal failure.",
        )
        .on(Exchange(|request, _| {
            let methods = ["prompts/get", "resources/read", "completion/complete", "logging/setLevel"];
            given(request.is_sound() && methods.contains(&request.method()))?;
            given(is_internal_failure(request))?;
            refused_with(request, code::INTERNAL_ERROR)
        })),
];

pub fn is_internal_failure(request: &Exchange) -> bool {
    const PHRASES: &[&str] = &["internal error", "internal server error", "unexpected error", "traceback (most"];
    const WORDS: &[&str] = &["internal", "exception", "traceback", "panic", "crash"];
    let Some(code) = request.code() else { return false };
    let text = request.complaint().unwrap_or_default().to_ascii_lowercase();
    let words = if has_refusal_code(request) { &[] } else { WORDS };
    matches!(code, code::INTERNAL_ERROR | code::PARSE_ERROR | code::INVALID_REQUEST)
        || PHRASES.iter().chain(words).any(|sign| text.contains(sign) && !was_sent(request, sign))
}

/// Whether the error's code puts the blame on what was asked for.
pub fn has_refusal_code(request: &Exchange) -> bool {
    matches!(request.code(), Some(code::INVALID_PARAMS | code::RESOURCE_NOT_FOUND))
}

/// Whether an error with this phrase, in lower case, may only be quoting the request.
pub fn was_sent(request: &Exchange, phrase: &str) -> bool {
    String::from_utf8_lossy(&request.request.body).to_ascii_lowercase().contains(phrase)
}

fn outside_reserved(code: i64) -> Judgement {
    avoids(
        code,
        (-32768..=-32100).contains(&code) && !STANDARD.contains(&code),
        "a standard code, or one outside -32768..-32000",
    )
}

fn avoids(code: i64, is_wrong: bool, expected: &str) -> Judgement {
    require(!is_wrong, expected, code).at("/error/code").about(format_args!("error {code}"))
}

fn stateless_code(message: &Message, scene: &Scene) -> Option<i64> {
    message.code().filter(|_| {
        scene.owner(message).is_some_and(super::envelopes::is_plainly_stateless) || scene.is_stateless_only()
    })
}

fn covers(declared: &Value, needed: &Value) -> bool {
    members(needed).all(|(key, within)| declared.get(key).is_some_and(|declared| covers(declared, within)))
}
