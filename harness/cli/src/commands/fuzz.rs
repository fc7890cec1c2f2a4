//! `fuzz`.

use std::{num::NonZeroU64, path::PathBuf, rc::Rc, time::Duration};

use super::{Status, UsageError, output, supervision::supervised_with};
use crate::{
    baseline::Baseline,
    fuzz::{Campaign, Terms},
    options::{Options, Time},
    settings::Settings,
};

const DEFAULT_TIME: Duration = Duration::from_secs(10);
const DEFAULT_SHRINK_TIME: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(next_help_heading = "Fuzzing")]
pub struct Arguments {
    /// Makes the random choices; the report names the one that was used [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How long to send new inputs [default: 10s, or no limit with --iterations]
    #[arg(long, value_name = "TIME")]
    time: Option<Time>,
    /// Stop after this many inputs. With `--jobs 1`, the same seed then gives the same inputs
    #[arg(long, value_name = "N")]
    iterations: Option<NonZeroU64>,
    /// How long to shrink one finding [default: 10s]
    #[arg(long, value_name = "TIME")]
    shrink_time: Option<Time>,
    /// The folder for the findings: a YAML case and a shell script for each
    #[arg(long, value_name = "DIR", default_value = "fuzz-findings")]
    out: PathBuf,
    #[command(flatten, next_help_heading = None)]
    options: Options,
}

pub fn fuzz(arguments: Arguments) -> Result<Status, UsageError> {
    let settings = Rc::new(Settings::new(arguments.options.with_config()?)?);
    Baseline::load(&settings.options)?;
    if !settings.may_disrupt() {
        let risk = "the URL is not loopback, and fuzzing can take a server down for all of its clients";
        return Err(UsageError(format!("{risk}; if it is yours to break, pass --disruptive")));
    }
    if let Some(file) = arguments.out.ancestors().find(|it| it.exists()).filter(|it| !it.is_dir()) {
        return Err(UsageError(format!("--out {}: {} is not a folder", arguments.out.display(), file.display())));
    }
    let shard_offset = settings.options.shard.map_or(0, |shard| u64::from(shard.index - 1));
    let terms = Terms {
        seed: arguments.seed.unwrap_or_else(|| fastrand::u64(..1_000_000_000)).wrapping_add(shard_offset),
        time: arguments.time.map(|it| it.0).or(arguments.iterations.is_none().then_some(DEFAULT_TIME)),
        iterations: arguments.iterations.map(u64::from),
        shrink_time: arguments.shrink_time.map_or(DEFAULT_SHRINK_TIME, |it| it.0),
        out: arguments.out,
    };
    // It outlives the work, so that an interrupted run still has its report.
    let campaign = std::cell::OnceCell::<Rc<Campaign>>::new();
    let status = |_: &_| campaign.get().map(|campaign| campaign.status()).unwrap_or_default();
    let ended = supervised_with(&settings, status, async |server| {
        campaign.get_or_init(|| Campaign::new(server, terms)).run().await
    })?;
    let status = campaign.get().map(|campaign| output::report(&campaign.report(), &settings.options)).transpose()?;
    Ok(ended.err().or(status).unwrap_or(Status::CouldNotTest))
}
