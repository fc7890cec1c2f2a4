//! Agreeing on a revision, in both eras.

use super::{meta::is_well_formed, prelude::*};
use crate::{
    ledger::Handshake,
    protocol::{pointer_step, task},
};

pub const RULES: &[Rule] = &[
    Rule::must("version/supported-echoed", until(V2025_11_25), "basic/lifecycle#version-negotiation")
        .says("If the server supports the version named in initialize, it answers with that same version.")
        .how("Offer each revision, then re-offer every version the server counter-offered and expect an echo.")
        .on(Run(|scene| {
            let named = || first_handshakes(scene).filter(|it| !it.lacks_version);
            all(named().map(|offer| {
                let answered = offer.answered.as_ref()?;
                given(named().any(|it| it.answered.as_ref() == Some(&offer.offered)))?;
                require(
                    *answered == offer.offered,
                    format_args!("{}, which the server has offered itself", offer.offered),
                    answered,
                )
                .at("/result/protocolVersion")
                .citing(offer.send)
            }))
        })),
    Rule::must("version/unsupported-countered", until(V2025_11_25), "basic/lifecycle#version-negotiation")
        .says(
            "If the server does not support the version named in initialize, it answers with a different one that \
             it does support.",
        )
        .how(
            "Offer 1900-01-01 and fail an echo; a -32602 error follows the spec's own example, so only warn on \
             it.",
        )
        .on(Run(|scene| {
            all(scene.ledger.handshakes.iter().filter(|it| is_impossible(&it.offered) && !it.lacks_version).map(
                |offer| {
                    let expected = "a version that the server supports";
                    match &offer.answered {
                        Some(answered) => {
                            require(*answered != offer.offered && !is_impossible(answered), expected, answered)
                                .at("/result/protocolVersion")
                        }
                        None => given(!offer.repeated && scene.ledger.exchange(offer.send)?.was_refused())
                            .and(broken(expected, "an error").at_most(Warn)),
                    }
                    .citing(offer.send)
                },
            ))
        })),
    Rule::should("version/counter-offer-latest", until(V2025_11_25), "basic/lifecycle#version-negotiation")
        .says("The version the server counter-offers is the newest it supports.")
        .how(
            "Compare with the newest version it echoes; a dual-era server rightly offers its newest handshake \
             revision.",
        )
        .on(Run(|scene| {
            let known =
                |offer: &Handshake| offer.answered.as_ref()?.parse::<Revision>().ok().filter(|it| !it.is_stateless());
            let newest = first_handshakes(scene).filter(|it| !it.lacks_version).filter_map(known).max()?;
            all(first_handshakes(scene).filter(|it| is_impossible(&it.offered)).map(|offer| {
                require(known(offer)? == newest, newest, known(offer)?).at("/result/protocolVersion").citing(offer.send)
            }))
        })),
    Rule::must("version/unsupported-rejected", since(V2026_07_28), "basic/versioning#protocol-version-negotiation")
        .says("A request naming a protocol version the server does not implement fails with -32022.")
        .how(
            "Put the same invented version in _meta and the header; test it on server/discover and on an ordinary \
             method.",
        )
        .on(Exchange(|request, _| {
            given(request.is_only(Flaw::UnknownVersion) && is_impossible(request.meta(meta::VERSION)?.as_str()?))?;
            refused_with(request, code::UNSUPPORTED_VERSION)
        })),
    Rule::implied(
        "version/supported-list-accurate",
        since(V2026_07_28),
        "basic/versioning#protocol-version-negotiation",
    )
    .says(
        "The versions in supportedVersions and in a -32022 error's data.supported are ones the server really \
             serves.",
    )
    .how(
        "Try each listed version, legacy ones through initialize; the two lists may differ in order or in \
             legacy entries.",
    )
    .on(Run(|scene| {
        all(scene.ledger.claimed_versions(scene.revision).into_iter().map(|version| {
            let offer = first_handshakes(scene).find(|it| it.offered == version).map(|it| it.send);
            let named = || scene.everywhere().filter(|it| it.meta(meta::VERSION).is_some_and(|named| named == version));
            let refusal = named().find(|it| it.code() == Some(code::UNSUPPORTED_VERSION) && it.request.is_legal());
            if scene.ledger.echoes(version) || named().any(|it| it.result().is_some() && it.request.is_legal()) {
                return held();
            }
            // This revision has its own transport, which may be at another URL.
            given(version != V2024_11_05.as_str() || scene.connection.transport == Stdio)?;
            broken("every listed version is served", format_args!("{version} is listed, but refused"))
                .about(version)
                .citing(offer.or(refusal.map(|it| it.id))?)
        }))
    }))
    .on(Exchange(|request, scene| {
        let at = if request.is_sound_call("server/discover") {
            "/result/supportedVersions"
        } else {
            given(request.is_only(Flaw::UnknownVersion) && request.code() == Some(code::UNSUPPORTED_VERSION))?;
            given(scene.everywhere().any(|it| it.is_sound() && it.result().is_some()))?;
            "/error/data/supported"
        };
        let listed = request.reply()?.json.pointer(at)?.as_array()?;
        given(!listed.iter().any(|version| version == scene.revision.as_str()))?;
        broken(format_args!("{}, which the server serves", scene.revision), "a list without it").at(at)
    })),
    Rule::implied(
        "version/modern-only-rejects-initialize",
        since(V2026_07_28),
        "basic/versioning#compatibility-matrix",
    )
    .says("A server without legacy support answers initialize with an error.")
    .how(
        "Send a real legacy initialize; any code is legal, HTTP normally gives 400, and a success just means \
             the server is dual-era.",
    )
    .needs(need::STATELESS_ONLY)
    .on(Run(|scene| {
        let offer = refused_offer(scene)?;
        require(offer.was_refused(), "an error", offer.outcome()).citing(offer.id)
    })),
    Rule::should(
        "version/initialize-error-names-versions",
        since(V2026_07_28),
        "basic/versioning#backward-compatibility-with-initialization-based-versions",
    )
    .says("A modern-only server mentions its supported versions in the error it gives to initialize.")
    .how("Search both message and data for a supported version string; the code and the place are free.")
    .needs(need::STATELESS_ONLY)
    .on(Run(|scene| {
        let offer = refused_offer(scene)?;
        let names_one = offer.error()?.to_string().contains(scene.revision.as_str());
        require(names_one, format_args!("{} in the message or data", scene.revision), "no supported version")
            .at("/error")
            .citing(offer.id)
    })),
    Rule::implied("version/dual-era-follows-client", since(V2026_07_28), "basic/versioning#compatibility-matrix")
        .says(
            "A dual-era server serves requests with modern _meta statelessly and applies legacy rules after \
             initialize.",
        )
        .how("Test each era on its own process or session; serving both at once is optional.")
        .needs(need::BOTH_ERAS)
        .on(Run(|scene| {
            given(scene.ledger.speaks_handshake()?)?;
            let is_plain_list = |it: &&Exchange| {
                it.is_sound() && List::from_method(it.method()).is_some() && it.params()["cursor"].is_null()
            };
            let lists = || scene.ledger.exchanges().filter(is_plain_list);
            all(lists().map(|request| {
                let is_other_era = |it: &Exchange| it.revision.is_stateless() != request.revision.is_stateless();
                let same_method = || lists().filter(|it| it.method() == request.method() && it.result().is_some());
                if request.result().is_some() {
                    let has_session =
                        request.head.as_ref().is_some_and(|head| head.headers.get(header::SESSION).is_some());
                    let is_stateless = !(request.revision.is_stateless() && has_session);
                    return require(is_stateless, "no session for a stateless request", "a session id")
                        .citing(request.id);
                }
                given(request.was_refused() && same_method().next().is_some() && same_method().all(is_other_era))?;
                broken("a result, as in the other era", request.outcome()).citing(request.id)
            }))
        })),
    Rule::must("version/extension-id-format", since(V2026_07_28), "basic/versioning#extension-negotiation")
        .says("Each key of capabilities.extensions is a well-formed _meta key that has a prefix.")
        .how("Check the discover result; keys under experimental are exempt.")
        .on(Exchange(|request, _| {
            given(request.is_sound_call("server/discover"))?;
            all(members(&request.result()?["capabilities"]["extensions"]).map(|(id, _)| {
                require(
                    id.contains('/') && is_well_formed(id),
                    "an id such as com.example/name",
                    format_args!("{id:?}"),
                )
                .at(format_args!("/result/capabilities/extensions/{}", pointer_step(id)))
            }))
        })),
    Rule::must("version/extension-fallback", since(V2026_07_28), "basic/versioning#extension-negotiation")
        .says(
            "Towards a client that lacks one of its extensions, the server falls back to core behaviour or \
             returns an error.",
        )
        .how("Needs an operation that uses an advertised extension; call it undeclared and accept either outcome.")
        .needs(need::CALL)
        .on(Exchange(|request, scene| {
            given(task::has_extension(scene.ledger.capabilities(scene.connection)?))?;
            given(request.runs_application() && !task::has_extension(&request.request.client))?;
            require(
                request.result()?["resultType"] != "task",
                "a core result or an error",
                "a task, which the client did not declare",
            )
            .at("/result/resultType")
        })),
    Rule::must("discover/implemented", since(V2026_07_28), "server/discover")
        .says("The server answers server/discover with a result.")
        .how(
            "Send it first with valid _meta; another error or silence means a legacy server, -32022 a modern one, \
             and a 401 comes before all of this.",
        )
        .on(Exchange(|request, scene| {
            given(request.is_sound_call("server/discover"))?;
            given(request.result().is_some() || !scene.catalog().served.contains(request.method()))?;
            served(request)
        })),
];

fn first_handshakes<'a>(scene: &Scene<'a>) -> impl Iterator<Item = &'a Handshake> + use<'a> {
    scene.ledger.handshakes.iter().filter(|it| !it.repeated)
}

fn refused_offer<'a>(scene: &Scene<'a>) -> Option<&'a Exchange> {
    given(scene.is_stateless_only())?;
    scene.ledger.exchange(scene.ledger.handshakes.first()?.send)
}

/// A version that no server can support, unlike a draft or a revision newer than ours.
pub fn is_impossible(version: &str) -> bool {
    let year = version.get(..4).and_then(|year| year.parse::<u32>().ok());
    version.contains(INVENTED) || year.is_some_and(|year| !(2024..2090).contains(&year))
}
