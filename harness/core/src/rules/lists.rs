//! The four lists: whether they are declared and served, their pages, and their stability.

use std::collections::HashSet;

use super::prelude::*;
use crate::ledger::Listing;

const INVENTED_IN_BASE64: &str = "bWNwLWFzc2F5";

pub const RULES: &[Rule] = &[
    Rule::must("tools/capability-declared", ALL, "server/tools#capabilities")
        .says("A server that offers tools declares the tools capability.")
        .how("Call tools/list when it is undeclared; fail a non-empty list and only warn on an empty one.")
        .on(Exchange(|request, _| declared(request, "tools"))),
    Rule::must("resources/capability-declared", ALL, "server/resources#capabilities")
        .says("A server that offers resources declares the resources capability.")
        .how(
            "List resources and templates when it is undeclared; fail a non-empty list and only warn on an empty \
             one.",
        )
        .on(Exchange(|request, _| declared(request, "resources"))),
    Rule::must("prompts/capability-declared", ALL, "server/prompts#capabilities")
        .says("A server that offers prompts declares the prompts capability.")
        .how("Call prompts/list when it is undeclared; fail a non-empty list and only warn on an empty one.")
        .on(Exchange(|request, _| declared(request, "prompts"))),
    Rule::must("tools/list-answered", since(V2026_07_28), "server/tools#capabilities")
        .says("A server that declares tools answers tools/list with the tools available to the caller.")
        .how("Call it; an empty list and a list filtered by authorization are legal.")
        .needs(need::TOOLS)
        .on(Exchange(|request, scene| answered(request, scene, List::Tools))),
    Rule::implied("tools/list-answered-legacy", until(V2025_11_25), "server/tools#listing-tools")
        .says("A server that declares tools answers tools/list with a result.")
        .how("Call it without params and with empty params; an empty list is legal.")
        .needs(need::TOOLS)
        .on(Exchange(|request, scene| answered(request, scene, List::Tools))),
    Rule::must("resources/list-answered", since(V2026_07_28), "server/resources#capabilities")
        .says("A server that declares resources answers resources/list with the resources available to the caller.")
        .how("Call it; an empty list and a list filtered by authorization are legal.")
        .needs(need::RESOURCES)
        .on(Exchange(|request, scene| answered(request, scene, List::Resources))),
    Rule::implied("resources/list-answered-legacy", until(V2025_11_25), "server/resources#listing-resources")
        .says("A server that declares resources answers resources/list with a result.")
        .how("Call it without params; an empty list is legal.")
        .needs(need::RESOURCES)
        .on(Exchange(|request, scene| answered(request, scene, List::Resources))),
    Rule::implied("resources/templates-list-answered", ALL, "server/resources#resource-templates")
        .says("A server that declares resources answers resources/templates/list with a result.")
        .how("Call it; an empty list is legal, and -32601 from a server without templates is only a warning.")
        .needs(need::RESOURCES)
        .on(Exchange(|request, scene| answered(request, scene, List::Templates))),
    Rule::must("prompts/list-answered", since(V2026_07_28), "server/prompts#capabilities")
        .says("A server that declares prompts answers prompts/list with the prompts available to the caller.")
        .how("Call it; an empty list and a list filtered by authorization are legal.")
        .needs(need::PROMPTS)
        .on(Exchange(|request, scene| answered(request, scene, List::Prompts))),
    Rule::implied("prompts/list-answered-legacy", until(V2025_11_25), "server/prompts#listing-prompts")
        .says("A server that declares prompts answers prompts/list with a result.")
        .how("Call it without params; an empty list is legal.")
        .needs(need::PROMPTS)
        .on(Exchange(|request, scene| answered(request, scene, List::Prompts))),
    Rule::should("tools/name-unique", since(V2025_11_25), "server/tools#tool-names")
        .says("No two tools of a server share a name.")
        .how("Compare case-sensitively over all pages of an unchanged list.")
        .needs(need::TOOLS)
        .on(Listing(|listing, _| unique(listing, List::Tools))),
    Rule::implied("tools/name-unique-legacy", until(V2025_06_18), "server/tools#tool")
        .says("A name identifies exactly one of the server's tools.")
        .how("Compare case-sensitively over all pages of an unchanged list.")
        .needs(need::TOOLS)
        .on(Listing(|listing, _| unique(listing, List::Tools))),
    Rule::implied("resources/uri-unique", ALL, "server/resources#resource")
        .says("No two listed resources share a uri.")
        .how("Compare over all pages of an unchanged list; names may repeat.")
        .needs(need::RESOURCES)
        .on(Listing(|listing, _| unique(listing, List::Resources))),
    Rule::implied("prompts/name-unique", ALL, "server/prompts#prompt")
        .says("No two listed prompts share a name.")
        .how("Compare case-sensitively over all pages of an unchanged list.")
        .needs(need::PROMPTS)
        .on(Listing(|listing, _| unique(listing, List::Prompts))),
    Rule::must("tools/list-connection-independent", since(V2026_07_28), "server/tools#capabilities")
        .says("The tool set is the same on every connection, whatever requests that connection has carried.")
        .how(
            "Compare two connections with equal credentials before and after other calls; change over time that \
             all connections see is legal.",
        )
        .needs(need::TWO_CONNECTIONS)
        .presumes(Premise::Experiment)
        .on(Listing(|listing, scene| independent(listing, scene, "tools"))),
    Rule::must("resources/list-connection-independent", since(V2026_07_28), "server/resources#capabilities")
        .says("The resource set is the same on every connection, whatever requests that connection has carried.")
        .how("Compare two connections with equal credentials; change over time that all connections see is legal.")
        .needs(need::TWO_CONNECTIONS)
        .presumes(Premise::Experiment)
        .on(Listing(|listing, scene| independent(listing, scene, "resources"))),
    Rule::must("prompts/list-connection-independent", since(V2026_07_28), "server/prompts#capabilities")
        .says("The prompt set is the same on every connection, whatever requests that connection has carried.")
        .how("Compare two connections with equal credentials; change over time that all connections see is legal.")
        .needs(need::TWO_CONNECTIONS)
        .presumes(Premise::Experiment)
        .on(Listing(|listing, scene| independent(listing, scene, "prompts"))),
    Rule::should("tools/list-order-stable", since(V2026_07_28), "server/tools#capabilities")
        .says("An unchanged set of tools is always listed in the same order.")
        .how("List several times over all pages; the order need not be alphabetical.")
        .needs(need::TOOLS)
        .on(Listing(|listing, scene| {
            given(listing.list == List::Tools && listing.complete)?;
            let earlier = scene
                .listings(List::Tools)
                .rev()
                .find(|it| it.ended < listing.ended && it.client_name == listing.client_name)?;
            given(earlier.keys.len() == listing.keys.len() && earlier.key_set() == listing.key_set())?;
            require(earlier.keys == listing.keys, "the same order as before", "the same tools in another order")
                .citing(earlier.pages[0])
        })),
    Rule::should("pagination/invalid-cursor-error", ALL, "server/utilities/pagination#error-handling")
        .says("A list request with an invalid cursor fails with -32602.")
        .how(
            "Send a garbage string to each list method; servers that never paginate often ignore it, which is \
             still only a warning.",
        )
        .on(Exchange(|request, scene| {
            given(request.is_only(Flaw::UnknownCursor) && !scene.lacks_method(request))?;
            // A cursor that we were not given may still name a position, unless it is plainly ours.
            let cursor = request.params()["cursor"].as_str()?;
            given(request.was_refused() || cursor.contains(INVENTED) || cursor == INVENTED_IN_BASE64)?;
            refused_with(request, code::INVALID_PARAMS)
        })),
    Rule::should("pagination/cursor-stable", ALL, "server/utilities/pagination#implementation-guidelines")
        .says("A cursor keeps leading to the same position.")
        .how("Needs a list with several pages; use one cursor twice and compare the items, not the cursor strings.")
        .needs(need::PAGES)
        .presumes(Premise::Experiment)
        .on(Exchange(|request, scene| {
            let list = List::from_method(request.method())
                .filter(|_| request.is_sound() && request.params()["cursor"].is_string())?;
            let is_named = |it: &Exchange| it.meta(meta::CLIENT_INFO).is_some();
            let earlier = scene.twins(request).find(|it| {
                it.connection == request.connection && it.succeeded() && is_named(it) == is_named(request)
            })?;
            if request.result().is_none() {
                return served(request).citing(earlier.id);
            }
            // With nothing sent in between, a change of the list itself is unlikely, and more so twice.
            given(scene.history().rev().find(|it| it.id < request.id)?.id == earlier.id)?;
            let keys = |page: &Exchange| {
                Some(
                    elements(&page.result()?[list.member()])
                        .iter()
                        .map(|item| item[list.key()].to_string())
                        .collect::<HashSet<_>>(),
                )
            };
            require(keys(earlier) == keys(request), "the same page for the same cursor", "other items")
                .citing(earlier.id)
                .once_confirmed()
        })),
    Rule::implied("pagination/cursor-advances", ALL, "server/utilities/pagination#response-format")
        .says("Following nextCursor yields the later items and finally a page without one.")
        .how(
            "Needs a list with several pages; empty pages and an empty-string cursor are legal, as are repeats if \
             the data changed.",
        )
        .needs(need::PAGES)
        .on(Listing(|listing, _| {
            given(listing.pages.len() > 1 && (listing.complete || listing.goes_in_circles))?;
            require(listing.complete, "a last page", "a cursor that was given before, so that paging never ends")
                .at("/result/nextCursor")
        }))
        .on(Exchange(|request, scene| {
            let cursor = request.params().get("cursor").filter(|_| request.is_sound() && request.code().is_some())?;
            let issuer =
                scene.history().rev().find(|it| it.result().is_some_and(|result| result["nextCursor"] == *cursor))?;
            given(!scene.twins(request).any(Exchange::succeeded))?;
            broken("the next page", request.outcome()).citing(issuer.id)
        })),
];

fn declared(request: &Exchange, capability: &str) -> Judgement {
    let list = List::from_method(request.method()).filter(|list| list.capability() == capability)?;
    if !request.is_only(Flaw::UndeclaredFeature) {
        return given(request.is_sound() && request.succeeded()).and(held());
    }
    let Some(items) = request.result().and_then(|result| result[list.member()].as_array()) else {
        return given(request.was_refused()).and(held());
    };
    broken(
        format_args!("{capability} among the capabilities, or an error"),
        format_args!("a list of {}, undeclared", items.len()),
    )
    .at_most_if(items.is_empty(), Warn)
}

fn answered(request: &Exchange, scene: &Scene, list: List) -> Judgement {
    given(
        request.is_sound_call(list.method())
            && request.params()["cursor"].is_null()
            && scene.declares(list.capability())?,
    )?;
    given(request.request.write == crate::event::Write::Whole)?;
    // Where the list is served to others, a rule about the difference judges the refusal.
    let is_same_way =
        |it: &Exchange| it.request.json.get("params").is_some() == request.request.json.get("params").is_some();
    given(
        request.result().is_some()
            || !scene.revision.is_stateless()
            || !scene.twins(request).any(|it| it.succeeded() && is_same_way(it)),
    )?;
    served(request)
}

fn unique(listing: &Listing, list: List) -> Judgement {
    given(listing.list == list && listing.complete)?;
    let mut seen = HashSet::new();
    let judgement = all(listing.keys.iter().map(|key| {
        require(seen.insert(key), format_args!("each {} once", list.key()), format_args!("{key:?} twice"))
            .about(format_args!("{} {key}", list.noun()))
    }));
    // An item can move to the next page while the list changes.
    if listing.pages.len() > 1 { judgement.once_confirmed() } else { judgement }
}

/// Needs two connections that took turns, twice, so that change over time is ruled out.
fn independent(listing: &Listing, scene: &Scene, capability: &str) -> Judgement {
    given(listing.complete && listing.list.capability() == capability)?;
    let turns: Vec<_> = scene.listings(listing.list).rev().take(4).collect();
    let [b2, a2, b1, a1] = turns[..] else { return None };
    let same_client =
        |it: &&Listing| it.client_name == a1.client_name && it.client_capabilities == a1.client_capabilities;
    given(a1.connection == a2.connection && b1.connection == b2.connection && a1.connection != b1.connection)?;
    given(turns.iter().all(same_client) && turns.windows(2).all(|pair| pair[1].ended < pair[0].started))?;
    given(a1.key_set() == a2.key_set() && b1.key_set() == b2.key_set())?;
    // Two processes may be at different points of a change that each makes over time.
    let has_changed = |last: &Listing| {
        scene.listings(listing.list).any(|it| it.connection == last.connection && it.keys != last.keys)
    };
    let may_be_out_of_step = scene.connection.transport == Stdio
        && scene.declares(&format!("{capability}.listChanged")) == Some(true)
        && (has_changed(a2) || has_changed(b2));
    let mut differing: Vec<_> = a2.key_set().symmetric_difference(&b2.key_set()).copied().collect();
    differing.sort_unstable();
    require(
        differing.is_empty(),
        "the same list on both connections",
        format_args!("only one of them has {:?}", differing.first().unwrap_or(&"")),
    )
    .citing(a2.pages[0])
    .at_most_if(may_be_out_of_step, Warn)
}
