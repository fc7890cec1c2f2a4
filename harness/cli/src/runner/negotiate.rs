//! Finds out, by trying, which transport and revisions the server speaks. Each era gets a process of
//! its own: some servers die of `server/discover`, or refuse `initialize` after it.

use std::{rc::Rc, time::Duration};

use futures_util::future::{join, join_all};
use mcp_assay_core::{case::ClientKind, event::Transport};
use mcp_assay_spec::Revision;
use tokio::sync::Notify;

use crate::{
    auth,
    client::{Body, Client, Greeting, Server},
};

/// How long the client waits before `notifications/initialized`, so that an early request shows.
pub const BEFORE_INITIALIZED: Duration = Duration::from_millis(20);
/// How long `server/discover` may lag behind the reply to a later request.
const DISCOVER_LAG: Duration = Duration::from_millis(300);

/// A revision that will be tested, with the connection that agreed on it if that is still open.
pub struct Agreement {
    pub revision: Revision,
    pub client: Option<Rc<Client>>,
}

/// How an offer was taken, the most telling first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reception {
    Accepted,
    Refused(String),
    Unreached(String),
}

pub type Offers = Vec<(Revision, Reception)>;

struct Attempt {
    greeting: Greeting,
    client: Option<Rc<Client>>,
}

impl Attempt {
    fn revision(&self) -> Option<Revision> {
        let Greeting::Accepted(version) = &self.greeting else { return None };
        version.parse().ok().filter(|it: &Revision| self.client.as_ref().is_none_or(|client| client.revision() == *it))
    }

    fn has_failed(&self) -> bool {
        matches!(self.greeting, Greeting::Failed(_) | Greeting::Unreached(_))
    }

    fn refusal(&self) -> String {
        match &self.greeting {
            Greeting::Accepted(version) => format!("offers {version} instead"),
            Greeting::Refused(why) | Greeting::NoEndpoint(why) | Greeting::Unreached(why) | Greeting::Failed(why) => {
                why.clone()
            }
        }
    }

    async fn close(&mut self) {
        if let Some(client) = self.client.take() {
            client.close().await;
        }
    }
}

/// Starts the server and signs in first.
pub async fn negotiate(server: &Rc<Server>) -> Result<(Vec<Agreement>, Offers), String> {
    let issuer = auth::start_issuer(&server.settings).await?;
    server.start().await?;
    auth::sign_in(&server.settings, issuer).await?;
    let (named, wants_all) = (server.settings.named_revisions(), server.settings.wants_all_revisions());
    let is_free = wants_all || named.is_empty();
    let newest_named = named.iter().rev().copied().find(|it| !it.is_stateless()).filter(|_| !is_free);
    let first_offer = newest_named.unwrap_or(Revision::NEWEST_HANDSHAKE);
    // The stateless rules need to know whether the server also takes a handshake, but not the reverse.
    let tries_stateless = is_free || named.contains(&Revision::NEWEST);
    let (mut handshake, mut stateless) = both_eras(server, first_offer, tries_stateless).await;
    let is_stateless = stateless.as_ref().is_some_and(|it| it.revision().is_some());
    let posts_nowhere = matches!(handshake.greeting, Greeting::NoEndpoint(_) | Greeting::Refused(_));
    if server.transport.get() == Transport::Http && posts_nowhere && !is_stateless {
        server.transport.set(Transport::Sse);
        let mut over_sse = offer_handshake(server, first_offer, true).await;
        let has_events = |client: &Rc<Client>| server.hub.ledger().history(client.id()).any(|it| it.stream.events > 0);
        if over_sse.client.as_ref().is_some_and(has_events) {
            std::mem::swap(&mut handshake, &mut over_sse);
        } else {
            server.transport.set(Transport::Http);
        }
        over_sse.close().await;
        // The transport is there but broken, which its rules can say.
        if server.transport.get() == Transport::Sse
            && (handshake.has_failed() || matches!(handshake.greeting, Greeting::NoEndpoint(_)))
        {
            let _ = server.failure.set(handshake.refusal());
            handshake.close().await;
            return Ok((vec![Agreement { revision: first_offer, client: None }], Vec::new()));
        }
    }

    let older = Revision::ALL.into_iter().filter(|it| *it < first_offer && (wants_all || named.contains(it)));
    let older: Vec<_> = older.rev().filter(|it| !handshake.has_failed() && Some(*it) != handshake.revision()).collect();
    let mut attempts = Vec::from_iter(stateless.take().map(|attempt| (Revision::NEWEST, attempt)));
    attempts.push((first_offer, handshake));
    if server.quirks.one_at_a_time.get() {
        for revision in older {
            attempts.push((revision, alone(offer_handshake(server, revision, false)).await));
        }
    } else {
        attempts
            .extend(join_all(older.into_iter().map(async |it| (it, offer_handshake(server, it, false).await))).await);
    }
    conclude(server, attempts, is_free).await
}

async fn conclude(
    server: &Server,
    attempts: Vec<(Revision, Attempt)>,
    is_free: bool,
) -> Result<(Vec<Agreement>, Offers), String> {
    let named = server.settings.named_revisions();
    let (mut agreements, mut offers, mut problem) = (Vec::<Agreement>::new(), Offers::new(), None);
    let mut unused = Vec::new();
    for (offered, mut attempt) in attempts {
        let agreed = attempt.revision().filter(|it| is_free || named.contains(it));
        if attempt.revision() != Some(offered) && (is_free || named.contains(&offered)) {
            let why = attempt.refusal().lines().next().unwrap_or_default().to_owned();
            let is_unreached = matches!(attempt.greeting, Greeting::Unreached(_));
            offers.push((offered, if is_unreached { Reception::Unreached(why) } else { Reception::Refused(why) }));
            // The handshake comes last, and its story is the one that most users can act on.
            problem = Some(match &attempt.greeting {
                Greeting::Unreached(why) => why.clone(),
                Greeting::Failed(why) | Greeting::NoEndpoint(why)
                    if !offered.is_stateless() || server.start_time.get().is_none() =>
                {
                    why.clone()
                }
                _ if is_free => format!("the server speaks no revision that we know: {}", attempt.refusal()),
                _ => format!("the server does not speak {offered}: {}", attempt.refusal()),
            });
        }
        match agreed.filter(|revision| !agreements.iter().any(|it| it.revision == *revision)) {
            Some(revision) => {
                offers.push((revision, Reception::Accepted));
                agreements.push(Agreement { revision, client: attempt.client.take() });
            }
            None => unused.push(attempt),
        }
    }
    offers.sort();
    offers.dedup_by_key(|(revision, _)| *revision);
    join_all(unused.iter_mut().map(Attempt::close)).await;
    let lacks_a_named_one = named.iter().any(|revision| !agreements.iter().any(|it| it.revision == *revision));
    match problem.filter(|_| agreements.is_empty() || lacks_a_named_one) {
        Some(problem) => {
            join_all(agreements.iter().filter_map(|it| it.client.as_deref()).map(Client::close)).await;
            Err(problem)
        }
        None => Ok((agreements, offers)),
    }
}

async fn both_eras(server: &Rc<Server>, offer: Revision, tries_stateless: bool) -> (Attempt, Option<Attempt>) {
    if server.quirks.one_at_a_time.get() || !tries_stateless {
        let mut handshake = offer_handshake(server, offer, true).await;
        if !server.quirks.one_at_a_time.get() {
            return (handshake, None);
        }
        handshake.close().await;
        let is_worth_trying =
            tries_stateless && (server.start_time.get().is_some() || server.transport.get() == Transport::Stdio);
        let stateless = if is_worth_trying { Some(alone(offer_stateless(server, async {})).await) } else { None };
        return (handshake, stateless);
    }
    let handshake_done = Notify::new();
    let (mut handshake, mut stateless) = join(
        async {
            let attempt = offer_handshake(server, offer, true).await;
            if attempt.revision().is_some() {
                handshake_done.notify_one();
            }
            attempt
        },
        offer_stateless(server, handshake_done.notified()),
    )
    .await;
    if server.transport.get() != Transport::Stdio {
        // The probe may have ended a server that we started, which is its way of refusing.
        if stateless.has_failed()
            && server.process().is_some_and(|it| it.exit().is_some())
            && server.restart().await.is_ok()
        {
            stateless.greeting = Greeting::Failed(stateless.refusal());
            handshake.close().await;
            handshake = offer_handshake(server, offer, true).await;
        }
        return (handshake, Some(stateless));
    }
    // A copy that fails beside another may have lost a fight over a lock or a port.
    let may_have_fought = match (handshake.has_failed(), stateless.has_failed()) {
        (false, false) => false,
        (false, true) => alone(offer_handshake(server, offer, false)).await.has_failed(),
        (true, false) => alone(offer_stateless(server, std::future::pending())).await.has_failed(),
        (true, true) => handshake.client.as_ref().is_some_and(|it| it.has_exited()),
    };
    if !may_have_fought {
        return (handshake, Some(stateless));
    }
    join(handshake.close(), stateless.close()).await;
    server.quirks.one_at_a_time.set(true);
    Box::pin(both_eras(server, offer, true)).await
}

async fn alone(attempt: impl Future<Output = Attempt>) -> Attempt {
    let mut attempt = attempt.await;
    attempt.close().await;
    attempt
}

/// A server that refuses an offer is still waiting for a handshake, so the next try can follow.
async fn offer_handshake(server: &Rc<Server>, offer: Revision, may_fall_back: bool) -> Attempt {
    let profile = if server.quirks.wants_bare_client.get() { ClientKind::Bare } else { ClientKind::Host };
    let client = match Client::connect(server, offer, profile) {
        Ok(client) => client,
        Err(problem) => return Attempt { greeting: Greeting::Failed(problem), client: None },
    };
    let first = client.initialize(offer.as_str()).await;
    let older = Revision::ALL.into_iter().rev().filter(|it| *it < offer).map(|it| (it, profile));
    let is_known = |greeting: &Greeting| !matches!(greeting, Greeting::Refused(_));
    let mut greeting = first.clone();
    for (revision, profile) in [(offer, ClientKind::Bare)].into_iter().chain(older).filter(|_| may_fall_back) {
        if is_known(&greeting) {
            break;
        }
        client.profile.set(profile);
        greeting = client.initialize(revision.as_str()).await;
    }
    if !matches!(greeting, Greeting::Accepted(_)) {
        return Attempt { greeting: first, client: Some(client) };
    }
    server.quirks.wants_bare_client.set(client.profile.get() == ClientKind::Bare);
    let is_tested = server.settings.named_revisions() != [Revision::NEWEST] || server.settings.wants_all_revisions();
    client.finish_handshake(if is_tested { BEFORE_INITIALIZED } else { Duration::ZERO }).await;
    Attempt { greeting, client: Some(client) }
}

/// `other_era_is_up` completes when a handshake has been accepted. An older server may ignore
/// `server/discover`, and its answer to a ping then shows that waiting longer is useless.
async fn offer_stateless(server: &Rc<Server>, other_era_is_up: impl Future<Output = ()>) -> Attempt {
    let client = match Client::connect(server, Revision::NEWEST, ClientKind::Host) {
        Ok(client) => client,
        Err(problem) => return Attempt { greeting: Greeting::Failed(problem), client: None },
    };
    let was_pinged = std::cell::Cell::new(false);
    let give_up = async {
        other_era_is_up.await;
        let Some(start_time) = server.start_time.get() else { return std::future::pending().await };
        tokio::time::sleep(start_time / 4).await;
        let ping = serde_json::json!({"jsonrpc": "2.0", "id": client.fresh_id(), "method": "ping"});
        if client.transport == Transport::Stdio
            && let Ok(ping) = client.send(Body::Json(ping).into()).await
        {
            was_pinged.set(true);
            let _ = client.reply_by(ping, None).await;
            tokio::time::sleep(DISCOVER_LAG).await;
        } else {
            tokio::time::sleep(server.settings.timeout).await;
        }
    };
    let greeting = match client.discover(give_up).await {
        Greeting::Failed(_) if client.tap.state().last_reply.is_some() && client.transport == Transport::Stdio => {
            Greeting::Refused("server/discover got no reply".to_owned())
        }
        greeting => greeting,
    };
    let mut attempt = Attempt { greeting, client: Some(client) };
    // A server of both eras may have taken the ping as choosing the other era for this process.
    if was_pinged.get() && attempt.revision().is_some() {
        attempt.close().await;
    }
    attempt
}
