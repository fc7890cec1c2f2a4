//! Transports move bytes and report what happens. They send what they are told, malformed or not.

mod allowance;
mod http;
mod hub;
mod intake;
mod memory;
mod process;
mod stdio;
mod tap;
mod throttle;
mod tls;

pub use http::{Envelope, Http, USER_AGENT, builder, cause, fields, head_of};
pub use hub::Hub;
pub use intake::Limit;
pub use process::{Launch, Process};
pub use stdio::Stdio;
pub use tap::Tap;
pub use throttle::{Throttle, TooLong};
pub use tls::Certificate;
