//! JSON Schema for mcp-assay: message shapes, servers' own schemas and generated arguments.

mod extent;
mod generate;
pub mod shapes;
mod user;
mod violation;

pub use generate::{Broken, Hints, guess_text, simpler};
pub use user::{Dialect, UserSchema, Verdict, check_schema};
pub use violation::Violation;
