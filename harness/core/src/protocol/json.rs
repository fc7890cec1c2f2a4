//! Reading and changing JSON values of any shape.

use mcp_assay_schema::pointer_set;
use serde_json::Value;

/// As in JSON Schema, `1.0` is one.
pub fn is_integer(value: &Value) -> bool {
    value.as_f64().is_some_and(|number| number.fract() == 0.0)
}

/// Equality as of ids and tokens: `1` is `1.0`, but not `"1"`.
pub fn same_scalar(a: &Value, b: &Value) -> bool {
    a == b || ((a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64())
}

/// The elements of an array, or nothing.
pub fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The members of an object, or nothing.
pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Sets or removes the member or element at a JSON Pointer, making the objects on the way to it.
pub fn put(root: &mut Value, pointer: &str, value: Option<Value>) {
    let Some((parent, _)) = pointer.rsplit_once('/') else { return };
    if value.is_some() && root.pointer(parent).is_none() {
        put(root, parent, Some(serde_json::Map::new().into()));
    }
    pointer_set(root, pointer, value);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn put_reaches_into_arrays_and_makes_missing_objects() {
        let mut value = json!({"ids": [1, 2, 3]});
        put(&mut value, "/ids/0", Some("x".into()));
        put(&mut value, "/ids/1", None);
        put(&mut value, "/ids/2/a", Some(4.into()));
        put(&mut value, "/absent/a", None);
        assert_eq!(value, json!({"ids": ["x", 3, {"a": 4}]}));
    }
}
