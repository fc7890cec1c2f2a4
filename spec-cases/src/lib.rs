//! The MCP revisions, message shapes and built-in cases of mcp-assay.

mod revision;

pub use revision::{Revision, UnknownRevision};

pub const MESSAGE_SHAPES: &str = include_str!("../schemas/messages.yaml");
