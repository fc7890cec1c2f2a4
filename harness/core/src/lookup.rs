//! Member lookup for the paths that every message takes. Indexing a `Value` hashes the name, and
//! `pointer` allocates for each step.

use serde_json::Value;

/// Up to this many members, comparing names is quicker than hashing one.
const FEW_MEMBERS: usize = 12;

pub trait Lookup {
    /// The same as `get`.
    fn find(&self, name: &str) -> Option<&Value>;

    /// The same as indexing.
    fn member(&self, name: &str) -> &Value {
        self.find(name).unwrap_or(&Value::Null)
    }

    /// The same as `pointer`, for one that has only plain names.
    fn along(&self, pointer: &str) -> Option<&Value>;
}

impl Lookup for Value {
    #[inline]
    fn find(&self, name: &str) -> Option<&Value> {
        let members = self.as_object()?;
        if members.len() > FEW_MEMBERS {
            return members.get(name);
        }
        members.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    fn along(&self, pointer: &str) -> Option<&Value> {
        pointer.split('/').skip(1).try_fold(self, Lookup::find)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_plain_ways_on_small_and_large_objects() {
        for size in [0, 1, FEW_MEMBERS, FEW_MEMBERS + 1] {
            let inner = Value::from_iter((0..size).map(|number| (format!("m{number}"), number)));
            let outer = Value::from_iter([("inner", inner.clone())]);
            for name in ["m0", "m11", "m12", "m", ""] {
                assert_eq!((inner.find(name), inner.member(name)), (inner.get(name), &inner[name]));
                let pointer = format!("/inner/{name}");
                assert_eq!(outer.along(&pointer), outer.pointer(&pointer));
            }
            assert_eq!(outer.along(""), Some(&outer));
        }
    }
}
