//! Recordings of the traffic between a real client and a server: a [`Recorder`] turns bytes into
//! [`Entry`]s, and a [`Replay`] feeds those to a dispatcher.

mod client;
mod doubt;
mod entry;
mod masking;
mod recorder;
mod replay;
mod routing;
mod scenario;

pub use client::CLIENT_RULE;
pub use entry::{Entry, FORMAT, Logged, PREFIX};
pub use recorder::{Recorder, Seen};
pub use replay::{Judged, Replay};
pub use scenario::Scenario;
