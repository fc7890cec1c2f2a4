//! Finds keys that stand twice in an object, which parsing into a `Value` hides.

use std::borrow::Cow;

use serde::{Deserialize, de};
use serde_json::value::RawValue;

/// A key that stands twice in the object at `path`.
pub fn duplicate_key(bytes: &[u8], path: &[&str]) -> Option<String> {
    let Members(mut members) = serde_json::from_slice(bytes).ok()?;
    if let Some((step, rest)) = path.split_first() {
        let (_, inner) = members.iter().rfind(|(Key(key), _)| key == step)?;
        return duplicate_key(inner.get().as_bytes(), rest);
    }
    members.sort_unstable_by(|(a, _), (b, _)| a.0.cmp(&b.0));
    members.windows(2).find(|pair| pair[0].0.0 == pair[1].0.0).map(|pair| pair[0].0.0.to_string())
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members as they stand.
struct Members<'a>(Vec<(Key<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> de::Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
