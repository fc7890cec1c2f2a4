//! Finds a server's metadata and its authorization server's, as a client has to.

use mcp_assay_core::{
    audit::{Audit, Probe, Purpose},
    protocol::elements,
};
use serde_json::{Value, json};
use url::Url;

use super::web;
use crate::settings::Settings;

const RESOURCE: &str = ".well-known/oauth-protected-resource";
const OAUTH: &str = ".well-known/oauth-authorization-server";
const OPENID: &str = ".well-known/openid-configuration";

pub struct Discovery<'a> {
    pub settings: &'a Settings,
    pub audit: Audit,
    /// Why a URL could not be fetched.
    pub problems: Vec<String>,
}

impl<'a> Discovery<'a> {
    pub fn new(settings: &'a Settings, endpoint: Url) -> Self {
        Self { settings, audit: Audit { endpoint, probes: Vec::new(), task: Value::Null }, problems: Vec::new() }
    }

    /// Starts from the challenge to a ping, which leaves nothing behind if it is served.
    pub async fn run(settings: &'a Settings, endpoint: Url) -> Result<Self, String> {
        let mut discovery = Self::new(settings, endpoint.clone());
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
        let post = web::client_for(&endpoint, settings).await?.post(endpoint).body(request.to_string());
        let post =
            post.header("content-type", "application/json").header("accept", "application/json, text/event-stream");
        let (head, json) = web::exchange(post, false).await.map_err(|why| format!("cannot connect: {why}"))?;
        discovery.audit.probes.push(Probe { purpose: Purpose::NoToken, sent: String::new(), request, head, json });
        discovery.resource_metadata().await;
        Ok(discovery)
    }

    /// Keeps what came, unless it says nothing about the server.
    pub fn record(&mut self, probe: Probe) -> Option<Probe> {
        let is_telling = !matches!(probe.status(), 300..400 | 408 | 429 | 502..=504);
        is_telling.then(|| self.audit.probes.push_mut(probe).clone())
    }

    async fn get(&mut self, purpose: Purpose, url: Url) -> Option<Probe> {
        let fetched =
            async { web::exchange(web::client_for(&url, self.settings).await?.get(url.clone()), false).await };
        let (head, json) = fetched.await.map_err(|why| self.problems.push(format!("GET {url}: {why}"))).ok()?;
        let status = head.status;
        let probe = self.record(Probe { purpose, sent: format!("GET {url}"), request: Value::Null, head, json });
        self.problems.extend(probe.is_none().then(|| format!("GET {url}: HTTP status {status}")));
        probe
    }

    /// A failed try shows nothing once another could not be made at all.
    async fn first_of(&mut self, purpose: Purpose, mut urls: Vec<Url>, is_found: fn(&Audit, Purpose) -> bool) {
        let problems = self.problems.len();
        urls.dedup();
        for url in urls {
            self.get(purpose, url).await;
            if is_found(&self.audit, purpose) {
                return;
            }
        }
        if self.problems.len() > problems {
            self.audit.probes.retain(|it| it.purpose != purpose);
        }
    }

    pub async fn resource_metadata(&mut self) {
        let endpoint = self.audit.endpoint.clone();
        let advertised = self.audit.refusal().and_then(|it| it.parameter("resource_metadata"));
        if let Some(url) = advertised.and_then(|it| endpoint.join(&it).ok()) {
            self.get(Purpose::AdvertisedMetadata, url).await;
        }
        if self.audit.resource_metadata().is_none() {
            // RFC 9728 section 3.1 keeps the query and a path's last slash, which many servers do not expect.
            let mut exact = at(&endpoint, &[]);
            exact.set_path(&format!("{RESOURCE}{}", Some(endpoint.path()).filter(|it| *it != "/").unwrap_or_default()));
            exact.set_query(endpoint.query());
            let urls = vec![exact, at(&endpoint, &[RESOURCE, endpoint.path()]), at(&endpoint, &[RESOURCE])];
            self.first_of(Purpose::WellKnownMetadata, urls, |audit, _| audit.resource_metadata().is_some()).await;
        }
        if self.audit.uses_oauth() {
            self.settings.credentials.demands.get_or_init(|| self.demands());
        }
    }

    fn demands(&self) -> String {
        let needed = self.audit.refusal().map(Probe::scopes).unwrap_or_default();
        let others = self.supported_scopes().into_iter().filter(|it| !needed.contains(it)).collect();
        let offered = if needed.is_empty() { "; it offers the scopes" } else { "; it also offers" };
        let parts =
            [(" by", self.listed_issuers()), ("; it needs the scopes", Vec::from_iter(needed)), (offered, others)];
        let named = parts.iter().filter(|(_, names)| !names.is_empty());
        named.fold("OAuth".to_owned(), |text, (label, names)| format!("{text}{label} {}", names.join(" ")))
    }

    pub fn listed_issuers(&self) -> Vec<String> {
        let listed = self.audit.resource_metadata().map_or(&[][..], |it| elements(&it.json["authorization_servers"]));
        listed.iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }

    pub async fn issuer_metadata(&mut self, issuer: &str) -> Option<Value> {
        let issuer = Url::parse(issuer).ok()?;
        let path = issuer.path();
        let urls = [[OAUTH, path], [OPENID, path], [path, OPENID]].map(|parts| at(&issuer, &parts));
        self.first_of(Purpose::IssuerMetadata, urls.into(), has_issuer).await;
        Some(self.audit.issuer_metadata(Purpose::IssuerMetadata)?.json.clone())
    }

    /// Where 2025-03-26 looks: on the server's own origin.
    pub async fn own_issuer(&mut self) {
        let endpoint = self.audit.endpoint.clone();
        self.get(Purpose::OwnIssuerMetadata, at(&endpoint, &[OAUTH])).await;
        if has_issuer(&self.audit, Purpose::OwnIssuerMetadata) || self.audit.resource_metadata().is_some() {
            return;
        }
        let urls = [[OAUTH, endpoint.path()], [endpoint.path(), OAUTH]].map(|parts| at(&endpoint, &parts));
        self.first_of(Purpose::OwnIssuerMetadataUnderPath, urls.into(), has_issuer).await;
        // A GET registers no client and starts no grant. Many routers give it 404 where only POST is served.
        self.get(Purpose::DefaultEndpoint, at(&endpoint, &["authorize"])).await;
        if self.audit.all(Purpose::DefaultEndpoint).all(|it| it.status() == 404) {
            self.get(Purpose::DefaultRegistration, at(&endpoint, &["register"])).await;
        }
    }

    /// The resource indicator (RFC 8707). A server must not get us a token that is meant for another.
    pub fn resource(&self) -> Result<String, String> {
        let endpoint = &self.audit.endpoint;
        let Some(named) = self.audit.resource_metadata().and_then(|it| it.json["resource"].as_str()) else {
            return Ok(at(endpoint, &[endpoint.path()]).as_str().trim_end_matches('/').to_owned());
        };
        let fits = Url::parse(named).is_ok_and(|it| mcp_assay_core::audit::identifies(&it, endpoint));
        // The test issuer's tokens are worth nothing elsewhere.
        if fits || self.settings.options.auth.test_issuer.is_some() {
            return Ok(named.to_owned());
        }
        Err(format!("the server's metadata is for the resource {named:?}, which is not this URL"))
    }

    pub fn supported_scopes(&self) -> Vec<String> {
        let listed = self.audit.resource_metadata().map_or(&[][..], |it| elements(&it.json["scopes_supported"]));
        listed.iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }

    /// The user's, else the challenge's, else the metadata's.
    pub fn scopes(&self) -> Vec<String> {
        let challenged = self.audit.refusal().map(Probe::scopes).filter(|it| !it.is_empty());
        let chosen =
            self.settings.options.auth.scope.as_ref().map(|it| it.split_whitespace().map(str::to_owned).collect());
        chosen.or(challenged.map(Vec::from_iter)).unwrap_or_else(|| self.supported_scopes())
    }

    /// The metadata of the authorization server to sign in with.
    pub async fn authorization_server(&mut self) -> Result<Value, String> {
        let listed = self.listed_issuers();
        let issuer = match &self.settings.options.auth.issuer {
            Some(named) if listed.is_empty() => named.clone(),
            Some(named) => listed
                .iter()
                .find(|it| it.trim_end_matches('/') == named.trim_end_matches('/'))
                .cloned()
                .ok_or_else(|| format!("the server does not name the issuer {named}, but {listed:?}"))?,
            None => listed.into_iter().next().unwrap_or_else(|| self.audit.endpoint.origin().ascii_serialization()),
        };
        let Some(metadata) = self.issuer_metadata(&issuer).await else {
            let why = self.problems.last().map(|it| format!(": {it}")).unwrap_or_default();
            return Err(format!("found no metadata of the authorization server {issuer:?}{why}"));
        };
        if metadata["issuer"].as_str().map(|it| it.trim_end_matches('/')) != Some(issuer.trim_end_matches('/')) {
            return Err(format!("the metadata of {issuer:?} is that of another issuer, {}", metadata["issuer"]));
        }
        Ok(metadata)
    }
}

fn has_issuer(audit: &Audit, purpose: Purpose) -> bool {
    audit.issuer_metadata(purpose).is_some()
}

/// The URL on the same origin whose path has these parts.
fn at(base: &Url, parts: &[&str]) -> Url {
    let parts: Vec<_> = parts.iter().map(|it| it.trim_matches('/')).filter(|it| !it.is_empty()).collect();
    let mut url = Url::parse(&base.origin().ascii_serialization()).unwrap_or_else(|_| base.clone());
    url.set_path(&parts.join("/"));
    url
}
