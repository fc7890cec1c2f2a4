//! Session ids on Streamable HTTP.

use std::collections::HashSet;

use super::{prelude::*, texts::differing_bytes};

/// Ids of sixteen random hexadecimal digits, or 64 bits, differ in at least this many places.
const MIN_RANDOM_CHARACTERS: usize = 12;
const SUBJECT: &str = "session ids";

pub const RULES: &[Rule] = &[
    Rule::must("session/id-visible-ascii", between(V2025_03_26, V2025_11_25), "basic/transports#session-management")
        .over(Http)
        .says("An Mcp-Session-Id value consists only of bytes 0x21 to 0x7E.")
        .how("Inspect the initialize response; issuing no session id is legal.")
        .needs(need::SESSION)
        .on(Exchange(|request, _| {
            let id = issued(request).filter(|_| request.method() == "initialize")?;
            let is_visible = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_graphic());
            require(is_visible, "only bytes 0x21 to 0x7E", format_args!("{id:?}")).about(SUBJECT)
        })),
    Rule::should("session/id-unguessable", between(V2025_03_26, V2025_11_25), "basic/transports#session-management")
        .over(Http)
        .says("Session ids are globally unique and cryptographically strong.")
        .how("Open several sessions and flag only repeats, counters or very short ids; the format is free.")
        .needs(need::SESSION)
        .on(Run(|scene| {
            let first = scene.ledger.handshakes.iter().filter(|it| !it.repeated);
            let issued: Vec<_> = first.filter_map(|it| Some((it.send, it.session.as_deref()?))).collect();
            let (&(send, last), others) = issued.split_last().filter(|(_, others)| others.len() >= 2)?;
            let is_repeated = issued.iter().map(|(_, id)| id).collect::<HashSet<_>>().len() < issued.len();
            let most = others.iter().map(|(_, other)| differing_bytes(last, other)).max()?;
            match most {
                _ if is_repeated => broken("a new id for each session", "the same id twice"),
                ..MIN_RANDOM_CHARACTERS => {
                    broken("long random ids", format_args!("ids that differ in at most {most} characters"))
                }
                _ => held(),
            }
            .about(SUBJECT)
            .citing(others[0].0)
            .citing(send)
        })),
    Rule::should("session/missing-id-400", between(V2025_03_26, V2025_11_25), "basic/transports#session-management")
        .over(Http)
        .says("A server that requires sessions answers a non-initialize request lacking Mcp-Session-Id with 400.")
        .how("Omit the header once an id was issued; serving the request is legal if sessions are optional there.")
        .needs(need::SESSION)
        .on(Exchange(|request, scene| {
            given(request.is_only(Flaw::NoSession) && !super::http::is_not_on_offer(request))?;
            let is_required = || {
                scene.history().any(|it| it.is_only(Flaw::NoSession) && it.is_http("POST") && it.status() == Some(400))
            };
            let is_due =
                request.was_refused() || (request.is_http("POST") && request.method() != "ping" && is_required());
            if is_due { has_status(request, 400).about(Flaw::NoSession) } else { held() }
        })),
    Rule::must("session/terminated-404", between(V2025_03_26, V2025_11_25), "basic/transports#session-management")
        .over(Http)
        .says("A request bearing the id of an ended session gets 404.")
        .how(
            "DELETE the session and reuse its id; skip if DELETE gave 405, and only warn about ids that were \
             never issued.",
        )
        .needs(need::SESSION)
        .on(Exchange(|request, _| {
            let was_never_issued = request.is_only(Flaw::UnknownSession);
            given((request.is_only(Flaw::EndedSession) || was_never_issued) && request.status()? != 405)?;
            has_status(request, 404)
                .about(request.request.flaws[0])
                .at_most_if(was_never_issued || request.request.form != Form::Call, Warn)
        })),
    Rule::implied(
        "session/delete-ends-or-405",
        between(V2025_03_26, V2025_11_25),
        "basic/transports#session-management",
    )
    .over(Http)
    .says("A DELETE with a live session id ends that session or is answered with 405.")
    .how("Accept any 2xx or 405.")
    .needs(need::SESSION)
    .on(Exchange(|request, _| {
        given(
            request.is_http("DELETE")
                && request.request.flaws.is_empty()
                && request.request.header(header::SESSION).is_some(),
        )?;
        let status = request.status().filter(|status| *status != 404)?;
        require(status < 300 || status == 405, "HTTP status 2xx or 405", format_args!("HTTP status {status}"))
    }))
    .on(Closing(|scene| {
        // A 404 says that the session had ended already, unless it then goes on.
        let delete = scene
            .history()
            .find(|it| it.is_http("DELETE") && it.request.flaws.is_empty() && it.status() == Some(404))?;
        given(scene.connection.session.is_some() && scene.history().any(|it| it.id > delete.id && it.succeeded()))?;
        broken("HTTP status 2xx or 405", "HTTP status 404, though the session is live").citing(delete.id)
    })),
    Rule::should(
        "session/id-ignored",
        since(V2026_07_28),
        "basic/transports/streamable-http#earlier-streamable-http-revisions",
    )
    .over(Http)
    .says("A modern-only server disregards an incoming Mcp-Session-Id and never issues or echoes one.")
    .how("Add the header to a valid request and inspect the response headers; skip dual-era servers.")
    .needs(need::STATELESS_ONLY)
    .on(Exchange(|request, scene| {
        given(request.is_sound() && scene.is_stateless_only())?;
        if issued(request).is_some() {
            return broken("no Mcp-Session-Id in the response", "one").about(SUBJECT);
        }
        request.request.header(header::SESSION)?;
        require(request.result().is_some(), "the usual result", request.outcome()).about(SUBJECT)
    })),
];

fn issued(request: &Exchange) -> Option<&str> {
    request.head.as_ref()?.headers.get(header::SESSION)
}
