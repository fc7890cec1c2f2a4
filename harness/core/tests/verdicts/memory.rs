//! What the ledger keeps of earlier traffic, and what follows when it lets go.

use super::*;

#[test]
fn a_definition_that_comes_back_is_in_force_again() {
    let mut traffic = Traffic::new("tools/structured-content-matches-schema");
    for member in ["a", "b", "a"] {
        let tool = json!({"name": "work", "inputSchema": {"type": "object"}, "outputSchema": {"required": [member]}});
        traffic.ask("tools/list", json!({}), json!({"tools": [tool]}));
    }
    traffic.ask("tools/call", work(json!({})), json!({"content": [], "structuredContent": {"a": 1}}));
    assert_eq!(traffic.outcome(), Pass);
}

#[test]
fn a_subscription_that_was_forgotten_may_still_stand() {
    for (subscribes, others, outcome) in [(true, 0, Pass), (true, 1200, NotExercised), (false, 1200, Warn)] {
        let mut traffic = Traffic::new("resources/updated-only-if-subscribed");
        traffic.dispatcher.shorten_memory();
        if subscribes {
            traffic.ask("resources/subscribe", json!({"uri": "docs://a"}), json!({}));
        }
        traffic.ping(others);
        traffic.notice("resources/updated", json!({"uri": "docs://a"}));
        assert_eq!(traffic.outcome(), outcome, "{subscribes} {others}");
    }
}

#[test]
fn a_cursor_that_comes_again_never_ends() {
    for (last, outcome) in [(json!("a"), Warn), (json!("c"), NotExercised), (Value::Null, Pass)] {
        let mut traffic = Traffic::new("pagination/cursor-advances");
        traffic.ask("prompts/list", json!({}), json!({"prompts": [], "nextCursor": "a"}));
        traffic.ask("prompts/list", json!({"cursor": "a"}), json!({"prompts": [], "nextCursor": "b"}));
        traffic.ask("prompts/list", json!({"cursor": "b"}), json!({"prompts": [], "nextCursor": last}));
        assert_eq!(traffic.outcome(), outcome, "{last}");
    }
}

#[test]
fn a_text_copy_that_would_fill_the_memory_is_not_parsed() {
    for (count, outcome) in [(1, Advice), (500_000, NotExercised)] {
        let mut traffic = Traffic::new("tools/structured-content-text-copy");
        let content = json!([{"type": "text", "text": format!("[{}0]", "[],".repeat(count))}]);
        traffic.ask("tools/call", work(json!({"n": 1})), json!({"content": content, "structuredContent": {}}));
        assert_eq!(traffic.outcome(), outcome, "{count}");
    }
}
