//! Caching hints.

use super::{envelopes::kind_of, prelude::*};
use crate::protocol::is_integer;

pub const RULES: &[Rule] = &[
    Rule::must("caching/hints-present", since(V2026_07_28), "server/utilities/caching#cacheable-results")
        .says(
            "Complete results of server/discover, the four list methods and resources/read carry an integer ttlMs \
             of 0 or more and a cacheScope of \"public\" or \"private\".",
        )
        .how(
            "Every page is checked, and the schema rules leave this fault to this one; 0 is legal and other \
             methods need no hints.",
        )
        .on(Exchange(|request, _| {
            let is_cacheable = List::from_method(request.method()).is_some()
                || ["server/discover", "resources/read"].contains(&request.method());
            let result = request.final_result().filter(|_| is_cacheable && request.is_sound())?;
            let (ttl, scope) = (&result["ttlMs"], &result["cacheScope"]);
            let is_duration = is_integer(ttl) && ttl.as_f64().is_some_and(|ttl| ttl >= 0.0);
            all([
                require(is_duration, "ttlMs, an integer of 0 or more", kind_of(ttl)).at("/result/ttlMs"),
                require(
                    scope == "public" || scope == "private",
                    r#"cacheScope, "public" or "private""#,
                    kind_of(scope),
                )
                .at("/result/cacheScope"),
            ])
            .about(request.method())
        })),
    Rule::implied("caching/no-hints-on-interim", since(V2026_07_28), "server/utilities/caching#cacheable-results")
        .says("An input_required result has no ttlMs or cacheScope.")
        .how("Needs a resource or tool that asks for input; extra members are schema-legal, so only warn.")
        .needs(need::ASKS)
        .on(Exchange(|request, _| {
            let result = request.input_required()?;
            all(["ttlMs", "cacheScope"].map(|hint| {
                require(result.get(hint).is_none(), "no caching hints", hint).at(format_args!("/result/{hint}"))
            }))
        })),
    Rule::must(
        "caching/scope-same-across-pages",
        since(V2026_07_28),
        "server/utilities/caching#interaction-with-pagination",
    )
    .says("All pages of one listing have the same cacheScope.")
    .how("Needs a list with several pages; ttlMs may differ between them.")
    .needs(need::PAGES)
    .on(Listing(|listing, _| {
        let [first, .., last] = &listing.cache_scopes[..] else { return None };
        given([first, last].iter().all(|scope| *scope == "public" || *scope == "private"))?;
        require(first == last, format_args!("{first}, as on the first page"), last)
            .at("/result/cacheScope")
            .citing(listing.pages[0])
    })),
];
