//! Valid requests that end in a fault of the server's own code.

use iri_string::types::IriStr;

use super::{
    codes::{has_refusal_code, was_sent},
    prelude::*,
};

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
    "runtime error: index out of range",
    "runtime error: slice bounds",
    "runtime error: integer divide",
    "runtime error: makeslice",
    "runtime error: hash of",
    "runtime error: comparing",
    "panicked at",
    "index out of bounds: the len is",
    "nullpointerexception",
    "nullreferenceexception",
    "object reference not set",
    "' before initialization",
    "convert a bigint",
    "cannot mix bigint",
    "be converted to a bigint",
    "digits argument must be between",
    "unhashable type",
    "pop from empty list",
    "arg is an empty sequence",
    "iterable argument is empty",
    "referenced before assignment",
    "cannot access local variable",
    "called `option::unwrap()`",
    "is not a char boundary",
    "out of bounds for length",
    "concurrentmodificationexception",
    // The SDKs say these of a result that breaks the tool's own output schema.
    "output validation error",
    "invalid structured content",
    "invalid tools/call result",
];

/// V8 says these of a slip, and so might an author under the code of a refusal.
const PLAIN_SLIPS: &[&str] = &["invalid array length", "invalid count value", "invalid string length"];

/// These may explain a refusal, but not when they come as an internal error.
const UNCAUGHT: &[&str] = &[
    "uri malformed",
    "invalid regular expression",
    "invalid time value",
    "invalid code point",
    "invalid typed array length",
    "division by zero",
    " is not defined",
    "unexpected token",
    "unexpected end of json",
    "typeerror",
    "rangeerror",
    "syntaxerror",
    "keyerror",
    "indexerror",
    "overflowerror",
    "assertionerror",
];

/// An internal error that has one of these is a refusal under the wrong code, or a failure of
/// something that the server depends on.
const REFUSALS: &str = "invalid|unknown|not found|no such|not exist|n't exist|enoent|not allowed|not supported|\
    not permitted|must|should|required|missing|unsupported|denied|forbidden|unauthorized|already|please|\
    not available|unavailable|timed out|econn|eacces|fetch failed|cancel|abort|capabilit";
/// With one of these, or with a value from the request, it may be either.
const DOUBTS: &str = "n't|not a |not be |cannot |too |exceeds|limit|only|malformed|illegal|bad |no | expected|\
    failed to|unable to|could not|timeout";

/// What SDKs say in place of an exception that they hide.
const STOCK_MESSAGES: &[&str] = &["internal error", "internal server error", "an error occurred"];
/// Parts of a stack trace, or of the report of an exception.
const TRACES: &str = "traceback|    at |\tat |\\tat |goroutine |panic:|panicked|exception:|uncaught|unhandled";

const EXPECTED: &str = "a result, or a refusal that says what is wrong";

pub const RULES: &[Rule] = &[Rule::must("robustness/no-internal-error", ALL, "")
    .says("A valid request does not end in a fault of the server's own code.")
    .how(
        "It fails on the signs of an uncaught exception: the wording that language runtimes give to a slip, such as \
         a null dereference, or a -32603 with a stack trace or a bare \"Internal error\". Within an isError result a \
         slip gets a warning. So does any other -32603 that does not read like a refusal. Except for a slip, the \
         same tool, prompt or method must serve other valid requests.",
    )
    .on(Exchange(|request, scene| {
        if has_a_lone_surrogate(request) && request.code() == Some(code::INTERNAL_ERROR) {
            let complaint = request.complaint().filter(|it| has_slipped(request, it))?;
            return broken(EXPECTED, complaint.lines().next()?).at("/error/message");
        }
        given(request.is_sound() && request.cancelled.is_none() && request.inputs.is_empty())?;
        let Some(complaint) = request.complaint() else { return request.result().and(held()) };
        let uri = request.params()["uri"].as_str();
        given(uri.is_none_or(|uri| IriStr::new(uri).is_ok()))?;
        let at = if request.is_tool_error() { "/result/content" } else { "/error/message" };
        let fault = || broken(EXPECTED, complaint.lines().next().unwrap_or("an empty message")).at(at);
        if has_slipped(request, complaint) {
            return fault().at_most_if(request.is_tool_error(), Warn);
        }
        let is_unexplained = request.code() == Some(code::INTERNAL_ERROR)
            && !is_ruled_elsewhere(request)
            && !has_any(REFUSALS, complaint)
            && serves_others(request, scene);
        if !is_unexplained {
            return held();
        }
        let is_doubtful = has_any(DOUBTS, complaint) || quotes(request, complaint);
        if !is_doubtful && shows_an_exception(request, complaint) {
            return fault();
        }
        // `tools/failure-is-error-result` warns of a call that never succeeds.
        given(request.method() != "tools/call" || (!is_doubtful && scene.twins(request).any(Exchange::succeeded)))?;
        fault().at_most(Warn)
    }))];

/// A task may fail with any error, and the rules on the lifecycle judge a refused greeting.
fn is_ruled_elsewhere(request: &Exchange) -> bool {
    matches!(request.method(), "tasks/result" | "initialize" | "server/discover")
}

/// JSON's grammar allows one, though our parser cannot hold it.
fn has_a_lone_surrogate(request: &Exchange) -> bool {
    request.is_only(Flaw::Unheld) && request.request.body.windows(4).any(|it| it.eq_ignore_ascii_case(br"\ud8"))
}

fn has_slipped(request: &Exchange, complaint: &str) -> bool {
    let data = request.error().map(|error| error["data"].to_string()).unwrap_or_default();
    let said = format!("{complaint} {data}").to_ascii_lowercase();
    let plain = if has_refusal_code(request) { &[] } else { PLAIN_SLIPS };
    let uncaught = if request.code() == Some(code::INTERNAL_ERROR) { UNCAUGHT } else { &[] };
    SLIPS.iter().chain(plain).chain(uncaught).any(|slip| said.contains(slip) && !was_sent(request, slip))
}

/// An author who refuses on purpose says why, in the message or in `data`.
fn shows_an_exception(request: &Exchange, complaint: &str) -> bool {
    let data = request.error().map_or(&Value::Null, |error| &error["data"]);
    let said = complaint.trim_start_matches("MCP error -32603:").trim().trim_end_matches('.').to_ascii_lowercase();
    // That is all that Python says of a KeyError.
    let is_a_key = said.starts_with('\'') && said.ends_with('\'') && !said.contains(' ');
    is_a_key
        || (data.is_null() && STOCK_MESSAGES.contains(&said.as_str()))
        || has_any(TRACES, &format!("{complaint} {data}"))
}

fn has_any(phrases: &str, complaint: &str) -> bool {
    let said = format!(" {complaint}").to_ascii_lowercase();
    phrases.split('|').any(|phrase| said.contains(phrase))
}

fn quotes(request: &Exchange, complaint: &str) -> bool {
    let params = request.params();
    let given = members(&params["arguments"]).map(|(_, value)| value).chain([&params["uri"]]);
    given.filter_map(Value::as_str).any(|text| text.len() > 2 && complaint.contains(text))
}

/// Resources count as one, since their URIs are generated.
fn serves_others(request: &Exchange, scene: &Scene) -> bool {
    let is_alike = |it: &Exchange| it.method() == request.method() && it.params()["name"] == request.params()["name"];
    scene.everywhere().rev().any(|it| is_alike(it) && it.succeeded())
}
