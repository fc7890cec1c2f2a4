//! Finds the values in a result that later calls can use.

use serde_json::Value;

use crate::{case::words, is_secret_name, protocol::pointer_step, secrets::looks_like_credential, wire::parse_bounded};

pub(super) const MAX_HANDLES: usize = 32;
const MAX_WORDS: usize = 200;
const MAX_ITEMS: usize = 32;
const MAX_COUNTS: usize = 8;
const MAX_COUNT: i64 = 100_000;

pub(super) fn is_id(name: &str) -> bool {
    ["id", "Id", "ID", "ids", "Ids"].iter().any(|ending| name.ends_with(ending))
}

fn is_next(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with("next") || name.starts_with("continuation") || name.ends_with("cursor")
}

/// What a result gives for getting its next page.
pub(super) fn find_next(value: &Value) -> Option<Value> {
    match value {
        Value::Array(items) => find_next(items.first()?),
        Value::Object(all) => {
            let own = all.iter().find(|(name, value)| is_next(name) && (value.is_string() || value.is_number()));
            own.map(|(_, next)| next.clone()).or_else(|| all.values().rev().find_map(find_next))
        }
        Value::String(text) => find_next(&embedded(text)?),
        _ => None,
    }
}

/// The counts and lengths in a result. Code that is off by one trips at them.
pub(super) fn find_counts(value: &Value, found: &mut Vec<i64>) {
    let count = match value {
        Value::Array(items) => {
            items.first().inspect(|first| find_counts(first, found));
            i64::try_from(items.len()).ok()
        }
        Value::Object(all) => return all.values().for_each(|member| find_counts(member, found)),
        Value::String(text) => return embedded(text).iter().for_each(|inner| find_counts(inner, found)),
        other => other.as_i64(),
    };
    if found.len() < MAX_COUNTS {
        found.extend(count.filter(|it| (2..=MAX_COUNT).contains(it) && !found.contains(it)));
    }
}

fn names_a_secret(name: &str) -> bool {
    name == "PATH" || is_secret_name(name)
}

/// The words with a digit in them, and whatever is called an id.
pub(super) fn find_handles(value: &Value, found: &mut Vec<Value>) {
    match value {
        Value::Array(items) => items.iter().take(MAX_ITEMS).for_each(|item| find_handles(item, found)),
        Value::Object(all) if !all.contains_key("PATH") => {
            let is_data = |name: &str| !["_meta", "data", "blob", "mimeType"].contains(&name) && !names_a_secret(name);
            let is_bare = |id: &Value| id.is_number() || id.as_str().is_some_and(|it| !it.contains(char::is_numeric));
            let ids =
                all.iter().filter(|(name, value)| (is_id(name) || is_next(name)) && is_data(name) && is_bare(value));
            found.extend(ids.map(|(_, id)| id.clone()));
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

/// The members called some token, such as `quoteToken`, unless their name or value speaks of a credential.
pub(super) fn find_tokens(value: &Value, found: &mut Vec<(String, Value)>) {
    const CREDENTIALS: [&str; 9] =
        ["access", "auth", "api", "refresh", "bearer", "secret", "private", "personal", "jwt"];
    match value {
        Value::Array(items) => items.iter().take(MAX_ITEMS).for_each(|item| find_tokens(item, found)),
        Value::Object(all) if !all.contains_key("PATH") => {
            for (name, member) in all.iter().map(|(name, member)| (bare_name(name), member)) {
                let is_ticket = name.ends_with("token") && !CREDENTIALS.iter().any(|word| name.contains(word));
                match member.as_str() {
                    Some(text) if is_ticket && !looks_like_credential(text) => found.push((name, member.clone())),
                    _ => find_tokens(member, found),
                }
            }
        }
        Value::String(text) => embedded(text).iter().for_each(|inner| find_tokens(inner, found)),
        _ => {}
    }
}

/// The same for `quoteToken` and `quote_token`.
pub(super) fn bare_name(name: &str) -> String {
    name.replace(['_', '-'], "").to_ascii_lowercase()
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
    Some(text).filter(|text| text.trim_start().starts_with(['{', '['])).and_then(parse_bounded)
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
        let result = json!({
            "text": "job j-1, password: hunter22", "api_key": "k3y", "nextPageToken": "p2", "env": "A_TOKEN=t0",
            "NEXTCLOUD_PASSWORD": "n3xt",
        });
        find_handles(&result, &mut found);
        assert_eq!(found, ["j-1", "p2"]);
        let mut tokens = Vec::new();
        find_tokens(&json!({"quote_token": "q.a", "accessToken": "a.b", "botToken": "xoxb-0123456789"}), &mut tokens);
        assert_eq!(tokens, [("quotetoken".to_owned(), json!("q.a"))]);
    }
}
