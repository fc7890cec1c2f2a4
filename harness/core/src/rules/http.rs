//! The HTTP endpoints: methods, statuses, media types, origins and addresses.

use super::{malformed::is_bad_notification, prelude::*};

pub const RULES: &[Rule] = &[
    Rule::must("http/single-endpoint", since(V2025_03_26), "basic/transports/streamable-http")
        .over(Http)
        .says("The server takes every client message by POST at one endpoint path.")
        .how(
            "POST each method to the same URL with both Accept types; the path is free, and a redirect merits a \
             note.",
        )
        .on(Exchange(|request, _| {
            given(request.is_sound() && request.is_http("POST"))?;
            let status = request.status().filter(|status| !(300..400).contains(status))?;
            require(
                request.reply().is_some() || ![404, 405].contains(&status),
                "a response at this URL",
                request.outcome(),
            )
            .once_confirmed()
        }))
        .on(Closing(|scene| {
            // A 404 means that the session has ended, unless the session then goes on.
            let last_served = scene.history().rev().find(|it| it.is_sound() && it.fate == Some(Fate::Answered))?;
            let not_found = scene
                .history()
                .filter(|it| it.is_sound() && it.status() == Some(404) && it.fate == Some(Fate::Excused));
            all(not_found
                .filter(|it| it.settled < Some(last_served.sent))
                .map(|it| broken("a response at this URL", it.outcome()).citing(it.id)))
        })),
    Rule::must("http/origin-rejected", since(V2025_03_26), "basic/transports/streamable-http#security--endpoint")
        .over(Http)
        .says("The server checks the Origin header on every connection and refuses origins it does not trust.")
        .how(
            "Send a foreign Origin with a correct Host on POST and GET; no Origin is legal, and a public server \
             may trust all origins, so fail only local ones.",
        )
        .needs(need::LOCAL)
        .on(Exchange(origin_rejected)),
    Rule::must("sse/origin-rejected", until(V2025_11_25), "basic/transports#security-warning")
        .over(Sse)
        .says("The server checks the Origin header on both endpoints and refuses origins it does not trust.")
        .how("Send a foreign Origin with a correct Host; any error status is legal, and fail only local servers.")
        .needs(need::LOCAL)
        .on(Exchange(origin_rejected)),
    Rule::must("http/origin-403", since(V2025_11_25), "basic/transports/streamable-http#security--endpoint")
        .over(Http)
        .says("An invalid Origin is refused with status 403.")
        .how(
            "Judge only when the origin was refused; the body is optional, and a 401 for missing credentials may \
             come first.",
        )
        .on(Exchange(|request, _| {
            given(request.is_only(Flaw::ForeignOrigin) && request.has_error_status() && !is_not_on_offer(request))?;
            has_status(request, 403)
                .about(verb(request))
                .at_most_if(request.request.header("Origin") == Some("null"), Warn)
        })),
    Rule::should("http/localhost-bind", since(V2025_03_26), "basic/transports/streamable-http#security--endpoint")
        .over(Http)
        .says("A locally run server listens on loopback only.")
        .how(
            "Judged on Linux for a server that we start, from its listening sockets. A container rightly binds \
             every interface.",
        )
        .needs(need::STARTED)
        .on(Closing(bound_to_loopback)),
    Rule::should("sse/localhost-bind", until(V2025_11_25), "basic/transports#security-warning")
        .over(Sse)
        .says("A locally run HTTP+SSE server listens on loopback only.")
        .how(
            "Judged on Linux for a server that we start, from its listening sockets. A container rightly binds \
             every interface.",
        )
        .needs(need::STARTED)
        .on(Closing(bound_to_loopback)),
    Rule::must("http/notification-202", since(V2025_03_26), "basic/transports/streamable-http#sending-messages")
        .over(Http)
        .says("An accepted notification POST gets status 202 and an empty body.")
        .how(
            "POST notifications/initialized, or any notification in 2026-07-28; an error status is a legal \
             refusal, but 200 and 204 are wrong.",
        )
        .on(Exchange(|notice, _| {
            let is_notice = notice.request.form == Form::Notification || notice.request.form == Form::Batch;
            given(
                is_notice && notice.request.replies_due() == 0 && notice.request.is_legal() && notice.reply().is_none(),
            )?;
            accepted_with_202(notice)
        })),
    Rule::must(
        "http/response-202",
        between(V2025_03_26, V2025_11_25),
        "basic/transports#sending-messages-to-the-server",
    )
    .over(Http)
    .says("An accepted POST of a JSON-RPC response gets status 202 and an empty body.")
    .how("Needs a server request to answer; an unsolicited response may get 202 or an error status.")
    .needs(need::ASKS)
    .on(Exchange(|answer, _| {
        given(answer.request.form == Form::Response && answer.request.flaws.is_empty())?;
        accepted_with_202(answer)
    })),
    Rule::must(
        "http/refused-message-error-status",
        since(V2025_03_26),
        "basic/transports/streamable-http#sending-messages",
    )
    .over(Http)
    .says(
        "A notification (or, before 2026-07-28, a response) that the server cannot accept gets an HTTP error \
             status.",
    )
    .how(
        "POST a malformed one; any 4xx or 5xx is legal with or without an id-less error body, and so is 202 \
             for one it ignores.",
    )
    .needs(need::MALFORMED)
    .on(Exchange(|notice, _| {
        let is_notice =
            matches!(notice.request.form, Form::Notification | Form::Response) || is_bad_notification(notice);
        given(is_notice && (!notice.request.is_legal() || notice.code().is_some()))?;
        let status = notice.status()?;
        given(status == 202 || status >= 400 || notice.stream.had_body)?;
        require(status >= 400 || !notice.stream.had_body, "an HTTP error status, or 202 with no body", notice.outcome())
    })),
    Rule::must("http/request-content-type", since(V2025_03_26), "basic/transports/streamable-http#sending-messages")
        .over(Http)
        .says(
            "A POSTed request is answered with application/json holding one JSON object or with \
             text/event-stream.",
        )
        .how(
            "Ignore media-type case and parameters; the choice may vary per request, HTTP-level refusals are \
             exempt, and a 2025-03-26 batch may yield an array.",
        )
        .on(Exchange(|request, _| {
            given(request.request.form == Form::Call && request.request.is_legal() && request.cancelled.is_none())?;
            let head = request.head.as_ref().filter(|head| head.status < 300)?;
            let expected = "application/json with one JSON-RPC response, or text/event-stream";
            match head.media_type().as_str() {
                "text/event-stream" => held(),
                "application/json" => require(
                    request.reply().is_some(),
                    expected,
                    format_args!("HTTP status {} with no response in its body", head.status),
                ),
                "" => broken(expected, format_args!("HTTP status {} with no Content-Type", head.status)),
                other => broken(expected, other),
            }
        })),
    Rule::must(
        "http/get-stream-or-405",
        between(V2025_03_26, V2025_11_25),
        "basic/transports#listening-for-messages-from-the-server",
    )
    .over(Http)
    .says("A GET on the endpoint yields a text/event-stream response or status 405.")
    .how(
        "Send it with session, version and Accept headers; a silent stream is legal, and a refused second GET \
             is not judged.",
    )
    .on(Exchange(|get, scene| {
        given(get.is_http("GET") && get.request.flaws.is_empty())?;
        // A server may have nothing to resume, and say so with any status but 200.
        given(get.request.header(header::LAST_EVENT_ID).is_none() || get.status() == Some(200))?;
        let is_second = scene.history().any(|it| it.id < get.id && it.is_http("GET") && it.has_event_stream());
        given((!is_second || !get.has_error_status()) && scene.connection.initialized_sent.is_some())?;
        let head = get.head.as_ref().filter(|head| !(300..400).contains(&head.status))?;
        let actual = format_args!("HTTP status {} with {:?}", head.status, head.media_type());
        require(get.has_event_stream() || head.status == 405, "text/event-stream, or status 405", actual)
    })),
    Rule::should(
        "http/get-delete-405",
        since(V2026_07_28),
        "basic/transports/streamable-http#earlier-streamable-http-revisions",
    )
    .over(Http)
    .says("A modern-only server answers GET and DELETE on the endpoint with 405.")
    .how("Send both; skip dual-era servers.")
    .needs(need::STATELESS_ONLY)
    .on(Exchange(|request, scene| {
        given(request.request.form == Form::Bodiless && request.request.flaws.is_empty() && scene.is_stateless_only())?;
        has_status(request, 405)
    })),
    Rule::should(
        "http/last-event-id-ignored",
        since(V2026_07_28),
        "basic/transports/streamable-http#earlier-streamable-http-revisions",
    )
    .over(Http)
    .says("A modern-only server disregards a Last-Event-ID header.")
    .how("Add it to a valid POST and expect the usual answer; skip dual-era servers.")
    .needs(need::STATELESS_ONLY)
    .on(Exchange(|request, scene| {
        given(
            request.is_sound() && request.request.header(header::LAST_EVENT_ID).is_some() && scene.is_stateless_only(),
        )?;
        require(request.result().is_some(), "the usual result", request.outcome())
    })),
    Rule::must(
        "http/unsupported-version-400",
        since(V2026_07_28),
        "basic/transports/streamable-http#protocol-version-header",
    )
    .over(Http)
    .says("A -32022 error travels with status 400.")
    .how("Put the same invented version in the header and in _meta.")
    .on(Exchange(|request, _| {
        given(request.code()? == code::UNSUPPORTED_VERSION)?;
        has_status(request, 400)
    })),
    Rule::must(
        "http/unknown-method-404",
        since(V2026_07_28),
        "basic/transports/streamable-http#protocol-version-header",
    )
    .over(Http)
    .says("An unimplemented method gets status 404 with a -32601 error body.")
    .how(
        "Send an invented method with a matching Mcp-Method; unknown tools, prompts and resources are not \
             this case.",
    )
    .needs(need::MALFORMED)
    .on(Exchange(|request, _| {
        given(request.request.form == Form::Call && request.is_only(Flaw::UnknownMethod))?;
        match request.code() {
            Some(code::METHOD_NOT_FOUND) => has_status(request, 404),
            None if request.has_error_status() => broken("status 404 with error -32601", request.outcome()),
            _ => None,
        }
    })),
    Rule::must("http/missing-meta-400", since(V2026_07_28), "basic/index#meta")
        .over(Http)
        .says("A request lacking a required _meta field gets status 400.")
        .how("Omit clientCapabilities with all headers right; other -32602 errors have no prescribed status.")
        .needs(need::MALFORMED)
        .on(Exchange(|request, scene| {
            given(super::meta::lacks_required_field(request, scene) && request.was_refused())?;
            has_status(request, 400).about(request.request.flaws[0])
        })),
    Rule::must("http/missing-capability-400", since(V2026_07_28), "basic/index#meta")
        .over(Http)
        .says("A -32021 error travels with status 400.")
        .how(
            "Needs a tool that depends on a client capability; note separately a stream that was already \
             committed to 200.",
        )
        .needs(need::ASKS)
        .on(Exchange(|request, _| {
            given(request.code()? == code::MISSING_CAPABILITY)?;
            // A stream that has carried something else had to commit to its status earlier.
            has_status(request, 400)
                .at_most_if(request.has_event_stream(), if request.related.is_empty() { Warn } else { Advice })
        })),
    Rule::must("sse/two-endpoints", until(V2025_11_25), "basic/transports#http-with-sse")
        .over(Sse)
        .says("The server offers an SSE endpoint for its own messages and a POST endpoint for the client's.")
        .how("GET the stream and POST initialize; paths are free and any 2xx with any body is legal for the POST.")
        .on(Exchange(|post, _| {
            given(post.is_http("POST") && post.request.flaws.is_empty() && post.request.form != Form::Batch)?;
            require(![404, 405].contains(&post.status()?), "the announced endpoint takes the POST", post.outcome())
        })),
    Rule::must("sse/endpoint-event", until(V2025_11_25), "basic/transports#http-with-sse")
        .over(Sse)
        .says("On connection the server sends an event named endpoint whose data is the URI to POST to.")
        .how(
            "Read the first event; a relative URI and leading comments are legal, and do not follow a URI on \
             another origin.",
        )
        .on(Frame(|frame, scene| {
            let event = frame.event().filter(|event| event.has_data && scene.connection.endpoint.is_none())?;
            if event.name.as_deref() != Some("endpoint") {
                return given(event.is_message())
                    .and(broken("an endpoint event first", "a message event").about("GET").at_most(Warn));
            }
            let is_uri = str::from_utf8(frame.reading.bytes.trim_ascii())
                .is_ok_and(|text| !text.is_empty() && iri_string::types::IriReferenceStr::new(text).is_ok());
            require(is_uri, "a URI", "data that is no URI").about("GET")
        }))
        .on(Closing(|scene| {
            let stream = scene.history().find(|it| it.is_http("GET") && it.stream.events > 0)?;
            require(scene.connection.endpoint.is_some(), "an endpoint event", "other events only").citing(stream.id)
        })),
];

/// A GET or DELETE that is refused for what it is, or for being a second stream, and not for its flaw.
pub fn is_not_on_offer(request: &Exchange) -> bool {
    request.request.form == Form::Bodiless && matches!(request.status(), Some(404 | 405 | 409))
}

fn verb(request: &Exchange) -> &str {
    request.request.http.as_ref().map_or("", |head| &head.method)
}

fn origin_rejected(request: &Exchange, scene: &Scene) -> Judgement {
    // A public server may trust every origin.
    given(request.is_only(Flaw::ForeignOrigin) && scene.connection.local)?;
    let status = request.status().filter(|_| !is_not_on_offer(request))?;
    require(status >= 400, "an HTTP error status", format_args!("HTTP status {status}"))
        .about(verb(request))
        // Pages opened from a file send it too, and a server may mean to trust those.
        .at_most_if(request.request.header("Origin") == Some("null"), Warn)
}

fn bound_to_loopback(scene: &Scene) -> Judgement {
    all(scene.connection.listening.iter().map(|address| {
        require(address.to_canonical().is_loopback(), "127.0.0.1 or ::1", format_args!("it listens on {address}"))
            .about("listening socket")
    }))
}

fn accepted_with_202(message: &Exchange) -> Judgement {
    let status = message.status().filter(|status| *status < 300)?;
    let body = if message.stream.had_body { " with a body" } else { "" };
    require(
        status == 202 && body.is_empty(),
        "HTTP status 202 with no body",
        format_args!("HTTP status {status}{body}"),
    )
}
