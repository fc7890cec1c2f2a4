//! The second test user asks for what belongs to the first.

use mcp_assay_core::{
    audit::Purpose::*,
    case::Answer,
    protocol::{header, meta, task},
};
use serde_json::json;

use super::{Auditor, in_session};
use crate::{
    auth::{SECOND_USER, issuer::Claims},
    client::Draft,
    runner::{pager::Pager, retry::retry_params},
};

const MAX_PAGES: usize = 20;

impl Auditor<'_> {
    pub(super) async fn second_user(&mut self, first: &Claims) {
        let second = Claims { user: SECOND_USER, ..first.clone() };
        if self.survey.revision.is_stateless() {
            self.views(first, &second).await;
            self.request_state(&second).await;
        } else if self.client.tap.state().session.is_some() {
            self.probe_as(&second, OthersSession, &self.listing()).await;
        }
        self.task(first, &second).await;
    }

    async fn views(&mut self, first: &Claims, second: &Claims) {
        let lists = self.survey.lists.iter().map(|(list, _)| self.request(list.method(), json!({})));
        let reads = self.survey.pick(5, |it| it.method == "resources/read" && it.succeeded && it.asks.is_empty());
        let drafts: Vec<_> = lists.chain(reads.iter().map(|it| self.request(&it.method, it.params.clone()))).collect();
        for draft in drafts {
            for (claims, purpose) in [(first, OwnView), (second, OthersView), (first, OwnView)] {
                self.probe_as(claims, purpose, &draft).await;
            }
        }
    }

    async fn request_state(&mut self, second: &Claims) -> Option<()> {
        let (client, asking) = (self.client, self.survey.pick(1, |it| it.succeeded && it.asks.len() == 1));
        let call = asking.first()?;
        let send = client.ask(self.request(&call.method, call.params.clone())).await.ok()?.ok()?;
        let params = client.look(send, |it| retry_params(it, Answer::Accept, &client.server))??;
        params.get("requestState")?;
        self.probe_as(second, OthersState, &self.request(&call.method, params)).await.map(drop)
    }

    /// Uses a task that has completed, so that nothing new is started.
    async fn task(&mut self, first: &Claims, second: &Claims) -> Option<()> {
        let id = {
            let ledger = self.client.tap.hub.ledger();
            let polled =
                ledger.history(self.client.id()).filter(|it| it.method() == "tasks/get").filter_map(|it| it.result());
            polled.into_iter().find(|it| it["status"] == "completed")?["taskId"].clone()
        };
        let has_list = self.survey.declares(&self.client.server, "tasks.list");
        let mut params = json!({"taskId": id});
        if self.survey.revision.is_stateless() {
            params["_meta"][meta::CAPABILITIES] = json!({"extensions": {task::EXTENSION: {}}});
        }
        let get = self.request("tasks/get", params);
        self.probe_as(first, GoodToken, &get).await?.result()?;
        self.discovery.audit.task = id;

        let credential = self.minted(second, GoodToken);
        let opening = self.send(GoodToken, &self.opening(), &credential).await.filter(|it| it.result().is_some())?;
        let session = opening.head.headers.get(header::SESSION);
        if !self.survey.revision.is_stateless() {
            self.send(
                GoodToken,
                &in_session(Draft::notification("notifications/initialized", None), session),
                &credential,
            )
            .await;
        }
        self.probe_as(second, OthersTask, &in_session(get, session)).await;
        let (mut params, mut pager) = (json!({}), Pager::default());
        for _ in (0..MAX_PAGES).filter(|_| has_list) {
            let page =
                self.probe_as(second, OthersTaskList, &in_session(self.request("tasks/list", params), session)).await;
            let Some(next) = page.and_then(|it| pager.after(it.result()?)) else { break };
            params = next;
        }
        self.end_session(&opening, &credential).await;
        Some(())
    }
}
