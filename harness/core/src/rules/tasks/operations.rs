//! Tasks in 2025-11-25: getting, listing and cancelling them, and fetching their results.

use super::*;

/// A page with more tasks is a listing that was not split.
const LONG_PAGE: usize = 1000;
/// How long past its ttl a task may linger without remark.
const LINGERING: Duration = Duration::from_millis(300);

pub const RULES: &[Rule] = &[
    Rule::implied(
        "tasks/declared-operations-answered",
        only(V2025_11_25),
        "basic/utilities/tasks#capability-negotiation",
    )
    .says("A server implements tasks/list and tasks/cancel if it declares tasks.list and tasks.cancel.")
    .how("Call each declared one and flag -32601; undeclared ones are optional.")
    .needs(need::TASKS)
    .on(Exchange(|request, scene| {
        let operation = request.method().strip_prefix("tasks/").filter(|it| ["list", "cancel"].contains(it))?;
        given(request.is_sound() && request.was_decided() && scene.declares(&format!("tasks.{operation}"))?)?;
        require(request.code() != Some(code::METHOD_NOT_FOUND), "the declared method", request.outcome())
    })),
    Rule::must("schema/tasks-get-result", only(V2025_11_25), "schema#GetTaskResult")
        .says(
            "A tasks/get result matches GetTaskResult, with the task fields (both timestamps and ttl included) at \
             top level.",
        )
        .how(
            "Needs a task-capable tool; ttl may be null or differ from the one requested, and pollInterval is \
             optional.",
        )
        .needs(need::TASK_TOOL)
        .on(Exchange(|get, scene| has_shape(polled(get)?, "GetTaskResult", "/result", scene))),
    Rule::must("schema/tasks-cancel-result", only(V2025_11_25), "schema#CancelTaskResult")
        .says("A tasks/cancel result matches CancelTaskResult, with the task fields at top level.")
        .how("Needs a slow task-capable tool and the tasks.cancel capability.")
        .needs(need::TASK_TOOL)
        .on(Exchange(|cancel, scene| {
            has_shape(
                cancel.result().filter(|_| cancel.is_sound_call("tasks/cancel"))?,
                "CancelTaskResult",
                "/result",
                scene,
            )
        })),
    Rule::must("tasks/terminal-is-final", only(V2025_11_25), "basic/utilities/tasks#task-status-lifecycle")
        .says(
            "A task moves only between working and input_required or on to completed, failed or cancelled, which \
             it never leaves.",
        )
        .how(
            "Needs a task-capable tool; poll past the end and after a cancel, and allow skipped states, deletion \
             and late notifications.",
        )
        .needs(need::TASK_TOOL)
        .on(Exchange(stays_terminal)),
    Rule::should("tasks/get-not-streamed", only(V2025_11_25), "basic/utilities/tasks#input-required-status")
        .over(Http)
        .says("Where it can, the server answers tasks/get with plain JSON and not an SSE stream.")
        .how("Needs a task-capable tool; the rule is hedged, so treat SSE as advice only.")
        .needs(need::TASK_TOOL)
        .on(Exchange(|get, _| {
            polled(get)?;
            require(!get.has_event_stream(), "application/json", "an event stream").at_most(Advice)
        })),
    Rule::must("tasks/timestamps-iso8601", only(V2025_11_25), "basic/utilities/tasks#ttl-and-resource-management")
        .says("createdAt and lastUpdatedAt are ISO 8601 timestamps in every task.")
        .how(
            "Needs a task-capable tool; allow fractions and offsets, and note that the schema checks only for a \
             string.",
        )
        .needs(need::TASK_TOOL)
        .on(Exchange(|request, _| has_timestamps(request))),
    Rule::must("tasks/ttl-honoured", only(V2025_11_25), "basic/utilities/tasks#ttl-and-resource-management")
        .says("The ttl in tasks/get is the real retention time, or null if unlimited.")
        .how(
            "Needs a task-capable tool; the task should stay retrievable until then, but a cancelled one may go \
             at once and the requested ttl may be overridden.",
        )
        .needs(need::TASK_TOOL)
        .on(Exchange(is_kept)),
    Rule::should("tasks/expired-cleaned-up", only(V2025_11_25), "basic/utilities/tasks#resource-management")
        .says("Expired tasks are removed soon.")
        .how(
            "Needs a task with a short granted ttl; no deadline is given and deletion is elsewhere a MAY, so this \
             is advice.",
        )
        .needs(need::TASK_TOOL)
        .on(Exchange(|get, scene| {
            let (before, task) =
                last_state(get, scene).filter(|_| get.is_sound_call("tasks/get") && get.was_decided())?;
            let age = get.sent.since(creation(named(get)?, scene)?.settled?);
            given(age > Duration::from_millis(task["ttl"].as_u64()?) + LINGERING)?;
            given(get.result().is_none_or(is_terminal))?;
            require(get.was_refused(), "an error, since the task has expired", "the task")
                .at_most(Advice)
                .citing(before.id)
        })),
    Rule::must("tasks/result-matches-request", only(V2025_11_25), "basic/utilities/tasks#result-retrieval")
        .says(
            "For a finished task, tasks/result gives the very result or JSON-RPC error that the original request \
             would have given.",
        )
        .how(
            "Needs task tools that succeed and fail; validate as CallToolResult, isError stays a result, and a \
             cancelled task may give any error.",
        )
        .needs(need::TASK_TOOL)
        .on(Exchange(|fetch, scene| {
            has_shape(
                fetch.result().filter(|_| fetch.is_sound_call("tasks/result"))?,
                "CallToolResult",
                "/result",
                scene,
            )
        }))
        .on(Exchange(|get, scene| {
            given(polled(get)?["status"] == "completed")?;
            let fetch = fetched(get, scene)?;
            require(fetch.result().is_some(), "the result of the completed task", fetch.outcome())
                .about("tasks/result")
                .citing(fetch.id)
        })),
    Rule::must("tasks/result-blocks", only(V2025_11_25), "basic/utilities/tasks#result-retrieval")
        .says("tasks/result for an unfinished task is not answered until the task ends.")
        .how("Needs a slow task tool; server requests and notifications may arrive meanwhile.")
        .needs(need::TASK_TOOL)
        .on(Exchange(|get, scene| {
            let (task, fetch) = (polled(get)?, fetched(get, scene)?);
            // A task that leaves its final status has a rule of its own.
            given(!earlier(get, scene).filter_map(state).any(is_terminal) || is_terminal(task))?;
            require(
                is_terminal(task),
                "no reply until the task ends",
                format_args!("a reply while it is {}", task["status"]),
            )
            .about("tasks/result")
            .citing(fetch.id)
        })),
    Rule::must("tasks/result-has-related-task", only(V2025_11_25), "basic/utilities/tasks#related-task-metadata")
        .says("A tasks/result result names its task in _meta under io.modelcontextprotocol/related-task.")
        .how("Needs a task-capable tool; error responses have no _meta and are exempt.")
        .needs(need::TASK_TOOL)
        .on(Exchange(|fetch, _| {
            let (result, id) = (fetch.result().filter(|_| fetch.is_sound_call("tasks/result"))?, named(fetch)?);
            let tied = related(result).unwrap_or(&Value::Null);
            require(tied == id, format_args!("related-task metadata that names {id:?}"), tied).at("/result/_meta")
        })),
    Rule::must(
        "tasks/task-id-param-wins",
        only(V2025_11_25),
        "basic/utilities/tasks#associating-task-related-messages",
    )
    .says(
        "In tasks/get, tasks/result and tasks/cancel the taskId parameter decides and related-task metadata \
             is ignored.",
    )
    .how("Needs two tasks; name one in params and the other in _meta.")
    .needs(need::TASK_TOOL)
    .on(Exchange(|request, _| {
        let (id, other) = (named(request)?, related(request.params())?);
        let answered = &state(request).filter(|_| other != id)?["taskId"];
        require(answered == id, format_args!("the task {id:?}"), answered).at("/result/taskId")
    })),
    Rule::should(
        "tasks/no-redundant-related-task",
        only(V2025_11_25),
        "basic/utilities/tasks#associating-task-related-messages",
    )
    .says("Results of tasks/get, tasks/list and tasks/cancel omit related-task metadata.")
    .how("Needs a task-capable tool; other _meta keys are legal.")
    .needs(need::TASKS)
    .on(Exchange(|request, _| {
        given(["tasks/get", "tasks/list", "tasks/cancel"].contains(&request.method()))?;
        require(related(request.result()?).is_none(), "no related-task metadata", "some").at("/result/_meta")
    })),
    Rule::should("tasks/list-paginated", only(V2025_11_25), "basic/utilities/tasks#task-listing")
        .says("tasks/list splits long listings into pages by cursor.")
        .how("No page size is given, so a cursor passes, and only a page of over 1,000 tasks gets advice.")
        .needs(need::TASK_TOOL)
        .on(Exchange(|list, _| {
            let page = list.result().filter(|_| list.is_sound_call("tasks/list"))?;
            let count = elements(&page["tasks"]).len();
            given(page["nextCursor"].is_string() || count > LONG_PAGE)?;
            require(count <= LONG_PAGE, "pages", format_args!("{count} tasks at once")).at_most(Advice)
        })),
    Rule::must("tasks/list-complete", only(V2025_11_25), "basic/utilities/tasks#task-listing")
        .says("Any task a caller can fetch with tasks/get also shows up in that caller's tasks/list.")
        .how("Needs a task-capable tool and a declared tasks.list; walk all pages.")
        .needs(need::TASK_TOOL)
        .on(Exchange(|get, scene| {
            let id = polled(get).and(named(get))?;
            let created = creation(id, scene).filter(|it| it.connection == get.connection)?;
            let mut pages =
                scene.history().rev().filter(|it| it.method() == "tasks/list" && it.id > created.id).peekable();
            let last = *pages.peek().filter(|it| it.result().is_some_and(|page| page["nextCursor"].is_null()))?;
            for page in pages {
                if page.result()?["tasks"].as_array()?.iter().any(|task| task["taskId"] == id) {
                    return held();
                }
                if page.params()["cursor"].is_null() {
                    return broken(format_args!("the task {id:?} in the listing"), "a last page without it")
                        .about("tasks/list")
                        .citing(last.id);
                }
            }
            None
        })),
    Rule::must("tasks/list-invalid-cursor-error", only(V2025_11_25), "basic/utilities/tasks#protocol-errors")
        .says("tasks/list with an invalid cursor fails with -32602.")
        .how("Send a garbage cursor when tasks.list is declared.")
        .needs(need::TASK_LIST)
        .on(Exchange(|list, scene| {
            given(
                list.is_sound_call("tasks/list")
                    && list.params()["cursor"].as_str()?.contains(INVENTED)
                    && !scene.lacks_method(list),
            )?;
            refused_with(list, code::INVALID_PARAMS)
        })),
    Rule::should(
        "tasks/no-list-without-identity",
        only(V2025_11_25),
        "basic/utilities/tasks#task-isolation-and-access-control",
    )
    .over(Http)
    .says("A server that cannot tell callers apart does not declare tasks.list.")
    .how(
        "Warn when an anonymous second session can list the first one's tasks; per-session lists and stdio \
             are fine.",
    )
    .needs(need::TASK_TOOL)
    .on(Exchange(|list, scene| {
        let page = list.result().filter(|_| list.is_sound_call("tasks/list") && scene.is_anonymous(list))?;
        let is_also_own = |id| creation(id, scene).is_some_and(|it| it.connection == list.connection);
        let mut foreign = other_ids(list, scene).filter(|(it, _)| it.connection != list.connection).peekable();
        foreign.peek()?;
        match foreign
            .find(|(_, id)| elements(&page["tasks"]).iter().any(|task| task["taskId"] == *id) && !is_also_own(id))
        {
            Some((call, _)) => broken("only the caller's tasks", "a task of another anonymous client").citing(call.id),
            None => held(),
        }
    })),
    Rule::must("tasks/unknown-id-error", only(V2025_11_25), "basic/utilities/tasks#protocol-errors")
        .says("tasks/get, tasks/result and tasks/cancel for an unknown taskId fail with -32602.")
        .how("Use an invented id; skip tasks/cancel unless tasks.cancel is declared.")
        .needs(need::TASKS)
        .on(Exchange(|request, scene| {
            let is_served = match request.method() {
                "tasks/cancel" => scene.declares("tasks.cancel")? && !scene.lacks_method(request),
                "tasks/get" | "tasks/result" => scene.declares(task::CALLS)?,
                _ => false,
            };
            given(is_served && is_invented(request))?;
            refused_with(request, code::INVALID_PARAMS)
        })),
    Rule::must("tasks/cancel-terminal-error", only(V2025_11_25), "basic/utilities/tasks#task-cancellation")
        .says("Cancelling a task that has already ended fails with -32602.")
        .how("Needs a finished task; the 2026-07-28 extension has no such rule.")
        .needs(need::TASK_TOOL)
        .on(Exchange(|cancel, scene| {
            given(
                cancel.is_sound_call("tasks/cancel") && scene.declares("tasks.cancel")? && !scene.lacks_method(cancel),
            )?;
            let (before, _) = last_state(cancel, scene).filter(|(_, task)| is_terminal(task))?;
            refused_with(cancel, code::INVALID_PARAMS).citing(before.id)
        })),
    Rule::must("tasks/cancel-sets-status", only(V2025_11_25), "basic/utilities/tasks#task-cancellation")
        .says("A valid tasks/cancel puts the task in status cancelled before the response is sent.")
        .how("Needs a slow task tool; the task may be deleted at once, and -32602 is legal if it finished first.")
        .needs(need::TASK_TOOL)
        .on(Exchange(|cancel, scene| {
            let status = cancel.result().filter(|_| cancel.is_sound_call("tasks/cancel"))?.get("status")?;
            given(!is_terminal(last_state(cancel, scene)?.1))?;
            require(status == "cancelled", r#""cancelled""#, status).at("/result/status")
        })),
    Rule::implied("tasks/failure-sets-failed", only(V2025_11_25), "basic/utilities/tasks#task-execution-errors")
        .says("A task whose request ends in a JSON-RPC error or an isError result gets status failed.")
        .how("Needs a task tool that fails; the 2026-07-28 extension reverses this for isError.")
        .needs(need::TASK_TOOL)
        .on(Exchange(|get, scene| {
            let status = &polled(get).filter(|it| is_terminal(it) && it["status"] != "cancelled")?["status"];
            let fetch = fetched(get, scene).filter(|it| it.result().is_some_and(|result| result["isError"] == true))?;
            require(status == "failed", r#""failed""#, status).at("/result/status").citing(fetch.id)
        })),
    Rule::should("tasks/failed-status-message", only(V2025_11_25), "basic/utilities/tasks#task-execution-errors")
        .says("tasks/get for a failed task has a statusMessage about the failure.")
        .how("Needs a task tool that fails; any non-empty text passes.")
        .needs(need::TASK_TOOL)
        .on(Exchange(|get, _| explains_failure(get))),
];

/// The answered `tasks/result` for the same task.
fn fetched<'a>(request: &Exchange, scene: &Scene<'a>) -> Option<&'a Exchange> {
    earlier(request, scene).find(|it| it.is_sound_call("tasks/result") && it.fate == Some(Fate::Answered))
}
