//! Protected servers: signing in, and staying signed in.

pub mod discovery;
mod grant;
pub mod issuer;
pub mod login;
pub mod store;
pub mod web;

use std::cell::{OnceCell, RefCell};

use mcp_assay_core::audit::Purpose;
use reqwest::header::{AUTHORIZATION, HeaderValue};

use self::{
    discovery::Discovery,
    grant::Grant,
    issuer::{Claims, TestIssuer},
};
use crate::{options::secret_in, settings::Settings};

pub const FIRST_USER: &str = "mcp-assay-user-1";
pub const SECOND_USER: &str = "mcp-assay-user-2";
const MAX_DEMANDS: usize = 2000;

#[derive(Default)]
pub struct Credentials {
    header: RefCell<Option<HeaderValue>>,
    /// Locked while it is renewed, since a refresh token may be good for one use.
    grant: tokio::sync::Mutex<Option<Grant>>,
    /// With the claims of the first user's good token.
    pub test_issuer: OnceCell<(TestIssuer, Claims)>,
    /// What the server's metadata asks for, in words.
    demands: OnceCell<String>,
}

impl Credentials {
    /// The value of `Authorization`, once we are signed in.
    pub fn header(&self) -> Option<HeaderValue> {
        self.header.borrow().clone()
    }
}

fn send_token(settings: &Settings, token: &str) -> Result<(), String> {
    settings.secrets.add_token(token);
    let header = HeaderValue::from_str(&format!("Bearer {token}"));
    let mut header = header.map_err(|_| "the token has characters that a header cannot hold")?;
    header.set_sensitive(true);
    settings.credentials.header.replace(Some(header));
    Ok(())
}

/// Comes before the server's start, since a server may fetch its issuer's keys as it starts.
pub async fn start_issuer(settings: &Settings) -> Result<Option<TestIssuer>, String> {
    match settings.options.auth.test_issuer.filter(|_| settings.credentials.header().is_none()) {
        Some(port) => TestIssuer::start(port.get()).await.map(Some),
        None => Ok(None),
    }
}

/// Gets a token in the way that the options name, or from a stored login.
pub async fn sign_in(settings: &Settings, issuer: Option<TestIssuer>) -> Result<(), String> {
    let options = &settings.options.auth;
    let Some(url) = settings.url.as_ref().filter(|_| settings.credentials.header().is_none()) else { return Ok(()) };
    if let Some(issuer) = issuer {
        let discovery = Discovery::run(settings, url.clone()).await?;
        let mut scopes = discovery.scopes();
        let others: Vec<_> = discovery.supported_scopes().into_iter().filter(|it| !scopes.contains(it)).collect();
        scopes.extend(others.into_iter().filter(|_| options.scope.is_none()));
        let claims = Claims { user: FIRST_USER, audience: discovery.resource()?, scopes };
        send_token(settings, &issuer.mint(&claims, Purpose::GoodToken))?;
        let _ = settings.credentials.test_issuer.set((issuer, claims));
        return Ok(());
    }
    let grant = match (&options.token_env, &options.client_secret_env) {
        (Some(variable), _) => return send_token(settings, &secret_in(variable)?),
        (_, Some(variable)) => client_credentials(settings, url, &secret_in(variable)?)
            .await
            .map_err(|why| format!("cannot sign in: {why}"))?,
        _ if settings.headers.contains_key(AUTHORIZATION) => return Ok(()),
        _ => match store::load(url)? {
            Some(grant) => grant,
            None => return Ok(()),
        },
    };
    grant.hide(settings);
    if options.issuer.as_ref().is_some_and(|it| it.trim_end_matches('/') != grant.issuer.trim_end_matches('/')) {
        return Err(format!(
            "the stored login is from another issuer, {:?}; run `mcp-assay login` again",
            grant.issuer
        ));
    }
    send_token(settings, &grant.access_token)?;
    *settings.credentials.grant.lock().await = Some(grant);
    keep_fresh(settings).await
}

async fn client_credentials(settings: &Settings, url: &url::Url, secret: &str) -> Result<Grant, String> {
    settings.secrets.add_token(secret);
    let mut discovery = Discovery::run(settings, url.clone()).await?;
    let mut grant = Grant::new(&discovery.authorization_server().await?, discovery.resource()?, discovery.scopes());
    (grant.client_id, grant.client_secret) =
        (settings.options.auth.client_id.clone().unwrap_or_default(), Some(secret.to_owned()));
    grant.by_client_credentials(settings).await?;
    Ok(grant)
}

/// Renews the token if it is near its end.
pub async fn keep_fresh(settings: &Settings) -> Result<(), String> {
    let mut held = settings.credentials.grant.lock().await;
    let Some((grant, url)) = held.as_mut().filter(|it| it.is_due()).zip(settings.url.as_ref()) else { return Ok(()) };
    let renewed = match settings.options.auth.client_secret_env {
        Some(_) => grant.by_client_credentials(settings).await.map_err(|why| format!("cannot renew the token: {why}")),
        None => renew_login(grant, url, settings).await,
    };
    let sent = renewed.and_then(|()| send_token(settings, &grant.access_token));
    // One refusal is enough.
    sent.inspect_err(|_| *held = None)
}

async fn renew_login(grant: &mut Grant, url: &url::Url, settings: &Settings) -> Result<(), String> {
    // Another run may have used the refresh token, and an issuer takes a second use for theft.
    let _alone = store::lock(url).await;
    if let Some(stored) = store::load(url)?.filter(|it| it.issuer == grant.issuer) {
        stored.hide(settings);
        *grant = stored;
    }
    if grant.is_due() {
        let renewed = grant.by_refresh_token(settings).await;
        renewed.map_err(|why| format!("the login has expired ({why}); run `mcp-assay login` again"))?;
        store::save(url, grant)?;
    }
    Ok(())
}

/// The authorization server and the scopes that the server has named.
pub fn demands(settings: &Settings) -> Option<String> {
    Some(mcp_assay_core::shorten(&settings.secrets.mask(settings.credentials.demands.get()?), MAX_DEMANDS))
}

/// How we are signed in, and with which scopes; `None` unless one of the options or a login did it.
pub fn describe(settings: &Settings) -> Option<String> {
    let Credentials { header, grant, test_issuer, .. } = &*settings.credentials;
    header.borrow().as_ref()?;
    let (way, scopes) = match (test_issuer.get(), grant.try_lock().ok()?.as_ref()) {
        (Some((_, claims)), _) => ("a token of the test issuer", claims.scopes.clone()),
        (_, Some(grant)) if settings.options.auth.client_secret_env.is_some() => {
            ("client credentials", grant.scopes.clone())
        }
        (_, Some(grant)) => ("a login", grant.scopes.clone()),
        _ => ("a token", Vec::new()),
    };
    let scopes = if scopes.is_empty() { String::new() } else { format!(" for {}", scopes.join(" ")) };
    Some(format!("signed in with {way}{scopes}"))
}

/// What to tell a user whose first request was turned away.
pub fn advice(settings: &Settings) -> String {
    match settings.credentials.test_issuer.get() {
        Some((issuer, claims)) => format!(
            "It refused the test issuer's token. Set it to trust the issuer {0}, with ES256 keys at {0}/jwks and the audience {1}. The token had the scopes {2:?}.",
            issuer.url, claims.audience, claims.scopes.join(" ")
        ),
        None if settings.current_headers().contains_key(AUTHORIZATION) => "It refused the credentials that were sent. Renew them, or run `mcp-assay login URL` again.".to_owned(),
        None => "Sign in with `mcp-assay login URL`, or pass --token-env NAME, --client-secret-env NAME, --test-issuer PORT or --header 'Authorization: Bearer ${TOKEN}'.".to_owned(),
    }
}
