//! `_meta`: the keys that a server writes, and the fields that every stateless request carries.

use super::{envelopes::stateless_result, prelude::*};
use crate::protocol::pointer_step;

/// Names under `io.modelcontextprotocol/` that the core or an official extension defines.
const OFFICIAL: [&str; 10] = [
    "protocolVersion",
    "clientCapabilities",
    "clientInfo",
    "serverInfo",
    "logLevel",
    "subscriptionId",
    "related-task",
    "model-immediate-response",
    "tasks",
    "ui",
];
const TOP_LEVEL_DOMAINS: [&str; 8] = ["com", "org", "net", "io", "dev", "ai", "app", "edu"];

pub const RULES: &[Rule] = &[
    Rule::must("meta/key-format", since(V2025_06_18), "basic/index#meta")
        .says(
            "Each _meta key the server writes is an optional prefix of dotted labels (letter first, letter or \
             digit last) ending in a slash, then a name that is empty or starts and ends alphanumeric.",
        )
        .how(
            "Check top-level _meta keys only; unprefixed keys are legal, and names may hold hyphens, underscores \
             and dots inside.",
        )
        .on(Part(|part, _| {
            keys(part, |key| {
                require(
                    is_well_formed(key),
                    "an optional prefix of dotted labels, then a name",
                    format_args!("{key:?}"),
                )
            })
        })),
    Rule::should("meta/reverse-dns-prefix", since(V2025_11_25), "basic/index#meta")
        .says("_meta prefixes are written in reverse DNS order.")
        .how("Warn only on plain forward domains such as example.com/; a one-label prefix is well-formed.")
        .on(Part(|part, _| {
            keys(part, |key| {
                let labels = labels(key)?;
                let is_domain = |label: &&str| TOP_LEVEL_DOMAINS.contains(label);
                let is_forward = labels.len() > 1 && is_domain(labels.last()?) && !is_domain(labels.first()?);
                require(!is_forward, "a prefix such as com.example/", format_args!("{key:?}"))
            })
        })),
    Rule::implied("meta/reserved-prefix-unused", since(V2025_11_25), "basic/index#meta")
        .says("The server invents no _meta keys under a prefix whose second label is modelcontextprotocol or mcp.")
        .how("Allow keys of the core and of official extensions; com.example.mcp/ is not reserved.")
        .on(Part(|part, _| keys(part, |key| unreserved(key, labels(key)?.iter().skip(1).take(1))))),
    Rule::implied("meta/reserved-label-unused", only(V2025_06_18), "basic/index#meta")
        .says(
            "The server invents no _meta keys under a prefix in which modelcontextprotocol or mcp is followed by \
             another label.",
        )
        .how("Allow keys that later revisions or official extensions define.")
        .on(Part(|part, _| keys(part, |key| unreserved(key, labels(key)?.iter().rev().skip(1))))),
    Rule::must("meta/trace-context-format", since(V2026_07_28), "basic/index#meta")
        .says("traceparent, tracestate and baggage values in the server's _meta are in the W3C formats.")
        .how("Parse them when present; they are optional, and echoes of the tester's own bad values do not count.")
        .on(Part(|part, _| {
            keys(part, |key| {
                let is_valid = match key {
                    "traceparent" => is_traceparent,
                    "tracestate" | "baggage" => is_list_of_pairs,
                    _ => return None,
                };
                let value = &part.value["_meta"][key];
                given(part.owner.and_then(|request| request.meta(key)) != Some(value))?;
                require(value.as_str().is_some_and(is_valid), format_args!("{key} in the W3C format"), value)
            })
        })),
    Rule::must("meta/required-fields-enforced", since(V2026_07_28), "basic/index#meta")
        .says(
            "A request without io.modelcontextprotocol/protocolVersion or \
             io.modelcontextprotocol/clientCapabilities in _meta is refused with -32602.",
        )
        .how(
            "Omit each in turn; on HTTP -32020 is defensible for the missing version, and a dual-era server may \
             treat a request with no modern _meta as legacy.",
        )
        .needs(need::MALFORMED)
        .on(Exchange(|request, scene| {
            // A server of both eras may serve it as an older client's, but its other stateless fields rule out
            // most refusals.
            if request.is_only(Flaw::NoVersionInMeta) && !scene.is_stateless_only() {
                given(request.meta(meta::CAPABILITIES).is_some() && request.code()? != code::HEADER_MISMATCH)?;
                return refused_with(request, code::INVALID_PARAMS).about(Flaw::NoVersionInMeta).at_most(Warn);
            }
            given(
                lacks_required_field(request, scene)
                    && !(request.result().is_some() && is_refused_when_first(request, scene)),
            )?;
            let lacks_version = request.is_only(Flaw::NoVersionInMeta);
            if lacks_version && request.code() == Some(code::HEADER_MISMATCH) {
                return held();
            }
            refused_with(request, code::INVALID_PARAMS).about(request.request.flaws[0])
        })),
    Rule::implied("meta/client-info-optional", since(V2026_07_28), "basic/index#meta")
        .says("A request without io.modelcontextprotocol/clientInfo is served normally.")
        .how("Send server/discover with only the two required keys.")
        .on(Exchange(|request, scene| {
            given(request.is_sound() && request.meta(meta::CLIENT_INFO).is_none())?;
            // Another process may not know the cursor.
            let is_fair =
                |twin: &Exchange| twin.connection == request.connection || request.params().get("cursor").is_none();
            let was_served = |twin: &Exchange| twin.result().is_some() && twin.meta(meta::CLIENT_INFO).is_some();
            given(scene.controls(request).any(|twin| is_fair(twin) && was_served(twin)))?;
            served(request)
        })),
    Rule::should("meta/client-info-no-effect", since(V2026_07_28), "basic/index#meta")
        .says("The server's behaviour does not depend on the clientInfo it is given.")
        .how(
            "Compare discovery and lists under two client names, with a same-name control run to rule out natural \
             drift.",
        )
        .presumes(Premise::Experiment)
        .on(Listing(|last, scene| {
            let mut own = scene.listings(last.list).rev().filter(|it| it.connection == last.connection);
            let (_, middle, first) = (own.next().filter(|_| last.complete)?, own.next()?, own.next()?);
            given(first.client_name == last.client_name && middle.client_name != last.client_name)?;
            given(first.keys == last.keys)?;
            require(middle.key_set() == last.key_set(), "the same list for every client name", "another list")
                .citing(*middle.pages.first()?)
        }))
        .on(Exchange(|last, scene| {
            given(last.is_sound_call("server/discover"))?;
            let mut own = scene.history().rev().filter(|it| it.is_sound_call("server/discover") && it.id < last.id);
            let (middle, first) = (own.next()?, own.next()?);
            given(first.client_name() == last.client_name() && middle.client_name()? != last.client_name()?)?;
            let told = |it: &Exchange| {
                it.result()
                    .map(|result| ["capabilities", "instructions", "supportedVersions"].map(|key| result[key].clone()))
            };
            given(told(first) == told(last))?;
            require(told(middle) == told(last), "the same answer for every client name", "another answer")
                .citing(middle.id)
        })),
    Rule::should("meta/server-info-in-results", since(V2026_07_28), "basic/index#meta")
        .says("Every result names the server in _meta under io.modelcontextprotocol/serverInfo.")
        .how("Check all results, not only discovery; operators may switch it off, and errors have no _meta.")
        .on(Message(|message, scene| {
            let info = stateless_result(message, scene)?["_meta"].get(meta::SERVER_INFO);
            require(info.is_some(), format_args!("{} in _meta", meta::SERVER_INFO), "none")
                .at("/result/_meta")
                .about("results")
        })),
];

/// A server of both eras may take a request without a version for one of the handshake era.
pub fn lacks_required_field(request: &Exchange, scene: &Scene) -> bool {
    request.is_only(Flaw::NoCapabilitiesInMeta) || (request.is_only(Flaw::NoVersionInMeta) && scene.is_stateless_only())
}

/// Whether a request with the same flaw was refused when no good one had come before it.
pub fn is_refused_when_first(request: &Exchange, scene: &Scene) -> bool {
    let is_first =
        |it: &Exchange| !scene.ledger.history(it.connection).any(|other| other.id < it.id && other.is_sound());
    scene.everywhere().any(|it| it.request.flaws == request.request.flaws && it.was_refused() && is_first(it))
}

fn keys(part: &Part, judge: impl Fn(&str) -> Judgement) -> Judgement {
    all(members(&part.value["_meta"]).map(|(key, _)| {
        judge(key).at(format_args!("/_meta/{}", pointer_step(key))).about(format_args!("_meta key {key}"))
    }))
}

fn labels(key: &str) -> Option<Vec<&str>> {
    Some(key.split_once('/')?.0.split('.').collect())
}

fn unreserved<'a>(key: &str, mut places: impl Iterator<Item = &'a &'a str>) -> Judgement {
    let name = key.strip_prefix("io.modelcontextprotocol/").unwrap_or_default();
    let is_invented = places.any(|label| ["modelcontextprotocol", "mcp"].contains(label)) && !OFFICIAL.contains(&name);
    require(!is_invented, "a prefix of the server's own", format_args!("{key:?}, under a prefix reserved for MCP"))
}

pub fn is_well_formed(key: &str) -> bool {
    let is_word = |word: &str, inner: &str| {
        let is_edge = |character: char| character.is_ascii_alphanumeric();
        word.starts_with(is_edge) && word.ends_with(is_edge) && word.chars().all(|it| is_edge(it) || inner.contains(it))
    };
    let is_label = |label: &&str| label.starts_with(|it: char| it.is_ascii_alphabetic()) && is_word(label, "-");
    let name = key.split_once('/').map_or(key, |(_, name)| name);
    labels(key).unwrap_or_default().iter().all(is_label) && (name.is_empty() || is_word(name, "-_."))
}

fn is_traceparent(text: &str) -> bool {
    let fields: Vec<_> = text.split('-').collect();
    let is_hex =
        |field: &str, length| field.len() == length && field.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
    let [version, trace, parent, flags, ref later @ ..] = fields[..] else { return false };
    let is_id = |field: &str, length| is_hex(field, length) && field.bytes().any(|it| it != b'0');
    let is_known_version = is_hex(version, 2) && version != "ff" && (later.is_empty() || version != "00");
    is_known_version && is_id(trace, 32) && is_id(parent, 16) && is_hex(flags, 2)
}

fn is_list_of_pairs(text: &str) -> bool {
    let is_key = |key: &str| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic());
    let mut pairs = text.split(',').map(str::trim).filter(|pair| !pair.is_empty());
    text.is_ascii() && pairs.all(|pair| pair.split_once('=').is_some_and(|(key, _)| is_key(key.trim())))
}
