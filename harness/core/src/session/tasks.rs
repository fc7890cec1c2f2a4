//! Episodes that start a task and then poll, answer and cancel it in any order.

use serde_json::{Value, json};

use super::{
    stage::{Stage, await_all, pause, request, unawaited},
    target::Kind,
};
use crate::{
    case::Step,
    protocol::{meta, task},
};

/// Gives nothing, and draws nothing, on a server without tasks. The last request cancels the task.
pub(super) fn sequence(stage: &mut Stage) -> Option<Vec<Step>> {
    let is_extension = stage.offer.revision.is_stateless();
    let can_cancel = match is_extension {
        true => task::has_extension(&stage.offer.capabilities),
        false => stage.offer.declares("tasks.cancel") && !stage.offer.task_tools.is_empty(),
    };
    (can_cancel && !stage.dice.one_in(3)).then_some(())?;
    let declared = |mut step: Step| {
        let declaration = json!({"extensions": {task::EXTENSION: {}}});
        step.meta.extend(is_extension.then(|| (meta::CAPABILITIES.to_owned(), declaration)));
        step
    };
    let mut call = declared(request(("tools/call", creation(stage)?)));
    let pointer = if is_extension { "/result/taskId" } else { "/result/task/taskId" };
    call.capture = [("task".to_owned(), pointer.to_owned())].into();
    let naming = |method: &str| {
        let mut params = json!({"taskId": "${task}"});
        if method == "tasks/update" {
            params["inputResponses"] = json!({"": {"action": "decline"}});
        }
        declared(Step { request: Some(method.to_owned()), params: Some(params), ..Step::default() })
    };
    let mut steps = vec![call];
    for _ in 0..stage.dice.below(8) {
        steps.push(match stage.dice.below(6) {
            0 => pause(stage.dice.pick([1, 5, 25])),
            1 => naming("tasks/cancel"),
            2 if is_extension => naming("tasks/update"),
            2 => unawaited(naming("tasks/result")),
            3 => unawaited(naming("tasks/get")),
            _ => naming("tasks/get"),
        });
    }
    steps.extend([naming("tasks/cancel"), await_all()]);
    Some(steps)
}

/// Under the extension the server decides, so the episode ends early if the call gives no task.
fn creation(stage: &mut Stage) -> Option<Value> {
    if stage.offer.revision.is_stateless() {
        return Some(stage.call(|it| matches!(it.kind, Kind::Tool(_)) && !it.asks)?.1);
    }
    let index = stage.dice.below(stage.offer.task_tools.len());
    let target = &mut stage.offer.task_tools[index];
    let arguments = target.valid(&stage.hints, &mut stage.dice);
    let mut params = target.params(arguments);
    params["task"] = stage.dice.pick([json!({}), json!({"ttl": 1}), json!({"ttl": 60_000})]);
    Some(params)
}
