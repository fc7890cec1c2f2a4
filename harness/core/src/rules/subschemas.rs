//! Where in a JSON Schema other schemas stand.

use std::fmt;

use serde_json::Value;

use crate::protocol::{elements, members, pointer_step};

/// It is shown as a JSON Pointer from the parent.
pub struct Place<'a> {
    pub keyword: &'a str,
    name: Option<&'a str>,
    index: Option<usize>,
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/{}", self.keyword)?;
        self.name.iter().try_for_each(|name| write!(f, "/{}", pointer_step(name)))?;
        self.index.iter().try_for_each(|index| write!(f, "/{index}"))
    }
}

/// The schemas directly below one. A property or a default that is named like a keyword is none.
pub fn subschemas(schema: &Value) -> impl Iterator<Item = (Place<'_>, &Value)> {
    const NOTHING: &Value = &Value::Null;
    members(schema).flat_map(|(keyword, value)| {
        let (named, listed, single) = match keyword.as_str() {
            "properties" | "patternProperties" | "$defs" | "definitions" | "dependentSchemas" => (value, NOTHING, None),
            "allOf" | "anyOf" | "oneOf" | "prefixItems" | "items" if value.is_array() => (NOTHING, value, None),
            "items"
            | "contains"
            | "not"
            | "if"
            | "then"
            | "else"
            | "additionalProperties"
            | "unevaluatedItems"
            | "unevaluatedProperties" => (NOTHING, NOTHING, Some(value)),
            _ => (NOTHING, NOTHING, None),
        };
        let place = move |name, index| Place { keyword, name, index };
        let named = members(named).map(move |(name, child)| (place(Some(name.as_str()), None), child));
        let listed = elements(listed).iter().enumerate().map(move |(index, child)| (place(None, Some(index)), child));
        named.chain(listed).chain(single.map(|child| (place(None, None), child)))
    })
}
