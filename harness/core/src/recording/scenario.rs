//! Turns recorded calls into a case for `run`.

use serde_json::{Value, json};

use crate::{
    MASK,
    event::SendId,
    ledger::{Exchange, Input, Ledger},
};

const MAX_STEPS: usize = 1000;
/// Well under the size of a case file that `run` takes.
const MAX_BYTES: usize = 4 << 20;
const HEADING: &str = "# `mcp-assay run` calls every tool that is named here, even one that writes. Read it first.\n";

#[derive(Default)]
pub struct Scenario {
    /// In the order of the calls; `None` while the reply is awaited.
    steps: Vec<(SendId, Option<Value>)>,
    bytes: usize,
    /// Calls past the limits, with a masked credential, or never answered.
    pub left_out: usize,
}

impl Scenario {
    pub(super) fn sent(&mut self, call: &Exchange) {
        let has_room = self.steps.len() < MAX_STEPS && self.bytes + call.request.body.len() <= MAX_BYTES;
        let interim = call.request.continues.and_then(|send| self.steps.iter_mut().find(|(own, _)| *own == send));
        match interim {
            _ if !call.runs_application() || !call.request.is_legal() => {}
            Some((send, _)) => *send = call.id,
            None if has_room && !call.params().to_string().contains(MASK) => {
                self.bytes += call.request.body.len();
                self.steps.push((call.id, None));
            }
            None => self.left_out += 1,
        }
    }

    pub(super) fn collect_replies(&mut self, ledger: &Ledger) {
        for (send, slot) in self.steps.iter_mut().filter(|(_, step)| step.is_none()) {
            *slot = ledger.exchange(*send).and_then(step);
        }
    }

    /// `None` if no call was answered.
    pub fn yaml(&mut self, name: &str) -> Option<String> {
        let steps: Vec<_> = self.steps.iter().filter_map(|(_, step)| step.as_ref()).collect();
        self.left_out += self.steps.len() - steps.len();
        let case = json!({"format": 1, "name": name, "steps": steps});
        // Variables are written `${name}`.
        let yaml = serde_saphyr::to_string(&case).ok()?.replace("${", "$${");
        (!steps.is_empty()).then(|| format!("{HEADING}{yaml}"))
    }
}

fn step(call: &Exchange) -> Option<Value> {
    let expect = match call.code() {
        Some(code) => json!({"error": {"code": code}}),
        None if call.is_tool_error() => json!({"result": {"isError": true}}),
        None => match call.final_result()?.get("isError") {
            Some(flag) => json!({"result": {"isError": flag}}),
            None if call.method() == "tools/call" => json!({"result": {"isError": {"$exists": false}}}),
            None => json!({"result": {}}),
        },
    };
    let mut params = call.params().as_object()?.clone();
    params.retain(|name, _| ["name", "uri", "arguments"].contains(&name.as_str()));
    let mut step = json!({"request": call.method(), "params": params, "expect": expect});
    let answers: Vec<_> = call.inputs.iter().filter_map(answer).collect();
    if !answers.is_empty() {
        step["answers"] = answers.into();
    }
    Some(step)
}

fn answer(input: &Input) -> Option<Value> {
    let kind = match input.ask["method"].as_str()? {
        "elicitation/create" => "elicitation",
        "sampling/createMessage" => "sampling",
        _ => return None,
    };
    input.answer.is_object().then(|| json!({kind: input.answer}))
}
