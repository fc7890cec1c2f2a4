//! What the event streams of Streamable HTTP carry, how they end, and how they resume.

use std::time::Duration;

use super::prelude::*;
use crate::{ledger::digest, protocol::capability_of};

/// How long a stream may stay open after its response before it counts as left open.
pub const LINGER: Duration = Duration::from_secs(1);
/// Two copies of a notice this close together are taken to be one.
const SAME_INSTANT: Duration = Duration::from_millis(50);

pub const RULES: &[Rule] = &[
    Rule::should(
        "http/stream-includes-response",
        between(V2025_03_26, V2025_11_25),
        "basic/transports#sending-messages-to-the-server",
    )
    .over(Http)
    .says("The stream opened by a POST eventually carries the response to each request in that POST.")
    .how("Read to the end; in 2025-11-25 resume with Last-Event-ID before judging.")
    .needs(need::EVENT_STREAM)
    .on(Exchange(|request, scene| {
        given(awaits_response(request))?;
        let expected = "the response on the request's own stream";
        let Some(reply) = request.reply() else {
            given(request.fate == Some(Fate::Cut) && scene.revision == V2025_11_25)?;
            return broken(expected, "the stream ended without it").once_confirmed();
        };
        let carrier = scene.carrier(reply)?;
        require(
            carrier.id == request.id || carrier.request.continues == Some(request.id),
            expected,
            "it came on another stream",
        )
    })),
    Rule::should(
        "http/stream-not-closed-early",
        between(V2025_03_26, V2025_06_18),
        "basic/transports#sending-messages-to-the-server",
    )
    .over(Http)
    .says("The server keeps a POST stream open until its response is sent.")
    .how(
        "Flag an end of stream before the response unless the session expired; 2025-11-25 allows early \
             closing.",
    )
    .needs(need::EVENT_STREAM)
    .on(Stream(|request, _| {
        given(awaits_response(request))?;
        require(request.reply().is_some(), "the response before the stream ends", "the stream ended first")
            .once_confirmed()
    })),
    Rule::should(
        "http/stream-ends-after-response",
        since(V2025_03_26),
        "basic/transports/streamable-http#receiving-messages",
    )
    .over(Http)
    .says("The server ends a POST stream once the final response is out.")
    .how("Wait briefly for the body to end; the TCP connection may stay open.")
    .needs(need::EVENT_STREAM)
    .on(Stream(|request, _| {
        given(request.is_http("POST") && request.request.form == Form::Call)?;
        let (end, at) = request.stream.end.as_ref()?;
        let lingered = at.since(request.reply()?.at);
        match end {
            StreamEnd::ClosedByClient => {
                given(lingered >= LINGER).and(broken("the end of the stream", "it was still open a second later"))
            }
            _ => held(),
        }
        .about("event streams")
    })),
    Rule::should(
        "http/stream-messages-related",
        between(V2025_03_26, V2025_11_25),
        "basic/transports#sending-messages-to-the-server",
    )
    .over(Http)
    .says("Requests and notifications on a POST stream concern the request that opened it.")
    .how("Flag only provable cases such as another request's progress token; task messages may use any stream.")
    .needs(need::SLOW)
    .on(Message(|message, scene| {
        let carrier = scene.carrier(message).filter(|it| it.is_http("POST") && message.kind == Kind::Notification)?;
        own_progress(message, carrier)
    })),
    Rule::must(
        "http/stream-notifications-related",
        since(V2026_07_28),
        "basic/transports/streamable-http#receiving-messages",
    )
    .over(Http)
    .says("Notifications on a response stream concern the request that opened it.")
    .how("Flag foreign progress tokens and change notifications outside a listen stream.")
    .needs(need::SLOW)
    .on(Message(|message, scene| {
        let carrier = scene.carrier(message).filter(|_| message.kind == Kind::Notification)?;
        let is_change = capability_of(message.method()).is_some();
        if is_change && !carrier.is_listen() {
            return broken("change notifications on a listen's stream only", "one on an ordinary request's stream")
                .at("/method");
        }
        own_progress(message, carrier)
    })),
    Rule::should("http/priming-event", only(V2025_11_25), "basic/transports#sending-messages-to-the-server")
        .over(Http)
        .says("A POST stream opens with an event that has an id and empty data.")
        .how(
            "Inspect the first event under 2025-11-25 only; JSON responses are exempt, and servers without \
             resumability commonly omit it.",
        )
        .needs(need::EVENT_STREAM)
        .on(Stream(|request, _| {
            // While answering initialize, the server cannot know that the client copes with empty data.
            given(awaits_response(request) && request.method() != "initialize" && request.stream.events > 0)?;
            require(request.stream.primed, "a first event with an id and empty data", "none").about("event streams")
        })),
    Rule::should("http/retry-before-close", only(V2025_11_25), "basic/transports#sending-messages-to-the-server")
        .over(Http)
        .says(
            "Before dropping the connection of an unfinished POST or GET stream, the server sends an SSE retry \
             field.",
        )
        .how("Needs a tool that disconnects mid-call; streams that end normally need no retry.")
        .needs(need::RESUMPTION)
        .on(Stream(|request, _| {
            given(awaits_response(request) && request.reply().is_none() && request.stream.last_event_id.is_some())?;

            require(request.stream.retry.is_some(), "a retry field before the connection closes", "none")
        })),
    Rule::should(
        "http/disconnect-is-not-cancel",
        between(V2025_03_26, V2025_11_25),
        "basic/transports#sending-messages-to-the-server",
    )
    .over(Http)
    .says("A dropped connection does not cancel the request it carried.")
    .how("Needs a slow tool with a visible effect or a resumable stream; redelivery itself is optional.")
    .needs(need::RESUMPTION)
    .presumes(Premise::Experiment)
    .on(Exchange(|request, scene| {
        given(request.was_dropped() && request.cancelled.is_none())?;
        given(scene.controls(request).any(Exchange::succeeded))?;
        // Redelivery is optional, so silence tells only where the server is known to redeliver.
        let redelivers =
            || scene.everywhere().any(|it| it.is_http("GET") && it.request.continues.is_some() && it.stream.events > 0);
        given(request.reply().is_some() || redelivers())?;
        require(request.succeeded(), "the usual result on the resumed stream", request.outcome())
            .once_confirmed()
            .at_most_if(request.reply().is_none(), Advice)
    })),
    Rule::must(
        "http/get-stream-no-responses",
        between(V2025_03_26, V2025_11_25),
        "basic/transports#listening-for-messages-from-the-server",
    )
    .over(Http)
    .says("No JSON-RPC response appears on a GET stream unless that stream resumes an earlier request.")
    .how("Keep a GET without Last-Event-ID open while POSTing requests.")
    .on(Message(|message, scene| {
        // Where a response goes once its own stream is gone is a race, with no stable verdict.
        given(message.kind == Kind::Response && scene.owner(message).is_none_or(|it| it.cancelled.is_none()))?;
        if scene.carrier(message).is_some_and(|it| is_plain_get(it) && it.has_event_stream()) {
            return broken("no response on a GET stream", "a response").about("GET");
        }
        given(scene.history().any(|it| is_plain_get(it) && it.is_streaming())).and(held())
    })),
    Rule::should(
        "http/get-stream-unrelated",
        between(V2025_03_26, V2025_11_25),
        "basic/transports#listening-for-messages-from-the-server",
    )
    .over(Http)
    .says("Messages on the GET stream do not belong to a client request in flight.")
    .how(
        "Needs a tool that reports progress or asks for input while a GET is open; resumed streams and task \
             messages are exempt.",
    )
    .needs(need::SLOW)
    .on(Message(|message, scene| {
        let methods = ["notifications/progress", "sampling/createMessage", "elicitation/create"];
        given(methods.contains(&message.method()) && message.params()["_meta"].get(meta::RELATED_TASK).is_none())?;
        let request = scene.owner(message).filter(|it| it.fate.is_none() && it.stream.end.is_none())?;
        given(request.cancelled.is_none() && scene.copy_of(message).is_none())?;
        require(
            !is_plain_get(scene.carrier(message)?),
            "it on the stream of the request that it belongs to",
            "it came on the GET stream",
        )
        .about(request.subject())
    })),
    Rule::must("http/no-broadcast", between(V2025_03_26, V2025_11_25), "basic/transports#multiple-connections")
        .over(Http)
        .says("Each server message travels on only one of the client's open streams.")
        .how(
            "Needs a uniquely identifiable notification or request with two streams open; identical list_changed \
             notices may be separate events.",
        )
        .needs(need::SLOW)
        .on(Message(|message, scene| {
            given(message.kind != Kind::Response && scene.history().filter(|it| it.is_streaming()).count() > 1)?;
            let Some(copy) = scene.copy_of(message) else { return held() };
            let is_identifiable = message.kind == Kind::Request || message.method() == "notifications/progress";
            let on_a_get = [copy, message].into_iter().any(|it| scene.carrier(it).is_some_and(is_plain_get));
            given(
                message.at.since(copy.at) < SAME_INSTANT
                    && (on_a_get || (message.kind == Kind::Request && copy.about == message.about)),
            )?;
            broken("each message on one stream", "the same message on two").at_most_if(!is_identifiable, Warn)
        }))
        .on(Frame(|frame, _| {
            let last = frame.carrier?.request.header(header::LAST_EVENT_ID)?;
            given(frame.event()?.id.as_deref() == Some(last) && frame.is_replay() && frame.holds_messages())?;
            broken("only what came after Last-Event-ID", "that very event again").about("GET").at_most(Warn)
        })),
    Rule::must(
        "http/event-id-unique",
        between(V2025_03_26, V2025_11_25),
        "basic/transports#resumability-and-redelivery",
    )
    .over(Http)
    .says("SSE event ids never repeat across the streams of one session, or of one client without sessions.")
    .how("Collect explicit id fields only; ids are optional, and replayed events keep theirs.")
    .needs(need::RESUMPTION)
    .on(Frame(|frame, scene| {
        let id = frame.event()?.id.as_ref().filter(|id| !id.is_empty())?;
        given(frame.carrier.is_none_or(|it| it.request.header(header::LAST_EVENT_ID).is_none()))?;
        // Without a session, the server cannot tell that two streams belong to one client.
        let is_sessionless = scene.connection.session.is_none() && scene.connection.initialize_answered.is_some();
        require(frame.earlier.is_none(), "an id not used before", format_args!("{id:?} again"))
            .about("event streams")
            .at_most_if(
                is_sessionless && frame.earlier.is_some_and(|it| Some(it.stream) != frame.carrier.map(|it| it.id)),
                Warn,
            )
    })),
    Rule::must(
        "http/replay-same-stream",
        between(V2025_03_26, V2025_11_25),
        "basic/transports#resumability-and-redelivery",
    )
    .over(Http)
    .says("Resuming with Last-Event-ID never replays messages from another stream.")
    .how("Needs event ids on two streams; replaying nothing, or 405, is legal.")
    .needs(need::RESUMPTION)
    .on(Frame(|frame, scene| {
        let resumed = frame.carrier.filter(|it| it.is_http("GET"))?.request.continues?;
        let replayed_from =
            frame.earlier.filter(|it| it.data_digest == digest(&frame.reading.bytes)).map(|it| it.stream);
        let response = frame.reading.values.first().filter(|it| Kind::of(it) == Kind::Response);
        let answers = response.and_then(|it| scene.history().rev().find(|request| request.request.has_id(&it["id"])));
        let origin = replayed_from.or(answers.map(|it| it.id))?;
        require(origin == resumed, "only messages of the resumed stream", "a message of another stream").about("GET")
    })),
    Rule::should("http/no-proxy-buffering", since(V2026_07_28), "basic/transports/streamable-http#receiving-messages")
        .over(Http)
        .says("SSE responses carry the header X-Accel-Buffering: no.")
        .how("Check SSE responses only; a proxy in front may have consumed the header.")
        .needs(need::EVENT_STREAM)
        .on(Stream(|request, scene| {
            let value = request.head.as_ref()?.headers.get("X-Accel-Buffering");
            given(request.request.form == Form::Call && request.request.is_legal())?;
            require(
                value.is_some_and(|it| it.eq_ignore_ascii_case("no")),
                "X-Accel-Buffering: no",
                value.unwrap_or("no such header"),
            )
            .about("event streams")
            .at_most_if(!scene.connection.local, Advice)
        })),
];

fn awaits_response(request: &Exchange) -> bool {
    let is_call = request.request.form == Form::Call && request.request.is_legal();

    is_call && request.has_event_stream() && request.cancelled.is_none() && !request.was_dropped()
}

pub fn is_plain_get(request: &Exchange) -> bool {
    request.is_http("GET") && request.request.header(header::LAST_EVENT_ID).is_none()
}

fn own_progress(message: &Message, carrier: &Exchange) -> Judgement {
    given(message.method() == "notifications/progress")?;
    require(
        message.about? == carrier.id,
        "progress of the request that opened the stream",
        "another request's progress",
    )
    .at("/params/progressToken")
}
