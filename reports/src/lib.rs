//! The report model of mcp-assay and its renderers.
//!
//! A renderer takes a [`Report`] and returns text; none does I/O. `docs/reports.md` describes each
//! format.

mod annotations;
mod badge;
mod compare;
mod digest;
mod hosts;
mod html;
mod json;
mod junit;
mod markdown;
mod merge;
mod model;
mod phrase;
mod sarif;
#[cfg(test)]
mod schema;
mod terminal;
mod text;

pub use annotations::annotations;
pub use badge::badge;
pub use compare::{Comparison, compare};
pub use hosts::{HOSTS, HostReport, host_reports};
pub use html::html;
pub use json::{ReadError, json, printable_json, read};
pub use junit::junit;
pub use markdown::markdown;
pub use merge::merge;
pub use model::*;
pub use phrase::list;
pub use sarif::sarif;
pub use terminal::terminal;
pub use text::{is_unsafe, plain};
