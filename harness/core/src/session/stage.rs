//! What the writers of episodes draw on.

use mcp_assay_schema::Hints;
use serde_json::{Value, json};

use super::{
    Dice, Offer,
    target::{Kind, Target},
};
use crate::{
    case::{Step, Wait},
    protocol::{FIRST_FENCE_ID, INVENTED, List, meta},
};

pub(super) struct Stage {
    pub offer: Offer,
    pub dice: Dice,
    pub hints: Hints,
    /// Counts the names and ids that must not repeat within a session.
    pub serial: usize,
    /// How many of the odd ids this session has used.
    pub odd_ids: usize,
}

/// A kind of episode. It gives nothing where the server or the transport has no use for it.
pub(super) struct Play {
    pub label: &'static str,
    pub write: fn(&mut Stage) -> Option<Vec<Step>>,
}

impl Stage {
    pub fn unique(&mut self) -> String {
        self.serial += 1;
        format!("fuzz-{}", self.serial)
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
    pub fn call(&mut self, fits: impl Fn(&Target) -> bool) -> Option<(&'static str, Value)> {
        let fitting = || (0..self.offer.targets.len()).filter(|index| fits(&self.offer.targets[*index]));
        let index = fitting().nth(self.dice.below(fitting().count()))?;
        let target = &mut self.offer.targets[index];
        let usual = target.usual.clone().filter(|_| !self.dice.one_in(3));
        let value = usual.unwrap_or_else(|| target.valid(&self.hints, &mut self.dice));
        Some((target.method(), target.params(value)))
    }

    pub fn tool_call(&mut self) -> Option<(&'static str, Value)> {
        self.call(|it| matches!(it.kind, Kind::Tool(_)) && !it.is_slow && !it.asks)
    }

    /// Any valid request that is answered at once.
    pub fn quick(&mut self) -> (&'static str, Value) {
        let request = match self.dice.below(6) {
            0 => self.list_method().map(|method| (method, json!({}))),
            1 => self.dice.one_of(&self.offer.uris).map(|uri| ("resources/read", json!({"uri": uri}))),
            2 => self.call(|it| !it.is_slow && !it.asks),
            _ => self.tool_call(),
        };
        request.unwrap_or((self.cheapest_method(), json!({})))
    }

    /// A listed resource, one from a template, or one that does not exist.
    pub fn uri(&mut self) -> Value {
        let uri = match self.dice.below(6) {
            0..4 => self.dice.one_of(&self.offer.uris).map(|uri| uri.as_str().into()),
            4 => self.call(|it| matches!(it.kind, Kind::Template(_))).map(|(_, mut params)| params["uri"].take()),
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
