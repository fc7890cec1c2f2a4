//! Holds the client to account for its own messages.

use std::collections::BTreeMap;

use mcp_assay_reports::{Finding, Outcome, RuleResult};
use mcp_assay_schema::{
    Verdict, Violation,
    shapes::{self, Sender},
};
use mcp_assay_spec::Revision;
use serde_json::json;

use super::doubt::concerns_unknown_state;
use crate::{
    Dispatcher,
    event::{SendId, Transport},
    ledger::{Exchange, Flaw, Form, Kind, Ledger},
    protocol::same_scalar,
    shorten,
    tally::{MAX_PHRASE, MAX_SUBJECTS},
};

pub const CLIENT_RULE: &str = "client/valid-messages";
const REQUIREMENT: &str = "The client, not the server, is at fault: it must send only what the protocol allows.";

#[derive(Default)]
pub struct ClientFaults(BTreeMap<(Revision, &'static str, String), RuleResult>);

impl ClientFaults {
    pub fn note(&mut self, dispatcher: &Dispatcher, send: SendId, is_masked: bool) {
        let ledger = dispatcher.ledger();
        let Some(exchange) = ledger.exchange(send) else { return };
        let transport = ledger.connection(exchange.connection).transport.as_str();
        let flaws = exchange.request.flaws.iter().filter(|flaw| !concerns_unknown_state(**flaw)).filter_map(|flaw| {
            // A model's slips are routine, and the server has to cope with them.
            let is_slip =
                matches!(flaw, Flaw::InvalidArguments | Flaw::MissingPromptArgument | Flaw::UndeclaredFeature);
            let outcome = if is_slip { Some(Outcome::Advice) } else { (!flaw.is_legal()).then_some(Outcome::Warn) };
            Some((outcome?, flaw.to_string(), violation(ledger, exchange, *flaw)))
        });
        let answer = bad_answer(ledger, exchange).filter(|_| !is_masked);
        let answer = answer.map(|(method, it)| (Outcome::Warn, format!("an invalid answer to {method}"), Some(it)));
        for (outcome, what, violation) in flaws.chain(answer) {
            let about = Some(exchange.subject()).filter(|it| *it != what && exchange.request.form != Form::Response);
            let subject = format!("the client sent {what}{}", about.map(|it| format!(" ({it})")).unwrap_or_default());
            let key = (exchange.revision, transport, shorten(&subject, MAX_PHRASE));
            if self.0.len() >= MAX_SUBJECTS && !self.0.contains_key(&key) {
                continue;
            }
            let result = self.0.entry(key).or_insert_with_key(|(.., subject)| {
                let phrases = violation.map(|it| (it.expected, format!("{} at {}", it.actual, it.pointer)));
                let (expected, actual) = phrases.unwrap_or(("a valid message".to_owned(), what));
                let finding = Finding {
                    level: if outcome == Outcome::Warn { "IMPLIED" } else { "ADVICE" }.to_owned(),
                    requirement: REQUIREMENT.to_owned(),
                    expected: shorten(&expected, MAX_PHRASE),
                    actual: shorten(&actual, MAX_PHRASE),
                    evidence: dispatcher.excerpts(send, None),
                    ..Finding::default()
                };
                RuleResult { finding: Some(finding), ..RuleResult::plain(CLIENT_RULE, outcome, subject.clone()) }
            });
            result.finding.iter_mut().for_each(|finding| finding.count += 1);
        }
    }

    pub fn results(&self, revision: Revision, transport: Transport) -> impl Iterator<Item = RuleResult> {
        let ours = self.0.iter().filter(move |((own, over, _), _)| (*own, *over) == (revision, transport.as_str()));
        ours.map(|(_, result)| result.clone())
    }
}

fn violation(ledger: &Ledger, exchange: &Exchange, flaw: Flaw) -> Option<Violation> {
    let revision = exchange.revision;
    let violations = match flaw {
        Flaw::BadParams | Flaw::BadMeta => {
            let shape = shapes::method(revision, Sender::Client, exchange.method())?.shape;
            shapes::validate_params(revision, shape, &exchange.request.json)?
        }
        Flaw::InvalidArguments => {
            let tool = ledger.catalog(revision).tools.get(exchange.name()?)?;
            let Verdict::Invalid(violations) =
                tool.input.validate(exchange.params().get("arguments").unwrap_or(&json!({})))
            else {
                return None;
            };
            violations
        }
        _ => return None,
    };
    violations.into_iter().next()
}

/// The method of the server's request, if the result does not fit it.
fn bad_answer(ledger: &Ledger, answer: &Exchange) -> Option<(String, Violation)> {
    let json = (answer.request.form == Form::Response).then_some(&answer.request.json)?;
    let result = json.get("result").filter(|result| result.get("task").is_none())?;
    let mut heard = ledger.connection(answer.connection).heard.iter().rev();
    let ask = heard.find(|it| it.kind == Kind::Request && same_scalar(&it.json["id"], &json["id"]))?;
    let shape = shapes::method(answer.revision, Sender::Server, ask.method())?.result?;
    Some((ask.method().to_owned(), shapes::validate(answer.revision, shape, result)?.into_iter().next()?))
}
