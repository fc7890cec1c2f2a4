//! The headers that name the version and mirror the body.

use super::{prelude::*, versions::is_impossible};
use crate::{ledger::MirroredParam, protocol::base64_payload};

const LARGEST_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

pub const RULES: &[Rule] = &[
    Rule::must(
        "http/version-header-invalid-400",
        between(V2025_06_18, V2025_11_25),
        "basic/transports#protocol-version-header",
    )
    .over(Http)
    .says(
        "Status 400 is returned when the MCP-Protocol-Version header is malformed or names a revision the \
             server lacks.",
    )
    .how(
        "Send a nonsense value after the handshake; any body is legal, and a supported version other than the \
             negotiated one need not be refused.",
    )
    .on(Exchange(|request, _| {
        given(request.is_only(Flaw::WrongVersionHeader) && is_impossible(request.request.header(header::VERSION)?))?;
        given(!super::http::is_not_on_offer(request))?;
        has_status(request, 400).about(request.subject()).at_most_if(request.request.form != Form::Call, Warn)
    })),
    Rule::should(
        "http/version-header-default",
        between(V2025_06_18, V2025_11_25),
        "basic/transports#protocol-version-header",
    )
    .over(Http)
    .says(
        "Without an MCP-Protocol-Version header or other knowledge of the version, the server assumes \
             2025-03-26.",
    )
    .how(
        "Omit the header after the handshake; using the session's version is legal, as is 400 from a server \
             that lacks 2025-03-26.",
    )
    .on(Exchange(|request, scene| {
        given(request.request.form == Form::Call && request.is_only(Flaw::NoVersionHeader))?;
        if request.result().is_some() {
            return held();
        }
        given(request.status()? != 400 || scene.ledger.echoes(V2025_03_26.as_str()))?;
        broken("a result, as for 2025-03-26", request.outcome())
    })),
    Rule::must(
        "http/version-header-required",
        since(V2026_07_28),
        "basic/transports/streamable-http#protocol-version-header",
    )
    .over(Http)
    .says(
        "A server that does not serve pre-2025-06-18 clients refuses a request lacking MCP-Protocol-Version \
             with 400 and -32020.",
    )
    .how(
        "Omit only that header; a server that supports 2025-03-26 may treat the request as that revision, and \
             notifications are exempt.",
    )
    .on(Exchange(|request, scene| {
        given(request.is_only(Flaw::NoVersionHeader))?;
        if request.code() == Some(code::HEADER_MISMATCH) {
            return rejected(request, Flaw::NoVersionHeader);
        }
        let is_demanded = |it: &Exchange| it.is_only(Flaw::NoVersionHeader) && it.code() == Some(code::HEADER_MISMATCH);
        if !scene.is_stateless_only() && !request.was_refused() && scene.everywhere().any(is_demanded) {
            return rejected(request, Flaw::NoVersionHeader).at_most(Warn);
        }
        let was_offered = scene.ledger.handshakes.iter().any(|it| it.offered == V2025_03_26.as_str());
        given(scene.is_stateless_only() || (was_offered && !scene.ledger.echoes(V2025_03_26.as_str())))?;
        // With a handshake era to fall back on, another refusal is a defensible reading.
        rejected(request, Flaw::NoVersionHeader).at_most_if(!scene.is_stateless_only() && request.was_refused(), Warn)
    })),
    Rule::must(
        "http/version-header-mismatch",
        since(V2026_07_28),
        "basic/transports/streamable-http#protocol-version-header",
    )
    .over(Http)
    .says("When MCP-Protocol-Version differs from the version in _meta, the server answers 400 with -32020.")
    .how(
        "Keep the header valid and alter the body; if one of the two values is unsupported, -32022 is also \
             defensible.",
    )
    .on(Exchange(|request, _| {
        given(request.is_only(Flaw::WrongVersionHeader))?;
        if request.code() == Some(code::UNSUPPORTED_VERSION) {
            return held();
        }
        rejected(request, Flaw::WrongVersionHeader)
    })),
    Rule::must("http/method-header-required", since(V2026_07_28), "basic/transports/streamable-http#server-validation")
        .over(Http)
        .says("A request without Mcp-Method gets 400 with -32020.")
        .how("Omit only that header; notification POSTs and legacy requests are exempt.")
        .on(Exchange(|request, _| rejected(request, Flaw::NoMethodHeader))),
    Rule::must("http/method-header-mismatch", since(V2026_07_28), "basic/transports/streamable-http#server-validation")
        .over(Http)
        .says("A request whose Mcp-Method differs from the body's method, even in case only, gets 400 with -32020.")
        .how("Send tools/list under another value; whitespace around a header value is not a difference.")
        .on(Exchange(|request, _| rejected(request, Flaw::WrongMethodHeader))),
    Rule::must("http/name-header-required", since(V2026_07_28), "basic/transports/streamable-http#server-validation")
        .over(Http)
        .says("A tools/call, prompts/get or resources/read request without Mcp-Name gets 400 with -32020.")
        .how("Omit only that header, using a harmless listed name; other core methods do not need it.")
        .needs(need::CALL)
        .on(Exchange(|request, _| rejected(request, Flaw::NoNameHeader))),
    Rule::must("http/name-header-mismatch", since(V2026_07_28), "basic/transports/streamable-http#server-validation")
        .over(Http)
        .says("A request whose Mcp-Name differs from params.name or params.uri gets 400 with -32020.")
        .how("Alter the header for each of the three methods; whitespace around the value is not a difference.")
        .needs(need::CALL)
        .on(Exchange(|request, _| rejected(request, Flaw::WrongNameHeader))),
    Rule::must("http/name-header-base64", since(V2026_07_28), "basic/transports/streamable-http#value-encoding")
        .over(Http)
        .says("An Mcp-Name of the form =?base64?...?= is decoded before it is compared with the body.")
        .how("Encode a correct name and expect anything but -32020; only the lower-case markers count.")
        .needs(need::CALL)
        .on(Exchange(|request, _| {
            base64_payload(request.request.header(header::NAME)?)?;
            accepted(request)
        })),
    Rule::must(
        "http/header-invalid-characters",
        since(V2026_07_28),
        "basic/transports/streamable-http#server-validation",
    )
    .over(Http)
    .says("A standard MCP header holding invalid characters is refused with 400 and -32020.")
    .how(
        "Put the same raw non-ASCII name in Mcp-Name and the body; a bare 400 from the HTTP layer is \
             acceptable.",
    )
    .needs(need::MALFORMED)
    .on(Exchange(|request, _| {
        let is_about_the_header = |flaw: &Flaw| *flaw == Flaw::IllegalNameHeader || flaw.concerns_a_name();
        given(
            request.request.flaws.contains(&Flaw::IllegalNameHeader)
                && request.request.flaws.iter().all(is_about_the_header),
        )?;
        rejected_for_characters(request)
    })),
    Rule::must(
        "http/header-names-case-insensitive",
        since(V2026_07_28),
        "basic/transports/streamable-http#case-sensitivity",
    )
    .over(Http)
    .says("Header names are matched without regard to case.")
    .how(
        "Header names are sent in Title-Case, and once in lower case; neither is the specification's own \
             spelling of MCP-Protocol-Version.",
    )
    .on(Exchange(|request, scene| {
        given(
            request.request.http.as_ref()?.lower_case
                && request.is_sound()
                && scene.controls(request).any(Exchange::succeeded),
        )?;
        require(request.result().is_some(), "the usual result", request.outcome())
    })),
    Rule::must(
        "http/param-header-required",
        since(V2026_07_28),
        "basic/transports/streamable-http#server-behavior-for-custom-headers",
    )
    .over(Http)
    .says(
        "A call that has a value for an x-mcp-header parameter but no Mcp-Param-{Name} header gets 400 with \
             -32020.",
    )
    .how("Needs a tool with x-mcp-header; omit only that header.")
    .needs(need::MIRRORED)
    .on(Exchange(|call, _| rejected(call, Flaw::NoParamHeader))),
    Rule::must(
        "http/param-header-mismatch",
        since(V2026_07_28),
        "basic/transports/streamable-http#server-behavior-for-custom-headers",
    )
    .over(Http)
    .says("A call whose Mcp-Param-{Name} header disagrees with the argument gets 400 with -32020.")
    .how(
        "Needs a tool with x-mcp-header; booleans are lower-case text, and unrecognised Mcp-Param headers may \
             be ignored.",
    )
    .needs(need::MIRRORED)
    .on(Exchange(|call, _| rejected(call, Flaw::WrongParamHeader))),
    Rule::must(
        "http/param-header-not-expected",
        since(V2026_07_28),
        "basic/transports/streamable-http#server-behavior-for-custom-headers",
    )
    .over(Http)
    .says("The server does not demand Mcp-Param-{Name} when the argument is null or absent.")
    .how("Needs a tool with an optional x-mcp-header parameter; any outcome but -32020 passes.")
    .needs(need::MIRRORED)
    .on(Exchange(|call, scene| {
        given(
            mirrored(call, scene).any(|(_, value)| value.is_null())
                && !is_encoded(call, scene)
                && !is_respelled(call, scene),
        )?;
        accepted(call)
    })),
    Rule::must("http/param-header-base64", since(V2026_07_28), "basic/transports/streamable-http#value-encoding")
        .over(Http)
        .says("An Mcp-Param-{Name} value of the form =?base64?...?= is decoded as UTF-8 before comparison.")
        .how("Needs a tool with a string x-mcp-header parameter; a value missing either marker is literal.")
        .needs(need::MIRRORED)
        .on(Exchange(|call, scene| given(is_encoded(call, scene)).and(accepted(call)))),
    Rule::must(
        "http/param-header-invalid-characters",
        since(V2026_07_28),
        "basic/transports/streamable-http#server-behavior-for-custom-headers",
    )
    .over(Http)
    .says("A recognised Mcp-Param-{Name} header with invalid characters gets 400 with -32020.")
    .how(
        "Needs a tool with x-mcp-header; send raw non-ASCII or non-alphabet base64, but do not fail a server \
             for tolerating missing padding.",
    )
    .needs(need::MIRRORED)
    .on(Exchange(|call, _| {
        given(call.is_only(Flaw::IllegalParamHeader))?;
        rejected_for_characters(call)
    })),
    Rule::should(
        "http/param-header-numeric-compare",
        since(V2026_07_28),
        "basic/transports/streamable-http#server-validation",
    )
    .over(Http)
    .says("Integer parameter headers are compared with the body by numeric value.")
    .how("Needs a tool with an integer x-mcp-header parameter; send 42 against 42.0 and expect no -32020.")
    .needs(need::MIRRORED)
    .on(Exchange(|call, scene| given(is_respelled(call, scene)).and(accepted(call)))),
    Rule::must("tools/header-integer-range", since(V2026_07_28), "server/tools#x-mcp-header")
        .over(Http)
        .says("An integer mirrored into a header stays within plus or minus 2^53-1.")
        .how(
            "Needs a tool with an integer x-mcp-header parameter; the schema need not state bounds and no refusal \
             code is given, so only note an accepted larger value.",
        )
        .needs(need::MIRRORED)
        .on(Exchange(|call, scene| {
            given(mirrored(call, scene).any(|(_, value)| has_unsafe_integer(value)))?;
            require(!call.succeeded(), "a refusal of an integer beyond 2^53-1", call.outcome()).at_most(Advice)
        })),
];

/// Whether a more particular rule judges a -32020 to this request, whose headers were right.
pub fn has_unusual_headers(request: &Exchange, scene: &Scene) -> bool {
    request.request.http.as_ref().is_some_and(|head| head.lower_case)
        || request.request.header(header::NAME).and_then(base64_payload).is_some()
        || mirrored(request, scene).any(|(_, value)| !value.is_string() || !request.is_sound())
        || is_encoded(request, scene)
}

fn rejected(request: &Exchange, flaw: Flaw) -> Judgement {
    given(request.is_only(flaw))?;
    let is_right = request.status()? == 400 && request.code() == Some(code::HEADER_MISMATCH);
    // An intermediary may refuse it first, and owes no JSON-RPC error.
    let is_bare_400 = request.status()? == 400 && request.reply().is_none();
    require(is_right, "error -32020, HTTP status 400", request.outcome())
        .about(request.method())
        .at_most_if(is_bare_400, Warn)
}

fn rejected_for_characters(request: &Exchange) -> Judgement {
    let is_right = request.status()? == 400 && request.code().is_none_or(|code| code == code::HEADER_MISMATCH);
    require(is_right, "error -32020, HTTP status 400", request.outcome()).about(request.method())
}

fn accepted(request: &Exchange) -> Judgement {
    given(request.is_sound() && request.was_decided() && !has_unsafe_integer(request.params()))?;
    require(
        request.code() != Some(code::HEADER_MISMATCH),
        "anything but -32020, since the headers agree with the body",
        request.outcome(),
    )
    .at("/error/code")
}

/// The tool's mirrored parameters, each with its value in this call; null where it is absent.
fn mirrored<'a>(
    call: &'a Exchange,
    scene: &Scene<'a>,
) -> impl Iterator<Item = (&'a MirroredParam, &'a Value)> + use<'a> {
    let params = scene.tool(call).into_iter().flat_map(|tool| &tool.mirrored);
    params.map(|param| (param, call.params()["arguments"].pointer(&param.pointer).unwrap_or(&Value::Null)))
}

fn has_unsafe_integer(value: &Value) -> bool {
    value.as_f64().is_some_and(|it| it.abs() > LARGEST_SAFE_INTEGER)
        || members(value).any(|(_, it)| has_unsafe_integer(it))
}

fn is_encoded(call: &Exchange, scene: &Scene) -> bool {
    mirrored(call, scene).any(|(param, _)| call.request.header(&param.header).is_some_and(|it| it.contains("?base64?")))
}

fn is_respelled(call: &Exchange, scene: &Scene) -> bool {
    mirrored(call, scene)
        .any(|(param, value)| value.is_i64() && call.request.header(&param.header).is_some_and(|it| it.contains('.')))
}
