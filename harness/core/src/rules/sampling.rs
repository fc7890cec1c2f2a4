//! Sampling requests.

use std::collections::{HashMap, HashSet};

use mcp_assay_schema::{Dialect, UserSchema, Verdict};

use super::{input::shrugged_off, prelude::*};
use crate::protocol::blocks;

const METHOD: &str = "sampling/createMessage";

pub const RULES: &[Rule] = &[
    Rule::must("sampling/tools-need-capability", since(V2025_11_25), "client/sampling#tools-in-sampling")
        .says("A sampling request has tools or toolChoice only if the client declared sampling.tools.")
        .how(
            "Needs a tool that samples with tools, called with plain sampling; an error or a request without \
             tools is legal.",
        )
        .needs(need::ASKS)
        .on(Part(|part, scene| {
            let params = part.as_ask(METHOD).filter(|_| declares(part.client(scene), "sampling"))?;
            all(["tools", "toolChoice"].map(|member| {
                let is_allowed = params.get(member).is_none() || declares(part.client(scene), "sampling.tools");
                require(is_allowed, "no tools, since the client did not declare sampling.tools", member)
                    .at(format_args!("/params/{member}"))
            }))
        })),
    Rule::should("sampling/include-context-avoided", since(V2025_11_25), "client/sampling#capabilities")
        .says("includeContext is omitted or \"none\".")
        .how(
            "Needs a tool that samples; where sampling.context was declared, treat the other values as advice \
             only.",
        )
        .needs(need::ASKS)
        .on(Part(|part, scene| {
            given(declares(part.client(scene), "sampling.context")).and(without_context(part)).at_most(Advice)
        })),
    Rule::should("sampling/include-context-needs-capability", since(V2025_11_25), "client/sampling#capabilities")
        .says("includeContext is \"thisServer\" or \"allServers\" only if the client declared sampling.context.")
        .how(
            "Needs a tool that samples, called without sampling.context; it takes the place of \
             sampling/include-context-avoided.",
        )
        .needs(need::ASKS)
        .on(Part(|part, scene| given(!declares(part.client(scene), "sampling.context")).and(without_context(part)))),
    Rule::must("sampling/tool-results-alone", since(V2025_11_25), "client/sampling#tool-result-messages")
        .says("A user message that has a tool_result block has no other kind of block.")
        .how("Needs a tool that runs a sampling tool loop; content may be one block or an array.")
        .needs(need::ASKS)
        .on(Part(|part, _| {
            each_message(part, |_, message, _| {
                let results = of_type(message, "tool_result").count();
                given(results > 0)?;
                require(results == blocks(&message["content"]).len(), "tool results only", "other content beside them")
            })
        })),
    Rule::must("sampling/tool-use-answered", since(V2025_11_25), "client/sampling#tool-use-and-result-balance")
        .says(
            "Each assistant message with tool_use blocks is followed at once by a user message with a tool_result \
             for every one of their ids.",
        )
        .how(
            "Needs a sampling tool loop; reply with two parallel uses, and any result order or ending the loop is \
             legal.",
        )
        .needs(need::ASKS)
        .on(Part(|part, _| {
            each_message(part, |_, message, later| {
                let next = later.first().filter(|next| next["role"] == "user").unwrap_or(&Value::Null);
                let answered: HashSet<_> = of_type(next, "tool_result").map(|result| &result["toolUseId"]).collect();
                all(of_type(message, "tool_use").map(|call| {
                    let is_answered = answered.contains(&call["id"]);
                    require(is_answered, format_args!("a result for {} in the next message", call["id"]), "none")
                }))
            })
        })),
    Rule::must("sampling/tool-result-id-known", since(V2025_11_25), "schema#ToolResultContent")
        .says("Each toolUseId refers to an earlier tool_use block.")
        .how("Needs a sampling tool loop; check within each request's messages.")
        .needs(need::ASKS)
        .on(Part(|part, _| {
            let uses = Uses::of(part)?;
            each_message(part, |index, message, _| {
                all(of_type(message, "tool_result").map(|result| {
                    require(uses.before(index, result).is_some(), "the id of an earlier tool_use", &result["toolUseId"])
                }))
            })
        })),
    Rule::should("sampling/tool-result-matches-schema", since(V2025_11_25), "schema#ToolResultContent")
        .says("structuredContent in a tool_result fits the outputSchema of the sampling tool, if it has one.")
        .how("Needs a sampling tool loop with an outputSchema; the member is optional.")
        .needs(need::ASKS)
        .on(Part(|part, _| {
            let (uses, tools) = (Uses::of(part)?, elements(&part.as_ask(METHOD)?["tools"]));
            let schema_of = |tool: &Value| Some(UserSchema::new(tool.get("outputSchema")?, Dialect::Draft2020));
            // In reverse, so that the first of a name counts.
            let schemas: HashMap<_, _> = tools.iter().rev().map(|tool| (&tool["name"], schema_of(tool))).collect();
            each_message(part, |index, message, _| {
                all(of_type(message, "tool_result").filter(|result| result["isError"] != true).map(|result| {
                    let schema = schemas.get(&uses.before(index, result)?["name"])?.as_ref()?;
                    match schema.validate(result.get("structuredContent")?) {
                        Verdict::Invalid(violations) => violated(violations.first()?, ""),
                        verdict => given(matches!(verdict, Verdict::Valid)).and(held()),
                    }
                }))
            })
        })),
    Rule::should("sampling/reply-validated", ALL, "client/sampling#security-considerations")
        .says("The server validates the content of sampling results.")
        .how(
            "Needs a tool that samples; reply with a malformed result, and any orderly failure or new request \
             passes.",
        )
        .needs(need::ASKS)
        .on(Survives(|exchange, _| super::input::answers(exchange).any(is_malformed)))
        .on(Exchange(|call, scene| {
            given(
                call.was_decided()
                    && call.inputs.iter().any(|input| input.ask["method"] == METHOD && is_malformed(&input.answer)),
            )?;
            require(!shrugged_off(call, scene), "an orderly failure, or a new request", "the malformed reply was used")
        })),
];

fn is_malformed(answer: &Value) -> bool {
    answer.get("model").is_some() && !answer["content"].is_object() && !answer["content"].is_array()
}

fn without_context(part: &Part) -> Judgement {
    let context = &part.as_ask(METHOD)?["includeContext"];
    require(context != "thisServer" && context != "allServers", r#"no includeContext, or "none""#, context)
        .at("/params/includeContext")
}

/// Calls `judge` with the index of each message, the message, and the messages after.
fn each_message(part: &Part, judge: impl Fn(usize, &Value, &[Value]) -> Judgement) -> Judgement {
    let messages = elements(&part.as_ask(METHOD)?["messages"]);
    all(messages.iter().enumerate().map(|(index, message)| {
        judge(index, message, &messages[index + 1..]).at(format_args!("/params/messages/{index}/content"))
    }))
}

fn of_type<'a>(message: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    blocks(&message["content"]).iter().filter(move |block| block["type"] == kind)
}

/// The first `tool_use` block with each id, and the index of its message.
struct Uses<'a>(HashMap<&'a Value, (usize, &'a Value)>);

impl<'a> Uses<'a> {
    fn of(part: &Part<'a>) -> Option<Self> {
        let mut uses = HashMap::new();
        for (index, message) in elements(&part.as_ask(METHOD)?["messages"]).iter().enumerate() {
            for call in of_type(message, "tool_use") {
                uses.entry(&call["id"]).or_insert((index, call));
            }
        }
        Some(Self(uses))
    }

    /// The one that a `tool_result` answers, if it stands before the message at `index`.
    fn before(&self, index: usize, result: &Value) -> Option<&'a Value> {
        self.0.get(&result["toolUseId"]).filter(|(at, _)| *at < index).map(|(_, call)| *call)
    }
}
