//! `check`.

use super::{
    Status, UsageError,
    targets::{Pace, Tested, each_target},
};
use crate::{
    baseline::Baseline,
    options::Options,
    runner::{self, Plan},
};

pub fn check(options: Options) -> Result<Status, UsageError> {
    let options = options.with_config()?;
    // A mistake in it is better found before the run.
    Baseline::load(&options)?;
    each_target("check", &options, Pace::SideBySide, async |supervisor, settings| {
        let server = supervisor.server(settings);
        let (report, _) = runner::run(&server, &Plan::Suite, &["check".to_owned()]).await;
        Ok(Tested::of(&server, report))
    })
}
