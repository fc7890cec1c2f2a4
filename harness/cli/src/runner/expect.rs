//! Holds replies to what a user's case expects.

use std::path::PathBuf;

use mcp_assay_core::{
    case::{Case, Expectation, Mismatch, UnknownVariable, Variables, mismatch},
    event::SendId,
    ledger::Exchange,
};
use mcp_assay_reports::{Outcome, RuleResult};
use mcp_assay_spec::Revision;
use serde_json::Value;

use crate::{
    client::Client,
    own_rules::{self, EXPECTATION_RULE},
};

pub fn unmet(
    expected: &Expectation,
    exchange: &Exchange,
    variables: &Variables,
) -> Result<Option<Mismatch>, UnknownVariable> {
    let differs =
        |expected: String| Mismatch { pointer: String::new(), expected, actual: exchange.outcome().to_string() };
    if let Some(status) =
        expected.status.filter(|status| exchange.request.http.is_some() && exchange.status() != Some(*status))
    {
        return Ok(Some(differs(format!("HTTP status {status}"))));
    }
    if expected.snapshot.is_some() && exchange.reply().is_none() {
        return Ok(Some(differs("a reply".to_owned())));
    }
    for (member, matcher, noun) in [("result", &expected.result, "a result"), ("error", &expected.error, "an error")] {
        let Some(matcher) = matcher else { continue };
        let Some(actual) = exchange.reply().and_then(|reply| reply.json.get(member)) else {
            return Ok(Some(differs(noun.to_owned())));
        };
        if let Some(found) = mismatch(&variables.fill(matcher)?, Some(actual), &format!("/{member}")) {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// A reply as a case saw it, after its redactions. It meets its snapshot when the run is over.
pub struct Reply {
    pub case_file: PathBuf,
    /// The snapshot's name, which may come from a server by way of a capture.
    pub name: String,
    pub revision: Revision,
    pub value: Value,
}

pub fn reply_for_snapshot(
    case: &Case,
    expected: &Expectation,
    exchange: &Exchange,
    variables: &Variables,
) -> Result<Option<Reply>, UnknownVariable> {
    let Some((name, reply)) = expected.snapshot.as_ref().zip(exchange.reply()) else { return Ok(None) };
    let (name, value) = (variables.text(name)?, expected.redacted(&reply.json));
    Ok(Some(Reply { case_file: case.file.clone(), name, revision: exchange.revision, value }))
}

/// How the case has fared up to the step with this number.
pub fn result(
    client: &Client,
    case: &Case,
    step: usize,
    send: Option<SendId>,
    mismatch: Option<Mismatch>,
) -> RuleResult {
    let Some(Mismatch { pointer, expected, actual }) = mismatch else {
        return RuleResult::plain(EXPECTATION_RULE, Outcome::Pass, case.name.clone());
    };
    let mask = |text: &str| client.server.settings.secrets.mask(text).into_owned();
    let requirement = if case.about.is_empty() { own_rules::requirement_of(EXPECTATION_RULE) } else { &case.about };
    let at = if pointer.is_empty() { String::new() } else { format!(" at {pointer}") };
    let expected = mask(&format!("{expected}{at}, in step {step} of {}", case.file.display()));
    let mut result = RuleResult::failure(EXPECTATION_RULE, case.name.clone(), requirement, expected, mask(&actual));
    // Within a string of JSON, the whole string is marked.
    let marked = pointer.split("/$json").next();
    result.finding.get_or_insert_default().evidence =
        send.map(|send| client.tap.hub.dispatcher().excerpts(send, marked)).unwrap_or_default();
    result
}
