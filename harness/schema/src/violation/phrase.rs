//! The wording of violations.

use jsonschema::{
    JsonType, ValidationError,
    error::{TypeKind, ValidationErrorKind as Kind},
};
use serde_json::Value;

const MAX_QUOTED_CHARS: usize = 40;
const MAX_LISTED: usize = 10;

/// What would have mended one of `alternatives`.
pub(super) fn expected(alternatives: &[&ValidationError<'_>]) -> String {
    let mut values = Vec::new();
    let mut phrases = Vec::new();
    for error in alternatives {
        match error.kind() {
            Kind::Constant { expected_value } => values.push(literal(expected_value)),
            Kind::Enum { options } => {
                values.extend(options.as_array().into_iter().flatten().map(literal));
            }
            Kind::Type { kind: TypeKind::Single(single) } => phrases.push(noun(*single).into()),
            Kind::Type { kind: TypeKind::Multiple(set) } => {
                phrases.extend(set.iter().map(|each| noun(each).into()));
            }
            other => phrases.push(constraint(other)),
        }
    }
    match shortlist(values).as_slice() {
        [] => {}
        [only] => phrases.insert(0, only.clone()),
        several => phrases.insert(0, format!("one of {}", several.join(", "))),
    }
    if phrases.is_empty() { "no value at all".into() } else { shortlist(phrases).join(" or ") }
}

fn shortlist(all: Vec<String>) -> Vec<String> {
    let mut distinct = Vec::new();
    for item in all {
        if distinct.contains(&item) {
            continue;
        }
        if distinct.len() == MAX_LISTED {
            distinct.push("…".into());
            break;
        }
        distinct.push(item);
    }
    distinct
}

fn constraint(kind: &Kind) -> String {
    match kind {
        Kind::Required { property } => format!("the member {}", literal(property)),
        Kind::AdditionalProperties { .. } | Kind::UnevaluatedProperties { .. } => "no such member".into(),
        Kind::Minimum { limit } => format!("at least {limit}"),
        Kind::Maximum { limit } => format!("at most {limit}"),
        Kind::ExclusiveMinimum { limit } => format!("more than {limit}"),
        Kind::ExclusiveMaximum { limit } => format!("less than {limit}"),
        Kind::MultipleOf { multiple_of } => format!("a multiple of {multiple_of}"),
        Kind::MinLength { limit } => format!("at least {}", count(*limit, "character")),
        Kind::MaxLength { limit } => format!("at most {}", count(*limit, "character")),
        Kind::MinItems { limit } => format!("at least {}", count(*limit, "item")),
        Kind::MaxItems { limit } => format!("at most {}", count(*limit, "item")),
        Kind::AdditionalItems { limit } => format!("at most {}", count(*limit as u64, "item")),
        Kind::MinProperties { limit } => format!("at least {}", count(*limit, "member")),
        Kind::MaxProperties { limit } => format!("at most {}", count(*limit, "member")),
        Kind::MinContains { limit } => format!("at least {}", count(*limit, "matching item")),
        Kind::MaxContains { limit } => format!("at most {}", count(*limit, "matching item")),
        Kind::Contains => "an item that matches `contains`".into(),
        Kind::Pattern { pattern } => format!("a match for {}", quote(pattern)),
        Kind::UniqueItems => "no repeated items".into(),
        Kind::UnevaluatedItems { .. } => "no further items".into(),
        Kind::FalseSchema => "no value at all".into(),
        Kind::Not { .. } => "a value that `not` allows".into(),
        Kind::OneOfMultipleValid { .. } => "a match for only one branch of `oneOf`".into(),
        Kind::PropertyNames { error } => {
            format!("another name than {}: {}", literal(error.instance()), expected(&[error]))
        }
        other => format!("a value that satisfies `{}`", other.keyword()),
    }
}

fn noun(json_type: JsonType) -> &'static str {
    match json_type {
        JsonType::Array => "an array",
        JsonType::Boolean => "a boolean",
        JsonType::Integer => "an integer",
        JsonType::Null => "null",
        JsonType::Number => "a number",
        JsonType::Object => "an object",
        JsonType::String => "a string",
    }
}

pub(crate) fn actual(value: &Value) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Bool(flag) => format!("a boolean ({flag})"),
        Value::Number(number) => format!("a number ({number})"),
        Value::String(text) => format!("a string ({})", quote(text)),
        Value::Array(items) => format!("an array of {}", count(items.len() as u64, "item")),
        Value::Object(members) => {
            format!("an object with {}", count(members.len() as u64, "member"))
        }
    }
}

fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => quote(text),
        composite @ (Value::Array(_) | Value::Object(_)) => clip(&composite.to_string()),
        scalar => scalar.to_string(),
    }
}

/// The start of `text` as a JSON string.
pub(crate) fn quote(text: &str) -> String {
    Value::from(clip(text)).to_string()
}

fn clip(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
