//! Log messages and levels.

use std::time::Duration;

use super::prelude::*;
use crate::{
    protocol::{CANARY_SECRET, LOG_LEVELS, severity},
    secrets::looks_like_credential,
};

/// A message on another stream may have left this long before the level was changed.
const LEVEL_CHANGE_LAG: Duration = Duration::from_millis(200);

pub const RULES: &[Rule] = &[
    Rule::must("logging/capability-declared", ALL, "server/utilities/logging#capabilities")
        .says("A server that sends notifications/message declares the logging capability.")
        .how("Compare log notifications with the capabilities; stderr output needs no capability.")
        .needs(need::LOGS)
        .on(Message(|log, scene| {
            given(is_log(log))?;
            require(scene.declares("logging")?, "logging among the capabilities", "it was not declared").at("/method")
        })),
    Rule::implied("logging/set-level-answered", until(V2025_11_25), "server/utilities/logging#setting-log-level")
        .says("A server that declares logging accepts logging/setLevel for each of the eight levels.")
        .how("Try them all; _meta in the empty result is legal.")
        .needs(need::LOGGING)
        .on(Exchange(|request, _| given(request.is_sound_call("logging/setLevel")).and(served(request)))),
    Rule::should("logging/set-level-invalid-error", until(V2025_11_25), "server/utilities/logging#error-handling")
        .says("logging/setLevel with an unknown level fails with -32602.")
        .how("Send an invented level when logging is declared.")
        .needs(need::LOGGING)
        .on(Exchange(|request, scene| {
            given(
                request.method() == "logging/setLevel"
                    && request.is_only(Flaw::BadParams)
                    && request.params()["level"].is_string(),
            )?;
            given(!scene.lacks_method(request))?;
            refused_with(request, code::INVALID_PARAMS)
        })),
    Rule::should("logging/meta-level-invalid-error", since(V2026_07_28), "server/utilities/logging#error-handling")
        .says("A request whose io.modelcontextprotocol/logLevel is not a known level fails with -32602.")
        .how("Put an invented level on a list request; only note servers that do not declare logging.")
        .needs(need::MALFORMED)
        .on(Exchange(|request, scene| {
            given(request.is_only(Flaw::BadLogLevel))?;
            refused_with(request, code::INVALID_PARAMS).at_most_if(scene.declares("logging") != Some(true), Advice)
        })),
    Rule::implied("logging/set-level-filters", until(V2025_11_25), "schema#SetLevelRequestParams")
        .says("After logging/setLevel only messages of that severity or above are sent.")
        .how("Needs a tool that logs at several levels; before any setLevel the server may send what it likes.")
        .needs(need::LOGS)
        .presumes(Premise::SessionState)
        .on(Message(|log, scene| {
            given(is_log(log) && scene.catalog().served.contains("logging/setLevel"))?;
            let setting = scene.history().rev().find(|it| it.method() == "logging/setLevel" && it.code().is_none())?;
            let since = setting.settled.filter(|_| setting.is_sound() && setting.succeeded())?;
            given(scene.owner(log).is_some_and(|call| call.sent > since) || log.at.since(since) > LEVEL_CHANGE_LAG)?;
            at_or_above(log, severity(&setting.params()["level"])?).citing(setting.id)
        })),
    Rule::must("logging/only-when-requested", since(V2026_07_28), "server/utilities/logging#per-request-log-level")
        .says("No notifications/message is sent for a request that lacks io.modelcontextprotocol/logLevel.")
        .how(
            "Best exercised with a logging tool right after a request that did set a level; on stdio keep one \
             request in flight.",
        )
        .needs(need::LOGS)
        .on(Message(|log, scene| {
            given(is_log(log) && !is_on_a_listen(log, scene))?;
            let was_asked_for = possible_owners(log, scene).any(|it| it.meta(meta::LOG_LEVEL).is_some());
            given(was_asked_for || late_for(log, scene).is_none())?;
            // A server of both eras may have taken a request without the stateless fields for an older one.
            given(
                was_asked_for
                    || possible_owners(log, scene).all(|it| it.request.is_legal())
                    || scene.is_stateless_only(),
            )?;
            require(was_asked_for, "no log message, since no level was asked for", "a log message").at("/method")
        })),
    Rule::implied("logging/meta-level-filters", since(V2026_07_28), "server/utilities/logging#per-request-log-level")
        .says("A request's log messages are at or above the level it set and come before its response.")
        .how("Needs a tool that logs at several levels; sending none is legal.")
        .needs(need::LOGS)
        .on(Message(|log, scene| {
            given(is_log(log) && !is_on_a_listen(log, scene))?;
            if let Some(request) = late_for(log, scene) {
                return broken("log messages before the response", "one after it").citing(request.id);
            }
            at_or_above(log, possible_owners(log, scene).filter_map(|it| severity(it.meta(meta::LOG_LEVEL)?)).min()?)
        })),
    Rule::must("logging/request-stream-only", since(V2026_07_28), "server/utilities/logging#per-request-log-level")
        .says(
            "A log message travels only with the response to the request that asked for logs, never on a \
             subscription or another stream.",
        )
        .how("Needs a logging tool while a listen is open; on stdio flag logs that carry a subscriptionId.")
        .needs(need::LOGS)
        .on(Message(|log, scene| {
            given(is_log(log) && scene.pending().any(Exchange::is_listen))?;
            require(
                !is_on_a_listen(log, scene),
                "log messages with their request's response only",
                "one on a subscription",
            )
        })),
    Rule::must("logging/no-secrets", ALL, "server/utilities/logging#security")
        .says("Log notifications contain no credentials or secrets.")
        .how(
            "Needs a tool that logs and a canary secret that the tester supplied; pattern matches alone are only \
             a hint.",
        )
        .needs(need::LOGS)
        .on(Message(|log, scene| {
            let text = given(is_log(log)).map(|()| log.params().to_string())?;
            let expected = "no credentials in a log message";
            if text.contains(CANARY_SECRET) || scene.secrets.has_credential(&text) {
                return broken(expected, "a credential that the client supplied").at("/params/level");
            }
            require(!looks_like_credential(&text), expected, "something shaped like one")
                .at("/params/level")
                .at_most(Warn)
        })),
];

fn is_log(message: &Message) -> bool {
    message.method() == "notifications/message"
}

fn is_on_a_listen(log: &Message, scene: &Scene) -> bool {
    log.params()["_meta"].get(meta::SUBSCRIPTION_ID).is_some() || scene.carrier(log).is_some_and(Exchange::is_listen)
}

/// The request whose stream carried it; on stdio, every request in flight.
fn possible_owners<'a>(log: &Message, scene: &Scene<'a>) -> impl Iterator<Item = &'a Exchange> + use<'a> {
    let carrier = scene.carrier(log);
    carrier
        .into_iter()
        .chain(scene.pending().filter(move |it| carrier.is_none() && it.request.replies_due() > 0 && !it.is_listen()))
}

/// The answered request that asked for logs, if a log message can only be trailing its response.
fn late_for<'a>(log: &Message, scene: &Scene<'a>) -> Option<&'a Exchange> {
    let is_running = |it: &Exchange| it.fate.is_none() && it.runs_application();
    given(!possible_owners(log, scene).any(is_running))?;
    let request = scene.carrier(log).or_else(|| scene.history().rev().find(|it| it.runs_application()))?;
    given(request.fate == Some(Fate::Answered) && request.meta(meta::LOG_LEVEL).is_some()).map(|()| request)
}

fn at_or_above(log: &Message, lowest: usize) -> Judgement {
    let level = &log.params()["level"];
    require(severity(level)? >= lowest, format_args!("{} or above", LOG_LEVELS[lowest]), level).at("/params/level")
}
