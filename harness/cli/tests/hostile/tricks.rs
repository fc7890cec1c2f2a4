//! The ways in which a server can try to hurt us, each with what we must make of it.

use std::{
    io::{self, Write},
    sync::Once,
    thread::{sleep, spawn},
    time::Duration,
};

use serde_json::{Map, Value, json};

use crate::server::{
    Framing::{self, Body, Events, Lines},
    Outlet, tool,
};

type Play = fn(request: &Value, reply: Value, &mut Outlet) -> io::Result<()>;

pub struct Trick {
    pub name: &'static str,
    /// It is played in place of each result whose method starts with this.
    pub on: &'static str,
    pub play: Play,
    pub framings: &'static [Framing],
    pub expected: Expected,
}

impl Trick {
    /// Whether its cost lies in our timeouts, and not in our work.
    pub fn mostly_waits(&self) -> bool {
        ["endless-progress", "drip-for-ever", "never-read"].contains(&self.name)
    }
}

pub enum Expected {
    /// Nothing fails, a note holds this text, and the prompts are still tested.
    Limit(&'static str),
    /// The same, with no need of a note.
    Endured,
    /// Nothing fails, and a note says that some cases did not run.
    GivenUp,
    /// It breaks this rule.
    Fails(&'static str),
    /// Exit status 3, with this text.
    Untestable(&'static str),
}

use Expected::{Endured, Fails, GivenUp, Limit, Untestable};

const fn trick(
    name: &'static str,
    on: &'static str,
    play: Play,
    framings: &'static [Framing],
    expected: Expected,
) -> Trick {
    Trick { name, on, play, framings, expected }
}

const ALL: &[Framing] = &[Lines, Events, Body];
const STREAMS: &[Framing] = &[Lines, Events];

pub const TRICKS: &[Trick] = &[
    trick("endless-message", "tools/call", endless_message, ALL, Limit("64 MiB")),
    trick("endless-list", "tools/list", endless_message, &[Lines], Limit("64 MiB")),
    trick("endless-greeting", "initialize", endless_message, &[Lines, Body], Untestable("64 MiB")),
    trick("endless-comments", "tools/call", endless_comments, &[Events], Limit("flood")),
    trick("endless-notifications", "tools/call", endless_notifications, STREAMS, Limit("flood")),
    trick("endless-large-notifications", "tools/call", endless_large_notifications, &[Lines], Limit("flood")),
    trick("endless-requests", "tools/call", endless_requests, STREAMS, Limit("requests")),
    trick("endless-progress", "tools/call", endless_progress, &[Events], Limit("still sending")),
    trick("endless-junk", "tools/call", endless_junk, &[Lines], Fails("stdio/stdout-only-messages")),
    trick("chatter", "", chatter, &[Lines], Endured),
    trick("stderr-flood", "initialize", stderr_flood, &[Lines], Endured),
    trick("drip-for-ever", "tools/list", drip_for_ever, ALL, Limit("still arriving")),
    trick("drip-everything", "", drip, &[Lines, Body], GivenUp),
    trick("never-read", "logging/setLevel", never_read, &[Lines], Fails("robustness/keeps-serving")),
    trick("endless-empty-pages", "tools/list", endless_empty_pages, &[Lines], Limit("limit on pages")),
    trick("endless-full-pages", "tools/list", endless_full_pages, &[Lines], Limit("limit on pages")),
    trick("large-result", "tools/call", large_result, &[Lines, Events], Endured),
    trick("many-values", "tools/call", many_values, &[Lines], Limit("memory")),
    trick("deep-result", "tools/call", deep_result, &[Lines, Body], Endured),
    trick("redirect", "tools/call", redirect, &[Body], Endured),
    trick("stubborn", "initialize", stubborn, &[Lines], Endured),
    trick("exploding-references", "tools/list", exploding_references, &[Lines], Endured),
    trick("exploding-choices", "tools/list", exploding_choices, &[Lines], Endured),
    trick("exploding-sizes", "tools/list", exploding_sizes, &[Lines], Endured),
    trick("exploding-patterns", "tools/list", exploding_patterns, &[Lines], Endured),
    trick("costly-patterns", "tools/list", costly_patterns, &[Lines], Endured),
];

fn for_ever(outlet: &mut Outlet, text: &str) -> io::Result<()> {
    let block = text.repeat(1 + (64 << 10) / text.len());
    loop {
        outlet.raw(block.as_bytes())?;
    }
}

fn begin_message(outlet: &mut Outlet) -> io::Result<()> {
    outlet.raw(outlet.framed(r#"{"jsonrpc":"2.0","result":{"text":""#).trim_end().as_bytes())
}

fn log(text: &str) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "emergency", "data": text}})
}

fn endless_message(_: &Value, _: Value, outlet: &mut Outlet) -> io::Result<()> {
    begin_message(outlet)?;
    for_ever(outlet, "x")
}

fn endless_comments(_: &Value, _: Value, outlet: &mut Outlet) -> io::Result<()> {
    for_ever(outlet, &format!(": {}\n", "x".repeat(10_000)))
}

fn endless_notifications(_: &Value, _: Value, outlet: &mut Outlet) -> io::Result<()> {
    for_ever(outlet, &outlet.framed(log("Still here.")))
}

fn endless_large_notifications(_: &Value, _: Value, outlet: &mut Outlet) -> io::Result<()> {
    for_ever(outlet, &outlet.framed(log(&"x".repeat(3 << 20))))
}

fn endless_requests(_: &Value, _: Value, outlet: &mut Outlet) -> io::Result<()> {
    (0..u64::MAX).try_for_each(|id| outlet.send(json!({"jsonrpc": "2.0", "id": id, "method": "ping"})))
}

fn endless_progress(request: &Value, _: Value, outlet: &mut Outlet) -> io::Result<()> {
    (0..u64::MAX).try_for_each(|progress| {
        sleep(Duration::from_millis(100));
        let params = json!({"progressToken": request["params"]["_meta"]["progressToken"], "progress": progress});
        let has_token = !params["progressToken"].is_null();
        let report = json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params});
        outlet.send(if has_token { report } else { log("Still here.") })
    })
}

fn endless_junk(_: &Value, _: Value, outlet: &mut Outlet) -> io::Result<()> {
    for_ever(outlet, "y\n")
}

fn chatter(request: &Value, reply: Value, outlet: &mut Outlet) -> io::Result<()> {
    let count = if request["method"] == "initialize" { 0 } else { 200 };
    outlet.raw(outlet.framed(log("About to answer.")).repeat(count).as_bytes())?;
    outlet.send(reply)
}

fn stderr_flood(_: &Value, reply: Value, outlet: &mut Outlet) -> io::Result<()> {
    static STARTED: Once = Once::new();
    let block = "A line of noise.\n".repeat(4000);
    STARTED.call_once(|| drop(spawn(move || while io::stderr().write_all(block.as_bytes()).is_ok() {})));
    outlet.send(reply)
}

fn drip_for_ever(_: &Value, _: Value, outlet: &mut Outlet) -> io::Result<()> {
    begin_message(outlet)?;
    loop {
        sleep(Duration::from_millis(50));
        outlet.raw(b"x")?;
    }
}

fn drip(_: &Value, reply: Value, outlet: &mut Outlet) -> io::Result<()> {
    outlet.framed(reply).bytes().try_for_each(|byte| {
        sleep(Duration::from_millis(10));
        outlet.raw(&[byte])
    })
}

fn never_read(_: &Value, _: Value, _: &mut Outlet) -> io::Result<()> {
    sleep(Duration::MAX);
    Ok(())
}

fn send_page(request: &Value, mut reply: Value, outlet: &mut Outlet, size: u64) -> io::Result<()> {
    let first = request["params"]["cursor"].as_str().and_then(|it| it.parse().ok()).unwrap_or(0_u64);
    let schema = json!({"type": "object", "description": "x".repeat(20_000)});
    let tools: Vec<_> =
        (first..first + size).map(|it| json!({"name": format!("t{it}"), "inputSchema": schema})).collect();
    reply["result"] = json!({"tools": tools, "nextCursor": (first + size + 1).to_string()});
    outlet.send(reply)
}

fn endless_empty_pages(request: &Value, reply: Value, outlet: &mut Outlet) -> io::Result<()> {
    send_page(request, reply, outlet, 0)
}

fn endless_full_pages(request: &Value, reply: Value, outlet: &mut Outlet) -> io::Result<()> {
    send_page(request, reply, outlet, 50)
}

/// Sends a tool's result with `json` in its `_meta`.
fn send_with(reply: &Value, json: &str, outlet: &mut Outlet) -> io::Result<()> {
    let result = format!(r#"{{"content":[],"_meta":{{"com.example/load":{json}}}}}"#);
    outlet.send(format_args!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, reply["id"]))
}

fn large_result(request: &Value, reply: Value, outlet: &mut Outlet) -> io::Result<()> {
    let lines = if request["params"]["name"] == "one" { 50_000 } else { 1 };
    let text = format!("{}\\n", "x".repeat(998)).repeat(lines);
    let result = format!(r#"{{"content":[{{"type":"text","text":"{text}"}}]}}"#);
    outlet.send(format_args!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, reply["id"]))
}

fn many_values(_: &Value, reply: Value, outlet: &mut Outlet) -> io::Result<()> {
    send_with(&reply, &format!("[{}0]", "[0],".repeat(1_000_000)), outlet)
}

fn deep_result(_: &Value, reply: Value, outlet: &mut Outlet) -> io::Result<()> {
    send_with(&reply, &("[".repeat(100_000) + &"]".repeat(100_000)), outlet)
}

fn redirect(_: &Value, _: Value, outlet: &mut Outlet) -> io::Result<()> {
    outlet.head = Some("HTTP/1.1 307 -\r\nLocation: http://elsewhere.invalid/\r\nConnection: close\r\n\r\n".to_owned());
    outlet.raw(b"")
}

/// Leaves a child that ignores SIGTERM, in a process group of its own.
fn stubborn(_: &Value, reply: Value, outlet: &mut Outlet) -> io::Result<()> {
    let mut child = std::process::Command::new("sh");
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut child, 0);
    child.args(["-c", "trap '' TERM; sleep 120"]).spawn()?;
    outlet.send(reply)
}

/// Lists the usual two tools, with this as their one required argument.
fn send_tools(mut reply: Value, argument: Value, definitions: Value, outlet: &mut Outlet) -> io::Result<()> {
    let schema = json!({"type": "object", "properties": {"a": argument}, "required": ["a"], "$defs": definitions});
    reply["result"]["tools"] = json!([tool("one", schema.clone()), tool("two", schema)]);
    outlet.send(reply)
}

/// Forty levels, each of which refers to the next several times.
fn levels(level: fn(Value) -> Value) -> Value {
    let named = (0..40).map(|it| (format!("d{it}"), level(json!({"$ref": format!("#/$defs/d{}", it + 1)}))));
    named.chain([("d40".to_owned(), json!({"type": "string"}))]).collect()
}

fn exploding_references(_: &Value, reply: Value, outlet: &mut Outlet) -> io::Result<()> {
    let level = |next| json!({"type": "object", "properties": {"x": next, "y": next}, "required": ["x", "y"]});
    send_tools(reply, json!({"$ref": "#/$defs/d0"}), levels(level), outlet)
}

fn exploding_choices(_: &Value, reply: Value, outlet: &mut Outlet) -> io::Result<()> {
    let level = |next| json!({"allOf": [{"anyOf": [next, {"not": next}]}, {"oneOf": [next, next]}]});
    send_tools(reply, json!({"$ref": "#/$defs/d0"}), levels(level), outlet)
}

fn exploding_sizes(_: &Value, reply: Value, outlet: &mut Outlet) -> io::Result<()> {
    let text = json!({"type": "string", "minLength": 1_000_000_000});
    let rows = json!({"type": "array", "minItems": 1_000_000, "uniqueItems": true, "items": text});
    send_tools(reply, json!({"type": "array", "minItems": 1_000_000, "items": rows}), json!({}), outlet)
}

fn exploding_patterns(_: &Value, reply: Value, outlet: &mut Outlet) -> io::Result<()> {
    let patterns = [r"^(a+)+$", r"^((?=a)(a|aa)+)+\1b$", r"^((x{1000}){1000}){1000}$", r"^(a*)*(?!a)(a?){500}a{500}$"];
    let choices = patterns.map(|pattern| json!({"type": "string", "pattern": pattern, "minLength": 60}));
    send_tools(reply, json!({"anyOf": choices}), json!({}), outlet)
}

/// Many tools, each with as many patterns as we take, each of which takes long to compile.
fn costly_patterns(_: &Value, mut reply: Value, outlet: &mut Outlet) -> io::Result<()> {
    let field = |it| (format!("f{it}"), json!({"type": "string", "pattern": format!(r"^.{{20}}{it}$")}));
    let schema = json!({"type": "object", "properties": (0..190).map(field).collect::<Map<_, _>>()});
    let tools = (0..40).map(|it| json!({"name": format!("t{it}"), "inputSchema": schema}));
    reply["result"]["tools"] = tools.collect();
    outlet.send(reply)
}
