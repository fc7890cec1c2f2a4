//! Values for a server's schema: examples for `check`, and inputs for the fuzzer.
//!
//! The schema is flattened once into a [`Model`]. One walk builds values from it, and a chooser
//! makes the decisions, plausibly or at random. Invalid, boundary and mutated values are edits of
//! a valid one. The model is an approximation, so the validator has the last word on every value.

mod boundary;
mod broken;
mod edit;
mod examples;
mod form;
mod guess;
mod hints;
mod model;
mod odd;
mod pairs;
mod pattern;
mod plant;
mod pools;
mod random;
mod reserved;
mod role;
mod shrink;
mod walk;

pub use broken::Broken;
pub use guess::guess_text;
pub use hints::Hints;
pub(crate) use model::Model;
pub use random::Values;
pub use shrink::simpler;
