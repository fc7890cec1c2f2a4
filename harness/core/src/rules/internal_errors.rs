//! Valid requests that end in a fault of the server's own code.

use iri_string::types::IriStr;

use super::prelude::*;

/// What the runtimes of JavaScript, Python, Go, Rust, Java and .NET say of a slip in a program.
/// No author writes these to refuse a request.
const SLIPS: &[&str] = &[
    "cannot read properties of",
    "cannot read property",
    "cannot set properties of",
    "cannot destructure property",
    "cannot convert undefined or null",
    " is not a function",
    " is not iterable",
    "maximum call stack size exceeded",
    "invalid array length",
    "invalid count value",
    "invalid string length",
    "reduce of empty array",
    "converting circular structure",
    "know how to serialize a bigint",
    "'nonetype' object",
    "object has no attribute",
    "object is not subscriptable",
    "unsupported operand type",
    "list index out of range",
    "string index out of range",
    "maximum recursion depth exceeded",
    "is not json serializable",
    "nil pointer dereference",
    "runtime error: ",
    "panicked at",
    "index out of bounds",
    "nullpointerexception",
    "nullreferenceexception",
    "object reference not set",
];

/// These may explain a refusal, but not when they come as an internal error.
const UNCAUGHT: &[&str] =
    &["uri malformed", "invalid regular expression", "invalid time value", "invalid code point", "division by zero"];

pub const RULES: &[Rule] = &[Rule::must("robustness/no-internal-error", ALL, "")
    .says("A valid request does not end in a fault of the server's own code.")
    .how(
        "Judged by the wording that language runtimes give to a slip, such as a null dereference, and by a bare \
         internal error from something that serves other valid requests. Within an isError result it gets a \
         warning. An error in the server's own words is a refusal, and is not judged.",
    )
    .on(Exchange(|request, scene| {
        given(request.is_sound() && request.cancelled.is_none() && request.inputs.is_empty())?;
        let Some(complaint) = request.complaint() else { return request.result().and(held()) };
        let uri = request.params()["uri"].as_str();
        given(uri.is_none_or(|uri| IriStr::new(uri).is_ok()) && request.params().get("cursor").is_none())?;
        let data = request.error().map(|error| error["data"].to_string()).unwrap_or_default();
        let said = format!("{complaint} {data}").to_ascii_lowercase();
        let was_sent = |slip: &str| String::from_utf8_lossy(&request.request.body).to_ascii_lowercase().contains(slip);
        let uncaught = if request.code() == Some(code::INTERNAL_ERROR) { UNCAUGHT } else { &[] };
        let has_slipped = SLIPS.iter().chain(uncaught).any(|slip| said.contains(slip) && !was_sent(slip));
        let serves_others =
            |it: &Exchange| it.method() == request.method() && it.subject() == request.subject() && it.succeeded();
        let is_bare = request.code() == Some(code::INTERNAL_ERROR)
            && ["internal error", "internal server error"]
                .contains(&said.trim_end_matches("null").trim_end_matches([' ', '.']))
            && scene.everywhere().rev().any(serves_others);
        let at = if request.is_tool_error() { "/result/content" } else { "/error/message" };
        require(!has_slipped && !is_bare, "a result, or a refusal that says what is wrong", complaint.lines().next()?)
            .at(at)
            .at_most_if(request.is_tool_error(), Warn)
    }))];
