//! Telling the client that a list or a resource has changed.

use std::time::Duration;

use super::{lifecycle::change_is_declared, prelude::*, streams::is_plain_get, subscriptions::covers};
use crate::ledger::Moment;

/// A notification that comes later than this after a change was seen is about another change.
const LONGEST_DELAY: Duration = Duration::from_secs(2);
const UPDATED: &str = "notifications/resources/updated";

pub const RULES: &[Rule] = &[
    Rule::should("tools/list-changed-sent", until(V2025_11_25), "server/tools#list-changed-notification")
        .says(
            "A server that declared tools.listChanged sends notifications/tools/list_changed when its tools \
             change.",
        )
        .how("Needs an action that changes the list and, on HTTP, an open GET stream; coalescing is legal.")
        .needs(need::TOOLS_CHANGE)
        .presumes(Premise::WholePast)
        .on(Closing(|scene| list_changes_told(scene, List::Tools))),
    Rule::should("tools/list-changed-on-listen", since(V2026_07_28), "server/tools#list-changed-notification")
        .says(
            "A server that declared tools.listChanged notifies each listen that set toolsListChanged when its \
             tools change.",
        )
        .how("Needs an action that changes the list after the acknowledgment; coalescing is legal.")
        .needs(need::TOOLS_CHANGE)
        .presumes(Premise::WholePast)
        .on(Closing(|scene| list_changes_told(scene, List::Tools))),
    Rule::should("resources/list-changed-sent", until(V2025_11_25), "server/resources#list-changed-notification")
        .says(
            "A server that declared resources.listChanged sends notifications/resources/list_changed when its \
             resources change.",
        )
        .how("Needs an action that changes the list and, on HTTP, an open GET stream; coalescing is legal.")
        .needs(need::RESOURCES_CHANGE)
        .presumes(Premise::WholePast)
        .on(Closing(|scene| list_changes_told(scene, List::Resources))),
    Rule::should("resources/list-changed-on-listen", since(V2026_07_28), "server/resources#list-changed-notification")
        .says(
            "A server that declared resources.listChanged notifies each listen that set resourcesListChanged when \
             its resources change.",
        )
        .how("Needs an action that changes the list after the acknowledgment; coalescing is legal.")
        .needs(need::RESOURCES_CHANGE)
        .presumes(Premise::WholePast)
        .on(Closing(|scene| list_changes_told(scene, List::Resources))),
    Rule::should("prompts/list-changed-sent", until(V2025_11_25), "server/prompts#list-changed-notification")
        .says(
            "A server that declared prompts.listChanged sends notifications/prompts/list_changed when its prompts \
             change.",
        )
        .how("Needs an action that changes the list and, on HTTP, an open GET stream; coalescing is legal.")
        .needs(need::PROMPTS_CHANGE)
        .presumes(Premise::WholePast)
        .on(Closing(|scene| list_changes_told(scene, List::Prompts))),
    Rule::should("prompts/list-changed-on-listen", since(V2026_07_28), "server/prompts#list-changed-notification")
        .says(
            "A server that declared prompts.listChanged notifies each listen that set promptsListChanged when its \
             prompts change.",
        )
        .how("Needs an action that changes the list after the acknowledgment; coalescing is legal.")
        .needs(need::PROMPTS_CHANGE)
        .presumes(Premise::WholePast)
        .on(Closing(|scene| list_changes_told(scene, List::Prompts))),
    Rule::should("prompts/capability-respected", since(V2026_07_28), "server/prompts#implementation-considerations")
        .says("The server sends prompt list changes only if it declared prompts.listChanged.")
        .how("Needs an action that changes the list while a listen asks for it.")
        .needs(need::ANY_CHANGE)
        .on(Message(|message, scene| {
            given(message.method() == "notifications/prompts/list_changed")?;
            change_is_declared(message, scene)
        })),
    Rule::implied("resources/updated-sent", ALL, "server/resources#subscriptions")
        .says("A change to a subscribed resource produces notifications/resources/updated.")
        .how(
            "Needs an action that changes a resource subscribed by resources/subscribe or an acknowledged listen; \
             the uri may be a sub-resource.",
        )
        .needs(need::RESOURCE_UPDATE)
        .presumes(Premise::WholePast)
        .on(Closing(|scene| {
            let reads: Vec<_> =
                scene.history().filter(|it| it.is_sound_call("resources/read") && it.succeeded()).collect();
            all(reads.iter().enumerate().map(|(index, after)| {
                let uri = after.name()?;
                let mut earlier = reads[..index].iter().rev().filter(|it| it.name() == Some(uri));
                let (before, control) = (earlier.next()?, earlier.next()?);
                let contents = |read: &Exchange| read.result().map(|result| result["contents"].to_string());
                // A resource that differs at every read, such as a clock, has no changes to announce.
                given(contents(control) == contents(before) && contents(before) != contents(after))?;
                given(scene.history().any(|it| it.method() == "tools/call" && (before.id..after.id).contains(&it.id)))?;
                given(scene.revision.is_stateless() || subscription(scene, uri, after.sent)?.sent < before.sent)?;
                told(scene, UPDATED, uri, before.sent, after.sent).citing(after.id)
            }))
        })),
    Rule::implied("resources/updated-only-if-subscribed", until(V2025_11_25), "schema#ResourceUpdatedNotification")
        .says("Update notifications are sent only for resources with a current subscription.")
        .how(
            "Needs an action that changes a resource before subscribing and after unsubscribing; allow for \
             messages in flight and sub-resources.",
        )
        .needs(need::RESOURCE_UPDATE)
        .presumes(Premise::WholePast)
        .on(Message(|update, scene| {
            let uri = update.params()["uri"]
                .as_str()
                .filter(|_| update.method() == UPDATED && scene.declares("resources.subscribe") == Some(true))?;
            if subscription(scene, uri, update.at).is_some() {
                return held();
            }
            given(!scene.connection.has_forgotten_subscription)?;
            let ended = scene.history().rev().find(|it| it.method() == "resources/unsubscribe" && concerns(it, uri));
            let is_past = |end: Moment| {
                update.at.since(end) > IN_FLIGHT || scene.history().any(|it| it.runs_application() && it.sent > end)
            };
            given(ended.is_none_or(|it| it.settled.is_some_and(is_past)))?;
            broken("updates for subscribed resources only", "one without a subscription").at("/params/uri")
        })),
];

fn concerns(request: &Exchange, uri: &str) -> bool {
    request.params()["uri"].as_str().is_some_and(|own| uri.starts_with(own))
}

/// The `resources/subscribe` that was in force for a URI at that moment.
fn subscription<'a>(scene: &Scene<'a>, uri: &str, at: Moment) -> Option<&'a Exchange> {
    let is_in_force = |it: &&Exchange| it.sent < at && it.code().is_none() && concerns(it, uri);
    scene.history().rev().filter(is_in_force).filter(|it| it.method() == "resources/subscribe").find(|subscribe| {
        let ends_it =
            |it: &Exchange| it.method() == "resources/unsubscribe" && it.params()["uri"] == subscribe.params()["uri"];
        !scene.history().filter(is_in_force).any(|it| it.id > subscribe.id && ends_it(it))
    })
}

fn list_changes_told(scene: &Scene, list: List) -> Judgement {
    given(scene.declares(&format!("{}.listChanged", list.capability()))?)?;
    let own: Vec<_> = scene.listings(list).filter(|it| it.connection == scene.connection.id).collect();
    all(own.windows(2).enumerate().map(|(index, pair)| {
        let [before, after] = pair else { return None };
        given(before.client_name == after.client_name && before.client_capabilities == after.client_capabilities)?;
        // Wording that differs at every listing, such as a date, has no changes to announce.
        let was_steady = own[..index].last().is_some_and(|control| control.wording == before.wording);
        let is_cause = |it: &Exchange| it.method() == "tools/call" && (before.ended..after.started).contains(&it.sent);
        let is_reworded = was_steady && before.wording != after.wording && scene.history().any(is_cause);
        given(is_reworded || before.key_set() != after.key_set())?;
        told(scene, &list.changed(), "", before.started, after.ended).citing(after.pages[0])
    }))
}

/// Every channel that was open throughout a change must have carried the notification since.
fn told(scene: &Scene, method: &str, uri: &str, from: Moment, to: Moment) -> Judgement {
    let is_timely = |it: &Message| it.at > from && it.at.since(to) < LONGEST_DELAY;
    let is_it = |it: &Message| is_timely(it) && it.params()["uri"].as_str().is_none_or(|own| own.starts_with(uri));
    let expect = |was_told| {
        given(was_told || scene.connection.remembers_since(from))?;
        require(was_told, format_args!("{method} after the change"), "none")
    };
    if scene.revision.is_stateless() {
        return all(scene.history().filter(|it| it.was_open_at(to) && it.cancelled.is_none_or(|at| at > to)).map(
            |listen| {
                let granted = &listen.acknowledgment().filter(|it| it.at < from)?.params()["notifications"];
                // A notification that lacks its subscription id has a rule of its own.
                let may_be_its =
                    |it: &Message| is_it(it) && scene.owner(it).is_none_or(|by| by.id == listen.id || !by.is_listen());
                given(covers(granted, method, uri) && covers(&listen.params()["notifications"], method, uri))
                    .and(expect(listen.related(method).any(is_it) || scene.connection.heard(method).any(may_be_its)))
            },
        ));
    }
    let was_listening = |get: &Exchange| {
        is_plain_get(get)
            && get.has_event_stream()
            && get.settled < Some(from)
            && get.stream.end.as_ref().is_none_or(|(_, end)| *end > to)
    };
    given(
        scene.connection.transport != Http
            || (scene.connection.session.is_some() && scene.history().any(was_listening)),
    )?;
    expect(scene.connection.heard(method).any(is_it))
}
