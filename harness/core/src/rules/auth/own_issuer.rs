//! The grants of a server that is its own authorization server, as in 2025-03-26.

use super::*;
use crate::audit::{FOREIGN_REDIRECT, PLAIN_REDIRECT};

pub const RULES: &[Rule] = &[
    Rule::must("auth/issuer-implements-oauth21", only(V2025_03_26), "basic/authorization#overview")
        .over(Http)
        .says(
            "A server acting as its own authorization server implements OAuth 2.1 for public and confidential clients.",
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
        "A refresh token, if there is one, is used once and must be replaced. A token may expire without \
             saying so, so a missing expires_in is advice.",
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
