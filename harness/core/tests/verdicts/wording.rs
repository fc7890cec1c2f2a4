//! Rules that go by the words of an error.

use super::*;

#[test]
fn only_the_signs_of_an_exception_fail_a_valid_request() {
    let cases = [
        (-32600, "Received request before initialization was complete", Pass),
        (-32602, "Index out of bounds", Pass),
        (-32602, "Invalid string length", Pass),
        (-32603, "That name is required", Pass),
        (-32603, "Another conversation is in progress", Warn),
        (-32603, "Internal error: the archive is out of order", Warn),
        (-32603, "Runtime error: busy", Warn),
        (-32603, "Internal error", Fail),
        (-32603, "MCP error -32603: Internal server error.", Fail),
        (-32603, "'total'", Fail),
        (-32603, "boom\n    at render (/srv/app.js:3:9)", Fail),
        (-32603, "Invalid string length", Fail),
        (-32603, "Cannot access 'total' before initialization", Fail),
        (-32000, "index out of bounds: the len is 0 but the index is 0", Fail),
        (-32000, "runtime error: index out of range [3] with length 3", Fail),
    ];
    for (code, message, outcome) in cases {
        let mut traffic = Traffic::new("robustness/no-internal-error");
        traffic.ask("prompts/get", json!({"name": "greet"}), json!({"messages": []}));
        traffic.refuse("prompts/get", json!({"name": "greet"}), code, message);
        assert_eq!(traffic.outcome(), outcome, "{code} {message}");
    }
}

#[test]
fn a_tool_that_refuses_in_its_own_words_gets_one_warning() {
    for (refused, outcomes) in [(1, [Warn, NotExercised]), (2, [Pass, Warn])] {
        let found = ["robustness/no-internal-error", "tools/failure-is-error-result"].map(|rule| {
            let mut traffic = Traffic::new(rule);
            traffic.ask("tools/call", work(json!({"n": 1})), json!({"content": []}));
            traffic.refuse("tools/call", work(json!({"n": refused})), -32603, "Another conversation is in progress");
            traffic.outcome()
        });
        assert_eq!(found, outcomes, "{refused}");
    }
}

#[test]
fn a_word_in_a_refusal_makes_no_internal_failure() {
    let cases = [
        ("docs://internal/a", -32002, "Resource not found: docs://internal/a", NotExercised),
        ("docs://crash/a", -32000, "Nothing at docs://crash/a", NotExercised),
        ("docs://a", -32602, "audience must be internal or external", NotExercised),
        ("docs://a", -32602, "Internal server error", Warn),
        ("docs://a", -32000, "Unhandled exception", Warn),
    ];
    for (uri, code, message, outcome) in cases {
        let mut traffic = Traffic::new("jsonrpc/internal-error-code");
        traffic.refuse("resources/read", json!({"uri": uri}), code, message);
        assert_eq!(traffic.outcome(), outcome, "{message}");
    }
}

#[test]
fn an_internal_failure_is_no_missing_resource() {
    let cases = [
        ("An unknown error occurred", NotExercised),
        ("no such table: pages", NotExercised),
        ("Unknown resource: docs://a", Warn),
        ("Page not found", Warn),
    ];
    for (message, outcome) in cases {
        let mut traffic = Traffic::new("resources/not-found-32002");
        traffic.refuse("resources/read", json!({"uri": "docs://a"}), -32603, message);
        assert_eq!(traffic.outcome(), outcome, "{message}");
    }
}
