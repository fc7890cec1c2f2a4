//! Registers a client with a server that is its own authorization server, and runs grants there.
//! No redirect is followed, so a server that wants a person to sign in is tested only up to that.

use mcp_assay_core::audit::{
    FOREIGN_REDIRECT, OWN_REDIRECT, PLAIN_REDIRECT, Probe,
    Purpose::{self, *},
};
use oauth2::PkceCodeChallenge;
use serde_json::Value;
use url::{Url, form_urlencoded::Serializer};

use crate::auth::{discovery::Discovery, login::client_metadata, web};

pub async fn probe(discovery: &mut Discovery<'_>) -> Result<(), String> {
    let metadata = discovery.audit.issuer_metadata(OwnIssuerMetadata).ok_or("the server is no issuer of its own")?;
    let endpoint = |member: &str| {
        let url = metadata.json[member].as_str().and_then(|it| Url::parse(it).ok());
        // The user let us register with this server, and not with one that it names.
        url.filter(|it| it.origin() == discovery.audit.endpoint.origin())
            .ok_or(format!("the server has no {member} on its own origin"))
    };
    let (registration, authorization, token) =
        (endpoint("registration_endpoint")?, endpoint("authorization_endpoint")?, endpoint("token_endpoint")?);
    let http = web::client_for(&token, discovery.settings).await?;
    let mut issuer = Issuer { discovery, http, registration, authorization, token };
    issuer.grants().await?;
    issuer.plain_redirect().await
}

struct Issuer<'a, 'b> {
    discovery: &'a mut Discovery<'b>,
    http: reqwest::Client,
    registration: Url,
    authorization: Url,
    token: Url,
}

impl Issuer<'_, '_> {
    async fn grants(&mut self) -> Result<(), String> {
        let client = self.register(Registration, OWN_REDIRECT).await?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let control = self.authorize(Authorization, &client, OWN_REDIRECT, Some(&challenge)).await?;
        // Without this control, a refusal of a bad request would show nothing.
        if client["client_id"].is_null() || control.refuses_to_authorize() {
            return Err(format!("the server refused a new client, with HTTP status {}", control.status()));
        }
        self.authorize(ForeignRedirect, &client, FOREIGN_REDIRECT, Some(&challenge)).await?;
        if let Some(code) = self.authorize(NoChallenge, &client, OWN_REDIRECT, None).await?.callback("code") {
            self.redeem(NoVerifier, &client, &code, None).await?;
        }
        let Some(code) = control.callback("code") else { return Ok(()) };
        let tokens = self.redeem(CodeGrant, &client, &code, Some(verifier.secret())).await?;
        if let Some(token) = tokens.json["refresh_token"].as_str() {
            self.ask_for_tokens(Refresh, &client, &[("grant_type", "refresh_token"), ("refresh_token", token)]).await?;
        }
        self.redeem(CodeReused, &client, &code, Some(verifier.secret())).await?;
        if let Some(code) =
            self.authorize(Authorization, &client, OWN_REDIRECT, Some(&challenge)).await?.callback("code")
        {
            let (_, other) = PkceCodeChallenge::new_random_sha256();
            self.redeem(WrongVerifier, &client, &code, Some(other.secret())).await?;
        }
        Ok(())
    }

    async fn plain_redirect(&mut self) -> Result<(), String> {
        let client = self.register(PlainRegistration, PLAIN_REDIRECT).await?;
        if client["client_id"].is_string() {
            let (challenge, _) = PkceCodeChallenge::new_random_sha256();
            self.authorize(PlainRedirect, &client, PLAIN_REDIRECT, Some(&challenge)).await?;
        }
        Ok(())
    }

    async fn register(&mut self, purpose: Purpose, redirect: &str) -> Result<Value, String> {
        let post = self.http.post(self.registration.clone()).header("content-type", "application/json");
        let sent = format!("POST {}\n{}", self.registration, client_metadata(redirect));
        Ok(self.send(purpose, sent, post.body(client_metadata(redirect).to_string())).await?.json)
    }

    async fn authorize(
        &mut self,
        purpose: Purpose,
        client: &Value,
        redirect: &str,
        challenge: Option<&PkceCodeChallenge>,
    ) -> Result<Probe, String> {
        let (mut url, scope) = (self.authorization.clone(), self.discovery.scopes().join(" "));
        let id = client["client_id"].as_str().unwrap_or_default();
        let pkce = challenge.map(|it| [("code_challenge", it.as_str()), ("code_challenge_method", "S256")]);
        url.query_pairs_mut()
            .extend_pairs([("response_type", "code"), ("client_id", id), ("redirect_uri", redirect), ("state", "0")])
            .extend_pairs(pkce.into_iter().flatten())
            .extend_pairs([("scope", scope)].into_iter().filter(|(_, scope)| !scope.is_empty()));
        self.send(purpose, format!("GET {url}"), self.http.get(url)).await
    }

    async fn redeem(
        &mut self,
        purpose: Purpose,
        client: &Value,
        code: &str,
        verifier: Option<&String>,
    ) -> Result<Probe, String> {
        let mut form = vec![("grant_type", "authorization_code"), ("code", code), ("redirect_uri", OWN_REDIRECT)];
        form.extend(verifier.map(|it| ("code_verifier", it.as_str())));
        self.ask_for_tokens(purpose, client, &form).await
    }

    async fn ask_for_tokens(
        &mut self,
        purpose: Purpose,
        client: &Value,
        form: &[(&str, &str)],
    ) -> Result<Probe, String> {
        let identity =
            ["client_id", "client_secret"].into_iter().filter_map(|name| Some((name, client[name].as_str()?)));
        let body = Serializer::new(String::new()).extend_pairs(form).extend_pairs(identity).finish();
        let post = self.http.post(self.token.clone()).header("content-type", "application/x-www-form-urlencoded");
        let names = Vec::from_iter(form.iter().map(|(name, _)| *name)).join(", ");
        self.send(purpose, format!("POST {} with {names}", self.token), post.body(body)).await
    }

    async fn send(
        &mut self,
        purpose: Purpose,
        sent: String,
        request: reqwest::RequestBuilder,
    ) -> Result<Probe, String> {
        let (head, json) = web::exchange(request, false).await?;
        let probe = Probe { purpose, sent, request: Value::Null, head, json };
        let issued = ["access_token", "refresh_token", "id_token", "client_secret", "registration_access_token"];
        let issued = issued.into_iter().filter_map(|name| Some(probe.json[name].as_str()?.to_owned()));
        issued.for_each(|secret| self.discovery.settings.secrets.add_token(&secret));
        if matches!(probe.status(), 408 | 429 | 500..) {
            let request = probe.sent.split(['?', '\n']).next().unwrap_or_default();
            self.discovery.problems.push(format!("{request}: HTTP status {}", probe.status()));
        } else {
            self.discovery.audit.probes.push(probe.clone());
        }
        Ok(probe)
    }
}
