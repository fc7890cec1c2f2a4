//! Behaviour that breaks no keyword of the specification, but has broken real clients.

use mcp_assay_schema::shapes::{self, Sender};

use super::{framing::exits_on_eof, prelude::*};
use crate::event::{How, Pipe};

pub const RULES: &[Rule] = &[
    Rule::advice("advice/known-notifications", ALL)
        .says("Under notifications/, the server sends only what a revision defines.")
        .how(
            "Strict clients drop the connection at an unknown notification. Names under a vendor's own prefix are \
             left alone.",
        )
        .on(Message(|message, _| {
            let name = message.method().strip_prefix("notifications/")?;
            let is_defined =
                Revision::ALL.into_iter().any(|it| shapes::method(it, Sender::Server, message.method()).is_some());
            given(is_defined || !(name.contains(['/', '.']) || name == "tasks"))?;
            require(is_defined, "a notification that the protocol defines", message.method()).at("/method")
        })),
    Rule::advice("advice/duplicate-id-kept-apart", ALL)
        .over(Http)
        .says("Two requests in flight under one id each get their own response, or the second is refused.")
        .how(
            "Clients must not do this, but a retry by a proxy does; crossing the two hands one caller the other's \
             result.",
        )
        .needs(need::SLOW)
        .on(Closing(|scene| {
            let second = scene.history().find(|it| it.is_only(Flaw::IdInUse))?;
            let first = scene
                .history()
                .find(|it| it.is_sound() && it.cancelled.is_none() && it.request.id() == second.request.id())?;
            let is_own =
                first.result().is_none_or(|it| it.get("content").is_some() == (first.method() == "tools/call"));
            let stays_home = first.reply().is_some_and(|reply| reply.stream == Some(first.id));
            require(is_own && stays_home, "its own response on its own stream", "none, or the other request's")
                .citing(second.id)
                .citing(first.id)
        })),
    Rule::advice("advice/accept-wildcard", since(V2025_03_26))
        .over(Http)
        .says("A request with `Accept: */*` is served.")
        .how("Clients must list both media types, but a wildcard covers them, and many HTTP libraries send one.")
        .on(Exchange(|request, scene| {
            given(request.is_only(Flaw::NarrowAccept) && request.request.header("Accept")? == "*/*")?;
            let is_for_the_header =
                || request.status() == Some(406) || scene.controls(request).any(Exchange::succeeded);
            given(!request.has_error_status() || is_for_the_header())?;
            require(!request.has_error_status(), "the usual result", request.outcome()).about("Accept: */*")
        })),
    Rule::advice("advice/endpoint-not-redirected", ALL)
        .over(Http)
        .says("The endpoint answers at the URL that clients are given, without a redirect.")
        .how("Many clients do not follow a redirect of a POST, or drop their credentials when they do.")
        .on(Exchange(|request, _| {
            let status = request.status().filter(|_| request.is_sound())?;
            require(!(300..400).contains(&status), "a response", format_args!("HTTP status {status}"))
                .about("the endpoint")
        })),
    Rule::advice("advice/no-empty-events", between(V2025_03_26, V2025_06_18))
        .over(Http)
        .says("Events with empty data go only to clients of 2025-11-25.")
        .how("Clients of earlier revisions parse every event's data as JSON, and fail on an empty one.")
        .needs(need::EVENT_STREAM)
        .on(Frame(|frame, _| {
            given(frame.event()?.has_data && frame.event()?.is_message())?;
            require(
                !frame.reading.bytes.trim_ascii().is_empty(),
                "a message in every event",
                "an event with empty data",
            )
            .about("event streams")
        })),
    Rule::advice("advice/line-separators-escaped", ALL)
        .over(Http)
        .says("U+2028 and U+2029 are escaped in event streams.")
        .how("They are legal unescaped, but some clients split lines at them and lose the message.")
        .needs(need::EVENT_STREAM)
        .on(Frame(|frame, _| {
            let text = frame.event().and(str::from_utf8(&frame.reading.bytes).ok())?;
            let is_raw = !text.is_ascii() && text.contains(['\u{2028}', '\u{2029}']);
            given(is_raw || text.contains("\\u2028"))?;
            require(!is_raw, r"\u2028", "the character itself").about("event streams")
        })),
    Rule::advice("advice/schema-satisfiable", ALL)
        .says("Some arguments satisfy each tool's inputSchema.")
        .how("A typical cause is a required name that is missing from properties, with additionalProperties false.")
        .needs(need::TOOLS)
        .on(Part(|part, scene| {
            let tool = scene.catalog().tools.get(part.as_tool()?["name"].as_str()?)?;
            require(!tool.is_unsatisfiable(), "a schema that some arguments satisfy", "none can").at("/inputSchema")
        })),
    Rule::advice("advice/valid-arguments-accepted", ALL)
        .says("Arguments that satisfy a tool's inputSchema are not refused as ill-typed.")
        .how(
            "Judged by the wording of common validators. A model has only the published schema to go by, and \
             `arguments` may be left out when none is required.",
        )
        .needs(need::CALL)
        .on(Exchange(|call, _| {
            given(
                call.is_sound_call("tools/call")
                    && call.inputs.is_empty()
                    && call.params().get("task").is_none()
                    && call.was_decided()
                    && !blames_its_output(call),
            )?;
            let phrases = [
                "invalid_type",
                "invalid_union",
                "input should be",
                "field required",
                "invalid input: expected",
                "invalid discriminator",
                "cannot unmarshal",
                "invalid type:",
                "missing field",
                "input validation error",
                "expected object",
                "expected string",
                "is not of type",
                "must be a string",
                "must be an integer",
                "must be of type",
                "invalid arguments",
            ];
            require(
                !mentions(call, &phrases),
                "the arguments are taken, since they satisfy the inputSchema",
                "a validation error",
            )
        })),
    Rule::advice("advice/own-output-accepted", since(V2025_06_18))
        .says("A tool's output passes the server's own check against its outputSchema.")
        .how("SDKs turn output that breaks the schema into an error, so the tool can never succeed for that input.")
        .needs(need::STRUCTURED)
        .on(Exchange(|call, scene| {
            scene.tool(call).filter(|_| call.is_sound() && call.was_decided())?.output.as_ref()?;
            require(
                !blames_its_output(call),
                "structured content that fits the outputSchema",
                "an error about the tool's own output",
            )
        })),
    Rule::advice("advice/progress-for-every-token", ALL)
        .says("A tool that reports progress does so for every token, 0 and the empty string included.")
        .how("Progress is optional, but a test for truthiness drops it for clients whose first token is 0.")
        .needs(need::SLOW)
        .on(Exchange(|call, scene| {
            let token = call.meta("progressToken").filter(|token| **token == 0 || **token == "")?;
            given(call.succeeded() && call.cancelled.is_none())?;
            let reported = |it: &Exchange| it.related(PROGRESS).next().is_some();
            let twin = scene.twins(call).find(|it| reported(it))?;
            // Progress under a mangled token has a rule of its own.
            given(!scene.connection.heard(PROGRESS).any(|it| it.about.is_none() && it.at > call.sent))?;
            require(reported(call), format_args!("progress for the token {token}"), "none, though other tokens get it")
                .citing(twin.id)
        })),
    Rule::advice("advice/exit-on-eof", until(V2025_11_25))
        .over(Stdio)
        .says("The server exits soon after its stdin ends.")
        .how("Only 2026-07-28 asks for it, but a server that stays is left behind by every host that crashes.")
        .on(Closing(exits_on_eof)),
    Rule::advice("advice/answers-before-exit", ALL)
        .over(Stdio)
        .says("Requests that are in flight when stdin ends are answered before the server exits.")
        .how("A script that pipes requests into the server loses their responses otherwise.")
        .needs(need::SLOW)
        .on(Closing(|scene| {
            let (pipe, closed) = scene.connection.pipe_closed?;
            given(pipe == Pipe::Stdin && matches!(scene.connection.ending.as_ref()?.how, How::Exited { .. }))?;
            let call = scene
                .history()
                .next_back()
                .filter(|it| it.is_sound() && it.runs_application() && it.was_open_at(closed))?;
            require(call.reply().is_some(), "a result or an error", "the server exited without one").citing(call.id)
        })),
    Rule::advice("advice/closed-stdout-handled", ALL)
        .over(Stdio)
        .says("The server ends cleanly when the host stops reading its stdout.")
        .how("A host that quits closes the pipe; an unhandled write error then shows as a crash.")
        .on(Closing(|scene| {
            given(scene.connection.pipe_closed?.0 == Pipe::Stdout)?;
            let How::Exited { success, status } = &scene.connection.ending.as_ref()?.how else { return None };
            // Ending by SIGPIPE is how Unix programs are meant to.
            require(*success || status.contains("SIGPIPE"), "a clean exit", status)
                .about("closed stdout")
                .each(|it| it.shows_stderr = true)
        })),
];

fn mentions(call: &Exchange, phrases: &[&str]) -> bool {
    call.complaint().map(str::to_ascii_lowercase).is_some_and(|text| phrases.iter().any(|phrase| text.contains(phrase)))
}

fn blames_its_output(call: &Exchange) -> bool {
    mentions(call, &["output validation", "invalid structured content", "output schema", "outputschema"])
}
