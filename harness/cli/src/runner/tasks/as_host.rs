//! A second client in 2025-11-25, which runs tasks for the server and declares the later extension.

use std::{collections::HashSet, rc::Rc, time::Duration};

use mcp_assay_core::{
    case::{Answer, ClientKind, Session},
    event::{EventKind, SendId},
    ledger::{Ledger, Message},
    protocol::{
        List, declares, elements,
        task::{self, QUIET},
    },
};
use mcp_assay_spec::Revision;
use serde_json::{Value, json};

use super::{
    Flow, Lane, MAX_PAGES, SHORTEST_PAUSE, Survey,
    our_tasks::{Course, OurTasks},
    takes_tasks,
};
use crate::client::{Body, Draft, Lost, Server, is_settled};

const MAX_TOOLS_TRIED: usize = 8;
const MAX_REQUESTORS: usize = 2;
const MAX_PLAIN_CALLS: usize = 3;
/// For a handle, or for a server to cancel the task of a call that we cancelled.
const PROMPTLY: Duration = Duration::from_millis(300);

/// Costs nothing unless the server has tasks of either design, or a tool that asks for input.
pub async fn run(server: &Rc<Server>, survey: &Survey, capabilities: &Value) {
    let has_extension = Revision::ALL
        .into_iter()
        .any(|it| server.hub.ledger().catalog(it).capabilities.as_ref().is_some_and(task::has_extension));
    let has_tasks = has_extension || declares(capabilities, task::CALLS);
    let is_possible = !server.quirks.one_at_a_time.get() && !server.quirks.wants_bare_client.get();
    if !(is_possible && (has_tasks || survey.calls.iter().any(|it| it.is_tool() && it.asks(may_be_a_task)))) {
        return;
    }
    let _turn = server.turn.read().await;
    let mut lane = Lane::new(server, survey.revision, Session::Fresh, ClientKind::Tasks);
    if let Ok(client) = lane.client().await {
        client.answering.set(Answer::Hold);
        let mut host = Host {
            flow: Flow { client: &client, survey, capabilities },
            tasks: OurTasks::default(),
            waiting: Vec::new(),
        };
        if host.call_plainly(has_extension).await.is_ok() {
            let _ = host.run_tasks(has_tasks).await;
        }
    }
    lane.close().await;
}

fn may_be_a_task(ask: &Value) -> bool {
    ask["method"] == "sampling/createMessage" || ask["method"] == "elicitation/create"
}

struct Host<'a> {
    flow: Flow<'a>,
    tasks: OurTasks,
    /// The `tasks/result` requests that have to wait.
    waiting: Vec<Rc<Message>>,
}

impl Host<'_> {
    /// Calls what the extension could turn into a task, which in this revision it must not.
    async fn call_plainly(&mut self, has_extension: bool) -> Result<(), Lost> {
        let mut tools = self.flow.permitted_tools();
        tools.retain(|it| takes_tasks(&it.definition) || (has_extension && !self.flow.is_quick(&it.definition)));
        tools.sort_by_key(|it| !takes_tasks(&it.definition));
        let calls = tools.iter().filter_map(|it| self.flow.calls_of(&it.definition).into_iter().next());
        for params in Vec::from_iter(calls.take(MAX_PLAIN_CALLS)) {
            let Some(call) = self.call(&params).await else { continue };
            self.serve(Course::NeverEnds, PROMPTLY, |host| host.is_settled(call)).await?;
            if let Some(id) = self.flow.result_of(Some(call)).get("taskId") {
                self.flow.ask("tasks/cancel", json!({"taskId": id})).await?;
            }
            self.call_off(call).await?;
        }
        Ok(())
    }

    async fn run_tasks(&mut self, has_tasks: bool) -> Result<(), Lost> {
        let mut calls = if has_tasks { self.newly_offered().await? } else { Vec::new() };
        let asking = self.flow.survey.pick(MAX_TOOLS_TRIED, |it| it.is_tool() && it.asks(may_be_a_task));
        calls.extend(asking.into_iter().map(|it| it.params.clone()));
        let mut requestors = 0;
        for params in calls.iter().take(MAX_TOOLS_TRIED) {
            let before = self.tasks.count();
            if !self.see_through(params, Course::Works).await? {
                break;
            }
            if self.tasks.count() == before {
                continue;
            }
            if !self.see_through(params, Course::NeedsInput).await? {
                break;
            }
            self.abandon(params).await?;
            requestors += 1;
            if requestors == MAX_REQUESTORS {
                break;
            }
        }
        Ok(())
    }

    /// Calls of the permitted tools that the server lists only to a client with tasks.
    async fn newly_offered(&self) -> Result<Vec<Value>, Lost> {
        let (flow, mut calls) = (&self.flow, Vec::new());
        let known: HashSet<_> = flow.survey.keys(List::Tools).iter().map(String::as_str).collect();
        if !flow.survey.short_lists(MAX_PAGES).contains(&"tools/list") {
            return Ok(calls);
        }
        for page in flow.pages("tools/list").await? {
            let is_new =
                |tool: &&Value| tool["name"].as_str().is_some_and(|it| !known.contains(it)) && flow.is_permitted(tool);
            let new = elements(&page["tools"]).iter().filter(is_new).take(MAX_TOOLS_TRIED);
            calls.extend(new.filter_map(|tool| flow.calls_of(tool).into_iter().next()));
        }
        Ok(calls)
    }

    /// Says whether the server followed its tasks to their end unprompted.
    async fn see_through(&mut self, params: &Value, course: Course) -> Result<bool, Lost> {
        let client = self.flow.client;
        let Some(call) = self.call(params).await else { return Ok(true) };
        let is_over = |host: &Self| host.is_settled(call) && host.neglected().is_empty();
        let deadline = client.tap.hub.now() + client.server.settings.timeout * 2;
        let mut is_attentive = true;
        while is_attentive && !is_over(self) && client.tap.hub.now() < deadline {
            let heard = self.last_heard();
            is_attentive = self.serve(course, QUIET, |host| is_over(host) || host.last_heard() != heard).await?;
        }
        if !is_attentive {
            // A server that stirs only now has been waiting for this.
            for task in self.neglected().into_iter().filter(|it| task::is_terminal(it) && !self.is_settled(call)) {
                let _ = client.send(Draft::notification("notifications/tasks/status", Some(task))).await;
            }
            self.serve(course, PROMPTLY, is_over).await?;
            client.fence().await?;
        }
        self.call_off(call).await?;
        Ok(is_attentive)
    }

    /// Cancels a call while its task runs, which gives the server cause to cancel that.
    async fn abandon(&mut self, params: &Value) -> Result<(), Lost> {
        let Some(call) = self.call(params).await else { return Ok(()) };
        let (before, timeout) = (self.tasks.count(), self.flow.client.server.settings.timeout);
        self.serve(Course::NeverEnds, timeout, |host| host.is_settled(call) || host.tasks.count() > before).await?;
        // Once it has asked about the task, it is known to have the id.
        let heard = self.last_heard();
        self.serve(Course::NeverEnds, QUIET, |host| host.is_settled(call) || host.last_heard() != heard).await?;
        self.call_off(call).await
    }

    /// Ends a call that still runs, and the tasks that would never end.
    async fn call_off(&mut self, call: SendId) -> Result<(), Lost> {
        let client = self.flow.client;
        if !self.is_settled(call) {
            let _ = client.cancel(call).await;
            self.serve(Course::NeverEnds, PROMPTLY, |host| host.neglected().is_empty() && host.waiting.is_empty())
                .await?;
            client.tap.feed(EventKind::Abandoned { send: call });
            client.disconnect(call);
        }
        self.tasks.cancel_all();
        client.check_alive()
    }

    /// Answers the server's requests until `is_done`, and says whether that came within `patience`.
    async fn serve(
        &mut self,
        course: Course,
        patience: Duration,
        is_done: impl Fn(&Self) -> bool,
    ) -> Result<bool, Lost> {
        let client = self.flow.client;
        let deadline = client.tap.hub.now() + patience;
        loop {
            let last_news = |ledger: &Ledger| {
                let state = ledger.connection(client.id());
                (state.heard.back().map(|it| it.at), state.last_reply)
            };
            let seen = last_news(&client.tap.hub.ledger());
            // Lets the requests reach the host.
            tokio::task::yield_now().await;
            for ask in std::mem::take(&mut self.waiting).into_iter().chain(client.take_questions()) {
                match self.tasks.reply(&ask.json, course, &client.server) {
                    Some(reply) => client.respond(&ask, reply).await,
                    None => self.waiting.push(ask),
                }
            }
            client.check_alive()?;
            if is_done(self) || client.tap.hub.now() >= deadline {
                return Ok(is_done(self));
            }
            client.tap.within(SHORTEST_PAUSE, |ledger| last_news(ledger) != seen).await;
        }
    }

    async fn call(&self, params: &Value) -> Option<SendId> {
        let client = self.flow.client;
        client.send(Body::Json(client.request("tools/call", Some(params.clone()))).into()).await.ok()
    }

    fn is_settled(&self, call: SendId) -> bool {
        is_settled(&self.flow.client.tap.hub.ledger(), call)
    }

    fn neglected(&self) -> Vec<Value> {
        self.tasks.neglected(self.flow.client.tap.hub.now())
    }

    /// The tick of the server's latest request.
    fn last_heard(&self) -> Option<u64> {
        self.flow.client.tap.state().heard.iter().rfind(|it| it.json.get("id").is_some()).map(|it| it.at.tick)
    }
}
