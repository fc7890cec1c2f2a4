//! Authorization. It is optional, so its MUSTs bind only a server that is seen to use OAuth.

pub mod discovery;
pub mod own_issuer;
pub mod tokens;
pub mod users;

use super::prelude::*;
use crate::audit::{
    Audit, Probe,
    Purpose::{self, *},
};

const ENDPOINTS: [&str; 3] = ["authorization_endpoint", "token_endpoint", "registration_endpoint"];

/// Ties a judgement to the probe that it rests on.
fn on_probe(probe: &Probe, judgement: Judgement) -> Judgement {
    judgement.each(|breach| breach.probes.push(probe.clone()))
}

/// Judges each probe with this purpose.
fn each(audit: &Audit, purpose: Purpose, judge: impl Fn(&Probe) -> Judgement) -> Judgement {
    given(audit.uses_oauth())?;
    all(audit.all(purpose).map(|probe| on_probe(probe, judge(probe))))
}

fn status_in(probe: &Probe, statuses: &[u16]) -> Judgement {
    let status = probe.status();
    require(
        statuses.contains(&status),
        format_args!("HTTP status {}", statuses[0]),
        format_args!("HTTP status {status}"),
    )
}

/// A refusal with another status keeps the door shut, and so is only a warning.
fn refused(probe: &Probe, statuses: &[u16]) -> Judgement {
    status_in(probe, statuses).at_most_if(matches!(probe.status(), 400..500), Warn)
}

/// Clients seldom look, so it is only a warning.
fn is_labelled_json(document: &Probe) -> Judgement {
    let label = document.head.headers.get("content-type").unwrap_or("no Content-Type");
    require(label.to_ascii_lowercase().starts_with("application/json"), "application/json", label).at_most(Warn)
}

fn has_secure_endpoints(metadata: &Probe) -> Judgement {
    on_probe(metadata, all(ENDPOINTS.map(|member| is_secure(metadata.json[member].as_str()?))))
}
