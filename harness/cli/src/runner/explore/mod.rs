//! Uses everything that the server offers and we may touch, and learns what each thing does.

mod changes;
mod slow;

use std::{collections::HashMap, rc::Rc, time::Duration};

use iri_string::{
    spec::UriSpec,
    template::{UriTemplateStr, simple_context::SimpleContext},
};
use mcp_assay_core::{
    case::{Step, Variables},
    event::SendId,
    ledger::Kind,
    protocol::{INVENTED, List, elements, members, meta, severity},
};
use mcp_assay_schema::guess_text;
use mcp_assay_spec::Revision;
use serde_json::{Map, Value, json};

use super::{
    lane::{Lane, Unopened},
    play::Job,
    survey::{Call, Survey, spread},
};
use crate::client::Server;

/// Bounds on the work for a huge catalogue. The report says when one was met.
const MAX_TOOLS: usize = 100;
const MAX_OTHERS: usize = 50;
const TOOL_TIME: Duration = Duration::from_secs(30);
/// A call that takes longer is left running while the next one starts.
const PATIENCE_MS: u64 = 1000;
const MAX_STRAGGLERS: usize = 3;

pub struct Explorer<'a> {
    server: &'a Server,
    lane: &'a mut Lane,
    survey: Survey,
    /// Calls that are still running, with their place in the survey.
    stragglers: Vec<(usize, SendId)>,
}

impl<'a> Explorer<'a> {
    pub fn new(server: &'a Server, lane: &'a mut Lane, revision: Revision) -> Self {
        Self { server, lane, survey: Survey::new(revision), stragglers: Vec::new() }
    }

    /// Only the lists, which the rules and the safe defaults need.
    pub async fn list_only(mut self) -> Result<Survey, Unopened> {
        self.lists().await?;
        Ok(self.survey)
    }

    pub async fn explore(mut self) -> Result<Survey, Unopened> {
        if !self.survey.revision.is_stateless() && self.declares("logging") == Some(true) {
            self.request("logging/setLevel", json!({"level": "debug"})).await?;
        }
        self.lists().await?;
        for resource in self.sample(List::Resources, MAX_OTHERS) {
            if let Some(uri) = resource["uri"].as_str() {
                self.call("resources/read", json!({"uri": uri})).await?;
            }
        }
        self.tools().await?;
        self.templates().await?;
        self.prompts().await?;
        self.drain().await?;
        Ok(self.survey)
    }

    fn declares(&self, path: &str) -> Option<bool> {
        self.server.hub.ledger().catalog(self.survey.revision).declares(path)
    }

    async fn run(&mut self, step: Step, params: Value) -> Result<Vec<SendId>, Unopened> {
        let mut variables = Variables::default();
        // As a variable, so that a `${` from the server stays text.
        variables.set("params", params);
        Ok(self.lane.run(Rc::new(Job::step("explore", step, variables))).await?.sends)
    }

    async fn request(&mut self, method: &str, params: Value) -> Result<Value, Unopened> {
        let step = Step { request: Some(method.to_owned()), params: Some("${params}".into()), ..Step::default() };
        let last = self.run(step, params).await?.pop();
        Ok(last.and_then(|send| self.server.hub.ledger().exchange(send)?.result().cloned()).unwrap_or_default())
    }

    /// The names or URIs in order, and the number of pages that gave any result.
    async fn list(&mut self, list: List) -> Result<(Vec<String>, usize), Unopened> {
        let pages = self.run(Step { list: Some(list.method().to_owned()), ..Step::default() }, Value::Null).await?;
        let ledger = self.server.hub.ledger();
        Ok(match ledger.listings.iter().rfind(|it| it.pages.first() == pages.first()) {
            Some(listing) => (listing.keys.clone(), listing.pages.len()),
            None => (Vec::new(), pages.iter().filter_map(|page| ledger.exchange(*page)?.result()).count()),
        })
    }

    async fn lists(&mut self) -> Result<(), Unopened> {
        self.lane.client().await?;
        for list in List::ALL {
            let is_declared = self.declares(list.capability());
            if is_declared != Some(false) {
                let (keys, pages) = self.list(list).await?;
                self.survey.take_list(list, keys, self.server.hub.ledger().catalog(self.survey.revision));
                self.survey.lists.extend((is_declared.is_some() || pages > 0).then_some((list, pages)));
            }
        }
        Ok(())
    }

    /// It ends early when the server's allowance runs low, which is then kept for the cases.
    fn sample(&self, list: List, most: usize) -> impl Iterator<Item = Value> + use<'a> {
        let ledger = self.server.hub.ledger();
        let keys = self.sample_of(self.survey.keys(list), list, most);
        let items: Vec<_> =
            keys.iter().filter_map(|key| ledger.catalog(self.survey.revision).item(list, key)).collect();
        let allowance = &self.server.hub.allowance;
        items.into_iter().take_while(|_| !allowance.is_low())
    }

    fn sample_of<T: Clone>(&self, items: &[T], list: List, most: usize) -> Vec<T> {
        if items.len() > most {
            let noun = if list == List::Tools { "permitted tool" } else { list.noun() };
            self.server.activity.borrow_mut()[self.survey.revision as usize].sampled.insert(list.noun());
            self.server.note(
                self.survey.revision,
                format!("{most} of {} {noun}s were sampled, spread over the list", items.len()),
            );
        }
        spread(items, most).cloned().collect()
    }

    /// Asks for progress and logs, and answers whatever is asked. Returns the call's place in the survey.
    async fn call(&mut self, method: &str, params: Value) -> Result<usize, Unopened> {
        let index = self.call_once(method, params.clone()).await?;
        // A first call or a busy machine can make a quick thing look slow, so it gets another try.
        for _ in 0..2 {
            let call = &self.survey.calls[index];
            let Some(took) =
                call.took.filter(|_| !call.is_quick() && call.progress_reports == 0 && call.asks.is_empty())
            else {
                break;
            };
            let again = self.call_once(method, params.clone()).await?;
            let Some(again) = self.survey.calls[again].took else { break };
            self.survey.calls[index].took = Some(took.min(again));
            if took.abs_diff(again) < took / 10 {
                break;
            }
        }
        Ok(index)
    }

    async fn call_once(&mut self, method: &str, params: Value) -> Result<usize, Unopened> {
        let index = self.survey.calls.len();
        let mut fields = Map::from_iter([("progressToken".to_owned(), format!("explore-{index}").into())]);
        if self.survey.revision.is_stateless() {
            fields.insert(meta::LOG_LEVEL.to_owned(), "debug".into());
        }
        let (request, patience) = (Some(method.to_owned()), Some(PATIENCE_MS.into()));
        let step = Step { request, params: Some("${params}".into()), meta: fields, patience, ..Step::default() };
        let sends = self.run(step, params.clone()).await?;
        self.survey.calls.push(Call { method: method.to_owned(), params, ..Call::default() });
        let is_running = |send: &&SendId| self.server.hub.ledger().exchange(**send).is_some_and(|it| it.fate.is_none());
        match sends.last().filter(is_running) {
            Some(&send) => self.stragglers.push((index, send)),
            None => self.learn(index, &sends),
        }
        if self.stragglers.len() >= MAX_STRAGGLERS {
            self.drain().await?;
        }
        Ok(index)
    }

    async fn drain(&mut self) -> Result<(), Unopened> {
        if !self.stragglers.is_empty() {
            self.run(Step { await_: Some(super::play::EVERYTHING.to_owned()), ..Step::default() }, Value::Null).await?;
        }
        for (index, send) in std::mem::take(&mut self.stragglers) {
            self.learn(index, &[send]);
        }
        Ok(())
    }

    fn learn(&mut self, index: usize, sends: &[SendId]) {
        let (ledger, call) = (self.server.hub.ledger(), &mut self.survey.calls[index]);
        for exchange in sends.iter().filter_map(|send| ledger.exchange(*send)) {
            // What is large is as good as unanswered: it is not asked for again.
            (call.took, call.succeeded) = (exchange.took().filter(|_| !exchange.is_large()), exchange.succeeded());
            call.progress_reports += exchange.related("notifications/progress").count();
            call.logs
                .extend(exchange.related("notifications/message").filter_map(|log| severity(&log.params()["level"])));
            let requests = exchange.related.iter().filter(|it| it.kind == Kind::Request && it.method() != "ping");
            let embedded = exchange.input_required().into_iter().flat_map(|result| members(&result["inputRequests"]));
            call.asks.extend(requests.map(|it| &it.json).chain(embedded.map(|(_, ask)| ask)).cloned());
            if let Some(result) =
                exchange.result().filter(|_| exchange.succeeded() && call.is_tool() && !exchange.is_large())
            {
                self.survey.hints.learn(result);
            }
        }
    }

    async fn tools(&mut self) -> Result<(), Unopened> {
        let revision = self.survey.revision;
        let mut permitted = self.survey.permitted_tools(self.server);
        permitted.retain(|(_, tool)| tool.definition["execution"]["taskSupport"] != "required");
        let mut tools = self.sample_of(&permitted, List::Tools, MAX_TOOLS);
        // Tools that need no arguments go first, since their results hold values for the others.
        tools.sort_by_key(|(_, tool)| !elements(&tool.input.raw()["required"]).is_empty());
        let is_watched = tools.len() <= changes::MAX_WATCHED_TOOLS;
        let mut seen = if is_watched { self.look_for_changes(true).await? } else { HashMap::new() };
        let (started, mut unsuccessful) = (self.server.hub.now(), Vec::new());
        for (count, (name, tool)) in tools.iter().enumerate() {
            if self.server.hub.now() - started > TOOL_TIME || self.server.hub.allowance.is_low() {
                self.server.cut_short(
                    revision,
                    format!("{count} of {} permitted tools were called in the time allowed", tools.len()),
                );
                break;
            }
            let mut succeeded = false;
            for arguments in self.survey.examples(self.server, name, tool) {
                let params = json!({"name": name, "arguments": arguments});
                let index = self.call("tools/call", params).await?;
                let call = self.survey.calls[index].clone();
                if is_watched && call.succeeded && !std::mem::replace(&mut succeeded, true) {
                    self.note_changes(&call, &mut seen).await?;
                }
                if !call.is_quick() && (call.succeeded || call.took.is_none()) {
                    break;
                }
            }
            unsuccessful.extend(
                (!self.survey.calls.iter().any(|it| it.name() == name && (it.succeeded || !it.is_quick())))
                    .then_some((name, tool)),
            );
        }
        // A later tool may have given the value that an earlier one needed.
        for (name, tool) in unsuccessful.into_iter().take_while(|_| !self.server.hub.allowance.is_low()) {
            for params in self
                .survey
                .examples(self.server, name, tool)
                .into_iter()
                .take(2)
                .map(|it| json!({"name": name, "arguments": it}))
            {
                if !self.survey.calls.iter().any(|call| call.params == params) {
                    self.call("tools/call", params).await?;
                }
            }
        }
        self.drain().await?;
        self.find_a_slow_call(&tools).await
    }

    async fn templates(&mut self) -> Result<(), Unopened> {
        for item in self.sample(List::Templates, MAX_OTHERS) {
            let Some(template) = item["uriTemplate"].as_str().and_then(|text| UriTemplateStr::new(text).ok()) else {
                continue;
            };
            let mut context = SimpleContext::new();
            for variable in template.variables().take(MAX_OTHERS) {
                let reference = json!({"type": "ref/resource", "uri": template.as_str()});
                context.insert(variable.as_str(), self.argument(&reference, variable.as_str(), &item).await?);
            }
            if let Ok(uri) = template.expand::<UriSpec, _>(&context).map(|uri| uri.to_string()) {
                self.call("resources/read", json!({"uri": uri})).await?;
            }
        }
        Ok(())
    }

    async fn prompts(&mut self) -> Result<(), Unopened> {
        for prompt in self.sample(List::Prompts, MAX_OTHERS) {
            let Some(name) = prompt["name"].as_str() else { continue };
            let (mut required, mut all) = (Map::new(), Map::new());
            for argument in elements(&prompt["arguments"]).iter().take(MAX_OTHERS) {
                let Some(key) = argument["name"].as_str() else { continue };
                let value =
                    Value::from(self.argument(&json!({"type": "ref/prompt", "name": name}), key, argument).await?);
                required.extend((argument["required"] == true).then(|| (key.to_owned(), value.clone())));
                all.insert(key.to_owned(), value);
            }
            let has_optional = all.len() > required.len();
            let params =
                if required.is_empty() { json!({"name": name}) } else { json!({"name": name, "arguments": required}) };
            self.call("prompts/get", params).await?;
            if has_optional {
                self.call("prompts/get", json!({"name": name, "arguments": all})).await?;
            }
        }
        // Shows how a server without completions refuses them, or one with them an unknown prompt.
        self.argument(
            &json!({"type": "ref/prompt", "name": format!("{INVENTED}-no-such-prompt")}),
            "name",
            &Value::Null,
        )
        .await?;
        Ok(())
    }

    /// The server's own first suggestion for an argument, or else a guess.
    async fn argument(&mut self, reference: &Value, name: &str, described: &Value) -> Result<String, Unopened> {
        let params = json!({"ref": reference, "argument": {"name": name, "value": ""}});
        let result = self.request("completion/complete", params).await?;
        let guess = || guess_text(name, described["description"].as_str().unwrap_or_default(), &self.survey.hints);
        Ok(result["completion"]["values"][0].as_str().map_or_else(guess, str::to_owned))
    }
}
