//! The steps of JSON Pointers.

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
