//! What is taken from replies: their shape, and values that later calls can use.

use std::{
    cell::OnceCell,
    hash::{DefaultHasher, Hash, Hasher},
    rc::Rc,
};

use mcp_assay_schema::Hints;
use serde_json::Value;

use super::Episode;
use crate::{
    case::words,
    is_secret_name,
    ledger::{Exchange, Message},
    protocol::{members, pointer_step},
    secrets::looks_like_credential,
};

const MAX_HANDLES: usize = 16;
const MAX_WORDS: usize = 200;
const MAX_ITEMS: usize = 8;
const MAX_SHAPE_DEPTH: usize = 6;

/// A successful call, as a source of values.
pub(super) struct Lead {
    origin: Rc<Episode>,
    /// Which step of its origin was answered.
    step: usize,
    reply: Rc<Message>,
    values: OnceCell<(Hints, Vec<Value>)>,
}

impl Lead {
    pub fn new(origin: Rc<Episode>, step: usize, reply: Rc<Message>) -> Self {
        Self { origin, step, reply, values: OnceCell::new() }
    }

    /// This lead, and those that led to it.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |lead| lead.origin.lead.as_deref())
    }

    /// The values that have names, and the words that look like handles.
    pub fn values(&self) -> &(Hints, Vec<Value>) {
        self.values.get_or_init(|| {
            let (mut hints, mut handles) = (Hints::default(), Vec::new());
            for lead in self.chain() {
                hints.learn(&lead.reply.json["result"]);
                lead.origin.steps[lead.step].params.as_ref().inspect(|params| hints.learn(&params["arguments"]));
                find_handles(&lead.reply.json["result"], &mut handles);
            }
            (hints, handles)
        })
    }
}

pub(super) fn is_id(name: &str) -> bool {
    ["id", "Id", "ID", "ids", "Ids"].iter().any(|ending| name.ends_with(ending))
}

fn names_a_secret(name: &str) -> bool {
    let is_for_paging = ["page", "next", "continuation"].iter().any(|it| name.to_ascii_lowercase().contains(it));
    name == "PATH" || (is_secret_name(name) && !is_for_paging)
}

/// The words with a digit in them, and the numbers that are called ids.
pub(super) fn find_handles(value: &Value, found: &mut Vec<Value>) {
    match value {
        Value::Array(items) => items.iter().take(MAX_ITEMS).for_each(|item| find_handles(item, found)),
        Value::Object(all) if !all.contains_key("PATH") => {
            let is_data = |name: &str| !["_meta", "data", "blob", "mimeType"].contains(&name) && !names_a_secret(name);
            found.extend(all.iter().filter(|(name, value)| value.is_number() && is_id(name)).map(|(_, id)| id.clone()));
            all.iter().filter(|(name, _)| is_data(name)).for_each(|(_, member)| find_handles(member, found));
        }
        Value::String(text) if let Some(inner) = embedded(text) => find_handles(&inner, found),
        Value::String(text) => {
            // Whatever follows the name of a secret may be one.
            let open = words(text).take(MAX_WORDS).take_while(|word| !word.split('=').any(names_a_secret));
            for word in open.filter(|word| word.len() <= 128 && word.contains(|it: char| it.is_ascii_digit())) {
                let is_safe = || word.len() < 20 || !looks_like_credential(word);
                if found.len() < MAX_HANDLES && !found.iter().any(|known| known == word) && is_safe() {
                    found.push(word.into());
                }
            }
        }
        _ => {}
    }
}

/// The path from which a step captures `wanted`.
pub(super) fn locate(value: &Value, wanted: &Value) -> Option<String> {
    let under = |step: &str, inner: &Value| Some(format!("/{}{}", pointer_step(step), locate(inner, wanted)?));
    match value {
        _ if value == wanted => Some(String::new()),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| under(&index.to_string(), item)),
        // Backwards, since structured content follows the text that repeats it.
        Value::Object(all) => all.iter().rev().find_map(|(name, member)| under(name, member)),
        Value::String(text) => match embedded(text) {
            Some(inner) => under("$json", &inner),
            None => words(text).position(|word| wanted == word).map(|index| format!("/$words/{index}")),
        },
        _ => None,
    }
}

fn embedded(text: &str) -> Option<Value> {
    Some(text).filter(|text| text.trim_start().starts_with(['{', '[']))?.parse().ok()
}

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
            for (name, member) in members(value).filter(|(name, _)| *name != "_meta").take(MAX_HANDLES) {
                name.hash(hasher);
                outline(member, depth - 1, hasher);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_located_within_text() {
        let reply = json!({"content": [{"text": "Made cart c_17."}, {"text": r#"{"job":{"id":41}}"#}], "a/b": "x1"});
        for (wanted, pointer) in
            [(json!("c_17"), "/content/0/text/$words/2"), (json!(41), "/content/1/text/$json/job/id")]
        {
            assert_eq!(locate(&reply, &wanted).as_deref(), Some(pointer));
        }
        assert_eq!(locate(&reply, &json!("x1")).as_deref(), Some("/a~1b"));
    }

    #[test]
    fn secrets_are_no_handles() {
        let mut found = Vec::new();
        let result = json!({"text": "job j-1, password: hunter22", "api_key": "k3y", "nextPageToken": "p2", "env": "A_TOKEN=t0"});
        find_handles(&result, &mut found);
        assert_eq!(found, ["j-1", "p2"]);
    }
}
