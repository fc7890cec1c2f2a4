//! The report model of mcp-assay and its renderers.

mod model;

pub use model::*;
