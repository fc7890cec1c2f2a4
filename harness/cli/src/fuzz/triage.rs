//! From a suspect to a finding: confirm it, save it, shrink it, confirm that, and save it again.

use std::time::Duration;

use mcp_assay_core::{
    Alarm,
    case::Step,
    rules::robustness::may_ask_for_more_time,
    session::{Script, Shrinker},
};
use mcp_assay_reports::Outcome;

use super::{
    Campaign,
    bench::{Bench, Shown},
    findings::Standing,
    suspect::{Sign, Suspect},
};
use crate::runner::lane::Unopened;

/// The timeout while shrinking a hang, unless replies take a good part of that. Only the full one confirms it.
const HASTY: Duration = Duration::from_millis(300);
/// More than a hang has to outlast its usual time by.
const FAR_BEYOND: u32 = 12;
/// Warnings and advice get this part of the time to shrink.
const MINOR_SHARE: u32 = 4;
/// No further script is tried after this many timeouts; for warnings and advice, after one.
const SEARCH_TIMEOUTS: u32 = 8;
/// After a used server has shown this often what a fresh one did not, every try gets a fresh one.
const MAX_MISLED: usize = 2;

pub async fn examine(campaign: &Campaign, suspect: Suspect) {
    let (server, findings) = (&campaign.server, &campaign.findings);
    // The bench starts its own, on the same port.
    server.stop().await;
    let mut trial = Trial { campaign, suspect: &suspect, bench: Bench::new(server, suspect.revision) };
    let outcome = trial.run().await;
    trial.bench.reset(server.settings.timeout).await;
    let Err(Unopened(why)) = outcome else { return };
    if server.settings.launch.is_some() {
        return server
            .note(suspect.revision, format!("a suspicion was not looked into, for want of a fresh server: {why}"));
    }
    // Between us and a remote server there is a network, which may be what failed.
    if server.settings.is_local() && server.failure.get().is_none() && suspect.sign != Sign::Breach {
        findings.record_unrepeated(&suspect, server.transport.get(), Standing::Fatal);
    }
    let _ = server.failure.set(format!("the server went away, and it is not ours to restart: {why}"));
}

struct Trial<'a> {
    campaign: &'a Campaign,
    suspect: &'a Suspect,
    bench: Bench<'a>,
}

impl Trial<'_> {
    async fn run(&mut self) -> Result<(), Unopened> {
        let (suspect, findings, server) = (self.suspect, &self.campaign.findings, &self.campaign.server);
        let (timeout, transport) = (server.settings.timeout, server.transport.get());
        if server.failure.get().is_some() && server.settings.launch.is_none() {
            return Ok(());
        }
        let Some(shown) = self.reproduce(timeout).await? else {
            findings.record_unrepeated(suspect, transport, Standing::Flaky);
            return Ok(());
        };
        if !findings.record(suspect, transport, &shown) {
            return Ok(());
        }
        let is_same = |it: &Alarm| it.cause() == shown.alarm.cause() && it.outcome <= shown.alarm.outcome;
        // What is blamed for a death depends on what else was in flight.
        let is_alike = |it: &Alarm| is_same(it) || (shown.alarm.needs_confirming && it.rule == shown.alarm.rule);
        let waits = shown.alarm.needs_confirming && suspect.sign != Sign::Death;
        let quick = if waits { HASTY.max(shown.usual * FAR_BEYOND).min(timeout) } else { timeout };
        let Some(smaller) = self.shrink(&shown, quick, is_alike).await? else { return Ok(()) };
        // A warning that has lost no step is not worth another process.
        let is_sure = shown.alarm.outcome != Outcome::Fail && !waits && smaller.script.0.len() == shown.script.0.len();
        let confirmed = if is_sure { Some(smaller) } else { self.fresh(&smaller.script, timeout, is_alike).await? };
        confirmed.inspect(|confirmed| findings.replace(suspect, transport, &shown, confirmed));
        Ok(())
    }

    async fn fresh(
        &mut self,
        script: &Script,
        timeout: Duration,
        wanted: impl Fn(&Alarm) -> bool,
    ) -> Result<Option<Shown>, Unopened> {
        self.bench.reset(timeout).await;
        self.bench.play(script, true, wanted).await
    }

    /// Finds the shortest of the suspect's scripts that shows it, and then the request that did it.
    async fn reproduce(&mut self, timeout: Duration) -> Result<Option<Shown>, Unopened> {
        let (suspect, hub) = (self.suspect, &self.campaign.server.hub);
        let is_minor =
            suspect.sign == Sign::Breach && suspect.alarm.as_ref().is_some_and(|it| it.outcome != Outcome::Fail);
        let deadline = hub.now() + if is_minor { timeout } else { timeout * SEARCH_TIMEOUTS };
        for (_, script) in suspect.scripts().enumerate().take_while(|(tried, _)| *tried < 2 || hub.now() < deadline) {
            let shown = self.fresh(&script, timeout, |it| suspect.is_shown_by(it)).await?;
            if shown.is_none() && suspect.sign == Sign::Silence && self.bench.unanswered.is_some() {
                let Some(compared) = self.beside_a_quick_call(script).await? else { return Ok(None) };
                return self.fresh(&compared, timeout, |it| suspect.is_shown_by(it)).await;
            }
            let Some(shown) = shown else { continue };
            // Each try at a hang costs a timeout, and shrinking has a shorter one.
            let is_worth_narrowing = script.0.len() > 2 && suspect.sign != Sign::Silence;
            for narrower in shown.culprit.iter().filter(|_| is_worth_narrowing).flat_map(|it| script.narrowed_to(it)) {
                if let Some(shown) = self.fresh(&narrower, timeout, |it| suspect.is_shown_by(it)).await? {
                    return Ok(Some(shown));
                }
            }
            return Ok(Some(shown));
        }
        Ok(None)
    }

    /// A call that went unanswered is no hang while it could have asked for more work than those
    /// that were answered. This shrinks it until one that asks for about as much is answered at once.
    async fn beside_a_quick_call(&mut self, script: Script) -> Result<Option<Script>, Unopened> {
        let hub = &self.campaign.server.hub;
        let (deadline, mut shrinker) = (hub.now() + self.campaign.terms.shrink_time, Shrinker::new(script));
        let (mut slow, mut answered) = (self.bench.unanswered.take().unwrap_or_default(), Vec::<Step>::new());
        self.bench.reset(HASTY.min(self.campaign.server.settings.timeout)).await;
        while hub.now() < deadline {
            let Some(script) = shrinker.propose(hub.ledger().catalog(self.suspect.revision)) else { break };
            self.bench.play(&script, false, |_| false).await?;
            match self.bench.unanswered.take() {
                Some(params) => {
                    slow = params;
                    shrinker.accept(script);
                }
                None => answered.extend(script.last_call().map(|(_, step)| step.clone())),
            }
            let asks_as_much = |step: &&Step| {
                let quick = step.params.as_ref().filter(|params| params["name"] == slow["name"]);
                quick.is_some_and(|quick| !may_ask_for_more_time(&quick["arguments"], &slow["arguments"]))
            };
            if let Some(quick) = answered.iter().find(asks_as_much) {
                return Ok(Some(shrinker.best().clone().before_last_call(quick.clone())));
            }
        }
        Ok(None)
    }

    /// Most tries fail to show it, and need no new process. One that shows it on a used server is
    /// tried again on a fresh one, unless it has too few steps to owe anything to state.
    async fn shrink(
        &mut self,
        shown: &Shown,
        timeout: Duration,
        wanted: impl Fn(&Alarm) -> bool,
    ) -> Result<Option<Shown>, Unopened> {
        let (hub, time) = (&self.campaign.server.hub, self.campaign.terms.shrink_time);
        let is_failure = shown.alarm.outcome == Outcome::Fail;
        let deadline = hub.now() + if is_failure { time } else { time / MINOR_SHARE };
        let (mut shrinker, mut smallest, mut misled) = (Shrinker::new(shown.script.clone()), None, 0);
        let is_lone = |script: &Script| script.0.len() <= if is_failure { 1 } else { 2 };
        let mut is_spoilt = timeout < self.campaign.server.settings.timeout || !is_lone(&shown.script);
        while hub.now() < deadline {
            let Some(script) = shrinker.propose(hub.ledger().catalog(self.suspect.revision)) else { break };
            if is_spoilt || misled >= MAX_MISLED {
                self.bench.reset(timeout).await;
            }
            let is_trusted = self.bench.is_fresh() || is_lone(shrinker.best());
            let mut still = self.bench.play(&script, shown.needs_closing, &wanted).await?;
            if still.is_some() && !is_trusted {
                still = self.fresh(&script, timeout, &wanted).await?;
                misled += usize::from(still.is_none());
            }
            is_spoilt = still.is_some() && !is_lone(&script);
            if still.is_some() {
                shrinker.accept(script);
                smallest = still;
            }
        }
        Ok(smallest)
    }
}
