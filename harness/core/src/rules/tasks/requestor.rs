//! Tasks in 2025-11-25 that the client runs: how the server polls, lists and cancels them.

use mcp_assay_schema::shapes::Sender;

use super::*;
use crate::ledger::Moment;

const OPERATIONS: [&str; 4] = ["tasks/get", "tasks/result", "tasks/cancel", "tasks/list"];
/// What comes this soon after a notification was prompted by it.
const REACTION: Duration = Duration::from_millis(250);

pub const RULES: &[Rule] = &[
    Rule::must("schema/task-requests-to-client", only(V2025_11_25), "schema#ServerRequest")
        .says(
            "The tasks/get, tasks/result, tasks/cancel and tasks/list requests a server sends match their request \
             types.",
        )
        .how("Needs a tool that samples or elicits as a task on the client.")
        .needs(need::CLIENT_TASKS)
        .on(Message(|request, scene| {
            let shape = shapes::method(scene.revision, Sender::Server, operation(request)?)?.shape;
            let found = shapes::validate_params(scene.revision, shape, &request.json)?;
            all(found.iter().map(|it| violated(it, "")).chain([held()]))
        })),
    Rule::should(
        "tasks/requestor-no-related-task",
        only(V2025_11_25),
        "basic/utilities/tasks#associating-task-related-messages",
    )
    .says("The server's own tasks/get, tasks/result, tasks/list and tasks/cancel requests omit related-task metadata.")
    .how("Needs a tool that uses client tasks; metadata that names another task, the server's own, is left alone.")
    .needs(need::CLIENT_TASKS)
    .on(Message(|request, _| {
        operation(request)?;
        let tied = related(request.params());
        given(tied.is_none_or(|id| *id == request.params()["taskId"]))?;
        require(tied.is_none(), "no related-task metadata", "some").at("/params/_meta")
    })),
    Rule::should("tasks/requestor-poll-interval", only(V2025_11_25), "basic/utilities/tasks#getting-tasks")
        .says("When polling a client's task the server observes its pollInterval.")
        .how("Needs a tool that uses client tasks; only polling at over twice the suggested rate is flagged.")
        .needs(need::CLIENT_TASKS)
        .on(Message(|poll, scene| {
            given(poll.method() == "tasks/get")?;
            let task = Hosted::named_by(poll, scene)?;
            let intervals = task.states().map(|(_, state)| state["pollInterval"].as_u64());
            let interval = Duration::from_millis(intervals.min()??);
            let earlier = task.requests("tasks/get").filter(|it| it.at < poll.at).count();
            // The first poll may come at once, one more may be early, and each notification invites one.
            let spaced = earlier.checked_sub(1 + task.notices().count())?;
            let elapsed = poll.at.since(task.handle.sent);
            require(
                elapsed >= interval.saturating_mul(spaced.try_into().ok()?) / 2,
                format_args!("{interval:?} between polls"),
                "polls at over twice that rate",
            )
            .citing(task.handle.id)
        })),
    Rule::should("tasks/requestor-keeps-polling", only(V2025_11_25), "basic/utilities/tasks#getting-tasks")
        .says("The server polls a client's task until it ends or needs input.")
        .how(
            "Needs a tool that uses client tasks. Flagged is a working task that the server leaves alone for two \
             seconds and four intervals after its call has ended; waiting in tasks/result or cancelling is legal.",
        )
        .needs(need::CLIENT_TASKS)
        .on(Closing(|scene| {
            given(declares(&scene.connection.client_capabilities, "tasks"))?;
            all(Hosted::all(scene).map(|task| {
                if task.is_awaited() || task.states().any(|(_, state)| state["status"] != "working") {
                    return held();
                }
                let call = scene.owner(task.ask).filter(|it| it.cancelled.is_none() && it.reply().is_some())?;
                given(task.requests("tasks/cancel").next().is_none() && task.notices().next().is_none())?;
                given(task.was_left_alone_at(scene.history().next_back()?.sent))?;
                broken("polls until the task ends, or tasks/cancel", "no more polls")
                    .about(call.subject())
                    .citing(call.id)
            }))
        })),
    Rule::must(
        "tasks/requestor-not-notification-dependent",
        only(V2025_11_25),
        "basic/utilities/tasks#task-notifications",
    )
    .says("The server finishes a client task without ever receiving notifications/tasks/status.")
    .how(
        "Needs a tool that uses client tasks. The notification is sent only after two seconds and four intervals \
         of silence; a server that then stirs at once gets a warning, since it may yet have polled later.",
    )
    .needs(need::CLIENT_TASKS)
    .on(Message(|request, scene| {
        given(["tasks/get", "tasks/result"].contains(&request.method()))?;
        let task = Hosted::named_by(request, scene)?;
        let Some(notice) = task.notices().last() else { return given(request.method() == "tasks/result").and(held()) };
        given(request.at.since(notice.sent) < REACTION && task.was_left_alone_at(notice.sent))?;
        given(!task.requests("tasks/result").any(|it| it.at < request.at))?;
        broken("polls, or a waiting tasks/result", "nothing until notifications/tasks/status")
            .about("notifications/tasks/status")
            .citing(notice.id)
            .at_most(Warn)
    })),
    Rule::should(
        "tasks/requestor-fetches-on-input-required",
        only(V2025_11_25),
        "basic/utilities/tasks#input-required-status",
    )
    .says("On seeing input_required on a client's task, the server calls tasks/result.")
    .how("Needs a tool that uses client tasks; flagged is a third poll without it, and an earlier call counts.")
    .needs(need::CLIENT_TASKS)
    .on(Message(|request, scene| {
        let task = Hosted::named_by(request, scene)?;
        let states = Vec::from_iter(task.states());
        let stuck = Vec::from_iter(states.iter().rev().take_while(|(_, state)| state["status"] == "input_required"));
        let (first, _) = stuck.last()?;
        if request.method() == "tasks/result" || task.is_awaited() {
            return held();
        }
        given(request.method() == "tasks/get" && stuck.len() >= 3)?;
        broken("tasks/result", "more polls of a task that needs input").citing(first.id)
    })),
    Rule::must(
        "tasks/requestor-cancels-by-request",
        only(V2025_11_25),
        "basic/utilities/cancellation#behavior-requirements",
    )
    .says("The server cancels a client's task with tasks/cancel and never with notifications/cancelled.")
    .how(
        "Needs a tool that uses client tasks; its call is cancelled while the task runs. A notification that may \
         have crossed the handle, or that cancels a waiting tasks/result, is legal.",
    )
    .needs(need::CLIENT_TASKS)
    .on(Message(|message, scene| {
        if message.method() == "tasks/cancel" {
            return Hosted::named_by(message, scene).and(held());
        }
        let target = message.params().get("requestId").filter(|_| message.method() == "notifications/cancelled")?;
        let task = Hosted::all(scene).find(|it| same_scalar(&it.ask.json["id"], target) || it.id == target)?;
        given(task.id == target || task.operations().next().is_some())?;
        // Beside the request it does no harm.
        let is_the_only_way = task.requests("tasks/cancel").next().is_none();
        broken("tasks/cancel", "notifications/cancelled")
            .at("/params/requestId")
            .citing(task.handle.id)
            .at_most_if(!is_the_only_way, Warn)
    })),
    Rule::must("tasks/requestor-cursor-opaque", only(V2025_11_25), "basic/utilities/tasks#task-listing")
        .says("The server passes a client's tasks/list cursors back unchanged.")
        .how("Needs a tool that lists client tasks; our cursor has spaces, a plus and a percent escape.")
        .needs(need::CLIENT_TASKS)
        .presumes(Premise::WholePast)
        .on(Message(|request, scene| {
            let cursor = request.params()["cursor"].as_str().filter(|_| request.method() == "tasks/list")?;
            let mut pages = answers(scene).rev().filter(|(_, result)| result["nextCursor"].is_string()).peekable();
            let (latest, page) = *pages.peek()?;
            require(
                pages.any(|(_, page)| page["nextCursor"] == cursor),
                &page["nextCursor"],
                format_args!("{cursor:?}"),
            )
            .at("/params/cursor")
            .citing(latest.id)
        })),
];

/// The method, if it is a request about the client's tasks.
fn operation(message: &Message) -> Option<&str> {
    Some(message.method()).filter(|method| message.kind == Kind::Request && OPERATIONS.contains(method))
}

/// The client's responses that have a result, each with that result.
fn answers<'a>(scene: &Scene<'a>) -> impl DoubleEndedIterator<Item = (&'a Exchange, &'a Value)> + use<'a> {
    let responses = scene.history().filter(|it| it.request.form == Form::Response);
    responses.filter_map(|it| Some((it, it.request.json.get("result")?)))
}

/// A task that the client runs.
struct Hosted<'a, 'b> {
    id: &'a Value,
    ask: &'a Message,
    /// The client's response to that.
    handle: &'a Exchange,
    scene: &'b Scene<'a>,
}

impl<'a, 'b> Hosted<'a, 'b> {
    /// Newest first.
    fn all(scene: &'b Scene<'a>) -> impl Iterator<Item = Self> {
        let heard = scene.connection.heard.iter().rev();
        heard.filter(|it| it.kind == Kind::Request && it.params()["task"].is_object()).filter_map(move |ask| {
            let handle = scene.answer_to(ask)?;
            Some(Self { id: handle.request.json["result"]["task"].get("taskId")?, ask, handle, scene })
        })
    }

    fn named_by(request: &Message, scene: &'b Scene<'a>) -> Option<Self> {
        let id = operation(request).and(request.params().get("taskId"))?;
        Self::all(scene).find(|task| task.id == id)
    }

    /// The server's requests about it so far, oldest first.
    fn operations(&self) -> impl Iterator<Item = &'a Message> {
        let heard = self.scene.connection.heard.iter().map(AsRef::as_ref);
        heard.filter(|it| operation(it).is_some() && it.params()["taskId"] == *self.id)
    }

    fn requests(&self, method: &str) -> impl Iterator<Item = &'a Message> {
        self.operations().filter(move |it| it.method() == method)
    }

    fn is_awaited(&self) -> bool {
        self.requests("tasks/result").next().is_some()
    }

    /// The task as each of the client's responses showed it, oldest first.
    fn states(&self) -> impl Iterator<Item = (&'a Exchange, &'a Value)> {
        let shown = answers(self.scene).map(|(it, result)| (it, result.get("task").unwrap_or(result)));
        shown.filter(|(_, task)| task["taskId"] == *self.id)
    }

    fn notices(&self) -> impl Iterator<Item = &'a Exchange> {
        let history = self.scene.history();
        history.filter(|it| it.method() == "notifications/tasks/status" && it.params()["taskId"] == *self.id)
    }

    /// Whether the server had by then been silent about it for far longer than it was asked to.
    fn was_left_alone_at(&self, moment: Moment) -> bool {
        self.states().take_while(|(it, _)| it.sent < moment).last().is_some_and(|(last, state)| {
            let interval = Duration::from_millis(state["pollInterval"].as_u64().unwrap_or(u64::MAX));
            // The flow's wait began a little before its answer went out.
            moment.since(last.sent) > interval.saturating_mul(4).max(task::QUIET - REACTION)
        })
    }
}
