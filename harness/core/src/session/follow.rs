//! Episodes that use what an earlier call made or showed: in any order, and some more than once.

use std::rc::Rc;

use serde_json::json;

use super::{
    handles::bare_name,
    lead::{Lead, MAX_UNUSED, Shown, Supplier},
    stage::Stage,
    steps::request,
};
use crate::{
    case::{Step, Variables},
    protocol::members,
};

const LONGEST_TOUR: usize = 6;

pub(super) struct FollowUp {
    pub steps: Vec<Step>,
    /// The target of each step.
    pub called: Vec<usize>,
    pub leads: Vec<Rc<Lead>>,
    /// A target whose result was used up, and which is to be called for another.
    pub drained: Option<usize>,
}

pub(super) fn write(stage: &mut Stage) -> Option<FollowUp> {
    let paged = stage.places(|it| it.pager.is_some() && it.supplier.latest.is_some());
    if let Some(page) = stage.dice.one_of(&paged).filter(|_| stage.dice.one_in(2)).and_then(|it| turn_page(stage, *it))
    {
        return Some(page);
    }
    if let Some(echo) = stage.dice.one_in(6).then(|| echo_count(stage)).flatten() {
        return Some(echo);
    }
    let proven = stage.places(|it| it.supplier.latest.is_some() && !it.supplier.users.is_empty());
    let follow_up = match stage.dice.one_of(&proven).filter(|_| !stage.dice.one_in(4)) {
        Some(source) => live_through(stage, *source),
        None => explore(stage),
    };
    follow_up.filter(|it| !it.steps.is_empty())
}

/// Follows a tool's results to their last page. The second step asks for that page of another query.
fn turn_page(stage: &mut Stage, index: usize) -> Option<FollowUp> {
    let target = &mut stage.offer.targets[index];
    let lead = target.supplier.pages.pop_front().or(target.supplier.latest.clone())?;
    let (arguments, next) = lead.next_page()?;
    let mut value = Variables::default().fill(arguments).ok()?;
    value.as_object_mut()?.insert(target.pager.clone()?, next);
    let changed = stage.dice.one_in(3).then(|| target.schema.mutate(&value, stage.dice.rng()));
    let steps: Vec<_> = [value].into_iter().chain(changed).map(|value| request(target.call(value))).collect();
    Some(FollowUp { called: vec![index; steps.len()], steps, leads: vec![lead], drained: None })
}

/// Repeats a call with a count from its own result, and that count's neighbours, in each numeric argument.
fn echo_count(stage: &mut Stage) -> Option<FollowUp> {
    let sources = stage.places(|it| it.supplier.latest.is_some() && it.habits.is_quick());
    let index = *stage.dice.one_of(&sources)?;
    let target = &stage.offer.targets[index];
    let lead = target.supplier.latest.clone()?;
    let (arguments, counts) = lead.counts()?;
    let (arguments, count) = (Variables::default().fill(arguments).ok()?, *stage.dice.one_of(&counts)?);
    let values = [count, count - 1, count + 1].into_iter().flat_map(|it| target.schema.with_number(&arguments, it));
    let steps: Vec<_> = values.map(|value| request(target.call(value))).collect();
    let leads = if lead.is_root() { Vec::new() } else { vec![lead] };
    (!steps.is_empty()).then(|| FollowUp { called: vec![index; steps.len()], steps, leads, drained: None })
}

/// Finds out what takes the values of a source.
fn explore(stage: &mut Stage) -> Option<FollowUp> {
    let sources = stage.places(|it| it.supplier.latest.is_some());
    let lead = stage.offer.targets[*stage.dice.one_of(&sources)?].supplier.latest.clone()?;
    let mut follow_up = FollowUp { steps: Vec::new(), called: Vec::new(), leads: vec![lead.clone()], drained: None };
    let quick = stage.places(|it| it.habits.is_quick());
    for _ in 0..quick.len().min(6) {
        let target = *stage.dice.one_of(&quick)?;
        follow_up.add(stage, target, lead.shown());
    }
    if let Some(uri) = stage.dice.one_of(&lead.shown().uris).filter(|_| stage.offer.declares("resources")) {
        follow_up.steps.push(request(("resources/read", json!({"uri": uri}))));
    }
    Some(follow_up)
}

/// Takes something that a source has just made through a life of calls.
fn live_through(stage: &mut Stage, source: usize) -> Option<FollowUp> {
    let Supplier { latest, unused, users, stuck, .. } = &mut stage.offer.targets[source].supplier;
    let lead = unused.pop_back().or(latest.clone())?;
    let stuck = stuck.pop_if(|_| lead.is_root());
    // Now and then a second thing, to be merged with the first or mistaken for it.
    let other = stage.dice.one_in(6).then(|| unused.pop_back()).flatten();
    let (users, drained) = (users.clone(), (unused.len() < MAX_UNUSED / 2 && lead.is_root()).then_some(source));
    let both = other.as_ref().map(|other| Shown::of(lead.chain().chain(other.chain())));
    let shown = both.as_ref().unwrap_or_else(|| lead.shown());
    let leads = [lead.clone()].into_iter().chain(other).collect();
    let mut follow_up = FollowUp { steps: Vec::new(), called: Vec::new(), leads, drained };

    if let Some(target) = stuck {
        follow_up.add(stage, target, shown);
        return Some(follow_up);
    }
    // Each user once in some order, and then once more in the state that the others have left.
    if stage.dice.one_in(3) {
        let mut left = users.clone();
        let tour =
            Vec::from_iter((0..users.len().min(LONGEST_TOUR)).map(|_| left.swap_remove(stage.dice.roll(left.len()))));
        tour.iter().chain(&tour).for_each(|target| follow_up.add(stage, *target, shown));
        return Some(follow_up);
    }
    // These may only succeed in a state that they have not met yet.
    let hopefuls = stage.places(|it| it.habits.is_quick() && it.habits.is_picky());
    let length = stage.dice.pick([1, 2, 3, 3, 4, 4, 5, 8]);
    let long_run = stage.dice.one_in(8).then(|| (stage.dice.roll(length), stage.dice.pick([4, 6, 12, 12, 35, 110])));
    for place in 0..length {
        let from = if !hopefuls.is_empty() && stage.dice.one_in(5) { &hopefuls } else { &users };
        let target = from[stage.dice.roll(from.len())];
        let times = match long_run {
            Some((at, times)) if at == place => times,
            _ => stage.dice.pick([1, 1, 1, 1, 2]),
        };
        let is_same_again = stage.dice.one_in(2);
        for time in 0..times {
            match follow_up.steps.last().zip(follow_up.called.last()) {
                Some((step, called)) if time > 0 && is_same_again => follow_up.push(*called, step.clone()),
                _ => follow_up.add(stage, target, shown),
            }
        }
    }
    Some(follow_up)
}

impl FollowUp {
    fn push(&mut self, target: usize, step: Step) {
        self.steps.push(step);
        self.called.push(target);
    }

    /// Adds nothing where the target has no place for what was shown.
    fn add(&mut self, stage: &mut Stage, index: usize, shown: &Shown) {
        let Stage { offer, dice, hints, .. } = stage;
        let target = &mut offer.targets[index];
        let base = match dice.below(3) {
            0 => target.any_planned(hints, dice).unwrap_or_default(),
            _ => target.likely(hints, dice),
        };
        let mut planted = target.schema.plant(&base, &shown.named, &shown.handles, dice.rng());
        for (name, _) in
            members(&target.schema.raw()["properties"]).filter(|_| !shown.tokens.is_empty() && base.is_object())
        {
            if let Some((_, token)) = shown.tokens.iter().find(|(own, _)| *own == bare_name(name)) {
                planted.get_or_insert_with(|| base.clone())[name] = token.clone();
            }
        }
        let Some(mut value) = planted else { return };
        if dice.one_in(10) {
            value = target.schema.mutate(&value, dice.rng());
        }
        self.push(index, request(target.call(value)));
    }
}
