//! How messages are laid on the wire: encoding, lines and events.

use super::{Arrival, prelude::*};
use crate::{
    event::{How, Pipe, Write},
    wire::{Defect, Framing},
};

pub const RULES: &[Rule] = &[
    Rule::must("jsonrpc/utf8", since(V2025_03_26), "basic/transports/index#messages")
        .says("Every message the server writes is well-formed UTF-8.")
        .how("Decode the raw bytes strictly and provoke non-ASCII echoes; \\u escapes are legal.")
        .on(Frame(|frame, _| {
            given(!frame.reading.values.is_empty() || frame.carrier.is_none())?;
            require(frame.reading.defect != Some(Defect::NotUtf8), "UTF-8", "bytes that are not UTF-8")
        })),
    Rule::must("jsonrpc/no-batch-output", since(V2025_06_18), "schema#JSONRPCMessage")
        .says("The server never wraps its messages in a JSON array.")
        .how(
            "Flag any top-level array; how a server treats a batch sent to it is unspecified, so none is sent for \
             this rule.",
        )
        .on(Frame(|frame, scene| {
            let sent_a_batch = || scene.history().any(|it| it.request.json.is_array());
            let is_array = frame.reading.values.first()?.is_array();
            given(!is_array || (frame.holds_messages() && !sent_a_batch()))?;
            require(!is_array, "one JSON object", "an array")
        })),
    Rule::must("stdio/stdout-only-messages", ALL, "basic/transports/stdio")
        .over(Stdio)
        .says("Nothing but valid MCP messages appears on stdout.")
        .how(
            "Parse every line from start-up to exit; anything on stderr is legal, a trailing CR is harmless, and \
             blank lines merit a warning at most.",
        )
        .on(Frame(|frame, scene| {
            let expected = "a JSON-RPC message; logs belong on stderr";
            match &frame.reading.defect {
                Some(Defect::Blank) => broken(expected, "a blank line").at_most(Warn),
                Some(Defect::NotJson(why)) => broken(expected, format_args!("text that is not JSON ({why})")),
                Some(Defect::NotUtf8) => {
                    given(scene.revision == V2024_11_05).and(broken(expected, "bytes that are not UTF-8"))
                }
                _ => require(frame.holds_messages(), expected, "JSON that is no message"),
            }
            .about("stdout")
        })),
    Rule::must("stdio/one-message-per-line", ALL, "basic/transports/stdio")
        .over(Stdio)
        .says("Each message is one line ended by a newline and has no raw newline inside.")
        .how(
            "Flag pretty-printed, joined or unterminated JSON; split on byte 0x0A only, as escaped newlines and \
             U+2028 are legal.",
        )
        .on(Frame(|frame, _| {
            given(frame.holds_messages())?;
            let expected = "one message, then a newline";
            match (&frame.reading.defect, frame.framing) {
                (Some(Defect::Spread), _) => broken(expected, "a message over several lines"),
                (Some(Defect::Joined), _) | (_, Framing::Line { unseparated: true }) => {
                    broken(expected, "two messages with no newline between them")
                }
                _ => held(),
            }
            .about("stdout")
        })),
    Rule::implied("stdio/reads-by-line", ALL, "basic/transports/stdio")
        .over(Stdio)
        .says("The server finds message boundaries by newline, however the bytes are split across writes.")
        .how("Send two messages in one write, and one message in pieces that split a multi-byte character.")
        .on(Exchange(|request, scene| {
            given(request.is_sound() && request.request.write != Write::Whole)?;
            let actual = match request.request.write {
                Write::Split => "to a message that came in pieces",
                _ => "to one of two messages in one write",
            };
            let misread = matches!(request.code(), Some(code::PARSE_ERROR | code::INVALID_REQUEST));
            let sent_garbled = |it: &Message| it.json["id"].as_str().is_some_and(|id| id.contains('\u{fffd}'));
            let understood = request.reply().is_some_and(|reply| !misread && !sent_garbled(reply));
            given(understood || scene.catalog().served.contains(request.method()))?;
            require(understood, "a normal reply", format_args!("{} {actual}", request.outcome())).once_confirmed()
        })),
    Rule::should("stdio/exit-on-eof", since(V2026_07_28), "basic/transports/stdio#shutdown")
        .over(Stdio)
        .says("The server exits soon after its stdin reaches end of file.")
        .how(
            "Close stdin and wait a few seconds, also with a listen open; any exit code is legal, and older \
             revisions have no such rule.",
        )
        .on(Closing(exits_on_eof)),
    Rule::implied(
        "http/sse-events-are-messages",
        since(V2025_03_26),
        "basic/transports/streamable-http#receiving-messages",
    )
    .over(Http)
    .says("A stream is well-formed SSE, and each event with data holds one JSON-RPC message.")
    .how(
        "Use a real SSE parser; comments, empty-data events, multi-line data, CRLF, no event name and \
             2025-03-26 batches are legal.",
    )
    .needs(need::EVENT_STREAM)
    .on(Frame(event_is_message)),
    Rule::implied("sse/message-events", until(V2025_11_25), "basic/transports#http-with-sse")
        .over(Sse)
        .says("Server messages arrive on the stream as message events with JSON data.")
        .how("Use a real SSE parser; an event without a name counts as message, and keep-alives are legal.")
        .on(Frame(|frame, scene| {
            given(frame.event()?.name.as_deref() != Some("endpoint") && scene.connection.endpoint.is_some())?;
            event_is_message(frame, scene)
        })),
];

pub fn exits_on_eof(scene: &Scene) -> Judgement {
    given(scene.connection.pipe_closed?.0 == Pipe::Stdin)?;
    match scene.connection.ending.as_ref()?.how {
        How::Stuck(waited) => broken("the process exits", format_args!("it was still running after {waited:.1?}")),
        How::Dismissed(_) => None,
        _ => held(),
    }
    .about("end of input")
}

fn event_is_message(frame: &Arrival, _: &Scene) -> Judgement {
    let event = frame.event()?;
    let expected = "one JSON-RPC message in the data of a `message` event";
    match &frame.reading.defect {
        Some(Defect::Blank | Defect::NotUtf8) => None,
        _ if event.bare_json => broken(expected, "JSON without `data:` before it, which clients discard"),
        _ if !event.is_message() => given(frame.holds_messages())
            .and(broken(expected, "a message under another event name, which clients discard")),
        _ if event.unfinished => broken(expected, "an event without its closing blank line, which clients discard"),
        Some(Defect::Joined) => broken(expected, "several messages in one event"),
        Some(_) => broken(expected, "data that is not JSON"),
        None => require(frame.holds_messages(), expected, "JSON that is no message"),
    }
    .about("event stream")
}
