//! How big a JSON value is, for the limits on work.

use serde_json::Value;

/// Text of this many bytes costs about as much to validate as one value.
const BYTES_PER_UNIT: usize = 64;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Extent {
    /// Levels of nesting; 0 for a scalar.
    pub depth: usize,
    /// The number of values, with long text counting as several.
    pub size: usize,
}

impl Extent {
    pub fn of(value: &Value) -> Self {
        let mut extent = Self::default();
        let mut pending = vec![(value, 0)];
        while let Some((value, depth)) = pending.pop() {
            extent.depth = extent.depth.max(depth);
            extent.size += 1;
            match value {
                Value::String(text) => extent.size += text.len() / BYTES_PER_UNIT,
                Value::Array(items) => pending.extend(items.iter().map(|item| (item, depth + 1))),
                Value::Object(members) => {
                    for (name, member) in members {
                        extent.size += name.len() / BYTES_PER_UNIT;
                        pending.push((member, depth + 1));
                    }
                }
                _ => {}
            }
        }
        extent
    }
}
