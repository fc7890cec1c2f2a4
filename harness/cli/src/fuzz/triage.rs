//! From a suspect to a finding: confirm it, save it, shrink it, confirm that, and save it again.

use std::time::Duration;

use mcp_assay_core::{
    Alarm,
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
const FAR_BEYOND: u32 = 30;
/// Warnings and advice get this part of the time to shrink.
const MINOR_SHARE: u32 = 4;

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
        if let Some(smaller) = self.shrink(&shown, quick, is_alike).await?
            && let Some(confirmed) = self.fresh(&smaller, timeout, is_alike).await?
        {
            findings.replace(suspect, transport, &shown, &confirmed);
        }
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
        let suspect = self.suspect;
        for script in suspect.scripts() {
            let Some(shown) = self.fresh(&script, timeout, |it| suspect.is_shown_by(it)).await? else { continue };
            let is_long = script.0.len() > 2;
            for narrower in shown.culprit.iter().filter(|_| is_long).flat_map(|params| script.narrowed_to(params)) {
                if let Some(shown) = self.fresh(&narrower, timeout, |it| suspect.is_shown_by(it)).await? {
                    return Ok(Some(shown));
                }
            }
            return Ok(Some(shown));
        }
        Ok(None)
    }

    async fn shrink(
        &mut self,
        shown: &Shown,
        timeout: Duration,
        wanted: impl Fn(&Alarm) -> bool,
    ) -> Result<Option<Script>, Unopened> {
        let (hub, time) = (&self.campaign.server.hub, self.campaign.terms.shrink_time);
        let deadline = hub.now() + if shown.alarm.outcome == Outcome::Fail { time } else { time / MINOR_SHARE };
        let (mut shrinker, mut has_shrunk) = (Shrinker::new(shown.script.clone()), false);
        if timeout < self.campaign.server.settings.timeout {
            self.bench.reset(timeout).await;
        }
        while hub.now() < deadline {
            let Some(script) = shrinker.propose(hub.ledger().catalog(self.suspect.revision)) else { break };
            // What one step does alone owes nothing to state, so it needs no new process.
            let is_lone = shrinker.best().0.len() <= if shown.alarm.outcome == Outcome::Fail { 1 } else { 2 };
            let still = match is_lone {
                true => self.bench.play(&script, false, &wanted).await?,
                false => self.fresh(&script, timeout, &wanted).await?,
            };
            if still.is_some() {
                shrinker.accept(script);
                has_shrunk = true;
            }
        }
        Ok(has_shrunk.then(|| shrinker.best().clone()))
    }
}
