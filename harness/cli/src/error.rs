//! The error that ends a command with the status for wrong usage.

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);
