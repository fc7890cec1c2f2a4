//! Follows `nextCursor`.

use std::collections::HashSet;

use serde_json::{Value, json};

#[derive(Default)]
pub struct Pager {
    cursors: HashSet<String>,
}

impl Pager {
    /// The params for the page after this result. A cursor that comes again ends the list, which would go in circles.
    pub fn after(&mut self, result: &Value) -> Option<Value> {
        let cursor = result["nextCursor"].as_str()?;
        self.cursors.insert(cursor.to_owned()).then(|| json!({"cursor": cursor}))
    }

    /// How many pages have named a next one.
    pub fn turned(&self) -> usize {
        self.cursors.len()
    }
}
