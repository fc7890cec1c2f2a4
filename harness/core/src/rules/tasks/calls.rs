//! Tasks in 2025-11-25: which calls become tasks, and their handles.

use super::*;

/// A call that takes longer, and ends in a finished task, has waited for the work.
const PROMPT: Duration = Duration::from_millis(250);
const YEAR_MS: u64 = 365 * 24 * 3600 * 1000;

pub const RULES: &[Rule] = &[
    Rule::must("tasks/capability-declared", only(V2025_11_25), "basic/utilities/tasks#capabilities")
        .says("A server that runs tool calls as tasks declares tasks.requests.tools.call.")
        .how(
            "Flag a task handle from a server that did not declare it; a tool's taskSupport value without the \
             capability is merely inert.",
        )
        .needs(need::TASK_TOOL)
        .on(Exchange(|call, scene| {
            call.task_handle()?;
            require(scene.declares(task::CALLS)?, task::CALLS, "a task, without that capability").about(task::CALLS)
        })),
    Rule::must(
        "tasks/undeclared-augmentation-ignored",
        only(V2025_11_25),
        "basic/utilities/tasks#task-support-and-handling",
    )
    .says(
        "A request type without a declared task capability is processed as usual even if it has a task \
             parameter.",
    )
    .how("On a server that declares tasks, add task to a list request and expect the ordinary result.")
    .needs(need::TASKS)
    .on(Exchange(|request, scene| {
        let list = List::from_method(request.method()).filter(|_| is_augmented(request))?;
        given(scene.twins(request).any(|it| !is_augmented(it) && it.succeeded()))?;
        let is_ordinary = request.result().is_some_and(|it| it.get(list.member()).is_some());
        require(is_ordinary, "the ordinary result", request.outcome())
    })),
    Rule::should("tasks/forbidden-tool-error", only(V2025_11_25), "basic/utilities/tasks#tool-level-negotiation")
        .says("A task-augmented call to a tool whose taskSupport is absent or \"forbidden\" fails with -32601.")
        .how("Applies only when tasks.requests.tools.call is declared; use a harmless tool.")
        .needs(need::TASK_TOOL)
        .on(Exchange(|call, scene| {
            given(is_augmented(call) && !matches!(support(call, scene)?, "optional" | "required"))?;
            refused_with(call, code::METHOD_NOT_FOUND)
        })),
    Rule::must("tasks/required-tool-error", only(V2025_11_25), "basic/utilities/tasks#tool-level-negotiation")
        .says("A plain call to a tool whose taskSupport is \"required\" fails with -32601.")
        .how("Needs such a tool; only warn on -32600, which the same page gives for required augmentation.")
        .needs(need::TASK_TOOL)
        .on(Exchange(|call, scene| {
            given(call.is_sound() && !is_augmented(call) && support(call, scene)? == "required")?;
            refused_with(call, code::METHOD_NOT_FOUND).at_most_if(call.code() == Some(code::INVALID_REQUEST), Warn)
        })),
    Rule::must("tasks/create-returns-handle", only(V2025_11_25), "basic/utilities/tasks#result-retrieval")
        .says(
            "An accepted task-augmented request is answered with a CreateTaskResult and not with the operation's \
             result.",
        )
        .how("Needs a task-capable tool; refusing the request with an error is legal.")
        .needs(need::TASK_TOOL)
        .on(Exchange(|call, scene| {
            given(
                is_augmented(call) && matches!(support(call, scene)?, "optional" | "required") && !call.is_tool_error(),
            )?;
            require(call.result()?.get("task").is_some(), "a task handle", "the call's own result").at("/result")
        })),
    Rule::must("schema/create-task-result", only(V2025_11_25), "schema#CreateTaskResult")
        .says(
            "A task creation result matches CreateTaskResult, with a nested task holding a string taskId, status, \
             createdAt, lastUpdatedAt and ttl.",
        )
        .how("Needs a task-capable tool; ttl may be null but not absent.")
        .needs(need::TASK_TOOL)
        .on(Exchange(|call, scene| {
            call.task_handle()?;
            has_shape(call.result()?, "CreateTaskResult", "/result", scene)
        })),
    Rule::should("tasks/create-prompt", only(V2025_11_25), "basic/utilities/tasks#result-retrieval")
        .says("The task handle is returned without waiting for the work.")
        .how(
            "No deadline is given, so only a handle that takes over 250 ms and shows a finished task is flagged, \
             on a local server.",
        )
        .needs(need::TASK_TOOL)
        .on(Exchange(|call, scene| {
            if !is_terminal(call.task_handle()?) {
                return held();
            }
            given(call.took()? > PROMPT && scene.connection.local)?;
            broken("a handle at once", "a handle only when the work was done").once_confirmed()
        })),
    Rule::must("tasks/id-unique", only(V2025_11_25), "basic/utilities/tasks#task-id-requirements")
        .says("The server generates each task id itself and never gives two tasks the same one.")
        .how("Needs a task-capable tool; several tasks are created and their ids compared.")
        .needs(need::TASK_TOOL)
        .on(Exchange(|call, scene| {
            let id = call.task_handle()?["taskId"].as_str()?;
            // Each stdio connection is a server of its own.
            let is_same_server = |it: &Exchange| it.connection == call.connection;
            other_ids(call, scene).find(|(it, _)| is_same_server(it))?;
            match other_ids(call, scene).find(|(it, other)| is_same_server(it) && *other == id) {
                Some((first, _)) => broken("a new id", format_args!("{id:?} again")).about("task ids").citing(first.id),
                None => held(),
            }
        })),
    Rule::must("tasks/id-unguessable", only(V2025_11_25), "basic/utilities/tasks#task-isolation-and-access-control")
        .says("Without an authorization context, task ids are cryptographically random and too long to guess.")
        .how(
            "Needs a task-capable tool; only counters, timestamps and very short ids are flagged, and only as \
             advice on stdio or with credentials.",
        )
        .needs(need::TASK_TOOL)
        .on(Exchange(|call, scene| {
            is_unguessable(call, scene)
                .at_most_if(scene.connection.transport == Stdio || !scene.is_anonymous(call), Advice)
        })),
    Rule::must("tasks/starts-working", only(V2025_11_25), "basic/utilities/tasks#task-status-lifecycle")
        .says("A new task's status is working.")
        .how(
            "A fast task may have moved on before its handle is written, so only one that needs input and was \
             never updated gets advice.",
        )
        .needs(need::TASK_TOOL)
        .on(Exchange(|call, _| {
            let task = call.task_handle()?;
            given(
                task["status"] == "working"
                    || (task["status"] == "input_required" && task["createdAt"] == task["lastUpdatedAt"]),
            )?;
            require(task["status"] == "working", r#""working""#, &task["status"])
                .at("/result/task/status")
                .at_most(Advice)
        })),
    Rule::should("tasks/ttl-capped", only(V2025_11_25), "basic/utilities/tasks#resource-management")
        .says("The server puts an upper limit on task lifetimes.")
        .how(
            "Needs a task-capable tool and a local server or --disruptive; ten years are asked for, and a year or \
             more, or null, gets advice.",
        )
        .needs(need::TASK_TOOL)
        .on(Exchange(|call, _| {
            given(call.params()["task"]["ttl"].as_u64()? > YEAR_MS)?;
            let ttl = call.task_handle()?.get("ttl")?;
            require(ttl.as_u64().is_some_and(|it| it < YEAR_MS), "a limit", ttl).at("/result/task/ttl").at_most(Advice)
        })),
    Rule::must("tasks-ext/inert-in-2025-11-25", only(V2025_11_25), "sep-2663#backward-compatibility")
        .says("Under 2025-11-25 a client's declaration of the extension does not turn tasks on.")
        .how("Needs a task tool; the extension is declared in initialize, and a plain call must not get its handle.")
        .needs(need::PLAIN_TASK_TOOL)
        .on(Exchange(|call, scene| {
            given(call.is_sound_call("tools/call") && declares_extension(call) && call.was_decided())?;
            let is_handle = call.result().is_some_and(|it| it["resultType"] == "task");
            let knows_extension =
                scene.ledger.catalog(V2026_07_28).capabilities.as_ref().is_some_and(task::has_extension);
            given(is_handle || knows_extension || support(call, scene)? != "forbidden")?;
            require(!is_handle, "an ordinary result or error", "a task of the extension").at("/result/resultType")
        })),
];

fn is_augmented(request: &Exchange) -> bool {
    request.is_sound() && request.params()["task"].is_object()
}

/// The tool's `taskSupport`, which counts only where the server takes calls as tasks.
fn support<'a>(call: &Exchange, scene: &Scene<'a>) -> Option<&'a str> {
    given(scene.declares(task::CALLS)?)?;
    Some(scene.tool(call)?.definition["execution"]["taskSupport"].as_str().unwrap_or("forbidden"))
}
