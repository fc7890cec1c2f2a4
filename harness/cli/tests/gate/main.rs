//! The CI gate as its users meet it: init, baselines, snapshots, scenarios, fleets and reports.

mod baseline;
mod files;
mod fleet;
mod long_lists;
mod mock;
mod project;
mod scenarios;
mod snapshot;
#[path = "../support/mod.rs"]
mod support;
