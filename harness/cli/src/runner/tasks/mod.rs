//! Runs permitted tools as tasks, in the design of the revision. What is sent next depends on what
//! came back, which a case cannot say. Every task that is started is seen to its end or cancelled.

mod as_host;
mod core_feature;
mod extension;
mod our_tasks;

use std::{rc::Rc, time::Duration};

use futures_util::future::join;
use mcp_assay_core::{
    case::Answer,
    event::SendId,
    ledger::Tool,
    protocol::{INVENTED, declares, members, task},
};
use mcp_assay_spec::Revision;
use serde_json::{Value, json};

use super::{
    lane::{Lane, Unopened},
    pager::Pager,
    survey::Survey,
};
use crate::client::{Body, Client, Lost, Server, tool_refusal};

const MAX_TASK_TOOLS: usize = 6;
const MAX_PAGES: usize = 20;
const MAX_ARGUMENTS: usize = 2;
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
/// Between polls, where the server suggests nothing.
const USUAL_PAUSE: Duration = Duration::from_millis(100);

pub async fn run(server: &Rc<Server>, lane: &mut Lane, survey: &Survey) {
    let revision = survey.revision;
    let capabilities = server.hub.ledger().catalog(revision).capabilities.clone().unwrap_or_default();
    for (id, _) in members(&capabilities["extensions"]).filter(|(id, _)| *id != task::EXTENSION).take(10) {
        server.note(revision, format!("the extension {id} is declared, and was not tested"));
    }
    if revision == Revision::V2025_11_25 {
        join(run_on_server(server, lane, survey, &capabilities), as_host::run(server, survey, &capabilities)).await;
    } else {
        run_on_server(server, lane, survey, &capabilities).await;
    }
}

async fn run_on_server(server: &Rc<Server>, lane: &mut Lane, survey: &Survey, capabilities: &Value) {
    let revision = survey.revision;
    let has_tasks = match revision {
        Revision::V2025_11_25 => declares(capabilities, "tasks"),
        _ => revision.is_stateless() && task::has_extension(capabilities),
    };
    let play = async |client: &Client| {
        let flow = Flow { client, survey, capabilities };
        let played = if revision.is_stateless() { flow.extension().await } else { flow.core_feature().await };
        client.answering.set(Answer::Accept);
        played
    };
    if has_tasks && let Err(Unopened(why)) = lane.run_flow(play).await {
        server.cut_short(revision, format!("tasks were not tested to the end, for want of a connection: {why}"));
    }
}

struct Flow<'a> {
    client: &'a Client,
    survey: &'a Survey,
    capabilities: &'a Value,
}

fn invented_id() -> Value {
    format!("{INVENTED}-no-such-task").into()
}

/// By its own word, in 2025-11-25.
fn takes_tasks(tool: &Value) -> bool {
    matches!(tool["execution"]["taskSupport"].as_str(), Some("optional" | "required"))
}

impl Flow<'_> {
    async fn ask(&self, method: &str, params: Value) -> Result<Option<SendId>, Lost> {
        Ok(self.client.ask(Body::Json(self.client.request(method, Some(params))).into()).await?.ok())
    }

    /// Null for a request that was withheld or refused.
    fn result_of(&self, send: Option<SendId>) -> Value {
        send.and_then(|send| self.client.look(send, |it| it.result().cloned())).flatten().unwrap_or_default()
    }

    async fn result(&self, method: &str, params: Value) -> Result<Value, Lost> {
        Ok(self.result_of(self.ask(method, params).await?))
    }

    async fn pages(&self, method: &str) -> Result<Vec<Value>, Lost> {
        let (mut pages, mut pager) = (vec![self.result(method, json!({})).await?], Pager::default());
        while let Some(params) = pages.last().and_then(|page| pager.after(page)).filter(|_| pages.len() < MAX_PAGES) {
            pages.push(self.result(method, params).await?);
        }
        Ok(pages)
    }

    fn handle_of(&self, send: Option<SendId>) -> Option<Value> {
        self.client.look(send?, |it| it.task_handle().cloned())?.filter(|task| task["taskId"].is_string())
    }

    fn permitted_tools(&self) -> Vec<Rc<Tool>> {
        self.survey.permitted_tools(&self.client.server).into_iter().map(|(_, tool)| tool).collect()
    }

    fn is_permitted(&self, tool: &Value) -> bool {
        let (options, ledger) = (&self.client.server.settings.options, self.client.tap.hub.ledger());
        tool["name"].as_str().is_some_and(|name| tool_refusal(options, &ledger, self.survey.revision, name).is_none())
    }

    /// Whether exploring saw a call of it succeed at once.
    fn is_quick(&self, tool: &Value) -> bool {
        self.survey.calls.iter().any(|it| tool["name"] == it.name() && it.succeeded && it.is_quick())
    }

    /// Params for a tool: the user's, else those that exploring tried, else generated ones.
    fn calls_of(&self, tool: &Value) -> Vec<Value> {
        let name = tool["name"].as_str().unwrap_or_default();
        let supplied = self.client.server.settings.options.tools.get(name).into_iter().flat_map(|it| &it.arguments);
        let mut tried: Vec<_> = self.survey.calls.iter().filter(|it| it.is_tool() && it.name() == name).collect();
        tried.sort_by_key(|it| !it.succeeded);
        let tool = self.client.tap.hub.ledger().catalog(self.survey.revision).tools.get(name).cloned();
        let generated = tool.into_iter().flat_map(|it| self.survey.examples(&self.client.server, name, &it));
        let mut arguments: Vec<Value> = Vec::new();
        let tried = tried.into_iter().map(|it| it.params["arguments"].clone());
        for candidate in supplied.cloned().map(Value::Object).chain(tried).chain(generated) {
            if candidate.is_object() && !arguments.contains(&candidate) {
                arguments.push(candidate);
            }
        }
        arguments.into_iter().take(MAX_ARGUMENTS).map(|it| json!({"name": name, "arguments": it})).collect()
    }

    /// The pause that the server asks for between polls, as far as the timeout leaves room for it.
    fn pause(&self, interval: &Value) -> Duration {
        let asked = interval.as_u64().map_or(USUAL_PAUSE, Duration::from_millis);
        asked.min(self.client.server.settings.timeout / 2).max(SHORTEST_PAUSE)
    }

    fn note_unfinished(&self, call: &Value) {
        let name = call["name"].as_str().unwrap_or_default();
        let note = format!("a task of the tool {name} did not end in time; if it is slow, raise --timeout");
        self.client.server.note(self.survey.revision, note);
    }
}
