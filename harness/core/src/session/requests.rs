//! Episodes of well-formed requests with something odd outside the arguments.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use serde_json::{Value, json};

use super::{
    lead::is_own_uri,
    stage::{Manner::*, Play, Stage},
    steps::{cancel, named, request, unawaited},
    target::Kind,
};
use crate::{case::Step, protocol::INVENTED};

pub(super) const PLAYS: &[Play] = &[
    Play::new("cursors", cursors, InOrder, 4.0),
    Play::new("resources", resources, Pipelined, 3.0),
    Play::new("request ids", odd_id, Alone, 1.5).with_free_turns(1),
    Play::new("_meta", odd_meta, Pipelined, 1.5),
    Play::new("completion contexts", odd_context, Pipelined, 1.0).with_free_turns(4),
    Play::new("absent arguments", absent_arguments, Pipelined, 0.7),
    Play::new("unknown names", unknown_name, Pipelined, 1.0),
    Play::new("unknown methods", unknown_method, Pipelined, 0.5),
];

fn cursors(stage: &mut Stage) -> Option<Vec<Step>> {
    let mut steps: Vec<_> = (0..6).filter_map(|_| odd_cursor(stage)).collect();
    steps.extend(steps.last().cloned());
    Some(steps)
}

/// One that was issued, perhaps for another list, or one made from it.
fn odd_cursor(stage: &mut Stage) -> Option<Step> {
    let method = stage.list_method()?;
    let may_be_foreign = stage.dice.one_in(3);
    let own: Vec<_> = stage.offer.cursors.iter().filter(|(of, _)| of == method || may_be_foreign).collect();
    let issued = stage.dice.one_of(&own).map_or("1".to_owned(), |(_, cursor)| cursor.clone());
    let number = stage.dice.pick(["-1", "0", "1.5", "99999999999999999999", "NaN", "", "1000"]);
    let renumber = |text: &str| match text.find(|it: char| it.is_ascii_digit()) {
        Some(at) => format!("{}{number}{}", &text[..at], text[at..].trim_start_matches(|it: char| it.is_ascii_digit())),
        None => number.to_owned(),
    };
    let decode = |engine| Some((engine, String::from_utf8(Engine::decode(engine, &issued).ok()?).ok()?));
    let decoded = decode(&STANDARD).or_else(|| decode(&URL_SAFE_NO_PAD));
    let cursor = match stage.dice.below(7) {
        kind if kind == 0 || may_be_foreign => issued,
        1 => issued[..issued.floor_char_boundary(stage.dice.roll(issued.len()))].to_owned(),
        2 => issued + stage.dice.pick(["=", " ", "\0", "é", "0"]),
        3 => STANDARD.encode(stage.dice.pick(["null", "{}", "[]", "{", "\u{fffd}", "-1"])),
        4 => stage.dice.pick(["", "null", "{}", "%", "!", "😀", "constructor", INVENTED]).to_owned(),
        _ => decoded.map_or_else(|| renumber(&issued), |(engine, text)| engine.encode(renumber(&text))),
    };
    Some(request((method, json!({"cursor": cursor}))))
}

/// Each listed resource, and URIs that neither the list nor a template gives.
fn resources(stage: &mut Stage) -> Option<Vec<Step>> {
    stage.offer.declares("resources").then_some(())?;
    let uri = stage.dice.one_in(2).then(|| stage.templated_uri()).flatten().unwrap_or_else(|| stage.uri());
    let uri = uri.as_str().filter(|uri| is_own_uri(uri))?;
    let long = "x".repeat(3000);
    let tails = ["/", "%", "%zz", "%00", "%ff", "%E0%A4", "%2F", "?", "?a=1&a=2", "#a", " ", "é", "//a", ".", &long];
    // Only after the host, so that it stays the same.
    let path = uri.find("://").map_or(0, |scheme| scheme + 3);
    let parent = uri[path..].rfind('/').map_or(uri, |last| &uri[..=path + last]);
    let odd = match stage.dice.below(8) {
        0 => parent.to_owned(),
        1 => stage.dice.pick(["", ":", "a", &uri[..path], &uri.to_uppercase()]).to_owned(),
        _ => format!("{uri}{}", stage.dice.pick(tails)),
    };
    let uris = stage.listed_uri().into_iter().chain([odd.into()]);
    Some(uris.map(|uri| request(("resources/read", json!({"uri": uri})))).collect())
}

/// After a handshake an id is good for one request, so the fixed ones all go at a session's first turn.
fn odd_id(stage: &mut Stage) -> Option<Vec<Step>> {
    let is_first = !std::mem::replace(&mut stage.has_used_odd_ids, true);
    if is_first || (stage.offer.revision.is_stateless() && stage.dice.one_in(4)) {
        let numbers = [0, -1, 1 << 31, 1 << 32, (1 << 53) - 1, 1 - (1_i64 << 53)].map(Value::from);
        let texts = ["", "0", "1", "-1", "null", "1.0", "constructor", "__proto__"].map(Value::from);
        let with_id = |id: Value| {
            // Most code that takes these for no id at all is on the path of a tool.
            let call = (is_first && (id == 0 || id == "")).then(|| stage.tool_call()).flatten();
            Step { id: Some(id), ..request(call.unwrap_or_else(|| stage.quick())) }
        };
        return Some(numbers.into_iter().chain(texts).map(with_id).collect());
    }
    let long = "x".repeat(300);
    let id = stage.unique() + stage.dice.pick(["\"", "\\", "\n", "\0", "\u{2028}", "😀", " ", "%s", &long]);
    let call = Step { id: Some(id.into()), ..request(stage.quick()) };
    Some(if stage.dice.one_in(4) { vec![named("call", unawaited(call)), cancel("call")] } else { vec![call] })
}

/// A context that is there, but lacks what the completion depends on.
fn odd_context(stage: &mut Stage) -> Option<Vec<Step>> {
    let (method, params) = stage.call(|it| matches!(it.kind, Kind::Completion(..)))?;
    let own = params["argument"]["name"].as_str()?;
    let contexts =
        [json!({"arguments": {}}), json!({}), json!({"arguments": {own: "a"}}), json!({"arguments": {INVENTED: ""}})];
    let with = |context| {
        let mut params = params.clone();
        params["context"] = context;
        request((method, params))
    };
    Some(contexts.map(with).into())
}

fn odd_meta(stage: &mut Stage) -> Option<Vec<Step>> {
    let (method, mut params) = stage.quick();
    let token = stage.unique() + stage.dice.pick(["", "😀\n", "\"", &"x".repeat(300)]);
    let members = [
        ("progressToken", json!(token)),
        ("com.example/note", json!(null)),
        ("note", json!([])),
        ("com.example/more", json!({"a": {"b": [1.5, "\0", null]}})),
        ("constructor", json!("x".repeat(stage.dice.pick([0, 9000])))),
        ("com.example/flag", json!(stage.dice.pick([json!(true), json!(0), json!({})]))),
        ("traceparent", json!("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")),
    ];
    let is_empty = stage.dice.one_in(6);
    params["_meta"] = members.into_iter().filter(|_| !is_empty && stage.dice.roll(3) > 0).collect();
    Some(vec![request((method, params))])
}

fn absent_arguments(stage: &mut Stage) -> Option<Vec<Step>> {
    let (method, params) =
        stage.call(|it| matches!(it.kind, Kind::Tool(_) | Kind::Prompt(_)) && it.habits.is_quick())?;
    Some(vec![request((method, json!({"name": params["name"]})))])
}

/// Every name holds our own mark, so that none can be that of a real tool.
fn unknown_name(stage: &mut Stage) -> Option<Vec<Step>> {
    let long = "x".repeat(1000);
    let name = format!("{INVENTED}{}", stage.dice.pick(["", " ", "\0", "\n", "😀", "(", "%", "/a", ".a", &long]));
    let inherited = stage.dice.pick(["constructor", "__proto__", "toString", ""]);
    let mut completion = stage.call(|it| matches!(it.kind, Kind::Completion(..))).unwrap_or_default().1;
    completion["argument"] = json!({"name": stage.dice.pick(["", "constructor", "__proto__", &name]), "value": "a"});
    let (capability, method, params) = stage.dice.pick([
        ("completions", "completion/complete", completion),
        ("tools", "tools/call", json!({"name": name, "arguments": {}})),
        ("prompts", "prompts/get", json!({"name": name})),
        // A table of prompts that is a JavaScript object has these without defining them.
        ("prompts", "prompts/get", json!({"name": inherited})),
        ("resources", "resources/read", json!({"uri": format!("{INVENTED}://a/{name}")})),
        (
            "completions",
            "completion/complete",
            json!({"ref": {"type": "ref/prompt", "name": name}, "argument": {"name": name, "value": ""}}),
        ),
    ]);
    let is_whole = method != "completion/complete" || params.get("ref").is_some();
    (is_whole && stage.offer.declares(capability)).then(|| vec![request((method, params))])
}

fn unknown_method(stage: &mut Stage) -> Option<Vec<Step>> {
    let ours = format!("{INVENTED}{}", stage.dice.pick(["/", "/a/b", ".a", &"x".repeat(1000)]));
    let method = stage.dice.pick(["constructor", "__proto__", "toString", "tools", "tools/", "/", "rpc.a", &ours]);
    Some(vec![request((method, json!({})))])
}
