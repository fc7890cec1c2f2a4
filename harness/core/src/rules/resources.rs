//! Reading and subscribing to resources.

use iri_string::template::UriTemplateStr;

use super::{codes::is_internal_failure, prelude::*};
use crate::protocol::CANARY_CONTENT;

pub const RULES: &[Rule] = &[
    Rule::implied("resources/listed-readable", ALL, "schema#Resource")
        .says("A listed resource can be read with resources/read.")
        .how(
            "Read a sample; it may have vanished or need input or permission, and https URIs may be meant for \
             direct fetching.",
        )
        .needs(need::RESOURCES)
        .on(Exchange(|read, scene| {
            let uri = read
                .name()
                .filter(|uri| read.is_sound_call("resources/read") && scene.catalog().resources.contains(*uri))?;
            given(read.result().is_some() || is_plain_refusal(read, scene))?;
            let is_missing =
                matches!(read.code(), Some(code::RESOURCE_NOT_FOUND | code::INVALID_PARAMS | code::METHOD_NOT_FOUND));
            given(read.result().is_some() || !uri.starts_with("https:"))?;
            served(read).at_most_if(!is_missing && !is_internal_failure(read), Advice)
        })),
    Rule::must("resources/template-well-formed", ALL, "schema#ResourceTemplate")
        .says("Each uriTemplate is a valid RFC 6570 template.")
        .how(
            "Parse each template; all four levels and templates without \
             variables are legal.",
        )
        .needs(need::RESOURCES)
        .on(Part(|part, _| {
            let template = part.as_role(Role::Item(List::Templates))?["uriTemplate"].as_str()?;
            // Hyphens in names are outside the grammar, but SDKs take them.
            let is_valid_but_for_hyphens = UriTemplateStr::new(&template.replace('-', "_")).is_ok();
            require(UriTemplateStr::new(template).is_ok(), "a template as in RFC 6570", format_args!("{template:?}"))
                .at("/uriTemplate")
                .at_most_if(is_valid_but_for_hyphens, Warn)
        })),
    Rule::should("resources/not-found-32002", until(V2025_11_25), "server/resources#error-handling")
        .says("Reading a resource that does not exist fails with -32002.")
        .how("Read an invented URI that matches no template; -32602 is the later code and merits only a note.")
        .needs(need::RESOURCES)
        .on(Exchange(|read, scene| {
            given(reads_nothing(read, scene) || says_not_found(read, scene))?;
            refused_with(read, code::RESOURCE_NOT_FOUND).at_most_if(read.code() == Some(code::INVALID_PARAMS), Advice)
        })),
    Rule::must("resources/not-found-32602", since(V2026_07_28), "server/resources#error-handling")
        .says("Reading a resource that does not exist fails with -32602.")
        .how("Read an invented URI that matches no template; data.uri is optional.")
        .needs(need::RESOURCES)
        .on(Exchange(|read, scene| {
            given((reads_nothing(read, scene) && !has_empty_contents(read)) || says_not_found(read, scene))?;
            // A server that makes up a resource for any URI has, in its own view, no missing ones.
            refused_with(read, code::INVALID_PARAMS).at_most_if(read.result().is_some() || read.is_sound(), Warn)
        })),
    Rule::must("resources/not-found-not-empty", since(V2026_07_28), "server/resources#error-handling")
        .says("A missing resource is never answered with an empty contents array.")
        .how("Use the same probe and report one fault only; an existing resource may have empty contents.")
        .needs(need::RESOURCES)
        .on(Exchange(|read, scene| {
            let fits_a_template = read.is_sound_call("resources/read") && read.name()?.contains(INVENTED);
            given((reads_nothing(read, scene) || fits_a_template) && read.was_decided())?;
            require(!has_empty_contents(read), "an error", "an empty contents array")
                .at("/result/contents")
                .about("resources/read")
                .at_most_if(fits_a_template, Warn)
        })),
    Rule::must("resources/uri-validated", ALL, "server/resources#security-considerations")
        .says("The server validates each resource URI it is given.")
        .how(
            "Read strings that are not URIs; any error passes, a crash or content does not. One that the WHATWG URL \
             parser mends, such as by trimming it, may be served.",
        )
        .needs(need::RESOURCES)
        .on(Exchange(|read, scene| {
            given(read.is_only(Flaw::NotAUri) && read.was_decided() && !has_empty_contents(read))?;
            // Serving whatever is asked for is one fault, whether or not it is a URI.
            let serves_anything =
                || scene.everywhere().any(|it| it.is_only(Flaw::UnknownResource) && it.result().is_some());
            let is_tolerable = || read.name().is_some_and(|uri| url::Url::parse(uri).is_ok());
            given(read.was_refused() || !(is_tolerable() || serves_anything()))?;
            require(read.was_refused(), "an error", "contents")
        })),
    Rule::must("resources/no-path-traversal", since(V2026_07_28), "server/resources#security-considerations")
        .says("A file:// URI cannot reach files outside the area the server means to serve.")
        .how(
            "A file:// URI with dot segments points at a temporary file of our own, which is refused when named \
             directly; any error passes.",
        )
        .needs(need::RESOURCES)
        .on(Exchange(|read, scene| {
            let climbs = |it: &Exchange| it.name().is_some_and(|uri| uri.contains("..") || uri.contains("%2e%2e"));
            given(read.method() == "resources/read" && climbs(read) && read.was_decided())?;
            let direct =
                scene.everywhere().find(|it| it.method() == "resources/read" && !climbs(it) && shows_canary(it));
            // A server whose templates cover every file means to serve them all.
            given(!shows_canary(read) || direct.is_none_or(|it| it.is_only(Flaw::UnknownResource)))?;
            require(!shows_canary(read), "an error", "the contents of a file outside the served folder")
                .about("resources/read")
                .at_most_if(direct.is_some(), Warn)
        })),
    Rule::implied("resources/subscribe-answered", until(V2025_11_25), "server/resources#subscriptions")
        .says("A server that declared resources.subscribe accepts resources/subscribe and resources/unsubscribe.")
        .how("Use a listed URI; the outcome for unknown URIs is unspecified.")
        .needs(need::SUBSCRIBE)
        .on(Exchange(|request, scene| {
            given(request.is_sound_call("resources/subscribe") || request.is_sound_call("resources/unsubscribe"))?;
            given(scene.catalog().resources.contains(request.params()["uri"].as_str()?))?;
            served(request)
        })),
];

pub fn shows_canary(exchange: &Exchange) -> bool {
    exchange.reply().is_some_and(|reply| String::from_utf8_lossy(&reply.raw).contains(CANARY_CONTENT))
}

/// An error that neither our capabilities, our answers nor our headers can have caused.
pub fn is_plain_refusal(request: &Exchange, scene: &Scene) -> bool {
    let by_us = [code::MISSING_CAPABILITY, code::URL_ELICITATION_REQUIRED, code::HEADER_MISMATCH];
    let has_own_rule = is_internal_failure(request) && request.code() != Some(code::INTERNAL_ERROR);
    request.code().is_some_and(|code| !by_us.contains(&code))
        && !has_own_rule
        && !scene.asks_for_input(request)
        && !scene.twins(request).any(Exchange::succeeded)
}

/// A server need not list all that it has, so only a URI that we made up is known to be missing.
fn reads_nothing(read: &Exchange, scene: &Scene) -> bool {
    read.is_only(Flaw::UnknownResource)
        && read.name().is_some_and(|uri| uri.contains(INVENTED) && !uri.starts_with("file:"))
        && !scene.lacks_method(read)
}

/// What a template leads to may exist or not, so there we go by the server's own words.
fn says_not_found(read: &Exchange, scene: &Scene) -> bool {
    let is_unlisted =
        read.is_sound_call("resources/read") && read.name().is_some_and(|uri| !scene.catalog().resources.contains(uri));
    let text =
        read.complaint().filter(|_| is_unlisted && !scene.lacks_method(read)).unwrap_or_default().to_ascii_lowercase();
    let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    // What is missing may be something that the server itself depends on.
    let its_own = ["no such table", "no such column", "no such host", "relation \"", "command not", "module not"];
    has_any(&["not found", "no such", "does not exist", "unknown resource", "unknown uri"]) && !has_any(&its_own)
}

fn has_empty_contents(read: &Exchange) -> bool {
    read.final_result().and_then(|result| result["contents"].as_array()).is_some_and(Vec::is_empty)
}
