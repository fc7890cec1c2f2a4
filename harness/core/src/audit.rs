//! What came of probing a protected server. Probes stay out of the ledger, since a request with
//! odd credentials is no ground for judging anything but authorization.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use url::{Host, Url};

use crate::event::ResponseHead;

/// Redirect URIs of the clients that we register. Nothing is ever sent to them.
pub const OWN_REDIRECT: &str = "http://localhost/mcp-assay/callback";
pub const FOREIGN_REDIRECT: &str = "https://elsewhere.mcp-assay.invalid/callback";
pub const PLAIN_REDIRECT: &str = "http://plain.mcp-assay.invalid/callback";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    NoToken,
    JunkToken,
    EmptyToken,
    GoodToken,
    LowerCaseScheme,
    QueryToken,
    /// Without a token, after a request that had one.
    TokenLeftOut,
    Expired,
    WrongAudience,
    WrongIssuer,
    Unsigned,
    WrongKey,
    UpperCaseAudience,
    TooFewScopes,
    ChallengedScopes,
    /// The resource's metadata, at the URL in the challenge.
    AdvertisedMetadata,
    WellKnownMetadata,
    /// The metadata of the authorization server that the resource names.
    IssuerMetadata,
    /// In 2025-03-26 the server is its own authorization server.
    OwnIssuerMetadata,
    OwnIssuerMetadataUnderPath,
    DefaultEndpoint,
    DefaultRegistration,
    Registration,
    /// With a redirect URI that is neither local nor https.
    PlainRegistration,
    Authorization,
    PlainRedirect,
    /// With a redirect URI that was not registered.
    ForeignRedirect,
    NoChallenge,
    CodeGrant,
    CodeReused,
    NoVerifier,
    WrongVerifier,
    Refresh,
    OwnView,
    OthersView,
    OthersSession,
    OthersTask,
    OthersTaskList,
    OthersState,
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub purpose: Purpose,
    /// The verb, the URL and the credentials in words. It holds no token.
    pub sent: String,
    pub request: Value,
    pub head: ResponseHead,
    /// The body, or the response within an event stream; null if that is not JSON.
    pub json: Value,
}

pub struct Audit {
    pub endpoint: Url,
    pub probes: Vec<Probe>,
    /// A task of the first user, which the second must not see.
    pub task: Value,
}

/// The parameters of a Bearer challenge, by their names in lower case.
pub type Challenge = HashMap<String, String>;

impl Probe {
    pub fn status(&self) -> u16 {
        self.head.status
    }

    pub fn is_turned_away(&self) -> bool {
        matches!(self.status(), 401 | 403)
    }

    /// Whether the server said yes or no, rather than failing.
    pub fn was_decided(&self) -> bool {
        let has_reply = self.json.get("result").or(self.json.get("error")).is_some();
        matches!(self.status(), 400..500) || (self.status() < 300 && has_reply)
    }

    pub fn result(&self) -> Option<&Value> {
        self.json.get("result").filter(|_| self.status() < 300)
    }

    pub fn document(&self) -> Option<&Value> {
        Some(&self.json).filter(|it| self.status() == 200 && it.is_object())
    }

    pub(crate) fn challenge_headers(&self) -> impl Iterator<Item = &str> {
        let headers = self.head.headers.0.iter();
        headers.filter(|(name, _)| name.eq_ignore_ascii_case("www-authenticate")).map(|(_, value)| value.as_str())
    }

    pub fn challenge(&self) -> Option<Challenge> {
        self.challenge_of("bearer")
    }

    fn challenge_of(&self, scheme: &str) -> Option<Challenge> {
        self.challenge_headers().find_map(|header| {
            // Clients also take a URL that lacks its quotes, which the grammar does not.
            let Ok(challenges) = http_auth::parse_challenges(header) else { return loose_challenge(header, scheme) };
            let own = challenges.into_iter().find(|it| it.scheme.eq_ignore_ascii_case(scheme))?;
            Some(own.params.iter().map(|(name, value)| (name.to_ascii_lowercase(), value.to_unescaped())).collect())
        })
    }

    /// RFC 9728 section 5.1 lets the parameters stand in a DPoP challenge too.
    pub fn parameter(&self, name: &str) -> Option<String> {
        ["bearer", "dpop"].into_iter().find_map(|scheme| self.challenge_of(scheme)?.remove(name))
    }

    pub fn location(&self) -> Option<&str> {
        self.head.headers.get("location").filter(|_| matches!(self.status(), 300..400))
    }

    /// A parameter of the authorization response, if that came at once.
    pub fn callback(&self, name: &str) -> Option<String> {
        let url = Url::parse(self.location().filter(|it| it.starts_with(OWN_REDIRECT))?).ok()?;
        url.query_pairs().find(|(own, _)| own == name).map(|(_, value)| value.into_owned())
    }

    pub fn refuses_to_authorize(&self) -> bool {
        self.status() >= 400 || self.callback("error").is_some()
    }

    pub fn scopes(&self) -> BTreeSet<String> {
        self.parameter("scope").unwrap_or_default().split_whitespace().map(str::to_owned).collect()
    }
}

fn loose_challenge(header: &str, scheme: &str) -> Option<Challenge> {
    let (_, parameters) = header.trim().split_once(' ').filter(|(own, _)| own.eq_ignore_ascii_case(scheme))?;
    let pairs = parameters.split(',').filter_map(|pair| pair.split_once('='));
    Some(
        pairs
            .map(|(name, value)| (name.trim().to_ascii_lowercase(), value.trim().trim_matches('"').to_owned()))
            .collect(),
    )
}

impl Audit {
    pub fn all(&self, purpose: Purpose) -> impl DoubleEndedIterator<Item = &Probe> {
        self.probes.iter().filter(move |it| it.purpose == purpose)
    }

    /// The request that was turned away for want of a token.
    pub fn refusal(&self) -> Option<&Probe> {
        self.all(Purpose::NoToken).find(|it| it.is_turned_away())
    }

    pub fn resource_metadata(&self) -> Option<&Probe> {
        let places = self.all(Purpose::AdvertisedMetadata).chain(self.all(Purpose::WellKnownMetadata));
        let is_metadata = |it: &Value| it.get("resource").or(it.get("authorization_servers")).is_some();
        places.into_iter().find(|it| it.document().is_some_and(is_metadata))
    }

    pub fn issuer_metadata(&self, purpose: Purpose) -> Option<&Probe> {
        self.all(purpose)
            .find(|it| it.document().is_some_and(|it| it.get("issuer").or(it.get("token_endpoint")).is_some()))
    }

    /// A Bearer challenge alone does not show it, since servers with fixed keys send one too.
    pub fn uses_oauth(&self) -> bool {
        self.refusal().is_some_and(|it| it.parameter("resource_metadata").is_some())
            || self.resource_metadata().or(self.issuer_metadata(Purpose::OwnIssuerMetadata)).is_some()
            || self.all(Purpose::Expired).next().is_some()
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.is_unspecified(),
        None => false,
    }
}

/// Whether a resource identifier is the endpoint's URL, its origin, or a path above it.
pub fn identifies(resource: &Url, endpoint: &Url) -> bool {
    let rest = endpoint.path().strip_prefix(resource.path().trim_end_matches('/'));
    resource.fragment().is_none()
        && resource.origin() == endpoint.origin()
        && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
