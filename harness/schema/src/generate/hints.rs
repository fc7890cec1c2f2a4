//! Values that the server has shown, remembered by name.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::role::{is_in, words};
use crate::secret_names::{SECRET_WORDS, is_secret_name};

const MAX_NAMES: usize = 512;
const MAX_VALUES_PER_NAME: usize = 4;
const MAX_TEXT_BYTES: usize = 200;
const MAX_JSON_TEXT_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 12;
const MAX_ITEMS: usize = 8;
const ROOMY: usize = 100;
const MAX_VISITS: usize = 2000;

/// Scalars from earlier results, so that an argument can name something that exists.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// Keyed by a name's words run together, so that `ticket_id` and `ticketId` are one.
    values: BTreeMap<String, Vec<Value>>,
    is_roomy: bool,
}

impl Hints {
    /// Hints that keep a whole page of a list, and not just its first few items.
    pub fn roomy() -> Self {
        Self { is_roomy: true, ..Self::default() }
    }

    fn room(&self, usual: usize) -> usize {
        if self.is_roomy { ROOMY } else { usual }
    }

    /// Remembers the strings and numbers in `value`, and in JSON that its strings hold.
    pub fn learn(&mut self, value: &Value) {
        self.visit(value, "", "", 0, &mut MAX_VISITS.clone());
    }

    /// The values for an argument, the closest name first.
    pub(super) fn for_name(&self, name: &str) -> Vec<&Value> {
        let words = words(name);
        let key = words.concat();
        if key.is_empty() {
            return Vec::new();
        }
        let mut keys = vec![key.clone(), format!("{key}id"), format!("{key}name"), format!("next{key}")];
        if let [_, .., last] = words.as_slice() {
            keys.extend(is_in("id name uri path", last).then(|| last.clone()));
        }
        keys.iter().filter_map(|key| self.values.get(key)).flatten().collect()
    }

    fn visit(&mut self, value: &Value, owner: &str, name: &str, depth: usize, visits: &mut usize) {
        if depth > MAX_DEPTH || *visits == 0 {
            return;
        }
        *visits -= 1;
        match value {
            Value::Array(items) => {
                for item in items.iter().take(self.room(MAX_ITEMS)) {
                    self.visit(item, owner, name, depth + 1, visits);
                }
            }
            Value::Object(members) => {
                for (member, inner) in members.iter().filter(|(key, _)| is_data(key, members)) {
                    // The text of a content block is worth reading, but names nothing.
                    let is_block = member == "text" && is_content_block(members);
                    self.visit(inner, name, if is_block { "" } else { member }, depth + 1, visits);
                }
            }
            Value::String(text) if text.trim_start().starts_with(['{', '[']) => {
                let json = Some(text).filter(|text| text.len() <= MAX_JSON_TEXT_BYTES);
                if let Some(inner) = json.and_then(|text| text.parse().ok()) {
                    self.visit(&inner, owner, name, depth + 1, visits);
                }
            }
            Value::String(text) if text.is_empty() || text.len() > MAX_TEXT_BYTES => {}
            Value::String(_) | Value::Number(_) => self.remember(owner, name, value),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Files the `id` of an item of `tickets` under both `id` and `ticketid`, and a `ticket_id` too.
    fn remember(&mut self, owner: &str, name: &str, value: &Value) {
        let words = words(name);
        let other = match words.as_slice() {
            [] => return,
            [only] => Some(self::words(owner).concat() + only),
            [.., last] => (last == "id").then(|| last.clone()),
        };
        for key in [words.concat()].into_iter().chain(other) {
            if self.values.len() < MAX_NAMES || self.values.contains_key(&key) {
                let room = self.room(MAX_VALUES_PER_NAME);
                let known = self.values.entry(key).or_default();
                if known.len() < room && !known.contains(value) {
                    known.push(value.clone());
                }
            }
        }
    }
}

/// Whether a member is neither the protocol's nor likely to be a secret.
fn is_data(name: &str, siblings: &Map<String, Value>) -> bool {
    if name.len() > MAX_TEXT_BYTES || siblings.contains_key("PATH") {
        return false; // the latter is a dump of the environment
    }
    let words = words(name);
    // By itself, a key is mostly an id.
    let is_secret = words.iter().any(|word| SECRET_WORDS.contains(&word.as_str()))
        || if words.last().is_some_and(|last| last == "key") { words.len() > 1 } else { is_secret_name(name) };
    let is_for_paging =
        matches!(&words[..], [.., kind, last] if is_in("page next continuation", kind) && is_in("token key", last));
    let is_protocol = is_in("_meta resultType ttlMs cacheScope annotations", name)
        || is_in("type data mimeType", name) && is_content_block(siblings);
    (!is_secret || is_for_paging) && !is_protocol
}

fn is_content_block(members: &Map<String, Value>) -> bool {
    let kind = members.get("type").and_then(Value::as_str).unwrap_or_default();
    is_in("text image audio resource resource_link", kind)
        || members.contains_key("uri") && members.contains_key("text")
}
