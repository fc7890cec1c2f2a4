//! The MCP revisions, message shapes and built-in cases of mcp-assay.

mod revision;

pub use revision::{Revision, UnknownRevision};

pub const MESSAGE_SHAPES: &str = include_str!("../schemas/messages.yaml");

/// The requirements that no rule judges, each with the reason, as tab-separated values.
pub const UNRULED_REQUIREMENTS: &str = include_str!("../unruled-requirements.tsv");

static CASES: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/cases");

/// The built-in case files, as names and YAML texts, in the order of their names.
pub fn case_files() -> impl Iterator<Item = (&'static str, &'static str)> {
    CASES.files().filter_map(|file| Some((file.path().to_str()?, file.contents_utf8()?)))
}
