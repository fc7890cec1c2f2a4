//! The order of work at one revision. Processes are what cost, so cases share a few lanes, which
//! run side by side.

use std::{collections::BTreeSet, rc::Rc};

use futures_util::future::{join, join_all};
use mcp_assay_core::{
    case::{Case, ClientKind, Session, Stage, Step, Variables},
    event::Transport,
    ledger::Risk,
};
use mcp_assay_spec::Revision;
use serde_json::json;

use super::{
    explore::Explorer,
    lane::{Lane, Unopened},
    play::Job,
    sets::{MAX_REPEATED_PAGES, Sets},
    survey::Survey,
};
use crate::client::{Client, Server, initialize_params};

pub(super) const ONE_AT_A_TIME: &str = "the server does not take two connections at once, so they ran one at a time";

/// A lane with the cases that are still to run on it.
pub(super) struct Queue<'a> {
    pub lane: Lane,
    pub cases: Vec<&'a Rc<Case>>,
    /// Why its connection could not be opened.
    blocked: Option<Unopened>,
}

impl Queue<'_> {
    async fn run_through(&mut self, last: Stage, sets: &Sets<'_>) {
        while let Some(case) = self.cases.first().filter(|case| case.stage <= last && self.blocked.is_none()) {
            // A connection that has ended is not opened again only to be closed.
            let is_moot = case.stage == Stage::Closing && !self.lane.is_open() && self.lane.was_opened();
            let hub = &sets.server.hub;
            let jobs = if is_moot || hub.allowance.is_spent() {
                Vec::new()
            } else {
                sets.jobs(case, false).expect("built-in cases name known sets")
            };
            for job in jobs {
                if case.stage == Stage::Closing {
                    self.lane.collect_silences().await;
                }
                if let Err(unopened) = self.lane.run(Rc::new(job)).await {
                    self.blocked = Some(unopened);
                    return;
                }
                sets.survey.main.set(self.lane.main_connection().or(sets.survey.main.get()));
            }
            self.cases.remove(0);
        }
    }

    async fn finish(&mut self, sets: &Sets<'_>) {
        self.run_through(Stage::Closing, sets).await;
        self.lane.close().await;
    }
}

pub async fn run_suite(server: &Rc<Server>, revision: Revision, client: Option<Rc<Client>>, cases: &[Rc<Case>]) {
    server.hub.allowance.limit_to(server.settings.max_stall);
    let cases = if server.settings.needs_cases() { cases } else { &[] };
    let mut queues = queues(server, revision, client, cases);
    borrow_annotations(server, revision, &mut queues[0].lane).await;
    let side_by_side = server.copies.read().await;
    let [main, second, ..] = &mut queues[..] else { unreachable!("there are always a main and a second lane") };
    let open_second = async {
        if !server.quirks.one_at_a_time.get() {
            second.blocked = second.lane.client().await.err();
        }
    };
    let (explored, ()) = join(Explorer::new(server, &mut main.lane, revision).explore(), open_second).await;
    let survey = explored.unwrap_or_else(|unopened| {
        main.blocked = Some(unopened);
        Survey::new(revision)
    });
    super::tasks::run(server, &mut main.lane, &survey).await;
    super::audit::run(server, &mut main.lane, &survey).await;
    let sets = Sets { server, survey: &survey };
    if !server.quirks.one_at_a_time.get() {
        // The lists are compared while only one connection has been used, and again when both have.
        let normal = async {
            for stage in [Stage::Opening, Stage::Normal] {
                join_all(queues.iter_mut().map(|queue| queue.run_through(stage, &sets))).await;
                if let [main, second, ..] = &mut queues[..] {
                    compare_lists([main, second], &survey).await;
                }
            }
        };
        join(normal, offer_versions(server, revision)).await;
        for queue in &mut queues {
            queue.run_through(Stage::Late, &sets).await;
        }
        join_all(queues.iter_mut().map(|queue| queue.finish(&sets))).await;
    }
    drop(side_by_side);
    if server.hub.allowance.is_spent() {
        join_all(queues.iter_mut().map(|queue| queue.lane.close())).await;
        return;
    }

    // Copies of a server may fight over a lock or a port. That is no finding, so go on one at a time.
    if queues.iter().any(|queue| !queue.cases.is_empty()) {
        let _alone = server.copies.write().await;
        let was_one_at_a_time = server.quirks.one_at_a_time.replace(true);
        if server.settings.jobs > 1 && server.failure.get().is_none() {
            server.note(revision, ONE_AT_A_TIME);
        }
        for queue in &mut queues {
            queue.blocked = None;
            queue.finish(&sets).await;
        }
        if was_one_at_a_time {
            offer_versions(server, revision).await;
        }
    }
    for (index, queue) in queues.iter().enumerate() {
        match &queue.blocked {
            Some(Unopened(why)) if index == 0 => {
                drop(server.failure.set(format!("the server could not be tested to the end: {why}")))
            }
            Some(Unopened(why)) => server.cut_short(
                revision,
                format!("{} cases did not run, for want of a connection: {why}", queue.cases.len()),
            ),
            None => {}
        }
    }
}

/// The main lane first, the second next, then one for each other kind of connection that is needed.
pub(super) fn queues<'a>(
    server: &Rc<Server>,
    revision: Revision,
    client: Option<Rc<Client>>,
    cases: &'a [Rc<Case>],
) -> Vec<Queue<'a>> {
    let queue = |(session, profile)| Queue {
        lane: Lane::new(server, revision, session, profile),
        cases: Vec::new(),
        blocked: None,
    };
    // Before the stateless era, capabilities belong to the connection.
    let second = (Session::Second, if revision.is_stateless() { ClientKind::Host } else { ClientKind::Bare });
    let mut keys = vec![(Session::Main, ClientKind::Host), second];
    let mut queues: Vec<_> = keys.iter().copied().map(queue).collect();
    queues[0].lane.adopt(client);
    let mut cases: Vec<_> = cases.iter().filter(|case| case.when.admits(revision, server.transport.get())).collect();
    cases.sort_by_key(|case| case.stage);
    for case in cases {
        let key = match (case.session, case.client) {
            (Session::Second, _) => second,
            (session, _) if revision.is_stateless() => (session, ClientKind::Host),
            other => other,
        };
        let index = keys.iter().position(|known| *known == key).unwrap_or_else(|| {
            keys.push(key);
            queues.push(queue(key));
            keys.len() - 1
        });
        queues[index].cases.push(case);
    }
    queues
}

/// The two connections take turns, twice, so that change over time can be told from a difference.
async fn compare_lists(queues: [&mut Queue<'_>; 2], survey: &Survey) {
    if !survey.revision.is_stateless() || queues.iter().any(|queue| queue.blocked.is_some()) {
        return;
    }
    let mut variables = Variables::default();
    variables.set("lists", survey.short_lists(MAX_REPEATED_PAGES));
    let job =
        Rc::new(Job::step("lists/compared", Step { list: Some("${lists}".to_owned()), ..Step::default() }, variables));
    for turn in [0, 1, 0, 1] {
        queues[turn].blocked = queues[turn].lane.run(job.clone()).await.err();
    }
}

/// Offers each version that the server has named but not yet shown that it accepts.
async fn offer_versions(server: &Rc<Server>, revision: Revision) {
    const MOST: usize = 6;
    let versions: BTreeSet<String> = {
        let ledger = server.hub.ledger();
        let countered = ledger.handshakes.iter().filter(|it| !it.repeated).filter_map(|it| it.answered.as_deref());
        let named = if revision.is_stateless() { ledger.claimed_versions(revision) } else { countered.collect() };
        // Tells whether a request without the version header may be taken for that revision's.
        let default = (server.transport.get() == Transport::Http).then_some(Revision::V2025_03_26.as_str());
        let is_new = |version: &&str| !ledger.handshakes.iter().any(|it| it.offered == *version && !it.repeated);
        named
            .into_iter()
            .chain(default)
            .filter(|it| *it < Revision::NEWEST.as_str())
            .filter(is_new)
            .map(str::to_owned)
            .collect()
    };
    let offer = async |version: String| {
        let mut lane = Lane::new(
            server,
            version.parse().unwrap_or(Revision::NEWEST_HANDSHAKE),
            Session::Unopened,
            ClientKind::Bare,
        );
        let mut variables = Variables::default();
        variables.set("params", initialize_params(&version, json!({})));
        let step = Step { request: Some("initialize".to_owned()), params: Some("${params}".into()), ..Step::default() };
        let _ = lane.run(Rc::new(Job::step("lifecycle/offer", step, variables))).await;
        lane.close().await;
    };
    let offers = versions.into_iter().take(MOST).map(offer);
    if server.quirks.one_at_a_time.get() {
        for offer in offers {
            offer.await;
        }
    } else {
        join_all(offers).await;
    }
}

/// The first revision has no annotations, so the safe defaults go by the server's newest revision.
pub async fn borrow_annotations(server: &Rc<Server>, revision: Revision, main: &mut Lane) {
    if revision != Revision::V2024_11_05 || Explorer::new(server, main, revision).list_only().await.is_err() {
        return;
    }
    let is_needed = {
        let ledger = server.hub.ledger();
        let has_none_newer = ledger
            .handshakes
            .iter()
            .any(|it| it.offered != revision.as_str() && it.answered.as_deref() == Some(revision.as_str()));
        !has_none_newer && ledger.catalog(revision).tools.values().any(|tool| tool.risk == Risk::Unannotated)
    };
    if !is_needed {
        return;
    }
    if server.quirks.one_at_a_time.get() {
        main.close().await;
    }
    let Ok(client) = Client::connect(server, Revision::NEWEST_HANDSHAKE, ClientKind::Host) else { return };
    client.initialize(Revision::NEWEST_HANDSHAKE.as_str()).await;
    let (newest, is_open) = (client.revision(), client.tap.state().initialize_answered.is_some());
    let mut lane = Lane::new(server, newest, Session::Main, ClientKind::Host);
    lane.adopt(Some(client.clone()));
    if is_open {
        client.finish_handshake(std::time::Duration::ZERO).await;
        let _ = Explorer::new(server, &mut lane, newest).list_only().await;
    }
    lane.close().await;
}
