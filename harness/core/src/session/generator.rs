//! Decides what to send next.

use std::{collections::HashMap, ops::Range, time::Duration};

use mcp_assay_schema::Hints;
use serde_json::{Value, json};

use super::{
    Company, Dice, Episode, Offer, envelopes, follow, requests,
    schedule::Schedule,
    sequences,
    stage::{Manner, Play, Stage},
    steps::{FIRST_CALL_PATIENCE, hasty, request},
    target::{Kind, Target},
    tasks, timing,
};
use crate::{
    case::{Session, Step},
    ledger::Exchange,
    protocol::{List, meta},
};

/// How the time is shared between single calls, calls that use earlier results, and all else.
const CALL_SHARE: f64 = 0.5;
const FOLLOW_SHARE: f64 = 0.2;
const PLAY_SHARE: f64 = 0.3;
/// Sequences and damaged messages wait a lot and are soon exhausted, so their share falls: by
/// this factor, over this many replies. So does that of earlier results, if nothing needs them.
const DECAY: (f64, f64) = (8.0, 30_000.0);

/// What an episode is taken to cost until it is measured, or where measuring would spoil a repeat.
const CALL_COST: Duration = Duration::from_micros(40);
const STEP_COST: Duration = Duration::from_micros(150);
/// Replies are read in bursts, which hides that a list costs as much as many calls.
const LIST_COST: Duration = Duration::from_micros(400);
const SLOW_COST: Duration = Duration::from_millis(1);
const SESSION_COST: Duration = Duration::from_millis(2);
const RESTART_COST: Duration = Duration::from_millis(400);
/// An episode pays this part of a wait that others can use.
const WAITING_DISCOUNT: u32 = 4;
/// Spaces out the turns that a play has for free.
const FREE_TURN_COST: Duration = Duration::from_millis(5);

/// A source that refuses this many calls running has no room for more.
const WORN_AFTER: usize = 60;
/// So many targets are tried as tasks at the start. The others get their turn by chance.
const TRIED_AS_TASKS: usize = 30;
const FOLLOW_UPS: &str = "values from earlier results";

pub struct Generator {
    pub(super) stage: Stage,
    /// It has an arm for each target, then one for follow-ups, then one for each play.
    schedule: Schedule,
    /// Each with the turns that it has had.
    plays: Vec<(&'static Play, usize)>,
    /// By method and name.
    by_name: HashMap<&'static str, HashMap<String, usize>>,
    /// How many targets have had their first call.
    introduced: usize,
    is_second_try: bool,
    /// The targets that are still to be tried as tasks.
    untried_as_tasks: Range<usize>,
    /// Which of how many generators this is, among those that share the systematic values.
    part: (usize, usize),
    /// A source that is to be called next.
    drained: Option<usize>,
    pub(super) replies: usize,
    /// Some target has needed the values of another.
    pub(super) has_users: bool,
}

impl Generator {
    pub fn new(offer: Offer, dice: Dice, part: (usize, usize)) -> Self {
        let (mut schedule, mut by_name) = (Schedule::default(), HashMap::<_, HashMap<_, _>>::new());
        // Prompts, templates and completions soon take little, which leaves their share to the tools.
        let sharers = offer.targets.iter().map(|it| if it.is_tool() { 1.0 } else { 0.3 }).sum::<f64>();
        for (index, target) in offer.targets.iter().enumerate() {
            schedule.add(CALL_SHARE / sharers);
            if let Kind::Tool(name) | Kind::Prompt(name) = &target.kind {
                by_name.entry(target.method()).or_default().insert(name.clone(), index);
            }
        }
        schedule.add(FOLLOW_SHARE);
        let plays = [sequences::PLAYS, timing::PLAYS, tasks::PLAYS, requests::PLAYS, envelopes::PLAYS];
        let plays: Vec<_> = plays.into_iter().flatten().map(|play| (play, 0)).collect();
        let total: f64 = plays.iter().map(|(play, _)| play.weight).sum();
        plays.iter().for_each(|(play, _)| schedule.add(PLAY_SHARE * play.weight / total));
        let untried_as_tasks = 0..offer.targets.len().min(TRIED_AS_TASKS);
        let stage = Stage { offer, dice, hints: Hints::default(), serial: 0, has_used_odd_ids: false };
        let (introduced, is_second_try, drained, replies, has_users) = Default::default();
        Self {
            stage,
            schedule,
            plays,
            by_name,
            introduced,
            is_second_try,
            untried_as_tasks,
            part,
            drained,
            replies,
            has_users,
        }
    }

    /// Forgets what held only for the last connection.
    pub fn begin_session(&mut self) {
        self.stage.has_used_odd_ids = false;
        for target in &mut self.stage.offer.targets {
            target.supplier.forget_leads();
            target.habits.refusals_running = 0;
        }
    }

    /// Whether the server has stopped making the things that sequences need, so that a fresh one would do better.
    pub fn is_worn(&self) -> bool {
        let is_full = |it: &Target| it.habits.refusals_running >= WORN_AFTER;
        let makes =
            |it: &Target| !it.supplier.users.is_empty() && it.supplier.latest.as_ref().is_some_and(|it| it.is_root());
        let needs_nothing = |it: &Target| it.usual.as_ref().is_some_and(|usual| it.schema.handles(usual).is_empty());
        self.stage.offer.targets.iter().any(|it| is_full(it) && makes(it) && needs_nothing(it))
    }

    /// Each target's plainest call, then its boundaries, then random values; all the while mixed
    /// with sequences and damaged messages.
    pub fn next_episode(&mut self) -> Episode {
        if let Some(index) = self.newcomer() {
            return self.introduce(index);
        }
        if let Some(steps) = self.untried_as_tasks.find_map(|index| tasks::first_try(&mut self.stage, index)) {
            let episode = Episode::new(self.stage.offer.targets.len(), tasks::LABEL.into(), steps, Company::Waiting);
            return Episode { is_free: true, ..episode };
        }
        if let Some(index) = self.drained.take() {
            let Stage { offer, dice, hints, .. } = &mut self.stage;
            let value = offer.targets[index].likely(hints, dice);
            return Episode { arm: offer.targets.len(), ..self.single_call(index, value) };
        }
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

    /// What leaves a session fit for nothing more. Only the end of the server counts against it.
    pub fn farewell(&mut self) -> Episode {
        let (steps, arm) = (sequences::farewell(&mut self.stage), self.stage.offer.targets.len());
        Episode { is_free: true, ..Episode::new(arm, "a misused session".into(), steps, Company::Alone) }
    }

    /// Tells what so many of an episode's steps really took.
    pub fn charge(&mut self, episode: &Episode, took: Duration, steps: usize) {
        if !episode.is_free {
            let paid = self.usual_cost(episode) * steps as u32 / episode.steps.len().max(1) as u32;
            let took = if episode.company == Company::Waiting { took / WAITING_DISCOUNT } else { took };
            self.pay(episode.arm, took.saturating_sub(paid));
        }
    }

    /// Makes the like of an episode rare, since it ended the server, was never answered or drew a huge reply.
    pub fn discourage(&mut self, episode: &Episode) {
        self.pay(episode.arm, RESTART_COST);
    }

    /// A request like a step's that is known, or else likely, to succeed.
    pub fn control(&self, step: &Step) -> Option<Step> {
        let (method, params) = (step.request.as_deref()?, step.params.as_ref().unwrap_or(&Value::Null));
        let Stage { offer, hints, .. } = &self.stage;
        let call = match method {
            "tools/call" | "prompts/get" => {
                let target = &offer.targets[self.find(method, params)?];
                target.call(target.usual.clone()?)
            }
            "resources/read" | "completion/complete" => match offer.targets.iter().find(|it| it.could_give(params)) {
                Some(target) => target.call(target.plain(hints)),
                None => ("resources/read", json!({"uri": offer.uris.first()?})),
            },
            _ => List::from_method(method).map(|_| (method, json!({})))?,
        };
        Some(request(call))
    }

    /// How long a request is known to take at times: zero for a quick one, `None` if it has never ended.
    pub fn usual_time(&self, request: &Exchange) -> Option<Duration> {
        let target = self.find(request.method(), request.params()).map(|index| &self.stage.offer.targets[index]);
        target.and_then(|it| it.habits.lengthy.as_ref()).map_or(Some(Duration::ZERO), |(_, took)| *took)
    }

    pub(super) fn find(&self, method: &str, params: &Value) -> Option<usize> {
        self.by_name.get(method)?.get(params["name"].as_str()?).copied()
    }

    /// A first call may be slow only for being the first, so it gets a second.
    fn newcomer(&self) -> Option<usize> {
        let targets = &self.stage.offer.targets;
        let is_doubtful =
            |last: &usize| targets[*last].habits.is_slow && !targets[*last].habits.is_huge && !self.is_second_try;
        let again = self.introduced.checked_sub(1).filter(is_doubtful);
        again.or((self.introduced < targets.len()).then_some(self.introduced))
    }

    /// The check after the call is answered late by a server that does one thing at a time.
    fn introduce(&mut self, index: usize) -> Episode {
        let check = self.stage.check();
        let target = &mut self.stage.offer.targets[index];
        (self.is_second_try, self.introduced) = (index < self.introduced, index + 1);
        target.habits.is_slow = true;
        let steps = vec![hasty(request(target.call(target.plain(&self.stage.hints)))), check];
        Episode {
            is_introduction: true,
            is_free: true,
            ..Episode::new(index, target.label.clone(), steps, Company::Alone)
        }
    }

    fn pay(&mut self, arm: usize, cost: Duration) {
        let (targets, (factor, replies)) = (&self.stage.offer.targets, DECAY);
        let dearness = match targets.get(arm) {
            Some(target) => 1.0 / target.weight(),
            None if arm == targets.len() && self.has_users => 1.0,
            None => 1.0 + (factor - 1.0) * (self.replies as f64 / replies).min(1.0),
        };
        self.schedule.charge(arm, cost.mul_f64(dearness));
    }

    fn usual_cost(&self, episode: &Episode) -> Duration {
        let is_slow = || self.stage.offer.targets.get(episode.arm).is_some_and(|it| it.habits.is_slow);
        let each = match episode.company {
            _ if episode.is_free => return FREE_TURN_COST,
            Company::Pipelined => CALL_COST,
            Company::Background => SLOW_COST,
            Company::Alone if is_slow() => FIRST_CALL_PATIENCE / 2,
            Company::Alone if episode.session == Session::Fresh => SESSION_COST,
            Company::Alone => STEP_COST,
            Company::Waiting => return STEP_COST * episode.steps.len() as u32 + episode.pauses() / WAITING_DISCOUNT,
        };
        let is_list = |step: &&Step| step.request.as_deref().and_then(List::from_method).is_some();
        let lists = episode.steps.iter().filter(is_list).count();
        each * episode.steps.len().max(1) as u32 + LIST_COST * lists as u32 + episode.pauses()
    }

    fn write(&mut self, arm: usize, is_systematic: bool) -> Option<Episode> {
        let Stage { offer, dice, hints, .. } = &mut self.stage;
        if let Some(target) = offer.targets.get_mut(arm) {
            let planned = is_systematic.then(|| target.next_planned(hints, self.part)).flatten();
            let value = planned.unwrap_or_else(|| target.any(hints, dice));
            return Some(self.single_call(arm, value));
        }
        let Some(index) = arm.checked_sub(offer.targets.len() + 1) else { return self.follow_up(arm) };
        let (play, turns) = self.plays.get_mut(index)?;
        let steps = (play.write)(&mut self.stage).filter(|steps| !steps.is_empty())?;
        *turns += 1;
        let session = if play.manner == Manner::Elsewhere { Session::Fresh } else { Session::Main };
        let episode = Episode::new(arm, play.label.into(), steps, self.stage.company(play.manner));
        Some(Episode { session, is_free: *turns <= play.free_turns, ..episode })
    }

    fn single_call(&mut self, index: usize, value: Value) -> Episode {
        let (method, mut params) = self.stage.offer.targets[index].call(value);
        match self.stage.dice.below(16) {
            0 => params["_meta"] = json!({"progressToken": self.stage.unique()}),
            1 => params["_meta"] = json!({"progressToken": self.stage.unique_number()}),
            2 if self.stage.offer.revision.is_stateless() => params["_meta"] = json!({meta::LOG_LEVEL: "debug"}),
            _ => {}
        }
        let (target, call) = (&self.stage.offer.targets[index], request((method, params)));
        let (call, company) = match (target.habits.asks, target.habits.is_slow) {
            (true, _) => (hasty(call), Company::Alone),
            // Several huge replies at once would cross our limit on memory.
            _ if target.habits.is_huge => (call, Company::Alone),
            (_, true) => (call, Company::Background),
            _ => (call, Company::Pipelined),
        };
        Episode::new(index, target.label.clone(), vec![call], company)
    }

    fn follow_up(&mut self, arm: usize) -> Option<Episode> {
        let follow::FollowUp { steps, called, leads, drained } = follow::write(&mut self.stage)?;
        self.drained = drained;
        let company = self.stage.company(if steps.len() > 16 { Manner::Pipelined } else { Manner::InOrder });
        Some(Episode { leads, called, ..Episode::new(arm, FOLLOW_UPS.into(), steps, company) })
    }
}
