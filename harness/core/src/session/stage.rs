//! What the writers of episodes draw on.

use mcp_assay_schema::Hints;
use serde_json::{Value, json};

use super::{
    Company, Dice, Offer,
    target::{Kind, Target},
};
use crate::{
    case::{Step, Wait},
    event::Transport,
    protocol::{FIRST_FENCE_ID, INVENTED, List, meta},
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
        if self.offer.revision.is_stateless() { "server/discover" } else { "ping" }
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

/// Adds what a stateless request has to say about its client, which here declares nothing.
pub(super) fn with_meta(mut message: Value, revision: mcp_assay_spec::Revision) -> Value {
    let params = &message["params"];
    let has_room = params.is_null() || (params.is_object() && params.get("_meta").is_none_or(Value::is_object));
    if revision.is_stateless() && has_room {
        message["params"]["_meta"][meta::VERSION] = revision.as_str().into();
        message["params"]["_meta"][meta::CAPABILITIES] = json!({});
    }
    message
}

pub(super) fn request((method, params): (&str, Value)) -> Step {
    let params = Some(literal(params)).filter(|params| params.as_object().is_none_or(|all| !all.is_empty()));
    Step { request: Some(method.to_owned()), params, ..Step::default() }
}

pub(super) fn notify(method: &str, params: Option<Value>) -> Step {
    Step { notify: Some(method.to_owned()), params: params.map(literal), ..Step::default() }
}

pub(super) fn pause(milliseconds: u64) -> Step {
    Step { pause: Some(milliseconds.into()), ..Step::default() }
}

pub(super) fn unawaited(step: Step) -> Step {
    Step { wait: Wait::Never, ..step }
}

pub(super) fn named(name: &str, step: Step) -> Step {
    Step { name: Some(name.to_owned()), ..step }
}

pub(super) fn cancel(name: &str) -> Step {
    Step { cancel: Some(name.to_owned()), ..Step::default() }
}

pub(super) fn await_all() -> Step {
    Step { await_: Some("*".to_owned()), ..Step::default() }
}

/// With an id that keeps it from being taken for the cause of a crash.
pub(super) fn last_check(revision: mcp_assay_spec::Revision) -> Step {
    let method = if revision.is_stateless() { "server/discover" } else { "ping" };
    Step { request: Some(method.to_owned()), id: Some(FIRST_FENCE_ID.into()), ..Step::default() }
}

/// Escapes `${`, which a step would take for a variable.
pub(super) fn literal(mut value: Value) -> Value {
    fn escape(value: &mut Value) {
        match value {
            Value::String(text) if text.contains("${") => *text = literal_text(text),
            Value::Array(items) => items.iter_mut().for_each(escape),
            Value::Object(members) => {
                members.values_mut().for_each(escape);
                if members.keys().any(|name| name.contains("${")) {
                    *members =
                        std::mem::take(members).into_iter().map(|(name, it)| (literal_text(&name), it)).collect();
                }
            }
            _ => {}
        }
    }
    escape(&mut value);
    value
}

pub(super) fn literal_text(text: &str) -> String {
    text.replace("${", "$${")
}
