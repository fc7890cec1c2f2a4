//! `subscriptions/listen`.

use std::time::Duration;

use super::prelude::*;
use crate::protocol::{capability_of, pointer_step};

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
/// Each member of a filter, with the notification that it asks for.
const FILTERS: [(&str, &str); 4] = [
    ("toolsListChanged", "notifications/tools/list_changed"),
    ("promptsListChanged", "notifications/prompts/list_changed"),
    ("resourcesListChanged", "notifications/resources/list_changed"),
    ("resourceSubscriptions", "notifications/resources/updated"),
];
/// A listen that ends this soon after its acknowledgment never really stayed open.
const AT_ONCE: Duration = Duration::from_millis(25);

pub const RULES: &[Rule] = &[
    Rule::must("subscriptions/listen-supported", since(V2026_07_28), "basic/index")
        .says("The server implements subscriptions/listen, one of the mandatory message patterns.")
        .how(
            "Open a listen; fail -32601 only if a listChanged or subscribe flag is declared, and otherwise just \
             note it.",
        )
        .on(Message(|message, _| given(message.method() == ACKNOWLEDGED).and(held())))
        .on(Exchange(|listen, scene| {
            given(
                is_sound_listen(listen)
                    && listen.was_refused()
                    && listen.params()["notifications"].get("taskIds").is_none()
                    && !scene.everywhere().any(|it| it.acknowledgment().is_some()),
            )?;
            let announces_changes = FILTERS.iter().any(|(_, method)| supports(method, scene));
            broken("an acknowledgment", listen.outcome())
                .at_most_if(listen.code() != Some(code::METHOD_NOT_FOUND), Warn)
                .at_most_if(!announces_changes, Advice)
        })),
    Rule::must("subscriptions/ack-first", since(V2026_07_28), "basic/patterns/subscriptions#acknowledgment")
        .says("The first message of a subscription is notifications/subscriptions/acknowledged.")
        .how("Open a listen; on stdio judge per subscription id, and SSE comments may come earlier.")
        .needs(need::LISTEN)
        .on(Message(|message, scene| {
            let listen = scene
                .owner(message)
                .filter(|it| is_sound_listen(it) && it.related.is_empty() && message.code().is_none())?;
            let actual = if message.kind == Kind::Response { "the result" } else { message.method() };
            require(message.method() == ACKNOWLEDGED, "the acknowledgment first", actual).about(listen.method())
        }))
        .on(Exchange(|listen, scene| {
            given(is_sound_listen(listen) && is_unacknowledged(listen) && open_beside(listen, scene).is_empty())?;
            broken("an acknowledgment", "nothing").once_confirmed()
        })),
    Rule::implied("subscriptions/ack-subset", since(V2026_07_28), "basic/patterns/subscriptions#acknowledgment")
        .says("The acknowledged filter holds only what was both requested and supported.")
        .how("Request everything, then little; a smaller or empty filter is legal, and false equals absent.")
        .needs(need::LISTEN)
        .on(Message(|message, scene| {
            let asked = &scene
                .owner(message)
                .filter(|it| is_sound_listen(it) && message.method() == ACKNOWLEDGED)?
                .params()["notifications"];
            all(FILTERS.map(|(member, method)| {
                let granted = &message.params()["notifications"][member];
                let is_granted = *granted == true || !elements(granted).is_empty();
                let was_asked = asked[member] == true
                    || (granted.is_array()
                        && elements(granted).iter().all(|uri| elements(&asked[member]).contains(uri)));
                let actual = if was_asked { "which the server does not declare" } else { "which was not asked for" };
                require(
                    !is_granted || (was_asked && supports(method, scene)),
                    "only what was asked for and is supported",
                    format_args!("{member}, {actual}"),
                )
                .at(format_args!("/params/notifications/{member}"))
            }))
        })),
    Rule::must("subscriptions/id-on-messages", since(V2026_07_28), "basic/index#meta")
        .says(
            "Each message of a subscription has the listen request's id, same type and value, in _meta under \
             io.modelcontextprotocol/subscriptionId.",
        )
        .how(
            "Use a string id and id 0 and check the acknowledgment too; request-scoped notifications do not carry \
             the key.",
        )
        .needs(need::LISTEN)
        .on(Message(|message, scene| {
            given(message.method() == ACKNOWLEDGED || is_change(message))?;
            let listen =
                scene.owner(message).filter(|it| it.is_listen()).or_else(|| open_listen_for(message, scene))?;
            let (own, given) = (listen.request.id()?, &message.params()["_meta"][meta::SUBSCRIPTION_ID]);
            require(
                same_scalar(own, given),
                format_args!("the subscription id {own}"),
                super::envelopes::kind_of(given),
            )
            .at(format_args!("/params/_meta/{}", pointer_step(meta::SUBSCRIPTION_ID)))
        })),
    Rule::must("subscriptions/only-requested", since(V2026_07_28), "basic/patterns/subscriptions#opening-a-stream")
        .says(
            "Change notifications are sent only on a listen that asked for that type or resource, and a listen \
             carries no other kind.",
        )
        .how(
            "Needs an action that changes a list or resource under a narrow filter and with no listen; \
             sub-resource URIs are legal.",
        )
        .needs(need::ANY_CHANGE)
        .on(Message(|message, scene| {
            given(is_change(message) && scene.carrier(message).is_none_or(Exchange::is_listen))?;
            let Some(listen) = scene.owner(message).filter(|it| it.is_listen()) else {
                return given(open_listen_for(message, scene).is_none())
                    .and(broken("change notifications on a listen only", "one outside any listen"));
            };
            let watches_resources = !elements(&listen.params()["notifications"]["resourceSubscriptions"]).is_empty();
            // What counts as a part of a subscribed resource is the server's to say.
            require(asks_for(listen, message), "only what the listen asked for", message.method())
                .at("/method")
                .at_most_if(watches_resources && message.method() == FILTERS[3].1, Warn)
        })),
    Rule::implied("subscriptions/stays-open", since(V2026_07_28), "basic/patterns/subscriptions#cancellation")
        .says("A listen remains open after its acknowledgment until one side ends it.")
        .how(
            "Watch briefly; on HTTP it has to be an SSE stream, and a graceful result is legal at any time, \
             notably for an empty filter.",
        )
        .needs(need::LISTEN)
        .on(Exchange(|listen, _| {
            let acknowledgment =
                listen.acknowledgment().filter(|_| is_sound_listen(listen) && listen.cancelled.is_none())?;
            given(listen.settled?.since(acknowledgment.at) < AT_ONCE || listen.code().is_some())?;
            let grants_something = members(&acknowledgment.params()["notifications"])
                .any(|(_, it)| *it == true || !elements(it).is_empty());
            given(grants_something || listen.result().is_none())?;
            broken("the subscription stays open", format_args!("it ended at once, with {}", listen.outcome()))
                .at_most_if(listen.result().is_some(), Advice)
        }))
        .on(Closing(|scene| {
            given(
                scene
                    .history()
                    .any(|it| it.acknowledgment().is_some() && (it.fate.is_none() || it.cancelled.is_some())),
            )
            .and(held())
        })),
    Rule::should("subscriptions/graceful-result", since(V2026_07_28), "basic/patterns/subscriptions#graceful-closure")
        .says(
            "When the server ends a subscription, it answers the listen request with a complete result before \
             closing.",
        )
        .how("Needs a server-side teardown such as a graceful shutdown; not after a client cancel or a kill.")
        .needs(need::LISTEN)
        .on(Exchange(|listen, scene| {
            let acknowledgment =
                listen.acknowledgment().filter(|_| is_sound_listen(listen) && listen.cancelled.is_none())?;
            if listen.result().is_some() {
                return held();
            }
            // A broken connection may be the network's doing.
            given(listen.stream.end.as_ref()?.0 == StreamEnd::Finished && scene.connection.local)?;
            given(
                listen.settled?.since(acknowledgment.at) >= AT_ONCE
                    && listen.related("notifications/cancelled").next().is_none(),
            )?;
            broken("a result before the stream ends", "none")
        })),
    Rule::implied(
        "subscriptions/concurrent",
        since(V2026_07_28),
        "basic/patterns/subscriptions#multiple-concurrent-subscriptions",
    )
    .says("Several listens can be open at once without blocking each other or ordinary requests.")
    .how("Open two and then call server/discover; refusing beyond a reasonable limit is legal.")
    .needs(need::LISTEN)
    .on(Survives(|listen, _| is_sound_listen(listen) && listen.acknowledgment().is_some()))
    .on(Exchange(|listen, scene| {
        given(is_sound_listen(listen) && (listen.was_refused() || is_unacknowledged(listen)))?;
        let open = open_beside(listen, scene);
        // Refusing beyond a reasonable limit is legal, but one is no such limit.
        given(open.len() == 1)?;
        broken("a second listen beside the first", listen.outcome()).citing(open[0].id).once_confirmed()
    })),
];

fn is_sound_listen(request: &Exchange) -> bool {
    request.is_sound_call("subscriptions/listen")
}

fn is_unacknowledged(listen: &Exchange) -> bool {
    // A body that is no event stream has a rule of its own.
    let has_other_body = listen.head.is_some() && !listen.has_event_stream();
    matches!(listen.fate, Some(Fate::Silent | Fate::Cut)) && listen.related.is_empty() && !has_other_body
}

fn open_beside<'a>(listen: &Exchange, scene: &Scene<'a>) -> Vec<&'a Exchange> {
    scene
        .history()
        .filter(|it| it.acknowledgment().is_some() && it.was_open_at(listen.sent) && it.cancelled.is_none())
        .collect()
}

fn is_change(message: &Message) -> bool {
    FILTERS.iter().any(|(_, method)| *method == message.method())
}

fn supports(method: &str, scene: &Scene) -> bool {
    capability_of(method).is_some_and(|capability| scene.declares(capability) != Some(false))
}

/// Whether a filter covers a notification. An update may be for a part of a subscribed resource.
pub fn covers(filter: &Value, method: &str, uri: &str) -> bool {
    FILTERS.iter().filter(|(_, own)| *own == method).any(|(member, _)| {
        filter[member] == true
            || elements(&filter[member]).iter().filter_map(Value::as_str).any(|it| uri.starts_with(it))
    })
}

fn asks_for(listen: &Exchange, message: &Message) -> bool {
    let uri = message.params()["uri"].as_str();
    let filter = &listen.params()["notifications"];
    covers(filter, message.method(), uri.unwrap_or_default()) || (message.method() == FILTERS[3].1 && uri.is_none())
}

fn open_listen_for<'a>(message: &Message, scene: &Scene<'a>) -> Option<&'a Exchange> {
    given(message.stream.is_none())?;
    scene.pending().find(|it| it.is_listen() && it.cancelled.is_none() && asks_for(it, message))
}
