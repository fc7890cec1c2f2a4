//! Compares a reply with what a case expects.

use regex::Regex;
use serde_json::Value;

use crate::{
    protocol::{elements, pointer_step, same_id},
    shorten,
};

#[derive(Debug, PartialEq)]
pub struct Mismatch {
    pub pointer: String,
    pub expected: String,
    pub actual: String,
}

/// Objects may have more members than expected; arrays must match element for element. A key that
/// starts with `$` is an operator.
pub fn mismatch(expected: &Value, actual: Option<&Value>, pointer: &str) -> Option<Mismatch> {
    let differs = |expected: String| {
        let actual = match actual {
            None => "no such member".to_owned(),
            Some(Value::Array(items)) => format!("an array of {}", items.len()),
            Some(Value::Object(_)) => "an object".to_owned(),
            Some(scalar) => shorten(&scalar.to_string(), 120),
        };
        Some(Mismatch { pointer: pointer.to_owned(), expected, actual })
    };
    match (expected, actual) {
        (Value::Object(members), _) if members.keys().any(|key| is_operator(key)) => {
            let failed = members.iter().find(|(operator, operand)| !holds(operator, operand, actual))?;
            differs(format!("{}: {}", failed.0, failed.1))
        }
        (Value::Object(members), Some(Value::Object(found))) => members
            .iter()
            .find_map(|(key, value)| mismatch(value, found.get(key), &format!("{pointer}/{}", pointer_step(key)))),
        (Value::Array(items), Some(Value::Array(found))) if items.len() == found.len() => {
            let mut pairs = items.iter().zip(found).enumerate();
            pairs.find_map(|(index, (item, found))| mismatch(item, Some(found), &format!("{pointer}/{index}")))
        }
        (_, Some(found)) if same_id(expected, found) => None,
        _ => differs(expected.to_string()),
    }
}

fn is_operator(key: &str) -> bool {
    ["$exists", "$type", "$contains", "$matches", "$length"].contains(&key)
}

fn holds(operator: &str, operand: &Value, actual: Option<&Value>) -> bool {
    let Some(actual) = actual else { return operator == "$exists" && *operand == false };
    match (operator, actual, operand.as_str()) {
        ("$exists", ..) => *operand == true,
        ("$type", _, Some(kind)) => {
            kind == type_name(actual) || (kind == "integer" && (actual.is_i64() || actual.is_u64()))
        }
        ("$contains", Value::String(text), Some(part)) => text.contains(part),
        ("$contains", _, _) => elements(actual).iter().any(|item| mismatch(operand, Some(item), "").is_none()),
        ("$matches", Value::String(text), Some(pattern)) => Regex::new(pattern).is_ok_and(|it| it.is_match(text)),
        ("$length", Value::Array(items), _) => *operand == items.len(),
        _ => false,
    }
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
