//! The tasks extension: negotiation, handles, errors and notifications.

use super::{
    extension_polling::{has_details, has_fields},
    *,
};

const NOTIFICATION: &str = "notifications/tasks";

pub const RULES: &[Rule] = &[
    Rule::implied("tasks-ext/advertised", since(V2026_07_28), "ext-tasks#capability-negotiation")
        .says(
            "A server that creates tasks lists io.modelcontextprotocol/tasks under capabilities.extensions in \
             server/discover.",
        )
        .how("Needs a tool that creates tasks; advertising the extension and never creating one is legal.")
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|call, scene| {
            call.task_handle()?;
            require(offers_extension(scene)?, "the extension in server/discover", "a task, without it")
                .about(task::EXTENSION)
        })),
    Rule::must("tasks-ext/no-legacy-capability", since(V2026_07_28), "sep-2663#backward-compatibility")
        .says("The 2026-07-28 capabilities do not contain the old tasks member.")
        .how(
            "Inspect the discover result; it is legal in a 2025-11-25 initialize result, and the rule is in the \
             SEP only.",
        )
        .on(Exchange(|discover, _| {
            let capabilities =
                discover.result().filter(|_| discover.is_sound_call("server/discover"))?.get("capabilities")?;
            // The rule is the extension's, so it does not bind a server without it.
            require(capabilities.get("tasks").is_none(), "no tasks member", "one")
                .at("/result/capabilities/tasks")
                .at_most_if(!task::has_extension(capabilities), Advice)
        })),
    Rule::must("tasks-ext/only-to-declaring-clients", since(V2026_07_28), "ext-tasks#capability-negotiation")
        .says("A task handle is returned only if that very request declared the extension.")
        .how(
            "Needs a tool that creates tasks, called with the extension, then without it and with only the old \
             tasks capability; a plain result or -32021 is legal.",
        )
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|call, scene| {
            given(!declares_extension(call) && call.was_decided() && runs_as_task(call, scene))?;
            require(call.task_handle().is_none(), "a plain result or error -32021", "a task").at("/result/resultType")
        })),
    Rule::must("tasks-ext/required-error", since(V2026_07_28), "ext-tasks#capability-negotiation")
        .says(
            "A call that can only run as a task fails for a non-declaring client with -32021 naming the extension \
             in data.requiredCapabilities.extensions.",
        )
        .how(
            "Needs a task-only tool; running it synchronously is legal. Another error gets a warning, if the same \
             call completes as a task.",
        )
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|call, scene| {
            given(
                !declares_extension(call)
                    && call.code().is_some()
                    && call.is_sound()
                    && call.request.continues.is_none(),
            )?;
            let is_peer = |it: &&Exchange| it.request.client["elicitation"] == call.request.client["elicitation"];
            let id = &scene.twins(call).filter(is_peer).find_map(Exchange::task_handle)?["taskId"];
            if call.code() != Some(code::MISSING_CAPABILITY) {
                given(
                    scene.everywhere().filter_map(polled).any(|it| it["taskId"] == *id && it["status"] == "completed"),
                )?;
                return refused_with(call, code::MISSING_CAPABILITY).at_most(Warn);
            }
            let needed = &call.error()?["data"]["requiredCapabilities"];
            require(task::has_extension(needed), "the extension in requiredCapabilities", needed).at("/error/data")
        })),
    Rule::must("tasks-ext/task-param-ignored", since(V2026_07_28), "sep-2663#backward-compatibility")
        .says("The old task parameter of tools/call is ignored and does not request a task.")
        .how("Add it to a harmless call and compare with the same call without it; the rule is in the SEP only.")
        .needs(need::EXTENSION)
        .on(Exchange(|call, scene| {
            given(
                call.is_sound_call("tools/call") && call.params().get("task").is_some() && !declares_extension(call),
            )?;
            let plain = scene.twins(call).find(|it| it.params().get("task").is_none() && it.succeeded())?;
            let is_ordinary = call.result().is_some_and(|it| it.get("content").is_some());
            given(call.was_decided())?;
            require(is_ordinary, "the same as without the parameter", call.outcome()).citing(plain.id)
        })),
    Rule::must("tasks-ext/methods-need-capability", since(V2026_07_28), "ext-tasks#protocol-errors")
        .says(
            "tasks/get, tasks/update and tasks/cancel from a client that did not declare the extension fail with \
             -32021.",
        )
        .how("Applies when the extension is advertised; for an invented task id, -32602 may come first.")
        .needs(need::EXTENSION)
        .on(Exchange(|request, _| {
            given(task::METHODS.contains(&request.method()) && request.is_sound() && !declares_extension(request))?;
            given(!(is_invented(request) && request.code() == Some(code::INVALID_PARAMS)))?;
            refused_with(request, code::MISSING_CAPABILITY)
        })),
    Rule::must("tasks-ext/listen-needs-capability", since(V2026_07_28), "ext-tasks#task-status-notifications")
        .says("A listen that asks for taskIds without declaring the extension fails with -32021.")
        .how("Applies when the extension is advertised; other servers may ignore the member.")
        .needs(need::EXTENSION)
        .on(Exchange(|listen, scene| {
            // A server without subscriptions has no listen to refuse.
            given(asks_unduly(listen, scene) && listen.was_refused() && !scene.lacks_method(listen))?;
            refused_with(listen, code::MISSING_CAPABILITY)
        }))
        .on(Message(|message, scene| {
            given(
                message.method() == "notifications/subscriptions/acknowledged"
                    && asks_unduly(scene.owner(message)?, scene),
            )?;
            broken("error -32021", "an acknowledgment")
        })),
    Rule::must("tasks-ext/task-type-only-on-handles", since(V2026_07_28), "ext-tasks#polymorphic-results")
        .says("resultType \"task\" appears only on a task handle, and only in answer to tools/call.")
        .how("Check all other results, tasks/get included.")
        .needs(need::EXTENSION)
        .on(Exchange(|request, scene| {
            given(request.method() != "tools/call" && offers_extension(scene)?)?;
            require(request.result()?["resultType"] != "task", r#""complete""#, r#""task""#).at("/result/resultType")
        })),
    Rule::must("schema/ext-create-task-result", since(V2026_07_28), "ext-tasks#task-creation")
        .says(
            "An extension task handle is flat, with resultType \"task\", taskId, status, createdAt, lastUpdatedAt \
             and an integer or null ttlMs.",
        )
        .how(
            "Needs a tool that creates tasks; validate with the extension's schema, and the first status need not \
             be working.",
        )
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|call, _| has_fields(call.task_handle().filter(|_| declares_extension(call))?, "/result"))),
    Rule::must("tasks-ext/id-unguessable", since(V2026_07_28), "ext-tasks#security-considerations")
        .says("Task ids have enough entropy that they cannot be guessed or enumerated.")
        .how("Needs a tool that creates tasks; flag only repeats, counters, timestamps or very short ids.")
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|call, scene| {
            let id = call.task_handle()?["taskId"].as_str()?;
            match other_ids(call, scene).find(|(it, other)| *other == id && !it.asks_the_same_as(call)) {
                Some((first, _)) => broken("a new id", format_args!("{id:?} again")).about("task ids").citing(first.id),
                None => is_unguessable(call, scene),
            }
        })),
    Rule::should("tasks-ext/mrtr-before-task", since(V2026_07_28), "ext-tasks#task-creation")
        .says("Any input_required rounds on the original call are finished before the task handle is returned.")
        .how(
            "Needs a tool that creates tasks; a handle that carries requestState leaves a round unfinished, while \
             asking later through the task is legal.",
        )
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|call, _| {
            require(call.task_handle()?.get("requestState").is_none(), "no open round", "a handle with requestState")
                .at("/result/requestState")
        })),
    Rule::must("tasks-ext/get-unknown-id-error", since(V2026_07_28), "ext-tasks#protocol-errors")
        .says("tasks/get for an unknown taskId fails with -32602.")
        .how("Declare the extension and, on HTTP, put the invented id in Mcp-Name.")
        .needs(need::EXTENSION)
        .on(Exchange(|get, _| {
            given(get.method() == "tasks/get" && is_invented(get) && declares_extension(get))?;
            refused_with(get, code::INVALID_PARAMS)
        })),
    Rule::should("tasks-ext/write-unknown-id-error", since(V2026_07_28), "ext-tasks#protocol-errors")
        .says("tasks/update and tasks/cancel for an unknown taskId fail with -32602.")
        .how("Declare the extension and, on HTTP, put the invented id in Mcp-Name.")
        .needs(need::EXTENSION)
        .on(Exchange(|request, _| {
            given(
                ["tasks/update", "tasks/cancel"].contains(&request.method())
                    && is_invented(request)
                    && declares_extension(request),
            )?;
            refused_with(request, code::INVALID_PARAMS)
        })),
    Rule::must("tasks-ext/result-method-removed", since(V2026_07_28), "sep-2663#backward-compatibility")
        .says("tasks/result in a 2026-07-28 request fails with -32601.")
        .how(
            "Applies when the extension is advertised; the rule is in the SEP only, and legacy sessions are \
             exempt.",
        )
        .needs(need::EXTENSION)
        .on(Exchange(|request, scene| {
            given(
                request.method() == "tasks/result" && request.is_only(Flaw::UnknownMethod) && offers_extension(scene)?,
            )?;
            refused_with(request, code::METHOD_NOT_FOUND)
        })),
    Rule::implied("tasks-ext/name-header-mismatch", since(V2026_07_28), "ext-tasks#streamable-http-routing-headers")
        .over(Http)
        .says("A task request whose Mcp-Name differs from params.taskId gets 400 with -32020.")
        .how(
            "The extension binds only clients, and the refusal follows from core header validation; it is tried \
             on a task that exists.",
        )
        .needs(need::EXTENSION_TOOL)
        .on(Exchange(|request, _| {
            given(request.is_only(Flaw::WrongTaskHeader))?;
            all([refused_with(request, code::HEADER_MISMATCH), has_status(request, 400)])
        })),
    Rule::must("schema/ext-task-notification", since(V2026_07_28), "ext-tasks#task-status-notifications")
        .says("notifications/tasks carries the same detailed task that tasks/get would return.")
        .how("Needs a task and a listen with taskIds; sending it at all is optional.")
        .needs(need::EXTENSION_TOOL)
        .on(Message(|message, _| {
            given(message.method() == NOTIFICATION)?;
            all([has_fields(message.params(), "/params"), has_details(message.params(), "/params")])
        })),
    Rule::implied(
        "tasks-ext/notifications-only-acknowledged",
        since(V2026_07_28),
        "ext-tasks#task-status-notifications",
    )
    .says("notifications/tasks is sent only on a listen whose acknowledgment lists that task in taskIds.")
    .how("Needs two tasks and a listen for one; acknowledging none is legal.")
    .needs(need::EXTENSION_TOOL)
    .on(Message(|message, scene| {
        let id = message.params().get("taskId").filter(|_| message.method() == NOTIFICATION)?;
        let acknowledgment = scene.owner(message).and_then(Exchange::acknowledgment);
        let is_agreed =
            acknowledgment.is_some_and(|it| elements(&it.params()["notifications"]["taskIds"]).contains(id));
        require(is_agreed, "only tasks that the listen's acknowledgment names", id).at("/params/taskId")
    })),
    Rule::must("tasks-ext/no-progress-or-logs", since(V2026_07_28), "ext-tasks#task-status-notifications")
        .says("Neither notifications/progress nor notifications/message is sent for a task on a listen stream.")
        .how(
            "Needs a task tool that would report progress or log; those sent before the handle on the call's own \
             stream are legal.",
        )
        .needs(need::EXTENSION_TOOL)
        .on(Message(|message, scene| {
            let listen = scene.carrier(message).or(scene.owner(message))?;
            given(listen.is_listen() && listen.params()["notifications"].get("taskIds").is_some())?;
            let is_forbidden = ["notifications/progress", "notifications/message"].contains(&message.method());
            given(is_forbidden || message.method() == NOTIFICATION)?;
            require(!is_forbidden, "only task notifications", message.method()).at("/method")
        })),
    Rule::must("tasks-ext/no-cancel-by-notification", since(V2026_07_28), "ext-tasks#task-cancellation")
        .says("notifications/cancelled is not a way of cancelling a task.")
        .how(
            "Needs a tool that creates tasks; the server must not send it with a task's id, or with the id of the \
             call that made one.",
        )
        .needs(need::EXTENSION_TOOL)
        .on(Message(|message, scene| {
            let target = message
                .params()
                .get("requestId")
                .or(message.params().get("taskId"))
                .filter(|_| message.method() == "notifications/cancelled")?;
            let is_target = |it: &&Exchange| {
                it.task_handle().is_some_and(|task| task["taskId"] == *target || it.request.has_id(target))
            };
            broken("a status of cancelled", "notifications/cancelled").citing(scene.history().find(is_target)?.id)
        }))
        .on(Exchange(|get, _| given(polled(get)?["status"] == "cancelled").and(held()))),
];

/// Whether the same call has become a task for a client that declared the extension.
fn runs_as_task(call: &Exchange, scene: &Scene) -> bool {
    let is_twin = |it: &Exchange| it.id != call.id && it.is_sound() && it.asks_the_same_as(call);
    call.is_sound_call("tools/call") && scene.task_calls().any(|it| is_twin(it) && declares_extension(it))
}

fn asks_unduly(listen: &Exchange, scene: &Scene) -> bool {
    listen.is_listen()
        && !elements(&listen.params()["notifications"]["taskIds"]).is_empty()
        && !declares_extension(listen)
        && offers_extension(scene) == Some(true)
}
