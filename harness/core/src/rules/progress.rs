//! Progress notifications and tokens.

use super::prelude::*;
use crate::protocol::is_request_id;

pub const RULES: &[Rule] = &[
    Rule::must("progress/token-from-request", ALL, "basic/patterns/progress#behavior-requirements")
        .says("A progress notification names only a token that an active request supplied, with the same JSON type.")
        .how(
            "Call a tool that reports progress with a string token, with 0 and with none; sending no progress is \
             legal.",
        )
        .needs(need::SLOW)
        .on(Message(|progress, scene| {
            let token = progress
                .params()
                .get("progressToken")
                .filter(|it| progress.method() == PROGRESS && is_request_id(it))?;
            given(progress.about.is_some() || !scene.connection.has_forgotten_work)?;
            require(progress.about.is_some(), "a token that a request supplied", token).at("/params/progressToken")
        })),
    Rule::must("progress/increases", ALL, "basic/patterns/progress#progress-flow")
        .says("For one token, each progress value is greater than the one before.")
        .how(
            "Needs a tool that reports progress; an equal value fails, while fractions, any start value and \
             exceeding total are not forbidden.",
        )
        .needs(need::SLOW)
        .on(Message(|progress, scene| {
            let request = scene.owner(progress).filter(|it| progress.method() == PROGRESS && it.fate.is_none())?;
            // Separate streams have no mutual order.
            let before = request.related(PROGRESS).rev().find(|it| it.stream == progress.stream)?.params()["progress"]
                .as_f64()?;
            let now = progress.params()["progress"].as_f64()?;
            require(now > before, format_args!("more than {before}"), now)
                .at("/params/progress")
                .about(request.subject())
        })),
    Rule::must("progress/stops-after-completion", ALL, "basic/patterns/progress#implementation-notes")
        .says("No progress is sent for a request after its response.")
        .how(
            "Needs a tool that reports progress; judge order within one stream only, and 2025-11-25 tasks keep \
             their token.",
        )
        .needs(need::SLOW)
        .on(Message(|progress, scene| {
            let request = scene
                .owner(progress)
                .filter(|it| progress.method() == PROGRESS && it.params().get("task").is_none())?;
            let Some(reply) = request.reply() else { return held() };
            given(reply.stream == progress.stream || progress.at.since(reply.at) > IN_FLIGHT)?;
            // A cancelled request's work may run on after the error that answers it.
            broken("no progress after the response", "more progress")
                .about(request.subject())
                .at_most_if(request.cancelled.is_some(), Warn)
        })),
    Rule::must("progress/server-token-unique", until(V2025_11_25), "basic/utilities/progress#progress-flow")
        .says(
            "Progress tokens on the server's own requests are strings or integers that differ among its active \
             requests.",
        )
        .how("Needs overlapping server requests that ask for progress; reuse after completion is legal.")
        .needs(need::ASKS)
        .on(Message(|ask, scene| {
            let token = ask.params()["_meta"].get("progressToken").filter(|_| ask.kind == Kind::Request)?;
            let shares_it =
                |other: &Message| other.kind == Kind::Request && other.params()["_meta"]["progressToken"] == *token;
            let is_active = |other: &Message| other.json != ask.json && !super::input::is_over(other, scene);
            let is_shared = scene.connection.heard.iter().any(|other| shares_it(other) && is_active(other));
            require(!is_shared, "a token that no other active request has", token).at("/params/_meta/progressToken")
        })),
];
