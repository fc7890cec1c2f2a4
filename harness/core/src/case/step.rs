//! One step of a case.

use std::collections::BTreeMap;

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeOwned, Error, IntoDeserializer},
};
use serde_json::{Map, Value};

use super::{Expectation, ScriptedAnswer, Variables, is_default, pointer::check_pointer};
use crate::{
    event::{Pipe, Write},
    wire::footprint_of_value,
};

/// Declares the members of a step, every one of which is optional in a file.
macro_rules! step {
    ($($(#[$attribute:meta])* $name:ident: $kind:ty,)*) => {
        /// Has one of the members that [`Action`] lists; the others refine it.
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
        pub struct Step {
            $($(#[$attribute])* #[serde(skip_serializing_if = "is_default")] pub $name: $kind,)*
        }
    };
}

step! {
    request: Option<String>,
    notify: Option<String>,
    #[serde(deserialize_with = "super::unless_null")]
    json: Option<Value>,
    text: Option<String>,
    hex: Option<String>,
    http: Option<String>,
    list: Option<String>,
    #[serde(rename = "await")]
    await_: Option<String>,
    cancel: Option<String>,
    disconnect: Option<String>,
    close: Option<Pipe>,
    /// Milliseconds.
    #[serde(deserialize_with = "super::unless_null")]
    pause: Option<Value>,

    #[serde(deserialize_with = "super::unless_null")]
    params: Option<Value>,
    #[serde(deserialize_with = "super::unless_null")]
    id: Option<Value>,
    /// Merged into `params._meta`; null removes a key.
    meta: Map<String, Value>,
    /// Values to put into the finished message, by JSON Pointer.
    set: Map<String, Value>,
    /// JSON Pointers to take out of the finished message.
    remove: Vec<String>,
    /// Replace those that the driver adds; null removes one.
    headers: Map<String, Value>,
    lower_case_headers: bool,
    /// It is taken on another connection, which lasts until the case ends.
    beside: bool,
    write: Write,
    /// The variable under which later steps find this request's id and reply.
    #[serde(rename = "as")]
    name: Option<String>,
    wait: Wait,
    /// Milliseconds from the request on, after which the case goes on without its reply.
    #[serde(deserialize_with = "super::unless_null")]
    patience: Option<Value>,
    /// How to answer what the server asks. On its own, it answers what was held.
    answer: Option<Choice<Answer>>,
    /// Answers for what the server asks during this step. Each must be used.
    answers: Vec<ScriptedAnswer>,
    retry: Option<Choice<Retry>>,
    expect: Option<Expectation>,
    /// Variables to set, each from a JSON Pointer into the reply.
    capture: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug)]
pub enum Action<'a> {
    Request(&'a str),
    Notify(&'a str),
    /// A message exactly as written.
    Json(&'a Value),
    Text(&'a str),
    Hex(&'a str),
    /// An HTTP request without a body.
    Http(&'a str),
    /// Follows every page of a list.
    List(&'a str),
    Await(&'a str),
    /// In the way of the revision and the transport.
    Cancel(&'a str),
    Disconnect(&'a str),
    Close(Pipe),
    Pause(&'a Value),
    AnswerHeld,
}

impl Step {
    /// About how much memory it takes.
    pub fn footprint(&self) -> usize {
        let values = [&self.params, &self.json].into_iter().flatten().map(footprint_of_value);
        let texts = [&self.text, &self.hex].into_iter().flatten().map(String::len);
        size_of::<Self>() + values.chain(texts).sum::<usize>()
    }

    pub fn action(&self) -> Result<Action<'_>, &'static str> {
        let given = [
            self.request.as_deref().map(Action::Request),
            self.notify.as_deref().map(Action::Notify),
            self.json.as_ref().map(Action::Json),
            self.text.as_deref().map(Action::Text),
            self.hex.as_deref().map(Action::Hex),
            self.http.as_deref().map(Action::Http),
            self.list.as_deref().map(Action::List),
            self.await_.as_deref().map(Action::Await),
            self.cancel.as_deref().map(Action::Cancel),
            self.disconnect.as_deref().map(Action::Disconnect),
            self.close.map(Action::Close),
            self.pause.as_ref().map(Action::Pause),
        ];
        let mut given = given.into_iter().flatten();
        match (given.next(), given.next()) {
            (Some(action), None) => Ok(action),
            (None, _) if self.answer.is_some() => Ok(Action::AnswerHeld),
            _ => Err("a step needs exactly one of request, notify, json, text, hex, http, list, await, cancel, \
                      disconnect, close, pause and answer"),
        }
    }
}

/// Checks each step as it is read, so that an error points at that step.
pub(super) fn checked<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Step>, D::Error> {
    #[derive(Deserialize)]
    #[serde(try_from = "Step")]
    struct Checked(Step);

    impl TryFrom<Step> for Checked {
        type Error = String;

        fn try_from(step: Step) -> Result<Self, Self::Error> {
            let has_reply = !matches!(
                step.action()?,
                Action::List(_)
                    | Action::Cancel(_)
                    | Action::Disconnect(_)
                    | Action::Close(_)
                    | Action::Pause(_)
                    | Action::AnswerHeld
                    | Action::Await("*")
            );
            if (!has_reply || step.wait == Wait::Never) && (step.expect.is_some() || !step.capture.is_empty()) {
                return Err("`expect` and `capture` belong on a step that waits for one reply".to_owned());
            }
            step.expect.iter().try_for_each(Expectation::check)?;
            step.answers.iter().try_for_each(ScriptedAnswer::check)?;
            step.capture.values().try_for_each(|pointer| check_pointer(pointer))?;
            Ok(Self(step))
        }
    }

    let steps: Vec<_> = Vec::<Checked>::deserialize(deserializer)?.into_iter().map(|it| it.0).collect();
    if steps.is_empty() { Err(D::Error::custom("a case needs at least one step")) } else { Ok(steps) }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Wait {
    /// For the reply; where silence is possible, for the reply to a request sent after it.
    #[default]
    Settled,
    /// For the reply, sending nothing else meanwhile.
    Reply,
    /// For the first thing that it causes: an event, a notification, a request or the reply.
    Activity,
    Never,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    #[default]
    Accept,
    Decline,
    Cancel,
    /// A JSON-RPC error.
    Error,
    /// A result of the wrong shape.
    Malformed,
    /// A form that is accepted without its required fields.
    Incomplete,
    NoRoots,
    GoneRoots,
    /// Nothing, until a later step or the end of the case.
    Hold,
}

/// How an `input_required` result is followed up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Retry {
    #[default]
    Faithful,
    Never,
    AlteredState,
    AlteredSignature,
    CutState,
    OtherArguments,
    ExtraResponse,
    /// Without its first answer, or without `inputResponses` if that is the only one.
    OneResponseLess,
    NoResponses,
    NotAnObject,
}

/// One of an enum's names, or a `${variable}` that holds one.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Choice<T> {
    Fixed(T),
    Variable(String),
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Choice<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        if text.starts_with("${") {
            Ok(Self::Variable(text))
        } else {
            T::deserialize(text.into_deserializer()).map(Self::Fixed)
        }
    }
}

impl<T: DeserializeOwned + Copy> Choice<T> {
    pub fn resolve(&self, variables: &Variables) -> Result<T, String> {
        match self {
            Self::Fixed(value) => Ok(*value),
            Self::Variable(text) => serde_json::from_value(variables.text(text)?.into()).map_err(|it| it.to_string()),
        }
    }
}
