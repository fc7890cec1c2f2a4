//! Generates what a fuzzer sends, as the steps of cases, and learns from what comes back.
//!
//! `mcp-assay fuzz` plays the steps against a live server. [`InProcess`] plays them against a
//! dispatcher in the same process, with every choice taken from a coverage-guided fuzzer's bytes.

mod dice;
mod envelopes;
mod follow;
mod generator;
mod handles;
mod in_process;
mod lead;
mod learn;
mod offer;
mod requests;
mod schedule;
mod script;
mod sequences;
mod shape;
mod shrink;
mod stage;
mod steps;
mod target;
mod tasks;
mod timing;

use std::{cell::RefCell, rc::Rc, time::Duration};

pub use dice::Dice;
pub use generator::Generator;
pub use in_process::InProcess;
pub use mcp_assay_reports::Outcome;
pub use mcp_assay_spec::Revision;
pub use offer::Offer;
pub use script::{Move, Pace, Script};
pub use shrink::Shrinker;

use crate::case::{Session, Step};

/// A few steps that belong together.
pub struct Episode {
    /// What it tries, such as `tool find_orders` or `split writes`.
    pub label: Rc<str>,
    pub steps: Vec<Step>,
    pub company: Company,
    /// The main session, or one of its own.
    pub session: Session,
    /// It is the first call of a tool, prompt or template, which shows how to treat the others.
    pub is_introduction: bool,
    /// Whose share of the time it takes.
    arm: usize,
    /// It is not charged for the time that it takes.
    is_free: bool,
    /// The earlier results whose values it uses, and the target of each step that does.
    leads: Vec<Rc<lead::Lead>>,
    called: Vec<usize>,
    /// The short replies that its calls got, by step, which may have shown a handle.
    replies: RefCell<Vec<(usize, Rc<Vec<u8>>)>>,
}

impl Episode {
    fn new(arm: usize, label: Rc<str>, steps: Vec<Step>, company: Company) -> Self {
        let (is_introduction, is_free, leads, called, replies) = Default::default();
        Self { label, steps, company, session: Session::Main, is_introduction, arm, is_free, leads, called, replies }
    }

    pub fn pauses(&self) -> Duration {
        Duration::from_millis(self.steps.iter().filter_map(|step| step.pause.as_ref()?.as_u64()).sum())
    }

    /// Whether what it starts may still be at work when many others have come and gone.
    pub fn is_lengthy(&self) -> bool {
        matches!(self.company, Company::Background | Company::Waiting) || self.is_introduction
    }

    /// The episodes whose results it builds on, oldest first.
    pub fn ancestors(&self) -> Vec<Rc<Self>> {
        let mut all: Vec<_> = self.leads.iter().flat_map(|lead| lead.chain()).map(|it| it.origin.clone()).collect();
        all.reverse();
        all
    }
}

/// How an episode may be played.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Company {
    /// Its steps are requests with nothing but `params`, and may be in flight with others.
    Pipelined,
    /// The same, but its reply is not worth waiting for.
    Background,
    /// Step by step, with nothing else sent meanwhile.
    Alone,
    /// Step by step. It mostly waits, so pipelined episodes may be sent meanwhile.
    Waiting,
}
