//! Episodes that damage a valid request: its members, its bytes, or how it travels.
//!
//! The name of a tool is only ever removed or given another type, never another spelling, so
//! that a lenient server cannot read a damaged request as a call of something else.

use mcp_assay_spec::Revision;
use serde_json::{Map, Value, json};

use super::{
    stage::{Manner::Alone, Play, Stage},
    steps::{request, unawaited},
    target::Target,
};
use crate::{
    case::{Step, literal, literal_text},
    event::{Transport, Write},
    protocol::{INVENTED, encode_header, header, members, name_member, pointer_step},
};

/// Stands where bytes will go that JSON values cannot hold.
const HOLE: &str = "mcp-assay-hole";

pub(super) const PLAYS: &[Play] = &[
    Play::new("a member of the envelope", envelope_member, Alone, 2.5),
    Play::new("a member of params", params_member, Alone, 5.0),
    Play::new("duplicate members", duplicate_member, Alone, 0.7),
    Play::new("broken JSON", broken_json, Alone, 1.5),
    Play::new("bad UTF-8", bad_utf8, Alone, 1.0),
    Play::new("unusual JSON", unusual_json, Alone, 2.0),
    Play::new("lone surrogates", lone_surrogate, Alone, 1.5).with_free_turns(12),
    Play::new("deep nesting", deep_nesting, Alone, 1.0).with_free_turns(4),
    Play::new("a large message", large_message, Alone, 0.5).with_free_turns(3),
    Play::new("batches", batch, Alone, 1.0),
    Play::new("split writes", split_write, Alone, 0.7).with_free_turns(6),
    Play::new("headers", headers, Alone, 4.0),
];

fn other_type(stage: &mut Stage, old: &Value) -> Value {
    let all = [json!(null), json!(7), json!(1.5), json!(true), json!(INVENTED), json!([]), json!([null]), json!({})];
    let others: Vec<_> = all.iter().filter(|it| std::mem::discriminant(*it) != std::mem::discriminant(old)).collect();
    stage.dice.one_of(&others).map_or(Value::Null, |it| (*it).clone())
}

/// Removes a member of the object at `pointer`, or gives it another type.
fn damage(stage: &mut Stage, message: &mut Value, pointer: &str, extra: &[&str]) -> Option<()> {
    let object = message.pointer_mut(pointer)?.as_object_mut()?;
    let names: Vec<_> = object.keys().cloned().chain(extra.iter().map(|name| (*name).to_owned())).collect();
    let name = stage.dice.one_of(&names)?;
    let old = object.shift_remove(name).filter(|_| name != "id" || !stage.dice.one_in(2));
    if !stage.dice.one_in(4) {
        let new = other_type(stage, &old.unwrap_or(json!("")));
        // These would be ids like any other, and used more than once.
        object.insert(name.clone(), if name == "id" && new == 7 { json!(1.5) } else { new });
    }
    Some(())
}

/// The check after it shows that the server has read it, without a wait for a reply that may never come.
fn sent(stage: &Stage, step: Step) -> Option<Vec<Step>> {
    Some(if stage.offer.transport == Transport::Stdio { vec![unawaited(step), stage.check()] } else { vec![step] })
}

fn json_step(message: Value) -> Step {
    Step { json: Some(literal(message)), ..Step::default() }
}

/// The driver cannot read routing headers from bytes, so they are taken from the message that the bytes were.
fn bytes_step(stage: &Stage, message: &Value, bytes: Vec<u8>) -> Step {
    let mut headers = Map::new();
    if stage.offer.revision.is_stateless() && stage.offer.transport == Transport::Http {
        let name = message["method"].as_str().and_then(name_member).map(|member| &message["params"][member]);
        headers.insert(header::METHOD.to_owned(), message["method"].clone());
        headers.insert(header::NAME.to_owned(), literal(name.and_then(encode_header).into()));
    }
    match String::from_utf8(bytes) {
        Ok(text) => Step { text: Some(literal_text(&text)), headers, ..Step::default() },
        Err(error) => Step { hex: Some(hex::encode(error.as_bytes())), headers, ..Step::default() },
    }
}

fn quick_message(stage: &mut Stage) -> Value {
    let call = stage.quick();
    stage.message(call)
}

fn envelope_member(stage: &mut Stage) -> Option<Vec<Step>> {
    let mut message = quick_message(stage);
    damage(stage, &mut message, "", &[])?;
    sent(stage, json_step(message))
}

fn params_member(stage: &mut Stage) -> Option<Vec<Step>> {
    let others = [
        ("logging", "logging/setLevel", json!({"level": "info"})),
        (
            "resources.subscribe",
            stage.dice.pick(["resources/subscribe", "resources/unsubscribe"]),
            json!({"uri": stage.uri()}),
        ),
    ];
    let (capability, method, params) = stage.dice.pick(others);
    let is_offered = stage.offer.declares(capability) && !stage.offer.revision.is_stateless();
    let mut message = match stage.dice.below(8) {
        0 if is_offered => stage.message((method, params)),
        1 => {
            json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": INVENTED, "reason": ""}})
        }
        _ => quick_message(stage),
    };
    // The tools' own arguments are broken by their schemas.
    let is_inner = |(name, value): &(&String, &Value)| value.is_object() && *name != "arguments";
    let inner: Vec<_> = members(&message["params"]).filter(is_inner).map(|(name, _)| pointer_step(name)).collect();
    match stage.dice.one_of(&inner).filter(|_| stage.dice.one_in(3)) {
        Some(name) => damage(stage, &mut message, &format!("/params/{name}"), &[])?,
        None if message["method"].as_str()?.ends_with("/list") => damage(stage, &mut message, "/params", &["cursor"])?,
        None => damage(stage, &mut message, "/params", &["_meta"])?,
    }
    sent(stage, json_step(message))
}

fn duplicate_member(stage: &mut Stage) -> Option<Vec<Step>> {
    let message = quick_message(stage);
    let all: Vec<_> = members(&message).chain(members(&message["params"])).collect();
    let (name, value) = stage.dice.one_of(&all)?;
    let member = format!("{}:{value}", json!(name));
    let text = message.to_string().replacen(&member, &format!("{member},{member}"), 1);
    sent(stage, bytes_step(stage, &message, text.into_bytes()))
}

fn broken_json(stage: &mut Stage) -> Option<Vec<Step>> {
    let message = quick_message(stage);
    let whole = message.to_string();
    let text = match stage.dice.below(6) {
        // Up to a colon, so that no name is cut short.
        0 => whole[..*stage.dice.one_of(&Vec::from_iter(whole.match_indices("\":").map(|(at, _)| at + 2)))?].to_owned(),
        1 => format!("{},}}", whole.strip_suffix('}')?),
        2 => whole + stage.dice.pick(["}", "\0", ",", " x", "\r", " \t"]),
        3 => stage.dice.pick([" ", "\t"]).to_owned() + &whole,
        _ => {
            stage.dice.pick(["null", "7", "true", "\"\"", "{}", "{", "]", "\0", "NaN", "Content-Length: 2"]).to_owned()
        }
    };
    sent(stage, bytes_step(stage, &message, text.into_bytes()))
}

/// A request with `filling` in place of a text argument, or else of a value in `_meta`.
fn filled(stage: &mut Stage, filling: &[u8], may_be_argument: bool) -> Option<Vec<Step>> {
    let message = quick_message(stage);
    fill(stage, message, filling, may_be_argument)
}

fn fill(stage: &mut Stage, mut message: Value, filling: &[u8], may_be_argument: bool) -> Option<Vec<Step>> {
    let arguments = message["params"].get_mut("arguments").and_then(Value::as_object_mut).filter(|_| may_be_argument);
    // Not an address, which the filling would turn into another, and nothing with a format.
    let is_free_text = |it: &&mut Value| it.as_str().is_some_and(|text| !text.contains(['.', ':', '-', '=', '/']));
    let mut texts: Vec<_> = arguments.into_iter().flat_map(|all| all.values_mut().filter(is_free_text)).collect();
    let chosen = stage.dice.roll(texts.len());
    match texts.get_mut(chosen) {
        Some(argument) => **argument = HOLE.into(),
        None => message["params"]["_meta"]["com.example/note"] = HOLE.into(),
    }
    let text = message.to_string();
    let (before, after) = text.split_once(&format!("\"{HOLE}\""))?;
    sent(stage, bytes_step(stage, &message, [before.as_bytes(), filling, after.as_bytes()].concat()))
}

fn bad_utf8(stage: &mut Stage) -> Option<Vec<Step>> {
    let bytes: &[u8] =
        stage.dice.pick([b"\"\xff\"", b"\"a\xc3\"", b"\"\xc0\x80\"", b"\"\xed\xa0\x80\"", b"\"\xf0\x9f\x98\""]);
    if stage.dice.one_in(4) {
        return sent(stage, bytes_step(stage, &json!({"method": stage.cheapest_method()}), bytes.to_vec()));
    }
    filled(stage, bytes, true)
}

/// All of it is within JSON's grammar.
fn unusual_json(stage: &mut Stage) -> Option<Vec<Step>> {
    let texts = [r#""\ud800""#, r#""a\udc00b""#, r#""\ud83d\ude00""#, r#""\u0000\/""#, " \t \"a\" "];
    let numbers = ["1e400", "-0", "1E+2", "123456789012345678901234567890", "0.1e-999"];
    let is_text = !stage.dice.one_in(3);
    let filling = stage.dice.pick(if is_text { texts } else { numbers });
    filled(stage, filling.as_bytes(), is_text)
}

/// What a host sends that has cut a text within an emoji.
fn lone_surrogate(stage: &mut Stage) -> Option<Vec<Step>> {
    let has_text = |it: &Target| it.usual.iter().flat_map(members).any(|(_, value)| value.is_string());
    let call = stage.call(|it| it.habits.is_quick() && has_text(it))?;
    let message = stage.message(call);
    fill(stage, message, br#""a\ud83d""#, true)
}

fn deep_nesting(stage: &mut Stage) -> Option<Vec<Step>> {
    let ((open, close), depth) =
        (stage.dice.pick([("[", "]"), ("{\"a\":", "}")]), stage.dice.pick([60, 300, 3000, 20_000]));
    // At the least depth, an argument would pass for valid only because it is too deep to be checked.
    let may_be_argument = depth > 100 && stage.dice.one_in(2);
    filled(stage, format!("{}1{}", open.repeat(depth), close.repeat(depth)).as_bytes(), may_be_argument)
}

/// Longer than a pipe's buffer, with characters of several bytes across every boundary.
fn large_message(stage: &mut Stage) -> Option<Vec<Step>> {
    let (unit, bytes) = stage.dice.pick([("€", 210_000), ("a", 1_100_000), ("a", 70_000)]);
    let text = unit.repeat(bytes / unit.len());
    let (method, mut params) = stage.quick();
    params["_meta"] = json!({"com.example/note": text});
    Some(vec![request((method, params))])
}

fn batch(stage: &mut Stage) -> Option<Vec<Step>> {
    let is_defined = stage.offer.revision == Revision::V2025_03_26;
    let mut all: Vec<_> = (0..stage.dice.pick([0, 1, 2, 9])).map(|_| quick_message(stage)).collect();
    if stage.dice.one_in(3) {
        all.push(stage.dice.pick([json!(null), json!(7), json!([]), json!({})]));
    }
    if is_defined { Some(vec![json_step(all.into())]) } else { sent(stage, json_step(all.into())) }
}

fn split_write(stage: &mut Stage) -> Option<Vec<Step>> {
    (stage.offer.transport == Transport::Stdio).then_some(())?;
    if stage.dice.one_in(2) {
        let first = unawaited(Step { write: Write::Joined, ..request(stage.quick()) });
        return Some(vec![first, Step { write: Write::Joined, ..request(stage.quick()) }]);
    }
    let id = stage.dice.one_in(2).then(|| format!("{}é", stage.unique()).into());
    Some(vec![Step { write: Write::Split, id, ..request(stage.quick()) }])
}

fn headers(stage: &mut Stage) -> Option<Vec<Step>> {
    (stage.offer.transport != Transport::Stdio).then_some(())?;
    let mut step = request(stage.quick());
    let long = format!("{INVENTED}{}", "x".repeat(3000));
    let names = [header::VERSION, header::SESSION, header::METHOD, header::NAME, header::LAST_EVENT_ID];
    let name = stage.dice.pick(names);
    let value =
        stage.dice.pick([None, Some(""), Some(INVENTED), Some("=?base64?!?="), Some("%"), Some("é"), Some(&long)]);
    let origin = format!("http://{INVENTED}.invalid:99999");
    let (name, value) = match stage.dice.below(10) {
        0 => return Some(vec![Step { lower_case_headers: true, ..step }]),
        1 => {
            let verb = stage.dice.pick(["OPTIONS", "HEAD", "PUT"]);
            return Some(vec![Step { http: Some(verb.to_owned()), ..Step::default() }]);
        }
        2 => (
            "Content-Type",
            Some(stage.dice.pick(["application/json; charset=utf-8", "application/json;charset=UTF-8"])),
        ),
        3 => ("Origin", Some(&*origin)),
        4 => ("Accept", value),
        5 => ("Accept", Some(stage.dice.pick(["*/*", "application/json", "text/event-stream;q=0.5,application/json"]))),
        _ => (name, value),
    };
    step.headers.insert(name.to_owned(), value.into());
    Some(vec![step])
}
