//! The metadata and grants of a server that is its own authorization server, as in 2025-03-26.

use super::*;
use crate::audit::{FOREIGN_REDIRECT, PLAIN_REDIRECT};

/// RFC 8414 section 2.
const REQUIRED_OF_AN_ISSUER: [&str; 3] = ["issuer", "token_endpoint", "response_types_supported"];

pub const RULES: &[Rule] = &[
    Rule::should("auth/issuer-metadata", only(V2025_03_26), "basic/authorization#server-metadata-discovery")
        .over(Http)
        .says("A protected server publishes RFC 8414 authorization server metadata.")
        .how(
            "Fetch the well-known document and look for the members that the RFC requires; if it is missing, \
             auth/issuer-fallback-endpoints applies.",
        )
        .needs(need::PROTECTED)
        .on(Audit(|audit, _| {
            let probe = audit.all(OwnIssuerMetadata).next().filter(|_| is_own_issuer(audit))?;
            if audit.issuer_metadata(OwnIssuerMetadata).is_none() {
                return on_probe(probe, broken("the metadata", format_args!("none, with status {}", probe.status())));
            }
            let members = REQUIRED_OF_AN_ISSUER.map(|member| require(!probe.json[member].is_null(), member, "none"));
            on_probe(probe, all(members.into_iter().chain([is_labelled_json(probe)])))
        })),
    Rule::must("auth/issuer-metadata-at-root", only(V2025_03_26), "basic/authorization#authorization-base-url")
        .over(Http)
        .says(
            "That metadata, if offered, is at /.well-known/oauth-authorization-server on the server's origin, \
             whatever the endpoint path.",
        )
        .how("Fail only if it exists under the path but not at the root.")
        .needs(need::PROTECTED)
        .on(Audit(|audit, _| match audit.issuer_metadata(OwnIssuerMetadata) {
            Some(_) => held(),
            None => on_probe(
                audit.issuer_metadata(OwnIssuerMetadataUnderPath)?,
                broken("the metadata at the root", "only under the endpoint's path"),
            ),
        })),
    Rule::must(
        "auth/issuer-fallback-endpoints",
        only(V2025_03_26),
        "basic/authorization#fallbacks-for-servers-without-metadata-discovery",
    )
    .over(Http)
    .says(
        "A protected server without that metadata serves /authorize, /token and, if it registers clients, \
             /register at its origin's root.",
    )
    .how(
        "Expect anything but 404; a missing /register is legal, and a server that names its issuer as later \
             revisions do is exempt.",
    )
    .needs(need::PROTECTED)
    .on(Audit(|audit, _| {
        given(is_own_issuer(audit))?;
        each(audit, DefaultEndpoint, |probe| require(probe.status() != 404, "an endpoint", "HTTP status 404"))
    })),
    Rule::should(
        "auth/issuer-dynamic-registration",
        only(V2025_03_26),
        "basic/authorization#dynamic-client-registration",
    )
    .over(Http)
    .says("A protected server supports RFC 7591 dynamic client registration.")
    .how("Look for registration_endpoint or /register; no client is registered.")
    .needs(need::PROTECTED)
    .on(Audit(|audit, _| match audit.issuer_metadata(OwnIssuerMetadata) {
        Some(probe) => {
            on_probe(probe, require(probe.json["registration_endpoint"].is_string(), "a registration_endpoint", "none"))
        }
        None => given(is_own_issuer(audit)).and(each(audit, DefaultRegistration, |probe| {
            require(probe.status() != 404, "/register", "HTTP status 404")
        })),
    })),
    Rule::must("auth/issuer-https", only(V2025_03_26), "basic/authorization#security-considerations")
        .over(Http)
        .says("All authorization endpoints use HTTPS.")
        .how("Inspect the metadata URLs; loopback addresses are exempt.")
        .needs(need::PROTECTED)
        .on(Audit(|audit, _| has_secure_endpoints(audit.issuer_metadata(OwnIssuerMetadata)?))),
    Rule::must("auth/issuer-implements-oauth21", only(V2025_03_26), "basic/authorization#overview")
        .over(Http)
        .says(
            "A server acting as its own authorization server implements OAuth 2.1 for public and confidential \
             clients.",
        )
        .how(
            "A new public client redeems a code, which must give a bearer token once and only once. Confidential \
             clients are not tried.",
        )
        .needs(need::OWN_GRANT)
        .on(Audit(|audit, _| {
            let grant = audit.all(CodeGrant).next().filter(|it| it.status() < 300)?;
            let is_whole = grant.json["access_token"].is_string() && grant.json["token_type"].is_string();
            let response = require(is_whole, "access_token and token_type", "a token response without them");
            all([on_probe(grant, response), each(audit, CodeReused, |it| no_token(it, "a code that was used before"))])
        })),
    Rule::must("auth/issuer-redirect-validated", only(V2025_03_26), "basic/authorization#security-considerations")
        .over(Http)
        .says("The server never redirects an authorization response to a URI the client did not register.")
        .how("A new client names another host. Location is read and not followed; a sign-in page gives no verdict.")
        .needs(need::OWN_CLIENT)
        .on(Audit(|audit, _| each(audit, ForeignRedirect, |probe| no_redirect(probe, FOREIGN_REDIRECT)))),
    Rule::must("auth/issuer-redirect-scheme", only(V2025_03_26), "basic/authorization#security-considerations")
        .over(Http)
        .says("Only localhost and HTTPS redirect URIs are accepted.")
        .how("A client registers a remote http URI; refusal at registration or at authorization both pass.")
        .needs(need::OWN_CLIENT)
        .on(Audit(|audit, _| {
            all([
                each(audit, PlainRegistration, |probe| given(probe.status() == 400).and(held())),
                each(audit, PlainRedirect, |probe| no_redirect(probe, PLAIN_REDIRECT)),
            ])
        })),
    Rule::must("auth/issuer-pkce-required", only(V2025_03_26), "basic/authorization#implementation-requirements")
        .over(Http)
        .says("PKCE is demanded of every client.")
        .how("The code grant is run without a challenge, and with a wrong verifier; only an issued token fails.")
        .needs(need::OWN_CLIENT)
        .on(Audit(|audit, _| {
            all([
                each(audit, NoChallenge, |probe| given(probe.refuses_to_authorize()).and(held())),
                each(audit, NoVerifier, |probe| no_token(probe, "a grant without PKCE")),
                each(audit, WrongVerifier, |probe| no_token(probe, "a wrong code_verifier")),
            ])
        })),
    Rule::should(
        "auth/issuer-tokens-expire-and-rotate",
        only(V2025_03_26),
        "basic/authorization#security-considerations",
    )
    .over(Http)
    .says("Issued tokens have a limited life and are rotated.")
    .how(
        "A refresh token, if there is one, is used once and must be replaced. A token may expire without saying \
             so, so a missing expires_in is advice.",
    )
    .needs(need::OWN_GRANT)
    .on(Audit(|audit, _| {
        let grant = audit.all(CodeGrant).find(|it| it.json["access_token"].is_string())?;
        let life = require(!grant.json["expires_in"].is_null(), "expires_in", "none").about("expires_in");
        let rotation = each(audit, Refresh, |probe| {
            let (old, new) = (&grant.json["refresh_token"], &probe.document()?["refresh_token"]);
            require(new.is_string() && new != old, "a new refresh token", "the old one stays").about("refresh_token")
        });
        all([on_probe(grant, life).at_most(Advice), rotation])
    })),
];

fn no_token(probe: &Probe, what: &str) -> Judgement {
    require(probe.json["access_token"].is_null(), "invalid_grant", format_args!("a token for {what}")).about(what)
}

fn no_redirect(probe: &Probe, uri: &str) -> Judgement {
    let is_redirected = probe.location().is_some_and(|it| it.starts_with(uri));
    given(is_redirected || probe.refuses_to_authorize())?;
    require(!is_redirected, "a refusal", format_args!("a redirect to {uri}"))
}

/// Whether the server authorizes in the way of 2025-03-26, and not by naming another issuer.
fn is_own_issuer(audit: &Audit) -> bool {
    audit.uses_oauth() && (audit.resource_metadata().is_none() || audit.issuer_metadata(OwnIssuerMetadata).is_some())
}
