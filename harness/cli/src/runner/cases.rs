//! Runs a user's cases at one revision, in their order.

use std::rc::Rc;

use futures_util::future::join_all;
use mcp_assay_core::{case::Case, event::Transport};
use mcp_assay_reports::{Outcome, RuleResult};
use mcp_assay_spec::Revision;

use super::{
    explore::Explorer,
    lane::Unopened,
    play::{Job, Played},
    sets::Sets,
    suite::{ONE_AT_A_TIME, Queue, borrow_annotations, queues},
};
use crate::{
    client::{Client, Server},
    own_rules::EXPECTATION_RULE,
};

/// The lists are fetched first, since the rules need them.
pub async fn run(server: &Rc<Server>, revision: Revision, client: Option<Rc<Client>>, cases: &[Rc<Case>]) -> Played {
    // Cases may write, so two revisions' runs of them must not interleave.
    let _alone = server.copies.write().await;
    let mut queues = queues(server, revision, client, cases);
    let (mut results, mut replies) = (Vec::new(), Vec::new());
    borrow_annotations(server, revision, &mut queues[0].lane).await;
    let outcome = async {
        let survey = Explorer::new(server, &mut queues[0].lane, revision).list_only().await?;
        let sets = Sets { server, survey: &survey };
        for case in cases {
            let jobs =
                sets.jobs(case, true).map_err(|mistake| Unopened(format!("the case {}: {mistake}", case.name)))?;
            if jobs.is_empty() {
                let result = RuleResult::plain(EXPECTATION_RULE, Outcome::NotApplicable, case.name.clone());
                results.push(RuleResult { reason: "its preconditions are not met".to_owned(), ..result });
            }
            let Some(own) = queues.iter().position(|queue| queue.cases.iter().any(|it| Rc::ptr_eq(it, case))) else {
                continue;
            };
            for job in jobs {
                let played = run_job(server, revision, &mut queues, own, Rc::new(job)).await?;
                results.extend(played.results);
                replies.extend(played.replies);
            }
        }
        Ok(())
    };
    if let Err(Unopened(why)) = outcome.await {
        let _ = server.failure.set(why);
    }
    join_all(queues.iter_mut().map(|queue| queue.lane.close())).await;
    Played { results, replies, ..Played::default() }
}

/// The other lanes stay open where they can, since later cases may go on with their sessions.
async fn run_job(
    server: &Server,
    revision: Revision,
    queues: &mut [Queue<'_>],
    own: usize,
    job: Rc<Job>,
) -> Result<Played, Unopened> {
    let has_company = queues.iter().enumerate().any(|(index, queue)| index != own && queue.lane.is_open());
    let would_be_a_copy = server.transport.get() == Transport::Stdio;
    if !(would_be_a_copy && server.quirks.one_at_a_time.get()) {
        let calls_on_trust = server.calls_on_trust.get();
        let outcome = queues[own].lane.run(job.clone()).await;
        let may_repeat = server.calls_on_trust.get() == calls_on_trust && server.failure.get().is_none();
        if outcome.is_ok() || !has_company || !may_repeat {
            return outcome;
        }
        server.quirks.one_at_a_time.set(true);
        server.note(revision, ONE_AT_A_TIME);
    }
    for (_, other) in queues.iter_mut().enumerate().filter(|(index, _)| *index != own) {
        other.lane.close().await;
    }
    queues[own].lane.run(job).await
}
