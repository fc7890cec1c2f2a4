//! The rules that a command judges by itself, and not from a server's traffic.

use mcp_assay_core::{recording::CLIENT_RULE, rules};

pub const EXPECTATION_RULE: &str = "case/expectation";
pub const REPLY_RULE: &str = "case/snapshot";
pub const SHADOWING_RULE: &str = "advice/no-tool-shadowing";
pub const SHADOWING: &str =
    "In a fleet, no tool takes the name of another server's tool, or tells the model how to use one.";

pub struct OwnRule {
    pub id: &'static str,
    pub level: &'static str,
    pub requirement: &'static str,
    pub how: &'static str,
}

pub const OWN_RULES: [OwnRule; 11] = [
    OwnRule {
        id: SHADOWING_RULE,
        level: "ADVICE",
        requirement: SHADOWING,
        how: "With --servers, names and descriptions are compared. One server that is set up twice is left alone.",
    },
    OwnRule {
        id: "baseline/coverage",
        level: "MUST",
        requirement: "What was exercised when the baseline was recorded is exercised still.",
        how: "With --baseline. If the loss is meant, run again with --update-baseline.",
    },
    OwnRule {
        id: "baseline/stale",
        level: "MUST",
        requirement: "A failure that is fixed leaves the baseline, so that it cannot come back unseen.",
        how: "With --baseline; --update-baseline drops the entry.",
    },
    OwnRule {
        id: EXPECTATION_RULE,
        level: "MUST",
        requirement: "The server does what the case expects.",
        how: "`run` matches each reply against its step's `expect`. The subject is the case's name.",
    },
    OwnRule {
        id: REPLY_RULE,
        level: "MUST",
        requirement: "The reply is the one that was pinned.",
        how: "`run` compares a step's reply with its snapshot file; --update-snapshots pins it anew.",
    },
    OwnRule {
        id: CLIENT_RULE,
        level: "IMPLIED",
        requirement: "The client sends only what the protocol allows.",
        how: "`judge` checks the client's side of a recording. Arguments that break a tool's schema are only advice.",
    },
    snapshot("snapshot/breaking", "What callers rely on stays as it was pinned."),
    snapshot("snapshot/compatible", "The surface stays as it was pinned. This change breaks no caller."),
    snapshot("snapshot/safety", "The annotations by which hosts decide what is safe stay as they were pinned."),
    snapshot("snapshot/text", "The text that the model reads stays as it was pinned."),
    snapshot("snapshot/unchanged", "Nothing that the server offers has changed since it was pinned."),
];

const fn snapshot(id: &'static str, requirement: &'static str) -> OwnRule {
    let how = "`snapshot` compares what the server lists with the pinned file; --update pins it anew.";
    OwnRule { id, level: "MUST", requirement, how }
}

/// Of every rule, these and those that judge traffic.
pub fn all_ids() -> impl Iterator<Item = &'static str> {
    rules::all().map(|rule| rule.id).chain(OWN_RULES.iter().map(|rule| rule.id))
}

/// # Panics
/// If it is none of these rules.
pub fn requirement_of(id: &str) -> &'static str {
    OWN_RULES.iter().find(|rule| rule.id == id).expect("one of our own rules").requirement
}
