//! `inspect`.

use mcp_assay_reports::INSPECT;

use super::{
    Status, UsageError,
    test::{each_target, supervised},
};
use crate::{options::Options, runner};

pub fn inspect(flags: Options) -> Result<Status, UsageError> {
    // The files that the config names are for the reports of `check`.
    let Options { json, junit, sarif, markdown, html, badge, .. } = flags.clone();
    let options = Options { json, junit, sarif, markdown, html, badge, ..flags.with_config()? };
    each_target(INSPECT, &options, |settings| {
        supervised(settings, async |server| runner::describe(server, &[INSPECT.to_owned()]).await.0)
    })
}
