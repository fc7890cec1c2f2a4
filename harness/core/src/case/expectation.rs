//! What a case's author expects of a reply, and the answers scripted for the server's requests.

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    is_default, matcher,
    pointer::{JSON, check_pointer, steps},
};
use crate::{
    protocol::{meta, pointer_step},
    wire::{MAX_FOOTPRINT, footprint},
};

const REDACTED: &str = "[redacted]";

/// What is expected of a reply, beyond what the rules demand.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Expectation {
    /// A matcher for the result.
    #[serde(skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "super::unless_null")]
    pub result: Option<Value>,
    /// A matcher for the error.
    #[serde(skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "super::unless_null")]
    pub error: Option<Value>,
    /// The HTTP status, where there is one.
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    /// The name of the file, in `snapshots/` beside the case, that pins the reply.
    #[serde(skip_serializing_if = "is_default")]
    pub snapshot: Option<String>,
    /// JSON Pointers to what the snapshot leaves out; `*` is any member or element.
    #[serde(skip_serializing_if = "is_default")]
    pub redact: Vec<String>,
    /// Regular expressions for what the snapshot leaves out of every string.
    #[serde(skip_serializing_if = "is_default")]
    pub redact_text: Vec<String>,
}

impl Expectation {
    pub(super) fn check(&self) -> Result<(), String> {
        if self.snapshot.is_none() && !(self.redact.is_empty() && self.redact_text.is_empty()) {
            return Err("`redact` and `redact-text` need a `snapshot`".to_owned());
        }
        if *self == Self::default() {
            return Err("`expect` needs a result, an error, a status or a snapshot; `result: {}` is any result".into());
        }
        self.redact.iter().try_for_each(|pointer| check_pointer(pointer))?;
        self.redact_text.iter().try_for_each(|pattern| matcher::check_pattern(pattern))?;
        self.result.iter().chain(&self.error).try_for_each(matcher::check)
    }

    /// The reply as its snapshot holds it.
    pub fn redacted(&self, reply: &Value) -> Value {
        let mut room = MAX_FOOTPRINT;
        let mut kept: Value = ["result", "error"]
            .into_iter()
            .filter_map(|key| Some((key, unpacked(reply.get(key)?, &mut room))))
            .collect();
        // It holds the server's version, which would make every release a change.
        let server_info = format!("/result/_meta/{}", pointer_step(meta::SERVER_INFO));
        for pointer in self.redact.iter().chain([&server_info]) {
            redact(&mut kept, &steps(pointer));
        }
        for pattern in self.redact_text.iter().filter_map(|pattern| Regex::new(pattern).ok()) {
            redact_text(&mut kept, &pattern);
        }
        kept
    }
}

/// One answer, for the first request of its kind that it fits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ScriptedAnswer {
    /// The result for `elicitation/create`, with `action` and `content`.
    #[serde(skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "super::unless_null")]
    pub elicitation: Option<Value>,
    /// The model's text, or the whole result for `sampling/createMessage`.
    #[serde(skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "super::unless_null")]
    pub sampling: Option<Value>,
    /// A matcher for the request's params.
    #[serde(skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "super::unless_null")]
    pub when: Option<Value>,
}

impl ScriptedAnswer {
    pub(super) fn check(&self) -> Result<(), String> {
        match (&self.elicitation, &self.sampling) {
            (Some(result), None) if result.get("action").is_none() => {
                Err("an answer to elicitation looks like {action: accept, content: {name: Ada}}".to_owned())
            }
            (Some(_), None) | (None, Some(_)) => self.when.iter().try_for_each(matcher::check),
            _ => Err("each of `answers` needs exactly one of elicitation and sampling".to_owned()),
        }
    }

    pub fn method(&self) -> &'static str {
        if self.elicitation.is_some() { "elicitation/create" } else { "sampling/createMessage" }
    }

    pub fn fits(&self, ask: &Value) -> bool {
        ask["method"] == self.method()
            && self.when.as_ref().is_none_or(|when| matcher::mismatch(when, ask.get("params"), "").is_none())
    }
}

/// Opens each string that holds a JSON object or array, so that it can be redacted and diffed in parts.
/// Those for which no `room` is left stay strings.
fn unpacked(value: &Value, room: &mut usize) -> Value {
    match value {
        Value::String(text)
            if text.trim_start().starts_with(['{', '['])
                && let Some(left) = room.checked_sub(footprint(text.as_bytes()))
                && let Ok(inner) = serde_json::from_str::<Value>(text) =>
        {
            *room = left;
            Value::from_iter([(JSON, inner)])
        }
        Value::Array(items) => items.iter().map(|item| unpacked(item, room)).collect(),
        Value::Object(members) => members.iter().map(|(key, member)| (key.clone(), unpacked(member, room))).collect(),
        scalar => scalar.clone(),
    }
}

fn children(value: &mut Value) -> Vec<(String, &mut Value)> {
    match value {
        Value::Array(items) => items.iter_mut().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        Value::Object(members) => members.iter_mut().map(|(key, member)| (key.clone(), member)).collect(),
        _ => Vec::new(),
    }
}

fn redact(value: &mut Value, steps: &[String]) {
    let Some((step, rest)) = steps.split_first() else { return *value = REDACTED.into() };
    children(value).into_iter().filter(|(key, _)| step == "*" || key == step).for_each(|(_, it)| redact(it, rest));
}

fn redact_text(value: &mut Value, pattern: &Regex) {
    match value {
        Value::String(text) => *text = pattern.replace_all(text, REDACTED).into_owned(),
        other => children(other).into_iter().for_each(|(_, child)| redact_text(child, pattern)),
    }
}
