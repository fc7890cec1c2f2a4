//! Probes a protected server with no token, bad tokens and other users' tokens.

mod own_issuer;
mod users;

use std::rc::Rc;

use mcp_assay_core::{
    audit::{
        Probe,
        Purpose::{self, *},
    },
    case::ClientKind,
    event::Transport,
    protocol::{INVENTED, header},
};
use mcp_assay_spec::Revision;
use reqwest::header::AUTHORIZATION;
use serde_json::{Value, json};

use super::{lane::Lane, negotiate::Agreement, survey::Survey};
use crate::{
    auth::{discovery::Discovery, issuer::Claims, web},
    client::{Body, Client, Draft, Server, initialize_params},
    transport::Envelope,
};

/// Whether the server turned away all that was sent to it.
pub fn is_locked_out(server: &Server) -> bool {
    let ledger = server.hub.ledger();
    ledger.exchanges().any(|it| matches!(it.status(), Some(401 | 403)))
        && ledger.exchanges().all(|it| it.result().is_none())
}

/// The revisions to judge a server by that will not say which it speaks. Its metadata tells the oldest apart.
pub async fn without_a_handshake(server: &Server) -> Vec<Agreement> {
    if !is_locked_out(server) {
        return Vec::new();
    }
    let mut revisions = server.settings.named_revisions();
    if let Some(url) = server.current_url()
        && let Ok(mut discovery) = Discovery::run(&server.settings, url).await
        && revisions.is_empty()
    {
        discovery.own_issuer().await;
        let is_oldest = discovery.audit.resource_metadata().is_none()
            && discovery.audit.issuer_metadata(OwnIssuerMetadata).is_some();
        revisions.push(if is_oldest { Revision::V2025_03_26 } else { Revision::NEWEST_HANDSHAKE });
    }
    revisions.into_iter().map(|revision| Agreement { revision, client: None }).collect()
}

pub async fn from_outside(server: &Rc<Server>, revision: Revision) {
    if let Ok(client) = Client::connect(server, revision, ClientKind::Bare) {
        audit(&client, &Survey::new(revision)).await;
        client.close().await;
    }
}

/// Costs nothing unless there are credentials, or a request was refused for want of them.
pub async fn run(server: &Rc<Server>, lane: &mut Lane, survey: &Survey) {
    let was_challenged = server.hub.ledger().exchanges().any(|it| it.status() == Some(401));
    let is_protected = was_challenged || server.settings.current_headers().contains_key(AUTHORIZATION);
    if is_protected && server.transport.get() == Transport::Http {
        let _turn = server.turn.read().await;
        if let Ok(client) = lane.client().await {
            audit(&client, survey).await;
        }
    }
}

async fn audit(client: &Client, survey: &Survey) {
    let server = &client.server;
    let Some(url) = server.current_url().filter(|_| survey.revision > Revision::V2024_11_05) else { return };
    let discovery = Discovery::new(&server.settings, url);
    let Ok(http) = web::client_for(&discovery.audit.endpoint, &server.settings).await else { return };
    let mut auditor = Auditor { client, survey, discovery, http };
    auditor.probe_all().await;
    for problem in auditor.discovery.problems.iter().take(3) {
        server.note(survey.revision, format!("a probe of authorization was not judged: {problem}"));
    }
    server.hub.dispatcher().audit(client.id(), &auditor.discovery.audit);
}

struct Auditor<'a> {
    client: &'a Client,
    survey: &'a Survey,
    discovery: Discovery<'a>,
    http: reqwest::Client,
}

enum Credential {
    Nothing,
    /// An Authorization header, and how a report describes it.
    Header(String, String),
    Query(String),
}

impl Auditor<'_> {
    async fn probe_all(&mut self) {
        let mut guarded = None;
        for (index, draft) in self.candidates().into_iter().enumerate() {
            if self.probe(NoToken, &draft, Credential::Nothing).await.is_some_and(|it| it.is_turned_away()) {
                guarded = Some((draft, index == 0));
                break;
            }
        }
        self.discovery.resource_metadata().await;
        if self.survey.revision == Revision::V2025_03_26 || self.discovery.audit.resource_metadata().is_none() {
            self.discovery.own_issuer().await;
        } else if let Some(issuer) = self.discovery.listed_issuers().first() {
            self.discovery.issuer_metadata(issuer).await;
        }
        let is_asked = self.discovery.settings.options.auth.register_clients;
        if is_asked && self.survey.revision == Revision::V2025_03_26 {
            let problem = own_issuer::probe(&mut self.discovery).await.err();
            self.discovery.problems.extend(problem);
        }
        let Some((guarded, guards_everything)) = guarded else {
            return self
                .client
                .server
                .note(self.survey.revision, "credentials were not needed for any request that was tried");
        };
        for (purpose, value) in
            [(JunkToken, format!("Bearer {INVENTED}-made-up-token")), (EmptyToken, "Bearer".to_owned())]
        {
            self.probe(purpose, &guarded, Credential::Header(value.clone(), value)).await;
        }
        let own = self.client.server.settings.current_headers().remove(AUTHORIZATION);
        let Some(token) = own.as_ref().and_then(|it| it.to_str().ok()?.strip_prefix("Bearer ")) else { return };
        let credential =
            |scheme: &str| Credential::Header(format!("{scheme} {token}"), format!("{scheme} (a good token)"));
        // Without this control, a refusal of a bad token would show nothing.
        if self.probe(GoodToken, &guarded, credential("Bearer")).await.is_none_or(|it| it.status() >= 300) {
            return;
        }
        self.probe(LowerCaseScheme, &guarded, credential("bearer")).await;
        self.probe(TokenLeftOut, &guarded, Credential::Nothing).await;
        if guards_everything && self.client.tap.state().session.is_some() {
            for draft in [self.listing(), Draft::bodiless("GET")] {
                self.probe(TokenLeftOut, &draft, Credential::Nothing).await;
            }
        }
        if let Some((_, claims)) = self.client.server.settings.credentials.test_issuer.get() {
            self.bad_tokens(&guarded, claims).await;
            self.too_few_scopes(claims).await;
            self.second_user(claims).await;
        }
    }

    /// Requests that may need a token, from the cheapest on.
    fn candidates(&self) -> Vec<Draft> {
        if self.client.server.failure.get().is_some() {
            return vec![self.opening()];
        }
        let harmless = self.survey.pick(1, |it| it.is_tool() && it.is_quick() && it.asks.is_empty());
        let ledger = self.client.tap.hub.ledger();
        let challenged = ledger.history(self.client.id()).find(|it| it.is_sound() && it.status() == Some(401));
        let others =
            harmless.iter().map(|it| ("tools/call", &it.params)).chain(challenged.map(|it| (it.method(), it.params())));
        [self.opening(), self.listing()]
            .into_iter()
            .chain(others.map(|(method, params)| self.request(method, params.clone())))
            .collect()
    }

    fn request(&self, method: &str, params: Value) -> Draft {
        Body::Json(self.client.request(method, Some(params).filter(Value::is_object))).into()
    }

    fn listing(&self) -> Draft {
        self.request(self.client.list_method().unwrap_or(self.client.cheapest_method()), json!({}))
    }

    /// The first request of a new client.
    fn opening(&self) -> Draft {
        let revision = self.survey.revision;
        if revision.is_stateless() {
            return self.request("server/discover", json!({}));
        }
        self.request("initialize", initialize_params(revision.as_str(), json!({})))
    }

    fn minted(&self, claims: &Claims, purpose: Purpose) -> Credential {
        let settings = &self.client.server.settings;
        let Some((issuer, _)) = settings.credentials.test_issuer.get() else { return Credential::Nothing };
        let token = issuer.mint(claims, purpose);
        settings.secrets.add_token(&token);
        let defect = match purpose {
            QueryToken => return Credential::Query(token),
            Expired => "that expired a day ago".to_owned(),
            WrongAudience => "for another resource".to_owned(),
            WrongIssuer => "that names another issuer".to_owned(),
            Unsigned => "with alg none".to_owned(),
            WrongKey => "signed with another key".to_owned(),
            UpperCaseAudience => "whose audience is in upper case".to_owned(),
            _ => format!("with the scopes {:?}", claims.scopes),
        };
        Credential::Header(format!("Bearer {token}"), format!("Bearer (a token of {} {defect})", claims.user))
    }

    async fn probe_as(&mut self, claims: &Claims, purpose: Purpose, draft: &Draft) -> Option<Probe> {
        self.probe(purpose, draft, self.minted(claims, purpose)).await
    }

    async fn bad_tokens(&mut self, guarded: &Draft, claims: &Claims) {
        for purpose in [Expired, WrongAudience, WrongIssuer, Unsigned, WrongKey, UpperCaseAudience, QueryToken] {
            self.probe_as(claims, purpose, guarded).await;
        }
    }

    async fn too_few_scopes(&mut self, claims: &Claims) {
        let few = Claims { scopes: vec![format!("{INVENTED}:nothing")], ..claims.clone() };
        for draft in self.candidates().into_iter().filter(|_| !claims.scopes.is_empty()) {
            if self.probe_as(&few, TooFewScopes, &draft).await.is_none_or(|it| it.status() < 400) {
                continue;
            }
            let challenged =
                self.probe_as(&few, TooFewScopes, &draft).await.filter(|it| it.status() == 403).map(|it| it.scopes());
            if let Some(scopes) = challenged.filter(|it| !it.is_empty()) {
                self.probe_as(&Claims { scopes: Vec::from_iter(scopes), ..few }, ChallengedScopes, &draft).await;
            }
            return;
        }
    }

    /// Sends and records a probe, and ends any session that it opened.
    async fn probe(&mut self, purpose: Purpose, draft: &Draft, credential: Credential) -> Option<Probe> {
        let probe = self.send(purpose, draft, &credential).await?;
        if probe.request["method"] == "initialize" {
            self.end_session(&probe, &credential).await;
        }
        self.discovery.record(probe)
    }

    async fn end_session(&mut self, opening: &Probe, credential: &Credential) {
        if let Some(session) = opening.head.headers.get(header::SESSION) {
            self.send(opening.purpose, &in_session(Draft::bodiless("DELETE"), Some(session)), credential).await;
        }
    }

    async fn send(&mut self, purpose: Purpose, draft: &Draft, credential: &Credential) -> Option<Probe> {
        let (settings, mut draft) = (&self.client.server.settings, draft.clone());
        let (mut request, mut removed) = (Value::Null, draft.removed_headers());
        removed.push(AUTHORIZATION.to_string());
        if let Body::Json(message) = &mut draft.body {
            message.get_mut("id").into_iter().for_each(|id| *id = self.client.fresh_id());
            request = message.clone();
        }
        let outgoing = if request["method"] == "initialize" {
            // On a connection of its own, where it is no second handshake.
            let fresh = Client::connect(&self.client.server, self.survey.revision, ClientKind::Bare).ok()?;
            let outgoing = fresh.vetted(draft).await;
            fresh.close().await;
            outgoing?
        } else {
            self.client.vetted(draft).await?
        };
        let (head, endpoint) = (outgoing.http?, self.discovery.audit.endpoint.clone());
        let Envelope { mut url, mut headers } = Envelope::new(endpoint, settings.headers.clone(), &head, &removed);
        let mut sent = head.method.clone();
        match credential {
            Credential::Nothing => sent += " without a token",
            Credential::Header(value, described) => {
                headers.insert(AUTHORIZATION, value.parse().ok()?);
                sent += &format!("\nauthorization: {described}");
            }
            Credential::Query(token) => {
                url.query_pairs_mut().append_pair("access_token", token);
                sent += " with a good token as ?access_token";
            }
        }
        sent.extend(head.headers.get(header::SESSION).map(|id| format!("\nmcp-session-id: {id}")));
        let http = self.http.request(head.method.parse().ok()?, url).headers(headers).body(outgoing.body);
        let (head, json) =
            web::exchange(http, head.method == "POST").await.map_err(|why| self.discovery.problems.push(why)).ok()?;
        self.client.server.throttle.obey(&head);
        Some(Probe { purpose, sent, request, head, json })
    }
}

fn in_session(mut draft: Draft, session: Option<&str>) -> Draft {
    draft.headers.insert(header::SESSION.into(), session.into());
    draft
}
