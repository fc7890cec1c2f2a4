//! Turns recorded calls into a case for `run`.

use serde_json::json;

use crate::{
    MASK, Secrets,
    case::{Case, Expectation, FORMAT, ScriptedAnswer, Step, literal, to_yaml},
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
    steps: Vec<(SendId, Option<Step>)>,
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
        let steps: Vec<_> = self.steps.iter().filter_map(|(_, step)| step.clone()).collect();
        self.left_out += self.steps.len() - steps.len();
        let case = Case { format: Some(FORMAT), name: name.to_owned(), steps, ..Case::default() };
        (!case.steps.is_empty()).then(|| format!("{HEADING}{}", to_yaml(&[case], &Secrets::default())))
    }
}

fn step(call: &Exchange) -> Option<Step> {
    let result = |matcher| Expectation { result: Some(matcher), ..Expectation::default() };
    let expect = match call.code() {
        Some(code) => Expectation { error: Some(json!({"code": code})), ..Expectation::default() },
        None if call.is_tool_error() => result(json!({"isError": true})),
        None => result(match call.final_result()?.get("isError") {
            Some(flag) => json!({"isError": literal(flag.clone())}),
            None if call.method() == "tools/call" => json!({"isError": {"$exists": false}}),
            None => json!({}),
        }),
    };
    let mut params = call.params().as_object()?.clone();
    params.retain(|name, _| ["name", "uri", "arguments"].contains(&name.as_str()));
    Some(Step {
        request: Some(call.method().to_owned()),
        params: Some(literal(params.into())),
        answers: call.inputs.iter().filter_map(answer).collect(),
        expect: Some(expect),
        ..Step::default()
    })
}

fn answer(input: &Input) -> Option<ScriptedAnswer> {
    let given = Some(literal(input.answer.as_object()?.clone().into()));
    match input.ask["method"].as_str()? {
        "elicitation/create" => Some(ScriptedAnswer { elicitation: given, ..ScriptedAnswer::default() }),
        "sampling/createMessage" => Some(ScriptedAnswer { sampling: given, ..ScriptedAnswer::default() }),
        _ => None,
    }
}
