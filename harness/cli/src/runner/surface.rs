//! Asks a server what it offers, and uses none of it.

use std::rc::Rc;

use mcp_assay_core::{
    case::{Profile, Session},
    protocol::{List, code},
};
use mcp_assay_reports::Report;
use mcp_assay_spec::Revision;
use serde_json::Value;

use super::{
    Plan, at_each_revision,
    explore::Explorer,
    lane::{Lane, Unopened},
    report,
};
use crate::client::{Client, Server};

pub struct Offered {
    pub revision: Revision,
    /// The result of `initialize` or `server/discover`.
    pub greeting: Value,
    /// By [`List`].
    pub items: [Vec<Value>; 4],
}

/// Newest revision first. The report has an error if any list is incomplete.
pub async fn surface(server: &Rc<Server>, subcommand: &[String]) -> (Report, Vec<Offered>) {
    let (found, offers) = at_each_revision(server, async |revision, client| {
        let offered = offered(server, revision, client).await;
        offered.map_err(|Unopened(why)| server.failure.set(why)).ok()
    })
    .await;
    let tested = found.iter().map(|(revision, _)| (*revision, Vec::new())).collect();
    let report = report(server, tested, offers, &Plan::Cases(Vec::new()), subcommand);
    (report, found.into_iter().filter_map(|(_, offered)| offered).collect())
}

async fn offered(server: &Rc<Server>, revision: Revision, client: Option<Rc<Client>>) -> Result<Offered, Unopened> {
    let _alone = server.copies.write().await;
    let mut lane = Lane::new(server, revision, Session::Main, Profile::Host);
    lane.adopt(client);
    let connection = lane.client().await?.id();
    let greeting = (server.hub.ledger().history(connection))
        .filter(|it| ["initialize", "server/discover"].contains(&it.method()))
        .find_map(|it| it.result().cloned());
    let survey = Explorer::new(server, &mut lane, revision).list_only().await;
    lane.close().await;
    let survey = survey?;
    let ledger = server.hub.ledger();
    let is_whole = |list: List| {
        let mut pages = ledger.exchanges().filter(|it| it.revision == revision && it.method() == list.method());
        ledger.catalog(revision).complete.contains(&list)
            || pages.next().is_some_and(|it| it.code() == Some(code::METHOD_NOT_FOUND))
    };
    match survey.lists.iter().find(|(list, _)| !is_whole(*list)) {
        Some((list, _)) => {
            Err(Unopened(format!("{} could not be read to its end; `mcp-assay check` says why", list.method())))
        }
        None => Ok(Offered { revision, greeting: greeting.unwrap_or_default(), items: survey.items }),
    }
}
