//! What the generator learns from replies.

use std::{rc::Rc, time::Duration};

use serde_json::{Value, json};

use super::{
    Company, Episode, Generator,
    lead::{Lead, Supplier},
    shape::shape,
    steps::FIRST_CALL_PATIENCE,
    target::{Kind, Target},
};
use crate::{
    ledger::{self, Exchange},
    protocol::{elements, meta, task},
    rules::robustness::may_ask_for_more_time,
};

/// A call that takes this long is slow.
const SLOW: Duration = Duration::from_millis(40);
const MAX_KEPT_BYTES: usize = 2000;
const MAX_LEAD_BYTES: usize = 32 << 10;
const MAX_CHAIN: usize = 5;
const MAX_PAGES: usize = 40;
/// The lead of a target that nothing needs is replaced after this many replies.
const LEAD_EVERY: usize = 32;

impl Generator {
    /// Learns from what came of one of an episode's steps.
    pub fn observe(&mut self, episode: &Rc<Episode>, step: usize, exchange: &Exchange) {
        self.replies += 1;
        let Some(index) = self.target_called(episode, step, exchange) else { return };
        let is_own_call = episode.arm <= self.stage.offer.targets.len();
        let target = &mut self.stage.offer.targets[index];
        note_habits(target, episode, exchange);
        let is_telling = exchange.is_sound() && is_own_call && !exchange.is_large();
        let Some(reply) = exchange.replies.first().filter(|_| is_telling) else { return };
        let is_new = target.is_new(shape(exchange));
        small_arguments(exchange).filter(|_| is_new).inspect(|value| target.keep((*value).clone()));
        let (habits, is_unaided) = (&mut target.habits, episode.leads.is_empty());
        let Some(result) = exchange.result().filter(|_| exchange.succeeded()) else {
            habits.refusals += usize::from(is_unaided);
            habits.refusals_running += 1;
            return;
        };
        (habits.successes, habits.refusals_running) = (habits.successes + usize::from(is_unaided), 0);
        let asks_no_more = |stuck| !may_ask_for_more_time(&exchange.params()["arguments"], stuck);
        if habits.stuck_on().is_some_and(asks_no_more) && exchange.took() < Some(SLOW) {
            // So it is no slow tool, and its first call may have hung.
            (habits.is_slow, habits.lengthy) = (false, None);
        }
        let is_first_success = target.usual.is_none();
        if let Some(value) = small_arguments(exchange).filter(|_| is_first_success) {
            target.succeed_with(value.clone());
        }
        match &target.kind {
            Kind::Completion(_, name) if is_new => {
                self.stage.hints.learn(&json!({name: result["completion"]["values"]}))
            }
            _ if is_new && (is_first_success || target.is_tool()) => self.stage.hints.learn(result),
            _ => {}
        }
        if target.is_tool() && reply.raw.len() <= MAX_KEPT_BYTES {
            episode.replies.borrow_mut().push((step, reply.raw.clone()));
        }
        if target.is_tool() && reply.raw.len() <= MAX_LEAD_BYTES && episode.leads.len() < 2 {
            let lead = || Rc::new(Lead::new(episode.clone(), step, index, reply.clone()));
            supply(target, (episode, index), is_new || self.replies.is_multiple_of(LEAD_EVERY), lead);
        }
        if let Some(lead) = episode.leads.first() {
            self.credit(lead, index, &exchange.params()["arguments"]);
        }
    }

    /// Learns from a target's first call, answered or not, how to treat the others.
    pub fn observe_first(&mut self, episode: &Rc<Episode>, exchange: &Exchange) {
        self.observe(episode, 0, exchange);
        let (target, took) = (&mut self.stage.offer.targets[episode.arm], exchange.took());
        target.habits.is_slow = took.is_none_or(|took| took > SLOW);
        target.habits.blocks = took.is_some_and(|took| took > FIRST_CALL_PATIENCE * 3 / 2);
        let arguments = exchange.params().get("arguments").filter(|_| !target.habits.asks);
        target.habits.lengthy = arguments.and_then(|value| match target.habits.is_slow {
            true => Some((value.clone(), took)),
            false => target.schema.prolonged(value).map(|(value, wait)| (value, Some(wait))),
        });
    }

    /// Learns from a reply that came well after those of later requests.
    pub fn observe_late(&mut self, episode: &Rc<Episode>, step: usize, exchange: &Exchange) {
        self.observe(episode, step, exchange);
        let Some(index) = self.target_called(episode, step, exchange).filter(|_| exchange.succeeded()) else { return };
        let lengthy = &mut self.stage.offer.targets[index].habits.lengthy;
        if let Some((value, took)) = small_arguments(exchange).zip(exchange.took().filter(|took| *took > SLOW))
            && lengthy.as_ref().is_none_or(|(_, known)| known.is_none())
        {
            *lengthy = Some((value.clone(), Some(took)));
        }
    }

    fn target_called(&self, episode: &Episode, step: usize, exchange: &Exchange) -> Option<usize> {
        let own = (episode.arm < self.stage.offer.targets.len() && step == 0).then_some(episode.arm);
        own.or(episode.called.get(step).copied()).or_else(|| self.find(exchange.method(), exchange.params()))
    }

    /// Counts a target that has succeeded among the users of each source behind its values.
    fn credit(&mut self, lead: &Lead, user: usize, arguments: &Value) {
        let targets = &mut self.stage.offer.targets;
        for source in lead.chain().map(|it| it.target) {
            let needs_them = || targets[user].habits.is_picky() || !targets[user].schema.handles(arguments).is_empty();
            if !targets[source].supplier.users.contains(&user) && needs_them() {
                // Those that want the same handle may get few chances to succeed, if this one uses things up.
                let takes_it_too = |other: &usize| {
                    *other != user && needs_the_same_handle(&targets[*other], &targets[user], arguments)
                };
                let others = Vec::from_iter((0..targets.len()).filter(takes_it_too));
                targets[source].supplier.users.push(user);
                for other in others {
                    let (is_quick, is_stuck) =
                        (targets[other].habits.is_quick(), targets[other].habits.stuck_on().is_some());
                    let Supplier { users, stuck, .. } = &mut targets[source].supplier;
                    users.extend((is_quick && !users.contains(&other)).then_some(other));
                    stuck.extend((is_stuck && !stuck.contains(&other)).then_some(other));
                }
                self.has_users = true;
            }
        }
    }
}

fn needs_the_same_handle(other: &Target, user: &Target, arguments: &Value) -> bool {
    let mut required = elements(&other.schema.raw()["required"]).iter().filter_map(Value::as_str);
    other.is_tool() && required.any(|name| user.schema.handles(arguments).contains(&name))
}

/// Keeps a result for later calls to build on. A lead keeps its whole ancestry alive, so that is bounded.
fn supply(target: &mut Target, (episode, index): (&Episode, usize), is_due: bool, lead: impl Fn() -> Rc<Lead>) {
    let (source, parent) = (&mut target.supplier, episode.leads.first());
    let depth = parent.map_or(0, |parent| parent.chain().count());
    let is_paged = target.pager.is_some();
    if is_paged && depth < MAX_PAGES && parent.is_some_and(|parent| parent.target == index) {
        source.supply_page(lead());
    } else if depth < MAX_CHAIN && (is_due || is_paged || source.latest.is_none() || !source.users.is_empty()) {
        source.supply(lead());
    }
}

fn small_arguments(exchange: &Exchange) -> Option<&Value> {
    exchange.params().get("arguments").filter(|_| exchange.request.body.len() <= MAX_KEPT_BYTES)
}

fn note_habits(target: &mut Target, episode: &Episode, exchange: &Exchange) {
    let habits = &mut target.habits;
    // In company, a request from the server cannot be told from those that others caused.
    let has_asked =
        episode.company == Company::Alone && exchange.related.iter().any(|it| it.kind == ledger::Kind::Request);
    habits.asks |= has_asked || exchange.input_required().is_some();
    habits.is_huge |= exchange.is_large() && habits.successes == 0;
    habits.reports_progress |= exchange.related("notifications/progress").next().is_some();
    if exchange.meta(meta::CAPABILITIES).is_some_and(task::has_extension) && exchange.succeeded() {
        habits.runs_as_task.get_or_insert(false);
    }
    if exchange.task_handle().is_some() {
        habits.runs_as_task = Some(true);
    }
}
