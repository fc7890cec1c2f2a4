//! Generates what a fuzzer sends, as the steps of cases, and learns from what comes back.
//!
//! `mcp-assay fuzz` plays the steps against a live server. [`InProcess`] plays them against a
//! dispatcher in the same process, with every choice taken from a coverage-guided fuzzer's bytes.

mod dice;
mod envelopes;
mod generator;
mod in_process;
mod lead;
mod schedule;
mod script;
mod sequences;
mod shrink;
mod stage;
mod target;
mod tasks;
mod yaml;

use std::{cell::RefCell, rc::Rc};

pub use dice::Dice;
pub use generator::Generator;
pub use in_process::InProcess;
pub use mcp_assay_reports::Outcome;
pub use mcp_assay_spec::Revision;
pub use script::{Move, Pace, Script};
pub use shrink::Shrinker;
pub use target::Offer;
pub use yaml::to_yaml;

use crate::case::{Session, Step};

/// A few steps that belong together.
pub struct Episode {
    /// What it tries, such as `tool find_orders` or `split writes`.
    pub label: Rc<str>,
    pub steps: Vec<Step>,
    pub company: Company,
    /// The main session, or one of its own.
    pub session: Session,
    arm: usize,
    /// The earlier result whose values it uses.
    lead: Option<Rc<lead::Lead>>,
    /// The short replies that its calls got, by step, which may have shown a handle.
    replies: RefCell<Vec<(usize, Rc<Vec<u8>>)>>,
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
}
