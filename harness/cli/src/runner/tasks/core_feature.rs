//! Tasks in 2025-11-25, where the client asks for them.

use std::time::Duration;

use mcp_assay_core::{
    case::{Answer, ClientKind, Session},
    event::{EventKind, Transport},
    ledger::Ledger,
    protocol::{
        INVENTED, declares, meta,
        task::{self, is_terminal},
    },
};
use serde_json::{Value, json};

use super::{Flow, Lane, MAX_TASK_TOOLS, invented_id, takes_tasks};
use crate::client::{Body, Lost, is_settled};

const USUAL_TTL: u64 = 60_000;
const SHORT_TTL: u64 = 100;
const TEN_YEARS: u64 = 10 * 365 * 24 * 3600 * 1000;
/// After this long, a task with the short ttl is overdue.
const OVERDUE: Duration = Duration::from_millis(420);

impl Flow<'_> {
    pub(super) async fn core_feature(&self) -> Result<(), Lost> {
        self.probe_operations().await?;
        if !declares(self.capabilities, task::CALLS) {
            return Ok(());
        }
        let (capable, plain): (Vec<_>, Vec<_>) =
            self.permitted_tools().into_iter().partition(|it| takes_tasks(&it.definition));
        let is_plain = |name: &str| plain.iter().any(|tool| tool.definition["name"] == name);
        for call in self.survey.pick(1, |it| it.is_tool() && it.is_quick() && it.asks.is_empty() && is_plain(it.name()))
        {
            if let Some(id) = self.start(&call.params, USUAL_TTL).await? {
                self.cancel(&id).await?;
            }
        }
        let mut finished = Vec::new();
        for tool in capable.iter().map(|it| &it.definition).take(MAX_TASK_TOOLS) {
            let calls = self.calls_of(tool);
            if let Some(call) = calls.first().filter(|_| tool["execution"]["taskSupport"] == "required") {
                self.ask("tools/call", call.clone()).await?;
            }
            for call in calls {
                let started = self.client.tap.hub.now();
                let Some(id) = self.start(&call, USUAL_TTL).await? else { continue };
                if !self.follow(&id, &call).await? {
                    // One wait for the timeout is enough for a tool.
                    break;
                }
                let polls =
                    |ledger: &Ledger| ledger.history(self.client.id()).filter(|it| it.params()["taskId"] == id).count();
                // The number of polls says more than the time does on a busy machine.
                finished.push(((polls(&self.client.tap.hub.ledger()), self.client.tap.hub.now() - started), call));
            }
        }
        finished.sort_by_key(|(took, _)| *took);
        match (finished.first(), finished.last()) {
            (Some((_, quickest)), Some((_, slowest))) => self.several_at_once(quickest, slowest).await,
            _ => Ok(()),
        }
    }

    async fn probe_operations(&self) -> Result<(), Lost> {
        if let Some(method) = self.client.list_method() {
            self.ask(method, json!({"task": {"ttl": USUAL_TTL}})).await?;
        }
        if declares(self.capabilities, "tasks.list") {
            self.ask("tasks/list", json!({"cursor": format!("{INVENTED}-no-such-cursor")})).await?;
        }
        for method in ["tasks/get", "tasks/result"].into_iter().filter(|_| declares(self.capabilities, task::CALLS)) {
            self.ask(method, json!({"taskId": invented_id()})).await?;
        }
        self.cancel(&invented_id()).await
    }

    /// The new task's id.
    async fn start(&self, call: &Value, ttl: u64) -> Result<Option<Value>, Lost> {
        let mut params = call.clone();
        params["task"] = json!({"ttl": ttl});
        params["_meta"] = json!({"progressToken": format!("task-{}", self.client.fresh_id())});
        Ok(self.handle_of(self.ask("tools/call", params).await?).map(|mut task| task["taskId"].take()))
    }

    async fn get(&self, id: &Value) -> Result<Value, Lost> {
        self.result("tasks/get", json!({"taskId": id})).await
    }

    async fn cancel(&self, id: &Value) -> Result<(), Lost> {
        if declares(self.capabilities, "tasks.cancel") {
            self.ask("tasks/cancel", json!({"taskId": id})).await?;
        }
        Ok(())
    }

    /// Polls beside a waiting `tasks/result`, and says whether the task ended. Each question is
    /// held back for one poll.
    async fn follow(&self, id: &Value, call: &Value) -> Result<bool, Lost> {
        let (client, hub) = (self.client, &self.client.tap.hub);
        client.answering.set(Answer::Hold);
        let fetch = client.request("tasks/result", Some(json!({"taskId": id})));
        let Ok(fetch) = client.send(Body::Json(fetch).into()).await else { return Ok(false) };
        let is_fetched = |ledger: &Ledger| is_settled(ledger, fetch);
        let deadline = hub.now() + client.server.settings.timeout;
        let has_ended = loop {
            let (was_asked, was_fetched) = (client.holds_questions(), is_fetched(&hub.ledger()));
            let task = self.get(id).await?;
            if is_terminal(&task) || task.is_null() || hub.now() > deadline {
                break is_terminal(&task);
            }
            if was_asked {
                client.answer_held(Answer::Accept).await;
            }
            let heard = client.tap.state().heard.back().map(|it| it.at);
            let has_news = |ledger: &Ledger| {
                let last = ledger.connection(client.id()).heard.back();
                (!was_fetched && is_fetched(ledger))
                    || last.is_some_and(|it| Some(it.at) > heard && it.json.get("id").is_some())
            };
            client.tap.within(self.pause(&task["pollInterval"]), has_news).await;
            // Lets the question reach the host.
            tokio::task::yield_now().await;
        };
        client.answering.set(Answer::Accept);
        client.answer_held(Answer::Cancel).await;
        if has_ended {
            client.reply(fetch).await?;
            self.get(id).await?;
        } else {
            self.note_unfinished(call);
        }
        self.cancel(id).await?;
        client.tap.feed(EventKind::Abandoned { send: fetch });
        client.disconnect(fetch);
        Ok(has_ended)
    }

    /// Listing, cancelling and expiry, with calls that are known to end by themselves.
    async fn several_at_once(&self, quickest: &Value, slowest: &Value) -> Result<(), Lost> {
        let (client, hub) = (self.client, &self.client.tap.hub);
        let short_lived = self.start(quickest, SHORT_TTL).await?;
        let task = match &short_lived {
            Some(id) => self.get(id).await?,
            None => Value::Null,
        };
        let overdue = hub.now() + OVERDUE;
        let longest = if client.server.settings.may_disrupt() { TEN_YEARS } else { USUAL_TTL };
        let mut ids = Vec::new();
        for ttl in [USUAL_TTL, longest] {
            let Some(id) = self.start(slowest, ttl).await? else { continue };
            self.cancel(&id).await?;
            ids.push(id);
        }
        if let [one, other] = &ids[..] {
            self.ask("tasks/get", json!({"taskId": one, "_meta": {meta::RELATED_TASK: {"taskId": other}}})).await?;
        }
        self.list().await?;
        for id in &ids {
            self.get(id).await?;
        }
        let Some(id) = short_lived else { return Ok(()) };
        self.list_as_a_stranger().await;
        if task.is_null() || task["ttl"].as_u64().is_some_and(|ttl| ttl <= SHORT_TTL) {
            client.tap.until(overdue, |_| false).await;
            self.get(&id).await?;
        }
        self.cancel(&id).await
    }

    async fn list(&self) -> Result<(), Lost> {
        if declares(self.capabilities, "tasks.list") {
            self.pages("tasks/list").await?;
        }
        Ok(())
    }

    async fn list_as_a_stranger(&self) {
        let server = &self.client.server;
        if self.client.transport != Transport::Http
            || !server.settings.secrets.is_empty()
            || server.quirks.one_at_a_time.get()
        {
            return;
        }
        let mut lane = Lane::new(server, self.survey.revision, Session::Fresh, ClientKind::Bare);
        if let Ok(stranger) = lane.client().await {
            let _ = Flow { client: &stranger, ..*self }.list().await;
        }
        lane.close().await;
    }
}
