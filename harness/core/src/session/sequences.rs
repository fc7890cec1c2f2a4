//! Episodes of well-formed messages in an order that servers seldom meet.

use serde_json::{Map, json};

use super::{
    stage::{Manner::*, Play, Stage},
    steps::{cancel, hasty, named, notify, pause, request, unawaited},
    timing,
};
use crate::{
    case::{Answer, Choice, Retry, Step, Wait},
    event::Transport,
    protocol::{INVENTED, LOG_LEVELS, meta},
};

pub(super) const PLAYS: &[Play] = &[
    Play::new("repeats", repeats, Alone, 3.0),
    Play::new("long runs", long_run, Pipelined, 2.0),
    Play::new("calls in any order", any_order, InOrder, 5.0),
    Play::new("requests in flight together", in_flight_together, Pipelined, 2.0),
    Play::new("subscriptions", subscriptions, Alone, 4.0),
    Play::new("log levels", log_level, Alone, 1.0),
    Play::new("answers to the server's requests", answers, Alone, 3.0).with_free_turns(8),
    Play::new("notifications", notification, Alone, 1.0),
    Play::new("a second session", second_session, Elsewhere, 3.0).with_free_turns(4),
];

fn repeats(stage: &mut Stage) -> Option<Vec<Step>> {
    Some(vec![request(stage.quick()); stage.dice.pick([2, 3, 3, 5])])
}

fn long_run(stage: &mut Stage) -> Option<Vec<Step>> {
    Some(vec![request(stage.quick()); stage.dice.pick([12, 12, 22, 35, 110])])
}

/// For state that no handle names: a stack, a transaction, a setting, a cache.
fn any_order(stage: &mut Stage) -> Option<Vec<Step>> {
    let mut calls = vec![request(stage.quick())];
    calls.extend((0..stage.dice.pick([1, 2, 3, 5])).filter_map(|_| stage.tool_call().map(request)));
    Some((0..calls.len() * 2).map(|_| calls[stage.dice.roll(calls.len())].clone()).collect())
}

fn in_flight_together(stage: &mut Stage) -> Option<Vec<Step>> {
    let kinds: Vec<_> = (0..stage.dice.pick([1, 1, 2, 4])).map(|_| request(stage.quick())).collect();
    Some(kinds.into_iter().cycle().take(stage.dice.pick([2, 3, 8, 8, 40])).collect())
}

fn subscriptions(stage: &mut Stage) -> Option<Vec<Step>> {
    let is_stateless = stage.offer.revision.is_stateless();
    (is_stateless || stage.offer.declares("resources.subscribe")).then_some(())?;
    let (uris, mut steps, mut listens) = ([stage.uri(), stage.uri()], Vec::new(), Vec::new());
    for _ in 0..3 + stage.dice.below(6) {
        let uri = &uris[usize::from(stage.dice.one_in(4))];
        steps.extend(match stage.dice.roll(6) {
            0 | 1 if is_stateless => {
                let (watched, changes) = (vec![uri; stage.dice.below(3)], stage.dice.one_in(2));
                let filter = json!({"toolsListChanged": changes, "resourceSubscriptions": watched});
                listens.push(format!("listen{}", listens.len()));
                let listen = request(("subscriptions/listen", json!({"notifications": filter})));
                Some(Step { name: listens.last().cloned(), ..listen })
            }
            2 | 3 if is_stateless => stage.dice.one_of(&listens).map(|name| cancel(name)),
            0 | 1 => Some(request(("resources/subscribe", json!({"uri": uri})))),
            2 | 3 => Some(request(("resources/unsubscribe", json!({"uri": uri})))),
            4 if stage.dice.one_in(2) && stage.offer.declares("resources") => {
                Some(request(("resources/read", json!({"uri": uri}))))
            }
            _ => stage.tool_call().map(request),
        });
    }
    steps.extend(listens.iter().map(|name| cancel(name)));
    Some(steps)
}

fn log_level(stage: &mut Stage) -> Option<Vec<Step>> {
    let (level, (method, mut params)) = (stage.dice.pick(LOG_LEVELS), stage.quick());
    let level = if stage.dice.one_in(6) { stage.dice.pick(["", "DEBUG", "constructor", INVENTED]) } else { level };
    if stage.offer.revision.is_stateless() {
        params["_meta"] = json!({meta::LOG_LEVEL: level});
        return Some(vec![request((method, params))]);
    }
    let set = request(("logging/setLevel", json!({"level": level})));
    stage.offer.declares("logging").then(|| vec![set, request((method, params))])
}

fn answers(stage: &mut Stage) -> Option<Vec<Step>> {
    use {Answer::*, Retry::*};
    let call = hasty(request(stage.call(|it| it.habits.asks)?));
    let answer = stage.dice.pick([Decline, Cancel, Error, Malformed, Incomplete, NoRoots, GoneRoots, Hold]);
    if stage.offer.revision.is_stateless() && (answer == Hold || stage.dice.one_in(2)) {
        let how = [Never, AlteredState, AlteredSignature, OtherArguments, ExtraResponse, NoResponses, NotAnObject];
        return Some(vec![Step { retry: Some(Choice::Fixed(stage.dice.pick(how))), ..call }]);
    }
    let call = Step { answer: Some(Choice::Fixed(answer)), ..call };
    Some(if answer == Hold {
        vec![named("call", Step { wait: Wait::Activity, ..call }), cancel("call")]
    } else {
        vec![call]
    })
}

fn notification(stage: &mut Stage) -> Option<Vec<Step>> {
    let nobody = stage.dice.pick([json!(INVENTED), json!(987_654_321), json!("toString")]);
    let all = [
        notify("notifications/cancelled", Some(json!({"requestId": nobody}))),
        notify(&format!("notifications/{INVENTED}"), None),
        notify("notifications/cancelled", Some(json!({"requestId": nobody, "reason": ""}))),
        notify("notifications/progress", Some(json!({"progressToken": nobody, "progress": 1}))),
        notify("notifications/roots/list_changed", None),
        notify("notifications/initialized", None),
        Step { json: Some(json!({"jsonrpc": "2.0", "id": nobody, "result": {}})), ..Step::default() },
        Step {
            json: Some(json!({"jsonrpc": "2.0", "id": nobody, "error": {"code": -1, "message": ""}})),
            ..Step::default()
        },
    ];
    let defined = if stage.offer.revision.is_stateless() { &all[..3] } else { &all };
    Some(vec![stage.dice.one_of(defined)?.clone(), request(stage.quick())])
}

/// The session stays open beside the main one, until the next ends it with whatever it has left.
fn second_session(stage: &mut Stage) -> Option<Vec<Step>> {
    (stage.offer.transport != Transport::Stdio && !stage.offer.revision.is_stateless()).then_some(())?;
    if stage.offer.transport == Transport::Http && stage.dice.one_in(4) {
        return Some(vec![request(stage.quick()), verb("DELETE"), request(stage.quick())]);
    }
    let write = stage.dice.pick([repeats, subscriptions, timing::left_running, log_level]);
    write(stage).or_else(|| repeats(stage))
}

fn verb(verb: &str) -> Step {
    Step { http: Some(verb.to_owned()), ..Step::default() }
}

/// What has no right answer, or leaves none to the requests after it: blank lines, origins that are
/// no URL, a body that is cut short, an id that is in use, a second `initialize`, and the end of a session
/// that is at work.
pub(super) fn farewell(stage: &mut Stage) -> Vec<Step> {
    let call = timing::lengthy_call(stage).map_or_else(|| stage.quick(), |(call, _)| call);
    let twin = unawaited(Step { id: Some(stage.unique().into()), ..request(call) });
    let blank = |text: &str| unawaited(Step { text: Some(text.to_owned()), ..Step::default() });
    let mut steps = vec![blank(""), blank(" "), blank("\r"), blank("\u{feff}{}"), stage.check()];
    if stage.offer.transport != Transport::Stdio {
        let with = |name: &str, value: &str| Step {
            headers: Map::from_iter([(name.to_owned(), value.into())]),
            ..stage.check()
        };
        steps.extend(["null", "http://", INVENTED].map(|origin| with("Origin", origin)));
        let upload = named("upload", unawaited(with("Content-Length", "9000")));
        steps.extend([upload, pause(20), Step { disconnect: Some("upload".to_owned()), ..Step::default() }, pause(20)]);
    }
    steps.extend([twin.clone(), twin, stage.check()]);
    if !stage.offer.revision.is_stateless() {
        let client = json!({"name": "", "version": ""});
        let hello = json!({"protocolVersion": stage.offer.revision, "capabilities": {}, "clientInfo": client});
        steps.extend([unawaited(request(("initialize", hello))), stage.check(), request(stage.quick())]);
    }
    if stage.offer.transport == Transport::Http && !stage.offer.revision.is_stateless() {
        steps.extend(timing::left_running(stage).into_iter().flatten());
        steps.extend([unawaited(verb("GET")), verb("DELETE"), request(stage.quick()), verb("DELETE"), pause(20)]);
    }
    steps
}
