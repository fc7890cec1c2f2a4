//! The tasks extension: polling a task, answering it and cancelling it.

use super::*;
use crate::protocol::is_integer;

const STATUSES: [&str; 5] = ["working", "input_required", "completed", "failed", "cancelled"];

pub const RULES: &[Rule] = &[
    Rule::must("tasks-ext/durable-before-handle", since(V2026_07_28), "ext-tasks#task-creation")
        .says("A task can be fetched with tasks/get as soon as its handle has been returned.")
        .how("Needs a tool that creates tasks; the task is polled with no delay.")
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|get, scene| {
            given(get.is_sound_call("tasks/get") && declares_extension(get) && is_within_ttl(get, scene)?)?;
            let call = earlier(get, scene).next().filter(|it| it.task_handle().is_some())?;
            served(get).citing(call.id)
        })),
    Rule::must("schema/ext-tasks-get-result", since(V2026_07_28), "ext-tasks#task-polling")
        .says(
            "An extension tasks/get result has resultType \"complete\", the task fields, and inputRequests, \
             result or error when the status is input_required, completed or failed.",
        )
        .how("Needs a tool that creates tasks; what each status brings with it has a rule of its own.")
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|get, _| has_fields(polled(get)?, "/result"))),
    Rule::must("tasks-ext/get-reports-status", since(V2026_07_28), "ext-tasks#task-polling")
        .says("tasks/get returns the named task with its current status.")
        .how("Needs a slow task tool; states may be skipped, and the status may lag after an update or cancel.")
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|get, _| {
            let (task, id) = (polled(get)?, named(get)?);
            let has_ended = task.get("result").or(task.get("error")).is_some_and(|it| !it.is_null());
            all([
                require(task.get("taskId")? == id, format_args!("the task {id:?}"), &task["taskId"])
                    .at("/result/taskId"),
                require(!has_ended || is_terminal(task), "a final status beside an outcome", &task["status"])
                    .at("/result/status"),
            ])
        })),
    Rule::implied("tasks-ext/timestamps-iso8601", since(V2026_07_28), "ext-tasks#tasks")
        .says("createdAt and lastUpdatedAt are ISO 8601 timestamps.")
        .how("Needs a tool that creates tasks; allow fractions and offsets.")
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|request, _| has_timestamps(request))),
    Rule::implied("tasks-ext/terminal-is-final", since(V2026_07_28), "ext-tasks#task-status")
        .says("A task that is completed, failed or cancelled keeps that status.")
        .how(
            "Needs a tool that creates tasks; poll past the end but within ttlMs, after which failing or deleting \
             it is legal.",
        )
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(stays_terminal)),
    Rule::implied("tasks-ext/kept-for-ttl", since(V2026_07_28), "ext-tasks#tasks")
        .says("A task stays retrievable until its ttlMs has run out.")
        .how("Needs a tool that creates tasks; use the latest ttlMs, because it may change.")
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|get, scene| {
            given(declares_extension(get) && earlier(get, scene).any(|it| polled(it).is_some()))?;
            is_kept(get, scene)
        })),
    Rule::must("tasks-ext/input-requests-complete", since(V2026_07_28), "ext-tasks#task-polling")
        .says("While a task is input_required, tasks/get lists every outstanding request in inputRequests.")
        .how(
            "Needs a task tool that asks for input; inputRequests must be there, and a request that was not \
             answered must stay in it.",
        )
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|get, scene| {
            let task = polled(get).filter(|it| it["status"] == "input_required")?;
            let before = last_state(get, scene).map_or(&Value::Null, |(_, task)| &task["inputRequests"]);
            let is_lost =
                |key: &&String| task["inputRequests"].get(key).is_none() && answer_under(key, get, scene).is_none();
            // The server may withdraw a request, so its loss is only a warning.
            let lost = members(before).map(|(key, _)| key).find(is_lost);
            let kept = lost.and_then(|key| broken(format_args!("the open request {key:?}"), "a list without it"));
            all([has_details(task, "/result"), kept.at_most(Warn)])
        })),
    Rule::must("tasks-ext/input-keys-never-reused", since(V2026_07_28), "ext-tasks#task-update-requests")
        .says(
            "Over a task's life each inputRequests key stands for one request only and is not issued again once \
             answered.",
        )
        .how(
            "Needs a task tool that asks twice in turn; the same request under the same key across polls is \
             legal.",
        )
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|get, scene| {
            let asked = polled(get)?.get("inputRequests")?;
            given(earlier(get, scene).any(|it| it.method() == "tasks/update"))?;
            all(members(asked).map(|(key, ask)| {
                let differs = |it: &&Exchange| {
                    polled(it).and_then(|task| task["inputRequests"].get(key)).is_some_and(|old| old != ask)
                };
                match earlier(get, scene).find(differs) {
                    Some(before) => broken("a new key", format_args!("{key:?} for another request"))
                        .at("/result/inputRequests")
                        .citing(before.id),
                    None => held(),
                }
            }))
        })),
    Rule::must("tasks-ext/completed-has-result", since(V2026_07_28), "ext-tasks#task-execution-errors")
        .says("A completed task's result member is what the original call would have returned.")
        .how(
            "Needs a tool that creates tasks; validate as CallToolResult but tolerate a missing inner resultType, \
             as in the examples.",
        )
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|get, scene| {
            let task = polled(get).filter(|it| it["status"] == "completed")?;
            let shape = task.get("result").and_then(|it| has_shape(it, "CallToolResult", "/result/result", scene));
            all([has_details(task, "/result"), shape])
        })),
    Rule::must("tasks-ext/failed-has-error", since(V2026_07_28), "ext-tasks#task-execution-errors")
        .says("A JSON-RPC error during execution makes the task failed, with that error in its error member.")
        .how("Needs a task tool that ends in a protocol error; tasks/get itself still succeeds.")
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|get, scene| {
            let task = polled(get).filter(|it| it["status"] == "failed" && it["result"]["isError"] != true)?;
            let shape = task.get("error").and_then(|it| has_shape(it, "Error", "/result/error", scene));
            all([has_details(task, "/result"), shape])
        })),
    Rule::must("tasks-ext/tool-error-is-completed", since(V2026_07_28), "ext-tasks#task-execution-errors")
        .says("A tool result with isError true makes the task completed, never failed.")
        .how("Needs a task tool that reports a tool error; 2025-11-25 says the opposite.")
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|get, _| {
            let status = &polled(get).filter(|it| it["result"]["isError"] == true && is_terminal(it))?["status"];
            require(status == "completed", r#""completed""#, status).at("/result/status")
        })),
    Rule::should("tasks-ext/failed-status-message", since(V2026_07_28), "ext-tasks#task-execution-errors")
        .says("A failed task has a statusMessage about the failure.")
        .how("Needs a task tool that ends in a protocol error; any non-empty text passes.")
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|get, _| explains_failure(get))),
    Rule::must("tasks-ext/update-acknowledged", since(V2026_07_28), "ext-tasks#task-update-requests")
        .says("A successful tasks/update returns an empty result with resultType \"complete\".")
        .how("Needs a task tool that asks for input; _meta is legal and the status may lag.")
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|update, _| is_acknowledged(update, "tasks/update"))),
    Rule::should("tasks-ext/update-ignores-stale-keys", since(V2026_07_28), "ext-tasks#task-update-requests")
        .says("tasks/update disregards responses under keys that are not outstanding.")
        .how(
            "Needs a task tool that asks for input; a response under an invented key is sent while the task \
             waits, and an acknowledgment is expected.",
        )
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|update, scene| {
            given(update.is_sound_call("tasks/update") && declares_extension(update))?;
            let (_, task) = last_state(update, scene).filter(|(_, task)| task["status"] == "input_required")?;
            given(
                members(&update.params()["inputResponses"]).any(|(key, _)| task["inputRequests"].get(key).is_none()),
            )?;
            served(update)
        })),
    Rule::must("tasks-ext/cancel-acknowledged", since(V2026_07_28), "ext-tasks#task-cancellation")
        .says("A successful tasks/cancel returns an empty result with resultType \"complete\".")
        .how(
            "Needs a slow task tool; the task need never reach cancelled, and cancelling a finished one has no \
             prescribed outcome.",
        )
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|cancel, _| is_acknowledged(cancel, "tasks/cancel"))),
];

/// The members that every task has.
pub(super) fn has_fields(task: &Value, base: &str) -> Judgement {
    let field = |member: &str, expected: &str, fits: &dyn Fn(Option<&Value>) -> bool| {
        let actual = task.get(member).map_or_else(|| "none".to_owned(), Value::to_string);
        require(fits(task.get(member)), format_args!("{expected} as {member}"), actual)
            .at(format_args!("{base}/{member}"))
    };
    let texts = ["taskId", "createdAt", "lastUpdatedAt"]
        .map(|it| field(it, "a string", &|it| it.is_some_and(Value::is_string)));
    all(texts.into_iter().chain([
        field("status", "one of the five statuses", &|it| {
            STATUSES.iter().any(|known| it.is_some_and(|it| it == known))
        }),
        field("ttlMs", "an integer or null", &|it| it.is_some_and(|it| it.is_null() || is_integer(it))),
        field("pollIntervalMs", "an integer", &|it| it.is_none_or(is_integer)),
        field("statusMessage", "a string", &|it| it.is_none_or(Value::is_string)),
    ]))
}

/// The member that a status brings with it.
pub(super) fn has_details(task: &Value, base: &str) -> Judgement {
    let member = match task["status"].as_str()? {
        "input_required" => "inputRequests",
        "completed" => "result",
        "failed" => "error",
        _ => return None,
    };
    require(task[member].is_object(), format_args!("{member}, since the status is {}", task["status"]), "none").at(base)
}

fn answer_under<'a>(key: &str, request: &Exchange, scene: &Scene<'a>) -> Option<&'a Exchange> {
    earlier(request, scene).find(|it| it.params()["inputResponses"].get(key).is_some())
}

fn is_acknowledged(request: &Exchange, method: &str) -> Judgement {
    let result = request.result().filter(|_| request.is_sound_call(method))?;
    let extra = members(result).map(|(name, _)| name).find(|name| !["resultType", "_meta"].contains(&name.as_str()));
    all([
        require(result["resultType"] == "complete", r#"resultType "complete""#, &result["resultType"])
            .at("/result/resultType"),
        // Every result may have further members.
        extra.and_then(|name| broken("an empty result", format_args!("one with {name}"))).at("/result").at_most(Warn),
    ])
}
