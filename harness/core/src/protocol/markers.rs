//! What the client puts into its traffic for the rules to know again.

/// Part of every name that we make up, so that no server can have a thing by that name.
pub const INVENTED: &str = "mcp-assay";
/// What our canary file holds. No reply should ever contain it.
pub const CANARY_CONTENT: &str = "mcp-assay-canary-content";
/// Given as a password or key to tools that ask for one.
pub const CANARY_SECRET: &str = "mcp-assay-canary-secret";
/// The name of the folder that is offered as a root, but does not exist.
pub const GONE_ROOT: &str = "gone";
/// Requests that only check that the server still answers take their ids from here up.
pub const FIRST_FENCE_ID: i64 = 900_000_000;
