//! The tasks extension, where the server decides which calls become tasks.

use mcp_assay_core::{
    case::{Answer, Retry},
    event::{EventKind, SendId, Transport},
    protocol::{
        INVENTED, header, members, meta,
        task::{self, is_terminal},
    },
};
use serde_json::{Map, Value, json};

use super::{Flow, MAX_TASK_TOOLS, invented_id};
use crate::{
    client::{Body, Draft, Lost, answer, capabilities},
    runner::retry::follow_up,
};

/// Which tools run as tasks shows only by calling them.
const MAX_TOOLS_TRIED: usize = 30;

impl Flow<'_> {
    pub(super) async fn extension(&self) -> Result<(), Lost> {
        for method in task::METHODS {
            self.ask(method, self.declaring(naming(method, &invented_id()))).await?;
        }
        self.ask("tasks/result", self.declaring(json!({"taskId": invented_id()}))).await?;
        for call in self.survey.pick(1, |it| it.is_tool() && it.succeeded && it.is_quick() && it.asks.is_empty()) {
            let mut params = call.params.clone();
            params["task"] = json!({"ttl": 60_000});
            self.call_undeclared(params).await?;
        }
        let mut tools = self.permitted_tools();
        tools.sort_by_cached_key(|tool| self.is_quick(&tool.definition));
        let (mut task_tools, mut known) = (0, None);
        for tool in tools.into_iter().take(MAX_TOOLS_TRIED) {
            let mut first = None;
            for call in self.calls_of(&tool.definition) {
                let Some(id) = self.create(&call).await? else { break };
                let has_ended = self.poll(&id, &call).await?;
                first.get_or_insert(call);
                known = Some(id);
                if !has_ended {
                    break;
                }
            }
            if let Some(call) = first {
                self.interrupt(&call).await?;
                task_tools += 1;
            }
            if task_tools == MAX_TASK_TOOLS {
                break;
            }
        }
        self.misuse(&known.unwrap_or_else(invented_id)).await
    }

    fn declaring(&self, params: Value) -> Value {
        self.with_capability(params, "extensions", json!({task::EXTENSION: {}}))
    }

    fn with_capability(&self, mut params: Value, name: &str, value: Value) -> Value {
        let mut declared = capabilities(self.client.profile.get(), self.survey.revision);
        declared[name] = value;
        params["_meta"][meta::CAPABILITIES] = declared;
        params
    }

    /// The id of the task that a call became, after any rounds of questions.
    async fn create(&self, call: &Value) -> Result<Option<Value>, Lost> {
        let Some(first) = self.ask("tools/call", self.declaring(call.clone())).await? else { return Ok(None) };
        let last = follow_up(self.client, first, Retry::Faithful).await?.sends.pop().unwrap_or(first);
        Ok(self.handle_of(Some(last)).map(|mut task| task["taskId"].take()))
    }

    async fn operate(&self, method: &str, id: &Value) -> Result<Value, Lost> {
        self.result(method, self.declaring(naming(method, id))).await
    }

    /// Polls and answers, beside a listen, and says whether the task ended.
    async fn poll(&self, id: &Value, call: &Value) -> Result<bool, Lost> {
        let client = self.client;
        let mut task = self.operate("tasks/get", id).await?;
        let listen = self.listen(self.declaring(json!({"notifications": {"taskIds": [id]}}))).await?;
        let deadline = client.tap.hub.now() + client.server.settings.timeout;
        let mut answered = Vec::new();
        while !is_terminal(&task) && !task.is_null() && client.tap.hub.now() < deadline {
            // One at a time, to see that the others stay listed.
            let open = members(&task["inputRequests"])
                .map(|(key, ask)| (key.clone(), ask.clone()))
                .find(|it| !answered.contains(it));
            if let Some((key, ask)) = open {
                let stale = answered.is_empty().then(|| (INVENTED.to_owned(), json!({"action": "decline"})));
                let given = answer(&ask, Answer::Accept, &client.server).ok().map(|it| (key.clone(), it));
                for response in stale.into_iter().chain(given) {
                    let params = json!({"taskId": id, "inputResponses": Map::from_iter([response])});
                    self.ask("tasks/update", self.declaring(params)).await?;
                }
                answered.push((key, ask));
            }
            client.tap.within(self.pause(&task["pollIntervalMs"]), |_| false).await;
            task = self.operate("tasks/get", id).await?;
        }
        if !is_terminal(&task) {
            self.note_unfinished(call);
            self.operate("tasks/cancel", id).await?;
        }
        self.operate("tasks/get", id).await?;
        self.stop_listening(listen).await;
        Ok(is_terminal(&task))
    }

    /// Cancels a task of this call, and makes the call as clients without the extension.
    async fn interrupt(&self, call: &Value) -> Result<(), Lost> {
        if let Some(id) = self.create(call).await? {
            for method in ["tasks/get", "tasks/cancel", "tasks/get"] {
                self.operate(method, &id).await?;
            }
        }
        // Where the call ran as it was explored, that was too long to wait for twice.
        if self.survey.calls.iter().any(|it| it.params == *call && it.took.is_none()) {
            return Ok(());
        }
        self.call_undeclared(self.with_capability(call.clone(), "tasks", json!({"list": {}, "cancel": {}}))).await
    }

    async fn call_undeclared(&self, params: Value) -> Result<(), Lost> {
        if let Some(task) = self.handle_of(self.ask("tools/call", params).await?) {
            self.operate("tasks/cancel", &task["taskId"]).await?;
        }
        Ok(())
    }

    /// Names a task without the extension, and under a wrong header.
    async fn misuse(&self, id: &Value) -> Result<(), Lost> {
        for method in task::METHODS {
            self.ask(method, naming(method, id)).await?;
        }
        let listen = self.listen(json!({"notifications": {"taskIds": [id]}})).await?;
        self.stop_listening(listen).await;
        if self.client.transport == Transport::Http && *id != invented_id() {
            let get = self.client.request("tasks/get", Some(self.declaring(naming("tasks/get", id))));
            let mut draft = Draft::from(Body::Json(get));
            draft.headers.insert(header::NAME.into(), invented_id());
            let _ = self.client.ask(draft).await?;
        }
        Ok(())
    }

    async fn listen(&self, params: Value) -> Result<Option<SendId>, Lost> {
        self.ask("subscriptions/listen", params).await
    }

    async fn stop_listening(&self, listen: Option<SendId>) {
        if let Some(send) = listen.filter(|send| self.client.look(*send, |it| it.fate.is_none()) == Some(true)) {
            let _ = self.client.cancel(send).await;
            self.client.tap.feed(EventKind::Abandoned { send });
        }
    }
}

fn naming(method: &str, id: &Value) -> Value {
    if method == "tasks/update" { json!({"taskId": id, "inputResponses": {}}) } else { json!({"taskId": id}) }
}
