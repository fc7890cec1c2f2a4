//! JSON Schema for mcp-assay: message shapes, servers' own schemas and generated arguments.

mod extent;
mod generate;
mod pointer;
pub mod secret_names;
pub mod shapes;
mod subschemas;
mod user;
mod value_type;
mod violation;

pub use generate::{Broken, Hints, Values, guess_text, simpler};
pub use pointer::{pointer_key, pointer_set, pointer_step};
pub use subschemas::{Place, subschemas};
pub use user::{Dialect, NEWER_THAN_DRAFT_7, UserSchema, Verdict, check_schema};
pub use value_type::type_of;
pub use violation::Violation;
