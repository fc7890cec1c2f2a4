//! Episodes that do something while a request is still at work.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    stage::{Manner::*, Play, Stage},
    steps::{cancel, named, pause, request, unawaited},
};
use crate::{
    case::{Step, Wait, literal},
    event::Transport,
    protocol::{INVENTED, header},
};

/// How long a call is taken to last that has not been seen to end.
const UNKNOWN_TIME: Duration = Duration::from_millis(250);
/// No episode waits much longer than this.
const LONGEST_WAIT: Duration = Duration::from_millis(500);
const MAX_TOOLS_AT_ONCE: usize = 4;
/// In hundredths of the time that a call takes.
const MOMENTS: [u32; 6] = [0, 12, 35, 60, 85, 105];

pub(super) const PLAYS: &[Play] = &[
    Play::new("cancelling a quick request", cancel_quick, Alone, 2.0),
    Play::new("cancelling at each moment", |stage| at_each_moment(stage, cancel), Waiting, 1.5).with_free_turns(1),
    Play::new("cancelling a slow request", cancel_slow, Waiting, 2.0).with_free_turns(3),
    Play::new("disconnecting at each moment", disconnect_slow, Waiting, 1.0).with_free_turns(1),
    Play::new("slow requests in flight together", slow_together, Background, 1.0),
    Play::new("progress tokens", progress_tokens, Waiting, 1.0).with_free_turns(2),
    Play::new("early disconnects", disconnect_early, Alone, 2.0),
];

type Call = (&'static str, Value);

/// A call that takes long enough to be interrupted, and about how long.
#[track_caller]
pub(super) fn lengthy_call(stage: &mut Stage) -> Option<(Call, Duration)> {
    let all = lengthy_calls(stage);
    stage.dice.one_of(&all).cloned()
}

fn lengthy_calls(stage: &Stage) -> Vec<(Call, Duration)> {
    let targets = stage.offer.targets.iter().filter(|it| !it.habits.blocks && !it.habits.asks && !it.habits.is_huge);
    let calls = targets.filter_map(|target| {
        let (value, took) = target.habits.lengthy.clone()?;
        Some((target.call(value), took.unwrap_or(UNKNOWN_TIME).min(LONGEST_WAIT)))
    });
    calls.collect()
}

fn with_token((method, mut params): Call, token: Value) -> Step {
    params["_meta"] = json!({"progressToken": token});
    request((method, params))
}

fn disconnect(name: &str) -> Step {
    Step { disconnect: Some(name.to_owned()), ..Step::default() }
}

fn pause_for(length: Duration) -> Option<Step> {
    Some(length.as_millis() as u64).filter(|milliseconds| *milliseconds > 0).map(pause)
}

/// At once, while it runs or when it is over; perhaps twice, and perhaps with the same call after it.
fn cancel_quick(stage: &mut Stage) -> Option<Vec<Step>> {
    let call = request(stage.quick());
    let mut steps = match stage.dice.below(4) {
        0 | 1 => vec![named("call", unawaited(call.clone()))],
        2 => vec![named("call", unawaited(call.clone())), pause(stage.dice.pick([1, 1, 4]))],
        _ => vec![named("call", call.clone())],
    };
    steps.extend(vec![cancel("call"); stage.dice.pick([1, 1, 2])]);
    steps.extend(stage.dice.one_in(2).then_some(call));
    Some(steps)
}

/// Starts a call for each moment, with progress and without, so that one wait serves them all.
fn at_each_moment(stage: &mut Stage, interrupt: fn(&str) -> Step) -> Option<Vec<Step>> {
    let (mut calls, mut steps, mut due) = (lengthy_calls(stage), Vec::new(), Vec::new());
    let first = stage.dice.roll(calls.len());
    calls.rotate_left(first);
    calls.truncate(MAX_TOOLS_AT_ONCE);
    for ((call, took), moment) in calls.iter().flat_map(|call| MOMENTS.map(|moment| (call, moment))) {
        for step in [with_token(call.clone(), stage.unique().into()), request(call.clone())] {
            let name = format!("call{}", steps.len());
            steps.push(named(&name, unawaited(step)));
            due.push((*took * moment / 100, name));
        }
    }
    due.sort();
    let mut now = Duration::ZERO;
    for (moment, name) in &due {
        steps.extend(pause_for(*moment - std::mem::replace(&mut now, *moment)).into_iter().chain([interrupt(name)]));
    }
    steps.extend(due.first().map(|(_, name)| interrupt(name)));
    // What a cancelled call still holds shows in the next.
    steps.extend(calls.into_iter().map(|(call, _)| unawaited(request(call))));
    Some(steps)
}

fn cancel_slow(stage: &mut Stage) -> Option<Vec<Step>> {
    let (call, took) = lengthy_call(stage)?;
    let first = named("call", unawaited(with_token(call.clone(), stage.unique().into())));
    let mut steps = match stage.dice.below(3) {
        0 => vec![first],
        1 => vec![Step { wait: Wait::Activity, ..first }, pause(1)],
        _ => [first].into_iter().chain(pause_for(took * stage.dice.pick([30, 55, 95]) / 100)).collect(),
    };
    steps.extend([cancel("call"), cancel("call"), pause(1), unawaited(request(call))]);
    Some(steps)
}

/// In the stateless era, that is how a request is cancelled.
fn disconnect_slow(stage: &mut Stage) -> Option<Vec<Step>> {
    (stage.offer.transport == Transport::Http && !stage.offer.revision.is_stateless()).then_some(())?;
    at_each_moment(stage, disconnect)
}

fn slow_together(stage: &mut Stage) -> Option<Vec<Step>> {
    let calls = [request(lengthy_call(stage)?.0), request(lengthy_call(stage)?.0)];
    Some(calls.into_iter().cycle().take(stage.dice.pick([2, 3, 12, 36])).collect())
}

pub(super) fn left_running(stage: &mut Stage) -> Option<Vec<Step>> {
    let call = with_token(lengthy_call(stage)?.0, stage.unique().into());
    Some(vec![unawaited(call), pause(stage.dice.pick([2, 20]))])
}

/// These tokens come again, so each call is seen to its end.
fn progress_tokens(stage: &mut Stage) -> Option<Vec<Step>> {
    let ends_soon = |took: &Option<Duration>| took.is_some_and(|took| took <= LONGEST_WAIT);
    let fitting = stage.places(|it| {
        it.habits.reports_progress && !it.habits.blocks && it.habits.lengthy.iter().all(|(_, took)| ends_soon(took))
    });
    let reporter =
        stage.dice.one_of(&fitting).filter(|_| stage.dice.one_in(2)).map(|index| &stage.offer.targets[*index]);
    let call = reporter.map(|it| it.call(it.plain(&stage.hints))).unwrap_or_else(|| stage.quick());
    let tokens = [json!(0), json!(""), json!(-1), json!((1_u64 << 53) - 1), json!("0"), json!("constructor")];
    let names: Vec<_> = (0..tokens.len()).map(|index| format!("call{index}")).collect();
    let calls = names.iter().zip(tokens).map(|(name, token)| named(name, unawaited(with_token(call.clone(), token))));
    Some(calls.chain(names.iter().map(|name| Step { await_: Some(name.clone()), ..Step::default() })).collect())
}

fn disconnect_early(stage: &mut Stage) -> Option<Vec<Step>> {
    (stage.offer.transport == Transport::Http).then_some(())?;
    let slow = lengthy_call(stage).filter(|_| stage.dice.one_in(2));
    let mut opened = request(slow.map_or_else(|| stage.quick(), |(call, _)| call));
    if !stage.offer.revision.is_stateless() && stage.dice.one_in(2) {
        opened = Step { http: Some("GET".to_owned()), ..Step::default() };
        let event = stage.dice.pick([Value::Null, json!(""), json!("-1"), json!(INVENTED), json!("a_b_c")]);
        opened.headers.insert(header::LAST_EVENT_ID.to_owned(), literal(event));
    }
    Some(vec![named("call", unawaited(opened)), pause(stage.dice.pick([1, 2, 6])), disconnect("call"), stage.check()])
}
