//! The challenge, and the metadata that leads a client to the authorization server.

use url::Url;

use super::*;
use crate::audit::identifies;

pub const RULES: &[Rule] = &[
    Rule::should("auth/http-follows-spec", since(V2025_03_26), "basic/authorization/index#protocol-requirements")
        .over(Http)
        .says("A protected HTTP server uses the OAuth scheme of the authorization specification.")
        .how(
            "Look at the refusal of an anonymous request; open servers skip all auth rules, and a custom scheme such \
             as API keys earns this one warning only.",
        )
        .needs(need::PROTECTED)
        .on(Audit(|audit, _| {
            let has_endpoints = audit.all(DefaultEndpoint).any(|it| !matches!(it.status(), 401 | 403 | 404));
            let judgement = require(
                audit.uses_oauth() || has_endpoints,
                "OAuth metadata",
                "a refusal that leads to no authorization server",
            );
            on_probe(audit.refusal()?, judgement)
        })),
    Rule::must("auth/missing-token-401", since(V2025_03_26), "basic/authorization/index#error-handling")
        .over(Http)
        .says("A request that needs authorization and has no token gets 401.")
        .how("Send one without Authorization; a server may leave some methods open.")
        .needs(need::PROTECTED)
        .on(Audit(|audit, _| {
            let refusal = audit.refusal().filter(|_| audit.uses_oauth())?;
            on_probe(refusal, status_in(refusal, &[401]))
        })),
    Rule::must("auth/bearer-challenge", since(V2025_03_26), "basic/authorization/index#token-handling")
        .over(Http)
        .says(
            "A refusal for a bad token carries a WWW-Authenticate Bearer challenge (inherited from OAuth 2.1 section \
             5.3).",
        )
        .how(
            "Parse the header as a challenge list; the error parameter is optional, and from 2025-11-25 only warn if \
             a request with no token gets none.",
        )
        .needs(need::PROTECTED)
        .on(Audit(|audit, scene| {
            all([JunkToken, Expired, NoToken].map(|purpose| {
                each(audit, purpose, |probe| {
                    given(probe.status() == 401)?;
                    require(probe.challenge().is_some(), "WWW-Authenticate: Bearer", "no such challenge")
                        .at_most_if(purpose == NoToken && scene.revision >= V2025_11_25, Warn)
                })
            }))
        })),
    Rule::must(
        "auth/challenge-resource-metadata",
        only(V2025_06_18),
        "basic/authorization#authorization-server-location",
    )
    .over(Http)
    .says("Each 401 has a WWW-Authenticate header whose resource_metadata parameter gives the metadata URL.")
    .how("Inspect an anonymous request's 401; the well-known URL alone is not enough in this revision.")
    .needs(need::PROTECTED)
    .on(Audit(|audit, _| {
        each(audit, NoToken, |probe| {
            given(probe.status() == 401)?;
            require(probe.parameter("resource_metadata").is_some(), "resource_metadata in the challenge", "none")
        })
    })),
    Rule::should("auth/challenge-scope", since(V2025_11_25), "basic/authorization/index#scope-selection-strategy")
        .over(Http)
        .says("The 401 challenge has a scope parameter naming the scopes required.")
        .how("Inspect WWW-Authenticate; a server whose metadata lists no scopes has none to name.")
        .needs(need::PROTECTED)
        .on(Audit(|audit, _| {
            let refusal = audit.refusal().filter(|it| it.challenge().is_some() && audit.uses_oauth())?;
            given(
                !refusal.scopes().is_empty()
                    || !elements(&audit.resource_metadata()?.json["scopes_supported"]).is_empty(),
            )?;
            on_probe(refusal, require(!refusal.scopes().is_empty(), "scope in the challenge", "none"))
        })),
    Rule::should("auth/no-offline-access-scope", since(V2026_07_28), "basic/authorization/index#refresh-tokens")
        .over(Http)
        .says("offline_access appears neither in a challenge's scope nor in the resource metadata's scopes_supported.")
        .how("Inspect both; it is legal in the authorization server's own metadata.")
        .needs(need::PROTECTED)
        .on(Audit(|audit, _| {
            let judge = |probe, is_named: bool| {
                on_probe(probe, require(!is_named, "only the resource's own scopes", "offline_access"))
            };
            all([
                audit.resource_metadata().and_then(|it| {
                    judge(it, elements(&it.json["scopes_supported"]).contains(&"offline_access".into()))
                }),
                audit
                    .refusal()
                    .filter(|_| audit.uses_oauth())
                    .and_then(|it| judge(it, it.scopes().contains("offline_access"))),
            ])
        })),
    Rule::must(
        "auth/resource-metadata-discoverable",
        since(V2025_11_25),
        "basic/authorization/authorization-server-discovery#protected-resource-metadata-discovery-requirements",
    )
    .over(Http)
    .says(
        "The metadata can be found through resource_metadata in the 401 challenge or under \
             /.well-known/oauth-protected-resource.",
    )
    .how(
        "Try the header, then the well-known URL with the endpoint path appended, then the root one; any one \
             suffices.",
    )
    .needs(need::PROTECTED)
    .on(Audit(|audit, _| {
        let is_found = audit.resource_metadata().is_some()
            || audit.refusal().is_some_and(|it| it.parameter("resource_metadata").is_some());
        given(audit.uses_oauth())?;
        on_probe(
            audit.all(WellKnownMetadata).next().or(audit.refusal())?,
            require(is_found, "metadata, by the challenge or at a well-known URL", "neither"),
        )
    })),
    Rule::must(
        "auth/resource-metadata-served",
        since(V2025_06_18),
        "basic/authorization/authorization-server-discovery#authorization-server-location",
    )
    .over(Http)
    .says("A protected server publishes RFC 9728 metadata as a JSON object, with status 200 and a resource member.")
    .how(
        "Fetch it without credentials from the advertised or well-known URL; other members are optional, and a \
             media type other than application/json gets a warning.",
    )
    .needs(need::PROTECTED)
    .on(Audit(|audit, scene| {
        // Later revisions have a rule for metadata that is nowhere to be found.
        let missing =
            audit.all(WellKnownMetadata).next().filter(|_| audit.uses_oauth() && scene.revision == V2025_06_18);
        let probe = audit.all(AdvertisedMetadata).next().or(audit.resource_metadata()).or(missing)?;
        let judgement = match probe.document() {
            Some(document) => {
                all([require(document["resource"].is_string(), "a resource member", "none"), is_labelled_json(probe)])
            }
            None => broken(
                "a JSON object, with status 200",
                format_args!("no such document, with status {}", probe.status()),
            ),
        };
        on_probe(probe, judgement)
    })),
    Rule::must(
        "auth/resource-metadata-matches",
        since(V2025_06_18),
        "basic/authorization/authorization-server-discovery#authorization-server-location",
    )
    .over(Http)
    .says("The metadata's resource value identifies this MCP server (inherited from RFC 9728 section 3.3).")
    .how(
        "Compare with the endpoint URL. The origin or a path prefix gets advice if the challenge led to it, and \
             a local server, which may sit behind a proxy, only a warning for another origin.",
    )
    .needs(need::PROTECTED)
    .on(Audit(|audit, scene| {
        let probe = audit.resource_metadata()?;
        let resource = Url::parse(probe.json["resource"].as_str()?).ok();
        let may_be_proxied =
            scene.connection.local && resource.as_ref().is_some_and(|it| it.origin() != audit.endpoint.origin());
        let resource = resource.filter(|it| identifies(it, &audit.endpoint));
        let is_shorter = |it: &Url| it.path().trim_end_matches('/') != audit.endpoint.path().trim_end_matches('/');
        // The RFC has a client discard such a document; MCP names the origin as a canonical URI.
        let is_lax = probe.purpose == AdvertisedMetadata && resource.as_ref().is_some_and(is_shorter);
        let judgement = require(resource.is_some() && !is_lax, &audit.endpoint, &probe.json["resource"]);
        on_probe(probe, judgement.at_most_if(may_be_proxied, Warn).at_most_if(is_lax, Advice))
    })),
    Rule::should(
        "auth/resource-uri-no-trailing-slash",
        since(V2025_06_18),
        "basic/authorization/index#canonical-server-uri",
    )
    .over(Http)
    .says("The server's canonical URI has no trailing slash unless the slash matters.")
    .how("Inspect resource in the metadata; skip when the endpoint path itself ends in a slash.")
    .needs(need::PROTECTED)
    .on(Audit(|audit, _| {
        let probe = audit
            .resource_metadata()
            .filter(|_| audit.endpoint.path() == "/" || !audit.endpoint.path().ends_with('/'))?;
        let resource = probe.json["resource"].as_str()?;
        on_probe(probe, require(!resource.ends_with('/'), "no trailing slash", resource))
    })),
    Rule::must(
        "auth/authorization-servers-listed",
        since(V2025_06_18),
        "basic/authorization/authorization-server-discovery#authorization-server-location",
    )
    .over(Http)
    .says("The resource metadata has an authorization_servers array with one or more entries.")
    .how("Inspect the document; the entries need not be contacted.")
    .needs(need::PROTECTED)
    .on(Audit(|audit, _| {
        let probe = audit.resource_metadata()?;
        let listed = &probe.json["authorization_servers"];
        on_probe(
            probe,
            require(elements(listed).iter().any(Value::is_string), "at least one authorization server", listed),
        )
    })),
    Rule::must("auth/issuer-discoverable", since(V2025_06_18), "basic/authorization/authorization-server-discovery")
        .over(Http)
        .says(
            "The authorization server that the resource names publishes metadata whose issuer is that very name (RFC \
             8414 section 3.3).",
        )
        .how(
            "The first one listed is tried at the OAuth and OpenID well-known URLs; it may be a third party's, so \
             this is at most a warning.",
        )
        .needs(need::PROTECTED)
        .on(Audit(|audit, _| {
            let named = &audit.resource_metadata()?.json["authorization_servers"][0];
            let judgement = match audit.issuer_metadata(IssuerMetadata) {
                Some(probe) => on_probe(
                    probe,
                    require(probe.json["issuer"] == *named, format_args!("the issuer {named}"), &probe.json["issuer"]),
                ),
                None => on_probe(
                    audit.all(IssuerMetadata).next()?,
                    broken(format_args!("the metadata of {named}"), "none at any well-known URL"),
                ),
            };
            judgement.at_most(Warn)
        })),
    Rule::must("auth/https", since(V2025_06_18), "basic/authorization/security-considerations#communication-security")
        .over(Http)
        .says("A protected server and the authorization servers it names use HTTPS URLs.")
        .how("Inspect the endpoint and metadata URLs; loopback addresses are exempt.")
        .needs(need::PROTECTED)
        .on(Audit(|audit, _| {
            let probe = audit.resource_metadata()?;
            let named = elements(&probe.json["authorization_servers"]).iter().filter_map(Value::as_str);
            let own = named.chain([audit.endpoint.as_str()]).map(|url| on_probe(probe, is_secure(url)));
            all(own.chain([audit.issuer_metadata(IssuerMetadata).and_then(has_secure_endpoints)]))
        })),
];
