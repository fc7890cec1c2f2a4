//! Runs cases against a server and makes the report.

mod audit;
mod cases;
mod expect;
pub mod explore;
pub mod lane;
pub mod negotiate;
mod pager;
pub mod play;
mod probes;
mod profile;
mod retry;
mod sets;
pub mod suite;
mod surface;
mod survey;
mod tasks;
mod template;

use std::rc::Rc;

pub use expect::Reply;
use futures_util::{StreamExt, stream};
use mcp_assay_core::case::Case;
use mcp_assay_reports::{Offer, Report, RuleResult, Run, TargetError, ToolLeftAlone};
use mcp_assay_spec::Revision;
pub use surface::{Offered, describe, surface};

use self::{
    negotiate::{Agreement, Offers, Reception},
    play::Played,
};
use crate::{
    client::{Client, Server, tool_refusal},
    transport::Limit,
};

const OVERFULL: &str = "the lists went past our limit on time or memory, so some items were not judged";

pub enum Plan {
    /// Explore the server, and run the built-in cases.
    Suite,
    /// Run a user's cases.
    Cases(Vec<Rc<Case>>),
}

/// Tests the server, and also gives the replies that have snapshots. `subcommand` is how a rerun command starts.
pub async fn run(server: &Rc<Server>, plan: &Plan, subcommand: &[String]) -> (Report, Vec<Reply>) {
    let cases =
        std::cell::LazyCell::new(|| mcp_assay_core::case::built_in().into_iter().map(Rc::new).collect::<Vec<_>>());
    let (tested, offers) = at_each_revision(server, async |revision, client| match plan {
        _ if audit::is_locked_out(server) => {
            audit::from_outside(server, revision).await;
            Played::default()
        }
        Plan::Suite => {
            suite::run_suite(server, revision, client, &cases).await;
            Played::default()
        }
        Plan::Cases(own) => cases::run(server, revision, client, own).await,
    })
    .await;
    let (tested, replies): (_, Vec<_>) =
        tested.into_iter().map(|(revision, it)| ((revision, it.results), it.replies)).unzip();
    (report(server, tested, offers, plan, subcommand), replies.into_iter().flatten().collect())
}

/// Starts the server, does the work at each revision that it agrees to, and stops it. Newest first.
async fn at_each_revision<T>(
    server: &Rc<Server>,
    work: impl AsyncFn(Revision, Option<Rc<Client>>) -> T,
) -> (Vec<(Revision, T)>, Offers) {
    let (agreements, offers) = match negotiate::negotiate(server).await.map_err(|problem| server.failure.set(problem)) {
        Ok(agreed) => agreed,
        Err(_) => (audit::without_a_handshake(server).await, Offers::new()),
    };
    let jobs = if server.quirks.one_at_a_time.get() || !server.settings.is_local() { 1 } else { server.settings.jobs };
    let test = async |Agreement { revision, client }| (revision, work(revision, client).await);
    let mut tested: Vec<_> = stream::iter(agreements).map(test).buffer_unordered(jobs).collect().await;
    tested.sort_by_key(|(revision, _)| std::cmp::Reverse(*revision));
    server.stop().await;
    (tested, offers)
}

pub fn report(
    server: &Server,
    tested: Vec<(Revision, Vec<RuleResult>)>,
    offers: Offers,
    plan: &Plan,
    subcommand: &[String],
) -> Report {
    let settings = &server.settings;
    let target = settings.label();
    let mask = |text: &str| settings.secrets.mask(text).into_owned();
    for (offered, reception) in &offers {
        if let (Reception::Unreached(why), Some((revision, _))) = (reception, tested.first()) {
            server.note(*revision, format!("{offered} was not tested, since its offer did not get through: {why}"));
        }
    }
    let offer = |(revision, reception): (Revision, Reception)| Offer {
        target: target.clone(),
        revision: revision.to_string(),
        accepted: reception == Reception::Accepted,
        unreached: matches!(reception, Reception::Unreached(_)),
        detail: match reception {
            Reception::Accepted => String::new(),
            Reception::Refused(why) | Reception::Unreached(why) => mask(&why),
        },
    };
    let failure = server.failure.get().map(|message| TargetError { target: target.clone(), message: mask(message) });
    let mut report = Report {
        format: mcp_assay_reports::FORMAT,
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        command: subcommand[0].clone(),
        strict: settings.options.strict,
        duration_ms: server.hub.elapsed().as_millis().try_into().unwrap_or(u64::MAX),
        revisions: offers.into_iter().map(offer).collect(),
        profiles: Vec::from_iter(tested.first().and_then(|(revision, _)| profile::of(server, *revision))),
        runs: tested.into_iter().map(|(revision, extra)| summarize(server, revision, extra, plan)).collect(),
        errors: Vec::from_iter(failure),
        ..Report::default()
    };
    settings.add_reruns(&mut report, subcommand);
    report
}

/// Says which of our own limits were crossed, and so what went untested.
fn note_limits(server: &Server, revision: Revision) {
    let (ledger, allowance) = (server.hub.ledger(), &server.hub.allowance);
    let connections = || ledger.connections().filter(|it| it.revision == revision);
    let is_for_time = |connection| server.hub.dismissals.borrow().get(&connection) == Some(&Limit::Allowance);
    for why in connections().filter(|it| !is_for_time(it.id)).filter_map(|it| it.dismissal()) {
        server.cut_short(revision, format!("{why}, so we ended that connection"));
    }
    if connections().any(|it| it.frame_dropped.is_some()) {
        server.cut_short(revision, format!("{}, so it was not judged", Limit::MessageSize));
    }
    if ledger.catalog(revision).is_overfull {
        server.cut_short(revision, OVERFULL);
    }
    ledger.catalog(revision).unusable_schemas().into_iter().for_each(|note| server.note(revision, note));
    if allowance.is_spent() {
        server.cut_short(revision, format!("{}, so some cases did not run", Limit::Allowance));
    } else if allowance.is_low() {
        server.cut_short(revision, "the time lost to the server came near our limit (--max-stall), so later waits were short, and silence was not judged");
    }
}

fn summarize(server: &Server, revision: Revision, extra: Vec<RuleResult>, plan: &Plan) -> Run {
    let (settings, transport) = (&server.settings, server.transport.get());
    let mask = |text: &str| mcp_assay_core::shorten(&settings.secrets.mask(text), 200);
    let mut results = server.hub.dispatcher().results(revision, transport);
    results.extend(extra);
    note_limits(server, revision);
    let ledger = server.hub.ledger();
    let catalog = ledger.catalog(revision);
    let activity = std::mem::take(&mut server.activity.borrow_mut()[revision as usize]);
    let left_alone = |name: &String| {
        let reason =
            tool_refusal(&settings.options, &ledger, revision, name).filter(|_| matches!(plan, Plan::Suite))?;
        (!activity.tools_called.contains(name)).then(|| ToolLeftAlone { name: mask(name), reason: reason.to_owned() })
    };
    let mut tools_left_alone: Vec<_> = catalog.tools.keys().filter_map(left_alone).collect();
    tools_left_alone.sort_by(|a, b| a.name.cmp(&b.name));
    Run {
        target: settings.label(),
        server_name: mask(catalog.server_info["name"].as_str().unwrap_or_default()),
        server_version: mask(catalog.server_info["version"].as_str().unwrap_or_default()),
        revision: revision.to_string(),
        transport: transport.as_str().to_owned(),
        messages_sent: activity.sent,
        tools_called: activity.tools_called.iter().map(|name| mask(name)).collect(),
        tools_left_alone,
        notes: activity.notes.into_iter().collect(),
        cut_short: activity.is_cut_short,
        sampled: activity.sampled.into_iter().map(str::to_owned).collect(),
        replayed: Vec::new(),
        results,
    }
}
