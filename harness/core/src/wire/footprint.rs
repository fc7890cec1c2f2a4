//! How much memory a frame takes once it is parsed. Two bytes of JSON can cost a hundred.

use memchr::memchr2;
use serde_json::Value;

use super::MAX_FOOTPRINT;

const PER_VALUE: usize = 96;
const PER_KEY: usize = 80;
const PER_CONTAINER: usize = 200;
const MOST_PER_BYTE: usize = PER_CONTAINER + PER_VALUE + 2;

/// An estimate in bytes, the frame's own included.
pub fn footprint(frame: &[u8]) -> usize {
    let (mut structure, mut longest_escaped, mut rest) = (0, 0, frame);
    while let [byte, after @ ..] = rest {
        rest = after;
        match byte {
            b',' => structure += PER_VALUE,
            b':' => structure += PER_KEY,
            b'[' | b'{' => structure += PER_CONTAINER + PER_VALUE,
            b'"' => {
                let (length, has_escapes) = string_at(rest);
                // The parser unescapes into a buffer of its own.
                longest_escaped = longest_escaped.max(if has_escapes { length } else { 0 });
                rest = &rest[length..];
            }
            _ => {}
        }
    }
    2 * frame.len() + structure + longest_escaped
}

/// Whether these texts can all be parsed within `room`. Short ones need not be read for that.
pub fn fits<T: AsRef<[u8]>>(texts: &[T], room: usize) -> bool {
    let total = |measure: fn(&[u8]) -> usize| texts.iter().map(|text| measure(text.as_ref())).sum::<usize>();
    total(<[u8]>::len) <= room / MOST_PER_BYTE || total(footprint) <= room
}

/// JSON that no limit has covered yet, such as that within a string. `None` if it is none, or too large.
pub fn parse_bounded(text: impl AsRef<[u8]>) -> Option<Value> {
    fits(&[&text], MAX_FOOTPRINT).then(|| serde_json::from_slice(text.as_ref()).ok())?
}

/// The same for a value that is parsed already.
pub fn footprint_of_value(value: &Value) -> usize {
    PER_VALUE
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => PER_CONTAINER + items.iter().map(footprint_of_value).sum::<usize>(),
            Value::Object(members) => {
                PER_CONTAINER
                    + members.iter().map(|(name, it)| PER_KEY + name.len() + footprint_of_value(it)).sum::<usize>()
            }
            _ => 0,
        }
}

/// The length of a string up to and with its closing quote, and whether it has escapes.
fn string_at(text: &[u8]) -> (usize, bool) {
    let mut from = 0;
    while let Some(found) = text.get(from..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        if text[from + found] == b'"' {
            return (from + found + 1, from > 0);
        }
        from += found + 2;
    }
    (text.len(), from > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_costs_only_outside_strings() {
        assert_eq!(footprint(br#""[{,:""#), 12);
        assert_eq!(footprint(br#""\",""#), 10 + 4);
        assert_eq!(footprint(br#"{"a":1,"b":2}"#), 26 + PER_CONTAINER + 2 * (PER_VALUE + PER_KEY));
        assert_eq!(footprint(br#""cut at \"#), 18 + 8);
    }

    #[test]
    fn texts_share_their_room() {
        let (text, room) = ("[0,0]", footprint(b"[0,0]"));
        assert!(fits(&[text], room) && !fits(&[text], room - 1) && !fits(&[text, text], room));
        assert_eq!(parse_bounded(text), Some(vec![0, 0].into()));
        assert_eq!(parse_bounded(format!("[{}0]", "[],".repeat(500_000))), None);
    }
}
