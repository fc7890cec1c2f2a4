//! Episodes that start a task and then poll, answer and cancel it in any order.

use serde_json::{Value, json};

use super::{
    stage::{Manner, Play, Stage},
    steps::{pause, request, unawaited},
};
use crate::{
    case::Step,
    protocol::{INVENTED, meta, task},
};

pub(super) const LABEL: &str = "tasks";
pub(super) const PLAYS: &[Play] = &[Play::new(LABEL, sequence, Manner::Waiting, 8.0).with_free_turns(12)];

fn sequence(stage: &mut Stage) -> Option<Vec<Step>> {
    let can_cancel = match stage.offer.revision.is_stateless() {
        true => task::has_extension(&stage.offer.capabilities),
        false => stage.offer.declares("tasks.cancel") && !stage.offer.task_tools.is_empty(),
    };
    can_cancel.then_some(())?;
    let (params, moves) = (creation(stage)?, stage.dice.below(8));
    Some(life_of_a_task(stage, params, moves))
}

/// Shows whether a tool runs as a task under the extension, where no listing says so.
pub(super) fn first_try(stage: &mut Stage, index: usize) -> Option<Vec<Step>> {
    let (offer, target) = (&stage.offer, &stage.offer.targets[index]);
    let may_be_one = offer.revision.is_stateless() && task::has_extension(&offer.capabilities) && target.is_tool();
    let params = may_be_one.then(|| target.params(target.plain(&stage.hints)))?;
    Some(life_of_a_task(stage, params, 1))
}

/// Whatever else it does, it cancels the task that it starts.
fn life_of_a_task(stage: &mut Stage, params: Value, moves: usize) -> Vec<Step> {
    let is_extension = stage.offer.revision.is_stateless();
    let declared = |mut step: Step| {
        let declaration = json!({"extensions": {task::EXTENSION: {}}});
        step.meta.extend(is_extension.then(|| (meta::CAPABILITIES.to_owned(), declaration)));
        step
    };
    let mut call = declared(request(("tools/call", params)));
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
    for _ in 0..moves {
        steps.push(match stage.dice.roll(8) {
            0 => pause(stage.dice.pick([1, 1, 5, 5, 25, 150])),
            1 => naming("tasks/cancel"),
            2 | 3 if is_extension => naming("tasks/update"),
            2 => unawaited(naming("tasks/result")),
            3 if stage.offer.declares("tasks.list") => request(("tasks/list", json!({}))),
            4 => unawaited(naming("tasks/get")),
            5 => {
                let unknown = stage.dice.pick(["${task}-", "", "constructor", INVENTED]);
                Step {
                    params: Some(json!({"taskId": unknown})),
                    ..naming(stage.dice.pick(["tasks/get", "tasks/cancel"]))
                }
            }
            _ => naming("tasks/get"),
        });
    }
    steps.push(naming("tasks/cancel"));
    let afterwards = if is_extension { "tasks/update" } else { "tasks/result" };
    steps.extend(stage.dice.pick([None, Some("tasks/get"), Some("tasks/cancel"), Some(afterwards)]).map(naming));
    steps
}

/// Under the extension the server decides, so the episode ends if no task comes. Tools that [`first_try`] did not
/// reach, or whose plain call failed, get further tries here, with other arguments.
fn creation(stage: &mut Stage) -> Option<Value> {
    if stage.offer.revision.is_stateless() {
        let known = stage.call(|it| it.habits.runs_as_task == Some(true));
        let explores = known.is_none() || stage.dice.one_in(2);
        let untried = explores.then(|| stage.call(|it| it.is_tool() && it.habits.runs_as_task.is_none()));
        return Some(untried.flatten().or(known)?.1);
    }
    let index = stage.dice.below(stage.offer.task_tools.len());
    let target = &mut stage.offer.task_tools[index];
    let planned = stage.dice.one_in(3).then(|| target.any_planned(&stage.hints, &mut stage.dice)).flatten();
    let arguments = planned.unwrap_or_else(|| target.valid(&stage.hints, &mut stage.dice));
    let mut params = target.params(arguments);
    params["task"] = stage.dice.pick([json!({}), json!({"ttl": 0}), json!({"ttl": 1}), json!({"ttl": 60_000})]);
    Some(params)
}
