//! The test issuer. It publishes its key on loopback, and mints tokens within this process only.

use std::{net::Ipv4Addr, time::SystemTime};

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair},
};
use axum::{Router, routing::get};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use mcp_assay_core::audit::Purpose;
use serde_json::{Value, json};

const LIFETIME_SECONDS: u64 = 24 * 3600;
const ELSEWHERE: &str = "https://elsewhere.mcp-assay.invalid";

pub struct TestIssuer {
    pub url: String,
    key: EcdsaKeyPair,
    key_id: String,
}

/// Whom a token is for.
#[derive(Clone)]
pub struct Claims {
    pub user: &'static str,
    pub audience: String,
    pub scopes: Vec<String>,
}

fn new_key() -> EcdsaKeyPair {
    EcdsaKeyPair::generate(&ES256).expect("the system has randomness")
}

impl TestIssuer {
    /// Serves until the run ends.
    pub async fn start(port: u16) -> Result<Self, String> {
        let socket = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let socket = socket.map_err(|error| format!("the test issuer cannot listen on port {port}: {error}"))?;
        let (url, key) = (format!("http://127.0.0.1:{port}"), new_key());
        // The point is a tag byte and then its two coordinates.
        let (x, y) = key.public_key().as_ref()[1..].split_at(32);
        let (x, y) = (BASE64.encode(x), BASE64.encode(y));
        let key_id = x[..16].to_owned();
        let keys = json!({"keys": [{"kty": "EC", "crv": "P-256", "alg": "ES256", "use": "sig", "kid": key_id, "x": x, "y": y}]});
        let metadata = json!({"issuer": url, "jwks_uri": format!("{url}/jwks"), "response_types_supported": [], "grant_types_supported": []});
        let document = |json: &Value| get(([("content-type", "application/json")], json.to_string()));
        let router = Router::new()
            .route("/jwks", document(&keys))
            .route("/.well-known/oauth-authorization-server", document(&metadata))
            .route("/.well-known/openid-configuration", document(&metadata));
        tokio::spawn(axum::serve(socket, router).into_future());
        Ok(Self { url, key, key_id })
    }

    /// A JWT access token (RFC 9068), with the one defect that the purpose calls for.
    pub fn mint(&self, claims: &Claims, purpose: Purpose) -> String {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let issued = now.saturating_sub(if purpose == Purpose::Expired { 2 * LIFETIME_SECONDS } else { 1 });
        let audience = match purpose {
            Purpose::WrongAudience => format!("{ELSEWHERE}/mcp"),
            Purpose::UpperCaseAudience => {
                let path = claims.audience.match_indices('/').nth(2).map_or(claims.audience.len(), |(at, _)| at);
                claims.audience[..path].to_ascii_uppercase() + &claims.audience[path..]
            }
            _ => claims.audience.clone(),
        };
        let header = json!({"alg": if purpose == Purpose::Unsigned { "none" } else { "ES256" }, "typ": "at+jwt", "kid": self.key_id});
        let payload = json!({
            "iss": if purpose == Purpose::WrongIssuer { ELSEWHERE } else { &self.url },
            "sub": claims.user,
            "aud": audience,
            "client_id": "mcp-assay",
            "scope": claims.scopes.join(" "),
            "iat": issued,
            "exp": issued + LIFETIME_SECONDS,
            "jti": uuid::Uuid::new_v4().to_string(),
        });
        let signed = format!("{}.{}", BASE64.encode(header.to_string()), BASE64.encode(payload.to_string()));
        let sign = |key: &EcdsaKeyPair| {
            BASE64.encode(key.sign(&SystemRandom::new(), signed.as_bytes()).expect("any bytes can be signed"))
        };
        let signature = match purpose {
            Purpose::Unsigned => String::new(),
            Purpose::WrongKey => sign(&new_key()),
            _ => sign(&self.key),
        };
        format!("{signed}.{signature}")
    }
}
