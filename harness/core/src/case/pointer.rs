//! JSON Pointers that can go on into the text of a string.

use mcp_assay_schema::pointer_key;
use serde_json::Value;

use crate::wire::parse_bounded;

/// The step of a pointer, and the operator of a matcher, that looks inside a string of JSON.
pub(super) const JSON: &str = "$json";
const WORDS: &str = "$words";
/// About as many values as a message may have.
const MAX_WORDS: usize = 1_000_000;

pub(super) fn check_pointer(pointer: &str) -> Result<(), String> {
    let is_pointer = pointer.is_empty() || pointer.starts_with('/');
    is_pointer.then_some(()).ok_or_else(|| format!("{pointer:?} is not a JSON Pointer such as /result/content/0/text"))
}

/// What a JSON Pointer leads to. At a string, the step `$json` parses it and `$words` splits it.
pub fn select(value: &Value, pointer: &str) -> Option<Value> {
    let openings = [JSON, WORDS].into_iter().filter_map(|step| Some((pointer.split_once(&format!("/{step}"))?, step)));
    let Some(((outer, inner), step)) = openings.min_by_key(|((outer, _), _)| outer.len()) else {
        return value.pointer(pointer).cloned();
    };
    let text = value.pointer(outer)?.as_str()?;
    select(&if step == JSON { parse_bounded(text)? } else { words(text).take(MAX_WORDS).collect() }, inner)
}

/// Ids, paths and URIs stay whole, without the punctuation of the sentence around them.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|it: char| !it.is_alphanumeric() && !"-_=+:/.".contains(it));
    parts.map(|word| word.trim_end_matches(['.', ':']).trim_start_matches(':')).filter(|word| !word.is_empty())
}

pub(super) fn steps(pointer: &str) -> Vec<String> {
    pointer.split('/').skip(1).map(pointer_key).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pointer_goes_into_json_and_prose() {
        let reply = json!({"text": json!({"said": "Opened ticket: T-7."}).to_string()});
        assert_eq!(select(&reply, "/text/$json/said/$words/2"), Some("T-7".into()));
        assert_eq!(select(&reply, "/text/$json/said/$json"), None);
    }
}
