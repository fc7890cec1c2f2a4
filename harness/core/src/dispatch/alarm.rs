//! Findings as they happen, for a fuzzer that has to know which input drew each.

use std::collections::HashSet;

use mcp_assay_reports::{Finding, Outcome};

use super::Dispatcher;
use crate::{
    event::{ConnectionId, SendId},
    ledger::{Exchange, Fate},
    rules::{Breach, Rule, Scene},
    shorten,
    tally::MAX_PHRASE,
};

const MAX_DISTINCT: usize = 2000;

#[derive(Clone, Debug)]
pub struct Alarm {
    pub rule: &'static str,
    pub subject: String,
    pub outcome: Outcome,
    pub finding: Finding,
    pub connection: ConnectionId,
    pub send: Option<SendId>,
    /// Something did not come, which may be an accident. The others have their bytes to show.
    pub needs_confirming: bool,
    /// No reply was paired with its request, which among many in flight may be our mistake.
    pub is_silence: bool,
}

impl Alarm {
    /// The same for alarms of one cause. URIs are generated, so they tell no causes apart.
    pub fn cause(&self) -> (&'static str, &str) {
        cause(self.rule, &self.subject)
    }

    pub fn has_cause(&self, rule: &str, subject: &str) -> bool {
        self.cause() == cause(rule, subject)
    }
}

fn cause<'r, 's>(rule: &'r str, subject: &'s str) -> (&'r str, &'s str) {
    let of_resource = || subject.split_once(':').filter(|_| subject.starts_with("resource "));
    (rule, of_resource().map_or(subject, |(up_to_scheme, _)| up_to_scheme))
}

#[derive(Default)]
pub struct Watch {
    raised: HashSet<(&'static str, String, Outcome)>,
    alarms: Vec<Alarm>,
}

impl Watch {
    pub fn raise(
        &mut self,
        rule: &'static Rule,
        (subject, outcome): (&str, Outcome),
        breach: &Breach,
        (scene, exchange): (&Scene, Option<&Exchange>),
        finding: impl FnOnce() -> Finding,
    ) {
        let key = (rule.id, cause(rule.id, subject).1.to_owned(), outcome);
        if self.raised.len() < MAX_DISTINCT && self.raised.insert(key) {
            self.alarms.push(Alarm {
                rule: rule.id,
                subject: shorten(subject, MAX_PHRASE),
                outcome,
                finding: Finding { spec: rule.spec_link(scene.revision), count: 1, ..finding() },
                connection: scene.connection.id,
                send: exchange.map(|it| it.id),
                needs_confirming: breach.needs_confirming,
                is_silence: exchange.is_some_and(|it| it.fate == Some(Fate::Silent)),
            });
        }
    }
}

impl Dispatcher {
    /// From here on, the first breach of each cause raises an alarm, whatever was raised before.
    pub fn watch(&mut self) {
        self.judge.watch = Some(Watch::default());
    }

    /// For alarms that were not followed up, which would otherwise hide their causes for good.
    pub fn watch_again_for(&mut self, alarms: &[Alarm]) {
        let Some(watch) = &mut self.judge.watch else { return };
        for alarm in alarms {
            watch.raised.remove(&(alarm.rule, alarm.cause().1.to_owned(), alarm.outcome));
        }
    }

    pub fn shorten_memory(&mut self) {
        self.ledger.is_short = true;
    }

    /// How many rules have been exercised so far.
    pub fn rules_reached(&self) -> usize {
        self.judge.rules_reached()
    }

    pub fn take_alarms(&mut self, wanted: impl Fn(&Alarm) -> bool) -> Vec<Alarm> {
        self.judge
            .watch
            .iter_mut()
            .flat_map(|watch| watch.alarms.extract_if(.., |it| wanted(it)).collect::<Vec<_>>())
            .collect()
    }
}
