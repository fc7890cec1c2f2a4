//! What belongs to one user is not served to another.

use super::*;

pub const RULES: &[Rule] = &[
    Rule::should(
        "auth/session-bound-to-user",
        between(V2025_06_18, V2025_11_25),
        "basic/security_best_practices#session-hijacking",
    )
    .over(Http)
    .says("A session is bound to the user who opened it.")
    .how("The second test user sends a request with the first one's session id; any refusal passes.")
    .needs(need::TEST_ISSUER)
    .on(Audit(|audit, _| withheld(audit, OthersSession, "session"))),
    Rule::must("tasks/bound-to-caller", only(V2025_11_25), "basic/utilities/tasks#task-isolation-and-access-control")
        .over(Http)
        .says(
            "With authorization in use, tasks/get, tasks/result and tasks/cancel are refused for another caller's \
             task.",
        )
        .how(
            "Needs the test issuer and a task tool; the second user gets the first one's task, and any error \
             passes.",
        )
        .needs(need::USERS)
        .on(Audit(|audit, _| withheld(audit, OthersTask, "task"))),
    Rule::must("tasks-ext/access-checked", since(V2026_07_28), "ext-tasks#security-considerations")
        .over(Http)
        .says("Each task request is authenticated and checked for permission to that task.")
        .how(
            "Needs two test users and a task tool; any refusal passes, and servers without authorization are \
             exempt.",
        )
        .needs(need::USERS)
        .on(Audit(|audit, _| withheld(audit, OthersTask, "task"))),
    Rule::must("tasks/list-only-own", only(V2025_11_25), "basic/utilities/tasks#task-isolation-and-access-control")
        .over(Http)
        .says("With authorization in use, tasks/list shows only the caller's own tasks.")
        .how("Needs two test users and a task tool.")
        .needs(need::USERS)
        .on(Audit(|audit, _| {
            each(audit, OthersTaskList, |probe| {
                let is_shown = elements(&probe.result()?["tasks"]).iter().any(|it| it["taskId"] == audit.task);
                require(!is_shown, "only the caller's tasks", "a task of the other user")
            })
        })),
    Rule::should(
        "mrtr/state-bound-to-principal",
        since(V2026_07_28),
        "basic/patterns/mrtr#server-requirements-basic-workflow",
    )
    .over(Http)
    .says("requestState issued to one user is refused from another.")
    .how("Needs two test users and a tool that issues state; any refusal or a restart passes.")
    .needs(need::USERS)
    .on(Audit(|audit, _| {
        each(audit, OthersState, |probe| {
            given(probe.was_decided())?;
            let is_done = probe.result().is_some_and(|it| it["resultType"] == "complete" && it["isError"] != true);
            // A state that holds nothing of the first user does no harm, and that cannot be seen.
            require(!is_done, "a refusal, or a restart", "the other user's state was accepted").at_most(Advice)
        })
    })),
    Rule::must(
        "caching/public-not-user-specific",
        since(V2026_07_28),
        "server/utilities/caching#security-considerations",
    )
    .over(Http)
    .says("A result marked \"public\" is fit to share with any caller, even from an authenticated endpoint.")
    .how(
        "The first test user, the second and the first again fetch the same list or resource; a public result \
             that differs only by user gets a warning.",
    )
    .needs(need::TEST_ISSUER)
    .on(Audit(|audit, _| {
        let content = |probe: &Probe| {
            let mut result = probe.result()?.as_object()?.clone();
            result.retain(|name, _| !["_meta", "ttlMs", "nextCursor"].contains(&name.as_str()));
            Some(result)
        };
        all(audit.probes.windows(3).map(|views| {
            let [before, other, after] = views else { return None };
            given([before.purpose, other.purpose, after.purpose] == [OwnView, OthersView, OwnView])?;
            let own = content(before).filter(|it| {
                it.get("cacheScope").is_some_and(|it| it == "public") && content(after).as_ref() == Some(it)
            })?;
            let judgement = require(content(other)? == own, "the same public result for both users", "one for each");
            on_probe(other, on_probe(before, judgement)).about(other.request["method"].as_str()?).at_most(Warn)
        }))
    })),
];

fn withheld(audit: &Audit, purpose: Purpose, what: &str) -> Judgement {
    each(audit, purpose, |probe| {
        given(probe.was_decided())?;
        require(probe.result().is_none(), "a refusal", format_args!("the other user's {what} was served"))
    })
}
