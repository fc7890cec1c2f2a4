//! Asks a server what it offers, and uses none of it.

use std::{collections::HashMap, rc::Rc};

use mcp_assay_core::{
    case::{ClientKind, Session},
    ledger::Catalog,
    protocol::{List, code},
};
use mcp_assay_reports::{INSPECT, Report};
use mcp_assay_spec::Revision;
use serde_json::Value;

use super::{
    Plan, at_each_revision,
    explore::Explorer,
    lane::{Lane, Unopened},
    report,
    survey::Survey,
};
use crate::{
    auth::discovery::Discovery,
    client::{Client, Server},
    packed::Packed,
};

pub struct Offered {
    pub revision: Revision,
    /// The result of `initialize` or `server/discover`.
    pub greeting: Value,
    /// By [`List`].
    pub items: [Vec<Packed>; 4],
}

/// The greeting and the lists of each revision, newest first. The report has an error if any list is incomplete.
pub async fn describe(server: &Rc<Server>, subcommand: &[String]) -> (Report, Vec<(Value, Survey)>) {
    let (found, offers) = at_each_revision(server, async |revision, client| {
        if let Some(url) = server.current_url().filter(|_| subcommand == [INSPECT]) {
            // For the page, which names the issuer and the scopes.
            let _ = Discovery::run(&server.settings, url).await;
        }
        listed(server, revision, client).await.map_err(|Unopened(why)| server.failure.set(why)).ok()
    })
    .await;
    let tested = found.iter().map(|(revision, _)| (*revision, Vec::new())).collect();
    let report = report(server, tested, offers, &Plan::Cases(Vec::new()), subcommand);
    (report, found.into_iter().filter_map(|(_, listed)| listed).collect())
}

/// The report of [`describe`], and the greeting and every listed item of each revision, newest first.
pub async fn surface(server: &Rc<Server>, subcommand: &[String]) -> (Report, Vec<Offered>) {
    let (report, found) = describe(server, subcommand).await;
    let ledger = server.hub.ledger();
    let offered = |(greeting, survey): (Value, Survey)| {
        let (revision, catalog) = (survey.revision, ledger.catalog(survey.revision));
        let items = List::ALL.map(|list| items(catalog, list, survey.keys(list)));
        Offered { revision, greeting, items }
    };
    (report, found.into_iter().map(offered).collect())
}

/// A key that is listed twice gives each of its definitions, since hosts differ in which they take.
fn items(catalog: &Catalog, list: List, keys: &[String]) -> Vec<Packed> {
    let (mut times_seen, mut items) = (HashMap::<_, usize>::new(), Vec::new());
    for key in keys {
        match *times_seen.entry(key).and_modify(|times| *times += 1).or_insert(1) {
            1 => items.extend(catalog.item(list, key).map(Packed::from)),
            2 => items.extend(catalog.namesakes(list, key).map(Packed::from)),
            _ => {}
        }
    }
    items
}

async fn listed(
    server: &Rc<Server>,
    revision: Revision,
    client: Option<Rc<Client>>,
) -> Result<(Value, Survey), Unopened> {
    let _alone = server.copies.write().await;
    let mut lane = Lane::new(server, revision, Session::Main, ClientKind::Host);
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
        None => Ok((greeting.unwrap_or_default(), survey)),
    }
}
