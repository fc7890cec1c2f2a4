//! How a rule is declared.

use std::fmt;

use mcp_assay_reports::Outcome;
use mcp_assay_spec::Revision;

use super::{Arrival, Judgement, Part, Scene, need::Need};
use crate::{
    event::{Ending, Transport},
    ledger::{Exchange, Ledger, Listing, Message},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Must,
    Should,
    /// It follows from the specification, which gives it no keyword.
    Implied,
    /// Legal, but worth knowing.
    Advice,
}

impl Level {
    pub fn as_str(self) -> &'static str {
        ["MUST", "SHOULD", "IMPLIED", "ADVICE"][self as usize]
    }

    /// The worst outcome of breaking a rule of this level.
    pub fn outcome(self) -> Outcome {
        [Outcome::Fail, Outcome::Warn, Outcome::Warn, Outcome::Advice][self as usize]
    }
}

/// An inclusive range of revisions.
#[derive(Clone, Copy, Debug)]
pub struct Revisions {
    pub first: Revision,
    pub last: Revision,
}

pub const ALL: Revisions = since(Revision::ALL[0]);

pub const fn between(first: Revision, last: Revision) -> Revisions {
    Revisions { first, last }
}

pub const fn since(first: Revision) -> Revisions {
    between(first, Revision::NEWEST)
}

pub const fn until(last: Revision) -> Revisions {
    between(Revision::ALL[0], last)
}

pub const fn only(revision: Revision) -> Revisions {
    between(revision, revision)
}

impl Revisions {
    pub fn contains(self, revision: Revision) -> bool {
        (self.first..=self.last).contains(&revision)
    }

    /// A link to `source` in the revision of this range that is nearest to `wanted`.
    pub(super) fn link(self, source: &str, wanted: Revision) -> String {
        let revision = wanted.clamp(self.first, self.last);
        let (page, anchor) = source.split_at(source.find('#').unwrap_or(source.len()));
        let moved = revision.is_stateless() != self.last.is_stateless();
        let base = "https://modelcontextprotocol.io/specification";
        match page {
            "" => String::new(),
            "jsonrpc-2.0" => format!("https://www.jsonrpc.org/specification{anchor}"),
            "sep-2663" => "https://github.com/modelcontextprotocol/modelcontextprotocol/pull/2663".to_owned(),
            "ext-tasks" => "https://github.com/modelcontextprotocol/ext-tasks".to_owned(),
            // The first two revisions have no schema page.
            "schema" => format!("{base}/{}/schema{}", revision.max(Revision::V2025_06_18), anchor.to_lowercase()),
            _ if page.starts_with("basic/authorization") && !revision.is_stateless() => {
                format!("{base}/{revision}/basic/authorization")
            }
            _ if moved && page.starts_with("basic/transports") => format!("{base}/{revision}/basic/transports"),
            _ if moved => format!("{base}/{revision}/{}", page.replace("patterns", "utilities").replace("/index", "")),
            _ => format!("{base}/{revision}/{}{anchor}", page.replace("/index", "")),
        }
    }
}

impl fmt::Display for Revisions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.first == self.last { self.first.fmt(f) } else { write!(f, "{} to {}", self.first, self.last) }
    }
}

/// When a rule is asked, and what it is shown.
#[derive(Clone, Copy)]
pub enum Check {
    /// A line, an event or a body has come.
    Frame(fn(&Arrival, &Scene) -> Judgement),
    Message(fn(&Message, &Scene) -> Judgement),
    /// A listed item, a content block, a request for input or the like.
    Part(fn(&Part, &Scene) -> Judgement),
    /// It is answered, refused, or known to get no reply.
    Exchange(fn(&Exchange, &Scene) -> Judgement),
    /// The event stream of this HTTP request has ended.
    Stream(fn(&Exchange, &Scene) -> Judgement),
    /// A page was added to it.
    Listing(fn(&Listing, &Scene) -> Judgement),
    /// Picks the exchanges that the server has to outlive.
    Survives(fn(&Exchange, &Scene) -> bool),
    /// The server ended unasked, most likely of this exchange.
    Loss(fn(&Ending, &Exchange) -> Judgement),
    /// A protected server has been probed.
    Audit(fn(&crate::audit::Audit, &Scene) -> Judgement),
    /// The client is done with the connection.
    Closing(fn(&Scene) -> Judgement),
    /// The run is over. For rules that compare connections.
    Run(fn(&Scene) -> Judgement),
}

#[derive(Clone, Copy)]
pub enum Hook {
    Frame,
    Message,
    Part,
    Exchange,
    Stream,
    Listing,
    Survives,
    Loss,
    Audit,
    Closing,
    Run,
}

impl Hook {
    pub const COUNT: usize = Self::Run as usize + 1;
}

impl Check {
    pub fn hook(self) -> Hook {
        match self {
            Self::Frame(_) => Hook::Frame,
            Self::Message(_) => Hook::Message,
            Self::Part(_) => Hook::Part,
            Self::Exchange(_) => Hook::Exchange,
            Self::Stream(_) => Hook::Stream,
            Self::Listing(_) => Hook::Listing,
            Self::Survives(_) => Hook::Survives,
            Self::Loss(_) => Hook::Loss,
            Self::Audit(_) => Hook::Audit,
            Self::Closing(_) => Hook::Closing,
            Self::Run(_) => Hook::Run,
        }
    }
}

/// What a rule takes for granted, and a recording may not be able to give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Premise {
    /// Two answers can be compared, since the caller and the server's data were the same.
    Experiment,
    /// The server has kept the session's state, which it need not at a second `initialize`.
    SessionState,
    /// That, and the ledger has forgotten nothing of the connection.
    WholePast,
}

#[derive(Clone, Copy)]
pub struct Rule {
    pub id: &'static str,
    pub level: Level,
    pub revisions: Revisions,
    /// `None` for a rule that holds on every transport.
    pub transport: Option<Transport>,
    /// A page of the specification, as named in the rule's last revision.
    source: &'static str,
    pub requirement: &'static str,
    /// How it is tested, and what is legal.
    pub how: &'static str,
    pub need: Need,
    pub(crate) premise: Option<Premise>,
    checks: [Option<Check>; 2],
}

impl Rule {
    const fn new(id: &'static str, level: Level, revisions: Revisions, source: &'static str) -> Self {
        let (transport, need, premise, checks) = (None, Need::TRAFFIC, None, [None; 2]);
        Self { id, level, revisions, transport, source, requirement: "", how: "", need, premise, checks }
    }

    pub(super) const fn must(id: &'static str, revisions: Revisions, source: &'static str) -> Self {
        Self::new(id, Level::Must, revisions, source)
    }

    pub(super) const fn should(id: &'static str, revisions: Revisions, source: &'static str) -> Self {
        Self::new(id, Level::Should, revisions, source)
    }

    pub(super) const fn implied(id: &'static str, revisions: Revisions, source: &'static str) -> Self {
        Self::new(id, Level::Implied, revisions, source)
    }

    pub(super) const fn advice(id: &'static str, revisions: Revisions) -> Self {
        Self::new(id, Level::Advice, revisions, "")
    }

    pub(super) const fn over(self, transport: Transport) -> Self {
        Self { transport: Some(transport), ..self }
    }

    pub(super) const fn says(self, requirement: &'static str) -> Self {
        Self { requirement, ..self }
    }

    pub(super) const fn how(self, how: &'static str) -> Self {
        Self { how, ..self }
    }

    pub(super) const fn needs(self, need: Need) -> Self {
        Self { need, ..self }
    }

    pub(super) const fn presumes(self, premise: Premise) -> Self {
        Self { premise: Some(premise), ..self }
    }

    pub(super) const fn on(mut self, check: Check) -> Self {
        assert!(self.checks[1].is_none(), "a rule has at most two checks");
        self.checks = [Some(check), self.checks[0]];
        self
    }

    pub(crate) fn checks(&self) -> impl Iterator<Item = Check> {
        self.checks.into_iter().flatten()
    }

    pub fn covers(&self, revision: Revision, transport: Transport) -> bool {
        self.revisions.contains(revision) && self.transport.is_none_or(|own| own == transport)
    }

    /// Empty for rules of our own.
    pub fn spec_link(&self, revision: Revision) -> String {
        // Only the first revision describes HTTP+SSE, which servers still use with later ones.
        let revision = if self.transport == Some(Transport::Sse) { self.revisions.first } else { revision };
        self.revisions.link(self.source, revision)
    }

    /// Why the rule does not apply to a run.
    pub(crate) fn inapplicable(&self, ledger: &Ledger, revision: Revision, transport: Transport) -> Option<String> {
        match self.transport {
            _ if !self.revisions.contains(revision) => Some(format!("it belongs to {}", self.revisions)),
            Some(own) if own != transport => Some(format!("it belongs to the {} transport", own.as_str())),
            _ => self.need.unmet(ledger, revision),
        }
    }
}
