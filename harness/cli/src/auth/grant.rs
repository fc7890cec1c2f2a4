//! Getting tokens from an authorization server, and renewing them.

use std::time::SystemTime;

use mcp_assay_core::protocol::elements;
use oauth2::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse,
    PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, Scope, TokenResponse, TokenUrl,
    basic::{BasicClient, BasicErrorResponse, BasicTokenResponse},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::web;
use crate::settings::Settings;

/// A token is renewed this long before its end, or halfway through a short life.
const MARGIN_SECONDS: u64 = 30;

/// A client at one issuer, for one resource, with the tokens that it holds.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub issuer: String,
    pub resource: String,
    token_endpoint: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    secret_in_body: bool,
    pub scopes: Vec<String>,
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// In seconds since 1970.
    renew_at: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Unreachable(String);

type TokenClient = BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;
type Reply = Result<BasicTokenResponse, RequestTokenError<Unreachable, BasicErrorResponse>>;

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

impl Grant {
    pub fn new(metadata: &Value, resource: String, scopes: Vec<String>) -> Self {
        let text = |member: &str| metadata[member].as_str().unwrap_or_default().to_owned();
        let takes =
            |method: &str| elements(&metadata["token_endpoint_auth_methods_supported"]).contains(&method.into());
        let secret_in_body = takes("client_secret_post") && !takes("client_secret_basic");
        Self {
            issuer: text("issuer"),
            token_endpoint: text("token_endpoint"),
            resource,
            scopes,
            secret_in_body,
            ..Self::default()
        }
    }

    pub fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= now())
    }

    pub async fn by_client_credentials(&mut self, settings: &Settings) -> Result<(), String> {
        let client = self.client()?;
        let request = client.exchange_client_credentials().add_scopes(self.scopes.iter().cloned().map(Scope::new));
        let reply = request.add_extra_param("resource", &self.resource).request_async(&|it| post(it, settings)).await;
        self.keep(reply, settings)
    }

    pub async fn by_code(
        &mut self,
        code: String,
        verifier: PkceCodeVerifier,
        redirect: RedirectUrl,
        settings: &Settings,
    ) -> Result<(), String> {
        let client = self.client()?.set_redirect_uri(redirect);
        let request = client.exchange_code(AuthorizationCode::new(code)).set_pkce_verifier(verifier);
        let reply = request.add_extra_param("resource", &self.resource).request_async(&|it| post(it, settings)).await;
        self.keep(reply, settings)
    }

    pub async fn by_refresh_token(&mut self, settings: &Settings) -> Result<(), String> {
        let (client, token) =
            (self.client()?, RefreshToken::new(self.refresh_token.clone().ok_or("there is no refresh token")?));
        let request = client.exchange_refresh_token(&token).add_extra_param("resource", &self.resource);
        let reply = request.request_async(&|it| post(it, settings)).await;
        self.keep(reply, settings)
    }

    fn client(&self) -> Result<TokenClient, String> {
        let endpoint = TokenUrl::new(self.token_endpoint.clone())
            .map_err(|_| format!("{:?} has no token endpoint", self.issuer))?;
        let client = BasicClient::new(ClientId::new(self.client_id.clone())).set_token_uri(endpoint);
        let client =
            client.set_auth_type(if self.secret_in_body { AuthType::RequestBody } else { AuthType::BasicAuth });
        Ok(self.client_secret.iter().fold(client, |client, it| client.set_client_secret(ClientSecret::new(it.clone()))))
    }

    fn keep(&mut self, reply: Reply, settings: &Settings) -> Result<(), String> {
        let tokens = reply.map_err(|error| match error {
            RequestTokenError::ServerResponse(refusal) => format!("the authorization server refused: {refusal}"),
            RequestTokenError::Request(why) => format!("cannot reach the token endpoint: {why}"),
            // The details would quote the reply, which may hold a token.
            _ => "the token endpoint's reply is not an OAuth response".to_owned(),
        })?;
        self.access_token = tokens.access_token().secret().clone();
        self.refresh_token = tokens.refresh_token().map(|it| it.secret().clone()).or(self.refresh_token.take());
        // An issuer that grants other scopes than were asked for has to say so.
        if let Some(granted) = tokens.scopes() {
            self.scopes = granted.iter().map(|it| it.to_string()).collect();
        }
        let usable = |life: u64| life.saturating_sub(MARGIN_SECONDS).max(life / 2).max(1);
        self.renew_at = tokens.expires_in().map(|life| now().saturating_add(usable(life.as_secs())));
        self.hide(settings);
        Ok(())
    }

    pub fn hide(&self, settings: &Settings) {
        let secrets = [Some(&self.access_token), self.refresh_token.as_ref(), self.client_secret.as_ref()];
        secrets.into_iter().flatten().for_each(|it| settings.secrets.add_token(it));
    }
}

async fn post(request: HttpRequest, settings: &Settings) -> Result<HttpResponse, Unreachable> {
    let url = Url::parse(&request.uri().to_string()).map_err(|error| Unreachable(error.to_string()))?;
    let (parts, body) = request.into_parts();
    let post = web::client_for(&url, settings).await.map_err(Unreachable)?.post(url).headers(parts.headers).body(body);
    let (head, json) = web::exchange(post, false).await.map_err(Unreachable)?;
    let response = oauth2::http::Response::builder().status(head.status).header("content-type", "application/json");
    response.body(json.to_string().into_bytes()).map_err(|error| Unreachable(error.to_string()))
}
