//! Tells replies apart by their outline.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::{ledger::Exchange, protocol::members};

const MAX_SHAPE_DEPTH: usize = 6;
const MAX_SHAPE_MEMBERS: usize = 16;

/// The same for replies that most likely took the same path through the server.
pub(super) fn shape(exchange: &Exchange) -> u64 {
    let mut hasher = DefaultHasher::new();
    (exchange.code(), exchange.status()).hash(&mut hasher);
    exchange.result().or(exchange.error()).inspect(|body| outline(body, MAX_SHAPE_DEPTH, &mut hasher));
    hasher.finish()
}

fn outline(value: &Value, depth: usize, hasher: &mut DefaultHasher) {
    std::mem::discriminant(value).hash(hasher);
    match value {
        _ if depth == 0 => {}
        Value::Null => {}
        Value::Bool(flag) => flag.hash(hasher),
        Value::Number(number) => (number.as_f64().partial_cmp(&Some(0.0)), number.is_f64()).hash(hasher),
        Value::String(text) => {
            let opening = text.split(|it: char| !it.is_ascii_alphabetic()).find(|word| !word.is_empty());
            (text.len().checked_ilog2(), opening.and_then(|word| word.get(..3))).hash(hasher);
        }
        Value::Array(items) => {
            items.len().min(3).hash(hasher);
            items.first().inspect(|first| outline(first, depth - 1, hasher));
        }
        Value::Object(_) => {
            for (name, member) in members(value).filter(|(name, _)| *name != "_meta").take(MAX_SHAPE_MEMBERS) {
                name.hash(hasher);
                outline(member, depth - 1, hasher);
            }
        }
    }
}
