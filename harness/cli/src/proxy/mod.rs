//! Passes traffic between a real client and a server unchanged, and writes it down.

pub mod http;
mod inflate;
mod journal;
pub mod stdio;

pub use journal::{Journal, JournalWriter};
