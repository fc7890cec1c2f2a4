//! The variables that cases can use, and the `$sets` of learned values that multiply them.

use std::rc::Rc;

use mcp_assay_core::{
    case::{Answer, Case, Variables},
    protocol::{LOG_LEVELS, List, elements},
};
use serde_json::{Value, json};

use super::{
    play::Job,
    probes,
    retry::retry_params,
    survey::{Call, MAX_WATCHED_RESOURCES, SLOW, Survey, call},
};
use crate::client::{Server, cheapest_method};

/// Lists longer than this are walked only once.
pub const MAX_REPEATED_PAGES: usize = 20;
const MAX_FOLLOWED_UP: usize = 12;
/// Tools that SDK maintainers keep for the official suite, to change their lists.
const AGREED_CHANGES: [&str; 2] = ["test_trigger_tool_change", "test_trigger_prompt_change"];

pub struct Sets<'a> {
    pub server: &'a Server,
    pub survey: &'a Survey,
}

impl Sets<'_> {
    /// The jobs of a case: none if its preconditions are not met, or a set is empty.
    pub fn jobs(&self, case: &Rc<Case>, is_users: bool) -> Result<Vec<Job>, String> {
        if !self.admits(case) {
            return Ok(Vec::new());
        }
        let base = self.variables();
        let mut variants = vec![base.clone()];
        for (name, source) in &case.each {
            let values = match source.as_str().and_then(|text| text.strip_prefix('$')) {
                Some(set) => self.set(set).ok_or_else(|| format!("${set} is not a set that can be learned"))?,
                None => elements(&base.fill(source)?).to_vec(),
            };
            let with = |variant: &Variables, value: &Value| {
                let mut variant = variant.clone();
                variant.set(name, value.clone());
                variant
            };
            variants =
                variants.iter().flat_map(|variant| values.iter().map(move |value| with(variant, value))).collect();
        }
        let needs_the_server_alone = case.stage == mcp_assay_core::case::Stage::Late;
        let together = if case.together { variants.len().max(1) } else { 1 };
        let job = |variants: &[Variables]| Job {
            case: case.clone(),
            variants: variants.to_vec(),
            is_users,
            needs_the_server_alone,
        };
        Ok(variants.chunks(together).map(job).collect())
    }

    fn admits(&self, case: &Case) -> bool {
        let revision = self.survey.revision;
        case.when.admits(revision, self.server.transport.get())
            && case.when.declares.as_ref().is_none_or(|path| self.survey.declares(self.server, path))
            && (!case.when.stateless_only || self.server.hub.ledger().speaks_handshake() == Some(false))
            && (!case.disruptive || self.server.settings.may_disrupt())
    }

    fn variables(&self) -> Variables {
        let (survey, mut variables) = (self.survey, Variables::default());
        let is_stateless = survey.revision.is_stateless();
        let cheapest = cheapest_method(survey.revision);
        let list = survey.cheapest_list().map(List::method);
        variables.set("revision", survey.revision.as_str());
        variables.set("ping", list.filter(|_| self.server.quirks.ignores_ping.get()).unwrap_or(cheapest));
        variables.set("list", list.unwrap_or(cheapest));
        variables.set("lowest-level", is_stateless.then_some("debug"));
        let uris = self.resources(MAX_WATCHED_RESOURCES);
        let everything = json!({"toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true, "resourceSubscriptions": uris});
        variables.set("everything", everything);
        variables
    }

    fn set(&self, name: &str) -> Option<Vec<Value>> {
        let survey = self.survey;
        let asking = |fits: &dyn Fn(&Value) -> bool| {
            survey.pick(MAX_FOLLOWED_UP, |it| it.asks(fits)).into_iter().map(Call::value).collect()
        };
        let is_elicitation = |ask: &Value| ask["method"] == "elicitation/create";
        let is_demanding = |ask: &Value| {
            ask["params"]["mode"] == "url"
                || ["tools", "toolChoice", "includeContext"].iter().any(|it| ask["params"].get(it).is_some())
        };
        let flag = |is_set: bool| Vec::from_iter(is_set.then_some(true.into()));
        let any_connection = |has: fn(&mcp_assay_core::ledger::Connection) -> bool| {
            self.server.hub.ledger().connections().any(|it| it.revision == survey.revision && has(it))
        };
        Some(match name {
            "lists" => survey.lists.iter().map(|(list, _)| list.method().into()).collect(),
            "short-lists" => survey.short_lists(MAX_REPEATED_PAGES).into_iter().map(Value::from).collect(),
            "undeclared-lists" => {
                List::ALL.into_iter().filter(|list| !survey.has(*list)).map(|list| list.method().into()).collect()
            }
            "pages" => self.pages(),
            "resources" => self.resources(2),
            "watched-resources" => self.resources(MAX_WATCHED_RESOURCES),
            "sessions" => flag(any_connection(|it| it.session.is_some())),
            "event-ids" => flag(any_connection(|it| !it.events.is_empty())),
            "named-calls" => self.survey.named_calls().into_iter().map(Call::value).collect(),
            "every-method" => self.every_method(),
            "completion-calls" => probes::completions(survey),
            "long-texts" => vec!["é long line ".repeat(8000).into()],
            "slow-calls" => self.slow_call().into_iter().collect(),
            "progress-calls" => self.progress_calls(),
            "logging-calls" => self.logging_calls(),
            "asking-calls" => asking(&|_| true),
            "eliciting-calls" => asking(&|ask| ask["method"] != "roots/list"),
            "form-calls" => asking(&|ask| is_elicitation(ask) && ask["params"]["mode"] != "url"),
            "demanding-calls" => asking(&is_demanding),
            "roots-calls" => asking(&|ask| ask["method"] == "roots/list"),
            "abandoned-retries" => self.abandoned_retries().into_iter().take(2).collect(),
            "swapped-states" => self.swapped_states(),
            "changes" => self.changes(),
            "unproven-stateless-versions" => {
                let ledger = self.server.hub.ledger();
                let claimed = ledger.claimed_versions(survey.revision).into_iter();
                claimed.filter(|it| *it > survey.revision.as_str()).take(5).map(Value::from).collect()
            }
            "missing-things" => probes::missing_things(survey),
            "missing-calls" => probes::missing_calls(survey),
            "malformed-calls" => probes::malformed_calls(self.server, survey),
            "invalid-calls" => probes::invalid_calls(self.server, survey),
            "unusual-calls" => probes::unusual_calls(self.server, survey),
            "header-probes" => probes::header_probes(self.server, survey),
            "traversals" => probes::traversals(self.server, survey),
            _ => return None,
        })
    }

    fn resources(&self, most: usize) -> Vec<Value> {
        let is_denied = |uri: &&str| crate::selection::any_matches(&self.server.settings.options.deny_resource, uri);
        let uris = self.survey.keys(List::Resources).iter().map(String::as_str);
        uris.filter(|uri| !is_denied(uri)).take(most).map(Value::from).collect()
    }

    /// One request that has worked for each method.
    fn every_method(&self) -> Vec<Value> {
        let (survey, is_stateless) = (self.survey, self.survey.revision.is_stateless());

        let plain = survey.short_lists(usize::MAX).into_iter().chain(is_stateless.then_some("server/discover"));
        let listen =
            is_stateless.then(|| call("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}})));
        let completion =
            probes::completions(survey).into_iter().next().filter(|_| self.survey.declares(self.server, "completions"));
        let named = self.survey.named_calls().into_iter().map(Call::value);
        let later_page = self.pages().into_iter().take(1);
        plain
            .map(|method| call(method, json!({})))
            .chain(later_page)
            .chain(named)
            .chain(completion)
            .chain(listen)
            .collect()
    }

    /// The second and the last page of each list.
    fn pages(&self) -> Vec<Value> {
        let ledger = self.server.hub.ledger();
        let of = |list: List| {
            let listing = ledger
                .listings
                .iter()
                .rev()
                .find(|it| it.list == list && it.revision == self.survey.revision && it.complete);
            let cursors = listing.map_or(&[][..], |listing| &listing.cursors);
            super::survey::spread(cursors, 2).map(move |cursor| call(list.method(), json!({"cursor": cursor})))
        };
        List::ALL.into_iter().flat_map(of).collect()
    }

    /// The best call to interrupt, with how long to wait for what it may still send.
    fn slow_call(&self) -> Option<Value> {
        let fits = |it: &Call| {
            it.is_tool()
                && it.succeeded
                && it.asks.is_empty()
                && it.took.is_some_and(|took| (SLOW..SLOW * 40).contains(&took))
        };
        let best = self
            .survey
            .pick(usize::MAX, fits)
            .into_iter()
            .max_by_key(|it| (it.progress_reports.min(2), it.took.map(|took| took.min(SLOW * 3))))?;
        let mut value = best.value();
        value["patience"] = json!((best.took? + SLOW).as_millis());
        Some(value)
    }

    /// The first gets every shape of token and none; the others a number each.
    fn progress_calls(&self) -> Vec<Value> {
        let fits = |it: &Call| it.progress_reports > 0 && it.asks.is_empty() && it.took < Some(SLOW * 40);
        let calls = self.survey.pick(4, fits);
        let shapes = [json!(0), Value::Null, json!(""), json!("17"), json!(9_007_199_254_740_991_u64)];
        let first = calls.first().into_iter().flat_map(|call| shapes.iter().map(move |token| (call, token.clone())));
        let others = calls.iter().enumerate().skip(1).map(|(index, call)| (call, index.into()));
        first
            .chain(others)
            .map(|(call, token)| json!({"method": call.method, "params": call.params, "token": token}))
            .collect()
    }

    /// Each with a level just above its lowest, and with the highest level there is.
    fn logging_calls(&self) -> Vec<Value> {
        let calls = self.survey.pick(3, |it| !it.logs.is_empty() && it.asks.is_empty() && it.took < Some(SLOW * 10));
        let levels = |call: &Call| {
            let mut levels: Vec<_> = call.logs.iter().map(|level| (level + 1).min(LOG_LEVELS.len() - 1)).collect();
            levels.sort_unstable();
            levels.dedup();
            levels.truncate(if call.is_quick() { LOG_LEVELS.len() } else { 1 });
            levels
        };
        let with = |call: &Call, level: usize| json!({"method": call.method, "params": call.params, "level": LOG_LEVELS[level]});
        calls.into_iter().flat_map(|call| levels(call).into_iter().map(move |level| with(call, level))).collect()
    }

    fn abandoned_retries(&self) -> Vec<Value> {
        let ledger = self.server.hub.ledger();
        let continued: Vec<_> = ledger
            .exchanges()
            .filter(|it| it.result().is_some() || it.is_sound())
            .filter_map(|it| it.request.continues)
            .collect();
        let has_state = |it: &&mcp_assay_core::ledger::Exchange| {
            it.input_required().is_some_and(|result| result.get("requestState").is_some())
        };
        let abandoned = ledger
            .exchanges()
            .rev()
            .filter(has_state)
            .filter(|it| it.request.continues.is_none() && !continued.contains(&it.id));
        // Only the main lane's, so that the verdict does not depend on which lane ran last.
        let by_the_host = abandoned.filter(|it| {
            let is_main = self.survey.main.get() == Some(it.connection);
            is_main && *it.request.client == crate::client::capabilities(Default::default(), it.revision)
        });
        by_the_host.filter_map(|it| Some(call(it.method(), retry_params(it, Answer::Accept, self.server)?))).collect()
    }

    /// Retries that are right but for their state, which another tool has issued.
    fn swapped_states(&self) -> Vec<Value> {
        let mut retries = self.abandoned_retries();
        let mut names = std::collections::HashSet::new();
        retries.retain(|retry| names.insert(retry["params"]["name"].to_string()));
        let states: Vec<_> = retries.iter().map(|retry| retry["params"]["requestState"].clone()).collect();
        for (retry, state) in retries.iter_mut().zip(states.iter().cycle().skip(1)) {
            retry["params"]["requestState"] = state.clone();
        }
        if retries.len() > 1 { retries } else { Vec::new() }
    }

    fn changes(&self) -> Vec<Value> {
        let survey = self.survey;
        let supplied = self.server.settings.options.changes.iter();
        let supplied = supplied.map(|it| (json!({"name": it.tool, "arguments": it.arguments}), it.resource.clone()));
        let is_agreed = |it: &Call| it.is_tool() && it.succeeded && AGREED_CHANGES.contains(&it.name());
        let agreed = survey.pick(2, is_agreed).into_iter().map(|it| (it.params.clone(), None));
        let (lists, any_resource) = (survey.short_lists(MAX_REPEATED_PAGES), self.resources(1).pop());
        let changes = supplied.chain(survey.changes.iter().take(4).cloned()).chain(agreed);
        let uri =
            |own: Option<String>| own.map(Value::from).or(any_resource.clone()).unwrap_or("mcp-assay:nothing".into());
        let change = |(params, own)| {
            let uri = uri(own);
            let is_unrelated = |other: &Value| {
                !other.to_string().contains(uri.as_str().unwrap_or_default())
                    && !uri.to_string().contains(other.as_str().unwrap_or_default())
            };
            let other = self
                .resources(MAX_WATCHED_RESOURCES)
                .into_iter()
                .find(is_unrelated)
                .unwrap_or("mcp-assay:other".into());
            json!({"params": params, "uri": uri, "other": other, "lists": lists})
        };
        changes.map(change).collect()
    }
}
