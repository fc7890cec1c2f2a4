//! Holds replies to what a user's case expects.

use mcp_assay_core::{
    case::{Case, Expectation, Mismatch, UnknownVariable, Variables, mismatch},
    event::SendId,
    ledger::Exchange,
};
use mcp_assay_reports::{Outcome, RuleResult};

use super::EXPECTATION_RULE;
use crate::{client::Client, snapshot::replies::Reply};

pub fn unmet(
    expected: &Expectation,
    exchange: &Exchange,
    variables: &Variables,
) -> Result<Option<Mismatch>, UnknownVariable> {
    let differs =
        |expected: String| Mismatch { pointer: String::new(), expected, actual: exchange.outcome().to_string() };
    if let Some(status) = expected.status.filter(|status| exchange.status().is_some_and(|actual| actual != *status)) {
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

/// Keeps the reply for comparing with its snapshot, which is done when the run is over.
pub fn keep_reply(
    client: &Client,
    case: &Case,
    expected: &Expectation,
    exchange: &Exchange,
    variables: &Variables,
) -> Result<(), UnknownVariable> {
    if let Some((name, reply)) = expected.snapshot.as_ref().zip(exchange.reply()) {
        let (server, value) = (&client.server, expected.redacted(&reply.json));
        let reply = Reply::new(&case.file, &variables.text(name)?, exchange.revision, &value, &server.settings.secrets);
        server.scenario.replies.borrow_mut().push(reply);
    }
    Ok(())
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
    let requirement =
        if case.about.is_empty() { crate::commands::own_rules::requirement_of(EXPECTATION_RULE) } else { &case.about };
    let at = if pointer.is_empty() { String::new() } else { format!(" at {pointer}") };
    let expected = mask(&format!("{expected}{at}, in step {step} of {}", case.file.display()));
    let mut result = RuleResult::failure(EXPECTATION_RULE, case.name.clone(), requirement, expected, mask(&actual));
    // Within a string of JSON, the whole string is marked.
    let marked = pointer.split("/$json").next();
    result.finding.get_or_insert_default().evidence =
        send.map(|send| client.tap.hub.dispatcher().excerpts(send, marked)).unwrap_or_default();
    result
}
