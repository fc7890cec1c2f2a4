//! Builds single steps.

use std::time::Duration;

use mcp_assay_spec::Revision;
use serde_json::{Value, json};

use crate::{
    case::{Step, Wait, literal},
    protocol::{FIRST_FENCE_ID, cheapest_method, meta},
};

pub(super) const FIRST_CALL_PATIENCE: Duration = Duration::from_millis(100);

/// Adds what a stateless request has to say about its client, which here declares nothing.
pub(super) fn with_meta(mut message: Value, revision: Revision) -> Value {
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
pub(super) fn last_check(revision: Revision) -> Step {
    Step { request: Some(cheapest_method(revision).to_owned()), id: Some(FIRST_FENCE_ID.into()), ..Step::default() }
}

pub(super) fn hasty(call: Step) -> Step {
    Step { patience: Some((FIRST_CALL_PATIENCE.as_millis() as u64).into()), ..call }
}
