//! What a host would declare, and how it would answer sampling, elicitation and roots.

use mcp_assay_core::{
    case::{Answer, ClientKind},
    protocol::{GONE_ROOT, blocks, code, elements, members, task},
};
use mcp_assay_schema::{Dialect, Hints, UserSchema};
use mcp_assay_spec::Revision;
use serde_json::{Value, json};
use url::Url;

use super::Server;

const MODEL: &str = "mcp-assay";
/// Enough to reach the last round of most servers' tool loops, which is often built apart.
const TOOL_ROUNDS: usize = 4;

fn take_scripted(ask: &Value, server: &Server) -> Option<Value> {
    let scripted = server.scripted_answers.borrow_mut().extract_if(.., |answer| answer.fits(ask)).next()?;
    match scripted.sampling {
        Some(Value::String(text)) => Some(say(&text)),
        whole => whole.or(scripted.elicitation),
    }
}

pub fn capabilities(profile: ClientKind, revision: Revision) -> Value {
    let roots = if revision.is_stateless() { json!({}) } else { json!({"listChanged": true}) };
    match (profile, revision) {
        (ClientKind::Bare, _) => json!({}),
        (ClientKind::Rootless, _) => {
            let mut declared = capabilities(ClientKind::Host, revision);
            declared.as_object_mut().map(|it| it.shift_remove("roots"));
            declared
        }
        (_, Revision::V2024_11_05 | Revision::V2025_03_26) => json!({"roots": roots, "sampling": {}}),
        (_, Revision::V2025_06_18) => json!({"roots": roots, "sampling": {}, "elicitation": {}}),
        (ClientKind::Tasks, Revision::V2025_11_25) => {
            let mut declared = capabilities(ClientKind::Host, revision);
            let requests = json!({"sampling": {"createMessage": {}}, "elicitation": {"create": {}}});
            declared["tasks"] = json!({"list": {}, "cancel": {}, "requests": requests});
            declared["extensions"] = json!({task::EXTENSION: {}});
            declared
        }
        (ClientKind::Host | ClientKind::Tasks, _) => {
            json!({"roots": roots, "sampling": {"tools": {}}, "elicitation": {"form": {}, "url": {}}})
        }
        (ClientKind::Limited, _) => json!({"roots": roots, "sampling": {"context": {}}, "elicitation": {}}),
        (ClientKind::Urls, _) => json!({"roots": roots, "sampling": {}, "elicitation": {"url": {}}}),
    }
}

/// The result, or else the error, for a request that has `method` and `params`.
pub fn answer(ask: &Value, how: Answer, server: &Server) -> Result<Value, Value> {
    if let Some(scripted) = take_scripted(ask, server) {
        return Ok(scripted);
    }
    let params = &ask["params"];
    let refusal = || json!({"code": -1, "message": "The user refused."});
    match (ask["method"].as_str().unwrap_or_default(), how) {
        ("ping", _) => Ok(json!({})),
        (_, Answer::Error) | ("sampling/createMessage", Answer::Decline | Answer::Cancel) => Err(refusal()),
        ("roots/list", Answer::Malformed) => Ok(json!({"roots": "none"})),
        ("roots/list", Answer::NoRoots) => Ok(json!({"roots": []})),
        ("roots/list", _) => {
            let folder =
                server.root().map(|root| if how == Answer::GoneRoots { root.with_file_name(GONE_ROOT) } else { root });
            let uri = folder.and_then(|folder| Url::from_file_path(folder).ok());
            Ok(json!({"roots": Vec::from_iter(uri.map(|uri| json!({"uri": uri.as_str(), "name": "mcp-assay"})))}))
        }
        ("sampling/createMessage", Answer::Malformed) => Ok(json!({"role": 7, "model": MODEL, "content": 7})),
        ("sampling/createMessage", _) => Ok(sample(params)),
        ("elicitation/create", Answer::Decline) => Ok(json!({"action": "decline"})),
        ("elicitation/create", Answer::Cancel) => Ok(json!({"action": "cancel"})),
        ("elicitation/create", Answer::Malformed) => Ok(json!({"action": 7, "content": 7})),
        ("elicitation/create", _) if params["mode"] == "url" => Ok(json!({"action": "accept"})),
        ("elicitation/create", _) => Ok(json!({"action": "accept", "content": fill(&params["requestedSchema"], how)})),
        _ => Err(json!({"code": code::METHOD_NOT_FOUND, "message": "Method not found"})),
    }
}

/// Where tools are offered, each reply uses two at once, for a few rounds.
fn sample(params: &Value) -> Value {
    let has_results = |message: &Value| blocks(&message["content"]).iter().any(|block| block["type"] == "tool_result");
    let round = elements(&params["messages"]).iter().filter(|message| has_results(message)).count();
    let may_use_tools = params["toolChoice"]["mode"] != "none" && round < TOOL_ROUNDS;
    let uses = elements(&params["tools"]).iter().cycle().take(2).enumerate().filter(|_| may_use_tools);
    let uses: Vec<_> = uses
        .map(|(index, tool)| {
            let input = example(&tool["inputSchema"]).unwrap_or(json!({}));
            json!({"type": "tool_use", "id": format!("use-{round}-{index}"), "name": tool["name"], "input": input})
        })
        .collect();
    if uses.is_empty() {
        say("A short reply.")
    } else {
        json!({"role": "assistant", "model": MODEL, "stopReason": "toolUse", "content": uses})
    }
}

fn say(text: &str) -> Value {
    json!({"role": "assistant", "model": MODEL, "stopReason": "endTurn", "content": {"type": "text", "text": text}})
}

fn fill(schema: &Value, how: Answer) -> Value {
    let required = elements(&schema["required"]);
    match members(&schema["properties"]).next().filter(|_| how == Answer::Incomplete) {
        Some(_) if !required.is_empty() => json!({}),
        Some((name, field)) => json!({name: if field["type"] == "string" { json!(7) } else { json!("text") }}),
        None => {
            // Some forms require nothing, yet their tools are of no use without an answer.
            let mut whole = schema.as_object().cloned().unwrap_or_default();
            whole.insert("required".into(), members(&schema["properties"]).map(|(name, _)| name.as_str()).collect());
            example(&whole.into()).or_else(|| example(schema)).unwrap_or(json!({}))
        }
    }
}

fn example(schema: &Value) -> Option<Value> {
    UserSchema::new(schema, Dialect::Draft2020).valid_examples(&Hints::default()).into_iter().next()
}
