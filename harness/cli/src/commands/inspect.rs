//! `inspect`.

use mcp_assay_reports::INSPECT;

use super::{
    Status, UsageError,
    targets::{Pace, Tested, each_target},
};
use crate::{auth, options::Options, runner};

pub fn inspect(flags: Options) -> Result<Status, UsageError> {
    // Only the flags name its report files, so that it does not replace those of a test run.
    let Options { json, junit, sarif, markdown, html, badge, .. } = flags.clone();
    let options = Options { json, junit, sarif, markdown, html, badge, ..flags.with_config()? };
    each_target(INSPECT, &options, Pace::SideBySide, async |supervisor, settings| {
        let server = supervisor.server(settings);
        let (mut report, _) = runner::describe(&server, &[INSPECT.to_owned()]).await;
        // Whoever is kept out still learns what signing in would take.
        if let Some(demands) = auth::demands(settings) {
            report.errors.iter_mut().for_each(|error| error.message += &format!("\nIt asks for {demands}."));
        }
        Ok(Tested::of(&server, report))
    })
}
