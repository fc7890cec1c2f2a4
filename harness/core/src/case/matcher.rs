//! Compares a reply with what a case expects.

use mcp_assay_schema::type_of;
use regex::Regex;
use serde_json::Value;

use super::pointer::JSON;
use crate::{
    protocol::{elements, members, pointer_step, same_scalar},
    shorten,
    wire::{MAX_FOOTPRINT, fits, parse_bounded},
};

const OPERATORS: [&str; 6] = ["$exists", "$type", "$contains", "$matches", "$length", JSON];
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
/// Members of a JSON Schema, which a case may expect in a tool's definition.
const SCHEMA_KEYWORDS: [&str; 6] = ["$schema", "$id", "$ref", "$defs", "$anchor", "$comment"];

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
        (Value::Object(members), _) if members.contains_key(JSON) => {
            let text = actual.and_then(Value::as_str).unwrap_or_default();
            match parse_bounded(text) {
                Some(inner) => mismatch(&members[JSON], Some(&inner), &format!("{pointer}/{JSON}")),
                None if !fits(&[text], MAX_FOOTPRINT) => differs("JSON within our limit on memory".to_owned()),
                None => differs("a string of JSON".to_owned()),
            }
        }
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
        (_, Some(found)) if same_scalar(expected, found) => None,
        _ => differs(expected.to_string()),
    }
}

fn is_operator(key: &str) -> bool {
    OPERATORS.contains(&key)
}

/// Finds the mistakes that would make a matcher fail whatever the server does.
pub(super) fn check(matcher: &Value) -> Result<(), String> {
    let has_operator = members(matcher).any(|(key, _)| is_operator(key));
    for (key, operand) in members(matcher) {
        let is_variable = operand.as_str().is_some_and(|it| it.contains("${"));
        let may_be_member = !key.starts_with('$') || key.starts_with("${") || SCHEMA_KEYWORDS.contains(&key.as_str());
        match key.as_str() {
            _ if !is_operator(key) && !may_be_member => {
                return Err(format!("unknown field `{key}`, expected one of {}", OPERATORS.join(", ")));
            }
            _ if has_operator && !is_operator(key) => return Err(format!("`{key}` cannot stand beside an operator")),
            JSON if members(matcher).count() > 1 => return Err("$json cannot stand beside an operator".to_owned()),
            _ if is_variable => {}
            "$matches" => check_pattern(operand.as_str().ok_or("$matches takes a regular expression")?)?,
            "$exists" if !operand.is_boolean() => return Err("$exists takes true or false".to_owned()),
            "$length" if !operand.is_u64() => return Err("$length takes a whole number".to_owned()),
            "$type" if !TYPES.iter().any(|it| operand == it) => {
                return Err(format!(
                    "unknown variant `{}`, expected one of {}",
                    operand.as_str().unwrap_or_default(),
                    TYPES.join(", ")
                ));
            }
            _ => check(operand)?,
        }
    }
    elements(matcher).iter().try_for_each(check)
}

pub(super) fn check_pattern(pattern: &str) -> Result<(), String> {
    let cause = |error: regex::Error| error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
    Regex::new(pattern).map(drop).map_err(|error| format!("{pattern:?} is not a regular expression: {}", cause(error)))
}

fn holds(operator: &str, operand: &Value, actual: Option<&Value>) -> bool {
    let Some(actual) = actual else { return operator == "$exists" && *operand == false };
    match (operator, actual, operand.as_str()) {
        ("$exists", ..) => *operand == true,
        ("$type", _, Some(kind)) => kind == type_of(actual) || (kind == "number" && actual.is_number()),
        ("$contains", Value::String(text), Some(part)) => text.contains(part),
        ("$contains", _, _) => elements(actual).iter().any(|item| mismatch(operand, Some(item), "").is_none()),
        ("$matches", Value::String(text), Some(pattern)) => Regex::new(pattern).is_ok_and(|it| it.is_match(text)),
        ("$length", Value::Array(items), _) => *operand == items.len(),
        _ => false,
    }
}
