//! Something that went wrong in the hunt, with the traffic that may have caused it.

use std::rc::Rc;

use mcp_assay_core::{
    Alarm,
    case::{Session, Step},
    session::{Company, Episode, Pace, Script},
};
use mcp_assay_reports::Outcome;
use mcp_assay_spec::Revision;

/// How far back from a culprit its cause is first looked for.
const RECENT: usize = 96;
const LONG_AGO: usize = 1024;
const WHILE_WAITING: usize = 300;
/// How many earlier episodes of one kind are replayed with a culprit.
const KIN: usize = 12;
/// How long an effect may come after its cause.
const LINGER_MS: u64 = 400;

pub struct Suspect {
    pub revision: Revision,
    pub sign: Sign,
    /// The rule's own account of it, where a rule has spoken.
    pub alarm: Option<Alarm>,
    /// What it is about, until a rule says better.
    pub label: Rc<str>,
    pub culprit: Option<Rc<Episode>>,
    /// A call of the same tool that succeeds. Some rules need one to compare with.
    pub control: Option<Step>,
    /// The latest episodes, oldest first.
    pub history: Vec<Rc<Episode>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    /// A rule was broken.
    Breach,
    /// The server ended.
    Death,
    /// One request, or all of them, went unanswered for longer than usual.
    Silence,
}

impl Suspect {
    /// Whether an alarm on the bench is this one again.
    pub fn is_shown_by(&self, alarm: &Alarm) -> bool {
        match (self.sign, &self.alarm) {
            (Sign::Breach, Some(seen)) => alarm.cause() == seen.cause() && alarm.outcome <= seen.outcome,
            (Sign::Death, _) => ["robustness/no-crash", "robustness/keeps-serving"].contains(&alarm.rule),
            _ => alarm.needs_confirming && alarm.outcome <= Outcome::Warn,
        }
    }

    /// What to replay, from the least to all that is remembered.
    pub fn scripts(&self) -> impl Iterator<Item = Script> {
        let mut tails = vec![(RECENT, Pace::Linked), (RECENT, Pace::AsSent)];
        if self.history.len() > RECENT {
            tails.extend([(LONG_AGO, Pace::Linked), (usize::MAX, Pace::AsSent)]);
        }
        let long = tails.into_iter().filter(|_| !self.history.is_empty()).map(|(length, pace)| self.tail(length, pace));
        // What came before any input shows again as the bench opens its connection.
        let nothing = self.history.is_empty().then(Script::default);
        self.culprit.iter().flat_map(|culprit| self.around(culprit)).chain(long).chain(nothing)
    }

    /// The culprit alone, and then with each kind of episode that may have prepared the ground.
    fn around(&self, culprit: &Rc<Episode>) -> Vec<Script> {
        let place = self.place_of(culprit);
        let earlier = &self.history[..place.unwrap_or(0)];
        let after = |mut episodes: Vec<Rc<Episode>>, pace| {
            episodes.push(culprit.clone());
            self.staged(Script::of(&episodes, pace), pace)
        };
        let latest = |count: usize, fits: &dyn Fn(&Episode) -> bool| {
            let all: Vec<_> = earlier.iter().filter(|it| fits(it)).cloned().collect();
            Some(all[all.len().saturating_sub(count)..].to_vec()).filter(|kin| !kin.is_empty())
        };
        let ancestors = Some(culprit.ancestors()).filter(|all| !all.is_empty());
        let namesakes = latest(KIN, &|it| it.label == culprit.label);
        let waiting = earlier.iter().rfind(|it| it.company == Company::Waiting);
        let alone = after(Vec::new(), Pace::Linked);
        let compared =
            self.control.clone().filter(|_| self.sign == Sign::Breach).map(|it| alone.clone().after(Some(it)));
        let scripts = [
            Some(alone),
            compared,
            ancestors.clone().map(|all| after(all, Pace::Linked)),
            Some(after(ancestors.unwrap_or_default(), Pace::AsSent)),
            place.and_then(|place| Script::family(&self.history[..=place])).map(|it| self.staged(it, Pace::Linked)),
            // Its own steps went out among the others, so one of those is taken for the culprit.
            waiting.map(|it| self.staged(Script::of(std::slice::from_ref(it), Pace::AsSent), Pace::AsSent)),
            latest(2, &|it| it.session != Session::Main).map(|visits| after(visits, Pace::Linked)),
            namesakes.clone().map(|all| after(all, Pace::Linked)),
            namesakes.map(|all| after(all, Pace::AsSent)),
            latest(KIN, &Episode::is_lengthy).map(|lengthy| after(lengthy, Pace::AsSent)),
        ];
        scripts.into_iter().flatten().collect()
    }

    /// Lets go of what lies far before the culprit. Many may wait for their trials, each with a history of its own.
    pub fn waiting(mut self) -> Self {
        self.history = self.history.split_off(self.end().saturating_sub(WHILE_WAITING));
        self
    }

    /// How many episodes there are up to and with the culprit.
    fn end(&self) -> usize {
        self.culprit.as_ref().and_then(|it| self.place_of(it)).map_or(self.history.len(), |it| it + 1)
    }

    fn place_of(&self, episode: &Rc<Episode>) -> Option<usize> {
        self.history.iter().rposition(|it| Rc::ptr_eq(it, episode))
    }

    /// The steps that led there, as they were sent.
    pub fn transcript(&self) -> Script {
        self.tail(RECENT, Pace::AsSent)
    }

    fn tail(&self, length: usize, pace: Pace) -> Script {
        self.staged(Script::of(&self.history[self.end().saturating_sub(length)..], pace), pace)
    }

    /// A hang needs a call to compare with, and anything else may come a while after its cause.
    fn staged(&self, script: Script, pace: Pace) -> Script {
        match (self.sign, pace) {
            (Sign::Silence, _) => script.after(self.control.clone()),
            (_, Pace::AsSent) => script.lingering(LINGER_MS),
            (_, Pace::Linked) => script,
        }
    }
}
