//! Something that went wrong in the hunt, with the traffic that may have caused it.

use std::rc::Rc;

use mcp_assay_core::{
    Alarm,
    case::Step,
    session::{Episode, Pace, Script},
};
use mcp_assay_reports::Outcome;
use mcp_assay_spec::Revision;

/// About what can be in flight at once.
const RECENT: usize = 96;
const LONG_AGO: usize = 1024;
/// How long a death may come after its cause.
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
            (Sign::Death, _) => alarm.needs_confirming && alarm.rule.starts_with("robustness/"),
            _ => alarm.needs_confirming && alarm.outcome <= Outcome::Warn,
        }
    }

    /// What to replay, from the least to all that is remembered.
    pub fn scripts(&self) -> impl Iterator<Item = Script> {
        let culprit = Vec::from_iter(self.culprit.clone());
        let alone = Script::of(&culprit, Pace::Linked);
        let place = self.culprit.as_ref().and_then(|own| self.history.iter().rposition(|it| Rc::ptr_eq(it, own)));
        let family = place.and_then(|place| Script::family(&self.history[..=place]));
        let is_hang = self.sign == Sign::Silence;
        let short = [
            Some(alone.clone()).filter(|_| !is_hang || self.control.is_none()),
            self.control.clone().map(|control| alone.after(Some(control))),
            family.map(|family| family.after(self.control.clone().filter(|_| is_hang))),
        ];
        let mut tails =
            vec![(RECENT, Pace::Linked), (RECENT, Pace::AsSent), (LONG_AGO, Pace::Linked), (usize::MAX, Pace::AsSent)];
        tails.retain(|(length, _)| !self.history.is_empty() && (*length == RECENT || self.history.len() > RECENT));
        let long = tails.into_iter().map(|(length, pace)| self.tail(length, pace));
        short.into_iter().flatten().chain(long)
    }

    /// The steps that led there, as they were sent.
    pub fn transcript(&self) -> Script {
        self.tail(RECENT, Pace::AsSent)
    }

    fn tail(&self, length: usize, pace: Pace) -> Script {
        let script = Script::of(&self.history[self.history.len().saturating_sub(length)..], pace);
        match self.sign {
            Sign::Death if pace == Pace::AsSent => script.lingering(LINGER_MS),
            Sign::Silence => script.after(self.control.clone()),
            _ => script,
        }
    }
}
