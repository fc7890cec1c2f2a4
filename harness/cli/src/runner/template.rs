//! Fills in the parts of a step that may hold variables.

use std::time::Duration;

use mcp_assay_core::{
    case::{Step, Variables},
    protocol::{pointer_step, put},
};
use serde_json::Value;

pub fn milliseconds(template: &Value, variables: &Variables) -> Result<Duration, String> {
    let length = variables.fill(template)?.as_u64().filter(|length| *length <= u32::MAX.into());
    Ok(Duration::from_millis(length.ok_or("a pause or patience is a whole number of milliseconds")?))
}

/// Applies a step's `id`, `meta`, `set` and `remove` to a finished message.
pub fn edited(mut message: Value, step: &Step, variables: &Variables) -> Result<Value, String> {
    if let Some(id) = &step.id {
        message["id"] = variables.fill(id)?;
    }
    for (key, value) in variables.members(&step.meta)? {
        let key = pointer_step(&key);
        put(&mut message, &format!("/params/_meta/{key}"), Some(value).filter(|value| !value.is_null()));
    }
    for (pointer, value) in variables.members(&step.set)? {
        put(&mut message, &pointer, Some(value));
    }
    for pointer in &step.remove {
        put(&mut message, &variables.text(pointer)?, None);
    }
    Ok(message)
}
