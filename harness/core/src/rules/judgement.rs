//! What a rule can say, and the words to say it with.

use std::fmt::Display;

use mcp_assay_reports::Outcome;
use mcp_assay_schema::Violation;
use url::Url;

use crate::{
    audit::is_loopback,
    event::SendId,
    ledger::{Exchange, Fate},
    secrets::redacted_url,
};

/// `None` when the rule has nothing to say; an empty list when it was exercised and held.
pub type Judgement = Option<Vec<Breach>>;

#[derive(Clone, Debug)]
pub struct Breach {
    pub expected: String,
    pub actual: String,
    /// The faulty field, within the part or message that the rule was shown.
    pub pointer: Option<String>,
    pub subject: Option<String>,
    /// Lowers the outcome that the rule's level would give.
    pub at_most: Outcome,
    /// It could be an accident, so it counts only when it happens again on a fresh connection.
    pub needs_confirming: bool,
    pub shows_stderr: bool,
    /// Other exchanges that the evidence shows.
    pub cited: Vec<SendId>,
    pub probes: Vec<crate::audit::Probe>,
}

/// Leaves the rule, with `?`, unless its condition is met.
pub fn given(condition: bool) -> Option<()> {
    condition.then_some(())
}

pub fn held() -> Judgement {
    Some(Vec::new())
}

pub fn broken(expected: impl Display, actual: impl Display) -> Judgement {
    Some(vec![Breach {
        expected: expected.to_string(),
        actual: actual.to_string(),
        pointer: None,
        subject: None,
        at_most: Outcome::Fail,
        needs_confirming: false,
        shows_stderr: false,
        cited: Vec::new(),
        probes: Vec::new(),
    }])
}

pub fn require(holds: bool, expected: impl Display, actual: impl Display) -> Judgement {
    if holds { held() } else { broken(expected, actual) }
}

/// Says nothing only if each of them says nothing.
pub fn all(judgements: impl IntoIterator<Item = Judgement>) -> Judgement {
    judgements.into_iter().flatten().reduce(|mut breaches, more| {
        breaches.extend(more);
        breaches
    })
}

pub fn violated(violation: &Violation, base: &str) -> Judgement {
    broken(&violation.expected, &violation.actual).at(format_args!("{base}{}", violation.pointer))
}

/// The request must have been refused with this JSON-RPC error.
pub fn refused_with(exchange: &Exchange, code: i64) -> Judgement {
    given(exchange.was_decided())?;
    let judgement = require(exchange.code() == Some(code), format_args!("error {code}"), exchange.outcome());
    if exchange.code().is_some() { judgement.at("/error/code") } else { judgement }
}

/// The request must have been refused with this HTTP status.
pub fn has_status(exchange: &Exchange, status: u16) -> Judgement {
    let actual = exchange.status()?;
    require(actual == status, format_args!("HTTP status {status}"), format_args!("HTTP status {actual}"))
}

/// The request must have got a result. Silence and bare statuses have rules of their own.
pub fn served(exchange: &Exchange) -> Judgement {
    given(exchange.fate == Some(Fate::Answered))?;
    require(exchange.result().is_some(), "a result", exchange.outcome()).at("/error/code")
}

/// Refines the breaches of a judgement.
pub trait Refine: Sized {
    fn each(self, change: impl Fn(&mut Breach)) -> Self;

    fn at(self, pointer: impl Display) -> Self {
        self.each(|breach| breach.pointer = Some(pointer.to_string()))
    }

    fn about(self, subject: impl Display) -> Self {
        self.each(|breach| breach.subject = Some(subject.to_string()))
    }

    fn at_most(self, outcome: Outcome) -> Self {
        self.each(|breach| breach.at_most = breach.at_most.max(outcome))
    }

    fn at_most_if(self, condition: bool, outcome: Outcome) -> Self {
        if condition { self.at_most(outcome) } else { self }
    }

    fn once_confirmed(self) -> Self {
        self.each(|breach| breach.needs_confirming = true)
    }

    fn citing(self, send: SendId) -> Self {
        self.each(|breach| breach.cited.push(send))
    }
}

impl Refine for Judgement {
    fn each(mut self, change: impl Fn(&mut Breach)) -> Self {
        self.iter_mut().flatten().for_each(change);
        self
    }
}

pub fn is_secure(text: &str) -> Judgement {
    let url = Url::parse(text).ok()?;
    if url.scheme() == "https" || is_loopback(&url) { held() } else { broken("an https URL", redacted_url(text)) }
}
