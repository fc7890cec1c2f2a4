//! The judge of mcp-assay, free of I/O: [`Event`]s go into a [`Dispatcher`], which keeps a
//! [`ledger`] of the traffic and hands it to the [`rules`].

pub mod audit;
pub mod case;
mod dispatch;
pub mod event;
mod excerpt;
pub mod ledger;
mod lookup;
mod profile;
pub mod protocol;
pub mod recording;
pub mod rules;
mod secrets;
pub mod session;
mod tally;
pub mod wire;

pub use dispatch::{Alarm, Dispatcher};
pub use event::Event;
pub use excerpt::shorten;
pub use mcp_assay_schema::secret_names::is_secret_name;
pub use profile::profile;
pub use secrets::{MASK, Secrets};
