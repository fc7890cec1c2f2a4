//! The authorization code grant, with PKCE and a resource indicator.

use std::{collections::HashMap, net::Ipv4Addr, time::Duration};

use axum::{
    Router,
    http::{StatusCode, Uri},
    routing::get,
};
use mcp_assay_core::{audit::is_loopback, protocol::elements};
use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, RedirectUrl, Scope, basic::BasicClient};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc};
use url::Url;

use super::{discovery::Discovery, grant::Grant, web};
use crate::{console, options::secret_in, settings::Settings};

const PATIENCE: Duration = Duration::from_secs(300);

/// `show` is given the URL that the user has to open.
pub async fn login(settings: &Settings, server: &Url, port: u16, show: impl FnOnce(&Url)) -> Result<Grant, String> {
    let options = &settings.options.auth;
    let mut discovery = Discovery::run(settings, server.clone()).await?;
    let (resource, metadata) = (discovery.resource()?, discovery.authorization_server().await?);
    let lists = |member: &str, value: &str| elements(&metadata[member]).contains(&value.into());
    if !lists("code_challenge_methods_supported", "S256") {
        return Err(format!("the authorization server {} does not offer PKCE with S256", metadata["issuer"]));
    }
    let mut grant = Grant::new(&metadata, resource, discovery.scopes());
    let wants_refresh = lists("scopes_supported", "offline_access") && options.scope.is_none();
    let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .map_err(|error| format!("cannot listen on port {port}: {error}"))?;
    let address = socket.local_addr().map_err(|error| error.to_string())?;
    let redirect = RedirectUrl::new(format!("http://{address}/callback")).map_err(|error| error.to_string())?;
    (grant.client_id, grant.client_secret) = match &options.client_id {
        Some(id) => (id.clone(), options.client_secret_env.as_deref().map(secret_in).transpose()?),
        None => register(&metadata, &redirect, settings).await?,
    };
    grant.hide(settings);
    if grant.client_id.starts_with("https://") && metadata["client_id_metadata_document_supported"] != true {
        console::mention(
            "The issuer does not say that it takes client ID metadata documents, so it may refuse this id.",
        );
    }

    let endpoint =
        endpoint(&metadata, "authorization_endpoint").ok_or("the issuer has no https authorization endpoint")?;
    // The user's browser is no more to be aimed at a private address than we are.
    web::client_for(&endpoint, settings).await?;
    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
    let client = BasicClient::new(ClientId::new(grant.client_id.clone()))
        .set_auth_uri(AuthUrl::from_url(endpoint))
        .set_redirect_uri(redirect.clone());
    let mut request = client
        .authorize_url(CsrfToken::new_random)
        .set_pkce_challenge(challenge)
        .add_extra_param("resource", grant.resource.clone());
    request = request.add_scopes(grant.scopes.iter().cloned().map(Scope::new));
    if wants_refresh {
        // OpenID Connect ignores the scope without this prompt.
        request = request.add_scope(Scope::new("offline_access".into())).add_extra_param("prompt", "consent");
    }
    let (url, state) = request.url();
    show(&url);

    let answer = tokio::time::timeout(PATIENCE, callback(socket, state.secret().clone())).await;
    let mut answer = answer.ok().flatten().ok_or("nobody signed in within 5 minutes")?;
    // RFC 9207: an answer from another issuer is a mix-up, whatever else it says.
    let is_promised = metadata["authorization_response_iss_parameter_supported"] == true;
    if answer.get("iss").map_or(is_promised, |issuer| *issuer != grant.issuer) {
        return Err(format!("the answer does not come from the issuer {:?}", grant.issuer));
    }
    let Some(code) = answer.remove("code") else {
        let told = ["error", "error_description"].map(|name| answer.remove(name).unwrap_or_default());
        return Err(format!("the authorization server refused: {}", told.join(" ").trim()));
    };
    settings.secrets.add_token(&code);
    grant.by_code(code, verifier, redirect, settings).await?;
    Ok(grant)
}

fn endpoint(metadata: &Value, member: &str) -> Option<Url> {
    Url::parse(metadata[member].as_str()?).ok().filter(|it| it.scheme() == "https" || is_loopback(it))
}

/// How we describe ourselves to an authorization server.
pub fn client_metadata(redirect: &str) -> Value {
    json!({
        "client_name": "mcp-assay",
        "application_type": "native",
        "redirect_uris": [redirect],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    })
}

/// Dynamic registration (RFC 7591). Gives the client's id and secret.
async fn register(
    metadata: &Value,
    redirect: &RedirectUrl,
    settings: &Settings,
) -> Result<(String, Option<String>), String> {
    let url = endpoint(metadata, "registration_endpoint")
        .ok_or("the authorization server registers no clients; pass --client-id")?;
    let post = web::client_for(&url, settings).await?.post(url).header("content-type", "application/json");
    let (head, reply) = web::exchange(post.body(client_metadata(redirect).to_string()), false).await?;
    let text = |member: &str| reply[member].as_str().map(str::to_owned);
    let why = text("error_description").or(text("error")).unwrap_or_default();
    let id = text("client_id").ok_or_else(|| format!("registration failed with HTTP status {}: {why}", head.status))?;
    Ok((id, text("client_secret")))
}

/// The query of the first request that brings our state back.
async fn callback(socket: TcpListener, state: String) -> Option<HashMap<String, String>> {
    let (sender, mut answers) = mpsc::unbounded_channel();
    let receive = move |uri: Uri| async move {
        let query: HashMap<_, _> =
            url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
        if query.get("state") != Some(&state) {
            return (StatusCode::BAD_REQUEST, "This is not the answer that mcp-assay is waiting for.");
        }
        let _ = sender.send(query);
        (StatusCode::OK, "mcp-assay has the answer. You can close this page.")
    };
    let router = Router::new().route("/callback", get(receive));
    tokio::spawn(axum::serve(socket, router).into_future());
    answers.recv().await
}
