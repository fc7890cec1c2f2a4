//! JSON Pointers: their steps, and setting what they lead to.

use serde_json::Value;

/// Escapes one step of a JSON Pointer.
pub fn pointer_step(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// The member name that a step stands for.
pub fn pointer_key(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}

pub(crate) fn child_pointer(parent: &str, name: &str) -> String {
    format!("{parent}/{}", pointer_step(name))
}

/// Replaces, adds or removes the part at `pointer`, if its parent exists.
pub fn pointer_set(whole: &mut Value, pointer: &str, part: Option<Value>) {
    let Some((parent, last)) = pointer.rsplit_once('/') else {
        *whole = part.unwrap_or_default();
        return;
    };
    let name = pointer_key(last);
    match (whole.pointer_mut(parent), part, name.parse::<usize>()) {
        (Some(Value::Object(members)), Some(part), _) => drop(members.insert(name, part)),
        (Some(Value::Object(members)), None, _) => drop(members.shift_remove(&name)),
        (Some(Value::Array(items)), part, Ok(index)) if index <= items.len() => {
            items.splice(index..items.len().min(index + 1), part);
        }
        _ => {}
    }
}
