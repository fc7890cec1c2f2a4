//! Decides what to send next.

use std::{collections::HashMap, rc::Rc, time::Duration};

use mcp_assay_schema::Hints;
use serde_json::{Value, json};

use super::{
    Company, Dice, Episode, Offer, envelopes,
    lead::{self, Lead},
    schedule::Schedule,
    sequences,
    stage::{Play, Stage, request},
    target::Kind,
};
use crate::{
    case::{Session, Step},
    ledger::{self, Exchange},
};

/// How the time is shared between single calls, calls that use earlier results, and all else.
const CALL_SHARE: f64 = 0.5;
const FOLLOW_SHARE: f64 = 0.15;
const PLAY_SHARE: f64 = 0.35;
/// Sequences and damaged messages wait a lot and are soon exhausted, so their share falls: by
/// this factor, over this many calls.
const PLAY_DECAY: (f64, f64) = (5.0, 40_000.0);

/// What an episode is taken to cost until it is measured, or where measuring would spoil a repeat.
const CALL_COST: Duration = Duration::from_micros(40);
const STEP_COST: Duration = Duration::from_micros(150);
const SLOW_COST: Duration = Duration::from_millis(2);
const SESSION_COST: Duration = Duration::from_millis(2);

/// A first call that takes this long marks its target as slow.
const SLOW: Duration = Duration::from_millis(40);
const FIRST_CALL_PATIENCE_MS: u64 = 100;
const MAX_KEPT_BYTES: usize = 2000;
const MAX_LEAD_BYTES: usize = 32 << 10;
const MAX_CHAIN: usize = 5;
/// A target's lead is replaced after this many of its replies.
const LEAD_EVERY: usize = 8;
const FOLLOW_UPS: &str = "values from earlier results";

pub struct Generator {
    stage: Stage,
    schedule: Schedule,
    /// By method and name.
    by_name: HashMap<&'static str, HashMap<String, usize>>,
    /// How many targets have had their first call.
    introduced: usize,
    is_second_try: bool,
    /// The first calls are over.
    has_begun: bool,
    /// Which of how many generators this is, among those that share the systematic values.
    part: (usize, usize),
    replies: usize,
}

fn plays() -> impl Iterator<Item = &'static Play> {
    sequences::PLAYS.iter().chain(envelopes::PLAYS)
}

impl Generator {
    pub fn new(offer: Offer, dice: Dice, part: (usize, usize)) -> Self {
        let (mut schedule, mut by_name) = (Schedule::default(), HashMap::<_, HashMap<_, _>>::new());
        let total: f64 = offer.targets.iter().map(|target| target.weight()).sum();
        for (index, target) in offer.targets.iter().enumerate() {
            schedule.add(CALL_SHARE * target.weight() / total);
            if let Kind::Tool(name) | Kind::Prompt(name) = &target.kind {
                by_name.entry(target.method()).or_default().insert(name.clone(), index);
            }
        }
        schedule.add(FOLLOW_SHARE);
        plays().for_each(|_| schedule.add(PLAY_SHARE / plays().count() as f64));
        let stage = Stage { offer, dice, hints: Hints::default(), serial: 0, odd_ids: 0 };
        Self { stage, schedule, by_name, introduced: 0, is_second_try: false, has_begun: false, part, replies: 0 }
    }

    /// Forgets what held only for the last connection.
    pub fn begin_session(&mut self) {
        self.stage.odd_ids = 0;
        self.stage.offer.targets.iter_mut().for_each(|target| target.lead = None);
    }

    /// Whether some target is still to get its first call, whose reply shapes all later ones.
    pub fn is_introducing(&self) -> bool {
        self.newcomer().is_some()
    }

    /// A first call may be slow only for being the first, so it gets a second.
    fn newcomer(&self) -> Option<usize> {
        let targets = &self.stage.offer.targets;
        let again = self.introduced.checked_sub(1).filter(|last| targets[*last].is_slow && !self.is_second_try);
        again.or((self.introduced < targets.len()).then_some(self.introduced))
    }

    /// Each target's plainest call, then its boundaries, then random values; all the while mixed
    /// with sequences and damaged messages.
    pub fn next_episode(&mut self) -> Episode {
        if let Some(index) = self.newcomer() {
            let target = &mut self.stage.offer.targets[index];
            (self.is_second_try, target.is_slow) = (index < self.introduced, false);
            let call = request((target.method(), target.params(target.plain(&self.stage.hints))));
            let steps = vec![Step { patience: Some(FIRST_CALL_PATIENCE_MS.into()), ..call }];
            self.introduced = index + 1;
            return episode(index, target.label.clone(), steps, Company::Alone);
        }
        self.has_begun = true;
        loop {
            let arm = self.schedule.turn();
            let episode = self.write(arm, true);
            self.pay(arm, episode.as_ref().map_or(STEP_COST, |it| self.usual_cost(it)));
            if let Some(episode) = episode {
                return episode;
            }
        }
    }

    /// An episode that the dice alone choose, for a fuzzer that steers them.
    pub fn any_episode(&mut self) -> Option<Episode> {
        let targets = self.stage.offer.targets.len();
        let arm = match self.stage.dice.below(4) {
            0 | 1 => self.stage.dice.below(targets),
            2 => targets,
            _ => self.stage.dice.below(self.schedule.len()),
        };
        self.write(arm, false)
    }

    /// Tells what an episode really took, or what came of it, such as a restart.
    pub fn charge(&mut self, episode: &Episode, took: Duration) {
        self.pay(episode.arm, took.saturating_sub(self.usual_cost(episode)));
    }

    /// A call that is known to succeed, of the tool or prompt that a step calls.
    pub fn control(&self, step: &Step) -> Option<Step> {
        let target = &self.stage.offer.targets[self.find(step.request.as_deref()?, step.params.as_ref()?)?];
        Some(request((target.method(), target.params(target.usual.clone()?))))
    }

    /// Learns from what came of one of an episode's steps.
    pub fn observe(&mut self, episode: &Rc<Episode>, step: usize, exchange: &Exchange) {
        self.replies += 1;
        let index = self.find(exchange.method(), exchange.params()).unwrap_or(episode.arm);
        let Some(target) = self.stage.offer.targets.get_mut(index) else { return };
        let is_ask = |it: &Rc<ledger::Message>| it.kind == ledger::Kind::Request;
        // In company, a request from the server cannot be told from those that others caused.
        let is_alone = episode.company == Company::Alone;
        target.asks |= exchange.input_required().is_some() || (is_alone && exchange.related.iter().any(is_ask));
        if episode.steps[step].patience.is_some() && !self.has_begun {
            target.is_slow = exchange.took().is_none_or(|took| took > SLOW);
        }
        let Some(reply) = exchange.replies.first().filter(|_| exchange.is_sound()) else { return };
        let arguments = exchange.params().get("arguments").filter(|_| exchange.request.body.len() <= MAX_KEPT_BYTES);
        let is_new = target.is_new(lead::shape(exchange));
        arguments.filter(|_| is_new).inspect(|value| target.keep((*value).clone()));
        let Some(result) = exchange.result().filter(|_| exchange.succeeded()) else { return };
        if target.usual.is_none() && (arguments.is_some() || is_alone) {
            target.usual = arguments.cloned();
            match &target.kind {
                Kind::Completion(_, name) => self.stage.hints.learn(&json!({name: result["completion"]["values"]})),
                _ => self.stage.hints.learn(result),
            }
        }
        if matches!(target.kind, Kind::Tool(_)) && reply.raw.len() <= MAX_KEPT_BYTES {
            episode.replies.borrow_mut().push((step, reply.raw.clone()));
        }
        let is_due = is_new || target.lead.is_none() || self.replies.is_multiple_of(LEAD_EVERY);
        let is_short = || episode.lead.as_ref().is_none_or(|lead| lead.chain().count() < MAX_CHAIN);
        if is_due && matches!(target.kind, Kind::Tool(_)) && reply.raw.len() <= MAX_LEAD_BYTES && is_short() {
            target.lead = Some(Rc::new(Lead::new(episode.clone(), step, reply.clone())));
        }
    }

    /// Whether a step calls something that was slow from the first.
    pub fn is_slow(&self, step: &Step) -> bool {
        let index = step.request.as_deref().zip(step.params.as_ref()).and_then(|(it, params)| self.find(it, params));
        index.is_some_and(|index| self.stage.offer.targets[index].is_slow)
    }

    fn pay(&mut self, arm: usize, cost: Duration) {
        let (factor, calls) = PLAY_DECAY;
        let decay = 1.0 + (factor - 1.0) * (self.replies as f64 / calls).min(1.0);
        self.schedule.charge(arm, if arm > self.stage.offer.targets.len() { cost.mul_f64(decay) } else { cost });
    }

    fn find(&self, method: &str, params: &Value) -> Option<usize> {
        self.by_name.get(method)?.get(params["name"].as_str()?).copied()
    }

    fn usual_cost(&self, episode: &Episode) -> Duration {
        let paused = episode.steps.iter().filter_map(|step| step.pause.as_ref()?.as_u64()).sum();
        let each = match episode.company {
            Company::Pipelined => CALL_COST,
            Company::Background => SLOW_COST,
            Company::Alone if self.stage.offer.targets.get(episode.arm).is_some_and(|it| it.is_slow) => SLOW,
            Company::Alone if episode.session == Session::Fresh => SESSION_COST,
            Company::Alone => STEP_COST,
        };
        each * episode.steps.len().max(1) as u32 + Duration::from_millis(paused)
    }

    fn write(&mut self, arm: usize, is_systematic: bool) -> Option<Episode> {
        let Stage { offer, dice, hints, .. } = &mut self.stage;
        if let Some(target) = offer.targets.get_mut(arm) {
            let planned = is_systematic.then(|| target.next_planned(hints, self.part)).flatten();
            let value = planned.unwrap_or_else(|| target.any(hints, dice));
            let mut call = request((target.method(), target.params(value)));
            let company = match (target.asks, target.is_slow) {
                (true, _) => Company::Alone,
                (_, true) => Company::Background,
                _ => Company::Pipelined,
            };
            call.patience = target.asks.then(|| FIRST_CALL_PATIENCE_MS.into());
            return Some(episode(arm, target.label.clone(), vec![call], company));
        }
        let Some(index) = arm.checked_sub(offer.targets.len() + 1) else { return self.follow_up(arm) };
        let play = plays().nth(index)?;
        let steps = (play.write)(&mut self.stage).filter(|steps| !steps.is_empty())?;
        let session = if play.label == sequences::SECOND_SESSION { Session::Fresh } else { Session::Main };
        Some(Episode { session, ..episode(arm, play.label.into(), steps, Company::Alone) })
    }

    /// Calls that name what an earlier call made or showed: in any order, and some more than once.
    fn follow_up(&mut self, arm: usize) -> Option<Episode> {
        let Stage { offer, dice, hints, .. } = &mut self.stage;
        let leads: Vec<_> = offer.targets.iter().filter_map(|target| target.lead.as_ref()).collect();
        let lead = (*dice.one_of(&leads)?).clone();
        let (named, handles) = lead.values();
        let (wanted, mut steps) = (dice.pick([1, 2, 3, 4, 8]), Vec::<Step>::new());
        for _ in 0..wanted * 3 {
            let index = dice.below(offer.targets.len());
            let target = Some(&mut offer.targets[index]).filter(|it| !it.is_slow && !it.asks);
            let Some(target) = target.filter(|_| steps.len() < wanted) else { continue };
            let usual = target.usual.clone().filter(|_| dice.one_in(2));
            let base = usual.unwrap_or_else(|| target.valid(hints, dice));
            let Some(value) = target.schema.plant(&base, named, handles, dice.rng()) else { continue };
            steps.push(request((target.method(), target.params(value))));
            steps.extend(dice.one_of(&steps).filter(|_| dice.one_in(4)).cloned());
        }
        let company = if dice.one_in(8) { Company::Alone } else { Company::Pipelined };
        (!steps.is_empty())
            .then(|| Episode { lead: Some(lead.clone()), ..episode(arm, FOLLOW_UPS.into(), steps, company) })
    }
}

fn episode(arm: usize, label: Rc<str>, steps: Vec<Step>, company: Company) -> Episode {
    Episode { label, steps, company, session: Session::Main, arm, lead: None, replies: Default::default() }
}
