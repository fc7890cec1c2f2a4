//! Tests the target, or each server of a fleet, and puts out one report.

use std::{cell::Cell, collections::BTreeMap, rc::Rc};

use futures_util::{StreamExt, TryStreamExt, stream};
use mcp_assay_reports::{Report, TargetError, merge};

use super::{
    Status, UsageError, output,
    supervision::{Supervisor, supervise, usual_status},
};
use crate::{
    client::Server,
    fleet,
    options::Options,
    selection,
    settings::{DEFAULT_JOBS, Settings},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    SideBySide,
    /// For work that may write to what the servers share.
    InTurn,
}

pub struct Tested {
    pub report: Report,
    /// It may fare better with no other server beside it.
    pub may_need_room: bool,
}

impl Tested {
    pub fn of(server: &Server, report: Report) -> Self {
        Self { report, may_need_room: server.may_have_been_crowded_out() }
    }
}

/// A server of a fleet, with its place in the file.
type Member = (usize, Rc<Settings>);

pub fn each_target(
    command: &str,
    options: &Options,
    pace: Pace,
    test: impl AsyncFn(&Supervisor, &Rc<Settings>) -> Result<Tested, UsageError>,
) -> Result<Status, UsageError> {
    let Some(file) = &options.servers else {
        if options.shard.is_some() || !options.server.is_empty() {
            return Err(UsageError("--shard and --server choose among the servers of --servers FILE".to_owned()));
        }
        let settings = Rc::new(Settings::new(options.clone())?);
        let tested = supervise(usual_status, async |supervisor| test(supervisor, &settings).await)?;
        return tested.map_or_else(Ok, |tested| output::report(&tested?.report, options));
    };
    if options.names_one_server() || !options.header.is_empty() {
        return Err(UsageError("`servers` cannot go with `url`, `command`, `demo` or `header`".to_owned()));
    }
    selection::check(options)?;
    let (mut members, mut errors) = (Vec::new(), Vec::new());
    for (place, (target, own)) in fleet::read(file, options)?.into_iter().enumerate() {
        match own.and_then(|own| Settings::new(own).map_err(|error| error.0)) {
            Ok(settings) => members.push((place, Rc::new(settings))),
            Err(message) => errors.push(TargetError { target, message }),
        }
    }
    let at_once = if pace == Pace::InTurn { 1 } else { options.jobs.map_or(DEFAULT_JOBS, usize::from) };
    let tested = supervise(usual_status, async |supervisor| test_fleet(supervisor, &members, at_once, &test).await)?;
    let mut reports = match tested {
        Ok(reports) => reports?,
        Err(interrupted) => return Ok(interrupted),
    };
    let (command, tool_version) = (command.to_owned(), env!("CARGO_PKG_VERSION").to_owned());
    reports.push(Report { command, tool_version, errors, strict: options.strict, ..Report::default() });
    let mut report = merge(reports);
    fleet::shadowing::judge(&mut report, options, |target, rival| {
        let own = members.iter().find(|(_, settings)| settings.label() == target);
        own.map(|(_, settings)| settings.rerun_beside(rival)).unwrap_or_default()
    });
    output::report(&report, options)
}

/// The reports, in the members' order.
async fn test_fleet(
    supervisor: &Supervisor,
    members: &[Member],
    at_once: usize,
    test: &impl AsyncFn(&Supervisor, &Rc<Settings>) -> Result<Tested, UsageError>,
) -> Result<Vec<Report>, UsageError> {
    let begun = Cell::new(0);
    let test_in_turn = async |group: Vec<&Member>| {
        let mut reports = Vec::new();
        for (place, settings) in group {
            begun.set(begun.get() + 1);
            supervisor.mention(&format!("[{}/{}] {}", begun.get(), members.len(), settings.label()));
            reports.push((*place, test(supervisor, settings).await?));
        }
        Ok::<_, UsageError>(reports)
    };
    let groups = stream::iter(by_origin(members)).map(test_in_turn).buffer_unordered(at_once);
    let mut reports = BTreeMap::from_iter(groups.try_concat().await?);
    for (place, settings) in members.iter().filter(|_| at_once > 1 && members.len() > 1) {
        if reports[place].may_need_room {
            reports.insert(*place, test(supervisor, settings).await?);
        }
    }
    Ok(reports.into_values().map(|tested| tested.report).collect())
}

/// URLs of one origin share its rate cap and may share a process, so they form one group.
fn by_origin(members: &[Member]) -> Vec<Vec<&Member>> {
    let origin = |(_, settings): &Member| settings.url.as_ref().map(url::Url::origin);
    let mut groups: Vec<Vec<&Member>> = Vec::new();
    for member in members {
        match groups.iter_mut().find(|group| origin(member).is_some() && origin(group[0]) == origin(member)) {
            Some(group) => group.push(member),
            None => groups.push(vec![member]),
        }
    }
    groups
}
