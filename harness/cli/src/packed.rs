//! A JSON value that is held as text, in a tenth of the memory.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "Value", into = "Value")]
pub struct Packed(Box<str>);

impl Packed {
    pub fn unpack(&self) -> Value {
        serde_json::from_str(&self.0).expect("it was written from a value that had been read")
    }
}

impl From<Value> for Packed {
    fn from(value: Value) -> Self {
        Self(value.to_string().into())
    }
}

impl From<Packed> for Value {
    fn from(packed: Packed) -> Self {
        packed.unpack()
    }
}
