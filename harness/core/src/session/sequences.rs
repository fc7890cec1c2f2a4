//! Episodes of well-formed messages in an order, or with a timing, that servers seldom meet.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{
    stage::{Play, Stage, await_all, literal, notify, pause, request, unawaited},
    target::Kind,
};
use crate::{
    case::{Answer, Choice, Retry, Step, Wait},
    event::Transport,
    protocol::{INVENTED, LOG_LEVELS, meta},
};

pub(super) const SECOND_SESSION: &str = "a second session";

/// None repeats `initialize`: nothing on a connection is judged after that.
pub(super) const PLAYS: &[Play] = &[
    Play { label: "repeats", write: repeats },
    Play { label: "requests in flight together", write: in_flight_together },
    Play { label: "cancelling a quick request", write: |stage| Some(cancelled(stage.quick(), stage)) },
    Play {
        label: "cancelling a slow request",
        write: |stage| super::tasks::sequence(stage).or_else(|| Some(cancelled(stage.call(|it| it.is_slow)?, stage))),
    },
    Play { label: "slow requests in flight together", write: slow_together },
    Play { label: "subscriptions", write: subscriptions },
    Play { label: "cursors", write: cursors },
    Play { label: "resources", write: resources },
    Play { label: "request ids", write: odd_id },
    Play { label: "_meta", write: odd_meta },
    Play { label: "absent arguments", write: absent_arguments },
    Play { label: "unknown names", write: unknown_name },
    Play { label: "log levels", write: log_level },
    Play { label: "answers to the server's requests", write: answers },
    Play { label: "notifications", write: notification },
    Play { label: "early disconnects", write: disconnect },
    Play { label: SECOND_SESSION, write: second_session },
];

fn repeats(stage: &mut Stage) -> Option<Vec<Step>> {
    Some(vec![request(stage.quick()); stage.dice.pick([2, 2, 3, 5, 12])])
}

fn in_flight_together(stage: &mut Stage) -> Option<Vec<Step>> {
    let kinds: Vec<_> = (0..stage.dice.pick([1, 1, 2, 4])).map(|_| unawaited(request(stage.quick()))).collect();
    let copies = (0..stage.dice.pick([2, 3, 8, 40])).filter_map(|_| stage.dice.one_of(&kinds).cloned());
    Some(copies.chain([await_all()]).collect())
}

fn slow_together(stage: &mut Stage) -> Option<Vec<Step>> {
    let slow = unawaited(request(stage.call(|it| it.is_slow && !it.asks)?));
    let mut steps = vec![slow; stage.dice.pick([1, 2, 2, 12])];
    steps.extend((0..stage.dice.below(4)).map(|_| request(stage.quick())));
    Some(steps)
}

fn named(step: Step) -> Step {
    Step { name: Some("call".to_owned()), ..step }
}

fn cancel(name: &str) -> Step {
    Step { cancel: Some(name.to_owned()), ..Step::default() }
}

/// At once, while it runs or when it is over; perhaps twice, and perhaps with the same call after it.
fn cancelled((method, mut params): (&str, Value), stage: &mut Stage) -> Vec<Step> {
    let again = request((method, params.clone()));
    if stage.dice.one_in(2) {
        params["_meta"] = json!({"progressToken": stage.unique()});
    }
    let call = named(request((method, params)));
    let mut steps = match stage.dice.below(6) {
        0 | 1 => vec![unawaited(call)],
        2 => vec![unawaited(call), pause(stage.dice.pick([1, 5, 25]))],
        3 => vec![Step { wait: Wait::Reply, patience: Some(10.into()), ..call }],
        _ => vec![Step { wait: Wait::Reply, patience: Some(100.into()), ..call }],
    };
    steps.extend(vec![cancel("call"); stage.dice.pick([1, 1, 2])]);
    steps.extend(stage.dice.one_in(2).then(|| unawaited(again)));
    steps
}

fn subscriptions(stage: &mut Stage) -> Option<Vec<Step>> {
    let is_stateless = stage.offer.revision.is_stateless();
    (is_stateless || stage.offer.declares("resources.subscribe")).then_some(())?;
    let (uris, mut steps, mut listens) = ([stage.uri(), stage.uri()], Vec::new(), Vec::new());
    for _ in 0..2 + stage.dice.below(6) {
        let uri = &uris[usize::from(stage.dice.one_in(4))];
        steps.extend(match stage.dice.below(7) {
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
            4 if stage.offer.declares("resources") => Some(request(("resources/read", json!({"uri": uri})))),
            _ => stage.tool_call().map(request),
        });
    }
    steps.extend(listens.iter().map(|name| cancel(name)));
    Some(steps)
}

fn cursors(stage: &mut Stage) -> Option<Vec<Step>> {
    let mut steps: Vec<_> = (0..6).filter_map(|_| odd_cursor(stage)).collect();
    steps.extend(steps.last().cloned());
    Some(steps)
}

/// One that was issued, perhaps for another list, or one made from it.
fn odd_cursor(stage: &mut Stage) -> Option<Step> {
    let method = stage.list_method()?;
    let may_be_foreign = stage.dice.one_in(2);
    let own: Vec<_> = stage.offer.cursors.iter().filter(|(of, _)| of == method || may_be_foreign).collect();
    let issued = stage.dice.one_of(&own).map_or("1".to_owned(), |(_, cursor)| cursor.clone());
    let number = stage.dice.pick(["-1", "0", "1.5", "99999999999999999999", "NaN", "", "1000"]);
    let renumber = |text: &str| match text.find(|it: char| it.is_ascii_digit()) {
        Some(at) => format!("{}{number}{}", &text[..at], text[at..].trim_start_matches(|it: char| it.is_ascii_digit())),
        None => number.to_owned(),
    };
    let decoded = STANDARD.decode(&issued).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let cursor = match stage.dice.below(7) {
        kind if kind == 0 || may_be_foreign => issued,
        1 => issued[..issued.floor_char_boundary(stage.dice.below(issued.len()))].to_owned(),
        2 => issued + stage.dice.pick(["=", " ", "\0", "é", "0"]),
        3 => STANDARD.encode(stage.dice.pick(["null", "{}", "[]", "{", "\u{fffd}", "-1"])),
        4 => stage.dice.pick(["", "null", "{}", "%", "!", "😀", "constructor", INVENTED]).to_owned(),
        _ => decoded.map_or_else(|| renumber(&issued), |text| STANDARD.encode(renumber(&text))),
    };
    Some(request((method, json!({"cursor": cursor}))))
}

/// URIs that expanding a template never gives.
fn resources(stage: &mut Stage) -> Option<Vec<Step>> {
    stage.offer.declares("resources").then_some(())?;
    let templated = stage.call(|it| matches!(it.kind, Kind::Template(_))).filter(|_| stage.dice.one_in(2));
    let uri = templated.map_or_else(|| stage.uri(), |(_, mut params)| params["uri"].take());
    // Only after the host, so that it stays the same.
    let uri = uri.as_str().filter(|uri| !uri.starts_with("http"))?;
    let tail = stage.dice.pick(["", "/", "%", "%zz", "%00", "%ff", "%E0%A4", "%2F", "?", "?a=1&a=2", "#a", " ", "é"]);
    Some(vec![request(("resources/read", json!({"uri": format!("{uri}{tail}")})))])
}

fn odd_id(stage: &mut Stage) -> Option<Vec<Step>> {
    let numbers = [0, -1, 1 << 31, 1 << 32, (1 << 53) - 1, 1 - (1_i64 << 53)].map(Value::from);
    let texts = ["", "0", "1", "-1", "null", "1.0", "constructor", "__proto__"].map(Value::from);
    stage.odd_ids += 1;
    let id = numbers.into_iter().chain(texts).nth(stage.odd_ids - 1).unwrap_or_else(|| {
        let long = "x".repeat(300);
        (stage.unique() + stage.dice.pick(["\"", "\\", "\n", "\0", "\u{2028}", "😀", " ", "%s", &long])).into()
    });
    let call = Step { id: Some(id), ..request(stage.quick()) };
    Some(if stage.dice.one_in(4) { vec![named(unawaited(call)), cancel("call")] } else { vec![call] })
}

fn odd_meta(stage: &mut Stage) -> Option<Vec<Step>> {
    let slow = stage.dice.one_in(8).then(|| stage.call(|it| it.is_slow && !it.asks)).flatten();
    let (is_slow, (method, mut params)) = (slow.is_some(), slow.unwrap_or_else(|| stage.quick()));
    let unique = stage.unique();
    let tokens =
        [json!(0), json!(""), json!(-1), json!((1_u64 << 53) - 1), json!(format!("{unique}😀\n")), json!(unique)];
    let token = tokens[if is_slow { tokens.len() - 1 } else { stage.dice.below(tokens.len()) }].clone();
    params["_meta"] = json!({"progressToken": token});
    let values = [json!(null), json!([]), json!({"a": {"b": [1.5, "\0"]}}), json!("x".repeat(9000))];
    for (name, value) in ["com.example/note", "note", "com.example/more", "constructor"].into_iter().zip(values) {
        if !stage.dice.one_in(4) {
            params["_meta"][name] = value;
        }
    }
    let call = request((method, params));
    Some(vec![if is_slow { unawaited(call) } else { call }])
}

fn absent_arguments(stage: &mut Stage) -> Option<Vec<Step>> {
    let (method, params) = stage.call(|it| matches!(it.kind, Kind::Tool(_) | Kind::Prompt(_)) && !it.is_slow)?;
    Some(vec![request((method, json!({"name": params["name"]})))])
}

/// Every name holds our own mark, so that none can be that of a real tool.
fn unknown_name(stage: &mut Stage) -> Option<Vec<Step>> {
    let long = "x".repeat(1000);
    let name = format!("{INVENTED}{}", stage.dice.pick(["", " ", "\0", "\n", "😀", "(", "%", "/a", ".a", &long]));
    let (capability, method, params) = stage.dice.pick([
        ("tools", "tools/call", json!({"name": name, "arguments": {}})),
        ("prompts", "prompts/get", json!({"name": name})),
        // A table of prompts that is a JavaScript object has these without defining them.
        ("prompts", "prompts/get", json!({"name": "constructor"})),
        ("resources", "resources/read", json!({"uri": format!("{INVENTED}://a/{name}")})),
        (
            "completions",
            "completion/complete",
            json!({"ref": {"type": "ref/prompt", "name": name}, "argument": {"name": name, "value": ""}}),
        ),
    ]);
    stage.offer.declares(capability).then(|| vec![request((method, params))])
}

fn log_level(stage: &mut Stage) -> Option<Vec<Step>> {
    let (level, (method, mut params)) = (stage.dice.pick(LOG_LEVELS), stage.quick());
    if stage.offer.revision.is_stateless() {
        params["_meta"] = json!({meta::LOG_LEVEL: level});
        return Some(vec![request((method, params))]);
    }
    let set = request(("logging/setLevel", json!({"level": level})));
    stage.offer.declares("logging").then(|| vec![set, request((method, params))])
}

fn answers(stage: &mut Stage) -> Option<Vec<Step>> {
    use {Answer::*, Retry::*};
    let call = Step { patience: Some(100.into()), ..request(stage.call(|it| it.asks)?) };
    let answer = stage.dice.pick([Decline, Cancel, Error, Malformed, Incomplete, NoRoots, GoneRoots, Hold]);
    if stage.offer.revision.is_stateless() && (answer == Hold || stage.dice.one_in(2)) {
        let how = [Never, AlteredState, AlteredSignature, OtherArguments, ExtraResponse, NoResponses, NotAnObject];
        return Some(vec![Step { retry: Some(Choice::Fixed(stage.dice.pick(how))), ..call }]);
    }
    let call = Step { answer: Some(Choice::Fixed(answer)), ..call };
    Some(if answer == Hold { vec![named(Step { wait: Wait::Activity, ..call }), cancel("call")] } else { vec![call] })
}

fn notification(stage: &mut Stage) -> Option<Vec<Step>> {
    let nobody = stage.dice.pick([json!(INVENTED), json!(987_654_321), json!("toString")]);
    let all = [
        notify("notifications/cancelled", Some(json!({"requestId": nobody}))),
        notify(&format!("notifications/{INVENTED}"), None),
        notify("notifications/progress", Some(json!({"progressToken": nobody, "progress": 1}))),
        notify("notifications/roots/list_changed", None),
        notify("notifications/initialized", None),
        Step { json: Some(json!({"jsonrpc": "2.0", "id": nobody, "result": {}})), ..Step::default() },
        Step {
            json: Some(json!({"jsonrpc": "2.0", "id": nobody, "error": {"code": -1, "message": ""}})),
            ..Step::default()
        },
    ];
    let defined = if stage.offer.revision.is_stateless() { &all[..2] } else { &all };
    Some(vec![stage.dice.one_of(defined)?.clone(), request(stage.quick())])
}

fn disconnect(stage: &mut Stage) -> Option<Vec<Step>> {
    (stage.offer.transport == Transport::Http).then_some(())?;
    let slow = stage.call(|it| it.is_slow && !it.asks).filter(|_| stage.dice.one_in(2));
    let mut opened = request(slow.unwrap_or_else(|| stage.quick()));
    if !stage.offer.revision.is_stateless() && stage.dice.one_in(3) {
        opened = Step { http: Some("GET".to_owned()), ..Step::default() };
        let event = stage.dice.pick([Value::Null, json!(""), json!("-1"), json!(INVENTED), json!("a_b_c")]);
        opened.headers.insert(crate::protocol::header::LAST_EVENT_ID.to_owned(), literal(event));
    }
    let dropped = Step { disconnect: Some("call".to_owned()), ..Step::default() };
    Some(vec![named(unawaited(opened)), pause(stage.dice.pick([1, 2, 10])), dropped, stage.check()])
}

/// The session ends with whatever it has left running or subscribed.
fn second_session(stage: &mut Stage) -> Option<Vec<Step>> {
    (stage.offer.transport != Transport::Stdio && !stage.offer.revision.is_stateless()).then_some(())?;
    let write = stage.dice.pick([repeats, subscriptions, slow_together, log_level]);
    write(stage).or_else(|| repeats(stage))
}
