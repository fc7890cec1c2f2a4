//! Which tokens a protected server takes, and how it asks for more scope.

use super::*;

pub const RULES: &[Rule] = &[
    Rule::must("auth/invalid-token-401", since(V2025_03_26), "basic/authorization/index#token-handling")
        .over(Http)
        .says("A request with an invalid access token gets 401 and is not processed.")
        .how(
            "A made-up token, and with the test issuer an unsigned one and one with a wrong signature, go with a \
             request that is known to be protected.",
        )
        .needs(need::PROTECTED)
        .on(Audit(|audit, _| {
            let kinds =
                [(JunkToken, "a made-up token"), (Unsigned, "an unsigned token"), (WrongKey, "a wrong signature")];
            all(kinds.map(|(purpose, subject)| each(audit, purpose, |probe| refused(probe, &[401])).about(subject)))
        })),
    Rule::must("auth/malformed-request-400", since(V2025_03_26), "basic/authorization/index#error-handling")
        .over(Http)
        .says("A malformed authorization request gets 400.")
        .how("Send a Bearer header with no token; accept 401 too, since malformed is not defined.")
        .needs(need::PROTECTED)
        .on(Audit(|audit, _| each(audit, EmptyToken, |probe| refused(probe, &[400, 401])))),
    Rule::must("auth/bearer-header-accepted", since(V2025_03_26), "basic/authorization/index#token-requirements")
        .over(Http)
        .says("A valid token sent as Authorization: Bearer is accepted.")
        .how(
            "A refused token may be the user's mistake, so only a token that works with Bearer and not with \
             bearer gets a warning.",
        )
        .needs(need::SIGNED_IN)
        .on(Audit(|audit, _| each(audit, LowerCaseScheme, accepted).at_most(Warn))),
    Rule::must("auth/query-token-ignored", since(V2025_03_26), "basic/authorization/index#token-requirements")
        .over(Http)
        .says("A token in the URL query string does not authorize a request (inherited from OAuth 2.1 section 5).")
        .how(
            "A token of the test issuer is sent only as access_token in the query; any refusal passes. A real \
             token never goes into a URL.",
        )
        .needs(need::TEST_ISSUER)
        .on(Audit(|audit, _| each(audit, QueryToken, |probe| refused(probe, &[401, 400, 403])))),
    Rule::must("auth/every-request-checked", since(V2025_03_26), "basic/authorization/index#token-handling")
        .over(Http)
        .says(
            "The token is validated on every protected request, so an earlier success or a session id never \
             replaces it.",
        )
        .how("After a request with a token, a POST and the session's GET go without one.")
        .needs(need::SIGNED_IN)
        .on(Audit(|audit, _| {
            each(audit, TokenLeftOut, |probe| {
                // A server that offers no GET says so to anyone.
                given(probe.status() < 500 && probe.status() != 405)?;
                require(probe.status() >= 400, "HTTP status 401", format_args!("HTTP status {}", probe.status()))
            })
        })),
    Rule::must("auth/expired-token-401", since(V2025_03_26), "basic/authorization/index#token-handling")
        .over(Http)
        .says("A request with an expired access token gets 401.")
        .how("Use a token expired well beyond ordinary clock skew.")
        .needs(need::TEST_ISSUER)
        .on(Audit(|audit, _| each(audit, Expired, |probe| refused(probe, &[401])))),
    Rule::must("auth/audience-validated", since(V2025_06_18), "basic/authorization/index#token-handling")
        .over(Http)
        .says("A token issued for another resource is refused with 401.")
        .how(
            "Use a correctly signed test token with a different audience; a list that includes the server is \
             valid, and opaque tokens are legal.",
        )
        .needs(need::TEST_ISSUER)
        .on(Audit(|audit, _| each(audit, WrongAudience, |probe| refused(probe, &[401])))),
    Rule::must("auth/foreign-token-rejected", since(V2025_06_18), "basic/authorization/index#token-handling")
        .over(Http)
        .says("A token that does not come from one of the server's own authorization servers is refused.")
        .how("A token with the right audience and key names another issuer; any refusal passes.")
        .needs(need::TEST_ISSUER)
        .on(Audit(|audit, _| each(audit, WrongIssuer, |probe| refused(probe, &[401, 403, 400])))),
    Rule::should(
        "auth/resource-uri-case-tolerant",
        since(V2025_06_18),
        "basic/authorization/index#canonical-server-uri",
    )
    .over(Http)
    .says("A resource URI that differs only by upper-case scheme or host is accepted.")
    .how(
        "The token's audience has its scheme and host in upper case. RFC 7519 compares audiences exactly, so \
             a refusal only gets advice.",
    )
    .needs(need::TEST_ISSUER)
    .on(Audit(|audit, _| each(audit, UpperCaseAudience, accepted).at_most(Advice))),
    Rule::must("auth/insufficient-scope-403", since(V2025_03_26), "basic/authorization/index#error-handling")
        .over(Http)
        .says("A valid token that lacks the needed scope or permission gets 403.")
        .how(
            "A token without scopes goes with a protected request. Serving it gets a warning only if that \
             request's challenge named scopes.",
        )
        .needs(need::SCOPES)
        .on(Audit(|audit, _| {
            each(audit, TooFewScopes, |probe| {
                let is_known_to_need_more = audit
                    .refusal()
                    .is_some_and(|it| it.request["method"] == probe.request["method"] && !it.scopes().is_empty());
                given(probe.status() >= 400 || is_known_to_need_more)?;
                status_in(probe, &[403]).at_most(Warn)
            })
        })),
    Rule::should(
        "auth/insufficient-scope-challenge",
        since(V2025_11_25),
        "basic/authorization/index#runtime-insufficient-scope-errors",
    )
    .over(Http)
    .says(
        "A 403 for scope has a Bearer challenge with error=\"insufficient_scope\", scope and \
             resource_metadata.",
    )
    .how("Use an under-scoped token; error_description is optional and parameter order is free.")
    .needs(need::SCOPES)
    .on(Audit(|audit, _| {
        each(audit, TooFewScopes, |probe| {
            given(probe.status() == 403)?;
            let error = probe.parameter("error").unwrap_or("none".into());
            let named = ["scope", "resource_metadata"]
                .map(|name| require(probe.parameter(name).is_some(), format_args!("{name} in the challenge"), "none"));
            all([require(error == "insufficient_scope", "the error insufficient_scope", error)]
                .into_iter()
                .chain(named))
        })
    })),
    Rule::should(
        "auth/scopes-consistent",
        since(V2025_11_25),
        "basic/authorization/index#runtime-insufficient-scope-errors",
    )
    .over(Http)
    .says("The server composes the scope sets in its challenges in a consistent way.")
    .how("Repeat one refused request and compare as sets; they need not relate to scopes_supported.")
    .needs(need::SCOPES)
    .on(Audit(|audit, _| {
        let mut refusals = audit.all(TooFewScopes).filter(|it| it.status() == 403 && !it.scopes().is_empty());
        let (first, second) = (refusals.next()?, refusals.next()?);
        let judgement = require(
            first.scopes() == second.scopes(),
            format_args!("{:?} again", first.scopes()),
            format_args!("{:?}", second.scopes()),
        );
        on_probe(second, on_probe(first, judgement))
    })),
    Rule::should(
        "auth/challenge-names-needed-scopes",
        since(V2025_11_25),
        "basic/authorization/index#runtime-insufficient-scope-errors",
    )
    .over(Http)
    .says("The scope parameter of that challenge names scopes that the refused operation needs.")
    .how(
        "Get a token with the old and the challenged scopes and retry; extra scopes, and leaving out granted \
             ones, are legal.",
    )
    .needs(need::SCOPES)
    .on(Audit(|audit, _| {
        each(audit, ChallengedScopes, |probe| {
            given(probe.status() < 500 && probe.status() != 401)?;
            given(!asks_for_more(probe, audit))?;
            require(probe.status() != 403, "success with the challenged scopes", "HTTP status 403 again")
        })
    })),
    Rule::should(
        "auth/single-scope-challenge",
        since(V2026_07_28),
        "basic/authorization/index#runtime-insufficient-scope-errors",
    )
    .over(Http)
    .says("All scopes an operation needs are named in one challenge and not revealed one by one.")
    .how("Use an operation that needs two scopes; a second 403 with new scopes for the same request fails.")
    .needs(need::SCOPES)
    .on(Audit(|audit, _| {
        each(audit, ChallengedScopes, |probe| {
            given(probe.status() < 500 && probe.status() != 401)?;
            require(
                !asks_for_more(probe, audit),
                "all needed scopes in one challenge",
                format_args!("a second one, for {:?}", probe.scopes()),
            )
        })
    })),
];

fn accepted(probe: &Probe) -> Judgement {
    given(probe.status() < 300 || probe.is_turned_away())?;
    require(!probe.is_turned_away(), "the token is accepted", format_args!("HTTP status {}", probe.status()))
}

fn asks_for_more(retry: &Probe, audit: &Audit) -> bool {
    retry.status() == 403
        && audit.all(TooFewScopes).next_back().is_some_and(|first| !retry.scopes().is_subset(&first.scopes()))
}
