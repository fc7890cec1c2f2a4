//! Finds the parts of a message that rules judge wherever they stand.

use serde_json::Value;

use crate::{
    ledger::{Exchange, Kind, Message},
    protocol::{code, elements, members, meta, pointer_step},
    rules::{Part, Role},
};

/// Listed items are left out: they are judged once, when first seen.
pub fn of<'a>(message: &'a Message, owner: Option<&'a Exchange>) -> Vec<Part<'a>> {
    let mut parts = Vec::new();
    let mut add = |role, pointer: String, value: &'a Value| {
        if value.is_object() {
            parts.push(Part { role, pointer, value, owner });
        }
    };
    if message.kind != Kind::Response {
        add(Role::Body, "/params".into(), message.params());
        if message.kind == Kind::Request {
            add(Role::Ask, String::new(), &message.json);
        }
        return parts;
    }
    if message.code() == Some(code::URL_ELICITATION_REQUIRED) {
        for (index, params) in elements(&message.json["error"]["data"]["elicitations"]).iter().enumerate() {
            add(Role::RequiredElicitation, format!("/error/data/elicitations/{index}"), params);
        }
    }
    let Some((result, exchange)) = message.result().zip(owner) else { return parts };
    add(Role::Body, "/result".into(), result);
    if exchange.input_required().is_some() {
        for (key, ask) in members(&result["inputRequests"]) {
            add(Role::Ask, format!("/result/inputRequests/{}", pointer_step(key)), ask);
        }
    }
    let each = |member| elements(&result[member]).iter().enumerate();
    match exchange.method() {
        "initialize" => add(Role::ServerInfo, "/result/serverInfo".into(), &result["serverInfo"]),
        "server/discover" => {
            let pointer = format!("/result/_meta/{}", pointer_step(meta::SERVER_INFO));
            add(Role::ServerInfo, pointer, &result["_meta"][meta::SERVER_INFO]);
        }
        "tools/call" => each("content").for_each(|(i, it)| add(Role::ToolContent, format!("/result/content/{i}"), it)),
        "prompts/get" => each("messages")
            .for_each(|(i, it)| add(Role::PromptContent, format!("/result/messages/{i}/content"), &it["content"])),
        "resources/read" => {
            each("contents").for_each(|(i, it)| add(Role::ResourceContents, format!("/result/contents/{i}"), it));
        }
        _ => {}
    }
    parts
}
