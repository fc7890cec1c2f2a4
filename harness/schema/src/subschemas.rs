//! Where in a JSON Schema other schemas stand.

use std::fmt;

use serde_json::Value;

use crate::pointer_step;

/// Keywords that hold a subschema or a list of them, for the value itself or for its parts.
pub(crate) const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
pub(crate) const FOR_PARTS: [&str; 8] = [
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
];
/// Keywords that map names to subschemas.
pub(crate) const NAMED_SUBSCHEMAS: [&str; 4] = ["properties", "patternProperties", "dependentSchemas", "dependencies"];
pub(crate) const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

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
    schema.as_object().into_iter().flatten().flat_map(|(keyword, value)| {
        let keyword = keyword.as_str();
        let has_names = NAMED_SUBSCHEMAS.contains(&keyword) || DEFINITIONS.contains(&keyword);
        let unnamed = (IN_PLACE.contains(&keyword) || FOR_PARTS.contains(&keyword)).then_some(value);
        let place = move |name, index| Place { keyword, name, index };
        let named = value.as_object().filter(|_| has_names).into_iter().flatten();
        let named = named.map(move |(name, child)| (place(Some(name.as_str()), None), child));
        let listed = unnamed.and_then(Value::as_array).into_iter().flatten().enumerate();
        let listed = listed.map(move |(index, child)| (place(None, Some(index)), child));
        // Draft-07's `dependencies` also holds lists of names.
        named.chain(listed).chain(unnamed.map(|child| (place(None, None), child))).filter(|(_, it)| !it.is_array())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_keywords_of_every_draft_are_followed() {
        let schema =
            json!({"items": [{}], "additionalItems": {}, "dependencies": {"a/b": {}, "c": ["d"]}, "default": {}});
        let places = Vec::from_iter(subschemas(&schema).map(|(place, _)| place.to_string()));
        assert_eq!(places, ["/items/0", "/additionalItems", "/dependencies/a~1b"]);
    }
}
