//! What the writers of episodes draw on.

use mcp_assay_schema::Hints;
use serde_json::{Value, json};

use super::{
    Company, Dice, Offer,
    steps::with_meta,
    target::{Kind, Target},
};
use crate::{
    case::Step,
    event::Transport,
    protocol::{INVENTED, List, cheapest_method},
};

pub(super) struct Stage {
    pub offer: Offer,
    pub dice: Dice,
    pub hints: Hints,
    /// Counts the names and ids that must not repeat within a session.
    pub serial: usize,
    /// In this session.
    pub has_used_odd_ids: bool,
}

/// A kind of episode. It gives nothing where the server or the transport has no use for it.
pub(super) struct Play {
    pub label: &'static str,
    pub write: Writer,
    pub manner: Manner,
    /// Its share of the time, beside the other plays.
    pub weight: f64,
    /// The turns that it has however long they take, since its share would hardly pay for one.
    pub free_turns: usize,
}

pub(super) type Writer = fn(&mut Stage) -> Option<Vec<Step>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    /// Plain requests, among any others.
    Pipelined,
    /// Plain requests whose order matters.
    InOrder,
    /// Plain requests that take long.
    Background,
    Alone,
    /// Step by step, and mostly waiting.
    Waiting,
    /// In a session of its own.
    Elsewhere,
}

impl Play {
    pub const fn new(label: &'static str, write: Writer, manner: Manner, weight: f64) -> Self {
        Self { label, write, manner, weight, free_turns: 0 }
    }

    pub const fn with_free_turns(self, free_turns: usize) -> Self {
        Self { free_turns, ..self }
    }
}

impl Stage {
    pub fn unique_number(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }

    pub fn unique(&mut self) -> String {
        format!("fuzz-{}", self.unique_number())
    }

    pub fn company(&mut self, manner: Manner) -> Company {
        match manner {
            Manner::Pipelined => Company::Pipelined,
            Manner::Background => Company::Background,
            Manner::Waiting => Company::Waiting,
            // A pipe keeps the order by itself, mostly. Requests over HTTP overtake each other.
            Manner::InOrder if self.dice.one_in(4) != (self.offer.transport == Transport::Stdio) => Company::Pipelined,
            _ => Company::Alone,
        }
    }

    /// Where the targets that fit are.
    pub fn places(&self, fits: impl Fn(&Target) -> bool) -> Vec<usize> {
        (0..self.offer.targets.len()).filter(|index| fits(&self.offer.targets[*index])).collect()
    }

    pub fn cheapest_method(&self) -> &'static str {
        cheapest_method(self.offer.revision)
    }

    /// A request that shows that the server still answers.
    pub fn check(&self) -> Step {
        Step { request: Some(self.cheapest_method().to_owned()), ..Step::default() }
    }

    pub fn list_method(&mut self) -> Option<&'static str> {
        let declared: Vec<_> = List::ALL.into_iter().filter(|list| self.offer.declares(list.capability())).collect();
        Some(self.dice.one_of(&declared)?.method())
    }

    /// A valid request for one of the targets that fit.
    #[track_caller]
    pub fn call(&mut self, fits: impl Fn(&Target) -> bool) -> Option<(&'static str, Value)> {
        let fitting = self.places(fits);
        let target = &mut self.offer.targets[*self.dice.one_of(&fitting)?];
        let value = target.likely(&self.hints, &mut self.dice);
        Some(target.call(value))
    }

    #[track_caller]
    pub fn tool_call(&mut self) -> Option<(&'static str, Value)> {
        self.call(|it| it.is_tool() && it.habits.is_quick())
    }

    /// Any valid request that is answered at once.
    #[track_caller]
    pub fn quick(&mut self) -> (&'static str, Value) {
        let request = match self.dice.below(8) {
            0 => self.list_method().map(|method| (method, json!({}))),
            1 => self.listed_uri().map(|uri| ("resources/read", json!({"uri": uri}))),
            2 | 3 => self.call(|it| !it.is_tool() && it.habits.is_quick()),
            _ => None,
        };
        // Not in a closure, which would hide the caller whose deck deals the tool.
        let request = if request.is_some() { request } else { self.tool_call() };
        request.unwrap_or((self.cheapest_method(), json!({})))
    }

    pub fn listed_uri(&mut self) -> Option<Value> {
        self.dice.one_of(&self.offer.uris).map(|uri| uri.as_str().into())
    }

    pub fn templated_uri(&mut self) -> Option<Value> {
        self.call(|it| matches!(it.kind, Kind::Template(_))).map(|(_, mut params)| params["uri"].take())
    }

    /// A listed resource, one from a template, or one that does not exist.
    pub fn uri(&mut self) -> Value {
        let uri = match self.dice.below(6) {
            0..4 => self.listed_uri(),
            4 => self.templated_uri(),
            _ => None,
        };
        uri.unwrap_or(format!("{INVENTED}://nothing").into())
    }

    /// A whole message, for steps that damage it.
    pub fn message(&mut self, (method, params): (&str, Value)) -> Value {
        let message = json!({"jsonrpc": "2.0", "id": self.unique(), "method": method, "params": params});
        with_meta(message, self.offer.revision)
    }
}
