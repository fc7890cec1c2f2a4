//! What the generators call valid validates, and what they call invalid does not.

use arbitrary::{Result, Unstructured};
use mcp_assay_core::session::Dice;
use mcp_assay_schema::{Dialect, Hints, UserSchema, Verdict};
use serde_json::{Map, Value, json};

use super::json;

const NAMES: &[&str] = &["a", "b", "id", "url", "start", "end", "limit", "delay", "path", "a/b"];
const TYPES: &[&str] = &["object", "string", "integer", "number", "array", "boolean", "null"];
const PATTERNS: &[&str] = &["^[a-z]+$", r"^\d{3}-\w$", "a|bc", "^(?!a).*$", r"^\p{L}{2,}", "(", "^$"];
const FORMATS: &[&str] = &["date", "date-time", "time", "uri", "email", "uuid", "ipv4", "hostname", "regex"];
const LIMITS: &[&str] = &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
const COUNTS: &[&str] =
    &["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "minContains"];
const HOLDERS: &[&str] = &[
    "items",
    "additionalProperties",
    "not",
    "contains",
    "propertyNames",
    "if",
    "then",
    "else",
    "unevaluatedProperties",
];

pub fn check(bytes: &[u8]) {
    let Ok(raw) = schema(&mut Unstructured::new(bytes), 3) else { return };
    let (schema, hints, mut dice) = (UserSchema::new(&raw, Dialect::Draft2020), Hints::default(), Dice::seeded(0, 0));
    let is_invalid = |value: &Value| matches!(schema.validate(value), Verdict::Invalid(_));
    let mut valid = schema.valid_examples(&hints);
    let Some(plainest) = valid.first().cloned() else { return };
    let mut random = schema.random_values(&hints);
    valid.extend((0..4).filter_map(|_| random.draw(dice.rng())));
    valid.extend(Vec::from_iter(valid.iter().map(|value| schema.mutate(value, dice.rng()))));
    valid.extend(schema.plant(&plainest, &hints, &[json!("x-1")], dice.rng()));
    valid.extend(schema.simpler(&plainest));
    // They cost far more than the rest.
    if bytes.last().is_some_and(|last| last % 16 == 0) {
        valid.extend(schema.boundary_examples(&hints));
    }
    for value in &valid {
        assert!(!is_invalid(value), "{value} is not valid for {raw}");
    }
    for broken in schema.invalid_examples(&plainest) {
        assert!(is_invalid(&broken.value), "{} is valid for {raw}", broken.value);
    }
}

fn schema(bytes: &mut Unstructured, depth: usize) -> Result<Value> {
    let mut keywords = Map::from_iter([("type".to_owned(), (*bytes.choose(TYPES)?).into())]);
    for _ in 0..bytes.int_in_range(0..=4)? {
        let count = bytes.int_in_range(1..=3)?;
        let (keyword, value) = match bytes.int_in_range(0..=if depth == 0 { 9 } else { 13 })? {
            0 => ("type", json!([bytes.choose(TYPES)?, "null"])),
            1 => (*bytes.choose(LIMITS)?, json!(bytes.choose(&[0.0, 1.0, -1.0, 0.1, 3.0, 1e9, 1e308])?)),
            2 => (*bytes.choose(COUNTS)?, json!(bytes.choose(&[0, 1, 2, 5, 40])?)),
            3 => ("pattern", json!(bytes.choose(PATTERNS)?)),
            4 => ("format", json!(bytes.choose(FORMATS)?)),
            5 => ("enum", (0..count).map(|_| json::value(bytes, NAMES, 1)).collect::<Result<_>>()?),
            6 => (*bytes.choose(&["const", "default"])?, json::value(bytes, NAMES, 1)?),
            7 => ("required", json!([bytes.choose(NAMES)?])),
            8 => ("$ref", json!(bytes.choose(&["#", "#/$defs/a", "#/properties/a"])?)),
            9 => (*bytes.choose(&["uniqueItems", "additionalProperties"])?, bytes.arbitrary::<bool>()?.into()),
            10 => (*bytes.choose(HOLDERS)?, schema(bytes, depth - 1)?),
            11 => {
                let keyword = *bytes.choose(&["anyOf", "oneOf", "allOf", "prefixItems"])?;
                (keyword, (0..count).map(|_| schema(bytes, depth - 1)).collect::<Result<_>>()?)
            }
            _ => {
                let keyword = *bytes.choose(&["properties", "properties", "$defs", "patternProperties"])?;
                (
                    keyword,
                    (0..count)
                        .map(|_| Ok((*bytes.choose(NAMES)?, schema(bytes, depth - 1)?)))
                        .collect::<Result<_>>()?,
                )
            }
        };
        keywords.insert(keyword.to_owned(), value);
    }
    Ok(keywords.into())
}
