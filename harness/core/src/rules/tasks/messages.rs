//! Tasks in 2025-11-25: what the server sends while a task runs.

use super::*;

const STATUS: &str = "notifications/tasks/status";

pub const RULES: &[Rule] = &[
    Rule::must("schema/task-status-notification", only(V2025_11_25), "schema#TaskStatusNotification")
        .says("notifications/tasks/status matches TaskStatusNotification and carries the whole task.")
        .how("Needs a task-capable tool; sending it at all is optional.")
        .needs(need::TASK_TOOL)
        .on(Message(|message, scene| {
            given(message.method() == STATUS)?;
            has_shape(&message.json, "TaskStatusNotification", "", scene)
        })),
    Rule::should(
        "tasks/status-notification-no-related-task",
        only(V2025_11_25),
        "basic/utilities/tasks#task-notifications",
    )
    .says("notifications/tasks/status omits related-task metadata.")
    .how("Needs a task-capable tool; sending no such notification is legal.")
    .needs(need::TASK_TOOL)
    .on(Message(|message, _| {
        given(message.method() == STATUS)?;
        require(related(message.params()).is_none(), "no related-task metadata", "some").at("/params/_meta")
    })),
    Rule::must(
        "tasks/messages-have-related-task",
        only(V2025_11_25),
        "basic/utilities/tasks#associating-task-related-messages",
    )
    .says(
        "Requests and notifications sent for a task carry io.modelcontextprotocol/related-task with its \
             taskId in _meta.",
    )
    .how(
        "Needs a task tool that elicits, samples or reports progress; judged are progress with the task's \
             token, and questions on the stream of tasks/result.",
    )
    .needs(need::TASK_TOOL)
    .on(Message(|message, scene| {
        let id = match message.method() {
            PROGRESS => scene.owner(message)?.task_handle()?["taskId"].as_str()?,
            _ => named(fetch_behind(message, scene)?)?,
        };
        let tied = related(message.params()).unwrap_or(&Value::Null);
        // On stdio a question may be for another task than the one whose result is awaited.
        let is_tied = tied == id || (message.stream.is_none() && message.method() != PROGRESS && tied.is_string());
        require(is_tied, format_args!("related-task metadata that names {id:?}"), tied).at("/params/_meta")
    })),
    Rule::must("tasks/progress-keeps-token", only(V2025_11_25), "basic/utilities/progress#behavior-requirements")
        .says("Progress for a task uses the original request's progressToken for the task's whole life.")
        .how("Needs a task tool that reports progress; progress after the handle is legal.")
        .needs(need::TASK_TOOL)
        .on(Message(|progress, scene| {
            let call =
                creation(related(progress.params()).filter(|_| progress.method() == PROGRESS)?.as_str()?, scene)?;
            let (own, given) = (call.meta("progressToken")?, &progress.params()["progressToken"]);
            require(same_scalar(own, given), own, given).at("/params/progressToken").citing(call.id)
        })),
    Rule::must("tasks/progress-stops-at-end", only(V2025_11_25), "basic/utilities/progress#behavior-requirements")
        .says("No progress is sent for a task once its status is terminal.")
        .how("Needs a task tool that reports progress; allow for reordering between streams.")
        .needs(need::TASK_TOOL)
        .on(Message(|progress, scene| {
            let id = &scene.owner(progress).filter(|_| progress.method() == PROGRESS)?.task_handle()?["taskId"];
            let has_ended = |it: &&Exchange| {
                state(it)
                    .is_some_and(|task| task["taskId"] == *id && task["status"] != "cancelled" && is_terminal(task))
            };
            let Some(end) = scene.everywhere().filter(|it| shares_tasks(it, scene.connection)).find(has_ended) else {
                return held();
            };
            given(progress.stream.is_none() || progress.at.since(end.settled?) > IN_FLIGHT)?;
            broken("no progress after the task's end", "more progress").citing(end.id)
        })),
    Rule::should("tasks/input-required-status", only(V2025_11_25), "basic/utilities/tasks#input-required-status")
        .says("A task that is waiting for the client has status input_required.")
        .how("Needs a task tool that elicits or samples; poll while withholding the answer.")
        .needs(need::TASK_TOOL)
        .on(Exchange(|get, scene| {
            let status = &polled(get).filter(|it| !is_terminal(it))?["status"];
            let is_waiting = |ask: &Message| ask.at < get.sent && scene.answer_to(ask).is_none();
            given(asks_of(get, scene).any(is_waiting))?;
            require(status == "input_required", r#""input_required", since a question is open"#, status)
                .at("/result/status")
                .once_confirmed()
        })),
    Rule::should("tasks/input-required-cleared", only(V2025_11_25), "basic/utilities/tasks#input-required-status")
        .says("A task leaves input_required once all input has arrived.")
        .how(
            "Needs a task tool that elicits; the status may lag behind the last answer by 300 ms, and going \
             straight to a terminal status is legal.",
        )
        .needs(need::TASK_TOOL)
        .on(Exchange(|get, scene| {
            let status = &polled(get)?["status"];
            let answers: Option<Vec<_>> = asks_of(get, scene).map(|ask| scene.answer_to(ask)).collect();
            let last = answers?.into_iter().map(|it| it.sent).max()?;
            given(status != "input_required" || get.sent.since(last) > Duration::from_millis(300))?;
            require(status != "input_required", "another status, since all was answered", status)
                .at("/result/status")
                .once_confirmed()
        })),
    Rule::should("tasks/requestor-needs-capability", only(V2025_11_25), "basic/utilities/tasks#capability-negotiation")
        .says(
            "The server adds a task parameter to sampling or elicitation only if the client declared that under \
             tasks.requests.",
        )
        .how("Needs a tool that samples or elicits, called by a client that declares no tasks.")
        .needs(need::ASKS)
        .on(Part(|part, scene| {
            let (params, capability) = match part.as_ask("elicitation/create") {
                Some(params) => (params, "tasks.requests.elicitation.create"),
                None => (part.as_ask("sampling/createMessage")?, "tasks.requests.sampling.createMessage"),
            };
            given(!declares(part.client(scene), capability))?;
            require(params.get("task").is_none(), "no task parameter", format_args!("one, without {capability}"))
                .at("/params/task")
        })),
];

fn is_question(message: &Message) -> bool {
    ["elicitation/create", "sampling/createMessage"].contains(&message.method())
}

/// The `tasks/result` that brought a question; on stdio, where nothing else can have.
fn fetch_behind<'a>(message: &Message, scene: &Scene<'a>) -> Option<&'a Exchange> {
    given(is_question(message))?;
    let is_fetch = |it: &&Exchange| it.method() == "tasks/result";
    match message.stream {
        Some(_) => scene.carrier(message).filter(is_fetch),
        None => scene.pending().find(is_fetch).filter(|_| message.about.is_none()),
    }
}

/// The questions that were asked for the task that a request names.
fn asks_of<'a>(request: &Exchange, scene: &Scene<'a>) -> impl Iterator<Item = &'a Message> + use<'a> {
    let id = request.params()["taskId"].clone();
    scene
        .connection
        .heard
        .iter()
        .map(AsRef::as_ref)
        .filter(move |it| is_question(it) && related(it.params()) == Some(&id))
}
