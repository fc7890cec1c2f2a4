//! The report model of mcp-assay and its renderers.

mod digest;
mod json;
mod model;
mod phrase;
mod terminal;
mod text;

pub use json::{ReadError, json, read};
pub use model::*;
pub use terminal::terminal;
pub use text::plain;
